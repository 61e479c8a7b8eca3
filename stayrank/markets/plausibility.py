"""Values that are far from their hotel's usual ones: mistyped prices, and group bookings."""

import numpy as np
import pandas as pd

from stayrank.markets.hotels import HOTEL

ABSURD = 10  # times above or below a hotel's usual price
GROUP = 3  # times its hotel's usual rooms, which is the most that one booking counts for


def _two_digits(prices: np.ndarray) -> np.ndarray:
    """Round, so that the next booking seldom moves a price that stands in for another."""
    unit = 10.0 ** (np.floor(np.log10(prices)) - 1)
    return (prices / unit).round() * unit


def _usual(rows: pd.DataFrame, column: str) -> tuple[np.ndarray, np.ndarray]:
    """Give the value that is usual for each row's hotel, and the one that may stand in for it.

    The first is the median of the hotel's logarithms and its city's median, which decides for a
    hotel of one or two rows. For a hotel of one row, the second is the city's.
    """
    hotel = rows.groupby(HOTEL, sort=False).ngroup().to_numpy()
    logs = np.log(rows[column].to_numpy(float))
    city = pd.Series(logs).groupby(rows["city"].factorize()[0]).transform("median").to_numpy()
    _, first = np.unique(hotel, return_index=True)
    with_city = pd.Series(np.concatenate([logs, city[first]]))
    usual = with_city.groupby(np.concatenate([hotel, hotel[first]])).median().to_numpy()[hotel]
    is_alone = np.bincount(hotel, np.isfinite(logs))[hotel] == 1  # so its median is half its own
    return np.exp(usual), np.exp(np.where(is_alone, city, usual))


def counted_rooms(bookings: pd.DataFrame) -> np.ndarray:
    """Give the rooms that each booking counts for in a forecast. A group makes only one choice."""
    rooms = bookings["rooms"].to_numpy(float)
    if not (rooms > GROUP).any():
        return rooms
    return np.minimum(rooms, GROUP * _usual(bookings, "rooms")[1])


def _usual_prices(rows: pd.DataFrame) -> pd.Series:
    """Give the usual price of the rows whose own is absurd."""
    usual, stand_in = _usual(rows, "price")
    is_absurd = np.abs(np.log(rows["price"].to_numpy() / usual)) > np.log(ABSURD)
    return pd.Series(_two_digits(stand_in[is_absurd]), rows.index[is_absurd])


def without_absurd_prices(rows: pd.DataFrame, name: str) -> tuple[pd.DataFrame, list[str]]:
    """Replace each absurd price with its hotel's usual one, and say what looks wrong."""
    if not rows["price"].count():
        return rows, []
    notes = []
    if len(usual := _usual_prices(rows)):
        first = rows.loc[usual.index[0]]
        notes.append(
            f"{len(usual):,} prices in {name} are over {ABSURD} times above or below their hotel's "
            f"usual price, which was used in their place: for example {first['price']:,.6g} at "
            f"{first['hotel_id']!r}, usually {usual.iloc[0]:,.6g}."
        )
        rows = rows.assign(price=usual.reindex(rows.index).fillna(rows["price"]))
    return rows, notes
