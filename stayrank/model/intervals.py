"""90% intervals for an offer's standing in its list.

They use no random draws, so row order, ids and currency cannot change them.
"""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from stayrank.identity import UNKNOWN
from stayrank.model.city import CityModel
from stayrank.model.offers import Offers
from stayrank.model.rivals import median
from stayrank.model.tastes import REACH, Weights

_POINTS = 60
_SLACK = 0.2501  # of a place. Rounding to the nearest rank would cover well over 90%


def _quantiles(count: int) -> np.ndarray:
    return np.array([NormalDist().inv_cdf((n + 0.5) / count) for n in range(count)])


_QUANTILES = _quantiles(_POINTS)
_CHANCE = _quantiles(7) / _quantiles(7).std()


@dataclass(frozen=True)
class Intervals:
    """Each array has shape (2, offers), with the lower end first.

    Attributes:
        error: The standard error of each offer's own appeal, downward and upward.
    """

    rank: np.ndarray
    advantage: np.ndarray
    value: np.ndarray
    error: np.ndarray


def variance_from(gradient: np.ndarray, covariance: np.ndarray) -> np.ndarray:
    """Give each row's variance g'Σg, by the delta method. Shapes (offers, k) and (k, k)."""
    return ((gradient @ covariance) * gradient).sum(axis=1).clip(0)


def rank_interval(utility: np.ndarray, errors: np.ndarray) -> np.ndarray:
    """Give the 5% and 95% quantiles of each rank, if utilities err independently.

    Each utility is laid out as equally likely points. At one of them, the number of rivals above
    is a sum of independent chances p, taken as normal with mean Σp and variance Σp(1 − p).

    Args:
        errors: Standard errors downward and upward, shape (2, offers).
    """
    points = utility[:, None] + np.where(_QUANTILES < 0, *errors[:, :, None]) * _QUANTILES
    own = 1 - (np.arange(_POINTS) + 0.5) / _POINTS  # the chance of lying above each own point
    # Going down through the distinct points, each adds to both sums. Equal ones count half.
    _, place, counts = np.unique(-points.round(9), return_inverse=True, return_counts=True)
    steps = np.bincount(place.ravel(), np.tile((1 - 2 * own) / _POINTS, len(points)))
    mean = (counts.cumsum() - counts / 2)[place] / _POINTS - own
    variance = (steps.cumsum() - steps / 2)[place] - own * (1 - own)
    above = mean[:, None] + np.sqrt(variance.clip(0))[:, None] * _CHANCE[:, None]
    above = np.sort(above.reshape(len(utility), -1))
    tail = above.shape[1] // 20
    ends = np.array([np.ceil(above[:, tail] - _SLACK), np.floor(above[:, -1 - tail] + _SLACK)])
    return (1 + ends.astype(int)).clip(1, len(utility))


def _sensitivities(
    model: CityModel, offers: Offers, theirs: Weights
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Find how estimation error reaches utility: the model's coefficients, then the departure.

    Choices reveal a hotel's mean utility whatever the weights are. So the model's coefficients
    move it only through what differs from the hotel as it was seen: its price, the facts sent
    with the offer, and its size, which is taken out.

    Returns:
        Derivatives of utility (offers, k) and of the traveller's price coefficient (k), and the
        covariance (k, k).
    """
    tastes, scale, is_valued = model.tastes, model.scale, model.is_valued[1:]
    is_size = np.array([term.group == "size" for term in tastes.terms], bool)
    slope, covariance = tastes.price_coefficient, np.array(tastes.covariance)
    seen_at = np.append(model.hotels.usual_price, np.nan)[offers.rows]
    seen_at = np.where(offers.rows == UNKNOWN, median(offers.prices), seen_at)
    priced, usual = scale.priced(offers.prices), scale.priced(seen_at)
    relative = theirs.price_coefficient / slope if slope else 1.0
    # No end of an interval may rest on travellers who like paying more.
    reach = REACH * covariance[0, 0] ** 0.5
    limit = min(1, -slope / reach) if reach else 1
    by_slope = limit * relative * (priced - usual) + (relative - 1) * usual
    by_weights = (offers.x - model.described[0][offers.rows]) * is_valued - offers.x * is_size
    of_utility = np.column_stack([by_slope, by_weights, priced, offers.x * is_valued])
    others, zeros = np.zeros(len(is_size)), np.zeros_like(covariance)
    joint = np.block([[covariance, zeros], [zeros, np.diag(theirs.variances)]])
    return of_utility - median(of_utility), np.r_[relative, others, 1, others], joint


def _against_rival(
    utility: np.ndarray, error: np.ndarray, own: np.ndarray, gradient: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Give the variance of each offer's typical rival, and the gradient of its lead over it.

    Another offer is the true median one with a chance w ∝ φ(distance / error) / error.
    """
    log_density = -0.5 * ((utility - median(utility)) / error) ** 2 - np.log(error)
    weights = np.exp(log_density - log_density.max()) + 1e-4
    others = weights.sum() - weights
    variance = ((weights**2 @ own - weights**2 * own) / others**2).clip(0)
    rival = (weights @ gradient - weights[:, None] * gradient) / others[:, None]
    return variance, gradient - rival


def find_intervals(
    model: CityModel,
    offers: Offers,
    theirs: Weights,
    utility: np.ndarray,
    advantage: np.ndarray,
    errors: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Give the ends for rank, for advantage, and for the advantage that sets the fair price.

    The last is wider, since the price coefficient is also the rate from utility to money.

    Args:
        errors: Of each offer's appeal, downward and upward.
    """
    if len(offers) == 1:
        return np.ones((2, 1), int), np.zeros((2, 1)), np.zeros((2, 1))
    gradient, of_slope, covariance = _sensitivities(model, offers, theirs)
    own = np.maximum(errors**2, 1e-18)
    whole = np.sqrt(own + variance_from(gradient, covariance))
    of_rival, gradient = _against_rival(utility, whole.mean(axis=0), own.mean(axis=0), gradient)
    by_rate = np.outer(advantage / (-theirs.price_coefficient or np.nan), of_slope)

    def ends(derivatives: np.ndarray) -> np.ndarray:
        error = np.sqrt(own + of_rival + variance_from(derivatives, covariance))
        return advantage + REACH * error * [[-1], [1]]

    return rank_interval(utility, whole), ends(gradient), ends(gradient + by_rate)


def with_doubt_of_form(
    model: CityModel, values: np.ndarray, advantages: np.ndarray, theirs: Weights
) -> np.ndarray:
    """Widen the ends of value to hold what they would be if a `scaled` price stayed linear.

    The data show that price is linear around a city's typical price. The logarithm beyond that
    band is only a choice, and travellers who hardly mind price have fair prices far outside it.
    """
    if model.tastes.price_form != "scaled" or not theirs.price_coefficient:
        return values
    linear = advantages * model.typical_price / -theirs.price_coefficient
    return np.array([np.minimum(values[0], linear[0]), np.maximum(values[1], linear[1])])
