"""From a demand model and what was known at a date, to each market's ranking."""

import json
import math
from collections.abc import Container, Mapping, Sequence
from functools import cache, lru_cache, partial
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.extensions import ExtensionArray

from stayrank.demand.model import DemandModel
from stayrank.forecast.affinity import purpose_affinities
from stayrank.forecast.cities import City
from stayrank.forecast.rates import Forecast, Weighting
from stayrank.forecast.revealed import RevealedUtility
from stayrank.forecast.seasons import calendars
from stayrank.markets import HOTEL, characteristic_groups
from stayrank.markets.prices import typical_of_class
from stayrank.model.terms import matrix
from stayrank.ranking.scores import Offers, credits, known_matrix, score_offers, valued
from stayrank.schemas.rankings import PACE_DAYS, RANKINGS
from stayrank.weeks import monday_of, week_of

MAX_LABELS, MAX_LABEL_LENGTH = 100, 60  # beyond these a column is free text
MAX_UNSEEN = 3.0  # expected bookings at which seeing none has a chance of 5%
FACTS = (*HOTEL, "name", "stars", "latitude", "longitude", "currency")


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
    return [*map(json.JSONEncoder(ensure_ascii=False).encode, facts)]


def _json(arrays: dict[str, np.ndarray], count: int) -> list[str]:
    rows = ({n: (v[:, k].round(6) + 0.0).tolist() for n, v in arrays.items()} for k in range(count))
    return [*map(json.JSONEncoder(ensure_ascii=False).encode, rows)]


def _mean_rates(city: City, weeks: Container[str]) -> np.ndarray:
    """Each hotel's mean price on offer in those weeks; NaN where it has none."""
    rates = np.reshape([r for w, r in city.rates.items() if w in weeks], (-1, len(city.hotels)))
    count = np.isfinite(rates).sum(axis=0)
    return np.nansum(rates, axis=0) / np.where(count, count, np.nan)


def _first_known(*prices: np.ndarray) -> np.ndarray:
    return np.select([~np.isnan(some) for some in prices], prices, np.nan)


@lru_cache(maxsize=256)
def _constant(value: Any, dtype: str, count: int) -> ExtensionArray:
    return pd.array([value], dtype).take(np.zeros(count, int))


def as_rankings(columns: Mapping[str, Any]) -> pd.DataFrame:
    """Rows of `rankings`, best first, from arrays and constants. A column left out is null."""
    order, rows = np.argsort(columns["rank"]), {}
    for column in RANKINGS.columns:
        given: Any = columns.get(column.name)
        if not np.ndim(given):
            given = _constant(given, column.dtype, len(order))
        elif column.dtype in ("float64", "int64"):
            given = np.asarray(given, column.dtype)
        elif given.dtype != column.dtype:
            given = pd.array(given, column.dtype)
        rows[column.name] = given.take(order)
    return pd.DataFrame(rows, copy=False)


def _evidence(city: City, model: DemandModel) -> str:
    is_sized = any(term.group == "size" for term in model.terms)
    has_rooms = is_sized and city.hotels["rooms"].notna().mean() >= 0.5
    return "occupancy" if has_rooms or city.has_availability else "sales"


class CityRanker:
    """One city's hotels, each with its `utility` at its `usual_price`, size set aside."""

    def __init__(self, city: City, model: DemandModel, weighting: Weighting) -> None:
        self.city, self.week = city, week_of(city.as_of)
        hotels, record, weights = city.hotels, city.record, np.array(model.weights)
        self.x = x = matrix(model.terms, hotels)
        self.known, self.evidence = known_matrix(model.terms, hotels), _evidence(city, model)

        earlier = _mean_rates(city, {week for week in city.rates if week < self.week})
        self.recent_price = usual = _first_known(record.usual_price(weighting), earlier)
        if np.isnan(usual).any():
            # Without a past, a hotel's characteristics speak for it, at their usual price.
            typical = typical_of_class(pd.Series(usual), hotels["city"], hotels["stars"])
            usual = _first_known(usual, typical.to_numpy())
        self.list_price = hotels["list_price"].to_numpy(float)
        self._opened_on, self._closed_on = (
            hotels[n].to_numpy() for n in ("opened_on", "closed_on")
        )
        self.model = model = model.in_city(hotels["city"].iloc[0], usual)
        self.usual_price, priced = usual, model.priced(usual)

        size = np.array([term.group == "size" for term in model.terms], dtype=bool)
        counted = size | valued(model)[1:]
        appeal = x @ (weights * counted) + model.price_coefficient * priced
        # A city may weigh things its own way, but may not hold a good rating against a hotel.
        local = counted & ~np.array([term.is_rating for term in model.terms], dtype=bool)
        self.forecast = Forecast(record, weighting, x[:, local], appeal)
        shares = self.forecast.rates / self.forecast.rates.sum() * city.inside_share
        revealed = RevealedUtility(hotels.assign(price=usual), model, shares)
        self.scale, self.taste_variance = revealed.scale(), revealed.taste_variance()
        guests = revealed.guests_price_coefficient()
        slopes = guests / self.scale
        self._drift = cache(partial(self.forecast.drift_variance, slopes, priced=model.priced))
        size_effect = x @ (weights * size)
        self.utility = revealed.utility - size_effect + size_effect.mean()

        felt = (priced - np.median(priced)) * guests / (model.price_coefficient or 1)
        traits = np.column_stack([felt, x])
        self._facts = {name: hotels[name].array for name in FACTS} | {
            "usual_price": usual,
            "bookings": np.bincount(record.hotel, minlength=len(hotels)),
            "recent_bookings": record.made_between(1, PACE_DAYS),
            "characteristics": pd.array(_characteristics(hotels, model), "str"),
            "affinities": pd.array(
                _json(purpose_affinities(model, city.purposes, traits, self.scale), len(x)), "str"
            ),
            "calendar": pd.array(
                _json(calendars(record, city.as_of, model, usual, self.scale), len(x)), "str"
            ),
        }
        if record.shape[1] > 2 * PACE_DAYS:
            self._facts["earlier_bookings"] = record.made_between(PACE_DAYS + 1, 2 * PACE_DAYS)
        if (unbooked := np.flatnonzero(self._facts["bookings"] == 0)).size:
            self.utility[unbooked] = self._utility_without_bookings(unbooked)

    def _utility_without_bookings(self, rows: np.ndarray) -> np.ndarray:
        """What price and known characteristics explain, plus one amount for each time on offer.

        That amount is what the forecast takes off for selling nothing in that time. It is lowered
        until no hotel would, at its standing price, be expected to have had `MAX_UNSEEN` bookings.
        """
        model, record, usual = self.model, self.city.record, self.usual_price
        market = {"utility": self.utility, "price": usual, "quality_error": 0 * usual}
        offers = Offers.of(self._facts | market, self.x, self.known)
        explained = credits(offers, model, np.r_[model.price_coefficient, model.weights]).sum(
            axis=1
        )
        shown = self.scale * self.forecast.surprise()
        rest = np.mean(self.utility - shown - explained) + shown

        standing = _first_known(self.recent_price, self.list_price, usual)
        surcharge = offers.at_prices(standing, model).utility - self.utility
        exposure = record.weighted(np.inf, np.inf)[1]
        room = np.log(MAX_UNSEEN / (self.forecast.rates * exposure).clip(1e-12))
        most = self.utility - explained - surcharge + self.scale * room
        alike = pd.DataFrame({"rest": rest, "most": most}).iloc[rows].groupby(exposure[rows])
        return explained[rows] + np.minimum(
            alike["rest"].transform("mean"), alike["most"].transform("min")
        )

    def _quality_error(self, week: str) -> np.ndarray:
        ahead = max((monday_of(week) - monday_of(self.week)).days // 7, 0)
        # Trial forecasts saw their week's early bookings, which an export of past stays lacks.
        ahead += not self.city.record.has_advance_bookings
        of_rate = self.forecast.sampling_variance() + max(map(self._drift, range(ahead + 1)))
        return np.sqrt(self.scale**2 * of_rate + self.taste_variance)

    def _presence(self, week: str) -> tuple[np.ndarray, np.ndarray]:
        """Whether each hotel has yet to close in that week, and whether it is for sale then."""
        monday = np.datetime64(monday_of(week))
        exists = ~(self._closed_on <= monday)
        is_early = self._opened_on >= monday + 7
        return exists, exists & ~(is_early | self.city.sold_out.get(week, False))

    def _rank(self, week: str, chosen: np.ndarray) -> pd.DataFrame:
        if not len(rows := np.flatnonzero(chosen)):
            return RANKINGS.empty()
        city, model = self.city, self.model
        sources = {
            "rate": _mean_rates(city, [week]),
            "recent": self.recent_price,
            "list": self.list_price,
            "estimated": self.usual_price,
        }
        price = _first_known(*sources.values())
        surcharge = model.priced(price) - model.priced(self.usual_price)
        priced = {
            "price": price,
            "price_source": np.select([~np.isnan(p) for p in sources.values()], [*sources], ""),
            "utility": self.utility + model.price_coefficient * surcharge,
            "quality_error": self._quality_error(week),
        }
        market = {name: values[rows] for name, values in (self._facts | priced).items()}
        market |= score_offers(Offers.of(market, self.x[rows], self.known[rows]), model)
        same = {"week": week, "as_of": city.as_of, "model_id": model.model_id}
        same |= {"evidence": self.evidence, "price_basis": model.price.basis}
        return as_rankings(market | same)

    def rank(self, week: str) -> pd.DataFrame:
        """Rank the hotels that are for sale in a week, at the prices on offer then."""
        return self._rank(week, self._presence(week)[1])

    def unranked(self, week: str) -> pd.DataFrame | None:
        """The week's rows of `unranked_hotels`, or None if every hotel is for sale."""
        exists, is_for_sale = self._presence(week)
        if (exists == is_for_sale).all():
            return None
        rows, left_out = self._rank(week, exists), self.city.hotels["hotel_id"][~is_for_sale]
        return rows[rows["hotel_id"].isin(left_out)].reset_index(drop=True)


def rank_city(
    city: City, model: DemandModel, weighting: Weighting, weeks: Sequence[str]
) -> dict[str, pd.DataFrame]:
    """Rows of the `rankings` table for each week. A week with nothing for sale has none."""
    ranker = CityRanker(city, model, weighting)
    return {week: ranker.rank(week) for week in weeks}
