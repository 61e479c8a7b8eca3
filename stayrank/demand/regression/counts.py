"""Empirical Bayes for counts: a Poisson regression, and a gamma spread around it."""

import numpy as np
import scipy  # which loads `optimize`, slowly, only when it is used
from scipy import special

from stayrank.demand.regression.linear import group_sums

USUAL_STRENGTH, STRENGTH_DOUBT = 2.0, 0.7  # the median of a, and the spread of its logarithm
_STRENGTHS = np.geomspace(0.1, 50, 64)


def expected_counts(
    counts: np.ndarray,
    exposure: np.ndarray,
    x: np.ndarray,
    groups: np.ndarray,
    ridge: float = 1e-6,
) -> np.ndarray:
    """Fit E[count] = exposure · exp(group effect + x·b), and return the fit over exposure.

    Args:
        x: Shape (n, k). `ridge` penalises b on the scale of its standardised columns, as that
            many average observations would.
    """
    spread = x.std(axis=0)
    varies = spread > 1e-9 * (np.abs(x).max(axis=0, initial=0) + 1e-300)
    x = np.clip((x - x.mean(axis=0))[:, varies] / spread[varies], -6, 6)
    totals, penalty = group_sums(counts, groups), ridge * counts.mean()

    def rates(slopes: np.ndarray) -> np.ndarray:
        relative = np.exp(x @ slopes)
        level = (totals + 1e-9) / (group_sums(exposure * relative, groups) + 1e-300)
        return relative * level[groups]

    slopes = np.zeros(x.shape[1])
    for _ in range(100 if len(slopes) else 0):
        mean = rates(slopes) * exposure
        centre = group_sums(x * mean[:, None], groups) / (totals[:, None] + 1e-9)
        centred = x - centre[groups]
        hessian = centred.T @ (centred * mean[:, None]) + penalty * np.eye(len(slopes))
        step = np.linalg.solve(hessian, centred.T @ (counts - mean) - penalty * slopes)
        slopes += step / max(1, np.abs(x @ step).max() / 2)
        if np.abs(step).max() < 1e-12:
            break
    return rates(slopes)


def prior_strength(counts: np.ndarray, expected: np.ndarray) -> float:
    """Find the likeliest a, if each count is Poisson around its expectation times a Gamma(a, a)."""
    counts, expected = counts[expected > 0], expected[expected > 0]

    def slope(log_strength: float) -> float:
        a = np.exp(log_strength)
        gain = special.digamma(counts + a) - special.digamma(a) - np.log1p(expected / a)
        return float(np.sum(gain + (expected - counts) / (a + expected)))

    low, high = np.log(0.1), np.log(50)
    if slope(high) >= 0 or slope(low) <= 0:
        return float(np.exp(high if slope(high) >= 0 else low))
    return float(np.exp(scipy.optimize.brentq(slope, low, high)))


def cautious_strength(counts: np.ndarray, expected: np.ndarray) -> float:
    """Give one over the posterior mean of 1 / a, the variance that `prior_strength` estimates.

    Few counts often make a variance of nothing the likeliest, although they allow a large one.
    """
    counts, expected = counts[expected > 0], expected[expected > 0]
    a = _STRENGTHS[:, None]
    each = special.gammaln(counts + a) - special.gammaln(a) + a * np.log(a)
    log_posterior = (each - (counts + a) * np.log(a + expected)).sum(axis=1)
    log_posterior -= 0.5 * (np.log(_STRENGTHS / USUAL_STRENGTH) / STRENGTH_DOUBT) ** 2
    return float(1 / (special.softmax(log_posterior) @ (1 / _STRENGTHS)))
