"""Bookings as exports hold them: totals, cancellations, no-shows and amendments."""

from dataclasses import replace

import pandas as pd

from stayrank.config.sources import BookingsSource, PricedSource
from stayrank.errors import InputError
from stayrank.schemas import Column
from stayrank.schemas.common import MONEY
from stayrank.schemas.sources import BOOKINGS
from stayrank.sources import statuses
from stayrank.sources.cells import blank_missing, by_word, is_placeholder
from stayrank.sources.dated import Dated, Measures, Summary
from stayrank.sources.numbers import resolve_currencies
from stayrank.sources.reading import Reading
from stayrank.sources.stay_prices import (
    measure_stays,
    require_nightly_prices,
    require_price,
    with_nightly_prices,
)

MAX_ROOMS = 10_000
# Hotels number their own bookings, and some exports give each night of a stay a row.
_SAME = ["booking_id", "city", "hotel_id"]
_NIGHTS = ("length_of_stay", "number_of_nights", "num_nights", "duration_nights", "los")
_COLUMNS = (
    *(replace(c, kind="text") if c.name == "is_cancelled" else c for c in BOOKINGS.columns),
    Column("nights", "integer", "", nullable=True, lenient=True, aliases=_NIGHTS),
    Column(
        "total_price", "number", "", MONEY, nullable=True, lenient=True, aliases=("stay_total",)
    ),
)


def with_currency(reading: Reading, source: PricedSource) -> Reading:
    """Write each row's currency as its code, and take the source's for a row that has none."""
    given = reading.rows["currency"]
    if not (source.currency or given.count()):
        return reading
    default = [source.currency] if source.currency else []
    stated = [c for c in given.dropna().unique() if not is_placeholder(c)]
    codes = {written: resolve_currencies([written, *default])[written] for written in stated}
    currency = by_word(given, codes, "str")
    currency = currency.fillna(source.currency) if source.currency else currency
    is_odd = [code for code in codes.values() if len(code) > 3 or any(map(str.isdigit, code))]
    reading = reading.assign(currency=currency)
    return reading.reject(currency.isin(is_odd), "currency is not a code such as EUR")


def _with_cancellations(reading: Reading, source: BookingsSource) -> Reading:
    rows, mapped = reading.rows, source.statuses
    if not (rows["status"].count() or rows["is_cancelled"].count()):
        return reading.assign(is_cancelled=pd.Series(index=rows.index, dtype="boolean"))
    status = blank_missing(rows["status"])
    status = by_word(status, lambda word: statuses.standard_status(word, mapped), "str")
    meant = by_word(status, lambda word: statuses.is_cancelled(word, mapped), "boolean")
    unknown = status[meant.isna()].value_counts().items()
    if named := [repr(word) for word, count in unknown if statuses.may_be_named(word, count)]:
        raise InputError(
            "Some status words are not known.",
            'Under [sources.bookings.statuses], set each word to "stands" or "cancelled".',
            reading.file,
            ", ".join(named[:20]),
        )
    marked = blank_missing(rows["is_cancelled"])
    flag = by_word(marked, lambda word: statuses.is_flagged(word, mapped), "boolean")
    never_stood = rows["booked_on"].where((flag | meant).fillna(False).astype(bool))
    reading = reading.assign(
        status=status, is_cancelled=flag, cancelled_on=rows["cancelled_on"].fillna(never_stood)
    )
    reason = "status is not a known word; map it under [sources.bookings.statuses]"
    reading = reading.reject(status.notna() & meant.isna(), reason)
    return reading.reject(marked.notna() & flag.isna(), "is_cancelled is not yes or no")


def _prepare(reading: Reading, source: BookingsSource) -> Reading:
    """Fill in what a booking leaves to be worked out, and reject what cannot be one."""
    require_price(reading, "sources.bookings")
    rows, used = reading.rows, reading.layout.used
    stated = rows["nights"].clip(-1, source.max_nights + 1).astype("float64")
    length = pd.to_timedelta(stated if "nights" in used else stated.fillna(1), unit="D")
    check_out = rows["check_out"].fillna(rows["check_in"] + length)
    nights, rooms = (check_out - rows["check_in"]).dt.days, rows["rooms"].fillna(1)
    reading = with_nightly_prices(reading, nights)
    price = reading.rows["price"]
    reading = reading.assign(
        check_out=check_out.astype("M8[us]"),
        booked_on=rows["booked_on"].fillna(rows["check_in"]),
        rooms=rooms,
        price=price.where(price > 0),
        purpose=blank_missing(rows["purpose"]),
        booking_id=rows["booking_id"].mask(rows["booking_id"] == "0"),
    )
    reading = with_currency(_with_cancellations(reading, source), source)
    stands = reading.rows["cancelled_on"].isna()  # a cancellation may have a refund, or no price
    for bad, reason in (
        (nights.isna(), "no check_out, and no whole number of nights"),
        (nights < 0, "check-out before check-in"),
        (nights == 0, "check-out on the day of check-in"),
        (stands & price.isna(), "no price"),
        (stands & (price < 0), "negative price"),
        (stands & (price == 0), "zero price"),
        (nights > source.max_nights, f"stay over {source.max_nights} nights (max_nights)"),
        (rooms > MAX_ROOMS, f"over {MAX_ROOMS:,} rooms"),
        (stands & (rows["booked_on"] > check_out), "booked after check-out"),
    ):
        reading = reading.reject(bad, reason)
    return replace(reading, rows=reading.rows.drop(columns=["nights", "total_price"]))


def _settle(reading: Reading, source: BookingsSource) -> Reading:
    """Keep each booking's last version. Overlapping exports are normal, so a repeat is no fault."""
    reason = "no city, and sources.hotels has not exactly one for this hotel"
    reading = reading.reject(reading.rows["city"].isna(), reason)
    rows = reading.rows
    if (shared := rows["booking_id"].notna() & rows["booking_id"].duplicated(keep=False)).any():
        versions, file = rows[shared], reading.origins["file"].cat.codes[shared]
        same = [versions[name] for name in _SAME]
        is_old = file < file.groupby(same).transform("max")
        is_old |= versions.duplicated([*_SAME, "check_in"], keep="last")
        # Until it was cancelled, a booking stood at the price of its earlier row.
        paid = (
            versions[["price", "currency"]].where(versions["price"].notna()).groupby(same).ffill()
        )
        unpriced = paid[versions["price"].isna()].reindex(rows.index)
        reading = reading.assign(
            price=rows["price"].fillna(unpriced["price"]),
            currency=unpriced["currency"].fillna(rows["currency"]),
        ).drop(is_old, "rows repeat a booking id; the last of each was used")
    rows = reading.rows
    reading = reading.assign(
        cancelled_on=rows["cancelled_on"].mask(rows["price"].isna(), rows["booked_on"])
    )
    for word in rows["status"].dropna().unique():
        meaning = "no sale" if statuses.is_cancelled(word, source.statuses) else "a sale"
        reading = reading.count(
            rows["status"] == word, f"have the status {word!r}, which is {meaning}"
        )
    return reading.count(rows["cancelled_on"].notna(), "bookings are cancelled or no-shows")


def _measure(rows: pd.DataFrame) -> Measures:
    nights = (rows["check_out"] - rows["check_in"]).dt.days.to_numpy()
    return measure_stays(rows["price"].to_numpy(), nights, pd.factorize(rows["hotel_id"])[0])


def _judge(summary: Summary, source: BookingsSource) -> None:
    if not source.nightly_prices:
        require_nightly_prices(summary.measures.values(), "sources.bookings")


BOOKINGS_SOURCE = Dated(
    BOOKINGS,
    _COLUMNS,
    _prepare,
    _settle,
    ("booking_id", "hotel_id"),
    "check_in",
    takes_city=True,
    measure=_measure,
    judge=_judge,
)
