"""A conditional logit with no priors, to hold the fit's kernel against other programs."""

from dataclasses import dataclass

import numpy as np

from stayrank.searches.logit import Sums, accumulate

WARM_UP_SEARCHES = 4_000
MAX_STEPS = 50


@dataclass(frozen=True)
class Logit:
    """A plain fit. `passes` counts the steps that read every row."""

    weights: np.ndarray
    covariance: np.ndarray
    passes: int


def fit_logit(x: np.ndarray, chosen: np.ndarray, starts: np.ndarray) -> Logit:
    """Maximise log L by Newton's method, starting from the fit to a sample of the searches."""
    x, chosen = np.ascontiguousarray(x, float), np.asarray(chosen, np.float32)
    beta = np.zeros(x.shape[1])
    if len(starts) > 4 * WARM_UP_SEARCHES:
        few = starts[: WARM_UP_SEARCHES + 1]
        beta = fit_logit(x[: few[-1]], chosen[: few[-1]], few).weights
    for passes in range(1, MAX_STEPS + 1):
        sums = Sums.zeros(len(beta))
        accumulate(x, chosen, starts, beta, np.empty(0, np.int32), np.empty(0), sums)
        covariance = np.linalg.inv(sums.information)
        step = covariance @ sums.gradient
        beta = beta + step
        # Within a tenth of a standard error, one more step is exact to about the square of that.
        if step @ sums.gradient < min(1e-2, 1e-7 * len(starts)):
            return Logit(beta, covariance, passes)
    raise ArithmeticError(f"The weights did not settle in {MAX_STEPS} steps.")
