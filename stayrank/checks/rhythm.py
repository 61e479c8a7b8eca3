"""When a source's rows last came, and how long a silence is usual for it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from functools import cached_property
from statistics import median_low

import numpy as np

from stayrank.checks.findings import EVERY_CITY, LIMIT, Finding
from stayrank.checks.sources import CheckedSource
from stayrank.checks.traffic import SMALL

RECENT_DAYS = 60  # with events, whose gaps show the usual rhythm
STRAY_EVENTS, STRAY_SHARE = 3, 0.01
FAR_DAYS, FAR_SHARE = 180, 0.1  # beyond so long a silence, even this many are strays
LEAST_DAYS = 7  # with rows, from which a source other than the evidence is expected to go on
MOST_QUIET_DAYS = 28  # that a trickle of searches or bookings can excuse
LEAST_NIGHTS = 14  # of runs, that show how promptly a source is delivered


@dataclass(frozen=True)
class Rhythm:
    """The count of events on each day that has any, in all cities together and oldest first."""

    daily: Mapping[date, int]

    @cached_property
    def _gaps(self) -> np.ndarray:
        return np.diff([day.toordinal() for day in self.daily])

    def usual_silence(self, at_least: int) -> int:
        """Give the most days that may pass without an event.

        It is twice the longest recent gap, but at most four times their upper quartile. Longer
        gaps are left out, so that a few odd dates cannot raise it.
        """
        if not len(gaps := self._gaps[-RECENT_DAYS:]):
            return at_least
        most = 4 * np.quantile(gaps, 0.75, method="lower")
        return max(at_least, int(min(2 * gaps[gaps <= most].max(), most)))

    def silence_by_chance(self) -> int:
        """Give the days in which the last week's pace would bring too few events to miss."""
        since = max(self.daily) - timedelta(days=7)
        pace = sum(count for day, count in self.daily.items() if day > since) / 7
        return min(int(SMALL / pace), MOST_QUIET_DAYS)

    def newest(self, at_least: int) -> tuple[date, int]:
        """Give the last day of the steady flow of events, and the count of strays after it.

        Strays are a few events beyond an unusual silence, as a mistyped year or month leaves.
        """
        total = sum(self.daily.values())
        later = total - np.cumsum([*self.daily.values()])[:-1]  # events after each gap
        is_few = later <= max(STRAY_EVENTS, STRAY_SHARE * total)
        is_stray = (self._gaps >= self.usual_silence(at_least)) & is_few
        is_stray = (is_stray | (self._gaps >= FAR_DAYS)) & (later <= FAR_SHARE * total)
        days = [*self.daily]
        if not is_stray.any():
            return days[-1], 0
        return days[is_stray.argmax()], int(later[is_stray.argmax()])


def age_on(daily: Mapping[date, int], as_of: date) -> int | None:
    """Give the age of a source's newest rows from before a date, if it has any."""
    return min(((as_of - day).days for day in daily if day < as_of), default=None)


def allowed_age(max_age: int, earlier_ages: Sequence[int]) -> int:
    """Give the age that a source's newest rows may have. A prompt source gets half of `max_age`.

    Args:
        earlier_ages: Those that they had in recent nightly runs.
    """
    if len(earlier_ages) < LEAST_NIGHTS:
        return max_age
    return min(max_age, median_low(earlier_ages) + (max_age - 1) // 2)


def judge_age(
    source: CheckedSource, daily: Mapping[date, int], as_of: date, max_age: int
) -> list[Finding]:
    """Find whether a source has stopped as a whole. One city's silence shows in its profile."""
    rhythm = Rhythm({day: count for day, count in daily.items() if day < as_of})
    least_days = 1 if source.is_evidence else LEAST_DAYS
    if source.kind == "irregularly" or len(rhythm.daily) < least_days:
        return []
    allowed, newest = rhythm.usual_silence(max_age), max(rhythm.daily)
    if source.is_evidence:
        allowed = max(allowed, rhythm.silence_by_chance())
    if (age := (as_of - newest).days) <= allowed:
        return []
    span = newest + timedelta(days=1), as_of
    where = source.name, EVERY_CITY
    return [Finding(*where, "age", source.day[0], *span, allowed, age, LIMIT, True)]
