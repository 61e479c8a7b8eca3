"""A fitted choice model, as data."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from stayrank.model.premiums import _LEAST_NET, MAX_PREMIUM
from stayrank.model.tastes import LEAST_SENSITIVITY, Attention, Tastes
from stayrank.model.terms import matrix
from stayrank.model.travellers import Trip, trip_traits


@dataclass(frozen=True, eq=False)
class _TripEffects:
    """The `TripTaste`s as arrays of shape (traits, 1 + terms)."""

    differences: np.ndarray
    variances: np.ndarray


class ChoiceModel(Tastes, frozen=True):
    """Hotel j draws the clicks and bookings of a search in proportion to exp(u_j + attention).

    Its utility u_j is that of `Tastes`, whose last term is the hotel's price premium.

    Attributes:
        price_levels: By city, the part of its typical usual log price that no term explains.
        star: A star's worth as a share of the price, with its 90% interval.
    """

    attention: Attention
    price_levels: dict[str, float]
    n_searches: int
    star: tuple[float, float, float] | None = None

    def in_city(self, city: str, usual_prices: object) -> "ChoiceModel":
        return self

    def priced(self, prices: np.ndarray) -> np.ndarray:
        return np.log(prices)

    @cached_property
    def _trip_effects(self) -> _TripEffects:
        shape = len(self.trips), len(self.terms) + 1
        return _TripEffects(
            np.reshape([taste.differences for taste in self.trips], shape),
            np.reshape([taste.errors for taste in self.trips], shape) ** 2,
        )

    def _above_usual(self, trips: pd.DataFrame | Trip) -> np.ndarray:
        """How far each trip's traits lie above their means; zero where one is not stated."""
        traits = trip_traits(trips)
        above = np.array([traits[taste.trait] - taste.mean for taste in self.trips], float).T
        above[np.isnan(above)] = 0
        return above

    def on_trips(self, tastes: np.ndarray, trips: pd.DataFrame | Trip) -> np.ndarray:
        """Move tastes, which run along the last axis with price first, by stays and parties."""
        moved = tastes + self._above_usual(trips) @ self._trip_effects.differences
        moved[..., 0] = np.minimum(moved[..., 0], LEAST_SENSITIVITY * self.price_coefficient)
        return moved

    def described(self, hotels: pd.DataFrame) -> np.ndarray:
        """Evaluate every term but the price premium."""
        return matrix(self.terms[:-1], hotels)

    def dearness(self, described: np.ndarray, prices: np.ndarray) -> np.ndarray:
        """Take from log prices what the hotels' other terms explain."""
        return np.log(prices) - described @ self.price_weights

    def premiums(
        self,
        described: np.ndarray,
        prices: np.ndarray,
        usual: np.ndarray,
        stored: np.ndarray,
        level: np.ndarray | float,
        tastes: np.ndarray,
    ) -> np.ndarray:
        """Find offers' price premiums: from `usual` prices sent, else as `stored`, else guessed.

        A guess takes the price on offer for the usual one, but only so far that a higher price
        still counts against the hotel.

        Args:
            level: The `price_levels` of the offers' cities.
            tastes: The travellers' price coefficient and weights, along the last axis.
        """
        is_sent = ~np.isnan(usual)
        found = self.dearness(described, np.where(is_sent, usual, prices * self.markup)) - level
        found = found.clip(-MAX_PREMIUM, MAX_PREMIUM)
        trust = np.minimum(
            1, (1 - _LEAST_NET) * -tastes[..., 0] / np.maximum(tastes[..., -1], 1e-9)
        )
        return np.where(is_sent, found, np.where(np.isnan(stored), trust * found, stored))
