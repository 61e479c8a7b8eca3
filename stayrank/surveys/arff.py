"""Weka's ARFF files."""

import re
from pathlib import Path

import pandas as pd

from stayrank.errors import InputError
from stayrank.sources import Sheet
from stayrank.sources.files import encoding_of, load_bytes
from stayrank.sources.sheets import MAX_COLUMNS

MAX_CELLS = 20_000_000
_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(.+)", re.IGNORECASE)
_TOKEN = re.compile(rf"{_QUOTED}|%.*|[{{}},]|[^\s,{{}}%]+(?: +[^\s,{{}}%'\"]+)*")
_KINDS = {"numeric": "number", "real": "number", "integer": "number", "date": "date"}


def _unquote(token: str) -> str:
    return re.sub(r"\\(.)", r"\1", token[1:-1]) if token[0] in "'\"" else token


def _tokens(line: str) -> list[str]:
    return [token for token in _TOKEN.findall(line) if token != "," and token[0] != "%"]


def _row(line: str, zeros: list[str]) -> list[str]:
    """A dense row, or a sparse one in which what is left out is zero. Weights are dropped."""
    tokens = _tokens(line)
    if tokens[0] != "{":
        values = tokens[: tokens.index("{")] if "{" in tokens else tokens
        return list(map(_unquote, values))
    row, words = list(zeros), iter(tokens[1 : tokens.index("}")])
    for word in words:
        place, _, value = word.partition(" ")
        row[int(place)] = _unquote(value.strip() or next(words))
    return row


def read_arff(path: Path, encoding: str | None) -> tuple[Sheet, list[str | list[str]]]:
    """The cells, and each attribute's answers or else its type: number, date or text."""
    data = load_bytes(path)
    text = data.decode(encoding_of(data, path, encoding)).removeprefix("\ufeff")
    names: list[str] = []
    types: list[str | list[str]] = []
    rows: dict[int, list[str]] = {}
    zeros, malformed = None, {}
    for number, line in enumerate(map(str.strip, text.splitlines()), start=1):
        if not line or line[0] == "%":
            continue
        if zeros is not None:
            try:
                row = _row(line, zeros)
            except (ValueError, IndexError, StopIteration):
                row = []
            if len(row) == len(names):
                rows[number] = row
            else:
                malformed[number] = f"it does not have {len(names)} values"
        elif match := _ATTRIBUTE.fullmatch(line):
            names.append(_unquote(match[1]))
            listed = [_unquote(token) for token in _tokens(match[2]) if token not in "{}"]
            word = re.split(r"\W", match[2].lower())[0]
            types.append(listed if match[2][0] == "{" else _KINDS.get(word, "text"))
        elif line.lower().startswith("@data"):
            zeros = [kind[0] if kind and isinstance(kind, list) else "0" for kind in types]
        elif not line.lower().startswith("@relation"):
            raise InputError(f"Line {number} of {path} is no @attribute or @data. Correct it.")
        if len(names) > MAX_COLUMNS or len(rows) * len(names) > MAX_CELLS:
            raise InputError(f"{path} is too large for a survey. Take a sample of it.")
    if zeros is None or not names:
        raise InputError(f"{path} has no @attribute and @data lines. Export it again.")
    cells = pd.DataFrame(list(rows.values()), list(rows), range(len(names)), dtype="str")
    return Sheet(str(path), names, cells.mask(cells == "?"), malformed=malformed), types
