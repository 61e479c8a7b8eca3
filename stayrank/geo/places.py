"""One checked pair of coordinates for each hotel."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from stayrank.geo.distances import in_space
from stayrank.identity import name_key

PAIR = ["longitude", "latitude"]
_SAME_CITY_METRES = 100_000


def _is_on_earth(pairs: np.ndarray) -> np.ndarray:
    return (np.abs(pairs) <= (180, 90)).all(axis=1) & pairs.any(axis=1)


def _medians(positions: np.ndarray, by: pd.Series) -> np.ndarray:
    return (
        pd.DataFrame(positions, by.index).groupby(by, dropna=False).transform("median").to_numpy()
    )


def locate(sources: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Make `hotel_places` from frames of `hotel_id`, `city`, `latitude` and `longitude`.

    A hotel's first usable pair wins. A pair is turned round if its latitude is beyond a pole, or
    if that brings the hotel home to the rest of its city.
    """
    given = pd.concat(sources, ignore_index=True)
    towns = given["city"].map(name_key, na_action="ignore")
    cities = towns.groupby(given["hotel_id"]).transform("nunique")
    given = given[given["city"].notna() | (cities < 2)].reset_index(drop=True)  # else whose is it?
    city = given["city"].fillna(given.groupby("hotel_id")["city"].transform("first"))
    town = city.map(name_key, na_action="ignore")
    pairs = given[PAIR].to_numpy(float)
    is_good, is_good_turned = _is_on_earth(pairs), _is_on_earth(pairs[:, ::-1])
    centres = _medians(np.where(is_good[:, None], in_space(pairs), np.nan), town)
    away, away_turned = (
        np.linalg.norm(in_space(tried) - centres, axis=1) for tried in (pairs, pairs[:, ::-1])
    )
    comes_home = (away > _SAME_CITY_METRES) & (away_turned <= _SAME_CITY_METRES)
    turned = is_good_turned & (comes_home | (~is_good & np.isnan(away)))
    problem = np.select(
        [turned, is_good, np.isnan(pairs).any(axis=1), ~pairs.any(axis=1)],
        ["latitude and longitude swapped, and turned round", "", "no coordinates", "at (0, 0)"],
        "coordinates out of range",
    )
    pairs = np.where(turned[:, None], pairs[:, ::-1], np.where(is_good[:, None], pairs, np.nan))
    places = pd.DataFrame(pairs, columns=PAIR).assign(
        hotel_id=given["hotel_id"], city=city, town=town, problem=problem
    )
    rank = np.select([is_good | turned, problem != "no coordinates"], [0, 1], 2)
    places = places.iloc[np.argsort(rank, kind="stable")].drop_duplicates(["hotel_id", "town"])
    places["problem"] = places["problem"].mask(places["problem"] == "")
    return places.drop(columns="town").reset_index(drop=True)
