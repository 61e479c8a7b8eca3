import json
from dataclasses import replace
from datetime import timedelta

import numpy as np
import pandas as pd
import pytest
from support import history_of

from stayrank.config import Settings
from stayrank.demand.fit import fit_demand
from stayrank.demand.panel import build_panel
from stayrank.evaluation.measures import surplus_share
from stayrank.forecast.cities import best_weighting, split_cities
from stayrank.forecast.city_models import city_models
from stayrank.markets import History
from stayrank.model import ranking_table
from stayrank.ranking.personal import Market
from stayrank.schemas.rankings import PARTS, RANKINGS
from stayrank.simulate.world import Scenario, simulate
from stayrank.weeks import week_of

WORLD = simulate(Scenario(seed=3, cities=2, hotels=30, weeks=10, business_share=0.4))
AS_OF = WORLD.scenario.as_of - timedelta(days=12)
NOW, WEEK = pd.Timestamp(AS_OF), week_of(AS_OF)
SETTINGS = Settings(demand={"model": "logit"})
RANKS = ["rank", "rank_low", "rank_high"]
TABLES = ("bookings", "hotels", "rates", "costs")


def cities_of(history):
    return split_cities(history.known_before(AS_OF, 52), SETTINGS.markets)


def fitted(history):
    panel = build_panel(history.known_before(AS_OF, 52), SETTINGS.markets)
    return fit_demand(panel, SETTINGS.demand), best_weighting(cities_of(history))


def market_of(history, fit=None, city="Port Alder"):
    model, weighting = fit or fitted(history)
    return Market(city_models(cities_of(history)[city], model, weighting, [WEEK])[WEEK])


def ranked(history, fit=None, city="Port Alder"):
    return market_of(history, fit, city).ranking


def general_and_personal(history, fit=None):
    market = market_of(history, fit)
    return market.ranking, market.rank("business")


def each_table(history, change):
    return replace(history, **{name: change(getattr(history, name)) for name in TABLES})


@pytest.fixture(scope="module")
def whole():
    history = history_of(WORLD)
    return history, fitted(history)


@pytest.fixture(scope="module", params=["every source", "bookings alone"])
def case(request, whole):
    history, fit = whole
    if request.param == "bookings alone":
        history = History(history.bookings)
        fit = fitted(history)
    return history, fit, general_and_personal(history, fit)


def test_a_change_of_currency_changes_no_order(case):
    history, _, befores = case
    afters = general_and_personal(
        each_table(history, lambda t: t.assign(price=t["price"] * 15_000) if "price" in t else t)
    )
    for after, before in zip(afters, befores, strict=True):
        pd.testing.assert_frame_equal(after[["hotel_id", *RANKS]], before[["hotel_id", *RANKS]])
        money, utility = after.filter(like="value"), after.filter(like="advantage")
        np.testing.assert_allclose(money / 15_000, before[money.columns], atol=1e-3)
        np.testing.assert_allclose(utility, before[utility.columns], atol=1e-5)


def test_row_order_and_hotel_ids_change_no_order(case):
    history, _, befores = case
    afters = general_and_personal(
        each_table(
            history,
            lambda t: t.sample(frac=1, random_state=1).assign(hotel_id=t.hotel_id.str[::-1]),
        )
    )
    for after, before in zip(afters, befores, strict=True):
        after = after.assign(hotel_id=after["hotel_id"].str[::-1])
        pd.testing.assert_frame_equal(after, before, atol=1e-4)


def test_data_from_the_as_of_date_on_changes_nothing(case):
    history, _, befores = case
    late = history.bookings["booked_on"] >= NOW
    invented = history.bookings[late].assign(hotel_id="new", price=1.0, stars=5.0)
    bookings = pd.concat([history.bookings[~late].assign(cancelled_on=NOW), invented])
    requoted = history.rates.assign(price=9.0, quoted_on=NOW)
    afters = general_and_personal(
        replace(
            history,
            bookings=bookings,
            rates=pd.concat([history.rates, requoted]),
            costs=history.costs[history.costs["date"] < NOW],
        )
    )
    for after, before in zip(afters, befores, strict=True):
        pd.testing.assert_frame_equal(after, before)


@pytest.mark.parametrize("place", [0, 12, 25])
def test_raising_a_price_on_offer_never_improves_a_rank(case, place):
    history, fit, befores = case
    hotel = befores[0].iloc[place]
    offer = {"city": hotel.city, "hotel_id": hotel.hotel_id, "price": hotel.price * 1.5}
    offer |= {
        "date": NOW - pd.Timedelta(days=NOW.weekday()),
        "quoted_on": NOW - pd.Timedelta(days=1),
    }
    rates = pd.concat([history.rates, pd.DataFrame([offer])])
    afters = general_and_personal(replace(history, rates=rates), fit)
    for rankings in zip(afters, befores, strict=True):
        after, before = (ranking.set_index("hotel_id").loc[hotel.hotel_id] for ranking in rankings)
        assert after["price"] == pytest.approx(hotel.price * 1.5)
        assert (after[RANKS] >= before[RANKS]).all()
    if place == 0 and pd.notna(hotel["value"]):
        assert afters[0]["hotel_id"][0] != hotel.hotel_id


def test_the_parts_sum_to_the_whole_and_intervals_hold_their_estimates(case):
    _, (model, _), rankings = case
    for ranking in rankings:
        RANKINGS.conform(ranking)
        assert ranking.filter(like="value").isna().all(axis=None) != model.price.is_identified
        for name in ["advantage", *["value"] * model.price.is_identified]:
            parts = ranking[[f"{name}_{part}" for part in PARTS]]
            np.testing.assert_allclose(parts.sum(axis="columns"), ranking[name], atol=1e-9)
            assert (
                ranking[name]
                .between(ranking[f"{name}_low"], ranking[f"{name}_high"], "neither")
                .all()
            )
        assert ranking["rank"].between(ranking["rank_low"], ranking["rank_high"]).all()
        assert ranking["rank_high"].max() == len(ranking)


def test_the_ranking_follows_true_value_and_not_size(whole):
    ranking = ranked(*whole)
    truth = WORLD.truth[WORLD.truth["week"] == WEEK].set_index("hotel_id")["utility"]
    sold = WORLD.bookings[WORLD.bookings["booked_on"] < NOW]["hotel_id"].value_counts()
    utility = ranking.set_index("hotel_id")["utility"]
    assert utility.corr(truth) > max(0.8, np.log(sold[sold.index.isin(utility.index)]).corr(truth))
    assert (ranking["value"] > 0).sum() == len(ranking) // 2


def test_a_hotel_without_bookings_is_ranked_from_its_characteristics_and_less_surely(whole):
    history, fit = whole
    twins = pd.DataFrame({"hotel_id": ["plain", "grand"], "stars": [2.0, 5.0]}).assign(
        city="Port Alder", rooms=60.0, amenities=10.0, price=100.0, opened_on=NOW
    )
    ranking = ranked(replace(history, hotels=pd.concat([history.hotels, twins])), fit)
    rows = ranking.set_index("hotel_id")
    assert rows["rank"]["grand"] < rows["rank"]["plain"]
    assert rows["bookings"]["grand"] == 0
    assert rows["quality_error"]["grand"] > 1.5 * rows["quality_error"].median()


def test_a_city_of_one_hotel_ranks_it_first_with_no_doubt(whole):
    history, _ = whole
    lone = each_table(history, lambda t: t.assign(city=t.city.mask(t.hotel_id == "00001", "Lone")))
    (row,) = ranked(lone, city="Lone").to_dict("records")
    assert [row[name] for name in RANKS] == [1, 1, 1]
    assert [row[name] for name in row if name.startswith("value")] == [0] * 8


def test_a_week_in_which_every_hotel_is_closed_has_no_rows(whole):
    history, (model, weighting) = whole
    closed = replace(history, hotels=history.hotels.assign(closed_on=NOW + timedelta(days=5)))
    weeks = [WEEK, week_of(AS_OF + timedelta(weeks=1))]
    models = city_models(cities_of(closed)["Port Alder"], model, weighting, weeks)
    now, later = map(ranking_table, models.values())
    assert len(now) > 20
    pd.testing.assert_frame_equal(later, RANKINGS.empty())


@pytest.mark.parametrize(
    "tastes",
    [
        {"kind": "nested", "rho": 0.5, "taste_errors": {"rho": 0.1}},
        {"kind": "blp", "price_spread": 0.5, "taste_errors": {"price spread": 0.1}},
        {"kind": "hybrid", "rho": 0.97, "price_spread": 0.5, "taste_errors": {"price spread": 0.1}},
    ],
    ids=lambda tastes: tastes["kind"],
)
def test_richer_models_ignore_ids_too_and_their_errors_widen_the_intervals(whole, tastes):
    history, (model, weighting) = whole
    model = model.model_copy(update=tastes)
    before = ranked(history, (model, weighting))
    after = ranked(
        each_table(history, lambda t: t[::-1].assign(hotel_id=t.hotel_id.str[::-1])),
        (model, weighting),
    )
    pd.testing.assert_frame_equal(
        after.assign(hotel_id=after.hotel_id.str[::-1]), before, atol=1e-3
    )
    sure = ranked(history, (model.model_copy(update={"taste_errors": {}}), weighting))
    assert sure["quality_error"].mean() < before["quality_error"].mean() < 2


def test_bookings_purposes_reveal_what_no_column_records(whole):
    """The history lacks `downtown` and `beach`, which business travellers weigh differently."""
    _, personal = general_and_personal(*whole)
    affinity = personal.set_index("hotel_id")["affinities"].map(
        lambda t: json.loads(t)["business"][0]
    )
    hotels = WORLD.hotels.set_index("hotel_id")
    assert affinity.corr(hotels["downtown"] - hotels["beach"]) > 0.8
    truth = WORLD.true_utility("business").set_axis(WORLD.truth["hotel_id"])
    truth = truth[(WORLD.truth["week"] == WEEK).to_numpy()]
    model = market_of(*whole).model
    without = Market(replace(model, hotels=replace(model.hotels, effects={}))).rank("business")
    fits = [ranking.set_index("hotel_id")["utility"].corr(truth) for ranking in (personal, without)]
    assert fits[0] > fits[1] + 0.1


def surplus_shares(scenario):
    world, week = simulate(scenario), week_of(scenario.as_of)
    known = history_of(world, ["beach", "downtown", "rating"]).known_before(scenario.as_of, 52)
    model = fit_demand(build_panel(known, SETTINGS.markets), SETTINGS.demand)
    cities = split_cities(known, SETTINGS.markets)
    weighting = best_weighting(cities)
    for name, truth in world.truth[world.truth["week"] == week].groupby("city"):
        ranking = ranking_table(city_models(cities[name], model, weighting, [week])[week])
        yield surplus_share(*(t.set_index("hotel_id")["utility"] for t in (ranking, truth)))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("form", "coefficient", "floor"), [("linear", -0.02, 0.923), ("log", -2.4, 0.913)]
)
def test_the_top_ten_hold_most_of_the_attainable_surplus(form, coefficient, floor):
    """Each floor is what a model with one price weight, linear in currency, reaches there."""
    world = Scenario(cities=12, price_form=form, price_coefficient=coefficient)
    assert np.mean([[*surplus_shares(replace(world, seed=seed))] for seed in (200, 201)]) > floor


def test_a_group_booking_counts_as_a_few_bookings_and_not_as_each_of_its_rooms(whole):
    history, fit = whole
    before = ranked(history, fit).set_index("hotel_id")
    hotel = before.index[before["bookings"] > 0][-3]
    own = history.bookings.query("hotel_id == @hotel and booked_on < @NOW")
    group = own.tail(1).assign(booked_on=NOW - pd.Timedelta(days=1))

    def utility(more):
        bookings = pd.concat([history.bookings, more], ignore_index=True)
        after = ranked(replace(history, bookings=bookings), fit)
        return after.set_index("hotel_id")["utility"][hotel] - before["utility"][hotel]

    assert (
        0
        < utility(group.assign(rooms=100))
        == pytest.approx(utility(pd.concat([group] * 3)), abs=0.03)
    )


def test_a_hotel_that_always_sells_many_rooms_to_a_row_keeps_them_all(whole):
    history, fit = whole
    bookings, hotel = history.bookings, ranked(history, fit)["hotel_id"].iloc[15]
    is_its = bookings["hotel_id"] == hotel
    by_rooms = bookings.assign(rooms=np.where(is_its, 8, 1))
    by_rows = pd.concat([bookings, *[bookings[is_its]] * 7], ignore_index=True)
    one, other = (
        ranked(replace(history, bookings=rows), fit).set_index("hotel_id")["utility"][hotel]
        for rows in (by_rooms, by_rows)
    )
    assert one == pytest.approx(other, abs=0.03)
