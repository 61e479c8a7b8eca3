"""Logit, nested logit and random-coefficient logit, specified and solved with pyblp."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from stayrank.errors import ModelError


@dataclass(frozen=True)
class Estimate:
    """Mean utilities, and the price coefficient per unit of the prices given."""

    utility: np.ndarray
    price_coefficient: float
    price_error: float
    rho: float = 0.0
    price_spread: float = 0.0
    taste_error: float | None = None


def solve_with_pyblp(kind: str, products: pd.DataFrame, effects: Sequence[str]) -> Estimate:
    """Fit by two-step GMM, with errors clustered by `clustering_ids`.

    In `blp`, traveller i's price coefficient is −exp(π + σ·ν_i), with ν standard normal.
    """
    import pyblp

    pyblp.options.verbose = False
    absorb = " + ".join(f"C({effect})" for effect in effects)
    shared = {"method": "2s", "W_type": "clustered", "se_type": "clustered"}
    logit = pyblp.Formulation("0 + prices", absorb=absorb)
    optimiser = pyblp.Optimization("l-bfgs-b", {"gtol": 1e-7, "ftol": 1e-13})
    prices = products["prices"].to_numpy()
    try:
        if kind == "nested":
            problem = pyblp.Problem(logit, products)
            fit = problem.solve(rho=0.3, rho_bounds=(0, 0.95), optimization=optimiser, **shared)
        else:
            products = products.drop(columns="nesting_ids")
            fit = pyblp.Problem(logit, products).solve(**shared)
        if kind == "blp":
            nodes, weights = np.polynomial.hermite_e.hermegauss(9)
            draws = pd.DataFrame({"nodes0": nodes, "weights": weights / weights.sum(), "one": 1.0})
            agents = products[["market_ids"]].drop_duplicates().merge(draws, how="cross")
            formulas = (logit, pyblp.Formulation("0 + I(-prices)"))
            problem = pyblp.Problem(
                formulas, products, pyblp.Formulation("0 + one"), agents, rc_types=["log"]
            )
            start = np.log(abs(fit.beta.item()))
            fit = problem.solve(
                sigma=0.3,
                pi=start,
                beta=0,
                beta_bounds=(0, 0),
                sigma_bounds=(0, 2),
                optimization=optimiser,
                **shared,
            )
    except (ValueError, RuntimeError, pyblp.exceptions.Error) as error:
        raise ModelError(
            f'Set demand.model = "logit": {kind} could not be fitted: {error}'
        ) from None
    if not (
        fit.converged and fit.fp_converged.all() and np.isfinite(fit.parameter_covariances).all()
    ):
        raise ModelError(f'Set demand.model = "logit": {kind} did not converge, and was not used.')

    delta = fit.delta.ravel()
    if kind != "blp":
        rho, rho_error = (fit.rho.item(), fit.rho_se.item()) if kind == "nested" else (0.0, None)
        return Estimate(delta, fit.beta.item(), fit.beta_se.item(), rho, taste_error=rho_error)
    spread = fit.sigma.item()
    mean = -np.exp(fit.pi.item() + spread**2 / 2)
    gradient = mean * np.array([spread, 1])
    mean_error = np.sqrt(gradient @ fit.parameter_covariances[:2, :2] @ gradient / fit.problem.N)
    return Estimate(delta + mean * prices, mean, mean_error, 0.0, spread, fit.sigma_se.item())
