"""What each figure of a profile means, how far it may move, and how much chance can move it.

A figure fails when it is beyond its limit, and is too far beyond half of the limit for chance.
So a large city fails for no small change, and a small one for no change that chance explains.
"""

from dataclasses import dataclass, replace
from math import inf

import numpy as np
import pandas as pd

from stayrank.checks import samples
from stayrank.checks.sources import PRICES, CheckedSource
from stayrank.config.operations import CheckSettings

SURE, LIKELY = 4.5, 2.5  # standard errors, to fail a run and merely to set days aside
FLAG_SPREAD, LEAST_SPREAD = 0.35, 0.1  # the second is a share of the mean
LEVEL_POWER = 0.27  # the same hotels' prices have the limit of the median price to this power
ROWS, NEW, GONE, MATCH = "events:rows", "new:hotel_id", "gone:rows", "match:"
PRICE, LEVEL, UNCHOSEN = "median:price", "level:price", "unchosen:"
SPELLING, VISITORS, REJECTED = "spelling:hotel_id", "visitors:visitor_id", "rejected:rows"
UNCLICKED, LEAPT, NIGHTS_SPREAD = "unclicked:booked", "leapt:price", "information:nights"


@dataclass(frozen=True)
class Measure:
    """One kind of figure.

    Attributes:
        words: What it is, with a place for its column.
        scale: A `count` or a `size` is compared by its ratio, and a `mean` in standard deviations
            of its column. A `share`, a `correlation` or a `place` is compared by its difference.
        down: The limit of a fall, as that ratio or difference. `up` is that of a rise.
        variance: Of one event. For a count, it is a multiple of the Poisson variance.
        most_spread: For a mean, how many times its column's usual variance a day's own may count
            for. More would let a wrong unit excuse itself.
        unit: What counts as one event: any of the profile's `events`, a `hotel`, a search that was
            `clicked` or `booked`, or one with the column's `outcome`. With `nights`, stays count as
            far as their lengths differ.
        least_events: Fewer make no normal, and fail no run.
        is_fine: Its limit is so tight that sound days pass it. So it is judged only in a steady
            city, and a change fails a run only once it has lasted.
        far: Limits, beyond which a fine figure that moves in all cities at once need not last.
        cause: A figure that would explain this one. Once this has failed, so has that one if it is
            beyond its limit.
        is_harmful: One wrong day does such harm that doubt is enough to set it aside.
    """

    words: str
    scale: str
    down: float
    up: float
    variance: float = 1.0
    unit: str = "events"
    least_events: int = 3
    is_fine: bool = False
    far: float = 2.0
    is_harmful: bool = False
    most_spread: float = 9.0
    cause: str = ""


# Where one fault moves several figures, the first of them here is given as the cause.
MEASURES = {
    "rejected": Measure(  # one group's rows may all be bad
        "the share of {} that cannot be read", "share", inf, 0.2, 0.15, least_events=12
    ),
    "new": Measure("the share of new ids in {}", "share", inf, 0.3, 0.1, is_harmful=True),
    "single": Measure("the share of {} without a duplicate", "count", 10, inf, 0.2, "hotel"),
    "spelling": Measure(
        "the mean count of letters and signs in {}",
        *("mean", 0.4, 0.4, 0.6, "hotel"),
        is_harmful=True,
        most_spread=0,
    ),
    "sold out": Measure("the share of {} that is blank or sold out", "share", inf, 0.6, 0.1),
    "unpriced": Measure(  # hotels may be full for some nights, but not for long
        "the share of hotels with no {} for any night", "share", inf, 0.15, 0.03, is_fine=True
    ),
    "ended": Measure("the share of rows that give {}", "share", inf, 0.5, 0.1),
    "median": Measure("the median {}", "size", 3, 3, 0.3, "hotel"),
    "filled": Measure("the share of {} that is not blank", "share", 0.3, inf, 0.1),
    "wild": Measure(
        "the share of {} over ten times off its median", "share", inf, 0.04, 0.01, is_harmful=True
    ),
    "tied": Measure(  # as at a ceiling, or where a default stands in
        "the share of hotels that repeat the commonest {}",
        *("share", inf, 0.1, 0.06, "hotel"),
        is_harmful=True,
    ),
    "gone": Measure(  # it builds up over days, which would widen the limit of a `share`
        "the share of regular hotels that no longer have {}",
        *("place", inf, 0.2, 0.12),
        is_harmful=True,
    ),
    "last": Measure("the last {} of a list", "size", 2, 3, 0.3),
    "length": Measure("the count of {} in a list", "size", 2, 3, 0.3),
    "lone": Measure(
        "the share of lists, by {}, with one row", "share", inf, 0.15, 0.25, is_harmful=True
    ),
    "visitors": Measure(  # one keen visitor may make all of a town's searches
        "the count of {} values for each search with a click", "size", 4, inf, 8, "clicked"
    ),
    "letters": Measure("the median length of {}", "size", 4, inf, 3, "hotel"),
    "nights": Measure("the count of each hotel's {} values", "size", 2, inf, 0.3),
    "rate": Measure("the rate of {} per search", "count", 3, 2.5, 1.5),
    "unchosen": Measure(  # as when one supplier's bookings are no longer tracked
        "the share of regularly {} hotels that no longer are",
        *("place", inf, 0.2, 0.12),
        is_harmful=True,
    ),
    "mixed": Measure("the share of searches whose {} is not the commonest", "count", 8, inf),
    "by nights": Measure(  # it is 1 for a stay's total, and 0 for a nightly price
        "the percent by which {} rises for 1% more nights",
        *("place", 0.5, 0.5, 0.35, "nights"),
        least_events=15,
        is_harmful=True,
    ),
    "mean": Measure("the mean of {}", "mean", 1, 1, unit="hotel"),
    "match": Measure(
        "the correlation of {} with each hotel's usual one", "correlation", 0.3, inf, 0.25
    ),
    "leapt": Measure(  # as when one supplier's prices come in another currency
        "the share of hotels, beyond one, whose {} is far outside their own range",
        *("place", inf, 0.04, 0.01),
        is_harmful=True,
    ),
    "unsteady": Measure(
        "the share of {} that differs from the same hotel's that day",
        *("share", inf, 0.25, 0.1),
        is_harmful=True,
    ),
    "unclicked": Measure(
        "the share of {} offers that are not clicked",
        *("share", inf, 0.4, 0.05, "outcome"),
        cause="rate:clicked",
        is_harmful=True,
    ),
    "depth": Measure(
        "the mean position of {} offers, as a share of their list,",
        *("place", inf, 0.08, 0.1, "outcome"),
        is_harmful=True,
    ),
    "top": Measure("the share of {} offers at position 1", "count", 2.2, 4, 1.3, "outcome"),
    "restless": Measure("the daily spread of each hotel's {}", "size", 2.5, 3, 2, is_harmful=True),
    "priced": Measure(
        "the correlation of {} with price, within a hotel,", "share", 0.25, 0.25, 0.1, "hotel"
    ),
    "dear": Measure(  # only where hotels have no past to `match`
        "the correlation of {} with price, among a city's hotels,", "share", 0.2, inf, 0.1
    ),
    "clicked": Measure(
        "the lean of clicks toward a higher {}, in standard deviations within a hotel,",
        *("place", 0.3, 0.3),
        unit="clicked",
    ),
    "booked": Measure(
        "the lean of bookings toward a higher {}, in standard deviations within a hotel,",
        *("place", 0.6, 0.6),
        unit="booked",
    ),
    "dearest": Measure(  # as when payments over some sum are no longer tracked
        "the rate of {} among the dearest offers, over that among all,",
        *("count", 4, inf, 5, "outcome"),
        least_events=30,
    ),
    "same day": Measure(  # it also rises in the last days of an export that is cut by check-in
        "the share of {} that is blank or on check-in", "share", inf, 0.5, 0.2, is_fine=True
    ),
    "stay": Measure("the median of nights to {}", "size", 3, 3, 1.5, "hotel"),
    "lead": Measure("the median of days to {}", "size", inf, 8, 1.5, "hotel"),
    "level": Measure(
        "the {} of the same hotels", "size", inf, inf, 0.02, "hotel", is_fine=True, is_harmful=True
    ),
    "events": Measure("the daily count of {}", "count", 4, 10, 1.5, least_events=1),
}
_PREFIXES = tuple(f"{kind}:" for kind in MEASURES)
_FIRST_COLUMNS = (":price", ":clicked")  # among the figures of one kind
OF_PRICES = (PRICE, "median:usual_price", LEVEL)


def _column(profile: pd.DataFrame, name: str, default: float) -> np.ndarray:
    """Give a column that a profile, or some of its cells, may lack."""
    return profile.reindex(columns=[name])[name].fillna(default).to_numpy(float)


def outcome_rates(profile: pd.DataFrame) -> dict[str, np.ndarray]:
    """Give each cell's clicks and bookings for a search. Every booking counts as a click."""
    if "rate:clicked" not in profile:
        return {}
    clicked, booked = profile["rate:clicked"].to_numpy(), profile["rate:booked"].to_numpy()
    assumed = _column(profile, UNCLICKED, 0) * booked
    return {"clicked": clicked + assumed, "booked": booked}


def _measure(source: CheckedSource, name: str, settings: CheckSettings) -> Measure:
    kind = name.partition(":")[0]
    measure = replace(MEASURES[kind], **source.limits.get(kind, {}))
    if name in OF_PRICES:
        limit = settings.max_price_change ** (LEVEL_POWER if name == LEVEL else source.price_power)
        measure = replace(measure, down=limit, up=limit)
    if name in (PRICE, "match:price"):
        measure = replace(measure, is_harmful=True)
    return replace(measure, **source.limits.get(name, {}))


class Figures:
    """A profile as matrices, with a row for each of its cells and a column for each figure.

    Attributes:
        values: A size is held as its logarithm. Those that compare hotels are filled in later.
        events: How many each value rests on. It is zero where there is no value.
        spreads: For a mean, the variance of its column. For a slope, that of what it leaves.
        may_swing: By figure, whether its limit widens with its usual moves. The others' moves are
            mostly chance, which `certainty` allows for.
        is_alike: By figure and figure, whether both are of one column.
        is_caused: By figure and figure, whether the second is the first one's `cause`.
    """

    def __init__(
        self, source: CheckedSource, profile: pd.DataFrame, settings: CheckSettings
    ) -> None:
        stored = [name for name in profile.columns if name.startswith(_PREFIXES)]
        matches = [MATCH + name for name in samples.sampled_columns(profile)]
        matches += [LEAPT] if MATCH + "price" in matches else []
        unchosen = [UNCHOSEN + name for name, ids in samples.CHOSEN.items() if ids in profile]
        order = [*MEASURES]
        self.names = sorted(
            [ROWS, NEW, GONE, *stored, *matches, *unchosen],
            key=lambda name: (
                order.index(name.partition(":")[0]),
                not name.endswith(_FIRST_COLUMNS),
            ),
        )
        self.place = {name: place for place, name in enumerate(self.names)}
        self.columns = np.array([name.partition(":")[2] for name in self.names])
        self.is_alike = self.columns == self.columns[:, None]
        self.is_price = np.isin(self.names, OF_PRICES)
        measures = [_measure(source, name, settings) for name in self.names]
        if not source.is_evidence and LEVEL in profile and profile[LEVEL].count():
            # A festival shows no demand here. The level sets a rise aside, and fails if it lasts.
            place = self.place[PRICE]
            measures[place] = replace(measures[place], up=settings.max_price_change**2)

        def each(attribute: str) -> np.ndarray:
            return np.array([getattr(measure, attribute) for measure in measures])

        self.is_count, self.is_size = each("scale") == "count", each("scale") == "size"
        self.is_share, self.is_mean = each("scale") == "share", each("scale") == "mean"
        self.is_correlation = each("scale") == "correlation"
        self.may_swing = self.is_size | self.is_share | self.is_mean | self.is_correlation
        self.variance, self.is_harmful = each("variance"), each("is_harmful")
        self.least_events, self.is_fine = each("least_events"), each("is_fine")
        self.most_spread, self.far = each("most_spread"), each("far")
        self.is_caused = each("cause")[:, None] == np.array(self.names)
        limits = np.array([each("down"), each("up")])
        self.down, self.up = np.where(self.is_count | self.is_size, np.log(limits), limits)

        values = profile.reindex(columns=self.names).to_numpy(float, copy=True)
        is_filled = [name.startswith("filled:") for name in self.names]
        values[:, is_filled] = np.nan_to_num(values[:, is_filled])
        sizes = values[:, self.is_size]
        values[:, self.is_size] = np.log(np.where(sizes > 0, sizes, np.nan))
        events = profile["events"].to_numpy(float)
        # One visitor's searches show much the same hotels.
        apart = events * _column(profile, VISITORS, 1)
        units = {"events": events, "hotel": np.minimum(apart, profile["hotels"].to_numpy())}
        units |= {name: events * rate.clip(max=1) for name, rate in outcome_rates(profile).items()}
        units["nights"] = _column(profile, NIGHTS_SPREAD, 0)
        counted = np.where(each("unit") == "outcome", self.columns, each("unit"))
        self.events = np.column_stack([units[unit] for unit in counted])
        needs_prices = np.isin(self.columns, PRICES) & (each("unit") != "nights")
        needs_prices |= [name.startswith(("priced:", "dearest:")) for name in self.names]
        self.events[:, needs_prices] *= _column(profile, "commonest:currency", 1)[:, None]
        filled = profile.reindex(columns=[f"filled:{column}" for column in self.columns])
        self.events *= np.where(is_filled, 1, filled.fillna(1).to_numpy(float))
        self.events[np.isnan(values)] = 0
        self.values = np.nan_to_num(values)
        variances = [f"variance:{column}" for column in self.columns]
        self.spreads = np.nan_to_num(profile.reindex(columns=variances).to_numpy(float))
        self.spreads *= self.is_mean | (each("unit") == "nights")

    def scale_limits(self, shares: np.ndarray) -> None:
        """Take a share of the limits, which is given for each entry of the matrices to judge."""
        self.down, self.up = shares * self.down, shares * self.up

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
        doubts: tuple[np.ndarray, np.ndarray | float],
    ) -> np.ndarray:
        """Give how far values are beyond half of their limit, in standard errors.

        Args:
            spreads: The variance of one event, where it was measured.
            doubts: One over the events behind what was found, and behind what was expected.
        """
        gap = self.gap(found, expected, units)
        half = np.minimum(self.limit(gap) / 2, 20)
        halfway = np.abs(expected) * np.exp(np.sign(gap) * half)
        of_counts = 2 * np.abs(np.sqrt(np.abs(found)) - np.sqrt(halfway))
        distance = np.where(self.is_count, of_counts, np.abs(gap) - half)
        share = expected + np.sign(gap) * half
        spreads = np.minimum(spreads / units**2, self.most_spread)
        least = np.where(self.is_share, share * (1 - share), spreads)
        doubt = doubts[0] + doubts[1]
        both = (found * doubts[1] + expected * doubts[0]) / doubt  # a young normal may be chance
        least = np.where(self.is_correlation, (1 - both**2) ** 2, least)
        return distance / np.sqrt(np.maximum(self.variance, least) * doubt)

    def shown(self, place: int, value: float) -> float:
        """Give a value in the units of its column."""
        return float(np.exp(value) if self.is_size[place] else value)
