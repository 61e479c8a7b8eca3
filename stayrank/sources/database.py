"""A source that is a query to PostgreSQL, SQLite or DuckDB."""

import os
import re
import sqlite3
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa

from stayrank.config import Source
from stayrank.errors import InputError, SettingsError
from stayrank.sources import sheets
from stayrank.sources.grid import Sheet, header_key, tidy

NAME = "the query"
CONNECT_SECONDS = 30
# A driver's message may quote the password or a cell, so only these words of it are passed on.
_CAUSES = re.compile(
    r"password authentication failed|no password supplied|Connection refused|timeout expired"
    r"|could not translate host name|does not exist|no pg_hba.conf entry|permission denied"
    r"|server closed the connection|terminating connection|unable to open database file"
    r"|not a (?:valid DuckDB )?database|database is locked|Could not set lock|statement timeout"
    r"|invalid input syntax|Conversion Error|division by zero|read-only",
    re.IGNORECASE,
)


class Day(NamedTuple):
    """The rows that were last updated on one day: their number, and the newest time."""

    rows: int
    newest: str


def _quoted(name: str) -> str:
    return '"{}"'.format(name.replace('"', '""'))


def _connect(url: str, setting: str) -> tuple[Any, list[str]]:
    """Connect to read only. Also gives the statements that make later ones see one moment."""
    scheme, _, rest = url.partition("://")
    scheme, file = scheme.partition("+")[0].lower(), rest.removeprefix("/")
    try:
        if scheme == "sqlite":
            return sqlite3.connect(f"{Path(file).absolute().as_uri()}?mode=ro", uri=True), ["BEGIN"]
        if scheme == "duckdb":
            import duckdb

            return duckdb.connect(file, read_only=True), ["BEGIN"]
        if scheme in ("postgresql", "postgres"):
            from adbc_driver_postgresql import dbapi

            os.environ.setdefault("PGCONNECT_TIMEOUT", str(CONNECT_SECONDS))
            begin = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"
            return dbapi.connect(f"postgresql://{rest}", autocommit=True), [
                "SET datestyle = ISO",
                begin,
            ]
    except ImportError:
        raise SettingsError(f"{setting} needs a driver.", "Install the `sql` extra.") from None
    remedy = "Start it with postgresql://, sqlite:/// or duckdb:///."
    raise SettingsError(f"The URL in {setting}.url_env names no known database.", remedy)


@contextmanager
def _explained(problem: str, remedy: str, *, quote: bool = False) -> Iterator[None]:
    """Turn a driver's failure into ours, with no link to the first that a traceback would show."""
    try:
        yield
        return
    except SettingsError:
        raise
    except Exception as error:  # each driver has classes of its own
        cause = _CAUSES.search(words := str(error))
    said = words.strip().partition("\n")[0][:300] if quote else ""
    raise InputError(
        f"{problem}: {cause[0]}." if cause else f"{problem}.", remedy, cell=said
    ) from None


class Query:
    """A user's query over an open connection. Only the columns with `keys` are fetched."""

    def __init__(
        self, cursor: Any, source: Source, setting: str, keys: Collection[str] | None
    ) -> None:
        self._cursor, self._setting = cursor, setting
        self._from = f"(\n{(source.query or '').strip().rstrip(';')}\n) AS source"
        with _explained("The database refused the query", f"Correct {setting}.query.", quote=True):
            cursor.execute(f"SELECT * FROM {self._from} LIMIT 0")  # it touches no cell to quote
            self.header = [column[0] for column in cursor.description]
            cursor.fetchall()
        named = {header_key(name): name for name in self.header}
        self._wanted = {
            at: n for at, n in enumerate(self.header) if keys is None or header_key(n) in keys
        }
        self.updated_at = named.get(header_key(source.updated_at or "updated_at"))
        if source.updated_at and not self.updated_at:
            raise InputError("The query has no such column.", f"Correct {setting}.updated_at.")
        self._time = f"CAST({_quoted(self.updated_at)} AS TEXT)" if self.updated_at else "''"
        self._day = f"COALESCE(SUBSTR({self._time}, 1, 10), '')"

    def _batches(self, statement: str) -> Iterator[list[Any]]:
        """Run a statement whose columns are all text, and give them a block at a time."""
        remedy = f"Run again, or try {self._setting}.query in the database's own client."
        with _explained("The query broke off", remedy):
            if isinstance(self._cursor, sqlite3.Cursor):
                self._cursor.execute(statement)
                while rows := self._cursor.fetchmany(sheets.BLOCK_ROWS):
                    yield [pa.array(cells, pa.large_string()) for cells in zip(*rows, strict=True)]
                return
            if hasattr(self._cursor, "sql"):  # DuckDB
                batches = pa.RecordBatchReader.from_stream(self._cursor.sql(statement))
            else:
                self._cursor.execute(statement)
                batches = self._cursor.fetch_record_batch()
            for batch in batches:
                for start in range(0, len(batch), sheets.BLOCK_ROWS):
                    part = batch.slice(start, sheets.BLOCK_ROWS)
                    yield [cells.cast(pa.large_string()) for cells in part.columns]

    def _rows(self, statement: str) -> list[tuple[str, ...]]:
        batches = ([cells.to_pylist() for cells in batch] for batch in self._batches(statement))
        return [row for batch in batches for row in zip(*batch, strict=True)]

    def days(self) -> dict[str, Day] | None:
        """Count the rows by the day of `updated_at`. None without such a column of ISO times."""
        if not self.updated_at:
            return None
        counted = f"{self._day}, CAST(COUNT(*) AS TEXT), COALESCE(MAX({self._time}), '')"
        rows = self._rows(f"SELECT {counted} FROM {self._from} GROUP BY 1")
        if not all(re.fullmatch(r"(\d{4}-\d\d-\d\d)?", day) for day, *_ in rows):
            return None
        return {day: Day(int(count), newest) for day, count, newest in rows}

    def _on(self, days: Collection[str]) -> str:
        listed = ", ".join(f"'{day}'" for day in days)  # `days` has checked their form
        since = f"{_quoted(self.updated_at or '')} >= '{min(days)}' AND " if min(days) else ""
        return f"{since}{self._day} IN ({listed})"  # the bound lets an index serve

    def days_sharing(self, column: str, days: Collection[str]) -> set[str]:
        """Find the days that have a row with the same value in `column` as a row of these days."""
        values = f"SELECT {_quoted(column)} FROM {self._from} WHERE {self._on(days)}"
        shared = (
            f"SELECT DISTINCT {self._day} FROM {self._from} WHERE {_quoted(column)} IN ({values})"
        )
        return {day for (day,) in self._rows(shared)}

    def no_rows(self) -> Sheet:
        """Give a sheet that has only the header."""
        return Sheet(NAME, self.header, tidy({at: [] for at in self._wanted}, []))

    def sheets(self, days: Collection[str] | None = None) -> Iterator[tuple[Sheet, pa.Array]]:
        """Fetch the rows of these days, or all, in blocks, each beside its `updated_at`."""
        texts = [f"CAST({_quoted(name)} AS TEXT)" for name in self._wanted.values()]
        columns = ", ".join(f"{text} AS c{at}" for at, text in enumerate([*texts, self._time]))
        where = f" WHERE {self._on(days)}" if days else ""
        order = f" ORDER BY source.{_quoted(self.updated_at)}" if self.updated_at else ""
        row = 0
        for *cells, times in self._batches(f"SELECT {columns} FROM {self._from}{where}{order}"):
            numbers = range(row + 1, (row := row + len(times)) + 1)
            frame = tidy(dict(zip(self._wanted, cells, strict=True)), numbers)
            updated = times.fill_null("").take(frame.index.to_numpy() - numbers[0])
            yield Sheet(NAME, self.header, frame, is_typed=True), updated


@contextmanager
def open_query(source: Source, setting: str, keys: Collection[str] | None) -> Iterator[Query]:
    """Connect to the database whose URL is in the environment variable `source.url_env`."""
    if not (url := os.environ.get(source.url_env or "", "").strip()):
        remedy = f"Set the environment variable {source.url_env} to the database's URL."
        raise SettingsError(f"{setting} has no database.", remedy)
    with _explained("The database cannot be reached", f"Check the URL in {source.url_env}."):
        connection, statements = _connect(url, setting)
        cursor = connection.cursor()
        for statement in statements:
            cursor.execute(statement)
    with closing(connection), closing(cursor):
        yield Query(cursor, source, setting, keys)
