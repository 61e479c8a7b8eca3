"""Bringing a dated source's stored pieces up to date, at the cost of what changed in it."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from stayrank.config import Source
from stayrank.lake import fingerprint
from stayrank.progress import counted
from stayrank.sources import cells
from stayrank.sources.database import Hour, open_query
from stayrank.sources.dated import Dated
from stayrank.sources.files import File
from stayrank.sources.links import identity_columns
from stayrank.sources.pieces import Extent, Piece, PieceStore
from stayrank.sources.reader import Reader
from stayrank.sources.reading import Reading, layout_notes
from stayrank.sources.sheets import Mark
from stayrank.spreading import spread

Extents = dict[str, Extent]
SPAN_ROWS = 10_000  # about as many rows of a query are fetched again when one of them changes


class NewPiece(NamedTuple):
    """A block that was just stored, its bad rows, and by column how often it has each label."""

    piece: Piece
    rows_read: int
    rejects: pd.DataFrame
    labels: dict[str, dict[str, int]]


@dataclass(frozen=True)
class _Cutter:
    """Makes pieces of a source's blocks."""

    dated: Dated
    source: Source
    store: PieceStore

    def piece(self, reading: Reading, mark: Mark) -> NewPiece:
        """Store a block. Each row also gets its place in the piece, its file and its row there."""
        dated, rows_read = self.dated, len(reading.rows) + len(reading.rejects)
        reading = dated.prepare(reading, self.source)
        rows, origins = reading.rows, reading.origins
        tally = {
            n: dict(cells.tally_kinds(rows[n])) for n in dated.attributes(self.source) if n in rows
        }
        worded = [name for name in tally if cells.kind_of(tally[name], None) == "label"]
        labels = {
            n: rows[n].value_counts().to_dict() for n in [*dated.labels, *worded] if n in rows
        }
        lacks_city = dated.takes_city and rows["city"].hasnans
        tally |= {"_years": dict(dated.years(rows)), "_no_city": {"pieces": int(lacks_city)}}

        periods = dated.table.periods(rows)
        rows = rows.assign(
            **identity_columns(rows, dated.identity),
            _at=np.arange(len(rows)),
            _file=origins["file"],
            _row=origins["row"],
        )
        stored = pa.Table.from_pandas(rows, preserve_index=False, nthreads=1)
        empty = [n for n in stored.column_names if stored[n].null_count == len(stored) > 0]
        stored = stored.drop_columns(empty)
        if not periods.cat.codes.is_monotonic_increasing:
            stored = stored.take(np.argsort(periods.cat.codes.to_numpy(), kind="stable"))
        lengths = periods.value_counts(sort=False).loc[lambda counts: counts > 0]
        piece = Piece(
            name=self.store.put(stored, lengths.tolist()),
            periods=lengths.to_dict(),
            empty={name: str(rows[name].dtype) for name in empty},
            mark=list(mark),
            tally=tally,
            used=list(reading.layout.used),
            notes=[*layout_notes(reading.layout), *reading.notes],
            counts=reading.counts_of(),
            seeks=bool(rows["_seeks"].any()),
        )
        return NewPiece(piece, rows_read, reading.rejects.assign(owner=piece.name), labels)

    def file(
        self, reader: Reader, changed: tuple[File, list[Piece]]
    ) -> tuple[list[Piece], list[NewPiece]]:
        """Parse a file from where it differs. Give its earlier pieces that hold, and new ones."""
        file, earlier = changed
        same, new = 0, []
        for mark, sheets in reader.blocks(file, [Mark(*piece.mark) for piece in earlier]):
            if sheets is None:
                same += 1
            else:
                new.append(self.piece(reader.read(sheets, file), mark))
        return earlier[:same], new


def _read_files(cutter: _Cutter, reader: Reader, extents: Extents) -> Iterator[NewPiece]:
    """Open only the files that are new or changed."""
    before = {file: extents.get(file.name, Extent("", [])) for file in reader.files}
    extents.clear()
    extents |= {file.name: extent for file, extent in before.items()}
    changed = [(file, old.pieces) for file, old in before.items() if old.stamp != file.stamp]
    results = spread(partial(cutter.file, reader), counted(changed, "files"))
    for (file, _), (same, new) in zip(changed, results, strict=True):
        extents[file.name] = Extent(file.stamp, [*same, *(found.piece for found in new)])
        yield from new


def _within(hours: list[str], span: str) -> list[str]:
    first, _, last = span.partition(" to ")
    return hours[bisect_left(hours, first) : bisect_right(hours, last)]


def _new_spans(hours: dict[str, Hour], kept: set[str]) -> dict[str, str]:
    """Give each hour that is not kept a span, such as `2025-03-01 04 to 2025-03-02 17`."""
    groups: list[list[str]] = []
    room = 0
    for name, hour in hours.items():
        if name in kept:
            room = 0
            continue
        if room <= 0:
            groups.append([])
            room = SPAN_ROWS
        groups[-1].append(name)
        room -= hour.rows
    return {name: f"{group[0]} to {group[-1]}" for group in groups for name in group}


def _read_query(cutter: _Cutter, reader: Reader, extents: Extents) -> Iterator[NewPiece]:
    """Fetch the spans of hours in which, by the database's own checksums, any row changed."""
    with open_query(reader.source, reader.setting, reader.keys) as query:
        hours = query.hours()
        names = list(hours)

        def stamp(span: str) -> str:
            return fingerprint(query.header, [(name, hours[name]) for name in _within(names, span)])

        kept = {span: old for span, old in extents.items() if old.stamp == stamp(span)}
        spans = _new_spans(hours, {name for span in kept for name in _within(names, span)})
        made = {span: Extent(stamp(span), []) for span in {*spans.values()}}
        if spans or not kept:
            for sheet, of_rows in query.sheets(list(spans) if kept else None):
                of_hours = pd.Series(of_rows, sheet.cells.index, "str")
                span_of = cells.by_word(of_hours, lambda hour: spans.get(hour, ""), "str")
                for span, rows in sheet.cells.groupby(span_of):
                    new = cutter.piece(reader.read([replace(sheet, cells=rows)]), Mark())
                    made.setdefault(span, Extent("", [])).pieces.append(new.piece)
                    yield new
    extents.clear()
    extents |= sorted((kept | made).items())


def read_changes(
    dated: Dated, reader: Reader, source: Source, store: PieceStore, extents: Extents
) -> Iterator[NewPiece]:
    """Read what changed in one part of a source, and bring its extents up to date."""
    read = _read_query if reader.source.query else _read_files
    return read(_Cutter(dated, source, store), reader, extents)
