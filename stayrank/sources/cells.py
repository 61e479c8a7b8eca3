"""Turning one sheet's text into typed columns."""

import unicodedata
from collections.abc import Sequence

import pandas as pd

from stayrank.config import Source
from stayrank.errors import InputError
from stayrank.schemas import Column
from stayrank.sources import dates, numbers

MISSING = frozenset(["na", "n/a", "#n/a", "nan", "nat", "null", "none", "-", "–", "—", "?", "\\n"])
BATCH_ROWS = 250_000
_FLAGS = dict.fromkeys(["1", "1.0", "true", "t", "yes", "y"], True) | dict.fromkeys(
    ["0", "0.0", "false", "f", "no", "n"], False
)
_FULL_WIDTH = {code + 0xFEE0: code for code in range(0x21, 0x7F)}  # NFKC would read 10² as 102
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
    changes = {label: spelling[label_key(label)] for label in counts.index}
    if all(old == new for old, new in changes.items()):
        return labels
    codes, distinct = labels.factorize()
    respelled = pd.array([changes[label] for label in distinct], dtype="str")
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
) -> tuple[pd.Series, pd.Series]:
    """The column's values, and the reason for each row whose value is bad."""
    values, reasons = [], []
    for start in range(0, max(len(text), 1), BATCH_ROWS):  # bounds the copies that parsing makes
        batch = text.iloc[start : start + BATCH_ROWS]
        if column.kind in ("id", "label", "text", "time"):
            parsed, bad = _parse_cells(batch, column, decimal, order, time_zone)
        else:  # these repeat, so each distinct cell is parsed once, under its first row's number
            codes, distinct = batch.factorize(use_na_sentinel=False)
            first = batch.index[~pd.Index(codes).duplicated()]
            narrow = pd.Series(distinct, first).str.translate(_FULL_WIDTH)
            parsed, bad = _parse_cells(narrow, column, decimal, order, time_zone)
            parsed = parsed.take(codes).set_axis(batch.index)
            if len(bad):
                bad = bad.reindex(first).take(codes).set_axis(batch.index).dropna()
        values.append(parsed)
        reasons.append(bad)
    return pd.concat(values), pd.concat(reasons)


def _parse_cells(
    text: pd.Series, column: Column, decimal: str | None, order: str | None, time_zone: str
) -> tuple[pd.Series, pd.Series]:
    if column.kind not in ("id", "label", "text"):
        text = blank_missing(text)
    match column.kind:
        case "id":
            rounded = text.str.fullmatch(r"[0-9][.,][0-9]+E\+[0-9]+", na=False)
            values = text.mask(rounded) if rounded.any() else text
        case "number":
            values = numbers.parse_numbers(text, decimal)
        case "integer":
            values = numbers.parse_numbers(text, decimal)
            values = values.where((values % 1 == 0) & (values.abs() < 2**53))
        case "flag":
            values = text.str.lower().map(_FLAGS).astype("boolean")
        case "date" | "time":
            values = dates.parse_dates(text, order, time_zone if column.kind == "time" else None)
        case _:
            values = text
    unreadable = text[values.isna() & text.notna()].str[:40]
    reasons = [f"{column.name} '" + unreadable + f"' is not {_WANTED.get(column.kind)}"]
    for bound, side, outside in (
        (column.minimum, "below", values.lt),
        (column.maximum, "above", values.gt),
    ):
        if bound is not None:
            reasons.append(f"{column.name} " + text[outside(bound)] + f" is {side} {bound:g}")
    if not column.nullable:
        reasons.append(pd.Series(f"no {column.name}", index=text.index[text.isna()], dtype="str"))
    bad = pd.concat(reasons)
    return (values.mask(values.index.isin(bad.index)) if len(bad) else values), bad


def sole(evidence: set[str], otherwise: str | None) -> str | None:
    """The one convention seen; none if they conflict; `otherwise` if none was seen."""
    return otherwise if not evidence else next(iter(evidence)) if len(evidence) == 1 else None


def decimal_for(
    text: pd.Series, others: Sequence[pd.Series], source: Source, implied: str | None
) -> str | None:
    """A column's decimal mark: as set, as it shows, as its neighbours show, or as implied."""
    return source.decimal or sole(
        numbers.decimal_marks([text]) or numbers.decimal_marks(others), implied
    )


def refuse_mixed_currencies(text: pd.Series, column: Column, sheet: str) -> None:
    if len(found := numbers.currencies(text)) > 1:
        raise InputError(
            f"Convert {column.name} in {sheet} to one currency: it has {', '.join(sorted(found))}."
        )
