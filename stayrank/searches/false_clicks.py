"""Holding back appeal that rests on clicks which a hotel's bookings do not bear out.

Clicks cost nothing to fake, and bookings do. So each hotel's clicks are taken to be honest, or else
padded by any amount. The chance of each follows from how odd the clicks are, and from how well they
predict the bookings. Padded clicks show only that the hotel's appeal in the list is no higher.
"""

import numpy as np
from scipy import special, stats

from stayrank.searches.estimates import Estimate

PADDED_SHARE = 0.05  # of hotels, before the log is seen
PADDING_RANGE = 3.0  # padding multiplies clicks by up to exp of this
MIN_CLICKS, MAX_COUNT = 10, 100  # larger counts are scaled down, since the grid is coarse
_GRID = np.linspace(-4, 4, 81)


def _scaled(observed: np.ndarray, expected: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    share = MAX_COUNT / np.maximum(observed, MAX_COUNT)
    return (share * observed)[:, None], (share * expected)[:, None]


def unfounded_appeal(clicks: Estimate, gain: float, bookings: Estimate) -> np.ndarray:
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
    # The prior of appeal in the list, by row, and over both steps, by column.
    prior = stats.norm.pdf(_GRID, gain * _GRID[:, None], max(bookings.spread, 0.1))
    prior *= stats.norm.pdf(_GRID[:, None], 0, max(clicks.spread, 0.1))
    count, due = _scaled(bookings.observed[at], due_bookings)
    of_bookings = special.softmax(count * _GRID - due * np.exp(_GRID), axis=1)
    honest = (1 - PADDED_SHARE) * if_honest @ prior * of_bookings + 1e-300
    padded = PADDED_SHARE * if_padded @ prior * of_bookings + 1e-300

    chance = padded.sum(axis=1) / (padded + honest).sum(axis=1)
    honest, padded = (each / each.sum(axis=1, keepdims=True) for each in (honest, padded))
    error = np.sqrt((padded @ _GRID**2 - (padded @ _GRID) ** 2).clip(0))
    excess = np.zeros(len(clicks.appeal))
    excess[at] = chance * ((honest - padded) @ _GRID + error).clip(0)
    return excess
