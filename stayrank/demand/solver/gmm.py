"""GMM for any model of the family: E[z·ξ] = 0, where ξ = δ(θ) − x·β and β is concentrated out."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy import stats

from stayrank.demand.regression.linear import group_sums, independent
from stayrank.demand.solver.descent import Point, minimise
from stayrank.demand.solver.system import Inversion, Preferences, System
from stayrank.errors import ModelError


@dataclass(frozen=True)
class Moments:
    """What is fitted.

    Attributes:
        tastes: Travellers' preferences at θ.
        names: Of θ, then of the columns of `x`.
        bounds: On θ, shape (2, P).
        x, z: Linear characteristics and instruments, with the fixed effects absorbed.
        absorb: Removes the fixed effects from columns.
        clusters: Rows' clusters, numbered from zero. None gives robust errors.
        weight_clusters: The same, for the second step's weighting matrix.
        crossed_clusters: A second grouping whose rows' errors may be correlated, such as markets.
    """

    system: System
    shares: np.ndarray
    tastes: Callable[[np.ndarray], Preferences]
    names: Sequence[str]
    bounds: np.ndarray
    x: np.ndarray
    z: np.ndarray
    absorb: Callable[[np.ndarray], np.ndarray]
    clusters: np.ndarray | None = None
    weight_clusters: np.ndarray | None = None
    crossed_clusters: np.ndarray | None = None


@dataclass(frozen=True)
class StoppingRule:
    """When to stop: a relative gap in shares, a step in standard errors, and a count a step."""

    share_tolerance: float = 1e-12
    tolerance: float = 1e-5
    max_evaluations: int = 300


@dataclass(frozen=True)
class Estimate:
    """`covariance` is of θ, then β. `failure` says why it did not converge, if it did not."""

    theta: np.ndarray
    beta: np.ndarray
    covariance: np.ndarray
    xi: np.ndarray
    objective: float
    inversion: Inversion
    evaluations: int
    failure: str
    overidentification: tuple[float, int, float] | None  # Hansen's J, its degrees and p-value


def _dependent(columns: np.ndarray, scale: np.ndarray, names: Iterable[object]) -> str:
    """Name the columns that are negligible beside `scale`, or that earlier ones account for."""
    kept = independent(columns, scale)
    return ", ".join(str(name) for k, name in enumerate(names) if k not in kept)


def _check(moments: Moments, basis: np.ndarray) -> None:
    x, z, width = moments.x, moments.z, moments.z.shape[1]
    names = moments.names[moments.bounds.shape[1] :]
    if lost := _dependent(x, x, names):
        raise ModelError("It is constant, or collinear with other columns.", f"Remove {lost}.")
    if lost := _dependent(z, z, range(width)):
        problem = "It is constant, or collinear with the other instruments."
        raise ModelError(problem, f"Remove instrument {lost} (counted from 0).")
    if width < len(moments.names):
        problem = f"There are too few instruments, {width}, for {len(moments.names)} parameters."
        raise ModelError(problem, "Add instruments or fix parameters.")
    if len(z) <= width:
        raise ModelError(f"{len(z)} rows cannot fit {width} moments.", "Add markets.")
    if lost := _dependent(basis.T @ x, 1e-3 * x, names):
        raise ModelError("None of these moves it.", f"Add an instrument for {lost}.")


def _scores(basis: np.ndarray, xi: np.ndarray, clusters: np.ndarray | None) -> np.ndarray:
    """Centred moments by cluster; their Gram matrix is the moments' covariance."""
    scores = basis * xi[:, None]
    scores -= scores.mean(axis=0)
    return scores if clusters is None else group_sums(scores, clusters)


class _Step:
    """One GMM step, with objective |weightedᵀ·ξ|², where `weighted` is z·W^½."""

    def __init__(
        self, moments: Moments, weighted: np.ndarray, unit: float, stopping: StoppingRule
    ) -> None:
        self.moments, self.weighted, self.unit, self.stopping = moments, weighted, unit, stopping
        self.linear, self.triangle = np.linalg.qr(weighted.T @ moments.x)
        self.projected = weighted - weighted @ self.linear @ self.linear.T

    def point(self, theta: np.ndarray, inversion: Inversion) -> Point:
        # The instruments are orthogonal to the fixed effects, so δ need not be absorbed.
        weighted = self.projected
        residual, jacobian = weighted.T @ inversion.delta, weighted.T @ inversion.jacobian
        return Point(theta, residual, jacobian, self.unit, inversion)

    def evaluate(self, theta: np.ndarray, near: Point) -> Point | None:
        with np.errstate(all="ignore"):
            tastes = self.moments.tastes(theta)
            start = near.inversion.delta + near.inversion.jacobian @ (theta - near.theta)
        if not np.abs(tastes.coefficients).max(initial=0) < 1e12:
            return None
        tolerance = self.stopping.share_tolerance
        found = self.moments.system.invert(tastes, self.moments.shares, start, tolerance)
        is_good = found.converged.all() and np.isfinite(found.jacobian).all()
        return self.point(theta, found) if is_good else None

    def solve_linear(self, delta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """β and ξ."""
        within = self.moments.absorb(delta[:, None])[:, 0]
        beta = np.linalg.solve(self.triangle, self.linear.T @ (self.weighted.T @ within))
        return beta, within - self.moments.x @ beta


def _has_vanished(point: Point, start: Point) -> np.ndarray:
    """Mark the spreads that went to zero, where δ ∝ σ² and so ∂δ/∂σ vanishes with them."""
    now, before = (np.linalg.norm(p.inversion.jacobian, axis=0) for p in (point, start))
    return (np.abs(point.theta) < 1e-3 * np.abs(start.theta)) & (now < 0.1 * before)


def _covariance(
    moments: Moments, weighted: np.ndarray, point: Point, xi: np.ndarray, vanished: np.ndarray
) -> np.ndarray:
    """Compute G⁺·S·G⁺ᵀ. A parameter that the moments miss, at zero or a bound, gets no error."""
    columns = np.hstack([point.inversion.jacobian * ~vanished, -moments.x])
    slopes = weighted.T @ columns
    identified = independent(slopes, np.linalg.norm(weighted, 2) * 1e-3 * columns)
    at_bound = np.flatnonzero((point.theta == moments.bounds).any(axis=0) | vanished)
    if lost := [
        n for k, n in enumerate(moments.names) if k not in identified and k not in at_bound
    ]:
        remedy = f"Add instruments or markets, or fix {', '.join(lost)}."
        raise ModelError("The moments do not identify it.", remedy)
    size = np.linalg.norm(slopes[:, identified], axis=0)
    influence = weighted @ np.linalg.pinv(slopes[:, identified] / size).T

    def summed(clusters: np.ndarray | None) -> np.ndarray:
        scores = _scores(influence, xi, clusters)
        return scores.T @ scores

    spread = summed(moments.clusters)
    if moments.crossed_clusters is not None:  # two-way clustering, which may only widen
        values, vectors = np.linalg.eigh(summed(moments.crossed_clusters) - summed(None))
        spread += vectors * values.clip(0) @ vectors.T
    covariance = np.full((len(moments.names),) * 2, np.nan)
    covariance[np.ix_(identified, identified)] = spread / size / size[:, None]
    return covariance


def _reweight_instruments(moments: Moments, basis: np.ndarray, xi: np.ndarray) -> np.ndarray:
    scores = _scores(basis, xi, moments.weight_clusters)
    values, vectors = np.linalg.eigh(scores.T @ scores)
    if not values[0] > 1e-13 * values[-1]:
        problem = f"{len(scores)} rows or clusters are too few to weigh {len(values)} moments."
        raise ModelError(problem, "Add markets, or use one GMM step.")
    return basis @ (vectors / np.sqrt(values))


def estimate(
    moments: Moments, starts: Sequence[np.ndarray], two_steps: bool, stopping: StoppingRule
) -> Estimate:
    """Minimise ξᵀz·W·zᵀξ: step one from every start, step two from the best that converged."""
    basis = np.linalg.qr(moments.z)[0]
    _check(moments, basis)
    step = _Step(moments, basis, 1.0, stopping)
    descend = partial(
        minimise,
        bounds=moments.bounds,
        tolerance=stopping.tolerance,
        max_evaluations=stopping.max_evaluations,
    )
    runs, evaluations = [], 0
    for theta in starts:
        first = moments.system.invert(
            moments.tastes(theta), moments.shares, None, stopping.share_tolerance
        )
        if first.converged.all():
            step.unit = float(np.mean(step.solve_linear(first.delta)[1] ** 2)) + 1e-14
            start = step.point(theta, first)
            runs.append((*descend(step.evaluate, start), start))
            evaluations += runs[-1][2] + 1
    if not runs:
        problem = f"The shares of {np.sum(~first.converged)} markets could not be inverted."
        raise ModelError(problem, "Start from other values, or use more draws.")
    point, converged, _, start = min(runs, key=lambda run: (not run[1], run[0].objective))

    test, degrees = None, basis.shape[1] - len(moments.names)
    if two_steps and converged:
        xi = step.solve_linear(point.inversion.delta)[1]
        step = _Step(moments, _reweight_instruments(moments, basis, xi), 1.0, stopping)
        # Zero is always a stationary point of a spread, so the search must leave it to judge it.
        origin = start if _has_vanished(point, start).any() else point
        point, converged, used = descend(step.evaluate, step.point(origin.theta, origin.inversion))
        evaluations += used
        if degrees:
            test = (point.objective, degrees, float(stats.chi2.sf(point.objective, degrees)))
    vanished = _has_vanished(point, start)
    if vanished.any():
        zeroed = np.clip(np.where(vanished, 0, point.theta), *moments.bounds)
        point = step.evaluate(zeroed, point) or point
    beta, xi = step.solve_linear(point.inversion.delta)
    unknown = np.full((len(moments.names),) * 2, np.nan)
    found = Estimate(
        point.theta, beta, unknown, xi, point.objective, point.inversion, evaluations, "", test
    )
    if not converged:
        return replace(found, failure=f"It reached no optimum in {evaluations} evaluations.")
    return replace(found, covariance=_covariance(moments, step.weighted, point, xi, vanished))
