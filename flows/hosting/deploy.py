"""Registering the work pool, the deployments and the heartbeat automation."""

import json
import os
from contextlib import suppress
from datetime import timedelta
from importlib.resources import files
from pathlib import Path
from typing import Any
from uuid import UUID

import yaml
from prefect import get_client
from prefect.blocks.webhook import Webhook
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.actions import DeploymentScheduleCreate, WorkPoolCreate
from prefect.client.schemas.objects import ConcurrencyLimitConfig, StateType
from prefect.client.schemas.responses import DeploymentResponse
from prefect.client.schemas.schedules import CronSchedule
from prefect.events import AutomationCore, EventTrigger, Posture
from prefect.events.actions import CallWebhook, ChangeFlowRunState
from prefect.exceptions import ObjectAlreadyExists, ObjectNotFound
from prefect.types.entrypoint import EntrypointType
from prefect.utilities.importtools import import_object
from prefect.variables import Variable
from prefect.workers.process import ProcessWorker
from pydantic import SecretStr

from stayrank.config import DEFAULT_FILE, Settings, load_settings
from stayrank.errors import SettingsError
from stayrank.flows.alerts import SILENCE_ALERT, SILENT
from stayrank.flows.heartbeats import BEAT, LAST_EVENTS

POOL = "stayrank"
NIGHTLY = "stayrank-nightly/nightly"
QUEUES = {"nightly": 1, "backfill": 10}  # a lower number goes first
AUTOMATION = "stayrank: mark silent runs as crashed"
SILENCE = timedelta(seconds=90)  # three heartbeats
APPLIED = "stayrank-schedule"  # a Prefect variable: the settings' schedule when it was last applied
KEPT = {"active", "parameters", "slug"}  # of a schedule


def _create_pool(client: SyncPrefectClient) -> None:
    template = ProcessWorker.get_default_base_job_template()
    pool = WorkPoolCreate(name=POOL, type="process", base_job_template=template)
    with suppress(ObjectAlreadyExists):
        client.create_work_pool(pool)
    for name, priority in QUEUES.items():
        with suppress(ObjectAlreadyExists):
            client.create_work_queue(name, priority=priority, work_pool_name=POOL)


def _keep_automation(client: SyncPrefectClient, wanted: AutomationCore) -> UUID:
    """Make an automation unless it is there already. Making it anew would drop its timers."""
    for existing in client.read_automations_by_name(wanted.name):
        if existing.actions == wanted.actions and existing.trigger == wanted.trigger:
            return existing.id
        client.delete_automation(existing.id)
    return client.create_automation(wanted)


def _watch_heartbeats(client: SyncPrefectClient) -> UUID:
    """A run killed along with its worker would otherwise stay Running, and block the next."""
    trigger = EventTrigger(
        after={BEAT},
        expect={BEAT, *LAST_EVENTS},
        match={"prefect.resource.id": "prefect.flow-run.*"},
        match_related={"prefect.resource.role": "flow", "prefect.resource.name": "stayrank-*"},
        for_each={"prefect.resource.id"},
        posture=Posture.Proactive,
        threshold=1,
        within=SILENCE,
    )
    crash = ChangeFlowRunState(state=StateType.CRASHED, message=SILENT)
    automation = AutomationCore(name=AUTOMATION, trigger=trigger, actions=[crash])
    return _keep_automation(client, automation)


def _alert_from_server(client: SyncPrefectClient, watcher: UUID, url: SecretStr | None) -> None:
    """Have a server that outlives its worker tell the webhook of a silent run.

    This follows the watcher's action, which fails where the run had in fact ended.
    """
    if not url:
        for existing in client.read_automations_by_name(SILENCE_ALERT):
            client.delete_automation(existing.id)
        return
    hook = Webhook(url=url, headers={"Content-Type": "application/json"})
    block: Any = hook.save("stayrank-failures", overwrite=True)
    body = {"text": f"A stayrank run crashed. {SILENT}", "state": "Crashed", "message": SILENT}
    trigger = EventTrigger(
        expect={"prefect.automation.action.executed"},
        match={"prefect.resource.id": f"prefect.automation.{watcher}"},
    )
    call = CallWebhook(block_document_id=block, payload=json.dumps(body))
    _keep_automation(client, AutomationCore(name=SILENCE_ALERT, trigger=trigger, actions=[call]))


def prepare(config: str | None = None, *, owns_server: bool = False) -> dict[str, str]:
    """Make the pool and automations, as prefect.yaml's build step. Gives the settings' path."""
    path = Path(config or os.environ.get("STAYRANK_CONFIG") or DEFAULT_FILE).absolute()
    settings = load_settings(path) if path.exists() else Settings()
    with get_client(sync_client=True) as client:
        _create_pool(client)
        url = None if owns_server else settings.operations.webhook_url
        _alert_from_server(client, _watch_heartbeats(client), url)
    return {"config": str(path)}


def _existing(name: str) -> DeploymentResponse | None:
    with get_client(sync_client=True) as client, suppress(ObjectNotFound):
        return client.read_deployment_by_name(name)
    return None


def register(config: Path, *, owns_server: bool) -> None:
    """Deploy prefect.yaml's flows for one settings file.

    A pause stays. So does a schedule edited in the UI, until the file's own schedule changes.
    """
    when = load_settings(config).schedule
    try:
        nightly = CronSchedule(cron=when.cron, timezone=when.time_zone)
    except ValueError:
        problem, remedy = 'It is not like "0 2 * * *".', "Fix schedule.cron."
        raise SettingsError(problem, remedy, config, when.cron) from None
    parameters = prepare(str(config), owns_server=owns_server)
    declared = yaml.safe_load(files("stayrank.flows").joinpath("prefect.yaml").read_bytes())
    origin = f"The settings file's schedule is `{when.cron}`, {when.time_zone}."
    for entry in declared["deployments"]:
        flow = import_object(entry["entrypoint"])
        before, description = _existing(f"{flow.name}/{entry['name']}"), flow.description
        schedules = [
            DeploymentScheduleCreate(**dict(s.model_dump(include=KEPT), schedule=s.schedule))
            for s in (before.schedules if before else ())
        ]
        if "schedules" in entry:
            description = f"{origin} An edit made here stands until that changes.\n\n{description}"
            if not before or origin not in str(Variable.get(APPLIED, before.description)):
                is_on = not schedules or any(schedule.active for schedule in schedules)
                schedules = [DeploymentScheduleCreate(schedule=nightly, active=is_on)]
        flow.to_deployment(
            entry["name"],
            description=description,
            schedules=schedules,
            paused=bool(before and before.paused),
            parameters=parameters,
            concurrency_limit=ConcurrencyLimitConfig(**entry["concurrency_limit"]),
            work_pool_name=entry["work_pool"]["name"],
            work_queue_name=entry["work_pool"]["work_queue_name"],
            job_variables=entry["work_pool"]["job_variables"],
            entrypoint_type=EntrypointType.MODULE_PATH,
        ).apply()
    Variable.set(APPLIED, origin, overwrite=True)


def describe_schedule() -> str:
    """Say when the nightly run is scheduled, as the server has it."""
    deployment = _existing(NIGHTLY)
    active = [s.schedule for s in deployment.schedules if s.active] if deployment else []
    if not (deployment and active) or deployment.paused:
        return "The nightly run is paused, or has no schedule. Resume it in the UI."
    with get_client(sync_client=True) as client:
        if client.read_work_pool(POOL).is_paused:
            return f"Nothing will run: the work pool {POOL} is paused. Resume it in the UI."
        queue = client.read_work_queue_by_name(deployment.work_queue_name or "nightly", POOL)
    if queue.is_paused:
        return f"No night will run: the work queue {queue.name} is paused. Resume it in the UI."
    times = [
        f"at {s.cron!r}, {s.timezone or 'UTC'}" if isinstance(s, CronSchedule) else "in the UI"
        for s in active
    ]
    return f"The nightly run is scheduled {' and '.join(times)}."
