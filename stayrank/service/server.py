"""Running the service: its address, its token, its threads, and how it stops."""

import asyncio
import gc
import logging
import os
import select
import signal
import socket
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from threading import Event, Thread
from types import FrameType

import uvicorn
from fastapi import FastAPI

from stayrank.config import Settings
from stayrank.errors import SettingsError
from stayrank.lake import Lake
from stayrank.service.answer_log import AnswerLog
from stayrank.service.answers import Ranker
from stayrank.service.app import create_app
from stayrank.service.catalogue import Catalogue
from stayrank.service.refusals import UPLOAD_SECONDS

TOKEN_VARIABLE = "STAYRANK_TOKEN"
LOOPBACK = "127.0.0.1"
KEEP_ALIVE_SECONDS = 75  # a proxy lets an idle connection go at 60, and must be the one to do so
LAST_REQUEST_SECONDS = 1.0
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


class DrainingServer(uvicorn.Server):
    """A server that lets a load balancer see it go, and answers all that it has accepted.

    It keeps no access log, as an address could hold a token.
    """

    def __init__(self, app: FastAPI, drain_seconds: float = 0.0) -> None:
        config = uvicorn.Config(
            app,
            ws="none",
            access_log=False,
            log_level="warning",
            timeout_keep_alive=KEEP_ALIVE_SECONDS,
            timeout_graceful_shutdown=int(UPLOAD_SECONDS) + 1,
        )
        super().__init__(config)
        self.app, self.drain_seconds = app, drain_seconds

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        """Begin to stop, at once after Ctrl-C or a second signal.

        Unlike uvicorn's own, it does not raise the signal again, so the log's last file is written.
        """
        if self.should_exit or sig != signal.SIGTERM:
            self.drain_seconds = 0.0
        self.should_exit = True

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        """Turn unready and go on answering, then refuse new connections, then finish."""
        self.app.state.is_draining, began = True, time.monotonic()
        while time.monotonic() < began + self.drain_seconds:
            await asyncio.sleep(0.05)
        deadline = time.monotonic() + LAST_REQUEST_SECONDS
        for listener in sockets or []:
            # The system resets connections that wait to be accepted, so stop when there are none.
            while select.select([listener], [], [], 0)[0] and time.monotonic() < deadline:
                await asyncio.sleep(0)
            with suppress(OSError, NotImplementedError):  # only Linux can stop a listener so
                listener.shutdown(socket.SHUT_RD)
                asyncio.get_running_loop().remove_reader(listener)
        # A connection that was just accepted has yet to send its request.
        deadline = time.monotonic() + LAST_REQUEST_SECONDS
        await asyncio.sleep(0.01)
        while self.server_state.connections and time.monotonic() < deadline:
            await asyncio.sleep(0.01)
        await super().shutdown(sockets)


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


def run(app: FastAPI, listener: socket.socket, drain_seconds: float = 0.0) -> None:
    """Serve in this process's main thread, until a signal stops it."""
    gc.freeze()  # a collection that visits the libraries' objects holds a request for 50 ms
    gc.set_threshold(20_000)  # an answer is thousands of objects, and none of them is in a cycle
    DrainingServer(app, drain_seconds).run([listener])


def serve(
    settings: Settings,
    host: str,
    port: int,
    exploration: float = 0.0,
    *,
    log_folder: Path | None = None,
    prefix: str = "",
    drain_seconds: float = 0.0,
) -> None:
    """Answer requests until the process is told to stop."""
    token, catalogue = token_for(host), Catalogue(Lake(settings.lake))
    prefix = f"/{prefix.strip('/')}".rstrip("/")
    with ExitStack() as stack:
        answer_log = None
        if log_folder:
            answer_log = stack.enter_context(AnswerLog(log_folder, settings).writing())
        listener = stack.enter_context(listen(host, port))
        stack.enter_context(following(catalogue))
        ranker = Ranker(settings, exploration, answer_log)
        app = create_app(catalogue, ranker, token=token, prefix=prefix)
        shown_host = f"[{host}]" if ":" in host else host
        address = f"http://{shown_host}:{listener.getsockname()[1]}{prefix}"
        log.info("Serving on %s. The API is described at %s/docs.", address, address)
        if settings.simulated:
            log.info("This project's data is simulated.")
        run(app, listener, drain_seconds)
