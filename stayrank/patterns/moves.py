"""Learning where visitors go next, from their moves within an outing."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import sparse

from stayrank.patterns.held_out import METHODS, hit_rate_table, user_folds
from stayrank.patterns.log import codes_of, continues_outing
from stayrank.patterns.next_place import (
    EITHER_WAY,
    SAME_OUTING,
    USUAL_WEIGHTS,
    NextPlaceModel,
    Shares,
    Visitors,
    context_of,
    softmax,
)

MAX_PLACES = 500  # the most visited, which alone are suggested
MAX_CELLS = 500_000  # visitors × places, in scoring; the weights are fitted on a quarter
PAIRED_STOPS = 10
REMEMBERED_STOPS = 200
FOLDS = 10
RIDGE = 1.0


@dataclass(frozen=True)
class Stops:
    """A log's stays at one place, in order of user and time. A move is a stop that has a next.

    Attributes:
        place: Each stop's position in `names`.
        outing_start: The position of the first stop of its outing.
    """

    names: pd.Index
    user: np.ndarray
    place: np.ndarray
    outing_start: np.ndarray

    @classmethod
    def of(cls, log: pd.DataFrame) -> "Stops":
        """Find the stops. A log without times of day has no outings, and so no moves."""
        user, place = codes_of(log, "user"), codes_of(log, "place").astype(np.int32)
        continues = continues_outing(log) if {"time", "hour"} <= set(log) else place < 0
        is_new = ~continues | (np.diff(place, prepend=-1) != 0)
        starts = np.where(continues[is_new], 0, np.arange(is_new.sum()))
        names = log["place"].cat.categories
        return cls(names, user[is_new], place[is_new], np.maximum.accumulate(starts))

    @property
    def moves(self) -> np.ndarray:
        """The positions of the stops that another follows on the same outing."""
        return np.flatnonzero(np.diff(self.outing_start) == 0)

    @property
    def most_scored(self) -> int:
        """How many moves to score at once."""
        return MAX_CELLS // min(len(self.names), MAX_PLACES)

    def back(self, moves: np.ndarray, steps: int) -> np.ndarray:
        """Return the place so many stops earlier on the outing, or -1."""
        earlier = moves - steps
        return np.where(earlier >= self.outing_start[moves], self.place[earlier.clip(0)], -1)

    def visitors(self, moves: np.ndarray) -> Visitors:
        """Return what is known before each move."""

        def between(lows: np.ndarray, highs: np.ndarray) -> list[np.ndarray]:
            spans = zip(np.maximum(lows, highs - REMEMBERED_STOPS), highs, strict=True)
            return [self.place[low:high] for low, high in spans]

        starts, firsts = self.outing_start[moves], np.searchsorted(self.user, self.user[moves])
        seen = between(starts, moves), between(firsts, starts)
        return Visitors(self.place[moves], self.back(moves, 1), *seen)


def _shares(parts: list[tuple[np.ndarray, np.ndarray, np.ndarray]], min_users: int) -> Shares:
    """Count events, given as their contexts, next places and users, that `min_users` share."""
    context, place, user = (np.concatenate(arrays) for arrays in zip(*parts, strict=True))
    code, contexts = pd.factorize(context, sort=True)
    width, crowd = int(place.max(initial=0)) + 1, int(user.max(initial=0)) + 1
    keys, pair, rows = np.unique(code * width + place, return_inverse=True, return_counts=True)
    users = np.bincount(pd.unique(pair * crowd + user) // crowd, minlength=len(keys))
    own, following = divmod(keys, width)
    counts = (contexts[own], following, rows, users, rows / np.bincount(code)[own])
    return Shares(*(values[users >= min_users] for values in counts))


def _count(stops: Stops, moves: np.ndarray, min_users: int) -> NextPlaceModel:
    """Tabulate some moves, into a model with the usual weights."""
    user, place, following = stops.user[moves], stops.place[moves], stops.place[moves + 1]
    previous, linked = stops.back(moves, 1), []
    for steps in range(PAIRED_STOPS):
        other = stops.back(moves, steps)
        pair = (other >= 0) & (other != following)
        linked.append((context_of(other[pair]), following[pair], user[pair]))
        linked.append((context_of(following[pair]), other[pair], user[pair]))
    known = previous >= 0
    both = (context_of(place, previous)[known], following[known], user[known])
    counts = _shares([(np.zeros_like(moves), following, user), linked[0], both], min_users)
    popular = counts.next_place[np.lexsort((-counts.rows, counts.context))[:MAX_PLACES]]
    counts = Shares(*(values[np.isin(counts.next_place, popular)] for values in counts))
    pairs = {EITHER_WAY: _shares(linked[:2], min_users), SAME_OUTING: _shares(linked, min_users)}
    return NextPlaceModel(stops.names, counts, pairs, USUAL_WEIGHTS)


def fit_weights(samples: list[tuple[np.ndarray, np.ndarray, np.ndarray]]) -> np.ndarray:
    """Maximise Σ log P(chosen place) − ‖w − usual‖² / 2 by Newton's method, halving bad steps.

    Each sample has terms (moves, places, terms), offsets (moves, places) and the chosen places.
    """

    def expand(weights: np.ndarray) -> tuple[float, np.ndarray]:
        gap = weights - USUAL_WEIGHTS
        value, slope, curve = -RIDGE * gap @ gap / 2, -RIDGE * gap, RIDGE * np.eye(len(gap))
        for terms, offsets, chosen in samples:
            chances, rows = softmax(terms @ weights + offsets), np.arange(len(chosen))
            centred = terms - chances[:, None] @ terms
            value += np.log(chances[rows, chosen] + 1e-300).sum()
            slope += centred[rows, chosen].sum(axis=0)
            scaled = (centred * np.sqrt(chances)[..., None]).reshape(-1, len(gap))
            curve += scaled.T @ scaled
        return value, np.linalg.solve(curve, slope)

    weights, (value, step) = USUAL_WEIGHTS, expand(USUAL_WEIGHTS)
    while np.abs(step).max() > 0.01:
        tried, onward = expand(weights + step)
        if tried > value:
            weights, value, step = weights + step, tried, onward
        else:
            step = step / 2
    return weights


def learn_moves(stops: Stops, moves: np.ndarray, min_users: int) -> NextPlaceModel:
    """Count the moves, and weigh the terms on users who were left out of the counts."""
    samples = []
    for known, held in user_folds(stops.user[moves], FOLDS // 2, stops.most_scored // 4):
        model = _count(stops, moves[known], min_users)
        chosen = model.columns(stops.place[moves[held] + 1])
        if (chosen >= 0).any():
            visitors = stops.visitors(moves[held][chosen >= 0])
            samples.append((*model.terms(visitors), chosen[chosen >= 0]))
    return replace(_count(stops, moves, min_users), weights=fit_weights(samples))


def next_place_hit_rates(stops: Stops, min_users: int) -> pd.DataFrame:
    """Score the model on held-out users. The baselines may use moves that too few users share."""
    moves, scored, size = stops.moves, [], len(stops.names)
    for known, held in user_folds(stops.user[moves], FOLDS, stops.most_scored):
        old, new = moves[known], moves[held]
        model = learn_moves(stops, old, min_users)
        if not len(model.places):
            return hit_rate_table("next place", [])
        ends = (stops.place[old], stops.place[old + 1])
        counted = np.bincount(ends[1], minlength=size) / (len(old) + 1)
        places = np.union1d(np.argsort(-counted)[:MAX_PLACES], model.places)
        overall = np.broadcast_to(counted[places], (len(new), len(places)))
        after = sparse.csr_array((np.ones(len(old)), ends), (size, size))
        chances, columns = model.chances(stops.visitors(new)), model.columns(places)
        scores = (
            np.where(columns < 0, -1, chances[:, columns]),
            after[stops.place[new]][:, places].toarray() + overall,
            overall,
        )
        frame = pd.DataFrame({"user": stops.user[new]})
        for method, score in zip(METHODS, scores, strict=True):
            score = np.where(places == stops.place[new, None], -2, score)
            best = places[np.argsort(-score, axis=1, kind="stable")[:, :3]]
            hits = best == stops.place[new + 1, None]
            frame[method] = np.where(hits.any(axis=1), hits.argmax(axis=1), np.nan)
        scored.append(frame)
    return hit_rate_table("next place", scored)
