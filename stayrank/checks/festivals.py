"""Which moves of a source's prices are real.

A festival shows in a city's demand and in all of its sources, and a broken export in one source.
So prices may move as far as demand does, or as far as another source's prices do.
"""

from typing import NamedTuple

import numpy as np

from stayrank.checks.measures import LEVEL, PRICE, Figures
from stayrank.checks.normals import Normals, mean

SIGN_ERRORS = 2  # standard errors, beyond which a move in demand or prices bears out another
GRACE_DAYS = 3  # for which a move stays borne out, since a witness may miss a day


class Witnesses(NamedTuple):
    """How far a day moves each source, as logarithms. Its matrices are of sources by cities.

    Attributes:
        prices: Of the other sources. They bear out only a fine figure, since a wrong unit may well
            be in every source.
    """

    demand: np.ndarray
    prices: np.ndarray


def price_moves(
    figures: Figures, normals: Normals, cities: np.ndarray, events: np.ndarray, values: np.ndarray
) -> np.ndarray:
    """Give how far the same hotels' prices have clearly moved, or else the median price.

    The median also follows which nights and hotels are sold. So it must move further, and then
    bears out a standard error more than it shows.
    """
    level, median = figures.place[LEVEL], figures.place[PRICE]
    moves = values - normals.value[cities]
    doubt = mean(1.0, events) + mean(1.0, normals.weight[cities])
    errors = np.sign(moves) * np.sqrt(figures.variance * doubt)
    beyond_chance = np.abs(moves) - SIGN_ERRORS * np.abs(errors)
    is_clear = [
        beyond_chance[:, level] > figures.up[level] / 2,
        (beyond_chance[:, median] > figures.up[level]) & (events[:, level] == 0),
    ]
    return np.select(is_clear, [moves[:, level], (moves + errors)[:, median]])


class Festivals:
    """The last move of one source's prices that was borne out in each city.

    Args:
        most: The largest move that can be, as a logarithm.
    """

    def __init__(self, figures: Figures, normals: Normals, most: float) -> None:
        self.figures, self.normals, self.most = figures, normals, most
        self._moves, self._days = np.zeros(normals.value.shape), np.zeros(len(normals.value), int)

    def allow(
        self,
        day: int,
        cities: np.ndarray,
        moves: np.ndarray,
        run_lengths: np.ndarray,
        witnesses: Witnesses,
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Give how far each figure may fall and rise today, and whether it is amid a real move.

        Args:
            moves: The day's values less their normals, or zero where either is missing.
            run_lengths: For how many days each figure has been off.
        """
        figures, (demand, prices) = self.figures, witnesses
        # What moves today explains no earlier step, but for one in the midst of a real change.
        is_amid = (day - self._days[cities] <= GRACE_DAYS)[:, None]
        is_level = figures.is_price & figures.is_fine & (run_lengths <= (GRACE_DAYS - 1) * is_amid)
        follows_demand = is_level | (figures.is_price & ~figures.is_fine)
        shown = np.r_[demand[:, cities, None] * follows_demand, prices[:, cities, None] * is_level]
        fall, rise = shown.min(axis=0).clip(-self.most, 0), shown.max(axis=0).clip(0, self.most)
        lately = self._moves[cities] * is_level * is_amid

        # A move that is borne out is as good as accepted, so the way back is no fault either.
        borne = moves.clip(fall, rise)
        is_borne_out = np.abs(borne) > figures.limit(borne) / 2
        # Nor is the end of a rise that a fine figure learned from, before it could be judged.
        self.normals.keep(cities, is_borne_out | (figures.is_fine & (moves > figures.up)), day)
        has_moved = is_borne_out.any(axis=1)
        self._days[cities[has_moved]] = day
        self._moves[cities[has_moved]] = (borne * is_borne_out)[has_moved]
        return np.minimum(fall, lately), np.maximum(rise, lately), is_borne_out | (lately != 0)
