"""A sheet: cells of text under a header, whatever format they came in."""

import json
import re
import unicodedata
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from decimal import Decimal
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from stayrank.errors import InputError

HEADER_SEARCH_ROWS = 50
MAX_COLUMNS = 5_000
NUMBERED = "#"  # ends the key that stands for headers such as `price1` and `price_B`
_NUMBER = re.compile(r"(?<!\d)\d{1,3}(?=\D*$)|(?<=[_. ])[A-Z]$")


@dataclass
class Sheet:
    """Cells as trimmed text, null where empty.

    Attributes:
        name: The file, and the sheet of a workbook.
        header: The columns' names as written. They may repeat or be empty.
        cells: Columns numbered by position, indexed by row number. Blank rows are gone, and a
            typed format leaves out the columns that nobody asked for. Where it does, its numbers,
            flags and times keep their types; see `written`.
        decimal: The decimal mark that the format implies, if it implies one.
        malformed: The reason for each row that could not be split into these columns.
        is_typed: A program wrote its numbers, so that `1.150` is never over a thousand.
        is_hidden: Its workbook does not show it.
        is_partial: Columns that it lacks may only be empty in these rows.
        is_sparse: Its format leaves out empty cells, so a column may show only in other files.
    """

    name: str
    header: list[str]
    cells: pd.DataFrame
    decimal: str | None = "."
    malformed: dict[int, str] = field(default_factory=dict)
    is_typed: bool = False
    is_hidden: bool = False
    is_partial: bool = False
    is_sparse: bool = False

    def with_column(self, name: str, values: Any) -> "Sheet":
        """Add a column of text."""
        cells = self.cells.copy(deep=False)
        cells[len(self.header)] = pd.Series(values, cells.index, "str")
        return replace(self, header=[*self.header, name], cells=cells)


@lru_cache(2**12)
def header_key(name: str) -> str:
    """Strip a header of its letter case, spaces and punctuation."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", name).casefold())


def split_number(header: str) -> tuple[str, str]:
    """Part a header such as `hotel_2_price` into `hotel_price` and `2`. Most have no number."""
    if not (found := _NUMBER.search(header)):
        return header, ""
    parts = (part.strip("_. ") for part in (header[: found.start()], header[found.end() :]))
    return "_".join(filter(None, parts)), found[0].lstrip("0") or "0"


def is_wanted(header: str, keys: Collection[str] | None) -> bool:
    """Tell whether a column is to be read. Without keys, all are."""
    if keys is None or header_key(header) in keys:
        return True
    stem, number = split_number(header)
    return bool(number) and header_key(stem) + NUMBERED in keys


def refuse_width(where: object, width: int) -> None:
    """Refuse a sheet of more than `MAX_COLUMNS`."""
    if width > MAX_COLUMNS:
        raise InputError(f"It has more than {MAX_COLUMNS:,} columns.", "Remove unused ones.", where)


def as_text(value: Any) -> str:
    """Write a typed value as the text that reads back as the same value."""
    if isinstance(value, float):
        text = repr(float(value)).removesuffix(".0")
        return f"{text}0" if text[-4:-3] == "." and "e" not in text else text  # not 1.234
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False, default=as_text)
    if isinstance(value, bytes):
        text = value.decode(errors="replace")
        return text if text.isprintable() and "\ufffd" not in text else value.hex()
    if isinstance(value, Decimal):
        return re.sub(r"\.0+$", "", f"{value:f}")
    if isinstance(value, date):
        return value.isoformat()
    return "" if value is None else str(value)


def find_header(rows: list[list[str]], keys: Collection[str]) -> tuple[int, tuple[int, int]]:
    """Find the row that has most of the expected headers, and score how much it looks like one."""
    matches = [len({*map(header_key, row)}.intersection(keys)) for row in rows]
    widths = [sum(bool(cell.strip()) for cell in row) for row in rows]
    best = [i for i in range(len(rows)) if matches[i] == max(matches)]
    widest = max(widths[i] for i in best)
    position = next(i for i in best if widths[i] > widest / 2 or not widest)
    return position, (matches[position], widths[position])


def tidy(columns: dict[int, Any], rows: Sequence[int] | np.ndarray) -> pd.DataFrame:
    """Make a sheet's cells from columns and their row numbers."""
    cells, is_filled = {}, np.zeros(len(rows), bool)
    for position, column in columns.items():
        given = pa.array(column, pa.large_string()) if isinstance(column, list | tuple) else column
        if given.type == pa.large_string():
            given = pc.utf8_trim_whitespace(given)
            if pc.any(is_empty := pc.equal(pc.binary_length(given), 0)).as_py():
                given = pc.if_else(is_empty, None, given)
            cells[position] = pd.array(given, "str")
        else:
            cells[position] = pd.arrays.ArrowExtensionArray(given)
        is_filled |= np.asarray(given.is_valid())
    frame = pd.DataFrame(cells, np.asarray(rows, np.int64), copy=False)
    return frame if is_filled.all() else frame[is_filled]


@lru_cache(16)
def _nulls(length: int, dtype: str) -> pd.Series:
    return pd.Series(index=range(length), dtype=dtype)


def blank(index: pd.Index, dtype: str) -> pd.Series:
    """Give a column of nulls. Those of one length share their memory, as a log lacks many."""
    return _nulls(len(index), dtype).set_axis(index)


def written(cells: pd.Series) -> pd.Series:
    """Give a sheet's column as text, whether or not it has kept its type."""
    if cells.dtype == "str":
        return cells
    coded = pa.table({"cells": cells})["cells"].combine_chunks().dictionary_encode()
    return pd.Series(pd.array(typed_text(coded.dictionary).take(coded.indices), "str"), cells.index)


def typed_text(column: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    """Write a typed column as text."""
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    if pa.types.is_map(column.type):
        maps = (None if pairs is None else dict(pairs) for pairs in column.to_pylist())
        return pa.array(map(as_text, maps), pa.large_string())
    is_opaque = isinstance(column.type, pa.BaseExtensionType) or "binary" in str(column.type)
    if is_opaque or pa.types.is_nested(column.type):
        return pa.array(map(as_text, column.to_pylist()), pa.large_string())
    if pa.types.is_decimal(column.type):
        text = pc.replace_substring_regex(column.cast(pa.large_string()), r"^0E-\d+$", "0")
        return pc.replace_substring_regex(text, r"\.0+$", "")
    if pa.types.is_floating(column.type):
        try:
            column = column.cast(pa.int64())  # as pandas keeps ids that have gaps
        except pa.ArrowInvalid:
            return pc.replace_substring_regex(column.cast(pa.large_string()), r"\.\d{3}$", r"\00")
    return column.cast(pa.large_string())


def typed_sheet(
    name: str, header: list[str], columns: dict[int, Any], rows: range, keeps_types: bool
) -> Sheet:
    """Make a sheet of Arrow columns. Numbers, flags and times need not pass through text."""
    for at, column in columns.items():
        kind = column.type
        is_time = pa.types.is_timestamp(kind) or pa.types.is_date(kind)
        is_plain = is_time or pa.types.is_integer(kind) or kind in (pa.float64(), pa.bool_())
        columns[at] = column if keeps_types and is_plain else typed_text(column)
    return Sheet(name, header, tidy(columns, np.arange(rows.start, rows.stop)), is_typed=True)


def frame_sheet(name: str, frame: pd.DataFrame, keys: Collection[str] | None) -> Sheet:
    """Make a sheet of a frame's columns that have these header keys, and of its named index."""
    frame = frame.reset_index([n for n in frame.index.names if n is not None and n not in frame])
    header, columns = [str(label).strip() for label in frame.columns], {}
    for position, label in enumerate(header):
        if is_wanted(label, keys):
            values = frame.iloc[:, position]
            try:
                columns[position] = pa.array(values)
            except pa.ArrowException:  # values of several types
                known = values.astype(object).where(values.notna(), None)
                columns[position] = pa.array(map(as_text, known), pa.large_string())
    return typed_sheet(name, header, columns, range(1, len(frame) + 1), keys is not None)
