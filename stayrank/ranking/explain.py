"""Why a hotel stands where it does: against its rivals, another hotel, and the last run."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pandas as pd

from stayrank.errors import ModelError
from stayrank.model import CityModel, Claims, Traveller, score, stored_offers
from stayrank.model.parts import money_rate
from stayrank.model.tastes import REACH
from stayrank.model.travellers import ANYONE
from stayrank.ranking.features import feature_table
from stayrank.ranking.personal import Market
from stayrank.ranking.words import beyond_seen_prices
from stayrank.schemas.rankings import PACE_DAYS, PARTS

MIN_RIVALS, MAX_NAMED = 3, 3
_PRICE_SOURCES = {
    "rate": "on offer",
    "recent": "estimated from its recent prices",
    "list": "listed",
    "estimated": "estimated from its class",
}
_PART_NAMES = {
    "price": "its price",
    "service": "its stars and facilities",
    "location": "its place",
    "reviews": "its reviews",
    "rest": "its other appeal",
}


@dataclass(frozen=True)
class Explanation:
    """One hotel's standing.

    Attributes:
        unit: `value`, in money a night, or `advantage`, in utility, if price is assumed.
        parts: A row for each part and their `total`: its `amount`, its `gap` over the other hotel
            and its `change` since the previous ranking.
        features: The parts by characteristic: its `own` level, the rivals' mean or mode as
            `market`, its `amount`, a `label` for people, and the level that adds nothing as `par`.
        account: The way from the typical rival's price to this hotel's value, as lines to read.
    """

    hotel: pd.Series
    versus: pd.Series | None
    previous: pd.Series | None
    unit: str
    parts: pd.DataFrame
    features: pd.DataFrame
    account: pd.DataFrame
    summary: list[str]
    claims: Claims


def _split(row: pd.Series, unit: str) -> pd.Series:
    return pd.Series({part: row[f"{unit}_{part}"] for part in PARTS} | {"total": row[unit]})


def _difference(
    row: pd.Series, other: pd.Series, unit: str, model: CityModel, slope: float
) -> pd.Series:
    """Take another row's parts from this one's.

    A feature is worth more money in a dearer hotel. So features are converted at one rate, that
    between the two fair prices, and two hotels that are alike in one show no gap there.
    """
    gaps = _split(row, unit) - _split(other, unit)
    if unit == "value":
        ends = (np.array([one["fair_price"]]) for one in (other, row))
        rate = money_rate(model, slope, *ends).item()
        for part in ("location", "service", "reviews"):
            gaps[part] = rate * (row[f"advantage_{part}"] - other[f"advantage_{part}"])
        gaps["rest"] = gaps["total"] - gaps.drop(["rest", "total"]).sum()
    return gaps


def _name(row: pd.Series) -> str:
    return f"Hotel {row['hotel_id']}" if pd.isna(row["name"]) else row["name"]


def _causes(split: pd.Series) -> str:
    """Name the parts that matter, largest first."""
    sizes = split.drop("total").abs().sort_values(ascending=False, kind="stable")
    named = [f"{_PART_NAMES[part]} {split[part]:+,.2f}" for part in sizes.index[sizes >= 0.005]]
    return ", ".join(named) or "no part differs"


def _account(row: pd.Series, unit: str, model: CityModel) -> pd.DataFrame:
    """Write the sum that leads to the hotel's value. Without money it is in points."""
    added = [
        (name.capitalize(), f"{row[f'{unit}_{part}']:+z,.2f}") for part, name in _PART_NAMES.items()
    ]
    if unit == "advantage":
        lines = [*added, ("Its lead over its typical rival", f"{row[unit]:+z,.2f}")]
        return pd.DataFrame(lines, columns=["what", "points"])
    fair_price = f"{row['fair_price']:,.2f}"
    if words := beyond_seen_prices(model, row["price"], row["fair_price"]):
        fair_price += f" (read it as: {words})"
    lines = [
        ("Its typical rival costs", f"{row['price'] + row['value_price']:,.2f}"),
        *added[1:],
        ("Its fair price", fair_price),
        ("Its price", f"{row['price']:,.2f}"),
        ("Its value", f"{row['value']:+z,.2f}"),
    ]
    return pd.DataFrame(lines, columns=["what", f"a night{model.claims.money_note}"])


def _worth(row: pd.Series, model: CityModel) -> str:
    """Say what travellers would pay, and so what its value is."""
    claims, price = model.claims, row["price"]
    if claims.is_value:
        opening = "Travellers would choose it as often as its typical rival at"
    else:
        opening = "It would sell as much as its typical rival at"
    if words := beyond_seen_prices(model, price, row["fair_price"]):
        return (
            f"{opening} {words}{claims.money_note}. That is beyond nearly all prices in "
            f"{model.city}, so the amounts here show only the direction."
        )
    high = f"{row['value_high']:+,.2f}"
    if beyond_seen_prices(model, price, price + row["value_high"]) and row["value_high"] > 0:
        high = "more than its whole price"
    return (
        f"{opening} {row['fair_price']:,.2f}{claims.money_note}. That is its fair price, so its "
        f"value is {row['value']:+z,.2f} (90% interval: {row['value_low']:+,.2f} to {high})."
    )


def _standing(row: pd.Series, count: int, unit: str, model: CityModel) -> list[str]:
    night = "a night" if pd.isna(row["currency"]) else f"{row['currency']} a night"
    sentences = [
        f"{_name(row)} is number {row['rank']} of {count} in {row['city']} for {row['week']} "
        f"(90% interval: {row['rank_low']} to {row['rank_high']}). It costs {row['price']:,.2f} "
        f"{night} ({_PRICE_SOURCES[row['price_source']]})."
    ]
    if count == 1:
        return [*sentences, "It is the only hotel there, so there is nothing to compare it with."]
    if unit == "value":
        sentences.append(_worth(row, model))
    else:
        sentences.append(
            f"It stands {abs(row[unit]):,.2f} points {'below' if row[unit] < 0 else 'above'} its "
            f"typical rival (90% interval: {row['advantage_low']:+,.2f} to "
            f"{row['advantage_high']:+,.2f}): {_causes(_split(row, unit))}."
        )
    choices = "clicks and bookings" if row["evidence"] == "searches" else "bookings"
    sentences[-1] += (
        f" Its other appeal is what its {choices} show and its features do not explain."
    )
    if not row["bookings"] and row["evidence"] != "searches":
        sentences.append("It has no bookings yet, so its appeal is far from certain.")
    return sentences


def _pace(row: pd.Series, ranking: pd.DataFrame) -> list[str]:
    """Set its latest bookings against the days before, and against the hotels of its class."""
    rivals, kind = ranking[ranking["hotel_id"] != row["hotel_id"]], "other"
    if pd.isna(row["recent_bookings"]) or rivals.empty:
        return []
    if (alike := rivals["stars"] == row["stars"]).sum() >= MIN_RIVALS:
        rivals, kind = rivals[alike], f"other {row['stars']:g}-star"
    own, theirs = row["recent_bookings"], rivals["recent_bookings"].sum()
    took = f"It took {own:,} {'booking' if own == 1 else 'bookings'} in the last {PACE_DAYS} days"
    others = f"The {len(rivals):,} {kind} {'hotel' if len(rivals) == 1 else 'hotels'} took "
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
    amount = f"{abs(gap['total']):,.2f} {'lower' if gap['total'] < 0 else 'higher'}"
    measure = "value is" if unit == "value" else "points are"
    sentence = (
        f"It is {side} {_name(other)} (number {other['rank']}), and its {measure} {amount}: "
        f"{_causes(gap)}."
    )
    if (side == "above") != (gap["total"] > 0) and abs(gap["total"]) >= 0.005:
        sentence += (
            " The order is by value for money, in which an amount counts more at a low price."
        )
    if row["advantage_low"] < other["advantage"] < row["advantage_high"]:
        sentence += " The gap is within the uncertainty."
    return sentence


def _news(row: pd.Series, then: pd.Series, now: pd.DataFrame, before: pd.DataFrame) -> list[str]:
    """List what has happened to a hotel between two rankings."""
    news = []
    if abs(row["price"] - then["price"]) >= 0.005:
        news.append(f"its price went from {then['price']:,.2f} to {row['price']:,.2f}")
    if row["bookings"] != then["bookings"]:
        news.append(f"its known bookings went from {then['bookings']:,} to {row['bookings']:,}")
    if row["model_id"] != then["model_id"]:
        news.append("the model was fitted again")
    was_above = now["hotel_id"].isin(before["hotel_id"][before["rank"] < then["rank"]])
    is_above = now["rank"] < row["rank"]
    for text, rivals in (
        ("it passed", now[was_above & ~is_above]),
        ("it was passed by", now[is_above & ~was_above]),
    ):
        names = ", ".join(_name(rival) for _, rival in rivals.head(MAX_NAMED).iterrows())
        if len(rivals) > MAX_NAMED:
            names += f" and {len(rivals) - MAX_NAMED} more"
        if names:
            news.append(f"{text} {names}")
    return news


def _movement(row: pd.Series, then: pd.Series, change: pd.Series, unit: str) -> str:
    verb = "rose" if row["rank"] < then["rank"] else "fell"
    move = "kept its rank" if row["rank"] == then["rank"] else f"{verb} from number {then['rank']}"
    sentence = (
        f"Since the {then['week']} ranking of {then['as_of']:%Y-%m-%d} it {move}, and its "
        f"{'value' if unit == 'value' else 'points'} changed by {change['total']:+z,.2f}: "
        f"{_causes(change)}."
    )
    if row["rank"] != then["rank"] and row["rank_low"] <= then["rank"] <= row["rank_high"]:
        sentence += " That move lies within its own interval, so it may be chance."
    return sentence


def _row_of(ranking: pd.DataFrame, hotel_id: str) -> pd.Series | None:
    rows = ranking[ranking["hotel_id"] == hotel_id]
    return rows.iloc[0] if len(rows) else None


def explain_hotel(
    model: CityModel,
    hotel_id: str,
    versus_id: str | None = None,
    earlier: CityModel | None = None,
    traveller: Traveller = ANYONE,
    labels: Mapping[str, str] | None = None,
) -> Explanation:
    """Explain a hotel that is for sale in a model's week.

    Args:
        earlier: The model of the ranking to measure its change against.
        labels: The settings' words for characteristics.
    """
    ranking = Market(model).rank(traveller.purpose, traveller.income)
    row, other = _row_of(ranking, hotel_id), _row_of(ranking, versus_id or "")
    assert row is not None
    offers = stored_offers(model)
    scores = score(model, offers, traveller, parts=True)
    assert scores.parts
    unit, slope = "advantage" if pd.isna(row["value"]) else "value", scores.weights[0]
    parts = pd.DataFrame({"amount": _split(row, unit), "gap": np.nan, "change": np.nan})
    summary = _standing(row, len(ranking), unit, model)
    if other is not None:
        parts["gap"] = _difference(row, other, unit, model, slope)
        summary.append(_comparison(row, other, parts["gap"], unit))
    summary += _pace(row, ranking)

    before = then = None
    if earlier:
        with suppress(ModelError):  # the earlier model could not rank for this traveller
            before = Market(earlier).rank(traveller.purpose, traveller.income)
    if earlier is None or before is None:
        summary.append("There is no earlier ranking to compare with.")
    elif (then := _row_of(before, hotel_id)) is None:
        summary.append(f"It is new since the ranking of {earlier.as_of}.")
    else:
        since = unit if pd.notna(then[unit]) else "advantage"  # money may only now be given
        change = _difference(row, then, since, model, slope)
        parts["change"] = change if since == unit else np.nan
        summary.append(_movement(row, then, change, since))
        if news := _news(row, then, ranking, before):
            summary.append(f"Meanwhile {'; '.join(news)}.")
    summary.append(model.claims.statement)

    place = offers.hotel_ids.tolist().index(hotel_id)
    features = feature_table(model, offers, scores.parts, place, labels or {})
    account, parts = _account(row, unit, model), parts.reset_index(names="part")
    return Explanation(row, other, then, unit, parts, features, account, summary, model.claims)
