"""Ways in which an export breaks. Each takes the rows at fault, and names the causes that fit."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd

Change = Callable[[pd.DataFrame], pd.DataFrame]


class Break(NamedTuple):
    name: str
    change: Change
    causes: tuple[str, ...]  # columns, any of which a failure may rightly name


def _lots(rows: pd.DataFrame, by: str | None = None) -> np.ndarray:
    codes = rows[by].factorize()[0] if by else np.arange(len(rows))
    return np.random.default_rng(len(rows)).random(len(rows))[codes]


def _column(name: str, column: str, new: Callable, *more: str) -> Break:
    def change(rows: pd.DataFrame) -> pd.DataFrame:
        return rows.assign(**{column: new(rows.get(column), rows)})

    return Break(f"{column} {name}", change, (column, *more))


def times(column: str, factor: float, share: float = 1.0) -> Break:
    name = f"times {factor:g}" + (f" in {share:.0%} of rows" if share < 1 else "")
    return _column(name, column, lambda own, rows: own.mask(_lots(rows) < share, own * factor))


def blank(column: str, share: float = 1.0) -> Break:
    name = "blank" + (f" in {share:.0%} of rows" if share < 1 else "")
    return _column(name, column, lambda own, rows: own.mask(_lots(rows) < share))


def constant(column: str, value: object, *more: str) -> Break:
    return _column(f"all {value}", column, lambda own, rows: value, *more)


def shifted(column: str, *more: str) -> Break:
    return _column("shifted by a row", column, lambda own, rows: np.roll(own, 1), *more)


def shuffled(column: str, *more: str) -> Break:
    def new(own: pd.Series, rows: pd.DataFrame) -> np.ndarray:
        return own.to_numpy()[_lots(rows).argsort()]

    return _column("shuffled", column, new, *more)


def moved(column: str, days: int, *more: str) -> Break:
    return _column(f"{days:+} days", column, lambda own, _: own + pd.Timedelta(days=days), *more)


def kept(share: float, by: str | None, *more: str) -> Break:
    name = f"{share:.0%} of {by or 'rows'} kept"
    return Break(name, lambda rows: rows[_lots(rows, by) < share], ("rows", *more))


def lost_flags(share: float, *columns: str) -> Break:
    def change(rows: pd.DataFrame) -> pd.DataFrame:
        return rows.assign(**{name: rows[name] & (_lots(rows) >= share) for name in columns})

    return Break(f"{share:.0%} of {' and '.join(columns)} lost", change, (*columns,))


def repeated(count: int, column: str | None = None) -> Break:
    def change(rows: pd.DataFrame) -> pd.DataFrame:
        marks = ["", *(f"-{number}" for number in range(1, count))]
        return pd.concat(rows.assign(**{column: rows[column] + m} if column else {}) for m in marks)

    return Break(f"{count} times over, by {column or 'row'}", change, (column or "rows",))


def _flags_moved(move: Callable) -> Change:
    def change(rows: pd.DataFrame) -> pd.DataFrame:
        order = move(rows)
        return rows.assign(**{name: rows[name].to_numpy()[order] for name in ("clicked", "booked")})

    return change


def new_ids(*more: str) -> list[Break]:
    def half(own: pd.Series, rows: pd.DataFrame) -> pd.Series:
        return own.mask(_lots(rows, "hotel_id") < 0.5, "H" + own)

    return [
        _column("with a prefix", "hotel_id", lambda own, rows: "H" + own, *more),
        _column("from another system", "hotel_id", lambda own, rows: own.str[::-1] + "x", *more),
        _column("half with a prefix", "hotel_id", half, *more),
    ]


_PRICES = [
    *(times("price", factor) for factor in (100, 0.01, 1000, 7.5, 0.2)),
    *(times("price", 100, share) for share in (0.5, 0.2)),
    times("price", 0.01, 0.3),
    constant("price", 99.0),
    constant("price", 1.0),
    shifted("price"),
    shuffled("price"),
]
_CLICKS = ("clicked", "booked", "position")

BREAKS = {
    "searches": [
        *_PRICES,
        *new_ids(),
        times("price", 1.25),
        _column("for the stay", "price", lambda own, rows: own * rows["nights"]),
        shifted("hotel_id", "price", "stars", "review_rating"),
        lost_flags(1, "clicked", "booked"),
        lost_flags(0.97, "clicked", "booked"),
        lost_flags(0.5, "clicked", "booked"),
        lost_flags(1, "booked"),
        constant("clicked", True),
        _column("as clicked", "booked", lambda own, rows: rows["clicked"]),
        Break("clicks shifted by a row", _flags_moved(lambda r: np.arange(len(r)) - 1), _CLICKS),
        Break("clicks shuffled", _flags_moved(lambda rows: _lots(rows).argsort()), _CLICKS),
        _column("reversed", "position", lambda own, rows: 11 - own),
        Break("top three only", lambda rows: rows[rows["position"] <= 3], ("position", "rows")),
        kept(0, None),
        kept(0.1, "search_id"),
        repeated(2, "search_id"),
        blank("stars"),
        shifted("stars"),
        times("review_rating", 2),
        times("usual_price", 100),
        constant("random_order", True),
        constant("breakfast", 0.0),
    ],
    "bookings": [
        *_PRICES,
        *new_ids(),
        times("price", 2.5),
        times("price", 1.25),
        shifted("hotel_id", "price", "stars"),
        shuffled("hotel_id", "price", "stars"),
        *(kept(share, None) for share in (0, 0.03, 0.5)),
        kept(0.15, "hotel_id"),
        repeated(2),
        repeated(3),
        Break("all cancelled", lambda r: r.assign(cancelled_on=r["booked_on"]), ("cancelled_on",)),
        moved("check_out", 30),
        Break(
            "stays a year late",
            lambda rows: moved("check_in", 365).change(moved("check_out", 365).change(rows)),
            ("check_in",),
        ),
        times("rooms", 10),
        blank("stars"),
        times("stars", 0.2),
        constant("stars", 5.0),
    ],
    "rates": [
        *_PRICES,
        *new_ids("rows"),
        times("price", 2.5),
        times("price", 10, 0.8),
        times("price", 1000, 0.1),
        blank("price"),
        blank("price", 0.8),
        constant("is_available", False, "price"),
        constant("rooms_left", 0, "price"),
        shifted("hotel_id", "price"),
        shuffled("hotel_id", "price", "rows"),
        *(kept(share, "hotel_id") for share in (0, 0.1, 0.33)),
        kept(0.33, "date", "date"),
        kept(0.33, None, "date"),
        repeated(2),
        moved("date", 365),
    ],
    "hotels": [
        *_PRICES[:6],
        shuffled("price"),
        blank("price"),
        *new_ids(),
        repeated(2, "hotel_id"),
        shifted("hotel_id", "price", "stars", "rooms", "amenities"),
        *(kept(share, None) for share in (0.17, 0.5, 0.7)),
        *(blank(column) for column in ("stars", "rooms", "name", "latitude", "beach")),
        *(shifted(column) for column in ("stars", "rooms", "beach")),
        constant("stars", 3.0),
        constant("beach", 0.0),
        constant("rooms", 1.0),
        times("stars", 0.2),
        times("rooms", 10),
        times("amenities", 3),
        times("latitude", -1),
        constant("closed_on", pd.Timestamp("2020-01-01")),
    ],
}

# These had no part in choosing the limits.
UNSEEN = {
    "searches": [
        times("price", 3.3),
        times("price", 100, 0.1),
        shuffled("stars"),
        blank("review_rating", 0.6),
        lost_flags(0.85, "clicked", "booked"),
        _column(
            "with the search's id", "hotel_id", lambda own, rows: own + "-" + rows["search_id"]
        ),
        Break("clicked rows only", lambda rows: rows[rows["clicked"]], (*_CLICKS, "rows")),
    ],
    "bookings": [
        times("price", 0.4),
        _column(
            "for the stay", "price", lambda own, r: own * (r["check_out"] - r["check_in"]).dt.days
        ),
        kept(0.2, None),
        repeated(2, "hotel_id"),
        shuffled("stars"),
    ],
    "rates": [
        times("price", 0.3),
        times("price", 0.001, 0.15),
        blank("price", 0.95),
        kept(0.5, "hotel_id"),
        repeated(2, "hotel_id"),
    ],
    "hotels": [
        times("price", 0.4),
        blank("stars", 0.5),
        shuffled("amenities"),
        times("longitude", 0),
        kept(0.35, None),
    ],
}
