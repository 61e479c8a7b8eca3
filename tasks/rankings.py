"""Ranking a city's markets, and publishing them."""

from datetime import date

import pandas as pd

from stayrank.config import Settings
from stayrank.errors import InputError
from stayrank.forecast.rates import Weighting, learn_weighting
from stayrank.lake import Lake
from stayrank.markets.stays import stay_rates
from stayrank.model.claims import describe_order
from stayrank.outcome import Outcome
from stayrank.ranking.rank import CityRanker
from stayrank.releases.evidence import Evidence
from stayrank.releases.inputs import history_fingerprint, market_fingerprints
from stayrank.releases.models import load_model
from stayrank.releases.publish import KEEPS, WRITES, Candidate, Publisher
from stayrank.releases.retention import PRUNED, prune
from stayrank.schemas.demand import MODELS
from stayrank.schemas.facts import ForecastFacts, RankingFacts
from stayrank.schemas.rankings import FORECAST_WEIGHTS, RANKINGS, STAY_RATES, UNRANKED_HOTELS
from stayrank.tasks.history import (
    KNOWN_TABLES,
    TRADE_TABLES,
    cities_before,
    records_before,
    trade_before,
)
from stayrank.tasks.stage import stage
from stayrank.tasks.stage_data import Part
from stayrank.weeks import week_of


@stage(
    "weigh history as of {as_of}",
    reads=TRADE_TABLES,
    writes=[Part(FORECAST_WEIGHTS, "{as_of}")],
    settings=["markets"],
)
def weigh_history(lake: Lake, settings: Settings, as_of: date) -> Outcome:
    """Learn how past bookings are best weighted in the forecast."""
    cities = records_before(lake, settings, as_of)
    weights = pd.DataFrame([learn_weighting([*cities.values()])])
    lake.write(FORECAST_WEIGHTS, weights, as_of, facts=ForecastFacts(cities=[*cities]))
    return Outcome()


@stage(
    "collect rates as of {as_of}",
    reads=TRADE_TABLES,
    writes=[Part(STAY_RATES, "{as_of}")],
    settings=["markets"],
)
def collect_rates(lake: Lake, settings: Settings, as_of: date) -> Outcome:
    """Keep the rates and closures that a ranking for a stay needs."""
    rates = stay_rates(trade_before(lake, settings, as_of).history)
    lake.write(STAY_RATES, rates, as_of)
    return Outcome(rows_out=len(rates))


def cities_to_rank(settings: Settings, as_of: date) -> list[str]:
    """List the cities with bookings, and those published for this week, lest one vanish unseen."""
    lake = Lake(settings.lake)
    files, weighed = lake.listing(RANKINGS), lake.footer(FORECAST_WEIGHTS, as_of)
    if weighed and not weigh_history.is_stale(settings, as_of=as_of):
        booked = weighed.read(ForecastFacts).cities
    else:
        booked = trade_before(lake, settings, as_of).history.cities
    this_week = (files.footer(name) for name in files.names if f".{week_of(as_of)}." in name)
    live = [f for f in this_week if f and f.read(RankingFacts).as_of <= as_of]
    return sorted({*booked, *(footer.key[0] for footer in live)})


@stage(
    "rank {city} {weeks[0]}",
    reads=[*KNOWN_TABLES, MODELS, FORECAST_WEIGHTS],
    writes=[*WRITES, UNRANKED_HOTELS],
    keeps=KEEPS,
    settings=["markets", "demand", "checks"],
    every_run=True,  # each stored ranking carries its own fingerprint
    at_once=2,  # one computes while one writes; more would only fight for the GIL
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
    if not (known := cities_before(lake, settings, as_of, sources).get(city)):
        raise InputError(
            f"It has none for {city} before {as_of}.",
            "Check the bookings file, or `stayrank withdraw` the city if it is gone for good.",
        )
    weighting = Weighting(**lake.read_arrow(FORECAST_WEIGHTS, as_of).drop("as_of").to_pylist()[0])
    made = market_fingerprints(known, weeks, model_id, weighting)
    if not (due := [week for week in weeks if not publisher.is_done(week, fingerprint=made[week])]):
        return Outcome()

    ranker, candidates = CityRanker(known, load_model(lake, model_id), weighting), {}
    for week in due:
        if (unranked := ranker.unranked(week)) is None:
            lake.delete(UNRANKED_HOTELS, as_of, city, week)
        else:  # first, since whoever sees the new ranking looks for these
            lake.write(UNRANKED_HOTELS, unranked, as_of, city, week)
        absent = () if unranked is None else unranked["hotel_id"].tolist()
        candidates[week] = Candidate(ranker.rank(week), made[week], absent)
    evidence = Evidence(known.booked_on, "booking")
    return publisher.publish(candidates, evidence, settings.checks, is_live=is_live)


@stage("describe rankings", reads=[RANKINGS], every_run=True)
def describe_rankings(lake: Lake, cities: list[str], week: str) -> Outcome:
    """Say what a week's published orders rest on, and how closely they follow sales."""
    columns = ["rank", "bookings", "evidence", "price_basis"]
    found = (lake.read(RANKINGS, city, week, columns=columns) for city in cities)
    return Outcome(notes=describe_order([rows for rows in found if rows["evidence"].count()]))


@stage("prune history", reads=[RANKINGS], writes=PRUNED, every_run=True)
def prune_history(lake: Lake, as_of: date, days: int) -> Outcome:
    """Delete the stored rankings, models and runs that are older than that."""
    return Outcome(rows_out=prune(lake, as_of, days))
