"""Readers of a search log's parts: its lists in any form, and outcomes that are kept apart."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd

from stayrank.config.sources import SearchesSource
from stayrank.schemas import Column
from stayrank.schemas.searches import SEARCHES
from stayrank.sources.cells import blank_missing, by_word
from stayrank.sources.events import (
    OUTCOME_COLUMNS,
    WITH_BOOKING,
    WITH_CLICK,
    event_kind,
    stated_outcomes,
    status_kind,
)
from stayrank.sources.files import File
from stayrank.sources.grid import Sheet
from stayrank.sources.reader import Reader
from stayrank.sources.reading import Reading
from stayrank.sources.selection import Selection
from stayrank.sources.unfolding import with_nested, with_split_lists

_AS_READ: dict[str, dict] = {
    "position": {"minimum": 0},
    "price": {"nullable": True},  # or else total_price
    "clicked": {"kind": "text"},
    "booked": {"kind": "text"},
    "page": {"minimum": 0, "aliases": ("page_number",)},
    "is_sponsored": {"aliases": ("sponsored",)},
    "sorted_by": {"aliases": ("sort", "sort_by")},
}


def _optional(name: str, *aliases: str) -> Column:
    return Column(name, "text", "", nullable=True, aliases=aliases)


LOG_COLUMNS = (
    *(replace(column, **_AS_READ.get(column.name, {})) for column in SEARCHES.columns),
    _optional("event", "event_name", "event_type", "action_name"),
    _optional("clicked_hotel", "hotel_clicked", "clicked_hotel_id"),
    _optional("booked_hotel", "hotel_booked", "booked_hotel_id"),
)
_TIMES = {
    "click": ("clicked_at",),
    "booking": ("booked_at", "booked_on"),
    "cancellation": ("cancelled_at", "cancelled_on"),
}


class _UnfoldingReader(Reader):
    """Gives each item of a row's list a row, and reports it under the number of the file's row."""

    def unfolded(self, sheet: Sheet) -> Sheet:
        """Add the nested fields that the settings name."""
        return with_nested(sheet, [*self.source.columns.values(), *self.source.attributes])

    def typed(self, sheets: Sequence[Sheet], file: File | None) -> Reading:
        """Type sheets whose rows are each of one hotel."""
        return super().read(sheets, file)

    def read(self, sheets: Sequence[Sheet], file: File | None = None) -> Reading:
        sheets = [sheet if sheet.is_hidden else self.unfolded(sheet) for sheet in sheets]
        if all(sheet.cells.index.is_unique for sheet in sheets):
            return self.typed(sheets, file)
        numbers: list[int] = []
        for at, sheet in enumerate(sheets):
            start = len(numbers)
            numbers += [*sheet.cells.index.tolist(), *sheet.malformed]
            middle = start + len(sheet.cells)
            cells = sheet.cells.set_axis(pd.RangeIndex(start, middle))
            malformed = dict(enumerate(sheet.malformed.values(), middle))
            sheets[at] = replace(sheet, cells=cells, malformed=malformed)
        reading, in_file = self.typed(sheets, file), np.array(numbers)
        return replace(
            reading,
            origins=reading.origins.assign(row=in_file[reading.origins["row"]]),
            rejects=reading.rejects.assign(row=in_file[reading.rejects["row"]]),
        )


class ListReader(_UnfoldingReader):
    """Reads `[sources.searches]` itself: rows, lists in one row, or events of several kinds."""

    source: SearchesSource

    @cached_property
    def _of_events(self) -> Reader:
        """A reader that requires no cell, since a click need not repeat its list's."""
        columns = [replace(column, nullable=True) for column in self.selection.columns]
        selection = replace(self.selection, columns=columns)
        return Reader(selection, self.source.time_zone, self._limit)

    def _places(self, sheet: Sheet) -> dict[str, int]:
        found = self.selection.positions(replace(sheet, is_partial=True))
        return {name: places[0] for name, places in found.items() if len(places) == 1}

    def unfolded(self, sheet: Sheet) -> Sheet:
        """Also split lists in one cell. Where no column gives positions, a list's order does."""
        sheet = super().unfolded(sheet)
        places = {n: at for n, at in self._places(sheet).items() if not n.endswith("_hotel")}
        sheet = with_split_lists(sheet, places)
        if "position" in {*places, *self.source.columns} or sheet.cells.index.is_unique:
            return sheet
        cells = sheet.cells.copy(deep=False)
        cells[len(sheet.header)] = (cells.groupby(level=0).cumcount() + 1).astype("str").array
        return replace(sheet, header=[*sheet.header, "position"], cells=cells)

    def _has_events(self, sheet: Sheet) -> bool:
        """Beside `clicked` or `booked`, a column named `event` is as likely a festival's."""
        places = self._places(sheet)
        is_meant = "event" in self.source.columns or places.keys().isdisjoint(OUTCOME_COLUMNS)
        return "event" in places and is_meant

    def typed(self, sheets: Sequence[Sheet], file: File | None) -> Reading:
        has_events = any(map(self._has_events, sheets))
        if has_events:
            sheets = [replace(sheet, is_partial=True) for sheet in sheets]
        if has_events or self.source.outcomes_apart:
            reading = self._of_events.read(sheets, file)
        else:
            reading = super().typed(sheets, file)
        if not has_events and "event" in reading.layout.used:
            reading = reading.without_column("event")
        if len(reading.rejects):
            reading = self._with_lost_outcomes(reading, sheets, has_events)
        return reading

    def _with_lost_outcomes(
        self, reading: Reading, sheets: Sequence[Sheet], has_events: bool
    ) -> Reading:
        """Say in the reasons which of the bad rows had a click or a booking."""
        rejects = reading.rejects.reset_index(drop=True)
        for sheet in sheets:
            lost = rejects["row"][rejects["file"] == sheet.name]
            cells = sheet.cells[sheet.cells.index.isin(lost)]
            if not len(cells):
                continue
            text = self.selection.select(replace(sheet, cells=cells, is_partial=True))[0]
            text = text.astype("str")
            kind = by_word(text["event"], lambda word: event_kind(word, self.source.events), "str")
            ending = pd.Series("", text.index)
            for name, event, words in (
                ("clicked", "click", WITH_CLICK),
                ("booked", "booking", WITH_BOOKING),
            ):
                ending[stated_outcomes(text, name).fillna(True) | (kind == event) & has_events] = (
                    words
                )
            rejects.loc[lost.index, "reason"] += lost.map(ending).fillna("")
        return replace(reading, rejects=rejects)


class OutcomeReader(_UnfoldingReader):
    """Reads a source of clicks, bookings or cancellations as events of the log."""

    def __init__(self, log: SearchesSource, name: str, limit: int | None) -> None:
        self._kind, self._words = name.removesuffix("s"), log.events
        source, times = log.outcome_sources[name], (*_TIMES[self._kind], "timestamp")
        columns = [
            Column("search_id", "id", ""),
            Column("hotel_id", "id", "", nullable=self._kind == "cancellation"),
            Column("offer_id", "id", "", nullable=True),
            Column("happened_at", "time", "", nullable=True, aliases=times),
        ]
        if self._kind == "booking":
            columns += [
                _optional("status", "booking_status"),
                Column("is_cancelled", "flag", "", nullable=True, aliases=("cancelled",)),
                _optional("cancelled_on", "cancelled_at"),
            ]
        stated = "time_zone" in source.model_fields_set
        time_zone = source.time_zone if stated else log.time_zone
        super().__init__(Selection(source, columns, f"sources.searches.{name}"), time_zone, limit)

    def typed(self, sheets: Sequence[Sheet], file: File | None) -> Reading:
        reading = super().typed(sheets, file)
        rows, rejects = reading.rows, reading.rejects
        event = pd.Series(self._kind, rows.index, "str")
        if self._kind == "booking":
            status = blank_missing(rows["status"])
            said = by_word(status, lambda word: status_kind(word, self._words), "str")
            event = said.fillna(status).fillna(event)
            is_over = rows["is_cancelled"] | blank_missing(rows["cancelled_on"]).notna()
            event = event.mask(is_over.fillna(False).astype(bool), "cancellation")
        as_log = {c.name: pd.Series(index=rows.index, dtype=c.dtype) for c in _nullable_columns()}
        as_log |= {name: rows[name] for name in ("search_id", "hotel_id", "offer_id")}
        as_log |= {"searched_at": rows["happened_at"], "event": event}

        is_direct = rejects["reason"] == "no search_id"  # such as a booking by telephone
        reading.counts[f"{self._kind}s belong to no search"] += int(is_direct.sum())
        ending = {"click": WITH_CLICK, "booking": WITH_BOOKING}.get(self._kind, "")
        rejects = rejects[~is_direct].assign(reason=rejects["reason"][~is_direct] + ending)
        layout = replace(reading.layout, used=reading.layout.used | {"event": "event"})
        return replace(reading, rows=pd.DataFrame(as_log), rejects=rejects, layout=layout)


def _nullable_columns() -> list[Column]:
    return [replace(column, nullable=True) for column in LOG_COLUMNS]
