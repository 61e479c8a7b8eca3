"""Placing hotels, reading what people say of their surroundings, and the one location table."""

from datetime import date, timedelta

import pandas as pd

from stayrank.config import Settings
from stayrank.errors import SettingsError, nearest
from stayrank.geo.characteristics import SETTING, tally
from stayrank.geo.crime import crime_by_week, read_crime
from stayrank.geo.location import join_location
from stayrank.geo.votes import read_votes, restore_ids
from stayrank.lake import Lake, digest_files, fingerprint
from stayrank.outcome import Outcome
from stayrank.schemas.location import (
    CHARACTERISTICS,
    CRIME_RATES,
    CROWD_LABELS,
    GEOTAG_FEATURES,
    HOTEL_CRIME,
    HOTEL_PLACES,
    LOCATION,
    LOCATION_VOTES,
    NEARBY,
    TILE_PREDICTIONS,
)
from stayrank.schemas.reviews import PAGE_FACTS
from stayrank.schemas.sources import BOOKINGS, HOTELS, REJECTS
from stayrank.sources import find_files
from stayrank.sources.reader import attribute_name
from stayrank.tasks.sources import ingest
from stayrank.tasks.stage import stage

_WHERE = ["hotel_id", "city", "latitude", "longitude"]


def _has_source(settings: Settings) -> bool:
    names = ("tiles", "osm", "geonames", "votes", "crime")
    return any(getattr(settings.sources, name) for name in names)


def problem_notes(rows: pd.DataFrame, what: str) -> list[str]:
    """A sentence for each kind of `problem`, naming one `hotel_id` that has it."""
    return [
        f"{len(hotels):,} {what}, such as {hotels.min()}: {problem}."
        for problem, hotels in rows.groupby("problem")["hotel_id"]
    ][:10]


@stage("locate hotels")
def locate_hotels(settings: Settings, as_of: date) -> Outcome:
    lake, title = Lake(settings.lake), "locate hotels"
    if not _has_source(settings):
        lake.delete(HOTEL_PLACES)
        return Outcome(title, "skipped")
    inputs, earlier = lake.digest(HOTELS, BOOKINGS, PAGE_FACTS), lake.footer(HOTEL_PLACES)

    def made(all_known_on: str) -> str:
        return fingerprint(inputs, min(as_of.isoformat(), all_known_on))

    if earlier and earlier.fingerprint == made(earlier.facts["all_known_on"]):
        return Outcome(title, "unchanged")
    from stayrank.geo.places import locate

    booked = lake.read(BOOKINGS, columns=[*_WHERE, "booked_on"])
    all_known_on = f"{booked['booked_on'].max() + timedelta(days=1):%F}" if len(booked) else ""
    booked = booked[booked["booked_on"] < pd.Timestamp(as_of)]
    latest = booked.groupby(_WHERE, dropna=False)["booked_on"].max().sort_values(kind="stable")
    given = pd.concat([lake.read(HOTELS, columns=_WHERE), latest[::-1].reset_index()[_WHERE]])
    pages = lake.read(PAGE_FACTS, columns=["hotel_id", "latitude", "longitude"]).dropna()
    places = locate([given, pages[pages["hotel_id"].isin(given["hotel_id"])]])
    facts = {"all_known_on": all_known_on}
    lake.write(HOTEL_PLACES, places, fingerprint=made(all_known_on), facts=facts)
    problems, placed = places.dropna(subset="problem"), int(places["latitude"].count())
    tables = {"Problems": problems.head(100)} if len(problems) else {}
    notes = problem_notes(places, "hotels")
    return Outcome(title, "done", len(places), placed, len(places) - placed, notes, tables)


@stage("read votes")
def ingest_votes(settings: Settings) -> Outcome:
    return ingest(Lake(settings.lake), "votes", settings.sources.votes, LOCATION_VOTES, read_votes)


@stage("read crime")
def ingest_crime(settings: Settings) -> Outcome:
    return ingest(Lake(settings.lake), "crime", settings.sources.crime, CRIME_RATES, read_crime)


@stage("combine votes")
def label_hotels(settings: Settings) -> Outcome:
    lake, title, rule = Lake(settings.lake), "combine votes", settings.location.vote_rule
    if settings.sources.votes is None:
        lake.delete(CROWD_LABELS)
        return Outcome(title, "skipped")
    made = fingerprint(lake.digest(LOCATION_VOTES, HOTEL_PLACES), rule)
    if lake.is_fresh(made, [CROWD_LABELS]):
        return Outcome(title, "unchanged")
    from stayrank.geo.consensus import combine_votes

    votes = lake.read(LOCATION_VOTES)
    hotel_ids = restore_ids(votes["hotel_id"], lake.read(HOTEL_PLACES)["hotel_id"])
    labels = combine_votes(votes.assign(hotel_id=hotel_ids).dropna(subset="hotel_id"), rule)
    lake.write(CROWD_LABELS, labels, fingerprint=made)
    strays = votes[hotel_ids.isna()].assign(problem="no hotel has this id")
    notes = problem_notes(strays, "votes")
    if ties := labels["label"].isna().sum():
        notes.append(f"{ties:,} ties gave no label.")
    return Outcome(title, "done", len(votes), len(labels), len(strays), notes)


def _areas(lake: Lake, column: str | None) -> pd.Series:
    """Each hotel's area, by its id."""
    if column is None:
        return pd.Series(dtype="str")
    hotels = lake.read(HOTELS).drop_duplicates("hotel_id").set_index("hotel_id")
    if attribute_name(column) not in hotels:
        raise SettingsError(
            f"sources.crime.by names {column!r}, which [sources.hotels] does not have. The nearest "
            f"it has: {nearest(column, hotels.columns)}."
        )
    return hotels[attribute_name(column)]


@stage("join location")
def write_location(settings: Settings) -> Outcome:
    lake, title, sources = Lake(settings.lake), "join location", settings.sources
    if not _has_source(settings):
        lake.delete(LOCATION)
        lake.delete(HOTEL_CRIME)
        return Outcome(title, "skipped")
    parts = (HOTEL_PLACES, CROWD_LABELS, GEOTAG_FEATURES, TILE_PREDICTIONS, CRIME_RATES)
    by = sources.crime.by if sources.crime else None
    made = fingerprint(lake.digest(*parts), by, by and lake.digest(HOTELS))
    if lake.is_fresh(made, [HOTEL_CRIME, LOCATION]):
        return Outcome(title, "unchanged")
    places, labels, tagged, predictions, rates = map(lake.read, parts)
    crime = crime_by_week(places.assign(area=places["hotel_id"].map(_areas(lake, by))), rates)
    lake.write(HOTEL_CRIME, crime, fingerprint=made)
    table = join_location(places["hotel_id"], labels, tagged, predictions, crime)
    lake.write(LOCATION, table, fingerprint=made)
    names = [*NEARBY, "restaurants_and_shops", "crime_rate"]
    counts = {name: table[f"{name}_source"].fillna("unknown").value_counts() for name in names}
    shown = pd.DataFrame(counts).T.fillna(0).astype(int).reset_index(names="feature")
    notes = []
    if sources.crime and (unmatched := table["crime_rate"].isna().sum()):
        notes.append(f"{unmatched:,} hotels match no row of the crime table.")
    return Outcome(title, "done", len(places), len(table), None, notes, {"Hotels by source": shown})


@stage("code opening survey")
def code_opening_survey(settings: Settings) -> Outcome:
    lake, title = Lake(settings.lake), "code opening survey"
    if (source := settings.sources.opening_survey) is None:
        lake.delete(CHARACTERISTICS)
        lake.delete(REJECTS, "opening_survey")
        return Outcome(title, "skipped")
    given = filter(None, [source.path, source.codebook, source.population])
    made = fingerprint(source, [digest_files(find_files(path, SETTING)) for path in given])
    if lake.is_fresh(made, [CHARACTERISTICS]):
        return Outcome(title, "unchanged")
    result = tally(source)
    lake.write(REJECTS, result.reading.rejects, "opening_survey", fingerprint=made)
    lake.write(CHARACTERISTICS, result.table, fingerprint=made)
    good, bad = len(result.reading.rows), len(result.reading.rejects)
    tables = {"Characteristics": result.table}
    return Outcome(title, "done", good + bad, len(result.table), bad, result.notes, tables)
