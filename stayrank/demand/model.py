"""A fitted demand model, as data."""

from statistics import NormalDist
from typing import Any, Literal

import numpy as np
import pandas as pd
from pydantic import BaseModel, model_validator

from stayrank.errors import ModelError, nearest
from stayrank.model.terms import Term
from stayrank.model.travellers import IncomeEffect, Purpose, Tastes, Trip, purpose_name

REACH = NormalDist().inv_cdf(0.95)  # half the width of a 90% interval, in standard errors
SCALED_BAND = 2.0  # a `scaled` price is linear from the typical price over this to it times this


def scale_prices(ratios: np.ndarray, band: float) -> tuple[np.ndarray, np.ndarray]:
    """Compute f = c + c·log(r / c) and its slope ∂f/∂log r = c = clip(r, 1 / band, band).

    r is price over the city's typical price. f is r in the band and logarithmic beyond it, so no
    hotel's elasticity is over `band` times the typical one. It is not centred, as those who book
    nothing pay nothing: that is why guests mind price less than all travellers do.
    A band of 1 gives log r, which has no such zero and is centred.
    """
    slopes = np.minimum(np.maximum(ratios, 1 / band), band)
    return slopes - (band == 1) + slopes * np.log(ratios / slopes), slopes


class PriceEvidence(BaseModel, frozen=True, ser_json_inf_nan="constants"):
    """What the price coefficient rests on.

    Attributes:
        is_identified: Whether money may be given: true unless the basis is `assumed`.
        basis: `estimated` from the data, `set` by the user, or `assumed` by stayrank.
        interval: The 95% Anderson–Rubin interval for a logit's price coefficient.
    """

    is_identified: bool
    verdict: str
    basis: Literal["estimated", "set", "assumed"] = "estimated"
    instruments: list[str] = []
    first_stage_f: float | None = None
    interval: tuple[float, float] | None = None

    @model_validator(mode="before")
    @classmethod
    def _infer_basis(cls, given: Any) -> Any:
        """A model stored in a lake of format 1 states its basis only in its verdict."""
        if not isinstance(given, dict) or "basis" in given:
            return given
        is_set = "demand.elasticity sets it" in given.get("verdict", "")
        basis = "assumed" if not given.get("is_identified") else "set" if is_set else "estimated"
        return given | {"basis": basis}


class Trial(BaseModel, frozen=True):
    """One kind of model, fitted on the earlier weeks and scored on the later ones."""

    kind: str
    values: dict[str, float] = {}
    scores: dict[str, float] = {}
    note: str = ""


class DemandModel(BaseModel, frozen=True, ser_json_inf_nan="constants"):
    """Mean utility is `matrix(terms, hotels) @ weights + price_coefficient · priced(price) + ξ`.

    Attributes:
        price_coefficient: Mean over travellers, per unit of `priced`. Never positive.
        price_form: `log`, or `scaled` (see `scale_prices`), which needs `in_city` before `priced`.
            A model stored in a lake of format 1 is `linear`, in currency.
        typical_prices: Each city's median price when the model was fitted.
        covariance: Of the price coefficient, then the weights.
        rho: Correlation of tastes within a category: 1 − λ.
        price_spread: Standard deviation of the logarithm of price sensitivity.
        spreads: Standard deviations of the weights that vary among travellers, by term.
        optimum: The estimated parameters before purposes are told apart, where a refit starts.
        overidentification: Hansen's J, its degrees of freedom and its p-value.
        are_purposes_stated: Whether `segments` come from bookings, or only from cities' mixes.
    """

    kind: str
    terms: list[Term]
    weights: list[float]
    price_coefficient: float
    covariance: list[list[float]]
    price: PriceEvidence
    n_markets: int
    n_hotels: int
    price_form: Literal["linear", "log", "scaled"] = "linear"
    typical_prices: dict[str, float] = {}
    category: str = "stars"
    rho: float = 0.0
    price_spread: float = 0.0
    spreads: dict[str, float] = {}
    draws: int = 512
    taste_errors: dict[str, float] = {}
    optimum: dict[str, float] = {}
    overidentification: tuple[float, int, float] | None = None
    trials: list[Trial] = []
    notes: list[str] = []
    model_id: str = ""
    segments: list[Purpose] = []
    are_purposes_stated: bool = True
    why_no_purposes: str = "Add a `purpose` column to the bookings, or set demand.purpose_mix."
    income: IncomeEffect | None = None
    why_no_income: str = "Give travellers' median income under [demand.income]."

    @property
    def purposes(self) -> list[str]:
        """The trip purposes that the model can tell apart."""
        return [segment.name for segment in self.segments]

    @property
    def mixed_segments(self) -> list[Purpose]:
        """The purposes whose choices add up to the predicted shares."""
        return self.segments if self.are_purposes_stated else []

    def _segment(self, purpose: str) -> Purpose:
        if not self.segments:
            raise ModelError("This model cannot rank by trip purpose.", self.why_no_purposes)
        if (name := purpose_name(purpose)) not in self.purposes:
            known = f"The nearest it knows: {nearest(name, self.purposes)}"
            raise ModelError("The model knows no such trip purpose.", "", repr(purpose), known)
        return self.segments[self.purposes.index(name)]

    @property
    def band(self) -> float:
        """The factor around a city's typical price within which a `scaled` price is linear."""
        return SCALED_BAND if self.price_form == "scaled" else 1.0

    def in_city(self, city: str, usual_prices: np.ndarray | pd.Series) -> "DemandModel":
        """The model for one city's hotels. One that it has not seen takes their median price."""
        if self.price_form != "scaled" or [*self.typical_prices] == [city]:
            return self
        typical = self.typical_prices.get(city) or float(np.median(usual_prices))
        return self.model_copy(update={"typical_prices": {city: typical}})

    def priced(self, prices: np.ndarray) -> np.ndarray:
        """What the price coefficient multiplies, for the prices of one city."""
        if self.price_form == "scaled":
            (typical,) = self.typical_prices.values()
            return scale_prices(prices / typical, self.band)[0]
        return np.log(prices) if self.price_form == "log" else prices

    def relative_prices(
        self, prices: np.ndarray, hotels: pd.DataFrame
    ) -> tuple[np.ndarray, np.ndarray]:
        """Apply `scale_prices` to hotels of any cities, so that no change of currency moves them.

        A city that the model has not seen takes the median of these prices. A linear model
        takes prices as they are.
        """
        if self.price_form == "linear":
            return prices, prices
        codes, cities = pd.factorize(np.broadcast_to(hotels.get("city", ""), len(prices)))
        typical = [
            self.typical_prices.get(city) or np.median(prices[codes == code])
            for code, city in enumerate(cities)
        ]
        return scale_prices(prices / np.array(typical)[codes], self.band)

    def tastes(
        self, purpose: str | None = None, income: float | None = None, trip: Trip | None = None
    ) -> Tastes:
        """Average the tastes of travellers with that purpose and income y.

        α(y) = α·(y / median)^−η·exp(−(η·spread)²/2). Only a model of searches uses `trip`.

        Raises:
            ModelError: The model cannot tell those travellers from the others.
        """
        tastes = np.array([self.price_coefficient, *self.weights])
        variances = np.zeros(len(tastes))
        if purpose is not None:
            tastes += (segment := self._segment(purpose)).differences
            variances += np.square(segment.errors)
        if income is not None:
            if self.income is None:
                raise ModelError("This model cannot rank by income.", self.why_no_income)
            if not 0 < income < np.inf:
                raise ModelError("", "Give an income above zero.", cell=f"{income:g}")
            spread = self.income.elasticity * self.income.spread
            relative = (income / self.income.median) ** -self.income.elasticity
            relative *= np.exp(-(spread**2) / 2)
            tastes[0] *= relative
            by_elasticity = np.log(income / self.income.median) + spread * self.income.spread
            variances[0] *= relative**2
            variances[0] += (tastes[0] * by_elasticity * (self.income.error or 0)) ** 2
        return Tastes(min(float(tastes[0]), 0.0), tastes[1:].tolist(), variances)

    def worth(self, gain: np.ndarray) -> np.ndarray:
        """Value a change in the terms as Δu / α, with the ends of its 90% interval.

        Where price is only assumed it gives Δu.
        """
        added, gradient = gain @ self.weights, np.r_[0, gain]
        if self.price.is_identified:
            added /= -self.price_coefficient
            gradient = np.r_[added, gain] / self.price_coefficient
        error = np.sqrt(gradient @ np.array(self.covariance) @ gradient)
        return added + REACH * error * np.array([0, -1, 1])

    def coefficients(self) -> pd.DataFrame:
        """Rows of the `coefficients` table."""
        errors = np.sqrt(np.diag(self.covariance))
        rows = [("price", "price", self.price_coefficient, errors[0] or None)]
        rows += [
            (term.name, term.group, weight, error)
            for term, weight, error in zip(self.terms, self.weights, errors[1:], strict=True)
        ]
        tastes = {"rho": self.rho * (self.kind != "pure"), "price spread": self.price_spread}
        tastes |= {f"{name} spread": spread for name, spread in self.spreads.items()}
        rows += [
            (name, "tastes", v, self.taste_errors.get(name)) for name, v in tastes.items() if v
        ]
        if self.income:
            rows += [("income elasticity", "tastes", self.income.elasticity, self.income.error)]
        names = ["price", *(term.name for term in self.terms)]
        rows += [
            (f"{name} × {segment.name}", "purposes", difference, error)
            for segment in self.segments
            for name, difference, error in zip(
                names, segment.differences, segment.errors, strict=True
            )
        ]
        return pd.DataFrame(rows, columns=["term", "group", "estimate", "standard_error"])

    def willingness_to_pay(self) -> pd.DataFrame:
        """List what a unit of each term is worth, β / −α, unless price is assumed.

        Unless price is linear that is a part of the price, and `value` takes it of a typical one.
        """
        is_part = self.price_form != "linear"
        at_price = np.median([*self.typical_prices.values()] or np.nan) if is_part else np.nan
        rows = []
        for purpose in [None, *self.purposes] if self.price.is_identified else []:
            tastes = self.tastes(purpose)
            covariance = np.add(self.covariance, tastes.covariance)
            for k, term in enumerate(self.terms, 1):
                if term.is_valued:
                    worth = tastes.weights[k - 1] / -tastes.price_coefficient
                    gradient = np.array([worth, 1]) / tastes.price_coefficient
                    variance = gradient @ covariance[np.ix_([0, k], [0, k])] @ gradient
                    rows.append((purpose or "", term.name, term.group, worth, variance**0.5))
        table = pd.DataFrame(rows, columns=["purpose", "term", "group", "value", "standard_error"])
        table["percent"] = 100 * table["value"] if is_part else np.nan
        table[["value", "standard_error"]] *= at_price if is_part else 1
        return table.assign(at_price=at_price, price_basis=self.price.basis)

    def comparison(self) -> pd.DataFrame:
        """Rows of the `model_comparison` table."""
        return pd.DataFrame(
            {"kind": t.kind, "is_chosen": t.kind == self.kind, **t.scores, "note": t.note}
            for t in self.trials
        )
