"""A hotel's price premium: how far its usual log price lies above what its terms predict.

In a model of searches it is the last term. It is a sign of quality that no column shows, so
holding it fixed leaves price its own effect.
"""

from dataclasses import dataclass, replace

import numpy as np

from stayrank.model.city import CityModel
from stayrank.model.offers import Offers
from stayrank.model.tastes import Tastes

PREMIUM = "price_premium"
MAX_PREMIUM = 1.5
_LEAST_NET = 0.1  # of the price weight, what counts even where price is all that shows quality


def held(premiums: np.ndarray) -> np.ndarray:
    """Hold premiums within `MAX_PREMIUM` of zero."""
    return np.minimum(np.maximum(premiums, -MAX_PREMIUM), MAX_PREMIUM)


def dearness(tastes: Tastes, described: np.ndarray, prices: np.ndarray) -> np.ndarray:
    """Take from log prices what the terms before the premium explain."""
    return np.log(prices) - described @ tastes.price_weights


@dataclass(frozen=True)
class Guess:
    """Premiums that were guessed from the prices on offer, and so move with them.

    Attributes:
        premiums: Before they are `held`.
        weights: The utility of a unit of each. Zero for an offer whose premium is no guess.
    """

    premiums: np.ndarray
    weights: np.ndarray

    def gain(self, advantage: np.ndarray, slope: float) -> np.ndarray:
        """Give the utility that the guess adds as a price rises until the advantage is gone.

        Utility moves with the premium s as slope·s + weight·held(s), which always falls.
        """
        target = slope * self.premiums + self.weights * held(self.premiums) - advantage
        return self.weights * (held(target / (slope + self.weights)) - held(self.premiums))


def with_premiums(
    model: CityModel, offers: Offers, weights: np.ndarray
) -> tuple[Offers, Guess | None]:
    """Find offers' premiums: from the usual prices sent, else as stored, else guessed.

    A guess takes the price on offer for the usual one, but only so far that a higher price still
    counts against the hotel. A new city takes its level of prices from the offers.
    """
    tastes, is_sent = model.tastes, ~np.isnan(offers.stated_usual)
    if not tastes.terms or tastes.terms[-1].column != PREMIUM:
        return offers, None
    is_guessed = ~(is_sent | offers.known[:, -1])
    if not np.count_nonzero(is_sent | is_guessed):
        return offers, None
    usual = np.where(is_sent, offers.stated_usual, offers.prices * tastes.markup)
    found, level = dearness(tastes, offers.x[:, :-1], usual), model.price_level
    if np.isnan(level):
        level = found[is_sent].mean() if is_sent.any() else found.mean()
    found -= level
    trust = min(1.0, (1 - _LEAST_NET) * -weights[0] / max(weights[-1], 1e-9))
    x = offers.x.copy()
    np.copyto(x[:, -1], held(found), where=is_sent)
    np.copyto(x[:, -1], trust * held(found), where=is_guessed)
    return replace(offers, x=x), Guess(found, trust * weights[-1] * is_guessed)
