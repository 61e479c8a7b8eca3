import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pyblp
import pytest
from scipy import special
from support import ROOT

from benchmarks.demand_problems import NEVO_START, blp, nevo, simulated
from stayrank.demand import solve
from stayrank.demand.solver.system import Preferences, System
from stayrank.errors import ModelError

START = np.eye(2) / 2
LINEAR, RANDOM = (pyblp.Formulation(f"{c} + prices + quality") for c in (1, 0))
AT_START = {"optimization": pyblp.Optimization("return"), "check_optimality": "gradient"}


def assert_same(ours, theirs, names):
    for name in names.split():
        np.testing.assert_allclose(getattr(ours, name), getattr(theirs, name), 2e-5, 1e-6)


def test_nevo_reaches_the_published_optimum_with_pyblps_errors():
    problem = nevo()
    ours = solve(problem, method="1s", **NEVO_START)
    assert ours.converged and ours.markets["converged"].all()
    assert ours.objective == pytest.approx(4.5615, abs=1e-4)
    assert (ours.beta.item(), ours.beta_se.item()) == pytest.approx((-62.73, 14.80), abs=0.01)
    theirs = problem.solve(ours.sigma, ours.pi, method="1s", **AT_START)
    assert_same(ours, theirs, "beta beta_se sigma_se pi_se delta xi")


@pytest.mark.parametrize("rho", [None, 0.5, [0.5] * 5])
def test_logit_and_nested_logit_match_pyblp_in_two_clustered_steps(rho):
    products, _ = simulated(12, 20, 16, 0.4)
    products = products.assign(nesting_ids=products["nest"]) if rho else products
    problem = pyblp.Problem(pyblp.Formulation("0 + prices + quality", "C(market_ids)"), products)
    shared = {"rho": rho, "se_type": "clustered", "W_type": "clustered"}
    assert_same(solve(problem, **shared), problem.solve(**shared), "beta beta_se rho rho_se")


@pytest.mark.parametrize("model", ["nested blp", "one-signed", "pure"])
def test_other_models_are_at_an_optimum_of_pyblps_objective(model):
    products, agents = simulated(6, 15, 32, 0.4)
    agents = agents.assign(one=1.0).sample(frac=1, random_state=0)
    formulas, start, options = (LINEAR, RANDOM), {"sigma": START}, {}
    if model == "nested blp":
        products, start["rho"] = products.assign(nesting_ids=products["nest"]), 0.3
    elif model == "pure":
        options = {"epsilon_scale": 0.2}
    else:
        formulas = (pyblp.Formulation("quality"), pyblp.Formulation("0 + I(-prices) + quality"))
        options = {"rc_types": ["log", "linear"], "agent_formulation": pyblp.Formulation("0 + one")}
        start["pi"] = [[0.1], [0]]
    problem = pyblp.Problem(
        formulas, products.sample(frac=1, random_state=0), agent_data=agents, **options
    )
    ours = solve(problem, method="1s", **start)
    found = {name: getattr(ours, name) for name in start}
    # pyblp's contraction diverges at a small epsilon_scale, so it is given δ and checks the shares.
    given = {"delta": ours.delta, "iteration": pyblp.Iteration("return")}
    theirs = problem.solve(method="1s", **found, **given, **AT_START)
    np.testing.assert_allclose(theirs.compute_shares(), problem.products.shares, 1e-10)
    assert ours.converged
    assert_same(ours, theirs, "objective beta beta_se sigma_se")
    assert np.abs(theirs.gradient).max() < 1e-2


def market(scale, tau=1.0, prices=None):
    rng = np.random.default_rng(0)
    x, draws = rng.normal(size=(13, 2)), rng.normal(size=(2, 64))
    x[:, 0] = x[:, 0] if prices is None else prices
    tastes = Preferences(
        np.full(64, 1 / 64), draws, draws, np.arange(2), np.array([scale]), np.array([0]), tau
    )
    system = System(np.r_[np.zeros(12, int), 1], np.arange(13) % 3, x)  # the last is a market alone
    return system, tastes, rng.dirichlet(np.ones(14))[:13], x


@pytest.mark.parametrize("scale", [1.0, 0.4, 0.02])
def test_derivatives_agree_with_finite_differences(scale):
    system, tastes, shares, _ = market(scale)

    def delta(theta):
        moved = tastes.coefficients * (1 + theta[:2, None])
        changed = replace(tastes, coefficients=moved, scales=tastes.scales - theta[2])
        return system.invert(changed, shares).delta

    numeric = [(delta(step) - delta(-step)) / 2e-6 for step in 1e-6 * np.eye(3)]
    np.testing.assert_allclose(system.invert(tastes, shares).jacobian.T, numeric, 1e-4, 1e-5)


@pytest.mark.parametrize("scale", [1.0, 0.3])
def test_travellers_who_are_alike_give_logit_or_nested_logit(scale):
    system, tastes, shares, _ = market(scale)
    alike = replace(tastes, coefficients=0 * tastes.coefficients)
    own, nest = shares[:12], np.arange(12) % 3
    expected = np.log(own / (1 - own.sum())) - (1 - scale) * np.log(
        own / np.bincount(nest, own)[nest]
    )
    np.testing.assert_allclose(system.invert(alike, shares).delta[:12], expected)


def test_the_limits_are_blp_the_hybrid_and_pure_characteristics():
    system, tastes, _, x = market(1.0)
    delta = np.linspace(-1, 0, 13)
    utility = (delta[:, None] + x @ tastes.coefficients)[:12]

    def shares(scale, tau):
        return system.predict(replace(tastes, scales=np.array([scale]), tau=tau), delta)[0][:12]

    def logit(values):
        return special.softmax(np.vstack([values, np.zeros(64)]), axis=0)[:-1]

    best = utility.reshape(4, 3, 64).max(axis=0)
    hybrid = (utility == np.tile(best, (4, 1))) * np.tile(logit(best), (4, 1))
    pure = (utility == utility.max(axis=0)) & (utility > 0)
    np.testing.assert_allclose(shares(1, 1), logit(utility).mean(axis=1), 1e-13)
    np.testing.assert_allclose(shares(1e-6, 1), hybrid.mean(axis=1), atol=1e-5)
    np.testing.assert_allclose(shares(1e-6, 1e-6), pure.mean(axis=1), atol=1e-5)


@pytest.mark.parametrize("scales", [(1, 1), (0.01, 1), (0.03, 0.03)])
@pytest.mark.parametrize("prices", [np.ones(13), np.r_[1e4, 1e-4, np.linspace(1, 3, 11)]])
def test_tied_and_extreme_prices_and_tiny_shares_invert(scales, prices):
    system, tastes, shares, _ = market(*scales, prices)
    tastes = replace(tastes, coefficients=-np.exp(tastes.coefficients / 2))
    shares[5] = 1e-12
    found = system.invert(tastes, shares)
    assert found.converged.all()
    np.testing.assert_allclose(system.predict(tastes, found.delta)[0], shares, 1e-6)


def test_threads_and_further_starts_change_nothing():
    problem = blp(30, 30, 256)
    one, two = (solve(problem, START, threads=n) for n in (1, 2))
    assert (one.delta == two.delta).all() and (one.beta_se == two.beta_se).all()
    assert_same(solve(problem, 2 * START, starts=3), one, "beta objective")
    assert np.diag(one.sigma) == pytest.approx([0.4, 0.8], abs=0.1)
    assert one.overidentification[1] == 5


def test_a_search_cut_short_says_so():
    assert not solve(blp(4, 10, 16), START, max_evaluations=0).converged


@pytest.mark.filterwarnings("ignore")
def test_what_cannot_be_solved_is_refused_by_name(monkeypatch):
    monkeypatch.setattr(pyblp.options, "collinear_atol", 0)
    monkeypatch.setattr(pyblp.options, "collinear_rtol", 0)
    products, agents = simulated(4, 10, 16)

    def refused(message, data=products, formulas=(LINEAR, RANDOM), sigma=START, **options):
        with pytest.raises(ModelError, match=message):
            solve(pyblp.Problem(formulas, data, agent_data=agents), sigma, **options)

    refused("micro moments", micro_moments=[object()])
    refused("supply side", products.assign(firm_ids=1), (LINEAR, RANDOM, pyblp.Formulation("1")))
    refused("too few instruments", products.iloc[:, 7:])
    refused("instrument 1", products.assign(demand_instruments1=products["demand_instruments0"]))
    refused("quality.*collinear", products.assign(quality=2.0))
    refused(
        "too few to weigh", products.assign(clustering_ids=products.index % 3), W_type="clustered"
    )
    refused("shape", sigma=np.eye(3))
    flat = (LINEAR, pyblp.Formulation("0 + prices + none"))
    refused(r"sigma\[1, 1\].*do not identify", products.assign(none=0.0), flat)


def test_reading_a_model_imports_no_solver():
    code = "import sys, stayrank.releases.models\n"
    code += "print({'numba', 'pyblp', 'scipy'} & set(sys.modules))"
    done = subprocess.run([sys.executable, "-c", code], cwd=ROOT, capture_output=True, text=True)
    assert done.stdout.strip() == "set()"


@pytest.mark.parametrize("options", [{}, {"sigma_bounds": (0, np.inf)}])
def test_a_best_spread_of_zero_converges_with_errors(options):
    rng, market = np.random.default_rng(5), np.arange(40).repeat(20)
    x, cost, xi = (pd.Series(rng.normal(0, spread, len(market))) for spread in (1, 1, 0.2))
    prices = 3 + 0.4 * cost + 0.2 * x + 0.5 * xi
    odds = np.exp(-1 - prices + x + xi)

    def of_market(values, how="sum"):
        return values.groupby(market).transform(how)

    rivals = [of_market(x) - x, of_market(x, "max"), of_market(x**2), of_market(cost)]
    products = pd.DataFrame(np.column_stack([cost, x**2, *rivals])).add_prefix("demand_instruments")
    products = products.assign(
        market_ids=market, x=x, prices=prices, shares=odds / (1 + of_market(odds))
    )
    formulas = pyblp.Formulation("1 + prices + x"), pyblp.Formulation("0 + x")
    problem = pyblp.Problem(formulas, products, integration=pyblp.Integration("product", 7))
    found = solve(problem, [[0.5]], **options)
    assert found.converged
    assert found.sigma.item() == 0
    assert found.objective == pytest.approx(2.108164, abs=1e-6)  # both as pyblp 1.3 gives
    assert found.beta_se[1, 0] == pytest.approx(0.0181, abs=5e-5)
