"""The exact split of an offer's advantage and value, against its typical rival."""

from dataclasses import dataclass

import numpy as np

from stayrank.model.city import CityModel
from stayrank.model.offers import Offers
from stayrank.model.rivals import mean_of_others, median_of_others

PART_OF_GROUP = {
    "location": "location",
    "service": "service",
    "reviews": "reviews",
    "review_text": "reviews",
}


@dataclass(frozen=True)
class Parts:
    """Where each offer's advantage and value come from.

    Attributes:
        rival_price: The median of the other offers' prices.
        credits: The utility that each term adds, shape (offers, terms): its weight times the
            distance from the other offers' mean. An unknown value, or a control, adds nothing.
        rate: The money that a unit of utility is worth in every part but price. NaN without money.
        advantage: By part: price, location, service, reviews and rest. They sum to `advantage`.
        value: The same parts, which sum to `value`.
    """

    rival_price: np.ndarray
    credits: np.ndarray
    rate: np.ndarray
    advantage: dict[str, np.ndarray]
    value: dict[str, np.ndarray]


def money_rate(model: CityModel, slope: float, start: np.ndarray, end: np.ndarray) -> np.ndarray:
    """Give the money that a unit of utility is worth, on the way from some prices to others."""
    is_level = np.abs(end - start) < 1e-7 * np.abs(start)
    end = np.where(is_level, start * (1 + 1e-7), end)  # a small step stands in for none
    with np.errstate(divide="ignore"):
        return (end - start) / (-slope * (model.scale.priced(end) - model.scale.priced(start)))


def split(
    model: CityModel,
    offers: Offers,
    weights: np.ndarray,
    advantage: np.ndarray,
    fair_price: np.ndarray,
) -> Parts:
    """Split into parts. The price part of value is the rival's price less the offer's.

    The other parts share the way from the rival's price to the fair price, as they share utility.
    """
    scale, rival_price = model.scale, median_of_others(offers.prices)
    rival = scale.priced(rival_price)
    credits = (offers.x - mean_of_others(offers.x, offers.known)) * offers.known * weights[1:]
    part_of = np.array([PART_OF_GROUP.get(term.group, "") for term in model.tastes.terms], str)
    explained = {
        part: credits[:, part_of == part].sum(axis=1) + 0.0
        for part in dict.fromkeys(PART_OF_GROUP.values())
    }
    in_utility = {"price": weights[0] * (scale.priced(offers.prices) - rival) + 0.0, **explained}
    in_utility["rest"] = advantage - sum(in_utility.values())

    rate = money_rate(model, weights[0], rival_price, fair_price)
    in_money = {"price": np.where(np.isnan(fair_price), np.nan, rival_price - offers.prices)}
    in_money |= {part: amount * rate + 0.0 for part, amount in explained.items()}
    in_money["rest"] = fair_price - offers.prices - sum(in_money.values())
    return Parts(rival_price, credits, rate, in_utility, in_money)
