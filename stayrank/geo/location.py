"""One value for each of a hotel's location characteristics, from the best source that has one."""

import numpy as np
import pandas as pd

from stayrank.schemas.location import COUNTED, NEARBY

ENOUGH_NOES = 30


def known_values(
    hotels: pd.Series, feature: str, labels: pd.DataFrame, tagged: pd.DataFrame
) -> pd.DataFrame:
    """`value` (0, 1 or null) and `source` by hotel: the crowd's label, else the geotags'."""
    voted = labels[labels["feature"] == feature].set_index("hotel")["label"].reindex(hotels)
    tags = tagged.set_index("hotel").reindex(hotels)
    return pd.DataFrame(
        {
            "value": voted.fillna(tags[feature]).astype("float64"),
            "source": tags[f"{feature}_source"].mask(voted.notna(), "votes"),
        }
    )


def _is_weak_no(known: pd.DataFrame) -> pd.Series:
    """Mark where GeoNames alone says no. It lacks many places, and has one point for a river."""
    return (known["source"] == "geonames") & (known["value"] == 0)


def training_labels(known: pd.DataFrame) -> pd.DataFrame:
    """Blank the weak noes among `known_values`, where enough firm ones remain."""
    is_weak = _is_weak_no(known)
    firm_noes = ((known["value"] == 0) & ~is_weak).sum()
    if firm_noes < ENOUGH_NOES:
        return known
    return known.assign(value=known["value"].mask(is_weak))


def join_location(
    hotels: pd.Series,
    labels: pd.DataFrame,
    tagged: pd.DataFrame,
    predictions: pd.DataFrame,
    crime: pd.DataFrame,
) -> pd.DataFrame:
    """The `location` table, from the tables that the other stages of the branch wrote."""
    latest = crime.sort_values("week").drop_duplicates("hotel", keep="last")
    table = latest.set_index("hotel").reindex(hotels)
    predicted = predictions.set_index("hotel").reindex(hotels, columns=list(NEARBY))
    for feature in NEARBY:
        known = known_values(hotels, feature, labels, tagged)
        is_filled = (known["value"].isna() | _is_weak_no(known)) & predicted[feature].notna()
        table[feature] = known["value"].mask(is_filled, predicted[feature])
        table[f"{feature}_source"] = known["source"].mask(is_filled, "classifier")
    table[list(COUNTED)] = tagged.set_index("hotel").reindex(hotels)[list(COUNTED)]
    total = table[list(COUNTED)].astype("float64").sum(axis="columns", min_count=1)
    table["log_restaurants_and_shops"] = np.log1p(total)
    table["restaurants_and_shops_source"] = pd.Series("osm", table.index).where(total.notna())
    return table.reset_index()
