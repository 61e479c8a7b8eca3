"""A search log as the columns of a conditional logit, made a chunk at a time."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import pairwise

import numba
import numpy as np

from stayrank.searches.log import SearchLog
from stayrank.searches.shrinkage import Block, Chunk

CHUNK_ROWS = 8_192
BLOCK_HOTELS = 96  # small cities share a block up to this size
MAX_HOTELS = 3_000  # of one city, those shown most get an appeal of their own
MAX_EVENTS = 4  # a search counts as at most this many clicks and bookings


def events(log: SearchLog) -> np.ndarray:
    """Weigh each row's click and booking as one event each.

    A booking repeats its click, so the weights y are divided by Σy² / Σy. The likelihood's
    curvature then matches the variance of its gradient, and standard errors hold.
    """
    count = log.rows["clicked"].to_numpy(np.float32) + log.rows["booked"].to_numpy()
    count *= log.per_row((MAX_EVENTS / log.per_search(count).clip(MAX_EVENTS)).astype(np.float32))
    return count * np.float32(count.sum(dtype=float) / np.square(count).sum(dtype=float))


@numba.njit(cache=True, nogil=True)
def _expand(
    own: np.ndarray,
    described: np.ndarray,
    profile: np.ndarray,
    traits: np.ndarray,
    starts: np.ndarray,
    pairs: np.ndarray,
) -> np.ndarray:
    """Lay out each row's own columns, its profile's, and products with its search's traits."""
    first, plain = len(own), len(own) + described.shape[1]
    x = np.empty((len(profile), plain + len(pairs)))
    for search in range(len(traits)):
        for row in range(starts[search], starts[search + 1]):
            for a in range(first):
                x[row, a] = own[a, row]
            for a in range(first, plain):
                x[row, a] = described[profile[row], a - first]
            for a in range(len(pairs)):
                x[row, plain + a] = x[row, pairs[a, 0]] * traits[search, pairs[a, 1]]
    return x


@dataclass(frozen=True)
class Design:
    """The columns are `own`, then those of `described`, then one for each of `pairs`.

    Attributes:
        own: By name, a value for each row.
        described: The terms of each profile, shape (profiles, terms).
        traits: Of each search, about their means, shape (searches, traits).
        pairs: The place of a column and of a trait, whose product is a column.
    """

    log: SearchLog
    chosen: np.ndarray
    own: Mapping[str, np.ndarray]
    described: np.ndarray
    traits: np.ndarray = field(default_factory=lambda: np.empty((0, 0)))
    pairs: Sequence[tuple[int, int]] = ()

    def _chunks(self, searches: np.ndarray, place: np.ndarray) -> Iterator[Chunk]:
        """Lay out these searches. `place` is each profile's hotel in its block, or −1."""
        first, size = (
            self._starts[searches],
            np.diff(self._starts[np.c_[searches, searches + 1]])[:, 0],
        )
        pairs, profiles = (
            np.array(self.pairs, np.int64).reshape(-1, 2),
            self.log.rows["profile"].to_numpy(),
        )
        cuts = np.flatnonzero(np.diff(np.cumsum(size) // CHUNK_ROWS)) + 1
        for a, b in pairwise([0, *cuts, len(searches)]):
            starts = np.r_[0, np.cumsum(size[a:b])]
            rows = np.repeat(first[a:b] - starts[:-1], size[a:b]) + np.arange(starts[-1])
            own = np.array([column[rows] for column in self.own.values()], np.float32)
            traits = self.traits[searches[a:b]] if len(pairs) else np.empty((b - a, 0))
            x = _expand(own, self.described, profiles[rows], traits, starts, pairs)
            yield x, self.chosen[rows], starts, place[profiles[rows]]

    @cached_property
    def _starts(self) -> np.ndarray:
        return self.log.starts

    @cached_property
    def blocks(self) -> list[Block]:
        """Group the searches that have an event by city, and small cities together."""
        log, city = self.log, self.log.hotels["city_code"].to_numpy()
        counts = log.per_search(self.chosen) > 0
        shown = np.bincount(log.hotel[log.per_row(counts)], minlength=len(city))
        order = np.lexsort((-shown, city))
        within = np.arange(len(city)) - np.searchsorted(city, city[order])
        hotels = np.sort(order[(within < MAX_HOTELS) & (shown[order] > 0)])

        sizes = np.bincount(city[hotels], minlength=city.max() + 1)
        is_large = sizes > BLOCK_HOTELS
        block = np.cumsum(is_large | np.roll(is_large, 1)) + np.cumsum(sizes) // BLOCK_HOTELS
        searches = np.flatnonzero(counts)
        of_hotel, of_search = block[city[hotels]], block[log.searches["city"].to_numpy()[searches]]
        place = np.full(len(city), -1, np.int32)
        place[hotels] = np.arange(len(hotels)) - np.searchsorted(of_hotel, of_hotel)
        place = place[log.profiles["hotel"].to_numpy()]
        return [
            Block(own, partial(self._chunks, those, place))
            for own, those in zip(_runs(hotels, of_hotel), _runs(searches, of_search), strict=True)
        ]

    def scales(self) -> np.ndarray:
        """Measure each column's spread within searches, on a sample of them."""
        searches = np.arange(0, len(self._starts) - 1, 1 + len(self._starts) // 2_000)
        squares, rows = 0.0, 0
        for x, _, starts, _ in self._chunks(searches, np.zeros(len(self.described), np.int32)):
            means = np.add.reduceat(x, starts[:-1]) / np.diff(starts)[:, None]
            squares += np.square(x - np.repeat(means, np.diff(starts), axis=0)).sum(axis=0)
            rows += len(x)
        spread = np.sqrt(np.asarray(squares) / rows)
        return np.where(spread > 1e-6, spread, 1.0)


def _runs(values: np.ndarray, labels: np.ndarray) -> list[np.ndarray]:
    return np.split(values, np.flatnonzero(np.diff(labels)) + 1)
