"""What the lake keeps of a dated source between nights, under `.sources/<name>/`.

A piece is one block of the source after `Dated.prepare`, as an Arrow file with a batch for each
period. Files there never change, and a manifest that is written last names those in use, so a run
that is killed leaves the last good state. Deleting the folder only costs one full read.
"""

import json
import uuid
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import pyarrow as pa

from stayrank.lake.store import Store

FOLDER = ".sources"
_MANIFEST = "manifest.json"


@dataclass
class Piece:
    """One stored block.

    Attributes:
        periods: Those of its batches, in order, each with its number of rows.
        empty: The types of its columns that have no value, which are not stored.
        mark: The fields of its `sheets.Mark`.
        tally: Counts from which facts about the whole source are worked out.
        used: The columns that it had.
        seeks: Some of its rows look for others of their identity; see `Dated.identity`.
    """

    name: str
    periods: dict[str, int]
    empty: dict[str, str]
    mark: list[Any]
    tally: dict[str, dict[str, int]]
    used: list[str]
    notes: list[str]
    counts: dict[str, int]
    seeks: bool
    is_indexed: bool = False


class Extent(NamedTuple):
    """A file, or a span of a query's hours: what tells that it has changed, and its pieces."""

    stamp: str
    pieces: list[Piece]


@dataclass
class Period:
    """One file of the table.

    Attributes:
        digest: Of its rows; empty if none was left.
        makings: A fingerprint of what they were made from.
        measures: What `Dated.measure` found in its rows.
    """

    digest: str = ""
    rows: int = 0
    counts: dict[str, int] = field(default_factory=dict)
    makings: str = ""
    measures: dict[str, float] = field(default_factory=dict)


@dataclass
class Manifest:
    """The state of a source after its last good read.

    Attributes:
        recipe: A fingerprint of the code and settings that made the pieces.
        parts: For each part of the source, its files or spans of hours by name, in order.
        rejects: The stored file of bad rows, each with the piece or period that owns it.
        index: The stored file of the pieces' identities.
        spellings: By column, the spelling that each label keeps.
    """

    recipe: str = ""
    parts: dict[str, dict[str, Extent]] = field(default_factory=dict)
    periods: dict[str, Period] = field(default_factory=dict)
    rejects: str = ""
    index: str = ""
    spellings: dict[str, dict[str, str]] = field(default_factory=dict)

    def all_pieces(self) -> list[Piece]:
        """List the pieces in the source's order."""
        return [
            p for part in self.parts.values() for extent in part.values() for p in extent.pieces
        ]

    def names(self) -> set[str]:
        """List the stored files that it refers to."""
        return {self.rejects, self.index, *(piece.name for piece in self.all_pieces())} - {""}


class PieceStore:
    """The stored files of one source."""

    def __init__(self, store: Store, source: str) -> None:
        self._store, self._folder = store, f"{FOLDER}/{source}"

    def open_manifest(self, recipe: str) -> Manifest:
        """Load the last state, or start afresh if it is incomplete or of another recipe."""
        try:
            given = json.loads(self._store.get(f"{self._folder}/{_MANIFEST}") or "{}")
            manifest = Manifest(**given)
            manifest.periods = {name: Period(**period) for name, period in given["periods"].items()}
            for part in given["parts"].values():
                for name, (stamp, pieces) in part.items():
                    part[name] = Extent(stamp, [Piece(**piece) for piece in pieces])
        except (ValueError, TypeError, KeyError):
            manifest = Manifest()
        is_whole = self._sweep(manifest) >= manifest.names()  # a failed run leaves files
        return manifest if is_whole and manifest.recipe == recipe else Manifest(recipe)

    def commit(self, manifest: Manifest) -> None:
        """Make this the last good state."""
        self._store.put(f"{self._folder}/{_MANIFEST}", json.dumps(manifest, default=vars).encode())
        self._sweep(manifest)

    def _sweep(self, manifest: Manifest) -> set[str]:
        """Delete the files that a manifest does not name, and list all that were there."""
        present = {*self._store.names(self._folder)} - {_MANIFEST}
        for name in present - manifest.names():
            self._store.delete(f"{self._folder}/{name}")
        return present

    def put(self, rows: pa.Table, lengths: Collection[int] | None = None) -> str:
        """Store rows as batches of these lengths, or as one, and give the file's name."""
        sink, start, name = pa.BufferOutputStream(), 0, f"{uuid.uuid4().hex}.arrow"
        options = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)
        with pa.ipc.new_file(sink, rows.schema, options=options) as file:
            for length in [len(rows)] if lengths is None else lengths:
                file.write_table(rows.slice(start, length).combine_chunks())
                start += length
        self._store.put(f"{self._folder}/{name}", sink.getvalue())
        return name

    def get(self, name: str, batch: int | None = None) -> pa.Table:
        """Load a stored file, or one batch of it."""
        with self._store.open(f"{self._folder}/{name}") as stored:
            file = pa.ipc.open_file(stored, options=pa.ipc.IpcReadOptions(use_threads=False))
            return file.read_all() if batch is None else pa.table(file.get_batch(batch))
