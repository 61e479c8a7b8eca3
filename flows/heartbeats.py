"""A run's heartbeats, by which a server tells a dead run from a slow one.

Prefect's own come every three minutes, unless a variable was set before Prefect was imported.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import copy_context
from threading import Event, Thread

from prefect.events import emit_event
from prefect.exceptions import Pause

BEAT = "prefect.flow-run.heartbeat"
RESTING = "stayrank.flow-run.resting"
_STATES = ("Completed", "Failed", "Cancelled", "Crashed", "Suspended")
LAST_EVENTS = {RESTING, *(f"prefect.flow-run.{state}" for state in _STATES)}  # no beat need follow
EVERY_SECONDS = 30.0


@contextmanager
def beating(run_id: str) -> Iterator[None]:
    """Send heartbeats until the block ends.

    A paused run goes on beating until its stages under way have ended, and then says that it rests.
    """
    resource, ended = {"prefect.resource.id": f"prefect.flow-run.{run_id}"}, Event()

    def beat() -> None:
        while not ended.wait(EVERY_SECONDS):
            emit_event(BEAT, resource)

    heart = Thread(target=copy_context().run, args=[beat], daemon=True)
    heart.start()
    try:
        try:
            yield
        finally:
            ended.set()
            heart.join()
    except Pause:
        emit_event(RESTING, resource)
        raise
