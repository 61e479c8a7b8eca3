"""What travellers weigh, as one fit found it for all cities."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist

import numpy as np
import pandas as pd
from pydantic import BaseModel

from stayrank.errors import ModelError, nearest
from stayrank.model.prices import SCALED_BAND, PriceEvidence, PriceForm
from stayrank.model.terms import Term
from stayrank.model.travellers import LABELS, Traveller, purpose_name, trip_traits

REACH = NormalDist().inv_cdf(0.95)  # half the width of a 90% interval, in standard errors
LEAST_SENSITIVITY = 0.5  # no searcher minds price less than this share of what the mean one does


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


class TripTaste(BaseModel, frozen=True):
    """How tastes move for each unit of a trait above its `mean`: price first, then each term."""

    trait: str
    mean: float
    differences: list[float]
    errors: list[float]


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


class Leaving(BaseModel, frozen=True):
    """How a list moves the chance that its search is `booked`, or in a log of clicks `clicked`.

    The log odds rise by `slope` times the list's pull, which is log Σ exp(utility + attention).

    Attributes:
        error: The standard error of the slope.
        rate: The share of searches with that outcome under the lists logged. `rates` is by city.
    """

    outcome: str
    slope: float
    error: float
    rate: float
    rates: dict[str, float]

    def chance(self, city: str, gain: np.ndarray | float, slope: float | None = None) -> np.ndarray:
        """Give the outcome's chance under a list whose pull exceeds the logged one's by `gain`."""
        rate = self.rates.get(city, self.rate)
        odds = rate / (1 - rate) * np.exp((self.slope if slope is None else slope) * gain)
        return np.asarray(odds / (1 + odds))


class HistoryWeights(BaseModel, frozen=True):
    """The weights of `history.HISTORY_COLUMNS`."""

    weights: list[float]
    covariance: list[list[float]]


@dataclass(frozen=True)
class Weights:
    """What one traveller weighs. Each array has price first, and then the terms.

    Attributes:
        variances: Of the traveller's departure from the mean tastes.
    """

    values: np.ndarray
    variances: np.ndarray

    @property
    def price_coefficient(self) -> float:
        return float(self.values[0])

    @property
    def weights(self) -> np.ndarray:
        return self.values[1:]


class Tastes(BaseModel, frozen=True, ser_json_inf_nan="constants"):
    """Mean utility is `terms · weights + price_coefficient · priced(price)`, plus hotels' appeal.

    This is all that scoring needs of a fit. Each fitter's model adds its own findings to it, so
    either one's JSON can be read as `Tastes`.

    Attributes:
        kind: `choice` from searches, or else a member of the family of demand models.
        price_coefficient: Mean over travellers, per unit of `PriceScale.priced`. Never positive.
        covariance: Of the price coefficient, then the weights.
        typical_prices: Each city's median price when the model was fitted.
        attention: The effect of position. Only searches show it.
        appeal_spread: Standard deviation of the appeal of a hotel that nobody has seen.
        price_weights: What each term adds to the usual log price; see `premiums`.
        markup: A stated usual price over a price on offer, typically.
        stated_reach: The most by which a stated usual price counts, in log price beyond the markup.
        trips: How tastes vary with a search's stay, party, device and country, and with its
            visitor's earlier clicks.
    """

    kind: str
    model_id: str = ""
    terms: list[Term]
    weights: list[float]
    price_coefficient: float
    covariance: list[list[float]]
    price: PriceEvidence
    price_form: PriceForm = "linear"
    typical_prices: dict[str, float] = {}
    n_markets: int
    n_hotels: int
    notes: list[str] = []
    segments: list[Purpose] = []
    why_no_purposes: str = "Add a `purpose` column to the bookings, or set demand.purpose_mix."
    income: IncomeEffect | None = None
    why_no_income: str = "Give travellers' median income under [demand.income]."
    trips: list[TripTaste] = []
    attention: Attention | None = None
    appeal_spread: float = 0.0
    price_weights: list[float] = []
    markup: float = 1.0
    stated_reach: float = 0.0
    leaving: Leaving | None = None
    history: HistoryWeights | None = None

    @property
    def is_of_searches(self) -> bool:
        return self.kind == "choice"

    @property
    def purposes(self) -> list[str]:
        """The trip purposes that the model can tell apart."""
        return [segment.name for segment in self.segments]

    @property
    def band(self) -> float:
        """The factor around a city's typical price within which a `scaled` price is linear."""
        return SCALED_BAND if self.price_form == "scaled" else 1.0

    def _segment(self, purpose: str) -> Purpose:
        if not self.segments:
            raise ModelError("This model cannot rank by trip purpose.", self.why_no_purposes)
        if (name := purpose_name(purpose)) not in self.purposes:
            remedy = f"Give one that it knows, such as: {nearest(name, self.purposes)}."
            raise ModelError("The model knows no such trip purpose.", remedy, cell=repr(purpose))
        return self.segments[self.purposes.index(name)]

    def _by_income(self, income: float) -> tuple[float, float]:
        """Give price sensitivity at income y over the mean one, and its log's standard error.

        It is (y / median)^−η·exp(−(η·spread)²/2).
        """
        if (effect := self.income) is None:
            raise ModelError("This model cannot rank by income.", self.why_no_income)
        if not 0 < income < np.inf:
            raise ModelError("", "Give an income above zero.", cell=f"{income:g}")
        spread = effect.elasticity * effect.spread
        relative = (income / effect.median) ** -effect.elasticity * np.exp(-(spread**2) / 2)
        by_elasticity = np.log(income / effect.median) + spread * effect.spread
        return relative, abs(by_elasticity) * (effect.error or 0)

    @cached_property
    def _labels(self) -> dict[str, list[str]]:
        """For each of `LABELS`, the traits that say whether it has one value."""
        names = [taste.trait for taste in self.trips]
        return {label: [n for n in names if n.startswith(f"{label} ")] for label in LABELS}

    def _traits(self, traveller: Traveller) -> dict[str, float]:
        """Give the traits that a traveller states. A label that the fit never met states none."""
        traits = trip_traits(traveller.trip)
        for label, names in self._labels.items():
            given = getattr(traveller, label)
            if given is not None and (own := f"{label} {purpose_name(given)}") in names:
                traits |= {name: float(name == own) for name in names}
        return traits

    def of(self, traveller: Traveller, leans: Mapping[str, float] | None = None) -> Weights:
        """Average the tastes of all travellers like this one, whose clicks show those `leans`.

        Raises:
            ModelError: The model knows nothing of that purpose or income.
        """
        values = np.array([self.price_coefficient, *self.weights])
        variances = np.zeros(len(values))
        if traveller.purpose is not None:
            segment = self._segment(traveller.purpose)
            values += segment.differences
            variances += np.square(segment.errors)
        if self.trips:
            traits = {**self._traits(traveller), **(leans or {})}
            above = np.array([traits.get(t.trait, np.nan) - t.mean for t in self.trips], float)
            above[np.isnan(above)] = 0
            values += above @ [taste.differences for taste in self.trips]
            variances += above**2 @ np.square([taste.errors for taste in self.trips])
        dullest = LEAST_SENSITIVITY * self.price_coefficient if self.is_of_searches else 0.0
        values[0] = min(values[0], dullest)
        if traveller.income is not None:
            relative, error = self._by_income(traveller.income)
            values[0] *= relative
            variances[0] = variances[0] * relative**2 + (values[0] * error) ** 2
        return Weights(values, variances)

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

    def _spreads(self) -> list[tuple[str, float, float | None]]:
        """List the name, estimate and standard error of each way in which tastes vary."""
        if self.income is None:
            return []
        return [("income elasticity", self.income.elasticity, self.income.error)]

    def coefficients(self) -> pd.DataFrame:
        """Make the rows of the `coefficients` table."""
        errors = np.sqrt(np.diag(self.covariance))
        rows = [("price", "price", self.price_coefficient, errors[0] or None)]
        rows += [
            (term.name, term.group, weight, error)
            for term, weight, error in zip(self.terms, self.weights, errors[1:], strict=True)
        ]
        rows += [(name, "tastes", estimate, error) for name, estimate, error in self._spreads()]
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
            theirs = self.of(Traveller(purpose))
            covariance = np.add(self.covariance, np.diag(theirs.variances))
            for k, term in enumerate(self.terms, 1):
                if term.is_valued:
                    worth = theirs.values[k] / -theirs.price_coefficient
                    gradient = np.array([worth, 1]) / theirs.price_coefficient
                    variance = gradient @ covariance[np.ix_([0, k], [0, k])] @ gradient
                    rows.append((purpose or "", term.name, term.group, worth, variance**0.5))
        table = pd.DataFrame(rows, columns=["purpose", "term", "group", "value", "standard_error"])
        table["percent"] = 100 * table["value"] if is_part else np.nan
        table[["value", "standard_error"]] *= at_price if is_part else 1
        return table.assign(at_price=at_price, price_basis=self.price.basis)
