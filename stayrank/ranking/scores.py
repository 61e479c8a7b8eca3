"""From one market's utilities to ranks, values, their exact split and their intervals."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from stayrank.demand.model import DemandModel
from stayrank.model.tastes import REACH
from stayrank.model.terms import Term
from stayrank.model.travellers import Traveller, Trip
from stayrank.ranking import intervals

Ids = Sequence[str | int] | np.ndarray
PART_OF_GROUP = {
    "location": "location",
    "service": "service",
    "reviews": "reviews",
    "review_text": "reviews",
}


def known_matrix(terms: Sequence[Term], hotels: pd.DataFrame) -> np.ndarray:
    """Whether each hotel's value of each term is known. Shape (hotels, terms)."""
    return np.column_stack([np.empty((len(hotels), 0), bool), *(t.is_known(hotels) for t in terms)])


@dataclass(frozen=True)
class Offers:
    """One market's hotels as arrays, named as in the `rankings` table.

    Attributes:
        utility: The mean traveller's, at `price`.
        x: The model's terms, shape (hotels, terms).
        ids: Their order as text settles exact ties.
        known: Whether each value in `x` is the hotel's own, and not a stand-in.
    """

    utility: np.ndarray
    price: np.ndarray
    usual_price: np.ndarray
    quality_error: np.ndarray
    x: np.ndarray
    ids: np.ndarray
    known: np.ndarray

    @classmethod
    def of(
        cls,
        market: pd.DataFrame | Mapping[str, Any],
        x: np.ndarray,
        known: np.ndarray | None = None,
    ) -> "Offers":
        """Take the arrays from a market's columns. By default every value in `x` is known."""
        names = ("utility", "price", "usual_price", "quality_error")
        utility, price, usual_price, quality_error = (np.asarray(market[n], float) for n in names)
        ids = np.asarray(market["hotel_id"], object)
        known = np.ones(x.shape, bool) if known is None else known
        return cls(utility, price, usual_price, quality_error, x, ids, known)

    def take(self, rows: np.ndarray) -> "Offers":
        """The offers at those positions."""
        return Offers(*(values[rows] for values in vars(self).values()))

    def at_prices(self, prices: np.ndarray, model: DemandModel) -> "Offers":
        """The same hotels at other prices: u + α·(priced(new) − priced(old))."""
        change = model.price_coefficient * (model.priced(prices) - model.priced(self.price))
        return replace(self, utility=self.utility + change, price=prices)


@dataclass(frozen=True)
class Departure:
    """How some travellers' tastes differ from the mean: in price, then in each term's weight."""

    differences: np.ndarray
    covariance: np.ndarray


@dataclass(frozen=True)
class Standing:
    """Where each offer stands for some travellers.

    Attributes:
        rate: Money per unit of its advantage, so that value is their product. NaN without money.
        tastes: Their price coefficient, then their weights.
    """

    utility: np.ndarray
    advantage: np.ndarray
    rank: np.ndarray
    rate: np.ndarray
    tastes: np.ndarray


def departure_of(
    model: DemandModel, purpose: str | None, income: float | None, trip: Trip | None
) -> Departure | None:
    """How these travellers' tastes differ from the mean. None if they do not.

    Raises:
        ModelError: The model knows nothing of that purpose or income.
    """
    tastes = model.of(Traveller(purpose, income, trip or Trip()))
    differences = np.subtract(
        [tastes.price_coefficient, *tastes.weights], [model.price_coefficient, *model.weights]
    )
    is_different = differences[valued(model)].any()
    return Departure(differences, np.diag(tastes.variances)) if is_different else None


def median(values: np.ndarray) -> float:
    """As `np.median`, in a sixth of its time on the few hundred values of a live request."""
    (ordered := values.copy()).sort()
    return (ordered[len(values) // 2] + ordered[(len(values) - 1) // 2]) / 2


def _centred(values: np.ndarray) -> np.ndarray:
    return values - median(values)


def _ranks(utility: np.ndarray, prices: np.ndarray, ids: Ids) -> np.ndarray:
    # Rounded, so that rounding error cannot order equals; the cheaper of two equals goes first.
    order = (keys := np.rint(utility * -1e9)).argsort()
    if np.count_nonzero((ordered := keys[order])[1:] == ordered[:-1]):
        order = np.lexsort((np.array(ids, str), np.log(prices / prices.max()).round(9), keys))
    ranks = np.empty_like(order)
    ranks[order] = np.arange(1, len(order) + 1)
    return ranks


def valued(model: DemandModel) -> np.ndarray:
    """Whether price, and then each term, counts toward value."""
    return np.array([True, *(term.is_valued for term in model.terms)])


def money_rate(
    advantage: np.ndarray, coefficient: float, prices: np.ndarray, model: DemandModel
) -> np.ndarray:
    """Money a night per unit of each advantage a, at the price coefficient −α. NaN without money.

    With linear price, value is a / α. Otherwise it is the cut from the median price P that would
    bring the worse of this and the typical hotel level. With log price that is
    ±P·(1 − exp(−|a| / α)); with scaled price, P·a / α as far as the model's band reaches.
    """
    slope = -coefficient if model.price.is_identified and coefficient < 0 else np.nan
    if model.price_form == "linear":
        return np.full(len(advantage), 1 / slope)
    gap = np.maximum(np.abs(advantage) / slope, 1e-12)
    linear = np.minimum(gap, 1 - 1 / model.band)
    cut = linear - np.expm1((linear - gap) * model.band) / model.band
    return median(prices) / slope * cut / gap


def compare_offers(
    offers: Offers, model: DemandModel, departure: Departure | None = None
) -> Standing:
    """Order the offers by u + Δα·priced(price) + x·Δβ, where Δ is the travellers' `departure`."""
    utility, tastes = offers.utility, np.array([model.price_coefficient, *model.weights])
    if departure is not None:
        differences = departure.differences * valued(model)
        utility = utility + differences[0] * model.priced(offers.price) + offers.x @ differences[1:]
        tastes += differences
    return standing_of(utility, offers.price, offers.ids, tastes, model)


def standing_of(
    utility: np.ndarray,
    prices: np.ndarray,
    ids: Ids,
    tastes: np.ndarray,
    model: DemandModel,
) -> Standing:
    """Order offers by their utility to travellers with these tastes."""
    advantage = _centred(utility)
    rate = money_rate(advantage, tastes[0], prices, model)
    return Standing(utility, advantage, _ranks(utility, prices, ids), rate, tastes)


def credits(offers: Offers, model: DemandModel, tastes: np.ndarray) -> np.ndarray:
    """The utility that price and each term give each hotel. Shape (hotels, 1 + terms).

    It is the weight times the distance from the median price, or from the mean of the market's
    known values. An unknown value, and a term that is only a control, give nothing.
    """
    mean = (offers.x * offers.known).sum(axis=0) / offers.known.sum(axis=0).clip(1)
    distances = [_centred(model.priced(offers.price)), (offers.x - mean) * offers.known]
    return np.column_stack(distances) * (tastes * valued(model))


def _split(standing: Standing, offers: Offers, model: DemandModel) -> dict[str, np.ndarray]:
    amounts = credits(offers, model, standing.tastes)
    part_of = np.array(["price", *(PART_OF_GROUP.get(term.group) for term in model.terms)])
    names = dict.fromkeys(["price", *PART_OF_GROUP.values()])
    parts = {part: amounts[:, part_of == part].sum(axis=1) for part in names}
    return parts | {"rest": standing.advantage - sum(parts.values())}


def _sensitivities(
    offers: Offers, model: DemandModel, departure: Departure
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """How estimation error reaches utility, for the model's coefficients and then the departure.

    Bookings reveal mean utility whatever the weights are, so only two of the model's coefficients
    move it: that of price, through the change from the usual price, and that of size, which is
    taken out.

    Returns:
        Derivatives of utility (hotels, k) and of these travellers' price coefficient (k), and the
        covariance (k, k).
    """
    is_size = np.array([term.group == "size" for term in model.terms], dtype=bool)
    x, usual = offers.x - offers.x.mean(axis=0), _centred(model.priced(offers.usual_price))
    slope, covariance = model.price_coefficient, np.array(model.covariance)
    relative = 1 + departure.differences[0] / slope if slope else 1.0
    surcharge = model.priced(offers.price) - model.priced(offers.usual_price)
    # No end of an interval may rest on travellers who like paying more.
    limit = min(1, -slope / reach) if (reach := REACH * covariance[0, 0] ** 0.5) else 1
    by_slope = limit * relative * _centred(surcharge) + (relative - 1) * usual
    of_utility = np.column_stack([by_slope, -x * is_size, usual, x * valued(model)[1:]])
    others, zeros = np.zeros(len(is_size)), np.zeros_like(covariance)
    joint = np.block([[covariance, zeros], [zeros, departure.covariance]])
    return of_utility, np.r_[relative, others, 1, others], joint


def score_offers(
    offers: Offers, model: DemandModel, departure: Departure | None = None
) -> dict[str, np.ndarray]:
    """The columns of `rankings` that follow from utility, in the order of the offers."""
    standing = compare_offers(offers, model, departure)
    utility, advantage, rank, rate, tastes = vars(standing).values()
    parts = _split(standing, offers, model)

    departure = departure or Departure(0 * tastes, 0 * np.array(model.covariance))
    gradient, of_slope, covariance = _sensitivities(offers, model, departure)
    own = offers.quality_error**2
    error = np.sqrt(own + intervals.variance_from(gradient, covariance))
    best, worst = intervals.rank_interval(utility, error)

    middle = intervals.median_weights(advantage, error)
    own, gradient = intervals.variance_about_median(own, middle), gradient - middle @ gradient
    # The price coefficient is also the rate at which utility is turned into money.
    by_rate = np.outer(advantage / (-tastes[0] or np.nan), of_slope)
    reach, value_reach = (
        REACH * np.sqrt(own + intervals.variance_from(derivatives, covariance))
        for derivatives in (gradient, gradient + by_rate)
    )
    low, high = (
        end * money_rate(end, tastes[0], offers.price, model)
        for end in (advantage - value_reach, advantage + value_reach)
    )
    return {
        "rank": rank,
        "rank_low": np.minimum(best, rank),
        "rank_high": np.maximum(worst, rank),
        "utility": utility,
        "advantage": advantage,
        "advantage_low": advantage - reach,
        "advantage_high": advantage + reach,
        "value": advantage * rate,
        "value_low": low,
        "value_high": high,
        **{f"advantage_{part}": amount + 0.0 for part, amount in parts.items()},
        **{f"value_{part}": amount * rate + 0.0 for part, amount in parts.items()},
    }
