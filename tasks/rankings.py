"""Ranking a city's markets, and publishing them."""

from datetime import date
from functools import lru_cache

import pandas as pd

from stayrank.config import Settings
from stayrank.config.sources import MarketSettings
from stayrank.errors import InputError
from stayrank.lake import Lake
from stayrank.outcome import Outcome, Status
from stayrank.publishing.inputs import history_fingerprint, market_fingerprints
from stayrank.publishing.models import load_model
from stayrank.publishing.publish import Candidate, Publisher
from stayrank.publishing.published import former_ranks, previous_version
from stayrank.publishing.retention import PRUNED, prune
from stayrank.ranking.cities import City, best_weighting, split_cities
from stayrank.ranking.forecast import Weighting
from stayrank.ranking.rank import rank_city
from stayrank.schemas.demand import MODELS
from stayrank.schemas.facts import ForecastFacts, RankingFacts
from stayrank.schemas.publishing import CHECKS, FAILURES, RANKING_HISTORY
from stayrank.schemas.rankings import FORECAST_WEIGHTS, RANKINGS
from stayrank.tasks.history import KNOWN_TABLES, Known, known_before
from stayrank.tasks.stage import stage
from stayrank.tasks.stage_data import Part
from stayrank.weeks import week_of

TOP_COLUMNS = ["rank", "hotel_id", "name", "stars", "price", "utility", "value"]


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


def _summary(publisher: Publisher, ranking: pd.DataFrame, week: str) -> dict[str, pd.DataFrame]:
    tables = {f"Top hotels, {week}": ranking[TOP_COLUMNS].head(10)}
    if before := previous_version(publisher.ledger, publisher.city, week, publisher.as_of):
        was = former_ranks(publisher.lake, before, ranking["hotel_id"])
        moves = ranking[TOP_COLUMNS[:3]].assign(was=was, climbed=was - ranking["rank"])
        moves = moves[(moves["climbed"] != 0) & ((moves["rank"] <= 20) | (was <= 20))]
        tables[f"Movers, {week}"] = moves.sort_values("climbed", key=abs, ascending=False).head(5)
    return {title: t.dropna(axis="columns", how="all") for title, t in tables.items() if len(t)}


@stage(
    "rank {city} {weeks[0]}",
    reads=[*KNOWN_TABLES, MODELS, FORECAST_WEIGHTS],
    writes=[RANKING_HISTORY, CHECKS, RANKINGS],
    keeps=[FAILURES],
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
    weighting = Weighting(**lake.read(FORECAST_WEIGHTS, as_of).drop(columns="as_of").iloc[0])
    made = market_fingerprints(known, weeks, model_id, weighting)
    if not (due := [week for week in weeks if not publisher.is_done(week, fingerprint=made[week])]):
        return Outcome()

    candidates, notes = {}, []
    for week, ranking in rank_city(known, load_model(lake, model_id), weighting, due).items():
        if len(ranking):
            candidates[week] = Candidate(ranking, made[week])
        else:
            lake.delete(RANKINGS, city, week)
            notes.append(f"No hotel of {city} is open in {week}.")
    checked = publisher.submit(candidates, known.booked_on, settings.checks, is_live=is_live)
    held: dict[str, list[str]] = {}
    tables: dict[str, pd.DataFrame] = {}
    for week, checks in checked.items():
        if failed := [check.detail for check in checks if not check.passed]:
            held.setdefault(" ".join(failed), []).append(week)
        elif (live := publisher.ledger.newest_passing(city, week)) and live.as_of > as_of:
            notes.append(
                f"{week} keeps its newer ranking of {live.as_of}. This one is in ranking_history, "
                f"and `stayrank rollback --to {as_of}` would publish it."
            )
        tables = tables or _summary(publisher, candidates[week].ranking, week)
        tables[f"Checks, {week}"] = pd.DataFrame(checks)
    holds = [
        f"Fix the input and run again, or overrule with `stayrank accept`: {city} is held for "
        f"{', '.join(those)}. {why}"
        for why, those in held.items()
    ]
    rows = sum(len(candidate.ranking) for candidate in candidates.values())
    status: Status = "held" if holds else "done"
    return Outcome("", status, len(known.record.age), rows, None, [*holds, *notes], tables)


@stage("prune history", reads=[RANKINGS], writes=PRUNED, every_run=True)
def prune_history(lake: Lake, as_of: date, days: int) -> Outcome:
    """Delete the stored rankings, models and runs that are older than that."""
    return Outcome(rows_out=prune(lake, as_of, days))
