"""Telling unlabelled codes from quantities, in a column that nothing declares to be either."""

from dataclasses import replace

import numpy as np
import pandas as pd

from stayrank.surveys.questions import Question
from stayrank.surveys.recognise import FEW_ANSWERS

LARGEST_CODE = 99
AS_CATEGORIES = 'Read unlabelled codes as categories, in no order (else set kind = "number")'
AS_QUANTITIES = 'Read as quantities (if they are codes, set kind = "nominal")'


def as_categories(question: Question, cells: pd.Series, decimal: str | None) -> Question | None:
    """Make a question of numbers one of categories, if it has only a few small, bare integers.

    Jobs, ratings and counts all look like that. Categories assume nothing, so they suit each.
    """
    numbers = question.read(cells, decimal)[0]
    codes = np.unique(numbers[~np.isnan(numbers)])
    if len(codes) > FEW_ANSWERS or not np.isin(codes, range(LARGEST_CODE + 1)).all():
        return None
    coded = replace(question, kind="nominal", answers=tuple(f"{code:.0f}" for code in codes))
    are_bare = (np.isnan(coded.read(cells, decimal)[0]) == np.isnan(numbers)).all()  # no `5+`, `$5`
    return coded if are_bare else None
