"""Ordering live offers from Python: a frame in, and a frame out."""

from collections.abc import Mapping
from functools import cache
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from pandas.api.internals import create_dataframe_from_blocks

from stayrank.config.ranking import Rules
from stayrank.errors import InputError
from stayrank.identity import id_text
from stayrank.model import CityModel, Offers, Traveller, match_offers, score
from stayrank.model.placing import TERMS_OF_SALE, read_placing
from stayrank.model.reasons import give_reasons
from stayrank.model.rules import apply_rules
from stayrank.model.terms import as_array

LiveOffers: TypeAlias = pd.DataFrame | pd.Series | Mapping[Any, float]
_TEXT = pd.StringDtype(na_value=np.nan)
_FIGURES = ("utility", "advantage", "fair_price", "value", "is_known")


def _columns(model: CityModel, offers: LiveOffers, rules: Rules) -> dict[str, Any]:
    """Take the columns that scoring and the rules can use."""
    if isinstance(offers, pd.Series):
        return {"hotel_id": offers.index.tolist(), "price": offers.tolist()}
    if isinstance(offers, Mapping):
        return {"hotel_id": [*offers], "price": [*offers.values()]}
    given = set(offers.columns.tolist())
    used = {"offer_id", "price", "usual_price", *model.terms_by_column}
    used = {*used, *TERMS_OF_SALE, *rules.max_in_top_ten} & given
    columns: dict[str, Any] = {name: as_array(offers[name]) for name in used}
    if "hotel_id" in given:
        columns["hotel_id"] = offers["hotel_id"].to_numpy(object)
    return columns


def _matched(model: CityModel, facts: dict[str, Any]) -> Offers:
    if not {"hotel_id", "price"} <= facts.keys() or not len(facts["price"]):
        raise InputError("", "Give at least one offer, with a hotel_id and a price.")
    ids, prices = np.array(facts["hotel_id"], object), facts["price"]
    if (is_missing := pd.isna(ids)).any():
        raise InputError("", "Give the hotel's id.", f"offers[{is_missing.argmax()}].hotel_id")
    if not (isinstance(prices, np.ndarray) and prices.dtype == float):
        prices = pd.to_numeric(np.array(prices, object), errors="coerce")
    return match_offers(model, ids, prices, facts, facts.get("offer_id"))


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


def rank_offers(
    model: CityModel,
    given: LiveOffers,
    traveller: Traveller,
    rules: Rules,
    labels: Mapping[str, str],
) -> pd.DataFrame:
    """List exactly the offers given, from the top, with their scores and reasons.

    The frame's `attrs` hold `shaped_by` and `notes`, as in the service's answer.
    """
    facts = _columns(model, given, rules)
    offers = _matched(model, facts)
    found = score(model, offers, traveller)
    reasons = give_reasons(model, offers, found.weights, facts, traveller.purpose, labels)
    placing = read_placing(model, offers, facts, rules)
    page = apply_rules(found.rank, found.advantage, offers.prices, placing, rules)

    order, count = np.array(page.order), len(offers)
    ids = [id if isinstance(id, str) else id_text(id) for id in offers.hotel_ids[order].tolist()]
    columns = {"rank": np.arange(1, count + 1), "hotel_id": pd.array(ids, _TEXT)}
    if np.count_nonzero(offers.offer_ids):
        columns["offer_id"] = pd.array(offers.offer_ids[order], _TEXT)
        columns["is_best_offer"] = np.isin(order, [*page.best_offers])
    columns["price"] = offers.prices[order]
    columns |= {name: getattr(found, name)[order] for name in _FIGURES}
    columns["reasons"] = np.fromiter(reasons.words, object, count)[order]
    columns["reason_details"] = np.fromiter(reasons.details, object, count)[order]
    if "pinned_at" in facts or "is_sponsored" in facts:
        columns["is_pinned"] = np.isin(order, [*page.placed])
        columns["is_sponsored"] = np.isin(order, [*placing.sponsored])
    ranking = _as_frame(columns, count)
    ranking.attrs = {"shaped_by": page.shaped_by, "notes": page.notes}
    return ranking
