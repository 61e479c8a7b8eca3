"""Hotel characteristics as the columns of a regression."""

import re
from collections.abc import Sequence
from functools import cache
from typing import Literal

import numpy as np
import pandas as pd
from pydantic import BaseModel

from stayrank.schemas.reviews import ASPECT_OF_COLUMN

PRESENT = 0.5  # a feature may be a flag, a count, or a classifier's probability


def words_of(column: str) -> str:
    """Spell a column's name as lower-case words, however they were joined."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", column).casefold().strip()


@cache
def is_rating(column: str) -> bool:
    """Tell from its name whether a column is a score that guests gave."""
    return bool(re.search(r"(?<!star )\brating|\b(review|guest|user)s? score", words_of(column)))


def is_score(column: str) -> bool:
    """Tell whether a column is a class or a rating, for which sites write 0 when there is none."""
    return column == "stars" or is_rating(column)


def known_values(hotels: pd.DataFrame, column: str) -> pd.Series:
    """Read a column, with nulls where it is unknown."""
    given = hotels[column] if column in hotels else pd.Series(np.nan, hotels.index)
    if is_score(column) and given.dtype != "str" and (given.to_numpy(float) == 0).any():
        return given.mask(given == 0)
    return given


def as_array(column: pd.Series) -> np.ndarray:
    """Give a column as numbers with NaN, or else as labels with None."""
    if pd.api.types.is_numeric_dtype(column):
        return column.to_numpy(float, na_value=np.nan)
    return column.to_numpy(object, na_value=None)


class Term(BaseModel, frozen=True, ser_json_inf_nan="constants"):
    """One regressor: a column's value, its logarithm, one of its levels, or its absence.

    Attributes:
        kind: Whether the column is a fact of the `hotel`, of one `offer`, or of an offer and its
            `search` together. It decides what counts when a request leaves the column out.
        typical: Stands in for an unknown value.
        low: A number is held between this and `high`.
        bend: It is the change of slope from `low` up.
        shift: It is log(value + shift), which suits a score that piles up near zero.
        is_seen: Travellers see that the value is absent, and mind it.
    """

    column: str
    group: str
    form: Literal["value", "log", "level", "unknown"]
    kind: Literal["hotel", "offer", "search"] = "hotel"
    level: str = ""
    typical: float = 0.0
    low: float = -np.inf
    high: float = np.inf
    bend: bool = False
    shift: float | None = None
    is_seen: bool = False

    @property
    def name(self) -> str:
        if self.form == "level":
            return f"{self.column} = {self.level}"
        if self.form == "unknown":
            return f"{self.column} unknown"
        name = f"log {self.column}" if self.form == "log" or self.shift else self.column
        return f"{name} above {self.low:.3g}" if self.bend else name

    @property
    def is_numeric(self) -> bool:
        return self.form in ("value", "log")

    @property
    def is_valued(self) -> bool:
        """Whether it counts toward value. Size, traces of sales and unseen gaps are controls."""
        return self.group not in ("size", "sales") and (self.form != "unknown" or self.is_seen)

    @property
    def is_rating(self) -> bool:
        """Whether it is guests' score, whose weight is never below zero."""
        is_guests = is_rating(self.column) or self.column in ASPECT_OF_COLUMN
        return self.group == "reviews" and self.is_numeric and is_guests

    @property
    def centre(self) -> float:
        """Its value for the typical hotel."""
        return float(np.log(self.typical)) if self.form == "log" else self.typical

    def is_known(self, hotels: pd.DataFrame) -> np.ndarray:
        """Tell for each hotel whether its value of the column is known."""
        return pd.notna(known_values(hotels, self.column).array)

    def of_numbers(self, numbers: np.ndarray) -> np.ndarray:
        """Evaluate a numeric term at known values."""
        held = np.minimum(np.maximum(numbers, self.low), self.high)
        if self.shift:
            return np.log(held + self.shift)
        return np.log(held) if self.form == "log" else held

    def evaluate(self, given: np.ndarray, is_known: np.ndarray) -> np.ndarray:
        """Evaluate it at its column's values. An unknown one is taken to be `typical`."""
        if self.form == "unknown":
            return 1.0 - is_known
        if self.form == "level":
            return (given == self.level).astype(float)
        return self.of_numbers(np.where(is_known, given, self.typical).astype(float))

    def values(self, hotels: pd.DataFrame) -> np.ndarray:
        """Evaluate it for each row of a frame."""
        given = known_values(hotels, self.column)
        if self.form == "level":  # comparing text in place is far quicker than converting it
            return (given == self.level).to_numpy(float)
        numbers = given.to_numpy(float) if self.is_numeric else np.empty(0)
        return self.evaluate(numbers, given.notna().to_numpy())


def matrix(terms: Sequence[Term], hotels: pd.DataFrame) -> np.ndarray:
    """Evaluate each term for each hotel, giving shape (rows, terms)."""
    return np.column_stack([np.empty((len(hotels), 0)), *(term.values(hotels) for term in terms)])
