"""A search log that is read a part at a time, and cut by time."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from stayrank.evaluation.searches.slates import search_times
from stayrank.markets import History
from stayrank.schemas.searches import SEARCHES


@dataclass(frozen=True)
class Log:
    """Searches, and the other sources.

    Attributes:
        sizes: The rows of each part, oldest first. A part has whole days.
        read: Gives the part of that number, in the columns of `searches`.
    """

    sizes: Sequence[int]
    read: Callable[[int], pd.DataFrame]
    history: History | None = None

    @classmethod
    def of(cls, searches: pd.DataFrame, history: History | None = None) -> "Log":
        """Make a log of one frame, which may lack the optional columns."""
        rows = searches.reindex(columns=searches.columns.union(SEARCHES.names, sort=False))
        return cls([len(rows)], lambda _: rows, history)

    def _moments(self, rows: pd.DataFrame) -> pd.Series:
        """Say when each row's search came. A log with no times at all is put in order by lot."""
        if len(self.sizes) == 1 and rows["searched_at"].nunique() == 1:
            return pd.util.hash_pandas_object(rows["search_id"], index=False)
        return search_times(rows)

    def between(self, start: float, end: float) -> Iterator[pd.DataFrame]:
        """Give the searches between two points in time, each a share of the log's rows."""
        edges = np.cumsum([0, *self.sizes]) / sum(self.sizes)
        for number in np.flatnonzero((edges[:-1] < end) & (edges[1:] > start)).tolist():
            rows, first, last = self.read(number), edges[number], edges[number + 1]
            if first < start or last > end:
                within = (self._moments(rows).rank() - 0.5) / max(len(rows), 1)
                rows = rows[(first + (last - first) * within).between(start, end, "left")]
            if len(rows):
                yield rows
