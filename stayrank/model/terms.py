"""Hotel characteristics as the columns of a regression."""

import re
from collections.abc import Sequence
from functools import cache
from typing import Literal

import numpy as np
import pandas as pd
from pydantic import BaseModel


def words_of(column: str) -> str:
    """Spell a column's name as lower-case words, however they were joined."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", column).casefold().strip()


@cache
def is_rating(column: str) -> bool:
    """Tell from its name whether a column is a score that guests gave."""
    return bool(re.search(r"(?<!star )\brating|\b(review|guest|user)s? score", words_of(column)))


def known_values(hotels: pd.DataFrame, column: str) -> pd.Series:
    """Read a column, with nulls where it is unknown. Sites write 0 for no rating or no class."""
    given = hotels[column] if column in hotels else pd.Series(np.nan, hotels.index)
    is_score = (column == "stars" or is_rating(column)) and given.dtype != "str"
    return given.mask(given == 0) if is_score and (given.to_numpy(float) == 0).any() else given


class Term(BaseModel, frozen=True):
    """One regressor: a column's value, its logarithm, one of its levels, or its absence."""

    column: str
    group: str
    form: Literal["value", "log", "level", "unknown"]
    level: str = ""
    typical: float = 0.0  # stands in for an unknown value

    @property
    def name(self) -> str:
        names = {"value": "{0}", "log": "log {0}", "level": "{0} = {1}", "unknown": "{0} unknown"}
        return names[self.form].format(self.column, self.level)

    @property
    def is_numeric(self) -> bool:
        return self.form in ("value", "log")

    @property
    def is_valued(self) -> bool:
        """Whether it counts toward value. Size, traces of sales and absence are only controls."""
        return self.group not in ("size", "sales") and self.form != "unknown"

    @property
    def is_rating(self) -> bool:
        """Whether it is guests' score, whose weight is never below zero."""
        return self.group == "reviews" and self.is_numeric and is_rating(self.column)

    @property
    def centre(self) -> float:
        """Its value for the typical hotel."""
        return float(np.log(self.typical)) if self.form == "log" else self.typical

    def is_known(self, hotels: pd.DataFrame) -> np.ndarray:
        """Tell for each hotel whether its value of the column is known."""
        return pd.notna(known_values(hotels, self.column).array)

    def of_numbers(self, numbers: np.ndarray) -> np.ndarray:
        """Evaluate a numeric term at known values."""
        return np.log(numbers) if self.form == "log" else numbers

    def values(self, hotels: pd.DataFrame) -> np.ndarray:
        """Evaluate it for each hotel. An unknown value gives `centre`, and so adds nothing."""
        given = known_values(hotels, self.column)
        if self.form == "unknown":
            return given.isna().to_numpy(float)
        if self.form == "level":
            return (given == self.level).to_numpy(float)
        numbers = given.to_numpy(float)
        return self.of_numbers(np.where(np.isnan(numbers), self.typical, numbers))


def matrix(terms: Sequence[Term], hotels: pd.DataFrame) -> np.ndarray:
    """Evaluate each term for each hotel, giving shape (rows, terms)."""
    return np.column_stack([np.empty((len(hotels), 0)), *(term.values(hotels) for term in terms)])
