"""Whether the data identifies travellers' response to price."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from stayrank.demand.regression.linear import absorb, group_sums, independent, regress
from stayrank.model.prices import PriceEvidence

MIN_CLUSTERS = 10
MIN_F = 10  # Staiger and Stock's rule of thumb
ASSUMED_ELASTICITY = -2.0  # between two estimates from hotel search logs; see docs/demand.md
ASSUMPTION = (
    f"An elasticity of {ASSUMED_ELASTICITY:g} is assumed, so price counts in the order but no "
    "value is given in money. To get values, add a cost shifter under [sources.costs] or a search "
    "log, or set demand.elasticity."
)


@dataclass(frozen=True)
class FirstStage:
    """The instruments' hold on the prices that were observed.

    Attributes:
        f: Wald statistic over the number of instruments, clustered by hotel.
        slopes: Of price on each instrument.
    """

    f: float
    slopes: np.ndarray


def first_stage(
    prices: np.ndarray, instruments: np.ndarray, effects: Sequence[np.ndarray], hotel: np.ndarray
) -> FirstStage | None:
    """Regress price on the instruments. None if either is constant, or hotels are too few."""
    both = np.column_stack([prices, instruments])
    within = absorb(both, effects)
    kept = independent(within[:, 1:], instruments)
    enough = len(np.unique(hotel)) >= MIN_CLUSTERS + len(kept)
    if not (kept and enough and independent(within[:, :1], both[:, :1])):
        return None
    fitted, covariance = regress(within[:, 0], within[:, 1:][:, kept], hotel)
    errors = np.sqrt(np.diag(covariance)) + 1e-300
    correlation = np.linalg.pinv(covariance / errors / errors[:, None])
    slopes = np.zeros(instruments.shape[1])
    slopes[kept] = fitted
    return FirstStage(
        float((fitted / errors) @ correlation @ (fitted / errors)) / len(kept), slopes
    )


def anderson_rubin(
    utility: np.ndarray, prices: np.ndarray, instruments: np.ndarray, hotel: np.ndarray
) -> tuple[float, float] | None:
    """Bound the b that a 5% test of E[z·(utility − b·price)] = 0 accepts; None if none is.

    The test is valid however weak the instruments. All inputs have their effects absorbed.
    """
    basis = np.linalg.qr(instruments)[0]
    of_utility = group_sums(basis * utility[:, None], hotel)
    of_price = group_sums(basis * prices[:, None], hotel)
    count, width = of_price.shape
    sums = [scores.sum(axis=0) for scores in (of_utility, of_price)]
    u, p = of_utility - sums[0] / count, of_price - sums[1] / count

    # A grid over the whole line, finest around the two-stage least squares estimate.
    centre = sums[0] @ sums[1] / (sums[1] @ sums[1])
    unit = np.linalg.norm(u - centre * p) / np.linalg.norm(sums[1]) + 1e-300
    grid = centre + 2 * unit * np.tan(np.linspace(-np.pi / 2, np.pi / 2, 4003)[1:-1])
    b = grid[:, None, None]
    variance = u.T @ u - b * (u.T @ p + p.T @ u) + b**2 * (p.T @ p)
    moments = sums[0] - grid[:, None] * sums[1]
    statistic = np.einsum("gi,gij,gj->g", moments, np.linalg.pinv(variance), moments)
    limit = special.fdtri(width, count - width, 0.95) * width * count / (count - width)
    inside = np.flatnonzero(statistic <= limit)
    if not len(inside):
        return None
    low = -np.inf if inside[0] == 0 else grid[inside[0]]
    high = np.inf if inside[-1] == len(grid) - 1 else grid[inside[-1]]
    return float(low), float(high)


def judge_price(
    names: list[str], f: float | None, interval: tuple[float, float] | None
) -> PriceEvidence:
    """Call price identified only if the instruments are strong and its interval is below zero."""
    identified = f is not None and f >= MIN_F and interval is not None and interval[1] < 0
    if f is None:
        finding = "too few hotels have prices and instruments that change from week to week"
    elif f < MIN_F:
        finding = f"the instruments hardly move prices (first-stage F {f:.1f}, under {MIN_F})"
    elif interval is None:
        finding = f"the instruments contradict each other (first-stage F {f:.1f})"
    else:
        finding = (
            f"the 95% interval for the elasticity is {interval[0]:.2f} to {interval[1]:.2f} "
            f"(first-stage F {f:.1f})"
        )
    verdict = (
        f"Price is identified by {', '.join(names)}: {finding}."
        if identified
        else f"Price is not identified: {finding}. {ASSUMPTION}"
    )
    return PriceEvidence(
        is_identified=identified,
        verdict=verdict,
        basis="estimated" if identified else "assumed",
        instruments=names,
        first_stage_f=f,
        interval=interval,
    )
