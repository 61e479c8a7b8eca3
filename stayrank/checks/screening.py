"""Keeping what is set aside out of the rows that a fit reads."""

from collections.abc import Iterable, Sequence
from datetime import date
from typing import NamedTuple

import numpy as np
import pandas as pd

from stayrank.checks.sources import SOURCE_OF_TABLE, day_number, row_cities, row_days
from stayrank.identity import name_key
from stayrank.schemas import Table

_PRICES = ("price", "usual_price", "total_price")


class Span(NamedTuple):
    """A row of the table `set_aside`."""

    source: str
    city: str
    first_day: date
    last_day: date
    factor: float | None = None


def factors(spans: Iterable, cities: pd.Series, days: np.ndarray) -> np.ndarray:
    """Give each row's factor on its prices, or NaN if it is set aside.

    Args:
        spans: Of one source, each with a `city`, `first_day` and `last_day`, and perhaps `factor`.
        days: Each row's `day_number`.
    """
    found, spans = np.ones(len(cities)), [*spans]
    if not spans:
        return found
    codes, names = cities.factorize()
    keys = np.array([*map(name_key, names), ""])
    key_codes, distinct = pd.factorize(keys)
    rows_of = pd.Series(codes).groupby(key_codes[codes]).indices
    code_of = {key: code for code, key in enumerate(distinct)}
    for span in spans:
        rows = rows_of.get(code_of.get(name_key(span.city)), np.zeros(0, int))
        is_in = (days[rows] >= day_number(span.first_day)) & (
            days[rows] <= day_number(span.last_day)
        )
        found[rows[is_in]] *= getattr(span, "factor", None) or np.nan
    return found


class Screen:
    """Leaves out of a source's rows those that are set aside, and restates others' prices.

    Args:
        homes: Each hotel's city, by id. It is needed only for rows that name no city.
    """

    def __init__(self, spans: Sequence[Span], homes: pd.Series | None = None) -> None:
        self.spans = spans
        self.homes = pd.Series(dtype="str") if homes is None else homes

    @classmethod
    def of(cls, set_aside: pd.DataFrame, hotel_cities: pd.DataFrame | None = None) -> "Screen":
        """Make it from those two tables."""
        spans = [
            Span(source, city, first.date(), last.date(), None if pd.isna(factor) else factor)
            for source, city, first, last, factor in set_aside.itertuples(index=False)
        ]
        return cls(spans, None if hotel_cities is None else homes_in(hotel_cities))

    def _factors(self, table: Table, rows: pd.DataFrame) -> np.ndarray:
        source = SOURCE_OF_TABLE.get(table.name)
        spans = [span for span in self.spans if source and span.source == source.name]
        if not (source and spans and len(rows)):
            return np.broadcast_to(1.0, len(rows))
        return factors(spans, row_cities(rows, self.homes), row_days(source, rows))

    def covers(self, table: Table, rows: pd.DataFrame) -> np.ndarray:
        """Tell which rows are set aside."""
        return np.isnan(self._factors(table, rows))

    def __call__(self, table: Table, rows: pd.DataFrame) -> pd.DataFrame:
        if ((factor := self._factors(table, rows)) == 1).all():
            return rows
        rows = rows.assign(**{name: rows[name] * factor for name in _PRICES if name in rows})
        return rows[~np.isnan(factor)].reset_index(drop=True)


def homes_in(hotel_cities: pd.DataFrame) -> pd.Series:
    """Give that table's cities by hotel id."""
    return hotel_cities.set_index("hotel_id")["city"]
