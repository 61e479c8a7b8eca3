"""Pruning old history."""

from datetime import UTC, date, datetime, timedelta

from stayrank.lake import Lake
from stayrank.operations.versions import market_lock, newest_passing, versions
from stayrank.schemas import all_tables
from stayrank.schemas.publishing import CHECKS, RANKING_HISTORY
from stayrank.schemas.rankings import FORECAST_WEIGHTS
from stayrank.schemas.runs import NIGHTS, RUNS

IN_USE = timedelta(days=1)  # a run that is still going may need what was written this recently


def prune(lake: Lake, as_of: date, days: int) -> int:
    """Delete what is older than that, and count the partitions. Published rankings stay."""
    limit, now = as_of - timedelta(days=days), datetime.now(UTC)
    kept, pruned = [], 0
    for city, week in sorted({(version.city, version.week) for version in versions(lake)}):
        with market_lock(lake, city, week):
            stored = versions(lake, city, week)
            live = newest_passing(stored)
            for version in stored:
                if version.as_of >= limit or version in (live, stored[-1]):
                    kept.append(version)
                    continue
                lake.delete(CHECKS, *version.key)
                lake.delete(RANKING_HISTORY, *version.key)
                pruned += 1

    needed = {v.model_id for v in kept} | {str(v.as_of) for v in kept}
    ages = {table: IN_USE for table in all_tables() if table.partition[:1] == ("model_id",)}
    ages |= {FORECAST_WEIGHTS: IN_USE, NIGHTS: IN_USE, RUNS: timedelta(days=days)}
    for table, age in ages.items():
        for footer in lake.footers(table):
            if (
                footer.key[0] not in needed
                and datetime.fromisoformat(footer.written_at) < now - age
            ):
                lake.delete(table, *footer.key)
                pruned += 1
    return pruned
