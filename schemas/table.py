"""A table's contract: the one declaration behind reading, validation, Parquet and the docs."""

from dataclasses import dataclass
from typing import Literal

import pandas as pd
import pyarrow as pa

Kind = Literal["id", "label", "text", "number", "integer", "flag", "date", "time"]
Group = Literal["location", "service", "reviews", "review_text", "size"]

_TYPES: dict[Kind, tuple[str, pa.DataType]] = {
    "id": ("str", pa.string()),
    "label": ("str", pa.string()),
    "text": ("str", pa.string()),
    "number": ("float64", pa.float64()),
    "integer": ("int64", pa.int64()),
    "flag": ("bool", pa.bool_()),
    "date": ("datetime64[us]", pa.date32()),
    "time": ("datetime64[us, UTC]", pa.timestamp("us", "UTC")),
}
_NULLABLE = {"int64": "Int64", "bool": "boolean"}


@dataclass(frozen=True)
class Column:
    """One column.

    Attributes:
        kind: An `id` is text kept exactly; a `label` is text whose letter case does not matter.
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
    def dtype(self) -> str:
        dtype = _TYPES[self.kind][0]
        return _NULLABLE.get(dtype, dtype) if self.nullable else dtype

    @property
    def arrow_type(self) -> pa.DataType:
        return _TYPES[self.kind][1]


@dataclass(frozen=True)
class Table:
    """One table.

    Attributes:
        key: Columns that identify a row. Rows are stored in this order.
        order: For a table without a key, the order in which rows are stored. With it, sums do
            not depend on the order of a user's file, even in their last digit.
        partition: Columns whose values name a file. Without any, the table is one file.
        open: Keeps undeclared columns. Only for tables of one file.
    """

    name: str
    about: str
    columns: tuple[Column, ...]
    key: tuple[str, ...] = ()
    partition: tuple[str, ...] = ()
    open: bool = False
    order: tuple[str, ...] = ()

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    def empty(self) -> pd.DataFrame:
        return pd.DataFrame({c.name: pd.Series(dtype=c.dtype) for c in self.columns})

    def cast(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Give the declared columns that are present their declared types."""
        found = frame.dtypes.to_dict()
        wanted = {c.name: c.dtype for c in self.columns if found.get(c.name, c.dtype) != c.dtype}
        return frame.assign(**{name: frame[name].astype(dtype) for name, dtype in wanted.items()})

    def conform(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Order, type and check a frame. Nullable columns that it lacks are added as null.

        Raises:
            ValueError: The frame breaks the contract.
        """
        import pandera.pandas as pandera  # slow to import, and queries never write
        from pandera.errors import SchemaError

        if not len(frame) and not self.open:
            return self.empty()
        absent = [c for c in self.columns if c.name not in frame]
        if missing := [c.name for c in absent if not c.nullable]:
            raise ValueError(f"it lacks the columns {', '.join(missing)}")
        extra = [name for name in frame if name not in self.names] if self.open else []
        frame = frame.reset_index(drop=True)
        frame = frame.assign(
            **{c.name: pd.Series(index=frame.index, dtype=c.dtype) for c in absent}
        )
        frame = self.cast(frame[self.names + extra])
        has_nulls = frame.isna().any()
        if empty := [c.name for c in self.columns if not c.nullable and has_nulls[c.name]]:
            raise ValueError(f"it has null values in {', '.join(empty)}")
        rules = {name: pandera.Column(nullable=True) for name in self.key}
        for column in self.columns:
            bounds = ((pandera.Check.ge, column.minimum), (pandera.Check.le, column.maximum))
            if checks := [check(bound) for check, bound in bounds if bound is not None]:
                rules[column.name] = pandera.Column(nullable=True, checks=checks)
        try:
            schema = pandera.DataFrameSchema(rules, unique=list(self.key) or None)
            schema.validate(frame[list(rules)], inplace=True)
        except SchemaError as error:
            raise ValueError(" ".join(str(error).split())[:300]) from error
        order = list(self.key or self.order)
        return frame.sort_values(order, ignore_index=True) if order else frame

    def to_arrow(self, frame: pd.DataFrame) -> pa.Table:
        declared = {c.name: c.arrow_type for c in self.columns}
        rows = pa.Table.from_pandas(frame, preserve_index=False)
        return rows.cast(pa.schema((f.name, declared.get(f.name, f.type)) for f in rows.schema))
