"""Predicting new respondents' motives from learned rules."""

import json
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from stayrank.config.surveys import SurveySource
from stayrank.errors import InputError, ModelError, nearest
from stayrank.sources import header_key
from stayrank.sources.files import load_bytes
from stayrank.surveys.formats import joined, read_exports
from stayrank.surveys.questions import NO, YES, Question
from stayrank.surveys.survey import decimal_mark, unambiguous
from stayrank.twice_learning.rules import RuleSet, first_met


def saved_rules(path: Path) -> RuleSet:
    """Load the model that `stayrank survey --save` wrote."""
    try:
        return RuleSet.from_json(json.loads(load_bytes(path)))
    except (ValueError, KeyError, TypeError, RecursionError):
        remedy = "Write one with `stayrank survey --save`."
        raise InputError("The file is no model.", remedy, path) from None


def _locate(question: Question, cells: pd.DataFrame) -> tuple[Question, str | None]:
    """The header that answers a question. An option may have a yes-or-no column of its own."""
    headers = {header_key(name): name for name in cells} | {name: name for name in cells}
    for name in filter(None, (question.column, question.name)):
        if found := headers.get(name) or headers.get(header_key(name)):
            if question.separator and name == question.name:
                return Question(name, "nominal", (NO, YES)), found
            return question, found
    return question, None


def predict_file(rules: RuleSet, source: SurveySource) -> tuple[pd.DataFrame, list[str]]:
    """Return each respondent's `row`, `motive`, rule `number` and `rule`; and notes on the file."""
    names = [name for question in rules.questions for name in (question.column, question.name)]
    exports, keys = read_exports(source, names), set(map(header_key, names))
    export = joined([e for e in exports if keys & set(map(header_key, e.headings))] or exports[:1])
    cells, decimal = export.cells, decimal_mark(source, export)
    answers = np.full((len(cells), len(rules.questions)), np.nan)
    tested = sorted({c.question for clause in rules.clauses for c in clause.conditions})
    notes, absent = list(export.notes), []
    for position in tested:
        question, header = _locate(rules.questions[position], cells)
        if header is None:
            absent.append(question.column or question.name)
            continue
        with unambiguous(export.name):
            answers[:, position], unknown = question.read(cells[header], decimal)
        if unknown:
            shown = ", ".join(repr(text[:40]) for text in unknown[:5])
            notes.append(f"{header} has answers new to the model, taken as unanswered: {shown}.")
    if tested and len(absent) == len(tested):
        remedy = f"Give a column for a question that the rules test: {', '.join(absent)}."
        raise InputError("The file has none of them.", remedy, source.path)
    if absent:
        notes.append(f"Taken as unanswered, for want of a column: {', '.join(absent)}.")
    texts = [(rules.classes[c.outcome], n, rules.text(c)) for n, c in enumerate(rules.clauses, 1)]
    table = pd.DataFrame(texts, columns=["motive", "number", "rule"])
    table = table.iloc[first_met(rules.clauses, answers)].set_axis(cells.index.rename("row"))
    return table.reset_index(), notes


def predict_motive(rules: RuleSet, answers: Mapping[str, str]) -> tuple[str, str]:
    """Return one person's motive and rule. Questions may be left out, but not mistyped."""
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
                raise ModelError(f"{header} has no such answer.", f"Give {wanted}.", "", unknown[0])
    for name in sorted(answers.keys() - used):
        close = nearest(name, [question.column or question.name for question in rules.questions])
        raise ModelError(f"The survey has no question {name!r}.", f"Try one of: {close}.")
    clause = rules.clauses[first_met(rules.clauses, values)[0]]
    return rules.classes[clause.outcome], rules.text(clause)
