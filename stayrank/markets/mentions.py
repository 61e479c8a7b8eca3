"""The hotels that reviews and location are worked out for, in the cities that rank them."""

import pandas as pd

from stayrank.identity import is_among
from stayrank.markets.homes import move, moves, with_city
from stayrank.markets.hotels import HOTEL, ambiguous_ids

BOOKED_FACTS = [*HOTEL, "hotel_name", "latitude", "longitude"]


def _placed(rows: pd.DataFrame, homes: pd.DataFrame) -> pd.DataFrame:
    """As `with_city`, but a hotel that is in no city yet stays."""
    placed = with_city(rows, homes)[0] if len(rows) and len(homes) else rows[:0]
    unplaced = rows[~is_among(rows["hotel_id"], placed["hotel_id"])]
    return pd.concat([placed, unplaced], ignore_index=True)


def list_mentions(
    hotels: pd.DataFrame, bookings: pd.DataFrame, offered: pd.DataFrame
) -> pd.DataFrame:
    """Make `hotel_mentions`. An id has several cities in it only where they are different hotels.

    `bookings` need only `BOOKED_FACTS` and `booked_on`, and `offered` only a city and an id.
    """
    stated = [*HOTEL, *(name for name in BOOKED_FACTS[2:] if bookings[name].notna().any())]
    latest = bookings.groupby(stated, dropna=False)["booked_on"].max()
    booked = pd.concat([bookings[:0], latest.sort_values(kind="stable")[::-1].reset_index()])
    homes = booked[HOTEL].drop_duplicates()
    hotels = _placed(hotels.sort_values("valid_from", ascending=False, kind="stable"), homes)
    moved = moves(hotels, homes, bookings)[0]
    rows = move(pd.concat([hotels, booked.rename(columns={"hotel_name": "name"})]), moved)
    rated = _placed(move(offered.drop_duplicates(), moved), rows[HOTEL].dropna().drop_duplicates())
    rows = pd.concat([rows, rated], ignore_index=True)

    listed = rows.groupby(HOTEL, as_index=False)[["name", "latitude", "longitude"]].first()
    repeated = listed["hotel_id"][listed["hotel_id"].duplicated()]
    rows["city"] = rows["city"].mask(rows["hotel_id"].isin({*repeated} - {*ambiguous_ids(listed)}))
    return rows.assign(precedence=rows.groupby(HOTEL, dropna=False).cumcount())
