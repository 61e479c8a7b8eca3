"""What was known at a date, city by city, in the form that a ranking needs."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date

import numpy as np
import pandas as pd

from stayrank.config.sources import MarketSettings
from stayrank.demand.tastes import purpose_name
from stayrank.markets import HOTEL, History, build_markets, describe_hotels
from stayrank.markets.prices import weekly_rates
from stayrank.ranking.forecast import CityBookings, Weighting, learn_weighting
from stayrank.weeks import week_of

SHARE_WEEKS = 4
MAX_SPELLINGS = 100  # of purposes: a model takes the commonest, and the column may be free text


@dataclass(frozen=True)
class City:
    """All that one city's rankings are made from, beside the model and the weighting.

    Attributes:
        hotels: With their attributes and features in the as-of week.
        rates: By week, each hotel's price on offer; NaN where it has none.
        purposes: By trip purpose, each hotel's count of bookings.
        inside_share: The hotels' total share of the market in its last whole weeks.
    """

    as_of: date
    hotels: pd.DataFrame
    rates: dict[str, np.ndarray]
    record: CityBookings
    purposes: dict[str, np.ndarray]
    inside_share: float

    @property
    def booked_on(self) -> pd.Series:
        """When each booking in the `record` was made."""
        return pd.Series(np.datetime64(self.as_of) - self.record.age)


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
    offers = weekly_rates(known.rates).pivot(index=HOTEL, columns="week", values="rate")
    offers = offers.reindex(pd.MultiIndex.from_frame(hotels[HOTEL]))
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
        record = CityBookings(bookings, local, known.as_of)
        cities[name] = City(
            known.as_of,
            local,
            {week: some[rows] for week, some in rates.items() if not np.isnan(some[rows]).all()},
            record,
            _count_purposes(bookings["purpose"], purposes, record),
            float(shares.get(name, settings.peak_share)),
        )
    return cities


def best_weighting(cities: Mapping[str, City]) -> Weighting:
    """How these cities' past bookings are best weighted; see `forecast`."""
    return learn_weighting([city.record for city in cities.values()])
