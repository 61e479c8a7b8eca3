"""GMM for any model of the family: E[z·ξ] = 0, where ξ = δ(θ) − x·β and β is concentrated out."""

from collections.abc import Callable, Sequence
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


@dataclass(frozen=True)
class Effort:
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


def _check(moments: Moments) -> None:
    n_theta = moments.bounds.shape[1]
    kept = independent(moments.x, moments.x)
    if lost := [n for k, n in enumerate(moments.names[n_theta:]) if k not in kept]:
        raise ModelError(f"Remove {', '.join(lost)}: constant, or collinear with other columns.")
    kept, width = independent(moments.z, moments.z), moments.z.shape[1]
    if lost := [str(k) for k in range(width) if k not in kept]:
        raise ModelError(
            f"Remove instrument {', '.join(lost)} (counted from 0): constant, or collinear with "
            "the other instruments."
        )
    if width < len(moments.names):
        raise ModelError(
            f"Add instruments or fix parameters: there are too few instruments, {width}, for "
            f"{len(moments.names)} parameters."
        )
    if len(moments.shares) <= width:
        raise ModelError(f"Add markets: {len(moments.shares)} rows cannot fit {width} moments.")


def _scores(basis: np.ndarray, xi: np.ndarray, clusters: np.ndarray | None) -> np.ndarray:
    """Centred moments by cluster; their Gram matrix is the moments' covariance."""
    scores = basis * xi[:, None]
    scores -= scores.mean(axis=0)
    return scores if clusters is None else group_sums(scores, clusters)


class _Step:
    """One GMM step: the objective is |lensᵀ·ξ|², so the weighting matrix is folded into `lens`."""

    def __init__(self, moments: Moments, lens: np.ndarray, unit: float, effort: Effort) -> None:
        self.moments, self.lens, self.unit, self.effort = moments, lens, unit, effort
        self.linear, self.triangle = np.linalg.qr(lens.T @ moments.x)
        self.residual_lens = lens - lens @ self.linear @ self.linear.T

    def point(self, theta: np.ndarray, inversion: Inversion) -> Point:
        # The instruments are orthogonal to the fixed effects, so δ need not be absorbed.
        lens = self.residual_lens
        residual, jacobian = lens.T @ inversion.delta, lens.T @ inversion.jacobian
        return Point(theta, residual, jacobian, self.unit, inversion)

    def evaluate(self, theta: np.ndarray, near: Point) -> Point | None:
        with np.errstate(all="ignore"):
            tastes = self.moments.tastes(theta)
            start = near.inversion.delta + near.inversion.jacobian @ (theta - near.theta)
        if not np.abs(tastes.coefficients).max(initial=0) < 1e12:
            return None
        tolerance = self.effort.share_tolerance
        found = self.moments.system.invert(tastes, self.moments.shares, start, tolerance)
        is_good = found.converged.all() and np.isfinite(found.jacobian).all()
        return self.point(theta, found) if is_good else None

    def solve_linear(self, delta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """β and ξ."""
        within = self.moments.absorb(delta[:, None])[:, 0]
        beta = np.linalg.solve(self.triangle, self.linear.T @ (self.lens.T @ within))
        return beta, within - self.moments.x @ beta


def _covariance(moments: Moments, lens: np.ndarray, point: Point, xi: np.ndarray) -> np.ndarray:
    """The sandwich. A parameter at a bound where the moments do not feel it gets no error."""
    columns = np.hstack([point.inversion.jacobian, -moments.x])
    slopes = lens.T @ columns
    felt = independent(slopes, np.linalg.norm(lens, 2) * 1e-3 * columns)
    at_bound = np.flatnonzero((point.theta == moments.bounds).any(axis=0))
    if lost := [n for k, n in enumerate(moments.names) if k not in felt and k not in at_bound]:
        raise ModelError(
            f"Add instruments or markets, or fix {', '.join(lost)}: the moments do not identify it."
        )
    size = np.linalg.norm(slopes[:, felt], axis=0)
    influence = _scores(lens, xi, moments.clusters) @ np.linalg.pinv(slopes[:, felt] / size).T
    covariance = np.full((len(moments.names),) * 2, np.nan)
    covariance[np.ix_(felt, felt)] = influence.T @ influence / size / size[:, None]
    return covariance


def _second_lens(moments: Moments, basis: np.ndarray, xi: np.ndarray) -> np.ndarray:
    scores = _scores(basis, xi, moments.weight_clusters)
    values, vectors = np.linalg.eigh(scores.T @ scores)
    if not values[0] > 1e-13 * values[-1]:
        raise ModelError(
            f"Add markets, or use one GMM step: {len(scores)} rows or clusters are too few to "
            f"weigh {len(values)} moments."
        )
    return basis @ (vectors / np.sqrt(values))


def estimate(
    moments: Moments, starts: Sequence[np.ndarray], two_steps: bool, effort: Effort
) -> Estimate:
    """Take the first step from every start, and the second from the best that converged."""
    _check(moments)
    basis = np.linalg.qr(moments.z)[0]
    step = _Step(moments, basis, 1.0, effort)
    _linear_rank(moments, step)
    descend = partial(
        minimise,
        bounds=moments.bounds,
        tolerance=effort.tolerance,
        max_evaluations=effort.max_evaluations,
    )
    runs, evaluations = [], 0
    for theta in starts:
        first = moments.system.invert(
            moments.tastes(theta), moments.shares, None, effort.share_tolerance
        )
        if first.converged.all():
            step.unit = float(np.mean(step.solve_linear(first.delta)[1] ** 2)) + 1e-14
            runs.append(descend(step.evaluate, step.point(theta, first)))
            evaluations += runs[-1][2] + 1
    if not runs:
        raise ModelError(
            f"Start from other values, or use more draws: the shares of "
            f"{np.sum(~first.converged)} markets could not be inverted at the start."
        )
    point, converged, _ = min(runs, key=lambda run: (not run[1], run[0].objective))
    beta, xi = step.solve_linear(point.inversion.delta)

    test, degrees = None, basis.shape[1] - len(moments.names)
    if two_steps and converged:
        step = _Step(moments, _second_lens(moments, basis, xi), 1.0, effort)
        point, converged, used = descend(step.evaluate, step.point(point.theta, point.inversion))
        beta, xi = step.solve_linear(point.inversion.delta)
        evaluations += used
        if degrees:
            test = (point.objective, degrees, float(stats.chi2.sf(point.objective, degrees)))
    unknown = np.full((len(moments.names),) * 2, np.nan)
    found = Estimate(
        point.theta, beta, unknown, xi, point.objective, point.inversion, evaluations, "", test
    )
    if not converged:
        return replace(found, failure=f"it reached no optimum in {evaluations} evaluations")
    return replace(found, covariance=_covariance(moments, step.lens, point, xi))


def _linear_rank(moments: Moments, step: _Step) -> None:
    kept = independent(step.lens.T @ moments.x, 1e-3 * moments.x)
    names = moments.names[moments.bounds.shape[1] :]
    if lost := [name for k, name in enumerate(names) if k not in kept]:
        raise ModelError(f"Add an instrument for {', '.join(lost)}: none of these moves it.")
