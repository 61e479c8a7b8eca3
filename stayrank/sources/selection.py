"""Choosing, among a sheet's columns, the ones that are declared or named in the settings."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from stayrank.config import Source
from stayrank.config.sources import attribute_name
from stayrank.errors import InputError, SettingsError, nearest
from stayrank.schemas import Column
from stayrank.sources.grid import Sheet, blank, header_key, written

_TOTAL = r"(?i)(?:grand |sub-? ?)?totals?:?|sum"
_TOTALS = {"search_id": _TOTAL, "hotel_id": _TOTAL, "city": f"{_TOTAL}|.* total"}
_DATA = re.compile(r"@|^[-+$€£]?\d[\d\s.,:/-]*$")


def looks_like_data(header: Sequence[str]) -> bool:
    """Tell a row of values, which may be a guest's and is never quoted, from a row of names."""
    return any(map(_DATA.search, header))


def _as_needed(cells: pd.Series, kind: str | None) -> pd.Series:
    """Let a typed column keep its type where that will do. A further column has no `kind`."""
    if kind is None and cells.dtype.kind in "biuf":
        floats = cells.to_numpy(float, na_value=np.nan)
        return pd.Series(np.where(np.isfinite(floats), floats, np.nan), cells.index)
    return written(cells) if kind in (None, "id", "label", "text") else cells


@dataclass(frozen=True)
class Layout:
    """The headers that were read, by our name for each, and those that were not."""

    used: dict[str, str] = field(default_factory=dict)
    ignored: tuple[str, ...] = ()

    def __or__(self, other: "Layout") -> "Layout":
        return Layout(other.used | self.used, tuple(dict.fromkeys([*self.ignored, *other.ignored])))


@dataclass(frozen=True)
class Selection:
    """The columns that may leave a source.

    Attributes:
        setting: Where the source is set, for messages.
        may_lack: Columns that a sheet need not have, even if the settings name their header.
    """

    source: Source
    columns: Sequence[Column]
    setting: str
    keep_others: bool = False
    rewrite: Mapping[str, Callable[[pd.Series], pd.Series]] = field(default_factory=dict)
    may_lack: Collection[str] = ()

    def __post_init__(self) -> None:
        names = [column.name for column in self.columns]
        dates = [column.name for column in self.columns if column.kind in ("date", "time")]
        for key, known in (("columns", names), ("constants", names), ("date_parts", dates)):
            for ours in getattr(self.source, key).keys() - known:
                raise SettingsError(
                    f"{self.setting}.{key} has an unknown key {ours!r}; did you mean "
                    f'{nearest(ours, known, 1)!r}? Its lines read ours = "theirs".'
                )

    @property
    def _named(self) -> set[str]:
        """The keys of the headers that the settings give a meaning."""
        parts = [header for headers in self.source.date_parts.values() for header in headers]
        return {*map(header_key, [*self.source.columns.values(), *parts])} - {""}

    @property
    def keys(self) -> set[str]:
        """The `header_key` of every header that could be read."""
        own = [name for column in self.columns for name in (column.name, *column.aliases)]
        spellings = [name for names in self.source.spellings.values() for name in names]
        named = [*self.source.columns.values(), *self.source.attributes]
        holders = [name.partition(".")[0] for name in named if "." in name]  # of nested fields
        return {
            *map(header_key, [*own, *self.source.attributes, *spellings, *holders])
        } | self._named

    def matches(self, sheet: Sheet) -> int:
        """Count the sheet's headers that could be read."""
        return len(self.keys.intersection(map(header_key, sheet.header)))

    def _missing(self, sheet: Sheet, header: str, remedy: str) -> InputError:
        problem = f"{self.setting} has no column {header!r}."
        if not self.matches(sheet) or looks_like_data(sheet.header):
            remedy = (
                f"If the file lost its header row, export it again. If not, name its columns under "
                f"[{self.setting}.columns]."
            )
            return InputError(f"{problem} No header row was found.", remedy, sheet.name)
        close = nearest(header, [name[:40] for name in sheet.header if name], 12)
        return InputError(problem, remedy, sheet.name, f"its columns: {close}")

    def positions(self, sheet: Sheet) -> dict[str, list[int]]:
        """Find each column: nowhere, in one place, or in three for a date in parts."""
        source, keys = self.source, [header_key(name) for name in sheet.header]
        spellings = {header_key(name): others for name, others in source.spellings.items()}

        def locate(headers: Sequence[str], remedy: str = "") -> list[int]:
            for header in (
                h for given in headers for h in (given, *spellings.get(header_key(given), ()))
            ):
                places = [at for at, key in enumerate(keys) if key == header_key(header)]
                if any(not sheet.cells[at].equals(sheet.cells[places[0]]) for at in places[1:]):
                    raise InputError(
                        f"Two columns are called {header!r}.", "Rename one.", sheet.name
                    )
                if places:
                    return places[:1]
            if remedy and not sheet.is_partial:
                remedy += f" Another spelling of it goes under [{self.setting}.spellings]."
                raise self._missing(sheet, headers[0], remedy)
            return []

        found: dict[str, list[int]] = {}
        named = self._named
        for column in self.columns:
            name, theirs = column.name, source.columns.get(column.name)
            remedy = f'Add it, or set {name} = "its header" under [{self.setting}.columns].'
            own = [header for header in (name, *column.aliases) if header_key(header) not in named]
            own.sort(key=lambda header: header != "hotel_name")  # beside it, `name` is another's
            if name in source.constants:
                found[name] = []
            elif parts := source.date_parts.get(name):
                remedy = f"Add it, or correct {self.setting}.date_parts."
                found[name] = [at for part in parts for at in locate([part], remedy)]
            elif theirs:
                found[name] = locate([theirs], "" if name in self.may_lack else remedy)
            else:
                found[name] = locate(own) if theirs is None else []
                if not (found[name] or column.nullable or sheet.is_partial):
                    raise self._missing(sheet, name, remedy)
        used = {keys[at] for places in found.values() for at in places}
        for header in source.attributes or (sheet.header if self.keep_others else ()):
            name = attribute_name(header)
            if name and name not in found and header_key(header) not in used:
                remedy = f"Add it, or take it out of {self.setting}.attributes."
                found[name] = locate([header], "" if name in self.may_lack else remedy)
        return found

    def select(self, sheet: Sheet) -> tuple[pd.DataFrame, Layout]:
        """Give the sheet's text under our names, without repeated headers and rows of totals."""
        found, cells = self.positions(sheet), sheet.cells
        taken = {at for places in found.values() for at in places}
        if len(taken) > 1 and (cells.dtypes == "str").all():
            repeats = np.arange(len(cells))
            for at in taken:
                repeats = repeats[cells[at].array[repeats] == sheet.header[at]]
            cells = cells.take(np.delete(np.arange(len(cells)), repeats)) if len(repeats) else cells
        constants = self.source.constants
        text = {
            name: pd.Series(str(value), cells.index, "str") for name, value in constants.items()
        }
        kinds = {c.name: "text" if c.name in self.rewrite else c.kind for c in self.columns}
        for name, places in found.items():
            if len(places) == 3:
                year, month, day = (written(cells[at]).str.removesuffix(".0") for at in places)
                text[name] = year.mask(year.str.len() == 2, "20" + year) + "-" + month + "-" + day
            elif places:
                text[name] = _as_needed(cells[places[0]], kinds.get(name))
        for name, pattern in _TOTALS.items():
            if name in text:
                distinct = pd.Series(text[name].unique())
                if len(totals := distinct[distinct.str.fullmatch(pattern)]):
                    is_kept = ~text[name].isin(totals)
                    cells, text = cells[is_kept], {n: given[is_kept] for n, given in text.items()}
        text |= {name: change(text[name]) for name, change in self.rewrite.items() if name in text}
        absent = blank(cells.index, "str")
        used = {
            n: " + ".join(sheet.header[at] for at in places)
            for n, places in found.items()
            if places
        } | {name: name for name in constants}
        others = (h[:60] for at, h in enumerate(sheet.header) if at not in taken and "@" not in h)
        frame = pd.DataFrame({name: text.get(name, absent) for name in found}, copy=False)
        return frame, Layout(used, tuple(filter(None, others)))
