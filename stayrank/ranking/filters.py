"""Narrowing a ranking to the hotels that a traveller would consider."""

import math
import operator
import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from stayrank.errors import SettingsError, nearest
from stayrank.model import Hotels, Offers
from stayrank.model.terms import PRESENT

_COMPARISONS = {
    ">=": operator.ge,
    "<=": operator.le,
    "!=": operator.ne,
    "=": operator.eq,
    ">": operator.gt,
    "<": operator.lt,
}
_YES, _NO = ("yes", "true", "y", "t"), ("no", "false", "n", "f")


def _key(name: str) -> str:
    return re.sub(r"[\W_]+", "_", name.casefold()).strip("_")


def _compare_labels(given: pd.Series, sign: str, wanted: str) -> pd.Series:
    labels = given.str.casefold()
    same = next((words for words in (_YES, _NO) if wanted in words), (wanted,))
    is_flag = labels.dropna().isin(_YES + _NO).all() and wanted in _YES + _NO
    if sign not in ("=", "!=") or not (is_flag or labels.isin(same).any()):
        raise SettingsError(
            f"No hotel here can match {given.name}{sign}{wanted}.",
            f"Write {given.name}=LABEL.",
            cell=f"the nearest labels: {nearest(wanted, given.dropna().unique())}",
        )
    return labels.isin(same) == (sign == "=")


def _meets(hotels: Hotels, condition: str) -> pd.Series:
    facts = hotels.characteristics
    name, sign, wanted, *_ = *re.split(r"(>=|<=|!=|==?|>|<)", condition, maxsplit=1), "=", "yes"
    sign, wanted = sign.replace("==", "="), wanted.strip().casefold()
    columns = {_key(column): column for column in facts}
    if _key(name) not in columns:
        known = f"The nearest: {nearest(name, facts) or 'none is known'}"
        problem = f"No hotel here has a feature {name.strip()!r}."
        raise SettingsError(problem, "Check its name.", cell=known)
    given = pd.Series(facts[columns[_key(name)]], name=columns[_key(name)])
    if not pd.api.types.is_numeric_dtype(given):
        return _compare_labels(given, sign, wanted) & given.notna()
    if sign in ("=", "!=") and wanted in _YES + _NO:
        return _COMPARISONS[sign](given >= PRESENT, wanted in _YES) & given.notna()
    if pd.isna(number := pd.to_numeric(wanted, errors="coerce")):
        raise SettingsError(f"{given.name} is a number.", f"Write it like {given.name}>=4.5.")
    return _COMPARISONS[sign](given, number) & given.notna()


@dataclass(frozen=True)
class Filters:
    """What a hotel must meet. One whose class or feature is unknown does not meet a test of it.

    Attributes:
        features: Each like `beach`, `beach=no`, `rating>=4.5` or `type=Resort`.
    """

    min_price: float | None = None
    max_price: float | None = None
    min_stars: float | None = None
    max_stars: float | None = None
    features: Sequence[str] = ()

    def passes(self, hotels: Hotels, offers: Offers) -> np.ndarray:
        """Tell whether each offer of one of these hotels passes."""
        passed = np.ones(len(offers), dtype=bool)
        for column, given, low, high in (
            ("price", offers.prices, self.min_price, self.max_price),
            ("stars", hotels.known("stars")[offers.rows], self.min_stars, self.max_stars),
        ):
            if low is None and high is None:
                continue
            low, high = -math.inf if low is None else low, math.inf if high is None else high
            if not low <= high:
                remedy = f"Give a minimum {column} that is no more than the maximum."
                raise SettingsError(f"Nothing lies between {low:g} and {high:g}.", remedy)
            passed &= (low <= given) & (given <= high)
        for condition in self.features:
            passed &= _meets(hotels, condition).to_numpy(bool)[offers.rows]
        return passed
