"""Telling `operations.webhook_url` that a run failed."""

import html
import re
import time
import tomllib
from contextlib import suppress
from pathlib import Path

import httpx

from stayrank.config import load_settings
from stayrank.errors import SettingsError

WAITS = (0, 1, 4)  # seconds before each attempt


def address_in(config: str | Path, fallback: str | None = None) -> str | None:
    """The webhook that a settings file names, also when the rest of the file is wrong."""
    with suppress(SettingsError):
        url = load_settings(config).operations.webhook_url
        return url.get_secret_value() if url else None
    with suppress(OSError, tomllib.TOMLDecodeError):
        text = Path(config).expanduser().read_text("utf-8-sig", errors="replace")
        if line := re.search(r"^\s*(?:operations\.)?(webhook_url\s*=.*)", text, re.MULTILINE):
            return str(tomllib.loads(line[1])["webhook_url"])
    return fallback


def send(address: str, flow: str, state: str, message: str, **more: str | None) -> str | None:
    """Post an alert until it is accepted. Gives what went wrong if it never was.

    `text` is what chat services show, and the other fields are for programs.
    """
    text = html.escape(f"{flow} {state}: {message[:2000]}", quote=False)
    body = {"text": text, "flow": flow, "state": state, "message": message, **more}
    for wait in WAITS:
        time.sleep(wait)
        try:
            answer = httpx.post(address, json=body, timeout=10)
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            problem = type(error).__name__  # its text would repeat the secret address
        else:
            if answer.is_success:
                return None
            problem = f"HTTP {answer.status_code}"
    return f"Check operations.webhook_url: it could not be told of this ({problem})."
