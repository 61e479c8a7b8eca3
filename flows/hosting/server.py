"""Reaching a Prefect server: the user's own, or one on loopback that commands share."""

import hashlib
import os
import re
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import httpx
from prefect import get_client
from prefect.events.worker import EventsWorker
from prefect.logging.handlers import APILogWorker
from prefect.settings import PREFECT_API_URL, get_current_settings, temporary_settings

from stayrank.config import Settings
from stayrank.errors import StayrankError
from stayrank.flows.hosting.seats import Seats, door
from stayrank.flows.running import recent_task_runs

START_SECONDS = 300
DRAIN_SECONDS = 60


def configured_api() -> str | None:
    """The user's own server, from `PREFECT_API_URL` or a Prefect profile."""
    return get_current_settings().api.url


def free_port(wanted: int = 0) -> int:
    try:
        with socket.create_server(("127.0.0.1", wanted)) as probe:
            return int(probe.getsockname()[1])
    except OSError as error:
        raise StayrankError(f"Choose another --port: {wanted}: {error.strerror}.") from None


def is_up(api_url: str) -> bool:
    with suppress(httpx.HTTPError):
        return httpx.get(f"{api_url}/health", timeout=30, trust_env=False).is_success
    return False


def _start(
    home: Path, seats: Seats, database: str | None, is_full: bool
) -> subprocess.Popen[bytes]:
    port, log_path = seats.folder.name, home / "stayrank-server.log"
    environment = os.environ | {
        "PREFECT_HOME": str(home),
        "PREFECT_API_URL": seats.api_url,
        "PREFECT_SERVER_UI_API_URL": "/api",
        "PREFECT_SERVER_UI_STATIC_DIRECTORY": str(home / "stayrank-ui"),
        "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
        # By default any web page that the user opens could start runs through the API.
        "PREFECT_SERVER_CORS_ALLOWED_ORIGINS": f"http://127.0.0.1:{port}",
        "PREFECT_SERVER_DATABASE_TIMEOUT": "60",
        "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_FLUSH_INTERVAL": "1",
        "PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "WARNING",
    }
    if database:
        url = re.sub(r"^postgres(ql)?://", "postgresql+asyncpg://", database)
        environment["PREFECT_SERVER_DATABASE_CONNECTION_URL"] = url
    command = [
        sys.executable,
        "-P",
        "-m",
        "stayrank.flows.hosting.server_process",
        port,
        str(seats.folder),
    ]
    with log_path.open("w") as output:
        server = subprocess.Popen(
            [*command, "full" if is_full else "recording"],
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,  # Ctrl-C must not stop it before it has recorded the run's end
        )
    deadline = time.monotonic() + START_SECONDS
    while not is_up(seats.api_url):
        if server.poll() is not None or time.monotonic() > deadline:
            server.kill()
            remedy = "Check operations.database_url, and read" if database else "Read"
            raise StayrankError(f"{remedy} {log_path}: the Prefect server did not start.")
        time.sleep(0.1)
    return server


@contextmanager
def local_server(home: Path, database: str | None = None, port: int | None = None) -> Iterator[str]:
    """Join this database's server or start one, and give its API's address.

    With a `port`, start a full server there, with the UI and the scheduler.
    """
    hall = home / "stayrank-servers" / hashlib.sha256((database or "").encode()).hexdigest()[:12]
    server = None
    with ExitStack() as seat:
        with door(hall):
            others = [Seats(path) for path in hall.iterdir() if path.is_dir()]
            for gone in [other for other in others if other.is_empty()]:
                shutil.rmtree(gone.folder)
            running = (s for s in others if s.folder.exists() and is_up(s.api_url))
            joined = None if port else next(running, None)
            seats = joined or Seats(hall / str(free_port(port or 0)))
            seat.enter_context(seats.taken())
            if not joined:
                server = _start(home, seats, database, is_full=bool(port))
        try:
            yield seats.api_url
        finally:
            seat.close()
            with door(hall):
                is_last = seats.is_empty()
            if server and is_last:
                with suppress(subprocess.TimeoutExpired):
                    server.wait(30)


def _await_history(api_url: str) -> None:
    """Prefect records task runs from events, some time after they end."""
    APILogWorker.drain_all()
    EventsWorker.drain_all()
    ids = [str(task_run) for task_run in recent_task_runs]
    query = {"task_runs": {"id": {"any_": ids}, "state": {"name": {"any_": ENDED}}}}
    deadline = time.monotonic() + DRAIN_SECONDS
    with suppress(httpx.HTTPError), httpx.Client(trust_env=False, timeout=30) as client:
        while ids and time.monotonic() < deadline:
            if client.post(f"{api_url}/task_runs/count", json=query).json() == len(ids):
                break
            time.sleep(0.1)


ENDED = ["Completed", "Failed", "Crashed", "Cancelled", "NotReady"]


@contextmanager
def connected(settings: Settings, port: int | None = None) -> Iterator[str]:
    """Point Prefect at the server that the user configured, or else at a local one."""
    prefect = get_current_settings()
    if prefect.api.url:
        with get_client(sync_client=True) as client:
            if error := client.api_healthcheck():
                raise StayrankError(
                    f"Start the Prefect server at {prefect.api.url}, or unset PREFECT_API_URL: "
                    f"{error}"
                )
        yield prefect.api.url
        return
    database = settings.operations.database_url
    with (
        local_server(prefect.home, database.get_secret_value() if database else None, port) as url,
        temporary_settings({PREFECT_API_URL: url}),
    ):
        try:
            yield url
        finally:
            _await_history(url)
