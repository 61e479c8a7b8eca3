"""Building markets."""

from stayrank.config import Settings
from stayrank.lake import Lake
from stayrank.markets import build_markets
from stayrank.markets.history import source_tables
from stayrank.outcome import Outcome
from stayrank.schemas.markets import MARKETS
from stayrank.tasks.history import shared_sources
from stayrank.tasks.stage import stage


@stage("build markets", reads=source_tables(), writes=[MARKETS], settings=["markets"])
def write_markets(lake: Lake, settings: Settings) -> Outcome:
    """Add up every booking into sales by hotel and week."""
    history = shared_sources(lake)
    markets = build_markets(history, settings.markets)
    lake.write(MARKETS, markets)
    return Outcome(rows_in=len(history.bookings), rows_out=len(markets), notes=history.notes)
