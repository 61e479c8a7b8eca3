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

_OF_MODEL = ("city", "week", "as_of", "model_id", "currency")
_SCORED = ("rank", "utility", "advantage", "fair_price", "value")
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


def ranking_columns(
    model: CityModel, offers: Offers, traveller: Traveller = ANYONE
) -> dict[str, np.ndarray]:
    """Score offers of the model's own hotels. Give what differs among rows, best first."""
    found = score(model, offers, traveller, parts=True, intervals=True)
    assert found.parts and found.intervals
    hotels, rows = model.hotels, offers.rows
    columns = {name: getattr(hotels, name)[rows] for name in _AS_STORED}
    columns |= {name: getattr(found, name) for name in _SCORED}
    columns |= {
        "row": rows,
        "stars": hotels.known("stars")[rows],
        "price": offers.prices,
        "quality_error": np.sqrt(np.mean(found.intervals.error**2, axis=0)),
    }
    for name in ("rank", "advantage", "value"):
        columns[f"{name}_low"], columns[f"{name}_high"] = getattr(found.intervals, name)
    for part in found.parts.advantage:
        columns[f"advantage_{part}"] = found.parts.advantage[part]
        columns[f"value_{part}"] = found.parts.value[part]
    order = found.rank.argsort()
    return {name: values[order] for name, values in columns.items()}


def ranking_table(
    model: CityModel, offers: Offers | None = None, traveller: Traveller = ANYONE
) -> pd.DataFrame:
    """Give `ranking_columns` as rows of `rankings`.

    By default it is the weekly table: the hotels for sale, at their week's prices, for anyone.
    """
    offers = stored_offers(model) if offers is None else offers
    if not len(offers):
        return RANKINGS.empty()
    columns: dict[str, Any] = ranking_columns(model, offers, traveller)
    columns |= _descriptions(model.hotels, columns["row"])
    constants = {name: getattr(model, name) for name in _OF_MODEL} | vars(model.claims)
    typed: dict[str, Any] = {}
    for column in RANKINGS.columns:
        name, dtype = column.name, column.dtype
        if name in constants:
            typed[name] = pd.array([constants[name]], dtype).take(np.zeros(len(offers), int))
        elif dtype in ("float64", "int64"):
            typed[name] = columns[name].astype(dtype)
        else:
            typed[name] = pd.array(columns[name], dtype)
    return pd.DataFrame(typed, copy=False)


def unranked_table(model: CityModel) -> pd.DataFrame:
    """Give the rows of `unranked_hotels`: where each hotel would stand if it were on offer."""
    hotels, tables = model.hotels, []
    for status, among in ((UNAVAILABLE, model.current), (FORMER, np.arange(len(hotels)))):
        if len(left_out := hotels.hotel_id[hotels.status == status]):
            rows = ranking_table(model, stored_offers(model, among))
            rows = rows[rows["hotel_id"].isin(left_out)]
            tables.append(rows.assign(price_source=FORMER) if status == FORMER else rows)
    return pd.concat(tables, ignore_index=True) if tables else RANKINGS.empty()
