"""Holding back appeal that rests on clicks which a hotel's bookings do not bear out.

Clicks cost nothing to fake, and bookings do. So each hotel's clicks are taken to be honest, or else
padded by any amount. The chance of each follows from how odd the clicks are, and from how well they
predict the bookings. Padded clicks show only that the hotel's appeal in the list is no higher.

People click most where an offer is high in the list and cheap. Padding may copy that, or be blind
to it. Blind clicks show in where they fall, and so does their number.
"""

import numpy as np
from scipy import special, stats

from stayrank.searches.estimates import Estimate, Surprises

PADDED_SHARE = 0.05  # of hotels, before the log is seen
PADDING_RANGE = 3.0  # padding multiplies clicks by up to exp of this
MIN_CLICKS, MAX_COUNT = 10, 100  # larger counts are scaled down, since the grid is coarse
BLIND_SHARE = 0.5  # of padded hotels, those whose false clicks fall on any showing alike
_GRID, _SHARES = np.linspace(-4, 4, 81), np.linspace(0, 1, 21)


def _scaled(observed: np.ndarray, expected: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    share = MAX_COUNT / np.maximum(observed, MAX_COUNT)
    return (share * observed)[:, None], (share * expected)[:, None]


def _support_for_blind(surprises: Surprises, hotels: int) -> np.ndarray:
    """Give the log likelihood of each of the `_SHARES` of blind clicks, less that of none."""
    logs = (surprises.weight * np.log1p(share * (surprises.ratio - 1)) for share in _SHARES)
    return np.column_stack([np.bincount(surprises.hotel, each, hotels) for each in logs])


def unfounded_appeal(
    clicks: Estimate, gain: float, bookings: Estimate, surprises: Surprises
) -> np.ndarray:
    """Give how much of each hotel's appeal, over both steps, is likely to come from padding.

    A hotel whose clicks are padded gets no benefit of the doubt, so that padding does not pay.

    Args:
        gain: What a unit of appeal in the list adds over both steps.
    """
    at = np.flatnonzero(clicks.observed >= MIN_CLICKS)
    # What a hotel with no appeal of its own would have had from the same showings.
    due_clicks = clicks.expected[at] * np.exp(-clicks.steady[at])
    due_bookings = bookings.expected[at] * clicks.expected[at] / clicks.observed[at]
    due_bookings *= np.exp(-gain * clicks.steady[at] - bookings.steady[at])

    count, due = _scaled(clicks.observed[at], due_clicks)
    mean = due * np.exp(_GRID)
    if_honest = np.exp(special.xlogy(count, mean) - mean - special.gammaln(count + 1))
    if_padded = special.gammaincc(count, mean) / (count * PADDING_RANGE)
    support = _support_for_blind(surprises, len(clicks.appeal))[at]
    support *= count / clicks.observed[at, None]
    nearest = np.rint((1 - mean / count).clip(0) * (len(_SHARES) - 1)).astype(int)
    if_blind = np.exp(np.take_along_axis(support, nearest, axis=1).clip(max=100))
    if_padded *= 1 - BLIND_SHARE + BLIND_SHARE * if_blind
    # The prior of appeal in the list, by row, and over both steps, by column.
    prior = stats.norm.pdf(_GRID, gain * _GRID[:, None], max(bookings.spread, 0.1))
    prior *= stats.norm.pdf(_GRID[:, None], 0, max(clicks.spread, 0.1))
    count, due = _scaled(bookings.observed[at], due_bookings)
    of_bookings = special.softmax(count * _GRID - due * np.exp(_GRID), axis=1)
    honest = (1 - PADDED_SHARE) * if_honest @ prior * of_bookings + 1e-300
    padded = PADDED_SHARE * if_padded @ prior * of_bookings + 1e-300

    chance = padded.sum(axis=1) / (padded + honest).sum(axis=1)
    padded /= padded.sum(axis=1, keepdims=True)
    error = np.sqrt((padded @ _GRID**2 - (padded @ _GRID) ** 2).clip(0))
    excess = np.zeros(len(clicks.appeal))
    credited = (gain * clicks.appeal + bookings.appeal)[at]
    excess[at] = chance * (credited - padded @ _GRID + error).clip(0)
    return excess
