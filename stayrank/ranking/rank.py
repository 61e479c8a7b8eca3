"""From a demand model and what was known at a date, to each market's ranking."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from stayrank.config.sources import MarketSettings
from stayrank.demand.model import DemandModel
from stayrank.demand.terms import matrix
from stayrank.markets import HOTEL, History, build_markets, describe_hotels
from stayrank.markets.prices import typical_of_class, weekly_rates
from stayrank.ranking.forecast import Memory, Record, forecast_demand, learn_memory
from stayrank.schemas.rankings import RANKINGS
from stayrank.weeks import monday_of, week_of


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


def appraise_hotels(
    known: History, model: DemandModel, memory: Memory, settings: MarketSettings
) -> pd.DataFrame:
    """One city's hotels, each with its `utility` at a reference `price`, size set aside."""
    assert known.as_of
    week = week_of(known.as_of)
    hotels = describe_hotels(known.listed.assign(week=week), known.listed, known.features)
    x = matrix(model.terms, hotels)
    demand = forecast_demand(Record(known.bookings, hotels, known.as_of), memory, x)

    rates = weekly_rates(known.rates)
    earlier = rates[rates["week"] < week].groupby("hotel_id")["rate"].mean()
    recent = demand["price"].fillna(hotels["hotel_id"].map(earlier).astype("float64"))
    # Without a past, a hotel's characteristics speak for it at the price they usually fetch.
    hotels["price"] = recent.fillna(typical_of_class(recent, hotels["city"], hotels["stars"]))
    hotels["has_past"] = recent.notna()

    shares = demand["rate"].to_numpy() / demand["rate"].sum() * _inside_share(known, settings)
    size = np.array([term.group == "size" for term in model.terms], dtype=bool)
    size_effect = x[:, size] @ np.array(model.weights)[size]
    return hotels.assign(
        utility=model.mean_utility(hotels, shares) - size_effect + size_effect.mean()
    )


def rank_week(
    hotels: pd.DataFrame, rates: pd.DataFrame, model: DemandModel, week: str
) -> pd.DataFrame:
    """Rank the appraised hotels that are open in a week, at the prices on offer then."""
    monday = pd.Timestamp(monday_of(week))
    shut = (hotels["opened_on"] >= monday + pd.Timedelta(days=7)) | (hotels["closed_on"] <= monday)
    market = (
        hotels[~shut]
        .assign(week=week)
        .merge(
            rates.rename(columns={"rate": "_offer"}),
            on=[*HOTEL, "week"],
            how="left",
            validate="1:1",
        )
    )
    listed = market["list_price"].mask(market["has_past"])
    offer = market["_offer"].fillna(listed).fillna(market["price"])
    utility = market["utility"] + model.price_coefficient * (offer - market["price"])
    source = np.select(
        [market["_offer"].notna(), market["has_past"], listed.notna()],
        ["rate", "recent", "list"],
        "estimated",
    )
    value = (
        (utility - utility.median()) / -model.price_coefficient
        if model.price.is_identified
        else np.nan
    )
    market = market.assign(price=offer, price_source=source, utility=utility, value=value)

    # Rounded, so that rounding error cannot order equals; the cheaper of two equals goes first.
    order = np.lexsort(
        (market["hotel_id"], np.log(offer).sub(np.log(offer.max())).round(9), -utility.round(9))
    )
    return market.iloc[order].assign(rank=np.arange(1, len(order) + 1), model_id=model.model_id)


def rank_city(
    known: History,
    model: DemandModel,
    memory: Memory,
    weeks: Sequence[str],
    settings: MarketSettings,
) -> dict[str, pd.DataFrame]:
    """Rows of the `rankings` table for each week, from one city's history."""
    hotels = appraise_hotels(known, model, memory, settings).assign(as_of=pd.Timestamp(known.as_of))
    rates = weekly_rates(known.rates)
    return {week: rank_week(hotels, rates, model, week)[RANKINGS.names] for week in weeks}
