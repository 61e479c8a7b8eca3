"""Ordering new searches with what is published."""

from collections.abc import Iterator
from dataclasses import fields
from functools import cache, partial

import pandas as pd

from stayrank.config import Settings
from stayrank.lake import Lake
from stayrank.markets import HOTEL
from stayrank.model.claims import Claims
from stayrank.model.travellers import Trip, purpose_name
from stayrank.ranking.from_searches import order_searches
from stayrank.ranking.personal import Market
from stayrank.ranking.query import open_market
from stayrank.ranking.stays import nearest_week
from stayrank.releases.choices import EVENT, load_choices, published_choices
from stayrank.releases.versions import Ledger, Version, withdrawn_cities
from stayrank.schemas.rankings import RANKINGS
from stayrank.searches.log import attributes_of
from stayrank.sources.cells import unify_labels
from stayrank.weeks import week_of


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


def _current_weeks(lake: Lake, city: str) -> dict[str, Version]:
    """A city's published weeks that the service holds: from its newest run's week on."""
    ledger, weeks = Ledger(lake, city), [footer.key[1] for footer in lake.footers(RANKINGS, city)]
    live = {week: version for week in weeks if (version := ledger.newest_passing(city, week))}
    first = min(weeks[-1], week_of(live[weeks[-1]].as_of)) if weeks and weeks[-1] in live else ""
    return {week: version for week, version in live.items() if week >= first}


def _sources_of_orders(lake: Lake, rows: pd.DataFrame) -> pd.DataFrame:
    """Give each row the published `week` nearest its stay, with its `event` and `model_id`.

    They are empty where the row's city is not published.
    """
    stays = rows.reindex(columns=["city", "check_in"]).astype({"check_in": "datetime64[us]"})
    found, weeks_of = [], cache(partial(_current_weeks, lake))
    for city, day in (distinct := stays.drop_duplicates()).itertuples(index=False):
        if weeks := weeks_of(city):
            version = weeks[min(weeks) if pd.isna(day) else nearest_week(weeks, day.date())]
            found.append((version.week, version.event, version.model_id))
        else:
            found.append(("", "", ""))
    chosen = pd.DataFrame(found, distinct.index, ["week", "event", "model_id"])
    return stays.merge(distinct.join(chosen), how="left")


def score_searches(settings: Settings, rows: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """Order each search, best first, and say what the orders rest on.

    As in the service, a search is ordered by the model of the published week nearest to its stay.
    A city that is not published is ordered by the `published_choices`.
    """
    lake = Lake(settings.lake)
    newest, withdrawn = published_choices(lake), withdrawn_cities(lake)
    cities = [*withdrawn, *(footer.key[0] for footer in lake.footers(RANKINGS))]
    cities += [*newest.hotels["city"].unique()] if newest else []
    rows = rows.assign(city=unify_labels(rows["city"], cities)).reset_index(drop=True)
    published = _sources_of_orders(lake, rows)
    is_unpublished = (published["week"] == "") & ~rows["city"].isin(withdrawn)
    by_choices = (published["event"] == EVENT) | (is_unpublished & (newest is not None))
    found, notes, new = list[pd.DataFrame](), [], 0
    for (city, week), own in rows[~by_choices].groupby(["city", published["week"]]):
        market = open_market(settings, city, week or None)  # or says why there is none
        found += _by_market(market, own)
        notes.append(Claims.of(market.ranking).statement)
    for model_id, own in rows[by_choices].groupby(published["model_id"]):
        is_newest = newest and model_id in ("", newest.model.model_id)
        choices = newest if newest and is_newest else load_choices(lake, model_id)
        found.append(order_searches(choices, own))
        notes.append(Claims("searches", choices.model.price.basis).statement)
        known = pd.MultiIndex.from_frame(choices.hotels[HOTEL])
        new += (~pd.MultiIndex.from_frame(own[HOTEL]).isin(known)).sum()
    if new:
        offers = f"{new:,} of {by_choices.sum():,} offers"
        notes.append(f"{offers} are of new hotels, scored by characteristics.")
    scores = pd.concat(found)[["search_id", "hotel_id", "rank", "utility", "value"]]
    place = pd.Index(rows["search_id"].unique()).get_indexer(scores["search_id"])
    scores = scores.assign(place=place).sort_values(["place", "rank"], ignore_index=True)
    return scores.drop(columns="place"), [*dict.fromkeys(notes)]
