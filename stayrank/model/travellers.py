"""What is known of one traveller and their trip."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any

import numpy as np
import pandas as pd

TRIP_COLUMNS = ("check_in", "nights", "lead_days", "adults", "children", "rooms")
LABELS = ("device", "country", "sorted_by")  # beside purpose, those on which tastes may depend
_SATURDAY = 5


@dataclass(frozen=True)
class Trip:
    """The stay and the party that a search states. What it does not state is None."""

    check_in: date | None = None
    nights: int | None = None
    lead_days: int | None = None
    adults: int | None = None
    children: int | None = None
    rooms: int | None = None


@dataclass(frozen=True)
class SeenOffer:
    """An offer that a visitor was shown in an earlier search."""

    hotel_id: str | float
    price: float
    clicked: bool


@dataclass(frozen=True)
class Traveller:
    """Whom offers are scored for. With nothing stated, it is the mean traveller."""

    purpose: str | None = None
    income: float | None = None
    trip: Trip = Trip()
    device: str | None = None
    country: str | None = None
    history: Sequence[SeenOffer] = ()
    sorted_by: str | None = None

    @property
    def description(self) -> str:
        """The purpose and income in words. Empty if neither is stated."""
        traits = []
        if self.purpose is not None:
            traits.append(f"purpose {self.purpose}")
        if self.income is not None:
            traits.append(f"income {self.income:,.0f}")
        return " and ".join(traits)


ANYONE = Traveller()


def purpose_name(typed: str) -> str:
    """Spell a trip purpose as a model names it."""
    return " ".join(typed.split()).casefold()


def _numbers(trips: pd.DataFrame | Trip) -> list[Any]:
    """Give the `TRIP_COLUMNS`, with check-in as its weekday. What is not stated is NaN."""
    if isinstance(trips, Trip):
        weekday = trips.check_in and trips.check_in.weekday()
        given = [weekday, *(getattr(trips, name) for name in TRIP_COLUMNS[1:])]
        return [np.nan if value is None else value for value in given]
    trips = trips.reindex(columns=TRIP_COLUMNS)
    trips["check_in"] = pd.to_datetime(trips["check_in"]).dt.day_of_week
    return [trips[name].to_numpy(float, na_value=np.nan) for name in TRIP_COLUMNS]


def trip_traits(trips: pd.DataFrame | Trip) -> dict[str, Any]:
    """Give each trait of each search as an array, or of one trip as a number. NaN if unknown."""
    weekday, nights, lead, adults, children, rooms = _numbers(trips)

    def flag(holds: Any, stated: Any) -> Any:
        return holds + 0 * stated

    return {
        "with children": flag(children > 0, children),
        "one adult": flag(adults == 1, adults),
        "several rooms": flag(rooms > 1, rooms),
        "log nights": np.log(np.minimum(np.maximum(nights, 1), 14)),
        "log lead days": np.log1p(np.minimum(np.maximum(lead, 0), 365)),
        "Saturday night": flag((_SATURDAY - weekday) % 7 < nights, weekday + nights),
    }
