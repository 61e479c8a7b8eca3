from dataclasses import replace
from datetime import timedelta

import numpy as np
import pandas as pd
import pytest
from support import history_of

from stayrank.config import Settings
from stayrank.demand.fit import fit_demand
from stayrank.demand.panel import build_panel
from stayrank.markets import History
from stayrank.ranking.rank import city_memory, rank_city
from stayrank.simulate.world import Scenario, simulate
from stayrank.weeks import week_of

WORLD = simulate(Scenario(seed=3, cities=2, hotels=30, weeks=10))
AS_OF = WORLD.scenario.as_of - timedelta(days=12)
NOW, WEEK = pd.Timestamp(AS_OF), week_of(AS_OF)
SETTINGS = Settings()
TABLES = ("bookings", "hotels", "rates", "costs")


def ranked(history):
    known = history.known_before(AS_OF, 52)
    model = fit_demand(build_panel(known, SETTINGS.markets), SETTINGS.demand)
    city = known.of_city("Port Alder")
    return rank_city(city, model, city_memory(known), [WEEK], SETTINGS.markets)[WEEK]


def each_table(history, change):
    return replace(history, **{name: change(getattr(history, name)) for name in TABLES})


@pytest.fixture(scope="module", params=["every source", "bookings alone"])
def case(request):
    history = history_of(WORLD)
    if request.param == "bookings alone":
        history = History(history.bookings)
    return history, ranked(history)


def test_a_change_of_currency_changes_no_order(case):
    history, before = case
    after = ranked(
        each_table(history, lambda t: t.assign(price=t["price"] * 15_000) if "price" in t else t)
    )
    assert after["hotel_id"].tolist() == before["hotel_id"].tolist()
    np.testing.assert_allclose(after["value"] / 15_000, before["value"], atol=1e-3)


def test_row_order_and_hotel_ids_change_no_order(case):
    history, before = case
    after = ranked(
        each_table(
            history,
            lambda t: t.sample(frac=1, random_state=1).assign(hotel_id=t.hotel_id.str[::-1]),
        )
    )
    assert after["hotel_id"].str[::-1].tolist() == before["hotel_id"].tolist()


def test_data_from_the_as_of_date_on_changes_nothing(case):
    history, before = case
    late = history.bookings["booked_on"] >= NOW
    invented = history.bookings[late].assign(hotel_id="new", price=1.0, stars=5.0)
    bookings = pd.concat([history.bookings[~late].assign(cancelled_on=NOW), invented])
    requoted = history.rates.assign(price=9.0, quoted_on=NOW)
    after = ranked(
        replace(
            history,
            bookings=bookings,
            rates=pd.concat([history.rates, requoted]),
            costs=history.costs[history.costs["date"] < NOW],
        )
    )
    pd.testing.assert_frame_equal(after, before)


@pytest.mark.parametrize("place", [0, 12, 25])
def test_raising_a_price_on_offer_never_improves_a_rank(case, place):
    history, before = case
    hotel = before.iloc[place]
    offer = {"city": hotel.city, "hotel_id": hotel.hotel_id, "price": hotel.price * 1.5}
    offer |= {
        "date": NOW - pd.Timedelta(days=NOW.weekday()),
        "quoted_on": NOW - pd.Timedelta(days=1),
    }
    rates = pd.concat([history.rates, pd.DataFrame([offer])])
    after = ranked(replace(history, rates=rates)).set_index("hotel_id").loc[hotel.hotel_id]
    assert after["price"] == pytest.approx(hotel.price * 1.5)
    assert after["rank"] >= hotel["rank"] + before["value"].notna().all() * (place == 0)


def test_the_ranking_follows_true_value_and_not_size():
    ranking = ranked(history_of(WORLD))
    truth = WORLD.truth[WORLD.truth["week"] == WEEK].set_index("hotel_id")["utility"]
    sold = WORLD.bookings[WORLD.bookings["booked_on"] < NOW]["hotel_id"].value_counts()
    utility = ranking.set_index("hotel_id")["utility"]
    assert utility.corr(truth) > max(0.8, np.log(sold[sold.index.isin(utility.index)]).corr(truth))
    assert ranking["value"].median() == pytest.approx(0, abs=1e-9)


def test_a_new_hotel_is_ranked_from_its_characteristics():
    history = history_of(WORLD)
    twins = pd.DataFrame({"hotel_id": ["plain", "grand"], "stars": [2.0, 5.0]}).assign(
        city="Port Alder", rooms=60.0, amenities=10.0, price=100.0, opened_on=NOW
    )
    ranking = ranked(replace(history, hotels=pd.concat([history.hotels, twins])))
    ranks = ranking.set_index("hotel_id")["rank"]
    assert ranks["grand"] < ranks["plain"]
