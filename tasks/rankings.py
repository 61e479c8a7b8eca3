"""Ranking a city's markets, and publishing them."""

from datetime import date

import pandas as pd

from stayrank.config import Settings
from stayrank.demand.stored import load_model
from stayrank.errors import InputError
from stayrank.lake import Lake, fingerprint
from stayrank.operations.outcome import Outcome
from stayrank.operations.publish import Candidate, submit
from stayrank.ranking.forecast import Memory
from stayrank.ranking.rank import city_memory, rank_city
from stayrank.schemas.rankings import FORECAST_WEIGHTS, RANKINGS
from stayrank.tasks.markets import known_before
from stayrank.tasks.stage import stage


@stage("weigh history as of {as_of}")
def weigh_history(settings: Settings, as_of: date) -> Outcome:
    lake, title = Lake(settings.lake), f"weigh history as of {as_of}"
    known = known_before(settings, as_of)
    made = fingerprint(known.bookings, known.listed, as_of)
    if lake.is_fresh(made, [FORECAST_WEIGHTS], as_of):
        return Outcome(title, "unchanged")
    lake.write(FORECAST_WEIGHTS, pd.DataFrame([city_memory(known)]), as_of, fingerprint=made)
    return Outcome(title)


@stage("rank {city} {weeks[0]}")
def rank_markets(
    settings: Settings, city: str, weeks: list[str], as_of: date, model_id: str
) -> Outcome:
    lake, title = Lake(settings.lake), f"rank {city} {weeks[0]}"
    known = known_before(settings, as_of, city)
    if known.bookings.empty:
        raise InputError(f"Choose a later week: {city} has no bookings before {as_of}.")
    inputs = (known.bookings, known.hotels, known.rates, known.market_sizes, *known.features)
    memory = lake.read(FORECAST_WEIGHTS, as_of).drop(columns="as_of")
    made = fingerprint(inputs, as_of, model_id, memory, settings.markets)
    due = [week for week in weeks if not lake.is_fresh(made, [RANKINGS], city, week)]
    if not due:
        return Outcome(title, "unchanged")
    model = load_model(lake, model_id)
    rankings = rank_city(known, model, Memory(**memory.iloc[0]), due, settings.markets)
    notes, tables = [], {}
    for week, ranking in rankings.items():
        candidate = Candidate(city, week, as_of, made, ranking, known.bookings["booked_on"])
        checks = submit(lake, candidate, settings.checks)
        notes += [f"{city} {week} is held. {c.detail}" for c in checks if not c.passed]
        tables[f"Checks, {week}"] = pd.DataFrame(checks)
    rows = sum(map(len, rankings.values()))
    return Outcome(
        title, "held" if notes else "done", len(known.bookings), rows, None, notes, tables
    )
