"""What each run did."""

from stayrank.schemas.common import AS_OF, MODEL_ID
from stayrank.schemas.table import Column, Table

NIGHTS = Table(
    "nights",
    "The model that serves each as-of date. It changes only when a past week's data does.",
    (AS_OF, MODEL_ID),
    key=("as_of",),
    partition=("as_of",),
)

RUNS = Table(
    "runs",
    "One row for each stage of each run.",
    (
        Column("run_id", "id", "The start time, and the start of the Prefect flow run's id."),
        Column("flow", "id", "The flow's name."),
        Column("step", "integer", "The order in which stages were started."),
        Column("stage", "text", "The stage's name."),
        Column("status", "id", "done, unchanged, skipped, held or failed."),
        Column("rows_in", "integer", "Rows read.", nullable=True),
        Column("rows_out", "integer", "Rows written.", nullable=True),
        Column("rejected", "integer", "Rows sent to `rejects`.", nullable=True),
        Column("started_at", "time", "When it started.", nullable=True),
        Column("seconds", "number", "Time taken.", "seconds"),
        Column("notes", "text", "What the stage said, a line each."),
    ),
    key=("run_id", "step"),
    partition=("run_id",),
)
