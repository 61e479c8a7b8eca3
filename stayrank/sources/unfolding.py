"""Giving each hotel a row of its own, where a sheet has a whole list in one row.

Nested fields and numbered columns are first written as lists in cells, which are then split.
"""

import ast
import json
import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import reduce
from pathlib import PurePath
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from stayrank.sources.cells import blank_missing, by_word
from stayrank.sources.grid import Sheet, as_text, header_key, split_number, written

MAX_DEPTH = 8  # of a nested field
SAMPLE_ROWS = 200
# The headers that numbered columns gain: the row that they were in, and each one's number.
FILE_ROW, ALTERNATIVE = "file and row", "alternative"
_SEPARATORS = "|;, "
_JOINT = "\x1f"  # parts the items of the lists that are made here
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


def _lengths(cells: pd.Series, separator: str) -> np.ndarray:
    return (cells.astype("str").str.count(re.escape(separator)) + 1).to_numpy(
        float, na_value=np.nan
    )


def _split(sheet: Sheet, lists: Sequence[int], separator: str) -> Sheet:
    """Give each item of these columns a row, under the number of the file's own row."""
    cells = sheet.cells
    count = np.nan_to_num(_lengths(cells[lists[0]], separator), nan=1).astype(int)
    is_even = ~np.any([abs(_lengths(cells[at], separator) - count) > 0 for at in lists], axis=0)
    faults = dict.fromkeys(cells.index[~is_even], "its lists are of different lengths")
    cells, count = cells[is_even], count[is_even]
    gaps = pd.Series(separator, cells.index, "str").str.repeat(count - 1)
    long = cells.drop(columns=lists).iloc[np.arange(len(cells)).repeat(count)]
    for at in lists:
        whole = cells[at].astype("str").where(cells[at].notna().to_numpy(), gaps.array)
        items = pd.Series(
            pd.array(pc.list_flatten(pc.split_pattern(pa.array(whole), separator)), "str")
        )
        items = items.str.strip() if separator == _JOINT else items.str.strip("[]{} '\"")
        long[at] = items.mask(items == "").array
    return replace(sheet, cells=long, malformed=sheet.malformed | faults)


def _with_lists(sheet: Sheet, lists: Mapping[str, Any], spent: Collection[int]) -> Sheet:
    """Put lists that `_JOINT` parts in place of the columns that they came from, and split them."""
    header = ["" if at in spent else name for at, name in enumerate(sheet.header)]
    sheet = replace(sheet, header=header, cells=sheet.cells.drop(columns=spent, errors="ignore"))
    for name, cells in lists.items():
        sheet = sheet.with_column(name, cells)
    return _split(sheet, list(range(len(header), len(sheet.header))), _JOINT)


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

    lists: dict[str, list[str]] = {name: [] for name in wanted}
    faults = {}
    for row, *roots in sheet.cells[[*map(int, tree)]].itertuples():
        try:
            records = _records(dict(zip(tree, map(_parsed, roots), strict=True)), tree)
        except _ParallelLists:
            faults[row] = "the named fields are in two different lists"
        except (ValueError, RecursionError):
            faults[row] = "a nested cell is not JSON"
        else:
            for name, cells in lists.items():
                cells.append(_JOINT.join(record.get(name, "") for record in records))
    sheet = replace(sheet, cells=sheet.cells.drop(list(faults)), malformed=sheet.malformed | faults)
    return _with_lists(sheet, lists, [*map(int, tree)])


def _is_list(cells: pd.Series, hotels: pd.Series, separator: str) -> bool:
    """Tell whether most of a column's cells have as many items as their rows have hotels."""
    lengths = _lengths(hotels, separator)
    several = (lengths > 1) & cells.notna().to_numpy()
    same = _lengths(cells, separator)[several] == lengths[several]
    return bool(same.sum() > several.sum() / 2)


def _separator(sample: pd.DataFrame, hotel: int, others: Collection[int]) -> str | None:
    """Find the mark that parts hotels and their prices alike."""
    hotels = sample[hotel].astype("str")
    for separator in _SEPARATORS:
        longest = np.nanmax(_lengths(hotels, separator), initial=0)
        # One comma or space may be a name's in the hotel's cell, and a number's in the price's.
        if longest == 2 and separator in ", " and not hotels.str.match(r"[\[{]").all():
            continue
        if longest > 1 and all(_is_list(sample[at], hotels, separator) for at in others):
            return separator
    return None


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
    others = sorted({*places.values()} - {hotel})
    lists = [at for at in others if _is_list(cells[at], cells[hotel], separator)]
    return _split(sheet, [hotel, *lists], separator)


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
        choices = written(cells[at]).str.removesuffix(".0")
        named = by_word(choices, lambda cell: split_number(f" {cell.upper()}")[1], "str")
        is_chosen = named == numbers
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
    lists = {}
    for stem, own in stems.items():
        parts = [written(sheet.cells[own[n]]).fillna("") if n in own else "" for n in numbers]
        lists[stem] = reduce(lambda joined, part: joined + _JOINT + part, parts)
    rows = f"{PurePath(sheet.name).name}:" + sheet.cells.index.astype("str")
    spent = [
        at
        for at, name in enumerate(sheet.header)
        if header_key(name) not in keys and split_number(name)[1]
    ]
    sheet = sheet.with_column(FILE_ROW, rows.array)
    long = _with_lists(sheet, lists | {ALTERNATIVE: _JOINT.join(numbers)}, spent)

    # A short list leaves its last columns empty.
    places = places_in(long)
    telling = [places[name] for name in ("hotel_id", "price", "total_price") if name in found]
    is_filled = long.cells[telling].apply(blank_missing).notna().any(axis="columns")
    long = replace(long, cells=long.cells[is_filled.to_numpy(bool)])
    return _with_choices(long, places) if "hotel_id" in places else long
