"""Placing hotels, reading what people say of their surroundings, and the one location table."""

from dataclasses import replace

import pandas as pd

from stayrank.config import Settings
from stayrank.errors import SettingsError, nearest
from stayrank.geo.characteristics import SETTING, count_characteristics
from stayrank.geo.consensus import combine_votes
from stayrank.geo.crime import crime_by_week, read_crime
from stayrank.geo.location import join_location
from stayrank.geo.places import locate
from stayrank.geo.votes import read_votes
from stayrank.identity import hotel_ids
from stayrank.lake import Lake
from stayrank.markets.keys import fold_city, fold_shared, match_hotels, unfold_city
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
from stayrank.schemas.sources import HOTELS, REJECTS
from stayrank.sources.reader import attribute_name
from stayrank.tasks.hotels import LOCATION_SOURCES
from stayrank.tasks.sources import SourceRows, reading_outcome, source_stage
from stayrank.tasks.stage import stage
from stayrank.tasks.stage_data import Files, Part

_WHERE = ["hotel_id", "city", "latitude", "longitude"]


_JOINED = (HOTEL_PLACES, CROWD_LABELS, GEOTAG_FEATURES, TILE_PREDICTIONS, CRIME_RATES)

ingest_votes = source_stage("votes", LOCATION_VOTES, read_votes)
ingest_crime = source_stage("crime", CRIME_RATES, read_crime)


def problem_notes(rows: pd.DataFrame, what: str) -> list[str]:
    """A sentence for each kind of `problem`, naming one `hotel_id` that has it."""
    return [
        f"{len(hotels):,} {what}, such as {hotels.min()}: {problem}."
        for problem, hotels in rows.groupby("problem")["hotel_id"]
    ][:10]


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
    if not (
        lake.footer(HOTEL_PLACES) and HOTEL_PLACES.conform(places).equals(lake.read(HOTEL_PLACES))
    ):
        lake.write(HOTEL_PLACES, places)
    problems, placed = places.dropna(subset="problem"), int(places["latitude"].count())
    tables = {"Problems": problems.head(100)} if len(problems) else {}
    notes = problem_notes(fold_shared(places), "hotels")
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
    ids = hotel_ids(places["hotel_id"]).respell(votes["hotel_id"]).fillna(votes["hotel_id"])
    votes = match_hotels(votes.assign(hotel_id=ids), places)
    is_known = votes["hotel_id"].isin(fold_shared(places)["hotel_id"])
    labels = combine_votes(votes[is_known], settings.location.vote_rule)
    lake.write(CROWD_LABELS, unfold_city(labels))
    strays = votes[~is_known].assign(problem="no hotel has this id")
    is_shared = strays["hotel_id"].isin(places["hotel_id"])
    strays.loc[is_shared, "problem"] = "several cities have this id, so add a `city` column"
    notes = problem_notes(strays, "votes")
    if ties := labels["label"].isna().sum():
        notes.append(f"{ties:,} ties gave no label.")
    return Outcome("", "done", len(votes), len(labels), len(strays), notes)


def _areas(lake: Lake, column: str | None, places: pd.DataFrame) -> pd.Series:
    """Each hotel's area, by its id."""
    if column is None:
        return pd.Series(dtype="str")
    hotels = (
        match_hotels(lake.read(HOTELS).sort_values("valid_from", na_position="first"), places)
        .drop_duplicates("hotel_id", keep="last")
        .set_index("hotel_id")
    )
    if attribute_name(column) not in hotels:
        raise SettingsError(
            "The hotels have no column of the name in sources.crime.by.",
            f"Correct it. The nearest: {nearest(column, hotels.columns)}.",
        )
    return hotels[attribute_name(column)]


@stage(
    "join location",
    reads=[*_JOINED, HOTELS],
    writes=[HOTEL_CRIME, LOCATION],
    settings=["sources.crime"],
    needs_any=LOCATION_SOURCES,
)
def write_location(lake: Lake, settings: Settings) -> Outcome:
    """Take each of a hotel's location characteristics from its best source."""
    by = settings.sources.crime.by if settings.sources.crime else None
    places, labels, tagged, predictions, rates = map(lake.read, _JOINED)
    areas, rates, places = (
        _areas(lake, by, places),
        match_hotels(rates, places),
        fold_shared(places),
    )
    crime = crime_by_week(places.assign(area=places["hotel_id"].map(areas)), rates)
    lake.write(HOTEL_CRIME, unfold_city(crime))
    labels, tagged, predictions = map(fold_city, (labels, tagged, predictions))
    table = join_location(places["hotel_id"], labels, tagged, predictions, crime)
    lake.write(LOCATION, unfold_city(table))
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
