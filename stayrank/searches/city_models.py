"""From what a fit to searches learned, to a `CityModel` for each of its cities."""

from datetime import date
from functools import cache

import numpy as np
import pandas as pd

from stayrank.markets import HOTEL
from stayrank.model.city import HOTEL_COLUMNS, CityModel, Hotels
from stayrank.model.frames import score_frame
from stayrank.model.terms import as_array
from stayrank.schemas.city_models import FOR_SALE, FORMER, UNAVAILABLE
from stayrank.schemas.rankings import FOREVER, STAY_RATES
from stayrank.schemas.searches import SEARCH_HOTELS
from stayrank.searches.choices import Choices
from stayrank.weeks import monday_of, week_of

GONE_SEARCHES, GONE_DAYS = 200, 28  # a hotel that both have passed without showing has left


def _have_left(hotels: pd.DataFrame, days: pd.DataFrame, as_of: date) -> np.ndarray:
    """Tell which hotels the site has stopped showing."""
    newest_first = days.sort_values("date", ascending=False)
    is_enough = newest_first.groupby("city")["searches"].cumsum() >= GONE_SEARCHES
    since = newest_first[is_enough].groupby("city")["date"].max()
    since = since.clip(upper=pd.Timestamp(as_of) - pd.Timedelta(days=GONE_DAYS))
    return hotels["last_shown"].to_numpy() < since.reindex(hotels["city"]).to_numpy()


def _week_rates(hotels: pd.DataFrame, rates: pd.DataFrame, week: str) -> tuple[np.ndarray, ...]:
    """Give each hotel's mean rate in a week, whether it has closed, and whether it is full."""
    start = (rates["check_in"] - pd.Timestamp(monday_of(week))).dt.days
    nights = ((start + rates["nights"]).clip(upper=7) - start.clip(lower=0)).clip(lower=0)
    priced = nights * rates["price"].notna()
    sums = rates[HOTEL].assign(
        cost=priced * rates["price"].fillna(0),
        priced=priced,
        unpriced=nights - priced,
        closed=(rates["nights"] == FOREVER) & (start <= 0),
    )
    sums = sums.groupby(HOTEL).sum().reindex(pd.MultiIndex.from_frame(hotels[HOTEL]), fill_value=0)
    rate = (sums["cost"] / sums["priced"].where(sums["priced"] > 0)).to_numpy(float)
    return rate, sums["closed"].to_numpy() > 0, sums["unpriced"].to_numpy() >= 7


class SearchedCities:
    """Makes the model of any city that searches showed, however few.

    Attributes:
        searches: By city, how many had a click.
    """

    def __init__(self, choices: Choices, as_of: date, rates: pd.DataFrame | None = None) -> None:
        """`rates` are `stay_rates`. A hotel without one is priced as it was lately shown."""
        self.tastes, self.as_of = choices.model, as_of
        self._hotels = hotels = SEARCH_HOTELS.cast(
            choices.hotels.reindex(columns=SEARCH_HOTELS.names)
        )
        self._rates = STAY_RATES.empty() if rates is None else rates
        self._rows = hotels.groupby("city").indices
        counts = choices.searches_by_city.to_dict()
        self.searches: dict[str, int] = {str(city): counts.get(city, 0) for city in self._rows}
        self._facts = {str(n): as_array(column) for n, column in choices.characteristics.items()}
        self._currencies = as_array(hotels["currency"])
        self._has_left = _have_left(hotels, choices.days, as_of)
        self._in_week = cache(self._all_hotels)

    def _all_hotels(self, week: str) -> Hotels:
        hotels = self._hotels
        rate, is_closed, is_full = _week_rates(hotels, self._rates, week)
        recent = hotels["recent_price"].to_numpy()
        error = np.hypot(hotels["quality_error"], self.tastes.page_doubt)
        absences = [is_closed | self._has_left, is_full]
        return Hotels.of(
            hotels.assign(
                status=np.select(absences, [FORMER, UNAVAILABLE], FOR_SALE),
                price=np.where(np.isnan(rate), recent, rate),
                price_source=np.where(np.isnan(rate), "recent", "rate"),
                usual_price=recent,
                error_below=error,
                error_above=error,
            )
        )

    def model(self, city: str, week: str | None = None) -> CityModel:
        """Make a city's model for a week, by default the as-of date's. The city may be new."""
        tastes, week = self.tastes, week or week_of(self.as_of)
        if city not in self._rows:
            return CityModel.of_new_city(tastes, city, self.as_of)
        rows, every = self._rows[city], self._in_week(week)
        facts = {name: values[rows] for name, values in self._facts.items()}
        hotels = Hotels(
            **{name: getattr(every, name)[rows] for name in HOTEL_COLUMNS},
            characteristics={name: own for name, own in facts.items() if pd.notna(own).any()},
        )
        return CityModel(
            tastes,
            city,
            week,
            self.as_of,
            "searches",
            hotels,
            currency=self._currencies[rows[0]],
            typical_price=tastes.typical_prices.get(city, np.nan),
            price_level=tastes.price_levels.get(city, np.nan),
            searches=self.searches[city],
        )

    def score(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Score whole searches, in the columns of `searches`; see `score_frame`."""
        searches = rows.groupby(["search_id", "city"], sort=False, observed=True).ngroup()
        model = cache(self.model)
        return score_frame(rows, searches.to_numpy(), lambda city, _: model(city))
