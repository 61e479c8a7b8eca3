"""What a test shows when it is read every morning, and how long it has yet to run."""

from dataclasses import dataclass

import numpy as np
from scipy import special

BETTER, WORSE, LEVEL, UNDECIDED = "better", "worse", "level", "not yet"
FALSE_ALARMS = 0.05  # for one measure, however often and long it is read
MISSED = 0.1  # the share of tests whose interval lacks the true change
LIKELY_CHANGE = 0.15  # the boundary is lowest for changes of about this size, in logs
SMALLEST_CHANGE = 0.02  # an arm that is shown to be within this of the control is level
POWER, MAX_DAYS = 0.8, 365


@dataclass(frozen=True)
class Reading:
    """A change in logs, with its standard error. Both are NaN while events are too few.

    Attributes:
        comparisons: How many arms share the false alarms.
    """

    change: float
    error: float
    comparisons: int = 1

    def _boundary(self, error: np.ndarray | float) -> np.ndarray:
        """Give the standard errors that chance alone hardly ever reaches: Robbins' normal mixture.

        z² = (1 + 1/ρ)·(log(1 + ρ) − 2 log α), with ρ = (LIKELY_CHANGE / error)². Up to ρ = 1 it
        is held level, so that an arm which is plainly broken shows early.
        """
        rho = np.maximum((LIKELY_CHANGE / error) ** 2, 1)
        return np.sqrt(
            (1 + 1 / rho) * (np.log1p(rho) - 2 * np.log(FALSE_ALARMS / self.comparisons))
        )

    @property
    def interval(self) -> tuple[float, float]:
        """The 90% interval. It leaves zero only past the boundary, so it is longer on that side.

        It inverts tests that spend little of their 10% on an estimate too far from zero, and the
        rest on one too near. So it also holds for a reader who stops at the first difference.
        """
        far = float(self._boundary(self.error))
        near, size = -special.ndtri(MISSED - special.ndtr(-far)), abs(self.change)
        inner = size - far * self.error
        if inner <= 0:
            inner = min(size - near * self.error, 0)
        outer = size + near * self.error
        return (inner, outer) if self.change >= 0 else (-outer, 0 - inner)

    @property
    def verdict(self) -> str:
        reach = self._boundary(self.error) * self.error
        if abs(self.change) > reach:
            return BETTER if self.change > 0 else WORSE
        return LEVEL if abs(self.change) + reach < SMALLEST_CHANGE else UNDECIDED

    def days_needed(self, pace: float) -> int | None:
        """Count the days to a verdict, four times in five, if the true change is as estimated.

        Args:
            pace: The share of the evidence so far that each further day adds.

        Returns:
            None if it takes over a year, or cannot be told yet.
        """
        if self.verdict != UNDECIDED:
            return 0
        days = np.arange(1, MAX_DAYS + 1)
        errors = self.error / np.sqrt(1 + pace * days)
        luck = special.ndtri(POWER) * np.sqrt(1 - (errors / self.error) ** 2)
        size = max(abs(self.change), SMALLEST_CHANGE - abs(self.change))
        enough = days[size > (self._boundary(errors) + luck) * errors]
        return int(enough[0]) if len(enough) else None
