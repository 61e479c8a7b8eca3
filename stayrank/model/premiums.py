"""A hotel's price premium: how far its usual log price lies above what its terms predict.

In a model of searches it is the last term. It is a sign of quality that no column shows, so
holding it fixed leaves price its own effect. A known hotel's is stored, and no request moves it.
"""

from dataclasses import dataclass, replace

import numpy as np

from stayrank.model.city import CityModel
from stayrank.model.history import MAX_GAP, Recollection, price_gaps
from stayrank.model.offers import Offers
from stayrank.model.tastes import Tastes

PREMIUM = "price_premium"
MAX_PREMIUM = 1.5
_LEAST_NET = 0.1  # of the price weight, what counts even where price is all that shows quality
_USUAL_GAP = 0.45  # from the prices that a visitor clicked; an unknown hotel counts as no nearer
_FAR = 1_000.0  # in log price, beyond every bend


def held(values: np.ndarray, limit: float = MAX_PREMIUM) -> np.ndarray:
    """Hold values within a limit of zero."""
    return np.minimum(np.maximum(values, -limit), limit)


def dearness(tastes: Tastes, described: np.ndarray, prices: np.ndarray) -> np.ndarray:
    """Take from log prices what the terms before the premium explain."""
    return np.log(prices) - described @ tastes.price_weights


@dataclass(frozen=True)
class Guess:
    """What is inferred of unknown hotels from their prices on offer, and so moves with them.

    The hotel's usual price is taken to be the stated one, as far as `reach` from the one on offer.
    Methods take log prices of shape (..., offers).

    Attributes:
        expected: The log price at which each offer has no premium.
        stated: Its stated usual log price, or NaN.
        limit: The largest premium that counts.
        premium_weights: The utility of a unit of premium. Zero for an offer that needs no guess.
        liked: The range of log prices that the visitor has clicked.
        gap_weights: The utility of a unit of log price below `liked`, and above, for each offer.
    """

    expected: np.ndarray
    stated: np.ndarray
    reach: float
    limit: float
    premium_weights: np.ndarray
    liked: tuple[float, float]
    gap_weights: np.ndarray

    def premiums(self, log_prices: np.ndarray) -> np.ndarray:
        claim = np.nan_to_num(held(self.stated - log_prices, self.reach))
        return held(log_prices + claim - self.expected, self.limit)

    def gap_utility(self, log_prices: np.ndarray) -> np.ndarray:
        gaps, (below, above) = price_gaps(log_prices, *self.liked), self.gap_weights
        return below * np.maximum(-gaps - _USUAL_GAP, 0) + above * np.maximum(gaps, _USUAL_GAP)

    def fair_log_prices(
        self, log_prices: np.ndarray, advantage: np.ndarray, slope: float
    ) -> np.ndarray:
        """Find the log prices at which these advantages would be gone.

        Utility falls with log price along straight lines, so it is interpolated between its bends.
        """

        def utility(at: np.ndarray) -> np.ndarray:
            return slope * at + self.premium_weights * self.premiums(at) + self.gap_utility(at)

        claims, stated = (-self.reach, 0, self.reach), np.nan_to_num(self.stated)
        bends = [self.expected + end + by for end in (-self.limit, self.limit) for by in claims]
        bends += [stated - self.reach, stated + self.reach, log_prices]
        for gap in (_USUAL_GAP, MAX_GAP, _FAR):
            bends += [
                np.full_like(stated, self.liked[0] - gap),
                np.full_like(stated, self.liked[1] + gap),
            ]
        points = np.sort(bends, axis=0)
        heights, target = utility(points), utility(log_prices) - advantage
        with np.errstate(divide="ignore", invalid="ignore"):
            crossed = (target[..., None, :] - heights[:-1]) / np.diff(heights, axis=0)
        return points[0] + (np.nan_to_num(crossed).clip(0, 1) * np.diff(points, axis=0)).sum(-2)


def with_premiums(
    model: CityModel, offers: Offers, weights: np.ndarray, recalled: Recollection | None = None
) -> tuple[Offers, Guess | None]:
    """Guess the premiums of the offers whose hotels have none stored.

    A guess counts only so far that a higher price still counts against the hotel. A new city takes
    its level of prices from the offers, and sets no limit, so that the level cancels among them.
    """
    tastes = model.tastes
    if not tastes.terms or tastes.terms[-1].column != PREMIUM:
        return offers, None
    is_guessed = ~offers.known[:, -1]
    is_open = recalled.is_open if recalled else np.zeros(len(offers), bool)
    if not np.count_nonzero(is_guessed | is_open):
        return offers, None
    log_prices, explained = np.log(offers.prices), offers.x[:, :-1] @ tastes.price_weights
    level, limit = model.price_level, MAX_PREMIUM
    if np.isnan(level):
        level, limit = (log_prices - explained).mean(), _FAR / 10

    room = (1 - _LEAST_NET) * -weights[0]
    trust = min(1.0, room / max(weights[-1], 1e-9))
    premium_weights = trust * weights[-1] * is_guessed
    above = is_open * (recalled.gap_weight if recalled else 0.0)
    below = np.maximum(above, np.maximum(premium_weights, 0) - room)
    guess = Guess(
        expected=explained + level,
        stated=np.log(offers.stated_usual / tastes.markup),
        reach=tastes.stated_reach if weights[-1] > 0 else 0.0,
        limit=limit,
        premium_weights=premium_weights,
        liked=recalled.liked if recalled else (0.0, 0.0),
        gap_weights=np.array([below, above]),
    )
    x = offers.x.copy()
    np.copyto(x[:, -1], trust * guess.premiums(log_prices), where=is_guessed)
    return replace(offers, x=x), guess
