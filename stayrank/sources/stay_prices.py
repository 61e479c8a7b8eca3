"""Nightly prices and totals for the stay, and telling by the nights which a column holds."""

from collections import Counter
from collections.abc import Iterable

import numpy as np
import pandas as pd

from stayrank.errors import InputError
from stayrank.sources.dated import Measures
from stayrank.sources.reading import Reading

MIN_STAYS = 10  # beyond one for each group
MAX_ERROR = 0.15  # of a slope within groups that is preferred to the slope across them


def require_price(reading: Reading, setting: str) -> None:
    """Stop on a source that has neither a nightly price, nor a total and the stay's length."""
    used = reading.layout.used.keys()
    if used.isdisjoint(["price", "total_price"]):
        raise InputError(
            f"{setting} has no column 'price'.",
            f'Under [{setting}.columns], set price = "its header" for a price per room per '
            'night, or total_price = "its header" for the whole stay\'s.',
            reading.file,
            f"its other columns: {', '.join(reading.layout.ignored[:20]) or 'none'}",
        )
    if used.isdisjoint(["price", "nights", "check_out"]):
        problem = "A stay's total gives no nightly price without its length."
        raise InputError(problem, f"Add check_out or nights to {setting}.", reading.file)


def with_nightly_prices(reading: Reading, nights: pd.Series) -> Reading:
    """Divide a stay's total by its nights and rooms, where no nightly price is given."""
    rows = reading.rows
    if not rows["total_price"].count():
        return reading
    room_nights = (nights * rows["rooms"].fillna(1)).astype("float64")
    price = rows["price"].fillna(rows["total_price"] / room_nights)
    is_derived = rows["price"].isna() & price.notna()
    return reading.assign(price=price).count(is_derived, "nightly prices come from a stay's total")


def measure_stays(prices: np.ndarray, nights: np.ndarray, groups: np.ndarray) -> Measures:
    """Sum up the regression of log price on log nights, within groups and across them."""
    is_known = (prices > 0) & (nights > 0)
    if not is_known.any():
        return {}
    x, y = np.log(nights[is_known]), np.log(prices[is_known])
    sums: dict[str, float] = {}
    for level, group in (("within", groups[is_known]), ("across", np.zeros(len(x), int))):
        count = np.bincount(group)
        dx, dy = (v - (np.bincount(group, v) / count.clip(1))[group] for v in (x, y))
        found = {"xx": dx @ dx, "xy": dx @ dy, "yy": dy @ dy, "n": len(x) - (count > 0).sum()}
        sums |= {f"{level} {name}": float(value) for name, value in found.items()}
    return sums


def _slope(sums: Measures, level: str) -> tuple[float, float]:
    """Give the slope and its standard error, which is infinite if the stays show nothing."""
    xx, xy, yy, n = (sums[f"{level} {name}"] for name in ("xx", "xy", "yy", "n"))
    if n < MIN_STAYS or xx < 1e-9:
        return 0.0, np.inf
    return xy / xx, np.sqrt(max(yy - xy**2 / xx, 0) / (n - 1) / xx)


def require_nightly_prices(measures: Iterable[Measures], setting: str) -> None:
    """Stop on prices that follow the nights. Totals have the slope 1, and nightly prices 0."""
    sums = added(measures)
    slope, error = _slope(sums, "within")
    if error > MAX_ERROR:
        slope, error = min((slope, error), _slope(sums, "across"), key=lambda found: found[1])
    otherwise = f"If they really are per night, set nightly_prices = true under [{setting}]."
    if slope - 2 * error > 0.5:
        raise InputError(
            "Prices rise in step with the number of nights, so they seem to be totals for the "
            f"stay: twice the nights cost {2**slope:.1f} times as much.",
            f'Under [{setting}.columns], set total_price = "its header" in place of price. '
            + otherwise,
        )
    if slope + 2 * error < -0.5:
        raise InputError(
            "Nightly prices fall in step with the number of nights, so they seem to have been "
            f"divided by it twice: twice the nights cost {2**slope:.1f} times as much a night.",
            f'Under [{setting}.columns], set price = "its header" in place of total_price. '
            + otherwise,
        )


def added(measures: Iterable[Measures]) -> Measures:
    """Add up several periods' measures. One that none of them has is 0."""
    sums: Counter[str] = Counter()
    for measured in measures:
        sums.update(measured)
    return sums  # type: ignore[return-value]
