"""Options and output that the commands share."""

import os
import sys
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import pandas as pd
import typer

from stayrank.cli.groups import GroupedCommands
from stayrank.cli.terminal import handler
from stayrank.config import Settings
from stayrank.errors import StayrankError
from stayrank.quoting import for_spreadsheet, for_terminal

app = typer.Typer(
    cls=GroupedCommands,
    help="Rank a city's hotels by the value they give travellers for their money.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


class Format(StrEnum):
    table = "table"
    csv = "csv"
    json = "json"


ConfigOption = Annotated[Path, typer.Option("--config", help="The settings file.")]
FormatOption = Annotated[Format, typer.Option("--format", help="How to print the result.")]
VerboseOption = Annotated[
    bool, typer.Option("--verbose", "-v", help="List every stage, with all of its notes.")
]


@app.callback()
def _settings_before_command(
    context: typer.Context,
    config: Annotated[Path | None, typer.Option(help="The settings file, for any command.")] = None,
) -> None:
    if config and context.invoked_subcommand:
        context.default_map = {context.invoked_subcommand: {"config": config}}


def say(message: str) -> None:
    """Write to standard error, where everything but the result goes."""
    print(for_terminal(message), file=sys.stderr)


def _cell(value: object) -> str:
    if pd.api.types.is_scalar(value) and pd.isna(value):
        return ""
    if isinstance(value, float):
        return f"{value:.2g}" if 0 < abs(value) < 0.01 else f"{value:,.2f}"
    return for_terminal(" ".join(str(value).split()))


def _print_table(frame: pd.DataFrame, title: str, figures: Collection[str]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for name, dtype in frame.dtypes.items():
        numeric = pd.api.types.is_numeric_dtype(dtype) or name in figures
        table.add_column(Text(_cell(name)), justify="right" if numeric else "left", overflow="fold")
    for row in frame.astype(object).itertuples(index=False):
        table.add_row(*(Text(_cell(value)) for value in row))
    console = Console(width=None if sys.stdout.isatty() else 200)
    if title:
        console.print(Text(for_terminal(title), style="bold"))
    console.print(table)


def show(frame: pd.DataFrame, form: Format, title: str = "", figures: Collection[str] = ()) -> None:
    """Print a result. As JSON it is a list of rows; only a table shows the title.

    Args:
        figures: Columns of text that a table aligns as it does numbers.
    """
    frame = frame.copy()
    for name in frame.select_dtypes("datetime"):
        frame[name] = frame[name].dt.strftime("%Y-%m-%d")
    if form == Format.json:
        print(frame.to_json(orient="records", double_precision=15, date_format="iso"))
    elif form == Format.csv:
        text = for_spreadsheet(frame).to_csv(index=False, lineterminator="\n")
        sys.stdout.write(for_terminal(text))
    else:
        _print_table(frame, title, figures)


@contextmanager
def prefect_session(settings: Settings, verbose: bool = False) -> Iterator[None]:
    """Connect to a Prefect server, keeping Prefect's own log for its UI."""
    handler.is_verbose = verbose
    os.environ.setdefault("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "CRITICAL")
    from prefect.exceptions import Pause

    from stayrank.flows.hosting.server import connected

    with connected(settings):
        try:
            yield
        except Pause:
            remedy = "Run the command again to resume it."
            raise StayrankError("The run was paused in the Prefect UI.", remedy) from None
