"""Shares that are never zero, and that do not bias the response to price."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from stayrank.demand.panel import Panel
from stayrank.demand.regression.counts import expected_counts, prior_strength
from stayrank.demand.regression.linear import absorb, group_means, group_sums

PADDING = 0.25  # bookings
LEAST_RATE = 0.01  # of its market's mean, that a hotel's characteristics may predict


@dataclass(frozen=True)
class Shrunken:
    """Shares, and the sampling noise that shrinking hid.

    Tests and standard errors must add `hidden_noise` back to the log shares.
    """

    shares: np.ndarray
    hidden_noise: np.ndarray


def pad_shares(panel: Panel) -> np.ndarray:
    """Add a fraction of a booking to every hotel-week, and return the shares.

    Where hotels have no shock of their own, a small share is a power of utility and not its
    exponential. A zero is then no outlier, and a log-linear prior would bend the estimates.
    """
    markets, market = panel.markets, panel.codes("market")
    nights = markets["room_nights"].to_numpy(float)
    padded = (nights + PADDING * nights.sum() / markets["bookings"].sum()) / panel.exposure
    total = group_sums(markets["share"].to_numpy(), market)
    return padded * (total / group_sums(padded, market))[market]


def shrink_shares(panel: Panel, characteristics: np.ndarray, predictors: np.ndarray) -> Shrunken:
    """Pull each hotel-week's sales toward what its hotel, market, price and instruments predict.

    The share is exp E[log rate | sales]. As the prior knows price and the instruments,
    the (n, k) `predictors`, the error of that logarithm is uncorrelated with them.
    The rate is for a whole week on offer, so nights that were closed are no lack of demand.
    """
    markets = panel.markets
    hotel, market = panel.codes("hotel"), panel.codes("market")
    nights = markets["room_nights"].to_numpy(float)
    counts = nights * markets["bookings"].sum() / nights.sum()  # a stay's nights are one choice

    exposure = panel.exposure
    mean = expected_counts(counts, exposure, characteristics, market, ridge=1)
    # A kind of hotel that never sold would otherwise get a weight near minus infinity.
    mean = exposure * np.maximum(mean, LEAST_RATE * group_means(counts, market))
    sold, due = group_sums(counts, hotel), group_sums(mean, hotel)
    strength = prior_strength(sold, due)
    mean = mean * ((sold + strength) / (due + strength))[hotel]
    mean = mean * expected_counts(counts, mean, absorb(predictors, [hotel, market]), market)

    # The hotel's own level was fitted to these weeks, which narrows their spread around it.
    strength = prior_strength(counts, mean) * max(1 - len(sold) / len(counts), 0.5)
    rate = mean / exposure * np.exp(special.digamma(strength + counts)) / (strength + mean)
    total = group_sums(markets["share"].to_numpy(), market)
    shares = rate * (total / group_sums(rate, market))[market]
    reliability = np.mean(mean / (mean + strength))
    surprise = (counts - mean) / (mean + strength)
    return Shrunken(np.maximum(shares, 1e-12), surprise * (1 / reliability - 1))
