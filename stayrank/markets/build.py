"""Bookings into room-nights, prices and shares by hotel and week."""

import numpy as np
import pandas as pd

from stayrank.config.sources import MarketSettings
from stayrank.errors import InputError
from stayrank.markets.availability import weekly_supply
from stayrank.markets.history import History
from stayrank.markets.hotels import HOTEL
from stayrank.markets.prices import estimate_prices
from stayrank.markets.sales import weekly_sales
from stayrank.schemas.markets import MARKETS
from stayrank.weeks import week_labels, week_starts

DAY, WEEK = pd.Timedelta(days=1), pd.Timedelta(days=7)
SOLD = ("room_nights", "bookings", "revenue")


def _is_complete(markets: pd.DataFrame, history: History) -> pd.Series:
    """Whether the week has ended, and the check-ins on record start and end outside it."""
    bookings = history.bookings
    first = markets["city"].map(bookings.groupby("city")["check_in"].min())
    if history.start:
        first = first.clip(lower=pd.Timestamp(history.start))
    last = bookings["check_in"].max()
    if history.as_of:
        last = min(last, pd.Timestamp(history.as_of) - DAY)
    return (markets["monday"] >= first) & (markets["monday"] + 6 * DAY <= last)


def _sizes(markets: pd.DataFrame, given: pd.DataFrame, settings: MarketSettings) -> pd.Series:
    market = markets.groupby(["city", "week"])["room_nights"]
    sold, hotels = market.transform("sum"), market.transform("size")
    peak = (sold / hotels).groupby(markets["city"]).transform("max")
    weekly = markets[["city", "week"]].merge(given, on=["city", "week"], how="left")["size"]
    standing = markets["city"].map(given[given["week"].isna()].set_index("city")["size"])
    size = weekly.fillna(standing.astype("float64")).fillna(hotels * peak / settings.peak_share)
    for row in markets.index[(sold >= size) & (sold > 0)][:1]:
        raise InputError(
            f"It is {size[row]:g}, but {sold[row]} room-nights were sold, so its shares sum to one "
            "or more.",
            "Raise a market's size in sources.market_sizes.",
            where=f"{markets.at[row, 'city']} {markets.at[row, 'week']}",
        )
    return size


def build_markets(
    history: History,
    settings: MarketSettings,
    *,
    complete_only: bool = False,
    sales: pd.DataFrame | None = None,
) -> pd.DataFrame:
    """The `markets` table: every hotel on offer in every week in which its city sold a night."""
    if history.bookings["cancelled_on"].notna().all():
        return MARKETS.empty()
    sales = history.sales if sales is None else sales
    weeks = sales[["city", "monday"]].drop_duplicates()
    weeks = weeks.assign(
        week=week_labels(weeks["monday"]), is_complete=_is_complete(weeks, history)
    )
    hotels = history.listed[[*HOTEL, "stars", "list_price", "listed_from", "closed_on"]]
    markets = (
        (weeks[weeks["is_complete"]] if complete_only else weeks)
        .merge(hotels, on="city")
        .merge(sales, on=[*HOTEL, "monday"], how="left", validate="1:1")
        .merge(history.weekly_rates, on=[*HOTEL, "week"], how="left", validate="1:1")
        .merge(weekly_supply(history.quotes, history.bookings), on=[*HOTEL, "week"], how="left")
    )
    absent = (markets["listed_from"] >= markets["monday"] + WEEK) | (
        markets["closed_on"] <= markets["monday"]
    )
    absent |= markets["nights_on_offer"] == 0
    markets = markets[~absent | markets["room_nights"].notna()]
    markets = markets.sort_values(list(MARKETS.key), ignore_index=True)

    paid = markets["revenue"] / markets["room_nights"]
    markets["price_source"] = np.select(
        [paid.notna(), markets["rate"].notna()], ["paid", "rate"], "estimated"
    )
    markets["price"] = paid.fillna(markets["rate"])
    markets["price"] = markets["price"].fillna(estimate_prices(markets))
    markets = markets.fillna({"room_nights": 0, "bookings": 0, "revenue": 0})
    markets = markets.astype({"room_nights": "int64"})
    markets["market_size"] = _sizes(markets, history.market_sizes, settings)
    markets["share"] = markets["room_nights"] / markets["market_size"]
    return MARKETS.cast(markets[MARKETS.names])


def markets_before(
    history: History, known: History, stored: pd.DataFrame, settings: MarketSettings
) -> pd.DataFrame:
    """Give the whole weeks' markets as `known`, from those `stored` for all of the `history`.

    Sales are added up again only from the first week that a later booking or cancellation touched.
    """
    now, bookings = pd.Timestamp(known.as_of), history.bookings
    is_later = (bookings["booked_on"] >= now) | (bookings["cancelled_on"] >= now)
    prices = known.bookings["price"].reindex(bookings.index)
    is_later |= prices.notna() & (prices != bookings["price"])  # later rows made it absurd, or not
    touched = min(now, bookings["check_in"][is_later].min()) if is_later.any() else now
    touched -= touched.day_of_week * DAY
    sales = stored[stored["bookings"] > 0].assign(monday=week_starts(stored["week"]))
    sales = sales.loc[sales["monday"] < touched, [*HOTEL, "monday", *SOLD]]
    since = known.bookings[known.bookings["check_out"] > touched]
    if len(since) and touched + WEEK <= now:
        sales = pd.concat([sales, weekly_sales(since).loc[lambda rows: rows["monday"] >= touched]])
    sales = sales[sales["city"].isin(known.cities)]
    return build_markets(known, settings, complete_only=True, sales=sales)
