"""Getting started: `init` and `demo`."""

import json
import os
import re
from functools import partial
from importlib.resources import files
from pathlib import Path
from textwrap import wrap
from typing import Annotated

import typer

from stayrank.cli.common import (
    ConfigOption,
    Format,
    FormatOption,
    VerboseOption,
    app,
    prefect_session,
    say,
)
from stayrank.cli.rankings import rank
from stayrank.config import DEFAULT_FILE, load_settings
from stayrank.errors import SettingsError


def _source_settings(file: str, config: Path) -> tuple[str, str]:
    """Give the name of the source that a file seems to be, and its settings."""
    from stayrank.sources.proposal import header_of, propose

    proposal, quoted = propose(header_of(file)), partial(json.dumps, ensure_ascii=False)
    is_placed = "://" in file or Path(file).is_absolute()
    path = file if is_placed else os.path.relpath(file, config.parent)
    table = f"sources.{proposal.source}"
    lines = [f"[{table}]", f"path = {quoted(path)}  # or a folder, a glob, s3://bucket/..."]
    if proposal.currency:
        lines.append(f'currency = "{proposal.currency}"  # as the header of the price says')
    else:
        lines.append('# currency = "EUR"  # of prices that state none')
    if proposal.attributes:
        lines.append(f"attributes = {quoted(proposal.attributes)}  # of each alternative")
    else:
        lines.append('# attributes = ["its header"]  # further columns that describe the hotel')
    for name, example in (("city", "Lisbon"), ("searched_at", "2025-03-01")):
        if name in proposal.missing:
            lines.append(f'# constants.{name} = "{example}"  # if all rows have the same')

    lines += ["", '# ours = "theirs"', f"[{table}.columns]"]
    lines += [f"{ours} = {quoted(theirs)}" for ours, theirs in proposal.columns.items()]
    lines += [
        f'# {name} = "its header"  # required, and no header looks like it'
        for name in proposal.missing
    ]
    if proposal.unread:
        listed = f"Not read: {', '.join(map(quoted, proposal.unread))}"
        lines += wrap(listed, 100, initial_indent="# ", subsequent_indent="#   ")
    for name, headers in proposal.date_parts.items():
        lines += ["", f"[{table}.date_parts]", f"{name} = {quoted(headers)}"]
    return proposal.source, "\n".join(lines)


def _proposed(template: str, file: str, config: Path) -> str:
    """Put a file's settings in place of the template's bookings, and say what was made of it."""
    source, settings = _source_settings(file, config)
    kind = "a search log" if source == "searches" else "bookings"
    say(f"This looks like {kind}. Proposed from the headers' names alone:\n\n{settings}\n")
    opening, *paragraphs = template.split("\n\n")
    others = [p for p in paragraphs if not re.search(rf"\[sources\.(bookings|{source})\b", p)]
    return "\n\n".join([opening, settings, *others])


@app.command()
def init(
    file: Annotated[str | None, typer.Argument(help="A search log or bookings, to map.")] = None,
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
    next_step = "Look over its columns" if file else "Point it at your data"
    say(f"Wrote {config}. {next_step}, then run `stayrank check` and `stayrank run`.")


@app.command()
def demo(
    folder: Annotated[Path, typer.Option(help="For its files and lake.")] = Path("stayrank-demo"),
    verbose: VerboseOption = False,
    form: FormatOption = Format.table,
) -> None:
    """Simulate a small world, run every stage on it, and print a ranking."""
    from stayrank.report.contents import FILE
    from stayrank.simulate.demo import demo_project

    say(f"All data in this demo is simulated. Its files are in {folder}.")
    with demo_project(folder) as (config, world), prefect_session(load_settings(config), verbose):
        from stayrank.flows.nightly import nightly

        nightly(str(config), world.scenario.as_of)
    rank(world.cities["city"][0], top=10, config=config, form=form)
    say(f"The report: {Path(load_settings(config).lake, FILE)}")
