"""One city-week's ranking, as the columns that the page's script reads."""

import math
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from stayrank.model import CityModel, stored_offers
from stayrank.model.parts import PART_OF_GROUP, split
from stayrank.model.rivals import median
from stayrank.model.travellers import ANYONE
from stayrank.ranking.features import HOW_REVIEWS_READ, amounts_by_column
from stayrank.ranking.words import money_in_words
from stayrank.releases.versions import Version
from stayrank.report import wording
from stayrank.schemas.rankings import PARTS
from stayrank.schemas.reviews import ASPECT_OF_COLUMN

FEATURES_A_HOTEL = 5
Columns = Mapping[str, np.ndarray]  # of one ranking, best first


def _numbers(values: Any, places: int = 0) -> list[float | None]:
    """Rounded, and whole numbers without a point, to keep the page small."""
    rounded = np.asarray(values, float).round(places)
    if not places and np.isfinite(rounded).all():
        return rounded.astype(int).tolist()
    return [int(v) if v.is_integer() else v if math.isfinite(v) else None for v in rounded.tolist()]


@lru_cache(maxsize=4096)
def _level(column: str, value: Any) -> str | float | None:
    if pd.isna(value):
        return None
    if isinstance(value, str):
        return wording.clipped(value, wording.MAX_NAME)
    value = round(math.expm1(value)) if column in wording.LOGGED else value
    return int(value) if float(value).is_integer() else round(value, wording.places_for(abs(value)))


def _features(model: CityModel, ranking: Columns, places: int) -> dict[str, Any]:
    """Give the characteristics that move each hotel most, each as its number, level and amount."""
    offers = stored_offers(model, model.ids.rows(ranking["hotel_id"].tolist()))
    weights = model.tastes.of(ANYONE).values * model.is_valued
    parts = split(model, offers, weights, ranking["advantage"], ranking["fair_price"])
    amounts = amounts_by_column(model, offers, parts)
    groups = {name: model.tastes.terms[model.terms_by_column[name][0]].group for name in amounts}
    pools = {
        HOW_REVIEWS_READ: [name for name in amounts if groups[name] == "review_text"],
        "What guests say": [name for name in amounts if name in ASPECT_OF_COLUMN],
    }
    for line, pooled in pools.items():
        if pooled:
            amounts[line] = np.sum([amounts.pop(name) for name in pooled], axis=0)
    columns = sorted(amounts)
    sums = np.reshape([amounts[column] for column in columns], (-1, len(offers))).T.round(places)
    levels = [
        [""] * len(offers) if column in pools else model.hotels.known(column)[offers.rows].tolist()
        for column in columns
    ]
    largest = np.argsort(-abs(sums), axis=1, kind="stable")[:, :FEATURES_A_HOTEL].tolist()
    return {
        "unknownParts": sorted(
            {*PART_OF_GROUP.values()} - {PART_OF_GROUP[g] for g in groups.values()}
        ),
        "featureNames": [wording.feature_name(column) for column in columns],
        "isFlag": [
            column in wording.NEARBY or all(v in (0, 1) or pd.isna(v) for v in set(values))
            for column, values in zip(columns, levels, strict=True)
        ],
        "features": [
            [[k, _level(columns[k], levels[k][i]), row[k]] for k in chosen if row[k]]
            for i, (chosen, row) in enumerate(zip(largest, sums.tolist(), strict=True))
        ],
    }


def _money(ranking: Columns, model: CityModel, places: int, price_places: int) -> dict[str, Any]:
    """Give fair prices and, where one is beyond the prices seen, words for it and for its value."""
    pairs = zip(ranking["price"].tolist(), ranking["fair_price"].tolist(), strict=True)
    beyond = [money_in_words(model, price, fair_price, places) for price, fair_price in pairs]
    fair = {"fair": _numbers(ranking["fair_price"], price_places)}
    return fair | {"beyond": beyond} if any(beyond) else fair


def market_data(
    ranking: Columns,
    model: CityModel,
    previous: tuple[Version, np.ndarray] | None,
    *,
    booking_counts: bool = False,
) -> dict[str, Any]:
    """Amounts are money a night or, where price is assumed, utility.

    Args:
        ranking: The model's weekly table.
        previous: The version that movers are measured against, and each hotel's rank in it.
        booking_counts: Include each hotel's, which a hotel would not want its rivals to read.
    """
    is_money, price = not np.isnan(ranking["value"]).any(), ranking["price"]
    unit, middle = "value" if is_money else "advantage", float(median(price))
    price_places = 0 if middle >= 50 else max(wording.places_for(middle), 2)
    finest = wording.places_for(np.quantile(np.abs(ranking[unit]), 0.9)) - 1
    places = max(price_places if is_money else 2, finest)
    amounts = {"value": unit, "low": f"{unit}_low", "high": f"{unit}_high"}
    located = (np.abs(ranking["latitude"]) <= 90) & (np.abs(ranking["longitude"]) <= 180)
    ids = ranking["hotel_id"].tolist()
    given = np.where(pd.isna(ranking["name"]), "", ranking["name"])
    names = [name.strip() or f"Hotel {id}" for id, name in zip(ids, given, strict=True)]
    hotels = {
        "id": [wording.clipped(text, wording.MAX_NAME) for text in ids],
        "name": [wording.clipped(text, wording.MAX_NAME) for text in names],
        "stars": _numbers(ranking["stars"], 1),
        "price": _numbers(price, price_places),
        "priceSource": ranking["price_source"].tolist(),
        **{name: _numbers(ranking[source], places) for name, source in amounts.items()},
        **{f"{part}Part": _numbers(ranking[f"{unit}_{part}"], places) for part in PARTS},
        "best": ranking["rank_low"].tolist(),
        "worst": ranking["rank_high"].tolist(),
    }
    if is_money:
        hotels |= _money(ranking, model, places, price_places)
    if booking_counts:
        hotels["bookings"] = _numbers(ranking["bookings"])
    for name in ("latitude", "longitude") if located.any() else ():
        hotels[name] = _numbers(np.where(located, ranking[name], np.nan), 5)
    since = None
    if previous and not np.isnan(previous[1]).all():
        version, ranks = previous
        hotels["was"], since = _numbers(ranks), wording.day(version.as_of)
        if version.week != model.week:
            since += f", which ranked {wording.week_span(version.week)}"
    legend = _features(model, ranking, places)
    hotels["features"] = legend.pop("features")
    return {
        "model": model.model_id,
        "asOf": wording.day(model.as_of),
        "since": since,
        "isMoney": is_money,
        "places": places,
        "pricePlaces": price_places,
        **legend,
        "hotels": hotels,
    }


def top_ten(data: dict[str, Any]) -> list[tuple[str, str, str]]:
    """Name, price and value from `market_data`, as text for a page whose scripts are off."""
    names, ids, prices, values = (data["hotels"][n][:10] for n in ("name", "id", "price", "value"))
    beyond = data["hotels"].get("beyond", [None] * len(ids))[:10]
    return [
        (
            f"{name} (id {id})" if names.count(name) > 1 else name,
            wording.figure(price, data["pricePlaces"]),
            words[1] if words else wording.signed(value, data["places"]),
        )
        for name, id, price, value, words in zip(names, ids, prices, values, beyond, strict=True)
    ]
