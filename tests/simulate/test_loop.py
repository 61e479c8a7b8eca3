"""The closed loop, as a ranker's benchmark relies on it."""

import numpy as np
import pandas as pd

from stayrank.simulate.loop import Loop, old_ranker
from stayrank.simulate.site import Site
from stayrank.simulate.travellers import scan


def dearest_first(offers, earlier):
    return offers["price"].to_numpy()


def test_a_traveller_tires_and_books_the_best_page_opened():
    tile = np.array([[2.0, 0.0, 2.0, 2.0]] * 2)
    whole = np.array([[1.0, 9.0, 3.0, 8.0]] * 2)
    outside, patience = np.array([[2.0], [5.0]]), np.full((2, 1), 5.0)
    clicked, booked = scan(tile, whole, np.ones((2, 1)), outside, patience)
    assert clicked.tolist() == [[True, False, True, False]] * 2
    assert booked.tolist() == [[False, False, True, False], [False] * 4]


def test_every_ranker_meets_the_same_travellers_and_the_true_one_sells_more():
    loop = Loop(Site(travellers=600))
    good, bad = loop.serve(0, loop.true_ranker), loop.serve(0, dearest_first)
    assert good.totals()["bookings"] > 1.5 * bad.totals()["bookings"]
    assert good.searches["booked"].sum() == good.totals()["bookings"]
    first = [each.searches[each.searches["search_id"].str.endswith("-0")] for each in (good, bad)]
    by_price = [rows[rows["sorted_by"] == "price"].reset_index(drop=True) for rows in first]
    pd.testing.assert_frame_equal(*by_price)
    assert by_price[0].groupby("search_id")["price"].is_monotonic_increasing.all()


def test_a_ranker_sees_earlier_clicks_and_no_outcome_of_the_offers():
    seen = []

    def ranker(offers, earlier):
        assert not {"clicked", "booked", "position"} & set(offers)
        seen.append(earlier["clicked"].sum() if len(earlier) else 0)
        return np.zeros(len(offers))

    Loop(Site(travellers=100, hotels=30)).serve(0, ranker)
    assert seen[0] == 0 < seen[1]


def test_hotels_open_and_change_their_prices_on_the_day_given():
    site = Site(travellers=150, hotels=28, change_day=1, price_changes={"00003": (1, 0.5)})
    loop = Loop(site)
    log = loop.run(range(2), old_ranker).searches
    before, after = (rows for _, rows in log.groupby(log["searched_at"].dt.date))
    new = set(loop.hotels["hotel_id"][loop.hotels["change"] == "opens"])
    assert new == set(after["hotel_id"]) - set(before["hotel_id"])
    prices = [rows["price"][rows["hotel_id"] == "00003"].median() for rows in (before, after)]
    assert 0.4 < prices[1] / prices[0] < 0.6
