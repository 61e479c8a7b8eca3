"""Solving a `pyblp.Problem` with the compiled kernels."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from stayrank.demand.regression.linear import absorb
from stayrank.demand.solver.gmm import Moments, StoppingRule, estimate
from stayrank.demand.solver.parameters import Parameters
from stayrank.demand.solver.system import System
from stayrank.errors import ModelError

_UNSUPPORTED = {
    "micro_moments": "micro moments",
    "gamma": "a supply side",
    "phi": "autocorrelated errors",
}


@dataclass(frozen=True)
class Results:
    """Estimates in pyblp's shapes and units. The error of a fixed parameter is NaN.

    Attributes:
        markets: For each market, the last inversion's `steps`, share `gap` and `converged`.
        overidentification: After two steps, Hansen's J, its degrees of freedom and its p-value.
    """

    beta: np.ndarray
    beta_se: np.ndarray
    sigma: np.ndarray
    sigma_se: np.ndarray
    pi: np.ndarray
    pi_se: np.ndarray
    rho: np.ndarray
    rho_se: np.ndarray
    objective: float
    delta: np.ndarray
    xi: np.ndarray
    converged: bool
    evaluations: int
    markets: pd.DataFrame
    overidentification: tuple[float, int, float] | None


def _refuse(problem: Any, options: dict[str, Any]) -> None:
    features = {
        "a supply side": problem.K3,
        "covariance moments": problem.MC,
        "product availability that differs by agent": problem.agents.availability.size,
        "product-specific demographics": problem.agents.demographics.ndim > 2,
    } | {_UNSUPPORTED.get(name, f"the option {name}"): True for name in options}
    if asked := [name for name, is_present in features.items() if is_present]:
        raise ModelError(f"This solver does not support {', '.join(asked)}.", "Use problem.solve.")


def _codes(ids: np.ndarray) -> np.ndarray:
    return pd.factorize(ids.ravel(), sort=True)[0]


def _system(problem: Any, threads: int | None) -> tuple[System, np.ndarray | None]:
    """The markets, and the order that puts the agents of each together."""
    products, market = problem.products, _codes(problem.products.market_ids)
    nest = _codes(products.nesting_ids) if problem.H else np.zeros_like(market)
    if not problem.K2:
        return System(market, nest, products.X2, None, threads), None
    home = pd.Index(problem.unique_market_ids).get_indexer(problem.agents.market_ids.ravel())
    order = np.argsort(home, kind="stable")
    ends = np.searchsorted(home[order], np.arange(problem.T + 1))
    return System(market, nest, products.X2, np.column_stack([ends[:-1], ends[1:]]), threads), order


def solve(
    problem: Any,
    sigma: Any = None,
    pi: Any = None,
    rho: Any = None,
    method: str = "2s",
    *,
    se_type: str = "robust",
    W_type: str = "robust",
    fix_rho: bool = False,
    sigma_bounds: Any = None,
    starts: int = 1,
    tolerance: float = 1e-12,
    max_evaluations: int = 300,
    threads: int | None = None,
    **unsupported: Any,
) -> Results:
    """Fit demand by GMM, as `problem.solve` would.

    The problem decides the model: nests give nested logit, `X2` random coefficients, and a small
    `epsilon_scale` the pure characteristics model. The hybrid is nested with `fix_rho` and a `rho`
    near one, such as 0.97. For a one-signed price coefficient use pyblp's `rc_types`.

    Args:
        sigma, pi, rho: Starting values. Zeros stay zero. `rho` is one number, or one a nest.
        method: `1s` or `2s` GMM steps.
        se_type: `robust`, or `clustered` by the problem's `clustering_ids`.
        W_type: The same choice for the second step's weights.
        sigma_bounds: Lower and upper. By default there are none, as under pyblp's BFGS.
        starts: Further starting points, up to this many in all, are spread around the given one.
        tolerance: Largest relative gap between predicted and observed shares.
        max_evaluations: Of the objective in each step. Past it, `converged` is false.
        threads: By default one a core, up to eight. The result does not depend on it.

    Raises:
        ModelError: The problem is not supported, or the data cannot identify it.
    """
    _refuse(problem, unsupported)
    if method not in ("1s", "2s"):
        raise ModelError("", "Set method to '1s' or '2s'.", cell=str(method))
    products, kinds = problem.products, (W_type, se_type)
    if not {*kinds} <= {"robust", "clustered"}:
        raise ModelError("", "Set W_type and se_type to 'robust' or 'clustered'.", cell=str(kinds))
    if "clustered" in kinds and not products.clustering_ids.size:
        raise ModelError("", "Add clustering_ids to the product data, or ask for robust errors.")
    for_weights, for_errors = (
        _codes(products.clustering_ids) if kind == "clustered" else None for kind in kinds
    )
    system, order = _system(problem, threads)
    parameters = Parameters(problem, order, sigma, pi, rho, fix_rho, sigma_bounds)
    effects = [_codes(ids) for ids in products.demand_ids.T]
    labels = [str(f) for f in products.dtype.fields["X1"][2]]
    moments = Moments(
        system,
        products.shares.ravel(),
        parameters.tastes,
        [*parameters.names, *labels],
        parameters.bounds,
        products.X1,
        absorb(products.ZD, effects),
        lambda values: absorb(values, effects),
        for_errors,
        for_weights,
    )
    stopping = StoppingRule(tolerance, max_evaluations=max_evaluations)
    found = estimate(moments, parameters.starts(starts), method == "2s", stopping)

    errors, count = np.sqrt(np.diag(found.covariance)), len(found.theta)
    values, spreads = parameters.expand(found.theta), parameters.expand(errors[:count], np.nan)
    last = found.inversion
    return Results(
        beta=found.beta[:, None],
        beta_se=errors[count:, None],
        sigma=values[0],
        sigma_se=spreads[0],
        pi=values[1],
        pi_se=spreads[1],
        rho=values[2],
        rho_se=spreads[2],
        objective=found.objective,
        delta=last.delta[:, None],
        xi=found.xi[:, None],
        converged=not found.failure,
        evaluations=found.evaluations,
        markets=pd.DataFrame(
            {"steps": last.steps.astype(int), "gap": last.gaps, "converged": last.converged},
            problem.unique_market_ids,
        ),
        overidentification=found.overidentification,
    )
