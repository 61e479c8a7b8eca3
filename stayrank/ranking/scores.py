"""From one market's utilities to ranks, values, their exact split and their intervals."""

from dataclasses import dataclass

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
    def of(cls, market: pd.DataFrame, x: np.ndarray) -> "Offers":
        numbers = market[["utility", "price", "usual_price", "quality_error"]].to_numpy(float).T
        utility, price, usual_price, quality_error = numbers
        id_order = pd.factorize(market["hotel_id"], sort=True)[0]
        return cls(utility, price, usual_price, quality_error, x, id_order)


def _ranks(utility: np.ndarray, offers: Offers) -> np.ndarray:
    # Rounded, so that rounding error cannot order equals; the cheaper of two equals goes first.
    dearness = np.log(offers.price / offers.price.max()).round(9)
    return np.lexsort((offers.id_order, dearness, -utility.round(9))).argsort() + 1


def score_offers(offers: Offers, model: DemandModel) -> dict[str, np.ndarray]:
    """The columns of `rankings` that follow from utility, in the order of the offers."""
    slope, weights = model.price_coefficient, np.array(model.weights)
    is_size = np.array([term.group == "size" for term in model.terms], dtype=bool)
    x, dearer = offers.x - offers.x.mean(axis=0), offers.price - np.median(offers.price)
    utility = offers.utility
    advantage = utility - np.median(utility)

    parts = {"price": slope * dearer}
    for part in dict.fromkeys(PART_OF_GROUP.values()):
        chosen = np.array([PART_OF_GROUP.get(t.group) == part for t in model.terms], dtype=bool)
        parts[part] = x @ (weights * chosen)
    parts["rest"] = advantage - sum(parts.values())

    # Bookings reveal utility whatever the weights are, so only two coefficients move it: that of
    # price, through the change from the usual price, and that of size, which is taken out.
    surcharge = offers.price - offers.usual_price
    gradient = np.column_stack([surcharge - np.median(surcharge), -x * is_size])
    covariance, own = np.array(model.covariance), offers.quality_error**2
    error = np.sqrt(own + intervals.variance_from(gradient, covariance))
    rank, (best, worst) = _ranks(utility, offers), intervals.rank_interval(utility, error)

    middle = intervals.median_weights(advantage, error)
    own, gradient = intervals.variance_about_median(own, middle), gradient - middle @ gradient
    reach = intervals.REACH * np.sqrt(own + intervals.variance_from(gradient, covariance))
    money = 1 / -slope if model.price.is_identified else np.nan
    value = advantage * money
    gradient[:, 0] += value  # the price coefficient is also the rate of exchange
    value_reach = intervals.REACH * np.sqrt(own + intervals.variance_from(gradient, covariance))
    return {
        "rank": rank,
        "rank_low": np.minimum(best, rank),
        "rank_high": np.maximum(worst, rank),
        "utility": utility,
        "advantage": advantage,
        "advantage_low": advantage - reach,
        "advantage_high": advantage + reach,
        "value": value,
        "value_low": value - value_reach * money,
        "value_high": value + value_reach * money,
        **{f"advantage_{part}": amount + 0.0 for part, amount in parts.items()},
        **{f"value_{part}": amount * money + 0.0 for part, amount in parts.items()},
    }
