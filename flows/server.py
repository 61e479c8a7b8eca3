"""A Prefect server on loopback, for runs started from the command line."""

import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
from prefect.events.worker import EventsWorker
from prefect.logging.handlers import APILogWorker
from prefect.settings import PREFECT_API_URL, get_current_settings, temporary_settings

from stayrank.errors import StayrankError

START_SECONDS = 180


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


def is_up(api_url: str) -> bool:
    with suppress(httpx.HTTPError):
        return httpx.get(f"{api_url}/health", timeout=5, trust_env=False).is_success
    return False


@contextmanager
def local_server(home: Path) -> Iterator[str]:
    """Start a server whose database is in `home`, and give its API's address."""
    port = free_port()
    api_url, log_path = f"http://127.0.0.1:{port}/api", home / "stayrank-server.log"
    home.mkdir(parents=True, exist_ok=True)
    command = [sys.executable, "-m", "uvicorn", "--factory", "prefect.server.api.server:create_app"]
    command += ["--host", "127.0.0.1", "--port", str(port), "--log-level", "warning"]
    environment = os.environ | {"PREFECT_HOME": str(home), "PREFECT_SERVER_UI_ENABLED": "false"}
    with log_path.open("w") as output:
        server = subprocess.Popen(command, env=environment, stdout=output, stderr=output)
    try:
        deadline = time.monotonic() + START_SECONDS
        while not is_up(api_url):
            if server.poll() is not None or time.monotonic() > deadline:
                raise StayrankError(f"Read {log_path}: the Prefect server did not start.")
            time.sleep(0.2)
        yield api_url
    finally:
        server.terminate()
        server.wait()


@contextmanager
def connected() -> Iterator[None]:
    """Use the configured Prefect server, or start one for the duration."""
    settings = get_current_settings()
    if settings.api.url:
        yield
        return
    with local_server(settings.home) as url, temporary_settings({PREFECT_API_URL: url}):
        try:
            yield
        finally:
            APILogWorker.drain_all()
            EventsWorker.drain_all()
