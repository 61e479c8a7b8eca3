"""How each hotel's share of its city's bookings moves with the weekday and season of check-in.

What moves a whole city changes no order, so only differences among hotels are measured, and only
in a city where they are far beyond chance.
"""

from dataclasses import dataclass
from datetime import date, timedelta

import numpy as np

from stayrank.demand.model import DemandModel
from stayrank.forecast.rates import CityBookings
from stayrank.model.city import SEASON_DAYS, WEEKEND

SEASONS = 13
MIN_Z, MIN_VARIANCE = 4.0, 0.02
MAX_RETURN = 0.6  # a pure season gives at most 0.4, passing shocks 1, and lasting drift 2
PRICE_STRENGTH = 5  # the city's change in price counts for this many of a hotel's bookings


@dataclass(frozen=True)
class _Periods:
    """Sums by hotel and period of check-in, each of shape (hotels, periods).

    Attributes:
        exposure: The city's bookings while the hotel was on offer.
    """

    counts: np.ndarray
    log_prices: np.ndarray
    exposure: np.ndarray

    @classmethod
    def of(cls, record: CityBookings, period_of: np.ndarray) -> "_Periods":
        """`period_of` numbers each night from the first on record; −1 leaves a night out."""
        shape, period = (record.shape[0], period_of.max() + 1), period_of[record.night]

        def total(hotel: np.ndarray, period: np.ndarray, weight: np.ndarray) -> np.ndarray:
            cells = hotel * shape[1] + period.clip(0)
            return np.bincount(cells, weight * (period >= 0), np.prod(shape)).reshape(shape)

        kept = 1.0 - record.is_closing
        counts = total(record.hotel, period, kept)
        by_age = np.zeros((record.shape[1], shape[1]))
        np.add.at(by_age.reshape(-1), record.age * shape[1] + period.clip(0), 1.0 * (period >= 0))
        exposure = by_age.cumsum(axis=0)[record.days_open]
        if len((gone := record.sold_out).hotel):
            missed = record.missed(np.ones(len(period))).sum(axis=1)
            exposure -= total(gone.hotel, period_of[gone.night], missed)
        log_prices = total(record.hotel, period, kept * np.log(record.price))
        return cls(counts, log_prices, exposure.clip(0))

    def spread(self, columns: list[int]) -> tuple[float, float]:
        """The variance of hotels' log shares among those periods beyond chance, and its z-score.

        It is (χ² − degrees of freedom) / Σ_hotels (n − Σ_periods expected² / n).
        """
        counts = self.counts[:, columns]
        expected = _expected(counts, self.exposure[:, columns])
        cells, totals = expected > 0, counts.sum(axis=1)
        squares = (counts - expected)[cells] ** 2 / expected[cells]
        excess = squares.sum() - (cells.sum() - cells.any(axis=1).sum())
        information = (totals - (expected**2).sum(axis=1) / totals.clip(1)).sum()
        return excess / max(information, 1), excess / max((2 + 1 / expected[cells]).sum(), 1) ** 0.5

    def effects(self) -> np.ndarray | None:
        """Log share, its variance and log price, against each hotel's own mean, if they differ.

        The log share is log((count + k) / (expected + k)), where k is one over the `spread`.
        """
        variance, z = self.spread([*range(self.counts.shape[1])])
        if z < MIN_Z or variance < MIN_VARIANCE:
            return None
        counts, strength = self.counts, 1 / variance
        share = np.log((counts + strength) / (_expected(counts, self.exposure) + strength))
        usual = self.log_prices.sum(axis=1) / counts.sum(axis=1).clip(1)
        dearer = self.log_prices - counts * usual[:, None]
        city = dearer.sum(axis=0) / counts.sum(axis=0).clip(1)
        price = (dearer + PRICE_STRENGTH * city) / (counts + PRICE_STRENGTH)
        return np.array([share, 1 / (counts + strength), price])


def _expected(counts: np.ndarray, exposure: np.ndarray) -> np.ndarray:
    return exposure * (counts.sum(axis=1) / exposure.sum(axis=1).clip(1))[:, None]


def _weekdays(record: CityBookings, days: np.ndarray, as_of: date) -> dict[str, np.ndarray]:
    is_weekend = np.isin((days + as_of.weekday()) % 7, WEEKEND)
    found = _Periods.of(record, is_weekend.astype(int)).effects()
    return {} if found is None else {"weekday": found[..., 0], "weekend": found[..., 1]}


def _seasons(record: CityBookings, days: np.ndarray, as_of: date) -> dict[str, np.ndarray]:
    """Each coming four weeks are as they were a year before, against the present.

    A hotel's share also drifts for good. Only a season comes round again, so the stays of a year
    ago must be much more like the latest than the stays in between are.
    """
    year, last = SEASON_DAYS * SEASONS, SEASONS - 1
    if days[0] > 7 - year:
        return {}
    periods = _Periods.of(record, np.where(days < 0, (days + year) // SEASON_DAYS, -1).clip(-1))
    if (found := periods.effects()) is None:
        return {}
    around, *between = (periods.spread([n, last])[0] for n in range(last))
    if around > MAX_RETURN * np.mean(between) or periods.counts.sum(axis=0).min() == 0:
        return {}
    found[[0, 2]] -= found[[0, 2]][..., [0, last]].mean(axis=2, keepdims=True)
    return {str(as_of + timedelta(n * SEASON_DAYS)): found[..., n] for n in range(1, last + 1)}


def calendars(
    record: CityBookings, as_of: date, model: DemandModel, prices: np.ndarray, scale: float
) -> dict[str, np.ndarray]:
    """Give by period each hotel's extra utility, its standard error and its extra log price.

    A period's utility is scale·(log share) less the effect of its usual change in price, so that
    a weekend's higher price is not counted twice.

    Args:
        prices: Each hotel's usual price.
        scale: Utility per unit of log share.
    """
    days, found = record.first_night + np.arange(record.nights), {}
    periods = _weekdays(record, days, as_of) | _seasons(record, days, as_of)
    for name, (share, variance, dearer) in periods.items():
        surcharge = model.priced(prices * np.exp(dearer)) - model.priced(prices)
        utility = scale * share - model.price_coefficient * surcharge
        found[name] = np.array([utility, scale * variance**0.5, dearer])
    return found
