"""What each run did."""

from dataclasses import replace

from stayrank.schemas.common import AS_OF, MODEL_ID
from stayrank.schemas.table import Column, Table

NIGHTS = Table(
    "nights",
    "The model that serves each as-of date. It changes only when a past week's data does.",
    (AS_OF, MODEL_ID),
    key=("as_of",),
    partition=("as_of",),
)

_COUNTS = (
    Column("rows_in", "integer", "Rows read.", nullable=True),
    Column("rows_out", "integer", "Rows written.", nullable=True),
    Column("rejected", "integer", "Rows sent to `rejects`.", nullable=True),
)
_STAGE = Column("stage", "text", "The stage's name.")
_NOTES = Column("notes", "text", "What the stage said, a line each.")
SUMMARY = Column("summary", "text", "A failure without paths, addresses or cells.", nullable=True)

RECEIPTS = Table(
    "receipts",
    "What each stage last worked from and left. While both hold, it is unchanged.",
    (
        _STAGE,
        Column("inputs", "id", "A fingerprint of its inputs, settings and code."),
        Column("outputs", "id", "A fingerprint of what it wrote."),
        Column("key", "text", "What later stages need to find its output."),
        *_COUNTS,
        _NOTES,
        Column("details", "text", "Those of its notes that bear on no result.", nullable=True),
    ),
    partition=("stage",),
)

RUNS = Table(
    "runs",
    "One row for each stage of each run. Until it ends, a nightly run has one row: `running`.",
    (
        Column("run_id", "id", "The start time, and the start of the Prefect flow run's id."),
        Column("flow", "id", "The flow's name."),
        Column("step", "integer", "The order in which stages were started."),
        _STAGE,
        Column("status", "id", "done, unchanged, skipped, held, failed or running."),
        *_COUNTS,
        Column("started_at", "time", "When it started.", nullable=True),
        Column("seconds", "number", "Time taken.", "seconds"),
        _NOTES,
        SUMMARY,
        replace(AS_OF, about="The date of a nightly run.", nullable=True),
    ),
    key=("run_id", "step"),
    partition=("run_id",),
)
