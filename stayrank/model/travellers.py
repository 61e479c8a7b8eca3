"""How travellers differ, as data."""

from dataclasses import dataclass
from datetime import date

import numpy as np
from pydantic import BaseModel


@dataclass(frozen=True)
class Tastes:
    """What some travellers weigh, on average.

    Attributes:
        price_coefficient: Per unit of the model's `priced`. Never positive.
        weights: One for each of the model's terms.
        variances: Of their departure from the mean tastes: price first, then the weights.
    """

    price_coefficient: float
    weights: list[float]
    variances: np.ndarray

    @property
    def covariance(self) -> np.ndarray:
        return np.diag(self.variances)


@dataclass(frozen=True)
class Trip:
    """The stay and the party that a search states. What it does not state is None."""

    check_in: date | None = None
    nights: int | None = None
    lead_days: int | None = None
    adults: int | None = None
    children: int | None = None
    rooms: int | None = None


class Purpose(BaseModel, frozen=True):
    """How the travellers with one trip purpose depart from the mean traveller.

    Attributes:
        share: Of all travellers.
        differences: In the price coefficient, then in each term's weight.
        errors: Standard errors of the differences.
        constant: Added to every hotel's utility, so that all purposes book equally often.
    """

    name: str
    share: float
    differences: list[float]
    errors: list[float]
    constant: float = 0.0


class IncomeEffect(BaseModel, frozen=True):
    """Price sensitivity is proportional to income^(−elasticity), and income is lognormal."""

    median: float
    spread: float
    elasticity: float
    error: float | None = None


def purpose_name(typed: str) -> str:
    """A trip purpose however it was typed, as a model names it."""
    return " ".join(typed.split()).casefold()
