"""Rankings."""

from stayrank.schemas.city_models import PACE_DAYS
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
    "price": "its price, against its typical rival's",
    "location": "its location, against its rivals' average",
    "service": "its class, amenities and other attributes, against its rivals' average",
    "reviews": "its reviews' ratings and text, against its rivals' average",
    "rest": "what its bookings show and the other parts do not explain",
}


def _money(name: str, about: str) -> Column:
    return Column(name, "number", f"{about} Null when price is assumed.", MONEY, True)


def _pace(name: str, about: str) -> Column:
    return Column(name, "integer", about, nullable=True, minimum=0)


RANKINGS = Table(
    "rankings",
    "The published ranking of each city-week. Intervals are at 90%. The five `advantage_` parts "
    "sum to `advantage`, and the five `value_` parts to `value`.",
    (
        CITY,
        WEEK,
        Column("rank", "integer", "1 is the best.", minimum=1),
        HOTEL_ID,
        Column("name", "text", "The hotel's name.", nullable=True),
        Column("stars", "number", "Hotel class.", nullable=True),
        Column("price", "number", "Price on offer, else the hotel's recent price.", MONEY),
        Column("price_source", "id", "`rate`, `recent`, `list`, or `estimated` from its class."),
        Column("utility", "number", "Travellers' mean utility, without the effect of size."),
        _money(
            "fair_price", "The price at which it would be chosen as often as its typical rival."
        ),
        _money("value", "The fair price less the price."),
        _money("value_low", "Lower end of the interval for `value`."),
        _money("value_high", "Its upper end."),
        Column("rank_low", "integer", "Best rank in the interval for `rank`.", minimum=1),
        Column("rank_high", "integer", "Worst rank in it.", minimum=1),
        Column("advantage", "number", "Utility above the median of the other hotels'."),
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
        Column(
            "calendar",
            "text",
            "As a JSON object, what a check-in on a `weekday`, at a `weekend` or in the four weeks "
            "from a date adds to its utility, that figure's standard error, and what it adds to "
            "its log price. Only what the bookings show is there.",
            nullable=True,
        ),
        _pace("recent_bookings", f"Its bookings made in the {PACE_DAYS} days before `as_of`."),
        _pace("earlier_bookings", f"Those of the {PACE_DAYS} days before that, if on record."),
        Column(
            "evidence",
            "id",
            "What the order rests on: `searches`, `occupancy` (bookings against rooms on offer) or "
            "`sales` (bookings alone).",
            nullable=True,
        ),
        Column(
            "price_basis",
            "id",
            "Whether the effect of price is `estimated`, `set` in the settings, or `assumed`.",
            nullable=True,
        ),
        Column(
            "position_basis",
            "id",
            "Whether searches show the effect of position by `random order` or by hotels' `own "
            "moves`, or it is `assumed`. Null from bookings.",
            nullable=True,
        ),
        Column("currency", "id", "Of its prices and values, if the sources say.", nullable=True),
        AS_OF,
        MODEL_ID,
    ),
    key=("city", "week", "rank"),
    partition=("week",),
)

FOREVER = 9999  # the nights of a hotel that has closed
STAY_RATES = Table(
    "stay_rates",
    "What a stay is priced from: the latest rates known at an as-of date, in the city's currency, "
    "from that week on, and the nights on which a hotel cannot be booked.",
    (
        AS_OF,
        CITY,
        HOTEL_ID,
        Column("check_in", "date", "The first night that the row is about."),
        Column("nights", "integer", "How many nights it is about.", minimum=1),
        Column("price", "number", "Null if sold out, not yet open or closed.", MONEY, True),
    ),
    order=("city", "hotel_id", "check_in"),
    partition=("as_of",),
)
