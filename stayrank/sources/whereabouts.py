"""Where and when a rejected row was made, so that the checks can count such rows by city and day.

A bad row's cells may have slipped, and its city may then be a guest's name. So a place is kept only
as a checksum, which the checks look up among the cities and hotels that they know.
"""

from collections.abc import Callable
from zlib import crc32

import pandas as pd

from stayrank.identity import id_key, name_key
from stayrank.sources.cells import by_word

_DAYS = ("searched_at", "booked_on", "quoted_on", "check_in", "date")  # the first given counts


def _checksums(names: pd.Series, key: Callable[[object], str]) -> pd.Series:
    return by_word(names, lambda name: crc32(key(name).encode()), "Int64")


def city_checksums(cities: pd.Series) -> pd.Series:
    """Give each city a number that its other spellings share."""
    return _checksums(cities, name_key)


def hotel_checksums(ids: pd.Series) -> pd.Series:
    """Give each hotel a number that its id's other spellings share."""
    return _checksums(ids, lambda given: f"hotel {id_key(given)}")


def whereabouts(rows: pd.DataFrame) -> dict[str, pd.Series]:
    """Give the columns `day` and `place` of `rejects`, if the rows are dated and of hotels."""
    dated = rows.filter(_DAYS).select_dtypes(["datetime", "datetimetz"])
    if "hotel_id" not in rows or dated.columns.empty:
        return {}
    day = pd.Series(pd.NaT, rows.index, "M8[us]")
    for _, times in dated.items():
        day = day.fillna(times.dt.tz_localize(None).dt.normalize())
    place = hotel_checksums(rows["hotel_id"])
    if "city" in rows:
        place = city_checksums(rows["city"]).fillna(place)
    return {"day": day, "place": place}
