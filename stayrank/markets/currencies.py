"""One currency for each city's prices."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from stayrank.errors import InputError
from stayrank.sources.numbers import resolve_currencies

Priced = tuple[pd.DataFrame, pd.Series]  # rows with `city`, `price` and `currency`, and their dates
_PAIR = ["from_currency", "to_currency"]


def _refusal(city: str, problem: str, remedy: str) -> InputError:
    return InputError(problem, f"Give each city's prices in one currency, or {remedy}.", city)


def _target(city: str, used: Collection[str], rates: pd.DataFrame) -> str:
    """Choose the currency to which the table converts all of a city's, by preference its own."""
    direct = {*rates[_PAIR].drop_duplicates().itertuples(index=False, name=None)}
    pairs = direct | {(to, given) for given, to in direct}
    reached = [to for to, _ in pairs if all(c == to or (c, to) in pairs for c in used)]
    if not reached:
        problem = f"A city's prices are in {', '.join(sorted(used))}."
        raise _refusal(city, problem, "give rates between these in [sources.exchange_rates]")
    return min(reached, key=lambda to: (to not in used, -sum((c, to) in direct for c in used), to))


def _factors(city: str, given: str, to: str, dates: pd.Series, rates: pd.DataFrame) -> np.ndarray:
    """The latest rate on or before each date. A row without a date takes the last."""
    direct, inverse = (
        rates[(rates["from_currency"] == one) & (rates["to_currency"] == other)].set_index("date")[
            "rate"
        ]
        for one, other in ((given, to), (to, given))
    )
    known = direct.combine_first(1 / inverse).sort_index()
    places = known.index.searchsorted(dates.fillna(known.index[-1]), side="right") - 1
    if (places < 0).any():
        problem = f"There is no rate from {given} to {to} as early as {dates.min():%Y-%m-%d}."
        raise _refusal(city, problem, "add an earlier rate to [sources.exchange_rates]")
    return known.to_numpy()[places]


def in_one_currency(
    tables: list[Priced], rates: pd.DataFrame
) -> tuple[list[pd.DataFrame], dict[str, str], dict[str, list[str]]]:
    """Convert prices where a city has several currencies.

    A price that states no currency is in the one that the city's other prices have.

    Returns:
        The tables, each city's currency where any row states it, and those converted to it.
    """
    frames, currencies, exchanged = [frame for frame, _ in tables], {}, {}
    stated = [
        f.loc[f["price"].notna(), ["city", "currency"]].drop_duplicates()
        for f in frames
        if f["currency"].count()
    ]
    for city, given in pd.concat(stated).dropna().groupby("city")["currency"] if stated else ():
        codes = resolve_currencies(given)
        if len(used := set(codes.values())) == 1:
            currencies[city] = used.pop()
            continue
        to = currencies[city] = _target(city, used, rates)
        for number, (_, dates) in enumerate(tables):
            frame = frames[number]
            written = frame["currency"][(frame["city"] == city) & frame["price"].notna()]
            if written.hasnans:
                problem = (
                    f"A city has prices in {', '.join(sorted(used))}, and some in no stated one."
                )
                raise _refusal(city, problem, "set `currency` for the source whose rows have none")
            price = frame["price"].copy()
            for code, rows in written.groupby(written.map(codes)).groups.items():
                if code != to:
                    price[rows] *= _factors(city, code, to, dates[rows], rates)
            frames[number] = frame.assign(price=price)
        exchanged[city] = sorted(used - {to})
    return frames, currencies, exchanged


def in_city_currencies(
    rows: pd.DataFrame,
    prices: list[str],
    dates: pd.Series,
    currencies: dict[str, str],
    rates: pd.DataFrame,
) -> pd.DataFrame:
    """Convert columns of prices to the currencies that `in_one_currency` chose for their cities."""
    if not rows["currency"].count():
        return rows
    factor, other = (
        pd.Series(1.0, rows.index),
        rows[rows["currency"] != rows["city"].map(currencies)],
    )
    for (city, written), those in other.groupby(["city", "currency"]):
        to = currencies.get(city, written)
        if (code := resolve_currencies([to, written])[written]) != to:
            factor[those.index] = _factors(city, code, to, dates[those.index], rates)
    return rows.assign(**{name: rows[name] * factor for name in prices})
