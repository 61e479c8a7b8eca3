"""A batch of images for people to label."""

import io
import math
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image, ImageDraw

from stayrank.errors import InputError, SettingsError
from stayrank.imagery.images import SIDE, BadImage
from stayrank.imagery.providers import Provider, Unavailable
from stayrank.imagery.training import shuffled
from stayrank.imagery.views import Cutter, View, views_of
from stayrank.quoting import for_spreadsheet
from stayrank.saving import save_file
from stayrank.schemas.location import SEEN_FROM_ABOVE

_GAP, _RING = 4, 7


def least_certain_first(
    places: pd.DataFrame, location: pd.DataFrame, labels: pd.DataFrame, predictions: pd.DataFrame
) -> pd.DataFrame:
    """Hotels that no vote has settled, with `doubt`: the chance that their value is wrong.

    A tagged hotel is in doubt as far as the classifier disagrees, and counts half, as two sources
    have spoken. With nothing known yet, the order is random, as the paper's sample was.
    """
    hotels = shuffled(places.dropna(subset="latitude")).set_index("hotel")
    values, predicted = (
        t.set_index("hotel").reindex(hotels.index) for t in (location, predictions)
    )
    settled = labels.dropna(subset="label")
    doubts = []
    for feature in SEEN_FROM_ABOVE:
        value = values[feature].fillna(0.5)
        doubt = np.fmax(np.minimum(value, 1 - value), (value - predicted[feature]).abs() / 2)
        doubts.append(
            doubt.mask(hotels.index.isin(settled["hotel"][settled["feature"] == feature]))
        )
    hotels["doubt"] = pd.concat(doubts, axis="columns").max(axis="columns")
    hotels = hotels.dropna(subset="doubt").sort_values("doubt", ascending=False, kind="stable")
    return hotels.reset_index()


def _sheet(cutter: Cutter, views: pd.DataFrame) -> Image.Image | None:
    """A hotel's views side by side, widest first, with a ring where it stands."""
    across = math.ceil(math.sqrt(len(views)))
    size = (across * (SIDE + _GAP) - _GAP, math.ceil(len(views) / across) * (SIDE + _GAP) - _GAP)
    sheet, shown = Image.new("RGB", size, "white"), 0
    for number, view in enumerate(map(View._make, views[["zoom", "x", "y"]].to_numpy().tolist())):
        with suppress(BadImage, Unavailable):
            image, is_off_centre = cutter.cut(view)
            corner = np.array(divmod(number, across)[::-1]) * (SIDE + _GAP)
            sheet.paste(image, corner.tolist())
            spot = corner + ((view.x % SIDE, view.y % SIDE) if is_off_centre else SIDE // 2)
            ImageDraw.Draw(sheet).circle(spot.tolist(), _RING, outline="red", width=2)
            shown += 1
    return sheet if shown else None


def write_batch(
    hotels: pd.DataFrame,
    count: int,
    provider: Provider,
    zooms: tuple[int, ...],
    folder: Path,
    image_url: str = "",
) -> pd.DataFrame:
    """Write `batch.csv` and an image each for the first `count` hotels that have one."""
    cutter, rows = Cutter(provider), list[tuple[object, ...]]()
    prefix = f"{image_url.rstrip('/')}/" if image_url else ""
    if any(folder.glob("*")):
        raise SettingsError("The folder has files in it, perhaps answers.", "Name another.", folder)
    for position, hotel in enumerate(hotels.itertuples()):
        if len(rows) == count:
            break
        if sheet := _sheet(cutter, views_of(hotels[position : position + 1], zooms)):
            name = f"{len(rows) + 1:05d}.jpg"
            sheet.save(image := io.BytesIO(), "JPEG", quality=90)
            save_file(folder / name, image.getvalue(), make_folders=True)
            rows.append((hotel.hotel_id, prefix + name, round(hotel.doubt, 3), hotel.city))
    if not rows:
        raise InputError("No hotel with an image is left to label.", "See the tile_views table.")
    batch = pd.DataFrame(rows, columns=["hotel_id", "image", "doubt", "city"])
    batch = batch.dropna(axis="columns", how="all")
    blank = batch.drop(columns="doubt").assign(**dict.fromkeys(SEEN_FROM_ABOVE, ""))
    save_file(folder / "batch.csv", for_spreadsheet(blank).to_csv(index=False).encode())
    return batch
