"""The real data sets on which the checks are replayed, read as a run would read them."""

from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from benchmarks.expedia import EXPEDIA_OFFERS, EXPEDIA_STAY
from stayrank.config import Settings
from stayrank.sources.trade import READERS

_THREE_CITIES = {
    "city": "city_id",
    "booked_on": "booking_date",
    "check_in": "checkin_date",
    "check_out": "checkout_date",
    "price": "ADR_USD",
    "stars": "star_rating",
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
    "Three cities": {"bookings": {"path": "bookings/three-cities.csv", "columns": _THREE_CITIES}},
    "Barossa": {
        "bookings": {"path": "barossa/stays-proxy.csv.gz"},
        "hotels": {"path": "barossa/hotels.csv.gz"},
        "rates": {"path": "barossa/rates.csv.gz"},
    },
}


def real_tables(folder: Path) -> Iterator[tuple[str, dict[str, pd.DataFrame]]]:
    """Give each set's name and tables."""
    for name, given in _SETS.items():
        placed = {key: own | {"path": str(folder / own["path"])} for key, own in given.items()}
        sources = Settings.model_validate({"sources": placed}).sources
        yield name, {key: READERS[key](getattr(sources, key)).rows for key in given}
