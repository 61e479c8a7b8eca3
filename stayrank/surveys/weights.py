"""Finding and reading the column of survey weights."""

import re

import numpy as np
import pandas as pd

from stayrank.errors import InputError
from stayrank.surveys.answers import answer_key, is_unanswered, read_numbers
from stayrank.surveys.formats import Export

_KINDS = "survey|sampl(e|ing)|design|final|post ?strat\\w*|raked|case|person|resp\\w*|analysis|p|w"
_WEIGHT = re.compile(
    rf"(({_KINDS}) ?)?(weights?|wts?|wgts?|wght)( ?(\d+|final|var|all|factor|nat\w*))?"
    r"|weighting|gewicht|poids|peso|ウェイト|权重"
)


def find_weights(export: Export, free: list[str], decimal: str | None) -> str | None:
    """Return the one of the `free` columns that is declared the weight, or named and scaled as one.

    Raises:
        InputError: A column is named like a weight, but could be a question.
    """
    found = {}
    for name in free:
        heading = export.headings[name]
        if heading.kind == "weight":
            return name
        words = re.sub(r"(?<=[a-z])(?=[A-Z])|[_.-]", " ", name).casefold()
        if heading.kind != "number" and not heading.labels and _WEIGHT.search(words):
            numbers = read_numbers(export.cells[name], decimal)
            is_scaled = 0.8 < numbers.mean() < 1.25 and (numbers % 1).any()
            is_named = _WEIGHT.fullmatch(words) and numbers.nunique() > 1
            if numbers.count() > len(numbers) / 2 and (is_named or is_scaled):
                found[name] = is_named and is_scaled
    if len(found) > 1 or not all(found.values()):
        name = next(iter(found))
        raise InputError(
            f"{' or '.join(found)} may be the survey's weight.",
            f'Under [sources.surveys] set weight = "{name}", or name it in `keep` if it is a '
            "question, or in `ignore`; or pass --weight, --keep or --ignore.",
        )
    return next(iter(found), None)


def read_weights(cells: pd.Series, decimal: str | None, place: str) -> np.ndarray:
    """Return each row's weight; zero where it has none."""
    weights = read_numbers(cells, decimal)
    blank = cells.fillna("").map(lambda cell: is_unanswered(answer_key(cell)))
    if (bad := ~(weights >= 0) & ~blank).any():
        problem = f"The weight {cells.name} is not always a number of zero or more."
        raise InputError(problem, "Correct it, or name another.", f"row {bad.idxmax()} of {place}")
    return weights.fillna(0).to_numpy()
