"""What cities' drafts need beside a fit, and releasing what a run has drafted."""

from collections import Counter
from collections.abc import Sequence
from datetime import date

import pandas as pd

from stayrank.config import Settings
from stayrank.forecast.rates import learn_weighting
from stayrank.lake import Lake
from stayrank.markets.stays import stay_rates
from stayrank.model.claims import describe_order
from stayrank.outcome import Outcome, Status
from stayrank.releases.archive import BATCH_TABLES
from stayrank.releases.drafts import CityResult, Draft
from stayrank.releases.live import RELEASE_TABLES
from stayrank.releases.publish import publish
from stayrank.releases.retention import PRUNED, prune
from stayrank.schemas.facts import ForecastFacts
from stayrank.schemas.rankings import FORECAST_WEIGHTS, RANKINGS, STAY_RATES
from stayrank.schemas.releases import FAILURES, RELEASES, WITHDRAWALS
from stayrank.tasks.history import (
    TRADE_TABLES,
    records_before,
    trade_before,
)
from stayrank.tasks.stage import stage
from stayrank.tasks.stage_data import Part

MAX_REMARKS = 10


@stage(
    "weigh history as of {as_of}",
    reads=TRADE_TABLES,
    writes=[Part(FORECAST_WEIGHTS, "{as_of}")],
    settings=["markets"],
)
def weigh_history(lake: Lake, settings: Settings, as_of: date) -> Outcome:
    """Learn how past bookings are best weighted in the forecast."""
    cities = records_before(lake, settings, as_of)
    weights = pd.DataFrame([learn_weighting([*cities.values()])])
    lake.write(FORECAST_WEIGHTS, weights, as_of, facts=ForecastFacts(cities=[*cities]))
    return Outcome()


@stage(
    "collect rates as of {as_of}",
    reads=TRADE_TABLES,
    writes=[Part(STAY_RATES, "{as_of}")],
    settings=["markets"],
)
def collect_rates(lake: Lake, settings: Settings, as_of: date) -> Outcome:
    """Keep the rates and closures that a ranking for a stay needs."""
    rates = stay_rates(trade_before(lake, settings, as_of).history)
    lake.write(STAY_RATES, rates, as_of)
    return Outcome(rows_out=len(rates))


def _describe_results(results: Sequence[CityResult]) -> Outcome:
    problems = [result for result in results if result.state in ("failed", "held")]
    failed = [result for result in problems if result.state == "failed"]
    if problems:
        status: Status = "failed" if failed else "held"
        summary = " ".join(dict.fromkeys(result.summary for result in failed[:MAX_REMARKS]))
        return Outcome(status=status, notes=[result.note for result in problems], summary=summary)
    counts = Counter(result.state for result in results)
    tally = ", ".join(f"{count:,} {state}" for state, count in counts.items())
    remarks = [result.note for result in results if result.note and result.state == "released"]
    return Outcome(notes=[f"Cities: {tally or 'none'}.", *remarks[:MAX_REMARKS]])


@stage(
    "release as of {as_of}",
    reads=RELEASE_TABLES,
    writes=[RELEASES, *BATCH_TABLES, RANKINGS],
    keeps=[FAILURES, WITHDRAWALS],
    every_run=True,
)
def release_drafts(
    lake: Lake,
    drafts: Sequence[Draft],
    as_of: date,
    is_nightly: bool,
    unattempted: Sequence[CityResult] = (),
) -> Outcome:
    """Store a run's drafts, and make the versions that passed live in one write.

    Args:
        unattempted: The cities that have no draft, because of a finding or an earlier failure.
    """
    publish(lake, [*drafts, Draft(unattempted)], as_of, is_nightly=is_nightly)
    return _describe_results([result for draft in drafts for result in draft.results])


@stage("describe rankings", reads=[Part(RANKINGS, "{week}")], repeats_notes=True)
def describe_rankings(lake: Lake, week: str) -> Outcome:
    """Say what a week's published orders rest on, and how closely they follow sales."""
    columns = ["city", "rank", "bookings", "evidence", "price_basis", "position_basis"]
    notes = describe_order(lake.read(RANKINGS, week, columns=columns))
    return Outcome(notes=notes, details=notes)


@stage(
    "thin out history",
    reads=RELEASE_TABLES,
    writes=[RELEASES, *PRUNED],
    keeps=[RANKINGS, WITHDRAWALS],
    settings=["operations.retention_days"],
    every_run=True,
)
def prune_history(lake: Lake, settings: Settings, as_of: date) -> Outcome:
    """Remove old versions that nothing serves."""
    return Outcome(rows_out=prune(lake, as_of, settings.operations.retention_days))
