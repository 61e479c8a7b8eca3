"""What the rates say was on offer: each night's price, whether it sold out, and its rooms."""

import numpy as np
import pandas as pd

from stayrank.markets.hotels import HOTEL
from stayrank.weeks import mondays, week_labels

NIGHT = [*HOTEL, "date"]


def latest_quotes(rates: pd.DataFrame) -> pd.DataFrame:
    """For each hotel and date, the cheapest of its latest quotes that is for sale, if any is.

    Returns:
        The quote, `is_sold_out`, and `nights`: how many the quote stands for. That is
        seven in a city whose rates are all dated on Mondays, and otherwise one.
    """
    is_gone = rates["is_available"].eq(False) | rates["rooms_left"].eq(0) | rates["price"].isna()
    is_gone = is_gone.fillna(False).astype(bool)
    ordered = rates.assign(is_sold_out=is_gone, price=rates["price"].mask(is_gone)).sort_values(
        ["quoted_on", "price", "rooms_left"], ascending=[True, False, True], na_position="first"
    )
    latest = ordered.drop_duplicates(NIGHT, keep="last")
    is_nightly = latest["date"].dt.day_of_week.gt(0).groupby(latest["city"]).transform("any")
    return latest.assign(nights=np.where(is_nightly, 1, 7))


def _repeat_nightly(rows: pd.DataFrame, first: pd.Series, nights: np.ndarray) -> pd.DataFrame:
    """Each row once for each of its nights, which is put in `date`."""
    row = np.arange(len(rows)).repeat(nights)
    offset = np.arange(len(row)) - (nights.cumsum() - nights)[row]
    dates = first.to_numpy()[row] + offset.astype("timedelta64[D]")
    return rows.iloc[row].assign(date=dates).reset_index(drop=True)


def by_night(quotes: pd.DataFrame) -> pd.DataFrame:
    """Some `latest_quotes`, with a row for each night that they stand for."""
    return _repeat_nightly(quotes, quotes["date"], quotes["nights"].to_numpy())


def weekly_rates(quotes: pd.DataFrame) -> pd.DataFrame:
    """`rate` by hotel and week: the mean of its `latest_quotes` that are for sale."""
    quotes = quotes.assign(week=week_labels(mondays(quotes["date"])), rate=quotes["price"])
    return quotes.groupby([*HOTEL, "week"], as_index=False)["rate"].mean()


def weekly_supply(quotes: pd.DataFrame, bookings: pd.DataFrame) -> pd.DataFrame:
    """`nights_on_offer` and `rooms_on_offer`, for the hotel-weeks whose quotes tell of either.

    A night was on offer unless it was sold out with no booking. Its rooms on offer are those left
    plus those booked before the quote, and a week has the mean over the nights that had any.
    """
    nights = by_night(quotes[quotes["is_sold_out"] | quotes["rooms_left"].notna()])
    nights = nights.assign(rooms_left=nights["rooms_left"].astype(float), sold=0.0, gone=0.0)
    if len(nights):
        stays = bookings[bookings["cancelled_on"].isna()]
        stays = stays[[*HOTEL, "check_in", "check_out", "booked_on", "rooms"]]
        stays = stays.merge(nights[HOTEL].drop_duplicates(), on=HOTEL)
        lengths = (stays["check_out"] - stays["check_in"]).dt.days.to_numpy()
        sold = _repeat_nightly(stays, stays["check_in"], lengths)
        sold = sold.merge(nights[[*NIGHT, "quoted_on"]].reset_index(), on=NIGHT)
        rooms = sold["rooms"].to_numpy(float)
        nights["sold"] = np.bincount(sold["index"], rooms, len(nights))
        earlier = rooms * ~(sold["booked_on"] >= sold["quoted_on"])
        nights["gone"] = np.bincount(sold["index"], earlier, len(nights))
    rooms = nights["rooms_left"] + nights["gone"]
    nights = nights.assign(
        week=week_labels(mondays(nights["date"])),
        closed=nights["is_sold_out"] & nights["sold"].eq(0),
        rooms=rooms.where(rooms > 0),
    )
    weeks = nights.groupby([*HOTEL, "week"])
    supply = {"nights_on_offer": 7 - weeks["closed"].sum(), "rooms_on_offer": weeks["rooms"].mean()}
    return pd.DataFrame(supply).reset_index()
