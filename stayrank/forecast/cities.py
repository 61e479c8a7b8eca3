"""What was known at a date, city by city, in the form that a ranking needs."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date
from itertools import accumulate, pairwise

import numpy as np
import pandas as pd

from stayrank.config.sources import MarketSettings
from stayrank.forecast.rates import CityBookings, Weighting, learn_weighting
from stayrank.markets import HOTEL, History, build_markets, describe_hotels
from stayrank.markets.availability import by_night, weekly_supply
from stayrank.markets.plausibility import counted_rooms
from stayrank.model.travellers import purpose_name
from stayrank.weeks import week_labels, week_of

SHARE_WEEKS, SUPPLY_WEEKS = 4, 8
MAX_SPELLINGS = 100  # of purposes: a model takes the commonest, and the column may be free text


@dataclass(frozen=True)
class City:
    """All that one city's rankings are made from, beside the model and the weighting.

    Attributes:
        hotels: With their attributes and features in the as-of week.
        rates: By week, each hotel's price on offer; NaN where it has none.
        purposes: By trip purpose, each hotel's count of bookings.
        inside_share: The hotels' total share of the market in its last whole weeks.
        sold_out: By week, whether each hotel has no night left. Only weeks with such a hotel.
        has_availability: Whether its rates cover half of its hotels, and tell what was for sale.
    """

    as_of: date
    hotels: pd.DataFrame
    rates: dict[str, np.ndarray]
    record: CityBookings
    purposes: dict[str, np.ndarray]
    inside_share: float
    sold_out: dict[str, np.ndarray]
    has_availability: bool


def _rooms_on_offer(quotes: pd.DataFrame, known: History, hotels: pd.MultiIndex) -> pd.Series:
    """Each hotel's mean rooms on offer a night, from `SUPPLY_WEEKS` before the as-of date on."""
    lately = quotes["date"] >= pd.Timestamp(known.as_of) - pd.Timedelta(weeks=SUPPLY_WEEKS)
    if (quotes := quotes[lately & quotes["rooms_left"].notna()]).empty:
        return pd.Series(np.nan, range(len(hotels)))
    rooms = weekly_supply(quotes, known.bookings).groupby(HOTEL)["rooms_on_offer"].mean()
    return rooms.reindex(hotels).reset_index(drop=True)


def _sold_out_weeks(
    gone: pd.DataFrame, as_of: date, hotels: pd.MultiIndex
) -> dict[str, np.ndarray]:
    """By week, whether all of a hotel's nights from the as-of date on are among those `gone`."""
    gone, found = gone[gone["date"] >= pd.Timestamp(as_of)], {}
    for week, nights in gone.groupby(week_labels(gone["date"])):
        left = 7 - as_of.weekday() * (week == week_of(as_of))
        found[week] = nights.groupby(HOTEL).size().reindex(hotels).to_numpy() == left
    return found


def _purposes(stated: pd.Series) -> pd.Categorical:
    """Each booking's purpose as a model names it; null unless it has a common spelling."""
    codes, spellings = pd.factorize(stated)
    counts = np.bincount(codes + 1, minlength=1)[1:]
    common = np.argsort(-counts, kind="stable")[:MAX_SPELLINGS]
    names = np.full(len(spellings), None)
    names[common] = [*map(purpose_name, spellings[common])]
    return pd.Categorical(names).take(codes, allow_fill=True)


def _count_purposes(purposes: pd.Categorical, record: CityBookings) -> dict[str, np.ndarray]:
    return {
        name: np.bincount(record.hotel[is_its], minlength=record.shape[0])
        for code, name in enumerate(purposes.categories)
        if (is_its := purposes.codes == code).any()
    }


def city_records(known: History) -> dict[str, CityBookings]:
    """Each city's bookings, for the cities that have any. Its hotels are in `listed`'s order."""
    assert known.as_of
    hotels = known.listed[[*HOTEL, "opened_on", "closed_on"]]
    gone = by_night(known.quotes[known.quotes["is_sold_out"]])[[*HOTEL, "date"]]
    hotel_rows, gone_rows = hotels.groupby("city").indices, gone.groupby("city").indices
    booked = dict(sorted(known.rows_by_city("bookings").items()))
    # Sorted once: taking each city's rows from a column of text would copy the whole column.
    used = known.bookings[["hotel_id", "booked_on", "check_in", "price"]]
    used = used.assign(rooms=counted_rooms(known.bookings))
    used = used.take(np.concatenate([np.zeros(0, int), *booked.values()]))
    spans = pairwise(accumulate(map(len, booked.values()), initial=0))
    return {
        name: CityBookings(
            used[start:end],
            hotels.take(hotel_rows[name]),
            known.as_of,
            gone.take(gone_rows.get(name, [])),
        )
        for name, (start, end) in zip(booked, spans, strict=True)
    }


def split_cities(
    known: History,
    settings: MarketSettings,
    markets: pd.DataFrame | None = None,
    records: Mapping[str, CityBookings] | None = None,
) -> dict[str, City]:
    """Each city that has bookings. `markets` and `records` are built here if not given.

    Tables are joined once for all, as a join costs much the same for one city as for a hundred.
    """
    assert known.as_of
    if known.bookings.empty:
        return {}
    asked = known.listed.assign(week=week_of(known.as_of))
    hotels = describe_hotels(asked, known.listed, known.features)
    quotes, index = known.quotes, pd.MultiIndex.from_frame(hotels[HOTEL])
    offers = known.weekly_rates.pivot(index=HOTEL, columns="week", values="rate").reindex(index)
    hotels["rooms"] = _rooms_on_offer(quotes, known, index).fillna(hotels["rooms"])
    full = _sold_out_weeks(by_night(quotes[quotes["is_sold_out"]]), known.as_of, index)
    quoted = pd.MultiIndex.from_frame(quotes[HOTEL].drop_duplicates())
    tells = quotes["is_sold_out"] | quotes["rooms_left"].notna()
    telling, is_quoted = {*quotes["city"][tells].unique()}, index.isin(quoted)
    rates = {week: offers[week].to_numpy() for week in offers}
    if markets is None:
        markets = build_markets(known, settings, complete_only=True)
    totals = markets.groupby(["city", "week"])["share"].sum().groupby("city").tail(SHARE_WEEKS)
    rows_of, shares = hotels.groupby("city").indices, totals.groupby("city").mean()
    purposes, cities = _purposes(known.bookings["purpose"]), {}
    for name, record in (records or city_records(known)).items():
        rows, booked = rows_of[name], known.rows_by_city("bookings")[name]
        cities[name] = City(
            known.as_of,
            hotels.take(rows).reset_index(drop=True),
            {week: some[rows] for week, some in rates.items() if not np.isnan(some[rows]).all()},
            record,
            _count_purposes(purposes[booked], record),
            float(shares.get(name, settings.peak_share)),
            {week: some[rows] for week, some in full.items() if some[rows].any()},
            name in telling and bool(is_quoted[rows].mean() >= 0.5),
        )
    return cities


def best_weighting(cities: Mapping[str, City]) -> Weighting:
    """How these cities' past bookings are best weighted; see `forecast`."""
    return learn_weighting([city.record for city in cities.values()])
