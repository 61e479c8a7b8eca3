"""Readers of a search log's parts: its lists in any form, and outcomes that are kept apart."""

from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from stayrank.config.sources import SearchesSource
from stayrank.schemas import Column
from stayrank.schemas.searches import CLICK_ASSUMED, SEARCHES
from stayrank.sources import events
from stayrank.sources.cells import blank_missing, by_word
from stayrank.sources.files import File
from stayrank.sources.grid import NUMBERED, Sheet, blank
from stayrank.sources.reader import Reader
from stayrank.sources.reading import Reading
from stayrank.sources.selection import Selection
from stayrank.sources.unfolding import with_alternatives, with_split_lists

_AS_READ: dict[str, dict] = {
    "position": {"minimum": 0},
    "price": {"nullable": True},  # or else total_price
    "clicked": {"kind": "text"},
    "booked": {"kind": "text"},
    "booked_at": {"aliases": ("booked_on",)},
    "cancelled_at": {"aliases": ("cancelled_on", "canceled_at"), "lenient": False},
    "page": {"minimum": 0, "aliases": ("page_number",)},
    "is_sponsored": {"aliases": ("sponsored",)},
    "sorted_by": {"aliases": ("sort", "sort_by")},
}


def _optional(name: str, *aliases: str) -> Column:
    return Column(name, "text", "", nullable=True, aliases=aliases)


LOG_COLUMNS = (
    *(replace(c, **_AS_READ.get(c.name, {})) for c in SEARCHES.columns if c != CLICK_ASSUMED),
    _optional("event", "event_name", "event_type", "action_name"),
    _optional("clicked_hotel", "hotel_clicked", "clicked_hotel_id"),
    _optional("booked_hotel", "hotel_booked", "booked_hotel_id"),
)
# Any cell may be empty at first, since a click need not repeat its list's.
_NULLABLE = {column.name: replace(column, nullable=True) for column in LOG_COLUMNS}
_TIME_OF = {"click": "clicked_at", "booking": "booked_at", "cancellation": "cancelled_at"}


class ListReader(Reader):
    """Reads `[sources.searches]` itself: rows, lists in one row, or events of several kinds."""

    source: SearchesSource

    def __init__(self, selection: Selection, time_zone: str, limit: int | None) -> None:
        super().__init__(selection, time_zone, limit)
        self.columns = list(_NULLABLE.values())
        self.keys = {*selection.keys, *(key + NUMBERED for key in selection.keys)}

    def _places(self, sheet: Sheet) -> dict[str, int]:
        found = self.selection.positions(replace(sheet, is_partial=True))
        return {name: places[0] for name, places in found.items() if len(places) == 1}

    def unfolded(self, sheet: Sheet) -> Sheet:
        """Also unfold lists in cells or columns. Without positions, a list's order gives them."""
        sheet = super().unfolded(sheet)
        if self._places(sheet).keys().isdisjoint(["price", "total_price"]):
            sheet = with_alternatives(sheet, self.selection.keys, self._places)
        places = self._places(sheet)
        sheet = with_split_lists(sheet, {n: at for n, at in places.items() if "_hotel" not in n})
        if events.marks_events(places, self.source):
            sheet = replace(sheet, is_partial=True)
        is_flat = len(sheet.cells) > 0 and sheet.cells.index.is_unique
        if is_flat or "position" in {*places, *self.source.columns}:
            return sheet
        return sheet.with_column("position", sheet.cells.groupby(level=0).cumcount() + 1)

    def losses(self, rows: pd.DataFrame) -> pd.Series:
        kind = by_word(rows["event"], lambda w: events.event_kind(w, self.source.events), "str")
        clicked = events.stated_outcomes(rows, "clicked").fillna(True) | (kind == "click")
        booked = events.stated_outcomes(rows, "booked").fillna(True) | (kind == "booking")
        losses = pd.Series("", rows.index, "str")
        return losses.mask(clicked, events.WITH_CLICK).mask(booked, events.WITH_BOOKING)


class OutcomeReader(Reader):
    """Reads a source of clicks, bookings or cancellations as events of the log."""

    def __init__(self, log: SearchesSource, name: str, limit: int | None) -> None:
        self._kind, self._words = name.removesuffix("s"), log.events
        source, time = log.outcome_sources[name], _NULLABLE[_TIME_OF[self._kind]]
        times = (time.name, *time.aliases, "timestamp")
        columns = [
            Column("search_id", "id", ""),
            Column("hotel_id", "id", "", nullable=self._kind == "cancellation"),
            _NULLABLE["offer_id"],
            Column("happened_at", "time", "", nullable=True, aliases=times),
        ]
        if self._kind == "booking":
            columns += [
                _optional("status", "booking_status"),
                Column("is_cancelled", "flag", "", nullable=True, aliases=("cancelled",)),
                _NULLABLE["cancelled_at"],
            ]
        stated = "time_zone" in source.model_fields_set
        time_zone = source.time_zone if stated else log.time_zone
        super().__init__(Selection(source, columns, f"sources.searches.{name}"), time_zone, limit)
        self.columns = [_NULLABLE["search_id"], *columns[1:]]  # as of a booking by telephone

    def losses(self, rows: pd.DataFrame) -> pd.Series:
        ending = {"click": events.WITH_CLICK, "booking": events.WITH_BOOKING}.get(self._kind, "")
        return pd.Series(ending, rows.index, "str")

    def read(self, sheets: Sequence[Sheet], file: File | None = None) -> Reading:
        reading = super().read(sheets, file)
        rows = reading.rows.rename(columns={"happened_at": "searched_at"})
        rows["event"] = pd.Series(self._kind, rows.index, "str")
        if self._kind == "booking":
            status = blank_missing(rows["status"])
            said = by_word(status, lambda word: events.status_kind(word, self._words), "str")
            event = said.fillna(status).fillna(rows["event"])
            rows["event"] = event.mask(rows["is_cancelled"].fillna(False), "cancellation")
            rows["booked"] = pd.Series("yes", rows.index, "str")
        as_log = {n: rows.get(n, blank(rows.index, c.dtype)) for n, c in _NULLABLE.items()}
        layout = replace(reading.layout, used=reading.layout.used | {"event": "event"})
        return replace(reading, rows=pd.DataFrame(as_log), layout=layout)
