"""One view of the lake's past, loaded once in a process however many stages ask for it."""

from dataclasses import dataclass
from datetime import date
from functools import lru_cache
from threading import Lock

import pandas as pd

from stayrank.config import Settings
from stayrank.config.sources import MarketSettings
from stayrank.lake import Lake
from stayrank.markets import History, join_history
from stayrank.markets.build import markets_before
from stayrank.markets.history import history_tables
from stayrank.schemas.markets import MARKETS

KNOWN_TABLES = [*history_tables(), MARKETS]  # what a stage that calls `known_before` reads
_loading = Lock()


@dataclass(frozen=True, eq=False)
class Known:
    """What was known before a date, and the `markets` of its whole weeks."""

    history: History
    markets: pd.DataFrame


@lru_cache(maxsize=1)
def _history(location: str, digests: tuple[str, ...]) -> History:
    return join_history(Lake(location).read)


@lru_cache(maxsize=1)
def _known(location: str, digests: tuple[str, ...], as_of: date, settings: MarketSettings) -> Known:
    lake, history = Lake(location), _history(location, digests)
    known = history.known_before(as_of, settings.history_weeks)
    return Known(known, markets_before(history, known, lake.read(MARKETS), settings))


def shared_history(lake: Lake) -> History:
    """Load the whole history."""
    with _loading:
        return _history(lake.store.location, tuple(lake.digest(*history_tables())))


def known_before(settings: Settings, as_of: date) -> Known:
    """Load what was known before a date."""
    digests = tuple(Lake(settings.lake).digest(*history_tables()))
    with _loading:
        return _known(settings.lake, digests, as_of, settings.markets)
