"""Ordering live offers from Python: a frame in, and a frame out."""

from collections.abc import Mapping
from functools import cache
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from pandas.api.internals import create_dataframe_from_blocks

from stayrank.errors import InputError
from stayrank.identity import id_text
from stayrank.model import CityModel, Offers, Traveller, match_offers, score
from stayrank.model.terms import as_array

LiveOffers: TypeAlias = pd.DataFrame | pd.Series | Mapping[Any, float]
_FIGURES = ("utility", "advantage", "fair_price", "value", "is_known")


def _columns(model: CityModel, offers: LiveOffers) -> dict[str, Any]:
    """Take the columns that scoring can use."""
    if isinstance(offers, pd.Series):
        return {"hotel_id": offers.index.tolist(), "price": offers.tolist()}
    if isinstance(offers, Mapping):
        return {"hotel_id": [*offers], "price": [*offers.values()]}
    given = set(offers.columns.tolist())
    used = {"offer_id", "price", "usual_price", *model.terms_by_column} & given
    columns: dict[str, Any] = {name: as_array(offers[name]) for name in used}
    if "hotel_id" in given:
        columns["hotel_id"] = offers["hotel_id"].tolist()
    return columns


def _matched(model: CityModel, offers: LiveOffers) -> Offers:
    facts = _columns(model, offers)
    if not len(offers) or not {"hotel_id", "price"} <= facts.keys():
        raise InputError("", "Give at least one offer, with a hotel_id and a price.")
    ids, prices = np.array(facts.pop("hotel_id"), object), facts.pop("price")
    if (is_missing := pd.isna(ids)).any():
        raise InputError("", "Give the hotel's id.", f"offers[{is_missing.argmax()}].hotel_id")
    if not (isinstance(prices, np.ndarray) and prices.dtype == float):
        prices = pd.to_numeric(np.array(prices, object), errors="coerce")
    return match_offers(model, ids, prices, facts, facts.pop("offer_id", None))


@cache
def _header(names: tuple[str, ...]) -> pd.Index:
    return pd.Index(names)


def _as_frame(columns: Mapping[str, Any], count: int) -> pd.DataFrame:
    """Make a frame of ready arrays. The usual constructor would cost more than the scoring."""
    blocks = [
        (values[None] if isinstance(values, np.ndarray) else values, np.array([place]))
        for place, values in enumerate(columns.values())
    ]
    return create_dataframe_from_blocks(blocks, pd.RangeIndex(count), _header((*columns,)).view())


def rank_offers(model: CityModel, given: LiveOffers, traveller: Traveller) -> pd.DataFrame:
    """List exactly the offers given, best first, with their scores and reasons."""
    offers = _matched(model, given)
    found = score(model, offers, traveller, reasons=True)
    assert found.reasons
    order = found.rank.argsort()
    ids = [id if isinstance(id, str) else id_text(id) for id in offers.hotel_ids[order].tolist()]
    columns = {"rank": found.rank[order], "hotel_id": pd.array(ids, "str")}
    if np.count_nonzero(offers.offer_ids):
        columns["offer_id"] = pd.array(offers.offer_ids[order], "str")
    columns["price"] = offers.prices[order]
    columns |= {name: getattr(found, name)[order] for name in _FIGURES}
    columns["reasons"] = np.fromiter(found.reasons.as_lists(), object, len(order))[order]
    return _as_frame(columns, len(order))
