"""Changing what is live. Runs and operators take turns."""

from collections.abc import Iterator
from contextlib import contextmanager

from stayrank.lake import Lake
from stayrank.releases.live import Release, open_release
from stayrank.releases.migration import migrate
from stayrank.releases.record_files import LOCK, derive_tables, write_record
from stayrank.releases.versions import Record


@contextmanager
def changing(lake: Lake) -> Iterator[Release]:
    """Open the release, and keep other writers out until the block ends."""
    migrate(lake)
    with lake.store.lock(LOCK):
        yield open_release(lake)


def swap(lake: Lake, before: Release, record: Record) -> None:
    """Make a changed record live. Call it within `changing`."""
    if record is not before.record:
        write_record(lake, record)
    derive_tables(lake, record, before.archive)
