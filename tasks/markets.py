"""Building markets."""

from stayrank.config import Settings
from stayrank.lake import Lake
from stayrank.markets import build_markets
from stayrank.markets.history import history_tables
from stayrank.outcome import Outcome
from stayrank.schemas.markets import MARKETS
from stayrank.sources.ids import ambiguous_ids
from stayrank.tasks.history import shared_history
from stayrank.tasks.stage import stage


@stage("build markets", reads=history_tables(), writes=[MARKETS], settings=["markets"])
def write_markets(lake: Lake, settings: Settings) -> Outcome:
    """Add up every booking into sales by hotel and week."""
    history = shared_history(lake)
    markets = build_markets(history, settings.markets)
    lake.write(MARKETS, markets)
    notes = list(history.notes)
    if history.features and len(shared := ambiguous_ids(history.listed)):
        notes.append(
            f"Hotels of different cities share {len(shared):,} ids, such as {shared[0]}. They "
            "get only the reviews and location rows that name their city."
        )
    return Outcome(rows_in=len(history.bookings), rows_out=len(markets), notes=notes)
