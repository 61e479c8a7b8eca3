"""From a demand model and what was known at a date, to a city's `CityModel` for each week."""

from collections.abc import Container, Sequence
from functools import cache, partial

import numpy as np
import pandas as pd

from stayrank.demand.model import DemandModel
from stayrank.forecast.affinity import purpose_affinities
from stayrank.forecast.cities import City
from stayrank.forecast.rates import Forecast, Weighting
from stayrank.forecast.revealed import RevealedUtility
from stayrank.forecast.seasons import calendars
from stayrank.markets import characteristic_groups
from stayrank.markets.prices import typical_of_class
from stayrank.model.city import Arrays, CityModel, Hotels, purpose_effect
from stayrank.model.terms import as_array, matrix
from stayrank.schemas.city_models import FOR_SALE, FORMER, PACE_DAYS, UNAVAILABLE
from stayrank.schemas.reviews import VERDICTS
from stayrank.weeks import monday_of, week_of

MAX_LABELS, MAX_LABEL_LENGTH = 100, 60  # beyond these a column is free text
MAX_UNSEEN = 3.0  # expected bookings at which seeing none has a chance of 5%


def _characteristics(hotels: pd.DataFrame, model: DemandModel) -> Arrays:
    """Keep the hotels' numbers and short labels, for scores, filters and explanations."""

    def is_fact(column: pd.Series) -> bool:
        if column.dtype == "str":
            return column.nunique() <= MAX_LABELS and column.str.len().max() <= MAX_LABEL_LENGTH
        return pd.api.types.is_numeric_dtype(column) and not f"_{column.name}".endswith("_id")

    needed = {*VERDICTS, *(term.column for term in model.terms)}
    return {
        name: as_array(hotels[name].replace([np.inf, -np.inf], np.nan))
        for name in characteristic_groups(hotels)
        if hotels[name].count() and (name in needed or is_fact(hotels[name]))
    }


def _mean_rates(city: City, weeks: Container[str]) -> np.ndarray:
    """Give each hotel's mean price on offer in those weeks; NaN where it has none."""
    rates = np.reshape([r for w, r in city.rates.items() if w in weeks], (-1, len(city.hotels)))
    count = np.isfinite(rates).sum(axis=0)
    return np.nansum(rates, axis=0) / np.where(count, count, np.nan)


def _first_known(*prices: np.ndarray) -> np.ndarray:
    return np.select([~np.isnan(some) for some in prices], prices, np.nan)


def _evidence(city: City, model: DemandModel) -> str:
    is_sized = any(term.group == "size" for term in model.terms)
    has_rooms = is_sized and city.hotels["rooms"].notna().mean() >= 0.5
    return "occupancy" if has_rooms or city.has_availability else "sales"


class CityForecast:
    """One city's hotels, each with its `utility` at its `usual_price`, size set aside."""

    def __init__(self, city: City, model: DemandModel, weighting: Weighting) -> None:
        self.city, self.tastes = city, model
        hotels, record, weights = city.hotels, city.record, np.array(model.weights)
        self.x = x = matrix(model.terms, hotels)
        self.is_valued = np.array([term.is_valued for term in model.terms], bool)

        earlier = _mean_rates(city, {week for week in city.rates if week < week_of(city.as_of)})
        self.recent_price = usual = _first_known(record.usual_price(weighting), earlier)
        if np.isnan(usual).any():
            # Without a past, a hotel's characteristics speak for it, at their usual price.
            typical = typical_of_class(pd.Series(usual), hotels["city"], hotels["stars"])
            usual = _first_known(usual, typical.to_numpy())
        self.list_price = hotels["list_price"].to_numpy(float)
        self.local = model = model.in_city(hotels["city"].iloc[0], usual)
        self.usual_price, priced = usual, model.priced(usual)

        is_size = np.array([term.group == "size" for term in model.terms], bool)
        is_counted = is_size | self.is_valued
        explained = x @ (weights * is_counted) + model.price_coefficient * priced
        # A city may weigh things its own way, but may not hold a good rating against a hotel.
        is_local = is_counted & ~np.array([term.is_rating for term in model.terms], bool)
        self.forecast = Forecast(record, weighting, x[:, is_local], explained)
        shares = self.forecast.rates / self.forecast.rates.sum() * city.inside_share
        revealed = RevealedUtility(hotels.assign(price=usual), model, shares)
        self.scale, self.taste_variance = revealed.scale(), revealed.taste_variance()
        guests = revealed.guests_price_coefficient()
        slopes = guests / self.scale
        self._drift = cache(partial(self.forecast.drift_variance, slopes, priced=model.priced))
        size_effect = x @ (weights * is_size)
        self.utility = revealed.utility - size_effect + size_effect.mean()
        self.bookings = np.bincount(record.hotel, minlength=len(hotels))
        if (unbooked := np.flatnonzero(self.bookings == 0)).size:
            self.utility[unbooked] = self._utility_without_bookings(unbooked)

        felt = (priced - np.median(priced)) * guests / (model.price_coefficient or 1)
        affinities = purpose_affinities(
            model, city.purposes, np.column_stack([felt, x]), self.scale
        )
        calendar = calendars(record, city.as_of, model, usual, self.scale)
        effects = {purpose_effect(name): both for name, both in affinities.items()} | calendar
        paid = pd.DataFrame({"price": record.price, "age": record.age}).groupby(record.hotel)
        self._paid = paid.agg(median_price=("price", "median"), price_days=("age", "nunique"))
        self._paid = self._paid.reindex(range(len(hotels)))
        self._named = {
            "characteristics": _characteristics(hotels, model),
            "effects": {name: found[0].round(6) + 0.0 for name, found in effects.items()},
            "effect_errors": {name: found[1].round(6) for name, found in effects.items()},
            "price_shifts": {name: found[2].round(6) for name, found in calendar.items()},
        }

    def _utility_without_bookings(self, rows: np.ndarray) -> np.ndarray:
        """Give what price and known characteristics explain, plus an amount for each time on offer.

        That amount is what the forecast takes off for selling nothing in that time. It is lowered
        until no hotel would, at its standing price, be expected to have had `MAX_UNSEEN` bookings.
        """
        model, record, priced = self.local, self.city.record, self.local.priced(self.usual_price)
        known = np.reshape([t.is_known(self.city.hotels) for t in model.terms], self.x.T.shape).T
        mean = (self.x * known).sum(axis=0) / known.sum(axis=0).clip(1)
        explained = ((self.x - mean) * known) @ (model.weights * self.is_valued)
        explained += model.price_coefficient * (priced - np.median(priced))
        shown = self.scale * self.forecast.surprise()
        rest = np.mean(self.utility - shown - explained) + shown

        standing = _first_known(self.recent_price, self.list_price, self.usual_price)
        surcharge = model.price_coefficient * (model.priced(standing) - priced)
        exposure = record.weighted(np.inf, np.inf)[1]
        room = np.log(MAX_UNSEEN / (self.forecast.rates * exposure).clip(1e-12))
        most = self.utility - explained - surcharge + self.scale * room
        alike = pd.DataFrame({"rest": rest, "most": most}).iloc[rows].groupby(exposure[rows])
        return explained[rows] + np.minimum(
            alike["rest"].transform("mean"), alike["most"].transform("min")
        )

    def _errors(self, week: str) -> np.ndarray:
        """Give each utility's standard error in that week, downward and upward."""
        ahead = max((monday_of(week) - monday_of(week_of(self.city.as_of))).days // 7, 0)
        # Trial forecasts saw their week's early bookings, which an export of past stays lacks.
        ahead += not self.city.record.has_advance_bookings
        of_rate = self.forecast.sampling_errors() ** 2 + max(map(self._drift, range(ahead + 1)))
        return np.sqrt(self.scale**2 * of_rate + self.taste_variance)

    def _status(self, week: str) -> np.ndarray:
        hotels, monday = self.city.hotels, np.datetime64(monday_of(week))
        has_closed = hotels["closed_on"].to_numpy() <= monday
        is_early = hotels["opened_on"].to_numpy() >= monday + 7
        is_unavailable = is_early | self.city.sold_out.get(week, False)
        return np.select([has_closed, is_unavailable], [FORMER, UNAVAILABLE], FOR_SALE)

    def model(self, week: str) -> CityModel:
        """Make the city's model for a week, with the prices on offer then."""
        city, local, record = self.city, self.local, self.city.record
        prices = {
            "rate": _mean_rates(city, [week]),
            "recent": self.recent_price,
            "list": self.list_price,
            "estimated": self.usual_price,
        }
        explained = self.x @ (local.weights * self.is_valued)
        explained += local.price_coefficient * local.priced(self.usual_price)
        columns: dict[str, object] = {
            **{name: city.hotels[name] for name in ("hotel_id", "name", "latitude", "longitude")},
            **{name: self._paid[name] for name in self._paid.columns},
            "status": self._status(week),
            "price": _first_known(*prices.values()),
            "price_source": np.select([~np.isnan(p) for p in prices.values()], [*prices], ""),
            "usual_price": self.usual_price,
            "appeal": self.utility - explained,
            "bookings": self.bookings,
            "recent_bookings": record.made_between(1, PACE_DAYS),
        }
        columns["error_below"], columns["error_above"] = self._errors(week)
        if record.shape[1] > 2 * PACE_DAYS:
            columns["earlier_bookings"] = record.made_between(PACE_DAYS + 1, 2 * PACE_DAYS)
        name, currency = city.hotels["city"].iloc[0], city.hotels["currency"].iloc[0]
        return CityModel(
            self.tastes,
            name,
            week,
            city.as_of,
            _evidence(city, local),
            Hotels.of(columns, **self._named),
            currency=None if pd.isna(currency) else currency,
            typical_price=local.typical_prices.get(name, np.nan),
        )


def city_models(
    city: City, model: DemandModel, weighting: Weighting, weeks: Sequence[str]
) -> dict[str, CityModel]:
    """Make a city's model for each week, from its bookings."""
    forecast = CityForecast(city, model, weighting)
    return {week: forecast.model(week) for week in weeks}
