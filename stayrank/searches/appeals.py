"""From how often hotels were chosen, against how often they were due to be, to their appeal."""

import numpy as np

from stayrank.searches.drift import Counts, Tracked, learn_rates, track

ROUNDS = 25
CITY_DOUBT = 1.0  # standard deviation of what all of a city's hotels have in common
SAY = 5  # in a period's level, no hotel counts for more choices than this
USUAL_LEVEL = 20  # a period's level is taken as usual with the weight of this many choices


def _steady(
    observed: np.ndarray, due: np.ndarray, city: np.ndarray, spread: float
) -> tuple[np.ndarray, np.ndarray]:
    """Find the likeliest appeal of each hotel and level of its city, by Newton's method.

    Choices are Poisson about due·exp(level + appeal), and appeal is normal about zero.
    """
    appeal, level, precision = np.zeros(len(city)), np.zeros(city.max() + 1), spread**-2
    for _ in range(ROUNDS):
        expected = due * np.exp(level[city] + appeal)
        own_step = (observed - expected - precision * appeal) / (expected + precision)
        reliability = expected / (expected + precision)
        slope = precision * np.bincount(city, appeal + own_step) - level / CITY_DOUBT**2
        step = (slope / (precision * np.bincount(city, reliability) + CITY_DOUBT**-2)).clip(-1, 1)
        appeal += (own_step - reliability * step[city]).clip(-1, 1)
        level += step
    return appeal, level[city]


def _period_levels(observed: np.ndarray, expected: np.ndarray, city: np.ndarray) -> np.ndarray:
    """Give the factor by which a city's typical hotel beat expectation in each period.

    When leaders decline all their rivals gain, and on some days everyone books more. Neither is
    any one hotel's appeal.
    """
    firsts, say = np.flatnonzero(np.diff(city, prepend=-1)), SAY / (SAY + expected)
    made, due = (np.add.reduceat(say * each, firsts) + USUAL_LEVEL for each in (observed, expected))
    return (made / due)[city]


def steady_counts(
    observed: np.ndarray, due: np.ndarray, city: np.ndarray, spread: float, days: np.ndarray
) -> Counts:
    """Find each hotel's appeal over the whole log, and the choices expected at that appeal.

    Args:
        observed: Choices, shape (hotels, periods).
        due: Those that a hotel without appeal would have had from the same showings.
        city: Each hotel's, as numbers in order from zero.
    """
    appeal, level = _steady(observed.sum(axis=1), due.sum(axis=1), city, spread)
    expected = due * np.exp(appeal + level)[:, None]
    expected *= _period_levels(observed, expected, city)
    return Counts(observed, expected, appeal, spread, days)


def follow(counts: Counts, usual_jumps: float, *, looks_back: bool = True) -> Tracked:
    """Follow each hotel's appeal through the periods, at the rates that the counts show."""
    return track(counts, learn_rates(counts, usual_jumps), looks_back=looks_back)
