"""When a source's rows last came, and how long a silence is usual for it."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date, timedelta
from functools import cached_property

import numpy as np

from stayrank.checks.findings import EVERY_CITY, LIMIT, Finding
from stayrank.checks.sources import CheckedSource

RECENT_DAYS = 60  # with events, whose gaps show the usual rhythm
STRAY_EVENTS, STRAY_SHARE = 3, 0.01
FAR_DAYS, FAR_SHARE = 180, 0.1  # beyond so long a silence, even this many are strays
LEAST_DAYS = 7  # with rows, from which a source other than the evidence is expected to go on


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


def judge_age(
    source: CheckedSource, daily: Mapping[date, int], as_of: date, max_age: int
) -> list[Finding]:
    """Find whether a source has stopped as a whole. One city's silence shows in its profile."""
    rhythm = Rhythm({day: count for day, count in daily.items() if day < as_of})
    least_days = 1 if source.is_evidence else LEAST_DAYS
    if source.kind == "irregularly" or len(rhythm.daily) < least_days:
        return []
    allowed, newest = rhythm.usual_silence(max_age), max(rhythm.daily)
    if (age := (as_of - newest).days) <= allowed:
        return []
    span = newest + timedelta(days=1), as_of
    where = source.name, EVERY_CITY
    return [Finding(*where, "age", source.day[0], *span, allowed, age, LIMIT, True)]
