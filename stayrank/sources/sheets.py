"""A file of any supported format as sheets of text cells under a header."""

import io
import json
import re
import unicodedata
import zipfile
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import date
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
        raise InputError("The file is empty.", "Export it again, or remove it.", path)
    try:
        if suffix in files.PARQUET:
            return [_parquet(path, data)]
        if suffix in files.WORKBOOKS:
            return _workbook(path, data, keys)
        text = files.decode(data, path, encoding)
        if suffix in files.JSON_LINES:
            return [_json_lines(path, text)]
        return [_delimited(path, text, keys)]
    except (pa.ArrowException, CalamineError, zipfile.BadZipFile, OSError) as error:
        raise InputError("The file cannot be read.", "Export it again.", path, str(error)) from None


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


def _refuse_width(where: object, width: int) -> None:
    if width > MAX_COLUMNS:
        raise InputError(f"It has more than {MAX_COLUMNS:,} columns.", "Remove unused ones.", where)


def _split(path: Path, data: bytes, mark: str, width: int) -> list[pd.DataFrame]:
    """Delimited text as one frame for each number of cells in a row, indexed by row number."""
    _refuse_width(path, width)
    others: dict[int, dict[int, str]] = defaultdict(dict)

    def set_aside(row: arrow_csv.InvalidRow) -> str:
        others[row.actual_columns][row.number] = row.text
        return "skip"

    names = [str(position) for position in range(width)]
    reading = arrow_csv.ReadOptions(column_names=names, use_threads=False, block_size=4 * 1024**2)
    parsing = arrow_csv.ParseOptions(delimiter=mark, newlines_in_values=True)
    parsing.ignore_empty_lines, parsing.invalid_row_handler = False, set_aside
    as_text = arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string()))
    cells = arrow_csv.read_csv(pa.BufferReader(data + b"\n"), reading, parsing, as_text)
    aside = [number for rows in others.values() for number in rows]
    numbers = np.delete(np.arange(len(cells) + len(aside) + 1), [0, *aside])
    return [cells.to_pandas().rename(columns=int).set_axis(numbers)] + [
        _split(path, "\n".join(rows.values()).encode(), mark, other)[0].set_axis(list(rows))
        for other, rows in others.items()
    ]


def _well_quoted(path: Path, text: str, mark: str) -> bytes:
    """Drop the spaces before quotes. Refuse an unclosed one, which would swallow rows."""
    if '"' not in text:
        return text.encode()
    whole, quoted = pa.array([text], pa.large_string()), '"(?:[^"]|"")*"'
    if f'{mark} "' in text:
        whole = pc.replace_substring_regex(whole, f"(^|[{mark}\n]) *({quoted})", r"\1\2")
    cell = f'(?:{quoted}|[^"{mark}\n][^{mark}\n]*|)'
    if rest := pc.replace_substring_regex(whole, f"^(?:{cell}(?:[{mark}\n]|$))*", "")[0].as_py():
        line = text.count("\n") - rest.count("\n") + 1
        raise InputError("A row has an unclosed quote.", "Close it.", f"line {line} of {path}")
    return bytes(whole[0].as_buffer())


def _delimited(path: Path, text: str, keys: set[str]) -> Sheet:
    lines = text[: 2 * 1024**2].split("\n", HEADER_SEARCH_ROWS)[:HEADER_SEARCH_ROWS]
    head, found = "\n".join(lines).encode(), {}
    for mark in [mark for mark in ",;\t|" if mark.encode() in head] or ",":
        numbered = (row for part in _split(path, head, mark, 1) for row in part.itertuples())
        rows = [list(row[1:]) for row in sorted(numbered)]
        position, score = _find_header(rows, keys)
        found[mark] = score, position + 1, len(rows[position])
    mark = max(found, key=lambda mark: found[mark][0])
    _, header_row, width = found[mark]
    data = _well_quoted(path, text, mark)
    parts = [part.loc[header_row:] for part in _split(path, data, mark, width)]
    overfull = [row for part in parts for row in _tidy(part.iloc[:, width:]).index]
    cells = pd.concat([part.iloc[:, :width] for part in parts]).sort_index().drop(overfull)
    malformed = dict.fromkeys(sorted(overfull), "more cells than the header; quote the separators")
    header = [cell.strip() for cell in cells.iloc[0].fillna("")]
    return Sheet(str(path), header, _tidy(cells[1:]), None if mark == ";" else ".", malformed)


def _workbook(path: Path, data: bytes, keys: set[str]) -> list[Sheet]:
    if zipfile.is_zipfile(io.BytesIO(data)):
        parts = zipfile.ZipFile(io.BytesIO(data)).infolist()
        files.refuse_oversize(path, sum(part.file_size for part in parts))
    book = CalamineWorkbook.from_filelike(io.BytesIO(data))
    sheets = []
    for title in book.sheet_names:
        grid = book.get_sheet_by_name(title).to_python(skip_empty_area=False)
        if rows := [[_as_text(cell) for cell in row] for row in grid]:
            at, _ = _find_header(rows[:HEADER_SEARCH_ROWS], keys)
            cells = pd.DataFrame(rows, range(1, len(rows) + 1), dtype="str")[at + 1 :]
            sheets.append(Sheet(f"{path} [{title}]", [*map(str.strip, rows[at])], _tidy(cells)))
    if not sheets:
        raise InputError("Every sheet is empty.", "Export it again, or remove it.", path)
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


def _json_lines(path: Path, text: str) -> Sheet:
    records, malformed = {}, {}
    names: dict[str, None] = {}
    for number, line in enumerate(text.split("\n"), start=1):
        try:
            record = json.loads(line) if line.strip() else {}
            records[number] = {key: _as_text(value) for key, value in record.items()}
            names |= dict.fromkeys(record)
        except (ValueError, AttributeError, RecursionError):
            malformed[number] = "not a JSON object"
        _refuse_width(path, len(names))
    if not names:
        raise InputError("It is not JSON Lines.", "Save one JSON object on each line.", path)
    cells = pd.DataFrame(list(records.values()), index=list(records), columns=list(names))
    cells = cells.set_axis(range(len(names)), axis="columns")
    return Sheet(str(path), list(names), _tidy(cells), malformed=malformed)
