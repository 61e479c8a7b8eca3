"""What each of a hotel's characteristics adds to its value, against its rivals'."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from stayrank.model import CityModel, Offers
from stayrank.model.parts import PART_OF_GROUP, Parts
from stayrank.ranking.words import LOGGED, aspect_verdict, feature_name
from stayrank.schemas.reviews import ASPECT_OF_COLUMN, VERDICTS, verdict

HOW_REVIEWS_READ, WHAT_GUESTS_SAY = "How its reviews read", "What else guests say"
_COLUMNS = ["feature", "part", "own", "market", "amount", "label", "par"]


def amounts_by_column(model: CityModel, offers: Offers, parts: Parts) -> dict[str, np.ndarray]:
    """Give what each valued characteristic adds to each offer: in money, or else in utility."""
    rate = np.where(np.isnan(parts.rate), 1, parts.rate)
    return {
        column: parts.credits[:, places].sum(axis=1) * rate + 0.0
        for column, places in model.terms_by_column.items()
        if model.tastes.terms[places[0]].group in PART_OF_GROUP and offers.known[:, places].any()
    }


def pooled_label(model: CityModel, row: int, column: str, amount: float) -> str | None:
    """Name the line of a measure of reviews, whose level means nothing to a reader.

    An aspect is named only where enough reviews bear out the way in which it counts.
    """
    if model.tastes.terms[model.terms_by_column[column][0]].group == "review_text":
        return HOW_REVIEWS_READ
    if not (aspect := ASPECT_OF_COLUMN.get(column)):
        return None
    said = verdict({name: model.hotels.known(name)[row] for name in VERDICTS}, aspect)
    return aspect_verdict(aspect, is_praised=said > 0) if said * amount > 0 else WHAT_GUESTS_SAY


def _par(levels: pd.Series, credits: np.ndarray, mean: float) -> float:
    """Give the level that adds nothing. Along a curve that is not the mean, but lies near it."""
    curve = pd.Series(credits).groupby(levels).mean()
    x, y = curve.index.to_numpy(float), curve.to_numpy()
    at = np.flatnonzero(y[:-1] * y[1:] < 0)
    crossings = x[at] - y[at] * np.diff(x)[at] / np.diff(y)[at]
    return min(crossings.tolist(), key=lambda level: abs(level - mean), default=mean)


def feature_table(
    model: CityModel, offers: Offers, parts: Parts, place: int, labels: Mapping[str, str]
) -> pd.DataFrame:
    """List one offer's characteristics, largest amount first. One that is unknown adds nothing."""
    rows: list[list[Any]] = []
    for column, amounts in amounts_by_column(model, offers, parts).items():
        terms = model.terms_by_column[column]
        part = PART_OF_GROUP[model.tastes.terms[terms[0]].group]
        given = pd.Series(model.hotels.known(column)[offers.rows])
        rivals, market, par = given.drop(place).dropna(), None, np.nan
        if len(rivals) and given.dtype == float:
            market = rivals.mean()
            par = _par(given, parts.credits[:, terms].sum(axis=1), market)
        elif len(rivals):
            market = rivals.mode()[0]
        label = pooled_label(model, offers.rows[place], column, amounts[place])
        label = label or feature_name(column, labels)
        rows.append([column, part, given[place], market, amounts[place], label, par])
    return pd.DataFrame(sorted(rows, key=lambda row: -abs(row[4])), columns=_COLUMNS)


def _level(column: str, level: object) -> str:
    if isinstance(level, str):
        return level
    if not isinstance(level, float) or np.isnan(level):
        return "unknown"
    return f"{np.expm1(level):,.0f}" if column in LOGGED else f"{float(f'{level:.3g}'):,g}"


def for_reading(features: pd.DataFrame) -> pd.DataFrame:
    """Turn a `feature_table` into lines for a person, with the measures of reviews pooled."""
    lines: list[list[Any]] = []
    for label, own in features.groupby("label", sort=False):
        column, its, theirs, par = own.iloc[0][["feature", "own", "market", "par"]]
        levels = _level(column, its), _level(column, theirs)
        if isinstance(theirs, str):
            levels = levels[0], f"most often {theirs}"
        elif pd.notna(par) and (its - theirs) * (its - par) < 0:
            levels = levels[0], f"{levels[1]}, which counts as {_level(column, par)}"
        if label == HOW_REVIEWS_READ or column in ASPECT_OF_COLUMN:
            levels = "", ""
        lines.append([label, *levels, own["amount"].sum()])
    lines.sort(key=lambda line: -abs(line[-1]))
    return pd.DataFrame(lines, columns=["what", "this hotel", "its rivals", "adds"])
