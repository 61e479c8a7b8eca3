"""What a hotel's appeal borrows from beyond its city's searches, as far as those bear it out.

Appeal was shrunk toward zero. Here it is shrunk instead toward a share of another sign of it. The
share is the one with which that sign best predicts the searches, which played no part in it.
"""

import numpy as np
import pandas as pd

SHARE_DOUBT = 0.3  # standard deviation of a share, before the searches show it
USUAL_BOOKING_SHARE = 0.5


def _share(
    sign: np.ndarray, appeal: np.ndarray, variance: np.ndarray, spread: float, usual: float
) -> float:
    """Regress the hotels' own evidence on a sign, with each weighed by its precision."""
    reliability = (1 - variance / spread**2).clip(0)
    precision = reliability @ sign**2 / spread**2 + SHARE_DOUBT**-2
    return float(np.clip((sign @ appeal / spread**2 + usual / SHARE_DOUBT**2) / precision, 0, 1))


def with_appeal_elsewhere(
    hotel_ids: pd.Series, appeal: np.ndarray, variance: np.ndarray, spread: float
) -> tuple[np.ndarray, np.ndarray]:
    """Give appeals and variances that draw on the same hotel under other destinations.

    Where cities only happen to use the same ids, the share comes out near zero.
    """
    hotel, variance = pd.factorize(hotel_ids)[0], variance.clip(1e-6)
    precision, evidence = (1 / variance - spread**-2).clip(0), appeal / variance
    precision, evidence = (np.bincount(hotel, own)[hotel] - own for own in (precision, evidence))
    elsewhere = evidence / (precision + spread**-2)
    share = _share(elsewhere, appeal, variance, spread, usual=0.0)
    known = share**2 * precision / (precision + spread**-2)
    prior_precision = spread**-2 / (1 - known).clip(0.1)
    new_variance = 1 / (1 / variance + prior_precision - spread**-2)
    return new_variance * (appeal / variance + prior_precision * share * elsewhere), new_variance


def with_bookings(
    hotels: pd.DataFrame, utility: np.ndarray, bookings: np.ndarray, spread: float
) -> tuple[np.ndarray, float]:
    """Give appeals that draw on the hotels' bookings, and the share in which they do.

    Args:
        hotels: Rows of `search_hotels`.
        utility: Each hotel's without its appeal.
        bookings: Each hotel's that the search log does not hold.
    """
    city, appeal = hotels["city"], hotels["appeal"].to_numpy()
    variance = np.minimum(hotels["quality_error"].to_numpy(), spread) ** 2
    unexplained = pd.Series(np.log(bookings + 0.5) - utility, hotels.index)
    typical = pd.Series(bookings, hotels.index).groupby(city).transform("mean")
    sign = (unexplained - unexplained.groupby(city).transform("mean")) * typical / (typical + 3)
    share = _share(sign.fillna(0).to_numpy(), appeal, variance, spread, USUAL_BOOKING_SHARE)
    return appeal + share * sign.fillna(0).to_numpy() * variance / spread**2, share
