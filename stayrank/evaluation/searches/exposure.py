"""Where travellers look, and which good hotels the site shows where they do not."""

import numpy as np
import pandas as pd

from stayrank.evaluation.searches.slates import Slates

MAX_POSITIONS = 40
MIN_SHOWN = 5  # ranked searches of a hotel, below which its usual place is not known
TOP_PART = 0.25
MAX_BURIED = 20  # in a city


def by_position(slates: Slates, attention: np.ndarray) -> pd.DataFrame:
    """For each position: the model's attention against the first's, and the click rates seen."""
    clicked = pd.Series(slates.clicked, dtype=float)
    rows = {
        "attention": np.exp(attention),
        "ranked_rate": clicked.where(slates.is_ranked[slates.of_row]),
        "shuffled_rate": clicked.where(slates.is_shuffled[slates.of_row]),
    }
    position = pd.DataFrame(rows).groupby(slates.rows["position"].to_numpy())
    table = position.mean().assign(shown=position.size()).head(MAX_POSITIONS)
    return table.rename_axis("position").reset_index()


def buried_hotels(slates: Slates, score: np.ndarray, is_own: np.ndarray) -> pd.DataFrame:
    """Hotels that the score puts in a list's first quarter, and the site in its second half.

    Places are means over the searches that showed the hotel and `is_own`. A city's largest gaps
    come first.
    """
    places = slates.rows[["city", "hotel_id"]].assign(
        shown_place=slates.place,
        our_place=slates.reordered(score, slates.place),
        listed=np.bincount(slates.of_row)[slates.of_row],
    )
    hotel = places[is_own[slates.of_row]].groupby(["city", "hotel_id"])
    hotels = hotel.mean().assign(searches=hotel.size()).reset_index()
    buried = hotels[
        (hotels["searches"] >= MIN_SHOWN)
        & (hotels["our_place"] <= TOP_PART * hotels["listed"])
        & (hotels["shown_place"] > (hotels["listed"] + 1) / 2)
    ]
    gaps = (buried["our_place"] - buried["shown_place"]).sort_values(kind="stable")
    return buried.loc[gaps.index].groupby("city").head(MAX_BURIED)
