"""A log's searches as arrays, for asking what another order of the same hotels would have done."""

from functools import cached_property

import numpy as np
import pandas as pd

from stayrank.evaluation.lists import Lists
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


class Slates(Lists):
    """Whole searches, each as a list.

    Attributes:
        rows: Of the searches table, as `in_shown_order` gives them.
        heads: A row for each search, for the columns that its hotels share.
    """

    def __init__(self, rows: pd.DataFrame) -> None:
        super().__init__(search_numbers(rows))
        self.rows, self.heads = rows, rows.iloc[self.starts].reset_index(drop=True)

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
    def by_visitor(self) -> np.ndarray:
        """The searches' numbers, visitor by visitor and in order of time."""
        return np.lexsort((self.heads["searched_at"].to_numpy("M8[us]"), self.visitor))

    def of_last_search(self, values: np.ndarray) -> np.ndarray:
        """Give each search the value of its visitor's last one before it here, or zero."""
        order, found = self.by_visitor, np.zeros(len(values))
        found[order[1:]] = values[order[:-1]] * (np.diff(self.visitor[order]) == 0)
        return found

    @cached_property
    def is_returning(self) -> np.ndarray:
        """For each search, whether its visitor has an earlier one here."""
        return self.of_last_search(np.ones(len(self.starts))) > 0

    def only(self, searches: np.ndarray) -> "Slates":
        """Keep the searches for which this is true."""
        return Slates(self.rows[searches[self.of_row]].reset_index(drop=True))
