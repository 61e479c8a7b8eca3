"""The sources that are checked, and the city and day to which each of their rows belongs.

A source's declaration is all that the checks know of it. Every column of numbers or flags that it
does not mention, further attributes included, is judged by its mean, its blanks, and how well it
matches each hotel's usual value. An attribute of text is judged by the last two.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import date
from math import inf
from typing import Literal

import numpy as np
import pandas as pd

from stayrank.identity import hotel_ids
from stayrank.schemas import Table
from stayrank.schemas.location import HOTEL_CRIME, LOCATION
from stayrank.schemas.reviews import REVIEWS
from stayrank.schemas.searches import SEARCHES
from stayrank.schemas.sources import BOOKINGS, COSTS, EXCHANGE_RATES, HOTELS, MARKET_SIZES, RATES

UNDATED = date(1970, 1, 1)
NOWHERE = "(unknown hotels)"  # the city of rows that name none, where their hotel has none either
PRICES = ("price", "usual_price")
RATE_STEP = 1.15  # times, by which a rate of exchange may move at once


@dataclass(frozen=True, eq=False)
class CheckedSource:
    """How one source is profiled and judged.

    Attributes:
        kind: A row of `evidence` is something that a traveller did, and a fit learns from it. A
            `listing` has much the same hotels each day. A row of `changes` holds until the next.
            Other rows come `irregularly`.
        day: The columns that give a row's day. The first that is not null counts.
        night: The date that a row's price is for.
        ended: A date that few rows have, from which a row no longer counts.
        sizes: Columns that are judged by the ratio of their medians.
        of_events: Columns that describe a search or booking, and not its hotel.
        labels: The table's own columns of text that should match each hotel's usual value.
        copied: Rows that agree in these columns are duplicates.
        ignored: Columns and figures that change in a sound source.
        limits: By figure or kind of figure, the fields of its `Measure` that differ here.
        price_power: The limit of prices is `checks.max_price_change` to this power.
        settings: Those that decide what the table holds, if not the source's own.
    """

    table: Table
    kind: Literal["evidence", "listing", "changes", "irregularly"] = "irregularly"
    day: tuple[str, ...] = ()
    night: str = ""
    ended: str = ""
    sizes: tuple[str, ...] = ("price",)
    of_events: tuple[str, ...] = ()
    labels: tuple[str, ...] = ()
    copied: tuple[str, ...] = ()
    ignored: tuple[str, ...] = ()
    limits: Mapping[str, dict] = field(default_factory=dict)
    price_power: float = 1.0
    settings: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        return self.table.name

    @property
    def is_evidence(self) -> bool:
        return self.kind == "evidence"

    @property
    def is_regular(self) -> bool:
        """Whether rows should keep coming, in about their usual number."""
        return bool(self.day) and self.kind in ("evidence", "listing")

    @property
    def read_with(self) -> tuple[str, ...]:
        return self.settings or (f"sources.{self.name}",)

    def uncounted(self, limits: Mapping[str, dict]) -> "CheckedSource":
        """Declare a further profile of the source, in which the count of rows is not judged."""
        return replace(self, kind="irregularly", limits={**self.limits, **limits})


_OF_TRIPS = ("lead_days", "nights", "adults", "children", "rooms")
_FAR_OUT = {"variance": 9.0, "most_spread": inf}  # one trip may be a hundred times the usual
# A town's first few searches or bookings may all be of one visitor, or of one hotel.
_IN_TOWNS: dict[str, dict] = {
    "new:hotel_id": {"least_events": 18},
    "mean": {"least_events": 6},
    "leapt": {"least_events": 15},
    "single": {"least_events": 6},
    "stay": {"least_events": 6},
}
# An undated table has the same hotels each night, so chance changes none of their facts.
_SAME_HOTELS = {"scale": "place", "down": 0.2, "variance": 0.01}
# Those that name cities come first, since they place the others' rows.
TRADE = (
    CheckedSource(
        SEARCHES,
        "evidence",
        day=("searched_at",),
        sizes=("price", "usual_price"),
        of_events=(*_OF_TRIPS, "random_order", "is_sponsored"),
        limits={
            **_IN_TOWNS,
            "gone:rows": {"up": 0.35},  # the site may choose to show fewer
            **{f"mean:{name}": _FAR_OUT for name in _OF_TRIPS},
        },
        ignored=(
            *("position", "clicked", "booked", "variant", "sorted_by", "page", "total_price"),
            *("clicked_at", "booked_at", "cancelled_at", "is_click_assumed"),
            "filled:usual_price",
        ),
    ),
    CheckedSource(
        BOOKINGS,
        "evidence",
        day=("booked_on",),
        night="check_in",
        ended="cancelled_on",
        sizes=("price", "rooms", "hotel_rooms"),
        of_events=("rooms",),
        labels=("hotel_name",),
        copied=("check_in", "check_out", "price"),
        ignored=("filled:price", "booking_id", "status", "is_cancelled", "wild:hotel_rooms"),
        limits={  # groups come a few at a time
            **_IN_TOWNS,
            "wild:rooms": {"variance": 0.1},
            "median:rooms": {"least_events": 6},
        },
    ),
    CheckedSource(
        HOTELS,
        "listing",
        ended="closed_on",
        sizes=("price", "rooms"),
        labels=("name",),
        ignored=("valid_from", "opened_on"),
        limits={
            "new:hotel_id": {"up": 0.2},
            "filled": _SAME_HOTELS | {"variance": 0.03},
            "match": _SAME_HOTELS | {"variance": 0.03, "least_events": 4},
            "match:price": {"scale": "correlation", "down": 0.3, "variance": 0.25},  # as elsewhere
        },
    ),
    CheckedSource(
        RATES,
        "listing",
        day=("quoted_on", "date"),
        night="date",
        ignored=("filled:price", "is_available", "rooms_left"),
        limits={  # a list owes little to chance
            "events:rows": {"down": 1.6, "up": inf, "variance": 0.25},
            # Hotels that are full may be left out for some nights, but not for long.
            "gone:rows": {"up": 0.15, "variance": 0.03, "is_fine": True, "is_harmful": False},
            "nights:date": {"down": 1.5, "variance": 0.05},
            "level:price": {"far": 1},  # in doubt, every city would be served old prices
            "lead:date": {"down": 3, "up": 3, "variance": 0.5},
        },
        price_power=1.5,  # a future night's price can soar with no sign yet of the demand for it
    ),
    CheckedSource(
        COSTS, "changes", day=("date",), limits={"wild": {"up": 0.01, "variance": 0.005}}
    ),
    CheckedSource(
        MARKET_SIZES,
        sizes=("size",),
        ignored=("week",),
        limits={"median:size": {"variance": 0.001, "least_events": 1}},
    ),
    CheckedSource(
        EXCHANGE_RATES,
        "changes",
        day=("date",),
        sizes=("rate",),
        limits={
            "median:rate": {"down": RATE_STEP, "up": RATE_STEP, "variance": 1e-4, "least_events": 1}
        },
    ),
)
# Later stages make these tables, from files, pages and tiles. They know the hotels from the above.
FEATURES = (
    CheckedSource(
        REVIEWS,
        day=("date",),
        copied=("text",),
        ignored=("review_id",),
        limits={
            # In points, since a few guests rate many standard deviations below all the others.
            "mean:rating": {"scale": "place", "down": 0.8, "up": 0.8, "variance": 1.5},
            "new:hotel_id": {"up": 0.6, "is_harmful": False},
        },
        settings=("sources.reviews", "sources.pages", "reviews.crawl", "reviews.url_template"),
    ),
    CheckedSource(
        LOCATION,
        sizes=("crime_rate",),
        ignored=(
            *("lost:rows", "restaurants", "shops"),
            *(name for name in LOCATION.names if name.endswith("_source")),
        ),
        limits={
            "new:hotel_id": {"up": inf},  # its rows are the other sources' hotels
            "match": _SAME_HOTELS,
        },
        settings=(
            "location",
            *(f"sources.{name}" for name in ("tiles", "osm", "geonames", "votes", "crime")),
        ),
    ),
)
SOURCES = {source.name: source for source in (*TRADE, *FEATURES)}
SOURCE_OF_TABLE = SOURCES | {HOTEL_CRIME.name: SOURCES[LOCATION.name]}
EVIDENCE = tuple(source.name for source in TRADE if source.is_evidence)


def day_number(day: date) -> int:
    """Count the days from `UNDATED`, as NumPy does."""
    return (day - UNDATED).days


def day_of(number: int | np.integer) -> date:
    """Invert `day_number`."""
    return date.fromordinal(UNDATED.toordinal() + int(number))


def day_numbers(dates: pd.Series) -> np.ndarray:
    """Give the `day_number` of each date or time. A missing one is below zero."""
    return pd.DatetimeIndex(dates).tz_localize(None).to_numpy("M8[D]").view(np.int64)


def row_days(source: CheckedSource, rows: pd.DataFrame) -> np.ndarray:
    """Give the `day_number` on which each row was made."""
    days = np.zeros(len(rows), np.int64)
    for name in reversed(source.day):
        days = np.where(rows[name].notna(), day_numbers(rows[name]), days)
    return days


def row_cities(rows: pd.DataFrame, homes: pd.Series) -> pd.Series:
    """Give each row's city: its own, or else its hotel's in `homes`, which is by id.

    A pair of currencies counts as a city.
    """
    if "city" not in rows:
        return rows["from_currency"] + " to " + rows["to_currency"]
    if not rows["city"].hasnans:
        return rows["city"]
    ids = hotel_ids(homes.index.tolist()).respell(rows["hotel_id"])
    cities = rows["city"].fillna(ids.map(homes).astype("str"))
    return cities.fillna(homes.iloc[0]) if homes.nunique() == 1 else cities


def currencies_of(pair: str) -> tuple[str, str]:
    """Give the two currencies of a pair that `row_cities` has named."""
    given, _, to = pair.partition(" to ")
    return given, to


def with_homes(homes: pd.Series, rows: pd.DataFrame) -> pd.Series:
    """Add to `homes` the hotels that these rows are the first to put in a city."""
    if "hotel_id" not in rows:
        return homes
    named = rows[["hotel_id", "city"]].dropna().drop_duplicates("hotel_id")
    both = pd.concat([homes, named.set_index("hotel_id")["city"]])
    return both[~both.index.duplicated()]
