"""What the checks of the evidence measured, found and set aside."""

from dataclasses import replace

from stayrank.schemas.common import CITY, HOTEL_ID, MONEY
from stayrank.schemas.table import Column, Table

SOURCE = Column("source", "id", "The source's name in the settings, or `location`.")
STAGE = Column("stage", "id", "`evidence`, or `features` for reviews and location.")
FIRST_DAY = Column("first_day", "date", "The first day. It is 1970-01-01 in a source without days.")
LAST_DAY = Column("last_day", "date", "The last day so far.")

PROFILES = Table(
    "profiles",
    "What each source held for each city and day.",
    (
        SOURCE,
        Column("period", "id", "The day's month or quarter, or `all` for a source of one file."),
        replace(CITY, about="Or else a pair of currencies, or `(unknown hotels)`."),
        Column("day", "date", "When the rows were made. It is 1970-01-01 if they do not say."),
        Column("is_former", "flag", "It is the last trusted reading of a day since changed."),
        Column("rows", "integer", "How many there are."),
        Column("events", "integer", "Searches, bookings, or else hotels."),
        Column("hotels", "integer", "How many the rows name."),
        Column("currency", "label", "The commonest, which alone counts for price.", nullable=True),
        Column("figures", "numbers", "By `measure:column`, such as `median:price`."),
        Column("samples", "labels", "By column, a few hotels' hashed ids and values, packed."),
    ),
    key=("source", "city", "day", "is_former"),
    partition=("source", "period"),
)

HOTEL_CITIES = Table(
    "hotel_cities",
    "The city in which each hotel was first seen. It places the rows that name none.",
    (HOTEL_ID, CITY),
    key=("hotel_id",),
)

_FINDING = (
    SOURCE,
    replace(CITY, about="Empty where the source as a whole is at fault."),
    Column("measure", "id", "What was measured, such as `median`."),
    Column("column", "id", "The column in which it was measured."),
    FIRST_DAY,
    LAST_DAY,
    Column("before", "number", "What was normal."),
    Column("after", "number", "What these days show."),
    Column("against", "text", "`its past`, `its last reading`, or what else gave `before`."),
    Column("is_open", "flag", "It has not ended, so the city is held."),
    Column("is_minor", "flag", "It rests on too little to fail a run."),
)

FINDINGS = Table(
    "findings",
    "Each run of days on which a source's profile for a city was not what it should be.",
    (*_FINDING, STAGE),
    partition=("stage",),
)

ALARMS = Table(
    "alarms",
    "The findings that have failed a run.",
    (*_FINDING, Column("raised_on", "date", "The as-of date of the last such run.")),
)

SOURCE_AGES = Table(
    "source_ages",
    "How old each source's newest rows were in the last 28 nightly runs.",
    (
        SOURCE,
        Column("as_of", "date", "The run's date."),
        Column("days", "integer", "It is 1 if the source had rows of the day before."),
    ),
    key=("source", "as_of"),
)

ACCEPTED_CHANGES = Table(
    "accepted_changes",
    "The findings that an operator accepted as real, and the same changes wherever they showed.",
    (*_FINDING, Column("accepted_at", "time", "When it last took effect.", nullable=True)),
)

SET_ASIDE = Table(
    "set_aside",
    "The days of each source and city that no fit reads, and those whose prices are restated.",
    (
        SOURCE,
        CITY,
        FIRST_DAY,
        LAST_DAY,
        Column("factor", "number", "If given, the rows stay, at prices times this.", nullable=True),
    ),
    order=("source", "city", "first_day"),
)

FEATURES_SET_ASIDE = replace(
    SET_ASIDE, name="features_set_aside", about="As `set_aside`, for reviews and location."
)

PROFILE_SUMMARY = Table(
    "profile_summary",
    "Each source's profile for each city, as a mean over its last seven days that have rows.",
    (
        SOURCE,
        CITY,
        replace(LAST_DAY, about="The last day with rows."),
        Column(
            "rows", "number", "On a day. In searches and bookings, silent days between count too."
        ),
        Column("events", "number", "Searches, bookings, or else hotels, on a day."),
        Column("hotels", "number", "Named on a day."),
        Column("price", "number", "The median.", MONEY, nullable=True),
        Column("clicks", "number", "For each search, as the log gives them.", nullable=True),
        Column("bookings", "number", "For each search.", nullable=True),
        Column("blanks", "number", "The share of optional cells that are empty.", nullable=True),
        Column("days_set_aside", "integer", "Of all its days."),
        Column("is_quiet", "flag", "The source has lately gone on without it."),
        STAGE,
    ),
    key=("source", "city"),
    partition=("stage",),
)
