"""Reading users' tables into the lake."""

from collections.abc import Callable

from stayrank.config import Settings, Source
from stayrank.lake import Lake
from stayrank.outcome import Outcome
from stayrank.schemas import Table, all_tables
from stayrank.schemas.sources import REJECTS
from stayrank.sources import Reading
from stayrank.sources.trade import READERS
from stayrank.tasks.stage import Stage, stage
from stayrank.tasks.stage_data import Files, Part


def accept_reading(lake: Lake, reading: Reading, source: Source, name: str) -> Reading:
    """Store the bad rows first, so that they can be looked up when there are too many."""
    lake.write(REJECTS, reading.rejects, name)
    reading.require_enough(source, f"sources.{name}")
    return reading


def reading_outcome(reading: Reading) -> Outcome:
    """Count a source's good and bad rows."""
    good, bad = len(reading.rows), len(reading.rejects)
    tables = {"Rejected rows": reading.rejects.drop(columns="cell", errors="ignore")} if bad else {}
    return Outcome(
        rows_in=good + bad, rows_out=good, rejected=bad, notes=reading.notes, tables=tables
    )


def source_stage(name: str, table: Table, read: Callable[..., Reading]) -> Stage:
    """Declare the stage that brings `[sources.<name>]` into a one-file table.

    Bad rows go to `rejects`, and the table is left as it was if there are too many.
    """

    @stage(
        f"read {name}",
        reads=[Files(f"sources.{name}.path")],
        writes=[table, Part(REJECTS, name)],
        needs_any=[f"sources.{name}"],
        code=[read.__module__],
    )
    def read_source(lake: Lake, settings: Settings) -> Outcome:
        source = getattr(settings.sources, name)
        reading = accept_reading(lake, read(source), source, name)
        lake.write(table, reading.rows)
        return reading_outcome(reading)

    return read_source


SOURCE_STAGES = {
    t.name: source_stage(t.name, t, READERS[t.name]) for t in all_tables() if t.name in READERS
}
