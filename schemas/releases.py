"""What stands between a computed ranking and a published one."""

from stayrank.schemas.common import AS_OF, CITY, WEEK
from stayrank.schemas.rankings import RANKINGS
from stayrank.schemas.runs import SUMMARY
from stayrank.schemas.table import Column, Table

VERSION = Column("version", "id", "The as-of date and a fingerprint of what made the ranking.")

RANKING_HISTORY = Table(
    "ranking_history",
    "Every ranking computed, whether it was published or held.",
    (*RANKINGS.columns, VERSION),
    key=("city", "week", "version", "rank"),
    partition=("city", "week", "version"),
)

CHECKS = Table(
    "checks",
    "The checks of each ranking in `ranking_history`.",
    (
        CITY,
        WEEK,
        VERSION,
        AS_OF,
        Column("check", "id", "The check's name."),
        Column("passed", "flag", "A ranking that fails any check is held."),
        Column("detail", "text", "What was measured, and what to do after a failure."),
    ),
    key=("city", "week", "version", "check"),
    partition=("city", "week", "version"),
)

FAILURES = Table(
    "failures",
    "Markets whose last attempt gave no ranking. A later success removes the row.",
    (CITY, WEEK, AS_OF, Column("reason", "text", "What went wrong, and what to do."), SUMMARY),
    key=("city", "week"),
    partition=("city", "week"),
)

WITHDRAWALS = Table(
    "withdrawals",
    "Cities that an operator has taken out of publication. Runs leave them out.",
    (CITY, Column("withdrawn_at", "time", "When `stayrank withdraw` was run.")),
    key=("city",),
    partition=("city",),
)
