"""A survey's questions, and how an answer as written becomes a value."""

import re
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import pandas as pd

from stayrank.surveys.answers import OFF_SCALE, answer_key, is_unanswered, read_numbers
from stayrank.surveys.scales import order_answers
from stayrank.surveys.ticks import split_options

Kind = Literal["number", "ordered", "nominal"]
NO, YES = "no", "yes"
UNTICKED = ("0", NO)
_TOP_CODE = re.compile(
    r"^(?:over |more than |> ?)?(\d+)(?: ?\+| or (?:more|over|above|older)|以上)?$"
)


@dataclass(frozen=True)
class Question:
    """One thing that a rule can test.

    Attributes:
        name: As rules show it.
        answers: Lowest first if ordered; none for a number.
        column: The header that it is read from, where that is not its name.
        codes: The answer for each other way of writing one, by `answer_key`.
        missing: The keys of what stands for no answer.
        option: Makes it ask whether this option is ticked: in a cell that `separator` divides or,
            without one, in a column of its own, where a blank is a no.
        whole: The column's options that hold the separator.
        is_pooled: Rare points of the scale are not listed. Those past an end count as that end.
    """

    name: str
    kind: Kind
    answers: tuple[str, ...] = ()
    column: str = ""
    codes: dict[str, str] = field(default_factory=dict)
    missing: tuple[str, ...] = ()
    option: str = ""
    separator: str = ""
    whole: tuple[str, ...] = ()
    is_pooled: bool = False

    def read(self, cells: pd.Series, decimal: str | None = ".") -> tuple[np.ndarray, list[str]]:
        """Return each cell's number or place in `answers`, and what was not understood.

        Both an unanswered cell and one that is not understood give NaN.
        """
        if self.kind == "number" and pd.api.types.is_numeric_dtype(cells):
            numbers = cells.to_numpy(float, na_value=np.nan)
            return np.where(np.isfinite(numbers), numbers, np.nan), []
        rows, distinct = pd.factorize(cells)
        texts = [str(cell) for cell in distinct]
        keys = [answer_key(text) for text in texts]
        if self.kind == "number":
            written = [
                _TOP_CODE.sub(r"\1", key) if _TOP_CODE.match(key) else text
                for key, text in zip(keys, texts, strict=True)
            ]
            values = read_numbers(pd.Series(written, dtype="str"), decimal).to_numpy(copy=True)
        elif self.option and not self.separator:
            marks = dict.fromkeys([YES, answer_key(self.option), *self.codes], 1)
            marks |= dict.fromkeys([*UNTICKED, *self.missing, *filter(is_unanswered, keys)], 0)
            unknown = [text for text, key in zip(texts, keys, strict=True) if key not in marks]
            return np.array([*(marks.get(key, np.nan) for key in keys), 0.0])[rows], unknown
        elif self.option:
            values = np.where(list(map(is_unanswered, keys)), np.nan, list(map(self._ticks, texts)))
        else:
            exact = {answer: place for place, answer in enumerate(self.answers)}
            loose = {answer_key(answer): place for answer, place in exact.items()}
            loose |= {code: exact[answer] for code, answer in self.codes.items()}
            pairs = zip(texts, keys, strict=True)
            values = np.array([exact.get(text, loose.get(key, np.nan)) for text, key in pairs])
        values, unknown = np.where([key in self.missing for key in keys], np.nan, values), []
        for place in np.flatnonzero(np.isnan(values)):
            text, key = texts[place], keys[place]
            is_off_scale = self.kind != "nominal" and OFF_SCALE.fullmatch(key)
            if key in self.missing or is_unanswered(key) or is_off_scale:
                continue
            if self.is_pooled and (scale := order_answers([*self.answers, text])):
                values[place] = {scale[0]: 0, scale[-1]: len(self.answers) - 1}.get(text, np.nan)
            else:
                unknown.append(text)
        return np.append(values, np.nan)[rows], unknown

    def _ticks(self, cell: str) -> bool:
        ticked = split_options(cell, self.separator, self.whole)
        return answer_key(self.option) in map(answer_key, ticked)

    def word(self, value: float) -> str:
        """Return the answer that a value stands for."""
        return f"{value:.12g}" if self.kind == "number" else self.answers[int(value)]
