"""C4.5's measure of a test: the gain ratio (Quinlan 1993, chapters 2 and 3; Quinlan 1996)."""

from typing import NamedTuple

import numpy as np

from stayrank.twice_learning.cases import Cases

TINY = 1e-9


class Splits(NamedTuple):
    """Each question's best test. Gain and ratio are 0 where it has no useful one."""

    gain: np.ndarray
    ratio: np.ndarray
    threshold: np.ndarray


def _x_log_x(weights: np.ndarray) -> np.ndarray:
    return weights * np.log2(np.maximum(weights, TINY))


def _information(counts: np.ndarray) -> np.ndarray:
    """Entropy in bits times weight, for counts of shape (classes, groups)."""
    return _x_log_x(counts.sum(axis=0)) - _x_log_x(counts).sum(axis=0)


def _tabulate(
    cases: Cases, rows: np.ndarray, labels: np.ndarray, weights: np.ndarray, n_classes: int
) -> tuple[np.ndarray, np.ndarray]:
    """The bins in use, and their (classes, bins) weights. Each question keeps its last bin."""
    bins, unanswered = cases.bins[rows], cases.starts[1:] - 1
    if cases.starts[-1] > 8 * bins.size:  # few rows of finely measured numbers
        used = np.union1d(bins, unanswered)
        bins = np.searchsorted(used, bins)
    else:
        used = np.arange(cases.starts[-1])
    cells = (bins + labels[:, None] * len(used)).ravel()
    counts = np.bincount(cells, weights.repeat(bins.shape[1]), n_classes * len(used))
    counts = counts.reshape(n_classes, -1)
    keep = counts.sum(axis=0) > 0
    keep[np.searchsorted(used, unanswered)] = True
    return used[keep], counts[:, keep]


def score_splits(
    cases: Cases,
    rows: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
    n_classes: int,
    min_cases: float,
) -> Splits:
    """Score every question on some weighted rows, whose labels are given.

    Gain is counted over the rows that answer, and scaled by their share. The rows that do not are
    one more branch in the split information. A threshold is charged log2 of the number tried.
    """
    used, counts = _tabulate(cases, rows, labels, weights, n_classes)
    owner, total = cases.owners[used], weights.sum()
    last = np.searchsorted(used, cases.starts[1:] - 1)
    first = np.concatenate([[0], last[:-1] + 1])
    counts[:, last] = 0
    size = counts.sum(axis=0)
    known = np.add.reduceat(counts, first, axis=1)
    answered = known.sum(axis=0)

    below = counts.cumsum(axis=1) - (known.cumsum(axis=1) - known)[:, owner]
    above, low = known[:, owner] - below, below.sum(axis=0)
    least = np.maximum(np.minimum(0.1 * answered / n_classes, 25), min_cases)[owner] - TINY
    allowed = (size > 0) & (low >= least) & (answered[owner] - low >= least)
    left = np.where(allowed, _information(below) + _information(above), np.inf)
    best = np.lexsort((left, owner))[first]
    tried = np.add.reduceat(allowed, first)

    ordered = cases.is_ordered
    branches = np.add.reduceat(size >= min_cases - TINY, first)
    remaining = np.where(
        ordered,
        left[best] + np.log2(np.maximum(tried, 1)),
        np.where(branches >= 2, np.add.reduceat(_information(counts), first), np.inf),
    )
    gain = _information(known) - remaining
    gain = np.where(gain > 1e-6, gain, 0)
    parts = np.where(
        ordered,
        _x_log_x(low[best]) + _x_log_x(answered - low[best]),
        np.add.reduceat(_x_log_x(size), first),
    )
    split = _x_log_x(total) - parts - _x_log_x(total - answered)
    return Splits(gain / total, gain / np.maximum(split, TINY), used[best] - cases.starts[:-1])


def gain_ratios(cases: Cases, labels: np.ndarray) -> np.ndarray:
    """Return each question's gain ratio, (H(class) − H(class | answer)) / H(answer)."""
    rows = np.arange(len(cases))
    return score_splits(cases, rows, labels, cases.weights, labels.max() + 1, 2).ratio
