"""A search log as sites export it, made into one row for each offer shown."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from stayrank.config.sources import SearchesSource, attribute_name
from stayrank.errors import InputError
from stayrank.lake import fingerprint
from stayrank.lake.store import Store
from stayrank.schemas.searches import SEARCHES
from stayrank.sources import events, lists, statuses
from stayrank.sources.bookings import with_currency
from stayrank.sources.cells import FLAGS, blank_missing, by_word, is_placeholder
from stayrank.sources.dated import Dated
from stayrank.sources.events import OUTCOME_COLUMNS, reject
from stayrank.sources.grid import header_key
from stayrank.sources.lists import search_numbers
from stayrank.sources.log_readers import LOG_COLUMNS, ListReader, OutcomeReader
from stayrank.sources.reader import Reader
from stayrank.sources.reading import Reading, require_few_rejects
from stayrank.sources.shape import SETTING, judge_log, measure_log
from stayrank.sources.stay_prices import require_price, with_nightly_prices
from stayrank.sources.visitors import hash_visitors, visitor_key

__all__ = ["SEARCHES_SOURCE", "read_new_searches", "search_numbers"]

_SITE_ORDER = re.compile(r"default|recommend|relevan|featured|bestmatch|picks|^(?:0|false|no)$")
_PAID = "(?:sponsored|paid|promoted|ads?|advert(?:isement)?)(?:listing|slot)?"
_ALONE = "clicks or bookings are a search of one row, which is no choice, and join no list"
# What no one expects of searches that are yet to be ordered, even if the settings name it.
_NOT_YET_KNOWN = (
    *(*OUTCOME_COLUMNS, *events.OUTCOME_TIMES, "cancelled_at"),
    *("event", "position", "page", "is_sponsored", "sorted_by", "random_order", "variant"),
    *("searched_at", "visitor_id", "device", "country", "commission"),
)


def _with_event_kinds(reading: Reading, source: SearchesSource) -> Reading:
    """Name each outcome's kind in `event`, leave it empty for a list, and drop other events."""
    rows = reading.rows
    kind = by_word(rows["event"], partial(events.event_kind, mapped=source.events), "str")
    is_unknown = kind.isna() & rows["event"].notna()
    is_placed = rows["search_id"].notna() & rows["hotel_id"].notna()
    if len(unknown := rows["event"][is_unknown & is_placed].value_counts()):
        raise InputError(
            "Some events that name a search and a hotel are not known.",
            f'Under [{SETTING}.events], set each word to "list", "click", "booking", '
            '"cancellation" or "ignore".',
            reading.file,
            ", ".join(repr(w) for w, n in unknown.head(20).items() if statuses.may_be_named(w, n)),
        )
    reading = reading.assign(event=kind.mask(kind == "list"))
    reading = reading.drop(is_unknown | (kind == "ignore"), "rows are events of other kinds")
    is_direct = kind.isin(events.OUTCOMES) & rows["search_id"].isna()
    return reading.drop(is_direct, "clicks, bookings and cancellations belong to no search")


def _with_outcomes(reading: Reading, source: SearchesSource) -> Reading:
    """Make `clicked` and `booked` yes or no, with their times. A booking is a click too."""
    rows, used, event = reading.rows, reading.layout.used, reading.rows["event"]
    said = {name: events.stated_outcomes(rows, name) for name in ("booked", "clicked")}
    at = {n: events.stated_times(rows, n, source.time_zone) for n in (*said, "cancelled")}
    stated = {}
    for name, kind in (("clicked", "click"), ("booked", "booking")):
        has_only_time = at[name].notna() & (name not in used)
        stated[name] = said[name].fillna(True).astype(bool) | (event == kind) | has_only_time
    is_over = at["cancelled"].notna() & (stated["booked"] | at["booked"].notna())
    was_booked = stated["booked"] | is_over
    is_refund = (event == "cancellation") & ~was_booked  # so its own time is not a booking's
    booked_at = at["booked"].where(was_booked)
    booked = was_booked & ~(is_over & event.isna())  # an event is cancelled as it is joined
    reading = reading.assign(
        event=event.mask(is_over & event.notna(), "cancellation"),
        clicked=stated["clicked"] | was_booked,
        booked=booked,
        is_click_assumed=(~stated["clicked"]).astype("boolean").where(booked),
        clicked_at=at["clicked"].where(stated["clicked"], booked_at),
        booked_at=booked_at,
        cancelled_at=at["cancelled"].where(is_over, rows["searched_at"].where(is_refund)),
    ).count(is_over & event.isna(), events.CANCELLED)
    for name, flags in said.items():
        if others := [word for word in rows[name].dropna().unique() if word.lower() not in FLAGS]:
            note = f"values of {name} are a count, an order or a time, and mean yes"
            reading = reading.count(flags & rows[name].isin(others), note)
            reading = reject(reading, flags.isna(), f"{name} is not yes or no")
        reading = events.with_unlisted_choices(reading, name, flags)
    return reading


def _with_stay(reading: Reading, source: SearchesSource) -> Reading:
    """Work out the stay from either of its forms."""
    rows = reading.rows
    if not {"check_in", "lead_days"} & reading.layout.used.keys():
        return reading
    today = rows["searched_at"].dt.tz_convert(source.time_zone).dt.tz_localize(None).dt.normalize()
    lead_days = pd.to_timedelta(rows["lead_days"].astype(float), "D")
    check_in = rows["check_in"].fillna(today + lead_days)
    lead, nights = (check_in - today).dt.days, (rows["check_out"] - check_in).dt.days
    return reading.assign(
        check_in=check_in.astype("M8[us]"),
        lead_days=rows["lead_days"].fillna(lead.where(lead.between(-1, 1_000)).clip(0)),
        nights=rows["nights"].fillna(nights.where(nights.between(1, 730))),
    )


def _with_plain_facts(reading: Reading, source: SearchesSource, key: bytes) -> Reading:
    """Empty the cells that say nothing, and hash visitors' ids."""
    rows, by_site = reading.rows, {*map(header_key, source.site_orders)}

    def said(word: str) -> str | None:
        return None if is_placeholder(word) and word != "NA" else word  # NA is Namibia

    def sort(word: str) -> str | None:
        key = header_key(word)
        return None if is_placeholder(word) or key in by_site or _SITE_ORDER.search(key) else word

    return reading.assign(
        visitor_id=hash_visitors(rows["visitor_id"], key),
        sorted_by=by_word(rows["sorted_by"], sort, "str"),
        **{n: by_word(rows[n], said, "str") for n in ("country", "device")},
        **{n: blank_missing(rows[n]) for n in ("purpose", "variant")},
        **{n: rows[n].where(rows[n] > 0) for n in ("stars", "review_rating", "usual_price")},
    )


def _paid_slots(cells: pd.Series) -> pd.Series:
    """Write a placement, or a campaign's id, as yes or no."""

    def flag(cell: str) -> str:
        is_paid = bool(re.fullmatch(_PAID, header_key(cell))) or events.happened(cell)
        is_free = is_paid is False or header_key(cell) in ("organic", "natural", "regular")
        return "1" if is_paid else "0" if is_free else cell

    return by_word(cells, flag, "str")


def _prepare(reading: Reading, source: SearchesSource, key: bytes) -> Reading:
    """Apply the rules that need only a row, and mark the rows that may have a list elsewhere."""
    if events.marks_events(reading.layout.used, source):
        reading = _with_event_kinds(reading, source)
    else:
        require_price(reading, SETTING)
        reading = reading.without_column("event") if "event" in reading.layout.used else reading
    reading = _with_stay(_with_outcomes(reading, source), source)
    reading = with_nightly_prices(reading, reading.rows["nights"])
    rows = reading.rows
    lacks_hotel = rows["hotel_id"].isna() & (rows["event"] != "cancellation")
    is_empty = lacks_hotel & rows["event"].isna() & rows["price"].isna() & ~rows["clicked"]
    reading = reading.drop(is_empty, "lists have no hotel")
    reading = reject(reading, rows["search_id"].isna(), "no search_id")
    reading = reject(reading, lacks_hotel, "no hotel_id")
    reading = with_currency(_with_plain_facts(reading, source, key), source)
    rows = reading.rows.drop(columns=["clicked_hotel", "booked_hotel"])
    is_alone = lists.all_clicked(rows, search_numbers(rows))
    rows["_seeks"] = rows["event"].notna() | events.bare_outcomes(rows) | is_alone
    return replace(reading, rows=rows)


def _without_incomplete(reading: Reading, required: tuple[str, ...]) -> Reading:
    """Reject the rows of lists that lack what they need. An outcome needs none of it."""
    rows, is_list = reading.rows, reading.rows["event"].isna()
    for name in required:
        reading = reject(reading, is_list & rows[name].isna(), f"no {name}")
    return reject(reading, is_list & (rows["price"] <= 0), "price is not above zero")


def _settle(reading: Reading, source: SearchesSource, is_new: bool) -> Reading:
    """Apply the rules that need a whole search, and join its outcomes to it."""
    reading = reading.assign(**{lists.SEARCH: search_numbers(reading.rows)})
    reading = lists.with_later_outcomes(reading)
    needed = ("city", "price") if is_new else ("searched_at", "city", "position", "price")
    reading = _without_incomplete(lists.with_paid_slots_numbered(reading), needed)
    apart = None
    if reading.rows["event"].count():
        reading, apart = reading.split(reading.rows["event"].notna())
    if not is_new:
        reading = reading.assign(position=reading.rows["position"].astype("int64"))
        reading = lists.with_whole_positions(lists.without_corrected(reading))
    reading = lists.without_repeats(reading)
    if apart:
        reading = events.join_outcomes(reading, apart)
    if not is_new and len(reading.rows):
        reading = lists.without_bad_positions(reading)
        if source.max_position:
            is_below = reading.rows["position"] > source.max_position
            reading = reading.drop(is_below, "rows are below max_position")
        search = reading.rows[lists.SEARCH].to_numpy()
        is_alone = reading.rows["clicked"] & (np.bincount(search)[search] == 1)
        reading = reading.count(is_alone, _ALONE)
    return lists.without_bad_prices(reading)


@dataclass(frozen=True)
class _SearchLog(Dated):
    """A log of searches, or with `is_new` searches that are yet to be ordered."""

    is_new: bool = False

    def adapted(self, source: Any, store: Store | None) -> Dated:
        key = visitor_key(store)
        prepare, settle = partial(_prepare, key=key), partial(_settle, is_new=self.is_new)
        return replace(self, prepare=prepare, settle=settle, salt=fingerprint(key.hex()))

    def readers(
        self, source: Any, homes: Mapping[str, str], limit: int | None = None
    ) -> dict[str, Reader]:
        selection = self.selection(source, homes)
        if self.is_new:
            optional = [column.name for column in self.columns if column.nullable]
            attributes = map(attribute_name, source.attributes)
            selection = replace(selection, may_lack=[*optional, *attributes])
        outcomes = {name: OutcomeReader(source, name, limit) for name in source.outcome_sources}
        return {"": ListReader(selection, source.time_zone, limit), **outcomes}


SEARCHES_SOURCE = _SearchLog(
    SEARCHES,
    LOG_COLUMNS,
    identity=("search_id",),
    usual="searched_at",
    takes_city=True,
    rewrite={"is_sponsored": _paid_slots},
    measure=measure_log,
    judge=judge_log,
    parts=("clicks", "bookings", "cancellations"),
)
_NEW_SEARCHES = _SearchLog(
    SEARCHES,
    [replace(c, nullable=c.nullable or c.name in ("searched_at", "position")) for c in LOG_COLUMNS],
    is_new=True,
)


def read_new_searches(given: Path | pd.DataFrame, source: SearchesSource | None) -> Reading:
    """Read searches that are to be ordered, by the columns and rules of the settings' `source`.

    They need no time, position or outcome. The notes name every row that was left out.
    """
    frame, path = (given, "the frame") if isinstance(given, pd.DataFrame) else (None, str(given))
    origin = {"path": path, "query": None, "url_env": None}
    origin |= dict.fromkeys(SEARCHES_SOURCE.parts)
    source = (source or SearchesSource(path=path)).model_copy(update=origin)
    reading = _NEW_SEARCHES.read(source, frame)
    if not len(reading.rows):
        require_few_rejects(reading.rejects, 0, source, SETTING)
    notes = [
        f"Left out {len(rows):,} rows, such as row {rows.min()}: {reason}."
        for reason, rows in reading.rejects.groupby("reason")["row"]
    ]
    named = {ours: theirs for ours, theirs in source.columns.items() if theirs}
    named |= {attribute_name(header): header for header in source.attributes}
    read = {*reading.layout.used.values()}
    absent = [name for name in named if name not in reading.layout.used and named[name] not in read]
    if missed := [repr(named[name]) for name in absent if name not in _NOT_YET_KNOWN]:
        notes.append(f"These searches lack {', '.join(missed)}, and are scored without.")
    unread = [name for name in absent if name not in SEARCHES.names and name in reading.rows]
    return replace(reading, rows=reading.rows.drop(columns=unread), notes=[*notes, *reading.notes])
