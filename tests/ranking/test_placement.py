"""How a site's lists move a hotel with its price, as learned from its log."""

import numpy as np
import pandas as pd
import pytest

from stayrank.ranking.placement import new_order, place_slopes

SEARCHES, HOTELS = 1_500, 20
SEARCH, HOTEL = np.divmod(np.arange(SEARCHES * HOTELS), HOTELS)
RNG = np.random.default_rng(0)
LOG_PRICES = (
    4 + 0.05 * HOTEL + RNG.normal(0, 0.1, len(HOTEL)) + RNG.normal(0, 0.5, SEARCHES)[SEARCH]
)
LIKING = RNG.normal(0, 0.6, len(HOTEL)) - 0.1 * HOTEL


def positions(log_prices, price_weight):
    scores = pd.Series(LIKING + price_weight * (log_prices - 0.05 * HOTEL))
    return scores.groupby(SEARCH).rank(ascending=False).to_numpy()


def shown(price_weight, **columns):
    rows = pd.DataFrame({"hotel_id": HOTEL, "price": np.exp(LOG_PRICES), "sorted_by": None})
    rows = rows.assign(position=positions(LOG_PRICES, price_weight), is_sponsored=np.nan)
    return (
        rows.assign(random_order=False)
        .assign(**columns)
        .take(np.lexsort((rows["position"], SEARCH)))
    )


@pytest.mark.parametrize("price_weight", [-3, 0, 2])
@pytest.mark.parametrize("hotel", [0, 6])
def test_a_cut_moves_a_hotel_as_the_sites_own_ranker_would(price_weight, hotel):
    rows = shown(price_weight)
    is_cut, before = (rows["hotel_id"] == hotel).to_numpy(), rows["position"].to_numpy()
    shifts = place_slopes(rows, SEARCH, []) * is_cut * np.log(0.9)
    foretold = before[is_cut[new_order(SEARCH, before, shifts)]]
    came = positions(LOG_PRICES + np.log(0.9) * (hotel == HOTEL), price_weight)[hotel == HOTEL]
    assert np.log(foretold).mean() == pytest.approx(np.log(came).mean(), abs=0.08)


@pytest.mark.parametrize("column", ["random_order", "is_sponsored"])
def test_shuffled_and_paid_places_do_not_follow_price(column):
    assert not place_slopes(shown(-3, **{column: True}), SEARCH, []).any()
