"""Real servers on loopback, for tests of production use."""

import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import httpx
import pytest
from support import needs

from stayrank.flows.hosting.login import server_login
from stayrank.flows.hosting.server import free_port


def logged_in(api, home):
    """An HTTP client of the Prefect server that has this home."""
    login = tuple(server_login(Path(home)).split(":"))
    return httpx.Client(base_url=api, auth=login, timeout=120)


def wait_until(condition, what, seconds=300):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.5)
    return found


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def process(*command, port=None, **options):
    child = subprocess.Popen(list(map(str, command)), **options)
    try:
        if port:
            wait_until(lambda: is_listening(port) or child.poll() is not None, command[0])
        yield child
    finally:
        child.terminate()
        try:
            child.wait(60)
        except subprocess.TimeoutExpired:
            child.kill()


@contextmanager
def s3(bucket="lake"):
    """A moto server with one bucket, at which this process and those it starts are pointed."""
    port = free_port()
    command = [sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", port]
    with (
        process(*command, port=port, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL),
        pytest.MonkeyPatch.context() as patch,
    ):
        for name in ("AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3"):
            patch.setenv(name, f"http://127.0.0.1:{port}")
        for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
            patch.setenv(name, "testing")
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        httpx.put(f"http://127.0.0.1:{port}/{bucket}", timeout=120).raise_for_status()
        yield f"s3://{bucket}"


@contextmanager
def webhook():
    """A server with a `url`, the alerts it `accepted`, and a count of `refusals` still to make."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            if is_refused := server.refusals > 0:
                server.refusals -= 1
            else:
                server.accepted.append(body)
            self.send_response(500 if is_refused else 204)
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.url = f"http://127.0.0.1:{server.server_port}/hook"
        server.accepted, server.refusals = [], 0
        server.setting = f'[operations]\nwebhook_url = "{server.url}"\n'
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


@contextmanager
def postgresql():
    """An empty database's URL. PostgreSQL refuses to run as root."""
    installed = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    initdb = Path(needs(installed[-1] if installed else shutil.which("initdb"), "PostgreSQL"))
    user, port = "postgres" if os.geteuid() == 0 else None, free_port()
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)
        options = {"user": user, "cwd": folder, "stdout": subprocess.DEVNULL}
        create = [initdb, "-D", "data", "-U", "stayrank", "-A", "trust", "-E", "UTF8", "--no-sync"]
        subprocess.run(create, check=True, **options)
        serve = [initdb.with_name("postgres"), "-D", "data", "-h", "127.0.0.1", "-k", "", "-F"]
        with process(*serve, "-p", port, port=port, **options):
            yield f"postgresql://stayrank@127.0.0.1:{port}/postgres"
