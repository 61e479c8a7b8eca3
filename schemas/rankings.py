"""Rankings."""

from stayrank.schemas.common import AS_OF, CITY, HOTEL_ID, MODEL_ID, MONEY, WEEK
from stayrank.schemas.table import Column, Table

FORECAST_WEIGHTS = Table(
    "forecast_weights",
    "How past bookings are weighted in the forecast of each hotel's quality, by as-of date.",
    (
        AS_OF,
        Column("half_life", "number", "Age at which a booking counts half.", "days"),
        Column("lead_scale", "number", "Lead time at which a booking counts half.", "days"),
        Column("strength", "number", "Weight of the hotel's long-run rate.", "bookings"),
    ),
    key=("as_of",),
    partition=("as_of",),
)

RANKINGS = Table(
    "rankings",
    "The published ranking of each city-week.",
    (
        CITY,
        WEEK,
        Column("rank", "integer", "1 is the best value.", minimum=1),
        HOTEL_ID,
        Column("name", "text", "The hotel's name.", nullable=True),
        Column("stars", "number", "Hotel class.", nullable=True),
        Column("price", "number", "Price on offer, else the hotel's recent price.", MONEY),
        Column("price_source", "id", "`rate`, `recent`, `list`, or `estimated` from its class."),
        Column("utility", "number", "Travellers' mean utility, without the effect of size."),
        Column(
            "value",
            "number",
            "Worth above the median hotel. Null when price is not identified.",
            MONEY,
            nullable=True,
        ),
        AS_OF,
        MODEL_ID,
    ),
    key=("city", "week", "rank"),
    partition=("city", "week"),
)
