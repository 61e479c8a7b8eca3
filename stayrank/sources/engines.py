"""Connecting to PostgreSQL, SQLite or DuckDB, and how their SQL differs."""

import glob
import hashlib
import os
import re
import sqlite3
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa

from stayrank.config import Source
from stayrank.errors import SettingsError

CONNECT_SECONDS = 30
_COMMENT_OR_QUOTED = re.compile(r"""--[^\n]*|/\*.*?\*/|"(?:[^"]|"")*"|'(?:[^']|'')*'""", re.DOTALL)


def quoted(name: str) -> str:
    """Write a column's name as SQL."""
    return '"{}"'.format(name.replace('"', '""'))


class Engine:
    """A read-only connection whose statements all see one moment.

    Attributes:
        query: The source's query, as this engine is to run it.
        hash: SQL for a number that depends on the text at `{}`, and can be summed.
    """

    connection: Any
    cursor: Any
    query: str
    hash: str

    def batches(self, statement: str, rows: int) -> Iterator[pa.RecordBatch]:
        """Run a statement whose columns are all text."""
        raise NotImplementedError

    def as_text(self, names: Sequence[str], table: str) -> list[str]:
        """Give SQL that writes each of a table's columns alike in any session and locale."""
        types = ", ".join(f"CAST(pg_typeof(empty.{quoted(name)}) AS TEXT)" for name in names)
        one_row = f"(SELECT 1) AS one LEFT JOIN (SELECT * FROM {table} LIMIT 0) AS empty ON true"
        self.cursor.execute(f"SELECT {types} FROM {one_row}")
        return list(map(_as_text, map(quoted, names), self.cursor.fetchall()[0]))

    def close(self) -> None:
        self.cursor.close()
        self.connection.close()


def _as_text(column: str, kind: str) -> str:
    if kind == "timestamp with time zone":
        return f"REPLACE(CAST(timezone('UTC', {column}) AS TEXT) || 'Z', 'infinityZ', 'infinity')"
    if kind == "money":  # whose text has the server's own currency symbol
        return f"CAST(CAST({column} AS NUMERIC) AS TEXT)"
    if kind.startswith(("numeric", "decimal")) and not kind.endswith("]"):  # as ids may be
        return f"regexp_replace(CAST({column} AS TEXT), '[.]0+$', '')"
    if kind.endswith("]") or kind.startswith(("struct(", "map(")):
        return f"CAST(to_json({column}) AS TEXT)"
    return f"CAST({column} AS TEXT)"


class PostgreSQL(Engine):
    hash = "hashtextextended({}, 0)"

    def __init__(self, address: str, source: Source) -> None:
        from adbc_driver_postgresql import dbapi

        os.environ.setdefault("PGCONNECT_TIMEOUT", str(CONNECT_SECONDS))
        self.connection = dbapi.connect(f"postgresql://{address}", autocommit=True)
        self.cursor, self.query = self.connection.cursor(), source.query or ""
        self.cursor.execute("SET datestyle = ISO")
        self.cursor.execute("SET client_encoding = UTF8")
        self.cursor.execute("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")

    def batches(self, statement: str, rows: int) -> Iterator[pa.RecordBatch]:
        self.cursor.execute(statement)
        for batch in self.cursor.fetch_record_batch():
            yield from (batch.slice(start, rows) for start in range(0, len(batch), rows))


def _database_file(address: str, source: Source) -> Path:
    return Path(source.folder, Path(address.removeprefix("/")).expanduser())


def _short_hash(text: str) -> int:
    """Hash to 32 bits, so that SQLite's sum of two billion rows does not overflow."""
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=4).digest())


class SQLite(Engine):
    hash = "short_hash({})"

    def __init__(self, address: str, source: Source) -> None:
        file = _database_file(address, source)
        self.connection = sqlite3.connect(f"{file.as_uri()}?mode=ro", uri=True)
        self.connection.create_function("short_hash", 1, _short_hash, deterministic=True)
        self.cursor, self.query = self.connection.cursor(), source.query or ""
        self.cursor.execute("BEGIN")

    def batches(self, statement: str, rows: int) -> Iterator[pa.RecordBatch]:
        self.cursor.execute(statement)
        while fetched := self.cursor.fetchmany(rows):
            columns = [pa.array(cells, pa.string()) for cells in zip(*fetched, strict=True)]
            yield pa.record_batch(columns, [column[0] for column in self.cursor.description])

    def as_text(self, names: Sequence[str], table: str) -> list[str]:
        written = "CASE typeof({0}) WHEN 'blob' THEN lower(hex({0})) ELSE CAST({0} AS TEXT) END"
        return [written.format(quoted(name)) for name in names]


def _with_absolute_paths(query: str, folder: str) -> str:
    """Start the quoted paths of a query from a folder.

    DuckDB's own `file_search_path` would prefer a file of that name in the working folder.
    """

    def located(match: re.Match[str]) -> str:
        quote = match[0][0]
        text = match[0][1:-1].replace(quote * 2, quote)
        if quote not in "'\"" or not re.search(r"[\w*][./][\w*]", text) or Path(text).is_absolute():
            return match[0]
        paths = (f"{glob.escape(start)}/{text}" for start in (folder, str(Path.cwd())))
        found = (name for path in paths for name in glob.iglob(path, recursive=True))  # noqa: PTH207
        if not any(map(os.path.isfile, found)):
            return match[0]
        return quote + f"{glob.escape(folder)}/{text}".replace(quote, quote * 2) + quote

    return _COMMENT_OR_QUOTED.sub(located, query)


class DuckDB(Engine):
    hash = "hash({})"

    def __init__(self, address: str, source: Source) -> None:
        import duckdb

        self._spill = tempfile.TemporaryDirectory()
        if address.removeprefix("/") in ("", ":memory:"):
            self.connection = duckdb.connect(config={"temp_directory": self._spill.name})
        else:
            self.connection = duckdb.connect(_database_file(address, source), read_only=True)
        self.cursor = self.connection.cursor()
        self.query = _with_absolute_paths(source.query or "", source.folder)
        self.cursor.execute("SET TimeZone = ?", [source.time_zone])
        self.cursor.execute("SET enable_progress_bar = false")
        self.cursor.execute("BEGIN")

    def batches(self, statement: str, rows: int) -> Iterator[pa.RecordBatch]:
        yield from self.cursor.sql(statement).to_arrow_reader(rows)

    def close(self) -> None:
        super().close()
        self._spill.cleanup()


_ENGINES = {"postgresql": PostgreSQL, "postgres": PostgreSQL, "sqlite": SQLite, "duckdb": DuckDB}


def connect(source: Source, setting: str) -> Engine:
    """Connect to the database whose URL is in `source.url_env`, or else to an empty DuckDB."""
    url = os.environ.get(source.url_env, "").strip() if source.url_env else "duckdb://"
    if not url:
        remedy = f"Set the environment variable {source.url_env} to the database's URL."
        raise SettingsError(f"{setting} has no database.", remedy)
    scheme, _, address = url.partition("://")
    if not (engine := _ENGINES.get(scheme.partition("+")[0].lower())):
        remedy = "Start it with postgresql://, sqlite:/// or duckdb:///."
        raise SettingsError(f"The URL in {setting}.url_env names no known database.", remedy)
    try:
        return engine(address, source)
    except ImportError:
        remedy = "Install the `sql` extra: pip install 'stayrank[sql]'."
        raise SettingsError(f"{setting}.query needs {engine.__name__}'s driver.", remedy) from None
