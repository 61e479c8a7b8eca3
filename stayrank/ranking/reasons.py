"""A few true statements in a hotel's favour, worded for a site to print."""

import re
from collections.abc import Mapping, Sequence

import numpy as np

from stayrank.demand.terms import Term
from stayrank.ranking.filters import PRESENT
from stayrank.ranking.scores import median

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
_OF_PRICE = np.array(
    [
        *(f"{percent}% cheaper than the typical offer" for percent in range(101)),
        *(f"{percent}% below its usual price" for percent in range(101)),
        "Ranked by its price and features",
        "At about its usual price",
    ],
    object,
)
_BELOW_USUAL, _NEUTRAL = 101, 202  # where those phrases start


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
        self._phrases = ["", *(phrase for phrase, _, _ in found.values())]  # first, that of price
        self._signs, self._levels = (np.array([w[i] for w in found.values()]) for i in (1, 2))
        self._means = np.array([stated[k].mean() for k in found])

    def distances(self, x: np.ndarray, known: np.ndarray) -> np.ndarray:
        """How far hotels lie from the mean on each phrase's good side; zero where it is untrue."""
        x = x[:, self._terms]
        is_true = known[:, self._terms] & ((x - self._levels) * self._signs > 0)
        return (x - self._means) * (is_true * self._signs)

    def of(
        self,
        distances: np.ndarray,
        weights: np.ndarray,
        prices: np.ndarray,
        usual_prices: np.ndarray,
        others: Mapping[str, np.ndarray],
    ) -> list[list[str]]:
        """List each offer's reasons: a good price first, then what adds most to its utility.

        An offer with nothing in its favour gets one neutral statement about its price.

        Args:
            usual_prices: NaN where unknown.
            others: Further phrases, each with the utility that it adds to each offer.
        """
        phrases = np.array([*self._phrases, *others], object)
        cheaper = np.maximum(100.000001 - prices * (100 / median(prices)), 0).astype(int)
        below = np.fmax(100.000001 - 100 * (ratios := prices / usual_prices), 0).astype(int)
        is_good = np.maximum(cheaper, below) >= LEAST_PERCENT
        good = np.where(below >= cheaper, below + _BELOW_USUAL, cheaper)
        of_price = np.where(is_good, good, _NEUTRAL + (ratios <= 1 + LEAST_PERCENT / 100))

        merits = np.empty((len(prices), len(phrases)))
        merits[:, 0] = np.where(is_good, np.inf, LEAST_UTILITY)
        worth = np.maximum(weights[self._terms] * self._signs, 0)
        np.multiply(distances, worth, out=merits[:, 1 : len(self._phrases)])
        for column, utility in enumerate(others.values(), len(self._phrases)):
            merits[:, column] = utility

        starts, cells, best = np.arange(0, merits.size, len(phrases)), merits.ravel(), []
        counts = np.ones(len(prices), int)
        for place in range(MOST):  # a third of the time that sorting takes
            best.append(merits.argmax(axis=1))
            at = starts + best[-1]
            counts += place and cells[at] > LEAST_UTILITY
            cells[at] = 0
        chosen = phrases[np.array(best).T]
        np.copyto(chosen[:, 0], _OF_PRICE[of_price], where=best[0] == 0)
        listed = chosen.tolist()
        (few,) = (counts < MOST).nonzero()
        for offer, count in zip(few.tolist(), counts[few].tolist(), strict=True):
            del listed[offer][count:]
        return listed
