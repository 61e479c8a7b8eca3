"""Why a hotel stands where it does: against its market, another hotel, and the last run."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from stayrank.demand.model import DemandModel
from stayrank.demand.terms import matrix
from stayrank.ranking.filters import characteristics
from stayrank.ranking.scores import PART_OF_GROUP, money_rate
from stayrank.schemas.rankings import PARTS

_CAUSES = {part: part for part in PARTS} | {"rest": "what only bookings show"}
_PRICE_SOURCES = {
    "rate": "on offer",
    "recent": "recently paid",
    "list": "listed",
    "estimated": "estimated from its class",
}


@dataclass(frozen=True)
class Explanation:
    """One hotel's standing.

    Attributes:
        unit: `value`, in money a night, or `advantage`, in utility, if price is not identified.
        parts: A row for each part and their `total`: its `amount`, its `gap` over the other hotel
            and its `change` since the previous ranking.
        features: The parts by characteristic: `own` level, `market` mean or mode, and `amount`.
    """

    hotel: pd.Series
    versus: pd.Series | None
    previous: pd.Series | None
    unit: str
    parts: pd.DataFrame
    features: pd.DataFrame
    summary: list[str]


def _split(row: pd.Series, unit: str) -> pd.Series:
    return pd.Series({part: row[f"{unit}_{part}"] for part in PARTS} | {"total": row[unit]})


def _name(row: pd.Series) -> str:
    return f"Hotel {row['hotel_id']}" if pd.isna(row["name"]) else row["name"]


def _causes(split: pd.Series) -> str:
    """The parts that matter, largest first."""
    sizes = split.drop("total").abs().sort_values(ascending=False, kind="stable")
    named = [f"{_CAUSES[part]} {split[part]:+,.2f}" for part in sizes.index[sizes >= 0.005]]
    return ", ".join(named) or "no part differs"


def _features(ranking: pd.DataFrame, place: int, model: DemandModel, unit: str) -> pd.DataFrame:
    facts = characteristics(ranking)
    x = matrix(model.terms, facts)
    amounts = (x[place] - x.mean(axis=0)) * np.array(model.weights)
    if unit == "value":
        advantage, prices = ranking["advantage"].to_numpy(), ranking["price"].to_numpy()
        amounts *= money_rate(advantage, -model.price_coefficient, prices, model)[place]
    totals: dict[tuple[str, str], float] = {}
    for term, amount in zip(model.terms, amounts, strict=True):
        if term.group in PART_OF_GROUP and term.column in facts:
            key = (PART_OF_GROUP[term.group], term.column)
            totals[key] = totals.get(key, 0.0) + amount
    rows = []
    for (part, column), amount in sorted(totals.items(), key=lambda item: -abs(item[1])):
        given = facts[column]
        market = given.mean() if pd.api.types.is_numeric_dtype(given) else given.mode()[0]
        rows.append((column, part, given.iloc[place], market, amount))
    return pd.DataFrame(rows, columns=["feature", "part", "own", "market", "amount"])


def _standing(row: pd.Series, count: int, unit: str) -> list[str]:
    measure = "a night" if unit == "value" else "in utility"
    sentences = [
        f"{_name(row)} is number {row['rank']} of {count} in {row['city']} for {row['week']} "
        f"(90% interval: {row['rank_low']} to {row['rank_high']}), at {row['price']:,.2f} a night "
        f"({_PRICE_SOURCES[row['price_source']]})."
    ]
    if count == 1:
        return [*sentences, "It is the only hotel there, so there is nothing to compare it with."]
    sentences.append(
        f"It is worth {abs(row[unit]):,.2f} {measure} {'less' if row[unit] < 0 else 'more'} than "
        f"the typical hotel there ({row[f'{unit}_low']:+,.2f} to {row[f'{unit}_high']:+,.2f}): "
        f"{_causes(_split(row, unit))}."
    )
    if unit != "value":
        sentences.append("Price is not identified, so amounts are in utility and not in money.")
    if not row["bookings"]:
        sentences.append("It has no bookings yet, so its quality is far from certain.")
    return sentences


def _comparison(row: pd.Series, other: pd.Series, gap: pd.Series, unit: str) -> str:
    side = "above" if row["rank"] < other["rank"] else "below"
    overlap = row[f"{unit}_low"] < other[unit] < row[f"{unit}_high"]
    return (
        f"It is {side} {_name(other)} (number {other['rank']}) by {abs(gap['total']):,.2f}: "
        f"{_causes(gap)}.{' The gap is within the uncertainty.' * bool(overlap)}"
    )


def _movement(
    row: pd.Series, then: pd.Series, ranking: pd.DataFrame, previous: pd.DataFrame, unit: str
) -> list[str]:
    since = f"Since {then['as_of']:%Y-%m-%d}"
    since += f" (week {then['week']})" if then["week"] != row["week"] else ""
    verb = "rose" if row["rank"] < then["rank"] else "fell"
    move = "kept its rank" if row["rank"] == then["rank"] else f"{verb} from number {then['rank']}"
    if pd.isna(then[unit]):  # price has only now become identified
        unit = "advantage"
    change = _split(row, unit) - _split(then, unit)
    sentences = [
        f"{since} it {move}, and its {unit} changed by {change['total']:+,.2f}: {_causes(change)}."
    ]
    news = []
    if abs(row["price"] - then["price"]) >= 0.005:
        news.append(f"its price went from {then['price']:,.2f} to {row['price']:,.2f}")
    if row["bookings"] != then["bookings"]:
        news.append(f"its known bookings went from {then['bookings']:,} to {row['bookings']:,}")
    if row["model_id"] != then["model_id"]:
        news.append("the model was fitted again")
    was_above = ranking["hotel_id"].isin(previous["hotel_id"][previous["rank"] < then["rank"]])
    is_above = ranking["rank"] < row["rank"]
    for text, rivals in (
        ("it passed", ranking[was_above & ~is_above]),
        ("it was passed by", ranking[is_above & ~was_above]),
    ):
        if len(rivals):
            names = ", ".join(_name(rival) for _, rival in rivals.head(3).iterrows())
            news.append(f"{text} {names}{f' and {len(rivals) - 3} more' * (len(rivals) > 3)}")
    return [*sentences, f"Meanwhile {'; '.join(news)}."] if news else sentences


def explain_hotel(
    ranking: pd.DataFrame,
    hotel_id: str,
    model: DemandModel,
    versus_id: str | None = None,
    previous: pd.DataFrame | None = None,
) -> Explanation:
    """Explain one row of a whole market's ranking, which `model` made."""
    places = pd.Index(ranking["hotel_id"])
    row = ranking.iloc[places.get_loc(hotel_id)]
    unit = "advantage" if pd.isna(row["value"]) else "value"
    parts = pd.DataFrame({"amount": _split(row, unit), "gap": np.nan, "change": np.nan})
    summary, other, then = _standing(row, len(ranking), unit), None, None
    if versus_id is not None:
        other = ranking.iloc[places.get_loc(versus_id)]
        parts["gap"] = parts["amount"] - _split(other, unit)
        summary.append(_comparison(row, other, parts["gap"], unit))
    if previous is None:
        summary.append("There is no earlier ranking to compare with.")
    elif (earlier := previous[previous["hotel_id"] == hotel_id]).empty:
        summary.append(f"It is new since the ranking of {previous['as_of'].iloc[0]:%Y-%m-%d}.")
    else:
        then = earlier.iloc[0]
        parts["change"] = parts["amount"] - _split(then, unit)
        summary += _movement(row, then, ranking, previous, unit)
    features = _features(ranking, places.get_loc(hotel_id), model, unit)
    return Explanation(row, other, then, unit, parts.reset_index(names="part"), features, summary)
