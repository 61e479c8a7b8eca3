"""Registering the work pool, the deployments and the heartbeat automation."""

import json
import os
from contextlib import suppress
from datetime import timedelta
from importlib.resources import files
from pathlib import Path
from typing import Any

import yaml
from prefect import get_client
from prefect.blocks.webhook import Webhook
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.actions import WorkPoolCreate
from prefect.client.schemas.objects import ConcurrencyLimitConfig, StateType
from prefect.events import AutomationCore, EventTrigger, Posture
from prefect.events.actions import CallWebhook, ChangeFlowRunState
from prefect.exceptions import ObjectAlreadyExists
from prefect.schedules import Cron
from prefect.types.entrypoint import EntrypointType
from prefect.utilities.importtools import import_object
from prefect.workers.process import ProcessWorker

from stayrank.config import DEFAULT_FILE, Settings, load_settings
from stayrank.errors import SettingsError

POOL = "stayrank"
QUEUES = {"nightly": 1, "backfill": 10}  # a lower number goes first
AUTOMATION = "stayrank: mark silent runs as crashed"
SILENCE = timedelta(seconds=90)
CRASHED = "Start the worker if it is down, and run again: this run stopped sending heartbeats."


def _create_pool(client: SyncPrefectClient) -> None:
    template = ProcessWorker.get_default_base_job_template()
    pool = WorkPoolCreate(name=POOL, type="process", base_job_template=template)
    with suppress(ObjectAlreadyExists):
        client.create_work_pool(pool)
    for name, priority in QUEUES.items():
        with suppress(ObjectAlreadyExists):
            client.create_work_queue(name, priority=priority, work_pool_name=POOL)


def _watch_heartbeats(client: SyncPrefectClient, settings: Settings) -> None:
    """A run killed along with its worker would otherwise stay Running, and block the next."""
    beat = "prefect.flow-run.heartbeat"
    ends = [f"prefect.flow-run.{end}" for end in ("Completed", "Failed", "Cancelled", "Crashed")]
    trigger = EventTrigger(
        after={beat},
        expect={beat, *ends},
        match={"prefect.resource.id": "prefect.flow-run.*"},
        match_related={"prefect.resource.role": "flow", "prefect.resource.name": "stayrank-*"},
        for_each={"prefect.resource.id"},
        posture=Posture.Proactive,
        threshold=1,
        within=SILENCE,
    )
    actions: list[Any] = [ChangeFlowRunState(state=StateType.CRASHED, message=CRASHED)]
    if url := settings.operations.webhook_url:
        hook = Webhook(url=url, headers={"Content-Type": "application/json"})
        block: Any = hook.save("stayrank-failures", overwrite=True)
        body = {
            "text": f"A stayrank run crashed. {CRASHED}",
            "state": "Crashed",
            "message": CRASHED,
        }
        actions.append(CallWebhook(block_document_id=block, payload=json.dumps(body)))
    for existing in client.read_automations_by_name(AUTOMATION):
        client.delete_automation(existing.id)
    client.create_automation(AutomationCore(name=AUTOMATION, trigger=trigger, actions=actions))


def prepare(config: str | None = None) -> dict[str, str]:
    """Make the pool and the automation, as prefect.yaml's build step. Gives the settings' path."""
    path = Path(config or os.environ.get("STAYRANK_CONFIG") or DEFAULT_FILE).absolute()
    settings = load_settings(path) if path.exists() else Settings()
    with get_client(sync_client=True) as client:
        _create_pool(client)
        _watch_heartbeats(client, settings)
    return {"config": str(path)}


def register(config: Path) -> None:
    """Deploy prefect.yaml's flows for one settings file, on that file's schedule."""
    when = load_settings(config).schedule
    try:
        nightly = Cron(when.cron, timezone=when.time_zone)
    except ValueError:
        problem, remedy = 'It is not like "0 2 * * *".', "Fix schedule.cron."
        raise SettingsError(problem, remedy, config, when.cron) from None
    parameters = prepare(str(config))
    declared = yaml.safe_load(files("stayrank.flows").joinpath("prefect.yaml").read_bytes())
    for entry in declared["deployments"]:
        import_object(entry["entrypoint"]).to_deployment(
            entry["name"],
            schedules=[nightly] if "schedules" in entry else [],
            parameters=parameters,
            concurrency_limit=ConcurrencyLimitConfig(**entry["concurrency_limit"]),
            work_pool_name=entry["work_pool"]["name"],
            work_queue_name=entry["work_pool"]["work_queue_name"],
            job_variables=entry["work_pool"]["job_variables"],
            entrypoint_type=EntrypointType.MODULE_PATH,
        ).apply()
