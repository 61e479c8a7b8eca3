"""A choice model with the hotels that it knows, and the utility of any hotel in any search."""

import json
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from stayrank.demand.tastes import purpose_name
from stayrank.demand.terms import known_values, matrix
from stayrank.markets import HOTEL
from stayrank.searches.model import LEAST_SENSITIVITY, PREMIUM, ChoiceModel

AT_ONCE = 200_000


@dataclass(frozen=True)
class Choices:
    """What a fit learned: the `model`, and rows of `search_hotels` and `search_days`."""

    model: ChoiceModel
    hotels: pd.DataFrame
    days: pd.DataFrame

    @cached_property
    def characteristics(self) -> pd.DataFrame:
        """Each hotel's latest characteristics."""
        rows = json.loads(f"[{','.join(self.hotels['characteristics'].tolist())}]")
        return pd.DataFrame(rows, index=self.hotels.index)

    def attention(self, positions: np.ndarray) -> np.ndarray:
        """Give log attention, which is zero at position 1."""
        return self.model.attention(positions)

    def _tastes(self, rows: pd.DataFrame) -> np.ndarray:
        """Each row's price coefficient and weights, as `ChoiceModel.tastes` gives them."""
        model = self.model
        tastes = np.tile(np.r_[model.price_coefficient, model.weights], (len(rows), 1))
        tastes += model.trip_differences(rows)[0]
        if "purpose" in rows and model.segments:
            purposes = rows["purpose"].astype("category").map(purpose_name, na_action="ignore")
            for segment in model.segments:
                tastes[(purposes == segment.name).to_numpy()] += segment.differences
        tastes[:, 0] = tastes[:, 0].clip(max=LEAST_SENSITIVITY * model.price_coefficient)
        return tastes

    def _describe(self, rows: pd.DataFrame, place: np.ndarray) -> pd.DataFrame:
        """What the rows say of their hotels, and beyond that what is stored."""
        stored = self.characteristics.reindex(place).set_axis(rows.index)
        names = {term.column for term in self.model.terms} - {PREMIUM}
        sent = {name: known_values(rows, name) for name in names & {*rows}}
        return stored.assign(**{n: v.fillna(stored[n]) if n in stored else v for n, v in sent.items()})

    def utilities(self, rows: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        """Give each row's utility, with position left out, and its price coefficient.

        Args:
            rows: Whole searches, in the columns of `searches`. Outcomes and positions are not read.
        """
        model, known = self.model, pd.MultiIndex.from_frame(self.hotels[HOTEL])
        place = known.get_indexer(pd.MultiIndex.from_frame(rows[HOTEL].astype("str")))
        facts, prices = self._describe(rows, place), rows["price"].to_numpy(float)
        usual = known_values(rows, "usual_price").to_numpy(float)
        level = rows["city"].astype("str").map(self.hotels.groupby("city")["price_level"].first())
        premium = model.premiums(facts, prices, usual, level.to_numpy(float), rows["search_id"])

        utility, slope = np.r_[self.hotels["appeal"], 0][place], np.empty(len(rows))
        for start in range(0, len(rows), AT_ONCE):
            at = slice(start, start + AT_ONCE)
            tastes, x = self._tastes(rows.iloc[at]), matrix(model.terms[:-1], facts.iloc[at])
            slope[at], weight = tastes[:, 0], tastes[:, -1]
            trust = np.where(premium.is_guess[at], model.premium_trust(slope[at], weight), 1)
            utility[at] += slope[at] * np.log(prices[at]) + (x * tastes[:, 1:-1]).sum(axis=1)
            utility[at] += weight * trust * premium.values[at]
        return utility, slope

    def score(self, rows: pd.DataFrame) -> np.ndarray:
        """Give each row's utility, with position left out."""
        return self.utilities(rows)[0]
