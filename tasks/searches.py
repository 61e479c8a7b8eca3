"""Fitting the choice model to searches, and ranking cities with it."""

from datetime import date
from functools import lru_cache

import pandas as pd

from stayrank.config import Settings
from stayrank.errors import InputError
from stayrank.lake import Lake, fingerprint
from stayrank.outcome import Outcome
from stayrank.releases import choices as stored
from stayrank.releases.checks import Check, Evidence
from stayrank.releases.drafts import Drafter, Markets, Origin
from stayrank.releases.live import RELEASE_TABLES, open_release
from stayrank.releases.versions import NEW_CITY, SEARCH
from stayrank.schemas.checks import SET_ASIDE
from stayrank.schemas.facts import SearchedFacts, ShownFacts
from stayrank.schemas.rankings import STAY_RATES
from stayrank.schemas.searches import (
    SEARCH_DAYS,
    SEARCH_HOTELS,
    SEARCHES,
    SHOWN_HOTELS,
)
from stayrank.searches import joining
from stayrank.searches.city_models import SearchedCities
from stayrank.tasks.stage import stage
from stayrank.weeks import week_of


@stage(
    "list shown hotels", reads=[SEARCHES, SET_ASIDE], writes=[SHOWN_HOTELS], needs_any=[SEARCHES]
)
def list_shown_hotels(lake: Lake) -> Outcome:
    """List the hotels that searches show, so that the other sources' rows find their cities.

    Only the days from the first changed one on are read.
    """
    days, last = lake.footers(SEARCHES), lake.footer(SHOWN_HOTELS)
    digests = stored.trusted_digests(lake, days)
    now = {day.key[0]: digest[:12] for day, digest in zip(days, digests, strict=True)}
    before = last.read(ShownFacts).days if last else {}
    changed = [day for day in now | before if now.get(day) != before.get(day)]
    kept, since = SHOWN_HOTELS.empty(), min(now)
    if before and changed:
        kept, since = lake.read(SHOWN_HOTELS), min(changed)
        kept = kept[kept["first_shown"] < since]
    columns = ["city", "hotel_id", "currency", "searched_at"]
    parts = stored.read_days(lake, [day for day in days if day.key[0] >= since], columns)
    hotels = joining.shown_hotels(
        pd.concat([kept, *map(joining.shown_hotels, parts)]), "first_shown"
    )
    lake.write(SHOWN_HOTELS, hotels, facts=ShownFacts(days=now))
    return Outcome(rows_out=len(hotels))


def searched_cities(settings: Settings, model_id: str, as_of: date) -> tuple[set[str], set[str]]:
    """List the cities to rank from searches, and the thin ones. Without a model, none is thin.

    The first includes those that are published from searches for this week, lest one vanish unseen.
    """
    lake = Lake(settings.lake)
    live = open_release(lake).published(week_of(as_of))
    ranked = {
        version.city for version in live if version.event == SEARCH and version.as_of <= as_of
    }
    if not (model_id and (footer := lake.footer(SEARCH_HOTELS, model_id))):
        return ranked, set()
    counts = footer.read(SearchedFacts).searches
    ranked |= {city for city, count in counts.items() if count >= settings.searches.min_searches}
    return ranked, counts.keys() - ranked


@lru_cache(maxsize=1)
def _fit_by_city(lake: Lake, model_id: str, as_of: date, sources: str) -> SearchedCities:
    """Prepare a fit once for all batches."""
    return SearchedCities(stored.load_choices(lake, model_id), as_of, lake.read(STAY_RATES, as_of))


@stage(
    "rank from searches {batch} as of {as_of}",
    reads=[SEARCH_HOTELS, SEARCH_DAYS, STAY_RATES, *RELEASE_TABLES],
    settings=["searches", "checks"],
    every_run=True,  # each version carries its own fingerprint
    at_once=1,  # more would only fight for the GIL
)
def rank_from_searches(
    lake: Lake,
    settings: Settings,
    markets: Markets,
    as_of: date,
    model_id: str,
    is_nightly: bool,
    batch: str,
    sources: str,
    trial: Check | None = None,
) -> Outcome:
    """Make, score and check the models that are due. The outcome's result is their draft.

    Args:
        markets: `NEW_CITY` among them asks for the model of new cities.
        sources: The `search_inputs`.
        trial: How the model did against the live one.
    """
    release = open_release(lake)
    origin = Origin(as_of, model_id, sources, is_nightly)
    drafter = Drafter(release, origin, settings.checks, [trial] if trial else [])

    def add_city(city: str, weeks: list[str]) -> None:
        due = [week for week in weeks if not drafter.is_done(city, week)]
        made = {week: fingerprint(sources, model_id, city, week) for week in due}
        if city == NEW_CITY:
            drafter.add_new_cities(made)
            return
        cities = _fit_by_city(lake, model_id, as_of, sources)
        live, count = release.record.newest_passing(city), cities.searches.get(city, 0)
        if not count and live and live.is_ranked and live.event == SEARCH:
            raise InputError(
                f"It has no search with a click for {city} before {as_of}.",
                "Check the searches file, or `stayrank withdraw` the city if it is gone for good.",
            )
        evidence = Evidence(count, SEARCH, settings.searches.min_searches)
        drafter.add({made[week]: cities.model(city, week) for week in due}, evidence)

    draft = drafter.draft(markets, add_city)
    return Outcome(rows_in=len(markets), rows_out=len(draft.versions), result=draft)
