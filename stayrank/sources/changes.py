"""Bringing a dated source's stored pieces up to date, at the cost of what changed in it."""

from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from typing import TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa

from stayrank.config import Source
from stayrank.lake import fingerprint
from stayrank.progress import counted
from stayrank.sources import cells
from stayrank.sources.database import NAME, Hour, open_query
from stayrank.sources.dated import Dated
from stayrank.sources.pieces import Manifest, Piece, PieceStore, identity_keys
from stayrank.sources.reader import Reader, attribute_name
from stayrank.sources.reading import Reading, layout_notes
from stayrank.sources.sheets import Mark

T = TypeVar("T")
SPAN_ROWS = 10_000  # about as many rows of a query are fetched again when one of them changes


class Changes:
    """Updates a manifest's pieces from the source, and records what that touched.

    Besides its own columns, a stored row has `_key` (its hashed identity), `_at` (its
    place in the piece), `_row`, and `_sheet` (of a workbook).

    Attributes:
        periods: Those that gained or lost a row.
        keys: The identities of such rows.
        rejects: The new bad rows, each with its `owner`.
        labels: By column, how often each label is in the new rows.
        notes: On the files that were passed over.
        rows_read: How many rows were parsed.
    """

    def __init__(self, dated: Dated, source: Source, store: PieceStore, manifest: Manifest) -> None:
        self._dated, self._source, self._store, self._manifest = dated, source, store, manifest
        declared = {c.name: c for c in (*dated.columns, *dated.table.columns)}
        self.label_columns = [name for name, column in declared.items() if column.kind == "label"]
        self.attributes = [
            n for n in dict.fromkeys(map(attribute_name, source.attributes)) if n not in declared
        ]
        self.periods: set[str] = set()
        self.keys = [np.zeros(0, np.uint64)]
        self.rejects: list[pd.DataFrame] = []
        self.labels: dict[str, Counter[str]] = defaultdict(Counter)
        self.notes: list[str] = []
        self.rows_read = 0

    def _touch(self, periods: Iterable[str], rows: pa.Table) -> None:
        self.periods.update(periods)
        self.keys.append(rows["_key"].unique().to_numpy())

    def _tally(self, rows: pd.DataFrame) -> dict[str, dict[str, int]]:
        tally = {
            name: dict(cells.tally_kinds(rows[name])) for name in self.attributes if name in rows
        }
        lacks_city = {"rows": 1} if self._dated.takes_city and rows["city"].hasnans else {}
        return tally | {"_years": dict(self._dated.years(rows)), "_no_city": lacks_city}

    def _add(self, reading: Reading, mark: Mark, file: str) -> Piece:
        """Store a block."""
        self.rows_read += len(reading.rows) + len(reading.rejects)
        reading = self._dated.prepare(reading, self._source)
        rows, origins, tally = reading.rows, reading.origins, self._tally(reading.rows)
        worded = [n for n in self.attributes if cells.kind_of(tally.get(n, {}), None) == "label"]
        for name in rows.columns.intersection([*self.label_columns, *worded]):
            found = pa.array(rows[name]).drop_null().value_counts().to_pylist()
            self.labels[name].update({label["values"]: label["counts"] for label in found})
        periods = self._dated.table.periods(rows)
        rows = rows.assign(
            _key=identity_keys(rows, self._dated.identity),
            _at=np.arange(len(rows)),
            _row=origins["row"],
            _sheet=cells.by_word(origins["file"], lambda name: name.removeprefix(file), "str"),
        )
        stored = pa.Table.from_pandas(rows, preserve_index=False, nthreads=1)
        empty = [n for n in stored.column_names if stored[n].null_count == len(stored) > 0]
        stored = stored.drop_columns(empty)
        codes = periods.cat.codes
        if not codes.is_monotonic_increasing:
            stored = stored.take(np.argsort(codes.to_numpy(), kind="stable"))
        lengths = periods.value_counts(sort=False).loc[lambda counts: counts > 0]
        self._touch(lengths.index, stored)
        piece = Piece(
            self._store.put(stored, lengths.tolist()),
            file,
            lengths.index.tolist(),
            {name: str(rows[name].dtype) for name in empty},
            list(mark),
            tally,
            list(reading.layout.used),
            [*layout_notes(reading.layout), *reading.notes],
            dict(reading.counts),
        )
        if len(reading.rejects):
            self.rejects.append(reading.rejects.assign(owner=piece.name))
        return piece

    def _forget(self, pieces: Collection[Piece]) -> None:
        for piece in pieces:
            self._touch(piece.periods, self._store.get(piece.name))

    def read(self, readers: Mapping[str, Reader]) -> None:
        """Read what changed in each part of the source."""
        whole = self._manifest
        stamps: dict[str, str] = {}
        pieces: dict[str, list[Piece]] = {}
        for part, reader in readers.items():
            own = Manifest(stamps=_of_part(whole.stamps, part), pieces=_of_part(whole.pieces, part))
            if reader.source.query:
                self._read_query(reader, own)
            else:
                self._read_files(reader, own)
            stamps |= {f"{part}:{name}": stamp for name, stamp in own.stamps.items()}
            pieces |= {f"{part}:{name}": found for name, found in own.pieces.items()}
        whole.stamps, whole.pieces = stamps, pieces

    def _read_files(self, reader: Reader, manifest: Manifest) -> None:
        """Open only files that are new or changed, and parse a text file from where it differs."""
        before = dict(manifest.pieces)
        stamps, manifest.stamps, manifest.pieces = manifest.stamps, {}, {}
        for file in counted(reader.files, "files"):
            pieces = earlier = before.pop(file.name, [])
            if stamps.get(file.name) != file.stamp:
                pieces, same = [], 0
                for mark, sheets in reader.blocks(file, [Mark(*p.mark) for p in earlier]):
                    if sheets is None:
                        pieces.append(earlier[same])
                        same += 1
                    else:
                        pieces.append(self._add(reader.read(sheets, file), mark, file.name))
                self._forget(earlier[same:])
            manifest.stamps[file.name], manifest.pieces[file.name] = file.stamp, pieces
        self._forget([piece for pieces in before.values() for piece in pieces])
        self.notes += reader.passed_over({name for name, found in manifest.pieces.items() if found})

    def _read_query(self, reader: Reader, manifest: Manifest) -> None:
        """Fetch the spans of hours in which, by the database's own checksums, any row changed."""
        with open_query(reader.source, reader.setting, reader.keys) as query:
            hours = query.hours()
            names = list(hours)

            def stamp(span: str) -> str:
                first, _, last = span.partition(" to ")
                within = names[bisect_left(names, first) : bisect_right(names, last)]
                return fingerprint(query.header, [(name, hours[name]) for name in within])

            kept = [span for span, was in manifest.stamps.items() if was == stamp(span)]
            for span in manifest.pieces.keys() - kept:
                self._forget(manifest.pieces.pop(span))
            spans = _new_spans(hours, kept)
            if spans or not kept:
                for sheet, of_rows in query.sheets(list(spans) if kept else None):
                    of_hours = pd.Series(of_rows, sheet.cells.index, "str")
                    span_of = cells.by_word(of_hours, lambda hour: spans.get(hour, ""), "str")
                    for span, rows in sheet.cells.groupby(span_of):
                        piece = self._add(reader.read([replace(sheet, cells=rows)]), Mark(), NAME)
                        manifest.pieces.setdefault(span, []).append(piece)
        manifest.stamps = {span: stamp(span) for span in [*kept, *dict.fromkeys(spans.values())]}
        manifest.pieces = dict(sorted(manifest.pieces.items()))


def _of_part(entries: dict[str, T], part: str) -> dict[str, T]:
    start = f"{part}:"
    return {name[len(start) :]: entry for name, entry in entries.items() if name.startswith(start)}


def _new_spans(hours: dict[str, Hour], kept: list[str]) -> dict[str, str]:
    """Give each hour outside the kept spans a new one, such as `2025-03-01 04 to 2025-03-02 17`."""
    names = list(hours)
    is_kept = np.zeros(len(names), bool)
    for span in kept:
        first, _, last = span.partition(" to ")
        is_kept[bisect_left(names, first) : bisect_right(names, last)] = True
    groups: list[list[str]] = []
    room = 0
    for name, is_done in zip(names, is_kept, strict=True):
        if is_done:
            room = 0
            continue
        if room <= 0:
            groups.append([])
            room = SPAN_ROWS
        groups[-1].append(name)
        room -= hours[name].rows
    return {name: f"{group[0]} to {group[-1]}" for group in groups for name in group}
