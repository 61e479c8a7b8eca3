"""A few true statements in a hotel's favour, worded for a site to print."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from stayrank.model.terms import Term
from stayrank.ranking.filters import PRESENT
from stayrank.ranking.scores import median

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


@dataclass(frozen=True)
class Stated:
    """Offers' reasons, as places in a table of phrases.

    Attributes:
        codes: Shape (reasons, offers). An offer with fewer reasons than another ends in −1.
    """

    codes: np.ndarray
    phrases: tuple[str, ...]

    def as_lists(self) -> list[list[str]]:
        """Give each offer's phrases."""
        return [[self.phrases[n] for n in some if n >= 0] for some in self.codes.T.tolist()]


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
        self._phrases = tuple(phrase for phrase, _, _ in found.values())
        rules = [(sign, level, stated[k].mean()) for k, (_, sign, level) in found.items()]
        self._rules = np.array(rules, float).reshape(-1, 3)

    def of(
        self,
        x: np.ndarray,
        known: np.ndarray,
        weights: np.ndarray,
        prices: np.ndarray,
        usual_prices: np.ndarray,
        others: Mapping[str, np.ndarray],
    ) -> Stated:
        """Choose each offer's reasons.

        Args:
            usual_prices: NaN where unknown.
            others: Further phrases, each with the utility that it adds to each offer.
        """
        from stayrank.ranking.reason_choice import PRICE_PHRASES, choose_reasons

        phrased = self._terms, self._rules, np.array([*others.values()], float)
        codes = choose_reasons(x, known, weights, *phrased, prices, usual_prices, median(prices))
        return Stated(codes, (*PRICE_PHRASES, *self._phrases, *others))
