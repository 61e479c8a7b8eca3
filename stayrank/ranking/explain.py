"""Why a hotel stands where it does: against its market, another hotel, and the last run."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from stayrank.demand.model import DemandModel
from stayrank.model.claims import Claims, with_evidence
from stayrank.model.tastes import REACH
from stayrank.model.terms import matrix
from stayrank.ranking.filters import characteristics
from stayrank.ranking.scores import (
    PART_OF_GROUP,
    Offers,
    compare_offers,
    credits,
    known_matrix,
    money_rate,
)
from stayrank.schemas.rankings import PACE_DAYS, PARTS

MIN_RIVALS = 3
_PRICE_SOURCES = {
    "rate": "on offer",
    "recent": "its recent price",
    "list": "listed",
    "estimated": "estimated from its class",
}


@dataclass(frozen=True)
class Explanation:
    """One hotel's standing.

    Attributes:
        unit: `value`, in money a night, or `advantage`, in utility, if price is assumed.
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
    claims: Claims


def _split(row: pd.Series, unit: str) -> pd.Series:
    return pd.Series({part: row[f"{unit}_{part}"] for part in PARTS} | {"total": row[unit]})


def _difference(
    row: pd.Series, other: pd.Series, unit: str, ranking: pd.DataFrame, model: DemandModel
) -> pd.Series:
    """One row's parts less another's.

    Money need not be proportional to utility, so all parts are converted at one rate: the gap in
    value over the gap in advantage. What a change in the market's prices adds goes under price.
    """
    gaps = _split(row, "advantage") - _split(other, "advantage")
    if unit != "value":
        return gaps
    ends = row["advantage"] - np.array([0, gaps["total"] if abs(gaps["total"]) > 1e-6 else 1e-6])
    values = ends * money_rate(ends, model.price_coefficient, ranking["price"].to_numpy(), model)
    gaps *= np.diff(values).item() / np.diff(ends).item()
    gaps[["price", "total"]] += row["value"] - other["value"] - gaps["total"]
    return gaps


def _name(row: pd.Series) -> str:
    return f"Hotel {row['hotel_id']}" if pd.isna(row["name"]) else row["name"]


def _causes(split: pd.Series, row: pd.Series) -> str:
    """The parts that matter, largest first."""
    rest = f"what only {'searches' if row['evidence'] == 'searches' else 'bookings'} show"
    sizes = split.drop("total").abs().sort_values(ascending=False, kind="stable")
    named = [
        f"{rest if part == 'rest' else part} {split[part]:+,.2f}"
        for part in sizes.index[sizes >= 0.005]
    ]
    return ", ".join(named) or "no part differs"


def _features(ranking: pd.DataFrame, place: int, model: DemandModel, unit: str) -> pd.DataFrame:
    """What each valued characteristic is credited with. One that is unknown gets nothing."""
    facts, terms = characteristics(ranking), model.terms
    offers = Offers.of(ranking, matrix(terms, facts), known_matrix(terms, facts))
    standing = compare_offers(offers, model)
    amounts = credits(offers, model, standing.tastes)[place, 1:]
    amounts *= standing.rate[place] if unit == "value" else 1
    rows: dict[str, list] = {}
    for term, amount, known in zip(terms, amounts, offers.known.T, strict=True):
        if term.is_valued and term.group in PART_OF_GROUP and known.any():
            given = facts[term.column].where(known)
            market = given.mean() if term.is_numeric else given.mode()[0]
            row = [term.column, PART_OF_GROUP[term.group], given.iloc[place], market, 0.0]
            rows.setdefault(term.column, row)[-1] += amount
    ordered = sorted(rows.values(), key=lambda row: -abs(row[-1]))
    return pd.DataFrame(ordered, columns=["feature", "part", "own", "market", "amount"])


def _standing(row: pd.Series, count: int, unit: str, claims: Claims) -> list[str]:
    night = "a night" if pd.isna(row["currency"]) else f"{row['currency']} a night"
    sentences = [
        f"{_name(row)} is number {row['rank']} of {count} in {row['city']} for {row['week']} "
        f"(90% interval: {row['rank_low']} to {row['rank_high']}), at {row['price']:,.2f} {night} "
        f"({_PRICE_SOURCES[row['price_source']]})."
    ]
    if count == 1:
        return [*sentences, "It is the only hotel there, so there is nothing to compare it with."]
    amount = f"{abs(row[unit]):,.2f} {night if unit == 'value' else 'in utility'}"
    if claims.is_value:
        standing = f"It is worth {amount} {'less' if row[unit] < 0 else 'more'} than"
    else:
        standing = f"Demand puts it {amount} {'below' if row[unit] < 0 else 'above'}"
    sentences.append(
        f"{standing} the typical hotel there{claims.money_note} ({row[f'{unit}_low']:+,.2f} to "
        f"{row[f'{unit}_high']:+,.2f}): {_causes(_split(row, unit), row)}."
    )
    if not row["bookings"]:
        sentences.append("It has no bookings yet, so its quality is far from certain.")
    return sentences


def _pace(row: pd.Series, ranking: pd.DataFrame) -> list[str]:
    """Its latest bookings against the days before, and the same for the hotels of its class."""
    rivals, kind = ranking[ranking["hotel_id"] != row["hotel_id"]], "other"
    if pd.isna(row["recent_bookings"]) or rivals.empty:
        return []
    if (alike := rivals["stars"] == row["stars"]).sum() >= MIN_RIVALS:
        rivals, kind = rivals[alike], f"other {row['stars']:g}-star"
    own, theirs = row["recent_bookings"], rivals["recent_bookings"].sum()
    took = f"It took {own:,} booking{'s' * bool(own != 1)} in the last {PACE_DAYS} days"
    others = f"The {len(rivals):,} {kind} hotel{'s' * (len(rivals) > 1)} took "
    others += f"{theirs / len(rivals):,.1f} each"
    if pd.isna(before := row["earlier_bookings"]):
        return [f"{took}. {others}."]
    theirs_before = rivals["earlier_bookings"].sum()
    pace = f"{took}, after {before:,} in the {PACE_DAYS} before. {others}, after "
    pace += f"{theirs_before / len(rivals):,.1f}."
    if not (own + before and theirs + theirs_before):
        return [pace]
    # The log odds ratio of the four counts, against its standard error.
    cells = np.array([own, before, theirs, theirs_before], float) + 0.5
    z = np.log(cells) @ [1, -1, -1, 1] / (1 / cells).sum() ** 0.5
    if abs(z) < REACH:
        return [f"{pace} Its pace differs from theirs by no more than chance."]
    return [f"{pace} It is {'gaining on' if z > 0 else 'losing ground to'} them."]


def _comparison(row: pd.Series, other: pd.Series, gap: pd.Series, unit: str) -> str:
    side = "above" if row["rank"] < other["rank"] else "below"
    overlap = row[f"{unit}_low"] < other[unit] < row[f"{unit}_high"]
    return (
        f"It is {side} {_name(other)} (number {other['rank']}) by {abs(gap['total']):,.2f}: "
        f"{_causes(gap, row)}.{' The gap is within the uncertainty.' * bool(overlap)}"
    )


def _movement(
    row: pd.Series,
    then: pd.Series,
    ranking: pd.DataFrame,
    previous: pd.DataFrame,
    change: pd.Series,
) -> list[str]:
    since = f"Since the {then['week']} ranking of {then['as_of']:%Y-%m-%d}"
    verb = "rose" if row["rank"] < then["rank"] else "fell"
    move = "kept its rank" if row["rank"] == then["rank"] else f"{verb} from number {then['rank']}"
    sentences = [
        f"{since} it {move}, and its {change.name} changed by {change['total']:+,.2f}: "
        f"{_causes(change, row)}."
    ]
    if row["rank"] != then["rank"] and row["rank_low"] <= then["rank"] <= row["rank_high"]:
        sentences[0] += " That move lies within its own interval, so it may be chance."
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
    ranking = with_evidence(ranking, model)
    model = model.in_city(ranking["city"].iloc[0], ranking["usual_price"])
    places, claims = pd.Index(ranking["hotel_id"]), Claims.of(ranking)
    row = ranking.iloc[places.get_loc(hotel_id)]
    unit = "advantage" if pd.isna(row["value"]) else "value"
    parts = pd.DataFrame({"amount": _split(row, unit), "gap": np.nan, "change": np.nan})
    summary, other, then = _standing(row, len(ranking), unit, claims), None, None
    if versus_id is not None:
        other = ranking.iloc[places.get_loc(versus_id)]
        parts["gap"] = _difference(row, other, unit, ranking, model)
        summary.append(_comparison(row, other, parts["gap"], unit))
    summary += _pace(row, ranking)
    if previous is None:
        summary.append("There is no earlier ranking to compare with.")
    elif (earlier := previous[previous["hotel_id"] == hotel_id]).empty:
        summary.append(f"It is new since the ranking of {previous['as_of'].iloc[0]:%Y-%m-%d}.")
    else:
        then = earlier.iloc[0]
        since = unit if pd.notna(then[unit]) else "advantage"  # money may only now be given
        change = _difference(row, then, since, ranking, model)
        parts["change"] = change if since == unit else np.nan
        summary += _movement(row, then, ranking, previous, change.rename(since))
    features = _features(ranking, places.get_loc(hotel_id), model, unit)
    summary.append(claims.statement)
    parts = parts.reset_index(names="part")
    return Explanation(row, other, then, unit, parts, features, summary, claims)
