"""How well scores foretell choices that the model behind them has not seen."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

MAX_STEP, SMALL_STEP, MAX_STEPS = 0.5, 1e-6, 50


@dataclass(frozen=True)
class ChoiceSets:
    """Options that were chosen among, such as a search's offers. Arrays have an entry for each.

    Attributes:
        number: Its set, counted from zero. A set's options stand together.
        chosen: How often it was chosen.
    """

    number: np.ndarray
    chosen: np.ndarray

    @cached_property
    def starts(self) -> np.ndarray:
        """Each set's first option."""
        return np.flatnonzero(np.diff(self.number, prepend=-1))

    @cached_property
    def choices(self) -> np.ndarray:
        """The choices made in each option's set."""
        return np.bincount(self.number, self.chosen)[self.number]

    def pull(self, utility: np.ndarray) -> np.ndarray:
        """Give each set's log Σ exp(utility)."""
        most = np.maximum.reduceat(utility, self.starts)
        return most + np.log(np.add.reduceat(np.exp(utility - most[self.number]), self.starts))

    def log_shares(self, utility: np.ndarray) -> np.ndarray:
        """Give the logarithm of each option's chance within its set."""
        return utility - self.pull(utility)[self.number]

    def fit(
        self, x: np.ndarray, prior: np.ndarray, doubt: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Fit a conditional logit by Newton's method, and give its weights and their covariance.

        Args:
            x: Shape (options, weights).
            prior: The weights' mean before these choices; `doubt` is their standard deviation.
        """
        counts = self.choices > 0
        sets = ChoiceSets(
            np.unique(self.number[counts], return_inverse=True)[1], self.chosen[counts]
        )
        x, weights, precision = x[counts], np.array(prior, float), np.asarray(doubt, float) ** -2
        for _ in range(MAX_STEPS):
            shares = np.exp(sets.log_shares(x @ weights))
            about = x - np.add.reduceat(x * shares[:, None], sets.starts)[sets.number]
            covariance = np.linalg.inv(
                about.T * (shares * sets.choices) @ about + np.diag(precision)
            )
            step = covariance @ (sets.chosen @ about - precision * (weights - prior))
            weights += step * MAX_STEP / max(np.abs(step).max(), MAX_STEP)
            if np.abs(step).max() < SMALL_STEP:
                break
        return weights, covariance
