"""What a file of geotags yields."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

MAPPED = "mapped"
MIN_TOWN_POPULATION = 10_000
WHOLE_EARTH = (-180.0, -90.0, 180.0, 90.0)
_CELL_DEGREES = 0.002


@dataclass(frozen=True)
class Geotags:
    """One file's tags.

    Attributes:
        rows: `kind`, and either `longitude` and `latitude` or a `shape` in WKT.
        kinds: The kinds whose absence from this file means something.
        reach: A place is covered within this many metres of a point of kind `mapped`...
        box: ...and within this west, south, east and north.
        rejects: `file`, `row` and `reason` of each bad row.
    """

    rows: pd.DataFrame
    kinds: list[str]
    reach: float
    box: tuple[float, float, float, float] = WHOLE_EARTH
    rejects: pd.DataFrame = field(default_factory=pd.DataFrame)


def mark_coverage(coordinates: np.ndarray) -> pd.DataFrame:
    """Rows of kind `mapped`: the middle of each cell of about 200 m that has a point."""
    cells = pd.DataFrame(np.round(coordinates / _CELL_DEGREES), columns=["longitude", "latitude"])
    return (cells.drop_duplicates() * _CELL_DEGREES).round(6).assign(kind=MAPPED)
