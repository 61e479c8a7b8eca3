"""Running the pipeline, and seeing its state."""

from datetime import datetime
from typing import Annotated

import typer

from stayrank.cli.common import ConfigOption, Format, FormatOption, app, prefect_session, show
from stayrank.config import DEFAULT_FILE, load_settings


@app.command()
def run(
    as_of: Annotated[
        datetime | None, typer.Option(formats=["%Y-%m-%d"], help="Use only what was known before.")
    ] = None,
    config: ConfigOption = DEFAULT_FILE,
) -> None:
    """Run the nightly flow: rank every city for this week and the next ones."""
    load_settings(config)
    with prefect_session():
        from stayrank.flows.nightly import nightly

        nightly(str(config.absolute()), as_of.date() if as_of else None)


@app.command()
def backfill(
    first: Annotated[str, typer.Option("--from", help="The first week, such as 2016-W45.")],
    last: Annotated[str, typer.Option("--to", help="The last week.")],
    city: Annotated[list[str] | None, typer.Option(help="Only this city. May repeat.")] = None,
    config: ConfigOption = DEFAULT_FILE,
) -> None:
    """Rank past markets as each would have been ranked on its Monday."""
    load_settings(config)
    with prefect_session():
        from stayrank.flows.backfill import backfill as flow

        flow(first, last, city, str(config.absolute()))


@app.command()
def status(config: ConfigOption = DEFAULT_FILE, form: FormatOption = Format.table) -> None:
    """List the published markets."""
    import pandas as pd

    from stayrank.lake import Lake
    from stayrank.schemas.rankings import RANKINGS

    footers = Lake(load_settings(config).lake).footers(RANKINGS)
    rows = [(*footer.key, footer.rows, footer.facts["as_of"]) for footer in footers]
    show(pd.DataFrame(rows, columns=["city", "week", "hotels", "as_of"]), form)
