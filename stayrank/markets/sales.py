"""Bookings into sales by hotel and week."""

import numpy as np
import pandas as pd

from stayrank.markets.hotels import HOTEL
from stayrank.weeks import A_MONDAY


def weekly_sales(bookings: pd.DataFrame) -> pd.DataFrame:
    """Sales by hotel and Monday. Each night counts in the week in which it falls."""
    by_hotel = bookings.groupby(HOTEL)
    arrival, departure = (
        (bookings[name].to_numpy("datetime64[D]") - A_MONDAY).astype(int)
        for name in ("check_in", "check_out")
    )
    # A stay has one piece for each week that it touches.
    pieces = np.maximum((departure - 1) // 7 - arrival // 7, 0) + 1
    stay = np.arange(len(bookings)).repeat(pieces)
    week = np.arange(len(stay)) + (arrival // 7 - pieces.cumsum() + pieces)[stay]
    nights = np.minimum(departure[stay], 7 * week + 7) - np.maximum(arrival[stay], 7 * week)
    nights *= bookings["rooms"].to_numpy("int64")[stay]

    weeks = week.max() + 1
    row, found = pd.factorize(by_hotel.ngroup().to_numpy()[stay] * weeks + week, sort=True)
    hotels = by_hotel.size().index[found // weeks].to_frame(index=False)
    return hotels.assign(
        monday=(A_MONDAY + 7 * (found % weeks)).astype("datetime64[us]"),
        room_nights=np.bincount(row, nights).astype("int64"),
        bookings=np.bincount(row),
        revenue=np.bincount(row, nights * bookings["price"].to_numpy()[stay]),
    )
