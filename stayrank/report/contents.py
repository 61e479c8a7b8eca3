"""What a report will show, and its fingerprint, decided from tables' footers and small tables."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

from stayrank.config import Settings
from stayrank.lake import Footer, Lake, code_digest, fingerprint
from stayrank.markets.history import history_tables
from stayrank.outcome import Outcome
from stayrank.releases.published import previous_version
from stayrank.releases.versions import Ledger, Version, withdrawn_cities
from stayrank.schemas import demand, evaluation, patterns, surveys
from stayrank.schemas.facts import RankingFacts
from stayrank.schemas.rankings import RANKINGS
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
    demand.ABLATION,
    demand.SENSITIVITY,
    demand.MARKET_CONVERGENCE,
)
_WHOLE = (
    *surveys.MOTIVE_TABLES,
    *evaluation.SEARCH_EVIDENCE,
    evaluation.BACKTEST,
    patterns.PATTERN_OFFERS,
    patterns.PATTERN_MOVES,
    patterns.PATTERN_RULES,
    patterns.PATTERN_HIT_RATES,
    SEARCH_NIGHTS,
    REJECTS,
    FAILURES,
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
        weeks: Each city's weeks to show, in order.
        current: Each city's week to open on: that of its newest run.
        opening: The city to open on: the one with most hotels.
        latest: The newest as-of date of any ranking shown.
        week_limit: The most weeks shown of one city.
        published: How many city-weeks the lake has published, shown or not.
        refused: The newest version of each market where that one is rolled back, or held and
            not yet overtaken by a later run.
        previous: By city and week shown, what its movers are measured against.
    """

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


def _nearest_first(footers: list[Footer]) -> list[Footer]:
    """A city's rankings: its newest run's week and the later ones, then back through the past."""
    now = monday_of(week_of(max(f.read(RankingFacts).as_of for f in footers)))
    ahead = {footer.key[1]: (monday_of(footer.key[1]) - now).days for footer in footers}
    return sorted(footers, key=lambda f: (ahead[f.key[1]] < 0, abs(ahead[f.key[1]])))


def plan_report(lake: Lake, settings: Settings, outcomes: Sequence[Outcome] = ()) -> Contents:
    """Choose what to show. `outcomes` are those of the run under way, if there is one."""
    published, by_city = lake.footers(RANKINGS), dict[str, list[Footer]]()
    for footer in sorted(published, key=lambda footer: (footer.key[0].casefold(), footer.key)):
        by_city.setdefault(footer.key[0], []).append(footer)
    ordered = {city: _nearest_first(footers) for city, footers in by_city.items()}
    hotels = sum(footers[0].rows for footers in ordered.values())
    limit = max(MIN_WEEKS, min(MAX_WEEKS, MAX_ROWS // max(hotels, 1)))
    limit = min(limit, max(1, MAX_MARKETS // max(len(ordered), 1)))
    shown = {city: footers[:limit] for city, footers in ordered.items()}

    ledger, stages = Ledger(lake), _stages(lake, outcomes)
    live = {(f.key[0], f.key[1]): f for footers in shown.values() for f in footers}
    previous = {
        market: previous_version(ledger, *market, footer.read(RankingFacts).as_of)
        for market, footer in live.items()
    }
    withdrawn = sorted(withdrawn_cities(lake))
    undone = [v for v in ledger.latest() if v.verdict == "rolled back" and v.city not in withdrawn]
    refused = [*undone, *ledger.open_holds()]
    models = sorted({v.model_id for market in live if (v := ledger.newest_passing(*market))})
    made = fingerprint(
        code_digest("stayrank.report.page"),
        [settings.simulated, settings.markets, settings.demand, settings.searches, withdrawn],
        [settings.sources.surveys is None, settings.sources.context_log is None],
        [len(published), limit, [footer.digest for footer in live.values()]],
        [*refused, *previous.values()],
        [f.digest for model in models for table in _OF_MODEL for f in lake.footers(table, model)],
        lake.digest(*_WHOLE, *history_tables()),
        stages,
    )
    return Contents(
        {city: sorted(footer.key[1] for footer in footers) for city, footers in shown.items()},
        {city: footers[0].key[1] for city, footers in shown.items()},
        max(shown, key=lambda city: shown[city][0].rows, default=None),
        max((footer.read(RankingFacts).as_of for footer in live.values()), default=date.min),
        limit,
        len(published),
        refused,
        withdrawn,
        previous,
        stages,
        made,
    )
