"""Which reviews the classifiers of review-likeness learn from, and when one is replaced.

A classifier learns from the earliest reviews and serves only weeks that start after all of them.
So no week depends on a later review, and new reviews leave the classifier as it is. Smaller
classifiers serve the weeks before there are enough reviews for the last one.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import pandas as pd

from stayrank.hashing import number_for
from stayrank.text.formulas import readability
from stayrank.text.review_likeness import FOLDS
from stayrank.text.weekly import first_monday_after
from stayrank.weeks import week_of

SIZES = (30, 200, 1_000)  # reviews; the last is the paper's
JUDGED_AT_ONCE = 1_500


@dataclass(frozen=True)
class TrainingTexts:
    """One classifier's training texts, and the first week that it may serve."""

    week: str
    reviews: list[str]
    descriptions: list[str]

    @property
    def marks(self) -> list[list[int]]:
        return [[number_for(text) for text in part] for part in (self.reviews, self.descriptions)]

    def is_close_to(self, marks: list[list[int]]) -> bool:
        """Whether a classifier with these marks has learned from over half of each kind of text."""
        pairs = zip(self.marks, marks, strict=True)
        return len(marks[0]) == len(self.reviews) and all(
            2 * len(set(ours) & set(theirs)) > len(ours) for ours, theirs in pairs
        )


def _in_order(texts: pd.DataFrame) -> Iterator[pd.DataFrame]:
    """In batches, so that the days which are never reached cost nothing."""
    earlier = texts["date"].rank(method="min", na_option="top")
    for _, days in texts.groupby(earlier // JUDGED_AT_ONCE):
        ordered = days.assign(mark=days["text"].map(number_for)).sort_values(["date", "mark"])
        for start in range(0, len(ordered), JUDGED_AT_ONCE):
            yield ordered.iloc[start : start + JUDGED_AT_ONCE]


def _first_english(parts: Iterable[pd.DataFrame], count: int) -> dict[str, pd.Timestamp]:
    """Distinct English texts with their dates: the earliest, and within a day as if at random."""
    found: dict[str, pd.Timestamp] = {}
    for part in parts:
        for some in _in_order(part.dropna(subset="text")):
            english = some[readability(some["text"])["is_english"]]
            for text, day in zip(english["text"], english["date"], strict=True):
                found.setdefault(text, day)
                if len(found) == count:
                    return found
    return found


def plan_training(quarters: Iterable[pd.DataFrame], descriptions: pd.Series) -> list[TrainingTexts]:
    """Choose each classifier's texts. `quarters` have `date` and `text`, and come in order."""
    undated = descriptions.to_frame("text").assign(date=pd.NaT)
    described = list(_first_english([undated], SIZES[-1] // 2))
    if len(described) < FOLDS:
        return []
    reviews = _first_english(quarters, SIZES[-1])
    known_from = first_monday_after(pd.Series(list(reviews.values()), dtype="datetime64[us]"))
    planned = {}
    for size in (size for size in SIZES if size <= len(reviews)):
        week = week_of(known_from[size - 1])
        planned[week] = TrainingTexts(week, list(reviews)[:size], described[: size // 2])
    return list(planned.values())
