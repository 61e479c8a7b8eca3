"""Saying how far a long step has come."""

import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from dataclasses import dataclass
from threading import Event, Thread
from typing import TypeVar

T = TypeVar("T")
EVERY_SECONDS = 10.0
PROGRESS = 15  # the log's level for lines that the next one outdates: just under INFO


@dataclass
class _Count:
    """What a step's own thread has last counted, for the thread that reports it."""

    text: str = ""


_count: ContextVar[_Count] = ContextVar("count")


def counted(items: Collection[T], what: str) -> Iterator[T]:
    """Go through the items, so that a report of progress can say "12 of 365 days".

    Within another count, it is that one which is reported.
    """
    count = _count.get(_Count())
    count = _Count() if count.text else count
    for done, item in enumerate(items):
        count.text = f"{done:,} of {len(items):,} {what}"
        yield item
    count.text = ""


@contextmanager
def reported(title: str, say: Callable[[str], None]) -> Iterator[None]:
    """Say every `EVERY_SECONDS` that the block is still at work, and what it has `counted`."""
    count, ended, start = _Count(), Event(), time.monotonic()

    def report() -> None:
        while not ended.wait(EVERY_SECONDS):
            line = f"{'working':<9} {title} ({time.monotonic() - start:.0f} s)"
            say(f"{line}: {count.text}" if count.text else line)

    token = _count.set(count)
    # The context holds the address and login of the server that `say` may write to.
    Thread(target=copy_context().run, args=[report], daemon=True).start()
    try:
        yield
    finally:
        ended.set()
        _count.reset(token)
