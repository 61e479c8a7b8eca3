"""One view of the lake's past, loaded once in a process however many stages ask for it.

Sales and rates are loaded apart from features, so that the stages which need only them work while
reviews and location are still being summed up.
"""

from dataclasses import dataclass, replace
from datetime import date
from functools import lru_cache
from threading import Lock

import pandas as pd

from stayrank.config import Settings
from stayrank.config.sources import MarketSettings
from stayrank.forecast.cities import City, city_records, split_cities
from stayrank.forecast.rates import CityBookings
from stayrank.garbage import return_memory
from stayrank.lake import Lake
from stayrank.markets import History
from stayrank.markets.build import markets_before
from stayrank.markets.history import history_tables, join_sources, read_features, source_tables
from stayrank.markets.hotels import feature_tables
from stayrank.schemas.checks import FEATURES_SET_ASIDE
from stayrank.schemas.markets import MARKETS

TRADE_TABLES = [*source_tables(), MARKETS]  # what a stage that calls `trade_before` reads
KNOWN_TABLES = [*history_tables(), MARKETS]  # and one that calls `known_before`
_loading, _splitting = Lock(), Lock()


@dataclass(frozen=True, eq=False)
class Known:
    """What was known before a date, and the `markets` of its whole weeks."""

    history: History
    markets: pd.DataFrame


@lru_cache(maxsize=1)
def _sources(lake: Lake, digests: tuple[str, ...]) -> History:
    return join_sources(lake.read)


@lru_cache(maxsize=1)
def _features(
    lake: Lake, digests: tuple[str, ...], cities: tuple[str, ...]
) -> tuple[pd.DataFrame, ...]:
    return read_features(lake.read, cities)


@lru_cache(maxsize=1)
def _trade(lake: Lake, digests: tuple[str, ...], as_of: date, settings: MarketSettings) -> Known:
    history = _sources(lake, digests)
    known = history.known_before(as_of, settings.history_weeks)
    return Known(known, markets_before(history, known, lake.read(MARKETS), settings))


@lru_cache(maxsize=1)
def _records(trade: Known) -> dict[str, CityBookings]:
    return city_records(trade.history)


@lru_cache(maxsize=1)
def _cities(lake: Lake, as_of: date, settings: MarketSettings, sources: str) -> dict[str, City]:
    with _loading:
        trade = _trade(lake, tuple(lake.digest(*source_tables())), as_of, settings)
    return split_cities(_described(trade.history, lake), settings, trade.markets, _records(trade))


def _described(history: History, lake: Lake) -> History:
    digests = tuple(lake.digest(*feature_tables(), FEATURES_SET_ASIDE))
    with _loading:
        return history.with_features(_features(lake, digests, history.spellings))


def shared_sources(lake: Lake) -> History:
    """Load the whole history but for its features."""
    with _loading:
        return _sources(lake, tuple(lake.digest(*source_tables())))


def shared_history(lake: Lake) -> History:
    """Load the whole history."""
    return _described(shared_sources(lake), lake)


def trade_before(lake: Lake, settings: Settings, as_of: date) -> Known:
    """Load what was known before a date, but for features."""
    digests = tuple(lake.digest(*source_tables()))
    with _loading:
        return _trade(lake, digests, as_of, settings.markets)


def known_before(lake: Lake, settings: Settings, as_of: date) -> Known:
    """Load what was known before a date."""
    trade = trade_before(lake, settings, as_of)
    return replace(trade, history=_described(trade.history, lake))


def records_before(lake: Lake, settings: Settings, as_of: date) -> dict[str, CityBookings]:
    """Load each city's bookings before a date."""
    trade = trade_before(lake, settings, as_of)
    with _splitting:
        return _records(trade)


def cities_before(lake: Lake, settings: Settings, as_of: date, sources: str) -> dict[str, City]:
    """Load what each city is ranked from. `sources` is the lake's `history_fingerprint`."""
    with _splitting:
        return _cities(lake, as_of, settings.markets, sources)


def forget_dated() -> None:
    """Let go of all that was loaded as of a date, to make room for the refits after a release."""
    for loaded in (_trade, _records, _cities):
        loaded.cache_clear()
    return_memory()
