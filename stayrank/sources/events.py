"""Clicks, bookings and cancellations: how a log words them, and which list each belongs to."""

import re
from collections.abc import Mapping

import numpy as np
import pandas as pd

from stayrank.identity import id_key
from stayrank.sources import statuses
from stayrank.sources.cells import FLAGS, PLACEHOLDERS, by_word
from stayrank.sources.grid import header_key
from stayrank.sources.reading import Reading

WITH_BOOKING, WITH_CLICK = ", in a row with a booking", ", in a row with a click"
OUTCOME_COLUMNS = ("clicked", "booked", "clicked_hotel", "booked_hotel")
OUTCOMES = ("click", "booking", "cancellation")
CLOCK_SKEW = pd.Timedelta(days=1)  # an outcome may bear only its date, or another zone's time
_JOINED = ["search_id", "hotel_id", "offer_id", "searched_at", "position", "event", "booked"]
_THING = "(?:hotel|property|product|item|listing|result|offer|search(?:result)?)?s?"
# Of header keys. They cover the names of GA4, Segment's ecommerce events and UBI.
_WORDS = {
    "list": f"{_THING}(?:impression|shown|list(?:view(?:ed)?|filtered)?)s?|viewitemlist"
    "|search(?:ed|results?)?",
    "click": f"{_THING}(?:click(?:ed|through|out)?|selected)|selectitem",
    "booking": f"{_THING}(?:book(?:ed|ing)?|purchased?)|(?:order|booking)(?:completed|confirmed)",
    "cancellation": "(?:order|booking)?(?:cancel+(?:ed|ation)?|refund(?:ed)?)",
    "ignore": "viewitem|productviewed|addto(?:cart|wishlist)|productadded|begincheckout"
    "|checkoutstarted|addpaymentinfo|pageview|hover",
}
_NEVER = re.compile(r"[0\W]+|(?:0001|1970)-01-01\b.*")  # what databases write for no time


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
    """Read `clicked` or `booked`. A count, an order's number or a time says yes."""
    word = cell.lower()
    if word in FLAGS:
        return FLAGS[word]
    if word in PLACEHOLDERS or _NEVER.fullmatch(word):
        return False
    if re.fullmatch(r"-[\d.,]+|0[.,]\d+", word):  # a code or a chance, which says neither
        return None
    return True if re.search(r"\d", word) else None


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


def reject(reading: Reading, bad: pd.Series, reason: str) -> Reading:
    """Reject rows, and say in the reason which of them take a booking or a click along."""
    if not bad.any():
        return reading
    rows = reading.rows
    bad = bad.reindex(rows.index).fillna(False).astype(bool)
    reading = reading.reject(bad & rows["booked"], reason + WITH_BOOKING)
    return reading.reject(bad & rows["clicked"], reason + WITH_CLICK).reject(bad, reason)


def lone_outcomes(rows: pd.DataFrame) -> pd.Series:
    """Tell the rows that are an outcome and no list: all rows of their id and time are chosen."""
    is_lone = rows["clicked"].groupby([rows["search_id"], rows["searched_at"]]).transform("all")
    first = rows.groupby(["search_id", "hotel_id"])["searched_at"].transform("min")
    has_no_list = rows["clicked"].groupby(rows["search_id"]).transform("all")
    return is_lone.fillna(False).astype(bool) & ((rows["searched_at"] > first) | has_no_list)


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
    columns = ["search_id", "hotel_id", "offer_id", "searched_at"]
    lists = shown[[*columns, "position"]].rename_axis("shown").reset_index()
    pairs = outcomes[[*columns, "event", "outcome"]].merge(
        lists, on=["search_id", "hotel_id"], suffixes=("_said", "")
    )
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


def _cancelled(pairs: pd.DataFrame, shown: pd.DataFrame) -> pd.Index:
    """Find the rows whose booking was cancelled, and not made again afterwards."""
    if not (pairs["event"] == "cancellation").any():
        return shown.index[:0]
    stay = ["search_id", "day", "hotel_id"]
    times = pairs[pairs["event"] == "booking"].groupby(stay)["searched_at_said"].agg(["min", "max"])
    ended = pairs[pairs["event"] == "cancellation"].join(times, on=stay)
    at = ended["searched_at_said"]
    ended = ended[~((ended["min"] <= at) & (at < ended["max"]))]
    booked = shown[shown["booked"]]
    booked = booked.assign(day=booked["searched_at"].dt.floor("D"))
    return booked.index[
        pd.MultiIndex.from_frame(booked[stay]).isin(pd.MultiIndex.from_frame(ended[stay]))
    ]


def join_outcomes(lists: Reading, apart: Reading) -> Reading:
    """Mark in the lists the outcomes that came apart from them, and account for the rest."""
    # One source may have lost the leading zeros of its hotels' ids.
    shown, outcomes = (
        rows[_JOINED].assign(hotel_id=by_word(rows["hotel_id"], id_key, "str"))
        for rows in (lists.rows, apart.rows)
    )
    outcomes = _with_hotels(outcomes.assign(outcome=outcomes.index), shown)
    pairs = _matches(outcomes, shown)
    bookings = pairs["shown"][pairs["event"] == "booking"]
    shown["booked"] |= shown.index.isin(bookings)
    is_cancelled = pd.Series(shown.index.isin(_cancelled(pairs, shown)), shown.index)
    lists = lists.assign(
        clicked=lists.rows["clicked"] | shown.index.isin(pairs["shown"]),
        booked=shown["booked"] & ~is_cancelled,
    )
    lists = lists.count(is_cancelled, "bookings were cancelled, and count as clicks only")

    is_joined = pd.Series(apart.rows.index.isin(pairs["outcome"]), apart.rows.index)
    apart = apart.count(is_joined, "clicks, bookings and cancellations were joined to their lists")
    is_idle = ~is_joined & (apart.rows["event"] == "cancellation")
    apart = apart.drop(is_idle, "cancellations belong to no list in the log")
    apart = reject(apart, ~is_joined, "no list before it has its search_id and hotel_id")
    return lists.with_account_of(apart)
