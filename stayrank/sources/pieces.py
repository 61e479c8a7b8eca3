"""What the lake keeps of a dated source between nights, under `.sources/<name>/`.

A piece is one block of the source after `Dated.prepare`, as an Arrow file with a batch for each
period. Files there never change, and a manifest that is written last names those in use, so a run
that is killed leaves the last good state. Deleting the folder only costs one full read.
"""

import json
import uuid
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from stayrank.lake.store import Store

FOLDER = ".sources"
_MANIFEST = "manifest.json"


@dataclass
class Piece:
    """One stored block.

    Attributes:
        periods: Those of its batches, in order.
        empty: The types of its columns that have no value, which are not stored.
        mark: The fields of its `sheets.Mark`.
        tally: Counts from which facts about the whole source are worked out.
        used: The columns that it had.
    """

    name: str
    file: str
    periods: list[str]
    empty: dict[str, str]
    mark: list[Any]
    tally: dict[str, dict[str, int]]
    used: list[str]
    notes: list[str]
    counts: dict[str, int]


@dataclass
class Period:
    """One file of the table.

    Attributes:
        digest: Of its rows; empty if none was left.
        keys: The stored file of its rows' hashed identities, sorted.
        neighbours: The periods that have shared an identity with it.
        measures: What `Dated.measure` found in its rows.
    """

    digest: str = ""
    rows: int = 0
    counts: dict[str, int] = field(default_factory=dict)
    keys: str = ""
    neighbours: list[str] = field(default_factory=list)
    measures: dict[str, float] = field(default_factory=dict)


@dataclass
class Manifest:
    """The state of a source after its last good read.

    Attributes:
        recipe: A fingerprint of the code and settings that made the pieces.
        facts: A fingerprint of what else the periods were made from.
        stamps: What tells that a file, or a span of a query's hours, has changed.
        pieces: By part and file or span, in the source's order.
        rejects: The stored file of bad rows, each with the piece or period that owns it.
        spellings: By column, the spelling that each label keeps.
    """

    recipe: str = ""
    facts: str = ""
    stamps: dict[str, str] = field(default_factory=dict)
    pieces: dict[str, list[Piece]] = field(default_factory=dict)
    periods: dict[str, Period] = field(default_factory=dict)
    rejects: str = ""
    spellings: dict[str, dict[str, str]] = field(default_factory=dict)

    def all_pieces(self) -> list[Piece]:
        """List the pieces in the source's order."""
        return [piece for pieces in self.pieces.values() for piece in pieces]

    def names(self) -> set[str]:
        """List the stored files that it refers to."""
        names = {piece.name for piece in self.all_pieces()}
        return (names | {period.keys for period in self.periods.values()} | {self.rejects}) - {""}


class PieceStore:
    """The stored files of one source."""

    def __init__(self, store: Store, source: str) -> None:
        self._store, self._folder = store, f"{FOLDER}/{source}"
        self._kept: set[str] = set()  # the files that are there

    def open_manifest(self, recipe: str) -> Manifest:
        """Load the last state, or start afresh if it is incomplete or of another recipe."""
        present = {*self._store.names(self._folder)} - {_MANIFEST}
        try:
            manifest = Manifest(
                **json.loads(self._store.get(f"{self._folder}/{_MANIFEST}") or "{}")
            )
            given: Any = manifest
            manifest.pieces = {
                f: [Piece(**p) for p in pieces] for f, pieces in given.pieces.items()
            }
            manifest.periods = {name: Period(**period) for name, period in given.periods.items()}
        except (ValueError, TypeError):
            manifest = Manifest()
        self._kept = manifest.names()
        self._delete(present - self._kept)  # what a failed run left
        self._kept &= present
        return (
            manifest
            if manifest.recipe == recipe and manifest.names() <= present
            else Manifest(recipe)
        )

    def commit(self, manifest: Manifest) -> None:
        """Make this the last good state, and delete what it no longer needs."""
        self._store.put(f"{self._folder}/{_MANIFEST}", json.dumps(manifest, default=vars).encode())
        self._delete(self._kept - manifest.names())

    def _delete(self, names: Collection[str]) -> None:
        for name in names:
            self._store.delete(f"{self._folder}/{name}")

    def put(self, rows: pa.Table, lengths: Collection[int] | None = None) -> str:
        """Store rows as batches of these lengths, or as one, and give the file's name."""
        sink, start, name = pa.BufferOutputStream(), 0, f"{uuid.uuid4().hex}.arrow"
        is_hashes = rows.column_names == ["_key"]  # which do not compress
        options = pa.ipc.IpcWriteOptions(
            compression=None if is_hashes else "lz4", use_threads=False
        )
        with pa.ipc.new_file(sink, rows.schema, options=options) as file:
            for length in [len(rows)] if lengths is None else lengths:
                file.write_table(rows.slice(start, length).combine_chunks())
                start += length
        self._store.put(f"{self._folder}/{name}", sink.getvalue())
        self._kept.add(name)
        return name

    def get(self, name: str, batch: int | None = None) -> pa.Table:
        """Load a stored file, or one batch of it."""
        with self._store.open(f"{self._folder}/{name}") as stored:
            file = pa.ipc.open_file(stored, options=pa.ipc.IpcReadOptions(use_threads=False))
            return file.read_all() if batch is None else pa.table(file.get_batch(batch))


def identity_keys(rows: pd.DataFrame, identity: tuple[str, ...]) -> np.ndarray:
    """Hash each row's identity to 64 bits, or to 0 if it has none. A collision only costs time."""
    if not identity or not (is_named := rows[identity[0]].notna().to_numpy()).any():
        return np.zeros(len(rows), np.uint64)
    return pd.util.hash_pandas_object(rows[list(identity)], index=False).to_numpy() * is_named


def common_keys(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Intersect two sorted arrays, at a cost that follows the shorter."""
    short, long = sorted((one, other), key=len)
    return short[long[np.searchsorted(long, short).clip(max=len(long) - 1)] == short]
