"""A file of any format as sheets, a block of rows at a time."""

import hashlib
import json
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from stayrank.errors import InputError
from stayrank.sources import files
from stayrank.sources.delimited import MAX_ROW_CHARACTERS, Delimited
from stayrank.sources.files import File
from stayrank.sources.grid import Sheet, as_text, header_key, refuse_width, tidy, typed_text
from stayrank.sources.workbooks import workbook_sheets

BLOCK_CHARACTERS = 8 * 1024**2
BLOCK_ROWS = 100_000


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
            raise InputError("It is not JSON Lines.", "Save one object a line.", self.name)
        columns = {at: [row.get(name) for row in records.values()] for at, name in enumerate(names)}
        cells = tidy(columns, list(records))
        return Sheet(self.name, [*names], cells, ".", malformed, is_partial=rows_before > 0), number


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:32]


def _text_blocks(
    file: File,
    keys: Collection[str],
    encoding: str | None,
    earlier: Sequence[Mark],
    limit: int | None,
) -> Iterator[Block]:
    with file.open() as raw:
        stream = files.open_text(raw, encoding)
        start = files.require_text(stream.read(MAX_ROW_CHARACTERS), file.name, encoding)
        if not start.strip():
            raise InputError("The file is empty.", "Export it again, or remove it.", file.name)
        is_json = files.suffix_of(file.name) in files.JSON_LINES
        form = _JsonLines(file.name) if is_json else Delimited.of(file.name, start, keys)
        text, row, size = start, 0, 0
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
                sheet, row = form.sheet(files.require_text(block, file.name, encoding), row)
                yield Mark(_digest(block), length, row), [sheet]


def _parquet_blocks(file: File, keys: Collection[str] | None, limit: int | None) -> Iterator[Block]:
    with file.open() as raw:
        try:
            parquet, row = pq.ParquetFile(raw, pre_buffer=False), 0
            groups = map(parquet.metadata.row_group, range(parquet.num_row_groups))
            files.refuse_oversize(file.name, sum(group.total_byte_size for group in groups), limit)
            header = parquet.schema_arrow.names
            refuse_width(file.name, len(header))
            wanted = {at: n for at, n in enumerate(header) if keys is None or header_key(n) in keys}
            batches = parquet.iter_batches(
                BLOCK_ROWS, columns=[*wanted.values()], use_threads=False
            )
            for batch in batches if parquet.metadata.num_rows else [parquet.read()]:
                columns = {at: typed_text(batch[name]) for at, name in wanted.items()}
                cells = tidy(columns, range(row + 1, (row := row + len(batch)) + 1))
                yield Mark(), [Sheet(file.name, header, cells, is_typed=True)]
        except (pa.ArrowException, KeyError):
            raise InputError(
                "It is damaged, or not Parquet.", "Export it again.", file.name
            ) from None


def _with_partition(sheet: Sheet, file: File) -> Sheet:
    """Add the columns that the file's folders state, unless it has them itself."""
    header, cells = list(sheet.header), sheet.cells
    for name, value in file.partition.items():
        if header_key(name) not in map(header_key, header):
            cells[len(header)] = pd.Series(value.strip() or None, cells.index, "str")
            header.append(name)
    return replace(sheet, header=header)


def read_blocks(
    file: File,
    keys: Collection[str],
    encoding: str | None,
    *,
    only_keys: bool = False,
    earlier: Sequence[Mark] = (),
    limit: int | None = None,
) -> Iterator[Block]:
    """Give a file's rows in blocks of bounded size. A workbook is one block.

    Args:
        keys: The `header_key` of each expected column, by which the header row is found.
        only_keys: Other columns may be left unread.
        earlier: The blocks of the last reading, which are not parsed while they still match.
        limit: The most bytes that the file may hold, if not `files.MAX_BYTES`.
    """
    suffix = files.suffix_of(file.name)
    blocks: Iterator[Block]
    if suffix in files.WORKBOOKS:
        blocks = iter([(Mark(), workbook_sheets(file.name, keys))])
    elif suffix in files.PARQUET:
        blocks = _parquet_blocks(file, keys if only_keys else None, limit)
    else:
        blocks = _text_blocks(file, keys, encoding, earlier, limit)
    for mark, sheets in blocks:
        yield mark, sheets and [_with_partition(sheet, file) for sheet in sheets]


def load_sheets(path: Path | str, expected: Collection[str], encoding: str | None) -> list[Sheet]:
    """Load the sheets that a file shows, each whole. `expected` names help to find the header."""
    blocks: dict[str, list[Sheet]] = {}
    for _, sheets in read_blocks(File(str(path)), {*map(header_key, expected)}, encoding):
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
