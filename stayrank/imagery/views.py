"""Cutting the image centred on a hotel out of the tiles around it."""

import hashlib
from collections.abc import Sequence
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np
import pandas as pd
from PIL import Image

from stayrank.imagery.images import SIDE, BadImage, is_plain, open_image, refuse_plain
from stayrank.imagery.providers import Provider, Tile, Unavailable

OFF_CENTRE = "not centred, for want of a neighbouring tile"


class View(NamedTuple):
    """An image by its zoom level and the pixel of the world map at its centre."""

    zoom: int
    x: int
    y: int

    @property
    def own_tile(self) -> Tile:
        return Tile(self.zoom, self.x // SIDE % 2**self.zoom, self.y // SIDE)

    def tiles(self) -> list[tuple[Tile, tuple[int, int]]]:
        """The tiles under it, each with the position of its corner in the image."""
        left, top = self.x - SIDE // 2, self.y - SIDE // 2
        return [
            (Tile(self.zoom, x % 2**self.zoom, y), (x * SIDE - left, y * SIDE - top))
            for x in range(left // SIDE, (left + SIDE - 1) // SIDE + 1)
            for y in range(top // SIDE, (top + SIDE - 1) // SIDE + 1)
        ]


def world_pixels(
    longitude: np.ndarray, latitude: np.ndarray, zoom: int | np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Pixels east and south of the north-west corner of the Web Mercator map."""
    size = SIDE * 2.0**zoom
    north = np.arcsinh(np.tan(np.radians(latitude))) / (2 * np.pi)
    return (longitude / 360 + 0.5) * size, (0.5 - north) * size


def views_of(places: pd.DataFrame, zooms: Sequence[int]) -> pd.DataFrame:
    """Give `zoom`, `x`, `y` and any `hotel` of places with coordinates, neighbours side by side."""
    rows = places.dropna(subset="latitude").merge(pd.DataFrame({"zoom": zooms}), how="cross")
    x, y = world_pixels(*(rows[name].to_numpy() for name in ("longitude", "latitude", "zoom")))
    rows = rows.filter(["hotel", "zoom"]).assign(x=x.astype(int), y=np.floor(y).astype(int))
    order = np.lexsort([rows["x"], rows["y"] // SIDE, rows["x"] // (32 * SIDE), rows["zoom"]])
    return rows.iloc[order].reset_index(drop=True)


class Cutter:
    """Cuts views from a provider's tiles, remembering the tiles that it decoded last."""

    def __init__(self, provider: Provider) -> None:
        self._provider = provider
        self._stamp = cache(provider.stamp)
        self._load = lru_cache(maxsize=256)(self._decode)

    def name(self, view: View) -> str:
        """A name that changes when the view's tiles do."""
        stamps = [self._stamp(tile) for tile, _ in view.tiles()]
        return hashlib.sha256(repr((*view, stamps)).encode()).hexdigest()[:24]

    def _decode(self, tile: Tile) -> tuple[Image.Image, bytes] | BadImage | Unavailable:
        if not 0 <= tile.y < 2**tile.z:
            return BadImage("too near a pole")
        try:
            if (data := self._provider.read(tile)) is None:
                return BadImage("missing tile")
            image = refuse_plain(open_image(data), allow_sea=True)
        except Unavailable as problem:
            return problem
        except BadImage as problem:
            is_error_page = self._provider.is_remote and str(problem) == "not an image"
            return (
                Unavailable("the provider's answer is not an image") if is_error_page else problem
            )
        self._provider.settle(tile, data)
        return image, data

    def cut(self, view: View) -> tuple[Image.Image, str]:
        """The image, and a remark if only the hotel's own tile could be had.

        Raises:
            BadImage: The hotel's own tile cannot be used.
            Unavailable: A tile may come another time.
        """
        own = self._load(view.own_tile)
        if isinstance(own, Exception):
            raise type(own)(*own.args)
        image, remark, twins = Image.new("RGB", (SIDE, SIDE)), "", []
        for tile, corner in view.tiles():
            loaded = self._load(tile)
            if isinstance(loaded, Unavailable):
                raise Unavailable(*loaded.args)
            if isinstance(loaded, BadImage):
                remark = OFF_CENTRE
                continue
            image.paste(loaded[0], corner)
            twins += [tile] if loaded[1] == own[1] else []
        if len(twins) > 1 and not is_plain(own[0]):  # no two stretches of ground are the same
            for tile in twins:
                self._provider.settle(tile, None)
            raise BadImage("blank or placeholder image")
        return refuse_plain(own[0] if remark else image), remark
