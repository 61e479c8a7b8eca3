"""A source's profile: a row of figures for each city and day, from that day's rows alone.

A figure is named `measure:column`. `stayrank.checks.measures` says what each one means.
"""

from functools import cached_property

import numpy as np
import pandas as pd

from stayrank.checks import samples
from stayrank.checks.sources import (
    NOWHERE,
    PRICES,
    CheckedSource,
    day_numbers,
    row_cities,
    row_days,
)
from stayrank.groups import means_by
from stayrank.sources.cells import unify_labels
from stayrank.sources.events import stated_clicks

PROFILE_VERSION = 15  # raise it when a figure changes its meaning, and profiles are made anew
CELL = ["city", "day"]
PLAIN = (*CELL, "rows", "events", "hotels", "currency")  # the columns that are no figures
FIRST_NIGHT = "first:night"  # the earliest that a cell's rows are for, as a `day_number`
MOST_SAMPLED = 16  # columns of each day, since they make up most of a profile
LEAST_PAIRS = 10  # of rows with the same hotel, for a day to show how often they disagree
WILD = 10  # times above or below the day's median
LEAST_MOVE = 0.02  # a standard deviation of a hotel's log price that is as good as none
LEAST_REPEATS = 10  # showings of the mean row's hotel, for a day to show how its offers vary
OF_OFFERS = 0.25  # of a column's variance, within hotels; a few that change at noon give less
OF_LISTS = 0.01  # of a column's variance, within searches, up to which it describes the search
VARIED_IDS = 3  # times their spread, for ids whose letters vary by nature, as a hash's do
LEAST_NIGHTS_SPREAD = 1.0  # the sum of squares of log nights, as in about four stays
LEVEL_ROUNDS = 3  # of taking turns between searches' levels of price and hotels'
DEAR = 0.67  # standard deviations of log price above the day's mean
MOST_LEAN = 3  # standard deviations, for one offer


def _codes(*numbers: np.ndarray) -> np.ndarray:
    """Number the distinct combinations of whole numbers, in the order of their first rows."""
    codes = numbers[0]
    for more in numbers[1:]:
        more = more - more.min()
        codes = pd.factorize(codes.astype(np.int64) * (more.max() + 1) + more)[0]
    return codes


def _firsts(codes: np.ndarray) -> np.ndarray:
    """Give the first row of each of those numbers."""
    return np.flatnonzero(np.diff(np.maximum.accumulate(codes), prepend=-1))


def _floats(column: pd.Series) -> np.ndarray:
    return column.to_numpy(float, na_value=np.nan)


def _single_share(cell: np.ndarray, *facts: np.ndarray | pd.Series) -> np.ndarray:
    """Give the share of each cell's distinct entries that occur once, of those with every fact."""
    codes = [pd.factorize(values)[0] for values in facts]
    firsts = _firsts(alike := _codes(cell, *codes))
    is_whole = np.min(codes, axis=0)[firsts] >= 0
    return means_by(cell[firsts], np.where(is_whole, np.bincount(alike) == 1, np.nan))


class _Cells:
    """Rows grouped into cells of one city and day.

    In a level each hotel counts once, so that it does not follow what a site shows most.

    Attributes:
        given: The columns that are judged and not wholly blank.
        numbers: Those of them that hold numbers or flags.
        of_hotels: Those of the `numbers` that describe a hotel or its offer.
        labels: The columns of text that do so.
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
        self.cell = _codes(cities.factorize()[0], self.days)
        firsts = _firsts(self.cell)
        self.keys = {
            "city": cities.take(firsts).array,
            "day": self.days[firsts].astype("M8[D]").astype("M8[us]"),
        }
        self.hotel, self.hashes = np.arange(len(rows)), np.zeros(len(rows), np.uint64)
        if "hotel_id" in rows:
            self.hotel, ids = rows["hotel_id"].factorize()
            self.hashes = pd.util.hash_array(ids.to_numpy(object), categorize=False)
            self.letters = ids.str.count(r"\D").to_numpy(float)
        self.hotel_day = _codes(self.cell, self.hotel)
        # The hash picks each hotel's row, lest they all come from the day's first few searches.
        counts = np.bincount(self.hotel_day)
        picks = (self.hashes[self.hotel[_firsts(self.hotel_day)]] % 2**31).astype(int) % counts
        self.one_each = np.argsort(self.hotel_day, kind="stable")[counts.cumsum() - counts + picks]
        self.currency, self.is_in_currency = self._commonest_currency(len(firsts))

    def _commonest_currency(self, size: int) -> tuple[pd.Series, np.ndarray]:
        if "currency" not in self.rows or not self.rows["currency"].count():
            return pd.Series(index=range(size), dtype="str"), np.ones(len(self.rows), bool)
        code, names = self.rows["currency"].factorize(sort=True, use_na_sentinel=False)
        counts = np.bincount(self.cell * len(names) + code, minlength=size * len(names))
        commonest = counts.reshape(size, -1).argmax(axis=1)
        return pd.Series(names.take(commonest), dtype="str"), code == commonest[self.cell]

    def values(self, name: str) -> np.ndarray:
        """Give a column as numbers, and prices only where they are in their cell's currency."""
        values = _floats(self.rows[name])
        is_price = name in PRICES
        return np.where(self.is_in_currency & (values > 0), values, np.nan) if is_price else values

    @cached_property
    def log_prices(self) -> np.ndarray:
        """The log of each price that is in its cell's currency."""
        return np.log(self.values("price"))

    def share(self, is_true: pd.Series | np.ndarray) -> np.ndarray:
        return np.bincount(self.cell, is_true) / np.bincount(self.cell)

    def median(self, values: np.ndarray) -> np.ndarray:
        one_each = pd.Series(values[self.one_each])
        return one_each.groupby(self.cell[self.one_each]).median().to_numpy()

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
        alike = _codes(cell, pd.factorize(values)[0])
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
            "variance:hotel_id": means_by(cell, (VARIED_IDS * _about_means(letters, cell)) ** 2),
        }

    @cached_property
    def search(self) -> np.ndarray:
        """The number of each row's search, in a log."""
        return _codes(self.cell, self.rows["search_id"].factorize()[0])

    def is_same_in_lists(self, name: str) -> np.ndarray:
        """Tell in which cells a column hardly differs within a search, as a sales channel doesn't."""
        values = self.rows[name].factorize()[0] if name in self.labels else self.values(name)
        within, whole = (
            means_by(self.cell, _about_means(values, group) ** 2)
            for group in (self.search, self.cell)
        )
        return within <= OF_LISTS * whole + 1e-12

    def _search_levels(self) -> np.ndarray:
        """Give for each row how many times dearer its search's hotels were than in the others.

        A search's dates may halve all of its prices, which says nothing of its hotels.
        """
        logs, levels = np.log(_floats(self.rows["price"])), np.zeros(len(self.rows))
        hotel = _codes(self.hotel_day, self.rows["currency"].factorize()[0])
        for _ in range(LEVEL_ROUNDS):
            levels += means_by(self.search, _about_means(logs - levels, hotel))[self.search]
        return np.exp(levels)

    def sample(self, names: list[str], sizes: tuple[str, ...]) -> dict[str, list]:
        """Draw the sample. Sizes go in as logarithms, lest one large hotel hide the others."""
        if "hotel_id" not in self.rows:
            return {}
        rows = self.rows[names].take(self.one_each)
        values = {
            name: samples.label_numbers(rows[name]) if name in self.labels else _floats(rows[name])
            for name in names
        }
        if "search_id" in self.rows and "price" in values:
            values["price"] = values["price"] / self._search_levels()[self.one_each]
        if self.currency.count():
            currencies = samples.label_numbers(self.rows["currency"].take(self.one_each))
            values[samples.CURRENCIES.removeprefix(samples.PREFIX)] = currencies
        for name in values.keys() & sizes:
            values[name] = np.log(np.where(values[name] > 0, values[name], np.nan))
        return self._draw(self.one_each, values)

    def sample_chosen(self, outcome: np.ndarray) -> list:
        """Draw a sample of the ids of the hotels that were clicked, or booked."""
        return self._draw(self.one_each[np.bincount(self.hotel_day, outcome) > 0], {})[samples.IDS]

    def _draw(self, rows: np.ndarray, values: dict[str, np.ndarray]) -> dict[str, list]:
        hashes = self.hashes[self.hotel[rows]]
        return samples.draw(len(self.currency), self.cell[rows], hashes, values)


def _about_means(values: np.ndarray, group: np.ndarray) -> np.ndarray:
    return values - means_by(group, values)[group]


def _price_response(cells: _Cells, moves: np.ndarray, clicked: np.ndarray) -> dict:
    """Estimate the weight of log price in a click, from each hotel's moves within the day.

    It is one Newton step from zero in a logit that has a constant for each hotel and day.
    """
    moves = np.nan_to_num(moves).clip(-1, 1)
    variance = means_by(cells.hotel_day, moves**2)[cells.hotel_day]
    repeats = 1 - 1 / np.bincount(cells.hotel_day)[cells.hotel_day]  # a lone price shows no move
    return {
        "pull:price": np.bincount(cells.cell, clicked * moves),
        "repeats:price": np.bincount(cells.cell, clicked * repeats),
        "information:price": np.bincount(cells.cell, clicked * variance),
    }


def _of_offers(cells: _Cells, outcomes: dict[str, np.ndarray]) -> dict:
    """Measure how each hotel's offers vary within the day, and which of them travellers choose.

    A column can keep its level and lose its meaning, as when booked rows get the price paid.
    """
    cell, hotel, search = cells.cell, cells.hotel_day, cells.search
    figures: dict[str, np.ndarray] = {}
    repeats = np.bincount(hotel, cells.is_in_currency)[hotel]
    is_shown = np.where(means_by(cell, repeats) >= LEAST_REPEATS, 1, np.nan)

    def moves_and_spread(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        moves = _about_means(_about_means(values, hotel), search)
        return moves, is_shown * np.sqrt(means_by(cell, moves**2)) + 1e-9

    def add_leans(name: str, moves: np.ndarray, spread: np.ndarray) -> None:
        for outcome, flags in outcomes.items():
            at = np.flatnonzero(flags)
            leans = (moves[at] / spread[cell[at]]).clip(-MOST_LEAN, MOST_LEAN)
            figures[f"{outcome}:{name}"] = means_by(cell[at], leans, len(spread))

    price_moves, price_spread = moves_and_spread(cells.log_prices)
    add_leans("price", price_moves, price_spread)
    figures |= _price_response(cells, price_moves, outcomes["clicked"])
    figures["restless:price"] = price_spread = price_spread.clip(LEAST_MOVE)
    for name in cells.of_hotels:
        values = cells.values(name)
        if name != "price" and (np.abs(values - values[cells.one_each][hotel]) > 0).any():
            moves, spread = moves_and_spread(values)
            add_leans(name, moves, spread)
            is_of_offers = spread**2 > OF_OFFERS * means_by(cell, _about_means(values, cell) ** 2)
            found = means_by(cell, moves * price_moves) / spread / price_spread
            figures[f"priced:{name}"] = np.where(is_of_offers & (spread > 1e-6), found, np.nan)
    return figures


def _by_nights(cell: np.ndarray, log_prices: np.ndarray, nights: np.ndarray) -> dict:
    """Regress log price on log nights in each cell, from one entry for each stay."""
    lengths = _about_means(np.log(np.where(np.isnan(log_prices), np.nan, nights)), cell)
    spread = np.bincount(cell, np.nan_to_num(lengths**2))
    together = np.bincount(cell, np.nan_to_num(lengths * log_prices))
    slope = together / np.where(spread >= LEAST_NIGHTS_SPREAD, spread, np.nan)
    residuals = _about_means(log_prices - slope[cell] * lengths, cell)
    freedom = (np.bincount(cell, ~np.isnan(lengths)) - 2).clip(1)
    variance = np.bincount(cell, np.nan_to_num(residuals**2)) / freedom
    return {"by nights:price": slope, "information:nights": spread, "variance:price": variance}


def _dearest(cells: _Cells, position: np.ndarray) -> np.ndarray:
    """Mark about the dearest quarter of each cell's offers, by one over their share of attention.

    The mean over the offers chosen is then near 1, whatever order the site shows them in.
    """
    above = _about_means(cells.log_prices, cells.cell)
    is_dear = 1.0 * (above > DEAR * np.sqrt(means_by(cells.cell, above**2))[cells.cell])
    attention = means_by(cells.cell, is_dear, weights=1 / position)
    return is_dear / np.where(attention > 0, attention, np.nan)[cells.cell]


def _visitors(cells: _Cells, rows: np.ndarray) -> np.ndarray:
    """Give the count of each cell's visitors over that of some rows, of those that name one."""
    visitor = cells.rows["visitor_id"].take(rows).factorize()[0]
    cell = cells.cell[rows]
    is_first = ~pd.Index(visitor * len(cells.currency) + cell).duplicated()
    return means_by(cell, np.where(visitor >= 0, is_first, np.nan), len(cells.currency))


def _of_searches(cells: _Cells) -> dict[str, np.ndarray]:
    rows, cell, search = cells.rows, cells.cell, cells.search
    firsts, length = _firsts(search), np.bincount(search)
    searches = np.bincount(cell[firsts])
    outcomes = {name: np.nan_to_num(_floats(rows[name])) for name in ("clicked", "booked")}
    position = _floats(rows["position"])
    depth = (0.5 + (position - means_by(search, position)[search]) / length[search]).clip(0, 1)
    shown = np.bincount(search, _floats(rows["price"]) * position)
    times = pd.DatetimeIndex(rows["searched_at"].take(firsts)).to_numpy("M8[us]")
    figures: dict = {
        "events": searches,
        "single:search_id": _single_share(cell[firsts], times, shown.round(2)),
        "lone:search_id": np.bincount(cell[firsts], length == 1) / searches,
        "last:position": means_by(
            cell[firsts], pd.Series(position).groupby(search).max().to_numpy()
        ),
        "length:rows": np.bincount(cell) / searches,
        "rate:clicked": np.bincount(cell, stated_clicks(rows)) / searches,
        "rate:booked": np.bincount(cell, outcomes["booked"]) / searches,
        "unclicked:booked": means_by(cell, _floats(rows["is_click_assumed"])),
    }
    if "nights" in cells.given:
        log_prices = means_by(search, cells.log_prices)
        nights = cells.values("nights")[firsts]
        figures |= _by_nights(cell[firsts], log_prices, nights)
    if "purpose" in cells.given:
        purposes = pd.Series(cell[firsts]).groupby(rows["purpose"].take(firsts).array)
        counts = purposes.value_counts().groupby(level=1).agg(["sum", "max"])
        others = (counts["sum"] - counts["max"]).reindex(range(len(searches)), fill_value=0)
        figures["mixed:purpose"] = others.to_numpy() / searches
    if "visitor_id" in cells.given:
        has_click = np.bincount(search, outcomes["clicked"]) > 0
        figures["visitors:visitor_id"] = _visitors(cells, firsts[has_click])
    dearest = _dearest(cells, position)
    for name, outcome in outcomes.items():
        where = np.where(outcome > 0, 1, np.nan)
        figures[f"depth:{name}"] = means_by(cell, where * depth)
        figures[f"top:{name}"] = means_by(cell, where * (position == 1))
        figures[f"dearest:{name}"] = means_by(cell, where * dearest)
        figures[samples.CHOSEN[name]] = cells.sample_chosen(outcome)
    return figures | _of_offers(cells, outcomes)


def _of_bookings(cells: _Cells) -> dict[str, np.ndarray]:
    nights = _floats((cells.rows["check_out"] - cells.rows["check_in"]).dt.days)
    return {
        "events": np.bincount(cells.cell),
        "same day:booked_on": cells.share(day_numbers(cells.rows["check_in"]) == cells.days),
        "stay:check_out": cells.median(nights),
        **_by_nights(cells.cell, cells.log_prices, nights),
    }


def _of_rates(cells: _Cells) -> dict[str, np.ndarray]:
    rows = cells.rows
    is_gone = rows["price"].isna() | rows["is_available"].eq(False) | rows["rooms_left"].eq(0)
    is_gone, of_hotels = is_gone.to_numpy(bool, na_value=False), cells.cell[cells.one_each]
    nights = np.bincount(cells.cell) / np.bincount(of_hotels)
    unpriced = means_by(of_hotels, np.bincount(cells.hotel_day, ~is_gone) == 0)
    return {
        "sold out:price": cells.share(is_gone),
        "unpriced:price": np.where(nights > 2, unpriced, np.nan),
        "nights:date": nights,
    }


def _of_reviews(cells: _Cells) -> dict[str, np.ndarray]:
    return {"letters:text": cells.median(_floats(cells.rows["text"].str.len()))}


_OWN_FIGURES = {
    "searches": _of_searches,
    "bookings": _of_bookings,
    "rates": _of_rates,
    "reviews": _of_reviews,
}


def _of_prices(source: CheckedSource, cells: _Cells, median: np.ndarray) -> dict[str, np.ndarray]:
    """`level:price` marks the days that price later nights. One night's own price may well jump."""
    if not source.night:
        return {"level:price": median}
    ahead = pd.Series(day_numbers(cells.rows[source.night]) - cells.days).clip(1)
    lead = ahead.groupby(cells.cell).median().to_numpy()
    return {f"lead:{source.night}": lead, "level:price": np.where(lead > 1, median, np.nan)}


def _of_columns(source: CheckedSource, cells: _Cells) -> dict[str, np.ndarray | list]:
    rows, given = cells.rows, cells.given
    required = [column.name for column in source.table.columns if not column.nullable]
    figures: dict = {
        f"filled:{n}": cells.share(rows[n].notna()) for n in given if n not in required
    }
    described = [*cells.of_hotels, *cells.labels]
    of_lists = [name for name in described if "search_id" in rows and name not in PRICES]
    of_searches = {name: cells.is_same_in_lists(name) for name in of_lists}
    figures |= {samples.OF_SEARCHES + n: np.where(own, 1, np.nan) for n, own in of_searches.items()}
    for name in cells.numbers:
        if name in source.sizes:
            figures[f"median:{name}"] = cells.median(cells.values(name))
        else:
            figures |= cells.mean(name, name in source.of_events)
            if source.is_evidence and name in cells.of_hotels:
                unsteady = cells.unsteady(name, figures[f"variance:{name}"])
                figures[f"unsteady:{name}"] = np.where(
                    of_searches.get(name, False), np.nan, unsteady
                )
        if name in source.sizes or source.kind == "changes":
            figures[f"wild:{name}"] = cells.wild(name, name in source.sizes and "hotel_id" in rows)
    if "price" in given:
        figures |= _of_prices(source, cells, figures["median:price"])
        figures["tied:price"] = cells.tied("price")
    if cells.currency.count():
        figures["commonest:currency"] = cells.share(cells.is_in_currency)
    if "hotel_id" in rows:
        figures |= cells.spelling()
    if "hotel_id" in rows and rows["city"].hasnans:
        figures[samples.PLACED] = cells.share(rows["city"].isna())
    if source.night:
        nights = pd.Series(day_numbers(rows[source.night]), dtype=float)
        figures[FIRST_NIGHT] = nights.groupby(cells.cell).min().to_numpy()
    if source.ended:
        figures[f"ended:{source.ended}"] = cells.share(rows[source.ended].notna())
    if source.copied:
        figures["single:rows"] = _single_share(cells.cell, *(rows[n] for n in source.copied))
    sampled = described[: MOST_SAMPLED if source.day else None]
    figures = {name: values for name, values in figures.items() if name not in source.ignored}
    return figures | cells.sample(sampled, source.sizes)


def no_profile() -> pd.DataFrame:
    """Give the profile of a source that has no rows."""
    kinds = ("str", "M8[us]", "int64", "int64", "int64", "str")
    return pd.DataFrame({n: pd.Series(dtype=kind) for n, kind in zip(PLAIN, kinds, strict=True)})


def profile(source: CheckedSource, rows: pd.DataFrame, homes: pd.Series) -> pd.DataFrame:
    """Profile whole days of a source.

    No fit reads the rows of `NOWHERE`. But they show that a day came, and so who is missing in it.

    Args:
        homes: Each hotel's city, by id, for rows that name none. It also gives cities' spellings.
    """
    if rows.empty:
        return no_profile()
    first_spelt_last = homes.unique().tolist()[::-1]
    cities = unify_labels(row_cities(rows, homes).fillna(NOWHERE), first_spelt_last)
    cells = _Cells(source, rows, cities)
    hotels = np.bincount(cells.cell[cells.one_each])
    counts = {"rows": np.bincount(cells.cell), "events": hotels, "hotels": hotels}
    own = _OWN_FIGURES[source.name](cells) if source.name in _OWN_FIGURES else {}
    plain = cells.keys | counts | {"currency": cells.currency}
    return pd.DataFrame(plain | own | _of_columns(source, cells))
