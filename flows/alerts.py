"""What follows a failed or crashed run: its name says so, its tasks end, and one alert is sent.

A run's own hook does this at once, and `stayrank up` does it for any run that could not. Either
marks the report, if the run ended before it could.
"""

import logging
from contextlib import suppress
from typing import Any
from uuid import UUID

import httpx
from filelock import FileLock
from prefect import Flow, State, get_client
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.filters import FlowRunFilter, TaskRunFilter
from prefect.client.schemas.objects import FlowRun
from prefect.settings import get_current_settings
from prefect.states import Crashed

from stayrank.config import DEFAULT_FILE, load_settings
from stayrank.errors import StayrankError
from stayrank.flows.liveness import forget
from stayrank.lake import Lake
from stayrank.releases import webhook
from stayrank.releases.runs import record_stop
from stayrank.report.stored import store_report

REMEDY = "Run it again"
SILENT = f"{REMEDY}, after starting the worker if it is down: it stopped sending heartbeats."
SILENCE_ALERT = "stayrank: tell the webhook of silent runs"  # an automation's name
ALERTED = "stayrank.alerted-attempt"  # a label, whose value is the run's count of attempts

log = logging.getLogger("stayrank")


def run_link(run_id: UUID) -> str | None:
    """A run's page in the UI that its server opens by default; None if it serves none."""
    if not (ui := get_current_settings().ui_url):
        return None
    with suppress(httpx.HTTPError, ValueError, KeyError):  # Prefect Cloud has no such page
        served = httpx.get(f"{ui}/ui-settings", timeout=10, trust_env=False).json()
        if (base := served[f"{served['default_ui']}_base_url"]) is None:
            return None
        ui = str(httpx.URL(ui).join(base))
    return f"{ui.rstrip('/')}/runs/flow-run/{run_id}"


def _wind_up_crash(client: SyncPrefectClient, run: FlowRun, message: str) -> str:
    """End a dead run's tasks, and open its message with the remedy. Gives that message."""
    forget(run.id)
    if not message.startswith(REMEDY):
        message = f"{REMEDY}: its process was stopped. {message}"
        client.set_flow_run_state(run.id, Crashed(message=message), force=True)
    under_way = TaskRunFilter(state={"type": {"any_": ["SCHEDULED", "PENDING", "RUNNING"]}})
    of_run = FlowRunFilter(id={"any_": [run.id]})
    while tasks := client.read_task_runs(flow_run_filter=of_run, task_run_filter=under_way):
        for task in tasks:
            client.set_task_run_state(task.id, Crashed(message="Its run crashed."), force=True)
    return message


def _alert(run_id: UUID, fallback_url: str | None) -> bool:
    lock = FileLock(get_current_settings().home / "stayrank-alerts.lock")
    with lock, get_client(sync_client=True) as client:
        run = client.read_flow_run(run_id)
        if not (state := run.state) or not (state.is_failed() or state.is_crashed()):
            return True
        message, word = state.message or "", "crashed" if state.is_crashed() else "failed"
        if state.is_crashed():
            message = _wind_up_crash(client, run, message)
        if not run.name.endswith(f" ({word})"):
            client.set_flow_run_name(run.id, f"{run.name} ({word})")
        url = webhook.address_in(run.parameters.get("config", DEFAULT_FILE), fallback_url)
        is_servers = message == SILENT and client.read_automations_by_name(SILENCE_ALERT)
        if not url or is_servers or run.labels.get(ALERTED) == run.run_count:
            return True
        flow = client.read_flow(run.flow_id).name
        about = {"run_id": str(run.id), "url": run_link(run.id)}
        if problem := webhook.send(url, flow, word.capitalize(), message, **about):
            log.warning(problem)
            return False
        client.update_flow_run_labels(run.id, {ALERTED: run.run_count})
        return True


def _mark_report(run_id: UUID) -> None:
    """Have the report tell of a night that ended before it could write that itself."""
    with get_client(sync_client=True) as client:
        run = client.read_flow_run(run_id)
    if run.state_type in ("FAILED", "CRASHED", "CANCELLED"):
        with suppress(StayrankError):  # the settings or the lake may be what stopped it
            settings = load_settings(run.parameters.get("config", DEFAULT_FILE))
            if record_stop(lake := Lake(settings.lake), str(run_id)):
                store_report(lake, settings)


def attend(run_id: UUID, fallback_url: str | None = None) -> bool:
    """Wind up a red run and alert once, however often this is called. False if an alert is owed.

    Args:
        fallback_url: The webhook to tell if the run's settings file is gone.
    """
    is_told = _alert(run_id, fallback_url)
    _mark_report(run_id)
    return is_told


def alert(flow: Flow[Any, Any], flow_run: FlowRun, state: State[Any]) -> None:
    """The state hook of every flow."""
    attend(flow_run.id)
