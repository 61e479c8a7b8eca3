"""City-week markets."""

from stayrank.schemas.common import CITY, HOTEL_ID, MONEY, WEEK
from stayrank.schemas.table import Column, Table

MARKETS = Table(
    "markets",
    "Sales of each listed hotel in each city-week, from all bookings, zero-sale weeks included. "
    "A model is fitted on the same table built from what was known before its as-of date.",
    (
        CITY,
        WEEK,
        HOTEL_ID,
        Column("room_nights", "integer", "Nights that fall in the week, times rooms.", minimum=0),
        Column("bookings", "integer", "Bookings with a night in the week.", minimum=0),
        Column("revenue", "number", "Room-nights times price.", "currency", minimum=0),
        Column("price", "number", "Revenue over room-nights; see `price_source`.", MONEY),
        Column("price_source", "id", "`paid`; without sales, `rate` or else `estimated`."),
        Column("market_size", "number", "Potential demand.", "room-nights"),
        Column("share", "number", "Room-nights over market size.", minimum=0, maximum=1),
        Column(
            "nights_on_offer",
            "integer",
            "Nights of the seven that were for sale or sold any room. Null counts as seven.",
            nullable=True,
        ),
        Column(
            "rooms_on_offer",
            "number",
            "Rooms left plus rooms sold, on an average night, where the rates tell.",
            nullable=True,
        ),
        Column("is_complete", "flag", "The week has ended and the data covers all of it."),
    ),
    key=("city", "week", "hotel_id"),
)
