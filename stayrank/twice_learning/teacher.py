"""The class probabilities that rules are learned from: the networks', helped by random trees.

Networks miss sharp conjunctions of answers in a small survey, and trees miss sums of them.
"""

import numpy as np
from sklearn.tree import DecisionTreeClassifier

from stayrank.twice_learning.cases import Cases
from stayrank.twice_learning.ensemble import BLOCK_ROWS, Ensemble

TREES = 40
INPUT_SHARE = 0.33  # tried at each split
OWN_LABEL = 0.3
REAL_WEIGHT = 0.25  # at least, against the virtual rows' 1


def _forest(
    x: np.ndarray, labels: np.ndarray, weights: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Return a forest's probabilities for `x`, and out of bag for its labelled first rows."""
    n = len(labels)
    every = np.zeros((len(x), labels.max() + 1))
    out_of_bag = np.full((n, labels.max() + 1), 1e-9)
    for draw in rng.multinomial(min(n, 2 * BLOCK_ROWS), weights / weights.sum(), TREES):
        tree = DecisionTreeClassifier(max_features=INPUT_SHARE, random_state=rng.integers(2**31))
        bag = np.flatnonzero(draw)
        votes = tree.fit(x[bag], labels[bag], draw[bag], check_input=False).predict(x, False)
        every[np.arange(len(x)), votes] += 1 / TREES
        out_of_bag[np.arange(n), votes[:n]] += draw == 0
    return every, out_of_bag / out_of_bag.sum(axis=1, keepdims=True)


def teach(
    ensemble: Ensemble, real: Cases, labels: np.ndarray, enlarged: Cases, rng: np.random.Generator
) -> np.ndarray:
    """Return weighted probabilities (rows, classes) for `enlarged`, whose real rows come first.

    They are (1 − s) × the networks' + s × the forest's, where s minimises the out-of-bag squared
    error. A real row leans towards its own label, and is multiplied by its weight.
    """
    x = np.ascontiguousarray(ensemble.inputs(enlarged.answers).T)
    forest, out_of_bag = _forest(x, labels, real.weights, rng)
    n, truth = len(real), np.eye(labels.max() + 1)[labels]
    weights = real.weights * ensemble.out_of_bag.any(axis=1)
    miss, step = truth - ensemble.out_of_bag, out_of_bag - ensemble.out_of_bag
    share = np.clip((weights @ (miss * step)).sum() / ((weights @ step**2).sum() + 1e-9), 0, 1)
    beliefs = (1 - share) * ensemble.probabilities(enlarged.answers) + share * forest
    beliefs[:n] += OWN_LABEL * (truth - beliefs[:n])
    beliefs[:n] *= real.weights[:, None] * max(1, REAL_WEIGHT * (len(enlarged) - n) / n)
    return beliefs.astype(np.float32)
