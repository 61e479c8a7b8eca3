"""What was known at a date, city by city, in the form that a ranking needs."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date

import numpy as np
import pandas as pd

from stayrank.config.sources import MarketSettings
from stayrank.demand.tastes import purpose_name
from stayrank.markets import HOTEL, History, build_markets, describe_hotels
from stayrank.markets.availability import by_night, latest_quotes, weekly_rates, weekly_supply
from stayrank.ranking.forecast import CityBookings, Weighting, learn_weighting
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

    @property
    def booked_on(self) -> pd.Series:
        """When each booking in the `record` was made."""
        return pd.Series(np.datetime64(self.as_of) - self.record.age)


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


def _count_purposes(
    stated: pd.Series, common: pd.Index, record: CityBookings
) -> dict[str, np.ndarray]:
    codes, spellings = pd.factorize(stated)
    counts: dict[str, np.ndarray] = {}
    for code in np.flatnonzero(spellings.isin(common)):
        name = purpose_name(spellings[code])
        found = np.bincount(record.hotel[codes == code], minlength=record.shape[0])
        counts[name] = counts.get(name, 0) + found
    return counts


def split_cities(
    known: History, settings: MarketSettings, markets: pd.DataFrame | None = None
) -> dict[str, City]:
    """Each city that has bookings. Tables are joined once for all, as a join costs much the same
    for one city as for a hundred."""
    assert known.as_of
    if known.bookings.empty:
        return {}
    asked = known.listed.assign(week=week_of(known.as_of))
    hotels = describe_hotels(asked, known.listed, known.features)
    quotes, index = latest_quotes(known.rates), pd.MultiIndex.from_frame(hotels[HOTEL])
    offers = weekly_rates(quotes).pivot(index=HOTEL, columns="week", values="rate").reindex(index)
    hotels["rooms"] = _rooms_on_offer(quotes, known, index).fillna(hotels["rooms"])
    gone = by_night(quotes[quotes["is_sold_out"]])
    gone_rows, full = gone.groupby("city").indices, _sold_out_weeks(gone, known.as_of, index)
    quoted = pd.MultiIndex.from_frame(quotes[HOTEL].drop_duplicates())
    tells = quotes["is_sold_out"] | quotes["rooms_left"].notna()
    telling, is_quoted = {*quotes["city"][tells].unique()}, index.isin(quoted)
    rates = {week: offers[week].to_numpy() for week in offers}
    if markets is None:
        markets = build_markets(known, settings, complete_only=True)
    totals = markets.groupby(["city", "week"])["share"].sum().groupby("city").tail(SHARE_WEEKS)
    rows_of, shares = hotels.groupby("city").indices, totals.groupby("city").mean()
    used = known.bookings[[*HOTEL, "booked_on", "check_in", "rooms", "price", "purpose"]]
    purposes = used["purpose"].value_counts().index[:MAX_SPELLINGS]
    cities = {}
    for name, bookings in used.groupby("city"):
        rows = rows_of[name]
        local = hotels.take(rows).reset_index(drop=True)
        record = CityBookings(bookings, local, known.as_of, gone.take(gone_rows.get(name, [])))
        cities[name] = City(
            known.as_of,
            local,
            {week: some[rows] for week, some in rates.items() if not np.isnan(some[rows]).all()},
            record,
            _count_purposes(bookings["purpose"], purposes, record),
            float(shares.get(name, settings.peak_share)),
            {week: some[rows] for week, some in full.items() if some[rows].any()},
            name in telling and bool(is_quoted[rows].mean() >= 0.5),
        )
    return cities


def best_weighting(cities: Mapping[str, City]) -> Weighting:
    """How these cities' past bookings are best weighted; see `forecast`."""
    return learn_weighting([city.record for city in cities.values()])
