"""Finding the files that a path, folder, glob or `s3://` address names. None is opened."""

import glob
import hashlib
import os
import re
from collections.abc import Collection
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path
from typing import NamedTuple

from stayrank.errors import InputError
from stayrank.sources.files import S3, TABLES, File, bucket, parts_of, suffix_of

_DELTA_LOG = "_delta_log"
_UNFINISHED_OR_COPY = re.compile(
    r"(?i)^~\$|~$|\.(?:bak|old|orig|te?mp|part|partial|crdownload|inprogress|_copying_|swp|crc)$"
)
_OTHER_LAKEHOUSE = re.compile(r"/\.hoodie/|/metadata/[^/]*\.metadata\.json$")


class Listing(NamedTuple):
    """The files to read, in order of name, and the names of those that are never data."""

    files: list[File]
    aside: list[str]


def _is_aside(inner: str) -> bool:
    """Tell what is hidden, a backup, or a job's own: `_SUCCESS`, or a file in `_temporary`."""
    *folders, name = parts_of(inner)
    if any(f.startswith(".") or (f.startswith("_") and "=" not in f) for f in folders):
        return True
    is_marker = name.startswith("_") and suffix_of(name) not in TABLES
    return is_marker or name.startswith(".") or bool(_UNFINISHED_OR_COPY.search(name))


def _local_names(location: str) -> list[str]:
    # Paths stay strings, which over thousands of daily files is several times as quick.
    if Path(location).is_file():
        return [location]
    if Path(location).is_dir():
        found = [f"{at}{os.sep}{name}" for at, _, names in os.walk(location) for name in names]
    else:
        found = glob.glob(location, recursive=True)  # noqa: PTH207
    return list(filter(os.path.isfile, found))


def _no_file(location: str, setting: str) -> InputError:
    return InputError("No file was found.", f"Put it there, or correct {setting}.path.", location)


def _inner(name: str, location: str) -> str:
    """Give the part of a file's name that the user did not spell out."""
    spelled = re.split(r"[*?[]", location)[0]
    if name.startswith(location):
        return name.removeprefix(location).lstrip("/" + os.sep)
    return "/".join(parts_of(name)[len(parts_of(spelled)) - 1 :])


def find_files(location: str, setting: str, suffixes: Collection[str] | None = None) -> list[Path]:
    """List local files. Of a folder, only those with these endings, if any are given."""
    if suffixes is None:
        return [Path(file.name) for file in list_files(location, setting)]
    names = [name for name in _local_names(location) if not _is_aside(_inner(name, location))]
    if Path(location).is_dir():
        names = [name for name in names if suffix_of(name) in suffixes]
    if not names:
        raise _no_file(location, setting)
    return [Path(name) for name in sorted(names, key=parts_of)]


def _s3_names(location: str, tags: Collection[str]) -> list[str]:
    if re.search(r"[*?[]", location):
        depth = None if "**" in location else location.count("/")
        names = [name for name in tags if fnmatchcase(name, location.replace("**/", "*"))]
        names = [name for name in names if depth in (None, name.count("/"))]
    elif location in tags and not location.endswith("/"):
        names = [location]
    else:
        names = [name for name in tags if name.startswith(f"{location.rstrip('/')}/")]
    return [name for name in names if not name.endswith("/")]


def _local_stamp(name: str) -> str:
    stat = Path(name).stat()
    return f"{stat.st_size} {stat.st_mtime_ns} {stat.st_ctime_ns}"


def list_source(location: str, setting: str) -> Listing:
    """List a source's files. A Delta table counts as one, whose stamp is that of its log."""
    tags = bucket(re.split(r"[*?[]", location)[0]).tags() if location.startswith(S3) else None
    names = _local_names(location) if tags is None else _s3_names(location, tags)
    stamp = _local_stamp if tags is None else tags.__getitem__
    if any(_OTHER_LAKEHOUSE.search(name.replace(os.sep, "/")) for name in names):
        problem = "It is an Iceberg or Hudi table, whose folder also holds superseded rows."
        raise InputError(problem, "Export its current rows as Parquet.", location)
    on_s3 = {name.partition(f"/{_DELTA_LOG}/")[0] for name in tags or () if _DELTA_LOG in name}

    @cache
    def delta_table(folder: str) -> str | None:
        if folder in on_s3 or (tags is None and Path(folder, _DELTA_LOG).is_dir()):
            return folder
        above = os.path.dirname(folder)  # noqa: PTH120 (a Path would spoil an S3 address)
        return delta_table(above) if above != folder else None

    stamps, aside = {}, []
    logs: dict[str, list[str]] = {}
    for name in sorted(names, key=parts_of):
        table = name != location and delta_table(os.path.dirname(name))  # noqa: PTH120
        if _is_aside(_inner(table if table and table.startswith(location) else name, location)):
            aside.append(_inner(name, location))
        elif not table:
            stamps[name] = stamp(name)
        else:
            stamps[table] = ""
            logs.setdefault(table, []).extend([name] if _DELTA_LOG in parts_of(name) else [])
    for table, log in logs.items():
        if not log:
            problem = "These files are part of a Delta table, and some may be superseded."
            raise InputError(problem, f"Set {setting}.path to the table's folder.", table)
        stamps[table] = hashlib.sha256(repr([(n, stamp(n)) for n in log]).encode()).hexdigest()
    if not stamps:
        raise _no_file(location, setting)
    return Listing([File(name, stamps[name], name in logs) for name in stamps], aside)


def list_files(location: str, setting: str) -> list[File]:
    """List the files of a source that may hold its rows."""
    return list_source(location, setting).files
