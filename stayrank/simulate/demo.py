"""The demo's project: a simulated world's files, and the settings that name them."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from stayrank.errors import SettingsError
from stayrank.simulate.world import Scenario, World, simulate

MARK = "# Written by `stayrank demo`. All of this project's data is simulated.\n"


def _claim(config: Path) -> None:
    """The demo writes over files, so it takes only an empty folder or one of its own."""
    folder = config.parent
    ours = config.is_file() and config.read_bytes().startswith(MARK.encode())
    try:
        if not ours and folder.exists() and any(folder.iterdir()):
            raise SettingsError(f"{folder} has other files in it. Name a new one with --folder.")
        folder.mkdir(parents=True, exist_ok=True)
        config.write_text(MARK, "utf-8")
    except OSError as error:
        raise SettingsError(
            f"Cannot use {folder}: {error.strerror}. Choose another --folder."
        ) from None


@contextmanager
def demo_project(folder: Path, scenario: Scenario | None = None) -> Iterator[tuple[Path, World]]:
    """Write the project, and give its settings file and its world."""
    config = folder.absolute() / "stayrank.toml"
    _claim(config)
    world = simulate(scenario or Scenario())
    config.write_text(MARK + world.write(folder), "utf-8")
    yield config, world
