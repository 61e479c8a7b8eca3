"""Ranking a city's markets, and publishing them."""

from datetime import date
from functools import lru_cache

import pandas as pd

from stayrank.config import Settings
from stayrank.config.sources import MarketSettings
from stayrank.errors import InputError
from stayrank.lake import Lake
from stayrank.outcome import Outcome
from stayrank.publishing.evidence import Evidence
from stayrank.publishing.inputs import history_fingerprint, market_fingerprints
from stayrank.publishing.models import load_model
from stayrank.publishing.publish import KEEPS, WRITES, Candidate, Publisher
from stayrank.publishing.retention import PRUNED, prune
from stayrank.ranking.cities import City, best_weighting, split_cities
from stayrank.ranking.forecast import Weighting
from stayrank.ranking.rank import rank_city
from stayrank.schemas.demand import MODELS
from stayrank.schemas.facts import ForecastFacts, RankingFacts
from stayrank.schemas.rankings import FORECAST_WEIGHTS, RANKINGS
from stayrank.tasks.history import KNOWN_TABLES, Known, known_before
from stayrank.tasks.stage import stage
from stayrank.tasks.stage_data import Part
from stayrank.weeks import week_of


@lru_cache(maxsize=1)
def _cities(known: Known, settings: MarketSettings) -> dict[str, City]:
    return split_cities(known.history, settings, known.markets)


@stage(
    "weigh history as of {as_of}",
    reads=KNOWN_TABLES,
    writes=[Part(FORECAST_WEIGHTS, "{as_of}")],
    settings=["markets"],
)
def weigh_history(lake: Lake, settings: Settings, as_of: date) -> Outcome:
    """Learn how past bookings are best weighted in the forecast."""
    cities = _cities(known_before(settings, as_of), settings.markets)
    weights = pd.DataFrame([best_weighting(cities)])
    lake.write(FORECAST_WEIGHTS, weights, as_of, facts=ForecastFacts(cities=[*cities]))
    return Outcome()


def cities_to_rank(settings: Settings, as_of: date) -> list[str]:
    """List the cities with bookings, and those published for this week, lest one vanish unseen."""
    lake = Lake(settings.lake)
    files, weighed = lake.listing(RANKINGS), lake.footer(FORECAST_WEIGHTS, as_of)
    if weighed and not weigh_history.is_stale(settings, as_of=as_of):
        booked = weighed.read(ForecastFacts).cities
    else:
        booked = known_before(settings, as_of).history.cities
    this_week = (files.footer(name) for name in files.names if f".{week_of(as_of)}." in name)
    live = [f for f in this_week if f and f.read(RankingFacts).as_of <= as_of]
    return sorted({*booked, *(footer.key[0] for footer in live)})


@stage(
    "rank {city} {weeks[0]}",
    reads=[*KNOWN_TABLES, MODELS, FORECAST_WEIGHTS],
    writes=WRITES,
    keeps=KEEPS,
    settings=["markets", "demand", "checks"],
    every_run=True,  # each stored ranking carries its own fingerprint
    at_once=1,  # small arrays: threads would only fight for the GIL
)
def rank_markets(
    lake: Lake,
    settings: Settings,
    city: str,
    weeks: list[str],
    as_of: date,
    model_id: str,
    is_live: bool,
) -> Outcome:
    """Rank a city's weeks that have no ranking from these inputs yet, then check and publish."""
    sources = history_fingerprint(lake, settings)
    publisher = Publisher(lake, city, weeks, as_of, sources)
    if all(publisher.is_done(week, sources=sources, model_id=model_id) for week in weeks):
        return Outcome()
    if not (known := _cities(known_before(settings, as_of), settings.markets).get(city)):
        raise InputError(
            f"It has none for {city} before {as_of}.",
            "Check the bookings file, or `stayrank withdraw` the city if it is gone for good.",
        )
    weights = lake.read(FORECAST_WEIGHTS, as_of).drop(columns="as_of")
    weighting = Weighting(**weights.iloc[0].to_dict())
    made = market_fingerprints(known, weeks, model_id, weighting)
    if not (due := [week for week in weeks if not publisher.is_done(week, fingerprint=made[week])]):
        return Outcome()

    ranked = rank_city(known, load_model(lake, model_id), weighting, due)
    candidates = {week: Candidate(ranking, made[week]) for week, ranking in ranked.items()}
    evidence = Evidence(known.booked_on, "booking")
    return publisher.publish(candidates, evidence, settings.checks, is_live=is_live)


@stage("prune history", reads=[RANKINGS], writes=PRUNED, every_run=True)
def prune_history(lake: Lake, as_of: date, days: int) -> Outcome:
    """Delete the stored rankings, models and runs that are older than that."""
    return Outcome(rows_out=prune(lake, as_of, days))
