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

PARTS = {
    "price": "its price, against the market's median price",
    "location": "its location, against the market's average",
    "service": "its class, amenities and other attributes, against the market's average",
    "reviews": "its reviews' ratings and text, against the market's average",
    "rest": "what its bookings show and the other parts do not explain",
}


def _money(name: str, about: str) -> Column:
    return Column(name, "number", f"{about} Null when price is not identified.", MONEY, True)


RANKINGS = Table(
    "rankings",
    "The published ranking of each city-week. Intervals are at 90%. The five `advantage_` parts "
    "sum to `advantage`, and the five `value_` parts to `value`.",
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
        _money("value", "Worth above the median hotel."),
        _money("value_low", "Lower end of the interval for `value`."),
        _money("value_high", "Its upper end."),
        Column("rank_low", "integer", "Best rank in the interval for `rank`.", minimum=1),
        Column("rank_high", "integer", "Worst rank in it.", minimum=1),
        Column("advantage", "number", "Utility above the median hotel's: `value`, in utility."),
        Column("advantage_low", "number", "Lower end of the interval for `advantage`."),
        Column("advantage_high", "number", "Its upper end."),
        *(Column(f"advantage_{part}", "number", f"From {what}.") for part, what in PARTS.items()),
        *(_money(f"value_{part}", f"From {what}.") for part, what in PARTS.items()),
        Column("usual_price", "number", "The price at which its quality was judged.", MONEY),
        Column(
            "quality_error", "number", "Standard error of its utility at that price.", "utility"
        ),
        Column("bookings", "integer", "Its bookings that the forecast knew of.", minimum=0),
        Column("latitude", "number", "WGS 84.", "degrees", nullable=True),
        Column("longitude", "number", "WGS 84.", "degrees", nullable=True),
        Column("characteristics", "text", "Its known characteristics by name, as a JSON object."),
        Column(
            "affinities",
            "text",
            "As a JSON object, each trip purpose's utility from it beyond what its characteristics "
            "explain, with a standard error.",
            nullable=True,
        ),
        AS_OF,
        MODEL_ID,
    ),
    key=("city", "week", "rank"),
    partition=("city", "week"),
)
