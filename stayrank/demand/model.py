"""A fitted demand model, as data."""
# ruff: noqa: RUF012  (pydantic copies defaults)

import numpy as np
import pandas as pd
from pydantic import BaseModel

from stayrank.model.prices import PriceScale, scale_prices
from stayrank.model.tastes import Purpose, Tastes


class Trial(BaseModel, frozen=True):
    """One kind of model, fitted on the earlier weeks and scored on the later ones."""

    kind: str
    values: dict[str, float] = {}
    scores: dict[str, float] = {}
    note: str = ""


class DemandModel(Tastes, frozen=True):
    """The `Tastes` that bookings show, with how they vary and how they were fitted.

    Attributes:
        rho: Correlation of tastes within a category: 1 − λ.
        price_spread: Standard deviation of the logarithm of price sensitivity.
        spreads: Standard deviations of the weights that vary among travellers, by term.
        optimum: The estimated parameters before purposes are told apart, where a refit starts.
        overidentification: Hansen's J, its degrees of freedom and its p-value.
        are_purposes_stated: Whether `segments` come from bookings, or only from cities' mixes.
        dissent: The cities that the fit left out, each with its own price weight and the others'.
    """

    category: str = "stars"
    rho: float = 0.0
    price_spread: float = 0.0
    spreads: dict[str, float] = {}
    draws: int = 512
    taste_errors: dict[str, float] = {}
    optimum: dict[str, float] = {}
    overidentification: tuple[float, int, float] | None = None
    trials: list[Trial] = []
    are_purposes_stated: bool = True
    dissent: dict[str, tuple[float, float]] = {}

    @property
    def mixed_segments(self) -> list[Purpose]:
        """The purposes whose choices add up to the predicted shares."""
        return self.segments if self.are_purposes_stated else []

    def in_city(self, city: str, usual_prices: np.ndarray | pd.Series) -> "DemandModel":
        """The model for one city's hotels. One that it has not seen takes their median price."""
        if self.price_form != "scaled" or [*self.typical_prices] == [city]:
            return self
        typical = self.typical_prices.get(city) or float(np.median(usual_prices))
        return self.model_copy(update={"typical_prices": {city: typical}})

    def priced(self, prices: np.ndarray) -> np.ndarray:
        """What the price coefficient multiplies, for the prices of one city."""
        (typical,) = self.typical_prices.values() if self.price_form == "scaled" else [np.nan]
        return PriceScale(self.price_form, typical).priced(prices)

    def relative_prices(
        self, prices: np.ndarray, hotels: pd.DataFrame
    ) -> tuple[np.ndarray, np.ndarray]:
        """Apply `scale_prices` to hotels of any cities, so that no change of currency moves them.

        A city that the model has not seen takes the median of these prices. A linear model
        takes prices as they are.
        """
        if self.price_form == "linear":
            return prices, prices
        codes, cities = pd.factorize(np.broadcast_to(hotels.get("city", ""), len(prices)))
        typical = [
            self.typical_prices.get(city) or np.median(prices[codes == code])
            for code, city in enumerate(cities)
        ]
        return scale_prices(prices / np.array(typical)[codes], self.band)

    def _spreads(self) -> list[tuple[str, float, float | None]]:
        spreads = {"rho": self.rho * (self.kind != "pure"), "price spread": self.price_spread}
        spreads |= {f"{name} spread": spread for name, spread in self.spreads.items()}
        own = [(name, size, self.taste_errors.get(name)) for name, size in spreads.items() if size]
        return own + super()._spreads()

    def comparison(self) -> pd.DataFrame:
        """Rows of the `model_comparison` table."""
        return pd.DataFrame(
            {"kind": t.kind, "is_chosen": t.kind == self.kind, **t.scores, "note": t.note}
            for t in self.trials
        )
