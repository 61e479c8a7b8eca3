"""Answers as small whole numbers, which the learners count with arrays."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from stayrank.surveys.questions import Question
from stayrank.twice_learning.rules import Clause


@dataclass(frozen=True)
class Cases:
    """Respondents, real or virtual.

    Attributes:
        codes: (rows, questions). Each answer's place in its question's levels; NaN for none.
        levels: Each question's possible values, ascending. A number's are those observed.
        weights: Each row's survey weight. Their mean is 1.
    """

    questions: tuple[Question, ...]
    levels: tuple[np.ndarray, ...]
    codes: np.ndarray
    weights: np.ndarray

    @classmethod
    def of(
        cls, questions: Sequence[Question], answers: np.ndarray, weights: np.ndarray | None = None
    ) -> "Cases":
        """Code answers of shape (rows, questions)."""
        levels, codes = [], np.array(answers, float, order="F")
        for question, column in zip(questions, codes.T, strict=True):
            known = ~np.isnan(column)
            if question.kind == "number" and known.any():
                values, column[known] = np.unique(column[known], return_inverse=True)
            else:
                values = np.arange(max(len(question.answers), 1), dtype=float)
            levels.append(values)
        weights = np.ones(len(codes)) if weights is None else weights / weights.mean()
        return cls(tuple(questions), tuple(levels), codes, weights)

    def __len__(self) -> int:
        return len(self.codes)

    def with_codes(self, codes: np.ndarray) -> "Cases":
        """Return other rows, of equal weight, that answer the same questions."""
        return replace(self, codes=np.asfortranarray(codes), weights=np.ones(len(codes)))

    @cached_property
    def weight_digits(self) -> list[tuple[float, np.ndarray]]:
        """The weights in binary, to a sixteenth: each digit's value, and the rows that have it.

        A weighted count of rows is then a few counts of bits.
        """
        whole = np.maximum(np.round(16 * self.weights), 1).astype(int)
        digits = [(2**n / 16, whole >> n & 1 > 0) for n in range(int(whole.max()).bit_length())]
        return [(value, rows) for value, rows in digits if rows.any()]

    @cached_property
    def sizes(self) -> np.ndarray:
        return np.array([len(values) for values in self.levels])

    @cached_property
    def is_ordered(self) -> np.ndarray:
        return np.array([question.kind != "nominal" for question in self.questions])

    @cached_property
    def starts(self) -> np.ndarray:
        """Each question's first bin. It has a bin for each level, then one for no answer."""
        return np.concatenate([[0], np.cumsum(self.sizes + 1)])

    @cached_property
    def owners(self) -> np.ndarray:
        """The question of each bin."""
        return np.repeat(np.arange(len(self.sizes)), self.sizes + 1)

    @cached_property
    def bins(self) -> np.ndarray:
        """(rows, questions). One `bincount` of these tabulates every question at once."""
        places = np.where(np.isnan(self.codes), self.sizes, self.codes).astype(np.intp)
        return np.ascontiguousarray(places + self.starts[:-1])

    @cached_property
    def answers(self) -> np.ndarray:
        """The values that the codes stand for."""
        return np.concatenate([np.append(values, np.nan) for values in self.levels])[self.bins]

    def decode(self, clause: Clause) -> Clause:
        """A clause over codes as one over answers."""
        conditions = [
            c._replace(values=tuple(float(self.levels[c.question][int(v)]) for v in c.values))
            for c in clause.conditions
        ]
        return Clause(tuple(conditions), int(clause.outcome))
