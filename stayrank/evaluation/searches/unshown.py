"""The offers that a site had for a search and did not show, which another order may bring up.

A log has no row for them, but shuffled lists are a sample of all that were on offer. If hotels from
the top of ranked lists are in m times as many of those as of shuffled ones, a site chooses from m
lists' worth of offers. A hotel in a share s of shuffled lists is then on offer in m·s of searches.
"""

import numpy as np

from stayrank.evaluation.searches.slates import Slates

TOP = 3  # a hotel that stands this high in one list is taken to be shown whenever it is on offer


def draw_unshown(slates: Slates, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Draw further offers for the ranked searches.

    Returns:
        Each offer's search, and a row that stands for it: the same hotel in a shuffled list, which
        no price or taste chose it for, of a visitor with no history.
    """
    search, hotel, count = slates.of_row, slates.hotel, slates.hotel.max() + 1
    city = slates.heads.groupby("city", sort=False).ngroup().to_numpy()
    city_of_hotel = np.empty(count, int)
    stand_ins = np.flatnonzero((slates.is_shuffled & ~slates.is_returning)[search])
    city_of_hotel[hotel] = city[search]
    stand_ins = stand_ins[np.argsort(hotel[stand_ins], kind="stable")]
    firsts = np.searchsorted(hotel[stand_ins], np.arange(count + 1))

    def showings(lists: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Count each hotel's rows in these lists, and the lists of its city."""
        return np.bincount(hotel, lists[search], count), np.bincount(city, lists)[city_of_hotel]

    (ranked, lists), (shuffled, shuffles) = map(showings, (slates.is_ranked, slates.is_shuffled))
    of_ranked, of_shuffled = ranked / lists.clip(1), shuffled / shuffles.clip(1)
    leaders = hotel[slates.is_ranked[search] & (slates.place <= TOP)]
    leaders = leaders[(lists[leaders] > 1) & (shuffles[leaders] > 0)]
    in_other_lists = (ranked[leaders] - 1) / (lists[leaders] - 1)
    multiple = in_other_lists.sum() / max(of_shuffled[leaders].sum(), 1)
    unshown = (multiple * of_shuffled - of_ranked).clip(0) * (np.diff(firsts) > 0)

    searches, hotels = [np.zeros(0, int)], [np.zeros(0, int)]
    for number in np.unique(city_of_hotel[unshown > 0]):
        own = np.flatnonzero((city_of_hotel == number) & (unshown > 0))
        asked = np.flatnonzero((city == number) & slates.is_ranked)
        expected = (multiple - 1) * of_ranked[city_of_hotel == number].sum()
        chance = unshown[own] * min(1, expected / unshown[own].sum())
        which, drawn = np.nonzero(
            rng.random((len(asked), len(own))) * (1 - of_ranked[own]) < chance
        )
        searches.append(asked[which])
        hotels.append(own[drawn])
    wanted, found = np.concatenate(searches), np.concatenate(hotels)
    is_new = ~np.isin(wanted * count + found, search * count + hotel)
    wanted, found = wanted[is_new], found[is_new]
    return wanted, stand_ins[rng.integers(firsts[found], firsts[found + 1])]
