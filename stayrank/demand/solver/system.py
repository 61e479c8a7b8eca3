"""Markets laid out for the kernels: from mean utilities to shares, and back."""

import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

MIN_CELLS_A_THREAD = 100_000  # hotels times travellers; less is not worth starting a thread


@dataclass(frozen=True)
class Preferences:
    """Travellers' tastes at one value of the parameters θ, and how θ moves them.

    Attributes:
        weights: Of each traveller, shape (I,).
        coefficients: On each characteristic, (K, I). Then μ = x @ coefficients.
        directions: Parameter p moves the coefficients in row `columns[p]` by `directions[p]`.
        scales: λ of each nest, or one for all.
        rho_of: For each scale, which of the parameters after those is its ρ = 1 − λ, or −1.
        tau: Scale of the shock between nests.
    """

    weights: np.ndarray
    coefficients: np.ndarray
    directions: np.ndarray
    columns: np.ndarray
    scales: np.ndarray = field(default_factory=lambda: np.ones(1))
    rho_of: np.ndarray = field(default_factory=lambda: np.full(1, -1))
    tau: float = 1.0


@dataclass(frozen=True)
class Inversion:
    """δ (N,) and ∂δ/∂θ (N, P); for each market, its steps and largest relative gap in shares."""

    delta: np.ndarray
    jacobian: np.ndarray
    steps: np.ndarray
    gaps: np.ndarray
    converged: np.ndarray


def _floats(values: np.ndarray) -> np.ndarray:
    """One array type for the kernels, so that they compile once."""
    return np.require(values, np.float64, ["C", "W"])


class System:
    """Markets and their hotels. Rows go in and come out in the caller's order."""

    def __init__(
        self,
        market: np.ndarray,
        nest: np.ndarray,
        x: np.ndarray,
        travellers: np.ndarray | None = None,
        threads: int | None = None,
    ) -> None:
        """Markets and nests are numbered from zero, and `x` (N, K) has the random coefficients.

        `travellers` (T, 2) is each market's range of travellers. By default each has them all.
        """
        self.order = np.lexsort((nest, market))
        self.back = np.argsort(self.order)
        self.market, self.nest = market[self.order], nest[self.order]
        self.x, self.travellers = _floats(x[self.order]), travellers
        self.threads = threads or min(os.cpu_count() or 1, 8)
        opens_market = np.diff(self.market, prepend=-1, append=-1) != 0
        opens_nest = opens_market | (np.diff(self.nest, prepend=-1, append=-1) != 0)
        self.rows, self.nest_rows = np.flatnonzero(opens_market), np.flatnonzero(opens_nest)
        self.n_markets = len(self.rows) - 1

    def _by_row(self, values: np.ndarray) -> np.ndarray:
        return values[self.nest] if len(values) > 1 else values.repeat(len(self.nest))

    def _run(
        self,
        tastes: Preferences,
        delta: np.ndarray,
        shares: np.ndarray,
        tolerance: float,
        is_warm: bool,
    ) -> tuple[np.ndarray, np.ndarray]:
        from stayrank.demand.solver.kernels import run_markets

        travellers = self.travellers
        if travellers is None:
            travellers = np.tile([0, len(tastes.weights)], (self.n_markets, 1))
        jacobian = np.empty((len(delta), len(tastes.columns) + tastes.rho_of.max() + 1))
        report = np.zeros((self.n_markets, 3))
        arguments = (
            (self.rows, np.searchsorted(self.nest_rows, self.rows), self.nest_rows, travellers),
            self.x,
            *map(_floats, (tastes.weights, tastes.coefficients, tastes.directions)),
            tastes.columns.astype(np.int64),
            _floats(self._by_row(tastes.scales)[self.nest_rows[:-1]]),
            self._by_row(tastes.rho_of).astype(np.int64),
            *(float(tastes.tau), float(tolerance), is_warm, delta, shares, jacobian, report),
        )
        cells = np.diff(self.rows) @ (travellers[:, 1] - travellers[:, 0])
        threads = min(self.threads, self.n_markets, cells // MIN_CELLS_A_THREAD)
        if threads <= 1:
            run_markets(0, self.n_markets, *arguments)
        else:  # a market's result does not depend on which thread takes it
            cuts = np.linspace(0, self.n_markets, 4 * threads + 1).astype(int).tolist()
            with ThreadPoolExecutor(threads) as pool:
                list(pool.map(lambda part: run_markets(*part, *arguments), pairwise(cuts)))
        return jacobian[self.back], report

    def _invert_closed(self, tastes: Preferences, shares: np.ndarray) -> Inversion:
        """Invert for travellers who are all alike: δ + μ = τ·log(s_nest/s₀) + λ·log(s/s_nest)."""

        def totals(starts: np.ndarray) -> np.ndarray:
            return np.add.reduceat(shares, starts[:-1]).repeat(np.diff(starts))

        of_nest, rho_of = totals(self.nest_rows), self._by_row(tastes.rho_of)
        within = np.log(shares / of_nest)
        delta = tastes.tau * (np.log(of_nest) - np.log1p(-totals(self.rows)))
        delta += self._by_row(tastes.scales) * within - self.x @ tastes.coefficients[:, 0]
        by_rho = within[:, None] * (rho_of[:, None] == np.arange(tastes.rho_of.max() + 1))
        jacobian = -np.hstack([self.x[:, tastes.columns] * tastes.directions[:, 0], by_rho])
        none = np.zeros(self.n_markets)
        return Inversion(delta[self.back], jacobian[self.back], none, none, none == 0)

    def invert(
        self,
        tastes: Preferences,
        shares: np.ndarray,
        start: np.ndarray | None = None,
        tolerance: float = 1e-12,
    ) -> Inversion:
        """Solve s(δ, θ) = shares, each to a relative tolerance. ∂δ/∂θ = −(∂s/∂δ)⁻¹·∂s/∂θ."""
        shares = _floats(shares[self.order])
        if self.travellers is None and len(tastes.weights) == 1:
            return self._invert_closed(tastes, shares)
        delta = np.zeros(len(shares)) if start is None else _floats(start[self.order])
        jacobian, report = self._run(tastes, delta, shares, tolerance, start is not None)
        return Inversion(delta[self.back], jacobian, report[:, 0], report[:, 1], report[:, 2] > 0)

    def predict(self, tastes: Preferences, delta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Compute s_j = Σ_i w_i·P_i(j) at δ, and ∂s/∂θ."""
        shares = np.empty(len(delta))
        slopes, _ = self._run(tastes, _floats(delta[self.order]), shares, 0.0, False)
        return shares[self.back], slopes

    def responses(self, tastes: Preferences, delta: np.ndarray, column: int) -> np.ndarray:
        """In a system of one market, ∂share_j/∂x_l for a characteristic of hotel l: (J, J)."""
        from stayrank.demand.solver.kernels import choose, curvature

        weights, mu = _floats(tastes.weights), self.x @ tastes.coefficients
        scales = _floats(self._by_row(tastes.scales)[self.nest_rows[:-1]])
        chances, nests = np.empty(mu.shape), np.empty((len(scales), len(weights)))
        state = (self.nest_rows, scales, float(tastes.tau), chances, nests)
        choose(_floats(delta[self.order]), mu, weights, *state, np.empty(len(mu)))
        lower = np.zeros((len(mu), len(mu)))
        curvature(weights * tastes.coefficients[column], *state, lower)
        return (lower + np.tril(lower, -1).T)[np.ix_(self.back, self.back)]
