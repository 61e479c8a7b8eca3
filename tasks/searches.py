"""Fitting the choice model to searches, and ranking cities with it."""

from dataclasses import dataclass
from datetime import date
from functools import lru_cache, partial

import pandas as pd

from stayrank.config import Settings
from stayrank.errors import InputError
from stayrank.lake import Lake, fingerprint
from stayrank.outcome import Outcome
from stayrank.ranking.from_searches import have_left, rank_week
from stayrank.releases import choices as stored
from stayrank.releases.evidence import Evidence
from stayrank.releases.models import MODEL_TABLES
from stayrank.releases.publish import KEEPS, WRITES, Candidate, Publisher
from stayrank.schemas.demand import MODELS
from stayrank.schemas.rankings import FORMER, STAY_RATES, UNRANKED_HOTELS
from stayrank.schemas.searches import (
    SEARCH_DAYS,
    SEARCH_HOTELS,
    SEARCH_NIGHTS,
    SEARCHES,
    SHOWN_HOTELS,
)
from stayrank.schemas.sources import EXCHANGE_RATES
from stayrank.searches import joining
from stayrank.searches.log import NoClicks, gather
from stayrank.tasks.history import KNOWN_TABLES, known_before
from stayrank.tasks.stage import stage
from stayrank.tasks.stage_data import Given, Part

MAX_LISTED = 5


@stage("list shown hotels", reads=[SEARCHES], writes=[SHOWN_HOTELS], needs_any=[SEARCHES])
def list_shown_hotels(lake: Lake) -> Outcome:
    """List the hotels that searches show, so that the other sources' rows find their cities."""
    columns = ["city", "hotel_id", "currency", "searched_at"]
    parts = map(joining.shown_hotels, stored.read_days(lake, lake.footers(SEARCHES), columns))
    hotels = joining.shown_hotels(pd.concat(parts), "first_shown")
    lake.write(SHOWN_HOTELS, hotels, unless_same=True)
    return Outcome(rows_out=len(hotels))


@dataclass(frozen=True)
class _EarlierSearches:
    name: str = SEARCHES.name

    def version(self, lake: Lake, settings: Settings, given: Given) -> object:
        days = stored.days_before(lake, given["as_of"], settings.markets.history_weeks)
        return [day.digest for day in days]


def _thin_note(thin: pd.Series, least: int) -> str:
    return (
        f"{len(thin):,} cities have fewer than {least} searches with a click, too thin to rank "
        f"from searches, such as {', '.join(thin.index[:MAX_LISTED])}. `stayrank score` still "
        "orders their searches, and the table search_days counts them all."
    )


@stage(
    "fit choices as of {as_of}",
    reads=[_EarlierSearches(), *KNOWN_TABLES],
    writes=[Part(table, "{key}") for table in (*MODEL_TABLES, SEARCH_HOTELS, SEARCH_DAYS)],
    keeps=[Part(SEARCH_NIGHTS, "{as_of}")],
    settings=["markets", "demand", "searches", "sources.bookings"],
    repeats_notes=True,
)
def fit_choice_model(lake: Lake, settings: Settings, as_of: date) -> Outcome:
    """Fit the choice model on the searches before a date. The outcome's key is its id."""
    from stayrank.searches.fit import fit_log

    known, rates = known_before(lake, settings, as_of).history, lake.read(EXCHANGE_RATES)
    days = stored.days_before(lake, as_of, settings.markets.history_weeks)
    parts = (joining.as_in_history(part, known, rates) for part in stored.read_days(lake, days))
    try:
        choices = fit_log(
            gather(parts, as_of, partial(joining.describe_profiles, known=known)), settings
        )
    except NoClicks as error:
        if not settings.sources.bookings:
            raise
        return Outcome(status="skipped", notes=[error.problem])
    choices = joining.with_listed_hotels(choices, known)
    model_id, model = stored.save_choices(lake, choices, as_of), choices.model
    lake.write(SEARCH_NIGHTS, pd.DataFrame({"model_id": [model_id]}), as_of)

    notes, tables = [model.price.verdict, *model.notes], {"Weights": model.coefficients()}
    counts, least = choices.searches_by_city, settings.searches.min_searches
    if len(thin := counts[counts < least].sort_values(ascending=False, kind="stable")):
        notes.append(_thin_note(thin, least))
        tables["Too thin to rank from searches"] = thin.reset_index()
    return Outcome(rows_in=sum(day.rows for day in days), notes=notes, tables=tables, key=model_id)


def searched_cities(settings: Settings, model_id: str, week: str, as_of: date) -> set[str]:
    """List cities with enough searches, and those published from them, lest one vanish."""
    lake = Lake(settings.lake)
    counts = lake.read(SEARCH_DAYS, model_id).groupby("city")["searches"].sum()
    live = stored.published_from_searches(lake, week)
    enough = counts.index[counts >= settings.searches.min_searches]
    return {*enough, *(city for city, (then, _) in live.items() if then <= as_of)}


@lru_cache(maxsize=1)
def _night(
    lake: Lake, model_id: str, as_of: date, inputs: str
) -> tuple[stored.Choices, pd.DataFrame]:
    return stored.load_choices(lake, model_id), lake.read(STAY_RATES, as_of)


@stage(
    "rank {city} {weeks[0]} from searches",
    reads=[MODELS, SEARCH_HOTELS, SEARCH_DAYS, STAY_RATES],
    writes=[*WRITES, UNRANKED_HOTELS],
    keeps=KEEPS,
    settings=["searches", "checks"],
    every_run=True,  # each stored ranking carries its own fingerprint
    at_once=1,
)
def rank_from_searches(
    lake: Lake,
    settings: Settings,
    city: str,
    weeks: list[str],
    as_of: date,
    model_id: str,
    inputs: str,
    is_live: bool,
) -> Outcome:
    """Rank a city's weeks that have no ranking from these `search_inputs`, and publish them."""
    publisher = Publisher(lake, city, weeks, as_of, inputs)
    if all(publisher.is_done(week, sources=inputs, model_id=model_id) for week in weeks):
        return Outcome()
    choices, rates = _night(lake, model_id, as_of, inputs)
    hotels, days, rates = (
        rows[rows["city"] == city] for rows in (choices.hotels, choices.days, rates)
    )
    if days.empty:
        raise InputError(
            f"It has no search with a click for {city} before {as_of}.",
            "Check the searches file, or `stayrank withdraw` the city if it is gone for good.",
        )
    has_left, candidates = have_left(hotels, days, as_of), {}
    for week in weeks:
        ranking, unranked = rank_week(hotels, rates, choices.model, week, as_of, has_left)
        if publisher.is_done(week, fingerprint=(made := fingerprint(ranking, unranked, inputs))):
            continue
        if unranked.empty:
            lake.delete(UNRANKED_HOTELS, as_of, city, week)
        else:  # first, since whoever sees the new ranking looks for these
            lake.write(UNRANKED_HOTELS, unranked, as_of, city, week)
        sold_out = unranked["hotel_id"][unranked["price_source"] != FORMER].tolist()
        candidates[week] = Candidate(ranking, made, sold_out)
    if not candidates:
        return Outcome()
    evidence = Evidence(
        days["date"].repeat(days["searches"]), stored.EVENT, settings.searches.min_searches
    )
    return publisher.publish(candidates, evidence, settings.checks, is_live=is_live)
