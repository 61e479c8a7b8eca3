"""The compiled loop that chooses each offer's reasons. Importing it takes about a second."""

import numpy as np
from numba import njit

MOST = 3
LEAST_UTILITY = 0.02  # a smaller merit is not worth a traveller's attention
LEAST_PERCENT = 3
PRICE_PHRASES = (
    *(f"{percent}% cheaper than the typical offer" for percent in range(101)),
    *(f"{percent}% below its usual price" for percent in range(101)),
    "Ranked by its price and features",
    "At about its usual price",
)
_BELOW_USUAL, _NEUTRAL, _FIRST_OWN = 101, 202, len(PRICE_PHRASES)  # where those phrases start


# Compiled on import and not kept on disk, since a service often has nowhere to write.
@njit("(f8[:,::1], b1[:,::1], f8[::1], i8[::1], f8[:,::1], f8[:,::1], f8[::1], f8[::1], f8)")
def choose_reasons(
    x: np.ndarray,
    known: np.ndarray,
    weights: np.ndarray,
    terms: np.ndarray,
    rules: np.ndarray,
    others: np.ndarray,
    prices: np.ndarray,
    usual_prices: np.ndarray,
    typical_price: float,
) -> np.ndarray:
    """Give `Stated.codes`: a good price first, then what adds most to each offer's utility.

    An offer with nothing in its favour gets one neutral statement about its price.

    Args:
        terms: The place in `x` of each term that has a phrase.
        rules: For each, whether more (1) or less (−1) earns it, from what level, and its mean.
        others: For each further phrase, the utility that it adds to each offer.
    """
    codes, merits = np.empty((MOST, len(prices)), np.int64), np.empty(len(terms) + len(others))
    for offer in range(len(prices)):
        for k in range(len(terms)):
            term, sign, level, mean = terms[k], rules[k, 0], rules[k, 1], rules[k, 2]
            is_true = known[offer, term] & ((x[offer, term] - level) * sign > 0)
            merits[k] = (x[offer, term] - mean) * sign * max(weights[term] * sign, 0.0) * is_true
        for k in range(len(others)):
            merits[len(terms) + k] = others[k, offer]

        ratio = prices[offer] / usual_prices[offer]
        cheaper = int(max(100.000001 - 100 * prices[offer] / typical_price, 0))
        below = int(100.000001 - 100 * ratio) if ratio < 1 else 0
        first = 0
        if max(cheaper, below) >= LEAST_PERCENT:
            first = 1
            codes[0, offer] = _BELOW_USUAL + below if below >= cheaper else cheaper
        for place in range(first, MOST):
            best, most = -1, LEAST_UTILITY
            for k in range(len(merits)):
                if merits[k] > most:
                    best, most = k, merits[k]
            codes[place, offer] = -1
            if best >= 0:
                codes[place, offer], merits[best] = _FIRST_OWN + best, 0
        if codes[0, offer] < 0:
            codes[0, offer] = _NEUTRAL + (ratio <= 1 + LEAST_PERCENT / 100)
    return codes
