from dataclasses import replace

import numpy as np
import pytest
from support import history_of

from benchmarks.demand_recovery import LOG_WORLD, TRUTH
from stayrank.config.demand import DemandSettings
from stayrank.config.sources import MarketSettings
from stayrank.demand.fit import fit_demand
from stayrank.demand.panel import build_panel
from stayrank.demand.regression.linear import absorb
from stayrank.simulate.world import Scenario, simulate


def panel_of(attributes=(), **scenario):
    world = simulate(LOG_WORLD(**scenario))
    known = history_of(world, attributes).known_before(world.scenario.as_of, 52)
    return build_panel(known, MarketSettings())


def test_instruments_recover_the_price_coefficient_where_least_squares_does_not():
    panel = panel_of(["beach", "downtown", "rating"], cities=8, travellers=60)
    model = fit_demand(panel, DemandSettings(model="logit"))
    sold = panel.markets["share"].to_numpy() > 0
    columns = np.log(panel.markets.loc[sold, ["share", "price"]])
    y, price = absorb(columns, [panel.codes(e)[sold] for e in ("hotel", "market")]).T
    assert price @ y / (price @ price) > 0.75 * TRUTH
    assert model.price.is_identified
    assert model.price_coefficient == pytest.approx(TRUTH, rel=0.07)
    weights = model.coefficients().set_index("term")["estimate"]
    for term, truth in (Scenario().weights | {"log rooms": 1}).items():
        assert weights[term] == pytest.approx(truth, rel=0.25, abs=0.02)


def test_zero_sale_weeks_leave_little_bias():
    panels = [panel_of(seed=seed, cities=6, travellers=4) for seed in range(6)]
    assert (panels[0].markets["room_nights"] == 0).mean() > 0.3
    estimates = [fit_demand(p, DemandSettings(model="logit")).price_coefficient for p in panels]
    assert np.mean(estimates) == pytest.approx(TRUTH, rel=0.1)


def test_nested_logit_recovers_the_correlation():
    panel = panel_of(["category"], rho=0.5, travellers=200)
    model = fit_demand(panel, DemandSettings(model="nested", category="category"))
    assert model.rho == pytest.approx(0.5, abs=0.08)
    assert model.price_coefficient == pytest.approx(TRUTH, rel=0.15)


def test_random_coefficients_recover_the_spread_of_price_sensitivity():
    model = fit_demand(panel_of(price_spread=0.5, travellers=300), DemandSettings(model="blp"))
    assert model.price_spread == pytest.approx(0.5, abs=0.25)
    assert model.price_coefficient == pytest.approx(TRUTH, rel=0.3)


def test_an_irrelevant_instrument_identifies_nothing_unless_the_user_sets_an_elasticity():
    panel = panel_of()
    panel = replace(panel, costs=panel.costs.sample(frac=1, random_state=0, ignore_index=True))
    model = fit_demand(panel, DemandSettings(model="blp"))
    assert (model.price.is_identified, model.price.basis) == (False, "assumed")
    assert model.price_coefficient == pytest.approx(-2, rel=0.02)
    assert "-2 is assumed" in model.price.verdict and "demand.elasticity" in model.price.verdict
    assert model.willingness_to_pay().empty
    model = fit_demand(panel, DemandSettings(elasticity=-1.5))
    assert (model.price.is_identified, model.price.basis) == (True, "set")
    assert model.price_coefficient == pytest.approx(-1.5, rel=0.02)
    assert set(model.willingness_to_pay()["price_basis"]) == {"set"}
