"""When two spellings name one hotel or one city.

Spreadsheets and programs turn the id `00016` into 16, "16" or 16.0, and people type a city in any
letter case. An exact spelling always wins. Another spelling matches only if it fits one known name.
"""

import difflib
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from stayrank.errors import InputError

UNKNOWN = -1
_NEAR = 0.8  # of difflib's ratio, at which one wrong letter in five is still near


def id_text(given: object) -> str:
    """Write an id as text, so that 16 and 16.0 give "16". Leading zeros stay."""
    if isinstance(given, float | np.floating) and float(given).is_integer():
        return str(int(given))
    return str(given).strip()


def id_key(given: object) -> str:
    """Strip an id of what spreadsheets add or drop: zeros, an apostrophe, `.0`, letter case."""
    return id_text(given).casefold().removeprefix("'").removesuffix(".0").lstrip("0") or "0"


def name_key(given: object) -> str:
    """Fold a city, or any name that people type, in letter case, spacing and Unicode form."""
    return " ".join(unicodedata.normalize("NFKC", id_text(given)).casefold().split())


class Spellings:
    """Known names in a fixed order, to be found by any spelling that has the same key."""

    def __init__(self, known: Iterable[str], key: Callable[[object], str]) -> None:
        self.known, self.key = list(known), key
        self._exact: dict[Any, int] = {name: row for row, name in enumerate(self.known)}

    @cached_property
    def _by_key(self) -> dict[str, list[str]]:
        by_key: dict[str, list[str]] = {}
        for name in self._exact:
            by_key.setdefault(self.key(name), []).append(name)
        return by_key

    def candidates(self, given: object) -> list[str]:
        """List the known names that a spelling may stand for: none, one, or several."""
        if (text := id_text(given)) in self._exact:
            return [text]
        return self._by_key.get(self.key(given), [])

    def find(self, given: object) -> str | None:
        """Give the known name that a spelling stands for, or None if there is none.

        Raises:
            InputError: It could stand for several.
        """
        candidates = self.candidates(given)
        if len(candidates) > 1:
            raise InputError(
                "That spelling fits several known names.",
                "Write it exactly as the sources do.",
                cell=f"{given!r} could be {' or '.join(map(repr, candidates))}",
            )
        return candidates[0] if candidates else None

    def rows(self, given: Sequence[Any]) -> np.ndarray:
        """Give each spelling's place in `known`, or `UNKNOWN`. It raises as `find` does."""
        rows = [self._exact.get(spelling) for spelling in given]
        for at, row in enumerate(rows):
            if row is None:
                rows[at] = self._exact.get(self.find(given[at]), UNKNOWN)
        return np.array(rows, np.intp)

    def respell(self, given: pd.Series) -> pd.Series:
        """Write a column as the known names are written. Null where none or several fit."""
        codes, distinct = given.factorize()
        fitting = map(self.candidates, distinct.tolist())
        meant = pd.array([names[0] if len(names) == 1 else None for names in fitting], "str")
        return pd.Series(meant.take(codes, allow_fill=True), given.index, name=given.name)

    def near(self, given: object, count: int = 3) -> list[str]:
        """List the known names that a spelling may be a slip for, the likeliest first."""
        keys = difflib.get_close_matches(self.key(given), self._by_key, count, _NEAR)
        return [name for key in keys for name in self._by_key[key]][:count]


def hotel_ids(known: Iterable[str]) -> Spellings:
    """Prepare the ids of one city's hotels for matching."""
    return Spellings(known, id_key)


def city_names(known: Iterable[str]) -> Spellings:
    """Prepare cities for matching."""
    return Spellings(known, name_key)


def is_among(ids: pd.Series | pd.Index, known: pd.Series) -> np.ndarray:
    """Tell which ids are spelt exactly as a known one. It is faster than `isin` on text."""
    ours, theirs = (pa.array(some.astype("str").array) for some in (ids, known))
    return np.asarray(pc.is_in(ours, theirs))
