"""Testing the ranking, for the report. No ranking waits, and most of it is done once a week."""

from collections.abc import Callable, Sequence
from datetime import date, timedelta
from functools import cache, partial

import pandas as pd

from stayrank.config import Settings
from stayrank.errors import InputError, ModelError
from stayrank.evaluation.omissions import (
    LOCATION_TABLES,
    Omission,
    omit,
    sources_in_use,
    store_contributions,
)
from stayrank.lake import Lake
from stayrank.markets.history import history_tables, source_tables
from stayrank.outcome import Outcome
from stayrank.releases.models import load_model
from stayrank.schemas.demand import MODELS
from stayrank.schemas.evaluation import (
    BACKTEST,
    CONTRIBUTIONS,
    EVALUATION_NOTES,
    EXPERIMENT_ARMS,
    ORDER_SCORES,
    SEARCH_EVIDENCE,
)
from stayrank.schemas.searches import SEARCHES
from stayrank.tasks.demand import REFITS
from stayrank.tasks.history import forget_dated, shared_history, shared_sources
from stayrank.tasks.stage import stage
from stayrank.tasks.stage_data import Part
from stayrank.weeks import week_of

_TOO_LITTLE = (InputError, ModelError)  # too little past is no fault of tonight's


def _weigh_sources(
    lake: Lake,
    settings: Settings,
    evidence: str,
    made: str,
    weigh: Callable[[Sequence[Omission]], pd.DataFrame],
) -> list[str]:
    """Find what each of the paper's sources adds, unless the lake has that, and word it."""
    history = shared_history(lake)
    names = sources_in_use(history, lake.read)
    for gone in {footer.key[1] for footer in lake.footers(CONTRIBUTIONS, evidence)} - {*names}:
        lake.delete(CONTRIBUTIONS, evidence, gone)
    due = [name for name in names if not lake.is_fresh(made, [CONTRIBUTIONS], evidence, name)]
    if not due:
        return []
    try:
        found = weigh([omit(name, history, [], settings, lake.read) for name in due])
    except _TOO_LITTLE:
        found = CONTRIBUTIONS.empty()
    store_contributions(lake, evidence, due, found, made)
    return [f"{row.without}: {row.verdict}." for row in found.itertuples()]


@stage(
    "backtest",
    reads=[*history_tables(), *LOCATION_TABLES, Part(MODELS, "{model_id}")],
    writes=[BACKTEST, Part(CONTRIBUTIONS, "bookings")],
    settings=["markets", "demand", "ranking.truth", "sources.searches"],
    lock=REFITS,
)
def backtest_weeks(lake: Lake, settings: Settings, as_of: date, model_id: str) -> Outcome:
    """Score the last weeks before a date and weigh the sources, unless no week has ended since."""
    from stayrank.evaluation import backtest as evaluation
    from stayrank.evaluation.contributions import on_bookings

    history, last = shared_history(lake), week_of(as_of - timedelta(weeks=1))
    ended = [week for week in evaluation.scorable_weeks(history) if week <= last]
    if not (weeks := ended[-evaluation.DEFAULT_WEEKS :]):
        return Outcome()
    backtest = evaluation.Backtest(history, settings, weeks, kind=load_model(lake, model_id).kind)
    made = backtest.fingerprint()
    forget_dated()
    notes = _weigh_sources(lake, settings, "bookings", made, partial(on_bookings, backtest))
    if all(lake.is_fresh(made, [BACKTEST], week) for week in weeks):
        return Outcome(notes=notes, details=notes)
    truth = evaluation.read_truth(settings)
    try:
        markets = backtest.run(truth)
    except _TOO_LITTLE as error:
        markets, notes = BACKTEST.empty(), [error.problem]
    backtest.store(lake, markets)
    return Outcome(rows_out=len(markets), notes=notes, details=notes if len(markets) else [])


@stage(
    "evaluate searches",
    reads=[SEARCHES, *history_tables(), *LOCATION_TABLES],
    writes=[*SEARCH_EVIDENCE, Part(CONTRIBUTIONS, "searches")],
    settings=[
        "markets",
        "demand",
        "searches",
        "ranking.commission_weight",
        "variants",
        "sources.bookings",
        "sources.searches",
    ],
    needs_any=["sources.searches"],
    spreads=True,
)
def judge_searches(lake: Lake, settings: Settings, as_of: date) -> Outcome:
    """Compare orders on the latest searches before a date, unless no week has ended since."""
    from stayrank.evaluation.contributions import on_searches
    from stayrank.evaluation.searches import stored
    from stayrank.evaluation.searches.evidence import evaluate_searches
    from stayrank.evaluation.searches.folds import hold_out

    if not (days := stored.search_days(lake, settings, before=as_of)):
        return Outcome()
    made, rows_in = stored.evidence_fingerprint(lake, settings, days), sum(day.rows for day in days)
    log = cache(stored.Searches(lake, days, shared_history(lake)).sample)
    held_out = cache(lambda: hold_out(log(), settings))

    def weigh(omissions: Sequence[Omission]) -> pd.DataFrame:
        return on_searches(log(), held_out(), settings, omissions)

    notes = _weigh_sources(lake, settings, "searches", made, weigh)
    if lake.is_fresh(made, SEARCH_EVIDENCE):
        return Outcome(notes=notes, details=notes)
    try:
        found = evaluate_searches(held_out(), settings)
    except _TOO_LITTLE as error:
        for table in SEARCH_EVIDENCE:
            lake.write(table, table.empty(), fingerprint=made)
        return Outcome(rows_in=rows_in, notes=[error.problem])
    for table, rows in found.items():
        lake.write(table, rows, fingerprint=made)
    shown = found[ORDER_SCORES][["method", "corrected", "ndcg", "bookings", "bookings_gain"]]
    return Outcome(
        rows_in=rows_in,
        rows_out=len(shown),
        notes=[*found[EVALUATION_NOTES].query("topic != 'sample'")["note"], *notes],
        details=notes,
        tables={"NDCG@38 on held-out searches": shown.dropna(axis="columns", how="all")},
    )


@stage(
    "read out test",
    reads=[SEARCHES, *source_tables()],
    writes=[EXPERIMENT_ARMS],
    settings=["markets", "variants"],
    needs_any=["sources.searches"],
    repeats_notes=True,
)
def read_out_test(lake: Lake, settings: Settings, as_of: date) -> Outcome:
    """Compare the arms of any A/B test in the searches before a date. It is done every night."""
    from stayrank.evaluation.searches import stored
    from stayrank.evaluation.searches.experiments import read_experiment

    days = stored.search_days(lake, settings, before=as_of)
    tested = stored.Searches(lake, days, shared_sources(lake)).tested()
    arms = read_experiment(tested, settings.variants)
    lake.write(EXPERIMENT_ARMS, arms, unless_same=True)
    warnings = [
        f"{arm.variant}: {arm.warning}" for arm in arms.dropna(subset="warning").itertuples()
    ]
    return Outcome(rows_out=len(arms), notes=warnings)
