"""Scores as rows of the `rankings` table."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from stayrank.model.city import CityModel, Hotels, purpose_effect
from stayrank.model.offers import Offers, stored_offers
from stayrank.model.scoring import score
from stayrank.model.travellers import ANYONE, Traveller
from stayrank.schemas.city_models import FORMER, UNAVAILABLE
from stayrank.schemas.rankings import RANKINGS

_AS_STORED = (
    *("hotel_id", "name", "price_source", "usual_price", "latitude", "longitude"),
    *("bookings", "recent_bookings", "earlier_bookings"),
)


def _as_json(columns: Mapping[str, np.ndarray], rows: np.ndarray) -> list[str]:
    """Write each of those rows' known values as a JSON object."""
    found: list[dict[str, Any]] = [{} for _ in rows]
    for name, column in columns.items():
        for known, value in zip(found, column[rows].tolist(), strict=True):
            if value is not None and value == value:
                known[name] = value
    return [*map(json.JSONEncoder(ensure_ascii=False).encode, found)]


def _descriptions(hotels: Hotels, rows: np.ndarray) -> dict[str, list[str]]:
    """Give the columns that describe hotels to people and other programs. No reader parses them."""
    affinities, calendar, prefix = {}, {}, purpose_effect("")
    for name, utility in hotels.effects.items():
        pair = [utility, hotels.effect_errors[name]]
        if name.startswith(prefix):
            affinities[name.removeprefix(prefix)] = np.column_stack(pair)
        else:
            calendar[name] = np.column_stack([*pair, hotels.price_shifts[name]])
    return {
        "characteristics": _as_json(hotels.characteristics, rows),
        "affinities": _as_json(affinities, rows),
        "calendar": _as_json(calendar, rows),
    }


def _in_order(columns: Mapping[str, Any]) -> pd.DataFrame:
    """Make rows of `rankings`, best first, from arrays and constants."""
    order, rows = np.argsort(columns["rank"]), {}
    for column in RANKINGS.columns:
        given = columns[column.name]
        if not isinstance(given, np.ndarray | list):
            rows[column.name] = pd.array([given], column.dtype).take(0 * order)
        elif column.dtype in ("float64", "int64"):
            rows[column.name] = np.asarray(given, column.dtype)[order]
        else:
            rows[column.name] = pd.array(given, column.dtype).take(order)
    return pd.DataFrame(rows, copy=False)


def ranking_table(
    model: CityModel, offers: Offers | None = None, traveller: Traveller = ANYONE
) -> pd.DataFrame:
    """Score offers of the model's own hotels, and give rows of `rankings`, best first.

    By default it is the weekly table: the hotels for sale, at their week's prices, for anyone.
    """
    offers = stored_offers(model) if offers is None else offers
    if not len(offers):
        return RANKINGS.empty()
    found = score(model, offers, traveller, parts=True, intervals=True)
    assert found.parts and found.intervals
    hotels, rows, claims = model.hotels, offers.rows, model.claims
    columns: dict[str, Any] = {name: getattr(hotels, name)[rows] for name in _AS_STORED}
    columns |= _descriptions(hotels, rows) | vars(found)
    columns |= {
        "city": model.city,
        "week": model.week,
        "as_of": model.as_of,
        "model_id": model.model_id,
        "currency": model.currency,
        "evidence": claims.evidence,
        "price_basis": claims.price_basis,
        "position_basis": claims.position_basis,
        "stars": hotels.known("stars")[rows],
        "price": offers.prices,
        "quality_error": np.sqrt(np.mean(found.intervals.error**2, axis=0)),
    }
    for name in ("rank", "advantage", "value"):
        columns[f"{name}_low"], columns[f"{name}_high"] = getattr(found.intervals, name)
    for part in found.parts.advantage:
        columns[f"advantage_{part}"] = found.parts.advantage[part]
        columns[f"value_{part}"] = found.parts.value[part]
    return _in_order(columns)


def unranked_table(model: CityModel) -> pd.DataFrame:
    """Give the rows of `unranked_hotels`: where each hotel would stand if it were on offer."""
    hotels, tables = model.hotels, []
    for status, among in ((UNAVAILABLE, model.current), (FORMER, np.arange(len(hotels)))):
        if len(left_out := hotels.hotel_id[hotels.status == status]):
            rows = ranking_table(model, stored_offers(model, among))
            rows = rows[rows["hotel_id"].isin(left_out)]
            tables.append(rows.assign(price_source=FORMER) if status == FORMER else rows)
    return pd.concat(tables, ignore_index=True) if tables else RANKINGS.empty()
