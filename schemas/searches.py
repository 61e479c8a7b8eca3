"""The search log, and what is learned from it."""

from dataclasses import replace

from stayrank.schemas.common import AS_OF, CITY, HOTEL_ID, MODEL_ID, MONEY
from stayrank.schemas.table import Column, Kind, Table


def _stated(
    name: str, kind: Kind, about: str, least: float | None = None, most: float | None = None
) -> Column:
    return Column(name, kind, about, nullable=True, lenient=True, minimum=least, maximum=most)


_CURRENCY = _stated("currency", "id", "Of the prices, such as `EUR`.")
CLICK_ASSUMED = _stated(
    "is_click_assumed", "flag", "Not read from a file. On a booked row: it came without a click."
)

SEARCHES = Table(
    "searches",
    "One row for each hotel shown in each search, with the further columns named in `attributes`.",
    (
        Column("search_id", "id", "Rows that share one are one search."),
        Column("searched_at", "time", "When the search was made."),
        CITY,
        HOTEL_ID,
        Column("position", "integer", "Its place in the whole list.", minimum=1, maximum=1_000),
        Column("price", "number", "Price shown, per room per night.", MONEY),
        Column("clicked", "flag", "A booking counts as a click too.", nullable=True),
        Column("booked", "flag", "A file needs this, `clicked`, or both.", nullable=True),
        _stated("check_in", "date", "First night. Or give `lead_days`."),
        _stated("lead_days", "integer", "Days from the search to check-in.", 0, 1_000),
        _stated("check_out", "date", "Departure. Or give `nights`."),
        _stated("nights", "integer", "Length of the stay.", 1, 730),
        _stated("adults", "integer", "Adults in the party.", 0, 1_000),
        _stated("children", "integer", "Children in the party.", 0, 1_000),
        _stated("rooms", "integer", "Rooms asked for.", 1, 1_000),
        _stated("purpose", "label", "The trip's purpose, such as business."),
        _stated("stars", "number", "Hotel class. 0 means unknown.", 0, 7),
        _stated("review_rating", "number", "Guests' score as shown. 0 means unknown.", 0, 100),
        replace(_stated("usual_price", "number", "What the hotel usually costs."), unit=MONEY),
        Column("random_order", "flag", "The list was shuffled.", nullable=True),
        _stated("variant", "label", "The arm of an experiment."),
        _CURRENCY,
        _stated("visitor_id", "id", "Who searched. It is stored only as a keyed hash."),
        _stated("offer_id", "id", "Tells apart several offers of one hotel in a search."),
        _stated("sorted_by", "label", "The traveller's sort. Empty where the site chose."),
        _stated("is_sponsored", "flag", "The hotel paid for this place."),
        _stated("page", "integer", "The page of the list, from 1.", 1, 1_000),
        _stated("device", "label", "The visitor's device, such as mobile."),
        _stated("country", "label", "The visitor's country."),
        _stated("commission", "number", "What the site earns, as a share of the price.", 0, 1),
        replace(_stated("total_price", "number", "For all nights and rooms."), unit=MONEY),
        _stated("clicked_at", "time", "When it was clicked, if the log says."),
        _stated("booked_at", "time", "When it was booked, if the log says."),
        _stated("cancelled_at", "time", "When its booking was cancelled. `booked` is then false."),
        CLICK_ASSUMED,
    ),
    order=("searched_at", "search_id", "position"),
    open=True,
    period="day",
    dated_by=("searched_at",),
)

SHOWN_HOTELS = Table(
    "shown_hotels",
    "Each hotel that searches show, once for each currency in which they price it.",
    (CITY, HOTEL_ID, _CURRENCY, Column("first_shown", "date", "The day of the first of them.")),
    order=("city", "hotel_id"),
)

SEARCH_HOTELS = Table(
    "search_hotels",
    "Every hotel that a choice model knows, whether or not its city is published.",
    (
        MODEL_ID,
        CITY,
        HOTEL_ID,
        Column("name", "text", "From the other sources, as is its position.", nullable=True),
        Column("latitude", "number", "WGS 84.", "degrees", nullable=True),
        Column("longitude", "number", "WGS 84.", "degrees", nullable=True),
        Column("appeal", "number", "What its clicks show beyond its terms, shrunk.", "utility"),
        Column("quality_error", "number", "Standard error at its recent price.", "utility"),
        Column("recent_price", "number", "Shown lately, on a date of ordinary demand.", MONEY),
        Column(
            "median_price",
            "number",
            "Of the prices shown. In a large log, the mean of its parts' medians.",
            MONEY,
            nullable=True,
        ),
        Column("price_days", "integer", "The days on which they were shown.", nullable=True),
        Column("last_shown", "date", "The day of the last search that showed it.", nullable=True),
        Column("shown", "integer", "Its showings in the searches that the model learned from."),
        Column("mean_position", "number", "In those not in random order.", nullable=True),
        Column("clicks", "integer", "In those searches."),
        Column("bookings", "integer", "In those searches."),
        _CURRENCY,
        Column("characteristics", "text", "Its latest characteristics, as a JSON object."),
    ),
    key=("model_id", "city", "hotel_id"),
    partition=("model_id",),
)

SEARCH_DAYS = Table(
    "search_days",
    "The searches with a click that a choice model learned from. A city with fewer than "
    "`searches.min_searches` in all is too thin to publish.",
    (
        MODEL_ID,
        CITY,
        Column("date", "date", "The day on which they were made."),
        Column("searches", "integer", "How many.", minimum=1),
    ),
    key=("model_id", "city", "date"),
    partition=("model_id",),
)

SEARCH_NIGHTS = Table(
    "search_nights",
    "The choice model that serves each as-of date.",
    (AS_OF, MODEL_ID),
    key=("as_of",),
    partition=("as_of",),
)
