"""Crime rates from the user's table."""

import pandas as pd

from stayrank.config.location import CrimeSource
from stayrank.errors import SettingsError
from stayrank.schemas.location import CRIME_RATES
from stayrank.sources import Reading, read_table
from stayrank.sources.cells import label_key

_PLACE = ["hotel_id", "area", "city"]


def read_crime(source: CrimeSource) -> Reading:
    reading = read_table(source, CRIME_RATES.columns, "sources.crime")
    if reading.rows["area"].count() and not source.by:
        raise SettingsError(
            f"{source.path} has areas. Set sources.crime.by to the column of the hotels' file that "
            "names each hotel's area."
        )
    nowhere = reading.rows[_PLACE].isna().all(axis="columns")
    reading = reading.reject(nowhere, "no hotel_id, area or city")
    rates = reading.rows.groupby([*_PLACE, "year"], dropna=False)["crime_rate"]
    return reading.reject(rates.transform("nunique") > 1, "two rates for one place and year")


def _keyed(frame: pd.DataFrame) -> pd.DataFrame:
    """Names without their letter case, and numbered areas alike whether read as text or not."""
    area = frame["area"].astype("str").str.replace(r"^0*(\d+)(\.0)?$", r"\1", regex=True)
    keys = {"area": area, "city": frame["city"]}
    return frame.assign(
        **{name: key.map(label_key, na_action="ignore").astype("str") for name, key in keys.items()}
    )


def crime_of(hotels: pd.DataFrame, rates: pd.DataFrame, this_year: int) -> pd.DataFrame:
    """Each hotel's rate in the latest finished year: its own, else its area's, else its city's.

    `hotels` has `hotel_id`, `area` and `city`.
    """
    hotels = _keyed(hotels).reset_index(drop=True)
    rates = _keyed(rates[(rates["year"] < this_year).fillna(True)])
    rates = rates.sort_values("year", na_position="first")
    rate, origin = (pd.Series(index=hotels.index, dtype=dtype) for dtype in ("float64", "str"))
    for keys in (["hotel_id"], ["area", "city"], ["area"], ["city"]):
        unsaid = [] if keys == ["hotel_id"] else [name for name in _PLACE if name not in keys]
        rows = rates[rates[keys].notna().all(axis=1) & rates[unsaid].isna().all(axis=1)]
        latest = rows.drop_duplicates(keys, keep="last")
        found = hotels[keys].merge(latest, on=keys, how="left", validate="m:1")["crime_rate"]
        origin = origin.mask(rate.isna() & found.notna(), keys[0])
        rate = rate.fillna(found)
    return hotels[["hotel_id"]].assign(crime_rate=rate, crime_rate_source=origin)
