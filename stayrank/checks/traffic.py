"""How many searches, bookings or listed hotels each city should have on a day."""

from typing import NamedTuple

import numpy as np

SMALL, TINY = 15, 2  # events a day, below which a city's count shows nothing alone, and at all
LEAST_DAYS = 3
LEARNING = np.array([[0.1], [0.25], [0.02]])  # of the usual count, the latest and the long run's
PEAK_FADING = 0.97  # a day
MOST_CITIES = 0.7  # the share of them that shows what the whole source does
HOLIDAY_DAYS = 4  # in a row, for which most cities may be quiet
HOLIDAY_SHARE, LASTING_SHARE = 0.075, 0.4  # of their counts, that they keep then and for longer
DAY_SWING = 0.15  # the standard deviation of a day's log count, however large the city
WHOLE_DAY = 0.7  # of their usual count, at which cities show that a day is all there


class Counts(NamedTuple):
    """The least and the most that are normal in each city on a day.

    Attributes:
        is_judged: Whose counts can show a fault. One that `is_small` does so only in a lull.
        is_lull: Whether most cities are quiet together. That passes for a holiday, unless the
            source `has_fallen` too far or for too long.
    """

    least: np.ndarray
    most: np.ndarray
    is_judged: np.ndarray
    is_small: np.ndarray
    is_lull: bool
    has_fallen: bool


class Traffic:
    """Each city's usual count, learned from its trusted days.

    The mean is one of logarithms, so a festival barely moves it, and a city whose rows come in
    batches counts as small.
    """

    def __init__(self, cities: int, is_evidence: bool) -> None:
        self.is_evidence = is_evidence
        self._means = np.zeros((len(LEARNING), cities))
        self._days, self._peak = np.zeros((2, cities))
        self._weekdays = np.full((7, cities), np.nan)
        self._lull: list[float] = []  # the share of the usual count on each of its days

    @property
    def usual(self) -> np.ndarray:
        return np.expm1(self._means[0])

    def _follow_lull(self, counts: np.ndarray, least: np.ndarray) -> tuple[bool, bool]:
        """Add a day to a lull or end it. No large city has more say than one that is just large."""
        says, shares = np.minimum(least, SMALL), (counts / least).clip(max=1)
        if not self.is_evidence or len(says) < 2 or says.sum() < SMALL:
            self._lull = []
            return False, False
        share = says @ shares / says.sum()
        begins = says @ (shares < WHOLE_DAY) > MOST_CITIES * says.sum()
        self._lull = [*self._lull, share] if share < WHOLE_DAY and (self._lull or begins) else []
        if not self._lull:
            return False, False
        is_short = len(self._lull) <= HOLIDAY_DAYS
        has_fallen = bool(np.mean(self._lull) < (HOLIDAY_SHARE if is_short else LASTING_SHARE))
        return is_short or has_fallen, has_fallen

    def expect(self, day: int, counts: np.ndarray, is_whole: bool) -> Counts:
        """Give what is normal on the next day. It `is_whole` unless the export may have cut it."""
        usual = self.usual
        weekday = self._weekdays[day % 7] if self.is_evidence else usual
        least = np.nan_to_num(np.minimum(usual, weekday))  # zero until that weekday has been seen
        long_run = np.expm1(self._means[-1])  # a boom makes no city large, and its end is no lull
        is_judged = (least >= TINY) & (self._days >= LEAST_DAYS)
        is_small = np.minimum(least, long_run) < SMALL
        ratios = counts[is_judged & ~is_small] / least[is_judged & ~is_small]
        common = np.quantile(ratios, 0.5, method="higher") if len(ratios) else 0
        if not is_whole and common < WHOLE_DAY:
            least = np.minimum(least, counts)
            is_judged &= counts > least
        lull = self._follow_lull(counts[is_judged], np.minimum(least, long_run)[is_judged])
        if self.is_evidence:  # a city may fall back after a boom, or wind down with its season
            least = np.minimum(least, np.expm1(self._means.min(axis=0)))
        return Counts(least, np.maximum(usual, self._peak), is_judged, is_small, *lull)

    def surge(self, day: int, counts: np.ndarray, errors: float) -> np.ndarray:
        """Give the log of each count over its usual one, less its weekday's and chance's part."""
        both = self.usual, self._weekdays[day % 7]
        usual = counts.clip(np.fmin(*both), np.fmax(*both))
        surge = (np.log1p(counts) - np.log1p(usual)) * (self._days > 0)
        chance = errors * np.sqrt(DAY_SWING**2 + 1 / (1 + (counts + usual) / 2))
        return surge - surge.clip(-chance, chance)

    def learn(self, day: int, counts: np.ndarray, is_trusted: np.ndarray) -> None:
        is_trusted = is_trusted & ((self._days > 0) | (counts > 0))
        self._days += is_trusted
        share = is_trusted * np.maximum(LEARNING, 1 / self._days.clip(1))
        self._means += share * (np.log1p(counts) - self._means)
        self._peak = np.where(is_trusted, np.maximum(PEAK_FADING * self._peak, counts), self._peak)
        before = self._weekdays[day % 7]
        learned = np.where(np.isnan(before), counts, np.sqrt(before * counts + 1))
        self._weekdays[day % 7] = np.where(is_trusted, learned, before)

    def restart(self, city: int, count: float) -> None:
        """Take a count as a city's usual one. Its former peak stays normal for a while."""
        self._weekdays[:, city] *= count / max(self.usual[city], 1)
        self._means[:-1, city], self._peak[city] = np.log1p(count), max(self._peak[city], count)
