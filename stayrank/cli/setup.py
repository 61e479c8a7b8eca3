"""Getting started: `init` and `demo`."""

from importlib.resources import files
from pathlib import Path
from typing import Annotated

import typer

from stayrank.cli.common import ConfigOption, Format, FormatOption, app, prefect_session, say
from stayrank.cli.rankings import rank
from stayrank.config import DEFAULT_FILE, load_settings
from stayrank.errors import SettingsError


@app.command()
def init(config: ConfigOption = DEFAULT_FILE) -> None:
    """Write a commented settings file."""
    try:
        with config.open("x", encoding="utf-8") as file:
            file.write(files("stayrank.config").joinpath("template.toml").read_text("utf-8"))
    except OSError as error:
        raise SettingsError(
            f"Cannot write it: {error.strerror}.", "Name a new file with --config.", config
        ) from None
    say(f"Wrote {config}. Point it at your bookings, then run `stayrank run`.")


@app.command()
def demo(
    folder: Annotated[Path, typer.Option(help="For its files and lake.")] = Path("stayrank-demo"),
    form: FormatOption = Format.table,
) -> None:
    """Simulate a small world, run every stage on it, and print a ranking."""
    from stayrank.report.contents import FILE
    from stayrank.simulate.demo import demo_project

    say(f"All data in this demo is simulated. Its files are in {folder}.")
    with demo_project(folder) as (config, world), prefect_session(load_settings(config)):
        from stayrank.flows.nightly import nightly

        nightly(str(config), world.scenario.as_of)
    rank(world.cities["city"][0], top=10, config=config, form=form)
    say(f"The report: {Path(load_settings(config).lake, FILE)}")
