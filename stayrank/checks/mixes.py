"""How far a day's levels are from the normal only because of which hotels it happens to have.

A town's day may have only its hostels, or its one palace. If those hotels are known, their usual
values tell what the day's level should be. If not, the level is as uncertain as its hotels differ.
"""

import numpy as np

from stayrank.checks.measures import LEVEL
from stayrank.checks.normals import Normals
from stayrank.checks.samples import LEAST_MATCHED, HotelMemory

MEDIAN_VARIANCE = np.pi / 2  # over that of a mean


def allow_for_mixes(
    memory: HotelMemory,
    normals: Normals,
    cells: np.ndarray,
    values: np.ndarray,
    spreads: np.ndarray,
) -> np.ndarray:
    """Give that part of each of the cells' `values`, and fill in the `spreads` of their medians."""
    place, mixes = normals.figures.place, np.zeros_like(values)
    hotels = (memory.hashes[cells] > 0).sum(axis=1)
    if not (is_small := hotels < LEAST_MATCHED).any():
        return mixes
    city = memory.group[cells]
    gaps = np.where(normals.weight[city] > 0, values - normals.value[city], np.nan)
    for name in memory.values:
        if (at := place.get(f"median:{name}", place.get(f"mean:{name}"))) is None:
            continue
        moves = np.subtract(*memory.pairs(cells, name))
        if name == "price":
            move = gaps[:, place[LEVEL]]
        else:
            move = np.where(np.nan_to_num(moves).any(axis=1), np.nan, 0)
        mix = gaps[:, at] - move
        is_told = is_small & (2 * (~np.isnan(moves)).sum(axis=1) > hotels) & ~np.isnan(mix)
        mixes[is_told, at] = mix[is_told]
        if normals.figures.is_size[at]:
            among, _ = memory.variances(cells, name)
            spreads[:, at] = MEDIAN_VARIANCE * among * is_small * ~is_told
    return mixes
