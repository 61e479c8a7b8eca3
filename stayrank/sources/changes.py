"""Bringing a dated source's stored pieces up to date, at the cost of what changed in it."""

from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import replace
from datetime import date

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from stayrank.sources import cells
from stayrank.sources.database import NAME, Day, Query, open_query
from stayrank.sources.dated import Dated
from stayrank.sources.pieces import Manifest, Piece, PieceStore, identity_keys
from stayrank.sources.reader import Reader
from stayrank.sources.reading import Reading, layout_notes
from stayrank.sources.sheets import Mark


class Changes:
    """Updates a manifest's pieces from the source, and records what that touched.

    Besides its own columns, a stored row has `_period`, `_key` (its hashed identity), `_at` (its
    place in the piece), `_row`, and `_sheet` (of a workbook) or `_updated` (of a query).

    Attributes:
        periods: Those that gained or lost a row.
        keys: The identities of such rows.
        rejects: The new bad rows, each with its `owner`.
        days_kept: Of a query, the owners whose earlier bad rows still count.
        labels: By column, how often each label is in the new rows.
        rows_read: How many rows were parsed.
    """

    def __init__(self, dated: Dated, reader: Reader, store: PieceStore, manifest: Manifest) -> None:
        self._dated, self._reader, self._store, self._manifest = dated, reader, store, manifest
        declared = {c.name: c for c in (*dated.columns, *dated.table.columns)}
        self.label_columns = [name for name, column in declared.items() if column.kind == "label"]
        self.attributes = sorted(reader.attributes - {*declared})
        self.periods: set[str] = set()
        self.keys = [np.zeros(0, np.uint64)]
        self.rejects: list[pd.DataFrame] = []
        self.days_kept: set[str] = set()
        self.labels: dict[str, Counter[str]] = defaultdict(Counter)
        self.rows_read = 0

    def _touch(self, rows: pa.Table) -> None:
        self.periods.update(rows["_period"].unique().to_pylist())
        self.keys.append(rows["_key"].unique().to_numpy())

    def _tally(self, rows: pd.DataFrame) -> dict[str, dict[str, int]]:
        tally = {
            name: dict(cells.tally_kinds(rows[name])) for name in self.attributes if name in rows
        }
        lacks_city = {"rows": 1} if self._dated.takes_city and rows["city"].hasnans else {}
        return tally | {"_years": dict(self._dated.years(rows)), "_no_city": lacks_city}

    def _put(self, rows: pa.Table) -> tuple[str, list[str]]:
        """Store rows that are in order of period."""
        counted = rows["_period"].value_counts()
        lengths = counted.field("counts").to_pylist()
        return self._store.put(rows, lengths), counted.field("values").to_pylist()

    def _add(
        self, reading: Reading, mark: Mark, file: str, updated: pd.Series | None = None
    ) -> Piece:
        """Store a block. `updated` has the `updated_at` of a query's rows, by row number."""
        self.rows_read += len(reading.rows) + len(reading.rejects)
        reading = self._dated.prepare(reading, self._reader.source)
        rows, origins, tally = reading.rows, reading.origins, self._tally(reading.rows)
        worded = [n for n in self.attributes if cells.kind_of(tally.get(n, {}), None) == "label"]
        for name in rows.columns.intersection([*self.label_columns, *worded]):
            self.labels[name].update(rows[name].value_counts().to_dict())
        periods = self._dated.table.periods(rows)
        rows = rows.assign(
            _period=periods.astype("str"),
            _key=identity_keys(rows, self._dated.identity),
            _at=np.arange(len(rows)),
            _row=origins["row"],
            _sheet=cells.by_word(origins["file"], lambda name: name.removeprefix(file), "str"),
            _updated="" if updated is None else updated.loc[origins["row"]].array,
        ).astype({"_updated": "str"})
        stored = pa.Table.from_pandas(rows, preserve_index=False, nthreads=1)
        self._touch(stored := stored.take(np.argsort(periods.cat.codes.to_numpy(), kind="stable")))
        notes = [*layout_notes(reading.layout), *reading.notes]
        piece = Piece(
            *self._put(stored),
            list(mark),
            tally,
            list(reading.layout.used),
            notes,
            dict(reading.counts),
        )
        rejects = reading.rejects.assign(owner=piece.name)
        if updated is not None:
            piece.days = list(rows["_updated"].str[:10].unique())
            rejects["owner"] = "day " + updated.str[:10].loc[rejects["row"]].to_numpy()
        self.rejects += [rejects] if len(rejects) else []
        return piece

    def _forget(self, pieces: Collection[Piece]) -> None:
        for piece in pieces:
            self._touch(self._store.get(piece.name))

    def read_files(self) -> None:
        """Open only files that are new or changed, and parse a text file from where it differs."""
        manifest, before = self._manifest, dict(self._manifest.pieces)
        stamps, manifest.stamps, manifest.pieces = manifest.stamps, {}, {}
        for file in self._reader.files:
            pieces = earlier = before.pop(file.name, [])
            if stamps.get(file.name) != file.stamp:
                pieces, same = [], 0
                for mark, sheets in self._reader.blocks(file, [Mark(*p.mark) for p in earlier]):
                    if sheets is None:
                        pieces.append(earlier[same])
                        same += 1
                    else:
                        pieces.append(self._add(self._reader.read(sheets, file), mark, file.name))
                self._forget(earlier[same:])
            manifest.stamps[file.name], manifest.pieces[file.name] = file.stamp, pieces
        self._forget([piece for pieces in before.values() for piece in pieces])

    def _fetch(self, query: Query, days: Collection[str] | None) -> list[Piece]:
        return [
            self._add(
                self._reader.read([sheet]),
                Mark(),
                NAME,
                pd.Series(updated, sheet.cells.index, "str"),
            )
            for sheet, updated in (query.sheets(days) if days is None or days else ())
        ]

    def read_query(self) -> None:
        """Fetch the rows of the days on which, by the database's own count, any row changed."""
        reader, manifest = self._reader, self._manifest
        before = {day: Day(*stamp) for day, stamp in manifest.stamps.items()}
        earlier = manifest.pieces.get(NAME, [])
        with open_query(reader.source, reader.setting, reader.keys) as query:
            now = query.days()
            if not (now and before):
                self._forget(earlier)
                manifest.stamps, manifest.pieces = now or {}, {NAME: self._fetch(query, None)}
                return
            # A row may change again on the newest day without a later `updated_at`.
            since = max([day for day in before if day <= str(date.today())], default="")
            changed = {day for day in now if now[day] != before.get(day) or not day or day >= since}
            lost = {
                day: before[day].rows - now[day].rows
                for day in changed & before.keys()
                if "" < day < since
                and now[day].rows < before[day].rows
                and now[day].newest <= before[day].newest
            }
            newer = changed - lost.keys()
            pieces = self._fetch(query, newer)
            amended = np.unique(np.concatenate(self.keys))
            explained = self._explained(query, earlier, lost, newer, amended[amended > 0])
            pieces += self._fetch(query, lost.keys() - explained)
        replaced = (changed - explained) | (before.keys() - now.keys())
        self.days_kept = {f"day {day}" for day in before.keys() - replaced}
        kept = [
            self._without(piece, replaced, explained, amended[amended > 0]) for piece in earlier
        ]
        manifest.stamps, manifest.pieces = now, {NAME: [*filter(None, kept), *pieces]}

    def _explained(
        self,
        query: Query,
        earlier: list[Piece],
        lost: dict[str, int],
        newer: set[str],
        amended: np.ndarray,
    ) -> set[str]:
        """Find the days that lost only rows which have just come back amended.

        Any other day that lost rows is fetched again, since some were deleted.
        """
        if not (lost and len(amended)):
            return set()
        found: Counter[str] = Counter()
        for piece in earlier:
            if lost.keys() & piece.days:
                rows = self._store.get(piece.name)
                found.update(_days(rows.filter(np.isin(rows["_key"], amended))).to_pylist())
        column = self._reader.selection.select(query.no_rows())[1].used[self._dated.identity[0]]
        return {day for day in lost if found[day] == lost[day]} - query.days_sharing(column, newer)

    def _without(
        self, piece: Piece, replaced: set[str], explained: set[str], amended: np.ndarray
    ) -> Piece | None:
        """Take from a query's piece the rows of replaced days, and those that were amended."""
        if not (replaced | explained).intersection(piece.days):
            return piece if piece.days else None
        rows = self._store.get(piece.name)
        days = _days(rows).to_pandas()
        is_gone = (
            days.isin(replaced) | (days.isin(explained) & np.isin(rows["_key"], amended))
        ).to_numpy()
        self._touch(rows.filter(is_gone))
        if is_gone.all():
            return None
        name, periods = self._put(rows := rows.filter(~is_gone))
        tally, left = self._tally(rows.to_pandas()), list(days[~is_gone].unique())
        return replace(piece, name=name, periods=periods, tally=tally, days=left, counts={})


def _days(rows: pa.Table) -> pa.ChunkedArray:
    return pc.utf8_slice_codeunits(rows["_updated"], 0, 10)
