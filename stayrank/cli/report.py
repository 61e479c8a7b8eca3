"""The `report` command."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated

import pandas as pd
import typer

from stayrank.cli.common import ConfigOption, Format, FormatOption, app, show
from stayrank.cli.rankings import ForceOption
from stayrank.config import DEFAULT_FILE, Settings, load_settings
from stayrank.errors import SettingsError, StayrankError
from stayrank.lake import Lake
from stayrank.quoting import for_terminal
from stayrank.saving import save_file
from stayrank.schemas.rankings import RANKINGS
from stayrank.schemas.releases import RELEASES
from stayrank.schemas.runs import RUNS

MARK = b'<meta name="generator" content="stayrank">'


def _save(settings: Settings, path: Path, force: bool, booking_counts: bool) -> None:
    from stayrank.report.contents import plan_report
    from stayrank.report.page import render_report
    from stayrank.report.stored import HEAD_BYTES

    if path.suffix.lower() not in (".html", ".htm"):
        raise SettingsError(f"End the name {path} with .html, so that a browser opens it.")
    if path.is_file() and not force:
        head = b""
        with suppress(OSError), path.open("rb") as file:
            head = file.read(HEAD_BYTES)
        if MARK not in head:
            raise SettingsError(f"{path} is no report. Name another file, or pass --force.")
    lake = Lake(settings.lake)
    contents = plan_report(lake, settings, booking_counts=booking_counts)
    save_file(path, render_report(lake, settings, contents))


@app.command()
def report(
    output: Annotated[Path | None, typer.Option(help="Write here, not in the lake.")] = None,
    booking_counts: Annotated[
        bool, typer.Option("--booking-counts", help="Include each hotel's number of bookings.")
    ] = False,
    force: ForceOption = False,
    config: ConfigOption = DEFAULT_FILE,
    form: FormatOption = Format.table,
) -> None:
    """Write the HTML report, and print its path."""
    from stayrank.releases.migration import migrate
    from stayrank.report.stored import store_report

    settings = load_settings(config)
    lake = Lake(settings.lake)
    if not any(lake.store.names(table.name) for table in (RELEASES, RANKINGS, RUNS)):
        raise StayrankError(f"There is nothing to report in {settings.lake}. Run `stayrank run`.")
    migrate(lake)
    if output:
        _save(settings, output, force, booking_counts)
        path = str(output.absolute())
    else:
        path = store_report(lake, settings, booking_counts=booking_counts)
    if form == Format.table:
        print(for_terminal(path))
    else:
        show(pd.DataFrame({"path": [path]}), form)
