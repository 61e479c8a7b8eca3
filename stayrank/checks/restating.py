"""The factor by which a city's earlier prices are restated, once a new unit has been accepted."""

import numpy as np
import pandas as pd

from stayrank.checks.findings import PAST, Finding
from stayrank.checks.measures import PRICE
from stayrank.checks.samples import SIZE, HotelMemory
from stayrank.config.operations import CheckSettings

FEW_EVENTS = 10  # fewer do not show on which side of a change a city's days are
SIZES_APART = 2  # times, at most, between two measures of one change in a size
COMPARED_DAYS, LEAST_HOTELS = 14, 3  # on both sides of a change, to measure it


def is_new_unit(change: Finding, settings: CheckSettings) -> bool:
    """Tell whether a change moves prices so far that the earlier ones must be restated."""
    if (change.figure, change.against) != (PRICE, PAST):
        return False
    factor = change.after / change.before
    return max(factor, 1 / factor) > settings.max_price_change**2


def _has_lasted(change: Finding, since: pd.DataFrame) -> bool:
    """Tell whether the newest prices since a change, if there are any, are nearer to its end."""
    later_events = since["events"].sum() - since["events"].cumsum()
    now = since[PRICE][later_events < FEW_EVENTS].median()
    return not abs(np.log(now / change.after)) > abs(np.log(now / change.before))


def _move_of_same_hotels(before: pd.DataFrame, since: pd.DataFrame) -> float:
    """Give the median ratio of each hotel's prices in two spans, or NaN if few have both."""
    cells = pd.concat([before, since], ignore_index=True)
    memory = HotelMemory(cells, np.zeros(len(cells), int))
    logs = pd.Series(memory.values["price"].ravel(), memory.hotel.ravel(), float)
    old, new = logs.iloc[: SIZE * len(before)], logs.iloc[SIZE * len(before) :]
    moves = new.groupby(level=0).median() - old.groupby(level=0).median()
    return float(np.exp(moves.median())) if moves.count() >= LEAST_HOTELS else np.nan


def restating_factor(change: Finding, profile: pd.DataFrame, known: float | None) -> float | None:
    """Give the factor of a change of unit, or None if prices have since gone back.

    A finding's figures may rest on one day's few hotels. So the same hotels' move is taken.

    Args:
        profile: The trusted cells of the change's source.
        known: The last run's factor, for when the days around the change are no longer at hand.
    """
    stated = change.after / change.before
    cells = profile[profile["city"] == change.city].sort_values("day")
    if cells.empty or PRICE not in cells:
        return known or stated
    is_since = cells["day"] >= str(change.first_day)
    if not _has_lasted(change, cells[is_since]):
        return None
    move = _move_of_same_hotels(cells[~is_since][-COMPARED_DAYS:], cells[is_since][:COMPARED_DAYS])
    return move if abs(np.log(move / stated)) < np.log(SIZES_APART) else known or stated
