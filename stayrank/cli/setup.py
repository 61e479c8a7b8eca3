"""Getting started: `init` and `demo`."""

import json
import os
import re
from functools import partial
from importlib.resources import files
from pathlib import Path
from typing import Annotated

import typer

from stayrank.cli.common import ConfigOption, Format, FormatOption, app, prefect_session, say
from stayrank.cli.rankings import rank
from stayrank.config import DEFAULT_FILE, load_settings
from stayrank.errors import SettingsError


def _proposed(template: str, file: str, config: Path) -> str:
    """Fill the template's bookings section from a file's header, and say what was made of it."""
    from stayrank.sources.proposal import header_of, propose

    header = header_of(file)
    columns, parts = propose(header)
    found, quoted = {*columns, *parts}, partial(json.dumps, ensure_ascii=False)
    lines = [f"{ours} = {quoted(theirs)}" for ours, theirs in columns.items()]
    for name in ("hotel_id", "city", "check_in", "price"):
        if name not in found and not (name == "price" and "total_price" in found):
            lines.append(f'# {name} = "its header"  # required, and no header looks like it')
    taken = {*columns.values(), *(name for names in parts.values() for name in names)}
    if others := [name for name in header if name not in taken]:
        lines.append(f"# Not read: {', '.join(map(quoted, others))}")
    if parts:
        lines += ["", "[sources.bookings.date_parts]", f"check_in = {quoted(parts['check_in'])}"]
    section = "\n".join(["[sources.bookings.columns]", *lines])
    say(f"Proposed from the headers' names alone:\n\n{section}\n")
    path = (
        file if "://" in file or Path(file).is_absolute() else os.path.relpath(file, config.parent)
    )
    template = re.sub(
        r"(?m)^\[sources.bookings.columns]\n(?:.+\n)*", lambda _: f"{section}\n", template
    )
    return template.replace('"bookings.csv"', quoted(path), 1)


@app.command()
def init(
    file: Annotated[str | None, typer.Argument(help="Bookings, whose columns to propose.")] = None,
    config: ConfigOption = DEFAULT_FILE,
) -> None:
    """Write a commented settings file."""
    text = files("stayrank.config").joinpath("template.toml").read_text("utf-8")
    text = _proposed(text, file, config) if file else text
    try:
        with config.open("x", encoding="utf-8") as settings:
            settings.write(text)
    except OSError as error:
        problem = f"Cannot write it: {error.strerror}."
        raise SettingsError(problem, "Name a new file with --config.", config) from None
    next_step = "Look over its columns" if file else "Point it at your bookings"
    say(f"Wrote {config}. {next_step}, then run `stayrank check` and `stayrank run`.")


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
