"""Drawing the invented cities as seen from above."""

import hashlib
import io
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing
from functools import lru_cache
from pathlib import Path

import numpy as np
from PIL import Image, ImageChops, ImageDraw

from stayrank.config.location import LocationSettings
from stayrank.imagery.images import SIDE
from stayrank.imagery.providers import Tile
from stayrank.imagery.views import View, views_of, world_pixels
from stayrank.simulate.places import DOWNTOWN_RADIUS, METRES_A_DEGREE, SHORE_NORTHING
from stayrank.simulate.world import World

SUBURB, DOWNTOWN, SAND, SEA = range(4)
BEACH_METRES = 90
_REPEAT = 3  # tiles after which a pattern starts again
_MASK_SIDE = 64

Colour = tuple[int, int, int]
# Each zone's ground, the metres between the things on it, their share of that, and their colours.
_STYLES: dict[int, tuple[Colour, int, float, list[Colour]]] = {
    SUBURB: ((96, 122, 72), 34, 0.45, [(52, 84, 46), (60, 96, 50), (164, 96, 74), (186, 178, 164)]),
    DOWNTOWN: ((66, 66, 72), 62, 0.8, [(196, 194, 188), (150, 150, 156), (120, 108, 100)]),
    SAND: ((222, 204, 160), 40, 0.3, [(230, 214, 174), (208, 190, 146)]),
    SEA: ((34, 96, 134), 50, 0.5, [(40, 108, 146), (28, 86, 124)]),
}


@lru_cache(32)
def _pattern(seed: int, zone: int, zoom: int) -> Image.Image:
    """A zone's ground. It repeats, so that most tiles are painted only once."""
    rng, size = np.random.default_rng([seed, zone, zoom]), _REPEAT * SIDE
    ground, metres, fill, colours = _STYLES[zone]
    image = Image.new("RGB", (size, size), ground)
    count = int(np.clip(size * 2.0 ** (17 - zoom) / metres, 2, 128))
    step = size / count
    corners = np.indices((count, count)).reshape(2, -1).T * step
    corners = corners + rng.random(corners.shape) * step * (1 - fill) * (zone != DOWNTOWN)
    boxes = np.hstack([corners, corners + step * fill * rng.uniform(0.7, 1, corners.shape)])
    draw = ImageDraw.Draw(image)
    for box, kind in zip(boxes.tolist(), rng.integers(0, len(colours), len(boxes)), strict=True):
        is_built = zone == DOWNTOWN or kind > 1
        (draw.rectangle if is_built else draw.ellipse)(box, colours[kind])
    grain = Image.fromarray(rng.integers(0, 17, (size, size), np.uint8)).convert("RGB")
    return ImageChops.add(image, grain, offset=-8)


@lru_cache(2048)
def _paint(seed: int, zoom: int, column: int, row: int, plan: bytes) -> bytes:
    """A JPEG, from each cell's zone in `plan`; one byte will do for a tile of one zone."""
    box = (column * SIDE, row * SIDE, (column + 1) * SIDE, (row + 1) * SIDE)
    first, *others = sorted(set(plan))
    image = _pattern(seed, first, zoom).crop(box)
    for zone in others:
        mask = Image.fromarray(np.frombuffer(plan, np.uint8).reshape(_MASK_SIDE, -1) == zone)
        image.paste(_pattern(seed, zone, zoom).crop(box), mask=mask.resize((SIDE, SIDE)))
    file = io.BytesIO()
    image.save(file, "JPEG", quality=70)
    return file.getvalue()


def _plan(tile: Tile, centre: tuple[float, float], metres_a_pixel: float) -> bytes:
    cells = (np.arange(_MASK_SIDE) + 0.5) * SIDE / _MASK_SIDE
    east = (tile.x * SIDE + cells - centre[0]) * metres_a_pixel
    north = (centre[1] - tile.y * SIDE - cells) * metres_a_pixel
    zones = (east**2 < (DOWNTOWN_RADIUS**2 - north**2)[:, None]).astype(np.uint8) * DOWNTOWN
    zones[north < SHORE_NORTHING] = SAND
    zones[north < SHORE_NORTHING - BEACH_METRES] = SEA
    plan = zones.tobytes()
    return plan[:1] if zones.min() == zones.max() else plan


def draw_tiles(world: World, zooms: Sequence[int]) -> Iterator[tuple[Tile, bytes]]:
    """Every tile that the hotels' views need."""
    seed, centres = world.scenario.seed, world.cities.set_index("city")
    for city, hotels in world.hotels.groupby("city"):
        longitude, latitude = centres.loc[city, ["longitude", "latitude"]].to_numpy(float)
        views = map(View._make, views_of(hotels, zooms)[["zoom", "x", "y"]].to_numpy().tolist())
        equator = 360 * METRES_A_DEGREE * np.cos(np.radians(latitude))
        for tile in sorted({tile for view in views for tile, _ in view.tiles()}):
            x, y = world_pixels(longitude, latitude, tile.z)
            plan = _plan(tile, (float(x), float(y)), equator / (SIDE * 2**tile.z))
            yield tile, _paint(seed, tile.z, tile.x % _REPEAT, tile.y % _REPEAT, plan)


def write_tiles(world: World, path: Path, zooms: Sequence[int] = LocationSettings().zooms) -> None:
    """Write a folder of `z/x/y.jpg` or, if the path ends so, an MBTiles file."""
    if path.suffix != ".mbtiles":
        for tile, data in draw_tiles(world, zooms):
            folder = path / str(tile.z) / str(tile.x)
            folder.mkdir(parents=True, exist_ok=True)
            (folder / f"{tile.y}.jpg").write_bytes(data)
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)
    with closing(sqlite3.connect(path)) as database, database:
        database.executescript(
            """
            CREATE TABLE metadata (name TEXT, value TEXT);
            INSERT INTO metadata VALUES ('name', 'Simulated cities'), ('format', 'jpg');
            CREATE TABLE images (tile_data BLOB, image INTEGER PRIMARY KEY);
            CREATE TABLE grid (zoom_level INTEGER, tile_column INTEGER, tile_row INTEGER,
                image INTEGER, PRIMARY KEY (zoom_level, tile_column, tile_row));
            CREATE VIEW tiles AS
                SELECT zoom_level, tile_column, tile_row, tile_data
                FROM grid JOIN images USING (image);
            """
        )
        for tile, data in draw_tiles(world, zooms):
            image = int.from_bytes(hashlib.sha256(data).digest()[:7])
            position = (tile.z, tile.x, tile.y_from_south)
            database.execute("INSERT OR IGNORE INTO images VALUES (?, ?)", (data, image))
            database.execute("INSERT OR IGNORE INTO grid VALUES (?, ?, ?, ?)", (*position, image))
