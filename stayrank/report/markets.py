"""One city-week's ranking, as the columns that the page's script reads."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from stayrank.demand.model import DemandModel
from stayrank.model.terms import matrix
from stayrank.ranking.filters import characteristics
from stayrank.ranking.scores import PART_OF_GROUP, Offers, credits, known_matrix, money_rate
from stayrank.releases.versions import Version
from stayrank.report import wording
from stayrank.schemas.rankings import PARTS

FEATURES_A_HOTEL = 5
Columns = Mapping[str, np.ndarray]  # of one ranking; text is null as NaN


def _numbers(values: Any, places: int = 0) -> list[float | None]:
    """Rounded, and whole numbers without a point, to keep the page small."""
    rounded = np.asarray(values, float).round(places).tolist()
    return [int(v) if v.is_integer() else v if math.isfinite(v) else None for v in rounded]


@lru_cache(maxsize=4096)
def _level(column: str, value: Any) -> str | float | None:
    if pd.isna(value):
        return None
    if isinstance(value, str):
        return wording.clipped(value, wording.MAX_NAME)
    value = round(math.expm1(value)) if column in wording.LOGGED else value
    return int(value) if float(value).is_integer() else round(value, wording.places_for(abs(value)))


@dataclass(frozen=True)
class Described:
    """One ranking's model and characteristics, with the model's terms: (hotels, terms)."""

    model: DemandModel
    facts: pd.DataFrame
    x: np.ndarray
    known: np.ndarray


def describe(model: DemandModel, rankings: list[Columns]) -> list[Described]:
    """Evaluate a model's terms for all its rankings at once, which is far quicker."""
    texts = [ranking["characteristics"] for ranking in rankings]
    codes, distinct = pd.factorize(np.concatenate(texts))  # they repeat from week to week
    facts = characteristics(pd.DataFrame({"characteristics": distinct})).take(codes)
    x, known = matrix(model.terms, facts), known_matrix(model.terms, facts)
    facts = facts.reset_index(drop=True)
    ends = pairwise(np.cumsum([0, *map(len, texts)]))
    return [Described(model, facts[a:b], x[a:b], known[a:b]) for a, b in ends]


def _features(
    ranking: Columns, described: Described, model: DemandModel, is_money: bool, places: int
) -> dict[str, Any]:
    """The characteristics that move each hotel most, each as its number, level and amount."""
    facts = described.facts
    offers = Offers.of(ranking, described.x, described.known)
    amounts = credits(offers, model, np.r_[model.price_coefficient, model.weights])[:, 1:]
    if is_money:
        advantage = ranking["advantage"]
        amounts *= money_rate(advantage, model.price_coefficient, offers.price, model)[:, None]
    valued = [
        term
        for term, is_known in zip(model.terms, described.known.sum(axis=0), strict=True)
        if term.group in PART_OF_GROUP and is_known
    ]
    columns = sorted({term.column for term in valued})
    belongs = np.equal.outer(np.array([t.column for t in model.terms], str), np.array(columns, str))
    sums = (amounts @ belongs).round(places)
    levels = [facts[column].tolist() for column in columns]
    largest = np.argsort(-abs(sums), axis=1, kind="stable")[:, :FEATURES_A_HOTEL].tolist()
    return {
        "unknownParts": sorted(
            set(PART_OF_GROUP.values()) - {PART_OF_GROUP.get(term.group) for term in valued}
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


def _linear_prices(model: DemandModel | None) -> list[float] | None:
    """The prices between which one city's model is linear, and beyond which it is logarithmic."""
    if model is None or model.price_form == "linear":
        return None
    typical = next(iter(model.typical_prices.values())) if model.price_form == "scaled" else 1.0
    return [typical / model.band, typical * model.band]


def market_data(
    ranking: Columns,
    described: Described | None,
    previous: tuple[Version, np.ndarray] | None,
) -> dict[str, Any]:
    """Amounts are money a night or, where price is assumed, utility. `quality` is always utility.

    Args:
        described: None if its model is no longer stored.
        previous: The version that movers are measured against, and each hotel's rank in it.
    """
    is_money, price = not np.isnan(ranking["value"]).any(), ranking["price"]
    unit, median = "value" if is_money else "advantage", float(np.median(price))
    price_places = 0 if median >= 50 else max(wording.places_for(median), 2)
    finest = wording.places_for(np.abs(ranking[unit]).max()) - 1
    places = max(price_places if is_money else 2, finest)
    amounts = {"value": unit, "low": f"{unit}_low", "high": f"{unit}_high"}
    city = ranking["city"][0]
    model = described.model.in_city(city, ranking["usual_price"]) if described else None
    priced = model.priced(price) if model else price
    gaps = np.abs(priced - np.median(priced)).sum()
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
        "quality": _numbers(ranking["advantage"] - ranking["advantage_price"], 3),
        "best": ranking["rank_low"].tolist(),
        "worst": ranking["rank_high"].tolist(),
        "bookings": ranking["bookings"].tolist(),
    }
    for name in ("latitude", "longitude") if located.any() else ():
        hotels[name] = _numbers(np.where(located, ranking[name], np.nan), 5)
    since = None
    if previous and not np.isnan(previous[1]).all():
        version, ranks = previous
        hotels["was"], since = _numbers(ranks), wording.day(version.as_of)
        if version.week != ranking["week"][0]:
            since += f", which ranked {wording.week_span(version.week)}"
    legend = _features(ranking, described, model, is_money, places) if described and model else {}
    if legend:
        hotels["features"] = legend.pop("features")
    return {
        "model": ranking["model_id"][0],
        "asOf": wording.day(ranking["as_of"][0].item()),
        "since": since,
        "isMoney": is_money,
        "places": places,
        "pricePlaces": price_places,
        "medianPrice": median,
        "linearPrices": _linear_prices(model),
        "priceWeight": float(np.abs(ranking["advantage_price"]).sum() / gaps) if gaps else 0,
        **legend,
        "hotels": hotels,
    }


def top_ten(data: dict[str, Any]) -> list[tuple[str, str, str]]:
    """Name, price and value from `market_data`, as text for a page whose scripts are off."""
    names, ids, prices, values = (data["hotels"][n][:10] for n in ("name", "id", "price", "value"))
    return [
        (
            f"{name} (id {id})" if names.count(name) > 1 else name,
            wording.figure(price, data["pricePlaces"]),
            wording.signed(value, data["places"]),
        )
        for name, id, price, value in zip(names, ids, prices, values, strict=True)
    ]
