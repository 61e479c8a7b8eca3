"""Scores as rows of the `rankings` table."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import orjson
import pandas as pd

from stayrank.model.city import CityModel, Hotels, purpose_effect
from stayrank.model.offers import Offers, stored_offers
from stayrank.model.scoring import score
from stayrank.model.travellers import ANYONE, Traveller
from stayrank.schemas.city_models import FORMER, UNAVAILABLE
from stayrank.schemas.rankings import RANKINGS

Columns = dict[str, np.ndarray]
_OF_MODEL = ("city", "week", "as_of", "model_id", "currency")
_SCORED = ("rank", "utility", "advantage", "fair_price", "value")
_AS_STORED = (
    *("hotel_id", "name", "price_source", "usual_price", "latitude", "longitude"),
    *("bookings", "recent_bookings", "earlier_bookings"),
)


def json_objects(columns: Mapping[str, np.ndarray], count: int) -> np.ndarray:
    """Write each row's known values as a JSON object."""
    if not columns:
        return np.full(count, "{}", object)
    found: list[dict[str, Any]] = [{} for _ in range(count)]
    for name, column in columns.items():
        for known, value in zip(found, column.tolist(), strict=True):
            if value is not None and value == value:
                known[name] = value
    return np.array([orjson.dumps(known).decode() for known in found], object)


@lru_cache(maxsize=8)  # a market answers many travellers
def _descriptions(hotels: Hotels) -> Columns:
    """Give the columns that describe hotels to people and other programs. No reader parses them."""
    affinities, calendar, prefix = {}, {}, purpose_effect("")
    for name, utility in hotels.effects.items():
        pair = [utility, hotels.effect_errors[name]]
        if name.startswith(prefix):
            affinities[name.removeprefix(prefix)] = np.column_stack(pair)
        else:
            calendar[name] = np.column_stack([*pair, hotels.price_shifts[name]])
    return {
        "characteristics": json_objects(hotels.characteristics, len(hotels)),
        "affinities": json_objects(affinities, len(hotels)),
        "calendar": json_objects(calendar, len(hotels)),
    }


def ranking_columns(model: CityModel, offers: Offers, traveller: Traveller = ANYONE) -> Columns:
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


def row_columns(model: CityModel, offers: Offers, traveller: Traveller = ANYONE) -> Columns:
    """Give `ranking_columns` with the descriptions that a stored row has too."""
    if not len(offers):
        return {name: np.empty(0) for name in RANKINGS.names}
    columns = ranking_columns(model, offers, traveller)
    described = _descriptions(model.hotels)
    return columns | {name: texts[columns["row"]] for name, texts in described.items()}


def unranked_columns(model: CityModel) -> list[Columns]:
    """Find where the hotels that are unavailable, and the former ones, would stand if on offer."""
    hotels, found = model.hotels, []
    for status, among in ((UNAVAILABLE, model.current), (FORMER, np.arange(len(hotels)))):
        if (is_left_out := hotels.status == status).any():
            columns = row_columns(model, stored_offers(model, among))
            if status == FORMER:
                columns["price_source"] = np.full(len(among), FORMER, object)
            is_wanted = is_left_out[columns["row"]]
            found.append({name: values[is_wanted] for name, values in columns.items()})
    return found


def as_table(parts: Sequence[tuple[CityModel, Columns]]) -> pd.DataFrame:
    """Join any number of models' `row_columns` into rows of `rankings`."""
    if not (parts := [(model, columns) for model, columns in parts if len(columns["rank"])]):
        return RANKINGS.empty()
    part_of_row = np.arange(len(parts)).repeat([len(columns["rank"]) for _, columns in parts])
    constants = [
        {name: getattr(model, name) for name in _OF_MODEL} | vars(model.claims)
        for model, _ in parts
    ]
    typed: dict[str, Any] = {}
    for column in RANKINGS.columns:
        name, dtype = column.name, column.dtype
        if name in constants[0]:
            typed[name] = pd.array([own[name] for own in constants], dtype).take(part_of_row)
            continue
        values = np.concatenate([columns[name] for _, columns in parts])
        typed[name] = (
            values.astype(dtype) if dtype in ("float64", "int64") else pd.array(values, dtype)
        )
    return pd.DataFrame(typed, copy=False)


def ranking_table(
    model: CityModel, offers: Offers | None = None, traveller: Traveller = ANYONE
) -> pd.DataFrame:
    """Give `ranking_columns` as rows of `rankings`.

    By default it is the weekly table: the hotels for sale, at their week's prices, for anyone.
    """
    offers = stored_offers(model) if offers is None else offers
    return as_table([(model, row_columns(model, offers, traveller))])


def unranked_table(model: CityModel) -> pd.DataFrame:
    """Give the rows of `unranked_hotels`: where each hotel would stand if it were on offer."""
    return as_table([(model, columns) for columns in unranked_columns(model)])
