"""Submitting a flow's stages, and accounting for each of them."""

import gc
import logging
from collections import deque
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from datetime import date
from threading import Event
from typing import Any, TypeVar
from uuid import UUID

import pandas as pd
from prefect import get_client, get_run_logger
from prefect.artifacts import (
    create_markdown_artifact,
    create_progress_artifact,
    create_table_artifact,
    update_progress_artifact,
)
from prefect.futures import PrefectWrappedFuture
from prefect.runtime import flow_run
from prefect.task_runners import ThreadPoolTaskRunner
from prefect.utilities.annotations import quote
from threadpoolctl import threadpool_limits

from stayrank.config import Settings
from stayrank.errors import LakeError, StayrankError
from stayrank.flows.summary import describe, summarise
from stayrank.lake import Lake
from stayrank.outcome import Outcome
from stayrank.progress import PROGRESS
from stayrank.releases.migration import migrate
from stayrank.releases.runs import new_run_id, record_run, record_start, stage_rows
from stayrank.schemas import all_tables
from stayrank.spreading import on_cluster
from stayrank.tasks.report import write_report
from stayrank.tasks.stage import Stage, in_order
from stayrank.tasks.stage_task import Held, artifact_key, markdown_table, working
from stayrank.web import interrupted

T = TypeVar("T")
MAX_SHOWN = 500
MAX_PROBLEMS = 10
MAX_ARROWS = 20  # into one task, in the UI's graph
LONGEST_WAIT_SECONDS = 0.5  # so that a cancellation reaches the waiting thread
WAITING_TASKS = 64  # a task holds a thread while it waits its turn; see `stage_task`

log = logging.getLogger("stayrank")
recent_task_runs: deque[UUID] = deque(maxlen=100)  # a server about to stop must have these


@dataclass(eq=False)
class Step:
    """A stage that has been submitted. It starts once the steps in `after` have ended."""

    stage: Stage
    given: dict[str, Any]
    after: set["Step"]
    future: PrefectWrappedFuture[Outcome, Any] | None = None
    outcome: Outcome | None = None


class Run:
    """The stages of one flow run."""

    def __init__(self, settings: Settings, runner: Any) -> None:
        self.settings, self._runner = settings, runner
        self.id = new_run_id(str(flow_run.id))
        self.night: date | None = None
        self.steps: list[Step] = []
        self._unfinished: list[Step] = []
        self._latest: dict[Stage, Step] = {}
        self._some_ended = Event()

    def _migrate(self) -> None:
        with working("bring the lake up to date"):
            migrate(Lake(self.settings.lake))

    def submit(self, stage: Stage, **given: Any) -> Step:
        """Run a stage after those submitted earlier that write what it reads.

        Where one of those fails, it works from the last good table.
        """
        if not self.steps:  # not sooner, since a dry run changes nothing
            self._migrate()
        earlier = {*self._unfinished, *self._latest.values()}
        step = Step(stage, given, {other for other in earlier if stage.follows(other.stage)})
        self._latest[stage] = step
        self.steps.append(step)
        self._unfinished.append(step)
        self._start_if_ready(step)
        return step

    def submit_all(self, stages: Collection[Stage]) -> dict[Stage, Step]:
        """Run stages that take no parameters, in the order that their declarations give."""
        return {stage: self.submit(stage) for stage in in_order(stages)}

    def _start_if_ready(self, step: Step) -> None:
        if step.future or step.outcome or not all(earlier.outcome for earlier in step.after):
            return
        with suppress(StayrankError):  # its task will meet the same fault, and show it
            if step.stage.is_unused(self.settings, **step.given):
                step.outcome = Outcome(step.stage.title.format(**step.given), "skipped")
                return
        parameters = {"settings": self.settings, **step.given}
        # Quoted, or Prefect would search them for results of other tasks and draw false arrows.
        quoted = {name: quote(value) for name, value in parameters.items()}
        tasks = {earlier for earlier in step.after if earlier.future}
        direct = tasks - {earliest for earlier in tasks for earliest in earlier.after}
        arrows = [s.future for s in direct if s.outcome and s.outcome.is_good][:MAX_ARROWS]
        step.future = self._runner.submit(step.stage.task, quoted, wait_for=arrows)
        step.future.wrapped_future.add_done_callback(lambda _: self._some_ended.set())

    def wait(self, step: Step) -> Outcome:
        """Give a step's outcome, also when it failed. Meanwhile others start and are reported."""
        while step.outcome is None:
            self._some_ended.wait(LONGEST_WAIT_SECONDS)
            self._some_ended.clear()
            for other in self._unfinished:  # in the order of submission, so after what it reads
                self._start_if_ready(other)
                if other.future and other.future.wrapped_future.done():
                    _conclude(other, other.future)
            self._unfinished = [other for other in self._unfinished if not other.outcome]
        return step.outcome

    def succeeded(self, steps: Sequence[Step]) -> bool:
        """Wait for the steps, and tell whether none failed or was held."""
        outcomes = [self.wait(step) for step in steps]
        return all(outcome.is_good for outcome in outcomes)

    def begin_night(self, as_of: date) -> None:
        """Say in the UI and in the lake which night this run is for."""
        with get_client(sync_client=True) as client:
            client.set_flow_run_name(UUID(flow_run.id), f"nightly {as_of}")
        self._migrate()
        self.night = as_of
        record_start(Lake(self.settings.lake), self.id, as_of)

    def show(self, title: str, table: pd.DataFrame) -> None:
        """Put a table in the Prefect UI."""
        text = f"# {title.capitalize()}\n\n{markdown_table(table.head(MAX_SHOWN))}"
        create_markdown_artifact(text, key=artifact_key(title))

    def show_all(self, title: str, table: pd.DataFrame) -> None:
        """Put every row of a table in the Prefect UI, where it can be searched."""
        rows = table.astype("str").fillna("").to_dict("records")
        create_table_artifact(rows, key=artifact_key(title), description=f"# {title.capitalize()}")

    def track(self, items: Sequence[T], what: str) -> Iterator[T]:
        """Go through the items, with a progress bar in the terminal and in the UI."""
        bar: Any = create_progress_artifact(0.0, key=artifact_key("progress"), description=what)
        for done, item in enumerate(items, start=1):
            yield item
            update_progress_artifact(bar, 100 * done / len(items))
            log.info(f"[{'#' * (30 * done // len(items)):-<30}] {done} of {len(items)} {what}")


def _conclude(step: Step, future: PrefectWrappedFuture[Outcome, Any]) -> None:
    step.outcome = _outcome_of(step.stage.title.format(**step.given), future)
    recent_task_runs.append(future.task_run_id)
    if step.outcome.status != "skipped" or step.outcome.notes:
        log.log(PROGRESS, describe(step.outcome))
        get_run_logger().info(describe(step.outcome))
    if not step.outcome.is_good:
        get_run_logger().error("\n".join(step.outcome.notes))


def _failure(name: str, error: StayrankError) -> Outcome:
    return Outcome(name, "failed", notes=[str(error)], summary=error.summary)


def _outcome_of(name: str, future: PrefectWrappedFuture[Outcome, Any]) -> Outcome:
    try:
        return future.result()
    except Held as held:
        return held.outcome
    except StayrankError as error:
        return _failure(name, error)
    except Exception as error:
        problem = f"{name} raised {type(error).__name__}. The Prefect UI has the details."
        remedy = "Run again, and report this if it recurs."
        return _failure(name, StayrankError(problem, remedy, cell=str(error)))


def _record(run: Run, outcomes: list[Outcome]) -> None:
    try:
        record_run(Lake(run.settings.lake), run.id, flow_run.flow_name, outcomes, run.night)
    except LakeError:
        if all(outcome.is_good for outcome in outcomes):  # else it would hide the first failure
            raise


def _conclude_run(run: Run, own_failures: list[Outcome]) -> list[Outcome]:
    """Wait for every stage, write the report, and say how the run went."""
    if not (run.steps or run.night):
        return own_failures
    outcomes = [*map(run.wait, run.steps), *own_failures]
    _record(run, outcomes)  # the report tells of it
    outcomes.append(run.wait(run.submit(write_report)))
    _record(run, outcomes)
    with suppress(LakeError):  # which only costs the next run some requests
        for table in all_tables():
            Lake(run.settings.lake).index_footers(table)
    if skipped := [outcome.stage for outcome in outcomes if outcome.status == "skipped"]:
        log.log(PROGRESS, f"{'skipped':<9} {', '.join(skipped)}")
    log.info(summarise(outcomes))
    shown = ["stage", "status", "rows_in", "rows_out", "rejected", "seconds", "notes"]
    run.show(f"stages of {flow_run.flow_name}", stage_rows(outcomes)[shown])
    return outcomes


@contextmanager
def running(settings: Settings) -> Iterator[Run]:
    """Run a flow's stages, report on them, and fail if any of them did."""
    Lake(settings.lake).store.sweep()
    own_failures = []
    # Stages are the unit of parallelism. Under them, BLAS threads only spin.
    with threadpool_limits(1, "blas"), ExitStack() as stack:
        gc.freeze()  # Prefect's import leaves so many objects that a collection stalls every stage
        stack.callback(gc.unfreeze)
        stack.callback(interrupted.clear)
        run = Run(settings, stack.enter_context(ThreadPoolTaskRunner[Any](WAITING_TASKS)))
        if address := settings.operations.dask_scheduler:
            stack.enter_context(on_cluster(address))
        # On Ctrl-C the runner waits for its threads, so those that fetch must be told first.
        stack.push(lambda error, *_: interrupted.set() if error else None)
        try:
            yield run
        except StayrankError as error:
            own_failures.append(_failure("plan the run", error))
        outcomes = _conclude_run(run, own_failures)
    notes = [note for outcome in outcomes if not outcome.is_good for note in outcome.notes]
    if problems := list(dict.fromkeys(notes)):
        more = len(problems) - MAX_PROBLEMS
        rest = [f"... and {more} more; see `stayrank status`."] if more > 0 else []
        raise StayrankError("\n".join([*problems[:MAX_PROBLEMS], *rest]))
