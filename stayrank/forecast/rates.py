"""Each hotel's coming share of its city's bookings, from the bookings made so far.

A hotel's rate is its recent bookings shrunk toward its long-run rate, which is shrunk toward what
its characteristics predict. How recent, and how much last-minute bookings matter, is learned from
how well each choice would have predicted the weeks just before the as-of date.
"""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from functools import cached_property, lru_cache
from itertools import product, starmap
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse, special

from stayrank.demand.regression.counts import cautious_strength, expected_counts, prior_strength
from stayrank.garbage import remembered
from stayrank.model.tastes import REACH

LONG_RUN_DAYS = 56.0
TRIAL_WEEKS = 4
LOCAL_RIDGE = 100  # as many hotels as a city needs to half overrule the demand model's weights
USUAL_DRIFT = 0.05  # variance of a log rate's weekly surprise, assumed until trials show otherwise
USUAL_DRIFT_ERROR = 0.1


@dataclass(frozen=True)
class Weighting:
    """A booking weighs 2^(−age / half_life) / (1 + lead / lead_scale).

    Attributes:
        strength: The long-run rate counts for this many recent bookings.
    """

    half_life: float = 14.0
    lead_scale: float = np.inf
    strength: float = 8.0


LEAD_SCALES = (1.0, 4.0, 16.0, np.inf)
_GRID = product((3.5, 7.0, 14.0, 28.0), LEAD_SCALES, (2.0, 8.0, 32.0))
CANDIDATES = [Weighting(), *starmap(Weighting, _GRID)]


@lru_cache(maxsize=256)
def _decay(days: int, half_life: float, skip: int) -> np.ndarray:
    """The weight of each age, as it was `skip` days ago."""
    age = np.arange(days) - skip
    return np.where(age > 0, 2 ** (-np.maximum(age, 0) / half_life), 0) + 0.0


class SoldOut(NamedTuple):
    """Sold-out nights: the hotel, the night, and the age of its last booking to check in then."""

    hotel: np.ndarray
    night: np.ndarray
    age: np.ndarray


class CityBookings:
    """One city's bookings before a date, by hotel and by age in days.

    Attributes:
        night: Of each check-in, counted from `first_night`, which is in days from the as-of date.
        is_closing: Whether it was made on the last day on which its sold-out night took any.
    """

    def __init__(
        self,
        bookings: pd.DataFrame,
        hotels: pd.DataFrame,
        as_of: date,
        sold_out: pd.DataFrame | None = None,
    ) -> None:
        """`sold_out` has the `hotel_id` and `date` of each night that is sold out."""
        today, places = np.datetime64(as_of), pd.Index(hotels["hotel_id"])
        codes, ids = pd.factorize(bookings["hotel_id"])
        self.hotel = places.get_indexer(ids)[codes]
        made, arrival = (bookings[n].to_numpy("datetime64[D]") for n in ("booked_on", "check_in"))
        self.age = (today - made).astype(int)
        self.lead = (arrival - made).astype(int).clip(0)
        self._due = self.lead - self.age  # days until check-in
        self.rooms = bookings["rooms"].to_numpy(float)
        self.price = bookings["price"].to_numpy()
        self.shape = (len(hotels), self.age.max() + 1)
        opened = (today - hotels["opened_on"].to_numpy("datetime64[D]")) / np.timedelta64(1, "D")
        opened = np.nan_to_num(opened, nan=self.shape[1])
        np.maximum.at(opened, self.hotel, self.age.astype(float))  # far quicker for like types
        self.days_open = opened.clip(0, self.shape[1] - 1).astype(int)
        self.has_advance_bookings = bool((self._due >= 0).any())
        self.is_trading = ~(hotels["closed_on"].to_numpy() <= today)

        self.first_night = int((arrival.min() - today).astype(int))
        self.night = (arrival - arrival.min()).astype(int)
        self.nights = max(self.night.max() + 1, 7 - self.first_night)
        self.sold_out = SoldOut(*np.zeros((3, 0), int))
        self.is_closing = np.zeros(len(self.age), bool)
        if sold_out is not None and len(sold_out):
            night = (sold_out["date"].to_numpy("datetime64[D]") - arrival.min()).astype(int)
            self._close(places.get_indexer(sold_out["hotel_id"]), night)

    def _close(self, hotel: np.ndarray, night: np.ndarray) -> None:
        """Take each sold-out night to have closed on the day of its last booking.

        The days before that one are a fair sample of demand, whenever the night really closed.
        """
        cells = np.sort((hotel * self.nights + night)[(night >= 0) & (night < self.nights)])
        hotel, night = np.divmod(cells, self.nights)
        row = pd.Index(cells).get_indexer(self.hotel * self.nights + self.night)
        age = np.r_[self.days_open[hotel], -1]  # the last entry is for nights that are for sale
        np.minimum.at(age, row, self.age)
        self.sold_out, self.is_closing = SoldOut(hotel, night, age[:-1]), self.age == age[row]

    def missed(self, weight: np.ndarray) -> sparse.coo_array:
        """For each sold-out night, by age, the city's bookings for it since it closed."""
        shape = (self.nights, self.shape[1])
        rows = sparse.csr_array((weight, (self.night, self.age)), shape)[
            self.sold_out.night
        ].tocoo()
        rows.data *= rows.col <= self.sold_out.age[rows.row]
        return rows

    def _weights(self, lead_scale: float) -> np.ndarray:
        return self.rooms / (1 + self.lead / lead_scale)

    @cached_property
    def _cells(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each booking's cell of hotel and age, each cell's age, and each hotel's first cell."""
        cell_of, cells = pd.factorize(self.hotel * self.shape[1] + self.age, sort=True)
        hotels, ages = np.divmod(cells, self.shape[1])
        return cell_of, ages, hotels.searchsorted(np.arange(self.shape[0] + 1))

    @remembered
    def _table(self, lead_scale: float, priced: bool) -> tuple[sparse.csr_array, np.ndarray]:
        weight = self._weights(lead_scale) * (self.price if priced else 1)
        cell_of, ages, starts = self._cells
        table = sparse.csr_array((np.bincount(cell_of, weight), ages, starts), shape=self.shape)
        return table, np.bincount(ages, table.data, self.shape[1])

    @remembered
    def _lost(self, lead_scale: float) -> list[sparse.csr_array]:
        """By hotel and age, its own bookings and the city's, for nights that it had closed."""
        weight = self._weights(lead_scale)
        missed = self.missed(weight)
        own = (weight * self.is_closing, (self.hotel, self.age))
        city = (missed.data, (self.sold_out.hotel[missed.row], missed.col))
        return [sparse.csr_array(cells, shape=self.shape) for cells in (own, city)]

    @remembered
    def weighted(self, half_life: float, lead_scale: float, skip: int = 0) -> np.ndarray:
        """Weighted bookings older than `skip` days, and the city's while each hotel was on offer.

        A sold-out night gives only a floor on demand, so it counts only in a hotel's favour.
        """
        (table, daily), decay = (
            self._table(lead_scale, False),
            _decay(self.shape[1], half_life, skip),
        )
        whole = np.array([table @ decay, np.cumsum(daily * decay)[self.days_open]])
        if not len(self.sold_out.hotel):
            return whole
        lost = np.array([table @ decay for table in self._lost(lead_scale)])
        is_slower = lost[0] * whole[1] <= whole[0] * lost[1] * (1 - 1e-9)
        return (whole - lost * is_slower).clip(0)

    def on_offer(self, skip: int, ahead: int = 0) -> np.ndarray:
        """Whether each hotel had rooms all through the week of `made_for_week`."""
        within = (self.sold_out.night + self.first_night + skip) // 7 == ahead
        return np.bincount(self.sold_out.hotel[within], minlength=self.shape[0]) == 0

    def made_between(self, youngest: int, oldest: int) -> np.ndarray:
        """Each hotel's count of bookings of those ages."""
        chosen = (youngest <= self.age) & (self.age <= oldest)
        return np.bincount(self.hotel[chosen], minlength=self.shape[0])

    def usual_price(self, weighting: Weighting, skip: int = 0) -> np.ndarray:
        """The price at which each hotel earned its rate. NaN for one that sold nothing."""
        decays = np.column_stack(
            [_decay(self.shape[1], h, skip) for h in (weighting.half_life, LONG_RUN_DAYS)]
        )
        recent, long_run = (self._table(weighting.lead_scale, False)[0] @ decays).T
        spent, ever_spent = (self._table(weighting.lead_scale, True)[0] @ decays).T
        usual = ever_spent / np.where(long_run, long_run, np.nan)
        return (spent + weighting.strength * usual) / (recent + weighting.strength)

    @remembered
    def _for_week(self, skip: int, ahead: int) -> np.ndarray:
        first = 7 * ahead - skip
        return np.flatnonzero((self.age <= skip) & (first <= self._due) & (self._due < first + 7))

    def made_for_week(self, skip: int, ahead: int = 0, priced: bool = False) -> np.ndarray:
        """Bookings made from `skip` days ago, for check-in in the week `ahead` weeks after then."""
        chosen = self._for_week(skip, ahead)
        weight = self.rooms[chosen] * (self.price[chosen] if priced else 1)
        return np.bincount(self.hotel[chosen], weight, self.shape[0])

    def trials(self, ahead: int = 0) -> range:
        """How many days ago each trial forecast is made. It needs a week of bookings before it."""
        return range(7 * ahead + 7, min(7 * (ahead + TRIAL_WEEKS) + 1, self.shape[1] - 7), 7)


def _shrink(weighted: np.ndarray, prior: np.ndarray, strength: float | np.ndarray) -> np.ndarray:
    """The gamma-Poisson posterior mean, (count + k) / (exposure + k / prior), at strength k."""
    return prior * (weighted[0] + strength) / (weighted[1] * prior + strength)


def _rates(
    record: CityBookings, weighting: Weighting, prior: np.ndarray, strength: float, skip: int = 0
) -> np.ndarray:
    long_run = _shrink(record.weighted(LONG_RUN_DAYS, weighting.lead_scale, skip), prior, strength)
    recent = record.weighted(weighting.half_life, weighting.lead_scale, skip)
    return _shrink(recent, long_run, weighting.strength)


def _prior(record: CityBookings, x: np.ndarray, appeal: np.ndarray) -> tuple[np.ndarray, float]:
    """The rates that characteristics predict, and how many bookings that prediction is worth.

    The demand model's `appeal` pools every city, so this city's bookings only adjust it.
    """
    counts, exposure = record.weighted(LONG_RUN_DAYS, np.inf)
    city = np.zeros(len(x), int)
    prior = expected_counts(counts, exposure, appeal[:, None], city, ridge=1)
    if prior[appeal.argmax()] < prior[appeal.argmin()]:  # price must not count in a hotel's favour
        prior = np.ones(len(x))
    prior = prior * expected_counts(counts, exposure * prior, x, city, ridge=LOCAL_RIDGE)
    return prior, prior_strength(counts, prior * exposure)


def learn_weighting(records: list[CityBookings]) -> Weighting:
    """The candidate under which the last few weeks' bookings were likeliest, over all cities."""
    scores, strengths = np.zeros(len(CANDIDATES)), np.array([[c.strength] for c in CANDIDATES])
    for record in records:
        flat, strength = _prior(record, np.empty((record.shape[0], 0)), np.zeros(record.shape[0]))
        for skip in record.trials():
            on_offer = record.on_offer(skip)
            long_run = {
                lead: _shrink(record.weighted(LONG_RUN_DAYS, lead, skip), flat, strength)
                for lead in LEAD_SCALES
            }
            recent = np.array(
                [record.weighted(c.half_life, c.lead_scale, skip) for c in CANDIDATES]
            )
            priors = np.array([long_run[c.lead_scale] for c in CANDIDATES])
            rates = _shrink(recent.swapaxes(0, 1), priors, strengths)[:, on_offer]
            shares = rates / rates.sum(axis=1, keepdims=True)
            scores += np.log(shares) @ record.made_for_week(skip)[on_offer]
    return CANDIDATES[int(np.argmax(scores.round(6)))]


class Forecast:
    """Each hotel's coming `rates` of bookings in one city, and how far off they may be."""

    def __init__(
        self, record: CityBookings, weighting: Weighting, x: np.ndarray, appeal: np.ndarray
    ) -> None:
        """`x` is the hotels' terms, and `appeal` the utility of those and of the usual price."""
        self._record, self._weighting = record, weighting
        self._prior, self._strength = _prior(record, x, appeal)
        self.rates = _rates(record, weighting, self._prior, self._strength)
        counts, exposure = record.weighted(LONG_RUN_DAYS, np.inf)
        self._least_strength = min(
            self._strength, cautious_strength(counts, self._prior * exposure)
        )

    def surprise(self) -> np.ndarray:
        """Each log rate less what the hotel's characteristics alone predict."""
        return np.log(self.rates / self._prior)

    def sampling_errors(self) -> np.ndarray:
        """Give each log rate's standard error from having few bookings, downward and upward.

        A rate's posterior is a gamma distribution. With few bookings its logarithm has a long tail
        below and a short one above, so each error is taken from the end of its 90% interval.
        """
        shape = 1 / self.sampling_variance()
        ends = special.gammaincinv(shape, [[0.05], [0.95]]).clip(1e-12) / shape
        return np.abs(np.log(ends)) / REACH

    def sampling_variance(self, skip: int = 0) -> np.ndarray:
        """The variance of each log rate from having few bookings: 1 / (count + strength)."""
        counts = self._record.weighted(LONG_RUN_DAYS, self._weighting.lead_scale, skip)[0]
        return 1 / (counts + self._least_strength)

    def drift_variance(self, slopes: np.ndarray, ahead: int, priced: Callable = np.log) -> float:
        """The variance of a log rate's change by a week `ahead`, beyond what its price explains.

        It is the spread of past trial forecasts' errors, less what chance alone would give.
        """
        record, weighting = self._record, self._weighting
        excesses, chances = [np.empty(0)], [np.empty(0)]
        for skip in record.trials(ahead):
            sold, usual = record.made_for_week(skip, ahead), record.usual_price(weighting, skip)
            paid = record.made_for_week(skip, ahead, priced=True) / np.where(sold, sold, np.nan)
            response = np.nan_to_num(slopes * (priced(paid) - priced(usual))).clip(-2, 2)
            rates = _rates(record, weighting, self._prior, self._strength, skip) * np.exp(response)
            tried = ~np.isnan(usual) & record.is_trading & record.on_offer(skip, ahead)
            if tried.sum() < 2 or not sold[tried].any():
                continue
            sold, share = sold[tried], rates[tried] / rates[tried].sum()
            mean, sampling = share * sold.sum(), self.sampling_variance(skip)[tried]
            # The total is taken as known, which hides part of each hotel's error.
            squares = (sold - mean) ** 2 / np.maximum(1 - share, 0.1)
            excesses.append((squares - sold) / mean**2 - sampling)
            chances.append(1 / mean + sampling)
        excess, chance = np.concatenate(excesses), np.concatenate(chances)
        drift, assumed = USUAL_DRIFT, USUAL_DRIFT_ERROR**-2
        for _ in range(5):
            precision = 0.5 / (chance + drift) ** 2
            drift = (precision @ excess + assumed * USUAL_DRIFT) / (precision.sum() + assumed)
            drift = max(drift, USUAL_DRIFT / 10)
        return float(np.log1p(drift))
