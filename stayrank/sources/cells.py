"""Turning one sheet's text into typed columns."""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from stayrank.identity import name_key
from stayrank.schemas import Column
from stayrank.sources import dates, numbers
from stayrank.sources.grid import blank, written

MISSING = frozenset(
    ["na", "n/a", "#n/a", "nan", "nat", "null", "none", "(not set)", "-", "–", "—", "?", "\\n"]
)
_NO_FRACTION = ["", ",0", ",00", *("." + "0" * places for places in range(1, 39))]
_YES = ["true", "t", "yes", "y", "wahr", "vrai", "verdadero", "verdadeiro", "vero", "waar"]
_NO = ["false", "f", "no", "n", "falsch", "faux", "falso", "onwaar"]
FLAGS = {
    **dict.fromkeys([*_YES, *(f"1{zeros}" for zeros in _NO_FRACTION)], True),
    **dict.fromkeys([*_NO, *(f"0{zeros}" for zeros in _NO_FRACTION)], False),
    **{f"0e-{places}": False for places in range(7, 39)},  # as Java writes a decimal zero
}
# What stands where an id or a name is missing. Analytics tools put any such word in brackets.
PLACEHOLDER = (
    r"[(<](?:[a-z _]+|n/a)[)>]|[-–—?]+|\\n|[\[#_]*(?:n[./]?a\.?|na[nt]|null|none|unknown|undefined"
    r"|not[ _]?(?:set|provided|available)|ref!|value!)[\]_]*"
)
_ODD_ID = rf"(?i)^(?:{PLACEHOLDER})$|^\d+[.,]\d|\x{{fffd}}"
_PLAIN = {
    "number": r"-?\d{1,15}(?:\.\d\d?|\.\d{4,})?",
    "integer": r"-?\d{1,15}",
    "flag": "0|1|true|false",
    "date": r"(?:19[5-9]|2[01]\d)\d-\d\d-\d\d",
}
_WITH_GAPS = {pa.int64(): pd.Int64Dtype(), pa.bool_(): pd.BooleanDtype()}
NO_FAULTS = pd.DataFrame(columns=["reason", "cell"], dtype="str")
_WANTED = {
    "id": "an id: a spreadsheet has rounded it",
    "number": "a number",
    "integer": "a whole number",
    "flag": "yes or no",
    "date": "a date",
    "time": "a time",
}


def is_placeholder(cell: str) -> bool:
    """Tell a cell such as `(not set)`, which names nothing."""
    return bool(re.fullmatch(PLACEHOLDER, cell.lower()))


def _whole_ids(ids: pd.Series) -> pd.Series:
    """Undo what floats and decimals do to ids. `1.000` may be a thousand, unless all end so."""
    zeros = "0+" if ids.str.fullmatch(r"\d+[.,]000", na=True).all() else "0{1,2}|0{4,}"
    return ids.str.replace(rf"^(\d+)[.,](?:{zeros})$", r"\1", regex=True)


def unify_labels(labels: pd.Series, known: Sequence[str] = ()) -> pd.Series:
    """One spelling for labels that differ in case or spacing: a known one, else the commonest."""
    counts = labels.value_counts().sort_index(ascending=False).sort_values(kind="stable")
    spelling = {name_key(label): label for label in [*counts.index, *known]}
    return by_word(labels, lambda label: spelling[name_key(label)], "str")


def blank_missing(text: pd.Series) -> pd.Series:
    """Null in place of the words that people and programs write for no value."""
    if not text.count():
        return text
    distinct = pd.Series(text.unique())
    missing = distinct[distinct.str.lower().isin(MISSING)]
    return text.mask(text.isin(missing)) if len(missing) else text


def by_word(
    words: pd.Series, meaning: Callable[[str], object] | Mapping[str, str], dtype: str
) -> pd.Series:
    """Map a column of few distinct words, each once."""
    if not words.count():
        return blank(words.index, dtype).rename(words.name)
    codes, distinct = words.factorize()
    meant = pd.Series(distinct.tolist(), dtype=object).map(meaning).astype(dtype).array
    return pd.Series(meant.take(codes, allow_fill=True), words.index, name=words.name)


def tally_kinds(text: pd.Series) -> Counter[str]:
    """Count a further column's values, flags and numbers, and note its decimal marks."""
    if text.dtype != "str":
        return Counter(
            given=int(text.count()),
            number=int(text.count()),
            flag=int(((text == 0) | (text == 1)).sum()),
        )
    counts = text.value_counts()
    given = blank_missing(pd.Series(counts.index, dtype="str"))
    kinds = {
        "given": given,
        "flag": given.str.lower().map(FLAGS),
        "number": numbers.parse_numbers(given),
    }
    tally = Counter({kind: int(counts.to_numpy() @ found.notna()) for kind, found in kinds.items()})
    return tally + Counter(numbers.decimal_marks([given])) + Counter(text=len(counts))


def kind_of(tally: Mapping[str, int], decimal: str | None) -> str:
    """Decide from `tally_kinds` on `flag`, `label`, or for numbers their decimal mark."""
    given = tally.get("given", 0)
    if tally.get("flag", 0) == given:
        return "flag"
    if tally.get("number", 0) < 0.95 * given:
        return "label"
    return sole({mark for mark in ".," if tally.get(mark)}, None) or decimal or "."


def as_kind(text: pd.Series, kind: str) -> pd.Series:
    """Give an undeclared column the type that `kind_of` decided on. Flags become 0 and 1."""
    if text.dtype != "str":
        return written(text) if kind == "label" else text
    if kind == ".":
        with suppress(pa.ArrowInvalid):  # as a program writes numbers
            floats = pa.array(text).cast(pa.float64()).to_numpy(zero_copy_only=False)
            return pd.Series(np.where(np.isfinite(floats), floats, np.nan), text.index)
    if kind == "flag":
        return by_word(text, lambda word: FLAGS.get(word.lower()), "float64")
    codes, distinct = text.factorize(use_na_sentinel=False)
    values = blank_missing(pd.Series(distinct, dtype="str"))
    if kind != "label":
        values = numbers.parse_numbers(values, kind)
    return values.take(codes).set_axis(text.index)


def quotable(text: pd.Series) -> pd.Series:
    """Reduce cells to their shape, such as `xxxx@xxx.xx`, unless they are a short number or date.

    A cell that does not fit its column has often slipped there from one about a guest.
    """
    text = text.str[:40]
    is_plain = text.str.fullmatch(r"[\d\s.,:/+$€£¥-]*") & (text.str.count(r"\d") <= 8)
    shape = text.str.replace(r"[^\x20-\x40\x5b-\x60]", "x", regex=True)
    return text.where(is_plain, shape.str.replace(r"\d", "9", regex=True))


def _is_plain(cells: pa.Array, kind: str, time_zone: str) -> bool:
    """Tell whether cells can be cast to this kind, and mean the same."""
    if cells.type == pa.large_string():
        pattern = f"^(?:{_PLAIN.get(kind, '')})$"
        return kind in _PLAIN and pc.all(pc.match_substring_regex(cells.unique(), pattern)).as_py()
    if kind == "flag" or cells.type == pa.bool_():
        return kind == "flag" and cells.type == pa.bool_()
    if not pa.types.is_temporal(cells.type):
        return kind in ("number", "integer") and bool(pc.all(pc.is_finite(cells)).as_py())
    has_zone = bool(getattr(cells.type, "tz", None))
    is_usual = all(1950 <= pc.year(end).as_py() <= 2200 for end in pc.min_max(cells).values())
    if kind == "time":
        return is_usual and (has_zone or time_zone == "UTC")
    return is_usual and kind == "date" and not has_zone


def cast_if_plain(given: pd.Series, column: Column, time_zone: str) -> pd.Series | None:
    """Cast a column whose every cell is as a program writes it, which is many times as quick."""
    cells = pa.array(given)
    if cells.null_count and not column.nullable:
        return None
    if column.kind in ("id", "label", "text"):
        is_checked = column.kind == "id" or column.name == "city"
        is_odd = is_checked and pc.any(pc.match_substring_regex(cells.unique(), _ODD_ID)).as_py()
        return None if is_odd else given
    if not _is_plain(cells, column.kind, time_zone):
        return None
    try:
        values = cells.cast(column.arrow_type)
        column.check(values)
    except ValueError:  # such as 30 February, a fraction for a whole number, or one out of range
        return None
    typed = values.to_pandas(date_as_object=False, types_mapper=_WITH_GAPS.get)
    return typed.set_axis(given.index).astype(column.dtype)


def parse_column(
    text: pd.Series, column: Column, decimal: str | None, order: str | None, time_zone: str
) -> tuple[pd.Series, pd.DataFrame]:
    """Type a column. Also gives the `reason` and `cell` of each row whose value is bad."""
    codes, distinct = text.factorize(use_na_sentinel=False)
    # Each distinct cell is parsed once, under the number of its first row.
    cells = pd.Series(distinct, text.index[~pd.Index(codes).duplicated()])
    if column.kind == "id" or column.name == "city":
        # NA may be a required id, and Nan is a city.
        exception = "Nan" if column.name == "city" else None if column.nullable else "NA"
        cells = cells.mask(cells.str.lower().str.fullmatch(PLACEHOLDER) & (cells != exception))
    elif column.kind not in ("label", "text"):
        wide = cells[cells.str.contains("[！-～]")]
        cells = blank_missing(cells.mask(cells.index.isin(wide.index), wide.str.normalize("NFKC")))
    if column.kind in ("date", "time"):
        cells = dates.blank_unbounded(cells)
    match column.kind:
        case "id":
            values = _whole_ids(cells.mask(cells.str.fullmatch(r"\d[.,]\d+E\+\d+")))
        case "label" if column.name == "city":
            values = _whole_ids(cells)
        case "number":
            values = numbers.parse_numbers(cells, decimal)
        case "integer":
            values = numbers.parse_numbers(cells, decimal)
            values = values.where((values % 1 == 0) & (values.abs() < 2**53))
        case "flag":
            values = cells.str.lower().map(FLAGS).astype("boolean")
        case "date" | "time":
            values = dates.parse_dates(cells, order, time_zone if column.kind == "time" else None)
        case _:
            values = cells
    faults = {
        f"no {column.name}": cells.isna() & (not column.nullable),
        f"{column.name} is not {_WANTED.get(column.kind)}": values.isna() & cells.notna(),
    }
    if column.kind == "id" or column.name == "city":
        reason = f"{column.name} has bytes that are not text; set the source's `encoding`"
        faults[reason] = cells.str.contains("\ufffd")
    if column.minimum is not None:
        faults[f"{column.name} is below {column.minimum:g}"] = values < column.minimum
    if column.maximum is not None:
        faults[f"{column.name} is above {column.maximum:g}"] = values > column.maximum
    fault = np.select(list(faults.values()), range(len(faults)), -1)
    if (fault < 0).all():
        return values.take(codes).set_axis(text.index), NO_FAULTS
    rows = np.flatnonzero((fault >= 0)[codes])
    reasons = np.array(list(faults))[fault[codes[rows]]]
    bad = pd.DataFrame({"reason": reasons, "cell": quotable(text.iloc[rows])}, dtype="str")
    return values.mask(fault >= 0).take(codes).set_axis(text.index), bad


def sole(evidence: set[str], otherwise: str | None) -> str | None:
    """The one convention seen; none if they conflict; `otherwise` if none was seen."""
    return otherwise if not evidence else next(iter(evidence)) if len(evidence) == 1 else None
