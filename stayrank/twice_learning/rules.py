"""Ordered rules: applying them, wording them and keeping them as JSON."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from typing import Any, Literal, NamedTuple

import numpy as np

from stayrank.surveys.questions import Question


class Condition(NamedTuple):
    """A test of one question, by its position. No answer never meets a condition."""

    question: int
    relation: Literal["<=", ">", "in"]
    values: tuple[float, ...]

    def holds(self, answers: np.ndarray) -> np.ndarray:
        """For answers of shape (respondents, questions), with NaN for no answer."""
        column = answers[:, self.question]
        if self.relation == "in":
            return np.logical_or.reduce([column == value for value in self.values])
        return column <= self.values[0] if self.relation == "<=" else column > self.values[0]


class Clause(NamedTuple):
    """A rule in numbers: conditions that must all hold, and the position of its class."""

    conditions: tuple[Condition, ...]
    outcome: int

    def holds(self, answers: np.ndarray) -> np.ndarray:
        met = np.ones(len(answers), bool)
        for condition in self.conditions:
            met &= condition.holds(answers)
        return met


def tightest(conditions: Iterable[Condition]) -> tuple[Condition, ...]:
    """Return the same test, with one condition for each question and relation."""
    merged: dict[tuple[int, str], Condition] = {}
    for new in conditions:
        old = merged.get(new[:2], new)
        if new.relation == "in":
            merged[new[:2]] = new._replace(values=tuple(sorted({*new.values} & {*old.values})))
        else:
            merged[new[:2]] = min(old, new) if new.relation == "<=" else max(old, new)
    return tuple(sorted(merged.values()))


def first_met(clauses: Sequence[Clause], answers: np.ndarray) -> np.ndarray:
    """Return the position of the first clause that each row meets. The last is the default."""
    return np.array([clause.holds(answers) for clause in clauses]).argmax(axis=0)


def _phrase(question: Question, tests: dict[str, tuple[float, ...]]) -> str:
    name, word = question.name, question.word
    if "in" in tests:
        words = [word(value) for value in tests["in"]]
        return f"{name} = {words[0]}" if len(words) == 1 else f"{name} in {{{'; '.join(words)}}}"
    if question.kind == "number":
        signs = ((">", ">"), ("<=", "≤"))
        return " AND ".join(f"{name} {sign} {word(tests[r][0])}" for r, sign in signs if r in tests)
    top = len(question.answers) - 1
    low, high = tests.get(">", (-1,))[0] + 1, tests.get("<=", (top,))[0]
    if low == high and not (question.is_pooled and low in (0, top)):
        return f"{name} = {word(low)}"
    bounds = [f"{name} ≥ {word(low)}"] if low > 0 else []
    return " AND ".join(bounds + ([f"{name} ≤ {word(high)}"] if high < top else []))


@dataclass(frozen=True)
class RuleSet:
    """Rules in order. The last has no conditions and gives the default class."""

    questions: tuple[Question, ...]
    classes: tuple[str, ...]
    clauses: tuple[Clause, ...]

    def phrases(self, clause: Clause) -> list[str]:
        tests: dict[int, dict[str, tuple[float, ...]]] = {}
        for question, relation, values in clause.conditions:
            tests.setdefault(question, {})[relation] = values
        return [_phrase(self.questions[question], tests[question]) for question in tests]

    def scales(self, clause: Clause) -> list[str]:
        """Return the scale of each ordered question that a clause cuts, lowest answer first."""
        asked = (self.questions[n] for n in dict.fromkeys(c.question for c in clause.conditions))
        return [f"{q.name}: {' < '.join(q.answers)}" for q in asked if q.kind == "ordered"]

    def text(self, clause: Clause) -> str:
        # A class such as `Casual birder -- enjoys …` goes by its name, without the description.
        heads = [re.split(r" --? | [–—] |: ", c)[0] if len(c) > 60 else c for c in self.classes]
        outcome = (heads if len(set(heads)) == len(heads) else self.classes)[clause.outcome]
        if not clause.conditions:
            return f"OTHERWISE {outcome}"
        return f"IF {' AND '.join(self.phrases(clause))} THEN {outcome}"

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "RuleSet":
        questions = [
            Question(
                **q | {name: tuple(q.get(name, ())) for name in ("answers", "missing", "whole")}
            )
            for q in stored["questions"]
        ]
        clauses = [
            Clause(tuple(Condition(q, relation, tuple(v)) for q, relation, v in tests), outcome)
            for tests, outcome in stored["clauses"]
        ]
        return cls(tuple(questions), tuple(stored["classes"]), tuple(clauses))
