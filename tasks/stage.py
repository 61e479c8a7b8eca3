"""Declared stages: what one reads and writes decides whether it runs, and after which others."""

import inspect
import pkgutil
from collections.abc import Callable, Collection, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cached_property
from graphlib import TopologicalSorter
from importlib import import_module
from typing import Any

import pandas as pd

from stayrank.config import Settings
from stayrank.garbage import return_memory
from stayrank.lake import Lake, code_digest, fingerprint
from stayrank.outcome import Outcome
from stayrank.schemas import Table
from stayrank.schemas.runs import RECEIPTS
from stayrank.tasks.stage_data import (
    DeclaredLake,
    Files,
    Folder,
    Input,
    Part,
    declared_settings,
    overlap,
    setting_at,
)

_DECLARED: dict[str, "Stage"] = {}  # by title, as their modules are imported
_COUNTS = ("rows_in", "rows_out", "rejected")
LARGE_SECONDS = 1.0  # a quicker stage frees little memory, which the next one takes again


@dataclass(frozen=True, eq=False)
class Stage:
    """A function with its declaration. Calling it runs a Prefect task, and `fn` runs it plainly.

    The function takes any of `lake` and `settings`, which hold only what is declared, and
    parameters of its own. Titles and partitions are templates of these, such as `rank {city}`.

    Attributes:
        writes: Its results. They are deleted when it is skipped.
        keeps: Its state between nights. It stays, and a change in it alone is no new result.
        settings: The sections or keys that it uses, such as `location.near`.
        context: Parameters and tables that cannot change its result, and stay out of its
            fingerprint.
        needs_any: It is skipped unless one of these tables exists, settings is set, or tests holds.
        every_run: It has no fingerprint, since only doing its work shows whether there is any.
        repeats_notes: Its notes still hold on a night when it is unchanged.
        code: Modules that it uses beyond what its own module imports.
        lock: Stages that name the same lock never work at once on one lake.
        at_once: How many may work at once in a process, if not `operations.threads`.
        spreads: It hands its work to `spread` in parts, and so stays in the flow's own process.
    """

    title: str
    function: Callable[..., Outcome]
    reads: Sequence[Input] = ()
    writes: Sequence[Part | Folder] = ()
    keeps: Sequence[Part | Folder] = ()
    settings: Sequence[str] = ()
    context: Sequence[str] = ()
    needs_any: Sequence[Table | str | Callable[[Lake, Settings], object]] = ()
    every_run: bool = False
    repeats_notes: bool = False
    code: Sequence[str] = ()
    lock: str = ""
    at_once: int | None = None
    spreads: bool = False

    def __reduce__(self) -> tuple[Any, ...]:
        return _find, (self.title,)

    def __call__(self, settings: Settings, *args: Any, **parameters: Any) -> Outcome:
        return self.task(settings, *args, **parameters)

    def submit(self, settings: Settings, *args: Any, **parameters: Any) -> Any:
        """Start its task in a flow of the user's own, and give Prefect's future."""
        return self.task.submit(settings, *args, **parameters)

    @cached_property
    def task(self) -> Any:
        """Its Prefect task. Only asking for it imports Prefect."""
        from stayrank.tasks.stage_task import as_task

        return as_task(self)

    @cached_property
    def parameters(self) -> inspect.Signature:
        """The function's own parameters."""
        declared = inspect.signature(self.function).parameters.values()
        return inspect.Signature([p for p in declared if p.name not in ("lake", "settings")])

    @cached_property
    def goes_to_worker(self) -> bool:
        """Whether a cluster takes it whole.

        One that shares a lock with a stage that spreads stays too. It could otherwise wait for the
        lock on the last free thread, which the lock's holder needs for its parts.
        """
        sharing = [other for other in all_stages() if self.lock and other.lock == self.lock]
        return not any(stage.spreads for stage in [self, *sharing])

    def follows(self, other: "Stage") -> bool:
        """Tell whether it reads what another stage writes."""
        return other is not self and any(overlap(a, b) for a in self.reads for b in other.writes)

    def _is_needed(self, lake: Lake, settings: Settings) -> bool:
        def holds(need: Any) -> object:
            if isinstance(need, Table):
                return lake.has(need)
            return setting_at(settings, need) if isinstance(need, str) else need(lake, settings)

        return not self.needs_any or any(map(holds, self.needs_any))

    def _inputs(self, lake: Lake, settings: Settings, given: dict[str, Any]) -> str:
        compared = [data for data in self.reads if data.name not in self.context]
        return fingerprint(
            code_digest(self.function.__module__, *self.code),
            [setting_at(settings, path) for path in self.settings],
            {name: value for name, value in given.items() if name not in self.context},
            [data.version(lake, settings, given) for data in compared],
        )

    def _outputs(self, lake: Lake, settings: Settings, given: dict[str, Any], key: str) -> str:
        made = [*self.writes, *self.keeps]
        return fingerprint([data.version(lake, settings, given | {"key": key}) for data in made])

    def _last(
        self, lake: Lake, settings: Settings, given: dict[str, Any], inputs: str
    ) -> Outcome | None:
        """Recall the last outcome, if it had these inputs and its outputs are as it left them."""
        for last in lake.read_arrow(RECEIPTS, self.title.format(**given)).to_pylist():
            key, notes = last["key"], last["notes"].splitlines() if self.repeats_notes else []
            outputs = self._outputs(lake, settings, given, key)
            if (last["inputs"], last["outputs"]) == (inputs, outputs):
                counts: dict[str, Any] = {name: last[name] for name in _COUNTS}
                details = (last.get("details") or "").splitlines()
                return Outcome(status="unchanged", notes=notes, details=details, key=key, **counts)
        return None

    def is_stale(self, settings: Settings, **given: Any) -> bool:
        """Tell whether a run would do this stage's work, or clear its results. Writes nothing."""
        lake = Lake(settings.lake)
        if not self._is_needed(lake, settings):
            return any(data.version(lake, settings, given) for data in self.writes)
        return not self._last(lake, settings, given, self._inputs(lake, settings, given))

    def is_unused(self, settings: Settings, **given: Any) -> bool:
        """Tell whether it is to be skipped and has no results to clear, and so needs no task."""
        is_needed = self._is_needed(Lake(settings.lake), settings)
        return not (is_needed or self.is_stale(settings, **given))

    def _work(self, settings: Settings, given: dict[str, Any]) -> Outcome:
        declared = [*self.reads, *self.writes, *self.keeps]
        lake = DeclaredLake(settings.lake, self.title, declared, self.writes or self.keeps)
        offered = {"lake": lake, "settings": declared_settings(settings, self.settings)}
        asked = inspect.signature(self.function).parameters
        outcome = self.function(**{n: v for n, v in offered.items() if n in asked}, **given)
        is_idle = outcome.status == "done" and not (lake.has_new_results or outcome.result)
        return replace(outcome, status="unchanged") if is_idle else outcome

    def _clear(self, lake: Lake, settings: Settings, given: dict[str, Any]) -> Outcome:
        """Delete the results of a stage whose source has gone, and say which."""
        stored = [data for data in self.writes if data.version(lake, settings, given)]
        for data in self.writes:
            data.delete(lake, settings, given)
        names = dict.fromkeys(data.name for data in stored if not data.name.startswith("."))
        if not names:
            return Outcome(status="skipped")
        note = (
            f"Removed what it had written to {', '.join(names)}, since its source is no longer in "
            "the settings. Name the source again to have that back."
        )
        return Outcome(status="skipped", notes=[note])

    def _run(self, lake: Lake, settings: Settings, given: dict[str, Any]) -> Outcome:
        if not self._is_needed(lake, settings):
            return self._clear(lake, settings, given)
        if self.every_run:
            return self._work(settings, given)
        inputs = self._inputs(lake, settings, given)
        if last := self._last(lake, settings, given, inputs):
            return last
        outcome = self._work(settings, given)
        if outcome.is_good and outcome.is_complete:  # last, so that a killed stage runs again
            outputs = self._outputs(lake, settings, given, outcome.key)
            receipt = {name: getattr(outcome, name) for name in (*_COUNTS, "key")}
            receipt |= {"inputs": inputs, "outputs": outputs, "notes": "\n".join(outcome.notes)}
            receipt["details"] = "\n".join(outcome.details)
            lake.write(RECEIPTS, pd.DataFrame([receipt]), self.title.format(**given))
        return outcome

    def fn(self, settings: Settings, *args: Any, **parameters: Any) -> Outcome:
        """Run the stage without Prefect, unless it is to be skipped or is unchanged."""
        lake, given = Lake(settings.lake), self.parameters.bind(*args, **parameters).arguments
        lock = self.lock or ("" if self.every_run else self.title)
        with lake.store.lock(lock) if lock else nullcontext():
            return replace(self._run(lake, settings, given), stage=self.title.format(**given))

    def timed(self, given: dict[str, Any], settings: Settings) -> Outcome:
        """Run it as `fn` does, note when and for how long, and give back the memory it took."""
        start = datetime.now(UTC)
        outcome = self.fn(settings, **given)
        if (seconds := (datetime.now(UTC) - start).total_seconds()) > LARGE_SECONDS:
            return_memory()
        return replace(outcome, started_at=start, seconds=seconds)


def all_stages() -> list[Stage]:
    """List every stage of the product, by title."""
    for module in pkgutil.iter_modules(import_module("stayrank.tasks").__path__):
        if not module.name.startswith("stage"):
            import_module(f"stayrank.tasks.{module.name}")
    return [_DECLARED[title] for title in sorted(_DECLARED)]


def in_order(stages: Collection[Stage]) -> list[Stage]:
    """Put each stage after those that write what it reads."""
    earlier = {stage: [other for other in stages if stage.follows(other)] for stage in stages}
    return [*TopologicalSorter(earlier).static_order()]


def leading_to(last: Stage) -> list[Stage]:
    """List the stages without parameters that a stage follows, directly or through such others."""
    others = [stage for stage in all_stages() if not stage.parameters.parameters]
    found = [last]
    for later in found:
        found += [other for other in others if other not in found and later.follows(other)]
    return found[1:]


def _find(title: str) -> Stage:
    return next(stage for stage in all_stages() if stage.title == title)


def stage(title: str, **declaration: Any) -> Callable[[Callable[..., Outcome]], Stage]:
    """Declare a function as a `Stage`. A `Table` in a list stands for all of its partitions."""
    for role in declaration.keys() & {"reads", "writes", "keeps"}:
        declaration[role] = [Part(d) if isinstance(d, Table) else d for d in declaration[role]]
    files = [data for data in declaration.get("reads", ()) if isinstance(data, Files)]
    sections = [f.setting.rpartition(".")[0] for f in files]
    declaration["settings"] = [*declaration.get("settings", ()), *sections]

    def declare(function: Callable[..., Outcome]) -> Stage:
        _DECLARED[title] = Stage(title, function, **declaration)
        return _DECLARED[title]

    return declare
