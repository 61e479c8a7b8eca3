"""Files on a local disk or S3 that appear whole or not at all."""

import hashlib
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

import pyarrow as pa
from pyarrow import fs

from stayrank.errors import LakeError
from stayrank.saving import replace_file

ABANDONED_SECONDS = 3600


@cache
def _s3(region: str, endpoint: str | None) -> fs.FileSystem:
    """Reaches only the endpoint: Arrow would ask AWS for a region and EC2 for credentials."""
    os.environ.setdefault("AWS_EC2_METADATA_DISABLED", "true")
    return fs.S3FileSystem(region=region, endpoint_override=endpoint, allow_delayed_open=True)


class Store:
    """The lake's files, named by paths relative to its root."""

    def __init__(self, location: str | Path) -> None:
        self.location = str(location)
        self.changed_folders: set[str] = set()  # those at the root in which it put or deleted
        self.is_local = "://" not in self.location
        if self.is_local:
            self._fs, self._root = fs.LocalFileSystem(), Path(location).absolute().as_posix()
        elif self.location.startswith("s3://"):
            variable = os.environ.get
            self._fs = _s3(
                variable("AWS_REGION") or variable("AWS_DEFAULT_REGION") or "us-east-1",
                variable("AWS_ENDPOINT_URL_S3") or variable("AWS_ENDPOINT_URL"),
            )
            self._root = self.location.removeprefix("s3://").rstrip("/")
        else:
            raise LakeError("", "Set `lake` to a folder or s3://bucket/prefix.", location)

    @contextmanager
    def _explained(self, name: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            remedy, cause = "Check free space and access, then run again.", error.strerror or error
            raise LakeError("", remedy, f"{self.location}/{name}", str(cause)) from error

    def put(self, name: str, data: bytes | pa.Buffer) -> None:
        self.changed_folders.add(name.partition("/")[0])
        with self._explained(name):
            if not self.is_local:  # an S3 object appears only once its upload is complete
                with self._fs.open_output_stream(f"{self._root}/{name}", compression=None) as sink:
                    sink.write(data)
                return
            target, drafts = Path(self._root, name), Path(self._root, ".drafts")
            for folder in (target.parent, drafts):
                folder.mkdir(parents=True, exist_ok=True)
            replace_file(target, data, drafts)

    @contextmanager
    def open(self, name: str) -> Iterator[pa.NativeFile | None]:
        """One version of a file, even if it is replaced meanwhile; None if there is none."""
        with self._explained(name):
            opener = self._fs.open_input_file
            try:
                if self.is_local:
                    file = opener(f"{self._root}/{name}")
                else:  # one request, as ranged requests could straddle a replacement
                    with self._fs.open_input_stream(f"{self._root}/{name}", None) as stream:
                        file = pa.BufferReader(stream.read())
            except FileNotFoundError:
                yield None
                return
            with file:
                yield file

    def get(self, name: str) -> bytes | None:
        with self.open(name) as file:
            return None if file is None else file.read()

    def names(self, folder: str, start: str = "") -> list[str]:
        """The files directly in a folder, or those of them whose names start so."""
        with self._explained(folder):
            if self.is_local:  # Arrow would also look up each file's size and time
                path = Path(self._root, folder)
                entries = os.scandir(path) if path.is_dir() else ()
                return sorted(f.name for f in entries if f.name.startswith(start) and f.is_file())
            selector = fs.FileSelector(f"{self._root}/{folder}", allow_not_found=True)
            files = (f.base_name for f in self._fs.get_file_info(selector) if f.is_file)
            return sorted(name for name in files if name.startswith(start))

    def delete(self, name: str) -> None:
        with self._explained(name), suppress(FileNotFoundError):
            self._fs.delete_file(f"{self._root}/{name}")
            self.changed_folders.add(name.partition("/")[0])

    @contextmanager
    def lock(self, name: str) -> Iterator[None]:
        """Exclude other writers of a local lake. The system frees the lock if its holder dies."""
        from filelock import FileLock

        if not self.is_local:
            yield
            return
        path = Path(self._root, ".locks", hashlib.sha256(name.encode()).hexdigest()[:16])
        with self._explained(name), FileLock(path):
            yield

    def sweep(self) -> None:
        """Remove the drafts that killed writers left."""
        for draft in Path(self._root, ".drafts").glob("*") if self.is_local else ():
            with suppress(FileNotFoundError):
                if time.time() - draft.stat().st_mtime > ABANDONED_SECONDS:
                    draft.unlink()
