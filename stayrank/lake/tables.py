"""Tables as folders of Parquet files, one file to a partition."""

import base64
import hashlib
import io
import json
import re
import zlib
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple, TypeVar

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from stayrank.errors import LakeError
from stayrank.lake.store import Store
from stayrank.schemas import Table
from stayrank.schemas.facts import Facts

F = TypeVar("F", bound=Facts)
FORMAT_VERSION = 3
ROW_GROUP, FEW_ROWS = 65_536, 1_000
FIRST_TAIL = 8_192  # bytes, which hold the metadata of most files
INDEXES = f".footers-{FORMAT_VERSION}"


@dataclass(frozen=True)
class Footer:
    """What a partition's file says of itself."""

    format_version: int
    key: list[str]
    fingerprint: str  # of what made it
    digest: str  # of what it holds
    rows: int
    written_at: str
    facts: dict[str, Any]

    def read(self, kind: type[F]) -> F:
        """Give the facts their type."""
        return kind.model_validate(self.facts)


def _stem(key: Sequence[object]) -> str:
    """A file name's start that is safe on any system, and distinct for distinct keys."""
    parts = []
    for value in map(str, key):
        if not re.fullmatch(r"\d{4}-W\d\d|[a-z0-9][a-z0-9-]{0,39}", value):
            slug = re.sub(r"[^a-z0-9]+", "-", value.lower()).strip("-")[:30] or "x"
            value = f"{slug}~{hashlib.sha256(value.encode()).hexdigest()[:10]}"
        parts.append(f"{value}.")
    return "".join(parts)


def _is_part(name: str) -> bool:
    return name.endswith(".parquet") and name[0] not in "._"


@lru_cache(maxsize=16_384)
def _footer_with_stamp(lake: "Lake", name: str, stamp: object) -> Footer | None:
    return lake._footer(name)


@lru_cache(maxsize=16)
def _footer_index(lake: "Lake", table: str) -> dict[object, Footer]:
    stored = lake.store.get(f"{INDEXES}/{table}")
    listed = json.loads(zlib.decompress(stored)) if stored else {}
    return {stamp: Footer(**stated) for stamp, stated in listed.items() if stated}


def _with_columns(rows: pa.Table, table: Table, names: Sequence[str] | None = None) -> pa.Table:
    names = names or table.names
    missing = {*names} - {*rows.schema.names}
    for column in table.columns:
        if column.name in missing:
            place = min(names.index(column.name), rows.num_columns)
            rows = rows.add_column(place, column.name, pa.nulls(len(rows), column.arrow_type))
    return rows


class Encoded(NamedTuple):
    """A partition's file, before it is stored."""

    footer: Footer
    data: bytes


def encode(
    table: Table,
    frame: pd.DataFrame,
    key: Sequence[object],
    fingerprint: str = "",
    facts: Facts | None = None,
) -> Encoded:
    """Hold a partition's frame to its contract, and make its file."""
    try:
        rows = table.to_arrow(
            frame, **dict(zip(table.partition, key, strict=not table.is_by_date_alone))
        )
    except ValueError as error:
        raise LakeError(f"Table {table.name} was not written: {error}") from error
    return _as_parquet(rows, _new_footer(key, rows, "", fingerprint, facts))


def _new_footer(
    key: Sequence[object], rows: pa.Table, digest: str, fingerprint: str, facts: Facts | None
) -> Footer:
    now, names = datetime.now(UTC).isoformat(), [str(value) for value in key]
    stated = facts.model_dump(mode="json") if facts else {}
    return Footer(FORMAT_VERSION, names, fingerprint, digest, len(rows), now, stated)


def _as_parquet(rows: pa.Table, footer: Footer) -> Encoded:
    """Encode rows. A footer without a digest gets that of their pages, which only values shape."""
    rows, sink = rows.replace_schema_metadata().combine_chunks(), io.BytesIO()
    # A dictionary only costs time and space for few rows, or for numbers, which seldom repeat.
    coded = len(rows) > FEW_ROWS and [f.name for f in rows.schema if f.type != pa.float64()]
    options = {"compression": "zstd", "use_dictionary": coded, "store_schema": False}
    with pq.ParquetWriter(sink, rows.schema, **options) as file:
        file.write_table(rows, ROW_GROUP)
        if not footer.digest:
            pages = hashlib.sha256(rows.schema.serialize())
            pages.update(sink.getvalue())
            footer = replace(footer, digest=pages.hexdigest())
        stated = {"stayrank": json.dumps(vars(footer))}
        schema = base64.b64encode(rows.schema.with_metadata(stated).serialize())
        file.add_key_value_metadata(stated | {"ARROW:schema": schema})  # where pyarrow looks
    return Encoded(footer, sink.getvalue())


class Lake:
    """Reads and writes tables. A `key` is the values of a table's partition columns, in order.

    Where a method reads, the first few values are enough, and select every partition under them.
    The key of a table that is stored by date is a period, such as `2016-11`.
    """

    def __init__(self, location: str | Path) -> None:
        self.store = Store(location)

    def __reduce__(self) -> tuple[Any, ...]:
        return Lake, (self.store.location,)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Lake) and other.store.location == self.store.location

    def __hash__(self) -> int:
        return hash(self.store.location)

    def _folder(self, table: Table) -> str:
        return table.name

    def _name(self, table: Table, key: Sequence[object]) -> str:
        if len(key) != len(table.partition) and not table.is_by_date_alone:
            raise ValueError(f"{table.name} is partitioned by {table.partition}, not by {key}")
        return f"{self._folder(table)}/{_stem(key or ['all'])}parquet"

    def _names(self, table: Table, key: Sequence[object]) -> list[str]:
        if len(key) == table.key_length:
            return [self._name(table, key)]
        return [
            f"{table.name}/{name}"
            for name in self.store.names(self._folder(table), _stem(key))
            if _is_part(name)
        ]

    @contextmanager
    def _open(self, name: str) -> Iterator[tuple[pq.ParquetFile, Footer] | None]:
        with self.store.open(name) as file:
            if file is None:
                yield None
                return
            with self._as_ours(name):
                parquet = pq.ParquetFile(file, pre_buffer=not self.store.is_local)
                footer = self._footer_in(parquet.metadata, name)
            yield parquet, footer

    @contextmanager
    def _as_ours(self, name: str) -> Iterator[None]:
        try:
            yield
        except (pa.ArrowInvalid, KeyError, TypeError):
            raise LakeError(
                f"{name} is damaged, or stayrank did not write it.",
                "Move the file out of the lake and run again.",
                self.store.location,
            ) from None

    def _footer_in(self, metadata: pq.FileMetaData, name: str) -> Footer:
        stated = json.loads(metadata.metadata[b"stayrank"])
        if (version := stated["format_version"]) > FORMAT_VERSION:
            problem = f"{name} has format version {version}, not {FORMAT_VERSION} or earlier."
            raise LakeError(problem, "Upgrade stayrank.", self.store.location)
        return Footer(**stated)

    def write(
        self,
        table: Table,
        frame: pd.DataFrame,
        *key: object,
        fingerprint: str = "",
        facts: Facts | None = None,
        unless_same: bool = False,
    ) -> None:
        """Check a frame against its contract and replace one partition with it.

        Partition columns that the frame lacks are filled from the key. `facts` go in the footer.
        If the key lacks the period of a table that is stored by date, all periods are replaced.
        With `unless_same`, a file that already holds these rows is left alone.
        """
        parts, is_split = {key: frame}, table.period and len(key) < table.key_length
        if is_split:
            periods = frame.groupby(table.periods(frame), observed=True) if len(frame) else []
            parts = {(*key, period): rows for period, rows in periods}
        for own_key, rows in parts.items():
            file = encode(table, rows, own_key, fingerprint, facts)
            if not (unless_same and self._holds(table, file)):
                self._put(table, file)
        if is_split:
            self.keep_only(table, [own_key[-1] for own_key in parts], *key)

    def _holds(self, table: Table, file: Encoded) -> bool:
        old = self.footer(table, *file.footer.key)
        return old is not None and old.digest == file.footer.digest

    @contextmanager
    def deferred(self, table: Table) -> Iterator[Callable[[Encoded], None]]:
        """Give a function that takes a table's files, and stores those whose rows have changed.

        They wait on a local disk, and enter the lake only if the block ends without an error.
        """
        with TemporaryDirectory() as folder:
            waiting: dict[str, Path] = {}

            def write(file: Encoded) -> None:
                if not self._holds(table, file):
                    name = self._name(table, file.footer.key)
                    waiting[name] = Path(folder, Path(name).name)
                    waiting[name].write_bytes(file.data)

            yield write
            for name, path in waiting.items():
                self.store.put(name, path.read_bytes())

    def keep_only(self, table: Table, periods: Collection[object], *key: object) -> None:
        """Delete a table's files under a key, but those of these periods."""
        kept = {self._name(table, [*key, period]) for period in periods}
        for name in {*self._names(table, key)} - kept:
            self.store.delete(name)

    def write_rows(
        self,
        table: Table,
        rows: pa.Table,
        *key: object,
        fingerprint: str = "",
        facts: Facts | None = None,
    ) -> None:
        """Replace one partition with rows that already meet the contract, in the order given.

        A `fingerprint` must settle the content, since it also serves as the digest.
        """
        self._put(table, _as_parquet(rows, _new_footer(key, rows, fingerprint, fingerprint, facts)))

    def _put(self, table: Table, file: Encoded) -> None:
        self.footer(table, *file.footer.key)  # refuses to replace a later release's file
        self.store.put(self._name(table, file.footer.key), file.data)

    def update_old_files(
        self, table: Table, amend: Callable[[pa.Table, Footer], pa.Table] | None = None
    ) -> None:
        """Give files, as nulls, the columns that their table has gained. Footers stay as they are.

        Args:
            amend: First changes the rows of each file of an earlier format.
        """
        for name in self._names(table, ()):
            with self._open(name) as found:
                if not found:
                    continue
                file, footer = found
                if amend and footer.format_version < FORMAT_VERSION:
                    rows = amend(file.read(), footer)
                elif {*table.names} - {*file.schema_arrow.names}:
                    rows = file.read()
                else:
                    continue
            order = [*dict.fromkeys([*table.names, *rows.column_names])]
            self.store.put(name, _as_parquet(_with_columns(rows, table).select(order), footer).data)

    def read_with_footer(
        self, table: Table, *key: object, columns: Sequence[str] | None = None
    ) -> tuple[pa.Table, Footer] | None:
        """Read one partition's rows and footer from the same file. None if there is none."""
        with self._open(self._name(table, key)) as found:
            if not found:
                return None
            rows = found[0].read(columns, use_threads=False)
            return _with_columns(rows, table, columns), found[1]

    def read(
        self, table: Table, *key: object, columns: Sequence[str] | None = None
    ) -> pd.DataFrame:
        """Read a table. One not yet written is empty, and columns that a file predates are null."""
        return table.from_arrow(self.read_arrow(table, *key, columns=columns))

    def read_arrow(
        self, table: Table, *key: object, columns: Sequence[str] | None = None
    ) -> pa.Table:
        """Read as `read` does, without making a frame, which costs more than a small file does."""
        parts = []
        for name in self._names(table, key):
            with self._open(name) as found:
                if found:
                    parts.append(found[0].read(columns, use_threads=found[1].rows > ROW_GROUP))
        rows = pa.concat_tables(parts, promote_options="default") if parts else pa.table({})
        return _with_columns(rows, table, columns)

    def has(self, table: Table, *key: object) -> bool:
        """Tell whether any file lies under a key, without opening one."""
        return any(map(_is_part, self.store.names(self._folder(table), _stem(key))))

    def footers(self, table: Table, *key: object) -> list[Footer]:
        """Read the footers under a key. Only files that are new to this process are opened."""
        stamps = self.store.stamps(self._folder(table), _stem(key))
        files = {f"{table.name}/{name}": stamp for name, stamp in stamps.items() if _is_part(name)}
        index = _footer_index(self, table.name) if self._is_indexed(table) else {}
        found = (
            index.get(stamp) or _footer_with_stamp(self, name, stamp)
            for name, stamp in files.items()
        )
        return [footer for footer in found if footer]

    def _is_indexed(self, table: Table) -> bool:
        return bool(table.period) and not self.store.is_local

    def index_footers(self, table: Table) -> None:
        """Gather a dated table's footers in one file, so that a run on S3 need not ask each day's.

        They are listed by ETag, so an index that is old or lost only saves less.
        """
        if not self._is_indexed(table):
            return
        stamps, old = self.store.stamps(table.name), _footer_index(self, table.name)
        files = {stamp: f"{table.name}/{name}" for name, stamp in stamps.items() if _is_part(name)}
        if files.keys() != old.keys():
            new = {s: old.get(s) or _footer_with_stamp(self, name, s) for s, name in files.items()}
            if self.store.stamps(table.name) == stamps:  # or a footer may be of a newer file
                text = json.dumps(new, default=vars)
                self.store.put(f"{INDEXES}/{table.name}", zlib.compress(text.encode()))
                _footer_index.cache_clear()

    def footer(self, table: Table, *key: object) -> Footer | None:
        """Read one partition's footer, or sum up those of a whole table that is stored by date."""
        if not table.is_by_date_alone or key:
            return self._footer(self._name(table, key))
        if not (footers := self.footers(table)):
            return None
        digest = hashlib.sha256("".join(footer.digest for footer in footers).encode()).hexdigest()
        newest = max(footers, key=lambda footer: footer.written_at)
        return replace(newest, key=[], digest=digest, rows=sum(footer.rows for footer in footers))

    def _footer(self, name: str) -> Footer | None:
        """Read only the end of a file, whose last eight bytes give the size of its metadata."""
        size = FIRST_TAIL
        while (tail := self.store.tail(name, size)) is not None:
            needed = 8 + int.from_bytes(tail[-8:-4], "little")
            if needed <= size or len(tail) < size:
                with self._as_ours(name):
                    return self._footer_in(pq.read_metadata(pa.BufferReader(tail)), name)
            size = needed
        return None

    def footers_except(self, table: Table, values: Collection[str]) -> list[Footer]:
        """Read the footers whose keys begin with none of these values. No other file is opened."""
        skipped = {f"{table.name}/{_stem([value])}" for value in values}
        names = [n for n in self._names(table, ()) if n[: n.index(".") + 1] not in skipped]
        return [*filter(None, map(self._footer, names))]

    def digest(self, *tables: Table) -> list[str]:
        """Hashes of whole tables' content, from their footers, for use in a fingerprint."""
        return [footer.digest for table in tables for footer in self.footers(table)]

    def is_fresh(self, fingerprint: str, tables: Sequence[Table], *key: object) -> bool:
        """Whether that partition of every table exists and was made with this fingerprint."""
        footers = (self.footer(table, *key) for table in tables)
        return all(footer and footer.fingerprint == fingerprint for footer in footers)

    def delete(self, table: Table, *key: object) -> None:
        for name in self._names(table, key):
            self.store.delete(name)
