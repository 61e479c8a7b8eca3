"""The process of a local Prefect server. It runs for as long as any command uses it."""

import json
import sys
import threading
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.resources import files
from pathlib import Path
from typing import Any

import uvicorn
from prefect.server.api import collections
from prefect.server.api.server import create_app
from prefect.server.database.configurations import SQLITE_BEGIN_MODE, AioSqliteConfiguration
from starlette.middleware.trustedhost import TrustedHostMiddleware

from stayrank.flows.hosting.sharing import retire_if_unused


def _use_packaged_catalogue() -> None:
    """Prefect would fetch its catalogue of workers and blocks from GitHub, as its cache expires."""
    catalogue: Any = {}
    for view in collections.KNOWN_VIEWS:
        packaged = files("prefect.server.api") / "collections_data" / "views" / f"{view}.json"
        catalogue[view] = json.loads(packaged.read_bytes()) if packaged.is_file() else {}
    collections.GLOBAL_COLLECTIONS_VIEW_CACHE = catalogue


def _queue_writers() -> None:
    """Begin every SQLite transaction as a writer, so that it waits for its turn.

    One that reads first cannot wait: it fails if another writes meanwhile, as HTTP 503.
    """
    database: Any = AioSqliteConfiguration
    begin = database.begin_transaction

    @asynccontextmanager
    async def begin_as_writer(self: Any, session: Any, **_: Any) -> AsyncIterator[Any]:
        async with begin(self, session, True) as transaction:
            await session.connection()
            # A session opened meanwhile only reads. As a writer it would wait for this one.
            token = SQLITE_BEGIN_MODE.set(None)
            try:
                yield transaction
            finally:
                SQLITE_BEGIN_MODE.reset(token)

    database.begin_transaction = begin_as_writer


def serve(users: Path, is_full: bool) -> None:
    """Serve until no user is left. One that is not full has no UI and no scheduler."""
    _use_packaged_catalogue()
    _queue_writers()
    app = create_app(ephemeral=not is_full, final=True)
    guarded = TrustedHostMiddleware(app, allowed_hosts=["127.0.0.1", "localhost"])
    config = uvicorn.Config(guarded, "127.0.0.1", int(users.stem), log_level="warning")
    config.lifespan, config.timeout_graceful_shutdown = "on", 3
    server = uvicorn.Server(config)

    def stop_when_alone() -> None:
        while not retire_if_unused(users):
            time.sleep(0.2)
        server.should_exit = True

    threading.Thread(target=stop_when_alone, daemon=True).start()
    server.run()


if __name__ == "__main__":
    serve(Path(sys.argv[1]), sys.argv[2] == "full")
