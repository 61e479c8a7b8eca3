"""The HTTP service: `serve`."""

from pathlib import Path
from typing import Annotated

import typer

from stayrank.cli.common import ConfigOption, app
from stayrank.config import DEFAULT_FILE, load_settings


@app.command()
def serve(
    port: Annotated[int, typer.Option(min=0, max=65_535, help="0 takes a free one.")] = 8000,
    host: Annotated[str, typer.Option(help="Any other needs STAYRANK_TOKEN.")] = "127.0.0.1",
    explore: Annotated[
        float, typer.Option(min=0, max=1, help="The share of requests that get a random order.")
    ] = 0.0,
    log: Annotated[
        Path | None, typer.Option(help="A folder for what was answered, as a search log.")
    ] = None,
    prefix: Annotated[str, typer.Option(help="The path under which a proxy shows it.")] = "",
    drain: Annotated[
        float, typer.Option(min=0, help="Seconds to go on answering after SIGTERM, as unready.")
    ] = 5.0,
    config: ConfigOption = DEFAULT_FILE,
) -> None:
    """Rank live offers over HTTP, following what is published."""
    from stayrank.service import server

    settings = load_settings(config)
    server.serve(settings, host, port, explore, log_folder=log, prefix=prefix, drain_seconds=drain)
