"""A few true statements in a hotel's favour, worded for a site to print."""

import re
from collections.abc import Mapping, Sequence

import numpy as np

from stayrank.demand.terms import Term
from stayrank.ranking.filters import PRESENT
from stayrank.ranking.scores import Offers, median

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
_CHEAPER, _BELOW_USUAL = (
    np.array([f"{percent}% {words}" for percent in range(101)], dtype=object)
    for words in ("cheaper than the typical offer", "below its usual price")
)


def _wording(term: Term, column: np.ndarray) -> tuple[str, int, float]:
    """A term's phrase, whether more (1), less (−1) or neither (0) earns it, and from what level."""
    label = re.sub("^(is|has)_|_(bool|flag)$", "", term.column).replace("_", " ").capitalize()
    if not term.is_valued or term.group in ("review_text", "appeal") or term.column in _UNPRINTED:
        return "", 0, 0.0
    if term.form == "level":
        return f"{label}: {term.level}", 1, PRESENT
    if not term.is_numeric:
        return "", 0, 0.0
    if term.is_rating:
        return "Rated above average by guests", 1, column.mean()
    if term.column in _PLACES or ((column == 0) | (column == 1)).all():
        return _PLACES.get(term.column, label), 1, PRESENT
    if term.column in _LESS:
        return _LESS[term.column], -1, column.mean()
    return _MORE.get(term.column, f"{label} above average"), 1, column.mean()


class Reasons:
    """Words the reasons of one city's hotels. An average is over the hotels that it was given."""

    def __init__(self, terms: Sequence[Term], x: np.ndarray, known: np.ndarray) -> None:
        """`x` and `known` have shape (hotels, terms), as in `Offers`."""
        stated = [x[known[:, k], k] for k in range(len(terms))]
        found = {
            k: wording
            for k, (term, column) in enumerate(zip(terms, stated, strict=True))
            if len(column) and (wording := _wording(term, column))[1]
        }
        found = {
            k: w for k, w in found.items() if k == min(j for j in found if found[j][0] == w[0])
        }
        self._terms = np.array([*found], dtype=int)
        self._phrases = [phrase for phrase, _, _ in found.values()]
        self._signs, self._levels = (np.array([w[i] for w in found.values()]) for i in (1, 2))
        self._means = np.array([stated[k].mean() for k in found])

    def of(
        self, offers: Offers, weights: np.ndarray, others: Mapping[str, np.ndarray]
    ) -> list[list[str]]:
        """List each offer's reasons: a good price first, then what adds most to its utility.

        An offer with nothing in its favour gets one neutral statement about its price.

        Args:
            offers: A usual price is NaN where it is unknown.
            others: Further phrases, each with the utility that it adds to each offer.
        """
        x, prices, usual_prices = offers.x[:, self._terms], offers.price, offers.usual_price
        worth = np.maximum(weights[self._terms] * self._signs, 0) * self._signs
        is_true = offers.known[:, self._terms] & ((x - self._levels) * self._signs > 0)
        merits = (x - self._means) * worth * is_true

        cheaper, below = (
            np.fmax(100.000001 - 100 * prices / level, 0).astype(int)
            for level in (median(prices), usual_prices)
        )
        is_good = np.maximum(cheaper, below) >= LEAST_PERCENT
        priced = np.where(below >= cheaper, _BELOW_USUAL[below], _CHEAPER[cheaper])
        priced[~is_good] = "Ranked by its price and features"
        priced[~is_good & (prices <= usual_prices * (1 + LEAST_PERCENT / 100))] = (
            "At about its usual price"
        )

        of_price = np.where(is_good, np.inf, LEAST_UTILITY)
        merits = np.column_stack([of_price, merits, *others.values()])
        counts = np.maximum((merits > LEAST_UTILITY).sum(axis=1), 1)
        each, best = np.arange(len(merits)), np.empty((len(merits), MOST), int)
        for place in range(MOST):  # a third of the time that sorting takes
            best[:, place] = merits.argmax(axis=1)
            merits[each, best[:, place]] = 0
        phrases = np.array(["", *self._phrases, *others], dtype=object)[best]
        phrases[:, 0] = np.where(best[:, 0], phrases[:, 0], priced)
        listed = phrases.tolist()
        for offer in np.flatnonzero(counts < MOST).tolist():
            del listed[offer][counts[offer] :]
        return listed
