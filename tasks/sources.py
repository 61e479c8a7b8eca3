"""Reading users' tables into the lake."""

import uuid
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import date

import pandas as pd

from stayrank.checks.screening import Screen
from stayrank.config import Settings, Source
from stayrank.lake import Lake, code_digest, fingerprint
from stayrank.markets.versions import note_changes
from stayrank.outcome import Outcome
from stayrank.schemas import Table
from stayrank.schemas.checks import HOTEL_CITIES, SET_ASIDE
from stayrank.schemas.sources import (
    COSTS,
    EXCHANGE_RATES,
    HOTEL_CHANGES,
    HOTELS,
    MARKET_SIZES,
    REJECTS,
)
from stayrank.sources import Reading, trade
from stayrank.sources.bookings import BOOKINGS_SOURCE
from stayrank.sources.dated import Dated
from stayrank.sources.increments import update_table
from stayrank.sources.listing import list_files
from stayrank.sources.pieces import FOLDER
from stayrank.sources.reading import layout_notes
from stayrank.sources.searches import SEARCHES_SOURCE
from stayrank.tasks.stage import Stage, stage
from stayrank.tasks.stage_data import Files, Folder, Given, Part, setting_at

# By source, as their modules are imported. `stayrank check` runs them.
TABLE_STAGES: dict[str, tuple[Table, Stage]] = {}


@dataclass(frozen=True)
class SourceRows(Files):
    """A source's files, here or on S3, or its query. No file is opened to tell its version."""

    def version(self, lake: Lake, settings: Settings, given: Given) -> object:
        if not (source := setting_at(settings, self.name)):
            return None
        if source.query:  # only asking the database shows whether it has changed
            return uuid.uuid4().hex
        return fingerprint([(f.name, f.stamp) for f in list_files(source.path, self.name)])


def accept_reading(lake: Lake, reading: Reading, source: Source, name: str) -> Reading:
    """Store the bad rows first, so that they can be looked up when there are too many."""
    lake.write(REJECTS, reading.rejects, name, unless_same=True)
    reading.require_enough(source, f"sources.{name}")
    return reading


def _outcome(good: int, rejects: pd.DataFrame, notes: list[str], used: Iterable[str]) -> Outcome:
    """The outcome's key lists the columns that the source has."""
    bad = len(rejects)
    tables = {"Rejected rows": rejects[["file", "row", "reason"]]} if bad else {}
    return Outcome(
        rows_in=good + bad,
        rows_out=good,
        rejected=bad,
        notes=notes,
        tables=tables,
        key=", ".join(used),
    )


def reading_outcome(reading: Reading) -> Outcome:
    """Count a source's good and bad rows, and say which of its columns were read."""
    notes = [*layout_notes(reading.layout), *reading.summed_up().notes]
    return _outcome(len(reading.rows), reading.rejects, notes, reading.layout.used)


def source_stage(name: str, table: Table, read: Callable[..., Reading]) -> Stage:
    """Declare the stage that brings `[sources.<name>]` into a one-file table.

    Bad rows go to `rejects`, and the table is left as it was if there are too many.
    """

    @stage(
        f"read {name}",
        reads=[SourceRows(f"sources.{name}.path")],
        writes=[table, Part(REJECTS, name)],
        settings=[f"sources.{name}"],
        needs_any=[f"sources.{name}"],
        code=[read.__module__],
    )
    def read_source(lake: Lake, settings: Settings) -> Outcome:
        source = getattr(settings.sources, name)
        reading = accept_reading(lake, read(source), source, name)
        lake.write(table, reading.rows, unless_same=True)
        return reading_outcome(reading)

    TABLE_STAGES[name] = table, read_source
    return read_source


def dated_stage(dated: Dated) -> Stage:
    """Declare the stage that keeps a table stored by date in step with its source.

    A night reads only what changed and writes only those periods; see `sources.increments`.
    """
    name = dated.table.name
    code = ["stayrank.sources.increments", type(dated).__module__, dated.prepare.__module__]
    parts = [dated.setting, *(f"{dated.setting}.{part}" for part in dated.parts)]

    @stage(
        f"read {name}",
        reads=[
            *(SourceRows(f"{part}.path") for part in parts),
            *([HOTELS] if dated.takes_city else []),
        ],
        writes=[Part(dated.table, *dated.under), Part(REJECTS, name), Folder(f"{FOLDER}/{name}")],
        settings=[f"sources.{name}"],
        needs_any=[f"sources.{name}"],
        code=code,
        spreads=True,
    )
    def read_source(lake: Lake, settings: Settings) -> Outcome:
        hotels = lake.read(HOTELS, columns=["city", "hotel_id"]) if dated.takes_city else None
        source = getattr(settings.sources, name)
        update = update_table(lake, dated, source, code_digest(*code), hotels)
        notes = update.notes
        if update.rows_read < update.rows:
            notes = [f"{update.rows_read:,} new or changed rows were read.", *notes]
        return _outcome(update.rows, update.rejects, notes, update.used)

    TABLE_STAGES[name] = dated.table, read_source
    return read_source


# Hotels come first, since bookings may take their city from them.
SOURCE_STAGES = {
    "hotels": source_stage("hotels", HOTELS, trade.read_hotels),
    "bookings": dated_stage(BOOKINGS_SOURCE),
    "searches": dated_stage(SEARCHES_SOURCE),
    "rates": dated_stage(trade.RATES_SOURCE),
    "costs": source_stage("costs", COSTS, trade.read_costs),
    "market_sizes": source_stage("market_sizes", MARKET_SIZES, trade.read_market_sizes),
    "exchange_rates": source_stage("exchange_rates", EXCHANGE_RATES, trade.read_exchange_rates),
}


@stage(
    "date hotel changes",
    reads=[HOTELS, SET_ASIDE, HOTEL_CITIES],
    writes=[HOTEL_CHANGES],
    context=["seen_on", HOTEL_CITIES.name],
    needs_any=[HOTELS],
)
def date_hotel_changes(lake: Lake, seen_on: date) -> Outcome:
    """Record what has changed in the hotels source, so that a backfill uses its own day's."""
    hotels = Screen.of(lake.read(SET_ASIDE), lake.read(HOTEL_CITIES))(HOTELS, lake.read(HOTELS))
    changes, changed = note_changes(lake.read(HOTEL_CHANGES), hotels, seen_on)
    lake.write(HOTEL_CHANGES, changes, unless_same=True)
    notes = [f"{changed:,} hotels have new values, which hold from {seen_on}."] if changed else []
    return Outcome(rows_in=len(hotels), rows_out=len(changes), notes=notes)
