"""A choice model with the hotels that it knows."""

import json
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from stayrank.searches.model import ChoiceModel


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

    def of_cities(self, cities: Collection[str]) -> "Choices":
        """Keep only some cities' hotels and days."""
        hotels, days = (rows[rows["city"].isin(cities)] for rows in (self.hotels, self.days))
        return Choices(self.model, hotels.reset_index(drop=True), days)

    def attention(self, positions: np.ndarray) -> np.ndarray:
        """Give log attention, which is zero at position 1."""
        return self.model.attention(positions)
