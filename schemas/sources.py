"""The tables that users bring for the ranking, as they are stored once read."""

from dataclasses import replace

from stayrank.schemas.common import CITY, HOTEL_ID, MONEY
from stayrank.schemas.table import Column, Kind, Table

ANY_CITY = replace(CITY, nullable=True, about="Needed only where cities share hotel ids.")
CURRENCY = Column(
    "currency",
    "label",
    "Of the price, such as `EUR`.",
    nullable=True,
    aliases=("currency_code", "ccy"),
)


def _fact(name: str, kind: Kind, about: str) -> Column:
    return Column(name, kind, about, nullable=True, lenient=True)


HOTEL_FACTS = (
    replace(_fact("name", "text", "The hotel's name."), aliases=("hotel_name",)),
    replace(_fact("stars", "number", "Hotel class."), minimum=0, maximum=7, group="service"),
    replace(_fact("latitude", "number", "WGS 84."), unit="degrees", aliases=("lat",)),
    replace(_fact("longitude", "number", "WGS 84."), unit="degrees", aliases=("lon", "lng")),
)
HOTEL_ROOMS = replace(_fact("rooms", "number", "Rooms in the hotel."), minimum=1, group="size")
AMENITIES = replace(
    _fact("amenities", "number", "Number of amenities. A file may list them instead."),
    minimum=0,
    group="service",
)

BOOKINGS = Table(
    "bookings",
    "One row for each accepted booking, with the further columns named in `attributes`.",
    (
        replace(CITY, about="If a row has none, the hotels source gives it."),
        HOTEL_ID,
        Column("check_in", "date", "First night.", aliases=("check_in_date", "arrival_date")),
        Column(
            "check_out",
            "date",
            "Departure. Defaults to one night.",
            nullable=True,
            aliases=("check_out_date", "departure_date"),
        ),
        Column(
            "booked_on",
            "date",
            "When it was made. Defaults to the check-in date.",
            nullable=True,
            aliases=("booking_date",),
        ),
        Column(
            "price",
            "number",
            "Price paid. A cancelled booking may have none.",
            MONEY,
            nullable=True,
        ),
        CURRENCY,
        Column("rooms", "integer", "Rooms booked. Defaults to one.", nullable=True, minimum=1),
        Column("booking_id", "id", "Rows that share one are one booking.", nullable=True),
        Column(
            "cancelled_on",
            "date",
            "It does not count after this date.",
            nullable=True,
            aliases=(
                "cancellation_date",
                "cancel_date",
                "cancelled_at",
                "canceled_at",
                "canceled_on",
                "cancelled_date",
                "canceled_date",
            ),
        ),
        replace(
            _fact("is_cancelled", "flag", "Without `cancelled_on`, such a booking never counts."),
            aliases=("cancelled", "canceled", "is_canceled"),
        ),
        replace(
            _fact("status", "label", "A word such as `Cancelled` means the same."),
            aliases=("booking_status", "reservation_status"),
        ),
        _fact("purpose", "label", "The trip's purpose, such as business."),
        # In a file of bookings, a column called `name` is as likely the guest's.
        replace(HOTEL_FACTS[0], name="hotel_name", aliases=()),
        *HOTEL_FACTS[1:],
        replace(HOTEL_ROOMS, name="hotel_rooms"),
    ),
    order=("city", "hotel_id", "booked_on", "check_in", "check_out", "price", "rooms"),
    period="month",
    dated_by=("booked_on",),
    open=True,
)

HOTELS = Table(
    "hotels",
    "The user's list of hotels. Further columns named in `attributes` are kept.",
    (
        ANY_CITY,
        HOTEL_ID,
        *HOTEL_FACTS,
        HOTEL_ROOMS,
        AMENITIES,
        replace(_fact("price", "number", "List price, used when no other is known."), unit=MONEY),
        CURRENCY,
        Column(
            "valid_from",
            "date",
            "The row holds from this date until the hotel's next row.",
            nullable=True,
            aliases=("effective_from", "effective_date"),
        ),
        Column("opened_on", "date", "Not on offer before this date.", nullable=True),
        Column("closed_on", "date", "Not on offer from this date.", nullable=True),
        _fact(
            "last_seen", "date", "When it was last listed. It has left if others were seen since."
        ),
        _fact("url", "text", "The hotel's page of reviews."),
        _fact("description", "text", "The hotel's own description."),
    ),
    key=("city", "hotel_id", "valid_from"),
    open=True,
)

HOTEL_CHANGES = Table(
    "hotel_changes",
    "The class, rooms, amenities, list price and `attributes` of hotels whose source has no dates, "
    "as runs have seen them.",
    (
        ANY_CITY,
        HOTEL_ID,
        Column(
            "valid_from",
            "date",
            "The first run to see these values. Null for the first seen.",
            nullable=True,
        ),
    ),
    key=("city", "hotel_id", "valid_from"),
    open=True,
)

RATES = Table(
    "rates",
    "Prices on offer. A week's price is the mean over its dates of each date's latest quote.",
    (
        ANY_CITY,
        HOTEL_ID,
        Column("date", "date", "The night on offer."),
        Column(
            "price",
            "number",
            "Price on offer. If empty, sold out.",
            MONEY,
            nullable=True,
            aliases=("rate",),
        ),
        CURRENCY,
        Column(
            "is_available",
            "flag",
            "False if this, `sold_out`, `rooms_left` or an empty price says so.",
            nullable=True,
            aliases=("available", "bookable"),
        ),
        Column(
            "rooms_left",
            "integer",
            "Rooms still on offer.",
            nullable=True,
            aliases=("rooms_available", "available_rooms"),
        ),
        Column("quoted_on", "date", "When it was seen. If empty, always known.", nullable=True),
    ),
    order=("city", "hotel_id", "date", "quoted_on", "price"),
    period="month",
    dated_by=("quoted_on", "date"),
)

COSTS = Table(
    "costs",
    "Cost shifters: what moves a hotel's price without changing how much travellers like it. "
    "Further ones are named in `attributes`.",
    (
        ANY_CITY,
        HOTEL_ID,
        Column("date", "date", "The value holds from this date's week until the next value."),
        Column("cost", "number", "Such as a wage index or a commission rate."),
    ),
    order=("city", "hotel_id", "date", "cost"),
    open=True,
)

MARKET_SIZES = Table(
    "market_sizes",
    "Potential demand, including travellers who book none of the listed hotels.",
    (
        CITY,
        Column("week", "id", "ISO week. If empty, every other week of the city.", nullable=True),
        Column("size", "number", "Potential demand.", "room-nights", aliases=("market_size",)),
    ),
    key=("city", "week"),
)

EXCHANGE_RATES = Table(
    "exchange_rates",
    "One unit of `from_currency` is worth `rate` units of `to_currency`.",
    (
        Column("date", "date", "The rate holds from this date until the next."),
        Column("from_currency", "label", "Such as `JPY`.", aliases=("from",)),
        Column("to_currency", "label", "Such as `EUR`.", aliases=("to",)),
        Column("rate", "number", "Such as 0.0061.", aliases=("exchange_rate",)),
    ),
    key=("from_currency", "to_currency", "date"),
)

REJECTS = Table(
    "rejects",
    "Rows of users' files that were left out.",
    (
        Column("source", "id", "The source's name in the settings."),
        Column("file", "text", "The file, and the sheet of a workbook."),
        Column("row", "integer", "Row number, as a spreadsheet shows it."),
        Column("reason", "text", "Why the row was left out. It quotes no cell."),
        Column(
            "cell",
            "text",
            "The value, if it is a short number or date; else only its shape.",
            nullable=True,
        ),
        Column("day", "date", "When the row was made, if it says so.", nullable=True),
        Column("place", "integer", "A checksum of its city, or else of its hotel.", nullable=True),
    ),
    partition=("source",),
)
