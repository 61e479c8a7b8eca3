"""Telling a webhook that a run failed."""

from typing import Any

import httpx
from prefect import Flow, State
from prefect.client.schemas.objects import FlowRun
from prefect.settings import get_current_settings

from stayrank.config import load_settings
from stayrank.errors import SettingsError
from stayrank.flows.running import log


def alert(flow: Flow[Any, Any], flow_run: FlowRun, state: State[Any]) -> None:
    """A state hook. `text` is what chat services show; the other fields are for programs."""
    try:
        settings = load_settings(flow_run.parameters.get("config", "stayrank.toml"))
    except SettingsError:
        return  # the webhook is named in the file that cannot be read
    if not (url := settings.operations.webhook_url):
        return
    message = (state.message or "").rpartition("StayrankError: ")[2]
    ui = get_current_settings().ui_url
    text = f"{flow.name} {state.name}: {message[:2000]}"
    body = {
        "text": text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;"),
        "flow": flow.name,
        "state": state.name,
        "message": message,
        "run_id": str(flow_run.id),
        "url": ui and f"{ui}/runs/flow-run/{flow_run.id}",
    }
    try:
        with httpx.Client(transport=httpx.HTTPTransport(retries=2), timeout=10) as client:
            answer = client.post(url.get_secret_value(), json=body)
        problem = None if answer.is_success else f"HTTP {answer.status_code}"
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        problem = type(error).__name__  # its text would repeat the secret address
    if problem:
        log.warning(f"Check operations.webhook_url: it could not be told of this ({problem}).")
