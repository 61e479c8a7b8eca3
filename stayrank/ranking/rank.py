"""From a demand model and what was known at a date, to each market's ranking."""

import json
from collections.abc import Sequence

import numpy as np
import pandas as pd

from stayrank.config.sources import MarketSettings
from stayrank.demand.model import DemandModel
from stayrank.demand.terms import matrix
from stayrank.markets import HOTEL, History, build_markets, characteristic_groups, describe_hotels
from stayrank.markets.prices import typical_of_class, weekly_rates
from stayrank.ranking.affinity import purpose_affinities
from stayrank.ranking.forecast import Forecast, Memory, Record, learn_memory
from stayrank.ranking.revealed import Revealed
from stayrank.ranking.scores import Offers, score_offers
from stayrank.schemas.rankings import RANKINGS
from stayrank.weeks import monday_of, week_of

MAX_LABELS, MAX_LABEL_LENGTH = 100, 60  # beyond these a column is free text


def city_memory(known: History) -> Memory:
    """How this history's past bookings are best weighted; see `forecast`."""
    assert known.as_of
    hotels = dict(iter(known.listed.groupby("city")))
    groups = known.bookings.groupby("city")
    return learn_memory([Record(rows, hotels[city], known.as_of) for city, rows in groups])


def _inside_share(known: History, settings: MarketSettings) -> float:
    markets = build_markets(known, settings, complete_only=True)
    totals = markets.groupby("week")["share"].sum().tail(4)
    return float(totals.mean()) if len(totals) else settings.peak_share


def _characteristics(hotels: pd.DataFrame, model: DemandModel) -> list[str]:
    """Each hotel's numbers and labels as JSON, for filters, personal rankings and explanations."""

    def is_fact(column: pd.Series) -> bool:
        if column.dtype == "str":
            return column.nunique() <= MAX_LABELS and column.str.len().max() <= MAX_LABEL_LENGTH
        return pd.api.types.is_numeric_dtype(column) and not f"_{column.name}".endswith("_id")

    modelled = {term.column for term in model.terms}
    names = [n for n in characteristic_groups(hotels) if n in modelled or is_fact(hotels[n])]
    known = hotels[names].replace([np.inf, -np.inf], np.nan)
    return [
        json.dumps({n: v for n, v in row.items() if not pd.isna(v)}, ensure_ascii=False)
        for row in known.to_dict("records")
    ]


class Appraisal:
    """One city's `hotels`, each with its `utility` at its `usual_price`, size set aside."""

    def __init__(
        self, known: History, model: DemandModel, memory: Memory, settings: MarketSettings
    ) -> None:
        assert known.as_of
        self.model, self.week = model, week_of(known.as_of)
        self.rates = weekly_rates(known.rates)
        hotels = describe_hotels(known.listed.assign(week=self.week), known.listed, known.features)
        self.record = record = Record(known.bookings, hotels, known.as_of)
        x = matrix(model.terms, hotels)

        earlier = self.rates[self.rates["week"] < self.week].groupby("hotel_id")["rate"].mean()
        recent = pd.Series(record.usual_price(memory))
        recent = recent.fillna(hotels["hotel_id"].map(earlier).astype("float64"))
        # Without a past, a hotel's characteristics speak for it at the price they usually fetch.
        usual = recent.fillna(typical_of_class(recent, hotels["city"], hotels["stars"]))
        priced = hotels.assign(price=usual)

        appeal = x @ np.array(model.weights) + model.price_coefficient * usual.to_numpy()
        self.forecast = Forecast(record, memory, x, appeal)
        shares = self.forecast.rates / self.forecast.rates.sum() * _inside_share(known, settings)
        revealed = Revealed(priced, model, shares)
        self.scale, self.taste_variance = revealed.scale(), revealed.taste_variance()
        guests = revealed.guests_price_coefficient()
        self.price_slopes = guests / self.scale
        felt = (usual - usual.median()) * guests / (model.price_coefficient or 1)
        affinities = purpose_affinities(
            model, known.bookings["purpose"], record.hotel, np.column_stack([felt, x]), self.scale
        )
        size = np.array([term.group == "size" for term in model.terms], dtype=bool)
        size_effect = x[:, size] @ np.array(model.weights)[size]
        self.x = x
        facts = ["name", "stars", "latitude", "longitude", "list_price", "opened_on", "closed_on"]
        self.hotels = hotels[[*HOTEL, *facts]].assign(
            usual_price=usual,
            has_past=recent.notna(),
            utility=revealed.utility - size_effect + size_effect.mean(),
            bookings=np.bincount(record.hotel, minlength=len(hotels)),
            characteristics=_characteristics(hotels, model),
            affinities=affinities,
            as_of=pd.Timestamp(known.as_of),
            model_id=model.model_id,
        )

    def _quality_error(self, week: str) -> np.ndarray:
        ahead = max((monday_of(week) - monday_of(self.week)).days // 7, 0)
        # Trial forecasts saw their week's early bookings, which an export of past stays lacks.
        ahead += not self.record.has_advance_bookings
        drift = max(self.forecast.drift_variance(self.price_slopes, n) for n in range(ahead + 1))
        of_rate = self.forecast.sampling_variance() + drift
        return np.sqrt(self.scale**2 * of_rate + self.taste_variance)

    def rank(self, week: str) -> pd.DataFrame:
        """Rank the hotels that are open in a week, at the prices on offer then."""
        hotels, monday = self.hotels, pd.Timestamp(monday_of(week))
        shut = (hotels["opened_on"] >= monday + pd.Timedelta(days=7)) | (
            hotels["closed_on"] <= monday
        )
        if shut.all():
            return RANKINGS.empty()
        rates = self.rates[self.rates["week"] == week].set_index("hotel_id")["rate"]
        rate = hotels["hotel_id"].map(rates).astype("float64")
        listed = hotels["list_price"].mask(hotels["has_past"])
        price = rate.fillna(listed).fillna(hotels["usual_price"])
        sources = {"rate": rate.notna(), "recent": hotels["has_past"], "list": listed.notna()}
        surcharge = price - hotels["usual_price"]
        market = hotels.assign(
            week=week,
            price=price,
            price_source=np.select(list(sources.values()), list(sources), "estimated"),
            utility=hotels["utility"] + self.model.price_coefficient * surcharge,
            quality_error=self._quality_error(week),
        )[~shut]
        scores = score_offers(Offers.of(market, self.x[~shut]), self.model)
        ranked = market.assign(**scores).sort_values("rank", ignore_index=True)
        return RANKINGS.cast(ranked[RANKINGS.names])


def rank_city(
    known: History,
    model: DemandModel,
    memory: Memory,
    weeks: Sequence[str],
    settings: MarketSettings,
) -> dict[str, pd.DataFrame]:
    """Rows of the `rankings` table for each week, from one city's history.

    A week in which every hotel is closed has no rows.
    """
    appraisal = Appraisal(known, model, memory, settings)
    return {week: appraisal.rank(week) for week in weeks}
