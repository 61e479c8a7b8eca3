"""Hotels' usual and recent prices, and what a cost shifter shows of price."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from stayrank.searches.log import COST, SearchLog

RECENT_HALF_LIFE = 3.5  # days
MAX_MOVE = np.log(3)  # one quote counts as at most this far from the hotel's others


def _means(
    group: np.ndarray, values: np.ndarray, size: int, weights: np.ndarray | None = None
) -> np.ndarray:
    total = np.bincount(group, weights, size)
    sums = np.bincount(group, values if weights is None else values * weights, size)
    return sums / np.where(total > 0, total, np.nan)


def two_way(log: SearchLog, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Split rows' values into their hotel's level and a remainder, free of their search's level.

    A dear date raises a whole search, so a hotel shown only then is not for that a dear hotel.
    """
    hotel, size = log.hotel, log.searches["size"].to_numpy()
    city = log.searches["city"].to_numpy()
    level = np.zeros(len(log.hotels))
    for _ in range(6):
        of_search = log.per_search(values - level[hotel].astype(np.float32)) / size
        of_search -= _means(city, of_search, city.max() + 1, size)[city]
        rest = values - log.per_row(of_search.astype(np.float32))
        level = _means(hotel, rest, len(level))
    return level, rest - level[hotel].astype(np.float32)


@dataclass(frozen=True)
class Prices:
    """Log prices.

    Attributes:
        of_row: Each row's usual price: as stated there, else its hotel's.
        usual: Each hotel's: the one that it stated last, else the mean of those that it showed.
        recent: Each hotel's price lately, on a date of ordinary demand.
    """

    of_row: np.ndarray
    usual: np.ndarray
    recent: np.ndarray


def hotel_prices(log: SearchLog) -> Prices:
    """Find the usual and recent prices of the hotels shown."""
    hotel, stated = log.hotel, log.rows["log_usual"].to_numpy()
    shown, moves = two_way(log, log.rows["log_price"].to_numpy())
    age = (pd.Timestamp(log.as_of) - log.searches["searched_at"]) / pd.Timedelta(days=1)
    age = log.per_row(age.to_numpy(np.float32))
    newest = np.full(len(shown), np.inf, np.float32)
    np.minimum.at(newest, hotel, age)
    weights = np.exp2((newest[hotel] - age) / RECENT_HALF_LIFE) + np.float32(1e-9)
    recent = shown + _means(hotel, moves.clip(-MAX_MOVE, MAX_MOVE), len(shown), weights)

    has = ~np.isnan(stated)
    usual = _means(hotel[has], stated[has], len(shown), weights[has])
    # Prices on offer may run below the stated usual ones throughout a city.
    gap = pd.Series(usual - shown).groupby(log.hotels["city_code"]).transform("median").fillna(0)
    usual = np.where(np.isnan(usual), shown + gap, usual)
    return Prices(np.where(has, stated, usual[hotel].astype(np.float32)), usual, recent)


def unexplained_price(log: SearchLog) -> tuple[np.ndarray, float] | None:
    """Give each row's move in log price that its cost does not explain, and the first-stage F.

    With that remainder in the model, price weighs by the moves that cost explains (a control
    function). Errors are clustered by hotel. Without costs that move, the answer is None.
    """
    if COST not in log.rows or not log.rows[COST].count():
        return None
    hotel, cost = log.hotel, log.rows[COST].to_numpy()
    has = ~np.isnan(cost)
    own = np.nan_to_num(_means(hotel[has], cost[has], len(log.hotels))).astype(np.float32)
    shift = two_way(log, np.where(has, cost - own[hotel], np.float32(0)))[1]
    moves = two_way(log, log.rows["log_price"].to_numpy())[1]
    if (squares := float(np.square(shift).sum(dtype=float))) <= 1e-9 * np.square(cost[has]).sum():
        return None
    slope = float((shift * moves).sum(dtype=float)) / squares
    rest = moves - np.float32(slope) * shift
    variance = np.square(np.bincount(hotel, shift * rest)).sum() / squares**2
    return rest, float(slope**2 / max(variance, 1e-300))
