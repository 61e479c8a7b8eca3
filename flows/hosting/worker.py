"""The process worker of stayrank's pool. Its runs live no longer than it does."""

import asyncio
import sys
from contextlib import redirect_stdout, suppress

import httpx
import psutil
from prefect import State, get_client
from prefect.client.schemas.filters import FlowRunFilter, WorkPoolFilter
from prefect.states import Crashed
from prefect.workers.process import ProcessWorker

from stayrank.flows.hosting.deploy import POOL

STOPPED = "Run it again: `stayrank up` was stopped while it ran."


def work(runs_at_once: int, *, owns_server: bool) -> None:
    """Start scheduled runs until interrupted. Prefect then ends those under way."""
    try:
        with redirect_stdout(sys.stderr):
            asyncio.run(ProcessWorker(POOL, limit=runs_at_once).start())
    finally:
        if owns_server:  # then every worker is on this machine, and no automation is left to act
            _mark_dead_runs()


def _mark_dead_runs() -> None:
    """A run that stopped with the worker would stay Running, and hold up its deployment."""
    with suppress(httpx.HTTPError), get_client(sync_client=True) as client:
        for run in client.read_flow_runs(
            work_pool_filter=WorkPoolFilter(name={"any_": [POOL]}),
            flow_run_filter=FlowRunFilter(state={"type": {"any_": ["RUNNING", "PENDING"]}}),
        ):
            if (pid := run.infrastructure_pid or "").isdigit() and not psutil.pid_exists(int(pid)):
                ended: State[None] = Crashed(message=STOPPED)
                client.set_flow_run_state(run.id, ended, force=True)
