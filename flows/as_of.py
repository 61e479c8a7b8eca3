"""The date for which a schedule made a run."""

from collections.abc import Sequence
from datetime import date
from zoneinfo import ZoneInfo

from prefect import get_client
from prefect.client.schemas.objects import DeploymentSchedule
from prefect.context import FlowRunContext

from stayrank.config import Settings

SCHEDULED = "auto-scheduled"  # Prefect's tag, which the run that follows an outage carries too


def schedule_zone(schedules: Sequence[DeploymentSchedule], default: str) -> ZoneInfo:
    """The time zone of a deployment's schedules, which may have been edited in the UI."""
    zones = (getattr(entry.schedule, "timezone", None) for entry in schedules)
    return ZoneInfo(next(filter(None, zones), default))


def scheduled_date(settings: Settings) -> date | None:
    """The current run's scheduled date, however late it starts; None for a run started by hand."""
    context = FlowRunContext.get()
    run = context.flow_run if context else None
    if not (run and SCHEDULED in run.tags and run.deployment_id and run.expected_start_time):
        return None
    with get_client(sync_client=True) as client:
        schedules = client.read_deployment_schedules(run.deployment_id)
    zone = schedule_zone(schedules, settings.schedule.time_zone)
    return run.expected_start_time.astimezone(zone).date()
