"""A proposal of which of a bookings file's headers is which column, for its user to confirm."""

import re
from collections.abc import Sequence

from stayrank.errors import InputError
from stayrank.sources.bookings import BOOKINGS_SOURCE
from stayrank.sources.grid import header_key
from stayrank.sources.listing import list_files
from stayrank.sources.selection import looks_like_data
from stayrank.sources.sheets import read_blocks

_HOTEL = "(?:hotel|property|prop|listing|accommodation)"
_ARRIVAL, _DAY = "(?:checkin|arrival|arrive|start)", "(?:date|day|dt|on|at)?"
# Of header keys. An earlier pattern is the better sign.
_LIKELY = {
    "hotel_id": [f"{_HOTEL}(?:id|code|no|number|key|ref)", _HOTEL, f"{_HOTEL}name"],
    "city": [f"{_HOTEL}?(?:city|town|destination|market)(?:name|id|code)?"],
    "check_in": [f"(?:dateof)?{_ARRIVAL}{_DAY}", "staydate|date"],
    "check_out": [f"(?:dateof)?(?:checkout|departure|depart|end){_DAY}"],
    "nights": [r"\w{0,10}nights|lengthofstay|duration"],
    "booked_on": [f"(?:dateof)?(?:book(?:ed|ing)|reserv(?:ed|ation)|created|order){_DAY}(?:time)?"],
    "price": [r"adr\w{0,3}|\w*(?:nightly|daily|pernight)\w*", r"(?:room)?(?:rate|price)\w{0,3}"],
    "total_price": [r"(?:grand|stay)?total(?:price|amount|cost|paid|revenue)?|amount|revenue"],
    "currency": [r"\w*currency\w*"],
    "rooms": ["(?:numberof|num|no|n)rooms|roomcount|roomsbooked"],
    "booking_id": ["(?:book(?:ing)?|res(?:ervation)?|confirmation|order)(?:id|no|number|ref|code)"],
    "cancelled_on": [r"cancel\w*(?:date|on|at|time)"],
    "status": [r"\w*status"],
    "purpose": ["(?:trip|travel)(?:purpose|type)"],
    "hotel_name": [f"{_HOTEL}name"],
    "stars": [f"{_HOTEL}?(?:star(?:s|rating)|class)"],
}


def header_of(location: str) -> list[str]:
    """Read the header of the first file at a location."""
    known = [name for column in BOOKINGS_SOURCE.columns for name in (column.name, *column.aliases)]
    file = list_files(location, "sources.bookings")[0]
    _, sheets = next(
        read_blocks(file, {*map(header_key, known)}, None, only_keys=True, limit=2**60)
    )
    headers = [sheet.header for sheet in sheets or () if not sheet.is_hidden]
    header = max(headers, key=len, default=[])
    if not header or looks_like_data(header):
        raise InputError("No header row was found.", "Export it again with one.", file.name)
    return [name for name in header if name]


def propose(header: Sequence[str]) -> tuple[dict[str, str], dict[str, list[str]]]:
    """Match headers to columns by their names alone. Gives `columns` and `date_parts`."""
    free, columns, parts = {header_key(name): name for name in header}, {}, {}
    for column in BOOKINGS_SOURCE.columns:
        if keys := [key for key in map(header_key, (column.name, *column.aliases)) if key in free]:
            columns[column.name] = free.pop(keys[0])
    in_parts = [
        next((key for key in free if re.fullmatch(f"{_ARRIVAL}(?:date)?{unit}", key)), None)
        for unit in ("year", "month", "day(?:ofmonth)?")
    ]
    if "check_in" not in columns and all(in_parts):
        parts["check_in"] = [free.pop(key) for key in in_parts if key]
    for name, patterns in _LIKELY.items():
        keys = [key for pattern in patterns for key in free if re.fullmatch(pattern, key)]
        if keys and name not in columns and name not in parts:
            columns[name] = free.pop(keys[0])
    if "price" in columns:
        columns.pop("total_price", None)
    return columns, parts
