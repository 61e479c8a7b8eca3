"""Ordering new searches with what is published."""

from collections.abc import Iterator
from dataclasses import fields

import pandas as pd

from stayrank.config import Settings
from stayrank.demand.tastes import Trip, purpose_name
from stayrank.lake import Lake
from stayrank.markets import HOTEL
from stayrank.publishing.choices import published_choices, published_from_searches
from stayrank.publishing.versions import withdrawn_cities
from stayrank.ranking.claims import Claims
from stayrank.ranking.from_searches import order_searches
from stayrank.ranking.personal import Market
from stayrank.ranking.query import open_market
from stayrank.schemas.rankings import RANKINGS
from stayrank.searches.log import attributes_of
from stayrank.sources.cells import unify_labels


def _by_market(market: Market, rows: pd.DataFrame) -> Iterator[pd.DataFrame]:
    """Order a city's searches one by one, as the service would."""
    for search_id, offers in rows.groupby("search_id", sort=False):
        first = offers.iloc[0].dropna()
        stated = {field.name: first.get(field.name) for field in fields(Trip)}
        trip = Trip(**stated | {"check_in": stated["check_in"] and stated["check_in"].date()})
        purpose = purpose_name(first.get("purpose", ""))
        sent = offers[["hotel_id", "price", *attributes_of(offers)]]
        found = market.rank_offers(
            sent, purpose if purpose in market.model.purposes else None, None, trip
        )
        yield found.assign(search_id=search_id)


def score_searches(settings: Settings, rows: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """Order each search, best first, and say what the orders rest on.

    A city that is published from bookings is ordered by that ranking's model, and any other by the
    choice model.
    """
    lake = Lake(settings.lake)
    choices = published_choices(lake)
    booked = {footer.key[0] for footer in lake.footers(RANKINGS)} - {*published_from_searches(lake)}
    booked |= withdrawn_cities(lake)  # opening one of these says that it is withdrawn
    cities = [*booked, *(choices.hotels["city"].unique() if choices else ())]
    rows = rows.assign(city=unify_labels(rows["city"], cities)).reset_index(drop=True)
    by_bookings = rows["city"].isin(booked) | (choices is None)
    found, notes = list[pd.DataFrame](), []
    for city, own in rows[by_bookings].groupby("city"):
        market = open_market(settings, city)
        found += _by_market(market, own)
        notes.append(Claims.of(market.ranking).statement)
    if choices and len(others := rows[~by_bookings]):
        found.append(order_searches(choices, others))
        notes.append(Claims("searches", choices.model.price.basis).statement)
        known = pd.MultiIndex.from_frame(choices.hotels[HOTEL])
        if new := (~pd.MultiIndex.from_frame(others[HOTEL]).isin(known)).sum():
            notes.append(
                f"{new:,} of {len(others):,} offers are of new hotels, scored by characteristics."
            )
    scores = pd.concat(found)[["search_id", "hotel_id", "rank", "utility", "value"]]
    place = pd.Index(rows["search_id"].unique()).get_indexer(scores["search_id"])
    scores = scores.assign(place=place).sort_values(["place", "rank"], ignore_index=True)
    return scores.drop(columns="place"), [*dict.fromkeys(notes)]
