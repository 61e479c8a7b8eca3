"""The blind comparison of rankings."""

from stayrank.schemas.common import AS_OF, CITY, WEEK
from stayrank.schemas.table import Column, Table

PAIR_ID = Column("pair_id", "id", "Names a pair of lists without telling what made them.")
JUDGE = Column("judge", "label", "Who judges the pair.")

STUDY_PAIRS = Table(
    "study_pairs",
    "The key to each exported ballot, which judges must not see.",
    (
        Column("study_id", "id", "One export."),
        PAIR_ID,
        JUDGE,
        CITY,
        WEEK,
        AS_OF,
        Column("baseline", "id", "What made the other list."),
        Column("our_side", "id", "`A` or `B`: the list that stayrank made."),
    ),
    key=("pair_id",),
    partition=("study_id",),
)

STUDY_VOTES = Table(
    "study_votes",
    "Judges' votes, as imported.",
    (PAIR_ID, JUDGE, Column("choice", "id", "`A`, `B` or `tie`.")),
    key=("pair_id", "judge"),
)
