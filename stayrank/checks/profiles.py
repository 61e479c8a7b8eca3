"""A source's profile: a row of figures for each city and day, from that day's rows alone.

A figure is named `measure:column`. `stayrank.checks.measures` says what each one means.
"""

import numpy as np
import pandas as pd

from stayrank.checks import samples
from stayrank.checks.sources import row_cities, row_days
from stayrank.schemas import Table
from stayrank.schemas.searches import SEARCHES
from stayrank.schemas.sources import BOOKINGS, HOTELS, RATES

PROFILE_VERSION = 1  # raise it when a figure changes its meaning, and profiles are made anew
CELL = ["city", "day"]
PLAIN = (*CELL, "rows", "events", "hotels", "currency")  # the columns that are no figures
WILD = 10  # times above or below the day's median price
_MEDIANS = ("price", "usual_price", "rooms", "size", "rate")
_MEANS = ("stars", "review_rating", "amenities", "latitude", "longitude", "cost")
_OF_LISTS = ("random_order", "is_sponsored")
_SAMPLED = ("price", "stars", "review_rating")
# Columns that a sound source may stop filling.
_COME_AND_GO = (
    *("variant", "sorted_by", "page", "total_price", "booking_id", "status", "is_cancelled"),
    *("cancelled_on", "valid_from", "opened_on", "closed_on", "week", "city", "is_available"),
    *("clicked", "booked", "quoted_on", "rooms_left", "usual_price"),
)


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


def _means(group: np.ndarray, values: np.ndarray, size: int = 0) -> np.ndarray:
    """Average by group, without the missing values. A group that has none gets NaN."""
    is_given = ~np.isnan(values)
    counts = np.bincount(group, is_given, size)
    return np.bincount(group, np.where(is_given, values, 0), size) / np.where(
        counts, counts, np.nan
    )


def _copied_share(cell: np.ndarray, *facts: np.ndarray) -> np.ndarray:
    """Give the share of each cell's distinct entries that occur more than once."""
    alike = _codes(cell, *(pd.factorize(values)[0] for values in facts))
    return _means(cell[_firsts(alike)], (np.bincount(alike) > 1).astype(float))


class _Cells:
    """Rows grouped into cells of one city and day.

    A level is taken from one row of each hotel, so that it does not follow what a site shows most.
    """

    def __init__(self, table: Table, rows: pd.DataFrame, cities: pd.Series) -> None:
        self.rows, days = rows, row_days(table, rows)
        self.cell = _codes(cities.factorize()[0], days)
        firsts = _firsts(self.cell)
        self.keys = {
            "city": cities.take(firsts).array,
            "day": days[firsts].astype("M8[D]").astype("M8[us]"),
        }
        self.hotel, self.hashes = np.arange(len(rows)), np.zeros(len(rows), np.uint64)
        if "hotel_id" in rows:
            self.hotel, ids = rows["hotel_id"].factorize()
            self.hashes = pd.util.hash_array(ids.to_numpy(object), categorize=False)
        self.hotel_day = _codes(self.cell, self.hotel)
        # The hash picks each hotel's row, lest they all come from the day's first few searches.
        counts = np.bincount(self.hotel_day)
        picks = (self.hashes[self.hotel[_firsts(self.hotel_day)]] % 2**31).astype(int) % counts
        self.one_each = np.argsort(self.hotel_day, kind="stable")[counts.cumsum() - counts + picks]
        self.currency, self._is_in_currency = self._commonest_currency(len(firsts))

    def _commonest_currency(self, size: int) -> tuple[pd.Series, np.ndarray | bool]:
        if "currency" not in self.rows or not self.rows["currency"].count():
            return pd.Series(index=range(size), dtype="str"), True
        code, names = self.rows["currency"].factorize(sort=True, use_na_sentinel=False)
        counts = np.bincount(self.cell * len(names) + code, minlength=size * len(names))
        commonest = counts.reshape(size, -1).argmax(axis=1)
        return pd.Series(names.take(commonest), dtype="str"), code == commonest[self.cell]

    def values(self, name: str) -> np.ndarray:
        """Give a column as numbers, and prices only where they are in their cell's currency."""
        values = _floats(self.rows[name])
        is_price = name.endswith("price") and name in _MEDIANS
        return np.where(self._is_in_currency & (values > 0), values, np.nan) if is_price else values

    def share(self, is_true: pd.Series | np.ndarray) -> np.ndarray:
        return np.bincount(self.cell, is_true) / np.bincount(self.cell)

    def median(self, values: np.ndarray) -> np.ndarray:
        one_each = pd.Series(values[self.one_each])
        return one_each.groupby(self.cell[self.one_each]).median().to_numpy()

    def level(self, name: str) -> dict[str, np.ndarray]:
        rows = slice(None) if name in _OF_LISTS else self.one_each
        cell, values = self.cell[rows], self.values(name)[rows]
        mean = _means(cell, values)
        return {f"mean:{name}": mean, f"variance:{name}": _means(cell, (values - mean[cell]) ** 2)}

    def sample(self, names: list[str]) -> dict[str, list]:
        if "hotel_id" not in self.rows:
            return {}
        values = {name: self.values(name)[self.one_each] for name in names}
        if "price" in values:
            values["price"] = np.log(values["price"])
        return samples.draw(
            self.cell[self.one_each], self.hashes[self.hotel[self.one_each]], values
        )


def _price_response(cells: _Cells, search: np.ndarray, clicked: np.ndarray) -> dict:
    """Estimate the weight of log price in a click, from each hotel's moves within the day.

    It is one Newton step from zero in a logit that has a constant for each hotel and day.
    """
    moves = np.log(cells.values("price"))
    for group in (cells.hotel_day, search):
        moves = moves - _means(group, moves)[group]
    moves = np.nan_to_num(moves).clip(-1, 1)
    variance = _means(cells.hotel_day, moves**2)[cells.hotel_day]
    repeats = 1 - 1 / np.bincount(cells.hotel_day)[cells.hotel_day]  # a lone price shows no move
    return {
        "pull:price": np.bincount(cells.cell, clicked * moves),
        "repeats:price": np.bincount(cells.cell, clicked * repeats),
        "information:price": np.bincount(cells.cell, clicked * variance),
    }


def _of_searches(cells: _Cells) -> dict[str, np.ndarray]:
    rows, cell = cells.rows, cells.cell
    search = _codes(cell, rows["search_id"].factorize()[0])
    firsts, length = _firsts(search), np.bincount(search)
    searches = np.bincount(cell[firsts])
    clicked, booked = (np.nan_to_num(_floats(rows[name])) for name in ("clicked", "booked"))
    position = _floats(rows["position"])
    depth = (0.5 + (position - _means(search, position)[search]) / length[search]).clip(0, 1)
    shown = np.bincount(search, _floats(rows["price"]) * position)
    times = pd.DatetimeIndex(rows["searched_at"].take(firsts)).to_numpy("M8[us]")
    of_clicks = np.where(clicked > 0, 1, np.nan)
    return {
        "events": searches,
        "copies:search_id": _copied_share(cell[firsts], times, shown.round(2)),
        "length:position": np.bincount(cell) / searches,
        "rate:clicked": np.bincount(cell, clicked) / searches,
        "rate:booked": np.bincount(cell, booked) / searches,
        "depth:position": _means(cell, of_clicks * depth),
        "top:position": _means(cell, of_clicks * (position == 1)),
        **_price_response(cells, search, clicked),
    }


def _of_bookings(cells: _Cells) -> dict[str, np.ndarray]:
    rows = cells.rows
    stay = [rows[name].to_numpy() for name in ("check_in", "check_out", "price")]
    nights = (rows["check_out"] - rows["check_in"]).dt.days
    lead = (rows["check_in"] - rows["booked_on"]).dt.days
    return {
        "events": np.bincount(cells.cell),
        "copies:rows": _copied_share(cells.cell, cells.hotel, *stay),
        "ended:cancelled_on": cells.share(rows["cancelled_on"].notna()),
        "stay:check_out": cells.median(_floats(nights)),
        "lead:check_in": cells.median(_floats(lead).clip(1)),
    }


def _of_rates(cells: _Cells) -> dict[str, np.ndarray]:
    rows = cells.rows
    is_gone = rows["price"].isna() | rows["is_available"].eq(False) | rows["rooms_left"].eq(0)
    return {
        "sold out:price": cells.share(is_gone.to_numpy(bool, na_value=False)),
        "nights:date": np.bincount(cells.cell) / np.bincount(cells.cell[cells.one_each]),
    }


def _of_hotels(cells: _Cells) -> dict[str, np.ndarray]:
    return {"ended:closed_on": cells.share(cells.rows["closed_on"].notna())}


def _of_columns(table: Table, cells: _Cells) -> dict[str, np.ndarray | list]:
    rows, required = cells.rows, [column.name for column in table.columns if not column.nullable]
    given = [name for name in rows if name in required or rows[name].count()]
    may_be_blank = {*given} - {*required, *_COME_AND_GO}
    if table in (RATES, BOOKINGS):  # there an empty price means sold out, or cancelled
        may_be_blank -= {"price"}
    further = [n for n in given if n not in table.names and pd.api.types.is_numeric_dtype(rows[n])]
    levels = [name for name in given if name in (*_MEANS, *_OF_LISTS)] + further

    figures: dict = {f"filled:{n}": cells.share(rows[n].notna()) for n in sorted(may_be_blank)}
    for name in levels:
        figures |= cells.level(name)
    for name in [name for name in _MEDIANS if name in given]:
        figures[f"median:{name}"] = cells.median(cells.values(name))
    if "price" in given:
        ratio = cells.values("price") / figures["median:price"][cells.cell]
        figures["wild:price"] = cells.share((ratio > WILD) | (ratio < 1 / WILD))
    sampled = [*_SAMPLED, *levels, "rooms"] if table is HOTELS else _SAMPLED
    return figures | cells.sample([name for name in dict.fromkeys(sampled) if name in given])


_OWN_FIGURES = {
    SEARCHES.name: _of_searches,
    BOOKINGS.name: _of_bookings,
    RATES.name: _of_rates,
    HOTELS.name: _of_hotels,
}


def no_profile() -> pd.DataFrame:
    """Give the profile of a source that has no rows."""
    kinds = ("str", "M8[us]", "int64", "int64", "int64", "str")
    return pd.DataFrame({n: pd.Series(dtype=kind) for n, kind in zip(PLAIN, kinds, strict=True)})


def profile(table: Table, rows: pd.DataFrame, homes: pd.Series) -> pd.DataFrame:
    """Profile whole days of a table. Rows that no city has are left out, as every fit leaves them.

    Args:
        homes: Each hotel's city, by id, for rows that name none.
    """
    cities = row_cities(table, rows, homes)
    if cities.hasnans:
        rows, cities = rows[cities.notna()], cities.dropna()
    if rows.empty:
        return no_profile()
    cells = _Cells(table, rows, cities)
    hotels = np.bincount(cells.cell[cells.one_each])
    counts = {"rows": np.bincount(cells.cell), "events": hotels, "hotels": hotels}
    own = _OWN_FIGURES[table.name](cells) if table.name in _OWN_FIGURES else {}
    columns = cells.keys | counts | {"currency": cells.currency} | own | _of_columns(table, cells)
    return pd.DataFrame(columns)
