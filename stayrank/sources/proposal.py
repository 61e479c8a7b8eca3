"""A proposal of what a file is and which header is which column, for its user to confirm."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from stayrank.errors import InputError
from stayrank.schemas import Column
from stayrank.sources.bookings import BOOKINGS_SOURCE
from stayrank.sources.events import OUTCOME_COLUMNS, OUTCOME_TIMES
from stayrank.sources.files import NotATable
from stayrank.sources.grid import header_key
from stayrank.sources.listing import list_files
from stayrank.sources.log_readers import LOG_COLUMNS
from stayrank.sources.selection import looks_like_data
from stayrank.sources.sheets import read_blocks
from stayrank.sources.unfolding import ALTERNATIVE, FILE_ROW, nested_names, numbered_columns

_HOTEL = "(?:hotel|property|prop|listing|accommodation)"
_ITEM = f"(?:{_HOTEL}|item|product|result|object|option|alt)s?"
_ARRIVAL, _DAY = "(?:checkin|arrival|arrive|start)", "(?:date|day|dt|on|at)?"
_SEARCH, _COUNT = "(?:search|srch|query|request)?", "(?:numberof|num|no|n)?{}s?(?:count|cnt)?"
_MONEY = "(?:usd|eur|gbp|jpy|cad|aud|chf|cny|inr|brl|mxn|sgd)"
_DEPARTURE = f"(?:dateof)?(?:checkout|departure|depart|end){_DAY}"
# Of header keys. An earlier pattern is the better sign.
_OF_BOOKINGS = {
    "hotel_id": [f"{_HOTEL}(?:id|code|no|number|key|ref)", _HOTEL, f"{_HOTEL}name"],
    "city": [f"{_HOTEL}?(?:city|town|destination|market)(?:name|id|code)?"],
    "check_in": [f"(?:dateof)?{_ARRIVAL}{_DAY}", "staydate|date"],
    "check_out": [_DEPARTURE],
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
_OF_SEARCHES = {
    "search_id": [
        "(?:search|srch|query|(?:item)?list|serp)(?:id|key|uuid|no)|qid",
        r"(?:request|impression|\w*search)(?:id|key)|search",
        header_key(FILE_ROW),
    ],
    "searched_at": [
        f"(?:{_SEARCH}|event)(?:datetime|timestamp|time|ts)|(?:sent|created|shown)at",
        f"{_SEARCH}(?:date|day|dt)",
    ],
    "city": [f"(?:{_HOTEL}|{_SEARCH})(?:city|town|destination|dest|market)(?:name|id|code)?"],
    "hotel_id": [
        f"{_ITEM}(?:id|code|no|number|key|ref)s?",
        f"{_HOTEL}s?(?:shown)?|impressions",
        f"{_HOTEL}name",
        ALTERNATIVE,
    ],
    "position": [f"(?:{_ITEM}|list|display)?(?:position|pos|rank|slot|ordinal)", r"\w+index"],
    "price": [
        r"\w*(?:nightly|pernight)\w*",
        f"(?:{_ITEM}|room|shown|display(?:ed)?)?(?:price|rate)s?(?:shown|amount)?{_MONEY}?",
    ],
    "total_price": [f"(?:(?:stay)?total(?:price|amount|cost)?|pricetotal|stayprice){_MONEY}?"],
    "clicked": [f"(?:is|was|has|did|num|n|{_ITEM})?click(?:ed|s|out)?(?:bool|flag|count)?"],
    "booked": [
        f"(?:is|was|has|did|{_ITEM})?(?:book(?:ed|ings?)?|purchase[ds]?|conver(?:ted|sions?))(?:bool|flag)?"
    ],
    "clicked_hotel": [f"choice|(?:chosen|selected)(?:{_ITEM})?(?:id)?"],
    "check_in": [f"{_SEARCH}(?:{_ARRIVAL}{_DAY}|ci)"],
    "check_out": [f"{_SEARCH}(?:{_DEPARTURE}|co)"],
    "nights": [f"{_SEARCH}(?:{_COUNT.format('night')}|lengthofstay|los)"],
    "lead_days": [f"{_SEARCH}(?:bookingwindow|leadtime|days(?:to|until){_ARRIVAL})"],
    "adults": [_SEARCH + _COUNT.format("adult")],
    "children": [_SEARCH + _COUNT.format("(?:children|kid)")],
    "rooms": [f"{_SEARCH}(?:(?:numberof|num|no|n)?rooms|rooms?(?:count|cnt))"],
    "purpose": _OF_BOOKINGS["purpose"],
    "stars": _OF_BOOKINGS["stars"],
    "review_rating": [f"{_HOTEL}?(?:review|guest)(?:score|rating)"],
    "random_order": ["(?:is)?(?:random(?:i[sz]ed)?|shuffled)(?:bool|flag)?"],
    "currency": _OF_BOOKINGS["currency"],
    "visitor_id": ["(?:visitor|user(?:pseudo)?|anonymous|client|cookie)id", "sessionid"],
    "offer_id": ["(?:offer|rate(?:plan)?)(?:id|code|key)"],
    "sorted_by": ["sort(?:ing|type|option|order)"],
    "is_sponsored": ["(?:is)?(?:ad|sponsored)(?:bool|flag)?"],
    "page": ["page(?:no|num)"],
    "device": ["device(?:type|category)"],
    "country": ["(?:visitor|user|geo)(?:location)?country(?:id|code)?"],
    "event": ["action(?:type)?|type"],
}
# One of each group is needed.
_REQUIRED = {
    "bookings": (("hotel_id",), ("city",), ("check_in",), ("price", "total_price")),
    "searches": (
        *(("search_id",), ("searched_at",), ("city",), ("hotel_id",), ("position",)),
        *(("price", "total_price"), (*OUTCOME_COLUMNS, "event", *OUTCOME_TIMES)),
    ),
}


@dataclass(frozen=True)
class Proposal:
    """The source that a file seems to be, its settings, and the headers that they leave."""

    source: str
    columns: dict[str, str]
    date_parts: dict[str, list[str]]
    unread: list[str]
    attributes: Sequence[str] = ()
    is_ordered: bool = False  # its alternatives stand side by side, and need no position

    @property
    def missing(self) -> list[str]:
        """The required columns for which no header was found."""
        found = {*self.columns, *self.date_parts, *(["position"] if self.is_ordered else [])}
        return [names[0] for names in _REQUIRED[self.source] if found.isdisjoint(names)]

    @property
    def currency(self) -> str | None:
        """The currency that ends the price's header, as in `price_usd`, if no column states one."""
        price = self.columns.get("price", self.columns.get("total_price", ""))
        ending = re.search(f"{_MONEY}$", header_key(price))
        return ending[0].upper() if ending and "currency" not in self.columns else None


def header_of(location: str) -> list[str]:
    """Read the header of the first table at a location, with the names of its nested fields."""
    columns = [*BOOKINGS_SOURCE.columns, *LOG_COLUMNS]
    keys = {header_key(name) for column in columns for name in (column.name, *column.aliases)}
    for file in list_files(location, "sources.bookings"):
        with suppress(NotATable):
            _, sheets = next(read_blocks(file, keys, None, limit=2**60))
            shown = [sheet for sheet in sheets or () if not sheet.is_hidden]
            sheet = max(shown, key=lambda sheet: len(sheet.header), default=None)
            if sheet and len(sheet.header) > 1 and not looks_like_data(sheet.header):
                nested = nested_names(sheet)
                holders = {name.partition(".")[0] for name in nested}
                return [name for name in sheet.header if name and name not in holders] + nested
    raise InputError("No header row was found.", "Export it again with one.", location)


def _take(free: list[str], pattern: str) -> str | None:
    """Take the first header that matches. A nested field also goes by its last names."""
    for header in free:
        names = header.split(".")
        if any(re.fullmatch(pattern, header_key("".join(names[-n:]))) for n in (0, 2, 1)):
            free.remove(header)
            return header
    return None


def _matched(
    header: Sequence[str], source: str, declared: Sequence[Column], likely: Mapping[str, list[str]]
) -> Proposal:
    free, columns, parts = list(header), {}, {}
    for column in declared:
        if found := _take(free, "|".join(map(header_key, (column.name, *column.aliases)))):
            columns[column.name] = found
    units = ("year", "month", "day(?:ofmonth)?")
    in_parts = [_take([*free], f"{_ARRIVAL}(?:date)?{unit}") for unit in units]
    if "check_in" not in columns and all(in_parts):
        parts["check_in"] = [name for name in in_parts if name]
        free = [name for name in free if name not in in_parts]
    for name, patterns in likely.items():
        for pattern in patterns:
            if name not in columns | parts and (found := _take(free, pattern)):
                columns[name] = found
    if "price" in columns:
        columns.pop("total_price", None)
    if columns.keys() & OUTCOME_COLUMNS:
        columns.pop("event", None)
    order = [column.name for column in declared]
    taken = {*columns.values(), *parts.get("check_in", ())}
    unread = [name for name in header if name not in taken]
    return Proposal(
        source, {name: columns[name] for name in order if name in columns}, parts, unread
    )


def _as_log(header: list[str]) -> Proposal:
    """Match a log's headers. Where only numbered ones have a price, match their stems."""
    log, stems = _matched(header, "searches", LOG_COLUMNS, _OF_SEARCHES), numbered_columns(header)
    numbered = {at for places in stems.values() for at in places.values()}
    shared = [name for at, name in enumerate(header) if at not in numbered]
    offered = _matched([*stems], "searches", LOG_COLUMNS, _OF_SEARCHES).columns
    own = [stem for name, stem in offered.items() if name not in ("searched_at", "city")]
    wide = _matched([*shared, *own, FILE_ROW, ALTERNATIVE], "searches", LOG_COLUMNS, _OF_SEARCHES)
    if "price" not in log.missing or "price" in wide.missing:
        return log
    attributes = [stem for stem in stems if stem not in wide.columns.values()]
    unread = [name for name in wide.unread if name in shared]
    return replace(wide, unread=unread, attributes=attributes, is_ordered=True)


def propose(header: Sequence[str]) -> Proposal:
    """Tell a search log from bookings, and match headers to columns, by their names alone.

    A booking may name its search and its place there, so a log must also show whether a row was
    chosen, unless it could not be bookings.
    """
    log = _as_log(list(header))
    bookings = _matched(header, "bookings", BOOKINGS_SOURCE.columns, _OF_BOOKINGS)
    has_outcome = not log.columns.keys().isdisjoint([*OUTCOME_COLUMNS, "event"])
    signs = has_outcome + len({"search_id", "position"} - {*log.missing})
    is_log = signs >= 2 and (has_outcome or "booking_id" not in bookings.columns)
    return log if is_log else bookings
