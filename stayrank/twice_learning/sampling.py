"""Virtual respondents, for the ensemble to label.

By default each is a real respondent with half the answers from a similar one, 15% from anyone, and
numbers nudged.
"""

from collections.abc import Callable

import numpy as np

from stayrank.twice_learning.cases import Cases

NEIGHBOURS = 10
NEAR_SHARE = 0.5
FAR_SHARE = 0.15
JITTER = 0.3
MAX_CANDIDATES = 2000


def _nearest(cases: Cases, column: int, values: np.ndarray) -> np.ndarray:
    levels = cases.levels[column]
    codes = np.searchsorted((levels[1:] + levels[:-1]) / 2, values)
    return np.where(np.isnan(values), np.nan, codes)


def uniform(cases: Cases, inputs: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Draw every answer evenly from its range, whatever the others are, as the paper does."""
    codes = rng.integers(cases.sizes, size=(count, len(cases.sizes))).astype(float)
    for j, (question, levels) in enumerate(zip(cases.questions, cases.levels, strict=True)):
        if question.kind == "number":
            codes[:, j] = _nearest(cases, j, rng.uniform(levels[0], levels[-1], count))
    return codes


def marginal(cases: Cases, inputs: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Take every answer from a different real respondent."""
    donors = rng.choice(len(cases), (count, len(cases.sizes)), p=cases.weights / len(cases))
    return np.take_along_axis(cases.codes, donors, axis=0)


def neighbours(
    cases: Cases, inputs: np.ndarray, count: int, rng: np.random.Generator
) -> np.ndarray:
    """Copy respondents, with some answers from a similar one, a few from anyone, numbers nudged.

    Args:
        inputs: (inputs, rows). The space in which respondents are similar.
    """
    pool = rng.permutation(len(cases))[:MAX_CANDIDATES]
    points = inputs[:, pool]
    distances = (points**2).sum(axis=0) - 2 * points.T @ points
    k = min(NEIGHBOURS, len(pool) - 1)
    near = np.argpartition(distances, k, axis=1)[:, : k + 1]
    ends = cases.weights[pool].cumsum()  # each respondent is copied in proportion to their weight
    own = np.searchsorted(ends, (np.arange(count) + 0.5) * ends[-1] / count)
    partner = near[own, rng.integers(k + 1, size=count)]
    luck = rng.random((count, len(cases.sizes)))
    donors = pool[np.where(luck < NEAR_SHARE, partner[:, None], own[:, None])]
    codes = np.take_along_axis(cases.codes, donors, axis=0)
    codes = np.where(rng.random(luck.shape) < FAR_SHARE, marginal(cases, inputs, count, rng), codes)
    answers = cases.with_codes(codes).answers
    for j in np.flatnonzero(cases.is_ordered & (cases.sizes > 2)).tolist():
        known = cases.answers[~np.isnan(cases.answers[:, j]), j]
        if len(known):
            spread = np.subtract(*np.percentile(known, [84, 16])) / 2
            codes[:, j] = _nearest(cases, j, rng.normal(answers[:, j], JITTER * spread))
    return codes


SAMPLERS: dict[str, Callable[[Cases, np.ndarray, int, np.random.Generator], np.ndarray]] = {
    "neighbours": neighbours,
    "marginal": marginal,
    "uniform": uniform,
}
