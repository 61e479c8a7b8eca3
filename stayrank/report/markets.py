"""One city-week's ranking, as the columns that the page's script reads."""

import math
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from stayrank.demand.model import DemandModel
from stayrank.demand.terms import matrix
from stayrank.publishing.versions import Version
from stayrank.ranking.scores import PART_OF_GROUP
from stayrank.report import wording
from stayrank.schemas.rankings import PARTS

MAX_NAME = 160
FEATURES_A_HOTEL = 5


def _numbers(values: pd.Series, places: int = 0) -> list[float | None]:
    """Rounded, and whole numbers without a point, to keep the page small."""
    rounded = values.to_numpy(float).round(places).tolist()
    return [int(v) if v.is_integer() else v if math.isfinite(v) else None for v in rounded]


def _level(column: str, value: Any) -> str | float | None:
    if pd.isna(value):
        return None
    if isinstance(value, str):
        return wording.clipped(value, MAX_NAME)
    value = round(math.expm1(value)) if column in wording.LOGGED else value
    return int(value) if float(value).is_integer() else round(value, wording.places_for(abs(value)))


def _features(facts: pd.DataFrame, model: DemandModel, scale: float, places: int) -> dict[str, Any]:
    """The characteristics that move each hotel most, each as its number, level and amount."""
    terms = [(t, w) for t, w in zip(model.terms, model.weights, strict=True) if t.column in facts]
    terms = [(term, weight) for term, weight in terms if term.group in PART_OF_GROUP]
    x = matrix([term for term, _ in terms], facts)
    amounts = (x - x.mean(axis=0)) * [weight * scale for _, weight in terms]
    columns = sorted({term.column for term, _ in terms})
    belongs = np.equal.outer(
        np.array([term.column for term, _ in terms], str), np.array(columns, str)
    )
    sums = (amounts @ belongs).round(places)
    levels, level = [facts[column].tolist() for column in columns], cache(_level)
    largest = np.argsort(-abs(sums), axis=1, kind="stable")[:, :FEATURES_A_HOTEL].tolist()
    return {
        "unknownParts": sorted(
            set(PART_OF_GROUP.values()) - {PART_OF_GROUP[term.group] for term, _ in terms}
        ),
        "featureNames": [wording.feature_name(column) for column in columns],
        "isFlag": [
            column in wording.NEARBY or all(v in (0, 1) or pd.isna(v) for v in set(values))
            for column, values in zip(columns, levels, strict=True)
        ],
        "features": [
            [[k, level(columns[k], levels[k][i]), row[k]] for k in chosen if row[k]]
            for i, (chosen, row) in enumerate(zip(largest, sums.tolist(), strict=True))
        ],
    }


def market_data(
    ranking: pd.DataFrame,
    facts: pd.DataFrame,
    model: DemandModel | None,
    previous: tuple[Version, pd.Series] | None,
) -> dict[str, Any]:
    """Amounts are money a night or, where price is not identified, utility.

    Args:
        facts: The ranking's characteristics, as a frame.
        previous: The version that movers are measured against, and each hotel's rank in it.
    """
    is_money = bool(ranking["value"].notna().all())
    unit, median = "value" if is_money else "advantage", float(ranking["price"].median())
    price_places = 0 if median >= 50 else max(wording.places_for(median), 2)
    finest = wording.places_for(ranking[unit].abs().max()) - 1
    places = max(price_places if is_money else 2, finest)
    amounts = {"value": unit, "low": f"{unit}_low", "high": f"{unit}_high"}
    first, gaps = ranking.iloc[0], (ranking["price"] - median).abs().sum()
    located = ranking["latitude"].between(-90, 90) & ranking["longitude"].between(-180, 180)
    ids, given = ranking["hotel_id"].tolist(), ranking["name"].fillna("").tolist()
    names = [name.strip() or f"Hotel {id}" for id, name in zip(ids, given, strict=True)]
    hotels = {
        "id": [wording.clipped(text, MAX_NAME) for text in ids],
        "name": [wording.clipped(text, MAX_NAME) for text in names],
        "stars": _numbers(ranking["stars"], 1),
        "price": _numbers(ranking["price"], price_places),
        "priceSource": ranking["price_source"].tolist(),
        **{name: _numbers(ranking[column], places) for name, column in amounts.items()},
        **{f"{part}Part": _numbers(ranking[f"{unit}_{part}"], places) for part in PARTS},
        "best": ranking["rank_low"].tolist(),
        "worst": ranking["rank_high"].tolist(),
        "bookings": ranking["bookings"].tolist(),
    }
    if located.any():
        hotels |= {n: _numbers(ranking[n].where(located), 5) for n in ("latitude", "longitude")}
    since = None
    if previous and previous[1].count():
        version, ranks = previous
        hotels["was"], since = _numbers(ranks), wording.day(version.as_of)
        if version.week != first["week"]:
            since += f", which ranked {wording.week_span(version.week)}"
    legend = {}
    if model:
        legend = _features(facts, model, 1 / -model.price_coefficient if is_money else 1, places)
        hotels["features"] = legend.pop("features")
    return {
        "model": first["model_id"],
        "asOf": wording.day(first["as_of"]),
        "since": since,
        "isMoney": is_money,
        "places": places,
        "pricePlaces": price_places,
        "medianPrice": median,
        "priceWeight": float(ranking[f"{unit}_price"].abs().sum() / gaps) if gaps else 0,
        **legend,
        "hotels": hotels,
    }
