"""Reading a source into declared columns, and accounting for every row left out."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd

from stayrank.config import Source
from stayrank.errors import InputError, SettingsError, nearest
from stayrank.schemas import Column
from stayrank.schemas.sources import REJECTS
from stayrank.sources import cells, dates
from stayrank.sources.files import find_files
from stayrank.sources.numbers import Ambiguous, decimal_marks
from stayrank.sources.sheets import Sheet, header_key, load_sheets


@dataclass(frozen=True)
class Reading:
    """A source's good rows and its bad ones.

    Attributes:
        rows: Every declared column, typed, and any further ones.
        origins: `file` and `row` of each good row, on the same index.
        rejects: `file`, `row`, `reason` and perhaps `cell` of each bad row.
        notes: What the user should know that is not a bad row.
    """

    rows: pd.DataFrame
    origins: pd.DataFrame
    rejects: pd.DataFrame
    notes: list[str] = field(default_factory=list)

    def reject(self, bad: pd.Series, reason: str) -> "Reading":
        """Move the rows where `bad` is true to the rejects."""
        bad = bad.reindex(self.rows.index, fill_value=False).astype(bool)
        if not bad.any():
            return self
        rejects = pd.concat([self.rejects, self.origins[bad].assign(reason=reason)])
        return replace(self, rows=self.rows[~bad], origins=self.origins[~bad], rejects=rejects)

    def assign(self, **columns: pd.Series) -> "Reading":
        """Set columns of the good rows."""
        return replace(self, rows=self.rows.assign(**columns))

    def require_enough(self, source: Source, setting: str) -> None:
        """Fail if there are no good rows, or more bad ones than the source allows."""
        require_few_rejects(self.rejects, len(self.rows), source, setting)


def require_few_rejects(rejects: pd.DataFrame, good: int, source: Source, setting: str) -> None:
    """Hold any source to its reject limit. `rejects` has `file`, `row` and `reason`."""
    bad, allowed = len(rejects), source.max_rejected_share
    if not good + bad:
        raise InputError(f"{setting} has a header but no rows.", "Export it again.", source.path)
    if not good or bad > allowed * (good + bad):
        first = rejects.iloc[0].dropna()
        raise InputError(
            f"For example: {first['reason']}.",
            f"Fix the {bad:,} bad rows of {good + bad:,}, or raise {setting}.max_rejected_share "
            f"(now {allowed:g}).",
            f"row {first['row']} of {first['file']}",
            first.get("cell", ""),
        )


def read_sheets(source: Source, setting: str, expected: Collection[str] = ()) -> list[Sheet]:
    """Load every sheet of a source, untyped. `expected` headers help to find the header row."""
    paths = find_files(source.path, setting)
    return [sheet for path in paths for sheet in load_sheets(path, expected, source.encoding)]


def read_table(
    source: Source,
    columns: Sequence[Column],
    setting: str,
    *,
    keep_others: bool = False,
    time_zone: str = "UTC",
) -> Reading:
    """Read a source. Columns that are not nullable must be in it.

    Args:
        setting: Where the source is set, such as `sources.bookings`, for error messages.
        keep_others: Keep all undeclared columns, not only those in `source.attributes`.
        time_zone: Of times that do not state one.
    """
    names = [column.name for column in columns]
    for ours in source.columns.keys() - names:
        raise SettingsError(
            f"{setting}.columns has an unknown key {ours!r}; did you mean "
            f'{nearest(ours, names, 1)!r}? Its lines read ours = "theirs".'
        )
    expected = [*names, *source.columns.values(), *(a for c in columns for a in c.aliases)]
    notes: list[str] = []
    texts = []
    for path in find_files(source.path, setting):
        found, problems = [], []
        for sheet in load_sheets(path, expected, source.encoding):
            try:
                found.append((sheet, _select(sheet, columns, source, setting, keep_others)))
            except InputError as problem:
                problems.append((sheet, problem))
        for sheet, failure in problems:
            shared = {*map(header_key, sheet.header)} & {*map(header_key, expected)}
            required = sum(not column.nullable for column in columns)
            if not found or len(shared) >= max(required - 1, 3):  # the table, but broken
                raise failure
            notes.append(f"{Path(sheet.name).name} does not carry the table and was passed over.")
        texts += found

    timed = [column.name for column in columns if column.kind in ("date", "time")]
    orders = [dates.date_orders(text[name] for name in timed) for _, text in texts]
    usual_order = cells.sole(set().union(*orders), None)
    frames, origins, rejects = [], [], []
    files = pd.CategoricalDtype(sorted(sheet.name for sheet, _ in texts))
    for (sheet, text), seen in zip(texts, orders, strict=True):
        order = source.date_order or cells.sole(seen, usual_order)
        rows, reasons = _parse(sheet, text, columns, source, setting, order, time_zone, notes)
        frames.append(rows)
        origins.append(
            pd.DataFrame({"file": sheet.name, "row": rows.index}).astype({"file": files})
        )
        rejects.append(reasons.assign(file=sheet.name, row=reasons.index)[REJECTS.names[1:]])

    rows, origin = pd.concat(frames, ignore_index=True), pd.concat(origins, ignore_index=True)
    for column in columns:
        if column.kind == "label":
            rows[column.name] = cells.unify_labels(rows[column.name])
    rows = rows.astype({column.name: column.dtype for column in columns})
    for name in rows.columns.difference(names):
        rows[name] = cells.infer_type(rows[name].astype("str"), source.decimal)
    return Reading(rows, origin, pd.concat(rejects, ignore_index=True), notes)


def attribute_name(header: str) -> str:
    """The name under which an undeclared column is kept."""
    return re.sub(r"\W+", "_", cells.label_key(header)).strip("_")


def _select(
    sheet: Sheet, columns: Sequence[Column], source: Source, setting: str, keep_others: bool
) -> pd.DataFrame:
    """The sheet's text under our names, without repeated headers."""
    keys = [header_key(name) for name in sheet.header]
    claimed = {header_key(theirs) for theirs in source.columns.values()}

    def locate(headers: Sequence[str]) -> int | None:
        for header in headers:
            places = [i for i, key in enumerate(keys) if key == header_key(header)]
            if any(not sheet.cells[i].equals(sheet.cells[places[0]]) for i in places[1:]):
                raise InputError(f"Two columns are called {header!r}.", "Rename one.", sheet.name)
            if places:
                return places[0]
        return None

    def missing(header: str, remedy: str) -> InputError:
        close = nearest(header, [name[:40] for name in sheet.header if name], 12) or "none"
        return InputError(
            f"{setting} has no column {header!r}.", remedy, sheet.name, f"its columns: {close}"
        )

    chosen: dict[str, int | None] = {}
    for column in columns:
        theirs = source.columns.get(column.name)
        own = [name for name in (column.name, *column.aliases) if header_key(name) not in claimed]
        chosen[column.name] = locate([theirs] if theirs else own)
        if chosen[column.name] is None and (theirs or not column.nullable):
            remedy = f'Add it, or set {column.name} = "its header" under [{setting}.columns].'
            raise missing(theirs or column.name, remedy)
    used = {keys[position] for position in chosen.values() if position is not None}
    for header in source.attributes or (sheet.header if keep_others else ()):
        name = attribute_name(header)
        if name and name not in chosen and header_key(header) not in used:
            chosen[name] = locate([header])
            if chosen[name] is None:
                raise missing(header, f"Add it, or take it out of {setting}.attributes.")

    blank = pd.Series(index=sheet.cells.index, dtype="str")
    text = pd.DataFrame({n: blank if i is None else sheet.cells[i] for n, i in chosen.items()})
    repeats = [text[n] == sheet.header[i] for n, i in chosen.items() if i is not None]
    return text[~np.logical_and.reduce(repeats)] if len(repeats) > 1 else text


def _parse(
    sheet: Sheet,
    text: pd.DataFrame,
    columns: Sequence[Column],
    source: Source,
    setting: str,
    order: str | None,
    time_zone: str,
    notes: list[str],
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """One sheet's good rows, and the first reason against each bad one."""
    numeric = [c.name for c in columns if c.kind in ("number", "integer")]
    rows, reasons = (
        text.copy(),
        [pd.DataFrame({"reason": sheet.malformed, "cell": {}}, dtype="str")],
    )
    for column in columns:
        given, decimal = text[column.name], None
        if text.empty or (column.nullable and not given.count()):
            rows[column.name] = pd.Series(index=text.index, dtype=column.dtype)
            continue
        if column.name in numeric:
            cells.refuse_mixed_currencies(given, column, sheet.name)
            marks = decimal_marks([given]) or decimal_marks(text[name] for name in numeric)
            decimal = source.decimal or cells.sole(marks, sheet.decimal)
        try:
            rows[column.name], bad = cells.parse_column(given, column, decimal, order, time_zone)
        except Ambiguous as error:
            row, cell, choice = error.args
            remedy, where = f"Set {choice} under [{setting}].", f"row {row} of {sheet.name}"
            raise InputError(f"{column.name} can be read two ways.", remedy, where, cell) from None
        if not column.lenient:
            reasons.append(bad)
        elif len(bad):
            notes.append(
                f"{len(bad):,} values were left empty in {Path(sheet.name).name}, such as row "
                f"{bad.index[0]}: {bad['reason'].iloc[0]}."
            )
    bad = pd.concat(reasons)
    bad = bad[~bad.index.duplicated()].sort_index()
    last = sheet.cells.iloc[-1:].stack().dropna()
    totals = last.index[:1] if re.match(r"(?i)(grand )?total|sum\b", "".join(last[:1])) else []
    return rows[~rows.index.isin(bad.index)], bad.drop([row for row, _ in totals], errors="ignore")
