"""How many of a city's hotels have prices far outside their own range, while the others do not.

That happens when one supplier's prices come in another currency.
"""

import numpy as np
import pandas as pd

from stayrank.checks.samples import LEAST_MATCHED, HotelMemory, middles

LEAP = np.log(2.5)  # by which few hotels' prices truly move beyond their own widest swing
LEAST_HOTELS = 3  # on a day, to tell one hotel's move from the city's
LEAST_MOVES, LEAST_DAYS = 2, 8  # of a hotel and of its city, to know its swing
RECENT_DAYS = 14  # for which a hotel counts after it was seen, and a lone leap is remembered


def _beyond_one(leapt: np.ndarray, hotels: np.ndarray) -> np.ndarray:
    """Give a share of hotels without the first that leapt, as one may truly change."""
    return (leapt - 1).clip(0) / hotels.clip(LEAST_MATCHED)


def rewritten_share(
    city: np.ndarray, hashes: np.ndarray, moves: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Give the share of its city's hotels that leapt between two readings, and each cell's pairs.

    Args:
        hashes: A matrix of cells by sampled hotels. `moves` has the changes in their log prices.
    """
    cell, slot = np.nonzero(~np.isnan(moves))
    own = pd.Series(moves[cell, slot]).groupby([city[cell], hashes[cell, slot]]).median()
    of_city, size = own.index.get_level_values(0), city.max() + 1
    is_far = (own - own.groupby(of_city).transform("median")).abs() > LEAP
    share = _beyond_one(np.bincount(of_city, is_far, size), np.bincount(of_city, None, size))
    return share[city], np.bincount(cell, minlength=len(city))


class Leaps:
    """Follows the prices of a `HotelMemory` through the days.

    A day's bookings show few of a city's hotels. So a hotel that has leapt counts until it is seen
    back in its range. One that sells both dormitories and suites has a wide range, and never leaps.
    """

    def __init__(self, memory: HotelMemory) -> None:
        self.memory, hotels = memory, len(memory.is_known)
        self._widest, self._moves = np.zeros((2, hotels))  # on trusted days
        self._seen_on, self._leapt_on = np.full((2, hotels), -np.inf)
        self._former = np.full(hotels, np.nan)  # the usual price of each hotel that has leapt
        self._common, self._days = np.zeros((2, len(memory.reach)))  # a city's last move, and count

    def _own_and_common(
        self, cells: np.ndarray, moves: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Give how far each hotel's move is from its city's, and that move, as a column.

        It is the median of the hotels that have not leapt, with two votes for the last one.
        """
        last = self._common[self.memory.group[cells], None]
        typical = np.where(np.isnan(self._former[self.memory.hotel[cells]]), moves, np.nan)
        votes = np.hstack([typical, last, last])
        is_enough = (~np.isnan(moves)).sum(axis=1, keepdims=True) >= LEAST_HOTELS
        common = np.where(is_enough, middles(votes, ~np.isnan(votes)), np.nan)
        return np.abs(moves - common), common

    def _in_cities(self, cities: np.ndarray) -> np.ndarray:
        return np.isin(self.memory.group_of, cities, kind="table")

    def leapt_share(self, cells: np.ndarray, day: int) -> tuple[np.ndarray, np.ndarray]:
        """Add a day. Give the share of each city's recent hotels that have leapt, and its pairs."""
        memory, hotel, cities = self.memory, self.memory.hotel[cells], self.memory.group[cells]
        prices, usual = memory.pairs(cells, "price")
        had_leapt = ~np.isnan(self._former[hotel])
        usual = np.where(had_leapt, self._former[hotel], usual)
        own, _ = self._own_and_common(cells, prices - usual)
        is_seen = ~np.isnan(own) & (self._moves[hotel] >= LEAST_MOVES)
        is_seen &= self._days[cities, None] >= LEAST_DAYS
        is_far = is_seen & (own > LEAP + self._widest[hotel] * ~had_leapt)

        # A hotel that comes back shows a mend, or that the leaps were only of some nights or rooms.
        has_returned = (is_seen & had_leapt & ~is_far).any(axis=1)
        self._former[self._in_cities(cities[has_returned])] = np.nan
        self._former[hotel[is_far]] = usual[is_far]
        self._seen_on[hotel[is_seen]], self._leapt_on[hotel[is_far & ~had_leapt]] = day, day

        is_recent, size = day - self._seen_on < RECENT_DAYS, len(memory.reach)
        recent = np.bincount(memory.group_of, is_recent, size)
        leapt = np.bincount(memory.group_of, is_recent & ~np.isnan(self._former), size)
        return _beyond_one(leapt, recent)[cities], (~np.isnan(own)).sum(axis=1)

    def learn(self, cells: np.ndarray, day: int) -> None:
        """Add trusted cells, before the memory learns from them."""
        prices, usual = self.memory.pairs(cells, "price")
        hotel, cities = self.memory.hotel[cells], self.memory.group[cells]
        own, common = self._own_and_common(cells, prices - usual)
        self._common[cities] = np.where(np.isnan(common[:, 0]), self._common[cities], common[:, 0])
        self._days[cities] += ~np.isnan(common[:, 0])
        self._widest[hotel] = np.fmax(self._widest[hotel], own)
        self._moves[hotel] += ~np.isnan(own)
        is_old = day - self._leapt_on >= RECENT_DAYS
        self._former[is_old & self._in_cities(cities)] = np.nan
