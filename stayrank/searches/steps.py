"""The two choices that a traveller makes: which offers to click, and then which to book, if any."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from stayrank.searches.drift import Periods
from stayrank.searches.log import SearchLog

STEPS = CLICKS, BOOKINGS = "clicks", "bookings"
LEAVING = -1  # stands among the rows for booking nothing
MAX_CLICKS, MAX_VISITOR_CLICKS = 4, 8  # a search, and all of one visitor's, count as at most these
MAX_HOTEL_CLICKS = 3  # and so do one visitor's on one hotel
MIN_OUTCOMES = 10  # clicks with a booking, and without, for the second step to be fitted


@dataclass(frozen=True)
class Step:
    """Some searches as sets to choose from.

    Attributes:
        searches: Their numbers in the log.
        starts: Each one's first entry, and then the number of entries.
        rows: Each entry's row of the log, or `LEAVING`.
        chosen: How often each entry counts as chosen.
        hotel: Each entry's hotel. Leaving a city counts as a further hotel, after the log's own.
        city: Each such hotel's city.
    """

    searches: np.ndarray
    starts: np.ndarray
    rows: np.ndarray
    chosen: np.ndarray
    hotel: np.ndarray
    city: np.ndarray

    def per_entry(self, values: np.ndarray) -> np.ndarray:
        """Repeat each search's value for its entries."""
        return np.repeat(values, np.diff(self.starts))

    def expected(self, utility: np.ndarray) -> np.ndarray:
        """Share each search's choices among its entries, in proportion to exp(utility)."""
        firsts = self.starts[:-1]
        pull = np.exp(utility - self.per_entry(np.maximum.reduceat(utility, firsts)))
        choices = np.add.reduceat(self.chosen, firsts) / np.add.reduceat(pull, firsts)
        return pull * self.per_entry(choices)

    def chances(self, expected: np.ndarray) -> np.ndarray:
        """Give each entry's share of its search's `expected` choices."""
        return expected / self.per_entry(np.add.reduceat(expected, self.starts[:-1]))

    def by_hotel_and_period(self, values: np.ndarray, periods: Periods) -> np.ndarray:
        """Add up entries' values, giving shape (hotels, periods)."""
        count = len(periods.days)
        cell = self.hotel * np.int64(count) + self.per_entry(periods.of_search[self.searches])
        return np.bincount(cell, values, len(self.city) * count).reshape(-1, count)


def _weights(log: SearchLog) -> np.ndarray:
    """Weigh each search so that no search, and no visitor, has over their share of the say."""
    weights = MAX_CLICKS / log.clicks.clip(MAX_CLICKS)
    visitor = log.searches["visitor"].to_numpy()
    theirs = np.bincount(visitor, weights * log.clicks).clip(MAX_VISITOR_CLICKS)
    weights *= MAX_VISITOR_CLICKS / theirs[visitor]
    rows = np.flatnonzero(log.rows["clicked"])
    search = log.search[rows]
    pair = pd.factorize(visitor[search] * np.int64(len(log.hotels)) + log.hotel[rows])[0]
    np.minimum.at(weights, search, MAX_HOTEL_CLICKS / np.bincount(pair)[pair])
    return weights.astype(np.float32)


def click_step(log: SearchLog, is_used: np.ndarray) -> Step:
    """Make the choice among each list's offers, for the searches where `is_used`."""
    searches = np.flatnonzero(is_used)
    rows = np.flatnonzero(log.per_row(is_used)).astype(np.int32)
    chosen = log.rows["clicked"].to_numpy()[rows] * _weights(log)[log.search[rows]]
    starts = np.r_[0, np.cumsum(log.searches["size"].to_numpy()[searches])]
    return Step(searches, starts, rows, chosen, log.hotel[rows], log.hotels["city_code"].to_numpy())


def shows_bookings(log: SearchLog) -> bool:
    """Tell whether enough clicks end in a booking, and enough do not."""
    booked = log.rows["booked"][log.rows["clicked"] & log.per_row(log.clicks > 0)]
    return bool(min(booked.sum(), (~booked).sum()) >= MIN_OUTCOMES)


def booking_step(log: SearchLog) -> Step:
    """Make the choice among the offers clicked and leaving."""
    searches = np.flatnonzero(log.clicks)
    rows = np.flatnonzero(log.rows["clicked"].to_numpy() & log.per_row(log.clicks > 0))
    booked = log.rows["booked"].to_numpy()[rows]
    ends = np.cumsum(log.clicks[searches].astype(int))
    has_left = log.per_search(log.rows["booked"])[searches] == 0
    weights, city = _weights(log), log.hotels["city_code"].to_numpy()
    leaving = len(city) + log.searches["city"].to_numpy()[searches]
    return Step(
        searches,
        starts=np.r_[0, ends + np.arange(1, len(ends) + 1)],
        rows=np.insert(rows, ends, LEAVING),
        chosen=np.insert(booked * weights[log.search[rows]], ends, has_left * weights[searches]),
        hotel=np.insert(log.hotel[rows], ends, leaving),
        city=np.r_[city, np.arange(city.max() + 1)],
    )
