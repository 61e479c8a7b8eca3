"""A Delta Lake table's current rows, through the format's own library."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import unquote

import pyarrow as pa

from stayrank.errors import InputError


class DeltaTable:
    """The newest version of a table, on a disk or on S3."""

    def __init__(self, location: str) -> None:
        try:
            import deltalake
        except ImportError:
            remedy = "Install the `delta` extra: pip install 'stayrank[delta]'."
            raise InputError("The folder is a Delta table.", remedy, location) from None
        self._location = location
        is_plain_http = os.environ.get("AWS_ENDPOINT_URL", "").startswith("http://")
        options = {"AWS_ALLOW_HTTP": "true"} if is_plain_http and "://" in location else None
        with self._explained():
            self._table = deltalake.DeltaTable(location, storage_options=options)
            self.header = [field.name for field in self._table.schema().fields]

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # its failures share no class
            remedy = "Copy it again whole, with its log, or upgrade `deltalake`."
            words = str(error).partition("\n")[0][:300]
            raise InputError(
                "The Delta table cannot be read.", remedy, self._location, words
            ) from None

    def _in_order_of_writing(self, columns: list[str]) -> Iterator[pa.Table]:
        """Give the rows file by file, so that of two versions of a booking the later wins."""
        from deltalake.exceptions import DeltaProtocolError

        try:
            dataset = self._table.to_pyarrow_dataset()
        except DeltaProtocolError:  # only its scan, which has no order, knows deletion vectors
            reader = pa.RecordBatchReader.from_stream(self._table.scan(columns))
            yield reader.schema.empty_table()
            yield from (pa.table(batch) for batch in reader)
            return
        added = pa.table(self._table.get_add_actions()).select(["path", "modification_time"])
        times = {unquote(a["path"]): a["modification_time"] for a in added.to_pylist()}
        yield dataset.schema.empty_table().select(columns)
        for file in sorted(dataset.get_fragments(), key=lambda f: (times[f.path], f.path)):
            yield file.to_table(dataset.schema, columns=columns, use_threads=False)

    def batches(self, rows: int, columns: list[str]) -> Iterator[pa.Table]:
        """Give these columns in blocks of so many rows. An empty table gives one block."""
        with self._explained():
            parts = self._in_order_of_writing(columns)
            waiting = next(parts)
            for part in parts:
                waiting = pa.concat_tables([waiting, part])
                while len(waiting) > rows:
                    yield waiting.slice(0, rows)
                    waiting = waiting.slice(rows)
            yield waiting
