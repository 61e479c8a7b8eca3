"""Estimates with their 90% intervals, as three columns each."""

import numpy as np
import pandas as pd

from stayrank.model.tastes import REACH

ENDS = ("", "_low", "_high")


def interval(name: str, estimate: float, error: float, reach: float = REACH) -> dict[str, float]:
    """Name an estimate, and the ends that lie `reach` standard errors from it."""
    ends = estimate, estimate - reach * error, estimate + reach * error
    return {name + end: value for end, value in zip(ENDS, ends, strict=True)}


def ratio(name: str, top: np.ndarray, bottom: np.ndarray, groups: np.ndarray) -> dict[str, float]:
    """Give Σ top / Σ bottom, with a t interval that takes groups whole: visitors, or weeks."""
    from scipy import special  # which would slow the start of every command

    counts = bottom > 0
    top, bottom, groups = top[counts], bottom[counts], pd.factorize(groups[counts])[0]
    estimate, size = top.sum() / bottom.sum() if len(top) else np.nan, groups.max(initial=0) + 1
    if size == 1:
        return interval(name, estimate, np.nan)
    residuals = np.bincount(groups, top - estimate * bottom)
    error = np.linalg.norm(residuals) * np.sqrt(size / (size - 1)) / bottom.sum()
    return interval(name, estimate, error, special.stdtrit(size - 1, 0.95))
