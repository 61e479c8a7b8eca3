"""A process worker for stayrank's pool, which lives no longer than the command that starts it."""

import asyncio
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import httpx
from prefect import State, get_client
from prefect.client.schemas.filters import FlowRunFilter, WorkPoolFilter
from prefect.states import Crashed
from prefect.workers.process import ProcessWorker

from stayrank.flows.hosting.deploy import POOL

STOP_SECONDS = 30


@contextmanager
def worker(
    api_url: str, runs_at_once: int, *, owns_server: bool
) -> Iterator[subprocess.Popen[bytes]]:
    process = subprocess.Popen(
        [sys.executable, "-P", "-m", "stayrank.flows.hosting.worker", str(runs_at_once)],
        env=os.environ | {"PREFECT_API_URL": api_url},
        stdin=subprocess.PIPE,
        stdout=sys.stderr,
        start_new_session=True,
    )
    try:
        yield process
    finally:
        with suppress(subprocess.TimeoutExpired):
            process.communicate(timeout=STOP_SECONDS)
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
        if owns_server:  # then every worker is on this machine, and no automation is left to act
            _mark_dead_runs()


def _is_dead(pid: str | None) -> bool:
    if not (pid and pid.isdigit()):
        return False
    try:
        os.kill(int(pid), 0)
    except OSError as error:
        return isinstance(error, ProcessLookupError)
    return False


def _mark_dead_runs() -> None:
    """A run that stopped with the worker would stay Running, and hold up its deployment."""
    with suppress(httpx.HTTPError), get_client(sync_client=True) as client:
        for run in client.read_flow_runs(
            work_pool_filter=WorkPoolFilter(name={"any_": [POOL]}),
            flow_run_filter=FlowRunFilter(state={"type": {"any_": ["RUNNING", "PENDING"]}}),
        ):
            if _is_dead(run.infrastructure_pid):
                ended: State[None] = Crashed(
                    message="Run it again: `stayrank up` was stopped while it ran."
                )
                client.set_flow_run_state(run.id, ended, force=True)


def _stop_when_parent_goes() -> None:
    while os.read(sys.stdin.fileno(), 1):
        pass
    os.killpg(0, signal.SIGINT)  # the worker and its runs, as Ctrl-C would


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Thread(target=_stop_when_parent_goes, daemon=True).start()
    with suppress(KeyboardInterrupt):
        asyncio.run(ProcessWorker(POOL, limit=int(sys.argv[1])).start())
