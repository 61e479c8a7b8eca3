"""A Delta Lake table's current rows, through the format's own library."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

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

    def batches(self, rows: int, columns: list[str]) -> Iterator[pa.Table]:
        """Give these columns in blocks of about so many rows. An empty table gives one block."""
        with self._explained():
            reader = pa.RecordBatchReader.from_stream(self._table.scan(columns))
            waiting, count = [], 0
            for batch in reader:
                if count >= rows:
                    yield pa.Table.from_batches(waiting)
                    waiting, count = [], 0
                waiting.append(batch)
                count += len(batch)
            yield pa.Table.from_batches(waiting, reader.schema)
