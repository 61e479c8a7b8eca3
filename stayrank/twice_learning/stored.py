"""Predicting new respondents' motives from a stored model."""

import json
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from stayrank.errors import InputError, ModelError, nearest
from stayrank.lake import Lake
from stayrank.schemas.surveys import MOTIVE_RULES
from stayrank.sources import header_key
from stayrank.surveys.questions import NO, YES, Question
from stayrank.twice_learning.rules import RuleSet, first_met


def stored_rules(lake: Lake) -> RuleSet:
    """The lake's model. It is kept in the footer of `motive_rules`, so the two always agree."""
    footer = lake.footer(MOTIVE_RULES)
    if footer is None:
        raise ModelError(
            "No motive rules have been learned. Set [sources.surveys], then `stayrank run`."
        )
    return RuleSet.from_json(footer.facts["model"])


def saved_rules(path: Path) -> RuleSet:
    try:
        return RuleSet.from_json(json.loads(path.read_bytes()))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check its path.") from None
    except (ValueError, KeyError, TypeError, RecursionError):
        raise InputError(f"{path} is no model. Write one with `stayrank survey --save`.") from None


def _locate(question: Question, cells: pd.DataFrame) -> tuple[Question, str | None]:
    """The header that answers a question. An option may have a yes-or-no column of its own."""
    headers = {header_key(name): name for name in cells} | {name: name for name in cells}
    for name in filter(None, (question.column, question.name)):
        if found := headers.get(name) or headers.get(header_key(name)):
            if question.option and name == question.name:
                return Question(name, "nominal", (NO, YES)), found
            return question, found
    return question, None


def predict(
    rules: RuleSet, cells: pd.DataFrame, decimal: str | None = "."
) -> tuple[pd.DataFrame, list[str]]:
    """`motive`, `number` and `rule` for each row of answers as written, and notes on the input."""
    answers = np.full((len(cells), len(rules.questions)), np.nan)
    tested = sorted({c.question for clause in rules.clauses for c in clause.conditions})
    notes, absent = [], []
    for position in tested:
        question, header = _locate(rules.questions[position], cells)
        if header is None:
            absent.append(question.column or question.name)
            continue
        answers[:, position], unknown = question.read(cells[header], decimal)
        if unknown:
            shown = ", ".join(repr(text[:40]) for text in unknown[:5])
            notes.append(f"{header} has answers new to the model, taken as unanswered: {shown}.")
    if tested and len(absent) == len(tested):
        raise InputError(f"Give a column for a question that the rules test: {', '.join(absent)}.")
    if absent:
        notes.append(f"Taken as unanswered, for want of a column: {', '.join(absent)}.")
    texts = [(rules.classes[c.outcome], n, rules.text(c)) for n, c in enumerate(rules.clauses, 1)]
    table = pd.DataFrame(texts, columns=["motive", "number", "rule"])
    return table.iloc[first_met(rules.clauses, answers)].set_axis(cells.index), notes


def predict_one(rules: RuleSet, answers: Mapping[str, str]) -> tuple[str, str]:
    """One person's motive and rule. Typed answers are checked, as a slip would go unnoticed."""
    cells = pd.DataFrame({name: [str(answer)] for name, answer in answers.items()}, index=[0])
    values, used = np.full((1, len(rules.questions)), np.nan), set()
    for position, asked in enumerate(rules.questions):
        question, header = _locate(asked, cells)
        if header is not None:
            used.add(header)
            values[:, position], unknown = question.read(cells[header])
            if unknown:
                known = f"one of: {nearest(unknown[0], question.answers, 12)}"
                wanted = known if question.answers else "a number"
                raise ModelError(f"{unknown[0]!r} is no answer to {header}. Give {wanted}.")
    for name in sorted(answers.keys() - used):
        close = nearest(name, [question.column or question.name for question in rules.questions])
        raise ModelError(f"The survey has no question {name!r}. The nearest are: {close}.")
    clause = rules.clauses[first_met(rules.clauses, values)[0]]
    return rules.classes[clause.outcome], rules.text(clause)


def predict_motive(lake: Lake, answers: Mapping[str, str]) -> tuple[str, str]:
    """A traveller's motive, and the text of the rule that fired. Questions may be left out.

    Raises:
        ModelError: The lake has no model, or the survey has no such question or answer.
    """
    return predict_one(stored_rules(lake), answers)
