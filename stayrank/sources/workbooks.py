"""Spreadsheets: xlsx, xls and ods."""

import io
import re
import zipfile
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any
from xml.etree.ElementTree import ParseError

from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from stayrank.errors import InputError
from stayrank.sources import files
from stayrank.sources.grid import (
    HEADER_SEARCH_ROWS,
    MAX_COLUMNS,
    Sheet,
    as_text,
    find_header,
    tidy,
)

Grid = tuple[str, bool, Iterable[Sequence[Any]]]  # a title, whether it is hidden, and its rows


def _is_sparse(xml: bytes) -> bool:
    """Tell whether a stray cell makes a sheet's rectangle far larger than its content."""
    last = re.match(
        rb'<(?:\w+:)?row [^>]*?r="(\d+)"', xml[xml.rfind(b"<", 0, xml.rfind(b"row ")) :]
    )
    letters = {*re.findall(rb'c r="([A-Z]{1,3})', xml)}
    columns = [sum((c - 64) * 26**i for i, c in enumerate(name[::-1])) for name in letters]
    return bool(last) and int(last[1]) * max(columns, default=0) > 200_000 + len(xml)  # type: ignore[index]


def _grids(name: str, data: bytes) -> Iterator[Grid]:
    """Calamine is the quicker, but holds every cell of the rectangle; openpyxl only filled ones."""
    if zipfile.is_zipfile(io.BytesIO(data)):
        archive = zipfile.ZipFile(io.BytesIO(data))
        files.refuse_oversize(name, sum(part.file_size for part in archive.infolist()))
        parts = (part for part in archive.namelist() if part.startswith("xl/worksheets/"))
        if any(_is_sparse(archive.read(part)) for part in parts):
            from openpyxl import load_workbook

            for sheet in load_workbook(io.BytesIO(data), read_only=True, data_only=True).worksheets:
                sheet.reset_dimensions()
                yield sheet.title, sheet.sheet_state != "visible", sheet.iter_rows(values_only=True)
            return
    book = CalamineWorkbook.from_filelike(io.BytesIO(data))
    for about in book.sheets_metadata:
        rows = book.get_sheet_by_name(about.name).to_python(skip_empty_area=False)
        yield about.name, about.visible != SheetVisibleEnum.Visible, rows


def _sheet(name: str, grid: Iterable[Sequence[Any]], keys: Collection[str]) -> Sheet | None:
    texts = ([*map(as_text, row[:MAX_COLUMNS])] for row in grid)
    head = list(islice(texts, HEADER_SEARCH_ROWS))
    if not (width := max(map(len, head), default=0)):
        return None
    at, _ = find_header(head, keys)
    numbered = enumerate(chain(head[at:], texts), at + 1)
    rows = {n: (row + [""] * width)[:width] for n, row in numbered if n == at + 1 or any(row)}
    header = [cell.strip() for cell in rows.pop(at + 1)]
    columns = [*zip(*rows.values(), strict=True)] or [()] * width
    return Sheet(name, header, tidy(dict(enumerate(columns)), list(rows)))


def workbook_sheets(name: str, keys: Collection[str]) -> list[Sheet]:
    """Load each sheet that is not empty. The header is the early row that has most of `keys`."""
    sheets = []
    try:
        for title, is_hidden, grid in _grids(name, files.load_bytes(name)):
            if sheet := _sheet(f"{name} [{title}]", grid, keys):
                sheet.is_hidden = is_hidden
                sheets.append(sheet)
    except (CalamineError, zipfile.BadZipFile, ParseError, KeyError, ValueError):
        problem = "It is a damaged or locked workbook, or an archive."
        raise files.NotATable(problem, "Export it again, or unpack it.", name) from None
    if not sheets:
        raise InputError("Every sheet is empty.", "Export it again, or remove it.", name)
    return sheets
