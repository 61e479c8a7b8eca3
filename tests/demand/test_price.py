"""Price acts in proportion, in any currency, and is called identified only when it is."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from support import fitted_market, price_cut

from benchmarks.demand_recovery import LOG_WORLD, TRUTH, hybrid_panel, world_panel
from benchmarks.hybrid_world import HybridScenario
from stayrank.config.demand import DemandSettings
from stayrank.demand.analysis.diagnostics import convergence, judge_agreement
from stayrank.demand.estimation import family
from stayrank.demand.estimation.sample import prepare
from stayrank.demand.fit import fit_demand
from stayrank.demand.model import DemandModel
from stayrank.errors import ModelError

LOGIT = DemandSettings(model="logit")
CITY = "Port Alder"


@pytest.fixture(scope="module")
def panel():
    world = LOG_WORLD(cities=2, hotels=30, weeks=8, travellers=200, price_spread=0.5, rho=0.3)
    return world_panel(world)


@pytest.fixture(scope="module")
def model(panel):
    return fit_demand(panel, LOGIT)


@pytest.mark.parametrize(
    "settings",
    [
        {"model": "nested_blp"},
        {"model": "logit", "elasticity": -1.5},
        {"model": "logit", "instruments": ["other_cities", "rivals"]},
        {"model": "logit", "instruments": ["lagged_prices"], "fixed_effects": ["week"]},
    ],
)
def test_restating_one_citys_prices_and_costs_changes_no_estimate(panel, settings):
    rate = np.where(panel.markets["city"] == CITY, 15_000, 1)
    markets = panel.markets.assign(price=panel.markets["price"] * rate)
    restated = replace(panel, markets=markets, costs=panel.costs.mul(rate, axis="index"))
    one, other = (fit_demand(p, DemandSettings(**settings)) for p in (panel, restated))
    pd.testing.assert_frame_equal(one.coefficients(), other.coefficients(), rtol=1e-4)
    assert one.price.first_stage_f == pytest.approx(other.price.first_stage_f)
    assert price_cut(one, panel, "00001") == pytest.approx(
        price_cut(other, restated, "00001"), rel=1e-4
    )


@pytest.mark.parametrize(("elasticity", "basis"), [(-1.5, "set"), (None, "assumed")])
def test_a_cut_moves_room_nights_by_the_elasticity_at_every_price_level(panel, elasticity, basis):
    levels = panel.markets["hotel_id"].map({"00001": 0.05, "00002": 40}).fillna(1)
    markets = panel.markets.assign(price=panel.markets["price"] * levels)
    panel = replace(panel, markets=markets, costs=panel.costs[[]])
    model = fit_demand(panel, LOGIT.model_copy(update={"elasticity": elasticity}))
    for hotel in ("00001", "00002", "00003"):
        found, percent = price_cut(model, panel, hotel)
        assert percent == pytest.approx(100 * (0.9 ** (elasticity or -2) - 1), 0.1)
        assert found == pytest.approx(elasticity or -2, rel=0.1)
    assert model.price.basis == basis


@pytest.mark.parametrize("persistence", [0, 0.9])
def test_without_a_valid_instrument_price_is_not_called_identified(persistence):
    named = LOGIT.model_copy(update={"instruments": ["other_cities", "lagged_prices", "rivals"]})
    for seed in range(3):
        panel = world_panel(LOG_WORLD(seed, hotels=30, cost_effect=0, persistence=persistence))
        model = fit_demand(replace(panel, costs=panel.costs[[]]), named)
        assert model.price.basis == "assumed"
        assert "last week's price" not in model.price.instruments
        assert any("lagged_prices" in note for note in model.notes)


def test_money_is_the_same_part_of_any_price(model):
    worth = model.willingness_to_pay().set_index("term").loc["beach"]
    beach = model.weights[[term.name for term in model.terms].index("beach")]
    assert worth["percent"] == pytest.approx(100 * beach / -model.price_coefficient)
    assert worth["value"] == pytest.approx(worth["percent"] / 100 * worth["at_price"])


def test_a_stored_linear_model_still_answers(model, panel):
    stored = json.loads(model.model_dump_json(exclude={"price_form", "typical_prices"}))
    stored["price_coefficient"] = -0.02
    old = DemandModel.model_validate(stored)
    elasticity, percent = price_cut(old, panel, "00001")
    price = fitted_market(old, panel).hotels.set_index("hotel_id")["price"]["00001"]
    assert percent == pytest.approx(100 * np.expm1(0.002 * price), rel=0.05)
    assert elasticity == pytest.approx(-0.02 * price, rel=0.05)
    assert old.willingness_to_pay()["value"].notna().all()
    assert fit_demand(panel, LOGIT, old) == model


def test_closed_nights_are_no_lack_of_demand(panel, model):
    leader = panel.markets.groupby("hotel_id")["room_nights"].sum().idxmax()
    is_closed = (panel.markets["hotel_id"] == leader).to_numpy()
    part = np.where(is_closed, 2 / 7, 1)
    sales = {name: panel.markets[name] * part for name in ("room_nights", "bookings", "share")}
    markets = panel.markets.assign(**sales, nights_on_offer=np.where(is_closed, 2, np.nan))
    whole, closed = (prepare(p, model, LOGIT) for p in (panel, replace(panel, markets=markets)))
    gap = closed.relative(closed.utility) - whole.relative(whole.utility)
    assert abs(gap[is_closed].mean()) < 0.05


@pytest.mark.parametrize(
    ("kind", "rho"), [("logit", 0), ("nested", 0.4), ("blp", 0), ("hybrid", 0.97), ("pure", 0.97)]
)
def test_pyblp_computes_the_same_shares(model, panel, kind, rho):
    tastes = {"price_spread": 0.4, "spreads": {"stars": 0.3}} if kind in family.MIXED else {}
    model = model.model_copy(update={"kind": kind, "rho": rho, "draws": 128, **tastes})
    markets = convergence(model, prepare(panel, model, LOGIT))
    assert markets["pyblp_gap"].max() < 1e-8
    assert "pyblp: 2." in judge_agreement(markets)
    with pytest.raises(ModelError, match="differ from pyblp"):
        judge_agreement(markets.assign(pyblp_gap=0.01))


def test_auto_leaves_out_the_hybrid_where_sales_are_sparse():
    panel = hybrid_panel(HybridScenario(cities=3, weeks=8, travellers=300))
    model = fit_demand(panel, DemandSettings(draws=128))
    assert model.kind not in ("hybrid", "pure")
    assert "sold nothing" in model.comparison().set_index("kind").at["hybrid", "note"]
    asked = fit_demand(panel, DemandSettings(model="hybrid", draws=128))
    assert any("too narrow" in note for note in asked.notes)
    assert asked.price_coefficient == pytest.approx(TRUTH, rel=0.5)
