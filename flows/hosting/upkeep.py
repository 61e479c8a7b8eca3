"""What `stayrank up` mends as it runs: dead runs, missed nights, and alerts still owed."""

import asyncio
import logging
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from uuid import UUID

from prefect import get_client
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.filters import DeploymentFilter, FlowFilter, FlowRunFilter
from prefect.client.schemas.objects import FlowRun
from prefect.client.schemas.responses import DeploymentResponse
from prefect.client.schemas.sorting import FlowRunSort
from prefect.exceptions import ObjectNotFound
from prefect.server.schemas.core import DeploymentSchedule
from prefect.states import Cancelled, Crashed, Scheduled

from stayrank.flows.alerts import REMEDY, attend
from stayrank.flows.as_of import SCHEDULED, schedule_zone
from stayrank.flows.hosting.deploy import NIGHTLY, POOL
from stayrank.flows.liveness import forget, is_alive
from stayrank.weeks import week_of

STOPPED = f"{REMEDY}: its process was killed, or `stayrank up` or the machine was stopped."
ALERT_FOR = timedelta(days=1)
MAX_ATTEMPTS = 3  # at one scheduled time, in case the run is what stops the machine

log = logging.getLogger("stayrank")


def _runs_in(client: SyncPrefectClient, *types: str) -> list[FlowRun]:
    """The newest runs of stayrank's flows whose states are of these types."""
    return client.read_flow_runs(
        flow_filter=FlowFilter(name={"like_": "stayrank-"}),
        flow_run_filter=FlowRunFilter(state={"type": {"any_": types}}),
        sort=FlowRunSort.EXPECTED_START_TIME_DESC,
        limit=100,
    )


def mark_dead_runs(*, no_worker: bool) -> None:
    """Mark as Crashed the runs whose process has gone, which frees their deployments' slots.

    Args:
        no_worker: The pool has no worker just now, so a run that has yet to start never will.
    """
    with get_client(sync_client=True) as client:
        for run in _runs_in(client, "PENDING", "RUNNING", "CANCELLING"):
            alive = is_alive(run.id)
            if alive is False or (alive is None and no_worker and run.work_pool_name == POOL):
                end = Cancelled if run.state_type == "CANCELLING" else Crashed
                client.set_flow_run_state(run.id, end(message=STOPPED))
                forget(run.id)


def _last_due(deployment: DeploymentResponse, after: datetime, now: datetime) -> datetime:
    """The last time up to now at which a schedule was due, or `after` if none was since."""
    last = after
    for entry in deployment.schedules if not deployment.paused else ():
        schedule = DeploymentSchedule(schedule=entry.schedule.model_dump()).schedule
        while entry.active and (
            times := asyncio.run(schedule.get_dates(500, last + timedelta(seconds=1), now))
        ):
            last = times[-1]
    return last


def catch_up(time_zone: str, *, repeat_crashed: bool = False) -> None:
    """Leave only the newest scheduled night to run, and show those before it as Missed.

    Prefect schedules three runs ahead. After a longer outage it would replay those, and no others.
    """
    now = datetime.now(UTC)
    with get_client(sync_client=True) as client, suppress(ObjectNotFound):
        deployment = client.read_deployment_by_name(NIGHTLY)
        runs = client.read_flow_runs(
            deployment_filter=DeploymentFilter(id={"any_": [deployment.id]}),
            flow_run_filter=FlowRunFilter(
                tags={"all_": [SCHEDULED]}, expected_start_time={"before_": now}
            ),
            sort=FlowRunSort.EXPECTED_START_TIME_DESC,
        )
        due = {run.id: run.expected_start_time or now for run in runs}
        waiting = [run for run in runs if run.state_type == "SCHEDULED" and not run.run_count]
        if not waiting and not (repeat_crashed and runs):
            return
        newest = _last_due(deployment, due[runs[0].id], now)
        attempts = [run for run in runs if due[run.id] == newest]
        is_on = not deployment.paused and any(entry.active for entry in deployment.schedules)
        crashed = all(run.state_type == "CRASHED" for run in attempts)
        is_lost = crashed if attempts else bool(waiting)
        if is_on and is_lost and len(attempts) < MAX_ATTEMPTS:
            client.create_flow_run_from_deployment(
                deployment.id,
                state=Scheduled(scheduled_time=newest),
                tags=[SCHEDULED],
                idempotency_key=f"{deployment.id} {newest.timestamp()} {len(attempts)}",
            )
        if not (missed := [run for run in waiting if due[run.id] < newest]):
            return
        zone = schedule_zone(deployment.schedules, time_zone)
        first, last = due[missed[-1].id].astimezone(zone), newest.astimezone(zone)
        message = (
            f"No scheduled run was made from {first:%Y-%m-%d %H:%M} until that of "
            f"{last:%Y-%m-%d %H:%M}, which takes their place. To fill any week left unranked: "
            f"`stayrank backfill --from {week_of(first)} --to {week_of(last)} --only missing`."
        )
        log.warning(message)
        for run in missed:
            client.set_flow_run_state(run.id, Cancelled(name="Missed", message=message))
            day = due[run.id].astimezone(zone).date()
            client.set_flow_run_name(run.id, f"nightly {day} (missed)")


class RedRuns:
    """Attends to each failed or crashed run. An alert that is refused is tried again for a day."""

    def __init__(self, webhook_url: str | None) -> None:
        self.webhook_url = webhook_url
        self._next_try: dict[UUID, datetime] = {}  # by the id of the run's state

    def attend(self) -> None:
        with get_client(sync_client=True) as client:
            runs = _runs_in(client, "FAILED", "CRASHED")
        for state, run_id in [(run.state, run.id) for run in reversed(runs) if run.state]:
            now = datetime.now(UTC)
            age = now - state.timestamp
            if age < ALERT_FOR and self._next_try.get(state.id, now) <= now:
                is_done = attend(run_id, self.webhook_url)
                self._next_try[state.id] = now + (ALERT_FOR if is_done else age)
