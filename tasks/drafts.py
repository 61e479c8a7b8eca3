"""Choosing the cities to rank, and drafting their models a batch at a time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date
from functools import lru_cache
from typing import cast

from stayrank.config import Settings
from stayrank.demand.model import DemandModel
from stayrank.errors import InputError
from stayrank.forecast.city_models import city_models
from stayrank.forecast.rates import Weighting
from stayrank.lake import Lake, fingerprint
from stayrank.outcome import Outcome
from stayrank.releases.checks import Check, Evidence, is_yardstick
from stayrank.releases.choices import load_choices, search_inputs
from stayrank.releases.drafts import Drafter, Markets, Origin
from stayrank.releases.inputs import history_fingerprint, market_fingerprints
from stayrank.releases.live import RELEASE_TABLES, open_release
from stayrank.releases.versions import BOOKING, NEW_CITY, SEARCH
from stayrank.schemas.facts import ForecastFacts, SearchedFacts
from stayrank.schemas.rankings import FORECAST_WEIGHTS, STAY_RATES
from stayrank.schemas.searches import SEARCH_DAYS, SEARCH_HOTELS, SEARCHES
from stayrank.searches.city_models import SearchedCities
from stayrank.tasks.history import KNOWN_TABLES, cities_before, trade_before
from stayrank.tasks.rankings import weigh_history
from stayrank.tasks.stage import stage
from stayrank.weeks import week_of


def _published_cities(lake: Lake, as_of: date, *events: str) -> set[str]:
    """List the cities ranked for a date's week. They are tried again, lest one vanish unseen."""
    live = open_release(lake).published(week_of(as_of))
    return {version.city for version in live if version.event in events and version.as_of <= as_of}


def cities_to_rank(settings: Settings, as_of: date) -> list[str]:
    """List the cities with bookings, and those published for this week."""
    lake = Lake(settings.lake)
    weighed = lake.footer(FORECAST_WEIGHTS, as_of)
    if weighed and not weigh_history.is_stale(settings, as_of=as_of):
        booked = weighed.read(ForecastFacts).cities
    elif settings.sources.bookings:
        booked = trade_before(lake, settings, as_of).history.cities
    else:
        booked = []
    return sorted({*booked, *_published_cities(lake, as_of, BOOKING, SEARCH)})


def searched_cities(settings: Settings, model_id: str, as_of: date) -> tuple[set[str], set[str]]:
    """List the cities to rank from searches, and the thin ones. Without a model, none is thin."""
    lake = Lake(settings.lake)
    footer = lake.footer(SEARCH_HOTELS, model_id) if model_id else None
    counts = footer.read(SearchedFacts).searches if footer else {}
    ranked = {city for city, count in counts.items() if count >= settings.searches.min_searches}
    ranked |= _published_cities(lake, as_of, SEARCH)
    return ranked, counts.keys() - ranked


@dataclass(frozen=True)
class Batch:
    """Some cities to draft with one fit.

    Attributes:
        markets: `NEW_CITY` among them asks for the model of new cities.
        number: Such as `2/10`, for its stage's title.
        checks: What the fit as a whole has been checked for.
    """

    markets: Markets
    as_of: date
    model_id: str
    is_nightly: bool
    number: str = "1/1"
    checks: Sequence[Check] = ()


def _draft(
    lake: Lake,
    settings: Settings,
    batch: Batch,
    sources: str,
    add_city: Callable[[Drafter, str, list[str]], None],
) -> Outcome:
    """Make, score and check the models that are due. The outcome's result is their draft."""
    origin = Origin(batch.as_of, batch.model_id, sources, batch.is_nightly)
    drafter = Drafter(open_release(lake), origin, settings.checks, batch.checks)
    draft = drafter.draft(batch.markets, lambda city, weeks: add_city(drafter, city, weeks))
    return Outcome(rows_in=len(batch.markets), rows_out=len(draft.versions), result=draft)


@stage(
    "rank from bookings {batch.number} as of {batch.as_of}",
    reads=[*KNOWN_TABLES, FORECAST_WEIGHTS, *RELEASE_TABLES],
    settings=["markets", "demand", "checks", "sources.searches"],
    every_run=True,  # each version carries its own fingerprint
    at_once=1,  # more would only fight for the GIL
)
def rank_from_bookings(lake: Lake, settings: Settings, batch: Batch) -> Outcome:
    """Draft cities' models from their bookings."""
    as_of, model_id, sources = batch.as_of, batch.model_id, history_fingerprint(lake, settings)
    weights = lake.read_arrow(FORECAST_WEIGHTS, as_of).drop("as_of").to_pylist()
    weighting = Weighting(**weights[0])

    def add_city(drafter: Drafter, city: str, weeks: list[str]) -> None:
        if not (known := cities_before(lake, settings, as_of, sources).get(city)):
            raise InputError(
                f"It has none for {city} before {as_of}.",
                "Check the bookings file, or `stayrank withdraw` the city if it is gone for good.",
            )
        made = market_fingerprints(known, weeks, model_id, weighting)
        if due := [week for week in weeks if not drafter.is_done(city, week, made[week])]:
            fitted = cast(DemandModel, drafter.release.fitted(model_id))
            models = city_models(known, fitted, weighting, due)
            evidence = Evidence(
                len(known.record.age),
                is_fallback=bool(settings.sources.searches),
                weeks=settings.markets.history_weeks,
            )
            drafter.add({made[week]: models[week] for week in due}, evidence)

    return _draft(lake, settings, batch, sources, add_city)


@lru_cache(maxsize=1)
def _fit_by_city(lake: Lake, model_id: str, as_of: date, sources: str) -> SearchedCities:
    """Prepare a fit once for all batches."""
    return SearchedCities(load_choices(lake, model_id), as_of, lake.read(STAY_RATES, as_of))


@stage(
    "rank from searches {batch.number} as of {batch.as_of}",
    reads=[SEARCHES, SEARCH_HOTELS, SEARCH_DAYS, STAY_RATES, *KNOWN_TABLES, *RELEASE_TABLES],
    settings=["markets", "demand", "searches", "checks"],
    every_run=True,
    at_once=1,
)
def rank_from_searches(lake: Lake, settings: Settings, batch: Batch) -> Outcome:
    """Draft cities' models from a fit to searches."""
    as_of, model_id = batch.as_of, batch.model_id
    sources = search_inputs(lake, settings, as_of)

    def add_city(drafter: Drafter, city: str, weeks: list[str]) -> None:
        due = [week for week in weeks if not drafter.is_done(city, week)]
        made = {week: fingerprint(sources, model_id, city, week) for week in due}
        if city == NEW_CITY:
            drafter.add_new_cities(made)
            return
        cities = _fit_by_city(lake, model_id, as_of, sources)
        live, count = drafter.release.record.newest_passing(city), cities.searches.get(city, 0)
        was_searched = live and live.is_ranked and live.event == SEARCH
        if not count and live and was_searched and is_yardstick(drafter.release, live):
            raise InputError(
                f"It has no search with a click for {city} before {as_of}.",
                "Check the searches file, or `stayrank withdraw` the city if it is gone for good.",
            )
        needed = settings.searches.min_searches
        evidence = Evidence(count, SEARCH, needed, weeks=settings.markets.history_weeks)
        drafter.add({made[week]: cities.model(city, week) for week in due}, evidence)

    return _draft(lake, settings, batch, sources, add_city)
