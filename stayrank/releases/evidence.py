"""The dated events that a ranking was learned from: bookings, or searches."""

from dataclasses import dataclass
from datetime import date
from functools import cached_property

import numpy as np
import pandas as pd

RECENT_DAYS = 60  # with events, whose gaps show the usual rhythm
STRAY_EVENTS, STRAY_SHARE = 3, 0.01
FAR_DAYS, FAR_SHARE = 180, 0.1  # beyond so long a silence, even this many are strays


@dataclass(frozen=True)
class Evidence:
    """What a city's ranking was learned from.

    Attributes:
        dates: When each event known before the as-of date took place.
        event: The word for one, such as `booking` or `search`.
        needed: The fewest that make a ranking, if not so many for each hotel.
    """

    dates: pd.Series
    event: str = "booking"
    needed: int | None = None

    def __len__(self) -> int:
        return len(self.dates)

    @property
    def events(self) -> str:
        return self.event + ("es" if self.event.endswith("ch") else "s")

    @cached_property
    def daily(self) -> dict[date, int]:
        """The count on each day that has any, oldest first."""
        days, counts = np.unique(self.dates.to_numpy("datetime64[D]"), return_counts=True)
        return dict(zip(days.tolist(), counts.tolist(), strict=True))

    @cached_property
    def _gaps(self) -> np.ndarray:
        return np.diff([day.toordinal() for day in self.daily])

    def usual_silence(self, at_least: int) -> int:
        """The most days that may pass without an event.

        It is twice the longest recent gap, but at most four times their upper quartile, so that a
        few odd dates cannot raise it.
        """
        if not len(gaps := self._gaps[-RECENT_DAYS:]):
            return at_least
        return max(at_least, int(min(2 * gaps.max(), 4 * np.quantile(gaps, 0.75, method="lower"))))

    def newest(self, at_least: int) -> tuple[date, int]:
        """Give the last day of the steady flow of events, and the count of strays after it.

        Strays are a few events beyond an unusual silence, as a mistyped year or month leaves.
        """
        later = len(self) - np.cumsum([*self.daily.values()])[:-1]  # events after each gap
        is_few = later <= max(STRAY_EVENTS, STRAY_SHARE * len(self))
        is_stray = (self._gaps >= self.usual_silence(at_least)) & is_few
        is_stray = (is_stray | (self._gaps >= FAR_DAYS)) & (later <= FAR_SHARE * len(self))
        days = [*self.daily]
        if not is_stray.any():
            return days[-1], 0
        return days[is_stray.argmax()], int(later[is_stray.argmax()])
