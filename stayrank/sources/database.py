"""A source that is a query: its rows as sheets, and checksums that tell which of them changed."""

import re
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager
from typing import NamedTuple

import pyarrow as pa

from stayrank.config import Source
from stayrank.errors import InputError, SettingsError
from stayrank.sources import sheets
from stayrank.sources.engines import Engine, connect, quoted
from stayrank.sources.grid import Sheet, header_key, is_wanted, tidy

NAME = "the query"
# A driver's message may quote the password or a cell, so only these words of it are passed on.
_CAUSES = re.compile(
    r"password authentication failed|no password supplied|Connection refused|timeout expired"
    r"|could not translate host name|does not exist|no pg_hba.conf entry|permission denied"
    r"|server closed the connection|terminating connection|unable to open database file"
    r"|not a (?:valid DuckDB )?database|database is locked|Could not set lock|statement timeout"
    r"|invalid input syntax|Conversion Error|division by zero|read-only|invalid byte sequence"
    r"|invalid URI query parameter|key/value separator|invalid percent-encoded token"
    r"|invalid \w+ value|invalid port number|unrecognized configuration parameter"
    r"|server does not support SSL|certificate verify failed|root certificate file"
    r"|Malformed JSON|JSON transform error|CSV Error on Line: \d+|schema mismatch|Out of Memory",
    re.IGNORECASE,
)
_HOUR = re.compile(r"(\d{4}-\d\d-\d\d([ T]\d\d)?)?")


class Hour(NamedTuple):
    """The rows that were last updated in one hour: their number, and a sum of their hashes."""

    rows: int
    checksum: str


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
        self, engine: Engine, source: Source, setting: str, keys: Collection[str] | None
    ) -> None:
        self._engine, self._setting = engine, setting
        self._from = f"(\n{engine.query.strip().rstrip(';')}\n) AS source"
        with _explained("The database refused the query", f"Correct {setting}.query.", quote=True):
            engine.cursor.execute(f"SELECT * FROM {self._from} LIMIT 0")  # it has no cell to quote
            self.header = [column[0] for column in engine.cursor.description]
            engine.cursor.fetchall()
            named = {header_key(name): name for name in self.header}
            self._updated_at = named.get(header_key(source.updated_at or "updated_at"))
            wanted = {
                at: name
                for at, name in enumerate(self.header)
                if is_wanted(name, keys) or name == self._updated_at
            } or {0: self.header[0]}
            texts = engine.as_text(list(wanted.values()), self._from)
        if source.updated_at and not self._updated_at:
            raise InputError("The query has no such column.", f"Correct {setting}.updated_at.")
        self._texts = dict(zip(wanted, texts, strict=True))
        time = self._texts[self.header.index(self._updated_at)] if self._updated_at else "''"
        self._hour = f"COALESCE(SUBSTR({time}, 1, 13), '')"

    def _batches(self, statement: str) -> Iterator[pa.RecordBatch]:
        remedy = f"Run again, or try {self._setting}.query in the database's own client."
        with _explained("The query broke off", remedy):
            yield from self._engine.batches(statement, sheets.BLOCK_ROWS)

    def hours(self) -> dict[str, Hour]:
        """Have the database sum up the rows by the hour of `updated_at`, if that has ISO times.

        The checksum covers every cell that is read, so it shows a change that left the time as it
        was, or was committed late.
        """
        if not self._updated_at:
            return {}
        cells = " || ".join(f"COALESCE({text}, '') || '\x1f'" for text in self._texts.values())
        sums = f"CAST(COUNT(*) AS TEXT), CAST(SUM({self._engine.hash.format(cells)}) AS TEXT)"
        hours = {}
        for batch in self._batches(f"SELECT {self._hour}, {sums} FROM {self._from} GROUP BY 1"):
            for hour, rows, checksum in zip(*(c.to_pylist() for c in batch.columns), strict=True):
                if not _HOUR.fullmatch(hour):
                    return {}
                hours[hour] = Hour(int(rows), checksum)
        return dict(sorted(hours.items()))

    def sheets(self, hours: Collection[str] | None = None) -> Iterator[tuple[Sheet, pa.Array]]:
        """Fetch the rows of these hours, or all, oldest first. Each block has its rows' hours."""
        texts = [*self._texts.values(), self._hour]
        columns = ", ".join(f"{text} AS c{at}" for at, text in enumerate(texts))
        statement = f"SELECT {columns} FROM {self._from}"
        if hours:
            listed = ", ".join(f"'{hour}'" for hour in hours)  # `hours` has checked their form
            statement += f" WHERE {self._hour} IN ({listed})"
        if self._updated_at:
            statement += f" ORDER BY source.{quoted(self._updated_at)} NULLS FIRST"
        row = 0
        for batch in self._batches(statement):
            *cells, of_rows = (column.cast(pa.large_string()) for column in batch.columns)
            numbers = range(row + 1, row + len(batch) + 1)
            frame = tidy(dict(zip(self._texts, cells, strict=True)), numbers)
            sheet = Sheet(NAME, self.header, frame, is_typed=True)
            yield sheet, of_rows.take(frame.index.to_numpy() - numbers.start)
            row += len(batch)


@contextmanager
def open_query(source: Source, setting: str, keys: Collection[str] | None) -> Iterator[Query]:
    """Connect to a source's database, and have it accept the query."""
    with _explained("The database cannot be reached", f"Check the URL in {source.url_env}."):
        engine = connect(source, setting)
    with closing(engine):
        yield Query(engine, source, setting, keys)
