"""Evidence in the lake, where the report finds it. Each holds until a week's data changes."""

from collections.abc import Sequence

import pandas as pd

from stayrank.config import Settings
from stayrank.lake import Lake, code_digest, fingerprint
from stayrank.markets import History
from stayrank.schemas.evaluation import BACKTEST, CONTRIBUTIONS
from stayrank.weeks import monday_of


def backtest_fingerprint(history: History, settings: Settings, week: str) -> str:
    """Of one week's backtest. A cancellation leaves it, and a late or lost booking does not."""
    monday = pd.Timestamp(monday_of(week))
    stays = history.bookings["check_in"].between(monday, monday + pd.Timedelta(days=6))
    code = code_digest("stayrank.evaluation.backtest")
    return fingerprint(code, settings.markets, settings.demand, week, int(stays.sum()))


def store_backtest(
    lake: Lake, settings: Settings, history: History, weeks: Sequence[str], markets: pd.DataFrame
) -> None:
    """Replace these weeks' rows."""
    for week in weeks:
        made = backtest_fingerprint(history, settings, week)
        lake.write(BACKTEST, markets[markets["week"] == week], week, fingerprint=made)


def contributions_fingerprint(history: History, settings: Settings, weeks: Sequence[str]) -> str:
    """Fingerprint what sources add to those weeks' rankings from bookings."""
    code = code_digest("stayrank.evaluation.contributions")
    return fingerprint(code, [backtest_fingerprint(history, settings, week) for week in weeks])


def store_contributions(
    lake: Lake, evidence: str, names: Sequence[str], found: pd.DataFrame, made: str
) -> None:
    """Replace the rows of these sources. One that `found` lacks was tried, and cannot be judged."""
    for name in names:
        lake.write(CONTRIBUTIONS, found[found["without"] == name], evidence, name, fingerprint=made)
