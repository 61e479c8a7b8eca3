"""How bookings move between the hotels of one market."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from stayrank.demand.estimation import family
from stayrank.demand.estimation.sample import Sample
from stayrank.demand.model import DemandModel
from stayrank.demand.solver.system import System
from stayrank.model.terms import matrix

RIVALS = 10
NO_HOTEL, NO_CLASS = "no listed hotel", "unknown"


@dataclass(frozen=True)
class FittedMarket:
    """One city-week, with the hotels' `price` and their `quality` δ, which leaves price out."""

    model: DemandModel
    hotels: pd.DataFrame
    quality: np.ndarray

    @classmethod
    def of(cls, model: DemandModel, sample: Sample, rows: np.ndarray) -> "FittedMarket":
        """Take some rows of a sample, with the shares that the model was fitted on."""
        prices = sample.prices[rows]
        hotels = sample.panel.hotels.iloc[rows].assign(price=prices).reset_index(drop=True)
        system = family.arrange(model, hotels, prices)
        return cls(model, hotels, family.invert(model, system, sample.shares[rows]).delta)

    def _system(self, hotels: pd.DataFrame) -> System:
        return family.arrange(self.model, hotels, hotels["price"].to_numpy(), nests=self.hotels)

    @cached_property
    def shares(self) -> np.ndarray:
        return self.shares_if(self.hotels)

    @cached_property
    def responses(self) -> np.ndarray:
        """∂share_j/∂log price_l, shape (J, J)."""
        found = self._system(self.hotels).responses(family.preferences(self.model), self.quality, 0)
        return found * self.model.relative_prices(self.hotels["price"].to_numpy(), self.hotels)[1]

    def shares_if(self, changed: pd.DataFrame, extra: np.ndarray | float = 0) -> np.ndarray:
        """Predict the shares of these hotels at δ + Δx·β + extra: what is unobserved stays."""
        terms = self.model.terms
        weights = np.where([term.form == "unknown" for term in terms], 0, self.model.weights)
        gain = (matrix(terms, changed) - matrix(terms, self.hotels)) @ weights + extra
        return self._system(changed).predict(family.preferences(self.model), self.quality + gain)[0]

    def elasticities(self) -> pd.DataFrame:
        """List (∂s_j/∂p_l)·p_l/s_j for each hotel l, on itself and the rivals it most moves."""
        responses, ids = self.responses, self.hotels["hotel_id"].to_numpy()
        own = np.diag(responses)
        closeness = np.where(np.eye(len(ids)), np.inf, responses)
        moved = np.argsort(-closeness, axis=0, kind="stable")[: RIVALS + 1]
        mover = np.broadcast_to(np.arange(len(ids)), moved.shape).ravel()
        moved = moved.ravel()
        change = responses[moved, mover]
        return pd.DataFrame(
            {
                "hotel_id": ids[mover],
                "affected_hotel_id": ids[moved],
                "elasticity": change / self.shares[moved],
                "diversion": np.where(moved == mover, np.nan, change / (1e-300 - own[mover])),
            }
        )

    def between_classes(self) -> pd.DataFrame:
        """Sum what follows when all hotels of a class raise their prices in proportion."""
        stars = self.hotels["stars"].round()
        labels = [NO_CLASS if np.isnan(value) else f"{value:g}" for value in stars]
        codes, classes = pd.factorize(np.array(labels), sort=True)
        member = np.eye(len(classes))[codes]
        change = member.T @ self.responses @ member
        lost = 1e-300 - np.diag(change)
        change = np.vstack([change, -change.sum(axis=0)])
        totals = np.r_[self.shares @ member, 1 - self.shares.sum()]
        diversion = np.where(np.eye(*change.shape), np.nan, change / lost)
        return pd.DataFrame(
            {
                "hotel_class": np.tile(classes, len(totals)),
                "affected_class": np.repeat([*classes, NO_HOTEL], len(classes)),
                "elasticity": (change / totals[:, None]).ravel(),
                "diversion": diversion.ravel(),
            }
        )
