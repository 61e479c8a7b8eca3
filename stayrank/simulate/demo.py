"""The demo's project: a simulated world's files, and the settings that name them."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from stayrank.errors import SettingsError
from stayrank.simulate import location, patterns, reviews, searches, surveys
from stayrank.simulate.world import DEMO, Scenario, World, simulate

PARTS = (searches, reviews, location, surveys, patterns)
PURPOSES = '\n[ranking.purposes]\nphysical = "leisure"\ncultural = "leisure"\n'
MARK = "# Written by `stayrank demo`. All of this project's data is simulated.\n"


def _claim(config: Path) -> None:
    """The demo writes over files, so it takes only an empty folder or one of its own."""
    folder = config.parent
    ours = config.is_file() and config.read_bytes().startswith(MARK.encode())
    try:
        if not ours and folder.exists() and any(folder.iterdir()):
            raise SettingsError(
                "The folder has other files.", "Name a new one with --folder.", folder
            )
        folder.mkdir(parents=True, exist_ok=True)
        config.write_text(MARK, "utf-8")
    except OSError as error:
        raise SettingsError(f"{error.strerror}.", "Choose another --folder.", folder) from None


@contextmanager
def demo_project(folder: Path, scenario: Scenario | None = None) -> Iterator[tuple[Path, World]]:
    """Write the project, and give its settings file and its world.

    Each part gives two texts of settings: one for while its servers run, and one that names its
    saved files instead, so that the project still runs afterwards.
    """
    config = folder.absolute() / "stayrank.toml"
    _claim(config)
    world = simulate(scenario or DEMO)
    core = MARK + world.write(folder) + PURPOSES
    with ExitStack() as servers:
        parts = [servers.enter_context(part.provide(world, config.parent)) for part in PARTS]
        config.write_text("\n".join([core, *(live for live, _ in parts)]), "utf-8")
        try:
            yield config, world
        finally:
            config.write_text("\n".join([core, *(saved for _, saved in parts)]), "utf-8")
