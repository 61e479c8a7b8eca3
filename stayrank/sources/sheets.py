"""A file of any format as sheets, a block of rows at a time."""

import hashlib
import io
import json
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import IO, NamedTuple

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from stayrank.errors import InputError
from stayrank.sources import files
from stayrank.sources.delimited import MAX_ROW_CHARACTERS, Delimited
from stayrank.sources.delta import DeltaTable
from stayrank.sources.files import EmptyFile, File, NotATable
from stayrank.sources.grid import (
    Sheet,
    as_text,
    header_key,
    is_wanted,
    refuse_width,
    tidy,
    typed_sheet,
)
from stayrank.sources.workbooks import workbook_sheets

BLOCK_CHARACTERS = 8 * 1024**2
BLOCK_ROWS = 250_000
_WORKBOOK_STARTS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_UNREAD_FORMATS = {b"Obj\x01": "Avro", b"ORC\n": "ORC", b"ARROW1": "Arrow"}  # by their first bytes


class Mark(NamedTuple):
    """What tells a block of text again: its hash and length, and the number of its last row."""

    digest: str = ""
    length: int = 0
    last_row: int = 0


Block = tuple[Mark, list[Sheet] | None]  # no sheets where it is the block that was read before


@dataclass(frozen=True)
class _JsonLines:
    name: str

    def whole_rows(self, text: str, lines_before: int, is_last: bool) -> int:
        length = text.rfind("\n") + 1
        if len(text) - length > MAX_ROW_CHARACTERS:
            raise InputError("A line is longer than 2 MiB.", "Save one object a line.", self.name)
        return length

    def sheet(self, text: str, rows_before: int) -> tuple[Sheet, int]:
        records, malformed, number = {}, {}, rows_before
        names: dict[str, None] = {}
        for number, line in enumerate(text.split("\n")[:-1], rows_before + 1):
            try:
                record = json.loads(line) if line.strip() else {}
                records[number] = {key: as_text(value) for key, value in record.items()}
                names |= dict.fromkeys(record)
            except (ValueError, AttributeError, RecursionError):
                malformed[number] = "not a JSON object"
            refuse_width(self.name, len(names))
        if not names and not rows_before:
            raise NotATable("It is not JSON Lines.", "Save one object a line.", self.name)
        columns = {at: [row.get(name) for row in records.values()] for at, name in enumerate(names)}
        cells = tidy(columns, list(records))
        sheet = Sheet(self.name, [*names], cells, ".", malformed, is_sparse=True)
        return replace(sheet, is_partial=rows_before > 0), number


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:32]


def _array_as_lines(name: str, start: str, rest: IO[str]) -> IO[str]:
    """Write a JSON array, which has to be parsed whole, as JSON Lines."""
    text = start + rest.read(files.MAX_BYTES)
    files.refuse_oversize(name, len(text))
    try:
        return io.StringIO("\n".join(map(json.dumps, json.loads(text))))
    except (ValueError, RecursionError):
        raise InputError("Its JSON is damaged.", "Export it again.", name) from None


def _require_keys(name: str, header: Iterable[str], keys: Collection[str]) -> None:
    if len({*map(header_key, header)}.intersection(keys)) < 2:
        raise NotATable("It has none of the table's columns.", "Remove it.", name)


def _text_blocks(
    file: File,
    stream: IO[str],
    keys: Collection[str],
    earlier: Sequence[Mark],
    limit: int | None,
    is_doubtful: bool,
) -> Iterator[Block]:
    text = files.require_text(stream.read(MAX_ROW_CHARACTERS), file.name)
    if not text.strip():
        raise EmptyFile("The file is empty.", "Export it again, or remove it.", file.name)
    form: _JsonLines | Delimited = _JsonLines(file.name)
    if re.match(r"\s*\[\s*\{", text):
        text, stream = "", _array_as_lines(file.name, text, stream)
    elif not (re.match(r'\s*\{\s*["}]', text) or re.search(r'(?m)^\{".*\}\r?$', text[:10_000])):
        form = Delimited.of(file.name, text, keys)
        if is_doubtful:  # before prose is split as if it were rows
            _require_keys(file.name, form.header, keys)
    row, size = 0, 0
    for mark in earlier:  # a file that has only grown is parsed from its old end
        text += stream.read(max(mark.length - len(text), 0))
        if _digest(text[: mark.length]) != mark.digest:
            break
        text, row, size = text[mark.length :], mark.last_row, size + mark.length
        yield mark, None
    is_last, wanted = False, BLOCK_CHARACTERS
    while not is_last:
        text += stream.read(max(wanted + 1 - len(text), 0))
        is_last = len(text) <= wanted
        text += "\n" if is_last and text and text[-1] != "\n" else ""
        files.refuse_oversize(file.name, size + len(text), limit)
        length = form.whole_rows(text[: wanted + 1], row, is_last)
        wanted = BLOCK_CHARACTERS if length else 2 * wanted  # for a row longer than a block
        if length:
            block, text, size = text[:length], text[length:], size + length
            sheet, row = form.sheet(files.require_text(block, file.name), row)
            yield Mark(_digest(block), length, row), [sheet]


def _typed_blocks(
    name: str,
    header: list[str],
    keys: Collection[str] | None,
    batches_of: Callable[[list[str]], Iterable[pa.Table]],
) -> Iterator[Block]:
    """Read the columns that have these keys, or else all of them as text."""
    refuse_width(name, len(header))
    wanted, rows = {at: n for at, n in enumerate(header) if is_wanted(n, keys)}, range(1)
    for batch in batches_of(list(wanted.values())):
        columns = {at: batch[n] for at, n in wanted.items()}
        rows = range(rows.stop, rows.stop + len(batch))
        yield Mark(), [typed_sheet(name, header, columns, rows, keys is not None)]


def _parquet_blocks(
    name: str, stream: IO[bytes], keys: Collection[str] | None, limit: int | None
) -> Iterator[Block]:
    try:
        parquet = pq.ParquetFile(stream, pre_buffer=False)
        if not parquet.schema_arrow.names:
            raise EmptyFile("The file is empty.", "Export it again, or remove it.", name)
        groups = map(parquet.metadata.row_group, range(parquet.num_row_groups))
        files.refuse_oversize(name, sum(group.total_byte_size for group in groups), limit)

        def batches_of(columns: list[str]) -> Iterable[pa.Table]:
            if not parquet.metadata.num_rows:
                return [parquet.read()]
            return parquet.iter_batches(BLOCK_ROWS, columns=columns, use_threads=False)

        yield from _typed_blocks(name, parquet.schema_arrow.names, keys, batches_of)
    except (pa.ArrowException, KeyError):
        raise InputError("It is damaged, or not Parquet.", "Export it again.", name) from None


def _with_partition(sheet: Sheet, file: File) -> Sheet:
    """Add the columns that the file's folders state, unless it has them itself."""
    for name, value in file.partition.items():
        if header_key(name) not in map(header_key, sheet.header):
            sheet = sheet.with_column(name, value.strip() or None)
    return sheet


def read_blocks(
    file: File,
    keys: Collection[str],
    encoding: str | None,
    *,
    only_keys: bool = False,
    earlier: Sequence[Mark] = (),
    limit: int | None = None,
    is_doubtful: bool = False,
) -> Iterator[Block]:
    """Give a file's rows in blocks of bounded size. Its first bytes tell its format.

    Args:
        keys: The `header_key` of each expected column, by which the header row is found.
        only_keys: Other columns may be left unread.
        earlier: The blocks of the last reading, which are not parsed while they still match.
        limit: The most bytes that the file may hold, if not `files.MAX_BYTES`.
        is_doubtful: Raise `NotATable` if it shows hardly any of `keys`.
    """
    wanted = keys if only_keys else None
    blocks: Iterable[Block]
    if file.is_delta:
        table = DeltaTable(file.name)
        yield from _typed_blocks(
            file.name, table.header, wanted, partial(table.batches, BLOCK_ROWS)
        )
        return
    with file.open() as stream:
        start = stream.peek()[:8]
        for magic, name in _UNREAD_FORMATS.items():
            if start.startswith(magic):
                raise InputError(f"It is {name}.", "Export it as Parquet.", file.name)
        if start.startswith(_WORKBOOK_STARTS):
            blocks = [(Mark(), workbook_sheets(file.name, keys))]
        elif start.startswith(b"PAR1"):
            blocks = _parquet_blocks(file.name, stream, wanted, limit)
        else:
            text = files.open_text(stream, encoding)
            if re.match(rb"[^\r\n]*\r?\0?\n", stream.peek()):  # then a lone return ends no line
                text.reconfigure(newline="\n")
            blocks = _text_blocks(file, text, keys, earlier, limit, is_doubtful)
        for number, (mark, sheets) in enumerate(blocks):
            sheets = sheets and [_with_partition(sheet, file) for sheet in sheets]
            if is_doubtful and sheets and number == 0:
                _require_keys(file.name, (name for s in sheets for name in s.header), keys)
            yield mark, sheets


def load_sheets(file: File | Path, expected: Collection[str], encoding: str | None) -> list[Sheet]:
    """Load the sheets that a file shows, each whole. `expected` names help to find the header."""
    blocks: dict[str, list[Sheet]] = {}
    file = file if isinstance(file, File) else File(str(file))
    for _, sheets in read_blocks(file, {*map(header_key, expected)}, encoding):
        for sheet in sheets or ():
            if not sheet.is_hidden:
                blocks.setdefault(sheet.name, []).append(sheet)
    return [_joined(parts) if len(parts) > 1 else parts[0] for parts in blocks.values()]


def _joined(parts: list[Sheet]) -> Sheet:
    header, frames = list(parts[0].header), []
    for part in parts:
        if part.is_partial:
            header += [name for name in part.header if name not in header]
            part.cells.columns = pd.Index([header.index(name) for name in part.header])
        frames.append(part.cells)
    malformed = {row: why for part in parts for row, why in part.malformed.items()}
    return replace(parts[0], header=header, cells=pd.concat(frames), malformed=malformed)
