"""A fitted demand model, as data."""

import numpy as np
import pandas as pd
from pydantic import BaseModel

from stayrank.demand.tastes import IncomeEffect, Purpose, Tastes
from stayrank.demand.terms import Term
from stayrank.errors import ModelError, nearest


class PriceEvidence(BaseModel, frozen=True, ser_json_inf_nan="constants"):
    is_identified: bool
    verdict: str
    instruments: list[str] = []
    first_stage_f: float | None = None
    interval: tuple[float, float] | None = None


def categories(hotels: pd.DataFrame, column: str) -> np.ndarray:
    """Number each hotel's category from zero. Hotels without one share a category."""
    return pd.factorize(hotels[column], sort=True, use_na_sentinel=False)[0]


class DemandModel(BaseModel, frozen=True, ser_json_inf_nan="constants"):
    """Mean utility is `matrix(terms, hotels) @ weights + price_coefficient · price + ξ`.

    Attributes:
        price_coefficient: Mean over travellers, per unit of currency. Never positive.
        covariance: Of the price coefficient, then the weights.
        rho: Correlation of tastes within a category.
        price_spread: Standard deviation of the logarithm of price sensitivity.
    """

    kind: str
    terms: list[Term]
    weights: list[float]
    price_coefficient: float
    covariance: list[list[float]]
    price: PriceEvidence
    n_markets: int
    n_hotels: int
    category: str = "stars"
    rho: float = 0.0
    price_spread: float = 0.0
    taste_error: float | None = None
    notes: list[str] = []
    model_id: str = ""
    segments: list[Purpose] = []
    why_no_purposes: str = "Add a `purpose` column to the bookings, or set demand.purpose_mix."
    income: IncomeEffect | None = None
    why_no_income: str = "Give travellers' median income under [demand.income]."

    @property
    def purposes(self) -> list[str]:
        """The trip purposes that the model can tell apart."""
        return [segment.name for segment in self.segments]

    def _segment(self, purpose: str) -> Purpose:
        if not self.segments:
            raise ModelError(f"This model cannot rank by trip purpose. {self.why_no_purposes}")
        if (name := " ".join(purpose.split()).casefold()) not in self.purposes:
            raise ModelError(
                f"The model knows no trip purpose {purpose!r}. The nearest it knows: "
                f"{nearest(name, self.purposes)}."
            )
        return self.segments[self.purposes.index(name)]

    def tastes(self, purpose: str | None = None, income: float | None = None) -> Tastes:
        """The mean tastes of travellers with that trip purpose and income.

        Raises:
            ModelError: The model cannot tell those travellers from the others.
        """
        tastes = np.r_[self.price_coefficient, self.weights]
        if purpose is not None:
            tastes += self._segment(purpose).differences
        if income is not None:
            if self.income is None:
                raise ModelError(f"This model cannot rank by income. {self.why_no_income}")
            if not 0 < income < np.inf:
                raise ModelError(f"Give an income above zero, not {income:g}.")
            spread = self.income.elasticity * self.income.spread
            relative = (income / self.income.median) ** -self.income.elasticity
            tastes[0] *= relative * np.exp(-(spread**2) / 2)
        return Tastes(min(float(tastes[0]), 0.0), tastes[1:].tolist())

    def mean_utility(self, hotels: pd.DataFrame, shares: np.ndarray) -> np.ndarray:
        """Travellers' mean utility from each hotel of one market, at `hotels["price"]`.

        It is the one at which the model predicts these shares.
        """
        utility = np.log(shares) - np.log1p(-shares.sum())
        if self.rho:
            nests = categories(hotels, self.category)
            return utility - self.rho * np.log(shares / np.bincount(nests, shares)[nests])
        if not self.price_spread:
            return utility
        nodes, weights = np.polynomial.hermite_e.hermegauss(9)
        relative = np.exp(self.price_spread * nodes - self.price_spread**2 / 2) - 1
        taste = np.outer(hotels["price"], self.price_coefficient * relative)
        for _ in range(10_000):
            total = utility[:, None] + taste
            chosen = np.exp(total - np.logaddexp(0, np.logaddexp.reduce(total, axis=0)))
            gap = np.log(shares) - np.log(chosen @ weights / weights.sum())
            utility = utility + gap
            if np.abs(gap).max() < 1e-12:
                return utility
        raise ModelError('Set demand.model = "logit": a market\'s shares could not be inverted.')

    def coefficients(self) -> pd.DataFrame:
        """Rows of the `coefficients` table."""
        errors = np.sqrt(np.diag(self.covariance))
        rows = [("price", "price", self.price_coefficient, errors[0] or None)]
        rows += [
            (term.name, term.group, weight, error)
            for term, weight, error in zip(self.terms, self.weights, errors[1:], strict=True)
        ]
        tastes = {"rho": self.rho, "price spread": self.price_spread}
        rows += [(name, "tastes", v, self.taste_error) for name, v in tastes.items() if v]
        return pd.DataFrame(rows, columns=["term", "group", "estimate", "standard_error"])
