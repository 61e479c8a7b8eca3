"""The locks by which commands share a local server, since two on one SQLite file block each other.

Each command holds a read lock on `<port>.users`, which the system frees even if it is killed.
"""

from contextlib import closing, suppress
from pathlib import Path

from filelock import FileLock, ReadWriteLock, Timeout


def servers_lock(folder: Path) -> FileLock:
    """The lock held while a command finds or starts a server, and while a server retires."""
    return FileLock(folder / "servers.lock", is_singleton=True)


def retire_if_unused(users: Path) -> bool:
    """Remove a server's file of users if it has none, so that no other joins. Gives whether so."""
    with servers_lock(users.parent), suppress(Timeout):
        with closing(ReadWriteLock(users, is_singleton=False)) as lock:
            lock.acquire_write(blocking=False)
        users.unlink(missing_ok=True)
        return True
    return False
