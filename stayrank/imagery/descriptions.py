"""The features of each view, stored so that no image is described twice."""

import hashlib
import io
from collections.abc import Iterator
from zipfile import BadZipFile

import numpy as np
import pandas as pd

from stayrank.config.location import LocationSettings
from stayrank.errors import LakeError
from stayrank.imagery.images import BadImage
from stayrank.imagery.providers import Provider, Unavailable
from stayrank.imagery.views import Cutter, View, views_of
from stayrank.storage import Storage

PACK_SIZE = 1_000


class Descriptions:
    """Packs of features, each written once under a hash of its views' names.

    A run that is killed loses one pack at most, and two runs at once can only repeat a view.
    """

    def __init__(self, store: Storage, features: str, version: str) -> None:
        self._store, self._folder, self.version = store, f"tile_descriptions/{features}", version

    def packs(self) -> list[str]:
        return [name for name in self._store.names(self._folder) if name.startswith(self.version)]

    def discard_outdated(self) -> None:
        for name in self._store.names(self._folder):
            if not name.startswith(self.version):
                self._store.delete(f"{self._folder}/{name}")

    def add(self, described: list[tuple[str, str, np.ndarray]]) -> None:
        """Store each view's name, remark and features."""
        names, remarks, features = (np.array(part) for part in zip(*described, strict=True))
        file = io.BytesIO()
        np.savez(file, names=names, remarks=remarks, features=features.astype(np.float16))
        pack = f"{self.version}-{hashlib.sha256(names.tobytes()).hexdigest()[:20]}.npz"
        self._store.put(f"{self._folder}/{pack}", file.getvalue())

    def _read(self, part: str) -> Iterator[tuple[list[str], np.ndarray]]:
        for pack in self.packs():
            path = f"{self._folder}/{pack}"
            try:
                with np.load(io.BytesIO(self._store.get(path) or b"")) as arrays:
                    found = arrays["names"].tolist(), arrays[part]
            except (BadZipFile, EOFError, KeyError, ValueError):  # it is made again
                self._store.delete(path)
                continue
            yield found

    def remarks(self) -> dict[str, str]:
        """Every stored view's remark, by its name."""
        packs = self._read("remarks")
        return {
            n: r for names, remarks in packs for n, r in zip(names, remarks.tolist(), strict=True)
        }

    def features(self, names: pd.DataFrame) -> np.ndarray:
        """For a frame of views' names, shape (rows, columns, features). NaN where it is null."""
        codes, wanted = pd.factorize(names.to_numpy(object).ravel())
        index, found = pd.Index(wanted), np.full((len(wanted) + 1, 1), np.nan, np.float16)
        for stored, features in self._read("features"):
            if found.shape[1] == 1:
                found = found.repeat(features.shape[1], axis=1)
            rows = index.get_indexer(stored)
            found[rows[rows >= 0]] = features[rows >= 0]
        if np.isnan(found[:-1, 0]).any():
            raise LakeError("Features of tiles have gone.", "Run again.", self._folder)
        return found[codes].reshape(*names.shape, found.shape[1])


def describe_views(
    places: pd.DataFrame, provider: Provider, stored: Descriptions, settings: LocationSettings
) -> tuple[pd.DataFrame, int, int]:
    """Describe the views that are not stored yet. A view's problem holds up no other.

    Gives the `tile_views` table, how many views are new, and how many may come another time.
    """
    from stayrank.imagery.features import describer  # slow to import

    views, cutter, known = views_of(places, settings.zooms), Cutter(provider), stored.remarks()
    before, postponed = len(known), 0
    pack: list[tuple[str, str, np.ndarray]] = []
    results: list[tuple[str | None, str | None]] = []
    for view in map(View._make, views[["zoom", "x", "y"]].to_numpy().tolist()):
        name = cutter.name(view)
        try:
            if name not in known:
                image, known[name] = cutter.cut(view)
                describe = describer(settings.features, settings.vision_model)
                pack.append((name, known[name], describe(image)))
            results.append((name, known[name] or None))
        except (BadImage, Unavailable) as problem:
            results.append((None, str(problem)))
            postponed += isinstance(problem, Unavailable)
        if len(pack) == PACK_SIZE:
            stored.add(pack)
            pack = []
    if pack:
        stored.add(pack)
    views[["view", "problem"]] = pd.DataFrame(results, columns=["view", "problem"], dtype="str")
    return views, len(known) - before, postponed
