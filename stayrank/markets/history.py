"""Everything the ranking learns from, and the part of it that was known at a date."""

from collections.abc import Callable, Collection, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from datetime import date, timedelta
from functools import cache, cached_property
from typing import TypeVar

import numpy as np
import pandas as pd

from stayrank.checks.screening import Screen
from stayrank.errors import InputError
from stayrank.markets.availability import latest_quotes, weekly_rates
from stayrank.markets.currencies import in_one_currency
from stayrank.markets.departures import departures
from stayrank.markets.homes import move, moves, with_city
from stayrank.markets.hotels import FROM_BOOKINGS, HOTEL, feature_tables, list_hotels
from stayrank.markets.plausibility import without_absurd_prices
from stayrank.markets.sales import weekly_sales
from stayrank.markets.spellings import check_spellings, require_same_ids, respell, shown_respellings
from stayrank.markets.versions import valid_on, with_changes, with_recalled
from stayrank.schemas import Table
from stayrank.schemas.checks import FEATURES_SET_ASIDE, HOTEL_CITIES, SET_ASIDE
from stayrank.schemas.searches import SHOWN_HOTELS
from stayrank.schemas.sources import (
    BOOKINGS,
    COSTS,
    EXCHANGE_RATES,
    HOTEL_CHANGES,
    HOTELS,
    MARKET_SIZES,
    RATES,
)
from stayrank.sources.cells import unify_labels
from stayrank.weeks import week_of

T = TypeVar("T")
_BY_CITY = ("bookings", "hotels", "rates", "costs", "market_sizes")


@dataclass(frozen=True)
class History:
    """The source tables' trusted rows, each with its city.

    Attributes:
        hotels: A hotel has a row for each `valid_from`.
        features: Characteristics that other stages made, keyed by `hotel_id` and perhaps `week`.
        as_of: Nothing from this date on is here, except the prices on offer.
        start: Nights before this Monday are too old to learn from.
        currencies: The currency of each city's prices, where a source states it.
        exchanged: By city, the other currencies that were converted to that one.
        spellings: The cities that bookings or searches name, as every table here spells them.
        respellings: The ids that a search log means by those without their zeros, for `respell`.
        absurd: By table, the prices as given that `without_absurd_prices` replaced.
        left_on: As of a date, the `departures` that no source states.
        notes: What joining the sources found and did about it, for the user.
    """

    bookings: pd.DataFrame
    hotels: pd.DataFrame = field(default_factory=HOTELS.empty)
    rates: pd.DataFrame = field(default_factory=RATES.empty)
    costs: pd.DataFrame = field(default_factory=COSTS.empty)
    market_sizes: pd.DataFrame = field(default_factory=MARKET_SIZES.empty)
    exchange_rates: pd.DataFrame = field(default_factory=EXCHANGE_RATES.empty)
    features: tuple[pd.DataFrame, ...] = ()
    as_of: date | None = None
    start: date | None = None
    currencies: dict[str, str] = field(default_factory=dict)
    exchanged: dict[str, list[str]] = field(default_factory=dict)
    spellings: tuple[str, ...] = ()
    respellings: pd.Series = field(default_factory=pd.Series)
    absurd: dict[str, pd.Series] = field(default_factory=dict)
    left_on: pd.Series | None = None
    notes: list[str] = field(default_factory=list)

    @cached_property
    def listed(self) -> pd.DataFrame:
        """Every known hotel with its attributes; see `list_hotels`."""
        listed = list_hotels(self.bookings, self.hotels, self.rates)
        if self.left_on is not None and len(self.left_on):
            left_on = self.left_on.reindex(pd.MultiIndex.from_frame(listed[HOTEL]))
            listed["closed_on"] = listed["closed_on"].fillna(left_on.reset_index(drop=True))
        return listed.assign(currency=listed["city"].map(self.currencies).astype("str"))

    @cached_property
    def sales(self) -> pd.DataFrame:
        """`weekly_sales` of the bookings that are not cancelled."""
        stands = self.bookings["cancelled_on"].isna()
        return weekly_sales(self.bookings if stands.all() else self.bookings[stands])

    @cached_property
    def quotes(self) -> pd.DataFrame:
        """The `latest_quotes` of the rates."""
        return latest_quotes(self.rates)

    @cached_property
    def weekly_rates(self) -> pd.DataFrame:
        """The `weekly_rates` of those quotes."""
        return weekly_rates(self.quotes)

    @property
    def cities(self) -> list[str]:
        return sorted(self.bookings["city"].unique())

    def _judged_without(self, name: str, is_later: pd.Series) -> pd.DataFrame:
        """Give a table whose earlier prices are judged absurd or not without its later rows."""
        rows = getattr(self, name)
        if name not in self.absurd or not is_later.any():
            return rows
        given = rows.assign(price=self.absurd[name].reindex(rows.index).fillna(rows["price"]))
        judged, _ = without_absurd_prices(given.loc[~is_later, [*HOTEL, "price"]], name)
        return rows.assign(price=judged["price"].reindex(rows.index).fillna(rows["price"]))

    def known_before(self, as_of: date, weeks: int) -> "History":
        """What could be known before a date, going back that many whole weeks."""
        start = as_of - timedelta(days=as_of.weekday(), weeks=weeks)
        now, then = pd.Timestamp(as_of), pd.Timestamp(start)
        bookings = self._judged_without("bookings", self.bookings["booked_on"] >= now)
        rates = self._judged_without("rates", self.rates["quoted_on"] >= now)
        hotels = self._judged_without("hotels", self.hotels["valid_from"] > now)
        live = (bookings["booked_on"] < now) & ~(bookings["cancelled_on"] < now)
        hotels, rates = valid_on(hotels, as_of), rates[~(rates["quoted_on"] >= now)]
        left_on = departures(bookings[live], hotels, rates, now)
        long_gone = left_on.index[left_on <= then]
        live &= bookings["check_out"] > then
        return replace(
            self,
            bookings=(bookings if live.all() else bookings[live]).assign(cancelled_on=pd.NaT),
            hotels=hotels[~pd.MultiIndex.from_frame(hotels[HOTEL]).isin(long_gone)],
            rates=rates[rates["date"] >= then],
            left_on=left_on,
            costs=self.costs[self.costs["date"] < now],
            as_of=as_of,
            start=start,
        ).with_features(self.features)

    def with_features(self, features: Sequence[pd.DataFrame]) -> "History":
        """The same history, with what was known of these features."""
        if self.as_of:
            week = week_of(self.as_of)
            features = [f[f["week"] <= week] if "week" in f else f for f in features]
        described = copy(self)  # keeps the cached properties, none of which uses features
        object.__setattr__(described, "features", tuple(features))
        return described

    @cached_property
    def rows_by_city(self) -> Callable[[str], dict[str, np.ndarray]]:
        """A function that gives the positions of each city's rows in the table of that name."""
        tables = {name: getattr(self, name) for name in _BY_CITY}
        return cache(lambda name: tables[name].groupby("city").indices)

    def cities_that_convert(self, pair: Collection[str]) -> list[str]:
        """List the cities whose prices need the rate between two currencies, either way."""
        return [
            city
            for city, others in self.exchanged.items()
            if any({given, self.currencies[city]} == {*pair} for given in others)
        ]

    def of_city(self, city: str) -> "History":
        """One city's part. It costs only that city's size, once the history has been indexed."""
        none = np.zeros(0, int)
        rows = {name: self.rows_by_city(name).get(city, none) for name in _BY_CITY}
        return replace(self, **{name: getattr(self, name).iloc[rows[name]] for name in rows})


def source_tables() -> list[Table]:
    """List the tables that `join_sources` reads."""
    users = [BOOKINGS, HOTELS, HOTEL_CHANGES, RATES, COSTS, MARKET_SIZES, EXCHANGE_RATES]
    return [*users, SHOWN_HOTELS, SET_ASIDE, HOTEL_CITIES]


def history_tables() -> list[Table]:
    """List the tables that `join_history` reads."""
    return [*source_tables(), *feature_tables(), FEATURES_SET_ASIDE]


def _market_sizes(sizes: pd.DataFrame, cities: list[str]) -> tuple[pd.DataFrame, list[str]]:
    sizes = sizes.assign(city=unify_labels(sizes["city"], cities))
    unknown = sizes["city"][~sizes["city"].isin(cities)].unique()
    if not (cities and len(unknown)):
        return sizes, []
    if len(unknown) == sizes["city"].nunique():
        raise InputError(
            "None of its cities is in the bookings.",
            "Name cities in sources.market_sizes as the bookings do.",
            cell=f"it has {unknown[0]!r}, and they have {cities[0]!r}",
        )
    return sizes, [
        f"{len(unknown):,} cities of market_sizes have no bookings, such as {unknown[0]!r}."
    ]


def read_features(
    read: Callable[[Table], pd.DataFrame], cities: Sequence[str]
) -> tuple[pd.DataFrame, ...]:
    """Read the characteristics of each of the `feature_tables` that has trusted rows."""
    screen = Screen.of(read(FEATURES_SET_ASIDE), read(HOTEL_CITIES))
    found = (
        screen(t, read(t))[[c.name for c in t.columns if c.group or c.name in (*HOTEL, "week")]]
        for t in feature_tables()
    )
    return tuple(
        rows.assign(city=unify_labels(rows["city"], cities)) if "city" in rows else rows
        for rows in found
        if len(rows)
    )


def join_history(read: Callable[[Table], pd.DataFrame]) -> History:
    """Join the `history_tables`, each as `read` gives it."""
    history = join_sources(read)
    return history.with_features(read_features(read, history.spellings))


def join_sources(read_whole: Callable[[Table], pd.DataFrame]) -> History:
    """Join the `source_tables`, each as `read_whole` gives it, but for what is set aside.

    Every row gets its hotel's one city, and every price that city's one currency.
    """
    screen = Screen.of(read_whole(SET_ASIDE), read_whole(HOTEL_CITIES))

    def read(table: Table) -> pd.DataFrame:
        return screen(table, read_whole(table))

    bookings = read(BOOKINGS).drop(columns=["booking_id", "is_cancelled", "status"])
    bookings = bookings.drop(columns=[name for name in FROM_BOOKINGS if not bookings[name].count()])
    homes, shown = bookings[HOTEL].drop_duplicates(), read(SHOWN_HOTELS)
    shown["city"] = unify_labels(shown["city"], list(homes["city"].unique()))
    rates, changes = read(RATES), read(HOTEL_CHANGES)
    in_use = [rows["hotel_id"] for rows in (homes, shown, rates)]
    hotels = with_changes(read(HOTELS), screen(HOTELS, changes))
    hotels = with_recalled(hotels, changes, screen, in_use)
    stated = pd.concat([homes["hotel_id"], hotels["hotel_id"]])
    respellings, notes = shown_respellings(shown, stated)
    shown = respell(shown, respellings)
    require_same_ids(set(shown["hotel_id"]), set(homes["hotel_id"].tolist()), "searches")
    homes = pd.concat([homes, shown[HOTEL]]).drop_duplicates()
    booked = set(homes["hotel_id"].tolist())

    def noting(result: tuple[T, list[str]], source: str = "") -> T:
        notes.extend(f"In {source}, {note}" if source else note for note in result[1])
        return result[0]

    def placed(table: Table, rows: pd.DataFrame) -> pd.DataFrame:
        require_same_ids(set(rows["hotel_id"].unique().tolist()), booked, table.name)
        return noting(with_city(rows, homes), table.name) if len(rows) else rows

    hotels = placed(HOTELS, hotels)
    moved = noting(moves(hotels, homes, bookings))
    bookings, homes = move(bookings, moved), move(homes, moved).drop_duplicates()
    hotels = move(hotels, moved).drop_duplicates([*HOTEL, "valid_from"])
    notes += check_spellings(bookings, homes, hotels["hotel_id"])
    cities = list(homes["city"].unique())
    homes = pd.concat([homes, hotels[HOTEL]]).drop_duplicates()
    rates, costs = placed(RATES, move(rates, moved)), placed(COSTS, move(read(COSTS), moved))
    sizes = noting(_market_sizes(read(MARKET_SIZES), cities))

    quoted = rates["quoted_on"].fillna(rates["date"])
    priced = [(bookings, bookings["booked_on"]), (rates, quoted), (hotels, hotels["valid_from"])]
    priced.append((shown.assign(price=1.0), shown["first_shown"]))  # for their currencies alone
    exchange_rates = read(EXCHANGE_RATES)
    converted, currencies, exchanged = in_one_currency(priced, exchange_rates)
    notes += [
        f"Prices in {city} were converted from {', '.join(given)} to {currencies[city]}."
        for city, given in exchanged.items()
    ]
    judged, absurd = [], {}
    for rows, table in zip(converted[:3], (BOOKINGS, RATES, HOTELS), strict=True):
        given = rows.drop(columns="currency").reset_index(drop=True)
        judged.append(noting(without_absurd_prices(given, table.name)))
        absurd[table.name] = given["price"][given["price"].ne(judged[-1]["price"])].dropna()
    bookings, rates, hotels = judged
    tables = bookings, hotels, rates, costs, sizes, exchange_rates
    return History(
        *tables,
        currencies=currencies,
        exchanged=exchanged,
        spellings=tuple(cities),
        respellings=respellings,
        absurd=absurd,
        notes=notes,
    )
