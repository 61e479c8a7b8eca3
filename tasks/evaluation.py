"""Testing the ranking, for the report. No ranking waits, and each works about once a week."""

from datetime import date, timedelta

from stayrank.config import Settings
from stayrank.errors import InputError, ModelError
from stayrank.lake import Lake
from stayrank.markets.history import history_tables
from stayrank.outcome import Outcome
from stayrank.releases.models import load_model
from stayrank.schemas.demand import MODELS
from stayrank.schemas.evaluation import BACKTEST, EVALUATION_NOTES, ORDER_SCORES, SEARCH_EVIDENCE
from stayrank.schemas.searches import SEARCHES
from stayrank.tasks.demand import REFITS
from stayrank.tasks.history import shared_history
from stayrank.tasks.stage import stage
from stayrank.tasks.stage_data import Part
from stayrank.weeks import week_of

WEEKS = 4
CITIES = 10  # those with most bookings


@stage(
    "backtest",
    reads=[*history_tables(), Part(MODELS, "{model_id}")],
    writes=[BACKTEST],
    settings=["markets", "demand", "ranking.truth"],
    lock=REFITS,
)
def backtest_weeks(lake: Lake, settings: Settings, as_of: date, model_id: str) -> Outcome:
    """Score those of the last weeks before a date that the lake has no backtest of."""
    from stayrank.evaluation import backtest as evaluation
    from stayrank.evaluation import stored

    history = shared_history(lake)
    last = week_of(as_of - timedelta(weeks=1))
    weeks = [
        week
        for week in [week for week in evaluation.scorable_weeks(history) if week <= last][-WEEKS:]
        if not lake.is_fresh(stored.backtest_fingerprint(history, settings, week), [BACKTEST], week)
    ]
    if not weeks:
        return Outcome()
    cities = history.bookings["city"].value_counts().index[:CITIES].tolist()
    truth, kind = evaluation.read_truth(settings), load_model(lake, model_id).kind
    try:
        markets, notes = evaluation.backtest(history, settings, weeks, cities, truth, kind), []
    except (InputError, ModelError) as error:  # too little past is no fault of tonight's
        markets, notes = BACKTEST.empty(), [error.problem]
    stored.store_backtest(lake, settings, history, weeks, markets)
    return Outcome(rows_out=len(markets), notes=notes)


@stage(
    "evaluate searches",
    reads=[SEARCHES, *history_tables()],
    writes=SEARCH_EVIDENCE,
    settings=["markets", "demand", "searches"],
    needs_any=["sources.searches"],
)
def judge_searches(lake: Lake, settings: Settings, as_of: date) -> Outcome:
    """Compare orders on the latest searches before a date, unless no week has ended since."""
    from stayrank.evaluation.searches import stored
    from stayrank.evaluation.searches.held_out import evaluate_searches

    days = stored.search_days(lake, settings, before=as_of)
    if not days or lake.is_fresh(
        made := stored.evidence_fingerprint(settings, days), SEARCH_EVIDENCE
    ):
        return Outcome()
    searches, known = stored.latest_searches(lake, settings, days, shared_history(lake))
    try:
        found = evaluate_searches(searches, settings, known=known)
    except (InputError, ModelError) as error:  # too few searches is no fault of tonight's
        stored.store_evidence(lake, {table: table.empty() for table in SEARCH_EVIDENCE}, made)
        return Outcome(rows_in=len(searches), notes=[error.problem])
    stored.store_evidence(lake, found, made)
    shown = found[ORDER_SCORES][["method", "corrected", "ndcg", "bookings", "bookings_gain"]]
    return Outcome(
        rows_in=len(searches),
        rows_out=len(shown),
        notes=found[EVALUATION_NOTES].query("topic != 'sample'")["note"].tolist(),
        tables={"NDCG@38 on held-out searches": shown.dropna(axis="columns", how="all")},
    )
