"""A few true statements in an offer's favour, worded for a site to print."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np

from stayrank.model.city import CityModel
from stayrank.model.offers import Offers
from stayrank.model.rivals import median_of_others
from stayrank.model.terms import PRESENT, Term
from stayrank.schemas.reviews import ASPECT_OF_COLUMN

MOST = 3
LEAST_UTILITY = 0.02  # a smaller merit is not worth a traveller's attention
LEAST_PERCENT = 3

_PLACES = {
    "beach": "Near a beach",
    "downtown": "In or near downtown",
    "lake_or_river": "Near a lake or river",
    "public_transport": "Near public transport",
    "highway": "Near a highway",
}
_MORE = {
    "stars": "More stars than average",
    "amenities": "More amenities than average",
    "log_restaurants_and_shops": "More restaurants and shops nearby than average",
}
_LESS = {"crime_rate": "Less crime nearby than average"}
_UNPRINTED = ("disclosure", "usual_price")
_PRICE_PHRASES = (
    *(f"{percent}% cheaper than the typical offer" for percent in range(101)),
    *(f"{percent}% below its usual price" for percent in range(101)),
    "Ranked by its price and features",
    "At about its usual price",
)
_BELOW_USUAL, _NEUTRAL = 101, 202  # where those phrases start


@dataclass(frozen=True)
class Reasons:
    """Offers' reasons, as places in a table of phrases.

    Attributes:
        codes: Shape (reasons, offers). An offer with fewer reasons than another ends in −1.
    """

    codes: np.ndarray
    phrases: tuple[str, ...]

    def as_lists(self) -> list[list[str]]:
        """Give each offer's phrases."""
        return [[self.phrases[n] for n in some if n >= 0] for some in self.codes.T.tolist()]


def _wording(term: Term, column: np.ndarray) -> tuple[str, int, float] | None:
    """Give a term's phrase, whether more (1) or less (−1) earns it, and from what level."""
    label = re.sub("^(is|has)_|_(bool|flag)$", "", term.column).replace("_", " ").capitalize()
    if not term.is_valued or term.group in ("review_text", "appeal") or term.column in _UNPRINTED:
        return None
    if term.form == "level":
        return f"{label}: {term.level}", 1, PRESENT
    if not term.is_numeric:
        return None
    if term.column in ASPECT_OF_COLUMN:
        return None
    if term.is_rating:
        return "Rated above average by guests", 1, column.mean()
    if term.column in _PLACES or ((column == 0) | (column == 1)).all():
        return _PLACES.get(term.column, label), 1, PRESENT
    if term.column in _LESS:
        return _LESS[term.column], -1, column.mean()
    return _MORE.get(term.column, f"{label} above average"), 1, column.mean()


class _Phrasebook:
    """The terms that have a phrase in one city. An average is over the city's hotels."""

    def __init__(self, model: CityModel) -> None:
        x, known = model.described
        rules: dict[str, tuple[int, int, float, float, bool]] = {}
        for place, term in enumerate(model.tastes.terms):
            column = x[known[:, place], place]
            if len(column) and (wording := _wording(term, column)):
                phrase, sign, level = wording
                rules.setdefault(phrase, (place, sign, level, column.mean(), term.kind == "hotel"))
        self.phrases = tuple(rules)
        table = np.array([*rules.values()], float).reshape(-1, 5).T
        self.places, self.is_of_hotel = table[0].astype(int), table[4].astype(bool)
        self.signs, self.levels, self.means = table[1:4]

    def merits(self, offers: Offers, weights: np.ndarray) -> np.ndarray:
        """Give the utility that each phrase adds to each offer of which it is true."""
        x = offers.x[:, self.places]
        is_stated = offers.known[:, self.places] & self.is_of_hotel | offers.sent[:, self.places]
        is_true = is_stated & ((x - self.levels) * self.signs > 0)
        liking = np.maximum(weights[self.places] * self.signs, 0) * self.signs
        return (x - self.means) * liking * is_true


_phrasebooks: WeakKeyDictionary[CityModel, _Phrasebook] = WeakKeyDictionary()


def _percent_below(ratios: np.ndarray) -> np.ndarray:
    return np.fmax(100.000001 - 100 * ratios, 0).astype(int)


def choose_reasons(
    model: CityModel, offers: Offers, weights: np.ndarray, appeals: Mapping[str, np.ndarray]
) -> Reasons:
    """Give each offer a good price first, and then what adds most to its utility.

    An offer with nothing in its favour gets one neutral statement about its price.

    Args:
        weights: The traveller's, of the terms.
        appeals: Further phrases, each with the utility that it adds to each offer.
    """
    if (book := _phrasebooks.get(model)) is None:
        book = _phrasebooks[model] = _Phrasebook(model)
    nothing = np.full(len(offers), LEAST_UTILITY)
    merits = np.column_stack([nothing, book.merits(offers, weights), *appeals.values()])
    every, chosen = np.arange(len(offers)), np.empty((MOST, len(offers)), int)
    for best in chosen:
        merits.argmax(axis=1, out=best)
        merits[every, best] = 0
        merits[:, 0] = LEAST_UTILITY
    codes = np.where(chosen > 0, chosen + (len(_PRICE_PHRASES) - 1), -1)

    stated = offers.stated_usual
    of_usual = offers.prices / np.where(np.isnan(stated), model.usual_prices[offers.rows], stated)
    cheaper = _percent_below(offers.prices / median_of_others(offers.prices))
    below = _percent_below(of_usual)
    of_price = np.where(below >= cheaper, _BELOW_USUAL + below, cheaper)
    is_good_price = np.maximum(cheaper, below) >= LEAST_PERCENT
    codes = np.where(is_good_price, np.vstack([of_price, codes[:-1]]), codes)
    neutral = _NEUTRAL + (of_usual <= 1 + LEAST_PERCENT / 100)
    codes[0] = np.where(codes[0] < 0, neutral, codes[0])
    return Reasons(codes, (*_PRICE_PHRASES, *book.phrases, *appeals))
