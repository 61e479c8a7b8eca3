"""Removing old versions. What is live always stays, with all that its run stored."""

from collections.abc import Collection
from datetime import UTC, date, datetime, timedelta

import pandas as pd

from stayrank.lake import FORMAT_VERSION, Footer, Lake
from stayrank.releases.archive import BATCH_TABLES
from stayrank.releases.changing import changing, swap
from stayrank.releases.migration import MIGRATED
from stayrank.releases.versions import PASSED, Record
from stayrank.schemas import Table, all_tables
from stayrank.schemas.rankings import FORECAST_WEIGHTS, STAY_RATES
from stayrank.schemas.runs import NIGHTS, RECEIPTS, RUNS
from stayrank.schemas.searches import SEARCH_NIGHTS

KEPT_NIGHTS = 14
IN_USE = timedelta(days=1)  # a run that is still going may need what was written this recently
_OF_MODELS = [table for table in all_tables() if table.partition[:1] == ("model_id",)]
_OF_NIGHTS = [FORECAST_WEIGHTS, STAY_RATES, NIGHTS, SEARCH_NIGHTS]
PRUNED = [*BATCH_TABLES, *_OF_MODELS, *_OF_NIGHTS, RUNS, RECEIPTS]


def _needed_batches(record: Record) -> set[str]:
    """List the batches with a version that is live, would be but for a withdrawal, or is held."""
    passed = record.rows[record.rows["verdict"] == PASSED]
    serving = passed.drop_duplicates(["city", "week"])["batch"].unique()
    return {*serving, *(version.batch for version in record.open_holds())}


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


def _unneeded(lake: Lake, table: Table, needed: Collection[str]) -> list[Footer]:
    """List a table's files whose keys are not needed, without opening the others."""
    files = lake.listing(table)
    kept = {name for key in needed for name in files.under(key)}
    return [footer for name in files.names if name not in kept and (footer := files.footer(name))]


def _age(footer: Footer) -> timedelta:
    return datetime.now(UTC) - datetime.fromisoformat(footer.written_at)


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
        batches = {*rows["batch"][is_old].unique()}
        if batches:
            batches -= _needed_batches(release.record)
        if not (batches or days):
            return 0
        record = release.record.changed(without_batches=batches) if batches else release.record
        swap(lake, release, record)

        needed, freed = _keys(record.rows), _keys(rows[rows["batch"].isin([*batches])])
        # A file that no version ever named may be a running fit's, or one that the next fit reuses.
        grace = IN_USE if days else timedelta(days=KEPT_NIGHTS)
        for table in [*BATCH_TABLES, *_OF_MODELS, *_OF_NIGHTS]:
            for footer in _unneeded(lake, table, needed):
                is_ours = footer.format_version == FORMAT_VERSION and table not in BATCH_TABLES
                is_spent = footer.key[0] in freed or _age(footer) > grace
                if footer.key[0] in batches or (is_spent and (days or is_ours)):
                    lake.delete(table, *footer.key)
    for table in (RUNS, RECEIPTS) if days else ():
        for footer in lake.footers(table):
            if _age(footer) > timedelta(days=days or 0):
                lake.delete(table, *footer.key)
    return len(rows) - len(record.rows)
