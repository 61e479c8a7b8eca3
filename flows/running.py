"""Submitting a flow's stages, and accounting for each of them."""

import gc
import logging
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any, TypeVar
from uuid import UUID

import pandas as pd
from prefect import Task, get_client, get_run_logger
from prefect.artifacts import (
    create_markdown_artifact,
    create_progress_artifact,
    update_progress_artifact,
)
from prefect.futures import PrefectWrappedFuture
from prefect.runtime import flow_run
from prefect.task_runners import ThreadPoolTaskRunner
from prefect.utilities.annotations import quote
from threadpoolctl import threadpool_limits

from stayrank.config import Settings
from stayrank.errors import LakeError, SettingsError, StayrankError
from stayrank.lake import Lake
from stayrank.outcome import Outcome
from stayrank.schemas.runs import RUNS
from stayrank.tasks.report import write_report
from stayrank.tasks.stage import Held, artifact_key, markdown_table

T = TypeVar("T")
MAX_SHOWN = 500
MAX_PROBLEMS = 10
WAITING_TASKS = 64  # a task holds a thread while it waits for others; `stage` limits those at work

log = logging.getLogger("stayrank")
recent_task_runs: deque[UUID] = deque(maxlen=100)  # a server about to stop must have these


@dataclass
class Step:
    """A stage that has been submitted."""

    name: str
    future: PrefectWrappedFuture[Outcome, Any]
    outcome: Outcome | None = None
    completed: bool = False


class Run:
    """The stages of one flow run. A stage's failure stops only those submitted `after` it."""

    def __init__(self, settings: Settings, runner: Any) -> None:
        self.settings = settings
        self.steps: list[Step] = []
        self._runner = runner

    def submit(self, task: Task[..., Outcome], after: Sequence[Step] = (), **given: Any) -> Step:
        """Start `task(settings, **given)` once the steps in `after` have succeeded."""
        parameters = {"settings": self.settings, **given}
        # Quoted, or Prefect would search them for results of other tasks and draw false arrows.
        # Dask would turn the quotes into tuples.
        quoted = {name: quote(value) for name, value in parameters.items()}
        sent = parameters if self.settings.operations.dask_scheduler else quoted
        future = self._runner.submit(task, sent, wait_for=[step.future for step in after])
        self.steps.append(Step(str(task.task_run_name).format(**parameters), future))
        return self.steps[-1]

    def wait(self, step: Step) -> Outcome:
        """A step's outcome, also when it failed. Meanwhile others are reported as they end."""
        while step.outcome is None:
            step.future.wait(timeout=0.5)
            for other in self.steps:
                if other.outcome is None and other.future.wrapped_future.done():
                    _conclude(other)
        return step.outcome

    def succeeded(self, steps: Sequence[Step]) -> bool:
        outcomes = [self.wait(step) for step in steps]
        return all(step.completed for step in steps) and all(o.is_good for o in outcomes)

    def rename(self, name: str) -> None:
        with get_client(sync_client=True) as client:
            client.set_flow_run_name(UUID(flow_run.id), name)

    def show(self, title: str, table: pd.DataFrame) -> None:
        """Put a table in the Prefect UI."""
        text = f"# {title.capitalize()}\n\n{markdown_table(table.head(MAX_SHOWN))}"
        create_markdown_artifact(text, key=artifact_key(title))

    def track(self, items: Sequence[T], what: str) -> Iterator[T]:
        """Go through the items, with a progress bar in the terminal and in the UI."""
        bar: Any = create_progress_artifact(0.0, key=artifact_key("progress"), description=what)
        for done, item in enumerate(items, start=1):
            yield item
            update_progress_artifact(bar, 100 * done / len(items))
            log.info(f"[{'#' * (30 * done // len(items)):-<30}] {done} of {len(items)} {what}")


def _conclude(step: Step) -> None:
    step.outcome = _outcome_of(step)
    recent_task_runs.append(step.future.task_run_id)
    if step.outcome.status != "skipped":
        log.info(describe(step.outcome))
        get_run_logger().info(describe(step.outcome))
    if not step.outcome.is_good:
        get_run_logger().error("\n".join(step.outcome.notes))


def _outcome_of(step: Step) -> Outcome:
    try:
        step.future.wait()
        if step.future.state.is_pending():
            return Outcome(step.name, "skipped", notes=["An earlier stage failed."])
        outcome = step.future.result()
    except Held as held:
        return held.outcome
    except StayrankError as error:
        return Outcome(step.name, "failed", notes=[str(error)])
    except Exception as error:
        note = f"Run again, and report this if it recurs: {step.name} raised {error!r}."
        return Outcome(step.name, "failed", notes=[f"{note} The Prefect UI has the details."])
    step.completed = True
    return outcome


def describe(outcome: Outcome) -> str:
    counts = {"in": outcome.rows_in, "out": outcome.rows_out, "rejected": outcome.rejected}
    rows = ", ".join(f"{count:,} {name}" for name, count in counts.items() if count)
    line = f"{outcome.status:<9} {outcome.stage}" + (f" ({rows})" if rows else "")
    return "\n          ".join([line, *(outcome.notes if outcome.is_good else ())])


@contextmanager
def _task_runner(settings: Settings) -> Iterator[Any]:
    """Chosen here, not on the flow, because a deployment names a flow before it has settings."""
    if not (address := settings.operations.dask_scheduler):
        with ThreadPoolTaskRunner[Any](max_workers=WAITING_TASKS) as threads:
            yield threads
        return
    with ExitStack() as stack:
        try:
            from prefect_dask import DaskTaskRunner

            cluster = stack.enter_context(DaskTaskRunner(address=address))
            cluster.client.wait_for_workers(1, timeout=300)
        except ImportError:
            raise SettingsError("Install stayrank's `cluster` extra to use Dask.") from None
        except (OSError, ValueError) as error:
            raise SettingsError(
                f"Start the cluster, or correct operations.dask_scheduler: {error}"
            ) from None
        yield cluster


def _record(run: Run, run_id: str, own_failures: list[Outcome]) -> list[Outcome]:
    if not run.steps:
        return own_failures
    outcomes = [*map(run.wait, run.steps), *own_failures]
    brief = [replace(outcome, tables={}) for outcome in outcomes]
    outcomes.append(run.wait(run.submit(write_report, outcomes=brief)))
    if skipped := [outcome.stage for outcome in outcomes if outcome.status == "skipped"]:
        log.info(f"{'skipped':<9} {', '.join(skipped)}")
    rows = RUNS.cast(pd.DataFrame([vars(o) | {"notes": "\n".join(o.notes)} for o in outcomes]))
    shown = ["stage", "status", "rows_in", "rows_out", "rejected", "seconds", "notes"]
    run.show(f"stages of {flow_run.flow_name}", rows[shown])
    rows = rows.assign(flow=flow_run.flow_name, step=rows.index)
    try:
        Lake(run.settings.lake).write(RUNS, rows, run_id)
    except LakeError:
        if all(outcome.is_good for outcome in outcomes):  # else it would hide the first failure
            raise
    return outcomes


@contextmanager
def _imports_frozen() -> Iterator[None]:
    """Prefect's import leaves so many objects that each full collection stalls every stage."""
    gc.freeze()
    try:
        yield
    finally:
        gc.unfreeze()


@contextmanager
def running(settings: Settings) -> Iterator[Run]:
    """Run a flow's stages, report on them, and fail if any of them did."""
    run_id = f"{datetime.now(UTC):%Y%m%d-%H%M%S}-{str(flow_run.id)[:8]}"
    Lake(settings.lake).store.sweep()
    own_failures = []
    # Stages are the unit of parallelism. Under them, BLAS threads only spin.
    with threadpool_limits(1, "blas"), _imports_frozen(), _task_runner(settings) as runner:
        run = Run(settings, runner)
        try:
            yield run
        except StayrankError as error:
            own_failures.append(Outcome("plan the run", "failed", notes=[str(error)]))
        outcomes = _record(run, run_id, own_failures)
    notes = [note for outcome in outcomes if not outcome.is_good for note in outcome.notes]
    if problems := list(dict.fromkeys(notes)):
        more = len(problems) - MAX_PROBLEMS
        rest = [f"... and {more} more; see `stayrank status`."] if more > 0 else []
        raise StayrankError("\n".join([*problems[:MAX_PROBLEMS], *rest]))
