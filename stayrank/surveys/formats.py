"""A survey's files as columns of text, with whatever each format says about them."""

import io
import math
import re
from collections import Counter
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any

import arff
import numpy as np
import pandas as pd

from stayrank.config.section import Source
from stayrank.config.surveys import SurveySource
from stayrank.errors import InputError
from stayrank.sources import Sheet, find_files, header_key
from stayrank.sources.files import TABLES, decode, load_bytes, suffix_of
from stayrank.sources.reader import require_few_rejects
from stayrank.sources.sheets import load_sheets
from stayrank.surveys.answers import answer_key
from stayrank.surveys.platforms import ANCHORS, Heading, apply_platform

SETTING = "sources.surveys"
SUFFIXES = (*TABLES, ".sav", ".zsav", ".arff")
MAX_CELLS = 2_000_000
# liac-arff's own pattern takes exponential time over a list of answers that lacks a quote.
arff._RE_TYPE_NOMINAL = re.compile(r"\{.*\}$")
_ARFF_TYPE = r"""(?im)^[ \t]*@attribute\s+('.*?'|".*?"|[^\s{]+)\s*(?:(integer|date)\b.*)?"""


@dataclass(frozen=True)
class Export:
    """Respondents' cells as text under their headings' names, indexed by row number."""

    name: str
    headings: dict[str, Heading]
    cells: pd.DataFrame
    decimal: str | None
    notes: list[str]


def _export(sheet: Sheet, headings: list[Heading]) -> Export:
    seen: Counter[str] = Counter()
    named = {}
    headings, cells, notes = apply_platform(headings, sheet.cells)
    for place, heading in enumerate(headings):
        if not heading.name and cells[place].isna().all():
            continue
        name = base = " ".join(heading.name.split()) or f"column {place + 1}"
        while name in seen:
            seen[base] += 1
            name = f"{base} ({seen[base]})"
        seen[name] = 1
        named[place] = replace(heading, name=name)
    for row, reason in islice(sheet.malformed.items(), 1):
        notes.append(f"Set aside {len(sheet.malformed):,} rows, such as row {row}: {reason}.")
    cells = cells[list(named)].set_axis([h.name for h in named.values()], axis="columns")
    return Export(sheet.name, {h.name: h for h in named.values()}, cells, sheet.decimal, notes)


def _from_sheet(sheet: Sheet) -> Export:
    """Read a sheet, without any rows that repeat its header."""
    repeats = (sheet.cells == pd.Series(sheet.header)).sum(axis=1) > max(len(sheet.header) / 2, 1)
    if len(repeats) and {"StartDate", "Start Date"} <= {*sheet.header, *sheet.cells.iloc[0]}:
        repeats.iloc[0] = False  # Qualtrics' wording, which may be much like its header
    return _export(replace(sheet, cells=sheet.cells[~repeats]), [*map(Heading, sheet.header)])


def _as_text(value: object) -> str | None:
    if isinstance(value, float):
        return np.format_float_positional(value, 15, fractional=False, trim="-")
    return None if value is None else str(value).strip() or None


def _from_arff(path: Path, encoding: str | None) -> Export:
    text = decode(load_bytes(path), path, encoding)
    kinds = {"integer": "real", "date": "string", "": ""}  # liac-arff reads no range and no date
    text = re.sub(_ARFF_TYPE, lambda m: f"@attribute {m[1]} {kinds[(m[2] or '').lower()]}", text)
    try:
        content = arff.loads(text, return_type=arff.DENSE_GEN)
        rows = islice(content["data"], MAX_CELLS // len(content["attributes"]) + 1)
        cells = pd.DataFrame([map(_as_text, row) for row in rows], dtype="str")
    except (arff.ArffException, ValueError) as error:
        raise InputError("The file is no valid ARFF.", "Correct it.", path, str(error)) from None
    headings = [
        Heading(name, kind="nominal", labels={answer: answer for answer in kind})
        if isinstance(kind, list)
        else Heading(name, kind="" if kind == "STRING" else "number")
        for name, kind in content["attributes"]
    ]
    cells = cells.reindex(columns=range(len(headings))).set_axis(cells.index + 1)
    return _export(Sheet(str(path), [], cells), headings)


def _slots(print_format: str | None) -> int:
    """Count the 8-byte slots of an SPSS variable whose format is, say, `F8.2` or `A300`.

    Text of over 255 bytes is kept in segments of 32 slots, each of which counts for 252 bytes.
    """
    text = re.fullmatch(r"A(HEX)?(\d+)", print_format or "")
    width = int(text[2]) // (2 if text[1] else 1) if text else 8
    whole_segments = (width - 1) // 252 if width > 255 else 0
    return 32 * whole_segments + math.ceil((width - 252 * whole_segments) / 8)


def _from_spss(path: Path, encoding: str | None) -> Export:
    import pyreadstat

    data = load_bytes(path)
    try:
        frame, about = pyreadstat.read_sav(io.BytesIO(data), user_missing=True, encoding=encoding)
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError) as error:
        raise InputError("The file is damaged.", "Save it again.", path, str(error)) from None
    # pyreadstat does not tell of WEIGHT BY. The header gives its variable's place in 8-byte slots.
    headings, cells, slot, weighted = [], {}, 1, int.from_bytes(data[76:80], "little")
    for place, name in enumerate(frame):
        values = frame[name].dropna().unique().tolist()
        ranges: list[Any] = about.missing_ranges.get(name, [])
        missing = [v for v in values if any(r["lo"] <= v <= r["hi"] for r in ranges)]
        labels = about.variable_value_labels.get(name, {})
        kind = {"nominal": "nominal", "ordinal": "ordered"}.get(about.variable_measure[name], "")
        if frame[name].dtype.kind != "f" and not labels:  # SPSS calls all text nominal
            kind = ""
        kind = "weight" if slot == weighted else kind
        slot += _slots(about.original_variable_types[name])
        headings.append(
            Heading(
                name,
                about.column_names_to_labels.get(name) or "",
                kind,
                {_as_text(code) or "": label.strip() for code, label in sorted(labels.items())},
                tuple(answer_key(_as_text(value)) for value in missing),
            )
        )
        cells[place] = frame[name].map({value: _as_text(value) for value in values}).astype("str")
    table = pd.DataFrame(cells).set_axis(frame.index + 1)
    return _export(Sheet(str(path), list(frame), table), headings)


def read_exports(source: SurveySource, expected: list[str]) -> list[Export]:
    """Read every file and sheet of a source. `expected` names help to find the header."""
    exports = []
    expected = [*expected, *(name.partition(" - ")[0] for name in expected), *ANCHORS]
    for path in find_files(source.path, SETTING, SUFFIXES):
        if suffix_of(path) == ".arff":
            exports.append(_from_arff(path, source.encoding))
        elif suffix_of(path) in (".sav", ".zsav"):
            exports.append(_from_spss(path, source.encoding))
        else:
            for sheet in load_sheets(path, expected, source.encoding):
                if bad := sheet.malformed:
                    rejects = pd.DataFrame({"file": path, "row": [*bad], "reason": [*bad.values()]})
                    limit = Source(path=source.path, max_rejected_share=source.max_rejected_share)
                    require_few_rejects(rejects, len(sheet.cells), limit, SETTING)
                exports.append(_from_sheet(sheet))
    return exports


def joined(exports: list[Export]) -> Export:
    """Join several files of one survey, matching their columns by name."""
    if len(exports) == 1:
        return exports[0]
    headings: dict[str, Heading] = {}
    parts = []
    for export in exports:
        known = {header_key(name): name for name in headings}
        names = {n: n if n in headings else known.get(header_key(n), n) for n in export.headings}
        for name, ours in names.items():
            heading = headings.setdefault(ours, export.headings[name])
            if (
                heading.labels != export.headings[name].labels
                or list(names.values()).count(ours) > 1
            ):
                raise InputError(f"The files code {name} differently.", "Mend that.", export.name)
        parts.append(export.cells.rename(columns=names))
    decimals = {export.decimal for export in exports}
    return Export(
        f"{exports[0].name} and {len(exports) - 1} more",
        headings,
        pd.concat(parts, ignore_index=True).astype("str"),
        decimals.pop() if len(decimals) == 1 else None,
        [note for export in exports for note in export.notes],
    )
