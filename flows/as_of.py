"""The date that a nightly run is for."""

from datetime import date, timedelta
from zoneinfo import ZoneInfo

from prefect import get_client
from prefect.context import FlowRunContext

from stayrank.config import Settings
from stayrank.flows.running import log
from stayrank.lake import Lake
from stayrank.schemas.sources import BOOKINGS

HISTORICAL_DAYS = 30


def _scheduled_date(settings: Settings) -> date | None:
    """The date for which a schedule made this run, in its time zone, however late it starts."""
    context = FlowRunContext.get()
    run = context.flow_run if context else None
    if not (run and run.auto_scheduled and run.deployment_id and run.expected_start_time):
        return None
    with get_client(sync_client=True) as client:
        schedules = client.read_deployment_schedules(run.deployment_id)
    zones = [zone for entry in schedules if (zone := getattr(entry.schedule, "timezone", None))]
    zone = ZoneInfo(zones[0] if zones else settings.schedule.time_zone)
    return run.expected_start_time.astimezone(zone).date()


def default_as_of(settings: Settings) -> date:
    if scheduled := _scheduled_date(settings):
        log.info(f"As of {scheduled}, the scheduled date.")
        return scheduled
    today = settings.schedule.today()
    newest = Lake(settings.lake).read(BOOKINGS, columns=["booked_on"])["booked_on"].max().date()
    if (today - newest).days <= HISTORICAL_DAYS:
        log.info(f"As of today, {today}.")
        return today
    as_of = newest + timedelta(days=1)
    log.info(f"As of {as_of}, the day after the newest booking, since the data is historical.")
    return as_of
