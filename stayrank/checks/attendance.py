"""How many of a city's regular hotels have stopped appearing, or being clicked or booked.

That happens when one supplier's feed ends, or its tracking does.
"""

import numpy as np
import pandas as pd

from stayrank.checks.measures import GONE, UNCHOSEN, outcome_rates
from stayrank.checks.normals import mean
from stayrank.checks.samples import CHOSEN, IDS, HotelMemory

FADING = 0.97  # of a hotel's record, with each trusted day
REGULAR = 0.4  # the share of days that show a regular hotel, at least
LEAST_MISSED = 3  # hotels, since fewer may well have closed
BY_CHANCE = 0.15  # an absence that is less likely than this counts


class Attendance:
    """Follows the sampled hotels of a `HotelMemory` through the days.

    Args:
        counts: Each cell's events. A day with fewer than usual shows fewer hotels.
    """

    def __init__(self, memory: HotelMemory, counts: np.ndarray) -> None:
        self.memory, self.counts = memory, counts
        self._shown, self._days = np.zeros((2, len(memory.is_known)))
        self._usual = np.zeros((2, len(memory.reach)))  # by city, its events and its days
        self._chance = np.ones(len(memory.is_known))  # of each hotel's absence since it was shown

    def _watched(self, cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """List the hotels that the cells' samples could hold, and tell which of them they do."""
        is_shown = np.zeros(len(self._days), bool)
        is_shown[self.memory.hotel[cells]] = True
        return (hotels := self.memory.within_reach(cells)), is_shown[hotels]

    def gone_share(self, cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Add a day. Give the share of each cell's regular hotels that are gone, and of how many.

        They count only as far as no others have taken their place, as they would in a new order.
        """
        cities, pace = self.memory.group[cells], np.zeros(len(self.memory.reach))
        pace[cities] = mean(self.counts[cells], mean(*self._usual[:, cities])).clip(max=1)
        hotels, is_shown = self._watched(cells)
        city, shown, days = self.memory.group_of[hotels], self._shown[hotels], self._days[hotels]
        rate = shown / (days + 1)  # so that no hotel is certain to appear
        chance = np.where(is_shown, 1, self._chance[hotels] * (1 - rate) ** pace[city])
        self._chance[hotels] = chance

        def total(values: np.ndarray) -> np.ndarray:
            return np.bincount(city, values, len(pace))[cities]

        is_regular = rate >= REGULAR
        regulars, missed = total(is_regular), total(is_regular & (chance < BY_CHANCE))
        share = missed * (missed >= LEAST_MISSED) / regulars.clip(1)
        fall = 1 - total(is_shown & (days > 0)) / total(shown / days.clip(1)).clip(1)
        return fall.clip(0, share), regulars * (regulars >= LEAST_MISSED)

    def forget(self, city: int) -> None:
        """Learn anew which of a city's hotels are regular, as after a real change."""
        is_own = self.memory.group_of == city
        self._shown[is_own], self._days[is_own], self._usual[:, city] = 0, 0, 0
        self._chance[is_own] = 1

    def learn(self, cells: np.ndarray) -> None:
        """Add trusted cells to their hotels' records."""
        hotels, is_shown = self._watched(cells)
        self._shown[hotels] = FADING * self._shown[hotels] + is_shown
        self._days[hotels] = FADING * self._days[hotels] + 1
        cities = self.memory.group[cells]
        self._usual[:, cities] *= FADING
        self._usual[:, cities] += self.counts[cells], np.ones(len(cells))


def attendances(profile: pd.DataFrame, shown: HotelMemory) -> dict[str, Attendance]:
    """Follow a profile's hotels, and those that were clicked and booked, by each figure's name."""
    events = profile["events"].to_numpy(float)
    found = {GONE: Attendance(shown, events)}
    for outcome, ids in CHOSEN.items():
        if ids in profile:
            chosen = HotelMemory(profile[ids].to_frame(IDS), shown.group)
            counts = events * outcome_rates(profile)[outcome]
            found[UNCHOSEN + outcome] = Attendance(chosen, counts)
    return found
