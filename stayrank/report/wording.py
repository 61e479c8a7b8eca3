"""Plain words for the names and numbers in the lake."""

import math
from datetime import timedelta

import pandas as pd

from stayrank.quoting import for_terminal
from stayrank.ranking.words import LOGGED as LOGGED
from stayrank.ranking.words import feature_name as feature_name
from stayrank.schemas.location import NEARBY as NEARBY
from stayrank.weeks import day_in_words, monday_of

MAX_TEXT, MAX_NAME = 400, 160
DASH = "–"
day = day_in_words

PARTS = {
    "price": "Price",
    "location": "Location",
    "service": "Class and service",
    "reviews": "Reviews",
    "rest": "Other appeal",
}
GROUPS = PARTS | {
    "reviews": "Ratings and what guests say",
    "review_text": "How reviews read",
    "sales": "Counts that reflect sales",
}
ORDERS = {
    "as shown": "the site's own order",
    "class": "most stars",
    "rating": "best rated",
    "review count": "most reviewed",
    "amenities": "most amenities",
}

UNITS = {"characters": "characters", "complexity": "characters", "smog": "school grades"}

KINDS = {
    "logit": ("Shared tastes", "Everyone weighs price and features alike."),
    "nested": ("Kinds of hotel", "Hotels of one kind compete most with each other."),
    "blp": ("Varied tastes", "Some travellers mind price more than others."),
    "hybrid": ("Kind first, then features", "Travellers pick a kind, then their best hotel in it."),
    "pure": ("Features alone", "Price and features alone decide each choice."),
    "nested_blp": ("Varied tastes and kinds", "Tastes vary, and similar hotels compete most."),
}
VARIANTS = {
    "market size +20%": "a fifth more potential travellers",
    "market size -20%": "a fifth fewer potential travellers",
    "size by number of hotels": "potential travellers in proportion to hotels",
    "unreviewed hotels as the outside good": "only reviewed hotels compared",
    "city-night markets": "night by night, not week by week",
    "revenue shares": "revenue counted, not room-nights",
}


def sentence_case(text: str) -> str:
    return text[:1].upper() + text[1:]


def clipped(text: str, length: int = MAX_TEXT) -> str:
    """Of bounded length, and without the controls that would reverse the text around it."""
    return for_terminal(text if len(text) <= length else f"{text[: length - 1]}…")


def week_span(week: str) -> str:
    """Such as `7–13 Nov 2016`."""
    first = monday_of(week)
    last = first + timedelta(days=6)
    if first.month == last.month:
        return f"{first.day}{DASH}{day(last)}"
    return f"{first.day} {first:%b} {DASH} {day(last)}"


def places_for(size: float) -> int:
    """Decimal places that show a number of this size to about three figures."""
    return min(max(2 - math.floor(math.log10(size)), 0), 6) if 0 < size < math.inf else 2


def figure(number: float | None, places: int = 0, sign: str = "") -> str:
    if number is None or pd.isna(number):
        return DASH
    return f"{number:{sign}z,.{places}f}".replace("-", "−")


def signed(number: float | None, places: int = 0) -> str:
    return figure(number, places, "+")


def percent(share: float | None, places: int = 0) -> str:
    return DASH if share is None or pd.isna(share) else f"{figure(100 * share, places)}%"


def change(share: float | None) -> str:
    """Such as `+4.2%`."""
    return DASH if share is None or pd.isna(share) else f"{signed(100 * share, 1)}%"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
