"""Bringing a lake that an earlier release wrote up to this one's tables."""

from stayrank.lake.fingerprints import fingerprint
from stayrank.lake.tables import Lake
from stayrank.schemas import all_tables

MARK = ".columns"  # a fingerprint of the columns that every file has


def migrate(lake: Lake) -> None:
    """Give older files, as nulls, the columns that their tables have gained.

    stayrank reads a file that lacks a column, but pandas and DuckDB need one set of columns in a
    folder. Rows and footers stay as they are, and a migration that is cut short is run again.
    """
    tables = all_tables()
    mark = fingerprint({table.name: table.names for table in tables}).encode()
    if lake.store.get(MARK) != mark:
        with lake.store.lock(MARK):
            for table in tables:
                lake.add_missing_columns(table)
            lake.store.put(MARK, mark)
