"""90% intervals for a hotel's standing in its market.

They use no random draws, so row order, ids and currency cannot change them.
"""

from statistics import NormalDist

import numpy as np

from stayrank.model.tastes import REACH

_POINTS = 60
_QUANTILES = np.array([NormalDist().inv_cdf((n + 0.5) / _POINTS) for n in range(_POINTS)])


def variance_from(gradient: np.ndarray, covariance: np.ndarray) -> np.ndarray:
    """Each row's variance g'Σg, by the delta method. Shapes (hotels, k) and (k, k)."""
    return ((gradient @ covariance) * gradient).sum(axis=1).clip(0)


def median_weights(advantage: np.ndarray, error: np.ndarray) -> np.ndarray:
    """Each hotel's chance of being the true median one: w ∝ φ(advantage / error) / error."""
    log_density = -0.5 * (advantage / error) ** 2 - np.log(error)
    density = np.exp(log_density - log_density.max())
    return density / density.sum()


def variance_about_median(own: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The variance of each hotel's distance from the median: v_j·(1 − 2w_j) + Σ_k w_k²·v_k."""
    return (own * (1 - 2 * weights) + weights**2 @ own).clip(0)


def rank_interval(utility: np.ndarray, error: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Best and worst rank: one plus the rivals expected above each end of a hotel's interval."""
    points = np.sort((utility[:, None] + error[:, None] * _QUANTILES).ravel())

    def rank_at(reach: float) -> np.ndarray:
        above = len(points) - np.searchsorted(points, utility + reach * error)
        rivals = above - np.count_nonzero(reach < _QUANTILES)
        return 1 + (rivals + _POINTS // 2) // _POINTS

    return rank_at(REACH), rank_at(-REACH)
