"""Which terms the hotels' characteristics give: lines, bends, levels and absence."""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd

from stayrank.config import Settings
from stayrank.demand.estimation.groups import group_by_name
from stayrank.demand.estimation.selection import NESTS_ONLY, require_columns
from stayrank.markets import characteristic_groups
from stayrank.model.terms import Term, known_values
from stayrank.schemas.reviews import ASPECT_OF_COLUMN
from stayrank.searches.log import SearchLog

MAX_COLUMNS, MAX_CURVED, MAX_LEVELS = 40, 8, 12
MIN_SHARE = 0.01  # of rows, for a level or an absence to get a term
MAX_SKEW = 1.0  # beyond it, a score that starts at zero enters by its logarithm
SAMPLE_ROWS = 200_000
_LEFT_OUT = ("size", "sales")  # groups that tell of exposure, not of what a guest gets


def _shift(values: np.ndarray, shown: np.ndarray) -> float | None:
    """Give a skewed column the `Term.shift` that one in ten of its positive values is below."""
    about = values - np.average(values, weights=shown)
    skew = np.average(about**3, weights=shown) / np.average(about**2, weights=shown) ** 1.5
    if skew <= MAX_SKEW or values.min() < 0 or len(np.unique(values)) < 20:
        return None
    return float(
        np.quantile(values[values > 0], 0.1, weights=shown[values > 0], method="inverted_cdf")
    )


def _numeric_terms(
    name: str, group: str, values: np.ndarray, shown: np.ndarray, may_bend: bool
) -> Iterator[Term]:
    """A line between the extreme values, which one wild cell cannot move, and up to three bends."""
    levels = [0.002, 0.25, 0.5, 0.75, 0.998]
    low, *knots, high = np.quantile(values, levels, weights=shown, method="inverted_cdf")
    if low < high:
        shift = _shift(held := values.clip(low, high), shown)
        typical = np.average(np.log(held + shift) if shift else held, weights=shown)
        typical = np.exp(typical) - shift if shift else typical
        ends = {"low": low, "high": high, "shift": shift, "typical": typical}
        line = Term.model_validate({"column": name, "group": group, "form": "value", **ends})
        yield line
        for knot in sorted({*knots} - {low, high}) if may_bend else ():
            yield line.model_copy(update={"low": float(knot), "bend": True})


def _choose_terms(hotels: pd.DataFrame, shown: np.ndarray, stated: Mapping[str, str]) -> list[Term]:
    """Make the terms of each column that varies.

    Args:
        shown: How often each row of `hotels` was shown.
        stated: The groups that the settings give columns.
    """
    declared = characteristic_groups(hotels)
    terms: list[Term] = []
    is_aspect = hotels.columns.isin(ASPECT_OF_COLUMN)
    for name in [*hotels.columns[~is_aspect][:MAX_COLUMNS], *hotels.columns[is_aspect]]:
        group = stated.get(name) or group_by_name(name, declared.get(name, "service"))
        if group in _LEFT_OUT or name in NESTS_ONLY or name.endswith("_id"):
            continue
        given = known_values(hotels, name)
        known = given.notna().to_numpy() & (shown > 0)
        if (share := shown[known].sum() / shown.sum()) < MIN_SHARE:
            continue
        if pd.api.types.is_numeric_dtype(given):
            may_bend = len({term.column for term in terms if term.bend}) < MAX_CURVED
            may_bend &= name not in ASPECT_OF_COLUMN
            terms += _numeric_terms(
                name, group, given[known].to_numpy(float), shown[known], may_bend
            )
        else:
            shares = (
                pd.Series(shown / shown.sum()).groupby(given.to_numpy()).sum().nlargest(MAX_LEVELS)
            )
            levels = shares.index[shares >= MIN_SHARE][1:]
            terms += [Term(column=name, group=group, form="level", level=str(v)) for v in levels]
        if 1 - share >= MIN_SHARE and terms and terms[-1].column == name:
            terms.append(Term(column=name, group=group, form="unknown", is_seen=True))
    return terms


def log_terms(log: SearchLog, settings: Settings) -> tuple[list[Term], list[Term]]:
    """Make the terms of the hotels' facts, and those of the offers'.

    With `demand.characteristics`, only the columns that it names have any.
    """
    hotels, offers = log.characteristics, log.offers[log.per_row(log.sample(SAMPLE_ROWS))]
    offers = offers.astype({n: "str" if offers[n].dtype == "category" else float for n in offers})
    if (named := settings.demand.characteristics) is not None:
        if not settings.sources.bookings:  # else a name may be one that only the bookings have
            require_columns("characteristics", named, [*hotels, *log.kinds])
        hotels, offers = hotels.filter(named), offers.filter(named)
    shown, groups = np.bincount(log.rows["profile"], minlength=len(hotels)), settings.demand.groups
    of_offers = [
        term.model_copy(update={"kind": "offer" if log.kinds[term.column] == "offer" else "search"})
        for term in _choose_terms(offers, np.ones(len(offers)), groups)
    ]
    return _choose_terms(hotels, shown, groups), of_offers
