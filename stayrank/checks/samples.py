"""A few hotels of each day, so that a profile can compare hotels with themselves.

They show new ids, values on the wrong rows, and prices that have all moved.
The sample is the hotels whose ids have the lowest hashes, so each day picks the same ones.
A label is held as a number too, made from its hash and far above any real one.
"""

import base64

import numpy as np
import pandas as pd

from stayrank.groups import means_by

SIZE = 24  # a multiple of three, so that packed rows can be joined and decoded at once
PREFIX, IDS = "sample:", "sample:hotel_id"
CHOSEN = {"clicked": f"{IDS} clicked", "booked": f"{IDS} booked"}  # samples of those hotels alone
CURRENCIES = f"{IDS} currency"  # of the sampled prices, as labels
OF_SEARCHES = "of searches:"  # marks a cell in which a column describes searches, and not hotels
PLACED = "placed:city"  # the share of a cell's rows that name no city, and have their hotel's
FEW_MATCHED, LEAST_MATCHED, LEAST_DIFFERING = 3, 8, 2.5  # hotels
FARTHEST = 2  # standard deviations, beyond which one wild value counts for no more
FARTHEST_MOVE = 0.5  # the same, for a move of log price
LEARNING = 0.3  # the share of a hotel's usual value that one day gives
LEAST_LABEL = 2.0**100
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


def sampled_columns(profile: pd.DataFrame) -> list[str]:
    """Name the source's columns whose values a profile has samples of."""
    names = profile.columns.difference([IDS, CURRENCIES, *CHOSEN.values()], sort=False)
    return [name.removeprefix(PREFIX) for name in names if name.startswith(PREFIX)]


def sampled_values(profile: pd.DataFrame) -> dict[str, np.ndarray]:
    """Unpack the sample of each of those columns, as a matrix of cells by hotels."""
    return {name: unpack(profile[PREFIX + name], np.float32) for name in sampled_columns(profile)}


def label_numbers(labels: pd.Series) -> np.ndarray:
    """Give each label the number that stands for it in a sample, whatever its letter case."""
    hashes = pd.util.hash_array(labels.str.casefold().fillna("").to_numpy(object))
    return np.where(labels.notna(), LEAST_LABEL * (1 + hashes % 2**23 / 2**23), np.nan)


def draw(
    cells: int, cell: np.ndarray, hashes: np.ndarray, values: dict[str, np.ndarray]
) -> dict[str, list]:
    """Make the sample columns of so many cells, from one entry for each hotel of each cell."""
    hashes = (hashes >> 32).astype(np.uint32) | 1  # zero marks an empty place
    order = np.argsort(cell.astype(np.int64) << 32 | hashes)
    place = np.arange(len(order)) - np.searchsorted(cell[order], cell[order])
    chosen, place = order[place < SIZE], place[place < SIZE]

    def packed(column: np.ndarray, blank: np.generic) -> list[str]:
        matrix = np.full((cells, SIZE), blank)
        matrix[cell[chosen], place] = column[chosen]
        return pack(matrix)

    drawn = {PREFIX + name: packed(own, np.float32("nan")) for name, own in values.items()}
    return {IDS: packed(hashes, np.uint32(0)), **drawn}


def _centred(values: np.ndarray, is_used: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Give each row's used values less their mean, with zeros for the others, and the mean."""
    values = np.where(is_used, values, 0.0).astype(float)
    mean = values.sum(axis=1) / is_used.sum(axis=1).clip(1)
    return is_used * (values - mean[:, None]), mean


def middles(values: np.ndarray, is_used: np.ndarray) -> np.ndarray:
    """Give the median of each row's used values, as a column."""
    in_order = np.sort(np.where(is_used, values, np.nan), axis=1)
    return np.take_along_axis(in_order, is_used.sum(axis=1, keepdims=True) // 2, axis=1)


def _tamed(values: np.ndarray, is_used: np.ndarray, reach: np.ndarray | float) -> np.ndarray:
    """Bring each row's values within some reach of their median."""
    middle = middles(values, is_used)
    return values.clip(middle - reach, middle + reach)


def _agreements(ours: np.ndarray, theirs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Give what `correlations` does for labels, which is Cohen's kappa."""
    is_pair = ~np.isnan(ours + theirs)
    ours, theirs = np.where(is_pair, [ours, theirs], np.nan)
    count = is_pair.sum(axis=1)
    found = (ours == theirs).sum(axis=1) / count.clip(1)
    chance = (ours[:, :, None] == theirs[:, None]).sum(axis=(1, 2)) / count.clip(1) ** 2
    commonest = (theirs[:, :, None] == theirs[:, None]).sum(axis=2).max(axis=1)
    is_counted = (count >= LEAST_MATCHED) & (count - commonest > LEAST_DIFFERING)
    return ((found - chance) / (1 - chance + 1e-12)).clip(0), count * is_counted


def correlations(ours: np.ndarray, theirs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Correlate each row of two matrices where both have values, and count those places.

    The count is zero where a few hotels hold all the variance, as one of them may truly change.
    """
    if (np.fmax(ours, theirs) >= LEAST_LABEL).any():
        return _agreements(ours, theirs)
    is_pair = ~np.isnan(ours + theirs)
    count, squares = is_pair.sum(axis=1), (theirs := _centred(theirs, is_pair)[0]) ** 2
    spread = squares.sum(axis=1)
    reach = FARTHEST * np.sqrt(spread / count.clip(1))[:, None]
    ours = _centred(_tamed(ours, is_pair, reach), is_pair)[0]
    found = (ours * theirs).sum(axis=1) / np.sqrt((ours**2).sum(axis=1) * spread + 1e-12)
    is_shared = spread**2 > LEAST_DIFFERING * (squares**2).sum(axis=1) + 1e-12
    return found.clip(0), np.where((count >= LEAST_MATCHED) & is_shared, count, 0)


def shifts(ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
    """Give the count, mean and variance of each row's differences between two log prices."""
    is_pair = ~np.isnan(moves := ours - theirs)
    moves, mean = _centred(_tamed(moves, is_pair, FARTHEST_MOVE), is_pair)
    count = is_pair.sum(axis=1)
    return np.array([count, mean, (moves**2).sum(axis=1) / (count - 1).clip(1)])


class HotelMemory:
    """The sampled hotels that trusted days have shown, with their usual values.

    Args:
        profile: Its rows are the cells that the methods take by number.
        group: A number for each cell. Cells that share one are compared with each other.

    Attributes:
        is_of_hotels: By column, the cells in which it is no fact of the search.
    """

    def __init__(self, profile: pd.DataFrame, group: np.ndarray) -> None:
        self.group = group
        self.hashes = np.zeros((len(profile), SIZE), np.uint32)
        if IDS in profile:
            self.hashes = unpack(profile[IDS], np.uint32)
        keys = group.astype(np.int64)[:, None] << 32 | self.hashes
        hotel, distinct = pd.factorize(keys.ravel())
        self.hotel = hotel.reshape(keys.shape)
        self.group_of, self._hash_of = distinct >> 32, distinct.astype(np.uint32)  # by hotel
        self.values = sampled_values(profile)
        self.usual = {name: np.full(len(distinct), np.nan, np.float32) for name in self.values}
        self.is_known = np.zeros(len(distinct), bool)
        self.reach = np.zeros(group.max() + 1, np.uint32)  # the highest hash last looked at
        counts = profile.reindex(columns=["hotels", PLACED]).fillna(0).to_numpy(float)
        self._hotels, self._placed = counts.T  # by cell
        self._last_hotels = np.zeros(len(self.reach))
        marks = profile.reindex(columns=[OF_SEARCHES + name for name in self.values]).isna()
        self.is_of_hotels = dict(zip(self.values, marks.to_numpy().T, strict=True))

    def members(self) -> tuple[np.ndarray, np.ndarray]:
        """List each group's sampled hotels, as their hashes and their groups."""
        return self._hash_of[self._hash_of > 0], self.group_of[self._hash_of > 0]

    def gained_share(self, cells: np.ndarray) -> np.ndarray:
        """Give the share of each cell's hotels that it may owe to other sources.

        Where rows name no city, a city gains hotels as other sources come to place them in it.
        """
        former = self._last_hotels[self.group[cells]] / self._hotels[cells].clip(1)
        return (1 - former).clip(0, self._placed[cells])

    def new_share(self, cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Give the share of each cell's sample that is unknown and not gained, and its size."""
        hashes = self.hashes[cells]
        is_counted = (hashes > 0) & (hashes <= self.reach[self.group[cells], None])
        count = is_counted.sum(axis=1)
        share = (is_counted & ~self.is_known[self.hotel[cells]]).sum(axis=1) / count.clip(1)
        return (share - self.gained_share(cells)).clip(0), count

    def _reach(self, cells: np.ndarray) -> np.ndarray:
        last = self.hashes[cells, -1]
        return np.where(last > 0, last, _NO_LIMIT)

    def within_reach(self, cells: np.ndarray) -> np.ndarray:
        """List the hotels that these cells' samples would hold, had their days shown them."""
        reach = np.zeros_like(self.reach)
        reach[self.group[cells]] = self._reach(cells)
        return np.flatnonzero((self._hash_of > 0) & (self._hash_of <= reach[self.group_of]))

    def pairs(self, cells: np.ndarray, column: str) -> tuple[np.ndarray, np.ndarray]:
        """Give the values of each cell's hotels, and the same hotels' usual ones."""
        return self.values[column][cells], self.usual[column][self.hotel[cells]]

    def variances(self, cells: np.ndarray, column: str) -> tuple[np.ndarray, np.ndarray]:
        """Give the variance of usual values in each cell's group, and whether many share in it."""
        known = np.flatnonzero(self.usual[column] < LEAST_LABEL)
        group, usual = self.group_of[known], self.usual[column][known]
        squares = (usual - means_by(group, usual, len(self.reach))[group]) ** 2
        hotels, spread, peaks = (
            np.bincount(group, squares**power, len(self.reach))[self.group[cells]]
            for power in range(3)
        )
        return spread / (hotels - 1).clip(1), spread**2 > LEAST_DIFFERING * peaks + 1e-12

    def matches(self, cells: np.ndarray, column: str) -> tuple[np.ndarray, np.ndarray]:
        """Give the `correlations` of the cells' `pairs`.

        A day with too few hotels for that shows it by their moves, beside their city's spread.
        """
        values, usual = self.pairs(cells, column)
        found, count = correlations(values, usual)
        pairs = (is_pair := ~np.isnan(values + usual) & (values < LEAST_LABEL)).sum(axis=1)
        if not (is_few := (pairs >= FEW_MATCHED) & (pairs < LEAST_MATCHED)).any():
            return found, count
        variance, is_shared = self.variances(cells, column)
        moves = _tamed(values - usual, is_pair, FARTHEST * np.sqrt(variance)[:, None])
        apart = (_centred(moves, is_pair)[0] ** 2).sum(axis=1) / (pairs - 1).clip(1)
        implied = (1 - apart / (2 * variance + 1e-12)).clip(0)
        is_few &= is_shared
        return np.where(is_few, implied, found), np.where(is_few, pairs, count)

    def learn_ids(self, cells: np.ndarray) -> None:
        self.is_known[self.hotel[cells]] = True
        self.reach[self.group[cells]] = self._reach(cells)
        self._last_hotels[self.group[cells]] = self._hotels[cells]

    def learn_values(self, cells: np.ndarray, column: str) -> None:
        """Move the hotels' usual values towards the cells', but for a shift that all share.

        A hotel's usual label is its last one.
        """
        cells = cells[self.is_of_hotels[column][cells]]
        values, usual = self.pairs(cells, column)
        usual[np.fmax(values, usual) >= LEAST_LABEL] = np.nan
        moves = values - usual
        values = values - _centred(moves, ~np.isnan(moves))[1][:, None]
        learned = np.where(np.isnan(usual), values, usual + LEARNING * (values - usual))
        is_given = ~np.isnan(values)
        self.usual[column][self.hotel[cells][is_given]] = learned[is_given]
