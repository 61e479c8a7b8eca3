"""The report in the lake."""

from datetime import date
from pathlib import Path
from uuid import uuid4

from stayrank.config import Settings
from stayrank.errors import StayrankError
from stayrank.lake import Lake
from stayrank.outcome import Outcome
from stayrank.releases.migration import migrate
from stayrank.releases.runs import NIGHTLY, new_run_id, record_run
from stayrank.report.contents import FILE, plan_report
from stayrank.schemas.releases import RELEASES
from stayrank.schemas.runs import RUNS

HEAD_BYTES = 1024  # the page states its fingerprint within these


def store_report(lake: Lake, settings: Settings, *, booking_counts: bool = False) -> str:
    """Write the report unless it is up to date, and give its path."""
    root = lake.store.location
    path = str(Path(root, FILE)) if lake.store.is_local else f"{root.rstrip('/')}/{FILE}"
    with lake.store.lock(FILE):
        contents = plan_report(lake, settings, booking_counts=booking_counts)
        if contents.fingerprint.encode() in (lake.store.head(FILE, HEAD_BYTES) or b""):
            return path
        from stayrank.report.page import render_report

        lake.store.put(FILE, render_report(lake, settings, contents))
    return path


def report_failed_night(settings: Settings, as_of: date, error: StayrankError) -> None:
    """Record a night that could not start, and say so in the report. It makes no new lake."""
    lake = Lake(settings.lake)
    if any(lake.store.names(table.name) for table in (RELEASES, RUNS)):
        migrate(lake)
        failure = Outcome("find the sources", "failed", notes=[str(error)], summary=error.summary)
        record_run(lake, new_run_id(uuid4().hex), NIGHTLY, [failure], as_of)
        store_report(lake, settings)
