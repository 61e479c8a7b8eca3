"""Reading a source into declared columns, and accounting for every row left out."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import PurePath

import numpy as np
import pandas as pd

from stayrank.config import Source
from stayrank.errors import InputError, SettingsError
from stayrank.schemas import Column
from stayrank.schemas.common import MONEY
from stayrank.sources import cells, dates, numbers
from stayrank.sources.database import NAME, open_query
from stayrank.sources.files import TABLES, EmptyFile, File, NotATable, parts_of, suffix_of
from stayrank.sources.grid import Sheet, as_text, blank, frame_sheet, header_key, written
from stayrank.sources.listing import Listing, list_files, list_source
from stayrank.sources.numbers import Ambiguous
from stayrank.sources.reading import MAX_LISTED, Reading, concatenate, distinct, require_few_rejects
from stayrank.sources.selection import Layout, Selection
from stayrank.sources.sheets import Block, Mark, load_sheets, read_blocks
from stayrank.sources.unfolding import with_nested
from stayrank.sources.whereabouts import whereabouts

_TIMED, _NUMERIC = ("date", "time"), ("number", "integer")
_ROW = "_row"  # its number in the file, which the items of an unfolded list share
_OF_A_STAY = ("check_in", "check_out")
Evidence = Callable[[pd.DataFrame], set[str]]


class Reader:
    """Types a source's rows a block at a time. Further columns stay text, and labels as written.

    A block's own cells decide how its dates and numbers are written. Where they do not, the rest
    of its file does, and then the source's other files.
    """

    def __init__(
        self, selection: Selection, time_zone: str = "UTC", limit: int | None = None
    ) -> None:
        self.selection, self.source, self.setting = selection, selection.source, selection.setting
        self.columns = selection.columns  # as they are parsed
        self.keys = None if selection.keep_others else selection.keys
        self._time_zone, self._limit = time_zone, limit
        self._notes: list[str] = []
        self._shown: dict[tuple[str, str], set[str]] = {}

    @cached_property
    def _listing(self) -> Listing:
        return list_source(self.source.path, self.setting)

    @property
    def files(self) -> list[File]:
        """The source's files, in order of name."""
        return self._listing.files

    def blocks(self, file: File, earlier: Sequence[Mark] = ()) -> Iterator[Block]:
        """Give one file's blocks; see `read_blocks`.

        Beside other files, one gives none if it is empty, or is neither a table nor named as one.
        That stops the run if it had blocks `earlier`, since its rows would leave the lake.
        """
        may_be_other = len(self.files) > 1 and not earlier
        is_doubtful = may_be_other and suffix_of(file.name) not in TABLES
        has_begun = False
        try:
            for block in read_blocks(
                file,
                self.selection.keys | (self.keys or set()),
                self.source.encoding,
                only_keys=self.keys is not None,
                earlier=earlier,
                limit=self._limit,
                is_doubtful=is_doubtful,
            ):
                has_begun = True
                yield block
        except NotATable as error:
            is_empty = may_be_other and isinstance(error, EmptyFile)
            if has_begun or not (is_doubtful or is_empty):
                raise

    def passed_over(self, were_read: Collection[str]) -> list[str]:
        """Say which files gave no block, given the names of those that did."""
        if self.source.query:
            return []
        unread = [parts_of(file.name)[-1] for file in self.files if file.name not in were_read]
        if len(unread) == len(self.files):
            remedy = (
                f"Correct {self.setting}.path, or name its columns under [{self.setting}.columns]."
            )
            raise InputError("None of its files carries the table.", remedy, self.source.path)
        notes = []
        for names, why in (
            (unread, "they are empty or do not carry the table"),
            (self._listing.aside, "they are hidden, backups, or a job's own files"),
        ):
            if names:
                more = f" and {len(names) - MAX_LISTED:,} more" if len(names) > MAX_LISTED else ""
                notes.append(f"Passed over, as {why}: {', '.join(names[:MAX_LISTED])}{more}.")
        return notes

    def _sheets(self, file: File | None) -> Iterator[list[Sheet]]:
        if file:
            yield from (sheets for _, sheets in self.blocks(file) if sheets)
        elif self.source.query:
            with open_query(self.source, self.setting, self.keys) as query:
                yield from ([sheet] for sheet, _ in query.sheets())

    def readings(self, frame: pd.DataFrame | None = None) -> list[Reading]:
        """Read the whole source block by block, or else a frame in its place."""
        if frame is not None:
            return [self.read([frame_sheet(self.source.path, frame, self.keys)])]
        readings, were_read = [], set()
        for file in [None] if self.source.query else self.files:
            for sheets in self._sheets(file):
                readings.append(self.read(sheets, file))
                were_read.add(file.name if file else NAME)
        if notes := self.passed_over(were_read):
            readings[0] = replace(readings[0], notes=[*notes, *readings[0].notes])
        return readings

    def read(self, sheets: Sequence[Sheet], file: File | None = None) -> Reading:
        """Read one block. Of a workbook, the sheets that are shown and carry the table."""
        found, failures = [], []
        notes = self._notes = []
        required = sum(not column.nullable for column in self.selection.columns)
        for sheet in sheets:
            name = PurePath(sheet.name).name
            if sheet.is_hidden:
                notes.append(f"{name} is hidden and was passed over.")
                continue
            sheet = self.unfolded(sheet)
            try:
                found.append((sheet, *self._select(sheet)))
            except InputError as failure:
                if self.selection.matches(sheet) >= max(required - 1, 3):  # the table, but broken
                    raise
                failures.append(failure)
                notes.append(f"{name} does not carry the table and was passed over.")
        if not found:
            hidden = InputError("Its rows are all hidden.", "Show their sheet.", sheets[0].name)
            raise next(iter(failures), hidden)
        parts = [self._parse(sheet, text, layout, file) for sheet, text, layout in found]
        reading = concatenate(parts) if len(parts) > 1 else parts[0]
        return replace(reading, notes=distinct(notes))

    def _select(self, sheet: Sheet) -> tuple[pd.DataFrame, Layout]:
        """Select a sheet's columns. One that a sparse sheet lacks must be in other rows."""
        try:
            return self.selection.select(sheet)
        except InputError:
            if not sheet.is_sparse:
                raise
            self.selection.positions(self._every_key)
            return self.selection.select(replace(sheet, is_partial=True))

    @cached_property
    def _every_key(self) -> Sheet:
        """A sheet without rows, whose header grows from the newest file back until it suffices."""
        header: dict[str, str] = {}
        every = Sheet(self.source.path, [], pd.DataFrame())
        for sheet in (
            s for file in self.files[::-1] for block in self._sheets(file) for s in block
        ):
            header |= {header_key(name): name for name in self.unfolded(sheet).header}
            every = replace(every, header=list(header.values()))
            with suppress(InputError):
                self.selection.positions(every)
                break
        return every

    def unfolded(self, sheet: Sheet) -> Sheet:
        """Add the nested fields that the settings name, and give each of their items a row."""
        return with_nested(sheet, [*self.source.columns.values(), *self.source.attributes])

    def losses(self, rows: pd.DataFrame) -> pd.Series:
        """Say what each bad row takes with it, in words that end its reason. Most take nothing."""
        return pd.Series("", rows.index, "str")

    def _orders(self, text: pd.DataFrame) -> set[str]:
        timed = [c.name for c in self.selection.columns if c.kind in _TIMED]
        return dates.date_orders(written(text[name]) for name in timed)

    def _marks(self, text: pd.DataFrame) -> set[str]:
        numeric = [c.name for c in self.selection.columns if c.kind in _NUMERIC]
        return numbers.decimal_marks(written(text[name]) for name in numeric)

    def _elsewhere(self, evidence: Evidence, files: Iterable[File | None]) -> set[str]:
        """Gather what the first telling block of each file shows. Few sources ever need it."""
        seen: set[str] = set()
        for file in files:
            key = evidence.__name__, file.name if file else NAME
            if key not in self._shown:
                self._shown[key] = set()
                for sheets in self._sheets(file):
                    for sheet in map(self.unfolded, sheets):
                        with suppress(InputError):  # reading it will say so
                            self._shown[key] |= evidence(self.selection.select(sheet)[0])
                    if self._shown[key]:
                        break
            seen |= self._shown[key]
        return seen

    def _conventions(
        self, column: Column, sheet: Sheet, text: pd.DataFrame, file: File | None
    ) -> Iterator[set[str]]:
        """Give the evidence on how a column is written, the nearest first."""
        evidence, given = self._orders, written(text[column.name])
        if column.kind in _NUMERIC:
            evidence = self._marks
            yield numbers.decimal_marks([given])
            yield {"."} if sheet.is_typed and not given.str.contains(r"[^\d.-]").any() else set()
        yield evidence(text)
        yield self._elsewhere(evidence, [file])
        # A price of 1.150 is as likely over a thousand, whatever parts the cells.
        if column.kind in _NUMERIC and sheet.decimal:
            is_doubtful = column.unit == MONEY and given.str.contains(r"\d\.\d{3}").any()
            yield set() if is_doubtful else {sheet.decimal}
        if file and column.kind in _TIMED:
            yield self._elsewhere(evidence, self.files)

    def _local_days(self, column: Column, sheet: Sheet, given: pd.Series) -> pd.Series:
        """Write times in UTC as their days in the source's zone, since UTC says nothing of that."""
        in_utc = dates.times_in_utc(given)
        if in_utc.empty:
            return given
        if "time_zone" not in self.source.model_fields_set:
            remedy = f'Set time_zone under [{self.setting}], such as "Asia/Tokyo" or "UTC".'
            if sheet.is_typed and column.name in _OF_A_STAY:
                problem = f"{column.name} has times in UTC, whose day depends on the time zone."
                raise InputError(problem, remedy, sheet.name, in_utc.iloc[0])
            self._notes.append(
                f"{column.name} has times in UTC, and takes their days there. {remedy}"
            )
            return given
        local = dates.parse_dates(in_utc, None, "UTC").dt.tz_convert(self.source.time_zone)
        days = dict(zip(in_utc, local.dt.tz_localize(None).dt.date.astype("str"), strict=True))
        return given.map(days).astype("str").fillna(given)

    def _column(
        self, column: Column, sheet: Sheet, text: pd.DataFrame, file: File | None
    ) -> tuple[pd.Series, pd.DataFrame]:
        decimal, order, given = self.source.decimal, self.source.date_order, text[column.name]
        if (values := cells.cast_if_plain(given, column, self._time_zone)) is not None:
            return values, cells.NO_FAULTS
        given = written(given)
        if column.kind == "date":
            given = self._local_days(column, sheet, given)
        try:
            return cells.parse_column(given, column, decimal, order, self._time_zone)
        except Ambiguous as error:
            row, cell, choice = error.args
        shown = next(filter(None, self._conventions(column, sheet, text, file)), set())
        if len(shown) != 1:
            remedy, where = (
                f"Set {choice} under [{self.setting}].",
                f"row {text[_ROW][row]} of {sheet.name}",
            )
            raise InputError(f"{column.name} can be read two ways.", remedy, where, cell)
        [convention] = shown
        if convention in dates.ORDERS:
            self._notes.append(f"Dates are read {convention}, as others in the source show.")
        return cells.parse_column(given, column, convention, convention, self._time_zone)

    def _parse(
        self, sheet: Sheet, text: pd.DataFrame, layout: Layout, file: File | None
    ) -> Reading:
        """Type one sheet's rows, and find the first reason against each bad one."""
        text = text.reset_index(names=_ROW)
        values, counts, faults = dict(text.items()), Counter[tuple[str, str]](), [cells.NO_FAULTS]
        row_numbers = values.pop(_ROW)
        for column in self.columns:
            name = column.name
            if text.empty or (column.nullable and not (name in layout.used and text[name].count())):
                values[name] = blank(text.index, column.dtype)
                continue
            values[name], bad = self._column(column, sheet, text, file)
            if column.lenient:
                counts.update((f"values were left empty, as {why}", "") for why in bad["reason"])
            elif len(bad):
                faults.append(bad)
        for column in self.columns:
            if column.kind == "number" and column.name in layout.used:
                faults += self._note_currency(column, text[column.name], values, sheet)
        rows = pd.DataFrame(values, copy=False)
        rejects = pd.DataFrame({"reason": sheet.malformed, "cell": {}}, dtype="str")
        if len(bad := pd.concat(faults)):
            bad = bad[~bad.index.duplicated()]
            bad_rows = rows.loc[bad.index]
            bad["reason"] += self.losses(bad_rows)
            bad = bad.assign(**whereabouts(bad_rows))
            rows = rows.drop(bad.index)
            rejects = pd.concat([rejects, bad.set_axis(row_numbers[bad.index])])
            rejects = rejects[~rejects.index.isin(_totals(sheet, rejects.index))]
        file_of = pd.Categorical.from_codes(np.zeros(len(rows), np.int8), [sheet.name])
        rejects = rejects.sort_index(kind="stable")
        return Reading(
            rows.astype({c.name: c.dtype for c in self.columns if rows[c.name].dtype != c.dtype}),
            pd.DataFrame({"file": file_of, "row": row_numbers[rows.index]}, rows.index),
            pd.DataFrame({"file": sheet.name, "row": rejects.index.astype("int64"), **rejects}),
            counts=counts,
            layout=layout,
        )

    def _refuse_bare_dollars(self, marks: pd.Series, cities: pd.Series, sheet: Sheet) -> None:
        """Stop on `$200` beside `CA$250` in one city, since the first would pass for CAD."""
        for of_city in marks.dropna().groupby(cities.fillna("")).unique():
            if "$" in {*of_city} and (others := {*numbers.may_mean("$")} & {*of_city}):
                problem = f"A city has prices in $ beside others in {min(others)}."
                raise InputError(
                    problem, f"Set {self.setting}.currency to what $ means.", sheet.name
                )

    def _note_currency(
        self, column: Column, text: pd.Series, values: dict[str, pd.Series], sheet: Sheet
    ) -> list[pd.DataFrame]:
        """Move the currencies written beside amounts to `currency`, or refuse a mix without one."""
        marked = numbers.currencies(text) if text.dtype == "str" else {}
        if "currency" not in values or not column.unit.startswith("currency"):
            if len(found := set(marked.values())) > 1:
                remedy = f"Convert {column.name} to one currency."
                raise InputError(f"It has {', '.join(sorted(found))}.", remedy, sheet.name)
        elif marked:
            marks, stated = text.map(marked).astype("str"), values["currency"].str.upper()
            values["currency"], pairs = stated.fillna(marks), (marks + " " + stated).dropna()
            if "city" in values and not getattr(self.source, "currency", None):
                self._refuse_bare_dollars(marks[stated.isna()], values["city"], sheet)
            mixed = [p for p in pairs.unique() if len(numbers.distinct_currencies(p.split())) > 1]
            reason = f"{column.name} is written in another currency than its row states"
            return [pd.DataFrame({"reason": reason}, pairs.index[pairs.isin(mixed)])]
        return []


def _totals(sheet: Sheet, among: pd.Index) -> pd.Index:
    """Find the rows whose first cell says that they sum up others."""
    first = (
        sheet.cells[sheet.cells.index.isin(among)].astype("str").bfill(axis="columns").iloc[:, 0]
    )
    return first.index[first.astype("str").str.match(r"(?i)(grand |sub-?)?total|sum\b")]


def read_sheets(source: Source, setting: str, expected: Collection[str] = ()) -> list[Sheet]:
    """Load every sheet of a source's files, untyped. `expected` names help to find the header."""
    if source.query:
        raise SettingsError(f"{setting} is read from files.", "Give it a `path`.")
    files = list_files(source.path, setting)
    return [sheet for file in files for sheet in load_sheets(file, expected, source.encoding)]


def read_table(
    source: Source,
    columns: Sequence[Column],
    setting: str,
    *,
    keep_others: bool = False,
    time_zone: str = "UTC",
    frame: pd.DataFrame | None = None,
) -> Reading:
    """Read a source whole. Columns that are not nullable must be in it.

    Args:
        setting: Where the source is set, such as `sources.bookings`, for error messages.
        keep_others: Keep all undeclared columns, not only those in `source.attributes`.
        time_zone: Of times that do not state one.
        frame: Read in place of the source's files, under the name `source.path`.
    """
    reader = Reader(Selection(source, columns, setting, keep_others), time_zone)
    if not (blocks := reader.readings(frame)):
        require_few_rejects(pd.DataFrame(), 0, source, setting)
    reading = concatenate(blocks)
    labels = [column.name for column in columns if column.kind == "label"]
    further = reading.rows.columns.difference([column.name for column in columns])
    return unify_cells(reading, labels, further, source).summed_up()


def unify_cells(
    reading: Reading, labels: Iterable[str], further: Collection[str], source: Source
) -> Reading:
    """Give each label one spelling, and each further column the type that all of it has."""
    rows = reading.rows
    unified = {name: cells.unify_labels(rows[name]) for name in labels if name in rows}
    for name in rows.columns.intersection(further):
        given = rows[name]
        if given.dtype == object:  # numbers in one file, and text in another
            given = given.map(as_text, na_action="ignore").astype("str")
        typed = cells.as_kind(given, cells.kind_of(cells.tally_kinds(given), source.decimal))
        unified[name] = cells.unify_labels(typed) if typed.dtype == "str" else typed
    return reading.assign(**unified)
