"""A conditional logit in which hotels' own appeals, and groups of weights, shrink toward zero.

Appeals have the prior ξ ~ N(0, τ²), and the weights of group g have N(0, σ_g²). Newton's method
finds the posterior mode. Hotels compete only within a city, so ξ is eliminated a few cities at a
time. Each variance is set by the marginal likelihood (Fellner and Schall's update),

    σ² = Σ w² / Σ (1 − Var(w | data) / σ²)

so that a curve or a taste which does not predict choices shrinks to nothing.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from stayrank.errors import ModelError
from stayrank.searches.logit import Sums, accumulate

MAX_PASSES = 40
FREE_VARIANCE = 100.0  # of a weight in no group
USUAL_SPREAD, USUAL_SPREAD_WORTH = 0.4, 4  # τ without evidence, and how many hotels that counts for
_LEAST_VARIANCE = 1e-6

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
        start: Where to start, and where a weight that is `held` stays.
        held: Places of the weights that this fit takes as given, with `held_covariance`.
    """

    groups: Sequence[str]
    scales: np.ndarray
    start: np.ndarray
    held: Sequence[int] = ()
    held_covariance: np.ndarray = field(default_factory=lambda: np.empty((0, 0)))


@dataclass(frozen=True)
class Posterior:
    """The mode, and the curvature there.

    Attributes:
        covariance: Of the weights, with the error of those held carried through to the others.
        spread: τ.
        variance: Of each appeal given the weights, about the mean of its city's.
        response: −∂ξ/∂β, shape (hotels, k): how an appeal makes up for an error in a weight.
    """

    weights: np.ndarray
    covariance: np.ndarray
    appeal: np.ndarray
    spread: float
    variance: np.ndarray
    response: np.ndarray


@dataclass(frozen=True)
class _Reduced:
    """One pass over the searches, with ξ eliminated. ξ's step is `own_step − response·Δβ`."""

    likelihood: float
    gradient: np.ndarray
    information: np.ndarray
    own_step: np.ndarray
    response: np.ndarray
    variance: np.ndarray
    total_variance: float


def _reduce(
    blocks: Sequence[Block], city: np.ndarray, beta: np.ndarray, appeal: np.ndarray, spread: float
) -> _Reduced:
    k, likelihood, total_variance = len(beta), 0.0, 0.0
    gradient, information = np.zeros(k), np.zeros((k, k))
    own_step, variance = np.zeros(len(appeal)), np.full(len(appeal), spread**2)
    response = np.zeros((len(appeal), k))
    for block in blocks:
        own, sums = appeal[block.hotels], Sums.zeros(k, len(block.hotels))
        for x, chosen, starts, hotel in block.chunks():
            likelihood += accumulate(x, chosen, starts, beta, hotel, own, sums)
        inverse = np.linalg.inv(sums.own_information + np.eye(len(own)) / spread**2)
        own_step[block.hotels] = step = inverse @ (sums.own_gradient - own / spread**2)
        response[block.hotels] = answer = inverse @ sums.cross
        gradient += sums.gradient - sums.cross.T @ step
        information += sums.information - sums.cross.T @ answer
        total_variance += np.trace(inverse)
        # Cities do not interact, so a row's sum runs over the hotel's own city.
        _, local, size = np.unique(city[block.hotels], return_inverse=True, return_counts=True)
        with_mean = inverse.sum(axis=1) / size[local]
        of_mean = np.bincount(local, with_mean) / size
        variance[block.hotels] = np.diag(inverse) - 2 * with_mean + of_mean[local]
    return _Reduced(likelihood, gradient, information, own_step, response, variance, total_variance)


def _best_weights(
    reduced: _Reduced, beta: np.ndarray, free: np.ndarray, priors: Priors, variances: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Find the free weights and their covariance where log L is taken as quadratic.

    The prior `variances` are updated in place.
    """
    information, scales = reduced.information[np.ix_(free, free)], priors.scales[free] ** 2
    target = reduced.gradient[free] + information @ beta[free]
    names, group = np.unique(np.array(priors.groups)[free], return_inverse=True)
    for _ in range(30):
        precision = scales / variances[free]
        covariance = np.linalg.inv(information + np.diag(precision))
        weights = covariance @ target
        used = np.bincount(group, 1 - np.diag(covariance) * precision).clip(1e-9)
        found = (np.bincount(group, weights**2 * scales) / used).clip(_LEAST_VARIANCE, 1)
        variances[free] = np.where(names == "", FREE_VARIANCE, found)[group]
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
    city: np.ndarray,
    priors: Priors,
    appeal: np.ndarray | None = None,
    spread: float | None = None,
) -> Posterior:
    """Find the posterior mode of the weights and appeals.

    Args:
        city: Each hotel's city, as a number.
        appeal: Where to start.
        spread: τ, if it is not to be estimated.
    """
    beta, xi = priors.start.astype(float), np.zeros(len(city)) if appeal is None else appeal
    free = np.setdiff1d(np.arange(len(beta)), priors.held)
    variances = np.where(np.array(priors.groups) == "", FREE_VARIANCE, 0.01)
    tau, seen = spread or USUAL_SPREAD, sum(len(block.hotels) for block in blocks)

    def penalty(beta: np.ndarray, xi: np.ndarray) -> float:
        return (((beta * priors.scales) ** 2 / variances)[free].sum() + xi @ xi / tau**2) / 2

    last, moves = None, []
    for _ in range(MAX_PASSES):
        reduced = _reduce(blocks, city, beta, xi, tau)
        if last and reduced.likelihood - penalty(beta, xi) < last[0] - penalty(*last[1:]) - 1:
            beta, xi = (beta + last[1]) / 2, (xi + last[2]) / 2
            continue
        last, step, covariance = (reduced.likelihood, beta, xi), 0 * beta, np.empty((0, 0))
        if len(free):
            weights, covariance = _best_weights(reduced, beta, free, priors, variances)
            step[free] = weights - beta[free]
        own_step = reduced.own_step - reduced.response @ step
        beta, xi, before = beta + step, xi + own_step, tau
        if spread is None:
            shared = reduced.response[:, free]
            unsure = reduced.total_variance + np.vdot(shared.T @ shared, covariance)
            squares = xi @ xi + USUAL_SPREAD_WORTH * USUAL_SPREAD**2
            tau = float(np.sqrt(squares / (seen - unsure / tau**2 + USUAL_SPREAD_WORTH)))
        moves = [np.abs(step * priors.scales).max(initial=0), np.abs(own_step).max(initial=0) / 5]
        if max(moves) < 2e-3 and abs(tau - before) < 5e-3:
            whole = _with_held(covariance, reduced.information, free, priors)
            return Posterior(beta, whole, xi, before, reduced.variance.clip(0), reduced.response)
    raise ModelError(
        f"The choice model did not settle in {MAX_PASSES} passes over the searches.",
        "Add searches, or name fewer columns in sources.searches.attributes.",
    )
