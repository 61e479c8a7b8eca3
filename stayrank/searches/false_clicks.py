"""Holding back appeal that rests on clicks which a hotel's bookings do not bear out.

Clicks cost nothing to fake, and bookings do. So each hotel's clicks are taken to be honest, or else
padded by any amount. The chance of each follows from how odd the clicks are, and from how well they
predict the bookings. Padded clicks show only that the hotel's appeal in the list is no higher.

People click most where an offer is high in the list and cheap. Padding may copy that, or be blind
to it. Blind clicks show in where they fall, and so does their number.
"""

import numpy as np
from scipy import special

from stayrank.groups import means_by
from stayrank.searches.drift import Counts, normal_density
from stayrank.searches.estimates import PAGE_WORTH
from stayrank.searches.steps import Step

PADDED_SHARE = 0.05  # of hotels, before the log is seen
PADDING_RANGE = 3.0  # padding multiplies clicks by up to exp of this
CAUTION = 0.5  # standard errors; with less padding pays, and with more it harms a rival
MIN_CLICKS, MAX_COUNT = 10, 100  # larger counts are scaled down, since the grid is coarse
BLIND_SHARE = 0.5  # of padded hotels, those whose false clicks fall on any showing alike
_GRID, _SHARES = np.linspace(-4, 4, 81), np.linspace(0, 1, 11)


def _scaled(observed: np.ndarray, expected: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    share = MAX_COUNT / np.maximum(observed, MAX_COUNT)
    return (share * observed)[:, None], (share * expected)[:, None]


def support_for_blind(step: Step, expected: np.ndarray) -> dict[str, np.ndarray]:
    """Give for each hotel the log likelihood of each of the `_SHARES` of blind clicks, less none's.

    A blind click has the chance of its hotel's mean showing, whatever is `expected` of its own.
    """
    at, hotels = np.flatnonzero(step.chosen), len(step.city)
    ratio = means_by(step.hotel, expected, hotels)[step.hotel[at]] / (expected[at] + 1e-9)
    logs = {f"{s:.2f}": step.chosen[at] * np.log1p(s * (ratio - 1)) for s in _SHARES}
    return {s: np.bincount(step.hotel[at], logs[s], hotels).astype(np.float32) for s in logs}


def unfounded_appeal(
    appeal: np.ndarray,
    clicks: Counts,
    gain: float,
    bookings: Counts,
    scale: float,
    blind: np.ndarray,
) -> np.ndarray:
    """Give how much of each hotel's `appeal`, over both steps, is likely to come from padding.

    Args:
        gain: What a unit of appeal in the list adds over both steps.
        scale: What the counts of bookings were divided by.
        blind: The `support_for_blind`, shape (hotels, shares).
    """
    at = np.flatnonzero(clicks.observed.sum(axis=1) >= MIN_CLICKS)
    clicks, bookings = clicks.take(at), bookings.take(at)
    made, expected = clicks.observed.sum(axis=1), clicks.expected.sum(axis=1)
    # What a hotel with no appeal of its own would have had from the same showings.
    due_clicks = expected * np.exp(-clicks.appeal)
    due_bookings = scale * bookings.expected.sum(axis=1) * expected / made
    due_bookings *= np.exp(-gain * clicks.appeal - bookings.appeal)

    count, due = _scaled(made, due_clicks)
    mean = due * np.exp(_GRID)
    if_honest = np.exp(special.xlogy(count, mean) - mean - special.gammaln(count + 1))
    if_padded = special.gammaincc(count, mean) / (count * PADDING_RANGE)
    support = blind[at] * count / made[:, None]
    nearest = np.rint((1 - mean / count).clip(0) * (len(_SHARES) - 1)).astype(int)
    if_blind = np.exp(np.take_along_axis(support, nearest, axis=1).clip(max=100))
    if_padded *= 1 - BLIND_SHARE + BLIND_SHARE * if_blind
    # The prior of appeal in the list, by row, and over both steps, by column.
    on_page = _GRID - gain * _GRID[:, None]
    prior = normal_density(on_page, max(bookings.spread, 0.1))
    prior *= normal_density(_GRID[:, None], max(clicks.spread, 0.1))
    count, due = _scaled(scale * bookings.observed.sum(axis=1), due_bookings)
    of_bookings = special.softmax(count * _GRID - due * np.exp(_GRID), axis=1)
    honest = (1 - PADDED_SHARE) * if_honest @ prior * of_bookings + 1e-300
    padded = PADDED_SHARE * if_padded @ prior * of_bookings + 1e-300

    chance = padded.sum(axis=1) / (padded + honest).sum(axis=1)
    page = PADDED_SHARE * if_padded @ (prior * on_page) * of_bookings
    page = page.sum(axis=1) / padded.sum(axis=1)
    padded /= padded.sum(axis=1, keepdims=True)
    founded = padded @ _GRID + (PAGE_WORTH - 1) * page
    error = np.sqrt((padded @ _GRID**2 - (padded @ _GRID) ** 2).clip(0))
    excess = np.zeros(len(appeal))
    excess[at] = chance * (appeal[at] - founded + CAUTION * error).clip(0)
    return excess
