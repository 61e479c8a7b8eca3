"""Bounded least squares, for a few parameters and a costly residual."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from stayrank.demand.solver.system import Inversion


@dataclass(frozen=True)
class Point:
    """Whitened moments and their Jacobian at θ.

    Attributes:
        unit: The rise in the objective that one standard error of θ causes, roughly.
    """

    theta: np.ndarray
    residual: np.ndarray
    jacobian: np.ndarray
    unit: float
    inversion: Inversion

    @property
    def objective(self) -> float:
        return float(self.residual @ self.residual)

    @property
    def gradient(self) -> np.ndarray:
        """Of half the objective."""
        return self.jacobian.T @ self.residual


def _step(
    point: Point, hessian: np.ndarray, scale: np.ndarray, bounds: np.ndarray, damping: float
) -> np.ndarray:
    """Minimise the damped quadratic model, holding parameters at the bounds that they reach."""
    theta, gradient = point.theta, point.gradient
    held = ((theta <= bounds[0]) & (gradient > 0)) | ((theta >= bounds[1]) & (gradient < 0))
    damped = hessian / scale / scale[:, None] + (damping + 1e-14) * np.eye(len(theta))
    step = np.zeros(len(theta))
    while (free := ~held).any():
        pull = (gradient / scale + damped[:, held] @ (step * scale)[held])[free]
        step[free] = -np.linalg.solve(damped[np.ix_(free, free)], pull) / scale[free]
        limited = np.clip(step, *(bounds - theta))
        if (limited == step).all():
            break
        with np.errstate(divide="ignore", invalid="ignore"):
            first = np.argmin(np.where(limited != step, limited / step, np.inf))
        held[first], step[first] = True, limited[first]
    return step


def _gain(point: Point, hessian: np.ndarray, step: np.ndarray) -> float:
    return float(-2 * point.gradient @ step - step @ hessian @ step)


def _update_curvature(extra: np.ndarray, old: Point, new: Point) -> np.ndarray:
    """Update the curvature that Gauss-Newton leaves out, by Dennis, Gay and Welsch's secant."""
    step, change = new.theta - old.theta, new.gradient - old.gradient
    seen, along = (new.jacobian - old.jacobian).T @ new.residual, change @ step
    if along <= 0:
        return extra
    if claimed := abs(step @ extra @ step):
        extra = extra * min(1, abs(step @ seen) / claimed)
    missed, unit = seen - extra @ step, change / along
    cross = np.outer(missed, unit)
    return extra + cross + cross.T - (missed @ step) * np.outer(unit, unit)


def minimise(
    evaluate: Callable[[np.ndarray, Point], Point | None],
    point: Point,
    bounds: np.ndarray,
    tolerance: float,
    max_evaluations: int,
) -> tuple[Point, bool, int]:
    """Minimise |r(θ)|² by Levenberg-Marquardt. Returns the best point, success and evaluations.

    Args:
        evaluate: The point at θ, given a near one to start from; None if it cannot be computed.
        bounds: Lower and upper, shape (2, P).
        tolerance: Stop when the next step is this many standard errors.
    """
    size = len(point.theta)
    extra, scale, damping, trusts_extra = np.zeros((size, size)), np.zeros(size), 0.0, False
    is_blocked = False
    for evaluations in range(max_evaluations + 1):
        plain = point.jacobian.T @ point.jacobian
        scale = np.maximum(scale, np.sqrt(np.diag(plain)) + 1e-150)
        hessian = plain
        if trusts_extra and np.linalg.eigvalsh((plain + extra) / scale / scale[:, None])[0] > 0:
            hessian = plain + extra
        step = _step(point, hessian, scale, bounds, damping)
        expected = _gain(point, hessian, step)
        if expected <= tolerance**2 * point.unit + 1e-13 * point.objective:
            return point, not is_blocked, evaluations
        if evaluations == max_evaluations:
            break
        trial = evaluate(np.clip(point.theta + step, *bounds), point)
        gain = point.objective - trial.objective if trial else -np.inf
        if trial and gain > -point.objective:
            errors = [abs(gain - _gain(point, h, step)) for h in (plain + extra, plain)]
            trusts_extra = errors[0] <= errors[1] and gain < 0.2 * point.objective
            extra = _update_curvature(extra, point, trial)
        if gain < 0.25 * expected:
            # Damp enough to shorten this step, however ill-conditioned the model.
            stiffness = step @ hessian @ step / np.sum((step * scale) ** 2)
            damping = max(4 * damping, stiffness * (2 if gain < 0 else 0.5))
            is_blocked = trial is None  # a step that was computed shows curvature, not a wall
        elif gain > 0.6 * expected:
            damping /= 6
            is_blocked &= damping > 1e-4
        if trial and gain > 0:
            point = trial
    return point, False, max_evaluations
