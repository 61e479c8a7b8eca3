"""A conditional logit in which hotels' own appeals, and groups of weights, shrink toward zero.

Appeals have the prior ξ ~ N(0, τ²), and the weights of group g have N(0, σ_g²). Newton's method
finds the posterior mode. Hotels compete only within a city, so ξ is eliminated a few cities at a
time. Each variance is set by the marginal likelihood (Fellner and Schall's update),

    σ² = (Σ w² + n·s²) / (Σ (1 − Var(w | data) / σ²) + n)

where s is what holds without evidence, and counts as n weights. So a curve or a taste which does
not predict choices shrinks to nearly nothing.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from scipy import linalg

from stayrank.errors import ModelError
from stayrank.searches.logit import Sums, accumulate

MAX_PASSES = 60
TOLERANCE, ROUGH_TOLERANCE = 0.004, 0.03  # of a step, in utility
MAX_STEP = 0.8
VARIANCE_ROUNDS = 5  # in each pass
FREE_VARIANCE = 100.0  # of a weight in no group
USUAL_EFFECT, USUAL_EFFECT_WORTH = 0.05, 2  # of a column's spread, and for how many weights
USUAL_SPREAD, USUAL_SPREAD_WORTH = 0.4, 4  # τ without evidence, and how many hotels that counts for

Chunk = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]  # x, chosen, starts and hotel


@dataclass(frozen=True)
class Block:
    """Some cities' searches, made a chunk at a time, and the places of their hotels in ξ."""

    hotels: np.ndarray
    chunks: Callable[[], Iterable[Chunk]]


@dataclass(frozen=True)
class Priors:
    """What is known of the k weights beforehand.

    Attributes:
        groups: Each weight's group, or "" for one that does not shrink.
        scales: Each column's spread, so that a group's weights are comparable.
        doubts: For some groups, the standard deviation that a weight has until the log shows more.
        held: Places of the weights that this fit takes as given, at `held_values`.
    """

    groups: Sequence[str]
    scales: np.ndarray
    doubts: Mapping[str, float] = field(default_factory=dict)
    held: Sequence[int] = ()
    held_values: Sequence[float] = ()
    held_covariance: np.ndarray = field(default_factory=lambda: np.empty((0, 0)))

    def holding(
        self, places: Sequence[int], values: Sequence[float], covariance: np.ndarray | None = None
    ) -> "Priors":
        """Take more weights as given, exactly unless they have a covariance."""
        covariance = np.zeros((len(places), len(places))) if covariance is None else covariance
        return replace(
            self,
            held=[*self.held, *places],
            held_values=[*self.held_values, *values],
            held_covariance=linalg.block_diag(self.held_covariance, covariance),
        )


@dataclass(frozen=True)
class Posterior:
    """The mode, and the curvature there.

    Attributes:
        covariance: Of the weights, with the error of those held carried through to the others.
        spread: τ.
        variances: Each weight's under its prior.
    """

    weights: np.ndarray
    covariance: np.ndarray
    appeal: np.ndarray
    spread: float
    variances: np.ndarray

    def marginal(self, places: Sequence[int]) -> tuple[np.ndarray, np.ndarray]:
        """Give some weights and their covariance."""
        return self.weights[[*places]], self.covariance[np.ix_(places, places)]

    def effect_of(self, places: Sequence[int], on: int) -> tuple[float, float]:
        """Give how far one weight would move if others were held at zero, and its error."""
        weights, covariance = self.marginal(places)
        shared = self.covariance[[*places], on]
        slopes = np.linalg.solve(covariance, shared)
        return float(-slopes @ weights), float(slopes @ shared) ** 0.5


@dataclass(frozen=True)
class _Reduced:
    """One pass over the searches, with ξ eliminated. ξ's step is `own_step − response·Δβ`."""

    likelihood: float
    gradient: np.ndarray
    information: np.ndarray
    own_step: np.ndarray
    response: np.ndarray
    total_variance: float


def _root_of_inverse(matrix: np.ndarray) -> np.ndarray:
    """Give R such that RᵀR is the inverse of a positive definite matrix."""
    return np.asarray(linalg.lapack.dtrtri(np.linalg.cholesky(matrix), lower=True)[0])


def _reduce(
    blocks: Sequence[Block], beta: np.ndarray, appeal: np.ndarray, spread: float
) -> _Reduced:
    k, likelihood, total_variance = len(beta), 0.0, 0.0
    gradient, information = np.zeros(k), np.zeros((k, k))
    own_step, response = np.zeros(len(appeal)), np.zeros((len(appeal), k))
    for block in blocks:
        own, sums = appeal[block.hotels], Sums.zeros(k, len(block.hotels))
        for x, chosen, starts, hotel in block.chunks():
            likelihood += accumulate(x, chosen, starts, beta, hotel, own, sums)
        root = _root_of_inverse(sums.own_information + np.eye(len(own)) / spread**2)
        own_step[block.hotels] = step = root.T @ (root @ (sums.own_gradient - own / spread**2))
        response[block.hotels] = answer = root.T @ (root @ sums.cross)
        gradient += sums.gradient - sums.cross.T @ step
        information += sums.information - sums.cross.T @ answer
        total_variance += np.vdot(root, root)
    return _Reduced(likelihood, gradient, information, own_step, response, total_variance)


def _best_weights(
    reduced: _Reduced, beta: np.ndarray, free: np.ndarray, priors: Priors, variances: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Find the free weights and their covariance where log L is taken as quadratic.

    The prior `variances` are updated in place.
    """
    information = reduced.information[np.ix_(free, free)]
    target = reduced.gradient[free] + information @ beta[free]
    names, group = np.unique(np.array(priors.groups)[free], return_inverse=True)
    is_doubted = np.isin(names, [*priors.doubts])
    usual = np.array([priors.doubts.get(name, USUAL_EFFECT) for name in names]) ** 2
    worth = np.where(is_doubted, 1, USUAL_EFFECT_WORTH)
    scales = np.where(is_doubted[group], 1, priors.scales[free] ** 2)
    for _ in range(VARIANCE_ROUNDS):
        covariance = np.linalg.inv(information + np.diag(1 / variances[free]))
        weights = covariance @ target
        used = np.bincount(group, 1 - np.diag(covariance) / variances[free])
        found = (np.bincount(group, weights**2 * scales) + worth * usual) / (used + worth)
        variances[free] = np.where(names == "", FREE_VARIANCE, found)[group] / scales
    return weights, covariance


def _with_held(
    covariance: np.ndarray, information: np.ndarray, free: np.ndarray, priors: Priors
) -> np.ndarray:
    """Widen the free weights' covariance to all k, by the delta method."""
    held = np.array(priors.held, int)
    moves = np.zeros((len(information), len(held)))
    moves[free], moves[held] = -covariance @ information[np.ix_(free, held)], np.eye(len(held))
    whole = moves @ priors.held_covariance @ moves.T
    whole[np.ix_(free, free)] += covariance
    return whole


def fit_shrunken(
    blocks: Sequence[Block],
    hotels: int,
    priors: Priors,
    start: Posterior | None = None,
    *,
    is_rough: bool = False,
) -> Posterior:
    """Find the posterior mode of the weights and appeals.

    Args:
        is_rough: Whether to stop early, since a further fit will start from this one.
    """
    beta, xi, tau = np.zeros(len(priors.groups)), np.zeros(hotels), USUAL_SPREAD
    variances = 0.1 / priors.scales**2
    if start:
        beta, xi, tau = start.weights.copy(), start.appeal, start.spread
        variances = start.variances.copy()
    beta[[*priors.held]] = priors.held_values
    free = np.setdiff1d(np.arange(len(beta)), priors.held)
    seen, tolerance = sum(len(b.hotels) for b in blocks), ROUGH_TOLERANCE if is_rough else TOLERANCE

    def penalty(beta: np.ndarray, xi: np.ndarray) -> float:
        return ((beta**2 / variances)[free].sum() + xi @ xi / tau**2) / 2

    last = None
    for _ in range(MAX_PASSES):
        reduced = _reduce(blocks, beta, xi, tau)
        if last and reduced.likelihood - penalty(beta, xi) < last[0] - penalty(*last[1:]) - 1:
            beta, xi = (beta + last[1]) / 2, (xi + last[2]) / 2
            continue
        last, step = (reduced.likelihood, beta, xi), np.zeros(len(beta))
        weights, covariance = _best_weights(reduced, beta, free, priors, variances)
        step[free] = weights - beta[free]
        own_step = reduced.own_step - reduced.response @ step
        largest = max(np.abs(step * priors.scales).max(), np.abs(own_step).max() / 5)
        damping = MAX_STEP / max(largest, MAX_STEP)
        beta, xi, before = beta + damping * step, xi + damping * own_step, tau
        shared = reduced.response[:, free]
        unsure = reduced.total_variance + np.vdot(shared.T @ shared, covariance)
        squares = xi @ xi + USUAL_SPREAD_WORTH * USUAL_SPREAD**2
        tau = float(np.sqrt(squares / (seen - unsure / tau**2 + USUAL_SPREAD_WORTH)))
        moves = [np.abs(step * priors.scales).max(), np.abs(own_step).max() / 5, abs(tau - before)]
        if max(moves) < tolerance:
            whole = _with_held(covariance, reduced.information, free, priors)
            return Posterior(beta, whole, xi, before, variances)
    raise ModelError(
        f"The choice model did not settle in {MAX_PASSES} passes over the searches.",
        "Add searches, or name fewer columns in sources.searches.attributes.",
    )
