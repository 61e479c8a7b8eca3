"""Running the service: its address, its token, and the thread that follows the lake."""

import gc
import logging
import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Event, Thread

import uvicorn
from fastapi import FastAPI

from stayrank.config import Settings
from stayrank.errors import SettingsError
from stayrank.lake import Lake
from stayrank.service.app import create_app
from stayrank.service.catalogue import Catalogue

TOKEN_VARIABLE = "STAYRANK_TOKEN"
LOOPBACK = "127.0.0.1"
log = logging.getLogger(__name__)


def token_for(host: str) -> str:
    """Take the token from the environment. Any address but 127.0.0.1 must have one."""
    token = os.environ.get(TOKEN_VARIABLE, "").strip()
    if not token and host not in (LOOPBACK, "localhost"):
        raise SettingsError(
            "Without a token, anyone who reaches that address could use the service.",
            f"Set {TOKEN_VARIABLE} to a long random secret, or serve on {LOOPBACK}.",
            where=host,
        )
    return token


def listen(host: str, port: int) -> socket.socket:
    """Open the service's socket. Port 0 takes a free one."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        raise SettingsError(
            "The service cannot listen there.",
            "Choose another --port or --host.",
            where=f"{host}:{port}",
            cell=error.strerror or "",
        ) from None
    # Connections inherit this. Without it, an answer's body waits 40 ms behind its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def http_server(app: FastAPI) -> uvicorn.Server:
    """Make a server that keeps no access log, as an address could hold a token."""
    options = {"access_log": False, "log_level": "warning", "timeout_graceful_shutdown": 5}
    return uvicorn.Server(uvicorn.Config(app, ws="none", **options))  # type: ignore[arg-type]


@contextmanager
def following(catalogue: Catalogue) -> Iterator[None]:
    """Keep a catalogue fresh. The thread is not waited for, since a lake may hang."""
    stop = Event()
    thread = Thread(target=catalogue.follow, args=[stop], daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join(timeout=2)


def run(app: FastAPI, listener: socket.socket) -> None:
    """Serve in this process's main thread, until a signal stops it."""
    gc.freeze()  # a collection that visits the libraries' objects holds a request for 50 ms
    http_server(app).run([listener])


def serve(settings: Settings, host: str, port: int, exploration: float) -> None:
    """Answer requests until the process is told to stop."""
    token, catalogue = token_for(host), Catalogue(Lake(settings.lake), settings.searches)
    app = create_app(catalogue, settings.schedule.today, token, exploration, settings.simulated)
    with listen(host, port) as listener, following(catalogue):
        address = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
        log.info("Serving on %s. The API is described at %s/docs.", address, address)
        if settings.simulated:
            log.info("This project's data is simulated.")
        run(app, listener)
