"""What a report will show, and its fingerprint, decided from tables' footers and small tables."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

from stayrank.config import Settings
from stayrank.lake import Lake, code_digest, fingerprint
from stayrank.markets.history import history_tables
from stayrank.releases.freshness import Freshness
from stayrank.releases.live import Release, open_release
from stayrank.releases.runs import RecordedRun
from stayrank.releases.versions import Version
from stayrank.schemas import demand, evaluation, patterns, surveys
from stayrank.schemas.checks import ALARMS, FINDINGS, PROFILE_SUMMARY
from stayrank.schemas.releases import FAILURES
from stayrank.schemas.searches import SEARCH_NIGHTS
from stayrank.schemas.sources import REJECTS
from stayrank.weeks import monday_of, week_of

FILE, STAGE = "report.html", "write report"
MAX_WEEKS, MIN_WEEKS = 6, 3  # of each city
MAX_ROWS = 45_000  # hotel-weeks, beyond which fewer weeks are shown
MAX_MARKETS = 900  # city-weeks, beyond which fewer are shown, down to one of each city

_OF_MODEL = (
    demand.MODELS,
    demand.MODEL_COMPARISON,
    demand.SENSITIVITY,
    demand.MARKET_CONVERGENCE,
)
_WHOLE = (
    *surveys.MOTIVE_TABLES,
    *evaluation.SEARCH_EVIDENCE,
    evaluation.BACKTEST,
    evaluation.CONTRIBUTIONS,
    evaluation.EXPERIMENT_ARMS,
    patterns.PATTERN_OFFERS,
    patterns.PATTERN_MOVES,
    patterns.PATTERN_PLACE_PAIRS,
    patterns.PATTERN_WEIGHTS,
    patterns.PATTERN_CONTEXTS,
    patterns.PATTERN_RULES,
    patterns.PATTERN_HIT_RATES,
    SEARCH_NIGHTS,
    REJECTS,
    FAILURES,
    FINDINGS,
    ALARMS,
    PROFILE_SUMMARY,
)


@dataclass(frozen=True)
class Stages:
    """How the last night and later runs went. Without times, a repeated run changes no page."""

    night: date | None
    finished: int
    held: int
    problems: dict[str, str]  # what each failed stage said


@dataclass(frozen=True)
class Contents:
    """The choice of what to show.

    Attributes:
        shown: The versions to show, by city and then by week.
        weeks: Each city's weeks among them.
        current: Each city's week to open on: that of its newest run.
        opening: The city to open on: the one with most hotels.
        week_limit: The most weeks shown of one city.
        published: How many city-weeks the lake has published, shown or not.
        booking_counts: Whether the page holds each hotel's.
        previous: By city and week shown, what its movers are measured against.
    """

    release: Release
    shown: list[Version]
    weeks: dict[str, list[str]]
    current: dict[str, str]
    opening: str | None
    week_limit: int
    published: int
    freshness: Freshness
    booking_counts: bool
    withdrawn: list[str]
    previous: dict[tuple[str, str], Version | None]
    stages: Stages | None
    fingerprint: str


def _stages(runs: Sequence[RecordedRun]) -> Stages | None:
    """Take each stage from the last of these runs that had it, so that no run hides another's."""
    last = {row.stage: row for run in runs for row in run.stages.itertuples() if row.stage != STAGE}
    if not last:
        return None
    statuses = [row.status for row in last.values()]
    return Stages(
        runs[0].as_of,
        statuses.count("done") + statuses.count("unchanged"),
        statuses.count("held"),
        {stage: row.summary for stage, row in sorted(last.items()) if row.status == "failed"},
    )


def _nearest_first(versions: list[Version]) -> list[Version]:
    """Order a city's rankings: its newest run's week and later ones, then back through the past."""
    now = monday_of(week_of(max(version.as_of for version in versions)))
    ahead = {version.week: (monday_of(version.week) - now).days for version in versions}
    return sorted(versions, key=lambda v: (ahead[v.week] < 0, abs(ahead[v.week])))


def plan_report(lake: Lake, settings: Settings, *, booking_counts: bool = False) -> Contents:
    """Choose what to show."""
    release = open_release(lake)
    freshness = Freshness(lake, release)
    stages = _stages(freshness.runs)
    published, by_city = release.published(), dict[str, list[Version]]()
    for version in sorted(published, key=lambda version: version.city.casefold()):
        by_city.setdefault(version.city, []).append(version)
    ordered = {city: _nearest_first(versions) for city, versions in by_city.items()}
    hotels = sum(versions[0].hotels for versions in ordered.values())
    limit = max(MIN_WEEKS, min(MAX_WEEKS, MAX_ROWS // max(hotels, 1)))
    limit = min(limit, max(1, MAX_MARKETS // max(len(ordered), 1)))
    of_city = {city: sorted(versions[:limit]) for city, versions in ordered.items()}
    shown = [version for versions in of_city.values() for version in versions]

    previous = {(version.city, version.week): release.previous(version) for version in shown}
    withdrawn = sorted(release.withdrawn)
    models = sorted({version.model_id for version in shown})
    made = fingerprint(
        code_digest("stayrank.report.page"),
        [settings.simulated, settings.markets, settings.demand, settings.searches, withdrawn],
        [settings.sources.surveys is None, settings.sources.context_log is None],
        [settings.reviews.quote_in_report, booking_counts],
        [len(published), limit, [version.key for version in shown]],
        [version and version.key for version in previous.values()],
        [freshness.setbacks, str(freshness.lost_night), [*map(freshness.warning, shown)]],
        [f.digest for model in models for table in _OF_MODEL for f in lake.footers(table, model)],
        lake.digest(*_WHOLE, *history_tables()),
        stages,
    )
    return Contents(
        release=release,
        shown=shown,
        weeks={city: [version.week for version in own] for city, own in of_city.items()},
        current={city: versions[0].week for city, versions in ordered.items()},
        opening=max(ordered, key=lambda city: ordered[city][0].hotels, default=None),
        week_limit=limit,
        published=len(published),
        freshness=freshness,
        booking_counts=booking_counts,
        withdrawn=withdrawn,
        previous=previous,
        stages=stages,
        fingerprint=made,
    )
