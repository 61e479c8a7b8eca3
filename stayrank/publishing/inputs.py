"""Fingerprints of what each ranking is made from."""

from collections.abc import Iterable, Sequence

from stayrank.config import Settings
from stayrank.lake import Lake, code_digest, fingerprint
from stayrank.markets import History, join_history
from stayrank.markets.history import history_tables
from stayrank.ranking.cities import City
from stayrank.ranking.forecast import Weighting
from stayrank.sources.trade import READERS


def history_fingerprint(lake: Lake, settings: Settings) -> str:
    """Of all the history in the lake, whatever the as-of date. It reads only footers."""
    code = code_digest("stayrank.demand.fit", "stayrank.ranking.rank")
    return fingerprint(code, lake.digest(*history_tables()), settings.markets, settings.demand)


def market_fingerprints(
    city: City, weeks: Iterable[str], model_id: str, weighting: Weighting
) -> dict[str, str]:
    """Of each week's ranking. It does not depend on the rates of later weeks."""
    record = city.record
    bookings = (record.hotel, record.age, record.lead, record.rooms, record.price, city.purposes)
    supply = (tuple(record.sold_out), city.sold_out, city.has_availability)
    code = code_digest("stayrank.ranking.rank")
    shared = fingerprint(
        code, bookings, supply, city.hotels, city.inside_share, city.as_of, model_id, weighting
    )
    return {
        week: fingerprint(shared, week, {w: rates for w, rates in city.rates.items() if w <= week})
        for week in weeks
    }


def preview_history(lake: Lake, settings: Settings, changed: Sequence[str]) -> History:
    """The history as the next run would see it. Nothing is written."""
    fresh = {}
    for table in history_tables():
        if table.name not in changed:
            continue
        fresh[table.name] = table.empty()
        if source := getattr(settings.sources, table.name):
            reading = READERS[table.name](source)
            reading.require_enough(source, f"sources.{table.name}")
            fresh[table.name] = table.conform(reading.rows)
    return join_history(lambda t: fresh[t.name] if t.name in fresh else lake.read(t))
