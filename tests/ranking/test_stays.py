"""Availability, stays, live prices and what an order claims."""

import json
from dataclasses import replace
from datetime import timedelta

import numpy as np
import pandas as pd
import pytest
from projects import Project
from support import history_of

from stayrank.config import Settings
from stayrank.demand.fit import fit_demand
from stayrank.demand.panel import build_panel
from stayrank.errors import SettingsError, StayrankError
from stayrank.forecast.cities import best_weighting, split_cities
from stayrank.forecast.city_models import city_models
from stayrank.markets import History, build_markets
from stayrank.markets.stays import stay_rates
from stayrank.model.claims import Claims, describe_order
from stayrank.model.travellers import Trip
from stayrank.ranking import query
from stayrank.ranking.explain import explain_hotel
from stayrank.ranking.filters import Filters
from stayrank.ranking.personal import Market
from stayrank.ranking.stays import stay_offers
from stayrank.schemas.rankings import STAY_RATES
from stayrank.schemas.sources import BOOKINGS, HOTELS, RATES
from stayrank.simulate.world import Scenario, simulate
from stayrank.tasks.rankings import collect_rates
from stayrank.weeks import week_of

WORLD = simulate(Scenario(seed=5, cities=2, hotels=30, weeks=12, business_share=0.4))
AS_OF, CITY = WORLD.scenario.as_of, "Port Alder"
NOW, DAY = pd.Timestamp(AS_OF), pd.Timedelta(days=1)
SETTINGS = Settings(demand={"model": "logit"})
HISTORY = history_of(WORLD, ["rating"])


@pytest.fixture(scope="module")
def model():
    panel = build_panel(HISTORY.known_before(AS_OF, 52), SETTINGS.markets)
    return fit_demand(panel, SETTINGS.demand)


def market_of(history, model, weeks_ahead=0):
    cities = split_cities(history.known_before(AS_OF, 52), SETTINGS.markets)
    week = week_of(AS_OF + timedelta(weeks=weeks_ahead))
    return Market(city_models(cities[CITY], model, best_weighting(cities), [week])[week])


@pytest.fixture(scope="module")
def market(model):
    return market_of(HISTORY, model)


def nightly(history):
    days = [history.rates.assign(date=history.rates["date"] + n * DAY) for n in range(7)]
    return replace(history, rates=pd.concat(days, ignore_index=True))


def sold_out(history, hotel, first, last, keep_bookings=False, **marks):
    """Mark its nights from `first` to `last` days after the as-of date."""
    rates, bookings, span = history.rates.copy(), history.bookings, NOW + DAY * np.r_[first, last]
    for name, mark in (marks or {"is_available": False}).items():
        rates.loc[(rates["hotel_id"] == hotel) & rates["date"].between(*span), name] = mark
    lost = (bookings["hotel_id"] == hotel) & bookings["check_in"].between(*span)
    return replace(history, rates=rates, bookings=bookings[keep_bookings | ~lost])


def row_of(ranking, hotel):
    return ranking.set_index("hotel_id").loc[hotel]


@pytest.mark.parametrize("keep_bookings", [False, True])
def test_four_weeks_sold_out_keep_a_rank_within_its_interval(market, model, keep_bookings):
    for before in market.ranking.head(3).itertuples():
        history = sold_out(HISTORY, before.hotel_id, -28, -1, keep_bookings)
        after = row_of(market_of(history, model).ranking, before.hotel_id)
        assert before.rank_low <= after["rank"] <= before.rank_high
    if not keep_bookings:
        unmarked = market_of(replace(history, rates=HISTORY.rates), model).ranking
        assert row_of(unmarked, before.hotel_id)["rank"] > before.rank_high


@pytest.mark.parametrize("mark", [{"is_available": False}, {"rooms_left": 0}, {"price": np.nan}])
def test_a_hotel_with_no_night_left_is_not_ranked_but_can_be_offered(market, model, mark):
    leader = market.ranking.iloc[0]
    full = market_of(sold_out(nightly(HISTORY), leader["hotel_id"], 0, 6, True, **mark), model)
    assert full.ranking["hotel_id"].tolist() == market.ranking["hotel_id"][1:].tolist()
    assert full.ranking["rank"].tolist() == list(range(1, len(market.ranking)))
    live = full.rank(prices=market.ranking.set_index("hotel_id")["price"])
    assert live["hotel_id"].tolist() == market.ranking["hotel_id"].tolist()


def test_a_stay_is_priced_by_its_nights_and_needs_each_of_them(market, model):
    first, second, third = market.ranking["hotel_id"][:3]
    history = sold_out(nightly(HISTORY), first, 5, 5, True)
    history = sold_out(history, second, 4, 4, True, price=1000.0)
    partly = market_of(history, model)
    assert first in {*partly.ranking["hotel_id"]}
    closing = (NOW + 100 * DAY, None)
    closed_on = [closing[hotel != third] for hotel in history.hotels["hotel_id"]]
    history = replace(history, hotels=history.hotels.assign(closed_on=pd.to_datetime(closed_on)))
    rates = STAY_RATES.conform(stay_rates(history.known_before(AS_OF, 52)).assign(as_of=NOW))

    def offers(days, nights):
        return stay_offers(partly, Trip(AS_OF + timedelta(days), nights), rates)

    assert first in offers(3, 2).index
    assert first not in offers(4, 2).index
    usual = row_of(market.ranking, second)["price"]
    assert offers(3, 2)["price"][second] == pytest.approx((1000 + usual) / 2)
    far = offers(200, 1)
    assert {*partly.model.hotels.hotel_id} - {*far.index} == {third}
    assert (far["price_source"] != "rate").all()


def test_markets_count_only_the_nights_and_rooms_on_offer():
    stays = {"hotel_id": ["a", "b", "b"], "check_in": NOW + DAY * np.r_[0, 0, 1], "price": 90.0}
    stays = pd.DataFrame(stays).assign(city=CITY, rooms=1, booked_on=NOW - 9 * DAY)
    bookings = BOOKINGS.conform(stays.assign(check_out=NOW + 2 * DAY))
    left = {"a": [3, 3, 4, 4, 4, 4, 4], "b": [0, 0, 0, 0, 2, 2, 2], "c": [0] * 7}
    rates = pd.DataFrame(left, pd.date_range(NOW, periods=7, name="date"))
    rates = rates.melt(var_name="hotel_id", value_name="rooms_left", ignore_index=False)
    rates = RATES.conform(rates.reset_index().assign(city=CITY, price=90.0))
    markets = build_markets(History(bookings, rates=rates), SETTINGS.markets)
    assert markets["hotel_id"].tolist() == ["a", "b"]
    assert markets["nights_on_offer"].tolist() == [7, 5]
    assert markets["rooms_on_offer"].tolist() == pytest.approx([4, 9 / 5])


def a_year(pull, seed=0):
    """Twenty hotels at one price, whose log share is `pull(hotel, date)`."""
    rng, days = np.random.default_rng(seed), pd.date_range(NOW - 364 * DAY, NOW - DAY)
    counts = rng.poisson(np.exp(pull(np.arange(20)[:, None], days) + np.zeros((20, 364))))
    hotel, day = (index.ravel().repeat(counts.ravel()) for index in np.indices(counts.shape))
    stays = {"hotel_id": hotel, "check_in": days[day], "check_out": days[day] + DAY}
    stays = pd.DataFrame(stays).assign(city=CITY, rooms=1, price=100.0, booked_on=days[day])
    return History(BOOKINGS.conform(stays))


def top_ten(market, days):
    return {*market.rank(trip=Trip(AS_OF + timedelta(days), 1))["hotel_id"][:10].astype(int)}


def test_weekday_and_season_count_where_bookings_show_them(model):
    def summer(days):
        return np.sin(2 * np.pi * (days - NOW).days.to_numpy() / 364)

    weekly = market_of(
        a_year(lambda h, d: 1.5 * (h % 2) * (d.day_of_week.isin([4, 5]) - 0.4)), model
    )
    assert (top_ten(weekly, 2), top_ten(weekly, 5)) == ({*range(0, 20, 2)}, {*range(1, 20, 2)})
    seasonal = market_of(a_year(lambda h, d: 0.9 * np.where(h < 10, 1, -1) * summer(d)), model)
    assert (top_ten(seasonal, 91), top_ten(seasonal, 273)) == ({*range(10)}, {*range(10, 20)})


def test_chance_and_lasting_drift_are_no_season(market, model):
    drift = np.random.default_rng(1).normal(0, 0.04, (20, 364)).cumsum(axis=1)
    for found in (market, market_of(a_year(lambda h, d: drift), model)):
        assert {*found.ranking["calendar"]} == {"{}"}


def test_the_published_prices_give_the_published_ranking(market):
    prices = {int(id): price for id, price in market.ranking[["hotel_id", "price"]].to_numpy()}
    pd.testing.assert_frame_equal(market.rank(prices=prices, trip=Trip(adults=2)), market.ranking)
    cheap = market.rank(filters=Filters(max_price=2), prices=prices | {max(prices): 1.0})
    assert cheap["hotel_id"].astype(int).tolist() == [max(prices)]
    assert market.rank(prices={}).empty


@pytest.mark.parametrize(
    ("prices", "message"),
    [
        ({"nowhere": 90}, "unknown"),
        ({1: 0}, "above zero"),
        ({1: np.nan}, "above zero"),
        ({1: "dear"}, "above zero"),
        ({1: 90, "00001": 80}, "once"),
    ],
)
def test_bad_live_prices_are_refused(market, prices, message):
    with pytest.raises(SettingsError, match=message):
        market.rank(prices=prices)


def test_the_words_follow_the_evidence_and_the_basis_of_price(market, model):
    assert Claims.of(market.ranking) == Claims("occupancy", "estimated")
    price = model.price.model_copy(update={"basis": "set"})
    bare = market_of(History(HISTORY.bookings), model.model_copy(update={"price": price}))
    summary = " ".join(explain_hotel(bare.model, "00001").summary)
    assert "Most in demand" in summary
    assert "at the set elasticity" in summary
    assert "worth" not in summary
    (line,) = describe_order(bare.ranking)
    spearman = -bare.ranking[["rank", "bookings"]].rank().corr().iloc[0, 1]
    assert f"Spearman {spearman:.2f}" in line
    assert "[sources.searches]" in line


def test_availability_is_evidence_only_if_it_covers_most_hotels(model):
    marked = sold_out(History(HISTORY.bookings, rates=HISTORY.rates), "00001", -7, -1)
    few = replace(marked, rates=marked.rates[marked.rates["hotel_id"] == "00001"])
    found = [Claims.of(market_of(history, model).ranking).evidence for history in (marked, few)]
    assert found == ["occupancy", "sales"]


def test_what_is_unknown_is_credited_nothing_and_unbooked_hotels_share_their_rest(model):
    new = {"hotel_id": [*"abc"], "rating": [np.nan, 5.0, 0.0], "stars": [3.0, 5.0, np.nan]}
    new = pd.DataFrame(new).assign(city=CITY, price=[60.0, 200.0, 120.0], rooms=[10, 200, 50])
    history = replace(HISTORY, hotels=HOTELS.conform(pd.concat([HISTORY.hotels, new])))
    market = market_of(history, model)
    rows = row_of(market.ranking, [*"abc"])
    assert np.ptp(rows["advantage_rest"]) < 0.1  # each is set against slightly different rivals
    assert np.sign(rows["advantage_reviews"]).tolist() == [0, 1, 0]
    features = explain_hotel(market.model, "c").features.set_index("feature")
    assert features["amount"][["rating", "stars"]].tolist() == [0, 0]
    assert features["own"][["rating", "stars"]].isna().all()
    assert "rooms" not in features.index
    assert json.loads(rows["characteristics"]["b"])["rating"] == 5


def test_explain_gives_pace_and_says_when_a_move_may_be_chance(market, model):
    leader, bookings = market.ranking["hotel_id"][0], HISTORY.bookings
    recent = (bookings["hotel_id"] == leader) & (bookings["booked_on"] >= NOW - 14 * DAY)
    assert market.ranking["recent_bookings"][0] == recent.sum()
    stalled = market_of(replace(HISTORY, bookings=bookings[~recent]), model).model
    summary = " ".join(explain_hotel(stalled, leader, earlier=market.model).summary)
    assert "It took 0 bookings in the last 14 days" in summary
    assert "losing ground" in summary

    row = market.ranking.iloc[14]
    hotels, utility = market.model.hotels, market.ranking["utility"]
    for was, is_chance in ((row["rank_low"], True), (row["rank_low"] - 1, False)):
        gain = (utility[was - 1] - row["utility"] + 1e-6) * (hotels.hotel_id == row["hotel_id"])
        earlier = replace(market.model, hotels=replace(hotels, appeal=hotels.appeal + gain))
        found = explain_hotel(market.model, row["hotel_id"], earlier=earlier)
        assert found.previous["rank"] == was
        assert ("within its own interval" in " ".join(found.summary)) == is_chance


def test_a_half_sold_out_city_is_published_and_named_in_its_currency(tmp_path):
    project = Project(tmp_path)
    as_of, eve = project.as_of, project.as_of - timedelta(days=1)
    project.rank(eve, project.week)
    full = project.live()["hotel_id"][:15].tolist()
    rates = pd.read_csv(tmp_path / "rates.csv", dtype=str).assign(currency="EUR")
    is_full = rates["hotel_id"].isin(full) & (rates["date"] == str(as_of))
    rates.assign(available=np.where(is_full, "no", "yes")).to_csv(
        tmp_path / "rates.csv", index=False
    )
    assert project.rank(as_of).status == "done"
    collect_rates.fn(project.settings, as_of)

    week = query.rank_hotels(project.settings, CITY)
    assert week.unavailable == sorted(full)
    assert {*week.hotels["currency"]} == {"EUR"}
    for days, nights, left_out in ((6, 2, sorted(full)), (7, 2, []), (300, 1, [])):
        stay = query.rank_hotels(
            project.settings, CITY, check_in=as_of + timedelta(days), nights=nights
        )
        assert stay.unavailable == left_out
    assert "EUR a night" in query.explain(project.settings, week.hotels["hotel_id"][0]).summary[0]
    with pytest.raises(StayrankError, match="sold out"):
        query.explain(project.settings, full[0])
