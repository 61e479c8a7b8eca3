"""Tables as folders of Parquet files, one file to a partition."""

import hashlib
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from stayrank.errors import LakeError
from stayrank.lake.fingerprints import digest_frame
from stayrank.lake.store import Store
from stayrank.schemas import Table

FORMAT_VERSION = 1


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


def _stem(key: Sequence[object]) -> str:
    """A file name's start that is safe on any system, and distinct for distinct keys."""
    parts = []
    for value in map(str, key):
        if not re.fullmatch(r"\d{4}-W\d\d|[a-z0-9][a-z0-9-]{0,39}", value):
            slug = re.sub(r"[^a-z0-9]+", "-", value.lower()).strip("-")[:30] or "x"
            value = f"{slug}~{hashlib.sha256(value.encode()).hexdigest()[:10]}"
        parts.append(f"{value}.")
    return "".join(parts)


class Lake:
    """Reads and writes tables. A `key` is the values of a table's partition columns, in order.

    Where a method reads, the first few values are enough, and select every partition under them.
    """

    def __init__(self, location: str | Path) -> None:
        self.store = Store(location)

    def _name(self, table: Table, key: Sequence[object]) -> str:
        if len(key) != len(table.partition):
            raise ValueError(f"{table.name} is partitioned by {table.partition}, not by {key}")
        return f"{table.name}/{_stem(key or ['all'])}parquet"

    def _names(self, table: Table, key: Sequence[object]) -> list[str]:
        if len(key) == len(table.partition):
            return [self._name(table, key)]
        stem = _stem(key)
        return [
            f"{table.name}/{name}"
            for name in self.store.names(table.name)
            if name.startswith(stem) and name.endswith(".parquet") and name[0] not in "._"
        ]

    @contextmanager
    def _open(self, name: str) -> Iterator[tuple[pa.NativeFile, Footer] | None]:
        with self.store.open(name) as file:
            if file is None:
                yield None
                return
            try:
                stated = json.loads(pq.read_metadata(file).metadata[b"stayrank"])
            except (pa.ArrowInvalid, KeyError, TypeError):
                raise LakeError(
                    f"Move {name} out of {self.store.location} and run again: it is damaged, or "
                    "stayrank did not write it."
                ) from None
            if stated["format_version"] > FORMAT_VERSION:
                raise LakeError(
                    f"Upgrade stayrank: {name} in {self.store.location} has format version "
                    f"{stated['format_version']}, and this release reads {FORMAT_VERSION}."
                )
            yield file, Footer(**stated)

    def write(
        self,
        table: Table,
        frame: pd.DataFrame,
        *key: object,
        fingerprint: str = "",
        facts: Mapping[str, Any] | None = None,
    ) -> None:
        """Check a frame against its contract and replace one partition with it.

        Partition columns that the frame lacks are filled from the key. `facts` go in the footer.
        """
        given = dict(zip(table.partition, key, strict=True))
        try:
            frame = table.conform(
                frame.assign(**{c: v for c, v in given.items() if c not in frame})
            )
        except ValueError as error:
            raise LakeError(f"Table {table.name} was not written: {error}") from error
        self._put(table, key, table.to_arrow(frame), digest_frame(frame), fingerprint, facts)

    def copy(
        self,
        source: Table,
        source_key: Sequence[object],
        table: Table,
        *key: object,
        facts: Mapping[str, Any],
    ) -> bool:
        """Write a partition from one, if it exists, of a table with the same columns and more."""
        with self._open(self._name(source, source_key)) as found:
            if found:
                rows = pq.read_table(found[0], columns=table.names)
                self._put(table, key, rows, found[1].digest, found[1].fingerprint, facts)
            return bool(found)

    def _put(
        self,
        table: Table,
        key: Sequence[object],
        rows: pa.Table,
        digest: str,
        fingerprint: str,
        facts: Mapping[str, Any] | None,
    ) -> None:
        now, names = datetime.now(UTC).isoformat(), [str(value) for value in key]
        footer = Footer(
            FORMAT_VERSION, names, fingerprint, digest, len(rows), now, dict(facts or {})
        )
        rows = rows.replace_schema_metadata({"stayrank": json.dumps(asdict(footer))})
        sink = pa.BufferOutputStream()
        pq.write_table(rows, sink, compression="zstd", row_group_size=65_536)
        self.footer(table, *key)  # refuses to replace a later release's file
        self.store.put(self._name(table, key), sink.getvalue())

    def read(
        self,
        table: Table,
        *key: object,
        columns: Sequence[str] | None = None,
        where: Mapping[str, str] | None = None,
    ) -> pd.DataFrame:
        """The rows, or those equal to `where`. A table not yet written reads as empty."""
        filters = [(column, "==", value) for column, value in where.items()] if where else None
        parts = []
        for name in self._names(table, key):
            with self._open(name) as found:
                if found:
                    parts.append(pq.read_table(found[0], columns=columns, filters=filters))
        if not parts:
            return table.empty()[list(columns or table.names)]
        rows = pa.concat_tables(parts, promote_options="default")
        return table.cast(rows.to_pandas(date_as_object=False))

    def footers(self, table: Table, *key: object) -> list[Footer]:
        footers = []
        for name in self._names(table, key):
            with self._open(name) as found:
                footers += [found[1]] if found else []
        return footers

    def footer(self, table: Table, *key: object) -> Footer | None:
        with self._open(self._name(table, key)) as found:
            return found[1] if found else None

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
