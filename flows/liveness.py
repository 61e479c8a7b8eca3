"""Whether a run on this machine is alive. It holds a file lock, which dies with its process."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from uuid import UUID

from filelock import FileLock, Timeout
from prefect.settings import get_current_settings


def _marker(run_id: UUID | str) -> Path:
    return get_current_settings().home / "stayrank-runs" / str(run_id)


@contextmanager
def alive(run_id: UUID | str) -> Iterator[None]:
    """Show a run as alive until the block ends, and as dead if the process ends first."""
    marker = _marker(run_id)
    with FileLock(marker.with_suffix(".lock")):
        marker.touch()
        try:
            yield
        finally:
            marker.unlink(missing_ok=True)
    forget(run_id)


def is_alive(run_id: UUID) -> bool | None:
    """None for a run of another machine, or one that is just starting or ending."""
    if not (marker := _marker(run_id)).exists():
        return None
    try:
        with FileLock(marker.with_suffix(".lock"), blocking=False):
            return False if marker.exists() else None
    except Timeout:
        return True


def forget(run_id: UUID | str) -> None:
    """Remove a run's files, so that another attempt at it is not taken for the dead one."""
    for file in (_marker(run_id), _marker(run_id).with_suffix(".lock")):
        file.unlink(missing_ok=True)
