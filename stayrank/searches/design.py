"""A step's choices as the columns of a conditional logit, made a chunk at a time."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import pairwise

import numba
import numpy as np

from stayrank.searches.log import SearchLog
from stayrank.searches.shrinkage import Block, Chunk
from stayrank.searches.steps import LEAVING, Step

CHUNK_ROWS = 8_192
SAMPLE_SEARCHES, MAX_SPREADS = 2_000, 8
BLOCK_HOTELS = 96  # small cities share a block up to this size
MAX_HOTELS = 3_000  # of one city, those shown most get an appeal of their own as tastes are learned

Column = Callable[[np.ndarray], np.ndarray]  # from rows of the log to their values


@dataclass(frozen=True)
class Index:
    """The columns of the published utility: `described`, then `own`, then one for each of `pairs`.

    Attributes:
        described: The terms of each profile, shape (profiles, terms).
        own: By name. One may give several columns at once, with shape (columns, rows).
        traits: Of each search, about their means, shape (searches, traits).
        pairs: The place of a column and of a trait, whose product is a column.
        centres: Each city's mean of the columns before the pairs.
    """

    described: np.ndarray
    own: Mapping[str, Column]
    traits: np.ndarray
    pairs: Sequence[tuple[int, int]]
    centres: np.ndarray

    def __len__(self) -> int:
        return self.centres.shape[1] + len(self.pairs)


@numba.njit(cache=True, nogil=True)
def _lay_out(
    described: np.ndarray,
    profile: np.ndarray,
    values: np.ndarray,
    centres: np.ndarray,
    traits: np.ndarray,
    starts: np.ndarray,
    pairs: np.ndarray,
) -> np.ndarray:
    """Lay out an index's columns about their centres, and then the controls.

    Args:
        values: Each entry's own columns and then its controls, shape (columns, entries).
    """
    terms, plain = described.shape[1], centres.shape[1]
    x = np.empty((len(profile), terms + len(values) + len(pairs)), np.float32)
    for search in range(len(traits)):
        for row in range(starts[search], starts[search + 1]):
            for a in range(terms):
                x[row, a] = described[profile[row], a] - centres[search, a]
            for a in range(terms, plain):
                x[row, a] = values[a - terms, row] - centres[search, a]
            for a in range(len(pairs)):
                x[row, plain + a] = x[row, pairs[a, 0]] * traits[search, pairs[a, 1]]
            for a in range(plain - terms, len(values)):
                x[row, terms + len(pairs) + a] = values[a, row]
    return x


@dataclass(frozen=True)
class Design:
    """The index's columns and then the `controls`, which are fitted but not published.

    Every column is zero for leaving.
    """

    log: SearchLog
    step: Step
    index: Index
    controls: Mapping[str, Column] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.index) + len(self.controls)

    def places(self, names: Sequence[str]) -> list[int]:
        """Give the places of those of these controls that it has."""
        known = [*self.controls]
        return [len(self.index) + known.index(name) for name in names if name in known]

    def _chunks(self, searches: np.ndarray, place: np.ndarray) -> Iterator[Chunk]:
        """Lay out some of the step's searches. `place` is each hotel's in its block, or −1."""
        step, index = self.step, self.index
        first = step.starts[searches]
        size = step.starts[searches + 1] - first
        pairs = np.array(index.pairs, np.int64).reshape(-1, 2)
        columns = [*index.own.values(), *self.controls.values()]
        profiles, city = self._profiles_and_cities
        cuts = np.flatnonzero(np.diff(np.cumsum(size) // CHUNK_ROWS)) + 1
        for a, b in pairwise([0, *cuts, len(searches)]):
            starts = np.r_[0, np.cumsum(size[a:b])]
            entries = np.repeat(first[a:b] - starts[:-1], size[a:b]) + np.arange(starts[-1])
            rows, numbers = step.rows[entries].astype(np.intp), step.searches[searches[a:b]]
            values = np.vstack([column(rows) for column in columns], dtype=np.float32)
            centres, traits = index.centres[city[numbers]], index.traits[numbers]
            x = _lay_out(index.described, profiles[rows], values, centres, traits, starts, pairs)
            x[rows == LEAVING] = 0
            yield x, step.chosen[entries], starts, place[step.hotel[entries]]

    @cached_property
    def _profiles_and_cities(self) -> tuple[np.ndarray, np.ndarray]:
        return self.log.rows["profile"].to_numpy(), self.log.searches["city"].to_numpy()

    @cached_property
    def blocks(self) -> list[Block]:
        """Group the searches by city, and small cities together."""
        city = self.step.city
        shown = np.bincount(self.step.hotel, minlength=len(city))
        order = np.lexsort((-shown, city))
        within = np.arange(len(city)) - np.searchsorted(city[order], city[order])
        hotels = order[(within < MAX_HOTELS) & (shown[order] > 0)]

        sizes = np.bincount(city[hotels], minlength=city.max() + 1)
        is_large = sizes > BLOCK_HOTELS
        block = np.cumsum(is_large | np.roll(is_large, 1)) + np.cumsum(sizes) // BLOCK_HOTELS
        of_hotel = block[city[hotels]]
        of_search = block[self.log.searches["city"].to_numpy()[self.step.searches]]
        place = np.full(len(city), -1, np.int32)
        place[hotels] = np.arange(len(hotels)) - np.searchsorted(of_hotel, of_hotel)
        searches = _runs(np.arange(len(of_search)), of_search)
        return [
            Block(own, partial(self._chunks, those, place))
            for own, those in zip(_runs(hotels, of_hotel), searches, strict=True)
        ]

    def utilities(self, weights: np.ndarray) -> np.ndarray:
        """Give each entry's x·weights."""
        chunks = self._chunks(np.arange(len(self.step.searches)), self.step.city)
        return np.concatenate([x @ weights.astype(np.float32) for x, *_ in chunks])

    def scales(self) -> np.ndarray:
        """Measure each column's spread within searches, on a sample of them.

        A column that is nearly always zero is measured by its largest value instead.
        """
        lots = self.log.searches["lot"].to_numpy()[self.step.searches]
        sample = np.flatnonzero(lots <= np.quantile(lots, min(1, SAMPLE_SEARCHES / len(lots))))
        squares, largest, rows = np.zeros(len(self)), np.zeros(len(self)), 0
        for single, _, starts, _ in self._chunks(sample, self.step.city):
            x = single.astype(float)
            means = np.add.reduceat(x, starts[:-1]) / np.diff(starts)[:, None]
            x -= np.repeat(means, np.diff(starts), axis=0)
            squares += np.square(x).sum(axis=0)
            largest, rows = np.maximum(largest, np.abs(x).max(axis=0)), rows + len(x)
        spread = np.maximum(np.sqrt(squares / rows), largest / MAX_SPREADS)
        return np.where(spread > 1e-5, spread, 1.0)


def _runs(values: np.ndarray, labels: np.ndarray) -> list[np.ndarray]:
    return np.split(values, np.flatnonzero(np.diff(labels)) + 1)


def by_hotel(log: SearchLog, values: np.ndarray) -> Column:
    """Make a column of a value for each hotel."""
    return lambda rows: values[log.hotel[rows]]


def by_search(log: SearchLog, values: np.ndarray) -> Column:
    """Make a column of a value for each search."""
    return lambda rows: values[log.search[rows]]
