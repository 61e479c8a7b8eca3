"""An arm of a test against its control, among visitors who first came on the same day."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

CONTROL = 0
MIN_EVENTS = 5  # that each side should have if the arms are alike, before a change is given
PACE_DAYS = 7


@dataclass(frozen=True)
class Visitors:
    """Those who came while one arm ran, with the `arm`, `day` and `traits` of their first search.

    Attributes:
        day: Counted from the arm's first.
        inside: What they brought while in that one arm, shape (visitors, rewards). `outside` is
            what they brought in others.
        has_met: Whether they met that arm, and whether the control; shape (2, visitors).
        is_running: Whether that arm ran on the last day of the log.
    """

    arm: np.ndarray
    day: np.ndarray
    traits: Mapping[str, np.ndarray]
    inside: np.ndarray
    outside: np.ndarray
    has_met: np.ndarray
    is_running: bool


@dataclass(frozen=True)
class ArmSearches:
    """A test's searches, oldest first. Labels are numbers, and `earned` is (searches, rewards)."""

    visitor: np.ndarray
    day: np.ndarray
    arm: np.ndarray
    earned: np.ndarray
    traits: Mapping[str, np.ndarray]

    def visitors(self, arm: int) -> Visitors:
        """Sum up by visitor the searches from an arm's first day to its last."""
        first_day, last_day = self.day[self.arm == arm][[0, -1]]
        span = slice(*np.searchsorted(self.day, [first_day, last_day + 1]))
        _, firsts, who = np.unique(self.visitor[span], return_index=True, return_inverse=True)
        arms = self.arm[span]

        def summed(is_counted: np.ndarray) -> np.ndarray:
            return np.array([np.bincount(who, is_counted * own) for own in self.earned[span].T]).T

        return Visitors(
            arm=arms[firsts],
            day=self.day[span][firsts] - first_day,
            traits={name: labels[span][firsts] for name, labels in self.traits.items()},
            inside=summed(arms == arm).reshape(len(firsts), -1),
            outside=summed(arms != arm).reshape(len(firsts), -1),
            has_met=np.array([np.bincount(who, arms == one) > 0 for one in (arm, CONTROL)]),
            is_running=last_day == self.day[-1],
        )


class Comparison:
    """The visitors of an arm and of the control, on the days when both had new ones.

    With p the arm's share of a day's visitors, each of its own weighs 1 − p and each of the
    control's p. So both sides have the same mix of days, however the split or demand moves.

    Attributes:
        days: How many such days there are.
        crossed: The visitors who met both sides.
        pace: The share of the evidence so far that a further day adds, as in the last week.
    """

    def __init__(self, visitors: Visitors, arm: int) -> None:
        ours, theirs = (np.bincount(visitors.day, visitors.arm == one) for one in (arm, CONTROL))
        is_shared = (ours > 0) & (theirs > 0)
        self.used = used = is_shared[visitors.day] & np.isin(visitors.arm, [arm, CONTROL])
        self.is_arm, self.day = visitors.arm[used] == arm, visitors.day[used]
        self._inside, self._outside = visitors.inside[used], visitors.outside[used]
        self._sizes = (ours + theirs).clip(1)
        self.share = (ours / self._sizes)[self.day]
        self.contrast = self.is_arm - self.share
        self.days = int(is_shared.sum())
        self.crossed = int(visitors.has_met[:, used].all(axis=0).sum())
        evidence = (ours * theirs / self._sizes)[is_shared]
        self.pace = evidence[-PACE_DAYS:].mean() / evidence.sum() if self.days else 0

    def visitors(self, is_arm: bool) -> int:
        return int((self.is_arm == is_arm).sum())

    def within_day(self, values: np.ndarray) -> np.ndarray:
        """Give each value less its day's mean, scaled up for what that takes from its variance."""
        sizes = self._sizes[self.day]
        return (values - np.bincount(self.day, values)[self.day] / sizes) * (1 - 1 / sizes) ** -0.5

    def means(self, is_arm: bool) -> tuple[np.ndarray, np.ndarray]:
        """Give what a visitor of one side brought, and its standard error."""
        weights, earned = (
            np.abs(self.contrast) * (self.is_arm == is_arm),
            self._inside + self._outside,
        )
        weights /= weights.sum()
        means = weights @ earned
        return means, np.sqrt(weights**2 @ (earned - means) ** 2)

    def _change(self, inside: np.ndarray, outside: np.ndarray) -> tuple[float, float]:
        events = inside + outside > 0
        if min(events @ self.share, events @ (1 - self.share)) < MIN_EVENTS:
            return np.nan, np.nan
        gained, forgone = self.contrast @ inside, -self.contrast @ outside
        # A side that brought nothing is given half an event, whose logarithm has a variance of 2.
        weights = np.array([1 - self.share[events].mean(), self.share[events].mean()])
        halves, sides = weights * (inside + outside)[events].mean() / 2, np.array([gained, forgone])
        is_empty, (gained, forgone) = sides <= 0, np.where(sides <= 0, halves, sides)
        influence = self.contrast * self.within_day(inside / gained + outside / forgone)
        return np.log(gained / forgone), np.sqrt(influence @ influence + 2 * is_empty.sum())

    def changes(self) -> np.ndarray:
        """Give the log of what the arm brings over what the control does, and its standard error.

        The ratio is what the arm's visitors brought in it, beyond what the control's did, over what
        they forwent outside it. Where nobody meets both, that is the ratio of the `means`. Where
        some do, as after a ramp, their first arm serves as an instrument, and nothing is diluted.
        """
        sides = zip(self._inside.T, self._outside.T, strict=True)
        return np.array([self._change(*both) for both in sides]).reshape(-1, 2).T
