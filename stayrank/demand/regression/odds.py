"""Which trip purposes book which hotels: a multinomial logit with an effect for each market.

Unobserved quality draws all purposes alike and cancels from the odds, so no instrument is needed.
"""

from dataclasses import dataclass

import numpy as np
from scipy import linalg, special, stats

from stayrank.demand.regression.linear import group_sums

PRIOR_SPREAD = 0.5  # of a difference, in utility per standard deviation of its characteristic
MARKET_RIDGE = 0.05


@dataclass(frozen=True)
class Differences:
    """Each purpose's departure from the mean tastes, shape (purposes, characteristics)."""

    values: np.ndarray
    errors: np.ndarray
    p_value: float


def fit_differences(
    counts: np.ndarray,
    log_shares: np.ndarray,
    slopes: np.ndarray,
    current: np.ndarray,
    market: np.ndarray,
    hotel: np.ndarray,
) -> Differences:
    """Maximise the likelihood of P(g | row) ∝ exp(log share_g + slopes_g·(d_g − current_g)).

    Args:
        counts: Bookings, shape (rows, purposes).
        log_shares: Each purpose's predicted log share at `current`, in that shape.
        slopes: Their derivatives by the purpose's own tastes, (rows, purposes, characteristics).
    """
    mix = counts.sum(axis=0) / counts.sum()
    sold = counts.sum(axis=1) > 0
    counts, slopes = counts[sold], slopes[sold]
    market, hotel = (np.unique(codes[sold], return_inverse=True)[1] for codes in (market, hotel))
    slopes = (
        slopes
        - (group_sums(slopes.reshape(len(slopes), -1), market)[market]).reshape(slopes.shape)
        / np.bincount(market)[market, None, None]
    )
    offset = np.log(mix) + log_shares[sold] - (slopes * current).sum(axis=2)
    total, (n_purposes, width) = counts.sum(axis=1), current.shape
    basis = np.kron(linalg.null_space(mix[None]), np.eye(width))  # differences average to zero
    free, effects = basis.T @ current.ravel(), np.zeros((market.max() + 1, n_purposes))
    dispersion, flat = 1.0, slopes.reshape(len(slopes), -1)

    for _ in range(100):
        values = (basis @ free).reshape(current.shape)
        chance = special.softmax(offset + (slopes * values).sum(axis=2) + effects[market], axis=1)
        due = total[:, None] * chance
        # Hotels have followings that no characteristic explains, so bookings are not independent.
        pearson = (group_sums(counts - due, hotel) ** 2 / (group_sums(due, hotel) + 1e-9)).sum()
        dispersion = max(pearson / (n_purposes - 1) / max(hotel.max() - width, 1), 1)

        pulled = flat * chance.repeat(width, axis=1)
        own = flat * due.repeat(width, axis=1)
        information = (own.T @ flat) * np.kron(np.eye(n_purposes), np.ones((width, width)))
        information -= pulled.T @ (pulled * total[:, None])
        crossed = np.stack([-group_sums(pulled * d[:, None], market) for d in due.T], axis=1)
        crossed += group_sums(own, market)[:, None] * np.eye(n_purposes).repeat(width, axis=1)
        crossed = crossed @ basis
        inner = np.stack([-group_sums(chance * d[:, None], market) for d in due.T], axis=1)
        inner += (group_sums(due, market) + MARKET_RIDGE)[:, None] * np.eye(n_purposes)
        surprise = group_sums(counts - due, market) - MARKET_RIDGE * effects
        reaction = np.linalg.solve(inner, crossed)

        ridge = dispersion / PRIOR_SPREAD**2
        hessian = basis.T @ information @ basis + ridge * np.eye(len(free))
        hessian -= np.tensordot(crossed, reaction, axes=([0, 1], [0, 1]))
        score = basis.T @ (flat * (counts - due).repeat(width, axis=1)).sum(axis=0) - ridge * free
        step = np.linalg.solve(hessian, score - np.tensordot(surprise, reaction, axes=2))
        moved = np.linalg.solve(inner, surprise[..., None])[..., 0] - reaction @ step
        size = max(np.abs(step).max(), np.abs(moved).max() / 2)
        free, effects = free + step / max(size, 1), effects + moved / max(size, 1)
        if size < 1e-7:
            break

    errors = np.sqrt(np.diag(basis @ np.linalg.solve(hessian, basis.T)) * dispersion)
    p_value = stats.chi2.sf(free @ hessian @ free / dispersion, len(free))
    return Differences(
        (basis @ free).reshape(current.shape), errors.reshape(current.shape), float(p_value)
    )
