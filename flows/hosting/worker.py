"""The process worker of stayrank's pool. Its runs live no longer than it does."""

import asyncio
import logging
import sys
import threading
from collections.abc import Callable
from contextlib import redirect_stdout
from contextvars import copy_context
from functools import partial

from prefect.client.schemas.objects import FlowRun
from prefect.workers.process import ProcessWorker

from stayrank.config import Settings
from stayrank.errors import StayrankError
from stayrank.flows.hosting.deploy import POOL
from stayrank.flows.hosting.upkeep import RedRuns, catch_up, mark_dead_runs

WATCH_SECONDS = 10

log = logging.getLogger("stayrank")


def _try(chore: Callable[[], None]) -> None:
    """A server that is briefly away, or a full disk, must not stop the worker."""
    try:
        chore()
    except Exception as error:
        log.warning(f"A check of the runs failed, and will be repeated: {error!r}")


def work(settings: Settings, *, owns_server: bool) -> None:
    """Start scheduled runs until interrupted. Prefect then ends those under way.

    Args:
        owns_server: Then this is the pool's only worker.
    """
    url, zone = settings.operations.webhook_url, settings.schedule.time_zone
    red_runs, stopped = RedRuns(url.get_secret_value() if url else None), threading.Event()

    def watch() -> None:
        while not stopped.is_set():
            _try(partial(mark_dead_runs, no_worker=False))
            _try(red_runs.attend)
            stopped.wait(WATCH_SECONDS)

    worker = ProcessWorker(POOL, limit=4 if settings.operations.database_url else 2)
    poll = worker.get_and_submit_flow_runs

    async def catch_up_and_poll() -> list[FlowRun]:
        await asyncio.to_thread(_try, partial(catch_up, zone))
        return await poll()

    # A subclass would register itself with Prefect as a kind of worker.
    worker.get_and_submit_flow_runs = catch_up_and_poll  # type: ignore[method-assign]
    mark_dead_runs(no_worker=owns_server)
    catch_up(zone, repeat_crashed=True)
    threading.Thread(target=copy_context().run, args=[watch], daemon=True).start()
    try:
        with redirect_stdout(sys.stderr):
            asyncio.run(worker.start())
    except Exception as error:
        raise StayrankError("Its worker stopped; see above.", "Run `stayrank up` again.") from error
    finally:
        stopped.set()
        _try(partial(mark_dead_runs, no_worker=owns_server))
        _try(red_runs.attend)
