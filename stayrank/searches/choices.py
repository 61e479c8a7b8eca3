"""A choice model with the hotels that it knows, and the utility of any hotel in any search."""

import json
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from stayrank.markets import HOTEL
from stayrank.model.premiums import PREMIUM
from stayrank.model.terms import known_values
from stayrank.model.travellers import purpose_name
from stayrank.searches.model import ChoiceModel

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

    @property
    def searches_by_city(self) -> pd.Series:
        """How many searches with a click each city has."""
        return self.days.groupby("city")["searches"].sum()

    def attention(self, positions: np.ndarray) -> np.ndarray:
        """Give log attention, which is zero at position 1."""
        return self.model.attention(positions)

    def _tastes(self, rows: pd.DataFrame) -> np.ndarray:
        """Each row's price coefficient and weights, as `ChoiceModel.tastes` gives them."""
        model = self.model
        tastes = np.tile(np.r_[model.price_coefficient, model.weights], (len(rows), 1))
        if "purpose" in rows and model.segments:
            purposes = rows["purpose"].astype("category").map(purpose_name, na_action="ignore")
            for segment in model.segments:
                tastes[(purposes == segment.name).to_numpy()] += segment.differences
        return model.on_trips(tastes, rows)

    def _describe(self, rows: pd.DataFrame, place: np.ndarray) -> pd.DataFrame:
        """What the rows say of their hotels, and beyond that what is stored."""
        stored = self.characteristics.reindex(place).set_axis(rows.index)
        names = {term.column for term in self.model.terms} - {PREMIUM}
        sent = {name: known_values(rows, name) for name in names & {*rows}}
        return stored.assign(
            **{n: v.fillna(stored[n]) if n in stored else v for n, v in sent.items()}
        )

    def _levels(self, rows: pd.DataFrame, x: np.ndarray, usual: np.ndarray) -> np.ndarray:
        """Each row's city's price level. A new city's is its search's, by usual prices if any."""
        model, search = self.model, pd.factorize(rows["search_id"])[0]
        level = pd.Series(rows["city"].astype("str").map(model.price_levels).to_numpy(float))
        for prices in (usual, rows["price"].to_numpy(float) * model.markup):
            level = level.fillna(
                pd.Series(model.dearness(x, prices)).groupby(search).transform("mean")
            )
        return level.to_numpy()

    def utilities(self, rows: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        """Give each row's utility, with position left out, and its price coefficient.

        Args:
            rows: Whole searches, in the columns of `searches`. Outcomes and positions are not read.
        """
        model, known = self.model, pd.MultiIndex.from_frame(self.hotels[HOTEL])
        place = known.get_indexer(pd.MultiIndex.from_frame(rows[HOTEL].astype("str")))
        facts, prices = self._describe(rows, place), rows["price"].to_numpy(float)
        usual, stored = (
            known_values(*at).to_numpy(float) for at in ((rows, "usual_price"), (facts, PREMIUM))
        )
        x = model.described(facts)
        level = self._levels(rows, x, usual)

        utility, slope = np.r_[self.hotels["appeal"], 0][place], np.empty(len(rows))
        for start in range(0, len(rows), AT_ONCE):
            at = slice(start, start + AT_ONCE)
            tastes = self._tastes(rows.iloc[at])
            premium = model.premiums(x[at], prices[at], usual[at], stored[at], level[at], tastes)
            columns = np.column_stack([np.log(prices[at]), x[at], premium])
            utility[at] += (columns * tastes).sum(axis=1)
            slope[at] = tastes[:, 0]
        return utility, slope

    def score(self, rows: pd.DataFrame) -> np.ndarray:
        """Give each row's utility, with position left out."""
        return self.utilities(rows)[0]
