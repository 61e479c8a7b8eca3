"""Arithmetic on many lists at once, such as searches' offers or city-weeks' hotels."""

from functools import cached_property

import numpy as np

MAX_STEP, SMALL_STEP, MAX_STEPS = 0.5, 1e-6, 50


class Lists:
    """Rows that belong to lists. Arrays have an entry for each row unless they say otherwise.

    Attributes:
        of_row: Each row's list, counted from zero. A list's rows stand together.
    """

    def __init__(self, of_row: np.ndarray) -> None:
        self.of_row = of_row
        self.starts = np.flatnonzero(np.diff(of_row, prepend=-1))

    @cached_property
    def place(self) -> np.ndarray:
        """1 for a list's first row, and so on."""
        return np.arange(len(self.of_row)) - self.starts[self.of_row] + 1

    def total(self, values: np.ndarray) -> np.ndarray:
        """Give each list's sum."""
        return np.add.reduceat(values, self.starts, dtype=float)

    def centred(self, values: np.ndarray) -> np.ndarray:
        """Give each value, or each row of values, less its list's mean."""
        return values - (self.total(values).T / np.bincount(self.of_row)).T[self.of_row]

    def reordered(self, scores: np.ndarray, of_slot: np.ndarray) -> np.ndarray:
        """Give what each row gets when lists go by falling score, and slot i gives `of_slot[i]`.

        Rows that tie share their slots, so ids decide nothing.
        """
        order = np.lexsort((-scores, self.of_row))
        is_new = (scores[order] != np.roll(scores[order], 1)) | (self.place == 1)
        ties, given = np.cumsum(is_new) - 1, np.empty(len(order))
        given[order] = (np.bincount(ties, of_slot) / np.bincount(ties))[ties]
        return given

    def discounted_gain(self, scores: np.ndarray, gains: np.ndarray, depth: int) -> np.ndarray:
        """Give each list's DCG: the sum of gain / log2(1 + place) over its first places."""
        discounts = (self.place <= depth) / np.log2(1 + self.place)
        return self.total(gains * self.reordered(scores, discounts))

    def pull(self, utility: np.ndarray) -> np.ndarray:
        """Give each list's log Σ exp(utility)."""
        most = np.maximum.reduceat(utility, self.starts)
        return most + np.log(self.total(np.exp(utility - most[self.of_row])))

    def log_shares(self, utility: np.ndarray) -> np.ndarray:
        """Give the logarithm of each row's chance within its list."""
        return utility - self.pull(utility)[self.of_row]

    def fit(
        self, x: np.ndarray, chosen: np.ndarray, prior: np.ndarray, doubt: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Fit a conditional logit by Newton's method, and give its weights and their covariance.

        Args:
            x: Shape (rows, weights).
            chosen: How often each row was chosen.
            prior: The weights' mean before these choices; `doubt` is their standard deviation.
        """
        choices = self.total(chosen)[self.of_row]
        counts = choices > 0
        lists = Lists(np.unique(self.of_row[counts], return_inverse=True)[1])
        x, chosen, choices = x[counts], chosen[counts], choices[counts]
        weights, precision = np.array(prior, float), np.asarray(doubt, float) ** -2
        for _ in range(MAX_STEPS):
            shares = np.exp(lists.log_shares(x @ weights))
            about = x - lists.total(x * shares[:, None])[lists.of_row]
            covariance = np.linalg.inv(about.T * (shares * choices) @ about + np.diag(precision))
            step = covariance @ (chosen @ about - precision * (weights - prior))
            weights += step * MAX_STEP / max(np.abs(step).max(), MAX_STEP)
            if np.abs(step).max() < SMALL_STEP:
                break
        return weights, covariance
