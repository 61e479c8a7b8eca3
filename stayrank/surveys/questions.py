"""A survey's questions, and how an answer as written becomes a value."""

import re
import unicodedata
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import pandas as pd

from stayrank.sources.cells import MISSING
from stayrank.sources.numbers import parse_numbers

Kind = Literal["number", "ordered", "nominal"]
NO, YES = "no", "yes"
_BLANK = MISSING - {"none"} | {""}  # "None" answers many questions
_REFUSAL = re.compile(
    r"(i('d| would)? )?(prefer|rather) not to \w+|no (answer|response)|not answered|refused|missing"
    r"|#(null|div/0|value|ref|num)!|#name\?|(.*/)?(無回答|未回答|回答しない|答えたくない)"
)


def answer_key(answer: object) -> str:
    """Strip an answer of differences of case, spacing, dashes and endings that typing makes."""
    text = " ".join(unicodedata.normalize("NFKC", str(answer)).casefold().split())
    text = re.sub(r" ?[-‐‑–—−~〜] ?", "-", text.replace("’", "'")).rstrip(".。")
    return re.sub(r"^(-?\d+)[.,]00?$", r"\1", text)


def is_unanswered(key: str) -> bool:
    """Tell whether an answer's key is a blank or a refusal."""
    return key in _BLANK or bool(_REFUSAL.fullmatch(key))


def read_numbers(cells: pd.Series, decimal: str | None) -> pd.Series:
    """Parse numbers, in full-width digits too. What is no number gives NaN."""
    return parse_numbers(cells.str.normalize("NFKC"), decimal)


def split_options(cell: str, separator: str) -> list[str]:
    """Split a multi-select cell. A separator in brackets is part of an option."""
    # A bare comma separates only where no space follows: Qualtrics keeps ", " inside options.
    mark = ",(?! )" if separator == "," else re.escape(separator)
    parts = re.split(rf"{mark}(?![^()]{{0,200}}\))", cell)
    return [part.strip() for part in parts if part.strip()]


@dataclass(frozen=True)
class Question:
    """One thing that a rule can test.

    Attributes:
        name: As rules show it.
        answers: Lowest first if ordered; none for a number.
        column: The header that it is read from, where that is not its name.
        codes: The answer for each other way of writing one, by `answer_key`.
        missing: The keys of what stands for no answer.
        option: With `separator`, makes it ask whether a multi-select cell has this option.
    """

    name: str
    kind: Kind
    answers: tuple[str, ...] = ()
    column: str = ""
    codes: dict[str, str] = field(default_factory=dict)
    missing: tuple[str, ...] = ()
    option: str = ""
    separator: str = ""

    def read(self, cells: pd.Series, decimal: str | None = ".") -> tuple[np.ndarray, list[str]]:
        """Each cell's number, or its answer's place in `answers`; and what was not understood.

        Both an unanswered cell and one that is not understood give NaN.
        """
        if self.kind == "number" and pd.api.types.is_numeric_dtype(cells):
            numbers = cells.to_numpy(float, na_value=np.nan)
            return np.where(np.isfinite(numbers), numbers, np.nan), []
        rows, distinct = pd.factorize(cells)
        texts = [str(cell) for cell in distinct]
        keys = [answer_key(text) for text in texts]
        if self.kind == "number":
            written = [self.codes.get(key, text) for key, text in zip(keys, texts, strict=True)]
            values = read_numbers(pd.Series(written, dtype="str"), decimal).to_numpy(copy=True)
        elif self.option:
            values = np.where(list(map(is_unanswered, keys)), np.nan, list(map(self._ticks, texts)))
        else:
            exact = {answer: place for place, answer in enumerate(self.answers)}
            loose = {answer_key(answer): place for answer, place in exact.items()}
            loose |= {code: exact[answer] for code, answer in self.codes.items()}
            pairs = zip(texts, keys, strict=True)
            values = np.array([exact.get(text, loose.get(key, np.nan)) for text, key in pairs])
        values = np.where([key in self.missing for key in keys], np.nan, values)
        unknown = [
            text
            for text, key, value in zip(texts, keys, values, strict=True)
            if np.isnan(value) and key not in self.missing and not is_unanswered(key)
        ]
        return np.append(values, np.nan)[rows], unknown

    def _ticks(self, cell: str) -> bool:
        return answer_key(self.option) in map(answer_key, split_options(cell, self.separator))

    def word(self, value: float) -> str:
        return f"{value:.12g}" if self.kind == "number" else self.answers[int(value)]
