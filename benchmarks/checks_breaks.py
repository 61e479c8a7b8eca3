"""Ways in which an export breaks. They follow from the kinds of its columns, in any source."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from pandas.api import types

Change = Callable[[pd.DataFrame], pd.DataFrame]
LEAST_WAYS = 30


class Break(NamedTuple):
    name: str
    change: Change
    causes: tuple[str, ...]  # columns, any of which a failure may rightly name


def _lots(rows: pd.DataFrame, by: str | None = None) -> np.ndarray:
    codes = rows[by].factorize()[0] if by else np.arange(len(rows))
    return np.random.default_rng(len(rows)).random(len(rows))[codes]


def _column(name: str, column: str, new: Callable, *more: str) -> Break:
    def change(rows: pd.DataFrame) -> pd.DataFrame:
        return rows.assign(**{column: new(rows[column], rows)}) if len(rows) else rows

    return Break(f"{column} {name}", change, (column, *more))


def _in_share(share: float, by: str | None = None) -> str:
    return f" in {share:.0%} of {by or 'rows'}" if share < 1 else ""


def times(column: str, factor: float, share: float = 1.0, by: str | None = None) -> Break:
    def new(own: pd.Series, rows: pd.DataFrame) -> pd.Series:
        scaled = (own * factor).round(0 if types.is_integer_dtype(own) else 8)
        return own.astype(float).mask(_lots(rows, by) < share, scaled)

    return _column(f"times {factor:.3g}{_in_share(share, by)}", column, new)


def by_nights(power: int) -> Break:
    def new(own: pd.Series, rows: pd.DataFrame) -> pd.Series:
        is_log = "nights" in rows
        nights = rows["nights"] if is_log else (rows["check_out"] - rows["check_in"]).dt.days
        return own * nights.astype(float) ** power

    return _column("for the stay" if power > 0 else "divided by the nights", "price", new)


def blank(column: str, share: float = 1.0, *more: str) -> Break:
    name = f"blank{_in_share(share)}"
    return _column(name, column, lambda own, rows: own.mask(_lots(rows) < share), *more)


def constant(column: str, value: object, *more: str) -> Break:
    return _column(f"all {str(value)[:20]}", column, lambda own, rows: value, *more)


def defaulted(column: str, value: float, share: float) -> Break:
    name = f"{value:.3g}{_in_share(share)}"
    return _column(name, column, lambda own, rows: own.mask(_lots(rows) < share, value))


def capped(column: str, quantile: float) -> Break:
    name = f"capped above {quantile:.0%} of rows"
    return _column(name, column, lambda own, _: own.clip(upper=own.quantile(quantile)))


def _reordered(name: str, column: str, order: Callable, *more: str) -> Break:
    return _column(name, column, lambda own, rows: own.array.take(order(rows)), *more)


def shifted(column: str, *more: str) -> Break:
    return _reordered("shifted by a row", column, lambda rows: np.arange(len(rows)) - 1, *more)


def shuffled(column: str, *more: str) -> Break:
    return _reordered("shuffled", column, lambda rows: _lots(rows).argsort(), *more)


def moved(column: str, days: int, *more: str) -> Break:
    return _column(f"{days:+} days", column, lambda own, _: own + pd.Timedelta(days=days), *more)


def kept(share: float, by: str | None = None, *more: str) -> Break:
    name = f"{share:.0%} of {by or 'rows'} kept"
    return Break(name, lambda rows: rows[_lots(rows, by) < share], ("rows", *more))


def lost_flags(share: float, *columns: str) -> Break:
    def change(rows: pd.DataFrame) -> pd.DataFrame:
        return rows.assign(**{name: rows[name] & (_lots(rows) >= share) for name in columns})

    return Break(f"{share:.0%} of {' and '.join(columns)} lost", change, columns)


def lost_when_dear(*columns: str) -> Break:
    def change(rows: pd.DataFrame) -> pd.DataFrame:
        is_cheap = rows["price"] < rows["price"].quantile(0.6)
        return rows.assign(**{name: rows[name] & is_cheap for name in columns})

    return Break(f"{' and '.join(columns)} lost for dear offers", change, columns)


def repeated(count: int, column: str | None = None) -> Break:
    def change(rows: pd.DataFrame) -> pd.DataFrame:
        marks = ["", *(f"-{number}" for number in range(1, count))]
        return pd.concat(rows.assign(**{column: rows[column] + m} if column else {}) for m in marks)

    return Break(f"{count} times over, by {column or 'row'}", change, ("rows", column or ""))


def prefixed(column: str = "hotel_id", share: float = 1.0) -> Break:
    def new(own: pd.Series, rows: pd.DataFrame) -> pd.Series:
        return own.mask(_lots(rows, column) < share, "H" + own)

    return _column(f"with a prefix{_in_share(share)}", column, new, "rows")


def swapped(one: str, other: str, *more: str) -> Break:
    names, causes = {one: other, other: one}, (one, other, *more)
    return Break(f"{one} and {other} swapped", lambda rows: rows.rename(columns=names), causes)


def _of_factors(column: str, rng: np.random.Generator) -> Iterator[Break]:
    yield times(column, 10.0 ** rng.choice([-3, -2, -1, 1, 2, 3]))
    yield times(column, rng.uniform(1.2, 4) ** rng.choice([-1, 1]))
    yield times(column, 100.0 ** rng.choice([-1, 1]), rng.uniform(0.1, 0.6))


def _of_column(rows: pd.DataFrame, name: str, rng: np.random.Generator) -> Iterator[Break]:
    own, every = rows[name], (*rows, "rows")
    if name == "hotel_id":
        yield from (prefixed(), prefixed(share=0.5), repeated(2, name))
        yield from (shifted(name, *every), shuffled(name, *every))
        yield kept(rng.uniform(0.1, 0.7), name)
    elif name == "search_id":
        yield from (repeated(2, name), kept(rng.uniform(0.05, 0.5), name))
    elif types.is_bool_dtype(own):
        outcomes = ("clicked", "booked", "position")  # a booking counts as a click
        yield from (constant(name, True, *outcomes), lost_flags(1, name))
        yield from (shifted(name, *outcomes), shuffled(name, *outcomes))
    elif types.is_numeric_dtype(own):
        yield from _of_factors(name, rng)
        yield from (blank(name), constant(name, rng.choice(own.dropna())))
        yield from (shifted(name), shuffled(name))
    elif types.is_datetime64_any_dtype(own):
        yield from (moved(name, days, *every) for days in (365, -int(rng.integers(20, 400))))
        yield blank(name, 1, *every)
    elif name != "city":
        yield from (blank(name), constant(name, own.iloc[0], "rows"))
        yield from (prefixed(name), shifted(name, "rows"), shuffled(name, "rows"))


def ways(rows: pd.DataFrame, rng: np.random.Generator) -> list[Break]:
    """List breaks of each column, and of whole rows. Their sizes are drawn."""
    found = [one for name in rows for one in _of_column(rows, name, rng)]
    found += [kept(0), kept(rng.uniform(0.05, 0.7), None, *rows), repeated(2), repeated(3)]
    if "clicked" in rows:
        found += [lost_flags(share, "clicked", "booked") for share in (1, rng.uniform(0.5, 0.97))]
        found.append(Break("top three", lambda r: r[r["position"] <= 3], ("position", "rows")))
        found += [lost_when_dear("booked"), lost_when_dear("clicked", "booked")]
    if "price" in rows:
        found += [times("price", 1.25), times("price", 100), times("price", 7, 0.25, "hotel_id")]
        found += [capped("price", 0.7), defaulted("price", 99, 0.3)]
    if "nights" in rows or "check_out" in rows:
        found += [by_nights(1), by_nights(-1)]
    if "to_currency" in rows:
        found.append(swapped("from_currency", "to_currency", "rate", "rows"))
    while len(found) < LEAST_WAYS:  # a table with one column of numbers
        found += _of_factors(rows.select_dtypes("number").columns[-1], rng)
    return found


def held_back(rows: pd.DataFrame, rng: np.random.Generator) -> list[Break]:
    """List other kinds of break, which had no part in choosing the limits."""
    numbers, found = [*rows.select_dtypes("number")], []
    for name in numbers:
        own = rows[name]
        step, ends = 10 ** np.ceil(np.log10(2 * own.std() + 1e-9)), own.min() + own.max()
        kinds = [
            _column("turned round", name, lambda own, _, ends=ends: ends - own),
            _column("rounded up", name, lambda own, _, step=step: np.ceil(own / step) * step),
            _column("sorted by itself", name, lambda own, _: np.sort(own)),
            _column("plus its mean", name, lambda own, _: own + round(own.mean(), 1)),
            blank(name, rng.uniform(0.4, 0.9)),
        ]
        found += [kinds[kind] for kind in rng.choice(len(kinds), 2, replace=False)]
    for name in rows.select_dtypes("bool"):
        found.append(_column("inverted", name, lambda own, _: ~own, "clicked", "position"))
    if len(numbers) > 1:
        found += [swapped(*rng.choice(numbers, 2, replace=False)) for _ in range(2)]
    if "city" in rows:
        found += [prefixed("city"), shifted("city", *rows, "rows")]
    found.append(Break("cut off halfway", lambda r: r[: len(r) // 2], (*rows, "rows")))
    return found
