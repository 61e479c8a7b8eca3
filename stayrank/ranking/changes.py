"""Which hotels a what-if changes and how, read from what was typed."""

import re
from collections.abc import Sequence
from operator import eq, ge, gt, le, lt, ne

import pandas as pd

from stayrank.errors import ModelError, SettingsError, nearest
from stayrank.model import CityModel
from stayrank.model.terms import known_values
from stayrank.ranking.hotels import find_hotel, id_for_sale

_TESTS = {"=": eq, "!=": ne, "<": lt, "<=": le, ">": gt, ">=": ge}
_WORDS = {"yes": "1", "true": "1", "no": "0", "false": "0"}


def hotels_for_sale(model: CityModel) -> pd.DataFrame:
    """List the hotels that are for sale, with their prices and characteristics."""
    hotels = model.hotels
    columns = {term.column: hotels.known(term.column) for term in model.tastes.terms}
    columns |= hotels.characteristics | {"stars": hotels.known("stars")}
    columns |= {"hotel_id": hotels.hotel_id, "name": hotels.name, "price": hotels.price}
    rows = pd.DataFrame({name: values[model.for_sale] for name, values in columns.items()})
    return rows.assign(city=model.city, week=model.week)


def _clause(text: str, columns: Sequence[str], option: str) -> tuple[str, str, str]:
    if not (match := re.fullmatch(r"([^<>=!]+)([<>!]?=|[<>])(.+)", text.strip())):
        raise SettingsError("", f"Write {option} like stars=4.", cell=text)
    name, sign, value = (part.strip() for part in match.groups())
    for column in columns:
        if column.casefold() == name.casefold():
            return column, sign, value
    remedy = f"Use one of: {nearest(name, columns, 8)}."
    raise SettingsError(f"{option} cannot use that column.", remedy, name)


def _number(text: str, column: str) -> float:
    text = _WORDS.get(text.casefold(), text)
    if not re.fullmatch(r"[-+]?(\d{1,15}\.?\d*|\.\d+)", text):
        raise SettingsError("", "Give a plain number, such as 4 or 99.5.", column, text)
    return float(text)


def select_hotels(model: CityModel, named: Sequence[str | int], where: Sequence[str]) -> pd.Series:
    """Mark the `hotels_for_sale` that are named, or else all, if they meet `where`."""
    if not (named or where):
        raise SettingsError("", "Say which hotels change, with --hotel ID or --where stars=4.")
    hotels = hotels_for_sale(model)
    ids = [id_for_sale(find_hotel(name, [model])) for name in named]
    chosen = hotels["hotel_id"].isin(ids or hotels["hotel_id"])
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


def apply_changes(
    model: CityModel, hotels: pd.DataFrame, chosen: pd.Series, changes: Sequence[str]
) -> pd.DataFrame:
    """Give the `hotels_for_sale` as they would be after changes such as `stars=+1`."""
    tastes, hotels = model.tastes, hotels.copy()
    valued = [t for t in tastes.terms if t.column in model.terms_by_column or t.group == "size"]
    for text in changes:
        columns = list(dict.fromkeys(["price", *(term.column for term in valued)]))
        column, sign, value = _clause(text, columns, "--set")
        if sign != "=":
            raise SettingsError("", "Write --set like stars=4 or stars=+1.", cell=text)
        if column == "price" and tastes.price_form == "linear" and not tastes.price.is_identified:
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
