"""Hotel characteristics as the columns of a regression."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
import pandas as pd
from pydantic import BaseModel

from stayrank.errors import SettingsError, nearest
from stayrank.markets import characteristic_groups

MAX_LEVELS = 12
MIN_HOTELS_A_TERM = 5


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

    def values(self, hotels: pd.DataFrame) -> np.ndarray:
        given = hotels.get(self.column, pd.Series(np.nan, hotels.index))
        if self.form == "unknown":
            return given.isna().to_numpy(float)
        if self.form == "level":
            return (given == self.level).to_numpy(float)
        filled = given.astype("float64").fillna(self.typical).to_numpy()
        return np.log(filled) if self.form == "log" else filled


def matrix(terms: Sequence[Term], hotels: pd.DataFrame) -> np.ndarray:
    """Shape (rows, terms)."""
    return np.column_stack([np.empty((len(hotels), 0)), *(term.values(hotels) for term in terms)])


def propose_terms(hotels: pd.DataFrame, chosen: Sequence[str] | None = None) -> list[Term]:
    """Terms for the chosen characteristics, or for all. Names and free text yield none."""
    groups = characteristic_groups(hotels)
    for name in set(chosen or ()) - groups.keys():
        raise SettingsError(
            f"demand.characteristics names {name!r}, which the hotels do not have. The nearest "
            f"they have: {nearest(name, groups)}."
        )
    latest = hotels.drop_duplicates(["city", "hotel_id"], keep="last")
    terms, unknowns = [], []
    for column, group in groups.items():
        given = latest[column]
        if not given.count() or (chosen is not None and column not in chosen):
            continue
        if given.dtype == "str":
            counts = given.value_counts().sort_index().sort_values(ascending=False, kind="stable")
            common = counts[counts >= MIN_HOTELS_A_TERM][:MAX_LEVELS]
            if common.sum() < 0.8 * given.count():
                continue
            terms += [
                Term(column=column, group=group, form="level", level=v) for v in common.index[1:]
            ]
        elif not column.endswith("_id") and column != "id":
            form: Literal["log", "value"] = "log" if group == "size" else "value"
            terms.append(Term(column=column, group=group, form=form, typical=given.median()))
        else:
            continue
        if hotels[column].isna().any():
            unknowns.append(Term(column=column, group=group, form="unknown"))
    size_first = sorted(terms, key=lambda term: term.group != "size")
    return [*size_first, *unknowns][: max(len(latest) // MIN_HOTELS_A_TERM, 1)]
