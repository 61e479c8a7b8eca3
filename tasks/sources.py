"""Reading users' tables into the lake."""

from collections.abc import Callable
from typing import TypeVar

from stayrank.config import Settings, Source
from stayrank.lake import Lake
from stayrank.outcome import Outcome
from stayrank.publishing.inputs import source_fingerprint
from stayrank.schemas import Table, all_tables
from stayrank.schemas.sources import REJECTS
from stayrank.sources import Reading
from stayrank.sources.trade import READERS
from stayrank.tasks.stage import stage

S = TypeVar("S", bound=Source)


def accept_reading(lake: Lake, reading: Reading, source: Source, name: str, made: str) -> Reading:
    """Store the bad rows first, so that they can be looked up when there are too many."""
    lake.write(REJECTS, reading.rejects, name, fingerprint=made)
    reading.require_enough(source, f"sources.{name}")
    return reading


def ingest(
    lake: Lake, name: str, source: S | None, table: Table, read: Callable[[S], Reading]
) -> Outcome:
    """Bring `[sources.<name>]` into a one-file table, and its bad rows into `rejects`.

    The table is left as it was if too many rows are bad, and removed if it has no source.
    """
    title = f"read {name}"
    if source is None:
        lake.delete(table)
        lake.delete(REJECTS, name)
        return Outcome(title, "skipped")
    made = source_fingerprint(name, source)
    stored, rejects = lake.footer(table), lake.footer(REJECTS, name)
    if stored and rejects and stored.fingerprint == rejects.fingerprint == made:
        return Outcome(title, "unchanged", stored.rows + rejects.rows, stored.rows, rejects.rows)
    reading = accept_reading(lake, read(source), source, name, made)
    lake.write(table, reading.rows, fingerprint=made)
    good, bad = len(reading.rows), len(reading.rejects)
    tables = {"Rejected rows": reading.rejects} if bad else {}
    return Outcome(title, "done", good + bad, good, bad, reading.notes, tables)


@stage("read {name}")
def read_source(settings: Settings, name: str) -> Outcome:
    table = next(table for table in all_tables() if table.name == name)
    return ingest(Lake(settings.lake), name, getattr(settings.sources, name), table, READERS[name])
