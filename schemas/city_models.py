"""The models that rankings and live offers are scored with."""

from stayrank.schemas.common import AS_OF, BATCH, CITY, HOTEL_ID, MODEL_ID, MONEY, VERSION, WEEK
from stayrank.schemas.table import Column, Table

FOR_SALE, UNAVAILABLE, FORMER = "for sale", "unavailable", "former"
PACE_DAYS = 14


def _count(name: str, about: str) -> Column:
    return Column(name, "integer", about, nullable=True, minimum=0)


CITY_MODELS = Table(
    "city_models",
    "What a model knows of each hotel, for each city and week. With the tastes in `models`, it is "
    "all that scoring needs. The columns before `hotel_id` are the same for a whole city.",
    (
        CITY,
        WEEK,
        AS_OF,
        MODEL_ID,
        Column("evidence", "id", "What it rests on: `searches`, `occupancy` or `sales`."),
        Column("currency", "id", "Of its prices, if the sources say.", nullable=True),
        Column("typical_price", "number", "The city's median price at the fit.", MONEY, True),
        Column("price_level", "number", "Usual log price that no term explains.", nullable=True),
        Column("searches", "integer", "The city's searches with a click.", minimum=0),
        HOTEL_ID,
        Column("name", "text", "The hotel's name.", nullable=True),
        Column("latitude", "number", "WGS 84.", "degrees", nullable=True),
        Column("longitude", "number", "WGS 84.", "degrees", nullable=True),
        Column(
            "status",
            "id",
            f"`{FOR_SALE}`; `{UNAVAILABLE}` if sold out or not yet open that week; `{FORMER}` if "
            "it has closed or left the site.",
        ),
        Column("price", "number", "Price on offer, else the hotel's recent price.", MONEY),
        Column("price_source", "id", "`rate`, `recent`, `list`, or `estimated` from its class."),
        Column("usual_price", "number", "The price at which its appeal was judged.", MONEY),
        Column("median_price", "number", "Of the prices shown, or else paid.", MONEY, True),
        _count("price_days", "The days on which those were seen."),
        Column("appeal", "number", "What choices show beyond its price and terms.", "utility"),
        Column("error_below", "number", "Standard error of its utility, downward.", "utility"),
        Column("error_above", "number", "The same upward.", "utility"),
        _count("shown", "Its showings in the searches that the model learned from."),
        _count("clicks", "Its clicks in those."),
        _count("bookings", "Its bookings that the model knew of."),
        _count("recent_bookings", f"Those made in the {PACE_DAYS} days before `as_of`."),
        _count("earlier_bookings", f"Those of the {PACE_DAYS} days before that, if on record."),
        Column("numbers", "numbers", "Its numeric characteristics, by name."),
        Column("labels", "labels", "Its other characteristics, by name."),
        Column(
            "effects",
            "numbers",
            "What adds to its appeal: a trip's `purpose NAME`, a check-in on a `weekday` or at a "
            "`weekend`, or one in the four weeks from a date.",
            "utility",
        ),
        Column("effect_errors", "numbers", "Their standard errors.", "utility"),
        Column("price_shifts", "numbers", "What such a check-in adds to its usual log price."),
        VERSION,
        BATCH,
    ),
    key=("city", "week", "version", "hotel_id"),
    partition=("batch",),
)
