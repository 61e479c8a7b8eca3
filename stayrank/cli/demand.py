"""Questions to the demand model."""

from typing import Annotated

import typer

from stayrank.cli.common import ConfigOption, Format, FormatOption, app, say, show
from stayrank.config import DEFAULT_FILE, load_settings

TABLE_ROWS = 20
_BASES = {
    "estimated": "The changed hotels' price elasticity is estimated at {:.2f}.",
    "set": "These figures follow from an elasticity of {:.2f}, set by demand.elasticity and not "
    "estimated.",
    "assumed": "These figures follow from an assumed elasticity of {:.2f}: the bookings do not "
    "show what a price does. To estimate it, add a cost shifter under [sources.costs].",
}


@app.command()
def whatif(
    city: Annotated[str, typer.Argument(help="The city's name or id.")],
    hotel: Annotated[
        list[str] | None, typer.Option(help="A hotel that changes, by id or name. Repeatable.")
    ] = None,
    where: Annotated[
        list[str] | None, typer.Option(help="The hotels that change, such as 'stars>=4'.")
    ] = None,
    price: Annotated[
        str | None, typer.Option(help="A new price (120), or a change in it (+15, -10%).")
    ] = None,
    changes: Annotated[
        list[str] | None, typer.Option("--set", help="Such as stars=4 or amenities=+3.")
    ] = None,
    week: Annotated[
        str | None, typer.Option(help="A past week to replay. By default the latest.")
    ] = None,
    top: Annotated[
        int | None, typer.Option(min=1, help="Hotels to print. By default 20 in a table, else all.")
    ] = None,
    config: ConfigOption = DEFAULT_FILE,
    form: FormatOption = Format.table,
) -> None:
    """Change some hotels' prices or characteristics, and see who gains and loses bookings."""
    from stayrank.demand.analysis.whatif import market_of, select_hotels, what_if
    from stayrank.demand.panel import build_panel
    from stayrank.errors import ModelError
    from stayrank.lake import Lake
    from stayrank.markets import join_history
    from stayrank.releases.live import open_release
    from stayrank.releases.models import load_model
    from stayrank.schemas.runs import NIGHTS

    settings = load_settings(config)
    lake = Lake(settings.lake)
    release = open_release(lake)
    version = release.ranked(city, today=settings.schedule.today())
    city, as_of, model_id = version.city, version.as_of, version.model_id
    if release.model(version).evidence == "searches":
        if (night := lake.read(NIGHTS, as_of)).empty:
            problem = "A what-if predicts room-nights, which searches alone do not show."
            raise ModelError(
                problem, "Add [sources.bookings], or try prices with `stayrank score`."
            )
        model_id = night["model_id"].item()
    model = load_model(lake, model_id)
    known = join_history(lake.read).known_before(as_of, settings.markets.history_weeks)
    market = market_of(model, build_panel(known, settings.markets), city, week, settings)
    chosen = select_hotels(market.hotels, hotel or [], where or [])
    result = what_if(market, chosen, [*([f"price={price}"] if price else []), *(changes or [])])
    if form != Format.table:
        show(result.iloc[:top], form)
        return
    title = (
        f"{city}, {result.at[0, 'week']}: expected room-nights under the {model.kind} model"
        f"{' (simulated data)' if settings.simulated else ''}"
    )
    shown = result.head(top or TABLE_ROWS).drop(
        columns=["city", "week", "elasticity", "price_basis"]
    )
    shown = shown.assign(is_changed=shown["is_changed"].map({True: "yes", False: ""}))
    show(shown.rename(columns={"is_changed": "changed"}).dropna(axis=1, how="all"), form, title)
    theirs = result.loc[result["is_changed"], "change"].sum()
    total = result["change"].sum()
    say(
        f"Room-nights: {theirs:+,.1f} for the changed hotels, {total - theirs:+,.1f} for their "
        f"rivals, {total:+,.1f} for the city. Rivals are taken to keep their prices."
    )
    repriced = result.loc[result["price"] != result["new_price"], "elasticity"]
    if len(repriced):
        say(_BASES[model.price.basis].format(repriced.mean()))
    elif model.price.basis != "estimated":
        say(f"What a characteristic draws rests on a price elasticity that is {model.price.basis}.")
