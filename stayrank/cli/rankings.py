"""Reading rankings."""

from typing import Annotated

import typer

from stayrank.cli.common import ConfigOption, Format, FormatOption, app, say, show
from stayrank.config import DEFAULT_FILE, load_settings


@app.command()
def rank(
    city: Annotated[str, typer.Argument(help="The city's name or id.")],
    week: Annotated[str | None, typer.Option(help="Such as 2016-W45.")] = None,
    top: Annotated[
        int | None, typer.Option(min=1, help="Hotels to print. By default 20 in a table, else all.")
    ] = None,
    config: ConfigOption = DEFAULT_FILE,
    form: FormatOption = Format.table,
) -> None:
    """Print a published ranking."""
    from stayrank.lake import Lake
    from stayrank.ranking.published import published_ranking

    settings = load_settings(config)
    ranking = published_ranking(Lake(settings.lake), city, week)
    if form != Format.table:
        show(ranking.iloc[:top], form)
        return
    first, shown = ranking.iloc[0], ranking.head(top or 20)
    title = (
        f"{first['city']}, {first['week']}: the top {len(shown)} of {len(ranking)} hotels, "
        f"as of {first['as_of']:%Y-%m-%d}{' (simulated data)' if settings.simulated else ''}"
    )
    columns = ["rank", "hotel_id", "name", "stars", "price", "utility", "value"]
    show(shown[columns].dropna(axis="columns", how="all"), form, title)
    if ranking["value"].count():
        say(
            "value: how much more a night here is worth than one at the typical hotel, after price."
        )
    else:
        say("Price is not identified, so values in money are not given; see `stayrank status`.")
