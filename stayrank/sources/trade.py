"""The ranking's sources: bookings, hotels, rates, costs and market sizes."""

import json
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import pandas as pd

from stayrank.config.sources import BookingsSource, Source
from stayrank.errors import InputError, SettingsError
from stayrank.schemas.sources import BOOKINGS, COSTS, HOTELS, MARKET_SIZES, RATES
from stayrank.sources.cells import blank_missing
from stayrank.sources.reader import Reading, read_table
from stayrank.weeks import week_named

_CANCELLED = r"(?i)cancel+(?:ed|ation)?\b"
MAX_ROOMS = 10_000
MAX_DAYS_FROM_USUAL = 15 * 365


def _reject_bad_prices(reading: Reading) -> Reading:
    reading = reading.reject(reading.rows["price"] < 0, "negative price")
    return reading.reject(reading.rows["price"] == 0, "zero price")


def _drop_repeats(reading: Reading, repeated: pd.Series, what: str) -> Reading:
    """Overlapping exports are normal, so a repeat is counted but is not a bad row."""
    if not repeated.any():
        return reading
    note = f"{repeated.sum():,} rows repeat {what}; the last of each was used."
    rows, origins = reading.rows[~repeated], reading.origins[~repeated]
    return Reading(rows, origins, reading.rejects, [*reading.notes, note])


def read_bookings(source: BookingsSource) -> Reading:
    reading = _reject_bad_prices(read_table(source, BOOKINGS.columns, "sources.bookings"))
    rows = reading.rows
    reading = reading.assign(
        check_out=rows["check_out"].fillna(rows["check_in"] + pd.Timedelta(days=1)),
        booked_on=rows["booked_on"].fillna(rows["check_in"]),
        rooms=rows["rooms"].fillna(1),
    )
    rows = reading.rows
    cancelled = rows["is_cancelled"].fillna(False) | rows["status"].str.match(_CANCELLED, na=False)
    never_stood = rows["booked_on"].where(cancelled.astype(bool))
    reading = reading.assign(cancelled_on=rows["cancelled_on"].fillna(never_stood))
    nights = (rows["check_out"] - rows["check_in"]).dt.days
    for bad, reason in (
        (nights < 0, "check-out before check-in"),
        (nights == 0, "check-out on the day of check-in"),
        (nights > source.max_nights, f"stay over {source.max_nights} nights (max_nights)"),
        (rows["rooms"] > MAX_ROOMS, f"over {MAX_ROOMS:,} rooms"),
        (rows["booked_on"] > rows["check_out"], "booked after check-out"),
        (
            (rows["check_in"] - rows["check_in"].median()).dt.days.abs() > MAX_DAYS_FROM_USUAL,
            "check-in more than 15 years from the other bookings",
        ),
    ):
        reading = reading.reject(bad, reason)
    rows = reading.rows
    if not rows["booking_id"].count():
        return reading
    # Hotels number their own bookings, and some exports give each night of a stay a row.
    same = ["booking_id", "city", "hotel_id"]
    newest = reading.origins["file"].cat.codes.groupby([rows[c] for c in same]).transform("max")
    superseded = reading.origins["file"].cat.codes < newest
    repeated = superseded | rows.duplicated([*same, "check_in"], keep="last")
    return _drop_repeats(reading, repeated & rows["booking_id"].notna(), "a booking id")


def count_amenities(text: str) -> float:
    """A count as given, or the length of a list: JSON, or separated by commas or the like."""
    if re.fullmatch(r"\d+(?:[.,]0+)?", text):
        return float(text.replace(",", "."))
    items = re.split(r"[,;|\n]", text.strip("[]{}"))
    with suppress(ValueError, RecursionError):
        items = list(json.loads(text)) if text[0] == "[" else items
    return float(len({str(item).strip(" '\"").casefold() for item in items} - {""}))


def read_hotels(source: Source) -> Reading:
    columns = [
        replace(c, kind="text", minimum=None) if c.name == "amenities" else c
        for c in HOTELS.columns
    ]
    reading = read_table(source, columns, "sources.hotels", keep_others=True)
    rows = reading.rows
    reading = reading.assign(
        amenities=blank_missing(rows["amenities"]).map(count_amenities, na_action="ignore"),
        price=rows["price"].where(rows["price"] > 0),
    )
    return _drop_repeats(reading, rows.duplicated(["city", "hotel_id"], keep="last"), "a hotel")


def read_rates(source: Source) -> Reading:
    return _reject_bad_prices(read_table(source, RATES.columns, "sources.rates"))


def read_costs(source: Source) -> Reading:
    reading = read_table(source, COSTS.columns, "sources.costs")
    for name in reading.rows.select_dtypes("str").columns.difference(COSTS.names):
        raise InputError(f"{name} is not numeric.", "Take it out of sources.costs.attributes.")
    return reading


def _week_or_none(text: str) -> str | None:
    with suppress(SettingsError):
        return week_named(text)
    return None


def read_market_sizes(source: Source) -> Reading:
    reading = read_table(source, MARKET_SIZES.columns, "sources.market_sizes")
    given = reading.rows["week"]
    weeks = given.map(_week_or_none, na_action="ignore").astype("str")
    reading = reading.assign(week=weeks)
    reading = reading.reject(given.notna() & weeks.isna(), "week is not like 2016-W45")
    reading = reading.reject(reading.rows["size"] <= 0, "size is not positive")
    repeated = reading.rows.duplicated(["city", "week"], keep="last")
    return _drop_repeats(reading, repeated, "a market")


READERS: dict[str, Callable[..., Reading]] = {
    BOOKINGS.name: read_bookings,
    HOTELS.name: read_hotels,
    RATES.name: read_rates,
    COSTS.name: read_costs,
    MARKET_SIZES.name: read_market_sizes,
}
