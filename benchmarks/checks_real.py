"""The real data sets on which the checks are replayed, read as a run would read them."""

from collections.abc import Collection, Iterator
from pathlib import Path

import pandas as pd

from benchmarks.checks_site import Tables
from benchmarks.expedia import EXPEDIA_OFFERS, EXPEDIA_STAY
from stayrank.config import Settings
from stayrank.crawl.table import REVIEWS_SOURCE
from stayrank.sources.trade import READERS

_COLUMNS = {
    "city": "city_id",
    "booked_on": "booking_date",
    "check_in": "checkin_date",
    "check_out": "checkout_date",
    "price": "ADR_USD",
    "stars": "star_rating",
}
_THREE_CITIES = {
    "bookings": {
        "path": "bookings/three-cities.csv",
        "columns": _COLUMNS,
        "attributes": ["accommodation_type_name", "chain_hotel"],
    }
}
_SETS = {
    "Expedia": {
        "searches": {
            "path": "searches/expedia.csv.gz",
            "columns": EXPEDIA_OFFERS | EXPEDIA_STAY,
            "attributes": ["prop_brand_bool", "prop_location_score1", "promotion_flag", "site_id"],
        }
    },
    "Trivago": {"searches": {"path": "searches/trivago.csv.gz"}},
    "Rio": {"searches": {"path": "searches/trivago-rio.csv.gz", "attributes": ["beach", "pool"]}},
    "Three cities": _THREE_CITIES,
    "Sixty towns": _THREE_CITIES,
    "Barossa": {
        "bookings": {"path": "barossa/stays-proxy.csv.gz"},
        "hotels": {"path": "barossa/hotels.csv.gz", "attributes": ["property_type", "room_type"]},
        "rates": {"path": "barossa/rates.csv.gz"},
        "reviews": {"path": "barossa/reviews.csv.gz"},
    },
    "Singapore": {"reviews": {"path": "singapore/reviews.csv.gz"}},
    "Hue": {"reviews": {"path": "text/hue-reviews.csv"}},
    "LARA": {"reviews": {"path": "text/lara-reviews.csv.gz"}},
}


def in_towns(rows: pd.DataFrame, count: int) -> pd.DataFrame:
    """Share out each city's hotels among so many towns, to give real prices a long tail."""
    town = pd.util.hash_pandas_object(rows["hotel_id"], index=False) % count
    return rows.assign(city=rows["city"] + " town " + town.astype("str"))


def real_tables(
    folder: Path, chosen: Collection[str] = ()
) -> Iterator[tuple[str, Tables, Tables, str]]:
    """Give each set's name, tables and rejects, and the settings that name its further columns."""
    for name in chosen or _SETS:
        placed = {
            key: own | {"path": str(folder / own["path"])} for key, own in _SETS[name].items()
        }
        sources = Settings.model_validate({"sources": placed}).sources
        tables, rejects, settings = {}, {}, ""
        for key, own in placed.items():
            reading = READERS.get(key, REVIEWS_SOURCE.read)(getattr(sources, key))
            tables[key], rejects[key] = reading.rows.dropna(axis=1, how="all"), reading.rejects
            settings += (
                f"sources.{key}.attributes = {own['attributes']}\n" if "attributes" in own else ""
            )
        if [*tables] == ["reviews"]:
            tables["reviews"] = tables["reviews"].assign(city=name)
        if name == "Sixty towns":
            tables["bookings"] = in_towns(tables["bookings"], 20)
        yield name, tables, rejects, settings
