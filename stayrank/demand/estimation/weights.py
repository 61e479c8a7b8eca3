"""The second stage: what characteristics are worth, from comparing the hotels of a market."""

import numpy as np
from scipy import linalg, optimize

from stayrank.demand.estimation.estimate import Fit
from stayrank.demand.estimation.family import PRICE, RHO
from stayrank.demand.estimation.sample import Sample
from stayrank.demand.model import DemandModel
from stayrank.demand.regression.linear import absorb, regress


def _held_at_zero(y: np.ndarray, x: np.ndarray, is_bounded: np.ndarray) -> np.ndarray:
    """Mark the weights that are zero when |y − x·β|² is least with the bounded ones at least 0."""
    if not is_bounded.any():
        return is_bounded
    basis, triangle = np.linalg.qr(x / np.linalg.norm(x, axis=0))
    bounds = np.where(is_bounded, 0, -np.inf), np.inf
    return optimize.lsq_linear(triangle, basis.T @ y, bounds, method="bvls").active_mask != 0


def estimate_weights(fit: Fit, sample: Sample) -> DemandModel:
    """Regress δ = x·β + market effect + ξ. Var β gains R·Var θ·Rᵀ, where R = ∂β/∂θ.

    Nobody prefers a worse rating, so a rating's weight is at least zero, for every trip purpose.
    Left free, it can fall below: a perfect score mostly comes from a handful of guests.
    """
    model, count = fit.model, len(fit.free)
    within = absorb(np.column_stack([fit.quality, fit.jacobian, sample.x]), [sample.market])
    y, x = within[:, 0], within[:, 1 + count :]
    is_rating = np.array([term.is_rating for term in model.terms], dtype=bool)
    held = _held_at_zero(y, x, is_rating)
    x, free = x[:, ~held], np.flatnonzero(~held)
    weights, own = np.zeros(len(held)), np.zeros((len(held), len(held)))
    weights[free], own[np.ix_(free, free)] = regress(y, x, sample.hotel)

    response = np.zeros((1 + len(held), count))
    for k, name in enumerate(fit.free):
        response[0, k] = name == PRICE
        response[1 + free, k] = regress(within[:, 1 + k], x, sample.hotel)[0]
    covariance = linalg.block_diag(0, own) + response @ fit.covariance @ response.T
    errors = dict(zip(fit.free, np.sqrt(np.diag(fit.covariance)).tolist(), strict=True))

    least = np.r_[-np.inf, np.where(is_rating, -weights, -np.inf)]
    names = ", ".join(model.terms[k].name for k in np.flatnonzero(held))
    notes = [f"Given no weight, since better-rated hotels sell no more here: {names}."]
    return model.model_copy(
        update={
            "weights": weights.tolist(),
            "covariance": covariance.tolist(),
            "segments": [
                s.model_copy(update={"differences": np.maximum(s.differences, least).tolist()})
                for s in model.segments
            ],
            "taste_errors": {
                name: error if name == RHO else error / 2 / fit.values[name] ** 0.5
                for name, error in errors.items()
                if name != PRICE and error
            },
            "notes": model.notes + notes * bool(names),
        }
    )
