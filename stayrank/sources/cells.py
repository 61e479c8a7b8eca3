"""Turning one sheet's text into typed columns."""

import unicodedata
from collections.abc import Sequence

import numpy as np
import pandas as pd

from stayrank.errors import InputError
from stayrank.schemas import Column
from stayrank.sources import dates, numbers

MISSING = frozenset(["na", "n/a", "#n/a", "nan", "nat", "null", "none", "-", "–", "—", "?", "\\n"])
_FLAGS = dict.fromkeys(["1", "1.0", "true", "t", "yes", "y"], True) | dict.fromkeys(
    ["0", "0.0", "false", "f", "no", "n"], False
)
_WANTED = {
    "id": "an id: a spreadsheet has rounded it",
    "number": "a number",
    "integer": "a whole number",
    "flag": "yes or no",
    "date": "a date",
    "time": "a time",
}


def label_key(label: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", label).casefold().split())


def unify_labels(labels: pd.Series, known: Sequence[str] = ()) -> pd.Series:
    """One spelling for labels that differ in case or spacing: a known one, else the commonest."""
    counts = labels.value_counts().sort_index(ascending=False).sort_values(kind="stable")
    spelling = {label_key(label): label for label in [*counts.index, *known]}
    codes, distinct = labels.factorize()
    respelled = pd.array([spelling[label_key(label)] for label in distinct], dtype="str")
    return pd.Series(respelled.take(codes, allow_fill=True), labels.index, name=labels.name)


def blank_missing(text: pd.Series) -> pd.Series:
    """Null in place of the words that people and programs write for no value."""
    return text.mask(text.str.lower().isin(MISSING))


def infer_type(text: pd.Series, decimal: str | None) -> pd.Series:
    """An undeclared column as numbers or flags if all of it reads that way, else as labels."""
    given = blank_missing(text)
    flags = given.str.lower().map(_FLAGS)
    if flags.count() == given.count():
        return flags.astype("float64")
    marks = numbers.decimal_marks([given])
    parsed = numbers.parse_numbers(given, marks.pop() if len(marks) == 1 else decimal or ".")
    return parsed if parsed.count() >= 0.95 * given.count() else unify_labels(given)


def parse_column(
    text: pd.Series, column: Column, decimal: str | None, order: str | None, time_zone: str
) -> tuple[pd.Series, pd.DataFrame]:
    """Type a column. Also gives the `reason` and `cell` of each row whose value is bad."""
    codes, distinct = text.factorize(use_na_sentinel=False)
    # Each distinct cell is parsed once, under the number of its first row.
    cells = pd.Series(distinct, text.index[~pd.Index(codes).duplicated()])
    if column.kind not in ("id", "label", "text"):
        wide = cells[cells.str.contains("[！-～]")]
        cells = blank_missing(cells.mask(cells.index.isin(wide.index), wide.str.normalize("NFKC")))
    match column.kind:
        case "id":
            values = cells.mask(cells.str.fullmatch(r"[0-9][.,][0-9]+E\+[0-9]+", na=False))
        case "number":
            values = numbers.parse_numbers(cells, decimal)
        case "integer":
            values = numbers.parse_numbers(cells, decimal)
            values = values.where((values % 1 == 0) & (values.abs() < 2**53))
        case "flag":
            values = cells.str.lower().map(_FLAGS).astype("boolean")
        case "date" | "time":
            values = dates.parse_dates(cells, order, time_zone if column.kind == "time" else None)
        case _:
            values = cells
    faults = {
        f"no {column.name}": cells.isna() & (not column.nullable),
        f"{column.name} is not {_WANTED.get(column.kind)}": values.isna() & cells.notna(),
    }
    if column.minimum is not None:
        faults[f"{column.name} is below {column.minimum:g}"] = values < column.minimum
    if column.maximum is not None:
        faults[f"{column.name} is above {column.maximum:g}"] = values > column.maximum
    fault = np.select(list(faults.values()), range(len(faults)), -1)
    rows = np.flatnonzero((fault >= 0)[codes])
    reasons = np.array(list(faults))[fault[codes[rows]]]
    bad = pd.DataFrame({"reason": reasons, "cell": text.iloc[rows].str[:40]}, dtype="str")
    return values.mask(fault >= 0).take(codes).set_axis(text.index), bad


def sole(evidence: set[str], otherwise: str | None) -> str | None:
    """The one convention seen; none if they conflict; `otherwise` if none was seen."""
    return otherwise if not evidence else next(iter(evidence)) if len(evidence) == 1 else None


def refuse_mixed_currencies(text: pd.Series, column: Column, sheet: str) -> None:
    if len(found := numbers.currencies(text)) > 1:
        raise InputError(
            f"It has {', '.join(sorted(found))}.", f"Convert {column.name} to one currency.", sheet
        )
