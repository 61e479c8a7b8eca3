"""The table `runs`: recording a run, and reading how the last night and later runs went."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime

import pandas as pd

from stayrank.lake import Lake
from stayrank.outcome import Outcome
from stayrank.schemas.runs import RUNS

NIGHTLY = "stayrank-nightly"
UNDER_WAY = "running"
MAX_READ = 50  # runs, in looking back for a nightly one
_SUFFIX = ".parquet"


@dataclass(frozen=True)
class RecordedRun:
    """One run's rows of `runs`.

    Attributes:
        as_of: The date of a nightly run.
    """

    run_id: str
    flow: str
    as_of: date | None
    began: datetime
    stages: pd.DataFrame


def new_run_id(flow_run_id: str) -> str:
    """Name a run so that later runs sort after it."""
    return f"{datetime.now(UTC):%Y%m%d-%H%M%S}-{flow_run_id[:8]}"


def stage_rows(outcomes: Sequence[Outcome]) -> pd.DataFrame:
    """Give the columns of `runs` that outcomes hold."""
    return RUNS.cast(pd.DataFrame([vars(o) | {"notes": "\n".join(o.notes)} for o in outcomes]))


def record_run(
    lake: Lake, run_id: str, flow: str, outcomes: Sequence[Outcome], as_of: date | None = None
) -> None:
    """Write a run's rows, in place of any that it wrote before."""
    rows = stage_rows(outcomes)
    lake.write(RUNS, rows.assign(flow=flow, step=rows.index, as_of=pd.Timestamp(as_of)), run_id)


def record_start(lake: Lake, run_id: str, as_of: date) -> None:
    """Record that a night has begun, so that one that is killed leaves a trace."""
    begun = Outcome("run the night", "running", started_at=datetime.now(UTC))
    record_run(lake, run_id, NIGHTLY, [begun], as_of)


def record_stop(lake: Lake, flow_run_id: str) -> bool:
    """Mark a night as failed if it ended without recording how. Gives whether it had."""
    for run in recent_runs(lake):
        if run.run_id.endswith(flow_run_id[:8]) and (run.stages["status"] == UNDER_WAY).any():
            why = "It was stopped before its end. Run it again."
            rows = run.stages.assign(status="failed", notes=why, summary=why)
            lake.write(RUNS, rows, run.run_id)
            return True
    return False


def recent_runs(lake: Lake) -> list[RecordedRun]:
    """Read the last nightly run and those after it, oldest first."""
    names = sorted(name for name in lake.store.names(RUNS.name) if name.endswith(_SUFFIX))
    runs: list[RecordedRun] = []
    for run_id in [name.removesuffix(_SUFFIX) for name in reversed(names[-MAX_READ:])]:
        rows, footer = lake.read(RUNS, run_id), lake.footer(RUNS, run_id)
        if footer is None or rows.empty:
            continue
        rows = rows.fillna({"summary": ""})
        night, began = rows["as_of"].iloc[0], rows["started_at"].min()
        as_of = night.date() if pd.notna(night) else None
        began = began if pd.notna(began) else datetime.fromisoformat(footer.written_at)
        runs.insert(0, RecordedRun(run_id, rows["flow"].iloc[0], as_of, began, rows))
        if runs[0].flow == NIGHTLY:
            break
    return runs
