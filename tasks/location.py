"""Placing hotels, reading what people say of their surroundings, and the one location table."""

from dataclasses import replace

import pandas as pd

from stayrank.config import Settings
from stayrank.geo.characteristics import SETTING, count_characteristics
from stayrank.geo.consensus import combine_votes
from stayrank.geo.crime import crime_by_week, read_crime
from stayrank.geo.location import join_location
from stayrank.geo.places import locate
from stayrank.geo.votes import read_votes
from stayrank.identity import UNKNOWN
from stayrank.lake import Lake
from stayrank.markets.register import HotelRegister, hotel_label
from stayrank.outcome import Outcome
from stayrank.schemas.location import (
    CHARACTERISTICS,
    CRIME_RATES,
    CROWD_LABELS,
    GEOTAG_FEATURES,
    HOTEL_CRIME,
    HOTEL_MENTIONS,
    HOTEL_PLACES,
    LOCATION,
    LOCATION_VOTES,
    NEARBY,
    TILE_PREDICTIONS,
)
from stayrank.schemas.reviews import PAGE_FACTS
from stayrank.schemas.sources import REJECTS
from stayrank.tasks.hotels import LOCATION_SOURCES
from stayrank.tasks.sources import SourceRows, reading_outcome, source_stage
from stayrank.tasks.stage import stage
from stayrank.tasks.stage_data import Files, Part

_WHERE = ["hotel_id", "city", "latitude", "longitude"]


_JOINED = (HOTEL_PLACES, CROWD_LABELS, GEOTAG_FEATURES, TILE_PREDICTIONS, CRIME_RATES)

ingest_votes = source_stage("votes", LOCATION_VOTES, read_votes)
ingest_crime = source_stage("crime", CRIME_RATES, read_crime)


def problem_notes(rows: pd.DataFrame, what: str) -> list[str]:
    """Write a sentence for each kind of `problem`, naming one hotel that has it."""
    notes = []
    for problem, some in rows.sort_values(["hotel_id", "city"]).groupby("problem"):
        example = hotel_label(*some.iloc[0][["hotel_id", "city"]])
        notes.append(f"{len(some):,} {what}, such as {example}: {problem}.")
    return notes[:10]


@stage(
    "locate hotels",
    reads=[HOTEL_MENTIONS, PAGE_FACTS],
    writes=[HOTEL_PLACES],
    needs_any=LOCATION_SOURCES,
)
def locate_hotels(lake: Lake) -> Outcome:
    """Give each hotel one checked position: the hotels file's, a booking's, or its page's.

    A position holds for every as-of date, so a backfill leaves the location tables as they are.
    """
    given = lake.read(HOTEL_MENTIONS, columns=_WHERE)
    pages = lake.read(PAGE_FACTS, columns=_WHERE).dropna(subset=["latitude", "longitude"])
    places = locate([given, pages[pages["hotel_id"].isin(given["hotel_id"])]])
    lake.write(HOTEL_PLACES, places, unless_same=True)
    placed, tables = int(places["latitude"].count()), {"Problems": places.dropna(subset="problem")}
    register = HotelRegister(places)
    notes = problem_notes(register.named(register.hotels), "hotels")
    return Outcome("", "done", len(places), placed, len(places) - placed, notes, tables)


@stage(
    "combine votes",
    reads=[LOCATION_VOTES, HOTEL_PLACES],
    writes=[CROWD_LABELS],
    settings=["location.vote_rule"],
    needs_any=["sources.votes"],
)
def label_hotels(lake: Lake, settings: Settings) -> Outcome:
    """Combine the votes on each hotel into labels."""
    votes, places = lake.read(LOCATION_VOTES), lake.read(HOTEL_PLACES)
    register = HotelRegister(places)
    labels = combine_votes(register.numbered(votes), settings.location.vote_rule)
    lake.write(CROWD_LABELS, register.named(labels))
    strays = votes[register.numbers(votes) == UNKNOWN].assign(problem="no hotel has this id")
    is_shared = strays["hotel_id"].isin(places["hotel_id"]) & strays["city"].isna()
    strays.loc[is_shared, "problem"] = "several cities have this id, so add a `city` column"
    notes = problem_notes(strays, "votes")
    if ties := labels["label"].isna().sum():
        notes.append(f"{ties:,} ties gave no label.")
    return Outcome("", "done", len(votes), len(labels), len(strays), notes)


@stage(
    "join location",
    reads=[*_JOINED, HOTEL_MENTIONS],
    writes=[HOTEL_CRIME, LOCATION],
    settings=["sources.crime"],
    needs_any=LOCATION_SOURCES,
)
def write_location(lake: Lake, settings: Settings) -> Outcome:
    """Take each of a hotel's location characteristics from its best source."""
    places, labels, tagged, predictions, rates = map(lake.read, _JOINED)
    register = HotelRegister(places)
    mentions = register.numbered(lake.read(HOTEL_MENTIONS, columns=["hotel_id", "city", "area"]))
    numbers, areas = register.hotels["hotel"], mentions.groupby("hotel")["area"].first()
    crime = crime_by_week(
        register.hotels.assign(area=numbers.map(areas)), rates.assign(hotel=register.numbers(rates))
    )
    lake.write(HOTEL_CRIME, register.named(crime))
    labels, tagged, predictions = map(register.numbered, (labels, tagged, predictions))
    table = join_location(numbers, labels, tagged, predictions, crime)
    lake.write(LOCATION, register.named(table))
    names = [*NEARBY, "restaurants_and_shops", "crime_rate"]
    counts = {name: table[f"{name}_source"].fillna("unknown").value_counts() for name in names}
    shown = pd.DataFrame(counts).T.fillna(0).astype(int).reset_index(names="feature")
    notes = []
    if settings.sources.crime and (unmatched := table["crime_rate"].isna().sum()):
        notes.append(f"{unmatched:,} hotels match no row of the crime table.")
    return Outcome("", "done", len(places), len(table), None, notes, {"Hotels by source": shown})


@stage(
    "code opening survey",
    reads=[
        SourceRows(f"{SETTING}.path"),
        Files(f"{SETTING}.codebook"),
        Files(f"{SETTING}.population"),
    ],
    writes=[CHARACTERISTICS, Part(REJECTS, "opening_survey")],
    needs_any=[SETTING],
)
def code_opening_survey(lake: Lake, settings: Settings) -> Outcome:
    """Count the characteristics that people name in the opening survey."""
    source = settings.sources.opening_survey
    assert source
    table, reading = count_characteristics(source)
    lake.write(REJECTS, reading.rejects, "opening_survey")
    lake.write(CHARACTERISTICS, table)
    return replace(reading_outcome(reading), tables={"Characteristics": table})
