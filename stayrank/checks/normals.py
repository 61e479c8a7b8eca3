"""What is normal for each figure in each city, as learned from its trusted days."""

import numpy as np

from stayrank.checks.measures import Figures

FADING = 0.9  # of the normal's weight, with each day that adds to it
DAY_WEIGHT, COUNT_MEMORY = 20, 200  # in events: the most for one day's level, the least for a rate
SWINGS, FINE_SWINGS = 4, 3  # a figure may move by this many times its usual move
FORMER_DAYS = 42  # after a real change, the former normal stays normal for this long


def mean(total: np.ndarray | float, count: np.ndarray) -> np.ndarray:
    return total / np.maximum(count, 1e-9)


class Normals:
    """Matrices of cities by figures.

    Attributes:
        weight: The events behind each `value`, faded by their age.
        accepted_until: The last day of an accepted change, up to which nothing is judged.
    """

    def __init__(self, cities: int, figures: Figures) -> None:
        self.figures, shape = figures, (cities, len(figures.names))
        self.value, self.weight, self._swing, self._spread, self._former = np.zeros((5, *shape))
        self.accepted_until, self._former_until = np.full((2, *shape), -1)
        self._by_weekday = np.full((7, *shape), np.nan)  # the last values, since an accepted change

    def accept(self, city: int, column: str, day: int, last_day: int) -> None:
        """Learn a column's figures anew from the days of an accepted change."""
        is_changed = self.figures.columns == column
        is_new = is_changed & (self.accepted_until[city] < day) & (self.weight[city] > 0)
        self._former[city, is_new] = self.value[city, is_new]
        self._former_until[city, is_new] = last_day + FORMER_DAYS
        self.weight[city, is_changed] = 0
        self._by_weekday[:, city, is_changed] = np.nan
        self.accepted_until[city, is_changed] = self.accepted_until[city, is_changed].clip(last_day)

    def bounds(self, cities: np.ndarray, day: int) -> tuple[np.ndarray, np.ndarray]:
        """Give the least and the most that are normal on a day.

        An accepted change may be one that comes every week. It stays normal for as long as it does.
        """
        value = self.value[cities]
        former = np.where(self._former_until[cities] >= day, self._former[cities], value)
        normals = value, former, self._by_weekday[day % 7, cities]
        return np.fmin.reduce(normals), np.fmax.reduce(normals)

    def keep(self, cities: np.ndarray, is_moving: np.ndarray, day: int) -> None:
        """Let figures that are on the move come back to today's normal without a fault."""
        is_new = is_moving & (self._former_until[cities] < day)
        self._former[cities] = np.where(is_new, self.value[cities], self._former[cities])
        is_kept = is_new | (is_moving & ~self.figures.is_fine)  # a second festival has its time too
        self._former_until[cities] = np.where(
            is_kept, day + FORMER_DAYS, self._former_until[cities]
        )

    def age(self, cities: np.ndarray, days: np.ndarray) -> None:
        """Fade the normals of fine figures by some days of silence, in which seasons move on.

        A former normal waits, since nothing can come back to it meanwhile.
        """
        self._former_until[cities] += days[:, None]
        self.weight[cities] *= np.where(self.figures.is_fine, FADING ** days[:, None], 1)

    def leeway(self, cities: np.ndarray) -> np.ndarray:
        """Give the limit that each figure's usual daily moves ask for."""
        return np.where(self.figures.is_fine, FINE_SWINGS, SWINGS) * np.sqrt(
            self._swing[cities].clip(0)
        )

    def units(self, cities: np.ndarray) -> np.ndarray:
        weight = (self.weight - 1).clip(0)  # one event shows no spread
        typical = mean((weight * self._spread).sum(axis=0), weight.sum(axis=0))
        return self.figures.units(self.value[cities], np.maximum(self._spread[cities], typical))

    def learn(self, cities: np.ndarray, sums: np.ndarray, units: np.ndarray, day: int) -> None:
        """Add trusted days. `sums` are as in a `Comparison`."""
        figures, normal, weight = self.figures, self.value[cities], self.weight[cities]
        values, expected, spreads = mean(sums[1:], sums[0])
        weekday, is_kept = self._by_weekday[day % 7], self.accepted_until[cities] >= 0
        weekday[cities] = np.where(is_kept & (sums[0] > 0), values, weekday[cities])
        added = np.where(figures.is_count, sums[0], np.minimum(sums[0], DAY_WEIGHT))
        least = np.minimum(weight, np.where(figures.is_count, COUNT_MEMORY, DAY_WEIGHT))
        total = np.where(added > 0, np.maximum(FADING * weight, least) + added, weight)
        share = mean(added, total)
        is_move = figures.may_swing & (self.accepted_until[cities] < day)
        moves = is_move * (values - expected) / units
        # A young city learns from festivals too, and one of them must not widen a limit for weeks.
        most = np.where(figures.is_fine, figures.limit(moves, self.leeway(cities)), np.inf)
        squares = np.minimum(np.abs(moves), most) ** 2
        # Chance stays in where a mere doubt sets days aside.
        is_net = is_move & ~figures.is_fine & ~figures.is_harmful & (sums[0] > 0)
        squares -= is_net * mean(figures.variance, sums[0])
        self._swing[cities] += np.minimum(share, 1 - FADING) * (squares - self._swing[cities])
        # A column that is constant within a search shows its spread only from day to day.
        spreads = spreads + (figures.is_mean & (weight > 0)) * (1 - share) * (values - normal) ** 2
        self._spread[cities] += share * (spreads - self._spread[cities])
        self.value[cities], self.weight[cities] = normal + share * (values - normal), total
