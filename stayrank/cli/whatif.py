"""The `whatif` command."""

from typing import TYPE_CHECKING, Annotated

import numpy as np
import pandas as pd
import typer

from stayrank.cli.common import ConfigOption, Format, FormatOption, app, say, show
from stayrank.config import DEFAULT_FILE, load_settings
from stayrank.quoting import for_terminal
from stayrank.ranking.words import beyond_seen_prices

if TYPE_CHECKING:
    from stayrank.ranking.whatif import WhatIf

TABLE_ROWS = 20
_BASES = {
    "estimated": "The changed hotels' price elasticity is estimated at {:.2f}.",
    "set": "These figures follow from an elasticity of {:.2f}, set by demand.elasticity and not "
    "estimated.",
    "assumed": "These figures follow from an assumed elasticity of {:.2f}: the data does not "
    "show what a price does. To estimate it, add a cost shifter under [sources.costs].",
}


def _table(rows: pd.DataFrame) -> pd.DataFrame:
    """Choose the columns for a person to read."""
    table = rows[["hotel_id", "name", "price", "new_price", "rank", "new_rank", "bookings"]].assign(
        new_bookings=rows["new_bookings"],
        percent_change=rows["percent_change"],
        revenue_change=rows["revenue_change"],
    )
    return table.dropna(axis="columns", how="all").rename(columns=lambda n: n.replace("_", " "))


def _interval(row: pd.Series, name: str, form: str) -> str:
    return f"{row[f'{name}_low']:{form}} to {row[f'{name}_high']:{form}}"


def _price_for_rank(found: "WhatIf", row: pd.Series, rank: int) -> str:
    price, top = row["price_for_rank"], "first" if rank == 1 else f"in the top {rank}"
    if pd.isna(price):
        return f"With so few hotels, it is {top} at any price."
    if words := beyond_seen_prices(found.model, row["price"], price):
        return f"It would be {top} up to a price that is rare there: {words}."
    interval = _interval(row, "price_for_rank", ",.2f")
    return f"It would be {top} at {price:,.2f} or less ({interval})."


def _one_hotel(found: "WhatIf", rank: int) -> list[str]:
    """Say in sentences what would become of the one hotel that changes."""
    row = found.rows.iloc[0]
    name = row["name"] if isinstance(row["name"], str) else f"Hotel {row['hotel_id']}"
    if row["new_price"] == row["price"] and not np.nan_to_num(row["percent_change"]):
        standing = f"{name} is number {row['rank']}, at {row['price']:,.2f}."
        return [standing, _price_for_rank(found, row, rank)]
    sentences = [
        f"At {row['new_price']:,.2f}, {name} would be number {row['new_rank']} (90% interval: "
        f"{_interval(row, 'new_rank', 'd')}). It is number {row['rank']} now, at "
        f"{row['price']:,.2f}."
    ]
    if pd.isna(row["percent_change"]):
        sentences.append("The latest searches did not show it, so its bookings cannot be told.")
    else:
        percent = f"{row['percent_change']:+.0f}% ({_interval(row, 'percent_change', '+.0f')})"
        if pd.isna(row["bookings"]):
            sentences.append(f"Its clicks would change by {percent}.")
        else:
            weekly = ",.1f" if row["bookings"] >= 1 else ".2g"
            sentences.append(
                f"Its bookings would change by {percent}, from {row['bookings']:{weekly}} to "
                f"{row['new_bookings']:{weekly}} a week. Its revenue would change by "
                f"{row['revenue_change']:+z,.0f} a week "
                f"({_interval(row, 'revenue_change', '+z,.0f')})."
            )
    return [*sentences, _price_for_rank(found, row, rank)]


def _notes(found: "WhatIf") -> list[str]:
    rows, basis, notes = found.rows, found.model.claims.price_basis, []
    if rows["change"].count():
        theirs, total = rows["change"][rows["is_changed"]].sum(), rows["change"].sum()
        notes.append(
            f"Room-nights a week: {theirs:+z,.1f} for the changed hotels, {total - theirs:+z,.1f} "
            f"for their rivals, {total:+z,.1f} for the city."
        )
    notes.append(" ".join(found.assumptions))
    if len(repriced := rows["elasticity"][rows["price"] != rows["new_price"]]):
        notes.append(_BASES[basis].format(repriced.mean()))
    elif basis != "estimated":
        notes.append(f"These figures rest on a price elasticity that is {basis}.")
    if caveat := found.model.claims.price_caveat:
        notes.append(caveat)
    return notes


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
    week: Annotated[str | None, typer.Option(help="A published week, such as 2025-W14.")] = None,
    rank: Annotated[
        int, typer.Option(min=1, help="Find the price that would bring a hotel to this rank.")
    ] = 10,
    top: Annotated[
        int | None, typer.Option(min=1, help="Hotels to print. By default 20 in a table, else all.")
    ] = None,
    config: ConfigOption = DEFAULT_FILE,
    form: FormatOption = Format.table,
) -> None:
    """Try other prices or features, and see the new ranks, bookings and revenue."""
    from stayrank.ranking.whatif import whatif as ask

    settings = load_settings(config)
    changes = [*([f"price={price}"] if price else []), *(changes or [])]
    chosen = {"hotels": hotel or (), "where": where or (), "changes": changes}
    found = ask(settings, city, week, **chosen, rank=rank)
    if form != Format.table:
        show(found.rows.iloc[:top], form)
    else:
        if found.rows["is_changed"].sum() == 1:
            print(for_terminal(" ".join(_one_hotel(found, rank))), end="\n\n")
        title = f"{found.model.city}, {found.model.week}: a week's bookings and revenue"
        title += " (simulated data)" if settings.simulated else ""
        show(_table(found.rows.head(top or TABLE_ROWS)), form, title)
    for note in _notes(found):
        say(note)
