"""A log's searches as arrays, for asking what another order of the same hotels would have done."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from stayrank.model.tastes import REACH
from stayrank.sources.searches import search_numbers

SHOWN, RANDOM = "as shown", "random"  # two of the orders compared


def in_shown_order(searches: pd.DataFrame) -> pd.DataFrame:
    """The rows by city, search and position, whatever order they came in."""
    day = searches["searched_at"].dt.floor("D")
    keys = searches[["city", "search_id"]].assign(day=day, position=searches["position"])
    order = keys.reset_index(drop=True).sort_values([*keys]).index
    return searches.take(order).reset_index(drop=True)


def flag(rows: pd.DataFrame, name: str) -> np.ndarray:
    """A column of flags, false wherever the log does not say."""
    return rows[name].to_numpy(bool, na_value=False) if name in rows else np.zeros(len(rows), bool)


def interval(name: str, estimate: float, error: float) -> dict[str, float]:
    """An estimate and the ends of its 90% interval, as three columns."""
    reach = REACH * error
    return {name: estimate, f"{name}_low": estimate - reach, f"{name}_high": estimate + reach}


@dataclass(frozen=True)
class Slates:
    """Whole searches. Arrays have an entry for each row unless they say otherwise.

    Attributes:
        rows: Of the searches table, as `in_shown_order` gives them.
    """

    rows: pd.DataFrame

    @cached_property
    def search(self) -> np.ndarray:
        """Each row's search, numbered from zero."""
        return search_numbers(self.rows)

    @cached_property
    def starts(self) -> np.ndarray:
        """Each search's first row."""
        return np.flatnonzero(np.diff(self.search, prepend=-1))

    @cached_property
    def heads(self) -> pd.DataFrame:
        """A row for each search, for the columns that its hotels share."""
        return self.rows.iloc[self.starts].reset_index(drop=True)

    @cached_property
    def place(self) -> np.ndarray:
        """1 for a search's first hotel. Unlike `position`, it skips no number."""
        return np.arange(len(self.search)) - self.starts[self.search] + 1

    @cached_property
    def booked(self) -> np.ndarray:
        return flag(self.rows, "booked")

    @cached_property
    def clicked(self) -> np.ndarray:
        """Clicked or booked."""
        return flag(self.rows, "clicked") | self.booked

    @cached_property
    def rewards(self) -> dict[str, np.ndarray]:
        """`clicks`, `bookings` and `revenue`, as far as the log records them.

        Revenue is price times nights times rooms, and is left out where currencies differ.
        """
        stay = self.rows.reindex(columns=["nights", "rooms"]).astype("float64").fillna(1)
        spend = (self.rows["price"] * stay["nights"] * stay["rooms"]).to_numpy()
        currencies = self.heads.reindex(columns=["currency"])["currency"].nunique()
        rewards = {
            "clicks": self.clicked * flag(self.rows, "clicked").any(),
            "bookings": self.booked,
            "revenue": self.booked * spend * (currencies <= 1),
        }
        return {name: reward.astype("float64") for name, reward in rewards.items() if reward.any()}

    def total(self, values: np.ndarray) -> np.ndarray:
        """Each search's sum."""
        return np.bincount(self.search, values, len(self.starts))

    def centred(self, values: np.ndarray) -> np.ndarray:
        """Each value less its search's mean."""
        return values - (self.total(values) / np.bincount(self.search))[self.search]

    def reordered(self, scores: np.ndarray) -> "Reordering":
        """The same hotels in the same slots, by falling score."""
        order = np.lexsort((-scores, self.search))
        is_new = np.r_[True, scores[order][1:] != scores[order][:-1]] | (self.place == 1)
        ties = np.cumsum(is_new) - 1
        tie_of_row = np.empty_like(ties)
        tie_of_row[order] = ties
        return Reordering(ties, tie_of_row)


@dataclass(frozen=True)
class Reordering:
    """Where an order puts each row. Hotels that tie share their slots, so ids decide nothing."""

    tie_of_slot: np.ndarray
    tie_of_row: np.ndarray

    def gets(self, of_slot: np.ndarray) -> np.ndarray:
        """What each row gets, when the slot that row i was shown in gives `of_slot[i]`."""
        shared = np.bincount(self.tie_of_slot, of_slot) / np.bincount(self.tie_of_slot)
        return shared[self.tie_of_row]
