"""Finding a source's files, and loading their bytes within a limit."""

import glob
import gzip
import re
import zlib
from collections.abc import Collection
from pathlib import Path

from charset_normalizer import from_bytes

from stayrank.errors import InputError

MAX_BYTES = 2 * 1024**3
SAMPLE_BYTES = 1024**2
_ASCII = re.compile(rb"[\x00-\x7f]*")
WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
JSON_LINES = (".jsonl", ".ndjson")
PARQUET = (".parquet", ".pq")
TABLES = (".csv", ".tsv", ".txt", *WORKBOOKS, *JSON_LINES, *PARQUET)


def suffix_of(path: Path) -> str:
    """The file's type, seen through gzip."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def find_files(location: str, setting: str, suffixes: Collection[str] = TABLES) -> list[Path]:
    """The files that a path, folder or glob names, without hidden files and Office's locks."""
    path = Path(location)
    if path.is_file():
        return [path]
    if path.is_dir():
        found = [
            file
            for file in path.rglob("*")
            if suffix_of(file) in suffixes
            and not any(part[0] == "." for part in file.relative_to(path).parts)
        ]
    else:
        found = [Path(name) for name in glob.glob(location, recursive=True)]  # noqa: PTH207
    files = sorted(file for file in found if file.is_file() and not file.name.startswith("~$"))
    if not files:
        raise InputError(f"No file found at {location}. Put it there, or correct {setting}.path.")
    return files


def refuse_oversize(path: Path, size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(
            f"{path} holds more than {MAX_BYTES / 1024**3:g} GiB. Split it into a folder of files."
        )


def load_bytes(path: Path) -> bytes:
    """A file's content, decompressed if its name ends in `.gz`."""
    try:
        refuse_oversize(path, path.stat().st_size)
        if path.suffix.lower() != ".gz":
            return path.read_bytes()
        with gzip.open(path) as file:
            refuse_oversize(path, file.seek(MAX_BYTES + 1))
            file.seek(0)
            return file.read()
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"Cannot read {path}: {error}. Export or copy it again.") from None


def encoding_of(data: bytes, path: Path, stated: str | None = None) -> str:
    candidates = [stated] if stated else ["utf_8", "utf_16", "cp1252"]
    sample = data
    if len(data) > SAMPLE_BYTES and b"\0" not in data[:1000]:  # ASCII says nothing of the encoding
        start = 0 if data.isascii() else _ASCII.match(data).end()  # type: ignore[union-attr]
        sample = data[start : data.find(b"\n", start + SAMPLE_BYTES) + 1 or None]
    matches = from_bytes(sample, cp_isolation=candidates, threshold=100, enable_fallback=False)
    if not matches:
        raise InputError(
            f"{path} is not text in {stated or 'UTF-8, UTF-16 or cp1252'}. Save it as CSV in "
            "UTF-8, or set the source's `encoding`."
        )
    # Not `best()`: it scores how much text looks like prose, and takes a price in € for cp1252.
    return min(matches, key=lambda match: match.encoding == "cp1252").encoding
