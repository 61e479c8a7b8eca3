"""Clicks, bookings and cancellations: how a log words them, and which list each belongs to."""

import re
from collections.abc import Collection, Mapping
from dataclasses import replace
from datetime import date

import numpy as np
import pandas as pd

from stayrank.config.sources import SearchesSource
from stayrank.identity import id_key
from stayrank.sources import statuses
from stayrank.sources.cells import FLAGS, by_word, is_placeholder
from stayrank.sources.dates import parse_dates
from stayrank.sources.grid import header_key
from stayrank.sources.links import MAX_REUSED
from stayrank.sources.reading import Reading

WITH_BOOKING, WITH_CLICK = ", in a row with a booking", ", in a row with a click"
OUTCOME_COLUMNS = ("clicked", "booked", "clicked_hotel", "booked_hotel")
OUTCOME_TIMES = ("clicked_at", "booked_at")
OUTCOMES = ("click", "booking", "cancellation")
CANCELLED = "bookings were cancelled, and count as clicks only"
CLOCK_SKEW = pd.Timedelta(days=1)  # an outcome may bear only its date, or another zone's time
_JOINED = [
    *("searched_at", "offer_id", "position", "event"),
    *("booked", "booked_at", "cancelled_at", "is_click_assumed"),
]
_THING = "(?:hotel|property|product|item|listing|result|offer|search(?:result)?)?s?"
# Of header keys. They cover the names of GA4, Segment's ecommerce events and UBI.
_WORDS = {
    "list": f"{_THING}(?:impression|shown|list(?:view(?:ed)?|filtered)?)s?|viewitemlist"
    "|search(?:ed|results?(?:viewed|shown|displayed|loaded)?)?",
    "click": f"{_THING}(?:click(?:ed|through|out)?|selected)|selectitem",
    "booking": f"{_THING}(?:book(?:ed|ing)?|purchased?)|(?:order|booking)(?:completed|confirmed)",
    "cancellation": "(?:order|booking)?(?:cancel+(?:ed|ation)?|refund(?:ed)?)",
    "ignore": "viewitem|productviewed|addto(?:cart|wishlist)|productadded|begincheckout"
    "|checkoutstarted|addpaymentinfo|pageview|hover",
}
_NEVER = re.compile(
    r"[0\W]*0(?:e[-+]?\d+)?\W*|(?:0001|1970)-01-01\b.*"
)  # what databases write for no time


def marks_events(names: Collection[str], source: SearchesSource) -> bool:
    """Tell a stream of events. Beside `clicked` or `booked`, `event` is as likely a festival."""
    return "event" in names and ("event" in source.columns or {*names}.isdisjoint(OUTCOME_COLUMNS))


def event_kind(word: str, mapped: Mapping[str, str]) -> str | None:
    """Tell what an event's name, or a booking's status, stands for. None if it is not known."""
    key = header_key(word)
    for theirs, kind in mapped.items():
        if header_key(theirs) == key:
            return kind
    for kind, pattern in _WORDS.items():
        if re.fullmatch(pattern, key):
            return kind
    return None


def status_kind(word: str, mapped: Mapping[str, str]) -> str | None:
    """Tell whether a booking's status leaves it a booking or makes it a cancellation."""
    is_cancelled = statuses.is_cancelled(statuses.standard_status(word, {}), {})
    known = None if is_cancelled is None else "cancellation" if is_cancelled else "booking"
    return event_kind(word, mapped) or known


def happened(cell: str) -> bool | None:
    """Read `clicked` or `booked`. A count, an order's number or status, or a time says yes."""
    word = cell.lower()
    if word in FLAGS:
        return FLAGS[word]
    if is_placeholder(word) or _NEVER.fullmatch(word):
        return False
    if re.fullmatch(r"-[\d.,]+|0[.,]\d+", word):  # a code or a chance, which says neither
        return None
    if re.search(r"\d|^[x✓✔]$", word) or event_kind(word, {}) == "click":
        return True
    return {"booking": True, "cancellation": False}.get(status_kind(word, {}) or "")


def _names_its_hotel(named: pd.Series, hotels: pd.Series) -> np.ndarray:
    """Tell the rows whose hotel is among those in a cell such as `H1` or `H1|H7`."""
    is_named = named.notna().to_numpy() & hotels.notna().to_numpy()
    pairs = zip(named[is_named].tolist(), hotels[is_named].tolist(), strict=True)
    is_named[is_named] = [
        hotel == cell or id_key(hotel) in map(id_key, re.split(r"""[\s|;,\[\]{}'"]+""", cell))
        for cell, hotel in pairs
    ]
    return is_named


def stated_outcomes(rows: pd.DataFrame, name: str) -> pd.Series:
    """Give `clicked` or `booked` from its own column or that which names the hotel.

    It is null where a cell says neither yes nor no.
    """
    said = by_word(rows[name], happened, "boolean").mask(rows[name].isna(), False)
    if rows[f"{name}_hotel"].count():
        said |= _names_its_hotel(rows[f"{name}_hotel"], rows["hotel_id"])
    return said


def stated_clicks(rows: pd.DataFrame) -> pd.Series:
    """Tell the rows that the log itself gives as clicked, and not only as booked."""
    return (rows["clicked"] & ~rows["is_click_assumed"].fillna(False)).astype(bool)


def with_unlisted_choices(reading: Reading, name: str, is_chosen: pd.Series) -> Reading:
    """Count as rejected each choice of a hotel that is not in its list. The list itself stays."""
    rows = reading.rows
    if not (named := rows[f"{name}_hotel"]).count():
        return reading
    is_lost = (
        by_word(named, happened, "boolean").fillna(named.notna()) & ~rows["search_id"].duplicated()
    )
    is_lost &= ~rows["search_id"].isin(rows["search_id"][is_chosen.fillna(True)])
    reason = f"{name}_hotel is not in its list" + (WITH_BOOKING if name == "booked" else WITH_CLICK)
    return replace(reading, rejects=reading.reject(is_lost, reason).rejects)


def stated_times(rows: pd.DataFrame, name: str, time_zone: str) -> pd.Series:
    """Give an outcome's time from its own column, or from a flag's cell that holds one."""
    times = rows[f"{name}_at"]
    words = pd.Series(rows[name].unique() if name in rows else [], dtype="str")
    if len(words := words[words.str.match(r"\d{4}-\d\d-\d\d")]):
        times = times.fillna(parse_dates(rows[name][rows[name].isin(words)], None, time_zone))
    return times.where(times.dt.year > 1970) if times.count() else times


def as_known_before(rows: pd.DataFrame, day: date) -> pd.DataFrame:
    """Give searches the clicks and bookings that they had when a day began, in UTC."""
    if not any(rows[name].count() for name in (*OUTCOME_TIMES, "cancelled_at") if name in rows):
        return rows
    is_later = {
        name: rows[f"{name}_at"] >= pd.Timestamp(day, tz="UTC")
        for name in ("clicked", "booked", "cancelled")
    }
    booked = (rows["booked"] | is_later["cancelled"]) & ~is_later["booked"]
    return rows.assign(clicked=(rows["clicked"] & ~is_later["clicked"]) | booked, booked=booked)


def reject(reading: Reading, bad: pd.Series, reason: str) -> Reading:
    """Reject rows, and say in the reason which of them take a booking or a click along."""
    if not bad.any():
        return reading
    rows = reading.rows
    bad = bad.reindex(rows.index).fillna(False).astype(bool)
    reading = reading.reject(bad & rows["booked"], reason + WITH_BOOKING)
    return reading.reject(bad & rows["clicked"], reason + WITH_CLICK).reject(bad, reason)


def bare_outcomes(rows: pd.DataFrame) -> pd.Series:
    """Tell the clicked rows that lack a position, a price or a time."""
    return rows["clicked"] & (
        rows["position"].isna() | rows["price"].isna() | rows["searched_at"].isna()
    )


def with_lasting_ids(rows: pd.DataFrame) -> pd.Series:
    """Give the ids by which outcomes find lists. One that is used daily holds only for its day."""
    ids, days = rows["search_id"], rows["searched_at"].dt.floor("D")
    uses = days.mask(rows["_seeks"]).groupby(ids).transform("nunique")
    is_reused = uses > MAX_REUSED
    return (
        ids.mask(is_reused, ids + " " + days[is_reused].astype("str")) if is_reused.any() else ids
    )


def _with_hotels(outcomes: pd.DataFrame, shown: pd.DataFrame) -> pd.DataFrame:
    """Give a cancellation that names no hotel those that its search booked."""
    if not outcomes["hotel_id"].hasnans:
        return outcomes
    booked = pd.concat([rows[rows["booked"]] for rows in (shown, outcomes)])
    booked = booked[["search_id", "hotel_id"]].dropna().drop_duplicates()
    is_bare = outcomes["hotel_id"].isna()
    bare = outcomes[is_bare].drop(columns="hotel_id")
    return pd.concat([outcomes[~is_bare], bare.merge(booked, on="search_id")])


def _matches(outcomes: pd.DataFrame, shown: pd.DataFrame) -> pd.DataFrame:
    """Pair each outcome with the row of the last list before it that has its id and hotel."""
    key = ["search_id", "hotel_id"]
    lists = shown[[*key, "offer_id", "searched_at", "position"]].reset_index(names="shown")
    pairs = outcomes.dropna(subset="search_id").merge(lists, on=key, suffixes=("_said", ""))
    wait = pairs["searched_at_said"] - pairs["searched_at"]
    pairs = pairs.assign(
        is_early=wait < pd.Timedelta(0),
        wait=wait.abs(),
        is_other_offer=pairs["offer_id_said"] != pairs["offer_id"],
    )[~(wait < -CLOCK_SKEW)]
    pairs["day"] = pairs["searched_at"].dt.floor("D")
    pairs = pairs.sort_values(
        ["is_other_offer", "is_early", "wait", "day", "position"],
        ascending=[True, True, True, False, True],
    )
    return pairs.drop_duplicates(["outcome", "hotel_id"])


def _cancelled(pairs: pd.DataFrame, shown: pd.DataFrame) -> pd.Series:
    """Give the time, if known, for each row whose booking was cancelled and not made again."""
    stay = ["search_id", "day", "hotel_id"]
    times = pairs[pairs["event"] == "booking"].groupby(stay)["searched_at_said"].agg(["min", "max"])
    ended = pairs[pairs["event"] == "cancellation"].join(times, on=stay)
    at = ended["searched_at_said"]
    ended = ended[~((ended["min"] <= at) & (at < ended["max"]))]
    booked = shown[shown["booked"]].assign(day=lambda rows: rows["searched_at"].dt.floor("D"))
    found = booked[stay].reset_index(names="row").merge(ended, on=stay)
    return found.groupby("row")["cancelled_at"].max()


def _first(pairs: pd.DataFrame, times: pd.Series) -> pd.Series:
    """Give the earliest time of each list row's outcomes. One without a time has its list's."""
    return times.fillna(pairs["searched_at"]).groupby(pairs["shown"]).min()


def join_outcomes(lists: Reading, apart: Reading) -> Reading:
    """Mark in the lists the outcomes that came apart from them, and account for the rest."""
    rows = pd.concat(
        [part.rows[["search_id", "hotel_id", "_seeks", *_JOINED]] for part in (lists, apart)]
    )
    hotels = by_word(rows["hotel_id"], id_key, "str")  # one source may have lost leading zeros
    rows = rows.assign(search_id=with_lasting_ids(rows), hotel_id=hotels)
    shown, outcomes = rows[: len(lists.rows)], rows[len(lists.rows) :].reset_index(names="outcome")
    pairs = _matches(_with_hotels(outcomes, shown), shown)
    bookings = pairs[pairs["booked"]]
    shown = shown.assign(booked=shown["booked"] | shown.index.isin(bookings["shown"]))
    cancelled = _cancelled(pairs, shown)

    rows, is_cancelled = lists.rows, pd.Series(shown.index.isin(cancelled.index), shown.index)
    clicked_at = _first(pairs, pairs["searched_at_said"]).reindex(rows.index)
    booked_at = _first(bookings, bookings["booked_at"].fillna(bookings["searched_at_said"]))
    clicks = pairs[(pairs["event"] == "click") | pairs["is_click_assumed"].eq(False)]
    has_click = stated_clicks(rows) | rows.index.isin(clicks["shown"])
    lists = lists.assign(
        clicked=rows["clicked"] | rows.index.isin(pairs["shown"]),
        booked=(booked := shown["booked"] & ~is_cancelled),
        is_click_assumed=(~has_click).astype("boolean").where(booked),
        clicked_at=rows["clicked_at"].where(rows["clicked"], clicked_at),
        booked_at=rows["booked_at"].fillna(booked_at),
        cancelled_at=rows["cancelled_at"].mask(shown["booked"], cancelled.reindex(rows.index)),
    ).count(is_cancelled, CANCELLED)

    is_joined = pd.Series(apart.rows.index.isin(pairs["outcome"]), apart.rows.index)
    apart = apart.count(is_joined, "clicks, bookings and cancellations were joined to their lists")
    is_idle = ~is_joined & (apart.rows["event"] == "cancellation")
    apart = apart.drop(is_idle, "cancellations belong to no list in the log")
    apart = reject(apart, ~is_joined, "no list before it has its search_id and hotel_id")
    return lists.with_account_of(apart)
