"""From one market's utilities to ranks, values, their exact split and their intervals."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from stayrank.demand.model import DemandModel
from stayrank.ranking import intervals

PART_OF_GROUP = {
    "location": "location",
    "service": "service",
    "reviews": "reviews",
    "review_text": "reviews",
}


@dataclass(frozen=True)
class Offers:
    """One market's hotels as arrays, named as in the `rankings` table.

    Attributes:
        x: The model's terms, shape (hotels, terms).
        id_order: Each hotel's place among the ids, which settles exact ties.
    """

    utility: np.ndarray
    price: np.ndarray
    usual_price: np.ndarray
    quality_error: np.ndarray
    x: np.ndarray
    id_order: np.ndarray

    @classmethod
    def of(cls, market: pd.DataFrame | Mapping[str, Any], x: np.ndarray) -> "Offers":
        names = ("utility", "price", "usual_price", "quality_error")
        utility, price, usual_price, quality_error = (np.asarray(market[n], float) for n in names)
        id_order = pd.factorize(market["hotel_id"], sort=True)[0]
        return cls(utility, price, usual_price, quality_error, x, id_order)


def _centred(values: np.ndarray) -> np.ndarray:
    return values - np.median(values)


def _ranks(utility: np.ndarray, offers: Offers) -> np.ndarray:
    # Rounded, so that rounding error cannot order equals; the cheaper of two equals goes first.
    dearness = np.log(offers.price / offers.price.max()).round(9)
    return np.lexsort((offers.id_order, dearness, -utility.round(9))).argsort() + 1


@dataclass(frozen=True)
class Departure:
    """How some travellers' tastes differ from the mean: in price, then in each term's weight."""

    differences: np.ndarray
    covariance: np.ndarray


def _split(
    advantage: np.ndarray, offers: Offers, model: DemandModel, tastes: np.ndarray
) -> dict[str, np.ndarray]:
    parts = {"price": tastes[0] * _centred(model.priced(offers.price))}
    amounts = (offers.x - offers.x.mean(axis=0)) * tastes[1:]
    for part in dict.fromkeys(PART_OF_GROUP.values()):
        chosen = [i for i, term in enumerate(model.terms) if PART_OF_GROUP.get(term.group) == part]
        parts[part] = amounts[:, chosen].sum(axis=1)
    return parts | {"rest": advantage - sum(parts.values())}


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
    limit = min(1, -slope / reach) if (reach := intervals.REACH * covariance[0, 0] ** 0.5) else 1
    by_slope = limit * relative * _centred(surcharge) + (relative - 1) * usual
    of_utility = np.column_stack([by_slope, -x * is_size, usual, x * ~is_size])
    others, zeros = np.zeros(len(is_size)), np.zeros_like(covariance)
    joint = np.block([[covariance, zeros], [zeros, departure.covariance]])
    return of_utility, np.r_[relative, others, 1, others], joint


def money_rate(
    advantage: np.ndarray, slope: float, prices: np.ndarray, model: DemandModel
) -> np.ndarray:
    """Money a night per unit of each advantage a, at price sensitivity α = `slope`.

    With linear price, value is a / α. With log price it is ±P·(1 − exp(−|a| / α)): the cut from
    the median price P that would bring the worse of this and the typical hotel level.
    """
    if model.price_form == "linear":
        return np.full(len(advantage), 1 / slope)
    gap = np.maximum(np.abs(advantage) / slope, 1e-12)
    return np.median(prices) / slope * -np.expm1(-gap) / gap


def score_offers(
    offers: Offers, model: DemandModel, departure: Departure | None = None
) -> dict[str, np.ndarray]:
    """The columns of `rankings` that follow from utility, in the order of the offers.

    The travellers' utility is u + Δα·priced(price) + x·Δβ, where Δ is their `departure`.
    """
    tastes = np.r_[model.price_coefficient, model.weights]
    departure = departure or Departure(0 * tastes, 0 * np.array(model.covariance))
    counted = np.array([True, *(term.group != "size" for term in model.terms)])
    differences = departure.differences * counted
    tastes = tastes + differences
    utility = offers.utility + differences[0] * model.priced(offers.price)
    utility += offers.x @ differences[1:]
    advantage = _centred(utility)
    parts = _split(advantage, offers, model, tastes)
    slope = -tastes[0] if model.price.is_identified and tastes[0] < 0 else np.nan
    money = partial(money_rate, slope=slope, prices=offers.price, model=model)
    rate = money(advantage)

    gradient, of_slope, covariance = _sensitivities(offers, model, departure)
    own = offers.quality_error**2
    error = np.sqrt(own + intervals.variance_from(gradient, covariance))
    rank, (best, worst) = _ranks(utility, offers), intervals.rank_interval(utility, error)

    middle = intervals.median_weights(advantage, error)
    own, gradient = intervals.variance_about_median(own, middle), gradient - middle @ gradient
    # The price coefficient is also the rate at which utility is turned into money.
    reach, value_reach = (
        intervals.REACH * np.sqrt(own + intervals.variance_from(derivatives, covariance))
        for derivatives in (gradient, gradient + np.outer(advantage / slope, of_slope))
    )
    low, high = advantage - value_reach, advantage + value_reach
    return {
        "rank": rank,
        "rank_low": np.minimum(best, rank),
        "rank_high": np.maximum(worst, rank),
        "utility": utility,
        "advantage": advantage,
        "advantage_low": advantage - reach,
        "advantage_high": advantage + reach,
        "value": advantage * rate,
        "value_low": low * money(low),
        "value_high": high * money(high),
        **{f"advantage_{part}": amount + 0.0 for part, amount in parts.items()},
        **{f"value_{part}": amount * rate + 0.0 for part, amount in parts.items()},
    }
