"""What each search's visitor had been shown and had clicked before it."""

import numba
import numpy as np
import pandas as pd

from stayrank.model.history import history_columns, leans, price_gaps
from stayrank.searches.design import Column
from stayrank.searches.log import SearchLog


@numba.njit(cache=True, nogil=True)
def _look_back(
    order: np.ndarray,
    visitor: np.ndarray,
    time: np.ndarray,
    starts: np.ndarray,
    hotel: np.ndarray,
    identity: np.ndarray,
    clicked: np.ndarray,
    log_price: np.ndarray,
    facts: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Go through searches in `order` of visitor and time, and total what came before each.

    Args:
        identity: For each hotel, a number that it shares with itself in other cities.
        facts: Each hotel's, shape (hotels, facts).

    Returns:
        For each row, its hotel's earlier clicks and showings, and its mean log price in those.
        For each search, the count, log prices and facts of the rows clicked, and of all shown;
        and the lowest and highest log price clicked.
    """
    counts, prices = np.zeros((len(hotel), 2), np.uint8), np.zeros(len(hotel), np.float32)
    sums = np.zeros((2, len(visitor), 2 + facts.shape[1]), np.float32)
    by_hotel, running = np.zeros((identity.max() + 1, 3)), np.zeros((2, 2 + facts.shape[1]))
    liked, lowest, highest = np.zeros((2, len(visitor)), np.float32), np.inf, -np.inf
    first = counted = 0
    for place, search in enumerate(order):
        if visitor[search] != visitor[order[first]]:
            for earlier in order[first:counted]:
                by_hotel[identity[hotel[starts[earlier] : starts[earlier + 1]]]] = 0
            running[:], lowest, highest = 0, np.inf, -np.inf
            first = counted = place
        while time[order[counted]] < time[search]:
            for row in range(starts[order[counted]], starts[order[counted] + 1]):
                own = by_hotel[identity[hotel[row]]]
                own[0] += clicked[row]
                own[1] += 1
                own[2] += log_price[row]
                if clicked[row]:
                    lowest, highest = min(lowest, log_price[row]), max(highest, log_price[row])
                for total in running[1 - clicked[row] :]:
                    total[0] += 1
                    total[1] += log_price[row]
                    total[2:] += facts[hotel[row]]
            counted += 1
        sums[:, search] = running
        if lowest <= highest:
            liked[0, search], liked[1, search] = lowest, highest
        for row in range(starts[search], starts[search + 1]):
            clicks, showings, log_prices = by_hotel[identity[hotel[row]]]
            counts[row, 0], counts[row, 1] = min(clicks, 255), min(showings, 255)
            prices[row] = log_prices / max(showings, 1)
    return counts, prices, sums, liked


def visitors_histories(log: SearchLog, facts: np.ndarray) -> tuple[Column, np.ndarray]:
    """Look back from each search. `facts` are those of hotels for which a visitor may lean.

    Returns:
        The `HISTORY_COLUMNS`, and each search's lean in log price and then in each fact.
    """
    visitor = log.searches["visitor"].to_numpy()
    time = log.searches["searched_at"].to_numpy("datetime64[us]").astype(np.int64)
    order = np.lexsort((time, visitor))
    order = order[np.bincount(visitor)[visitor[order]] > 1]
    clicked, log_price = log.rows["clicked"].to_numpy(np.int8), log.rows["log_price"].to_numpy()
    identity = pd.factorize(log.hotels["hotel_id"])[0]
    counts, seen_at, (of_clicked, of_shown), (lowest, highest) = _look_back(
        order, visitor, time, log.starts, log.hotel, identity, clicked, log_price, facts
    )
    clicks = of_clicked[:, 0].copy()
    stored = log.per_hotel(log_price) / log.per_hotel().clip(1)

    def columns(rows: np.ndarray) -> np.ndarray:
        search, (own_clicks, showings) = log.search[rows], counts[rows].T.astype(np.float32)
        level = np.where(showings > 0, seen_at[rows], stored[log.hotel[rows]])
        gaps = price_gaps(level, lowest[search], highest[search])
        return history_columns(own_clicks, showings, gaps, clicks[search])

    return columns, leans(of_clicked, of_shown)
