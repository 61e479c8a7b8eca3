"""Narrowing a ranking to the hotels that a traveller would consider."""

import json
import math
import operator
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date, timedelta

import numpy as np
import pandas as pd

from stayrank.errors import SettingsError, nearest
from stayrank.model.city import SEASON_DAYS, WEEKEND

_COMPARISONS = {
    ">=": operator.ge,
    "<=": operator.le,
    "!=": operator.ne,
    "=": operator.eq,
    ">": operator.gt,
    "<": operator.lt,
}
_YES, _NO = ("yes", "true", "y", "t"), ("no", "false", "n", "f")
PRESENT = 0.5  # a feature may be a flag, a count, or a classifier's probability


def characteristics(ranking: pd.DataFrame) -> pd.DataFrame:
    """The `characteristics` column as a frame, on the same index."""
    rows = json.loads(f"[{','.join(ranking['characteristics'].tolist())}]")
    return pd.DataFrame(rows, index=ranking.index)


def arrays_by_name(texts: pd.Series, width: int) -> dict[str, np.ndarray]:
    """A column of JSON objects as arrays of shape (width, hotels), with zeros for the absent."""
    rows = json.loads(f"[{','.join(texts.fillna('{}').tolist())}]")
    names = {name for row in rows for name in row}
    return {name: np.array([row.get(name, [0] * width) for row in rows]).T for name in names}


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


def _meets(facts: pd.DataFrame, condition: str) -> pd.Series:
    name, sign, wanted, *_ = *re.split(r"(>=|<=|!=|==?|>|<)", condition, maxsplit=1), "=", "yes"
    sign, wanted = sign.replace("==", "="), wanted.strip().casefold()
    columns = {_key(column): column for column in facts}
    if _key(name) not in columns:
        known = f"The nearest: {nearest(name, facts) or 'none is known'}"
        raise SettingsError(f"No hotel here has a feature {name.strip()!r}.", cell=known)
    given = facts[columns[_key(name)]]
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

    def passes(self, ranking: pd.DataFrame, facts: pd.DataFrame) -> np.ndarray:
        """Whether each row passes, given the ranking's `characteristics` as `facts`."""
        passed = np.ones(len(ranking), dtype=bool)
        for column, low, high in (
            ("price", self.min_price, self.max_price),
            ("stars", self.min_stars, self.max_stars),
        ):
            if low is None and high is None:
                continue
            low, high = -math.inf if low is None else low, math.inf if high is None else high
            if not low <= high:
                remedy = f"Give a minimum {column} that is no more than the maximum."
                raise SettingsError(f"Nothing lies between {low:g} and {high:g}.", remedy)
            given = ranking[column].to_numpy()
            passed &= (low <= given) & (given <= high)
        for condition in self.features:
            passed &= _meets(facts, condition).to_numpy(bool)
        return passed


def calendar_effects(periods: Mapping[str, np.ndarray], as_of: date, check_in: date) -> np.ndarray:
    """A check-in's extra utility, its variance and its extra log price. Shape (3, hotels).

    Args:
        periods: By name, the hotels' entries in the `calendar` column, shape (3, hotels).
    """
    season = as_of + timedelta((check_in - as_of).days // SEASON_DAYS * SEASON_DAYS)
    names = ("weekend" if check_in.weekday() in WEEKEND else "weekday", str(season))
    return sum((periods[n] ** [[1], [2], [1]] for n in names if n in periods), np.zeros((3, 1)))
