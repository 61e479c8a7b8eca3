import logging
import sqlite3
from contextlib import closing
from http.server import BaseHTTPRequestHandler

import morecantile
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from location_support import encoded, noise, project, run_location
from PIL import Image
from pydantic import ValidationError

from stayrank.config.location import TileSource
from stayrank.errors import InputError, SettingsError
from stayrank.imagery.providers import Tile, open_provider
from stayrank.imagery.views import OFF_CENTRE, Cutter, View, views_of
from stayrank.lake.store import Store
from stayrank.schemas.location import TILE_VIEWS
from stayrank.schemas.sources import HOTELS
from stayrank.simulate.serving import serve

GRID = morecantile.tms.get("WebMercatorQuad")
KEY = "s3cr3tK3y"
ZOOM = {"zooms": [15]}


def hotels(*pairs):
    ids = [f"h{n}" for n in range(len(pairs))]
    return pd.DataFrame(pairs, columns=["longitude", "latitude"]).assign(hotel_id=ids, city=ids)


def view_at(longitude, latitude, zoom=15):
    return View(
        *views_of(hotels((longitude, latitude)), [zoom])[["zoom", "x", "y"]].iloc[0].tolist()
    )


def picture(tile):
    return encoded(noise(list(tile)))


def save(folder, tile, data):
    path = folder / f"{tile.z}/{tile.x}/{tile.y}.png"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)


@given(st.floats(-179.9, 179.9), st.floats(-85, 85), st.integers(1, 20))
def test_tile_arithmetic_agrees_with_morecantile(longitude, latitude, zoom):
    longitude, latitude = round(longitude, 4) + 1e-5, round(latitude, 4) + 1e-5
    theirs, ours = GRID.tile(longitude, latitude, zoom), view_at(longitude, latitude, zoom).own_tile
    assert (ours.x, ours.y, ours.quadkey) == (theirs.x, theirs.y, GRID.quadkey(theirs))


@pytest.mark.parametrize("form", ["xyz", "quadkey", "tiles.mbtiles"])
@pytest.mark.parametrize("longitude", [7.42, 179.9999, -180.0, 180.0])
def test_a_view_is_the_world_map_centred_on_the_hotel(tmp_path, form, longitude):
    world, path = noise(0, 1024), tmp_path / form
    tiles = {
        Tile(2, x, y): encoded(world.crop((256 * x, 256 * y, 256 * x + 256, 256 * y + 256)))
        for x in range(4)
        for y in (1, 2)
    }
    if form == "tiles.mbtiles":
        with closing(sqlite3.connect(path)) as database, database:
            database.execute("CREATE TABLE tiles (zoom_level, tile_column, tile_row, tile_data)")
            rows = [(2, tile.x, 3 - tile.y, data) for tile, data in tiles.items()]
            database.executemany("INSERT INTO tiles VALUES (?, ?, ?, ?)", rows)
    else:
        path.mkdir()
        for tile, data in tiles.items():
            if form == "xyz":
                save(path, tile, data)
            else:
                (path / f"{tile.quadkey}.PNG").write_bytes(data)
    view = view_at(longitude, 10, 2)
    with open_provider(TileSource(path=str(path)), Store(tmp_path)) as provider:
        image, remark = Cutter(provider).cut(view)
    wanted = np.roll(world, (128 - view.y, 128 - view.x), axis=(0, 1))[:256, :256]
    assert not remark
    np.testing.assert_array_equal(image, wanted)


def test_bad_tiles_are_reported_for_their_hotel_and_mended_ones_are_picked_up(tmp_path):
    pairs = [(n + 0.004, 10.004) for n in range(7)]
    views, folder = [view_at(*pair) for pair in pairs], tmp_path / "tiles"
    for view in views[:5]:
        for tile, _ in view.tiles():
            is_sea = view is views[4] and tile != view.own_tile
            data = encoded(Image.new("RGB", (256, 256), "navy")) if is_sea else picture(tile)
            save(folder, tile, encoded(noise(0)) if view is views[3] else data)
    save(folder, views[1].own_tile, picture(views[1].own_tile)[:200])
    save(folder, views[2].own_tile, encoded(Image.new("RGB", (256, 256))))
    save(folder, views[5].own_tile, picture(views[5].own_tile))
    settings, lake = project(tmp_path, hotels(*pairs, (5, 89)), ZOOM, tiles={"path": "tiles"})
    run_location(settings)
    table = lake.read(TILE_VIEWS)
    assert table["problem"].fillna("").tolist() == [
        *("", "corrupt image", "blank or placeholder image", "blank or placeholder image"),
        *("", OFF_CENTRE, "missing tile", "too near a pole"),
    ]
    assert table["view"].dropna().index.tolist() == [0, 4, 5]

    save(folder, views[1].own_tile, picture(views[1].own_tile))
    assert run_location(settings)["describe tiles"].notes[0] == "1 images are new."
    for pack in (tmp_path / "data_lake/tile_descriptions/texture").iterdir():
        pack.unlink()
    assert run_location(settings)["describe tiles"].notes[0] == "4 images are new."


@pytest.fixture
def provider(monkeypatch):
    """A server of `/KEY/z/x/y`, with its requests and the columns that get an error page."""
    asked, broken = [], set()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            status, body = 404, b""
            if self.path != "/robots.txt":
                key, *numbers = self.path.split("?")[0].strip("/").split("/")
                tile = Tile(*map(int, numbers))
                status = 200 if key.startswith(KEY) else 403
                body = f"No {self.path}".encode() if tile.x in broken else picture(tile)
            self.send_response(status)
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    monkeypatch.setenv("STAYRANK_TILE_KEY", KEY)
    with serve(Handler) as address:
        yield address, asked, broken


def test_tiles_are_fetched_once_for_good_and_the_key_stays_secret(
    tmp_path, provider, monkeypatch, caplog
):
    address, asked, broken = provider
    caplog.set_level(logging.DEBUG)
    pairs = [(1.004, 10.004), (2.004, 10.004)]
    source = {"url": f"{address}/{{key}}/{{z}}/{{x}}/{{y}}?token={KEY}", "delay": 0}
    settings, lake = project(tmp_path, hotels(*pairs), ZOOM, tiles=source)
    broken.add(view_at(*pairs[1]).own_tile.x)
    first = run_location(settings)
    assert first["describe tiles"].rejected == 1

    broken.clear()
    asked.clear()
    assert run_location(settings)["describe tiles"].rejected == 0
    assert len(asked) == 1 + 4
    asked.clear()
    monkeypatch.setenv("STAYRANK_TILE_KEY", f"{KEY}-renewed")
    lake.write(HOTELS, hotels(*pairs, (1.0041, 10.004)))
    assert run_location(settings)["describe tiles"].rows_out == 3
    assert asked == []

    files = [path for path in (tmp_path / "data_lake").rglob("*") if path.is_file()]
    tables = [pd.read_parquet(path).to_csv() for path in files if path.suffix == ".parquet"]
    assert not any(KEY.encode() in path.read_bytes() for path in files)
    assert KEY not in repr([files, tables, first, settings, settings.model_dump_json()])
    assert "HTTP Request" in caplog.text
    assert KEY not in caplog.text


def test_a_wrong_or_absent_key_is_explained_without_being_shown(tmp_path, provider, monkeypatch):
    source = {"url": f"{provider[0]}/{{key}}/{{z}}/{{x}}/{{y}}", "delay": 0}
    settings, _ = project(tmp_path, hotels((1, 10)), ZOOM, tiles=source)
    monkeypatch.setenv("STAYRANK_TILE_KEY", "mistyped")
    with pytest.raises(InputError, match="HTTP 403") as refusal:
        run_location(settings)
    assert "mistyped" not in str(refusal.value)
    monkeypatch.delenv("STAYRANK_TILE_KEY")
    with pytest.raises(SettingsError, match="STAYRANK_TILE_KEY"):
        run_location(settings)


@pytest.mark.parametrize(
    "source",
    [
        {},
        {"url": f"http://127.0.0.1/{{z}}/{{x}}?key={KEY}"},
        {"url": f"http://{{s}}.localhost/{{z}}/{{x}}/{{y}}?key={KEY}"},
        {"path": f"http://127.0.0.1/{{z}}/{{x}}/{{y}}?key={KEY}"},
    ],
)
def test_a_bad_template_is_refused_without_being_shown(source):
    with pytest.raises(ValidationError, match="`url`") as refusal:
        TileSource(**source)
    assert KEY not in str(refusal.value)


@pytest.mark.parametrize("name", ["empty", "text.mbtiles", "absent.mbtiles"])
def test_a_path_without_tiles_is_explained(tmp_path, name):
    (tmp_path / "empty").mkdir()
    (tmp_path / "text.mbtiles").write_text("no database")
    settings, _ = project(tmp_path, hotels((1, 10)), tiles={"path": name})
    with pytest.raises(InputError, match=r"sources\.tiles\.path"):
        run_location(settings)
