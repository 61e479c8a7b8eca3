"""Who is using a local Prefect server.

Several servers on one SQLite file lock each other out, so commands share one. Each holds a file
lock, its seat, which the system frees even if the command is killed.
"""

import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout


class Seats:
    """The seats of one server, in a folder named after its port."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.api_url = f"http://127.0.0.1:{folder.name}/api"

    @contextmanager
    def taken(self) -> Iterator[None]:
        with FileLock(self.folder / f"{uuid.uuid4().hex}.seat"):
            yield

    def is_empty(self) -> bool:
        """Ask only while holding the door, or a seat being taken could be cleared away."""
        for seat in self.folder.glob("*.seat"):
            try:
                with FileLock(seat, blocking=False):
                    seat.unlink(missing_ok=True)
            except Timeout:
                return False
        return True

    def close_if_empty(self) -> bool:
        with door(self.folder.parent):
            if empty := self.is_empty():
                shutil.rmtree(self.folder, ignore_errors=True)
            return empty


def door(hall: Path) -> FileLock:
    """Held while a command finds or starts a server, and while a server closes."""
    return FileLock(hall / "door.lock")
