"""Reaching a Prefect server: the user's own, or one on loopback that commands share."""

import hashlib
import os
import re
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from urllib.parse import parse_qsl, urlencode

import httpx
from filelock import ReadWriteLock
from prefect import get_client
from prefect.events.worker import EventsWorker
from prefect.logging.handlers import APILogWorker
from prefect.settings import get_current_settings, temporary_settings

from stayrank.config import Settings
from stayrank.errors import StayrankError
from stayrank.flows.hosting import login
from stayrank.flows.hosting.sharing import retire_if_unused, servers_lock
from stayrank.flows.running import recent_task_runs

START_SECONDS = 300
DRAIN_SECONDS = 60
API_URL = "http://127.0.0.1:{}/api"
_FROM_ENVIRONMENT = (
    "sslmode",
    "sslrootcert",
    "sslcert",
    "sslkey",
    "sslcrl",
    "target_session_attrs",
)
_UNSUPPORTED = ("channel_binding", "gssencmode", "options", "sslpassword")
_WITHOUT_EFFECT = ("application_name", "connect_timeout")  # Prefect has its own
ENDED = ["Completed", "Failed", "Crashed", "Cancelled", "NotReady"]


def free_port(wanted: int = 0) -> int:
    """Check that a port on loopback is free, or by default find one that is."""
    try:
        with socket.create_server(("127.0.0.1", wanted)) as probe:
            return int(probe.getsockname()[1])
    except OSError as error:
        raise StayrankError(f"{wanted}: {error.strerror}.", "Choose another --port.") from None


def _is_up(api_url: str) -> bool:
    with suppress(httpx.HTTPError):
        return httpx.get(f"{api_url}/health", timeout=30, trust_env=False).is_success
    return False


def database_environment(url: str) -> dict[str, str]:
    """Give the variables that point Prefect's server at a PostgreSQL URL.

    Its driver, asyncpg, takes options such as `sslmode` from the environment but not from the URL.
    """
    address, _, query = re.sub(r"^postgres(ql)?://", "postgresql+asyncpg://", url).partition("?")
    variables, kept = {}, []
    for name, value in parse_qsl(query):
        if name in _FROM_ENVIRONMENT:
            variables["PG" + name.upper().replace("_", "")] = value
        elif name in _UNSUPPORTED:
            problem = f"Prefect's PostgreSQL driver does not take `{name}`."
            raise StayrankError(problem, "Take it out of operations.database_url.")
        elif name not in _WITHOUT_EFFECT:
            kept.append((name, value))
    ours = f"{address}?{urlencode(kept)}" if kept else address
    return variables | {"PREFECT_SERVER_DATABASE_CONNECTION_URL": ours}


def _start(home: Path, users: Path, database: str | None, kind: str) -> subprocess.Popen[bytes]:
    api_url, log_path = API_URL.format(users.stem), home / "stayrank-server.log"
    environment = os.environ | {
        "PREFECT_HOME": str(home),
        "PREFECT_API_URL": api_url,
        "PREFECT_SERVER_API_AUTH_STRING": login.server_login(home),
        "PREFECT_SERVER_UI_API_URL": "/api",
        "PREFECT_SERVER_UI_STATIC_DIRECTORY": str(home / "stayrank-ui"),
        "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
        # By default any web page that the user opens could start runs through the API.
        "PREFECT_SERVER_CORS_ALLOWED_ORIGINS": api_url.removesuffix("/api"),
        "PREFECT_SERVER_DATABASE_TIMEOUT": "60",
        "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_FLUSH_INTERVAL": "1",
        "PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "WARNING",
    }
    if database:
        environment |= database_environment(database)
    with log_path.open("w") as output:
        server = subprocess.Popen(
            [sys.executable, "-P", "-m", "stayrank.flows.hosting.server_process", users, kind],
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,  # Ctrl-C must not stop it before it has recorded the run's end
        )
    deadline = time.monotonic() + START_SECONDS
    while not _is_up(api_url):
        if server.poll() is not None or time.monotonic() > deadline:
            server.kill()
            remedy = f"{'Check operations.database_url, and read' if database else 'Read'} its log."
            raise StayrankError("The Prefect server did not start.", remedy, log_path)
        time.sleep(0.1)
    return server


@contextmanager
def local_server(home: Path, database: str | None = None, port: int | None = None) -> Iterator[str]:
    """Join this database's server or start one, point Prefect at it, and give its API's address.

    With a `port`, start a full server there, with the UI and the scheduler.
    """
    folder = home / "stayrank-servers" / hashlib.sha256((database or "").encode()).hexdigest()[:12]
    with ExitStack() as stack:
        with servers_lock(folder):
            used = [users for users in folder.glob("*.users") if not retire_if_unused(users)]
            running = (users for users in used if _is_up(API_URL.format(users.stem)))
            joined = None if port else next(running, None)
            users = joined or folder / f"{free_port(port or 0)}.users"
            lock = stack.enter_context(closing(ReadWriteLock(users, is_singleton=False)))
            lock.acquire_read()
            server = not joined and _start(home, users, database, "full" if port else "recording")
        url = API_URL.format(users.stem)
        try:
            with temporary_settings({"api.url": url, "api.auth_string": login.server_login(home)}):
                login.require_login(
                    "Give PREFECT_SERVER_API_AUTH_STRING the value that `stayrank up` has, or "
                    "start that again."
                )
                yield url
        finally:
            lock.release()
            if server and retire_if_unused(users):
                with suppress(subprocess.TimeoutExpired):
                    server.wait(30)


def _await_history() -> None:
    """Prefect records task runs from events, some time after they end."""
    APILogWorker.drain_all()
    EventsWorker.drain_all()
    ids = [str(task_run) for task_run in recent_task_runs]
    query = {"task_runs": {"id": {"any_": ids}, "state": {"name": {"any_": ENDED}}}}
    deadline = time.monotonic() + DRAIN_SECONDS
    with suppress(httpx.HTTPError), get_client(sync_client=True) as client:
        while ids and time.monotonic() < deadline:
            if client.request("POST", "/task_runs/count", json=query).json() == len(ids):
                break
            time.sleep(0.1)


@contextmanager
def connected(settings: Settings, port: int | None = None) -> Iterator[str]:
    """Point Prefect at the server that the user configured, or else at a local one."""
    prefect = get_current_settings()
    if prefect.api.url:
        with get_client(sync_client=True) as client:
            if error := client.api_healthcheck():
                remedy = "Start it, or unset PREFECT_API_URL."
                problem = "The Prefect server does not answer."
                raise StayrankError(problem, remedy, prefect.api.url, str(error))
        login.require_login(
            "Set PREFECT_API_AUTH_STRING to its login. That of `stayrank up` is in the file "
            f"{login.FILE}, in Prefect's home."
        )
        yield prefect.api.url
        return
    database = settings.operations.database_url
    database_url = database.get_secret_value() if database else None
    with local_server(prefect.home, database_url, port) as url:
        try:
            yield url
        finally:
            _await_history()
