"""Hotels that have left the site, although no source gives a `closed_on` for them."""

import pandas as pd

from stayrank.markets.hotels import HOTEL

UNSEEN = pd.Timedelta(days=31)  # behind its city's latest `last_seen`
UNQUOTED = pd.Timedelta(days=92)  # behind its city's latest rate


def _behind(last: pd.Series, grace: pd.Timedelta) -> pd.Series:
    """Keep the hotels whose last date is that far before the latest of their city."""
    return last[last < last.groupby("city").transform("max") - grace]


def departures(
    bookings: pd.DataFrame, hotels: pd.DataFrame, rates: pd.DataFrame, now: pd.Timestamp
) -> pd.Series:
    """Give, by city and id, the day from which each hotel that has left is no longer on offer.

    It has left if the list of hotels has stopped seeing it, or if its rates have stopped while its
    city's go on. A later rate or a recent booking shows that it is still there.

    Args:
        bookings: Those made before `now`, however old. So too the rates.
    """
    seen = hotels.groupby(HOTEL)["last_seen"].max().dropna().clip(upper=now)
    quoted = rates.groupby(HOTEL)["date"].max().clip(upper=now)
    last = pd.concat([seen, quoted]).groupby(HOTEL).max()
    gone = _behind(last, UNQUOTED).index.union(_behind(last, UNSEEN).index.intersection(seen.index))
    if gone.empty:
        return last[:0]
    theirs = bookings[bookings["hotel_id"].isin(gone.get_level_values("hotel_id"))]
    booked = theirs.groupby(HOTEL)["booked_on"].max().reindex(gone)
    last = last[gone]
    is_trading = (booked > last + UNSEEN) & (booked > now - UNQUOTED)
    return last.mask(booked > last, booked)[~is_trading] + pd.Timedelta(days=1)
