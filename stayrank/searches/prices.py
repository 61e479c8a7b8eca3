"""Hotels' usual prices, and the premium that a usual price holds."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from stayrank.groups import means_by
from stayrank.searches.log import SearchLog

CLAIM_SHOWINGS = 20  # after this many, a hotel's prices shown weigh as much as the one it states
CLAIM_QUANTILE = 0.9  # of hotels' gaps between stated and shown prices; no larger one counts


def two_way(log: SearchLog, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Split rows' values into their hotel's level and a remainder, free of their search's level.

    A dear date raises a whole search, so a hotel shown only then is not for that a dear hotel. Only
    hotels that other searches show can tell of that, since a list may well hold just the cheap.
    """
    hotel, size = log.hotel, log.searches["size"].to_numpy()
    city = log.searches["city"].to_numpy()
    level = means_by(hotel, values, len(log.hotels))
    for _ in range(6):
        of_search = log.per_search(values - level.astype(np.float32)[hotel]) / size
        of_search -= means_by(city, of_search, city.max() + 1, size)[city]
        rest = values - log.per_row(of_search.astype(np.float32))
        level = means_by(hotel, rest, len(level))
    return level, rest - level.astype(np.float32)[hotel]


@dataclass(frozen=True)
class Prices:
    """Log prices.

    Attributes:
        usual: Each hotel's: the mean shown, moved toward the one that it states.
        moves: Each row's about its hotel's usual one, and about its search's level.
        markup: A stated usual price above the one shown, typically.
        reach: The most by which a stated usual price moves a hotel's, beyond the markup.
    """

    usual: np.ndarray
    moves: np.ndarray
    markup: float
    reach: float


def hotel_prices(log: SearchLog) -> Prices:
    """Find the usual prices of the hotels shown."""
    hotel, stated = log.hotel, log.rows["log_usual"].to_numpy()
    shown, moves = two_way(log, log.rows["log_price"].to_numpy())
    is_stated = ~np.isnan(stated)
    if not is_stated.any():
        return Prices(shown, moves, markup=0.0, reach=0.0)
    claims = means_by(hotel[is_stated], stated[is_stated], len(shown)) - shown
    markup = float(np.nanmedian(claims))
    reach = float(np.nanquantile(np.abs(claims - markup), CLAIM_QUANTILE))
    claims = np.nan_to_num(claims - markup).clip(-reach, reach)
    claims *= CLAIM_SHOWINGS / (CLAIM_SHOWINGS + log.per_hotel())
    return Prices(shown + claims, moves - claims.astype(np.float32)[hotel], markup, reach)


def price_weights(log: SearchLog, x: np.ndarray, usual: np.ndarray) -> np.ndarray:
    """Regress hotels' usual log prices on their terms `x`, within cities."""
    frame = pd.DataFrame(np.column_stack([usual, x]))
    within = (frame - frame.groupby(log.hotels["city_code"]).transform("mean")).fillna(0).to_numpy()
    gram = within[:, 1:].T @ within[:, 1:]
    ridge = np.diag(np.diag(gram) / len(within) + 1e-9)
    return np.linalg.solve(gram + ridge, within[:, 1:].T @ within[:, 0].clip(-3, 3))
