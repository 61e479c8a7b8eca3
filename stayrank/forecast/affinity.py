"""How much more a hotel suits one trip purpose than its characteristics say.

A hotel that business travellers fill, for a reason that no column records, shows it in the purposes
of its bookings. The surprise in its log odds of a purpose is shrunk by empirical Bayes.
"""

from collections.abc import Mapping

import numpy as np
from scipy import special

from stayrank.demand.model import DemandModel


def _surprises(
    count: np.ndarray, total: np.ndarray, odds: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Posterior mode and variance of θ, if `count` is binomial with log odds `odds` + c + θ.

    `count` and `odds` have shape (purposes, hotels), and each purpose has its own c and spread.
    """
    theta, spread = np.zeros(count.shape), np.ones((len(count), 1))
    is_booked = total > 0
    weights = (is_booked / is_booked.sum())[:, None]
    for _ in range(100):  # expectation-maximisation, with one damped Newton step for each mode
        chance = special.expit(odds + theta)
        expected = total * chance
        variance = 1 / (expected * (1 - chance) + 1 / spread)
        step = (variance * (count - expected - theta / spread)).clip(-1, 1)
        shift = (theta := theta + step) @ weights
        odds, theta = odds + shift, theta - shift * is_booked
        spread = (theta**2 + variance) @ weights
        if np.abs(step).max() < 1e-8:
            break
    return theta, variance


def purpose_affinities(
    model: DemandModel, booked: Mapping[str, np.ndarray], traits: np.ndarray, scale: float
) -> dict[str, np.ndarray]:
    """Give by purpose each hotel's extra utility and its standard error, shape (2, hotels).

    Args:
        booked: By purpose, each hotel's count of bookings.
        traits: Price and the model's terms, shape (hotels, 1 + terms).
        scale: Utility per unit of log share.
    """
    found: dict[str, np.ndarray] = {}
    segments = model.mixed_segments
    if len(segments) < 2:
        return found
    counts = np.array([booked.get(s.name, np.zeros(len(traits))) for s in segments])
    pulls = np.array([traits @ s.differences / scale for s in segments])
    pulls -= pulls.mean(axis=1, keepdims=True)
    pulls += np.log(counts.sum(axis=1, keepdims=True) + 0.5)
    total = counts.sum(axis=0)
    if not (mixed := [k for k, some in enumerate(counts) if 0 < some.sum() < total.sum()]):
        return found
    odds = np.array([pulls[k] - np.logaddexp.reduce(np.delete(pulls, k, axis=0)) for k in mixed])
    for k, theta, variance in zip(mixed, *_surprises(counts[mixed], total, odds), strict=True):
        segment = segments[k]
        # θ sets this purpose against the others, and the mean traveller is partly this purpose.
        found[segment.name] = scale * (1 - segment.share) * np.array([theta, variance**0.5])
    return found
