"""What a search says of its stay and party, as numbers on which tastes may depend."""

from typing import Any

import numpy as np
import pandas as pd

from stayrank.model.travellers import Trip

TRIP_COLUMNS = ("check_in", "nights", "lead_days", "adults", "children", "rooms")
_SATURDAY = 5


def _numbers(trips: pd.DataFrame | Trip) -> list[Any]:
    """The `TRIP_COLUMNS`, with check-in as its weekday. What is not stated is NaN."""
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
