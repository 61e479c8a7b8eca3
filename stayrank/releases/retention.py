"""Removing old versions. What is live always stays."""

from datetime import UTC, date, datetime, timedelta

import pandas as pd

from stayrank.lake import FORMAT_VERSION, Footer, Lake
from stayrank.releases.archive import BATCH_TABLES, write_batch
from stayrank.releases.changing import changing, swap
from stayrank.releases.live import Release
from stayrank.releases.migration import MIGRATED
from stayrank.releases.versions import Record, Version, is_newest_passing
from stayrank.schemas import all_tables
from stayrank.schemas.rankings import FORECAST_WEIGHTS, STAY_RATES
from stayrank.schemas.runs import NIGHTS, RECEIPTS, RUNS
from stayrank.schemas.searches import SEARCH_NIGHTS

KEPT_NIGHTS = 14
IN_USE = timedelta(days=1)  # a run that is still going may need what was written this recently
_OF_MODELS = [table for table in all_tables() if table.partition[:1] == ("model_id",)]
_OF_NIGHTS = [FORECAST_WEIGHTS, STAY_RATES, NIGHTS, SEARCH_NIGHTS]
PRUNED = [*BATCH_TABLES, *_OF_MODELS, *_OF_NIGHTS, RUNS, RECEIPTS]


def _before_kept_nights(rows: pd.DataFrame) -> pd.Series:
    """Tell which versions were stored before the last `KEPT_NIGHTS`, by this format's runs."""
    nights = rows[rows["is_nightly"]].groupby("as_of")["computed_at"].min().tail(KEPT_NIGHTS)
    if len(nights) < KEPT_NIGHTS:
        return pd.Series(False, rows.index)
    return (rows["computed_at"] < nights.min()) & ~rows["batch"].str.endswith(MIGRATED)


def _keys(rows: pd.DataFrame) -> set[str]:
    """Name the partitions of other tables that these versions rest on."""
    dates = [str(as_of.date()) for as_of in rows["as_of"].unique()]
    return {*rows["batch"].unique(), *rows["model_id"].unique(), *dates}


def _age(footer: Footer) -> timedelta:
    return datetime.now(UTC) - datetime.fromisoformat(footer.written_at)


def _shrink_batch(release: Release, batch: str, kept: list[Version]) -> None:
    """Rewrite a batch with only these versions, lest one live city keep a whole night stored."""
    if not release.archive.has(kept[0]):
        return
    for table in BATCH_TABLES:
        rows = release.archive.batch(table, batch).only({version.key for version in kept})
        write_batch(release.archive.lake, batch, {table: rows})


def _remove_versions(release: Release, is_removed: pd.Series) -> Record:
    """Take versions out of the record, and only then their rows out of the lake."""
    lake, rows = release.archive.lake, release.record.rows
    record = Record(rows[~is_removed].reset_index(drop=True), release.record.facts)
    swap(lake, release, record)
    for batch in rows["batch"][is_removed].unique():
        if kept := record.where(record.rows["batch"] == batch):
            _shrink_batch(release, batch, kept)
        else:
            for table in BATCH_TABLES:
                lake.delete(table, batch)
    return record


def prune(lake: Lake, as_of: date, days: int | None = None) -> int:
    """Remove old versions with the models and rates that only they used, and count the versions.

    Args:
        days: Remove what is older than this, run records too. By default the last `KEPT_NIGHTS`
            stay, and so does everything that an earlier format of the lake held.
    """
    with changing(lake) as release:
        rows = release.record.rows
        if days:
            is_old = rows["as_of"] < pd.Timestamp(as_of - timedelta(days=days))
        else:
            is_old = _before_kept_nights(rows)
        is_removed = is_old & ~is_newest_passing(rows)  # a withdrawn city's too
        if not (is_removed.any() or days):
            return 0
        record = _remove_versions(release, is_removed) if is_removed.any() else release.record

        needed, freed = _keys(record.rows), _keys(rows[is_removed])
        # A file that no version ever named may be a running fit's, or one that the next fit reuses.
        grace = IN_USE if days else timedelta(days=KEPT_NIGHTS)
        for table in [*_OF_MODELS, *_OF_NIGHTS, *(BATCH_TABLES if days else ())]:
            for footer in lake.footers_except(table, needed):
                is_spent = footer.key[0] in freed or _age(footer) > grace
                if is_spent and (days or footer.format_version == FORMAT_VERSION):
                    lake.delete(table, *footer.key)
    if days:
        for table in (RUNS, RECEIPTS):
            for footer in lake.footers(table):
                if _age(footer) > timedelta(days=days):
                    lake.delete(table, *footer.key)
    return int(is_removed.sum())
