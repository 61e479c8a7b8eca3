"""Text with commas, semicolons, tabs or bars between its cells."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from stayrank.errors import InputError
from stayrank.sources.grid import HEADER_SEARCH_ROWS, Sheet, find_header, refuse_width, tidy

MAX_ROW_CHARACTERS = 2 * 1024**2
_QUOTED = '"(?:[^"]|"")*"'


def _split(name: str, text: str, mark: str, width: int) -> list[tuple[np.ndarray, pa.Table]]:
    """Split lines into one table for each number of cells, beside their row numbers from 1."""
    refuse_width(name, width)
    others: dict[int, dict[int, str]] = defaultdict(dict)

    def set_aside(row: arrow_csv.InvalidRow) -> str:
        others[row.actual_columns][row.number] = row.text
        return "skip"

    names, data = [str(position) for position in range(width)], text.encode()
    reading = arrow_csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data) + 1)
    parsing = arrow_csv.ParseOptions(delimiter=mark, newlines_in_values=True)
    parsing.ignore_empty_lines, parsing.invalid_row_handler = False, set_aside
    as_text = arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string()))
    cells = arrow_csv.read_csv(pa.BufferReader(data), reading, parsing, as_text)
    aside = [number for rows in others.values() for number in rows]
    return [(np.delete(np.arange(len(cells) + len(aside) + 1), [0, *aside]), cells)] + [
        (np.array(list(rows)), _split(name, "\n".join(rows.values()) + "\n", mark, other)[0][1])
        for other, rows in others.items()
    ]


def _replace(text: str, pattern: str, replacement: str) -> str:
    """Replace in linear time, which Python's own expressions cannot promise."""
    whole = pa.array([text], pa.large_string())
    return pc.replace_substring_regex(whole, pattern, replacement)[0].as_py()


def _as_strict(text: str, mark: str) -> str:
    """Drop what the parser would misread.

    A carriage return within a line would end its row, and spaces before an opening quote would make
    that part of the cell.
    """
    text = text.replace("\r\n", "\n").replace("\r", " ")
    if f'{mark} "' not in text:
        return text
    return _replace(text, f"(^|[{mark}\n]) *({_QUOTED})", r"\1\2")


@dataclass(frozen=True)
class Delimited:
    """A file's separator and header, by which each block of its lines is read."""

    name: str
    mark: str
    header: list[str]
    header_row: int

    @classmethod
    def of(cls, name: str, start: str, keys: Collection[str]) -> "Delimited":
        """Find the separator and the row that show most of the expected headers."""
        lines = start[:MAX_ROW_CHARACTERS].split("\n", HEADER_SEARCH_ROWS)[:HEADER_SEARCH_ROWS]
        head, found = "\n".join(lines) + "\n", []
        for mark in [mark for mark in ",;\t|" if mark in head] or ",":
            numbered = {
                number: cells
                for numbers, table in _split(name, _as_strict(head, mark), mark, 1)
                for number, *cells in zip(numbers, *table.to_pydict().values(), strict=True)
            }
            rows = [numbered[number] for number in sorted(numbered)]
            at, score = find_header(rows, keys)
            found.append((score, cls(name, mark, [cell.strip() for cell in rows[at]], at + 1)))
        return max(found, key=lambda pair: pair[0])[1]

    def whole_rows(self, text: str, lines_before: int, is_last: bool) -> int:
        """Measure the start of `text` that ends with a row. Refuse a quote left open."""
        rest = text.rpartition("\n")[2]
        if '"' in text:
            cell = f' *(?:{_QUOTED}|[^ "{self.mark}\n][^{self.mark}\n]*|)'
            rest = _replace(text, f"^(?:(?:{cell}[{self.mark}])*{cell}\r?\n)*", "")
        if len(rest) > MAX_ROW_CHARACTERS or (rest and is_last):
            line = lines_before + text.count("\n") - rest.count("\n") + 1
            problem = "A row has an unclosed quote, or is longer than 2 MiB."
            raise InputError(problem, "Mend that row.", f"line {line} of {self.name}")
        return len(text) - len(rest)

    def sheet(self, text: str, rows_before: int) -> tuple[Sheet, int]:
        """Read whole rows, and give the number of the last."""
        width, last, parts = len(self.header), rows_before, []
        malformed: dict[int, str] = {}
        for numbers, table in _split(self.name, _as_strict(text, self.mark), self.mark, width):
            numbers, last = numbers + rows_before, last + len(numbers)
            columns = dict(enumerate(table.columns))
            overfull = tidy(
                {at: columns.pop(at) for at in range(width, len(columns))}, numbers
            ).index
            overfull = overfull[overfull > self.header_row]
            malformed |= dict.fromkeys(overfull, "more cells than the header; quote the separators")
            part = tidy(columns, numbers).loc[self.header_row + 1 :]
            parts.append(part[~part.index.isin(overfull)] if len(overfull) else part)
        cells = pd.concat(parts).sort_index() if len(parts) > 1 else parts[0]
        decimal = None if self.mark == ";" else "."
        return Sheet(self.name, self.header, cells, decimal, dict(sorted(malformed.items()))), last
