"""Opening a file on a disk or S3, as bytes or as text."""

import bz2
import codecs
import gzip
import io
import json
import lzma
import os
import re
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import pyarrow as pa

from stayrank.errors import InputError

MAX_BYTES = 2 * 1024**3  # of a file that is held in memory whole
S3 = "s3://"
# A file is read by its content. One that ends like this must also carry the table.
_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
TABLES = (".csv", ".tsv", ".txt", ".jsonl", ".ndjson", ".parquet", ".pq", *_WORKBOOKS)
_UNPACKERS: dict[bytes, Callable[[Any], Any]] = {  # by a file's first bytes
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ": lzma.open,
    b"\x28\xb5\x2f\xfd": lambda stream: pa.CompressedInputStream(stream, "zstd"),
    b"\x04\x22\x4d\x18": lambda stream: pa.CompressedInputStream(stream, "lz4"),
}


class NotATable(InputError):
    """A file is of some other kind, as opposed to a table with a fault."""


class EmptyFile(NotATable):
    """A file holds nothing at all."""


@dataclass(frozen=True)
class File:
    """A file, or a Delta table, by its path or address. `stamp` changes whenever it does."""

    name: str
    stamp: str = ""
    is_delta: bool = False

    @property
    def partition(self) -> dict[str, str]:
        """The columns that its `key=value` folders state."""
        pairs = (folder.split("=", 1) for folder in parts_of(self.name)[:-1] if "=" in folder)
        return {unquote(k): unquote(v).replace("__HIVE_DEFAULT_PARTITION__", "") for k, v in pairs}

    @contextmanager
    def open(self) -> Iterator[io.BufferedReader]:
        """Open it for reading, and decompress it if it is compressed."""
        try:
            with ExitStack() as stack:
                stream: Any
                if self.name.startswith(S3):
                    stream = stack.enter_context(bucket(self.name).download())
                else:
                    stream = stack.enter_context(Path(self.name).open("rb"))
                start = stream.peek(8)
                for magic, unpack in _UNPACKERS.items():
                    if start.startswith(magic):
                        stream = stack.enter_context(io.BufferedReader(unpack(stream)))
                yield stream
        except (OSError, EOFError, UnicodeError, zlib.error, lzma.LZMAError) as error:
            # A library's own words may quote the file's content.
            why = getattr(error, "strerror", None) or "It is damaged, or its connection dropped"
            problem = f"A file cannot be read: {why}."
            raise InputError(problem, "Export or copy it again.", self.name) from None


def parts_of(name: str) -> list[str]:
    """Split a path or address into its folders and its file."""
    return name.replace(os.sep, "/").split("/")


def suffix_of(path: Path | str) -> str:
    """Give the file's ending, seen through that of its compression."""
    return "." + re.sub(r"\.(?:gz|bz2|xz|zst|lz4)$", "", str(path).lower()).rpartition(".")[2]


def bucket(address: str) -> Any:
    """Give the bucket of an `s3://` address."""
    from stayrank.sources.s3 import SourceBucket  # its client is slow to import

    return SourceBucket(address)


def refuse_oversize(where: object, size: int, limit: int | None = None) -> None:
    """Refuse a file that is larger than `limit`, which by default is `MAX_BYTES`."""
    if size > (limit := limit or MAX_BYTES):
        problem = f"It holds more than {limit / 1024**3:g} GiB."
        raise InputError(problem, "Split it into a folder of files.", where)


def load_bytes(path: Path | str) -> bytes:
    """Load a file whole. It is measured first, so that one past the limit takes no memory."""
    file, size = File(str(path)), 0
    with file.open() as stream:
        while chunk := stream.read(1024**2):
            size += len(chunk)
            refuse_oversize(path, size)
    with file.open() as stream:
        return stream.read(size)


def _as_cp1252(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    return error.object[error.start : error.end].decode("cp1252", "replace"), error.end


codecs.register_error("cp1252", _as_cp1252)


def open_text(stream: io.BufferedReader, stated: str | None) -> io.TextIOWrapper:
    """Read bytes as text. A byte that is not Unicode is read as cp1252, as Excel writes it."""
    encoding = stated or json.detect_encoding(stream.peek()[:4])
    return io.TextIOWrapper(stream, encoding, "replace" if stated else "cp1252")


def require_text(text: str, where: object) -> str:
    """Refuse text that holds more undecodable bytes than a little damage explains."""
    if text.count("\ufffd") > 4 + len(text) / 500:
        remedy = "Save it as CSV in UTF-8, or set the source's `encoding`."
        raise NotATable("The file is not text in the encoding expected.", remedy, where)
    return text.removeprefix("\ufeff")


def decode(data: bytes, path: Path, stated: str | None = None) -> str:
    """Turn a whole file's bytes into text."""
    return require_text(open_text(io.BufferedReader(io.BytesIO(data)), stated).read(), path)
