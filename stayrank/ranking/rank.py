"""From a demand model and what was known at a date, to each market's ranking."""

import json
import math
from collections.abc import Container, Sequence
from functools import cache, partial

import numpy as np
import pandas as pd

from stayrank.demand.model import DemandModel
from stayrank.demand.terms import matrix
from stayrank.markets import HOTEL, characteristic_groups
from stayrank.markets.prices import typical_of_class
from stayrank.ranking.affinity import purpose_affinities
from stayrank.ranking.cities import City
from stayrank.ranking.forecast import Forecast, Weighting
from stayrank.ranking.revealed import RevealedUtility
from stayrank.ranking.scores import Offers, score_offers
from stayrank.schemas.rankings import RANKINGS
from stayrank.weeks import monday_of, week_of

MAX_LABELS, MAX_LABEL_LENGTH = 100, 60  # beyond these a column is free text
FACTS = (*HOTEL, "name", "stars", "latitude", "longitude")


def _characteristics(hotels: pd.DataFrame, model: DemandModel) -> list[str]:
    """Each hotel's numbers and labels as JSON, for filters, personal rankings and explanations."""

    def is_fact(column: pd.Series) -> bool:
        if column.dtype == "str":
            return column.nunique() <= MAX_LABELS and column.str.len().max() <= MAX_LABEL_LENGTH
        return pd.api.types.is_numeric_dtype(column) and not f"_{column.name}".endswith("_id")

    modelled = {term.column for term in model.terms}
    facts: list[dict[str, object]] = [{} for _ in hotels.index]
    for name in characteristic_groups(hotels):
        column = hotels[name]
        if name in modelled or is_fact(column):
            for known, value in zip(facts, column.tolist(), strict=True):
                if isinstance(value, str) or (value is not pd.NA and math.isfinite(value)):
                    known[name] = value
    return [json.dumps(known, ensure_ascii=False) for known in facts]


def _mean_rates(city: City, weeks: Container[str]) -> np.ndarray:
    """Each hotel's mean price on offer in those weeks; NaN where it has none."""
    rates = np.reshape([r for w, r in city.rates.items() if w in weeks], (-1, len(city.hotels)))
    count = np.isfinite(rates).sum(axis=0)
    return np.nansum(rates, axis=0) / np.where(count, count, np.nan)


def _first_known(*prices: np.ndarray) -> np.ndarray:
    return np.select([~np.isnan(some) for some in prices], prices, np.nan)


class CityRanker:
    """One city's hotels, each with its `utility` at its `usual_price`, size set aside."""

    def __init__(self, city: City, model: DemandModel, weighting: Weighting) -> None:
        self.city, self.model, self.week = city, model, week_of(city.as_of)
        hotels, record = city.hotels, city.record
        self.x = x = matrix(model.terms, hotels)

        earlier = _mean_rates(city, {week for week in city.rates if week < self.week})
        self.recent_price = usual = _first_known(record.usual_price(weighting), earlier)
        if np.isnan(usual).any():
            # Without a past, a hotel's characteristics speak for it, at their usual price.
            typical = typical_of_class(pd.Series(usual), hotels["city"], hotels["stars"])
            usual = _first_known(usual, typical.to_numpy())
        self.usual_price = usual

        priced = model.priced(usual)
        appeal = x @ np.array(model.weights) + model.price_coefficient * priced
        self.forecast = Forecast(record, weighting, x, appeal)
        shares = self.forecast.rates / self.forecast.rates.sum() * city.inside_share
        revealed = RevealedUtility(hotels.assign(price=usual), model, shares)
        self.scale, self.taste_variance = revealed.scale(), revealed.taste_variance()
        guests = revealed.guests_price_coefficient()
        slopes = guests / self.scale
        self._drift = cache(partial(self.forecast.drift_variance, slopes, priced=model.priced))
        felt = (priced - np.median(priced)) * guests / (model.price_coefficient or 1)
        size = np.array([term.group == "size" for term in model.terms], dtype=bool)
        size_effect = x[:, size] @ np.array(model.weights)[size]
        self.utility = revealed.utility - size_effect + size_effect.mean()
        affinities = purpose_affinities(
            model, city.purposes, np.column_stack([felt, x]), self.scale
        )
        self._facts = {name: hotels[name].array for name in FACTS} | {
            "usual_price": usual,
            "bookings": np.bincount(record.hotel, minlength=len(hotels)),
            "characteristics": pd.array(_characteristics(hotels, model), "str"),
            "affinities": pd.array(affinities, "str"),
        }

    def _quality_error(self, week: str) -> np.ndarray:
        ahead = max((monday_of(week) - monday_of(self.week)).days // 7, 0)
        # Trial forecasts saw their week's early bookings, which an export of past stays lacks.
        ahead += not self.city.record.has_advance_bookings
        of_rate = self.forecast.sampling_variance() + max(map(self._drift, range(ahead + 1)))
        return np.sqrt(self.scale**2 * of_rate + self.taste_variance)

    def rank(self, week: str) -> pd.DataFrame:
        """Rank the hotels that are open in a week, at the prices on offer then."""
        hotels, monday = self.city.hotels, np.datetime64(monday_of(week))
        opened_on, closed_on = hotels["opened_on"].to_numpy(), hotels["closed_on"].to_numpy()
        rows = np.flatnonzero(~((opened_on >= monday + 7) | (closed_on <= monday)))
        if not len(rows):
            return RANKINGS.empty()
        sources = {
            "rate": _mean_rates(self.city, [week]),
            "recent": self.recent_price,
            "list": hotels["list_price"].to_numpy(float),
            "estimated": self.usual_price,
        }
        price = _first_known(*sources.values())
        surcharge = self.model.priced(price) - self.model.priced(self.usual_price)
        priced = {
            "price": price,
            "price_source": np.select([~np.isnan(p) for p in sources.values()], [*sources], ""),
            "utility": self.utility + self.model.price_coefficient * surcharge,
            "quality_error": self._quality_error(week),
        }
        market = {name: values[rows] for name, values in (self._facts | priced).items()}
        market |= score_offers(Offers.of(market, self.x[rows]), self.model)
        order = market["rank"].argsort()
        as_of = np.datetime64(self.city.as_of, "us")
        same = {"week": week, "as_of": as_of, "model_id": self.model.model_id}
        columns = {n: same[n] if n in same else market[n][order] for n in RANKINGS.names}
        return RANKINGS.cast(pd.DataFrame(columns))


def rank_city(
    city: City, model: DemandModel, weighting: Weighting, weeks: Sequence[str]
) -> dict[str, pd.DataFrame]:
    """Rows of the `rankings` table for each week. A week with every hotel closed has none."""
    ranker = CityRanker(city, model, weighting)
    return {week: ranker.rank(week) for week in weeks}
