"""Predicting the motives of a file of new respondents."""

import pandas as pd

from stayrank.config.surveys import SurveySource
from stayrank.errors import InputError
from stayrank.sources import header_key
from stayrank.surveys.formats import joined, read_exports
from stayrank.surveys.survey import decimal_mark, unambiguous
from stayrank.twice_learning.rules import RuleSet
from stayrank.twice_learning.stored import predict


def predict_file(rules: RuleSet, source: SurveySource) -> tuple[pd.DataFrame, list[str]]:
    """Each row's number in its file, motive and rule; and notes on the input."""
    names = [name for question in rules.questions for name in (question.column, question.name)]
    exports, keys = read_exports(source.path, names, source.encoding), set(map(header_key, names))
    having = [export for export in exports if keys & set(map(header_key, export.headings))]
    if not having:
        raise InputError(
            f"{source.path} has none of the survey's columns. Give it headers such as {names[0]}."
        )
    export = joined(having)
    with unambiguous(export.name):
        table, notes = predict(rules, export.cells, decimal_mark(source, export))
    return table.rename_axis("row").reset_index(), export.notes + notes
