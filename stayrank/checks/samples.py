"""A few hotels of each day, by which a profile shows new ids and values on the wrong rows.

The sample is the hotels whose ids have the lowest hashes, so each day picks the same ones.
"""

import base64

import numpy as np
import pandas as pd

SIZE = 24  # a multiple of three, so that packed rows can be joined and decoded at once
PREFIX, IDS = "sample:", "sample:hotel_id"
LEAST_MATCHED = 8
FARTHEST = 2  # standard deviations, beyond which one wild value counts for no more
LEARNING = 0.3  # the share of a hotel's usual value that one day gives
_WIDTH = SIZE * 4 * 4 // 3  # of a packed row, in characters
_NO_LIMIT = np.iinfo(np.uint32).max


def pack(matrix: np.ndarray) -> list[str]:
    """Write each row of a matrix of `SIZE` four-byte columns as text."""
    text = base64.b64encode(matrix.tobytes()).decode()
    return [text[start : start + _WIDTH] for start in range(0, len(text), _WIDTH)]


def unpack(column: pd.Series, kind: type) -> np.ndarray:
    """Invert `pack`. A missing row gives NaNs."""
    (blank,) = pack(np.full((1, SIZE), np.nan, np.float32))
    packed = base64.b64decode("".join(column.fillna(blank).tolist()))
    return np.frombuffer(packed, kind).reshape(-1, SIZE)


def draw(cell: np.ndarray, hashes: np.ndarray, values: dict[str, np.ndarray]) -> dict[str, list]:
    """Make the profile's sample columns from one entry for each hotel of each cell."""
    hashes = (hashes >> 32).astype(np.uint32) | 1  # zero marks an empty place
    order = np.argsort(cell.astype(np.int64) << 32 | hashes)
    place = np.arange(len(order)) - np.searchsorted(cell[order], cell[order])
    chosen, place = order[place < SIZE], place[place < SIZE]

    def packed(column: np.ndarray, blank: np.generic) -> list[str]:
        matrix = np.full((cell.max() + 1, SIZE), blank)
        matrix[cell[chosen], place] = column[chosen]
        return pack(matrix)

    drawn = {PREFIX + name: packed(own, np.float32("nan")) for name, own in values.items()}
    return {IDS: packed(hashes, np.uint32(0)), **drawn}


def _correlations(ours: np.ndarray, theirs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Correlate each row of two matrices where both have values, and count those places."""
    is_pair = ~np.isnan(ours + theirs)
    count = is_pair.sum(axis=1)

    def centred(values: np.ndarray) -> np.ndarray:
        values = np.where(is_pair, values, 0.0).astype(float)
        return is_pair * (values - (values.sum(axis=1) / count.clip(1))[:, None])

    theirs = centred(theirs)
    their_spread = (theirs**2).sum(axis=1)
    in_order = np.sort(np.where(is_pair, ours, np.nan), axis=1)
    middle = np.take_along_axis(in_order, count[:, None] // 2, axis=1)
    reach = FARTHEST * np.sqrt(their_spread / count.clip(1))[:, None]
    ours = centred(ours.clip(middle - reach, middle + reach))
    our_spread = (ours**2).sum(axis=1)
    found = (ours * theirs).sum(axis=1) / np.sqrt(our_spread * their_spread + 1e-12)
    return found.clip(0), np.where((count >= LEAST_MATCHED) & (their_spread > 1e-6), count, 0)


class HotelMemory:
    """The sampled hotels that trusted days have shown, with their usual values.

    Args:
        profile: Its rows are the cells that the methods take by number.
        group: A number for each cell. Cells that share one are compared with each other.
    """

    def __init__(self, profile: pd.DataFrame, group: np.ndarray) -> None:
        self.group = group
        self.hashes = np.zeros((len(profile), SIZE), np.uint32)
        if IDS in profile:
            self.hashes = unpack(profile[IDS], np.uint32)
        keys = group.astype(np.int64)[:, None] << 32 | self.hashes
        hotel, distinct = pd.factorize(keys.ravel())
        self.hotel = hotel.reshape(keys.shape)
        self.values = {
            name.removeprefix(PREFIX): unpack(profile[name], np.float32)
            for name in profile.columns
            if name.startswith(PREFIX) and name != IDS
        }
        self.usual = {name: np.full(len(distinct), np.nan, np.float32) for name in self.values}
        self.is_known = np.zeros(len(distinct), bool)
        self.reach = np.zeros(group.max() + 1, np.uint32)  # the highest hash last looked at

    def new_share(self, cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Give the share of each cell's sampled hotels that are unknown, and of how many."""
        hashes = self.hashes[cells]
        is_counted = (hashes > 0) & (hashes <= self.reach[self.group[cells], None])
        count = is_counted.sum(axis=1)
        return (is_counted & ~self.is_known[self.hotel[cells]]).sum(axis=1) / count.clip(1), count

    def match(self, cells: np.ndarray, column: str) -> tuple[np.ndarray, np.ndarray]:
        """Correlate each cell's values with its hotels' usual ones, and count those hotels."""
        return _correlations(self.values[column][cells], self.usual[column][self.hotel[cells]])

    def learn_ids(self, cells: np.ndarray) -> None:
        self.is_known[self.hotel[cells]] = True
        last = self.hashes[cells, -1]
        self.reach[self.group[cells]] = np.where(last > 0, last, _NO_LIMIT)

    def learn_values(self, cells: np.ndarray, column: str, share: float = LEARNING) -> None:
        """Move the hotels' usual values towards the cells', but for a shift that all share."""
        hotels, values = self.hotel[cells], self.values[column][cells]
        usual = self.usual[column][hotels]
        moves = values - usual
        shift = np.nansum(moves, axis=1) / (~np.isnan(moves)).sum(axis=1).clip(1)
        values = values - shift[:, None]
        learned = np.where(np.isnan(usual), values, usual + share * (values - usual))
        is_given = ~np.isnan(values)
        self.usual[column][hotels[is_given]] = learned[is_given]
