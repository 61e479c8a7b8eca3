"""Where the data shows that travellers weigh price as an amount, it acts on each city's scale."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from support import history_of, price_cut

from benchmarks.checks_breaks import kept
from benchmarks.checks_site import day
from benchmarks.checks_site import market as market_tables
from benchmarks.checks_trials import fit
from stayrank.config import Settings
from stayrank.config.demand import DemandSettings
from stayrank.demand.fit import fit_demand
from stayrank.demand.panel import build_panel
from stayrank.forecast.cities import best_weighting, split_cities
from stayrank.forecast.city_models import city_models
from stayrank.ranking.explain import explain_hotel
from stayrank.ranking.personal import Market
from stayrank.simulate.world import Scenario, simulate
from stayrank.weeks import week_of

WORLD = Scenario(cities=2, hotels=40, travellers=200)
SETTINGS = Settings(demand={"model": "logit"})
CITY, WEEK = "Port Alder", week_of(WORLD.as_of)


def known_of(scenario):
    return history_of(simulate(scenario)).known_before(scenario.as_of, 52)


def markets_of(known, model):
    cities = split_cities(known, SETTINGS.markets)
    weighting = best_weighting(cities)
    return [Market(city_models(one, model, weighting, [WEEK])[WEEK]) for one in cities.values()]


def rankings_of(known, model):
    return {market.model.city: market.ranking for market in markets_of(known, model)}


@pytest.fixture(scope="module")
def known():
    return known_of(WORLD)


@pytest.fixture(scope="module")
def panel(known):
    return build_panel(known, SETTINGS.markets)


@pytest.fixture(scope="module")
def model(panel):
    return fit_demand(panel, SETTINGS.demand)


@pytest.fixture(scope="module")
def rankings(known, model):
    return rankings_of(known, model)


def test_the_fit_finds_the_form_and_the_weight_of_a_unit_of_money(model):
    assert model.price_form == "scaled"
    per_unit = model.price_coefficient / model.typical_prices[CITY]
    assert per_unit == pytest.approx(WORLD.price_coefficient, rel=0.1)
    assert any("own scale" in note for note in model.notes)


def test_price_stays_in_logarithms_without_evidence_against_them(panel):
    in_logs = known_of(replace(WORLD, price_form="log", price_coefficient=-2.4))
    models = [
        fit_demand(build_panel(in_logs, SETTINGS.markets), SETTINGS.demand),
        fit_demand(panel, DemandSettings(model="logit", elasticity=-2)),
        fit_demand(replace(panel, costs=panel.costs[[]]), SETTINGS.demand),
    ]
    assert [model.price.basis for model in models] == ["estimated", "set", "assumed"]
    assert {model.price_form for model in models} == {"log"}


def test_a_night_keeps_the_last_form_until_the_data_clearly_favours_the_other(model):
    def forms(world):
        panel = build_panel(known_of(world), SETTINGS.markets)
        return [fit_demand(panel, SETTINGS.demand, last).price_form for last in (None, model)]

    assert forms(replace(WORLD, hotels=15, travellers=40)) == ["log", "scaled"]
    assert forms(replace(WORLD, price_form="log", price_coefficient=-2.4)) == ["log", "log"]


def test_data_that_lies_between_the_forms_does_not_swing_them():
    tables = market_tables(78, 10)
    live = fit(tables, day(70))
    is_last = (costs := tables["costs"])["date"] == costs["date"].max()
    tables["costs"] = pd.concat([costs[~is_last], kept(0.44).change(costs[is_last])])
    forms = [fit(tables, day(70), last).model.price_form for last in (None, live)]
    assert (live.model.price_form, forms) == ("scaled", ["log", "scaled"])


def test_restating_one_city_changes_no_order_and_no_other_citys_values(known, rankings):
    def restate(table, column):
        return table.assign(**{column: table[column] * np.where(table["city"] == CITY, 15_000, 1)})

    columns = {"bookings": "price", "rates": "price", "costs": "cost"}
    known = replace(known, **{n: restate(getattr(known, n), c) for n, c in columns.items()})
    model = fit_demand(build_panel(known, SETTINGS.markets), SETTINGS.demand)
    for city, after in rankings_of(known, model).items():
        assert [*after["hotel_id"]] == [*rankings[city]["hotel_id"]]
        values = after["value"] / (15_000 if city == CITY else 1)
        np.testing.assert_allclose(values, rankings[city]["value"], atol=1e-3)


@pytest.mark.parametrize(("level", "factor"), [(0.05, 0.5), (0.7, 0.7), (1.5, 1.5), (40, 2)])
def test_a_cut_follows_an_elasticity_that_is_bounded_at_every_level(model, panel, level, factor):
    is_moved = panel.markets["hotel_id"] == "00001"
    prices = panel.markets["price"].mask(is_moved, level * model.typical_prices[CITY])
    panel = replace(panel, markets=panel.markets.assign(price=prices))
    elasticity, percent = price_cut(model, panel, "00001")
    assert elasticity == pytest.approx(factor * model.price_coefficient, rel=0.1)
    assert percent == pytest.approx(100 * (0.9**elasticity - 1), rel=0.1)


def test_a_leader_at_ten_times_its_price_leaves_the_top_25(known, model):
    for market in markets_of(known, model):
        ranking = market.ranking
        prices, leader = ranking.set_index("hotel_id")["price"], ranking["hotel_id"][0]
        dearer = market.rank(prices={**prices, leader: 10 * prices[leader]})
        assert dearer.set_index("hotel_id")["rank"][leader] > 25


@pytest.mark.parametrize("is_seen", [True, False])
def test_the_service_and_explanations_agree_with_the_ranking(known, model, is_seen):
    if not is_seen:
        model = model.model_copy(update={"typical_prices": {"Elsewhere": 1e6}})
    market = markets_of(known, model)[0]
    ranking = market.ranking
    prices, shown = ranking.set_index("hotel_id")["price"], ["hotel_id", "value"]
    pd.testing.assert_frame_equal(market.rank_offers(prices)[shown], ranking[shown])
    prices = prices * np.linspace(2, 0.4, len(prices))
    pd.testing.assert_frame_equal(
        market.rank_offers(prices)[shown], market.rank(prices=prices)[shown]
    )
    features = explain_hotel(market.model, ranking["hotel_id"][0]).features
    assert features["amount"].sum() == pytest.approx(ranking["value_service"][0])
