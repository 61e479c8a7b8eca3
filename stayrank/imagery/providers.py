"""Where tiles come from: a provider's URL, an MBTiles file or a folder."""

import hashlib
import os
import re
import sqlite3
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from stayrank.config.location import TileSource
from stayrank.errors import InputError, SettingsError
from stayrank.storage import Storage
from stayrank.web import FetchError, FetchPolicy, PoliteClient

CACHE = "tile_cache"
MAX_TILE_BYTES = 20 * 1024**2
_SUFFIXES = (".png", ".jpg", ".jpeg", ".webp", ".tif", ".tiff")
_NO_SUCH_TILE = (204, 404, 410)
_CREDENTIAL = re.compile(r"(?i)(?<=[?&])[^=&]*(key|token|secret|sig|session)[^=&]*=[^&]*")


class Tile(NamedTuple):
    """A square of the Web Mercator grid, counted from the north-west."""

    z: int
    x: int
    y: int

    @property
    def y_from_south(self) -> int:
        return 2**self.z - 1 - self.y

    @property
    def quadkey(self) -> str:
        bits = range(self.z - 1, -1, -1)
        return "".join(str((self.x >> bit & 1) + 2 * (self.y >> bit & 1)) for bit in bits)


class Unavailable(Exception):
    """The provider did not answer this time. The message holds no part of the URL."""


def _hash(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:20]


class Provider(ABC):
    is_remote = False
    version: str  # changes whenever any tile may have

    @abstractmethod
    def read(self, tile: Tile) -> bytes | None:
        """None if there is no such tile."""

    def stamp(self, tile: Tile) -> str:
        """Changes when that tile does."""
        return _hash(self.read(tile) or b"")

    def settle(self, tile: Tile, data: bytes | None) -> None:  # noqa: B027
        """Hear that a tile's bytes are good imagery, or with None that they are not."""


class _Folder(Provider):
    """Files named `z/x/y.png` or `quadkey.png`, in any common image format."""

    def __init__(self, folder: Path) -> None:
        self._files: dict[str, str] = {}
        for parent, _, names in os.walk(folder):
            prefix = "".join(f"{part}/" for part in Path(parent).relative_to(folder).parts)
            for name in sorted(names):
                stem, dot, suffix = name.rpartition(".")
                is_tile = re.fullmatch(r"\d+/\d+/\d+|[0-3]+", prefix + stem)
                if is_tile and dot + suffix.lower() in _SUFFIXES:
                    self._files[prefix + stem] = f"{parent}/{name}"
        if not self._files:
            remedy = (
                "Name them like 15/17059/11948.png or by quadkey, or correct sources.tiles.path."
            )
            raise InputError("The folder has no tiles.", remedy, folder)

        states = ((name, os.lstat(path)) for name, path in sorted(self._files.items()))
        self.version = _hash(repr([(n, s.st_size, s.st_mtime_ns) for n, s in states]).encode())

    def read(self, tile: Tile) -> bytes | None:
        path = self._files.get(f"{tile.z}/{tile.x}/{tile.y}") or self._files.get(tile.quadkey)
        try:
            if path is None:
                return None
            with Path(path).open("rb") as file:
                return file.read(min(os.fstat(file.fileno()).st_size, MAX_TILE_BYTES))
        except OSError:
            return b""


class _MBTiles(Provider):
    def __init__(self, path: Path, database: sqlite3.Connection) -> None:
        self._database, self.version = database, f"{path.stat().st_size} {path.stat().st_mtime_ns}"
        self.read(Tile(0, 0, 0))

    def read(self, tile: Tile) -> bytes | None:
        row = self._database.execute(
            "SELECT CAST(tile_data AS BLOB) FROM tiles "
            "WHERE zoom_level = ? AND tile_column = ? AND tile_row = ?",
            (tile.z, tile.x, tile.y_from_south),
        ).fetchone()
        return row[0] if row else None


class _Web(Provider):
    """A provider whose good tiles are kept in the lake for good, whatever the key becomes."""

    is_remote = True

    def __init__(self, template: str, variable: str, client: PoliteClient, store: Storage) -> None:
        self._template, self._variable = template, variable
        self._client, self._store = client, store
        self.version = _hash(_CREDENTIAL.sub("", template).encode())
        self._stored: set[Tile] = set()

    def stamp(self, tile: Tile) -> str:
        return self.version

    def _path(self, tile: Tile) -> str:
        return f"{CACHE}/{self.version}/{tile.z}/{tile.x}-{tile.y}"

    def _url(self, tile: Tile) -> str:
        key = os.environ.get(self._variable, "").strip()
        if not key and "{key}" in self._template:
            raise SettingsError(
                "The tile provider's key is not set.",
                "Put it in the variable that sources.tiles.key_variable names (STAYRANK_TILE_KEY).",
            )
        fields = tile._asdict() | {"-y": tile.y_from_south, "quadkey": tile.quadkey}
        fields["key"] = quote(key, safe="")
        return re.sub(r"\{(.*?)\}", lambda match: str(fields[match[1]]), self._template)

    def read(self, tile: Tile) -> bytes | None:
        if (data := self._store.get(self._path(tile))) is not None:
            self._stored.add(tile)
            return data
        try:
            return self._client.get(self._url(tile)).body
        except FetchError as error:
            if error.status in _NO_SUCH_TILE:
                return None
            raise Unavailable(error.problem.rstrip(".")) from None  # the path may hold the key

    def settle(self, tile: Tile, data: bytes | None) -> None:
        if data is None:
            self._store.delete(self._path(tile))
            self._stored.discard(tile)
        elif tile not in self._stored:
            self._store.put(self._path(tile), data)
            self._stored.add(tile)


@contextmanager
def open_provider(source: TileSource, store: Storage) -> Iterator[Provider]:
    """Open a source of tiles. Those that are fetched are kept in `store`."""
    if source.url is not None:
        template = source.url.get_secret_value()
        policy = FetchPolicy(delay=source.delay, max_bytes=MAX_TILE_BYTES, contact=source.contact)
        with PoliteClient([template], policy) as client:
            yield _Web(template, source.key_variable, client, store)
        return
    path = Path(str(source.path))
    if path.is_dir():
        yield _Folder(path)
        return
    try:
        with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True)) as database:
            yield _MBTiles(path, database)
    except sqlite3.Error as error:
        problem = "The tiles are neither a folder nor a readable MBTiles file."
        raise InputError(problem, "Correct sources.tiles.path.", path, str(error)) from None
