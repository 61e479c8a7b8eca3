"""Files on a local disk or S3 that appear whole or not at all."""

import hashlib
import os
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import pyarrow as pa

from stayrank.errors import LakeError
from stayrank.saving import replace_file

ABANDONED_SECONDS = 3600


class Folder:
    """The files under a local folder. `s3.Bucket` has the same methods."""

    def __init__(self, location: str) -> None:
        self._root = Path(location).absolute()

    def open(self, name: str) -> pa.NativeFile:
        return pa.OSFile(f"{self._root}/{name}")

    def head(self, name: str, size: int) -> bytes:
        with self.open(name) as file:
            return file.read(size)

    def tail(self, name: str, size: int) -> bytes:
        with self.open(name) as file:
            file.seek(max(file.size() - size, 0))
            return file.read()

    def put(self, name: str, data: bytes) -> None:
        target, drafts = self._root / name, self._root / ".drafts"
        for folder in (target.parent, drafts):
            folder.mkdir(parents=True, exist_ok=True)
        replace_file(target, data, drafts)

    def delete(self, name: str) -> None:
        (self._root / name).unlink()

    def names(self, folder: str, start: str) -> list[str]:
        entries = os.scandir(path) if (path := self._root / folder).is_dir() else ()
        return [entry.name for entry in entries if entry.name.startswith(start) and entry.is_file()]

    def stamps(self, folder: str, start: str) -> dict[str, object]:
        stamps: dict[str, object] = {}
        for name in self.names(folder, start):
            with suppress(FileNotFoundError):
                found = Path(self._root, folder, name).stat()
                stamps[name] = found.st_ino, found.st_ctime_ns, found.st_size
        return stamps

    def lock(self, name: str) -> AbstractContextManager[Any]:
        from filelock import FileLock

        return FileLock(self._root / name)


class Store:
    """The lake's files, named by paths relative to its root."""

    def __init__(self, location: str | Path) -> None:
        self.location = str(location)
        self.changed_folders: set[str] = set()  # those at the root in which it put or deleted
        self.is_local = "://" not in self.location
        if self.is_local:
            self._files: Any = Folder(self.location)
        elif self.location.startswith("s3://"):
            from stayrank.lake.s3 import Bucket

            with self._explained(""):
                self._files = Bucket(self.location)
        else:
            remedy = "Set `lake` to a folder or s3://bucket/prefix."
            raise LakeError("It is neither.", remedy, location)

    def __reduce__(self) -> tuple[Any, ...]:
        return Store, (self.location,)  # a worker makes its own connection

    @contextmanager
    def _explained(self, name: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            look_at = "free space" if self.is_local else "the bucket's name"
            raise LakeError(
                "The lake cannot be read or written.",
                f"Check {look_at} and access, then run again.",
                f"{self.location}/{name}",
                error.strerror or str(error),
            ) from error

    def put(self, name: str, data: bytes | pa.Buffer) -> None:
        with self._explained(name):
            self._files.put(name, data)
        self.changed_folders.add(name.partition("/")[0])

    @contextmanager
    def open(self, name: str) -> Iterator[pa.NativeFile | None]:
        """One version of a file, even if it is replaced meanwhile; None if there is none."""
        with self._explained(name), ExitStack() as stack:
            file = None
            with suppress(FileNotFoundError):
                file = stack.enter_context(self._files.open(name))
            yield file

    def get(self, name: str) -> bytes | None:
        with self.open(name) as file:
            return None if file is None else file.read()

    def head(self, name: str, size: int) -> bytes | None:
        """Read a file's first bytes, or all of a shorter one. None if there is none."""
        with self._explained(name), suppress(FileNotFoundError):
            return self._files.head(name, size)
        return None

    def tail(self, name: str, size: int) -> bytes | None:
        """Read a file's last bytes, or all of a shorter one. None if there is none."""
        with self._explained(name), suppress(FileNotFoundError):
            return self._files.tail(name, size)
        return None

    def names(self, folder: str, start: str = "") -> list[str]:
        """The files directly in a folder, or those of them whose names start so."""
        with self._explained(folder):
            return sorted(self._files.names(folder, start))

    def stamps(self, folder: str, start: str = "") -> dict[str, object]:
        """Give each of those `names` a value that changes when its file does."""
        with self._explained(folder):
            return dict(sorted(self._files.stamps(folder, start).items()))

    def delete(self, name: str) -> None:
        with self._explained(name), suppress(FileNotFoundError):
            self._files.delete(name)
            self.changed_folders.add(name.partition("/")[0])

    @contextmanager
    def lock(self, name: str) -> Iterator[None]:
        """Exclude other writers. A holder that dies frees it at once, or on S3 within a minute."""
        file = f".locks/{hashlib.sha256(name.encode()).hexdigest()[:16]}"
        with self._explained(name), self._files.lock(file):
            yield

    def sweep(self) -> None:
        """Remove the drafts that killed writers left."""
        for draft in Path(self.location, ".drafts").glob("*") if self.is_local else ():
            with suppress(FileNotFoundError):
                if time.time() - draft.stat().st_mtime > ABANDONED_SECONDS:
                    draft.unlink()
