"""A table's contract: the one declaration behind reading, validation, Parquet and the docs."""

from dataclasses import dataclass
from functools import cache
from typing import Any, Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

Kind = Literal[
    "id", "label", "text", "number", "integer", "flag", "date", "time", "numbers", "labels"
]
Group = Literal["location", "service", "reviews", "review_text", "size"]
Period = Literal["day", "week", "month", "quarter"]

_PERIODS = {"day": "%Y-%m-%d", "week": "%G-W%V", "month": "%Y-%m", "quarter": "%Y-q%q"}
_NUMBERS, _LABELS = pa.map_(pa.string(), pa.float64()), pa.map_(pa.string(), pa.string())
_TYPES: dict[Kind, tuple[Any, pa.DataType]] = {
    "id": ("str", pa.string()),
    "label": ("str", pa.string()),
    "text": ("str", pa.string()),
    "number": ("float64", pa.float64()),
    "integer": ("int64", pa.int64()),
    "flag": ("bool", pa.bool_()),
    "date": ("datetime64[us]", pa.date32()),
    "time": ("datetime64[us, UTC]", pa.timestamp("us", "UTC")),
    "numbers": (pd.ArrowDtype(_NUMBERS), _NUMBERS),
    "labels": (pd.ArrowDtype(_LABELS), _LABELS),
}
_MAPS = {kind: pd.ArrowDtype(kind) for kind in (_NUMBERS, _LABELS)}
_NULLABLE = {"int64": "Int64", "bool": "boolean"}
_MASKED = {pa.int64(): pd.Int64Dtype(), pa.bool_(): pd.BooleanDtype()}


@dataclass(frozen=True)
class Column:
    """One column.

    Attributes:
        kind: An `id` is text kept exactly; a `label` is text whose letter case does not matter.
            `numbers` and `labels` are maps from names to those.
        nullable: In a user's file, such a column may also be left out.
        lenient: In a user's file, a bad value becomes null and the row is kept.
        aliases: Other headers that users' files commonly give it.
        group: Makes the column a characteristic in the demand model, in that group.
    """

    name: str
    kind: Kind
    about: str
    unit: str = ""
    nullable: bool = False
    lenient: bool = False
    minimum: float | None = None
    maximum: float | None = None
    aliases: tuple[str, ...] = ()
    group: Group | None = None

    @property
    def dtype(self) -> Any:
        dtype = _TYPES[self.kind][0]
        return _NULLABLE.get(dtype, dtype) if self.nullable else dtype

    @property
    def arrow_type(self) -> pa.DataType:
        return _TYPES[self.kind][1]

    def to_arrow(self, values: pd.Series) -> pa.Array:
        typed = values if values.dtype == self.dtype else values.astype(self.dtype)
        is_numpy = isinstance(typed.dtype, np.dtype)
        cells = pa.array(typed.to_numpy() if is_numpy else typed.array, from_pandas=True)
        return cells if cells.type == self.arrow_type else cells.cast(self.arrow_type)

    def check(self, cells: pa.Array) -> None:
        if cells.null_count and not self.nullable:
            raise ValueError(f"it has null values in {self.name}")
        if cells.null_count == len(cells):
            return
        if self.minimum is not None and (least := pc.min(cells).as_py()) < self.minimum:
            raise ValueError(f"{self.name} has {least:g}, which is below {self.minimum:g}")
        if self.maximum is not None and (most := pc.max(cells).as_py()) > self.maximum:
            raise ValueError(f"{self.name} has {most:g}, which is above {self.maximum:g}")


@cache
def _empty(columns: tuple[Column, ...]) -> pd.DataFrame:
    return pd.DataFrame({column.name: pd.Series(dtype=column.dtype) for column in columns})


@dataclass(frozen=True)
class Table:
    """One table.

    Attributes:
        key: Columns that identify a row. Rows are stored in this order.
        order: For a table without a key, the columns by which rows are first sorted. With it,
            neither sums nor the digest depend on the order of a user's file.
        partition: Columns whose values name a file. Without any, the table is one file.
        period: Stores the table by date, a file for each period. If it has partition columns too,
            the last of them is the period.
        dated_by: The columns that give a row's period. The first that is not null counts.
        open: Keeps undeclared columns, which must have one type in all of its files.
    """

    name: str
    about: str
    columns: tuple[Column, ...]
    key: tuple[str, ...] = ()
    partition: tuple[str, ...] = ()
    open: bool = False
    order: tuple[str, ...] = ()
    period: Period | None = None
    dated_by: tuple[str, ...] = ()

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @property
    def is_by_date_alone(self) -> bool:
        """Whether a period, which is no column, is all that names a file."""
        return bool(self.period) and not self.partition

    @property
    def key_length(self) -> int:
        """How many values name one of its files."""
        return 1 if self.is_by_date_alone else len(self.partition)

    def periods(self, frame: pd.DataFrame) -> pd.Series:
        """Name each row's period, such as `2016-11`, `2016-W45` or `2016-11-07`."""
        days = np.full(len(frame), np.datetime64("NaT"), "M8[D]")
        for name in self.dated_by:
            given = pd.DatetimeIndex(frame[name]).tz_localize(None).to_numpy("M8[D]")
            days = np.where(np.isnat(days), given, days)
        codes, distinct = pd.factorize(days, use_na_sentinel=False)
        dates = pd.DatetimeIndex(distinct)
        labels = dates.to_period("Q") if self.period == "quarter" else dates
        labels = labels.strftime(_PERIODS[self.period or "day"])
        codes_of, names = pd.factorize(labels.fillna("undated"), sort=True)
        return pd.Series(pd.Categorical.from_codes(codes_of[codes], names), frame.index)

    def empty(self) -> pd.DataFrame:
        """Give a frame with the table's columns and no rows."""
        return _empty(self.columns).copy()

    def cast(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Give the declared columns that are present their declared types."""
        found = frame.dtypes.to_dict()
        wanted = {c.name: c.dtype for c in self.columns if found.get(c.name, c.dtype) != c.dtype}
        return frame.assign(**{name: frame[name].astype(dtype) for name, dtype in wanted.items()})

    def conform(self, frame: pd.DataFrame) -> pd.DataFrame:
        """A frame as it would be read back from the lake; see `to_arrow`."""
        rows = self.from_arrow(self.to_arrow(frame))
        if not (self.is_by_date_alone and len(rows)):
            return rows
        files = self.periods(rows).astype("str").to_numpy()  # sums must run in the lake's order
        return rows.take(files.argsort(kind="stable")).reset_index(drop=True)

    def from_arrow(self, rows: pa.Table) -> pd.DataFrame:
        """Make a frame with the declared types."""
        for place, kind in enumerate(rows.schema.types):
            if kind == pa.date32():
                dates = rows.column(place).cast(pa.timestamp("us"))
                rows = rows.set_column(place, rows.field(place).name, dates)
        masked = {c.name for c in self.columns if c.dtype in _NULLABLE.values()}
        names = [name for name in rows.column_names if name in masked]
        frame = rows.drop_columns(names).to_pandas(use_threads=False, types_mapper=_MAPS.get)
        if names:  # apart, or those with nulls would pass through floats and objects
            apart = rows.select(names).to_pandas(use_threads=False, types_mapper=_MASKED.get)
            frame = pd.concat([frame, apart], axis="columns")[rows.column_names]
        return self.cast(frame)

    def to_arrow(self, frame: pd.DataFrame, **constants: object) -> pa.Table:
        """Order, type and check a frame. Columns that it lacks come from `constants`, or are null.

        Raises:
            ValueError: The frame breaks the contract.
        """
        given, columns = dict(frame.items()), {}
        for column in self.columns:
            if len(frame) and column.name in given:
                cells = column.to_arrow(given[column.name])
            elif len(frame) and column.name not in constants and not column.nullable:
                raise ValueError(f"it lacks the column {column.name}")
            else:
                cell = pa.scalar(constants.get(column.name)).cast(column.arrow_type)
                cells = pa.repeat(cell, len(frame))
            column.check(cells)
            columns[column.name] = cells
        further = [name for name in given if name not in columns] if self.open else []
        return self._ordered(pa.table(columns | {name: pa.array(given[name]) for name in further}))

    def _ordered(self, rows: pa.Table) -> pa.Table:
        if len(rows) < 2 or not (self.key or self.order):
            return rows
        if self.key and len(rows.group_by(self.key, use_threads=False).aggregate([])) < len(rows):
            raise ValueError(f"some rows have the same {', '.join(self.key)}")
        order = self.key or dict.fromkeys([*self.order, *rows.column_names])
        places = pc.sort_indices(rows := rows.combine_chunks(), [(n, "ascending") for n in order])
        return rows.take(places) if (places.to_numpy() != np.arange(len(rows))).any() else rows
