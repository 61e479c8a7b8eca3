"""Simulated reviews for the demo."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from stayrank.simulate.world import World


@contextmanager
def provide(world: World, folder: Path) -> Iterator[tuple[str, str]]:
    yield "", ""
