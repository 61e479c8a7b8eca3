"""pyblp's Σ, Π and ρ as one vector θ, and the tastes that they give."""

from typing import Any

import numpy as np
from scipy import special

from stayrank.demand.solver.system import Preferences
from stayrank.errors import ModelError


def _matrix(name: str, given: Any, *shapes: tuple[int, int]) -> np.ndarray:
    needed = all(shapes[0])
    values = np.c_[np.array([] if given is None else given, dtype=float)]
    if not (needed or values.size):
        return np.zeros(shapes[0])
    if not needed:
        raise ModelError("The problem has nothing for it to act on.", f"Leave out {name}.")
    if values.shape not in shapes or not np.isfinite(values).all():
        raise ModelError("", f"Give {name} as finite starting values of shape {shapes[0]}.")
    return values


class Parameters:
    """θ holds the nonzero starting values of Σ's lower triangle, of Π, and of ρ."""

    def __init__(
        self,
        problem: Any,
        order: np.ndarray | None,
        sigma: Any,
        pi: Any,
        rho: Any,
        fix_rho: bool,
        sigma_bounds: Any = None,
    ) -> None:
        """`order` sorts the problem's agents by market, and is None where it has none."""
        width = problem.K2
        sigma = np.tril(_matrix("sigma", sigma, (width, width)))
        pi = _matrix("pi", pi, (width, problem.D))
        rho = _matrix("rho", rho, (problem.H, 1), (1, 1))
        if ((rho < 0) | (rho >= 1)).any():
            raise ModelError("", "Give rho from 0 to below 1: about 0.97 for the hybrid.")
        self.given = (sigma, pi, rho)
        self.free = (sigma != 0, pi != 0, (rho != 0) & (not fix_rho))
        self.kinds, self.tau = np.array(problem.rc_types, dtype=str), problem.epsilon_scale
        self.names = [
            f"{name}[{row}, {column}]"
            for name, free in zip(("sigma", "pi", "rho"), self.free, strict=True)
            for row, column in np.argwhere(free)
        ]
        self.start = np.concatenate([m[f] for m, f in zip(self.given, self.free, strict=True)])
        least, most = (-np.inf, np.inf) if sigma_bounds is None else sigma_bounds
        low = (0 * sigma + least, pi - np.inf, 0 * rho)
        high = (0 * sigma + most, pi + np.inf, np.maximum(rho, 0.99))
        self.bounds = np.array(
            [np.hstack([m[f] for m, f in zip(end, self.free, strict=True)]) for end in (low, high)]
        )

        in_sigma, in_pi = np.nonzero(sigma), np.nonzero(pi)
        self.columns = np.r_[in_sigma[0], in_pi[0]]
        self.weights, self.draws = np.ones(1), np.empty((0, 1))
        if order is not None:
            agents, used = problem.agents, np.flatnonzero(sigma.any(axis=0))
            if agents.nodes.shape[1] < len(used):
                raise ModelError("", f"Give the agents {len(used)} columns of nodes for sigma.")
            # As in pyblp, a column of Σ that is all zero takes no column of nodes.
            nodes = agents.nodes[:, np.searchsorted(used, in_sigma[1])]
            self.weights = agents.weights.ravel()[order]
            self.draws = np.hstack([nodes, agents.demographics[:, in_pi[1]]])[order].T.copy()

    def starts(self, count: int) -> list[np.ndarray]:
        """The given start, then others whose values are from a third to three times as large."""
        factors = 3 ** np.random.default_rng(0).uniform(-1, 1, (max(count - 1, 0), len(self.start)))
        return list(np.clip([self.start, *self.start * factors], *self.bounds))

    def expand(self, theta: np.ndarray, fill: float | None = None) -> list[np.ndarray]:
        """Σ, Π and ρ. What is not in θ keeps its given value, or takes `fill`."""
        parts = np.split(theta, np.cumsum([free.sum() for free in self.free])[:-1])
        matrices = [m.copy() if fill is None else np.full_like(m, fill) for m in self.given]
        for matrix, free, part in zip(matrices, self.free, parts, strict=True):
            matrix[free] = part
        return matrices

    def tastes(self, theta: np.ndarray) -> Preferences:
        """Compute each agent's coefficients, Σ·ν + Π·d, through `rc_types`."""
        loads = (self.columns == np.arange(len(self.kinds))[:, None]) * theta[: len(self.columns)]
        coefficients, directions = loads @ self.draws, self.draws
        if (self.kinds != "linear").any():
            slopes = np.ones_like(coefficients)
            for k in np.flatnonzero(self.kinds == "log"):
                coefficients[k] = slopes[k] = np.exp(coefficients[k])
            for k in np.flatnonzero(self.kinds == "logit"):
                coefficients[k] = special.expit(coefficients[k])
                slopes[k] = coefficients[k] * (1 - coefficients[k])
            directions = directions * slopes[self.columns]
        rho, free = self.expand(theta)[2].ravel(), self.free[2].ravel()
        scales, rho_of = np.full(1, self.tau), np.full(1, -1)
        if len(rho):
            scales, rho_of = 1 - rho, np.where(free, free.cumsum() - 1, -1)
        return Preferences(
            self.weights, coefficients, directions, self.columns, scales, rho_of, self.tau
        )
