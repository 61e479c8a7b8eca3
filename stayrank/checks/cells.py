"""A source's rows grouped by city and day, with the figures that any source can have."""

from functools import cached_property

import numpy as np
import pandas as pd

from stayrank.checks import samples
from stayrank.checks.sources import (
    PRICES,
    CheckedSource,
    row_days,
)
from stayrank.groups import means_by

LEAST_PAIRS = 10  # of rows with the same hotel, for a day to show how often they disagree
WILD = 10  # times above or below the day's median
OF_LISTS = 0.01  # of a column's variance, within searches, up to which it describes the search
VARIED_IDS = 3  # times their spread, for ids whose letters vary by nature, as a hash's do
LEAST_NIGHTS_SPREAD = 1.0  # the sum of squares of log nights, as in about four stays
LEVEL_ROUNDS = 3  # of taking turns between searches' levels of price and hotels'


def combinations(*numbers: np.ndarray) -> np.ndarray:
    """Number the distinct combinations of whole numbers, in the order of their first rows."""
    codes = numbers[0]
    for more in numbers[1:]:
        more = more - more.min()
        codes = pd.factorize(codes.astype(np.int64) * (more.max() + 1) + more)[0]
    return codes


def first_rows(codes: np.ndarray) -> np.ndarray:
    """Give the first row of each of those numbers."""
    return np.flatnonzero(np.diff(np.maximum.accumulate(codes), prepend=-1))


def floats(column: pd.Series) -> np.ndarray:
    return column.to_numpy(float, na_value=np.nan)


def about_means(values: np.ndarray, group: np.ndarray) -> np.ndarray:
    return values - means_by(group, values)[group]


def single_share(cell: np.ndarray, *facts: np.ndarray | pd.Series) -> np.ndarray:
    """Give the share of each cell's distinct entries that occur once, of those with every fact."""
    codes = [pd.factorize(values)[0] for values in facts]
    firsts = first_rows(alike := combinations(cell, *codes))
    is_whole = np.min(codes, axis=0)[firsts] >= 0
    return means_by(cell[firsts], np.where(is_whole, np.bincount(alike) == 1, np.nan))


def by_nights(cell: np.ndarray, log_prices: np.ndarray, nights: np.ndarray) -> dict:
    """Regress log price on log nights in each cell, from one entry for each stay."""
    lengths = about_means(np.log(np.where(np.isnan(log_prices), np.nan, nights)), cell)
    spread = np.bincount(cell, np.nan_to_num(lengths**2))
    together = np.bincount(cell, np.nan_to_num(lengths * log_prices))
    slope = together / np.where(spread >= LEAST_NIGHTS_SPREAD, spread, np.nan)
    residuals = about_means(log_prices - slope[cell] * lengths, cell)
    freedom = (np.bincount(cell, ~np.isnan(lengths)) - 2).clip(1)
    variance = np.bincount(cell, np.nan_to_num(residuals**2)) / freedom
    return {"by nights:price": slope, "information:nights": spread, "variance:price": variance}


class Cells:
    """Rows grouped into cells of one city and day.

    In a level each hotel counts once, so that it does not follow what a site shows most.

    Attributes:
        given: The columns that are judged and not wholly blank.
        numbers: Those of them that hold numbers or flags.
        of_hotels: Those of the `numbers` that describe a hotel or its offer.
        labels: The columns of text that do so.
        one_each: A row of each hotel and day, as if by chance.
        typical: The same, but of rates it is the night at the hotel's median price. An event may
            make a few nights far dearer in some hotels.
        is_in_currency: Which rows are in their cell's commonest `currency`. Only their prices count
            in its figures, while its sample has all.
    """

    def __init__(self, source: CheckedSource, rows: pd.DataFrame, cities: pd.Series) -> None:
        self.rows, self.days = rows, row_days(source, rows)
        left_out = {*source.ignored, source.ended, "city"}
        self.given = [name for name in rows if name not in left_out and rows[name].count()]
        self.numbers = [name for name in self.given if pd.api.types.is_numeric_dtype(rows[name])]
        self.of_hotels = [name for name in self.numbers if name not in source.of_events]
        of_table = {*source.table.names} - {*source.labels}
        self.labels = [n for n in self.given if rows[n].dtype == "str" and n not in of_table]
        self.cell = combinations(cities.factorize()[0], self.days)
        firsts = first_rows(self.cell)
        self.keys = {
            "city": cities.take(firsts).array,
            "day": self.days[firsts].astype("M8[D]").astype("M8[us]"),
        }
        self.hotel, self.hashes = np.arange(len(rows)), np.zeros(len(rows), np.uint64)
        if "hotel_id" in rows:
            self.hotel, ids = rows["hotel_id"].factorize()
            self.hashes = pd.util.hash_array(ids.to_numpy(object), categorize=False)
            self.letters = ids.str.count(r"\D").to_numpy(float)
        self.hotel_day = combinations(self.cell, self.hotel)
        # The hash picks each hotel's row, lest they all come from the day's first few searches.
        counts = np.bincount(self.hotel_day)
        picks = (self.hashes[self.hotel[first_rows(self.hotel_day)]] % 2**31).astype(int) % counts
        self.one_each = np.argsort(self.hotel_day, kind="stable")[counts.cumsum() - counts + picks]
        is_of_nights = source.kind == "listing" and source.night
        self.typical = self._at_median_prices(counts) if is_of_nights else self.one_each
        self.currency, self.is_in_currency = self._commonest_currency(len(firsts))

    def _at_median_prices(self, counts: np.ndarray) -> np.ndarray:
        prices = floats(self.rows["price"])
        priced = np.bincount(self.hotel_day, ~np.isnan(prices)).astype(int)
        middles = counts.cumsum() - counts + (priced - 1).clip(0) // 2
        return np.lexsort((prices, self.hotel_day))[middles]

    def _commonest_currency(self, size: int) -> tuple[pd.Series, np.ndarray]:
        if "currency" not in self.rows or not self.rows["currency"].count():
            return pd.Series(index=range(size), dtype="str"), np.ones(len(self.rows), bool)
        code, names = self.rows["currency"].factorize(sort=True, use_na_sentinel=False)
        counts = np.bincount(self.cell * len(names) + code, minlength=size * len(names))
        commonest = counts.reshape(size, -1).argmax(axis=1)
        return pd.Series(names.take(commonest), dtype="str"), code == commonest[self.cell]

    def values(self, name: str) -> np.ndarray:
        """Give a column as numbers, and prices only where they are in their cell's currency."""
        values = floats(self.rows[name])
        is_price = name in PRICES
        return np.where(self.is_in_currency & (values > 0), values, np.nan) if is_price else values

    @cached_property
    def log_prices(self) -> np.ndarray:
        """The log of each price that is in its cell's currency."""
        return np.log(self.values("price"))

    def share(self, is_true: pd.Series | np.ndarray) -> np.ndarray:
        return np.bincount(self.cell, is_true) / np.bincount(self.cell)

    def median(self, values: np.ndarray) -> np.ndarray:
        return pd.Series(values[self.typical]).groupby(self.cell[self.typical]).median().to_numpy()

    def wild(self, name: str, spares_one: bool) -> np.ndarray:
        """Give the share of values far from their median, in cells that have only positive ones.

        Args:
            spares_one: Leave out the hotel with most of them, which may be a town's one palace.
        """
        values = self.values(name)
        is_positive = self.share(values <= 0) == 0
        ratio = values / np.where(is_positive, self.median(values), np.nan)[self.cell]
        is_wild = (ratio > WILD) | (ratio < 1 / WILD)
        of_hotels = pd.Series(np.bincount(self.hotel_day, is_wild))
        spared = spares_one * of_hotels.groupby(self.cell[self.one_each]).max().to_numpy()
        share = (np.bincount(self.cell, is_wild) - spared) / np.bincount(self.cell)
        return np.where(is_positive, share, np.nan)

    def tied(self, name: str) -> np.ndarray:
        """Give the share of hotels that repeat the commonest value of another."""
        values, cell = self.values(name)[self.one_each], self.cell[self.one_each]
        alike = combinations(cell, pd.factorize(values)[0])
        repeats = pd.Series(np.where(np.isnan(values), np.nan, np.bincount(alike)[alike] - 1))
        return (repeats.groupby(cell).max() / repeats.groupby(cell).count()).to_numpy()

    def mean(self, name: str, is_of_events: bool) -> dict[str, np.ndarray]:
        """Give a column's mean and variance. Unless it `is_of_events`, each hotel weighs alike."""
        rows = slice(None) if is_of_events else self.one_each
        cell, values = self.cell[rows], self.values(name)
        mean = means_by(cell, values if is_of_events else means_by(self.hotel_day, values))
        return {
            f"mean:{name}": mean,
            f"variance:{name}": means_by(cell, (values[rows] - mean[cell]) ** 2),
        }

    def unsteady(self, name: str, variance: np.ndarray) -> np.ndarray:
        """Give the share of hotels' further rows that are half a standard deviation off their one.

        Values on the wrong rows show here even if they are much like the right ones.
        """
        values = self.values(name)
        squares = (values - values[self.one_each][self.hotel_day]) ** 2
        squares[self.one_each] = np.nan
        count = np.bincount(self.cell, ~np.isnan(squares))
        far = np.bincount(self.cell, squares > variance[self.cell] / 4 + 1e-12)
        return far / np.where(count >= LEAST_PAIRS, count, np.nan)

    def spelling(self) -> dict[str, np.ndarray]:
        """Give the mean and variance of the count of an id's characters that are not digits.

        A new hotel's id is spelt as the others are, and one that an export has mangled is not.
        In the mean, a few odd ids count as only a letter off, however long they are.
        """
        cell, letters = self.cell[self.one_each], self.letters[self.hotel[self.one_each]]
        by_cell = pd.Series(letters).groupby(cell)
        least, most = by_cell.quantile(0.25, "higher"), by_cell.quantile(0.75, "lower")
        tamed = letters.clip(least.to_numpy()[cell] - 1, most.to_numpy()[cell] + 1)
        return {
            "spelling:hotel_id": means_by(cell, tamed),
            "variance:hotel_id": means_by(cell, (VARIED_IDS * about_means(letters, cell)) ** 2),
        }

    @cached_property
    def search(self) -> np.ndarray:
        """The number of each row's search, in a log."""
        return combinations(self.cell, self.rows["search_id"].factorize()[0])

    def is_same_in_lists(self, name: str) -> np.ndarray:
        """Tell in which cells a column is much the same throughout each search's list."""
        values = self.rows[name].factorize()[0] if name in self.labels else self.values(name)
        within, whole = (
            means_by(self.cell, about_means(values, group) ** 2)
            for group in (self.search, self.cell)
        )
        return within <= OF_LISTS * whole + 1e-12

    def _search_levels(self) -> np.ndarray:
        """Give for each row how many times dearer its search's hotels were than in the others.

        A search's dates may halve all of its prices, which says nothing of its hotels.
        """
        logs, levels = np.log(floats(self.rows["price"])), np.zeros(len(self.rows))
        hotel = combinations(self.hotel_day, self.rows["currency"].factorize()[0])
        for _ in range(LEVEL_ROUNDS):
            levels += means_by(self.search, about_means(logs - levels, hotel))[self.search]
        return np.exp(levels)

    def sample(self, names: list[str], sizes: tuple[str, ...]) -> dict[str, list]:
        """Draw the sample. Sizes go in as logarithms, lest one large hotel hide the others."""
        if "hotel_id" not in self.rows:
            return {}
        rows = self.rows[names].take(self.typical)
        values = {
            name: samples.label_numbers(rows[name]) if name in self.labels else floats(rows[name])
            for name in names
        }
        if "search_id" in self.rows and "price" in values:
            values["price"] = values["price"] / self._search_levels()[self.typical]
        if self.currency.count():
            currencies = samples.label_numbers(self.rows["currency"].take(self.typical))
            values[samples.CURRENCIES.removeprefix(samples.PREFIX)] = currencies
        for name in values.keys() & sizes:
            values[name] = np.log(np.where(values[name] > 0, values[name], np.nan))
        return self._draw(self.typical, values)

    def sample_chosen(self, outcome: np.ndarray) -> list:
        """Draw a sample of the ids of the hotels that were clicked, or booked."""
        return self._draw(self.one_each[np.bincount(self.hotel_day, outcome) > 0], {})[samples.IDS]

    def _draw(self, rows: np.ndarray, values: dict[str, np.ndarray]) -> dict[str, list]:
        hashes = self.hashes[self.hotel[rows]]
        return samples.draw(len(self.currency), self.cell[rows], hashes, values)
