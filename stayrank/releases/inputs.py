"""Fingerprints of what each ranking is made from."""

from collections.abc import Iterable, Sequence

import pandas as pd

from stayrank.config import Settings
from stayrank.forecast.cities import City
from stayrank.forecast.rates import Weighting
from stayrank.lake import Lake, code_digest, fingerprint
from stayrank.markets import History, join_history
from stayrank.markets.history import history_tables
from stayrank.schemas import Table
from stayrank.schemas.sources import BOOKINGS, HOTELS
from stayrank.sources.trade import READERS

CITY_MODEL_CODE = ("stayrank.forecast.city_models", "stayrank.model.tables")


def history_fingerprint(lake: Lake, settings: Settings) -> str:
    """Of all the history in the lake, whatever the as-of date. It reads only footers."""
    code = code_digest("stayrank.demand.fit", *CITY_MODEL_CODE)
    return fingerprint(code, lake.digest(*history_tables()), settings.markets, settings.demand)


def market_fingerprints(
    city: City, weeks: Iterable[str], model_id: str, weighting: Weighting
) -> dict[str, str]:
    """Of each week's ranking. It does not depend on the rates of later weeks."""
    record = city.record
    bookings = (record.hotel, record.age, record.lead, record.rooms, record.price, city.purposes)
    supply = (tuple(record.sold_out), city.sold_out, city.has_availability)
    code = code_digest(*CITY_MODEL_CODE)
    shared = fingerprint(
        code, bookings, supply, city.hotels, city.inside_share, city.as_of, model_id, weighting
    )
    return {
        week: fingerprint(shared, week, {w: rates for w, rates in city.rates.items() if w <= week})
        for week in weeks
    }


def preview_history(lake: Lake, settings: Settings, changed: Sequence[str]) -> History:
    """The history as the next run would see it. Nothing is written."""
    tables, fresh = {table.name: table for table in history_tables()}, dict[str, pd.DataFrame]()

    def read(table: Table) -> pd.DataFrame:
        return fresh[table.name] if table.name in fresh else lake.read(table)

    for name in (name for name in READERS if name in changed and name in tables):
        fresh[name] = tables[name].empty()
        if source := getattr(settings.sources, name):
            # Bookings may take their city from the hotels, which are read first.
            given = {"hotels": read(HOTELS)} if name == BOOKINGS.name else {}
            reading = READERS[name](source, **given)
            reading.require_enough(source, f"sources.{name}")
            fresh[name] = tables[name].conform(reading.rows)
    return join_history(read)
