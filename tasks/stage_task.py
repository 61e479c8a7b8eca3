"""A stage as a Prefect task, which reports its outcome in the UI."""

import inspect
import logging
import re
from contextlib import AbstractContextManager, nullcontext
from functools import cache, partial
from threading import Semaphore
from typing import Any

import pandas as pd
from prefect import Task, get_run_logger
from prefect.artifacts import create_markdown_artifact
from prefect.cache_policies import NO_CACHE

from stayrank.outcome import Outcome
from stayrank.progress import PROGRESS, reported
from stayrank.quoting import for_markdown
from stayrank.spreading import spread
from stayrank.tasks.stage import Stage

MAX_ARTIFACT_ROWS = 50


@cache
def _turns(at_once: int) -> Semaphore:
    """Limit how many stages work at once. A cluster sets its own limit."""
    return Semaphore(at_once)


class Held(Exception):
    """Fails the task of a stage whose outcome is not good, so that the UI shows it in red."""

    def __init__(self, outcome: Outcome) -> None:
        super().__init__(outcome)
        self.outcome = outcome

    def __str__(self) -> str:
        return "\n".join(self.outcome.notes)


def markdown_table(frame: pd.DataFrame) -> str:
    def cell(value: object) -> str:
        if pd.api.types.is_scalar(value) and pd.isna(value):
            return ""
        if isinstance(value, float):
            return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"
        return for_markdown(str(value))

    columns = [column.tolist() for _, column in frame.items()]
    rows = [frame.columns, ["---"] * frame.shape[1], *zip(*columns, strict=True)]
    return "\n".join(f"| {' | '.join(map(cell, row))} |" for row in rows)


def artifact_key(name: str) -> str:
    """Dates are left out, so that the UI keeps each stage's artifacts as one series."""
    name = re.sub(r"(as of )?\d{4}-(W\d\d|\d\d-\d\d)|stayrank", "", name)
    return re.sub(r"[^a-z0-9]+", "-", f"stayrank {name}".lower()).strip("-")[:100]


def _show(outcome: Outcome) -> None:
    """Put a stage's notes and tables in the UI, if any table has a row."""
    if not (tables := {title: table for title, table in outcome.tables.items() if len(table)}):
        return
    parts = [f"# {for_markdown(outcome.stage)}", *map(for_markdown, outcome.notes)]
    for title, table in tables.items():
        parts += [f"## {for_markdown(title)}", markdown_table(table.head(MAX_ARTIFACT_ROWS))]
    create_markdown_artifact("\n\n".join(parts), key=artifact_key(outcome.stage))


def working(title: str) -> AbstractContextManager[None]:
    """Report a long block's progress in the terminal, and in its run's log in the UI."""
    run_log = get_run_logger()

    def say(line: str) -> None:
        logging.getLogger("stayrank").log(PROGRESS, line)
        run_log.info(line)

    return reported(title, say)


def as_task(stage: Stage) -> Task[..., Outcome]:
    """Wrap a stage in a task. Prefect's cache is off, since it misses changed files."""

    def run(settings: Any, *args: Any, **parameters: Any) -> Outcome:
        operations, given = (
            settings.operations,
            stage.parameters.bind(*args, **parameters).arguments,
        )
        is_sent = operations.dask_scheduler and stage.goes_to_worker
        with (
            nullcontext() if is_sent else _turns(stage.at_once or operations.threads),
            working(stage.title.format(**given)),
        ):
            work = partial(stage.timed, given)
            outcome = next(spread(work, [settings])) if is_sent else work(settings)
        _show(outcome)
        if not outcome.is_good:
            raise Held(outcome)
        return outcome

    first = inspect.Parameter("settings", inspect.Parameter.POSITIONAL_OR_KEYWORD)
    vars(run)["__signature__"] = inspect.Signature([first, *stage.parameters.parameters.values()])
    name = re.sub(r" (as of )?{.*", "", stage.title)
    return Task(run, name, task_run_name=stage.title, cache_policy=NO_CACHE, persist_result=False)
