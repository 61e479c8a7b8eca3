"""The chance of each next place, from counts that several users share. Light to import.

    P(next = j) ∝ exp(Σ_t weight_t × term_t(j)),

over the places other than the present one. With no weights learned, it is P(j | place).
Places are positions in a list of names, and -1 is none.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from stayrank.schemas.patterns import PATTERN_MOVES, PATTERN_PLACE_PAIRS

RELATIONS = EITHER_WAY, SAME_OUTING = "either way", "same outing"
TERMS = (
    "popular",
    "follows the place",
    "follows both places",
    "next to the place",
    "on outings with the place",
    "on outings with the previous place",
    "is the previous place",
    "seen on this outing",
    "seen on earlier outings",
)
USUAL_WEIGHTS = np.array([float(term == "follows the place") for term in TERMS])
PRIOR_MOVES = 5
_PLACE_COLUMNS = ["place", "previous_place", "next_place"]


class Shares(NamedTuple):
    """How often each next place follows a context, in order of context: see `context_of`."""

    context: np.ndarray
    next_place: np.ndarray
    rows: np.ndarray
    users: np.ndarray
    confidence: np.ndarray


class Visitors(NamedTuple):
    """Where each is and was, and what each has seen on this outing and on earlier ones."""

    place: np.ndarray
    previous: np.ndarray
    history: Sequence[np.ndarray]
    earlier: Sequence[np.ndarray]


def context_of(place: np.ndarray, previous: np.ndarray | int = -1) -> np.ndarray:
    """Return one number for a place and a previous place. It is 0 for anywhere."""
    return (place.astype(np.int64) + 1) << 32 | (previous + 1)


def softmax(scores: np.ndarray) -> np.ndarray:
    """Return exp(score) / Σ exp(scores), along the last axis."""
    odds = np.exp(scores - scores.max(axis=-1, keepdims=True))
    return odds / odds.sum(axis=-1, keepdims=True)


@dataclass(frozen=True)
class NextPlaceModel:
    """Counts of moves, counts of pairs of places in each of `RELATIONS`, and weights of `TERMS`."""

    names: pd.Index
    moves: Shares
    pairs: dict[str, Shares]
    weights: np.ndarray

    @property
    def places(self) -> np.ndarray:
        """The places that can be suggested."""
        return self.moves.next_place[self.moves.context == 0]

    def columns(self, places: np.ndarray) -> np.ndarray:
        """Return each place's position in `places`, or -1."""
        positions = np.full(len(self.names) + 1, -1)
        positions[self.places] = np.arange(len(self.places))
        return positions[places]

    def _smoothed(self, counts: Shares, contexts: np.ndarray, prior: np.ndarray) -> np.ndarray:
        """Return (n × share + 5 × prior) / (n + 5), as (visitors, places), for n moves like theirs.

        The share that is withheld, for having too few users, is spread by the prior.
        """
        low, high = (np.searchsorted(counts.context, contexts, side) for side in ("left", "right"))
        visitor = np.repeat(np.arange(len(contexts)), high - low)
        found = np.arange(len(visitor)) + (high - np.cumsum(high - low))[visitor]
        shares, moves = (
            np.zeros((len(contexts), len(self.places) + 1)),
            np.zeros((len(contexts), 1)),
        )
        shares[visitor, self.columns(counts.next_place[found])] = counts.confidence[found]
        moves[visitor, 0] = counts.rows[found] / counts.confidence[found]
        shares = shares[:, :-1]
        withheld, unlisted = (1 - shares.sum(axis=1, keepdims=True)).clip(0), (shares == 0) * prior
        shares += withheld * unlisted / (unlisted.sum(axis=1, keepdims=True) + 1e-12)
        return (moves * shares + PRIOR_MOVES * prior) / (moves + PRIOR_MOVES)

    def _times_seen(self, lists: Sequence[np.ndarray]) -> np.ndarray:
        counts = np.zeros((len(lists), len(self.places) + 1))
        visitor = np.repeat(np.arange(len(lists)), [len(seen) for seen in lists])
        np.add.at(counts, (visitor, self.columns(np.concatenate(lists))), 1)
        return counts[:, :-1]

    def terms(self, visitors: Visitors) -> tuple[np.ndarray, np.ndarray]:
        """Return the terms (visitors, places, terms), and scores that rule out staying put."""
        popular = self.moves.confidence[self.moves.context == 0]
        here, before = context_of(visitors.place), context_of(visitors.previous)
        both = np.where(visitors.previous < 0, -1, context_of(visitors.place, visitors.previous))
        follows = self._smoothed(self.moves, here, popular)
        is_previous = self.places == visitors.previous[:, None]
        terms = [
            np.log(np.broadcast_to(popular, follows.shape)),
            np.log(follows),
            np.log(self._smoothed(self.moves, both, follows) / follows),
            np.log(self._smoothed(self.pairs[EITHER_WAY], here, popular)),
            np.log(self._smoothed(self.pairs[SAME_OUTING], here, popular)),
            np.log(self._smoothed(self.pairs[SAME_OUTING], before, popular) / popular),
            is_previous,
            is_previous | (self._times_seen(visitors.history) > 0),
            np.log1p(self._times_seen(visitors.earlier)),
        ]
        return np.stack(terms, axis=-1), -1e3 * (self.places == visitors.place[:, None])

    def chances(self, visitors: Visitors) -> np.ndarray:
        """Return each visitor's chance of going next to each of `places`."""
        terms, offsets = self.terms(visitors)
        return softmax(terms @ self.weights + offsets)

    def tables(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Return the tables `pattern_moves` and `pattern_place_pairs`."""

        def table(counts: Shares) -> pd.DataFrame:
            codes = np.array([*divmod(counts.context, 2**32), counts.next_place + 1]) - 1
            named = {
                column: pd.Series(pd.Categorical.from_codes(places, self.names), dtype="str")
                for column, places in zip(_PLACE_COLUMNS, codes, strict=True)
            }
            return pd.DataFrame(counts._asdict() | named)

        moves = table(self.moves)
        popular = moves[moves["context"] == 0].set_index("next_place")["confidence"]
        moves["lift"] = moves["confidence"] / popular.reindex(moves["next_place"]).to_numpy()
        pairs = pd.concat(table(c).assign(relation=name) for name, c in self.pairs.items())
        return moves[PATTERN_MOVES.names].dropna(subset="lift"), pairs[PATTERN_PLACE_PAIRS.names]

    @classmethod
    def from_tables(
        cls, names: pd.Index, moves: pd.DataFrame, pairs: pd.DataFrame, weights: pd.Series
    ) -> "NextPlaceModel":
        """Rebuild a model from its `tables`, and from weights by term."""

        def shares(table: pd.DataFrame) -> Shares:
            named = table.reindex(columns=_PLACE_COLUMNS)
            place, previous, following = (names.get_indexer(named[column]) for column in named)
            counts = (table[column].to_numpy(float) for column in Shares._fields[2:])
            order = np.argsort(context := context_of(place, previous), kind="stable")
            return Shares(*(values[order] for values in (context, following, *counts)))

        related = {name: shares(pairs[pairs["relation"] == name]) for name in RELATIONS}
        return cls(names, shares(moves), related, weights.reindex(TERMS).to_numpy())
