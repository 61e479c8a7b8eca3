"""Fingerprints of what each ranking is made from."""

from collections.abc import Iterable, Sequence

import pandas as pd

from stayrank.config import Settings, Source
from stayrank.lake import Lake, digest_files, fingerprint
from stayrank.markets import History, load_history
from stayrank.markets.history import history_tables
from stayrank.ranking.forecast import Memory
from stayrank.sources import find_files
from stayrank.sources.trade import READERS
from stayrank.weeks import monday_of


def source_fingerprint(name: str, source: Source) -> str:
    return fingerprint(source, digest_files(find_files(source.path, f"sources.{name}")))


def history_fingerprint(lake: Lake, settings: Settings) -> str:
    """Of all the history in the lake, whatever the as-of date. It reads only footers."""
    return fingerprint(lake.digest(*history_tables()), settings.markets, settings.demand)


def market_fingerprints(
    city: History, weeks: Iterable[str], model_id: str, memory: Memory, settings: Settings
) -> dict[str, str]:
    """Of each week's ranking, from what was known of one city."""
    tables = (city.bookings, city.listed, city.market_sizes, *city.features)
    shared = fingerprint(tables, city.as_of, model_id, memory, settings.markets)
    ends = {week: pd.Timestamp(monday_of(week)) + pd.Timedelta(days=7) for week in weeks}
    return {
        week: fingerprint(shared, week, city.rates[city.rates["date"] < end])
        for week, end in ends.items()
    }


def changed_sources(lake: Lake, settings: Settings) -> list[str]:
    """The sources whose files differ from what the lake last read."""
    changed = []
    for table in history_tables():
        if table.name in READERS:
            source, stored = getattr(settings.sources, table.name), lake.footer(table)
            now = source and source_fingerprint(table.name, source)
            changed += [table.name] if now != (stored and stored.fingerprint) else []
    return changed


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
    return load_history(lake, fresh)
