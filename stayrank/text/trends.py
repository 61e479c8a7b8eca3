"""Whether what guests say of a hotel is getting better or worse."""

import numpy as np
import pandas as pd

from stayrank.schemas.reviews import ASPECTS

RECENT, EARLIER = pd.Timedelta(days=365), pd.Timedelta(days=3 * 365)
MIN_REVIEWS_A_SIDE = 5
MIN_STANDARD_ERRORS = 2.5


def aspect_trends(reviews: pd.DataFrame, until: pd.Timestamp) -> pd.DataFrame:
    """Compare each hotel's last year of scored reviews with the two years before it.

    The weekly scores cannot tell, since they also move as old reviews fade.

    Returns:
        By `hotel` and aspect: 1 if better, −1 if worse, 0 if chance could explain the gap, and
        null if there are too few reviews to say.
    """
    age, scores = until - reviews["date"], reviews[list(ASPECTS)]
    recent, earlier = (
        scores.where(is_within, axis="index").groupby(reviews["hotel"])
        for is_within in (age <= RECENT, (age > RECENT) & (age <= EARLIER))
    )
    # A few reviews may agree by chance, so none is taken to vary less than all hotels' do.
    variance = sum(
        side.var().clip(lower=scores.var(), axis=1) / side.count() for side in (recent, earlier)
    )
    gap = recent.mean() - earlier.mean()
    trends = np.sign(gap).where(gap**2 > MIN_STANDARD_ERRORS**2 * variance, 0)
    return trends.where(np.minimum(recent.count(), earlier.count()) >= MIN_REVIEWS_A_SIDE)
