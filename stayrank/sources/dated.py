"""A source whose table grows every day: how one is declared, and what a full read of it gives."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from stayrank.config import Source
from stayrank.lake.store import Store
from stayrank.schemas import Column, Table
from stayrank.sources.reader import Reader, unify_cells
from stayrank.sources.reading import Reading, concatenate, require_few_rejects
from stayrank.sources.selection import Selection, attribute_name

MAX_YEARS_FROM_USUAL = 15
Step = Callable[[Reading, Any], Reading]  # of a reading and the source's settings
Measures = dict[str, float]  # sums over a period's rows, which may be added across periods


@dataclass(frozen=True)
class Summary:
    """What is known of a whole source: each period's measures, the bad rows, the columns used."""

    measures: Mapping[str, Measures]
    rejects: pd.DataFrame
    used: Collection[str]


def _as_it_is(reading: Reading, source: Any) -> Reading:
    return reading


@dataclass(frozen=True)
class Dated:
    """How `[sources.<the table's name>]` becomes a table that is stored by date.

    Attributes:
        table: It has a `period` and `dated_by`.
        columns: What is read from the source. Those that `prepare` leaves and the table lacks are
            there for `settle`, and are not stored in the table.
        prepare: Works row by row on a block, before anything is stored. It must set the table's
            `dated_by` columns and leave out what may not be kept.
        settle: Works on rows that belong together, such as repeats. It is given one or more whole
            periods and every other row of the same `identity`, in the source's order, with labels
            in one spelling. It must not change a row's period.
        identity: Columns whose values make rows one thing, even across periods and files. A row
            whose first is null stands alone. If `prepare` sets `_seeks`, periods are joined only
            by the identities of the rows where it is true.
        usual: A date column. Rows more than 15 years from its median year are rejected.
        takes_city: A row without a city gets the one that the hotels source gives its hotel.
        rewrite: By column, a function that changes its text before it is typed.
        under: The values of the table's partition columns before the period, if it has any.
        measure: Sums up one period's rows for `judge`.
        judge: Is given a `Summary` and the source's settings before anything is written, and
            raises if the table cannot be believed.
        parts: The source's settings that may name further sources, which `readers` reads too.
        salt: Whatever else `prepare` rests on. When it changes, the source is read again.
    """

    table: Table
    columns: Sequence[Column]
    prepare: Step = _as_it_is
    settle: Step = _as_it_is
    identity: tuple[str, ...] = ()
    usual: str = ""
    takes_city: bool = False
    rewrite: Mapping[str, Callable[[pd.Series], pd.Series]] = field(default_factory=dict)
    under: tuple[str, ...] = ()
    measure: Callable[[pd.DataFrame], Measures] | None = None
    judge: Callable[[Summary, Any], None] | None = None
    parts: tuple[str, ...] = ()
    salt: str = ""

    def adapted(self, source: Source, store: Store | None) -> "Dated":
        """Give the declaration that suits these settings and this lake. Most suit any."""
        return self

    @property
    def setting(self) -> str:
        """Where the source is set."""
        return f"sources.{self.table.name}"

    @property
    def labels(self) -> list[str]:
        """The declared columns whose letter case does not matter."""
        declared = {column.name: column for column in (*self.columns, *self.table.columns)}
        return [name for name, column in declared.items() if column.kind == "label"]

    def attributes(self, source: Source) -> list[str]:
        """Give our names for the further columns that the settings name."""
        declared = {column.name for column in (*self.columns, *self.table.columns)}
        names = dict.fromkeys(map(attribute_name, source.attributes))
        return [name for name in names if name not in declared]

    def selection(self, source: Source, homes: Mapping[str, str]) -> Selection:
        """Choose the source's columns. `homes` gives hotels' cities by their ids."""
        columns = [
            replace(c, nullable=True) if c.name == "city" and homes else c for c in self.columns
        ]
        return Selection(source, columns, self.setting, rewrite=self.rewrite)

    def readers(
        self, source: Source, homes: Mapping[str, str], limit: int | None = None
    ) -> dict[str, Reader]:
        """Make a reader for each part of the source. The part without a name comes first."""
        return {"": Reader(self.selection(source, homes), source.time_zone, limit)}

    def homes(self, hotels: pd.DataFrame | None) -> dict[str, str]:
        """Give the city of each hotel id that the `hotels` table has in just one."""
        if hotels is None or not self.takes_city:
            return {}
        pairs = hotels[["hotel_id", "city"]].dropna().drop_duplicates()
        pairs = pairs.drop_duplicates("hotel_id", keep=False)
        return dict(zip(pairs["hotel_id"], pairs["city"], strict=True))

    def years(self, rows: pd.DataFrame) -> Counter[str]:
        """Count rows by the year of their `usual` column."""
        counts = rows[self.usual].dt.year.value_counts().items() if self.usual else ()
        return Counter({str(int(year)): int(count) for year, count in counts})

    def complete(self, reading: Reading, homes: Mapping[str, str], year: int | None) -> Reading:
        """Apply the rules that rest on the hotels source, and on the whole source's usual year."""
        rows = reading.rows
        if homes and rows["city"].hasnans:
            reading = reading.assign(city=rows["city"].fillna(rows["hotel_id"].map(homes)))
        if year:
            is_far = (rows[self.usual].dt.year - year).abs() > MAX_YEARS_FROM_USUAL
            reason = f"{self.usual} is more than {MAX_YEARS_FROM_USUAL} years from the other rows"
            reading = reading.reject(is_far, reason)
        return reading

    def stored(self, rows: pd.DataFrame, source: Source) -> pd.DataFrame:
        """Leave out the columns that were read only to work out others."""
        return rows[
            [name for name in (*self.table.names, *self.attributes(source)) if name in rows]
        ]

    def read(
        self, source: Source, frame: pd.DataFrame | None = None, hotels: pd.DataFrame | None = None
    ) -> Reading:
        """Read the whole source into memory, or a frame in its place."""
        dated, homes = self.adapted(source, None), self.homes(hotels)
        main, *others = dated.readers(source, homes).values()
        blocks = [*main.readings(frame), *(block for other in others for block in other.readings())]
        if not blocks:
            require_few_rejects(pd.DataFrame(), 0, source, self.setting)
        reading = concatenate([dated.prepare(block, source) for block in blocks])
        reading = self.complete(reading, homes, median_year(self.years(reading.rows)))
        reading = unify_cells(reading, self.labels, self.attributes(source), source)
        reading = dated.settle(reading, source)
        rows = self.stored(reading.rows, source)
        if self.measure and self.judge and len(rows):
            periods = rows.groupby(self.table.periods(rows), observed=True)
            measures = {str(period): self.measure(part) for period, part in periods}
            self.judge(Summary(measures, reading.rejects, reading.layout.used), source)
        return replace(reading, rows=rows).summed_up()


def median_year(years: Mapping[str, int]) -> int | None:
    """Find the median of counted years."""
    ordered = sorted(years)
    totals = np.cumsum([years[year] for year in ordered])
    return int(ordered[np.searchsorted(totals, totals[-1] / 2)]) if ordered else None
