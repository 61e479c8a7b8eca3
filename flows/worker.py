"""A process worker for stayrank's pool, which lives no longer than the command that starts it."""

import asyncio
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from prefect.workers.process import ProcessWorker

from stayrank.flows.deploy import POOL

STOP_SECONDS = 30


@contextmanager
def worker(api_url: str, runs_at_once: int) -> Iterator[subprocess.Popen[bytes]]:
    process = subprocess.Popen(
        [sys.executable, "-P", "-m", "stayrank.flows.worker", str(runs_at_once)],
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


def _stop_when_parent_goes() -> None:
    while os.read(sys.stdin.fileno(), 1):
        pass
    os.killpg(0, signal.SIGINT)  # the worker and its runs, as Ctrl-C would


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Thread(target=_stop_when_parent_goes, daemon=True).start()
    with suppress(KeyboardInterrupt):
        asyncio.run(ProcessWorker(POOL, limit=int(sys.argv[1])).start())
