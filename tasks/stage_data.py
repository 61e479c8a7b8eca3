"""What a stage may declare, and views of the lake and the settings that hold it to that."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from types import SimpleNamespace
from typing import Any, Protocol

from stayrank.config import Settings
from stayrank.lake import Lake, digest_files
from stayrank.schemas import Table
from stayrank.sources.listing import find_files

Given = Mapping[str, Any]


def setting_at(settings: Settings, path: str) -> Any:
    """Look up a dotted key. Under a section that is not set, it is None."""
    return reduce(lambda section, key: section and getattr(section, key), path.split("."), settings)


class Input(Protocol):
    """Something that a stage reads. It follows the stages whose writes `overlap` with it."""

    @property
    def name(self) -> str: ...

    def version(self, lake: Lake, settings: Settings, given: Given) -> object:
        """Give a JSON value that changes whenever the content does."""


class Part:
    """The partitions of a table under a key. `{key}` in it is the key of the stage's outcome."""

    def __init__(self, table: Table, *key: str) -> None:
        self.table, self.name, self.key = table, table.name, key

    def version(self, lake: Lake, settings: Settings, given: Given) -> object:
        return [f.digest for f in lake.footers(self.table, *(v.format(**given) for v in self.key))]

    def delete(self, lake: Lake, settings: Settings, given: Given) -> None:
        lake.delete(self.table, *(value.format(**given) for value in self.key))


def overlap(one: Input, other: Input) -> bool:
    """Tell whether two declarations may name the same files."""
    keys = zip(getattr(one, "key", ()), getattr(other, "key", ()), strict=False)
    return one.name == other.name and all(a == b or "{" in a + b for a, b in keys)


@dataclass(frozen=True)
class Folder:
    """Files in the lake that are no table, such as charts. Only their names are compared."""

    name: str
    inner: str = ""  # a template of `settings`, for a folder within
    is_kept: bool = False  # even when its stage is skipped

    def version(self, lake: Lake, settings: Settings, given: Given) -> list[str]:
        folder = f"{self.name}/{self.inner.format(settings=settings)}".rstrip("/")
        return [f"{folder}/{file}" for file in lake.store.names(folder)]

    def delete(self, lake: Lake, settings: Settings, given: Given) -> None:
        for file in [] if self.is_kept else self.version(lake, settings, given):
            lake.store.delete(file)


@dataclass(frozen=True)
class Files:
    """A user's files, at a setting such as `sources.osm.path`. It declares that section too."""

    setting: str
    suffixes: Collection[str] | None = None  # of the files of a folder that count

    @property
    def name(self) -> str:
        return self.setting.removesuffix(".path")

    def version(self, lake: Lake, settings: Settings, given: Given) -> object:
        location = setting_at(settings, self.setting)
        return location and digest_files(find_files(location, self.name, self.suffixes))


@dataclass(frozen=True)
class Measured:
    """An input whose version takes a function to find, such as a tile provider's."""

    name: str
    measure: Callable[[Lake, Settings], object]

    def version(self, lake: Lake, settings: Settings, given: Given) -> object:
        return self.measure(lake, settings)


class DeclaredLake(Lake):
    """The lake as one stage sees it. An undeclared table would be missing from its fingerprint."""

    def __init__(
        self, location: str, title: str, declared: Sequence[Input], results: Sequence[Input]
    ) -> None:
        super().__init__(location)
        self._title = title
        self._tables = {data.name for data in declared}
        self._results = {data.name for data in results}

    def _folder(self, table: Table) -> str:
        if table.name not in self._tables:
            raise LookupError(f"The stage {self._title!r} does not declare the table {table.name}.")
        return table.name

    @property
    def has_new_results(self) -> bool:
        return not self._results.isdisjoint(self.store.changed_folders)


def declared_settings(settings: Settings, paths: Sequence[str]) -> Any:
    """Copy only these sections and keys, so that a stage can use no other, nor open the lake."""
    root: Any = SimpleNamespace()
    for path in sorted(paths, key=len, reverse=True):  # a whole section replaces its keys
        *sections, key = path.split(".")
        parent = root
        for name in sections:
            parent = vars(parent).setdefault(name, SimpleNamespace())
        setattr(parent, key, setting_at(settings, path))
    return root
