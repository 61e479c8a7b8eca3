"""On PYTHONPATH, this stops every Python process from leaving loopback, and notes each attempt."""

import os
import sys
from pathlib import Path

LOOPBACK = {None, "", "127.0.0.1", "localhost", "::1"}


def watch(event, arguments):
    if event in ("socket.getaddrinfo", "socket.gethostbyname"):
        host = arguments[0]
    elif event in ("socket.connect", "socket.sendto") and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    else:
        return
    if (host.decode() if isinstance(host, bytes) else host) not in LOOPBACK:
        with Path(os.environ["CONTACTS_FILE"]).open("a") as file:
            print(host, sys.argv, file=file)
        raise OSError(f"{host} is not on loopback")


sys.addaudithook(watch)
