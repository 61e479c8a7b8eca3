"""A file of any supported format as sheets of text cells under a header."""

import csv
import io
import json
import re
import unicodedata
import zipfile
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from datetime import date
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv
import pyarrow.parquet as pq
from python_calamine import CalamineError, CalamineWorkbook

from stayrank.errors import InputError
from stayrank.sources import files

HEADER_SEARCH_ROWS = 50
MAX_COLUMNS = 5_000
CHUNK_CELLS = 200_000
LARGE_BYTES = 1024**2
csv.field_size_limit(1024**2)


@dataclass
class Sheet:
    """Cells as trimmed text, null where empty.

    Attributes:
        name: The file, and the sheet of a workbook.
        header: The columns' names as written. They may repeat or be empty.
        cells: Columns numbered by position, indexed by row number. Blank rows are gone.
        decimal: The decimal mark that the format implies, if it implies one.
        malformed: The reason for each row that could not be split into these columns.
    """

    name: str
    header: list[str]
    cells: pd.DataFrame
    decimal: str | None = "."
    malformed: dict[int, str] = field(default_factory=dict)


def header_key(name: str) -> str:
    """A header without its letter case, spaces and punctuation."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", name).casefold())


def load_sheets(path: Path, expected: Collection[str], encoding: str | None) -> list[Sheet]:
    """Read one file. The header is the early row that has most of the `expected` names."""
    keys = {header_key(name) for name in expected}
    suffix, data = files.suffix_of(path), files.load_bytes(path)
    if not data.strip():
        raise InputError(f"{path} is empty. Export it again, or remove it.")
    try:
        if suffix in files.PARQUET:
            return [_parquet(path, data)]
        if suffix in files.WORKBOOKS:
            return _workbook(path, data, keys)
        charset = files.encoding_of(data, path, encoding)
        if suffix in files.JSON_LINES:
            return [_json_lines(path, _lines(data, charset))]
        return [_delimited(path, data, charset, keys)]
    except (pa.ArrowException, CalamineError, zipfile.BadZipFile, UnicodeError, OSError) as error:
        raise InputError(f"Cannot read {path}: {error}. Export it again.") from None


def _lines(data: bytes, charset: str) -> Iterator[str]:
    text = io.TextIOWrapper(io.BytesIO(data), charset, newline=None)
    return chain([text.readline().removeprefix("\ufeff")], text)


def _as_text(value: Any) -> str:
    if isinstance(value, float):
        text = repr(value).removesuffix(".0")
        return f"{text}0" if text[-4:-3] == "." and "e" not in text else text  # not 1.234
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False, default=str)
    if isinstance(value, date):
        return value.isoformat()
    return "" if value is None else str(value)


def _find_header(rows: list[list[str]], keys: set[str]) -> tuple[int, tuple[int, int]]:
    """The header's position, and a score of how much it looks like one."""
    matches = [len(keys.intersection(map(header_key, row))) for row in rows]
    widths = [sum(bool(cell.strip()) for cell in row) for row in rows]
    best = [i for i in range(len(rows)) if matches[i] == max(matches)]
    widest = max(widths[i] for i in best)
    position = next(i for i in best if widths[i] > widest / 2 or not widest)
    return position, (matches[position], widths[position])


def _tidy(cells: pd.DataFrame) -> pd.DataFrame:
    for position in cells:
        text = cells[position].astype("str").str.strip()
        cells[position] = text.mask(text == "")
    return cells.dropna(how="all")


def _from_rows(name: str, rows: Iterable[list[str]], header_at: int) -> Sheet:
    rows = islice(rows, header_at, None)
    header = [cell.strip() for cell in next(rows)]
    width, start = len(header), header_at + 2
    if width > MAX_COLUMNS:
        raise InputError(f"{name} has more than {MAX_COLUMNS:,} columns. Remove the unused ones.")
    parts, malformed = [pd.DataFrame(columns=range(width), dtype="str")], {}
    while chunk := list(islice(rows, CHUNK_CELLS // max(width, 1))):
        for offset, row in enumerate(chunk):
            if len(row) != width:
                if any(cell.strip() for cell in row[width:]):
                    malformed[start + offset] = "more cells than the header; quote the separators"
                    row = []
                chunk[offset] = (row + [""] * width)[:width]
        part = pd.DataFrame(dict(enumerate(zip(*chunk, strict=True))), dtype="str")
        parts.append(_tidy(part.set_axis(part.index + start)))
        start += len(chunk)
    return Sheet(name, header, pd.concat(parts), malformed=malformed)


def _from_regular(name: str, data: bytes, mark: str, header: list[str]) -> Sheet | None:
    """A regular file, four times as fast. None where `csv` is needed to name the bad rows."""
    if b'"' in data:  # Arrow would let an unclosed quote swallow the rows after it
        cell = f'(?:"(?:[^"]|"")*"|[^"{mark}\\r\\n]*)'
        ends = pa.array([0, len(data)], pa.int64()).buffers()[1]
        whole = pa.Array.from_buffers(pa.large_binary(), 1, [None, ends, pa.py_buffer(data)])
        regular = f"^(?:\\xef\\xbb\\xbf)?(?:{cell}[{mark}\\r\\n])*{cell}$"
        if not pc.match_substring_regex(whole, regular)[0].as_py():
            return None
    windows = b"\r" in data and b'"' in data
    names = [str(position) for position in range(len(header))]
    columns: list[list[pa.Array]] = [[] for _ in names]
    numbers, start = [], 1
    try:
        for batch in arrow_csv.open_csv(
            pa.BufferReader(data),
            arrow_csv.ReadOptions(column_names=names, use_threads=False, block_size=4 * 1024**2),
            arrow_csv.ParseOptions(
                delimiter=mark, newlines_in_values=True, ignore_empty_lines=False
            ),
            arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string())),
        ):
            texts = [pc.utf8_trim_whitespace(column) for column in batch.columns]
            filled = np.logical_or.reduce([np.asarray(pc.not_equal(text, "")) for text in texts])
            filled[:1] &= start > 1  # the header
            numbers.append(start + np.flatnonzero(filled))
            start += len(batch)
            for chunks, text in zip(columns, texts, strict=True):
                if windows:
                    text = pc.replace_substring(text, "\r\n", "\n")
                chunks.append(pc.if_else(pc.equal(text, ""), None, text).filter(filled))
    except pa.ArrowInvalid:
        return None
    arrays = {i: pd.array(pa.chunked_array(chunks), "str") for i, chunks in enumerate(columns)}
    cells = pd.DataFrame(arrays, np.concatenate(numbers))
    return Sheet(name, [cell.strip() for cell in header], cells)


def _delimited(path: Path, data: bytes, charset: str, keys: set[str]) -> Sheet:
    head = [line[:100_000] for line in islice(_lines(data, charset), HEADER_SEARCH_ROWS)]
    try:
        found = {
            mark: _find_header(list(csv.reader(head, delimiter=mark, skipinitialspace=True)), keys)
            for mark in ",;\t|"
        }
    except csv.Error as error:
        raise InputError(f"Cannot read {path}: {error}. Export it again as CSV.") from None
    mark = max(found, key=lambda mark: found[mark][1])
    rows = csv.reader(_lines(data, charset), delimiter=mark, skipinitialspace=True, strict=True)
    try:
        sheet = None
        if len(data) > LARGE_BYTES and charset in ("utf_8", "utf-8") and not found[mark][0]:
            header = next(csv.reader(head, delimiter=mark, skipinitialspace=True))
            if len(header) <= MAX_COLUMNS:
                sheet = _from_regular(str(path), data, mark, header)
        sheet = sheet or _from_rows(str(path), rows, found[mark][0])
    except csv.Error as error:
        raise InputError(
            f"Cannot read {path} at line {rows.line_num}: {error}. Look for an unclosed quote at "
            "or above that line."
        ) from None
    sheet.decimal = None if mark == ";" else "."
    return sheet


def _workbook(path: Path, data: bytes, keys: set[str]) -> list[Sheet]:
    if zipfile.is_zipfile(io.BytesIO(data)):
        parts = zipfile.ZipFile(io.BytesIO(data)).infolist()
        files.refuse_oversize(path, sum(part.file_size for part in parts))
    book = CalamineWorkbook.from_filelike(io.BytesIO(data))
    sheets = []
    for title in book.sheet_names:
        grid = book.get_sheet_by_name(title).to_python(skip_empty_area=False)
        if rows := [[_as_text(cell) for cell in row] for row in grid]:
            header_at, _ = _find_header(rows[:HEADER_SEARCH_ROWS], keys)
            sheets.append(_from_rows(f"{path} [{title}]", rows, header_at))
    if not sheets:
        raise InputError(f"{path} has only empty sheets. Export it again, or remove it.")
    return sheets


def _parquet(path: Path, data: bytes) -> Sheet:
    file = pq.ParquetFile(pa.BufferReader(data))
    groups = map(file.metadata.row_group, range(file.num_row_groups))
    files.refuse_oversize(path, sum(group.total_byte_size for group in groups))
    table = file.read()
    cells = pd.DataFrame(
        {
            position: pd.Series([_as_text(value) for value in column.to_pylist()], dtype="str")
            if pa.types.is_nested(column.type) or pa.types.is_floating(column.type)
            else column.cast(pa.large_string()).to_pandas()
            for position, column in enumerate(table.columns)
        }
    )
    return Sheet(str(path), table.column_names, _tidy(cells.set_axis(cells.index + 1)))


def _json_lines(path: Path, lines: Iterator[str]) -> Sheet:
    records, malformed = {}, {}
    names: dict[str, None] = {}
    for number, line in enumerate(lines, start=1):
        try:
            record = json.loads(line) if line.strip() else {}
            records[number] = {key: _as_text(value) for key, value in record.items()}
            names |= dict.fromkeys(record)
        except (ValueError, AttributeError, RecursionError):
            malformed[number] = "not a JSON object"
        if len(names) > MAX_COLUMNS:
            raise InputError(f"{path} has more than {MAX_COLUMNS:,} keys. Remove the unused ones.")
    if not names:
        raise InputError(f"{path} is not JSON Lines. Save it with one JSON object on each line.")
    cells = pd.DataFrame(list(records.values()), index=list(records), columns=list(names))
    cells = cells.set_axis(range(len(names)), axis="columns")
    return Sheet(str(path), list(names), _tidy(cells), malformed=malformed)
