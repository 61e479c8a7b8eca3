"""Finding a source's files on a disk or S3, and opening them as bytes or text."""

import codecs
import glob
import gzip
import io
import json
import os
import re
import zlib
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import IO, Any
from urllib.parse import unquote

from stayrank.errors import InputError

MAX_BYTES = 2 * 1024**3  # of a file that is held in memory whole
WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
JSON_LINES = (".jsonl", ".ndjson")
PARQUET = (".parquet", ".pq")
TABLES = (".csv", ".tsv", ".txt", *WORKBOOKS, *JSON_LINES, *PARQUET)
_S3 = "s3://"


@dataclass(frozen=True)
class File:
    """A file by its path or address. `stamp` changes whenever the file does."""

    name: str
    stamp: str = ""

    @property
    def partition(self) -> dict[str, str]:
        """The columns that its `key=value` folders state."""
        pairs = (folder.split("=", 1) for folder in _parts(self.name)[:-1] if "=" in folder)
        return {unquote(k): unquote(v).replace("__HIVE_DEFAULT_PARTITION__", "") for k, v in pairs}

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """Open it for reading, decompressed if its name ends in `.gz`."""
        try:
            with ExitStack() as stack:
                stream: Any
                if self.name.startswith(_S3):
                    stream = stack.enter_context(_bucket(self.name).download())
                else:
                    stream = stack.enter_context(Path(self.name).open("rb"))
                if self.name.lower().endswith(".gz"):
                    stream = stack.enter_context(gzip.open(stream))
                yield stream
        except (OSError, EOFError, UnicodeError, zlib.error) as error:
            # A library's own words may quote the file's content.
            why = getattr(error, "strerror", None) or "It is damaged, or its connection dropped"
            problem = f"A file cannot be read: {why}."
            raise InputError(problem, "Export or copy it again.", self.name) from None


def _parts(name: str) -> list[str]:
    return name.replace(os.sep, "/").split("/")


def suffix_of(path: Path | str) -> str:
    """Give the file's type, seen through gzip."""
    return "." + str(path).lower().removesuffix(".gz").rpartition(".")[2]


def _is_data(inner: str, suffixes: Collection[str]) -> bool:
    """Leave out what is hidden, and folders such as the `_temporary` of a job under way."""
    *folders, name = _parts(inner)
    is_aside = any(f.startswith(".") or (f.startswith("_") and "=" not in f) for f in folders)
    return suffix_of(name) in suffixes and name[0] != "." and not is_aside


def _found(names: list[str], location: str, setting: str) -> list[str]:
    names = sorted((name for name in names if not _parts(name)[-1].startswith("~$")), key=_parts)
    if not names:
        remedy = f"Put it there, or correct {setting}.path."
        raise InputError("No file was found.", remedy, location)
    return names


def _local_names(location: str, setting: str, suffixes: Collection[str]) -> list[str]:
    # Paths stay strings, which over thousands of daily files is several times as quick.
    if Path(location).is_file():
        return [location]
    if Path(location).is_dir():
        found = [f"{at}{os.sep}{name}" for at, _, names in os.walk(location) for name in names]
        found = [name for name in found if _is_data(name[len(location) :].lstrip(os.sep), suffixes)]
    else:
        found = glob.glob(location, recursive=True)  # noqa: PTH207
    return _found([*filter(os.path.isfile, found)], location, setting)


def find_files(location: str, setting: str, suffixes: Collection[str] = TABLES) -> list[Path]:
    """List the local files that a path, folder or glob names, without Office's locks."""
    return [Path(name) for name in _local_names(location, setting, suffixes)]


def _bucket(address: str) -> Any:
    from stayrank.sources.s3 import SourceBucket  # its client is slow to import

    return SourceBucket(address)


def _s3_stamps(location: str) -> dict[str, str]:
    start = re.split(r"[*?[]", location)[0]
    tags, folder = _bucket(start).tags(), f"{location.rstrip('/')}/"
    if start != location:
        depth = None if "**" in location else location.count("/")
        names = [n for n in tags if fnmatchcase(n, location.replace("**/", "*"))]
        names = [n for n in names if depth in (None, n.count("/")) and not n.endswith("/")]
    elif location in tags and location != folder:
        names = [location]
    else:
        names = [n for n in tags if n.startswith(folder) and _is_data(n[len(folder) :], TABLES)]
    return {name: tags[name] for name in names}


def list_files(location: str, setting: str) -> list[File]:
    """List the tables that a path, folder, glob or `s3://` address names. None is opened."""
    if location.startswith(_S3):
        stamps = _s3_stamps(location)
        return [File(name, stamps[name]) for name in _found(list(stamps), location, setting)]
    names = _local_names(location, setting, TABLES)
    stats = zip(names, map(os.stat, names), strict=True)
    return [File(name, f"{s.st_size} {s.st_mtime_ns} {s.st_ctime_ns}") for name, s in stats]


def refuse_oversize(where: object, size: int, limit: int | None = None) -> None:
    """Refuse a file that is larger than `limit`, which by default is `MAX_BYTES`."""
    if size > (limit := limit or MAX_BYTES):
        problem = f"It holds more than {limit / 1024**3:g} GiB."
        raise InputError(problem, "Split it into a folder of files.", where)


def load_bytes(path: Path | str) -> bytes:
    """Load a file whole, decompressed if its name ends in `.gz`."""
    with File(str(path)).open() as stream:
        is_packed = isinstance(stream, gzip.GzipFile)
        refuse_oversize(path, stream.seek(MAX_BYTES + 1) if is_packed else stream.seek(0, 2))
        stream.seek(0)
        return stream.read()


def _as_cp1252(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    return error.object[error.start : error.end].decode("cp1252", "replace"), error.end


codecs.register_error("cp1252", _as_cp1252)


def open_text(stream: IO[bytes], stated: str | None) -> IO[str]:
    """Read bytes as text. A byte that is not Unicode is read as cp1252, as Excel writes it."""
    encoding = stated or json.detect_encoding(stream.read(4))
    stream.seek(0)
    return io.TextIOWrapper(stream, encoding, "replace" if stated else "cp1252")


def require_text(text: str, where: object, stated: str | None) -> str:
    """Refuse text that holds more undecodable bytes than a little damage explains."""
    if text.count("\ufffd") > 4 + len(text) / 500:
        problem = f"The file is not text in {stated or 'UTF-8, UTF-16 or cp1252'}."
        raise InputError(problem, "Save it as CSV in UTF-8, or set the source's `encoding`.", where)
    return text.removeprefix("\ufeff")


def decode(data: bytes, path: Path, stated: str | None = None) -> str:
    """Turn a whole file's bytes into text."""
    return require_text(open_text(io.BytesIO(data), stated).read(), path, stated)
