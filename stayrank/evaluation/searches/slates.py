"""A log's searches as arrays, for asking what another order of the same hotels would have done."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from stayrank.model.tastes import REACH
from stayrank.sources.searches import search_numbers

SHOWN, RANDOM = "as shown", "random"  # two of the orders compared
MOST_WITH_A_CLICK = 0.98  # of searches, beyond which those without one were evidently dropped


def search_times(rows: pd.DataFrame) -> pd.Series:
    """Give the time at which each row's search began. Its later pages may have later times."""
    return rows["searched_at"].groupby(search_numbers(rows)).transform("min")


def in_shown_order(searches: pd.DataFrame) -> pd.DataFrame:
    """Sort the rows by city, time, search and position, whatever order they came in."""
    rows = searches.reset_index(drop=True)
    keys = rows[["city", "searched_at", "search_id", "position"]].assign(
        searched_at=search_times(rows)
    )
    return rows.take(keys.sort_values([*keys]).index).reset_index(drop=True)


def visitor_numbers(ids: pd.Series) -> np.ndarray:
    """Number each search's visitor from zero. A search without an id has a visitor of its own."""
    known = pd.factorize(ids)[0]
    return pd.factorize(np.where(known < 0, -1 - np.arange(len(known)), known))[0]


def room_nights(rows: pd.DataFrame) -> np.ndarray:
    """Give what each row's price is paid for. Nights and rooms are one unless stated."""
    return rows[["nights", "rooms"]].astype("float64").fillna(1).prod(axis="columns").to_numpy()


def commission_shares(rows: pd.DataFrame) -> np.ndarray:
    """Give each row's commission: the median where it is not stated, and zero if none is."""
    stated = rows["commission"].astype("float64")
    return stated.fillna(stated.median() if stated.count() else 0).to_numpy()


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
    def visitor(self) -> np.ndarray:
        """Each search's visitor, numbered from zero."""
        return visitor_numbers(self.heads["visitor_id"])

    @cached_property
    def hotel(self) -> np.ndarray:
        """Each row's hotel, numbered from zero."""
        return self.rows.groupby(["city", "hotel_id"], sort=False).ngroup().to_numpy()

    @cached_property
    def is_sorted(self) -> np.ndarray:
        """For each search, whether its traveller chose the order."""
        return self.heads["sorted_by"].notna().to_numpy()

    @cached_property
    def is_shuffled(self) -> np.ndarray:
        """For each search, whether chance chose the order."""
        return flag(self.heads, "random_order") & ~self.is_sorted

    @cached_property
    def is_ranked(self) -> np.ndarray:
        """For each search, whether a ranker chose the order."""
        return ~(self.is_sorted | self.is_shuffled)

    @cached_property
    def is_returning(self) -> np.ndarray:
        """For each search, whether its visitor has an earlier one here."""
        return self.heads["searched_at"].groupby(self.visitor).rank("first").to_numpy() > 1

    def only(self, searches: np.ndarray) -> "Slates":
        """Keep the searches for which this is true."""
        return Slates(self.rows[searches[self.search]].reset_index(drop=True))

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
