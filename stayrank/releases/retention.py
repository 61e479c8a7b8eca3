"""Pruning old history."""

from datetime import UTC, date, datetime, timedelta

from stayrank.lake import Lake
from stayrank.releases.versions import Ledger, city_lock
from stayrank.schemas import all_tables
from stayrank.schemas.rankings import FORECAST_WEIGHTS, STAY_RATES, UNRANKED_HOTELS
from stayrank.schemas.releases import CHECKS, RANKING_HISTORY
from stayrank.schemas.runs import NIGHTS, RECEIPTS, RUNS
from stayrank.schemas.searches import SEARCH_NIGHTS

IN_USE = timedelta(days=1)  # a run that is still going may need what was written this recently
_OF_MODELS = [table for table in all_tables() if table.partition[:1] == ("model_id",)]
_OF_NIGHTS = [FORECAST_WEIGHTS, STAY_RATES, UNRANKED_HOTELS, NIGHTS, SEARCH_NIGHTS]
PRUNED = [CHECKS, RANKING_HISTORY, *_OF_MODELS, *_OF_NIGHTS, RUNS, RECEIPTS]


def prune(lake: Lake, as_of: date, days: int) -> int:
    """Delete what is older than that, and count the partitions. Published rankings stay."""
    limit, now = as_of - timedelta(days=days), datetime.now(UTC)
    kept, pruned = [], 0
    for city in sorted({version.city for version in Ledger(lake).latest()}):
        with city_lock(lake, city):
            ledger = Ledger(lake, city)
            latest = ledger.latest()
            in_use = {*latest, *(ledger.newest_passing(city, last.week) for last in latest)}
            for version in ledger.newest_first():
                if version.as_of >= limit or version in in_use:
                    kept.append(version)
                    continue
                lake.delete(CHECKS, *version.key)
                lake.delete(RANKING_HISTORY, *version.key)
                pruned += 1

    needed = {v.model_id for v in kept} | {str(v.as_of) for v in kept}
    ages = dict.fromkeys([*_OF_MODELS, *_OF_NIGHTS], IN_USE)
    ages |= dict.fromkeys([RUNS, RECEIPTS], timedelta(days=days))
    for table, age in ages.items():
        for footer in lake.footers(table):
            is_old = datetime.fromisoformat(footer.written_at) < now - age
            if is_old and footer.key[0] not in needed:
                lake.delete(table, *footer.key)
                pruned += 1
    return pruned
