"""The ranking's sources: hotels, rates, costs, market sizes and exchange rates."""

import json
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import pandas as pd

from stayrank.config.sources import PricedSource, Source
from stayrank.errors import InputError, SettingsError
from stayrank.schemas import Column
from stayrank.schemas.sources import BOOKINGS, COSTS, EXCHANGE_RATES, HOTELS, MARKET_SIZES, RATES
from stayrank.sources.bookings import BOOKINGS_SOURCE, with_currency
from stayrank.sources.cells import FLAGS, MISSING, blank_missing, by_word
from stayrank.sources.dated import Dated
from stayrank.sources.grid import header_key
from stayrank.sources.numbers import currency_code
from stayrank.sources.reader import read_table
from stayrank.sources.reading import Reading
from stayrank.sources.searches import SEARCHES_SOURCE
from stayrank.weeks import week_named

_OF_A_BOOKING = re.compile(
    r"check(?:in|out)(?:date)?|arrival(?:date)?|(?:booking|reservation)id|guest(?:name|email)"
)
_SOLD_OUT = r"(?i)sold[ _-]?out|unavailable|not available|closed|full"
read_bookings = BOOKINGS_SOURCE.read


def _last_of_each(reading: Reading, key: tuple[str, ...], what: str) -> Reading:
    repeated = reading.rows.duplicated(list(key), keep="last")
    return reading.drop(repeated, f"rows repeat {what}; the last of each was used").summed_up()


def _is_offered(value: object) -> bool:
    word = str(value).strip(" '\"").lower()
    return bool(value) and word not in MISSING and FLAGS.get(word, True)


def count_amenities(text: str) -> float:
    """Take a count as given, or count a list: JSON, or parted by commas or the like.

    An item may say whether the hotel has it, as in `{"spa": false}` or `spa: no`.
    """
    if re.fullmatch(r"\d+(?:[.,]0+)?", text):
        return float(text.replace(",", "."))
    try:
        given = json.loads(text)
    except (ValueError, RecursionError):
        given = None
    if isinstance(given, dict):
        names = [name for name, value in given.items() if _is_offered(value)]
    elif isinstance(given, list):
        names = [item for item in given if not (isinstance(item, dict) and _says_no(item))]
    else:
        items = (re.split(r"=>|[:=]", item) for item in re.split(r"[,;|\n]", text.strip("[]{}")))
        names = [name for name, *value in items if not value or _is_offered(value[-1])]
    return float(len({str(name).strip(" '\"").casefold() for name in names if name} - {""}))


def _says_no(item: dict[str, object]) -> bool:
    """Read an item such as schema.org's `{"name": "spa", "value": false}`."""
    return not all(_is_offered(item.get(key, True)) for key in ("value", "available"))


def _without_bookings_columns(reading: Reading, source: Source) -> Reading:
    """In an export of bookings that also lists the hotels, `name` is as likely the guest's."""
    used, ignored = reading.layout.used, reading.layout.ignored
    if not any(_OF_A_BOOKING.fullmatch(header_key(header)) for header in ignored):
        return reading
    for name in ("name", "rooms", "price", "url", "description"):
        if header_key(used.get(name, "")) == name and name not in source.columns:
            reading = reading.without_column(name)
    return reading


def read_hotels(source: PricedSource, frame: pd.DataFrame | None = None) -> Reading:
    """Read the hotels' declared columns, and those named in `attributes`."""
    columns = [
        replace(c, kind="text", minimum=None) if c.name == "amenities" else c
        for c in HOTELS.columns
    ]
    reading = read_table(source, columns, "sources.hotels", frame=frame)
    reading = with_currency(_without_bookings_columns(reading, source), source)
    rows = reading.rows
    reading = reading.assign(
        amenities=by_word(blank_missing(rows["amenities"]), count_amenities, "float64"),
        price=rows["price"].where(rows["price"] > 0),
    )
    return _last_of_each(reading, HOTELS.key, "a hotel")


def _prepare_rates(reading: Reading, source: PricedSource) -> Reading:
    """Take a night as sold out if a cell says so, or if it has no price and none says otherwise."""
    rows = reading.rows
    if "price" not in reading.layout.used:
        remedy = 'Add it, or set price = "its header" under [sources.rates.columns].'
        raise InputError("sources.rates has no column 'price'.", remedy, reading.file)
    is_gone = ~rows["is_available"] | rows["sold_out"] | (rows["rooms_left"] <= 0)
    is_offered = (rows["is_available"] | ~rows["sold_out"] | (rows["rooms_left"] > 0)).fillna(False)
    is_gone = (is_gone.fillna(False) | (rows["price"].isna() & ~is_offered)).astype(bool)
    reading = with_currency(reading, source).assign(
        is_available=(~is_gone).astype("boolean"), price=rows["price"].where(rows["price"] > 0)
    )
    reading = reading.reject(~is_gone & (rows["price"] < 0), "negative price")
    reading = reading.reject(~is_gone & (rows["price"] == 0), "zero price")
    said = "nights are marked available and have no price, so the hotel's other prices count"
    reading = reading.drop(rows["price"].isna() & ~is_gone, said)
    return reading.count(is_gone, "rates say that the night is sold out")


def _without_copies(reading: Reading, source: PricedSource) -> Reading:
    return reading.drop(reading.rows.duplicated(keep="last"), "rates are copies of other rows")


RATES_SOURCE = Dated(
    RATES,
    (*RATES.columns, Column("sold_out", "flag", "", nullable=True, aliases=("is_sold_out",))),
    _prepare_rates,
    _without_copies,
    rewrite={"price": lambda text: text.mask(text.str.fullmatch(_SOLD_OUT))},
)


def read_costs(source: Source, frame: pd.DataFrame | None = None) -> Reading:
    """Read cost shifters, all of which must be numbers."""
    reading = read_table(source, COSTS.columns, "sources.costs", frame=frame)
    for name in reading.rows.select_dtypes("str").columns.difference(COSTS.names):
        raise InputError(f"{name} is not numeric.", "Take it out of sources.costs.attributes.")
    return reading


def _week_or_none(text: str) -> str | None:
    with suppress(SettingsError):
        return week_named(text)
    return None


def read_market_sizes(source: Source, frame: pd.DataFrame | None = None) -> Reading:
    """Read each city's potential demand, for one week or for all."""
    reading = read_table(source, MARKET_SIZES.columns, "sources.market_sizes", frame=frame)
    given = reading.rows["week"]
    weeks = given.map(_week_or_none, na_action="ignore").astype("str")
    reading = reading.assign(week=weeks)
    reading = reading.reject(given.notna() & weeks.isna(), "week is not like 2016-W45")
    reading = reading.reject(reading.rows["size"] <= 0, "size is not positive")
    return _last_of_each(reading, MARKET_SIZES.key, "a market")


def read_exchange_rates(source: Source, frame: pd.DataFrame | None = None) -> Reading:
    """Read what one currency was worth in another, by date."""
    reading = read_table(source, EXCHANGE_RATES.columns, "sources.exchange_rates", frame=frame)
    rows = reading.rows
    codes = {n: by_word(rows[n], currency_code, "str") for n in ("from_currency", "to_currency")}
    reading = reading.assign(**codes).reject(rows["rate"] <= 0, "rate is not positive")
    return _last_of_each(reading, EXCHANGE_RATES.key, "a date's rate")


# Hotels come first, since bookings may take their city from them.
READERS: dict[str, Callable[..., Reading]] = {
    HOTELS.name: read_hotels,
    BOOKINGS.name: read_bookings,
    SEARCHES_SOURCE.table.name: SEARCHES_SOURCE.read,
    RATES.name: RATES_SOURCE.read,
    COSTS.name: read_costs,
    MARKET_SIZES.name: read_market_sizes,
    EXCHANGE_RATES.name: read_exchange_rates,
}
