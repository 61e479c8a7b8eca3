"""Who gains and loses bookings when some hotels change their prices or characteristics."""

import re
from collections.abc import Sequence
from operator import eq, ge, gt, le, lt, ne

import numpy as np
import pandas as pd

from stayrank.config import Settings
from stayrank.demand.analysis.substitution import FittedMarket
from stayrank.demand.estimation.sample import prepare
from stayrank.demand.model import DemandModel
from stayrank.demand.panel import Panel
from stayrank.errors import ModelError, SettingsError, nearest
from stayrank.model.terms import known_values
from stayrank.weeks import week_named

_TESTS = {"=": eq, "!=": ne, "<": lt, "<=": le, ">": gt, ">=": ge}
_WORDS = {"yes": "1", "true": "1", "no": "0", "false": "0"}


def market_of(
    model: DemandModel, panel: Panel, city: str, week: str | None, settings: Settings
) -> FittedMarket:
    """Pick one of the weeks that the model was fitted on; by default the city's latest."""
    markets = panel.markets
    weeks = sorted(markets.loc[markets["city"] == city, "week"].unique())
    if not weeks:
        raise ModelError("The city has no whole week of them yet.", "Add bookings.", city)
    week = week_named(week) if week else weeks[-1]
    if week not in weeks:
        remedy = f"Choose a week from {weeks[0]} to {weeks[-1]}."
        raise SettingsError(f"The city had no sales in {week}.", remedy, city)
    rows = np.flatnonzero((markets["city"] == city) & (markets["week"] == week))
    return FittedMarket.of(model, prepare(panel, model, settings.demand), rows)


def _clause(text: str, columns: Sequence[str], option: str) -> tuple[str, str, str]:
    if not (match := re.fullmatch(r"([^<>=!]+)([<>!]?=|[<>])(.+)", text.strip())):
        raise SettingsError("", f"Write {option} like stars=4.", cell=text)
    name, sign, value = (part.strip() for part in match.groups())
    for column in columns:
        if column.casefold() == name.casefold():
            return column, sign, value
    usable = f"It can use: {nearest(name, columns, 8)}"
    raise SettingsError(f"{option} cannot use that column.", "", name, usable)


def _number(text: str, column: str) -> float:
    text = _WORDS.get(text.casefold(), text)
    if not re.fullmatch(r"[-+]?(\d{1,15}\.?\d*|\.\d+)", text):
        raise SettingsError("", "Give a plain number, such as 4 or 99.5.", column, text)
    return float(text)


def select_hotels(hotels: pd.DataFrame, named: Sequence[str], where: Sequence[str]) -> pd.Series:
    """Mark the hotels named by id or name, or else all, that meet every condition."""
    if not (named or where):
        raise SettingsError("", "Say which hotels change, with --hotel ID or --where stars=4.")
    chosen = pd.Series(not named, hotels.index)
    for name in named:
        found = hotels["hotel_id"] == name.strip()
        found = found if found.any() else hotels["name"].str.casefold() == name.strip().casefold()
        if not found.any():
            close = nearest(name, [*hotels["hotel_id"], *hotels["name"].dropna()])
            raise SettingsError("This market has no such hotel.", "", name, f"The nearest: {close}")
        if found.sum() > 1:
            ids = ", ".join(hotels.loc[found, "hotel_id"])
            raise SettingsError("Several hotels have that name.", "Give an id.", name, ids)
        chosen |= found
    columns = list(hotels.select_dtypes(["number", "str"]))
    for text in where:
        column, sign, value = _clause(text, columns, "--where")
        given = hotels[column]
        if given.dtype == "str":
            chosen &= _TESTS[sign](given.str.casefold(), value.casefold()) & given.notna()
        else:
            chosen &= _TESTS[sign](given, _number(value, column)) & given.notna()
    if not chosen.any():
        raise SettingsError("No hotel here meets it.", "Loosen --where.", cell=" and ".join(where))
    return chosen


def _changed(old: pd.Series, value: str, column: str) -> pd.Series:
    """`120` is a new value, `+10` a step, and `-10%` a proportion."""
    number = _number(value.removesuffix("%").strip(), column)
    if value[0] not in "+-":
        if value.endswith("%"):
            raise SettingsError("", "Give it a sign: - lowers, + raises.", column, value)
        return pd.Series(number, old.index)
    return old * (1 + number / 100) if value.endswith("%") else old + number


def _apply(market: FittedMarket, chosen: pd.Series, changes: Sequence[str]) -> pd.DataFrame:
    model, hotels = market.model, market.hotels.copy()
    valued = [term for term in model.terms if term.is_valued or term.group == "size"]
    for text in changes:
        columns = list(dict.fromkeys(["price", *(term.column for term in valued)]))
        column, sign, value = _clause(text, columns, "--set")
        if sign != "=":
            raise SettingsError("", "Write --set like stars=4 or stars=+1.", cell=text)
        if column == "price" and model.price_form == "linear" and not model.price.is_identified:
            raise ModelError("This model cannot tell what a price does.", "Run `stayrank run`.")
        old = known_values(hotels, column)[chosen]
        if old.dtype == "str":
            levels = {level.casefold(): level for level in hotels[column].dropna()}
            if value.casefold() not in levels:
                raise SettingsError(
                    "", "Choose a known value.", column, nearest(value, levels.values())
                )
            hotels.loc[chosen, column] = levels[value.casefold()]
            continue
        new = _changed(old.astype(float), value, column)
        if new.isna().any():
            unknown = ", ".join(hotels.loc[new.index[new.isna()], "hotel_id"][:5])
            raise SettingsError("It is unknown.", "Set a value, not a change.", column, unknown)
        if column in ("price", *(t.column for t in valued if t.form == "log")) and new.min() <= 0:
            raise SettingsError(f"It would be {new.min():g}.", "Keep it above zero.", cell=text)
        hotels[column] = hotels[column].astype(float).mask(chosen, new)
    return hotels


def what_if(market: FittedMarket, chosen: pd.Series, changes: Sequence[str]) -> pd.DataFrame:
    """Predict each hotel's room-nights before and after, the changed ones first.

    Rivals keep their prices, and every hotel its nest.
    """
    if not changes:
        raise SettingsError("", "Say what changes, with --price -10% or --set stars=4.")
    before, after = market.hotels, _apply(market, chosen, changes)
    old, new = market.shares * market.size, market.shares_if(after) * market.size
    result = before[["city", "week", "hotel_id", "name", "stars", "price"]].assign(
        is_changed=chosen,
        new_price=after["price"],
        room_nights=old,
        new_room_nights=new,
        change=new - old,
        percent_change=100 * (new / old - 1),
        revenue_change=new * after["price"] - old * before["price"],
        elasticity=np.diag(market.responses) / market.shares,
        price_basis=market.model.price.basis,
    )
    return result.iloc[np.lexsort((-np.abs(new - old), ~chosen))].reset_index(drop=True)
