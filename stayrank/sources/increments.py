"""Updating a table that is stored by date, so that it holds what a full read would give."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
import pandas as pd
import pyarrow as pa

from stayrank.config import Source
from stayrank.identity import name_key
from stayrank.lake import Lake, fingerprint
from stayrank.lake.tables import encode
from stayrank.progress import counted
from stayrank.schemas.sources import REJECTS
from stayrank.sources import cells
from stayrank.sources.changes import Changes
from stayrank.sources.dated import Dated, Summary, median_year
from stayrank.sources.grid import blank
from stayrank.sources.pieces import Period, PieceStore, common_keys
from stayrank.sources.reading import Reading, count_notes, distinct, require_few_rejects

MAX_STREAMED_BYTES = 64 * 1024**3
MAX_CACHED_ROWS = 300_000
MAX_NEIGHBOURS = (
    400  # periods whose shared rows are kept: a booking may follow its search by a year
)
_BOOKKEEPING = ("_is_own", "_key", "_at", "_row", "_sheet", "_piece")
_REJECT_TYPES = {"file": "str", "row": "int64", "reason": "str", "cell": "str", "owner": "str"}


@dataclass(frozen=True)
class Update:
    """The whole table's good and bad rows after an update, the columns used, and the rows read."""

    rows: int
    rejects: pd.DataFrame
    notes: list[str]
    used: list[str]
    rows_read: int


class _Updater:
    def __init__(
        self, lake: Lake, dated: Dated, source: Source, code: str, homes: Mapping[str, str]
    ) -> None:
        self.lake, self.dated, self.source, self.homes = lake, dated, source, homes
        self.store = PieceStore(lake.store, dated.table.name)
        recipe = fingerprint(code, source.model_dump(exclude={"max_rejected_share"}), bool(homes))
        self.manifest = self.store.open_manifest(recipe)
        self.changes = Changes(dated, source, self.store, self.manifest)
        self.changes.read(dated.readers(source, homes, MAX_STREAMED_BYTES))

        self._loaded: dict[str, pa.Table] = {}
        self._shared = lru_cache(MAX_NEIGHBOURS)(self._shared_rows)
        self.pieces = self.manifest.all_pieces()
        self.batches: dict[str, list[tuple[int, int]]] = defaultdict(list)  # piece and batch
        tally: dict[str, Counter[str]] = defaultdict(Counter)
        for number, piece in enumerate(self.pieces):
            for batch, period in enumerate(piece.periods):
                self.batches[period].append((number, batch))
            for name, counts in piece.tally.items():
                tally[name].update(counts)
        self.kinds = {n: cells.kind_of(tally[n], source.decimal) for n in self.changes.attributes}
        self.year = median_year(tally["_years"])
        self.facts = fingerprint(self.kinds, self.year, homes if tally["_no_city"] else None)

    def _load(self, period: str) -> pa.Table:
        """Load a period's rows. A night asks for the same few several times."""
        if period not in self._loaded:
            if sum(map(len, self._loaded.values())) > MAX_CACHED_ROWS:
                self._loaded.clear()
            rows = self._from_pieces(period)
            if len(rows) > MAX_CACHED_ROWS:
                return rows
            self._loaded[period] = rows
        return self._loaded[period]

    def _from_pieces(self, period: str) -> pa.Table:
        parts = []
        for number, batch in self.batches[period]:
            rows = self.store.get(self.pieces[number].name, batch)
            parts.append(rows.append_column("_piece", pa.array(np.full(len(rows), number))))
        return pa.concat_tables(parts, promote_options="permissive")

    def _keys(self, period: str) -> np.ndarray:
        name = self.manifest.periods[period].keys
        return self.store.get(name)["_key"].to_numpy() if name else np.zeros(0, np.uint64)

    def stale_periods(self) -> list[str]:
        """Find the periods to make again, and record which ones share an identity."""
        manifest, touched = self.manifest, np.unique(np.concatenate(self.changes.keys))
        periods = {name: manifest.periods.get(name, Period()) for name in sorted(self.batches)}
        manifest.periods, stale = periods, self.changes.periods & periods.keys()
        if len(touched := touched[touched > 0]):
            for name in stale:
                keys = np.unique(self._load(name)["_key"])
                periods[name].keys = (
                    self.store.put(pa.table({"_key": keys[keys > 0]})) if keys.any() else ""
                )
            found = {name: common_keys(self._keys(name), touched) for name in periods}
            stale |= {name for name, keys in found.items() if len(keys)}
            self._link(found)
        stored = {
            "".join(f.key[-1:]): f.digest
            for f in self.lake.footers(self.dated.table, *self.dated.under)
        }
        stale |= {name for name, period in periods.items() if period.digest != stored.get(name, "")}
        return sorted(stale if manifest.facts == self.facts else periods)

    def _link(self, found: dict[str, np.ndarray]) -> None:
        names, lengths = list(found), [len(keys) for keys in found.values()]
        keys = np.concatenate([np.zeros(0, np.uint64), *found.values()])
        pairs = pd.DataFrame({"key": keys, "period": np.arange(len(names)).repeat(lengths)})
        shared = pairs[pairs["key"].duplicated(keep=False)]
        for number, own in shared.groupby("period")["key"]:
            others = shared["period"][shared["key"].isin(own)].unique()
            period = self.manifest.periods[names[number]]
            period.neighbours = sorted(
                {*period.neighbours, *(names[n] for n in others)} - {names[number]}
            )

    def _neighbours(self, name: str) -> list[str]:
        return [other for other in self.manifest.periods[name].neighbours if other in self.batches]

    def _shared_rows(self, name: str) -> pa.Table:
        """Load the few rows of a period whose identities are in another one too."""
        keys, rows = self._keys(name), self._load(name)
        shared = [common_keys(keys, self._keys(other)) for other in self._neighbours(name)]
        return rows.filter(np.isin(rows["_key"], np.concatenate([keys[:0], *shared])))

    def _reading(self, name: str) -> Reading:
        """Gather a period's rows and those of the same identities, in the source's order."""
        parts = [self._load(name)]
        if neighbours := self._neighbours(name):
            others = pa.concat_tables(map(self._shared, neighbours), promote_options="permissive")
            parts.append(others.filter(np.isin(others["_key"], self._keys(name))))
        rows = pa.concat_tables(parts, promote_options="permissive")
        rows = rows.append_column("_is_own", pa.array(np.arange(len(rows)) < len(parts[0])))
        if len(parts) > 1 or rows["_sheet"].unique().to_pylist() != [""]:
            rows = rows.sort_by([(key, "ascending") for key in ("_piece", "_at")])
        del parts
        frame = rows.to_pandas(use_threads=False, split_blocks=True)
        sheets, titles = frame["_sheet"].factorize()
        codes, pairs = pd.factorize(frame["_piece"].to_numpy() * len(titles) + sheets)
        files = pd.Categorical(
            [self.pieces[p // len(titles)].file + titles[p % len(titles)] for p in pairs]
        )
        origins = {"file": files[codes], "row": frame["_row"], "is_own": frame["_is_own"]}
        own = {n: column for n, column in frame.items() if n not in _BOOKKEEPING}
        for number in np.unique(frame["_piece"]):
            for column, dtype in self.pieces[number].empty.items():
                has_values = column in frame
                own[column] = (
                    frame[column].astype(dtype) if has_values else blank(frame.index, dtype)
                )
        no_rejects = pd.DataFrame({"is_own": pd.Series(dtype=bool)})
        return Reading(pd.DataFrame(own, copy=False), pd.DataFrame(origins), no_rejects)

    def learn_spellings(self) -> None:
        """A label keeps the spelling that the lake has, so that a city stays one city."""
        spellings, table = self.manifest.spellings, self.dated.table
        if "city" not in spellings and "city" in table.names:
            cities = (
                self.lake.read(table, *f.key, columns=["city"])["city"]
                for f in self.lake.footers(table)
            )
            spellings["city"] = {name_key(c): c for part in cities for c in part.dropna().unique()}
        for name, counts in self.changes.labels.items():
            known = spellings.setdefault(name, {})
            for label in sorted(counts, key=lambda label: (-counts[label], label)):
                known.setdefault(name_key(label), label)

    def settle(self, name: str) -> Reading:
        """Make one period's rows."""
        reading = self.dated.complete(self._reading(name), self.homes, self.year)
        rows = reading.rows
        typed = {n: cells.as_kind(rows[n], kind) for n, kind in self.kinds.items() if n in rows}
        worded = [n for n in typed if self.kinds[n] == "label"]
        for column in rows.columns.intersection([*self.changes.label_columns, *worded]):
            known, labels = (
                self.manifest.spellings.setdefault(column, {}),
                typed.get(column, rows[column]),
            )
            distinct_labels = pa.array(labels).unique().drop_null().to_pylist()
            spelled = {v: known.setdefault(name_key(v), v) for v in distinct_labels}
            if any(given != ours for given, ours in spelled.items()):
                typed[column] = cells.by_word(labels, spelled, "str")
        reading = self.dated.settle(reading.assign(**typed), self.source)
        rows = self.dated.stored(reading.rows)
        further = [n for n in self.kinds if n in rows]  # in one order, whichever were empty
        rows = rows[[*rows.columns.drop(further), *further]] if further else rows
        is_own = reading.origins["is_own"]
        rejects = reading.rejects[reading.rejects["is_own"].astype(bool)].assign(owner=name)
        return replace(reading, rows=rows if is_own.all() else rows[is_own], rejects=rejects)

    def rejects(self, stale: list[str], found: list[pd.DataFrame]) -> pd.DataFrame:
        """Replace the bad rows of what was read or made again, and store them all."""
        manifest, parts = self.manifest, [*self.changes.rejects, *filter(len, found)]
        if manifest.rejects:
            earlier = self.store.get(manifest.rejects).to_pandas()
            owners = {p.name for p in self.pieces} | (manifest.periods.keys() - {*stale})
            parts.append(earlier[earlier["owner"].isin(owners)])
        rejects = pd.concat(parts) if parts else pd.DataFrame()
        rejects = rejects.reindex(columns=list(_REJECT_TYPES)).astype(_REJECT_TYPES)
        rejects = rejects.sort_values(["file", "row"], ignore_index=True)
        manifest.rejects = self.store.put(pa.table(rejects)) if len(rejects) else ""
        return rejects.drop(columns="owner")


def update_table(
    lake: Lake, dated: Dated, source: Source, code: str, hotels: pd.DataFrame | None = None
) -> Update:
    """Read what changed in a source, and write the periods that this affects.

    Memory holds one block or one period at a time. If the source fails, is empty or has too many
    bad rows, the table stays as it was.

    Args:
        code: A digest of the reader's code. When it changes, the source is read again.
        hotels: The `hotels` table, for a source that `takes_city` from it.
    """
    dated = dated.adapted(source, lake.store)
    updater = _Updater(lake, dated, source, code + dated.salt, dated.homes(hotels))
    manifest, stale, found, notes = updater.manifest, updater.stale_periods(), [], []
    updater.learn_spellings()
    with lake.deferred(dated.table) as write:
        for name in counted(stale, "periods"):
            reading, period = updater.settle(name), manifest.periods[name]
            period.rows, period.counts = len(reading.rows), dict(reading.counts)
            period.digest = ""
            if period.rows:
                write(file := encode(dated.table, reading.rows, [*dated.under, name]))
                period.digest = file.footer.digest
            period.measures = dated.measure(reading.rows) if dated.measure and period.rows else {}
            found.append(reading.rejects)
            notes += reading.notes
            del reading
        rejects = updater.rejects(stale, found)
        lake.write(REJECTS, rejects, dated.table.name, unless_same=True)
        rows = sum(period.rows for period in manifest.periods.values())
        if dated.judge and rows:
            measures = {name: period.measures for name, period in manifest.periods.items()}
            columns = {name for piece in updater.pieces for name in piece.used}
            dated.judge(Summary(measures, rejects, columns), source)
        require_few_rejects(rejects, rows, source, dated.setting)
    lake.keep_only(
        dated.table,
        [name for name, period in manifest.periods.items() if period.rows],
        *dated.under,
    )
    manifest.facts = updater.facts
    updater.store.commit(manifest)

    counts: Counter[str] = Counter()
    for part in [*updater.pieces, *manifest.periods.values()]:
        counts.update(part.counts)  # type: ignore[attr-defined]
    notes = distinct(
        [
            *updater.changes.notes,
            *(note for piece in updater.pieces for note in piece.notes),
            *notes,
        ]
    )
    used = list(dict.fromkeys(name for piece in updater.pieces for name in piece.used))
    return Update(rows, rejects, [*notes, *count_notes(counts)], used, updater.changes.rows_read)
