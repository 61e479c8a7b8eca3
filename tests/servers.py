"""Real servers on loopback, for tests of production use."""

import os
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from support import needs

from stayrank.flows.hosting.server import free_port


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
