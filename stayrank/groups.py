"""Averaging an array by groups that are numbered from zero."""

import numpy as np


def means_by(
    group: np.ndarray, values: np.ndarray, size: int = 0, weights: np.ndarray | None = None
) -> np.ndarray:
    """Give each group's mean, without the missing values. A group that has none gets NaN."""
    if (is_missing := np.isnan(values)).any():
        values = np.where(is_missing, 0, values)
        weights = ~is_missing if weights is None else weights * ~is_missing
    total = np.bincount(group, weights, size)
    sums = np.bincount(group, values if weights is None else values * weights, size)
    return sums / np.where(total > 0, total, np.nan)
