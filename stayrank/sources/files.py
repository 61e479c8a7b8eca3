"""Finding a source's files, and loading their bytes within a limit."""

import codecs
import glob
import gzip
import json
import zlib
from collections.abc import Collection
from pathlib import Path

from stayrank.errors import InputError

MAX_BYTES = 2 * 1024**3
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
        raise InputError(
            "No file was found.", f"Put it there, or correct {setting}.path.", location
        )
    return files


def refuse_oversize(path: Path, size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(
            f"It holds more than {MAX_BYTES / 1024**3:g} GiB.",
            "Split it into a folder of files.",
            path,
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
        raise InputError("The file cannot be read.", "Export it again.", path, str(error)) from None


def _as_cp1252(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    return error.object[error.start : error.end].decode("cp1252", "replace"), error.end


codecs.register_error("cp1252", _as_cp1252)


def decode(data: bytes, path: Path, stated: str | None = None) -> str:
    """Turn bytes into text. A byte that is not Unicode is read as cp1252, as Excel writes it."""
    text = data.decode(stated or json.detect_encoding(data), "replace" if stated else "cp1252")
    if text.count("\ufffd") > 4 + len(text) / 500:
        raise InputError(
            f"The file is not text in {stated or 'UTF-8, UTF-16 or cp1252'}.",
            "Save it as CSV in UTF-8, or set the source's `encoding`.",
            path,
        )
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
