"""What each figure of a profile means, how far it may move, and how much chance can move it.

A figure fails when it is beyond its limit, and is too far beyond half of the limit for chance.
So a large city fails for no small change, and a small one for no change that chance explains.
"""

from dataclasses import dataclass, replace
from math import inf, log

import numpy as np
import pandas as pd

from stayrank.checks import samples
from stayrank.checks.sources import EVIDENCE, WITHOUT_DAYS
from stayrank.config.operations import CheckSettings

SURE, LIKELY = 4.5, 2.5  # standard errors, to fail a run and merely to set days aside
FLAG_SPREAD, LEAST_SPREAD = 0.35, 0.1  # the second is a share of the mean
ROWS, NEW, MATCH, PRICE = "events:rows", "new:hotel_id", "match:", "median:price"


@dataclass(frozen=True)
class Measure:
    """One kind of figure.

    Attributes:
        words: What it is, with a place for its column.
        scale: A `count` or a `size` is compared by its ratio, a `share` by its difference, and a
            `mean` in standard deviations of its column.
        down: The limit of a fall, as that ratio or difference. `up` is that of a rise.
        variance: Of one event. For a count, it is a multiple of the Poisson variance.
        unit: What counts as one event: any of the profile's `events`, a `hotel` or a `click`.
    """

    words: str
    scale: str
    down: float
    up: float
    variance: float = 1.0
    unit: str = "events"


# Where one fault moves several figures, the first of them here is given as the cause.
MEASURES = {
    "new": Measure("the share of new ids in {}", "share", inf, 0.3, 0.1),
    "copies": Measure("the share of {} with a duplicate", "share", inf, 0.5, 0.1),
    "sold out": Measure("the share of {} that is blank or sold out", "share", inf, 0.6, 0.1),
    "ended": Measure("the share of rows with a {}", "share", inf, 0.5, 0.1),
    "median": Measure("the median {}", "size", 3, 3, 0.3, "hotel"),
    "filled": Measure("the share of {} that is filled in", "share", 0.3, inf, 0.1),
    "wild": Measure("the share of {} over ten times off its median", "share", inf, 0.04, 0.01),
    "length": Measure("the length of a list, by {},", "size", 2, 3, 0.3),
    "nights": Measure("the count of each hotel's {} values", "size", 2, inf, 0.3),
    "rate": Measure("the rate of {} per search", "count", 3, 2.5, 1.5),
    "mean": Measure("the mean of {}", "mean", 1, 1, unit="hotel"),
    "match": Measure("the correlation of {} with each hotel's usual one", "share", 0.4, inf, 0.25),
    "depth": Measure("the mean {} of a click, as a share of its list,", "share", inf, 0.15, 0.1),
    "top": Measure("the share of clicks at {} 1", "count", 2.2, 4),
    "stay": Measure("the median of nights to {}", "size", 3, 3, 0.5, "hotel"),
    "lead": Measure("the median of days to {}", "size", inf, 8, 1.5, "hotel"),
    "events": Measure("the daily count of {}", "count", 4, 10, 1.5),
}
_PREFIXES = tuple(f"{kind}:" for kind in MEASURES)
_FIRST_OF_KIND = (PRICE, "rate:clicked", "match:price")
_LASTING = (NEW, PRICE, "wild:", "match:price")
_OF_CLICKS = ("depth", "top")


def _measure(source: str, name: str, settings: CheckSettings) -> Measure:
    measure = MEASURES[name.partition(":")[0]]
    if name in (PRICE, "median:usual_price", "median:rate"):
        # The price of a future night can soar with no sign yet of the demand for it.
        limit = settings.max_price_change ** (1.5 if source == "rates" else 1)
        variance = 0.001 if name == "median:rate" else measure.variance
        return replace(measure, down=limit, up=limit, variance=variance)
    if name == NEW and source in WITHOUT_DAYS:
        return replace(measure, up=0.2)
    if name == "median:size":
        return replace(measure, variance=0.001)
    if name == ROWS and source not in EVIDENCE:  # a list of hotels owes little to chance
        return replace(measure, down=1.6, up=inf, variance=0.25)
    return measure


class Figures:
    """A profile as matrices, with a row for each of its cells and a column for each figure.

    Attributes:
        values: A size is held as its logarithm. Those that compare hotels are filled in later.
        events: How many each value rests on. It is zero where there is no value.
        spreads: For a mean, the variance of its column.
        is_lasting: By figure, whether one wrong day does such harm that doubt sets it aside.
    """

    def __init__(self, source: str, profile: pd.DataFrame, settings: CheckSettings) -> None:
        stored = [name for name in profile.columns if name.startswith(_PREFIXES)]
        sampled = [name for name in profile.columns if name.startswith(samples.PREFIX)]
        matches = [MATCH + name.partition(":")[2] for name in sampled if name != samples.IDS]
        order = [*MEASURES]
        self.names = sorted(
            [ROWS, NEW, *stored, *matches],
            key=lambda name: (order.index(name.partition(":")[0]), name not in _FIRST_OF_KIND),
        )
        self.place = {name: place for place, name in enumerate(self.names)}
        measures = [_measure(source, name, settings) for name in self.names]
        scales = np.array([measure.scale for measure in measures])
        self.is_count, self.is_size = scales == "count", scales == "size"
        self.is_share, self.is_mean = scales == "share", scales == "mean"
        self.is_lasting = np.array([name.startswith(_LASTING) for name in self.names])
        limits = np.array([(measure.down, measure.up) for measure in measures])
        self.down, self.up = np.where(self.is_count | self.is_size, np.log(limits.T), limits.T)
        self.variance = np.array([measure.variance for measure in measures])
        self.price_limit = log(settings.max_price_change)
        self.least_events = 1 if source in ("exchange_rates", *WITHOUT_DAYS) else 3

        values = profile.reindex(columns=self.names).to_numpy(float, copy=True)
        is_filled = [name.startswith("filled:") for name in self.names]
        values[:, is_filled] = np.nan_to_num(values[:, is_filled])
        sizes = values[:, self.is_size]
        values[:, self.is_size] = np.log(np.where(sizes > 0, sizes, np.nan))
        self.events = np.where(np.isnan(values), 0, self._events(profile, measures))
        self.values = np.nan_to_num(values)
        variances = [name.replace("mean:", "variance:", 1) for name in self.names]
        self.spreads = np.nan_to_num(profile.reindex(columns=variances).to_numpy(float))
        self.spreads *= self.is_mean

    def _events(self, profile: pd.DataFrame, measures: list[Measure]) -> np.ndarray:
        events = profile["events"].to_numpy(float)
        hotels = np.minimum(events, profile["hotels"].to_numpy())
        columns = [hotels if measure.unit == "hotel" else events for measure in measures]
        for place, name in enumerate(self.names):
            if name.startswith(_OF_CLICKS):
                columns[place] = np.minimum(events, events * profile["rate:clicked"].to_numpy())
        return np.column_stack(columns)

    def forget_prices(self, is_foreign: np.ndarray) -> None:
        """Leave unjudged the prices of cells that are in another currency than is usual."""
        for name in self.place.keys() & {PRICE, "median:usual_price"}:
            self.events[is_foreign, self.place[name]] = 0

    def units(self, means: np.ndarray, spreads: np.ndarray) -> np.ndarray:
        """Give what a difference is measured in, from a column's usual mean and variance."""
        is_flag = (means >= 0) & (means <= 1) & (spreads <= 0.25)
        least = np.where(is_flag, FLAG_SPREAD, LEAST_SPREAD * np.abs(means))
        return np.where(self.is_mean, np.maximum(np.sqrt(spreads), least) + 1e-9, 1.0)

    def gap(self, found: np.ndarray, expected: np.ndarray, units: np.ndarray) -> np.ndarray:
        """Give how far values are from those expected, on the scale of the limits."""
        gap = (found - expected) / units
        ours, theirs = found[..., self.is_count], expected[..., self.is_count]
        # What never happened before, such as a booking, may begin to.
        gap[..., self.is_count] = np.log((ours + 1e-6) / (theirs + 1e-6)) * (theirs > 0)
        return gap

    def limit(self, gap: np.ndarray, swing: np.ndarray | float = 0.0) -> np.ndarray:
        """Give the limit on each gap's side, which is wider for a figure that often swings."""
        return np.maximum(np.where(gap < 0, self.down, self.up), swing)

    def certainty(
        self,
        found: np.ndarray,
        expected: np.ndarray,
        units: np.ndarray,
        spreads: np.ndarray,
        doubt: np.ndarray,
    ) -> np.ndarray:
        """Give how far values are beyond half of their limit, in standard errors.

        Args:
            spreads: The variance of a mean's column, where it was found.
            doubt: The sum of one over the events behind what was found, and what was expected.
        """
        gap = self.gap(found, expected, units)
        half = np.minimum(self.limit(gap) / 2, 20)
        halfway = np.abs(expected) * np.exp(np.sign(gap) * half)
        of_counts = 2 * np.abs(np.sqrt(np.abs(found)) - np.sqrt(halfway))
        distance = np.where(self.is_count, of_counts, np.abs(gap) - half)
        of_shares = (found * (1 - found) + expected * (1 - expected)) / 2
        least = np.where(self.is_share, of_shares, self.is_mean * spreads / units**2)
        return distance / np.sqrt(np.maximum(self.variance, least) * doubt)

    def shown(self, place: int, value: float) -> float:
        """Give a value in the units of its column."""
        return float(np.exp(value) if self.is_size[place] else value)
