"""The login of the local Prefect server, which keeps the machine's other users out of it."""

import secrets
from http import HTTPStatus
from pathlib import Path

from filelock import FileLock
from prefect import get_client
from prefect.exceptions import PrefectHTTPStatusError
from prefect.settings import get_current_settings

from stayrank.errors import StayrankError

FILE = "stayrank-login"  # in Prefect's home
OWNER_ONLY = 0o600


def _chosen_login() -> str:
    chosen = get_current_settings().server.api.auth_string
    return chosen.get_secret_value() if chosen else ""


def server_login(home: Path) -> str:
    """Give `user:password`: the one set for Prefect's server, or else one that is made once."""
    if chosen := _chosen_login():
        return chosen
    path = home / FILE
    with FileLock(path.with_suffix(".lock")):
        path.touch(OWNER_ONLY)
        path.chmod(OWNER_ONLY)
        if not path.read_text().strip():
            path.write_text(f"stayrank:{secrets.token_urlsafe(24)}\n")
        return path.read_text().strip()


def describe_login(home: Path) -> str:
    """Say where the login is. It is never printed, since others may read a service's log."""
    if _chosen_login():
        return "Log in with the value of PREFECT_SERVER_API_AUTH_STRING."
    return f"Log in with the whole line in {home / FILE}."


def require_login(remedy: str) -> None:
    """Fail with a remedy if the current server refuses this process's login."""
    with get_client(sync_client=True) as client:
        try:
            client.api_version()
        except PrefectHTTPStatusError as error:
            if error.response.status_code == HTTPStatus.UNAUTHORIZED:
                raise StayrankError("The Prefect server refused the login.", remedy) from None
