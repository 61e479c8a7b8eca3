"""Crime rates from the user's table."""

from datetime import date

import pandas as pd

from stayrank.config.location import CrimeSource
from stayrank.errors import SettingsError
from stayrank.identity import id_key, name_key
from stayrank.schemas.location import CRIME_RATES
from stayrank.sources import Reading, read_table
from stayrank.weeks import week_of

_PLACE = ["hotel_id", "area", "city"]
_NEAREST_FIRST = [
    (["hotel"], "hotel_id"),
    (["area", "city"], "area"),
    (["area"], "area"),
    (["city"], "city"),
]
_UNDATED = 1899  # before any year that a table may give


def read_crime(source: CrimeSource) -> Reading:
    """Read crime rates, rejecting rows that name no place or that contradict each other."""
    reading = read_table(source, CRIME_RATES.columns, "sources.crime")
    if reading.rows["area"].count() and not source.by:
        remedy = "Set sources.crime.by to the column of the hotels' file that names their areas."
        raise SettingsError("The crime table has areas.", remedy, source.path)
    nowhere = reading.rows[_PLACE].isna().all(axis="columns")
    reading = reading.reject(nowhere, "no hotel_id, area or city")
    rates = reading.rows.groupby([*_PLACE, "year"], dropna=False)["crime_rate"]
    return reading.reject(rates.transform("nunique") > 1, "two rates for one place and year")


def _keyed(frame: pd.DataFrame) -> pd.DataFrame:
    """Names without their letter case, and numbered areas alike whether read as text or not."""
    area = frame["area"].astype("str").map(id_key, na_action="ignore")
    keys = pd.DataFrame({"area": area, "city": frame["city"]}).map(name_key, na_action="ignore")
    return frame.assign(**keys.astype("str"))


def crime_by_week(hotels: pd.DataFrame, rates: pd.DataFrame) -> pd.DataFrame:
    """Give hotels, each with its `area` and `city`, their rates. Both frames number the `hotel`."""
    hotels = _keyed(hotels).reset_index(drop=True)
    rates = _keyed(rates).assign(year=rates["year"].fillna(_UNDATED)).sort_values("year")
    parts = [_latest(hotels[:0], rates).assign(week="")]
    for year in rates["year"].unique():
        first_week = week_of(date(year + 1, 1, 7))  # the first that starts in the new year
        parts.append(_latest(hotels, rates[rates["year"] <= year]).assign(week=first_week))
    return pd.concat(parts, ignore_index=True).dropna(subset="crime_rate")


def _latest(hotels: pd.DataFrame, rates: pd.DataFrame) -> pd.DataFrame:
    """Each hotel's last rate: its own, else its area's, else its city's."""
    rate, origin = (pd.Series(index=hotels.index, dtype=dtype) for dtype in ("float64", "str"))
    for keys, source in _NEAREST_FIRST:
        unsaid = [] if keys == ["hotel"] else [name for name in _PLACE if name not in keys]
        rows = rates[rates[keys].notna().all(axis=1) & rates[unsaid].isna().all(axis=1)]
        latest = rows.drop_duplicates(keys, keep="last")
        found = hotels[keys].merge(latest, on=keys, how="left", validate="m:1")["crime_rate"]
        origin = origin.mask(rate.isna() & found.notna(), source)
        rate = rate.fillna(found)
    return hotels[["hotel"]].assign(crime_rate=rate, crime_rate_source=origin)
