"""Giving each hotel a row of its own, where a sheet has a whole list in one row."""

import ast
import json
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import PurePath
from typing import Any

import numpy as np
import pandas as pd

from stayrank.sources.cells import blank_missing, by_word
from stayrank.sources.grid import Sheet, as_text, blank, header_key, split_number, tidy, written

MAX_DEPTH = 8  # of a nested field
SAMPLE_ROWS, CHUNK_ROWS = 200, 2_000
# The headers that numbered columns gain: the row that they were in, and each one's number.
FILE_ROW, ALTERNATIVE = "file and row", "alternative"
_SEPARATORS = "|;, "
_BRACKETS = "[]{} "
Tree = dict[str, Any]  # a field's own fields, or at a leaf the dotted name that was asked for


class _ParallelLists(ValueError):
    """Two lists of objects stand side by side, so no row can be made of them."""


def nested_names(sheet: Sheet) -> list[str]:
    """List the dotted names of the fields that the sheet's first rows hold in nested cells."""

    def names(value: Any, name: str) -> Iterator[str]:
        if isinstance(value, dict) and name.count(".") < MAX_DEPTH:
            for key, inner in value.items():
                yield from names(inner, f"{name}.{key}")
        elif isinstance(value, list) and value and isinstance(value[0], dict):
            yield from names(value[0], name)
        else:
            yield name

    found: dict[str, None] = {}
    for at, cells in sheet.cells.head(SAMPLE_ROWS).items():
        for cell in cells.dropna().astype("str"):
            try:
                found |= dict.fromkeys(names(_parsed(cell), sheet.header[at]))
            except (ValueError, RecursionError):
                break
    return [name for name in found if name not in sheet.header]


def _parsed(cell: Any) -> Any:
    """Read JSON, or what pandas writes to a CSV for a nested cell."""
    if isinstance(cell, str) and re.match(r"[\[{ ]*'", cell):
        with suppress(SyntaxError, TypeError, MemoryError):
            return ast.literal_eval(cell)
    return json.loads(cell) if isinstance(cell, str) else None


def _records(value: Any, tree: Tree) -> list[dict[str, str]]:
    """Pick the tree's leaves from a value: one record, or one for each object of a list in it."""
    if isinstance(value, list):
        return [record for item in value for record in _records(item, tree)] or [{}]
    shared, several = {}, None
    for key, inner in tree.items() if isinstance(value, dict) else ():
        if isinstance(inner, str):
            shared[inner] = as_text(value.get(key))
            continue
        records = _records(value.get(key), inner)
        if len(records) == 1:
            shared |= records[0]
        elif several:
            raise _ParallelLists
        else:
            several = records
    return [shared | record for record in several] if several else [shared]


def _repeated(sheet: Sheet, rows: list[int] | np.ndarray, faults: dict[int, str]) -> Sheet:
    """Repeat a sheet's rows. Its index keeps the numbers of the file's own rows."""
    return replace(sheet, cells=sheet.cells.iloc[rows], malformed=sheet.malformed | faults)


def with_nested(sheet: Sheet, names: Collection[str]) -> Sheet:
    """Add a column for each dotted name, such as `items.id`, and a row for each item."""
    places = {header_key(header): at for at, header in enumerate(sheet.header)}
    tree: Tree = {}
    wanted = []
    for name in dict.fromkeys(names):
        root, *path = name.split(".")[: MAX_DEPTH + 1]
        at = places.get(header_key(root))
        if not path or header_key(name) in places or at not in sheet.cells:
            continue
        branch = tree.setdefault(str(at), {})
        for key in path[:-1]:
            if not isinstance(branch.get(key), dict):
                branch[key] = {}
            branch = branch[key]
        branch.setdefault(path[-1], name)
        wanted.append(name)
    if not wanted:
        return sheet

    rows, chunks, faults = [], [], {}
    cells = enumerate(zip(*(sheet.cells[int(at)].tolist() for at in tree), strict=True))
    while chunk := list(islice(cells, CHUNK_ROWS)):
        records: list[dict[str, str]] = []
        for row, roots in chunk:
            try:
                found = _records(dict(zip(tree, map(_parsed, roots), strict=True)), tree)
            except _ParallelLists:
                faults[sheet.cells.index[row]] = "the named fields are in two different lists"
            except (ValueError, RecursionError):
                faults[sheet.cells.index[row]] = "a nested cell is not JSON"
            else:
                records += found
                rows += [row] * len(found)
        columns = {
            at: [record.get(name) for record in records]
            for at, name in enumerate(wanted, len(sheet.header))
        }
        chunks.append(tidy(columns, range(len(records))).reindex(range(len(records))))
    plain = sheet.cells.drop(columns=[int(at) for at in tree])
    sheet = _repeated(replace(sheet, cells=plain), rows, faults)
    added = pd.concat(chunks) if chunks else pd.DataFrame()
    for at in range(len(sheet.header), len(sheet.header) + len(wanted)):
        sheet.cells[at] = pd.array(added.get(at, []), "str")
    header = ["" if str(at) in tree else name for at, name in enumerate(sheet.header)]
    return replace(sheet, header=[*header, *wanted])


def _lengths(cells: pd.Series, separator: str) -> pd.Series:
    return cells.astype("str").str.count(re.escape(separator)) + 1


def _is_list(cells: pd.Series, hotels: pd.Series, separator: str) -> bool:
    """Tell whether most of a column's cells have as many items as their rows have hotels."""
    lengths = _lengths(hotels, separator)
    several = (lengths > 1).to_numpy() & cells.notna().to_numpy()
    same = _lengths(cells, separator).to_numpy()[several] == lengths.to_numpy()[several]
    return bool(same.sum() > several.sum() / 2)


def _separator(sample: pd.DataFrame, hotel: int, others: Collection[int]) -> str | None:
    """Find the mark that parts hotels and their prices alike."""
    hotels = sample[hotel].astype("str")
    for separator in _SEPARATORS:
        longest = _lengths(hotels, separator).max()
        # One comma or space may be a name's in the hotel's cell, and a number's in the price's.
        is_sure = longest > 2 or separator in "|;" or hotels.str.match(r"[\[{]").all()
        if (
            longest > 1
            and is_sure
            and all(_is_list(sample[at], hotels, separator) for at in others)
        ):
            return separator
    return None


def items_of(cells: pd.Series, separator: str) -> pd.Series:
    """Split cells such as `a|b`, `["a", "b"]` or `{a,b}` into an item a row."""
    items = cells.astype("str").str.strip(_BRACKETS).str.split(separator, regex=False).explode()
    items = items.astype("str").str.strip(" '\"")
    return items.mask(items == "")


def with_split_lists(sheet: Sheet, places: Mapping[str, int]) -> Sheet:
    """Give each item a row, where the cells of hotels and of prices are lists of one length.

    Args:
        places: The sheet's column of each of ours that may be a list.
    """
    price = places.get("price", places.get("total_price"))
    if "hotel_id" not in places or price is None:
        return sheet
    hotel, cells = places["hotel_id"], sheet.cells
    sample = cells.iloc[np.flatnonzero(cells[price].notna())[:SAMPLE_ROWS]]
    separator = _separator(sample, hotel, {price, places.get("position", price)})
    if not separator:
        return sheet
    lists = [at for at in {*places.values()} if _is_list(cells[at], cells[hotel], separator)]
    lengths = _lengths(cells[hotel], separator).fillna(1).to_numpy(int)
    is_even = np.ones(len(cells), bool)
    for at in lists:
        is_even &= cells[at].isna().to_numpy() | (_lengths(cells[at], separator) == lengths)
    faults = dict.fromkeys(cells.index[~is_even], "its lists are of different lengths")
    rows = np.flatnonzero(is_even).repeat(lengths[is_even])
    unfolded = _repeated(sheet, rows, faults)
    for at in lists:
        gaps = pd.Series(separator, cells.index, "str").str.repeat(lengths - 1)
        filled = cells[at].astype("str").where(cells[at].notna().to_numpy(), gaps.array)
        unfolded.cells[at] = items_of(filled[is_even], separator).array
    return unfolded


def numbered_columns(header: list[str]) -> dict[str, dict[str, int]]:
    """Find headers such as `price1` and `price2`: by their stem, each number's column."""
    stems: dict[str, dict[str, int]] = {}
    for at, name in enumerate(header):
        stem, number = split_number(name)
        if stem and number:
            stems.setdefault(stem, {})[number] = at
    plain = {*map(header_key, header)}
    return {stem: at for stem, at in stems.items() if len(at) > 1 and header_key(stem) not in plain}


def _with_choices(sheet: Sheet, places: Mapping[str, int]) -> Sheet:
    """Name the chosen hotel, where more cells name it by its number, as `choice2`, than by id."""
    cells = sheet.cells
    numbers, hotels = cells[len(sheet.header) - 1], written(cells[places["hotel_id"]])
    for at in (places[name] for name in ("clicked_hotel", "booked_hotel") if name in places):
        choices = written(cells[at])
        is_chosen = (
            by_word(choices, lambda cell: split_number(f" {cell.upper()}")[1], "str") == numbers
        )
        if is_chosen.sum() > (choices == hotels).sum():
            cells[at] = hotels.where(is_chosen)
    return sheet


def with_alternatives(
    sheet: Sheet, keys: Collection[str], places_in: Callable[[Sheet], dict[str, int]]
) -> Sheet:
    """Give each alternative a row, where each has its own numbered columns, a price among them.

    Args:
        keys: The header keys of the columns that are read.
        places_in: Finds our columns in a sheet.
    """
    stems = {s: at for s, at in numbered_columns(sheet.header).items() if header_key(s) in keys}
    found = places_in(Sheet(sheet.name, [*stems], pd.DataFrame(columns=range(len(stems)))))
    if (price := found.get("price", found.get("total_price"))) is None:
        return sheet
    numbers = sorted([*stems.values()][price], key=lambda number: (len(number), number))
    count, header = len(sheet.cells), sheet.header
    stacked = {
        at for own in stems.values() for at in own.values() if header_key(header[at]) not in keys
    }
    header = ["" if at in stacked else name for at, name in enumerate(header)]
    read = [at for at in sheet.cells if header_key(header[at]) in keys]
    long = replace(
        sheet, header=header, cells=sheet.cells[read].iloc[np.arange(count).repeat(len(numbers))]
    )
    by_row = np.arange(count * len(numbers)).reshape(len(numbers), count).T.ravel()
    for stem, own in stems.items():
        parts = [
            written(sheet.cells[own[n]]) if n in own else blank(sheet.cells.index, "str")
            for n in numbers
        ]
        long = long.with_column(stem, pd.concat(parts).array.take(by_row))
    rows = f"{PurePath(sheet.name).name}:" + long.cells.index.astype("str")
    long = long.with_column(FILE_ROW, rows.array).with_column(ALTERNATIVE, numbers * count)

    # A short list leaves its last columns empty.
    own = [
        len(header) + found[name] for name in ("hotel_id", "price", "total_price") if name in found
    ]
    is_filled = long.cells[own].apply(blank_missing).notna().any(axis="columns")
    long = replace(long, cells=long.cells[is_filled.to_numpy(bool)])
    return _with_choices(long, places) if "hotel_id" in (places := places_in(long)) else long
