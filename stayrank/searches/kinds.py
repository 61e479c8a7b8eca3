"""Telling from a log whether each attribute is a fact of the hotel, of an offer or of a search."""

from typing import Literal

import numpy as np
import pandas as pd

from stayrank.markets import HOTEL
from stayrank.model.terms import known_values
from stayrank.schemas.searches import SEARCHES
from stayrank.sources.searches import search_numbers
from stayrank.weeks import mondays

Kind = Literal["hotel", "offer", "offer and search", "search"]
COST = "cost"
OF_HOTEL = ("stars", "review_rating")
MAX_STEADY = 0.02  # of a column's variation, what a hotel's own fact may have within its week
MAX_OFFER_VALUES = 12  # a number with more, such as a distance, depends on what was searched for


def attributes_of(searches: pd.DataFrame) -> list[str]:
    """List the columns of a frame of searches that describe what was shown."""
    further = [name for name in searches if name not in (*SEARCHES.names, COST)]
    return [name for name in (*OF_HOTEL, *further) if name in searches]


def _share_within(values: np.ndarray, groups: np.ndarray) -> float:
    """Compare how much known values differ within their groups and among all. NaN if untold."""
    is_known = ~np.isnan(values)
    values, groups = values[is_known], groups[is_known]
    if not len(values) or values.min() == values.max():
        return np.nan
    counts = np.bincount(groups)
    if not (repeats := len(values) - np.count_nonzero(counts)):
        return np.nan
    means = np.bincount(groups, values) / counts.clip(1)
    return np.square(values - means[groups]).sum() / repeats / values.var()


def attribute_kinds(searches: pd.DataFrame) -> dict[str, Kind]:
    """Say of each attribute whose fact it is, by where its values differ.

    One that is the same all through each search is the search's. One that holds steady through a
    hotel's week is the hotel's. Any other is an offer's, unless it is a number of many values on
    which a hotel's offers in one search agree: that belongs to the offer and the search together.
    """
    search = search_numbers(searches)
    hotel = searches.groupby(HOTEL).ngroup().to_numpy()
    week = pd.factorize(mondays(searches["searched_at"].dt.tz_localize(None).dt.normalize()))[0]
    in_week = pd.factorize(hotel * (week.max(initial=0) + 1) + week)[0]
    in_search = pd.factorize(hotel * (search.max(initial=0) + 1) + search)[0]
    kinds: dict[str, Kind] = {}
    for name in attributes_of(searches):
        codes, distinct = pd.factorize(known_values(searches, name), sort=True)
        values = np.where(codes < 0, np.nan, codes)  # as ranks, which one wild cell cannot sway
        is_measure = pd.api.types.is_numeric_dtype(distinct) and len(distinct) > MAX_OFFER_VALUES
        if name in OF_HOTEL:
            kinds[name] = "hotel"
        elif _share_within(values, in_search) > MAX_STEADY:
            kinds[name] = "offer"
        elif _share_within(values, search) == 0:
            kinds[name] = "search"
        elif _share_within(values, in_week) > MAX_STEADY:
            kinds[name] = "offer and search" if is_measure else "offer"
        else:
            kinds[name] = "hotel"
    return kinds
