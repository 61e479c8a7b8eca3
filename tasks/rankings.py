"""Ranking a city's markets, and publishing them."""

from datetime import date

import pandas as pd

from stayrank.config import Settings
from stayrank.errors import InputError
from stayrank.lake import Lake
from stayrank.outcome import Outcome, Status
from stayrank.publishing.inputs import history_fingerprint, market_fingerprints
from stayrank.publishing.models import load_model
from stayrank.publishing.publish import Candidate, Publisher
from stayrank.publishing.published import former_ranks, previous_version
from stayrank.publishing.retention import prune
from stayrank.ranking.cities import best_memory
from stayrank.ranking.forecast import Memory
from stayrank.ranking.rank import rank_city
from stayrank.schemas.rankings import FORECAST_WEIGHTS, RANKINGS
from stayrank.tasks.markets import cities_before, night_fingerprint
from stayrank.tasks.stage import stage

TOP_COLUMNS = ["rank", "hotel_id", "name", "stars", "price", "utility", "value"]


@stage("weigh history as of {as_of}")
def weigh_history(settings: Settings, as_of: date) -> Outcome:
    lake, title = Lake(settings.lake), f"weigh history as of {as_of}"
    made = night_fingerprint(settings, as_of)
    if lake.is_fresh(made, [FORECAST_WEIGHTS], as_of):
        return Outcome(title, "unchanged")
    cities = cities_before(settings, as_of)
    weights = pd.DataFrame([best_memory(cities)])
    lake.write(FORECAST_WEIGHTS, weights, as_of, fingerprint=made, facts={"cities": [*cities]})
    return Outcome(title)


def _summary(publisher: Publisher, ranking: pd.DataFrame, week: str) -> dict[str, pd.DataFrame]:
    tables = {f"Top hotels, {week}": ranking[TOP_COLUMNS].head(10)}
    if before := previous_version(publisher.ledger, publisher.city, week, publisher.as_of):
        was = former_ranks(publisher.lake, before, ranking["hotel_id"])
        moves = ranking[TOP_COLUMNS[:3]].assign(was=was, climbed=was - ranking["rank"])
        moves = moves[(moves["climbed"] != 0) & ((moves["rank"] <= 20) | (was <= 20))]
        tables[f"Movers, {week}"] = moves.sort_values("climbed", key=abs, ascending=False).head(5)
    return {title: t.dropna(axis="columns", how="all") for title, t in tables.items() if len(t)}


@stage("rank {city} {weeks[0]}", at_once=1)  # small arrays: threads would only fight for the GIL
def rank_markets(
    settings: Settings, city: str, weeks: list[str], as_of: date, model_id: str, is_live: bool
) -> Outcome:
    lake, title = Lake(settings.lake), f"rank {city} {weeks[0]}"
    sources = history_fingerprint(lake, settings)
    publisher = Publisher(lake, city, weeks, as_of, sources)
    if all(publisher.is_done(week, sources=sources, model_id=model_id) for week in weeks):
        return Outcome(title, "unchanged")
    if not (known := cities_before(settings, as_of).get(city)):
        raise InputError(
            f"Check the bookings file: it has none for {city} before {as_of}. If the city is gone "
            "for good, `stayrank withdraw` it."
        )
    weights = lake.read(FORECAST_WEIGHTS, as_of, columns=list(vars(Memory())))
    memory = Memory(**weights.iloc[0].to_dict())
    made = market_fingerprints(known, weeks, model_id, memory)
    if not (due := [week for week in weeks if not publisher.is_done(week, fingerprint=made[week])]):
        return Outcome(title, "unchanged")

    candidates, notes = {}, []
    for week, ranking in rank_city(known, load_model(lake, model_id), memory, due).items():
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
    return Outcome(title, status, len(known.record.age), rows, None, [*holds, *notes], tables)


@stage("prune history")
def prune_history(settings: Settings, as_of: date, days: int) -> Outcome:
    count = prune(Lake(settings.lake), as_of, days)
    return Outcome("prune history", "done" if count else "unchanged", rows_out=count)
