"""pyblp as an independent check: of estimates, and of the shares that a model predicts."""

import numpy as np
import pandas as pd

from stayrank.demand.estimation.family import PRICE, RHO, SPREAD, nodes
from stayrank.demand.estimation.sample import Sample
from stayrank.demand.solver.system import Preferences
from stayrank.errors import ModelError


def shares_from_pyblp(
    tastes: Preferences, delta: np.ndarray, x: np.ndarray, nests: np.ndarray
) -> np.ndarray:
    """Have pyblp compute one market's shares at δ (J,), for characteristics x (J, K).

    Each traveller's coefficients go in as demographics, with Π = I, which expresses every kind.
    """
    import pyblp

    pyblp.options.verbose = False
    count, rho = x.shape[1], tastes.tau - tastes.scales.item()
    products = pd.DataFrame(x).add_prefix("x").assign(market_ids=0, firm_ids=0, prices=delta)
    agents = pd.DataFrame(tastes.coefficients.T).add_prefix("taste")
    random, demographics = (
        " + ".join(["0", *frame.columns[:count]]) for frame in (products, agents)
    )
    simulation = pyblp.Simulation(
        (pyblp.Formulation("0 + prices"), pyblp.Formulation(random)),  # pyblp's price carries δ
        products.assign(nesting_ids=nests) if rho else products,
        beta=1,
        sigma=np.zeros((count, count)),
        pi=np.eye(count),
        rho=rho or None,
        agent_formulation=pyblp.Formulation(demographics),
        agent_data=agents.assign(market_ids=0, weights=tastes.weights, nodes0=0.0),
        xi=np.zeros(len(x)),
        epsilon_scale=tastes.tau,
    )
    found = simulation.replace_endogenous(
        np.zeros(len(x)),
        delta,
        pyblp.Iteration("return"),
        compute_gradients=False,
        compute_hessians=False,
    )
    return found.product_data.shares.ravel()


def solve_with_pyblp(
    kind: str, sample: Sample, shares: np.ndarray, z: np.ndarray, nests: np.ndarray
) -> tuple[list[str], np.ndarray, np.ndarray, np.ndarray]:
    """Fit by two-step GMM, clustered by hotel. Returns θ's names, θ, its covariance, and δ.

    In `blp`, traveller i's price coefficient is −exp(π + σ·ν_i), with ν standard normal.
    """
    import pyblp

    pyblp.options.verbose = False
    effects = {f"effect{n}": codes for n, codes in enumerate(sample.effects)}
    products = pd.DataFrame(z / z.std(axis=0)).add_prefix("demand_instruments")
    products = products.assign(
        market_ids=sample.market,
        clustering_ids=sample.hotel,
        shares=shares,
        prices=sample.priced,
        **effects,
    )
    shared = {"method": "2s", "W_type": "clustered", "se_type": "clustered"}
    logit = pyblp.Formulation("0 + prices", absorb=" + ".join(f"C({name})" for name in effects))
    optimiser = pyblp.Optimization("l-bfgs-b", {"gtol": 1e-7, "ftol": 1e-13})
    try:
        if kind == "nested":
            problem = pyblp.Problem(logit, products.assign(nesting_ids=nests))
            fit = problem.solve(rho=0.3, rho_bounds=(0, 0.95), optimization=optimiser, **shared)
        else:
            fit = pyblp.Problem(logit, products).solve(**shared)
        if kind == "blp":
            points, weights = nodes(1, 0)
            draws = pd.DataFrame({"nodes0": points[0], "weights": weights, "one": 1.0})
            agents = products[["market_ids"]].drop_duplicates().merge(draws, how="cross")
            formulas = (logit, pyblp.Formulation("0 + I(-prices)"))
            problem = pyblp.Problem(
                formulas, products, pyblp.Formulation("0 + one"), agents, rc_types=["log"]
            )
            fit = problem.solve(
                sigma=0.3,
                pi=np.log(abs(fit.beta.item())),
                beta=0,
                beta_bounds=(0, 0),
                sigma_bounds=(0.01, 1.5),
                optimization=optimiser,
                **shared,
            )
    except (ValueError, RuntimeError, pyblp.exceptions.Error) as error:
        raise ModelError("pyblp refused it.", cell=str(error)) from None
    covariance = fit.parameter_covariances / fit.problem.N
    if not (fit.converged and fit.fp_converged.all() and np.isfinite(covariance).all()):
        raise ModelError("pyblp did not converge.")

    if kind == "blp":
        spread = fit.sigma.item()
        slope = -np.exp(fit.pi.item() + spread**2 / 2)
        change = np.array([[slope * spread, slope], [2 * spread, 0]])
        theta = np.array([slope, spread**2])
        return [PRICE, SPREAD], theta, change @ covariance[:2, :2] @ change.T, fit.delta.ravel()
    if (slope := fit.beta.item()) >= 0:
        raise ModelError("Its price coefficient is not negative.")
    quality = fit.delta.ravel() - slope * sample.priced
    if kind == "logit":
        return [PRICE], np.array([slope]), covariance, quality
    change = np.array([[0, 1], [1, 0]])
    return [PRICE, RHO], np.r_[slope, fit.rho.item()], change @ covariance @ change.T, quality
