"""A fair sample of a log that is too large to hold, in which every search has the same chance.

A ranking learns of a hotel from its own city's searches, so cities are drawn whole where they can
be. A larger city is likelier to be drawn, and is then thinned by visitor to make up for that.
"""

import numpy as np
import pandas as pd

MAX_ROWS = 1_500_000
CITY_ROWS = 100_000  # no city is thinned below this


def shares_kept(city_rows: pd.Series) -> pd.Series:
    """Give, for each city that is drawn, the share of its visitors to keep."""
    rate, sizes = (
        min(MAX_ROWS / city_rows.sum(), 1),
        city_rows.sort_index().sort_values(kind="stable"),
    )
    chances = (rate * (sizes / CITY_ROWS).clip(lower=1)).clip(upper=1)
    # Drawing at even steps through the cities, by size, gives each size its due.
    is_drawn = np.diff(np.floor(chances.cumsum() + 0.5), prepend=0) > 0
    return (rate / chances)[is_drawn]


def sampled(rows: pd.DataFrame, shares: pd.Series) -> pd.DataFrame:
    """Keep the rows of a part of the log that are in the sample. A visitor's lot never changes."""
    rows = rows[rows["city"].isin(shares.index)]
    who = rows["visitor_id"].astype("str").fillna(rows["search_id"])
    lots = pd.util.hash_pandas_object(who, index=False) / 2.0**64
    return rows[lots <= rows["city"].map(shares).astype(float)]
