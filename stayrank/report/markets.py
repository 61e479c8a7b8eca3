"""One city-week's ranking, as the columns that the page's script reads."""

from typing import Any

import numpy as np
import pandas as pd

from stayrank.demand.model import DemandModel
from stayrank.demand.terms import matrix
from stayrank.ranking.scores import PART_OF_GROUP
from stayrank.report import wording
from stayrank.schemas.rankings import PARTS

MAX_NAME = 160
FEATURES_A_HOTEL = 5


def _numbers(values: pd.Series, places: int = 0) -> list[float | None]:
    """Rounded, and whole numbers without a point, to keep the page small."""
    rounded = values.astype("float64").round(places).tolist()
    return [(int(v) if v.is_integer() else v) if np.isfinite(v) else None for v in rounded]


def _level(column: str, value: Any) -> str | float | None:
    if pd.isna(value):
        return None
    if isinstance(value, str):
        return wording.clipped(value, MAX_NAME)
    value = round(np.expm1(value)) if column in wording.LOGGED else value
    return int(value) if float(value).is_integer() else round(value, wording.places_for(abs(value)))


def _features(facts: pd.DataFrame, model: DemandModel, scale: float, places: int) -> dict[str, Any]:
    """The characteristics that move each hotel most, each as its number, level and amount."""
    terms = [(t, w) for t, w in zip(model.terms, model.weights, strict=True) if t.column in facts]
    terms = [(term, weight) for term, weight in terms if term.group in PART_OF_GROUP]
    x = matrix([term for term, _ in terms], facts)
    amounts = pd.DataFrame((x - x.mean(axis=0)) * [weight * scale for _, weight in terms])
    by_column = amounts.T.groupby(np.array([term.column for term, _ in terms], dtype=str)).sum().T
    columns, sums = list(by_column), by_column.to_numpy(float).round(places)
    levels = [facts[column].tolist() for column in columns]
    largest = np.argsort(-abs(sums), axis=1, kind="stable")[:, :FEATURES_A_HOTEL].tolist()
    return {
        "unknownParts": sorted(
            set(PART_OF_GROUP.values()) - {PART_OF_GROUP[term.group] for term, _ in terms}
        ),
        "featureNames": [wording.feature_name(column) for column in columns],
        "isFlag": [
            column in wording.NEARBY or set(facts[column].dropna()) <= {0, 1} for column in columns
        ],
        "features": [
            [[k, _level(columns[k], levels[k][i]), row[k]] for k in chosen if row[k]]
            for i, (chosen, row) in enumerate(zip(largest, sums.tolist(), strict=True))
        ],
    }


def market_data(
    ranking: pd.DataFrame,
    facts: pd.DataFrame,
    model: DemandModel | None,
    previous: pd.DataFrame | None,
) -> dict[str, Any]:
    """Amounts are money a night or, where price is not identified, utility.

    Args:
        facts: The ranking's characteristics, as a frame.
        previous: The ranking that movers are measured against.
    """
    is_money = bool(ranking["value"].notna().all())
    unit, median = "value" if is_money else "advantage", float(ranking["price"].median())
    price_places = 0 if median >= 50 else max(wording.places_for(median), 2)
    finest = wording.places_for(ranking[unit].abs().max()) - 1
    places = max(price_places if is_money else 2, finest)
    amounts = {"value": unit, "low": f"{unit}_low", "high": f"{unit}_high"}
    first, gaps = ranking.iloc[0], (ranking["price"] - median).abs().sum()
    located = ranking["latitude"].between(-90, 90) & ranking["longitude"].between(-180, 180)
    names = ranking["name"].str.strip().replace("", None).fillna("Hotel " + ranking["hotel_id"])
    hotels = {
        "id": [wording.clipped(text, MAX_NAME) for text in ranking["hotel_id"]],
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
    if previous is not None and len(previous):
        hotels["was"] = _numbers(ranking["hotel_id"].map(previous.set_index("hotel_id")["rank"]))
        since = wording.day(previous["as_of"].iloc[0])
        if (week := previous["week"].iloc[0]) != first["week"]:
            since += f", which ranked {wording.week_span(week)}"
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
