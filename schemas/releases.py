"""What is live, and everything that was computed for it."""

from dataclasses import replace

from stayrank.schemas.common import AS_OF, BATCH, CITY, MODEL_ID, VERSION, WEEK
from stayrank.schemas.rankings import RANKINGS
from stayrank.schemas.runs import SUMMARY
from stayrank.schemas.table import Column, Table

OF_VERSION = ("city", "week", "version")

RELEASES = Table(
    "releases",
    "The record of what is live: a row for each stored version of a city's model for a week. "
    "The model for new cities has an empty `city`.",
    (
        CITY,
        WEEK,
        VERSION,
        AS_OF,
        Column("verdict", "id", "`passed`, `held` or `rolled back`."),
        Column("detail", "text", "The checks that it failed, or what an operator did."),
        Column("is_thin", "flag", "It orders offers, but has too few searches for `rankings`."),
        Column("is_nightly", "flag", "A nightly run made it, and not a backfill."),
        Column("event", "id", "What it learned from: `search` or `booking`."),
        Column("events", "integer", "How many of them the city had.", minimum=0),
        Column("hotels", "integer", "How many are for sale in the week.", minimum=0),
        MODEL_ID,
        Column("sources", "id", "A fingerprint of the inputs, settings and code of its run."),
        BATCH,
        Column("computed_at", "time", "When it was stored."),
        Column("is_live", "flag", "It is the newest that passed, and its city is not withdrawn."),
    ),
    key=OF_VERSION,
)

RANKING_HISTORY = Table(
    "ranking_history",
    "The ranking of every version in `releases`, whether it is live, held or thin.",
    (*RANKINGS.columns, VERSION, BATCH),
    key=(*OF_VERSION, "rank"),
    partition=("batch",),
)

UNRANKED_HOTELS = replace(
    RANKING_HISTORY,
    name="unranked_hotels",
    about="Hotels that a version's ranking left out as sold out, not yet open or gone. Ranks and "
    "values are as if they were on offer.",
    key=(*OF_VERSION, "hotel_id"),
)

CHECKS = Table(
    "checks",
    "What the checks found in each version. An operator may since have overruled them.",
    (
        CITY,
        WEEK,
        VERSION,
        AS_OF,
        Column("check", "id", "The check's name."),
        Column("passed", "flag", "A version that fails any check is held."),
        Column("detail", "text", "What was measured, and its limit."),
        BATCH,
    ),
    key=(*OF_VERSION, "check"),
    partition=("batch",),
)

FAILURES = Table(
    "failures",
    "Cities and weeks whose last attempt gave no model. A later success removes the row.",
    (
        CITY,
        WEEK,
        AS_OF,
        Column("reason", "text", "What went wrong, and what to do."),
        SUMMARY,
        Column("is_held", "flag", "No model was tried, because of a finding.", nullable=True),
    ),
    key=("city", "week"),
)

WITHDRAWALS = Table(
    "withdrawals",
    "Cities that an operator has taken out of service. Runs leave them out.",
    (CITY, Column("withdrawn_at", "time", "When `stayrank withdraw` was run.")),
    key=("city",),
)
