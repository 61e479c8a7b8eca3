"""What a market's shares reveal under a demand model, and how firmly.

Every derivative is numerical, so that it holds for each model of the family.
"""

import numpy as np
import pandas as pd

from stayrank.demand.estimation import family
from stayrank.demand.model import DemandModel

STEP = 0.05


class RevealedUtility:
    """The `utility` of one market's hotels at `hotels["price"]`, given their shares."""

    def __init__(self, hotels: pd.DataFrame, model: DemandModel, shares: np.ndarray) -> None:
        self._hotels, self._model, self._shares = hotels, model, shares
        self._system = family.arrange(model, hotels, hotels["price"].to_numpy(float))
        self.utility = self._reveal(model, shares)

    def _reveal(self, model: DemandModel, shares: np.ndarray) -> np.ndarray:
        return family.mean_utility(model, self._hotels, shares, self._system)

    def scale(self) -> float:
        """Utility per unit of log share: 1 in a logit, less where hotels are close substitutes."""
        shares = self._shares
        nudge = STEP * (np.log(shares) - np.log(shares).mean())
        if nudge.std() < 1e-9:
            return 1.0
        nudged = shares * np.exp(nudge)
        moved = self._reveal(self._model, nudged * shares.sum() / nudged.sum())
        return max(float((moved - self.utility) @ nudge / (nudge @ nudge)), 0.01)

    def guests_price_coefficient(self) -> np.ndarray:
        """The mean price coefficient of each hotel's guests: a dear one's mind price less."""
        prices, slope = self._hotels["price"].to_numpy(), self._model.price_coefficient
        if not self._model.price_spread and not self._model.mixed_segments:
            return np.full(len(prices), slope)
        # Each price rises by as much in the model's form, so that no guest changes hotel.
        by_log = self._model.relative_prices(prices, self._hotels)[1]
        raised = prices * (1 + STEP * np.median(by_log) / by_log)
        moved = family.mean_utility(self._model, self._hotels.assign(price=raised), self._shares)
        rise = self._model.priced(raised) - self._model.priced(prices)
        return slope - (moved - self.utility) / rise

    def taste_variance(self) -> np.ndarray:
        """Each utility's variance from errors in the spread of tastes: Σ_θ (∂u/∂θ · error_θ)²."""
        model, variance = self._model, np.zeros(len(self.utility))
        for name, error in model.taste_errors.items():
            (value,) = family.values_of(model, [name])
            shifts = {name: -error if name == family.RHO else 2 * value**0.5 * error}
            if name == family.SPREAD:  # the data fixes guests' sensitivity, so these err together
                shifts[family.PRICE] = -(model.covariance[0][0] ** 0.5)
            values = family.values_of(model, [*shifts]) + STEP * np.array([*shifts.values()])
            values[0] = max(values[0], 0)
            other = family.with_values(model, [*shifts], values)
            change = (self._reveal(other, self._shares) - self.utility) / STEP
            variance += (change - np.median(change)) ** 2
        return variance
