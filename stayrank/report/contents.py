"""What a report will show, and its fingerprint, decided from tables' footers and small tables."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

from stayrank.config import Settings
from stayrank.lake import Lake, code_digest, fingerprint
from stayrank.markets.history import history_tables
from stayrank.outcome import Outcome
from stayrank.releases.live import Release, open_release
from stayrank.releases.versions import FOLLOWS, ROLLED_BACK, Version
from stayrank.schemas import demand, evaluation, patterns, surveys
from stayrank.schemas.checks import ALARMS, FINDINGS, PROFILE_SUMMARY
from stayrank.schemas.releases import FAILURES
from stayrank.schemas.runs import RUNS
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
    """How a run went. It has no times, so a run that changes nothing leaves the report alone."""

    finished: int
    held: int
    problems: list[tuple[str, str]]  # a stage, and what it said


@dataclass(frozen=True)
class Contents:
    """The choice of what to show.

    Attributes:
        shown: The versions to show, by city and then by week.
        weeks: Each city's weeks among them.
        current: Each city's week to open on: that of its newest run.
        opening: The city to open on: the one with most hotels.
        latest: The newest as-of date of any ranking shown.
        week_limit: The most weeks shown of one city.
        published: How many city-weeks the lake has published, shown or not.
        refused: The newest version of each market where that one is rolled back, or held and
            not yet overtaken by a later run.
        previous: By city and week shown, what its movers are measured against.
    """

    release: Release
    shown: list[Version]
    weeks: dict[str, list[str]]
    current: dict[str, str]
    opening: str | None
    latest: date
    week_limit: int
    published: int
    refused: list[Version]
    withdrawn: list[str]
    previous: dict[tuple[str, str], Version | None]
    stages: Stages | None
    fingerprint: str


def _stages(lake: Lake, outcomes: Sequence[Outcome]) -> Stages | None:
    """From the run under way, or else from the last recorded one."""
    rows = [(o.stage, o.status, o.summary) for o in outcomes]
    if not rows and (recorded := lake.footers(RUNS)):
        run = lake.read(RUNS, max(footer.key[0] for footer in recorded))
        rows = list(zip(run["stage"], run["status"], run["summary"].fillna(""), strict=True))
    rows = [row for row in rows if row[0] != STAGE]
    if not rows:
        return None
    return Stages(
        sum(status in ("done", "unchanged") for _, status, _ in rows),
        sum(status == "held" for _, status, _ in rows),
        sorted((stage, said) for stage, status, said in rows if status == "failed"),
    )


def _nearest_first(versions: list[Version]) -> list[Version]:
    """Order a city's rankings: its newest run's week and later ones, then back through the past."""
    now = monday_of(week_of(max(version.as_of for version in versions)))
    ahead = {version.week: (monday_of(version.week) - now).days for version in versions}
    return sorted(versions, key=lambda v: (ahead[v.week] < 0, abs(ahead[v.week])))


def plan_report(lake: Lake, settings: Settings, outcomes: Sequence[Outcome] = ()) -> Contents:
    """Choose what to show. `outcomes` are those of the run under way, if there is one."""
    release, stages = open_release(lake), _stages(lake, outcomes)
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
    undone = [version for version in release.record.refused() if version.verdict == ROLLED_BACK]
    refused = [v for v in [*undone, *release.record.open_holds()] if v.detail != FOLLOWS]
    models = sorted({version.model_id for version in shown})
    made = fingerprint(
        code_digest("stayrank.report.page"),
        [settings.simulated, settings.markets, settings.demand, settings.searches, withdrawn],
        [settings.sources.surveys is None, settings.sources.context_log is None],
        settings.reviews.quote_in_report,
        [len(published), limit, [version.key for version in shown]],
        [refused, [version and version.key for version in previous.values()]],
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
        latest=max((version.as_of for version in shown), default=date.min),
        week_limit=limit,
        published=len(published),
        refused=refused,
        withdrawn=withdrawn,
        previous=previous,
        stages=stages,
        fingerprint=made,
    )
