"""Which terms the hotels' characteristics give: lines, bends, levels and absence."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from stayrank.demand.terms import is_rating, known_values
from stayrank.searches.model import Segment

MAX_COLUMNS, MAX_CURVED, MAX_LEVELS = 40, 8, 12
MIN_SHARE = 0.01  # of rows, for a level or an absence to get a term
_PLACE_WORDS = ("location", "distance", "beach", "downtown", "neighbo", "district")


def _group(column: str) -> str:
    if is_rating(column):
        return "reviews"
    return "location" if any(word in column for word in _PLACE_WORDS) else "service"


def _numeric_terms(
    name: str, group: str, values: np.ndarray, shown: np.ndarray, may_bend: bool
) -> Iterator[Segment]:
    """A line between the extreme values, which one wild cell cannot move, and up to three bends."""
    levels = [0.002, 0.25, 0.5, 0.75, 0.998]
    low, *knots, high = np.quantile(values, levels, weights=shown, method="inverted_cdf")
    if low < high:
        typical = float(np.average(values.clip(low, high), weights=shown))
        line = Segment(column=name, group=group, form="value", typical=typical, low=low, high=high)
        yield line
        for knot in sorted({*knots} - {low, high}) if may_bend else ():
            yield line.model_copy(update={"low": float(knot), "bend": True})


def choose_terms(
    hotels: pd.DataFrame, shown: np.ndarray, groups: dict[str, str | None]
) -> list[Segment]:
    """Make the terms of each column that varies.

    Args:
        shown: How often each row of `hotels` was shown.
        groups: Of the columns that declare one.
    """
    terms: list[Segment] = []
    for name in hotels.columns[:MAX_COLUMNS]:
        given, group = known_values(hotels, name), groups.get(name) or _group(name)
        known = given.notna().to_numpy() & (shown > 0)
        if (share := shown[known].sum() / shown.sum()) < MIN_SHARE:
            continue
        if pd.api.types.is_numeric_dtype(given):
            may_bend = len({term.column for term in terms if term.bend}) < MAX_CURVED
            terms += _numeric_terms(name, group, given[known].to_numpy(float), shown[known], may_bend)
        else:
            shares = pd.Series(shown / shown.sum()).groupby(given.to_numpy()).sum().nlargest(MAX_LEVELS)
            levels = shares.index[shares >= MIN_SHARE][1:]
            terms += [Segment(column=name, group=group, form="level", level=str(v)) for v in levels]
        if 1 - share >= MIN_SHARE and terms and terms[-1].column == name:
            terms.append(Segment(column=name, group=group, form="unknown"))
    return terms
