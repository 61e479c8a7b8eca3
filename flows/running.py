"""Submitting a flow's stages, and accounting for each of them."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import pandas as pd
from prefect import Task
from prefect.artifacts import create_markdown_artifact
from prefect.futures import PrefectFuture
from prefect.runtime import flow_run
from prefect.task_runners import ThreadPoolTaskRunner

from stayrank.config import Settings
from stayrank.errors import StayrankError
from stayrank.lake import Lake
from stayrank.operations.outcome import Outcome
from stayrank.schemas.runs import RUNS
from stayrank.tasks.stage import artifact_key, markdown_table

log = logging.getLogger("stayrank")


@dataclass
class Step:
    """A stage that has been submitted."""

    name: str
    future: PrefectFuture[Outcome]
    outcome: Outcome | None = None


class Run:
    """The stages of one flow run. A stage's failure stops only those submitted `after` it."""

    def __init__(self, settings: Settings, runner: Any) -> None:
        self.settings = settings
        self._runner = runner
        self._steps: list[Step] = []

    def submit(self, task: Task[..., Outcome], after: Sequence[Step] = (), **given: Any) -> Step:
        """Start `task(settings, **given)` once the steps in `after` have succeeded."""
        parameters = {"settings": self.settings, **given}
        future = self._runner.submit(task, parameters, wait_for=[step.future for step in after])
        self._steps.append(Step(str(task.task_run_name).format(**parameters), future))
        return self._steps[-1]

    def wait(self, step: Step) -> Outcome:
        """A step's outcome, also when it failed."""
        if step.outcome is None:
            step.future.wait()
            step.outcome = _outcome_of(step)
            log.info(describe(step.outcome))
        return step.outcome

    def succeeded(self, steps: Sequence[Step]) -> bool:
        outcomes = [self.wait(step) for step in steps]
        return all(step.future.state.is_completed() for step in steps) and all(
            outcome.is_good for outcome in outcomes
        )

    def outcomes(self) -> list[Outcome]:
        return [self.wait(step) for step in self._steps]


def _outcome_of(step: Step) -> Outcome:
    if step.future.state.is_pending():
        return Outcome(step.name, "skipped", notes=["An earlier stage failed."])
    result = step.future.result(raise_on_failure=False)
    if isinstance(result, Outcome):
        return result
    if isinstance(result, StayrankError):
        return Outcome(step.name, "failed", notes=[str(result)])
    note = f"Run again, and report this if it recurs: {step.name} raised {result!r}."
    log.debug(note, exc_info=result)
    return Outcome(step.name, "failed", notes=[note])


def describe(outcome: Outcome) -> str:
    counts = {"in": outcome.rows_in, "out": outcome.rows_out, "rejected": outcome.rejected}
    rows = ", ".join(f"{count:,} {name}" for name, count in counts.items() if count)
    line = f"{outcome.status:<9} {outcome.stage}" + (f" ({rows})" if rows else "")
    return "\n          ".join([line, *(outcome.notes if outcome.is_good else ())])


@contextmanager
def running(settings: Settings) -> Iterator[Run]:
    """Run a flow's stages, record them, and fail if any of them did."""
    run_id = f"{datetime.now(UTC):%Y%m%d-%H%M%S}-{str(flow_run.id)[:8]}"
    lake = Lake(settings.lake)
    lake.store.sweep()
    with ThreadPoolTaskRunner[Any](max_workers=4) as runner:
        run = Run(settings, runner)
        yield run
        outcomes = run.outcomes()
    rows = pd.DataFrame([vars(o) | {"notes": "\n".join(o.notes)} for o in outcomes])
    shown = RUNS.cast(
        rows[["stage", "status", "rows_in", "rows_out", "rejected", "seconds", "notes"]]
    )
    create_markdown_artifact(
        markdown_table(shown), key=artifact_key(f"{flow_run.flow_name} stages")
    )
    lake.write(RUNS, rows.assign(flow=flow_run.flow_name, step=rows.index), run_id)
    if problems := [note for o in outcomes if not o.is_good for note in o.notes]:
        raise StayrankError("\n".join(dict.fromkeys(problems)))
