"""Where the ranking's tables come from, and how they become markets."""

import re
import unicodedata
from typing import Any, Literal

from pydantic import Field, model_validator

from stayrank.config.location import LocationSources
from stayrank.config.patterns import PatternSources
from stayrank.config.reviews import ReviewSources
from stayrank.config.section import Section, Source
from stayrank.config.surveys import SurveySources
from stayrank.errors import SettingsError


def attribute_name(header: str) -> str:
    """Give the name under which an undeclared column is kept."""
    return re.sub(r"\W+", "_", unicodedata.normalize("NFKC", header).casefold()).strip("_")


class PricedSource(Source):
    currency: str | None = Field(
        None, pattern="^[A-Z]{3}$", description="Of prices that state none, such as `EUR`."
    )


class StaysSource(PricedSource):
    nightly_prices: bool = Field(
        False, description="Says that prices are right as read, though they move with the nights."
    )


class BookingsSource(StaysSource):
    max_nights: int = Field(90, ge=1, le=730, description="Longer stays are rejected.")
    statuses: dict[str, Literal["stands", "cancelled"]] = Field(
        {}, description='`word = "stands"` or `"cancelled"`, for status words that are not known.'
    )


ShapeCheck = Literal[
    "only_clicks",
    "one_row",
    "top_rows",
    "ends_at_click",
    "lone_outcomes",
    "rising_attention",
    "ends_after_click",
    "known_after",
    "all_sorted",
    "lost_outcomes",
]


class SearchesSource(StaysSource):
    events: dict[str, Literal["list", "click", "booking", "cancellation", "ignore"]] = Field(
        {}, description='`word = "click"` and so on, for names of events that are not known.'
    )
    clicks: Source | None = Field(None, description="Clicks that are kept apart from the lists.")
    bookings: Source | None = Field(None, description="The lists' bookings, if kept apart.")
    cancellations: Source | None = Field(None, description="Their cancellations, if kept apart.")
    site_orders: list[str] = Field(
        [], description="Further words in `sorted_by` that mean the site's own order."
    )
    max_position: int | None = Field(None, ge=2, description="Rows further down are left out.")
    skip_checks: list[ShapeCheck] = Field([], description="Checks of the log's shape to leave out.")

    @property
    def outcome_sources(self) -> dict[str, Source]:
        """The sources of clicks, bookings and cancellations that are set, by name."""
        return {name: value for name, value in self if isinstance(value, Source)}


class TradeSources(Section):
    bookings: BookingsSource | None = Field(
        None, description="Bookings. The ranking needs these or searches."
    )
    searches: SearchesSource | None = Field(
        None, description="The search log: a row for each hotel shown."
    )
    hotels: PricedSource | None = Field(None, description="Hotels and their attributes.")
    rates: PricedSource | None = Field(None, description="Prices on offer, by date.")
    costs: Source | None = Field(None, description="Cost shifters, which identify price.")
    market_sizes: Source | None = Field(None, description="Potential demand of each city.")
    exchange_rates: Source | None = Field(
        None, description="Exchange rates by date, for a city whose prices mix currencies."
    )


class Sources(PatternSources, SurveySources, LocationSources, ReviewSources, TradeSources):
    """The `[sources]` table."""

    @model_validator(mode="before")
    @classmethod
    def _read_crime_areas(cls, given: Any) -> Any:
        """Naming a column of the hotels in `crime.by` is enough to have it read."""
        match given:
            case {"crime": {"by": str(by)}, "hotels": dict(hotels)}:
                if isinstance(named := hotels.get("attributes", []), list) and by not in named:
                    return given | {"hotels": hotels | {"attributes": [*named, by]}}
        return given

    def require_evidence(self) -> dict[str, Source]:
        """Give, by name, the sources that a ranking can be learned from."""
        given = {
            name: source for name in ("bookings", "searches") if (source := getattr(self, name))
        }
        if not given:
            remedy = "Add [sources.bookings] or [sources.searches] to the settings, with a `path`."
            raise SettingsError("", remedy)
        return given


class MarketSettings(Section):
    peak_share: float = Field(
        0.5,
        gt=0,
        lt=1,
        description="Without market sizes, a market's size is proportional to its number of "
        "hotels, such that they hold this share in the city's busiest week.",
    )
    history_weeks: int = Field(52, ge=1, description="Weeks of history that a model learns from.")
