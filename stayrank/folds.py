"""Splitting rows into the folds of a cross-validation."""

import numpy as np


def deal_folds(
    labels: np.ndarray, groups: np.ndarray | None = None, folds: int = 5, seed: int = 0
) -> np.ndarray:
    """Return each row's fold. A group stays whole, and every class is spread over the folds.

    Unlike scikit-learn's splitters, it accepts classes that are smaller than the number of folds.
    """
    _, classes, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    group = np.arange(len(labels)) if groups is None else np.unique(groups, return_inverse=True)[1]
    rarest = np.full(group.max() + 1, np.inf)
    np.minimum.at(rarest, group, sizes[classes] + classes / len(sizes))
    order = np.lexsort([np.random.default_rng(seed).random(len(rarest)), rarest])
    return np.argsort(order)[group] % folds
