"""How many searches, bookings or listed hotels each city should have on a day."""

import numpy as np

SMALL = 15  # events a day, below which a city's count fails nothing
LEAST_DAYS = 3
LEARNING = 0.1
PEAK_FADING = 0.97  # a day
MOST_EXCUSED = 0.3  # the least share of its count to which other cities' same day can bring a city
DAY_SWING = 0.15  # the standard deviation of a day's log count, however large the city
WHOLE_DAY = 0.7  # of their usual count, at which cities show that the newest day is all there


class Traffic:
    """Each city's usual count, learned from its trusted days.

    The mean is one of logarithms, so a festival barely moves it, and a city whose rows come in
    batches counts as small.
    """

    def __init__(self, cities: int, has_weekdays: bool) -> None:
        self.has_weekdays = has_weekdays
        self._mean, self._days, self._peak = np.zeros((3, cities))
        self._weekdays = np.full((7, cities), np.nan)

    @property
    def usual(self) -> np.ndarray:
        return np.expm1(self._mean)

    def expect(
        self, day: int, counts: np.ndarray, is_whole: bool
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Tell which cities' counts can be judged, and give the least and the most that are normal.

        Args:
            is_whole: False for a day that the export may have cut short.
        """
        usual = self.usual
        weekday = self._weekdays[day % 7] if self.has_weekdays else usual
        least = np.minimum(usual, weekday)  # NaN until that weekday has been seen
        is_judged = (least >= SMALL) & (self._days >= LEAST_DAYS)
        least = np.nan_to_num(least)
        ratios = counts[is_judged] / least[is_judged]
        common = np.quantile(ratios, 0.5, method="higher") if len(ratios) else 0
        if not is_whole and common < WHOLE_DAY:
            least = np.minimum(least, counts)
            is_judged &= counts > least
        elif len(ratios) > 1 and self.has_weekdays:
            least *= np.clip(common, MOST_EXCUSED, 1)
        return is_judged, least, np.maximum(usual, self._peak)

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
        self._mean += share * (np.log1p(counts) - self._mean)
        self._peak = np.where(is_trusted, np.maximum(PEAK_FADING * self._peak, counts), self._peak)
        before = self._weekdays[day % 7]
        learned = np.where(np.isnan(before), counts, np.sqrt(before * counts + 1))
        self._weekdays[day % 7] = np.where(is_trusted, learned, before)

    def restart(self, city: int, count: float) -> None:
        """Take a count as a city's usual one. Its former peak stays normal for a while."""
        self._weekdays[:, city] *= count / max(self.usual[city], 1)
        self._mean[city], self._peak[city] = np.log1p(count), max(self._peak[city], count)
