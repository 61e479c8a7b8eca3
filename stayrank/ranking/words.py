"""Characteristics and amounts of money, in a hotel manager's words."""

from collections.abc import Mapping
from functools import lru_cache

import numpy as np

from stayrank.model import CityModel
from stayrank.schemas.location import NEARBY
from stayrank.schemas.reviews import ASPECT_OF_COLUMN

FEATURES = NEARBY | {
    "stars": "stars",
    "log_restaurants_and_shops": "restaurants and shops nearby",
    "log_review_count": "number of reviews",
    "review_rating": "review rating",
    "disclosure": "reviewers who say who they are",
    "travel_category": "usual kind of trip",
    "characters": "review length",
    "complexity": "sentence length",
    "syllables": "syllables in a review",
    "spelling_errors": "spelling errors in a review",
    "smog": "reading difficulty",
    "subjectivity": "opinion rather than fact",
    "subjectivity_deviation": "mix of opinion and fact",
    **{column: f"what guests say of {aspect}" for column, aspect in ASPECT_OF_COLUMN.items()},
}
LOGGED = ("log_restaurants_and_shops", "log_review_count")  # logarithms of one more than a count
_ASPECT_VERDICTS = {
    "value": ("Guests find it good value", "Guests find it poor value"),
    "noise": ("Guests find it quiet", "Guests find it noisy"),
    "cleanliness": ("Guests find it clean", "Guests complain that it is not clean"),
    "comfort": ("Guests find it comfortable", "Guests find it uncomfortable"),
}


def feature_name(column: str, labels: Mapping[str, str] | None = None) -> str:
    """Name a characteristic: by the settings' label, else by our own, else by its column."""
    name = (labels or {}).get(column) or FEATURES.get(column, column.replace("_", " "))
    return name[:1].upper() + name[1:]


def aspect_verdict(aspect: str, *, is_praised: bool) -> str:
    """Say what guests think of an aspect."""
    usual = f"Guests praise the {aspect}", f"Guests complain of the {aspect}"
    praise, complaint = _ASPECT_VERDICTS.get(aspect, usual)
    return praise if is_praised else complaint


@lru_cache(maxsize=1)  # a city's hotels are worded one after another
def _seen_prices(model: CityModel) -> list[float]:
    return np.quantile(model.hotels.price, [0.05, 0.95]).tolist()


def beyond_seen_prices(model: CityModel, price: float, fair_price: float) -> str | None:
    """Word a fair price that is far from the hotel's own and beyond nearly all in its city.

    The model has seen hardly anybody choose at such a price, so a figure would claim too much.
    """
    if price / 2 <= fair_price <= 2 * price:
        return None
    lowest, highest = _seen_prices(model)
    if fair_price > max(2 * price, highest):
        return "over twice its price"
    if fair_price < min(price / 2, lowest):
        return "under half its price"
    return None


def money_in_words(
    model: CityModel, price: float, fair_price: float, places: int
) -> tuple[str, str] | None:
    """Word a fair price and its value, where they lie beyond the prices that the model has seen."""
    if not (words := beyond_seen_prices(model, price, fair_price)):
        return None
    if fair_price > price:
        return words, f"over +{price:,.{places}f}"
    return words, f"under -{price / 2:,.{places}f}"
