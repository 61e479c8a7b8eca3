"""What a search says of its stay and party, as numbers on which tastes may depend."""

import numpy as np
import pandas as pd

TRIP_COLUMNS = ("check_in", "nights", "lead_days", "adults", "children", "rooms")
_SATURDAY = 5


def trip_traits(trips: pd.DataFrame | dict[str, object]) -> dict[str, np.ndarray]:
    """Give each trait of each search, or of one trip. What is not stated is NaN."""

    def number(name: str) -> np.ndarray:
        given = trips.get(name)
        if isinstance(given, pd.Series):
            return given.to_numpy(float, na_value=np.nan)
        return np.array([np.nan if given is None else given], float)

    def flag(holds: np.ndarray, *stated: np.ndarray) -> np.ndarray:
        return np.where(np.isnan(sum(stated)), np.nan, holds)

    nights, lead, adults, children, rooms = map(number, TRIP_COLUMNS[1:])
    days = np.atleast_1d(np.asarray(trips.get("check_in"), "datetime64[D]"))
    weekday = np.where(np.isnat(days), np.nan, (days.astype("int64") + 3) % 7)
    return {
        "with children": flag(children > 0, children),
        "one adult": flag(adults == 1, adults),
        "several rooms": flag(rooms > 1, rooms),
        "log nights": np.log(nights.clip(1, 14)),
        "log lead days": np.log1p(lead.clip(0, 365)),
        "Saturday night": flag((_SATURDAY - weekday) % 7 < nights, weekday, nights),
    }
