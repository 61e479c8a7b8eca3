"""Withholding answers that so few people gave that they might be recognised by them."""

from dataclasses import replace

import numpy as np

from stayrank.surveys.answers import answer_key
from stayrank.surveys.questions import Question


def withhold_rare(
    question: Question, values: np.ndarray, fewest: int, is_listed: bool = False
) -> tuple[Question, np.ndarray]:
    """Remove the answers that under `fewest` gave, from a question and from its values.

    A rare end of a scale joins the nearest common point. Any other rare answer becomes a blank.
    Codes still read as before, and so do answers that the settings list (`is_listed`).
    """
    codes = np.nan_to_num(values, nan=-1).astype(int) if question.answers else np.empty(0, int)
    common = np.bincount(codes[codes >= 0], minlength=len(question.answers)) >= fewest
    if common.all():
        return question, values
    places = np.where(common, common.cumsum() - 1, np.nan)
    if question.kind == "ordered" and common.any():
        first, last = np.flatnonzero(common)[[0, -1]]
        places[:first], places[last:] = 0, places[last]
    answers = tuple(a for a, is_common in zip(question.answers, common, strict=True) if is_common)
    place_of = dict(zip(question.answers, places, strict=True))
    known = {answer_key(a): a for a in question.answers if is_listed} | question.codes
    blank = [code for code, answer in known.items() if np.isnan(place_of[answer])]
    narrowed = replace(
        question,
        answers=answers,
        codes={c: answers[int(place_of[a])] for c, a in known.items() if c not in blank},
        missing=(*question.missing, *blank),
        is_pooled=question.kind == "ordered",
    )
    return narrowed, np.append(places, np.nan)[codes]


def safe_threshold(value: float, values: np.ndarray, fewest: int) -> float:
    """Return a cut that divides `values` as `value` does, and is no rare answer itself."""
    if (values == value).sum() >= fewest:
        return value
    following = values[values > value].min(initial=np.inf)
    middle = value + (following - value) / 2 if following < np.inf else value + 0.5
    rounded = (round(float(middle), digits) for digits in range(-12, 16))
    return next((cut for cut in rounded if value < cut < following), value)
