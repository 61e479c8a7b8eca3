"""Prices that cannot be what they seem: slips of the keyboard, and placeholders."""

import numpy as np
import pandas as pd

from stayrank.markets.hotels import HOTEL

ABSURD = 10  # times above or below a hotel's usual price


def _two_digits(prices: np.ndarray) -> np.ndarray:
    """Round, so that the next booking seldom moves a price that stands in for another."""
    unit = 10.0 ** (np.floor(np.log10(prices)) - 1)
    return (prices / unit).round() * unit


def _usual_prices(rows: pd.DataFrame, hotel: np.ndarray) -> pd.Series:
    """Give the usual price of the rows whose own is absurd.

    It is the median of the hotel's log prices and its city's median, which decides for a hotel
    of one or two rows.
    """
    logs = np.log(rows["price"].to_numpy())
    city = pd.Series(logs).groupby(rows["city"].factorize()[0]).transform("median").to_numpy()
    _, first = np.unique(hotel, return_index=True)
    with_city = pd.Series(np.concatenate([logs, city[first]]))
    usual = with_city.groupby(np.concatenate([hotel, hotel[first]])).median().to_numpy()[hotel]
    is_absurd = np.abs(logs - usual) > np.log(ABSURD)
    is_alone = np.bincount(hotel, np.isfinite(logs))[hotel] == 1  # so its median is half its own
    return pd.Series(
        _two_digits(np.exp(np.where(is_alone, city, usual)[is_absurd])), rows.index[is_absurd]
    )


def _hotel_codes(rows: pd.DataFrame) -> np.ndarray:
    return rows.groupby(HOTEL, sort=False).ngroup().to_numpy()


def without_absurd_prices(rows: pd.DataFrame, name: str) -> tuple[pd.DataFrame, list[str]]:
    """Replace each absurd price with its hotel's usual one, and say what looks wrong."""
    if not rows["price"].count():
        return rows, []
    hotel, notes = _hotel_codes(rows), []
    if len(usual := _usual_prices(rows, hotel)):
        first = rows.loc[usual.index[0]]
        notes.append(
            f"{len(usual):,} prices in {name} are over {ABSURD} times above or below their hotel's "
            f"usual price, which was used in their place: for example {first['price']:,.6g} at "
            f"{first['hotel_id']!r}, usually {usual.iloc[0]:,.6g}."
        )
        rows = rows.assign(price=usual.reindex(rows.index).fillna(rows["price"]))
    return rows, notes
