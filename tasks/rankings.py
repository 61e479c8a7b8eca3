"""Ranking a city's markets, and publishing them."""

from datetime import date

import pandas as pd

from stayrank.config import Settings
from stayrank.demand.stored import load_model
from stayrank.errors import InputError
from stayrank.lake import Lake
from stayrank.operations.inputs import history_fingerprint, market_fingerprints
from stayrank.operations.outcome import Outcome, Status
from stayrank.operations.publish import Candidate, is_done, submit
from stayrank.operations.retention import prune
from stayrank.ranking.forecast import Memory
from stayrank.ranking.published import previous_ranking
from stayrank.ranking.rank import city_memory, rank_city
from stayrank.schemas.rankings import FORECAST_WEIGHTS, RANKINGS
from stayrank.tasks.markets import known_before, night_fingerprint
from stayrank.tasks.stage import stage

TOP_COLUMNS = ["rank", "hotel_id", "name", "stars", "price", "utility", "value"]


@stage("weigh history as of {as_of}")
def weigh_history(settings: Settings, as_of: date) -> Outcome:
    lake, title = Lake(settings.lake), f"weigh history as of {as_of}"
    made = night_fingerprint(settings, as_of)
    if lake.is_fresh(made, [FORECAST_WEIGHTS], as_of):
        return Outcome(title, "unchanged")
    known = known_before(settings, as_of)
    weights = pd.DataFrame([city_memory(known)])
    lake.write(FORECAST_WEIGHTS, weights, as_of, fingerprint=made, facts={"cities": known.cities})
    return Outcome(title)


def _summary(lake: Lake, ranking: pd.DataFrame, week: str) -> dict[str, pd.DataFrame]:
    tables = {f"Top hotels, {week}": ranking[TOP_COLUMNS].head(10)}
    if (before := previous_ranking(lake, ranking)) is not None:
        was = ranking["hotel_id"].map(before.set_index("hotel_id")["rank"]).astype("Int64")
        moves = ranking[TOP_COLUMNS[:3]].assign(was=was, climbed=was - ranking["rank"])
        moves = moves[(moves["climbed"] != 0) & (moves[["rank", "was"]].min(axis="columns") <= 20)]
        tables[f"Movers, {week}"] = moves.sort_values("climbed", key=abs, ascending=False).head(5)
    return {title: t.dropna(axis="columns", how="all") for title, t in tables.items() if len(t)}


@stage("rank {city} {weeks[0]}", at_once=1)  # small arrays: threads would only fight for the GIL
def rank_markets(
    settings: Settings, city: str, weeks: list[str], as_of: date, model_id: str, is_live: bool
) -> Outcome:
    lake, title = Lake(settings.lake), f"rank {city} {weeks[0]}"
    sources = history_fingerprint(lake, settings)
    if all(is_done(lake, city, w, as_of, sources=sources, model_id=model_id) for w in weeks):
        return Outcome(title, "unchanged")
    known = known_before(settings, as_of, city)
    if known.bookings.empty:
        raise InputError(
            f"Check the bookings file: it has none for {city} before {as_of}. If the city is gone "
            "for good, `stayrank withdraw` it."
        )
    memory = Memory(
        **lake.read(FORECAST_WEIGHTS, as_of).drop(columns="as_of").to_dict("records")[0]
    )
    made = market_fingerprints(known, weeks, model_id, memory, settings)
    due = [week for week in weeks if not is_done(lake, city, week, as_of, fingerprint=made[week])]
    if not due:
        return Outcome(title, "unchanged")

    rankings = rank_city(known, load_model(lake, model_id), memory, due, settings.markets)
    booked_on, notes = known.bookings["booked_on"], []
    held: dict[str, list[str]] = {}
    tables: dict[str, pd.DataFrame] = {}
    for week, ranking in rankings.items():
        if ranking.empty:
            lake.delete(RANKINGS, city, week)
            notes.append(f"No hotel of {city} is open in {week}.")
            continue
        candidate = Candidate(city, week, as_of, made[week], sources, ranking, booked_on, is_live)
        checks, live = submit(lake, candidate, settings.checks)
        if failed := [check.detail for check in checks if not check.passed]:
            held.setdefault(" ".join(failed), []).append(week)
        elif live and live.as_of > as_of:
            notes.append(
                f"{week} keeps its newer ranking of {live.as_of}. This one is in ranking_history, "
                f"and `stayrank rollback --to {as_of}` would publish it."
            )
        tables = tables or _summary(lake, ranking, week)
        tables[f"Checks, {week}"] = pd.DataFrame(checks)
    holds = [
        f"Fix the input and run again, or overrule with `stayrank accept`: {city} is held for "
        f"{', '.join(those)}. {why}"
        for why, those in held.items()
    ]
    rows = sum(map(len, rankings.values()))
    status: Status = "held" if holds else "done"
    return Outcome(title, status, len(booked_on), rows, None, [*holds, *notes], tables)


@stage("prune history")
def prune_history(settings: Settings, as_of: date, days: int) -> Outcome:
    count = prune(Lake(settings.lake), as_of, days)
    return Outcome("prune history", "done" if count else "unchanged", rows_out=count)
