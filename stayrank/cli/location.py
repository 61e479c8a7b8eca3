"""Hotels' surroundings, batches for people to label, and the opening survey."""

from pathlib import Path
from typing import Annotated

import typer

from stayrank.cli.common import ConfigOption, Format, FormatOption, app, say, show
from stayrank.config import DEFAULT_FILE, load_settings
from stayrank.errors import LakeError, SettingsError, nearest


@app.command()
def location(
    hotel: Annotated[str | None, typer.Argument(help="A hotel's id. Without one, all.")] = None,
    config: ConfigOption = DEFAULT_FILE,
    form: FormatOption = Format.table,
) -> None:
    """Show what is around hotels, and where each value came from."""
    from stayrank.lake import Lake
    from stayrank.schemas.location import LOCATION

    table = Lake(load_settings(config).lake).read(LOCATION)
    if table.empty:
        raise LakeError(
            "No hotel has a location yet.",
            "Add tiles, geotags, votes or crime to [sources], and run `stayrank run`.",
        )
    if hotel is not None:
        known, table = table["hotel_id"], table[table["hotel_id"] == hotel]
        if table.empty:
            raise SettingsError("No hotel has this id.", cell=f"nearest: {nearest(hotel, known)}")
    if form == Format.table:  # too wide otherwise
        table = table.dropna(axis="columns", how="all")
        if hotel is not None:
            table = table.astype(object).melt(var_name="column", ignore_index=False)
            table = table.sort_index(kind="stable")
    show(table, form)


@app.command()
def label_batch(
    folder: Annotated[Path, typer.Argument(help="A new folder for the images and batch.csv.")],
    hotels: Annotated[int, typer.Option(min=1, help="How many hotels.")] = 121,
    image_url: Annotated[str, typer.Option(help="Where you will host the images.")] = "",
    config: ConfigOption = DEFAULT_FILE,
    form: FormatOption = Format.table,
) -> None:
    """Export images of the least certain hotels, for people to label."""
    from stayrank.imagery.batch import least_certain_first, write_batch
    from stayrank.imagery.providers import open_provider
    from stayrank.lake import Lake
    from stayrank.markets.register import HotelRegister
    from stayrank.schemas.location import CROWD_LABELS, HOTEL_PLACES, LOCATION, TILE_PREDICTIONS

    settings = load_settings(config)
    lake, source = Lake(settings.lake), settings.sources.tiles
    if source is None or not lake.footer(HOTEL_PLACES):
        raise SettingsError(
            "There are no tiles yet.", "Add [sources.tiles], and run `stayrank run`."
        )
    register = HotelRegister(lake.read(HOTEL_PLACES))
    known = (register.numbered(lake.read(t)) for t in (LOCATION, CROWD_LABELS, TILE_PREDICTIONS))
    wanted = register.named(least_certain_first(register.hotels, *known))
    with open_provider(source, lake.store) as provider:
        batch = write_batch(wanted, hotels, provider, settings.location.zooms, folder, image_url)
    show(batch, form)
    say(f"Answer yes or no in {folder / 'batch.csv'}, then name it in [sources.votes].")


@app.command()
def characteristics(
    file: Annotated[Path, typer.Argument(help="Answers to: what matters in choosing a hotel?")],
    column: Annotated[
        str | None, typer.Option(help="The answers' header, if not `answer`.")
    ] = None,
    codebook: Annotated[Path | None, typer.Option(help="See `stayrank codebook`.")] = None,
    population: Annotated[Path | None, typer.Option(help="Strata to weight to.")] = None,
    config: ConfigOption = DEFAULT_FILE,
    form: FormatOption = Format.table,
) -> None:
    """Count which hotel characteristics people name in free-text answers."""
    from stayrank.config.location import OpeningSurveySource
    from stayrank.geo.characteristics import count_characteristics

    usual = load_settings(config).sources.opening_survey if config.exists() else None
    given = {"path": file, "codebook": codebook, "population": population}
    fields = (usual.model_dump() if usual else {}) | {n: str(p) for n, p in given.items() if p}
    table, reading = count_characteristics(
        OpeningSurveySource(**fields | ({"columns": {"answer": column}} if column else {}))
    )
    for bad in reading.rejects.itertuples():
        say(f"Row {bad.row} was left out: {bad.reason}.")
    for note in reading.notes:
        say(note)
    show(table, form)


@app.command()
def codebook(form: FormatOption = Format.csv) -> None:
    """Print the default codebook of `stayrank characteristics`, to save and edit."""
    from stayrank.geo.characteristics import read_codebook

    show(read_codebook(), form)
