"""Updating a table that is stored by date, so that it holds what a full read would give."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import groupby
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from stayrank.config import Source
from stayrank.identity import name_key
from stayrank.lake import Lake, fingerprint
from stayrank.lake.store import Store
from stayrank.lake.tables import Encoded, encode
from stayrank.progress import counted
from stayrank.schemas.sources import REJECTS
from stayrank.sources import cells
from stayrank.sources.changes import read_changes
from stayrank.sources.dated import Dated, Summary, median_year
from stayrank.sources.grid import blank, typed_text
from stayrank.sources.links import Link, find_links
from stayrank.sources.pieces import Manifest, Period, Piece, PieceStore
from stayrank.sources.reading import Reading, count_notes, distinct, require_few_rejects
from stayrank.spreading import spread

MAX_STREAMED_BYTES = 64 * 1024**3
ROWS_AT_ONCE = 200_000  # small periods are made together
LEAST_NEW_REJECTS = 50  # fewer among one night's rows fail nothing by themselves
_ORIGINS = {"_file": "file", "_row": "row", "_period": "period"}
_REJECT_TYPES = {c.name: c.dtype for c in REJECTS.columns if c.name != "source"} | {"owner": "str"}
Counts = dict[str, Counter[str]]
PiecesByPeriod = dict[str, dict[int, Piece]]  # each by its place in the source


class Update(NamedTuple):
    """The whole table's good and bad rows after an update, the columns used, and the rows read."""

    rows: int
    rejects: pd.DataFrame
    notes: list[str]
    used: list[str]
    rows_read: int


class _Order(NamedTuple):
    """Periods to make, and the rows of their identities from other periods."""

    periods: PiecesByPeriod
    guests: list[pa.Table]


class _Made(NamedTuple):
    """The records and files of an order's periods, and their bad rows and notes."""

    periods: dict[str, Period]
    files: list[Encoded]
    rejects: pd.DataFrame
    notes: list[str]


@dataclass(frozen=True)
class _Settler:
    """Makes a period's rows from its pieces, and from what is known of the whole source."""

    dated: Dated
    source: Source
    store: PieceStore
    homes: Mapping[str, str]
    tally: Counts
    spellings: dict[str, dict[str, str]]
    look: Callable[[pd.DataFrame], None] | None

    @property
    def kinds(self) -> dict[str, str]:
        """The type of each further column."""
        names = self.dated.attributes(self.source)
        return {name: cells.kind_of(self.tally[name], self.source.decimal) for name in names}

    def _load(self, period: str, pieces: dict[int, Piece]) -> pa.Table:
        parts = []
        for number, piece in pieces.items():
            rows = self.store.get(piece.name, list(piece.periods).index(period))
            for at, name in enumerate(rows.column_names):
                if name in self.tally and self.tally[name]["text"]:  # in this piece or another
                    rows = rows.set_column(at, name, typed_text(rows[name]))
            parts.append(rows.append_column("_piece", pa.repeat(number, len(rows))))
        rows = pa.concat_tables(parts, promote_options="permissive")
        periods = pa.DictionaryArray.from_arrays(np.zeros(len(rows), np.int32), [period])
        return rows.append_column("_period", periods)

    def shared_rows(
        self, linked: tuple[str, dict[int, Piece], pd.DataFrame]
    ) -> tuple[pa.Table, dict[str, int]]:
        """Give a period's rows that others need, for one after another, and the count for each."""
        period, pieces, keys = linked
        rows = self._load(period, pieces)
        needed = rows["_key"].to_pandas().reset_index(name="_key").merge(keys).sort_values("period")
        counts = needed.groupby("period").size().to_dict()
        return rows.take(needed["index"].to_numpy()).combine_chunks(), counts

    def _reading(self, order: _Order) -> Reading:
        """Gather an order's rows. Those of one identity or period are in the source's order."""
        own = [self._load(period, pieces) for period, pieces in order.periods.items()]
        rows = pa.concat_tables([*own, *order.guests], promote_options="permissive")
        if order.guests:
            places = (rows["_piece"].to_numpy() << 32) + rows["_at"].to_numpy()
            rows = rows.take(np.unique(places, return_index=True)[1])
        rows = rows.drop_columns(["_key", "_piece", "_at"])
        frame = rows.to_pandas(use_threads=False, split_blocks=True)
        columns = dict(frame.items())
        origins = pd.DataFrame({name: columns.pop(stored) for stored, name in _ORIGINS.items()})
        origins["file"] = origins["file"].cat.set_categories(sorted(origins["file"].cat.categories))
        pieces = [piece for own in order.periods.values() for piece in own.values()]
        empty = {name: dtype for piece in pieces for name, dtype in piece.empty.items()}
        for name, dtype in empty.items():
            if name not in columns:
                columns[name] = blank(frame.index, dtype)
            elif name not in self.tally:
                columns[name] = columns[name].astype(dtype)
        return Reading(pd.DataFrame(columns, copy=False), origins, origins[:0])

    def _unified(self, reading: Reading) -> Reading:
        """Give each further column its type, and each label its spelling."""
        rows = reading.rows
        typed = {n: cells.as_kind(rows[n], kind) for n, kind in self.kinds.items() if n in rows}
        for name, known in self.spellings.items():
            if name in rows and (labels := typed.get(name, rows[name])).dtype == "str":
                found = pa.array(labels).unique().drop_null().to_pylist()
                spelled = {label: known.get(name_key(label), label) for label in found}
                if list(spelled.values()) != found:
                    typed[name] = cells.by_word(labels, spelled, "str")
        return reading.assign(**typed)

    def settle(self, order: _Order) -> _Made:
        """Make an order's periods."""
        dated, year = self.dated, median_year(self.tally["_years"])
        reading = self._unified(dated.complete(self._reading(order), self.homes, year))
        reading = dated.settle(reading, self.source)
        rejects = reading.rejects[reading.rejects["period"].isin(order.periods)]
        made = _Made({}, [], rejects.rename(columns={"period": "owner"}), reading.notes)
        stored = dated.stored(reading.rows, self.source)
        for name in order.periods:
            at = np.flatnonzero(reading.origins["period"] == name)
            is_run = len(at) and at[-1] - at[0] < len(at)  # which needs no copy
            rows = stored.iloc[slice(at[0], at[-1] + 1) if is_run else at]
            made.periods[name] = period = Period(rows=len(rows), counts=reading.counts_of(name))
            if len(rows) and dated.measure:
                period.measures = dated.measure(rows)
            if len(rows) and self.look:
                self.look(rows)
            elif len(rows):
                made.files.append(file := encode(dated.table, rows, [*dated.under, name]))
                period.digest = file.footer.digest
        return made


def _learn_spellings(lake: Lake, dated: Dated, manifest: Manifest, labels: Counts) -> None:
    """A label keeps the spelling that the lake has, so that a city stays one city."""
    spellings, table = manifest.spellings, dated.table
    if "city" not in spellings and "city" in table.names:
        cities = (lake.read(table, *f.key, columns=["city"])["city"] for f in lake.footers(table))
        spellings["city"] = {name_key(c): c for part in cities for c in part.dropna().unique()}
    for name, counts in labels.items():
        known = spellings.setdefault(name, {})
        for label in sorted(counts, key=lambda label: (-counts[label], label)):
            known.setdefault(name_key(label), label)


def _stale_periods(
    lake: Lake,
    settler: _Settler,
    manifest: Manifest,
    pieces: PiecesByPeriod,
    links: dict[str, Link],
) -> dict[str, str]:
    """Find the periods whose makings have changed or whose files are lost, with their makings."""
    dated, tally = settler.dated, settler.tally
    homes = settler.homes if tally["_no_city"].total() else None
    facts = fingerprint(settler.kinds, median_year(tally["_years"]), homes)
    stored = {"".join(f.key[-1:]): f.digest for f in lake.footers(dated.table, *dated.under)}
    stale = {}
    for name, period in manifest.periods.items():
        makings = fingerprint(
            facts, [piece.name for piece in pieces[name].values()], links.get(name)
        )
        if (period.makings, period.digest) != (makings, stored.get(name, "")):
            stale[name] = makings
    return stale


def _orders(
    settler: _Settler, stale: list[str], pieces: PiecesByPeriod, links: dict[str, Link]
) -> Iterator[_Order]:
    """Group the periods to make. The rows that they share with others wait on a local disk."""
    wanted = {name: link.keys[link.keys["period"].isin(stale)] for name, link in links.items()}
    linked = [(name, pieces[name], keys) for name, keys in wanted.items() if len(keys)]
    sizes = [sum(piece.periods[name] for piece in pieces[name].values()) for name in stale]
    groups = dict(zip(stale, np.cumsum(sizes) // ROWS_AT_ONCE, strict=True))
    with TemporaryDirectory() as folder:
        waiting, guests = PieceStore(Store(folder), "guests"), defaultdict(list)
        for rows, counts in spread(settler.shared_rows, linked):
            file = waiting.put(rows, counts.values())
            for batch, host in enumerate(counts):
                guests[host].append((file, batch))
        for _, names in groupby(counted(stale, "periods"), groups.get):
            periods = {name: pieces[name] for name in names}
            yield _Order(periods, [waiting.get(*at) for name in periods for at in guests[name]])


def _all_rejects(
    store: PieceStore, manifest: Manifest, new: list[pd.DataFrame], stale: set[str]
) -> pd.DataFrame:
    """Replace the bad rows of what was read or made again, and store them all."""
    parts = list(filter(len, new))
    if manifest.rejects:
        earlier = store.get(manifest.rejects).to_pandas()
        owners = {piece.name for piece in manifest.all_pieces()} | (manifest.periods.keys() - stale)
        parts.append(earlier[earlier["owner"].isin(owners)])
    rejects = pd.concat(parts) if parts else pd.DataFrame()
    rejects = rejects.reindex(columns=list(_REJECT_TYPES)).astype(_REJECT_TYPES)
    rejects = rejects.sort_values(["file", "row"], ignore_index=True)
    manifest.rejects = store.put(pa.table(rejects)) if len(rejects) else ""
    return rejects.drop(columns="owner")


def _add_counts(totals: Counts, counts: Mapping[str, Mapping[str, int]]) -> None:
    for name, own in counts.items():
        totals[name].update(own)


def update_table(
    lake: Lake,
    dated: Dated,
    source: Source,
    code: str,
    hotels: pd.DataFrame | None = None,
    look: Callable[[pd.DataFrame], None] | None = None,
) -> Update:
    """Read what changed in a source, and write the periods that this affects.

    Memory holds one block or one period at a time. If the source fails, is empty or has too many
    bad rows, the table stays as it was.

    Args:
        code: A digest of the reader's code. When it changes, the source is read again.
        hotels: The `hotels` table, for a source that `takes_city` from it.
        look: Is given each period's rows, which are then not written.
    """
    dated, homes = dated.adapted(source, lake.store), dated.homes(hotels)
    store, chosen = (
        PieceStore(lake.store, dated.table.name),
        source.model_dump(exclude={"max_rejected_share"}),
    )
    manifest = store.open_manifest(fingerprint(code, dated.salt, chosen, bool(homes)))
    labels: Counts = defaultdict(Counter)
    tally: Counts = defaultdict(Counter)
    found, notes, rows_read = [], [], 0
    for part, reader in dated.readers(source, homes, MAX_STREAMED_BYTES).items():
        extents = manifest.parts.setdefault(part, {})
        for new in read_changes(dated, reader, source, store, extents):
            _add_counts(labels, new.labels)
            found.append(new.rejects)
            rows_read += new.rows_read
        notes += reader.passed_over({name for name, extent in extents.items() if extent.pieces})
    unreadable = [*filter(len, found)]
    _learn_spellings(lake, dated, manifest, labels)
    pieces = manifest.all_pieces()
    by_period: PiecesByPeriod = defaultdict(dict)
    for number, piece in enumerate(pieces):
        _add_counts(tally, piece.tally)
        for name in piece.periods:
            by_period[name][number] = piece
    manifest.periods = {name: manifest.periods.get(name, Period()) for name in sorted(by_period)}
    used = list(dict.fromkeys(name for piece in pieces for name in piece.used))

    settler = _Settler(dated, source, store, homes, tally, manifest.spellings, look)
    links = find_links(store, manifest)
    stale = _stale_periods(lake, settler, manifest, by_period, links)
    with lake.deferred(dated.table) as write:
        for made in spread(settler.settle, _orders(settler, list(stale), by_period, links)):
            for file in made.files:
                write(file)
            manifest.periods |= {n: replace(p, makings=stale[n]) for n, p in made.periods.items()}
            found.append(made.rejects)
            notes += made.notes
        rejects = _all_rejects(store, manifest, found, {*stale})
        lake.write(REJECTS, rejects, dated.table.name, unless_same=True)
        periods = {name: period for name, period in manifest.periods.items() if period.rows}
        rows = sum(period.rows for period in periods.values())
        if dated.judge and rows:
            dated.judge(Summary({n: p.measures for n, p in periods.items()}, rejects, used), source)
        require_few_rejects(rejects, rows, source, dated.setting)
        if sum(map(len, unreadable)) >= LEAST_NEW_REJECTS:  # a long history would hide them
            bad = pd.concat(unreadable)
            require_few_rejects(bad, rows_read - len(bad), source, dated.setting, are_new=True)
    lake.keep_only(dated.table, periods, *dated.under)
    store.commit(manifest)

    counts: Counter[str] = Counter()
    for own in [*(p.counts for p in pieces), *(p.counts for p in manifest.periods.values())]:
        counts.update(own)
    notes = distinct([*notes, *(note for piece in pieces for note in piece.notes)])
    return Update(rows, rejects, [*notes, *count_notes(counts)], used, rows_read)
