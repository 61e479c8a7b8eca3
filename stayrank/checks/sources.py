"""The sources that are checked, and the city and day to which each of their rows belongs."""

from datetime import date

import numpy as np
import pandas as pd

from stayrank.schemas import Table
from stayrank.schemas.searches import SEARCHES
from stayrank.schemas.sources import BOOKINGS, COSTS, EXCHANGE_RATES, HOTELS, MARKET_SIZES, RATES

EVIDENCE = (SEARCHES.name, BOOKINGS.name)  # a row is something that a traveller did
WITHOUT_DAYS = (HOTELS.name, MARKET_SIZES.name)
UNDATED = date(1970, 1, 1)
# Those that name cities come first, since they place the others' rows.
CHECKED = (SEARCHES, BOOKINGS, HOTELS, RATES, COSTS, MARKET_SIZES, EXCHANGE_RATES)


def day_number(day: date) -> int:
    """Count the days from `UNDATED`, as NumPy does."""
    return (day - UNDATED).days


def day_of(number: int | np.integer) -> date:
    """Invert `day_number`."""
    return date.fromordinal(UNDATED.toordinal() + int(number))


def day_numbers(dates: pd.Series) -> np.ndarray:
    """Give the `day_number` of each date or time. A missing one is below zero."""
    return pd.DatetimeIndex(dates).tz_localize(None).to_numpy("M8[D]").view(np.int64)


def row_days(table: Table, rows: pd.DataFrame) -> np.ndarray:
    """Give the `day_number` on which each row was made."""
    days = np.zeros(len(rows), np.int64)
    if table.name not in WITHOUT_DAYS:
        for name in reversed(table.dated_by or ["date"]):
            if name in rows:
                days = np.where(rows[name].notna(), day_numbers(rows[name]), days)
    return days


def row_cities(table: Table, rows: pd.DataFrame, homes: pd.Series) -> pd.Series:
    """Give each row's city: its own, or else its hotel's in `homes`, which is by id."""
    if table is EXCHANGE_RATES:
        return rows["from_currency"] + " to " + rows["to_currency"]
    if not rows["city"].hasnans:
        return rows["city"]
    cities = rows["city"].fillna(rows["hotel_id"].map(homes).astype("str"))
    return cities.fillna(homes.iloc[0]) if homes.nunique() == 1 else cities


def with_homes(homes: pd.Series, rows: pd.DataFrame) -> pd.Series:
    """Add to `homes` the hotels that these rows are the first to put in a city."""
    if "hotel_id" not in rows:
        return homes
    named = rows[["hotel_id", "city"]].dropna().drop_duplicates("hotel_id")
    both = pd.concat([homes, named.set_index("hotel_id")["city"]])
    return both[~both.index.duplicated()]
