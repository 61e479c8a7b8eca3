"""What makes a function a stage: a Prefect task that reports its outcome."""

import ctypes
import platform
import re
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from datetime import UTC, datetime
from functools import cache, wraps
from threading import Semaphore
from typing import Any, ParamSpec

import pandas as pd
import pyarrow as pa
from prefect import Task, task
from prefect.artifacts import create_markdown_artifact
from prefect.cache_policies import NO_CACHE
from prefect.context import TaskRunContext

from stayrank.outcome import Outcome
from stayrank.quoting import for_markdown

P = ParamSpec("P")
MAX_ARTIFACT_ROWS = 50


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

    rows = [frame.columns, ["---"] * frame.shape[1], *frame.astype(object).itertuples(index=False)]
    return "\n".join(f"| {' | '.join(map(cell, row))} |" for row in rows)


def artifact_key(name: str) -> str:
    """Dates are left out, so that the UI keeps each stage's artifacts as one series."""
    name = re.sub(r"(as of )?\d{4}-(W\d\d|\d\d-\d\d)|stayrank", "", name)
    return re.sub(r"[^a-z0-9]+", "-", f"stayrank {name}".lower()).strip("-")[:100]


def _show(outcome: Outcome) -> None:
    parts = [f"# {for_markdown(outcome.stage)}", *map(for_markdown, outcome.notes)]
    for title, table in outcome.tables.items():
        parts += [f"## {for_markdown(title)}", markdown_table(table.head(MAX_ARTIFACT_ROWS))]
    create_markdown_artifact("\n\n".join(parts), key=artifact_key(outcome.stage))


_semaphore = cache(Semaphore)


def _turns(settings: Any, at_once: int | None) -> AbstractContextManager[Any]:
    """Limits how many stages work at once in this process. A cluster sets its own limit."""
    operations = settings.operations
    return nullcontext() if operations.dask_scheduler else _semaphore(at_once or operations.threads)


def _return_memory() -> None:
    """Allocators keep what a thread has freed, so stages' peaks would otherwise add up."""
    pa.default_memory_pool().release_unused()
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def stage(
    run_name: str, at_once: int | None = None
) -> Callable[[Callable[P, Outcome]], Task[P, Outcome]]:
    """Make a task named by a template of its parameters, such as `rank {city}`.

    Prefect's cache is off: it misses changed files, so stages compare the lake's fingerprints.
    `stage.fn(...)` runs one without Prefect.
    """

    def decorate(function: Callable[P, Outcome]) -> Task[P, Outcome]:
        @wraps(function)
        def timed(*args: P.args, **kwargs: P.kwargs) -> Outcome:
            with _turns(args[0] if args else kwargs["settings"], at_once):
                start = datetime.now(UTC)
                outcome = function(*args, **kwargs)
                _return_memory()
            seconds = (datetime.now(UTC) - start).total_seconds()
            outcome = replace(outcome, started_at=start, seconds=seconds)
            if outcome.tables and TaskRunContext.get():
                _show(outcome)
            if not outcome.is_good and TaskRunContext.get():
                raise Held(outcome)
            return outcome

        return task(task_run_name=run_name, cache_policy=NO_CACHE, persist_result=False)(timed)

    return decorate
