"""A fitted choice model, as data."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from pydantic import BaseModel

from stayrank.demand.model import DemandModel
from stayrank.model.terms import Term, matrix
from stayrank.model.travellers import Tastes, Trip
from stayrank.searches.trips import trip_traits

PREMIUM = "price_premium"
MAX_PREMIUM = 1.5
LEAST_SENSITIVITY = 0.5  # no traveller minds price less than this share of what the mean one does
_LEAST_NET = 0.1  # of the price weight, what counts even where price is all that shows quality


class Segment(Term, frozen=True, ser_json_inf_nan="constants"):
    """A term held between two ends. With a `bend`, it is the change of slope from there up.

    With a `shift`, it is log(value + shift), which suits a score that piles up near zero.
    """

    low: float = -np.inf
    high: float = np.inf
    bend: bool = False
    shift: float | None = None

    @property
    def name(self) -> str:
        return "log " * bool(self.shift) + super().name + f" above {self.low:.3g}" * self.bend

    @property
    def is_valued(self) -> bool:
        """Whether it counts toward value. Travellers see that a score is missing, and mind it."""
        return True

    def of_numbers(self, numbers: np.ndarray) -> np.ndarray:
        held = np.minimum(np.maximum(numbers, self.low), self.high)
        return np.log(held + self.shift) if self.shift else held


class Attention(BaseModel, frozen=True):
    """Log attention at position r is Σ weights·log(max(r / knot, 1)).

    Attributes:
        basis: `random order`, `own moves`, or `assumed`.
    """

    basis: str
    verdict: str
    knots: list[float]
    weights: list[float]
    covariance: list[list[float]]

    def columns(self, positions: np.ndarray) -> np.ndarray:
        return np.log(np.maximum(np.asarray(positions, float)[:, None] / self.knots, 1))

    def __call__(self, positions: np.ndarray) -> np.ndarray:
        return self.columns(positions) @ self.weights

    def error(self, positions: np.ndarray) -> np.ndarray:
        """Give the standard error of log attention."""
        columns = self.columns(positions)
        return np.sqrt((columns @ np.array(self.covariance) * columns).sum(axis=1))


class TripTaste(BaseModel, frozen=True):
    """How tastes move for each unit of a trait above its `mean`: price first, then each term."""

    trait: str
    mean: float
    differences: list[float]
    errors: list[float]


@dataclass(frozen=True, eq=False)
class _TripEffects:
    """The `TripTaste`s as arrays of shape (traits, 1 + terms)."""

    differences: np.ndarray
    variances: np.ndarray


class ChoiceModel(DemandModel, frozen=True):
    """Hotel j draws the clicks and bookings of a search in proportion to exp(u_j + attention).

    Its utility u_j is the `DemandModel`'s. The last term is the hotel's price premium: how far its
    usual log price lies above what its city and its characteristics predict. That is a sign of
    quality which no column shows, so holding it fixed leaves price its own effect.

    Attributes:
        price_weights: What each term adds to the usual log price.
        price_levels: By city, the rest of its typical usual log price.
        markup: A usual price over a price on offer, typically.
        appeal_spread: Standard deviation of hotels' own appeal.
        star: A star's worth as a share of the price, with its 90% interval.
    """

    terms: list[Segment]  # type: ignore[assignment]
    attention: Attention
    trips: list[TripTaste]
    price_weights: list[float]
    price_levels: dict[str, float]
    markup: float
    appeal_spread: float
    n_searches: int
    star: tuple[float, float, float] | None = None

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

    def tastes(
        self, purpose: str | None = None, income: float | None = None, trip: Trip | None = None
    ) -> Tastes:
        """Average the tastes of travellers with that purpose, income, stay and party."""
        own, trip = super().tastes(purpose), trip or Trip()
        slope, *weights = self.on_trips(np.r_[own.price_coefficient, own.weights], trip).tolist()
        by_income = super().tastes(None, income).price_coefficient / self.price_coefficient
        variances = self._above_usual(trip) ** 2 @ self._trip_effects.variances
        variances += super().tastes(purpose, income).variances
        return Tastes(slope * by_income, weights, variances)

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
