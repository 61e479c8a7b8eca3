"""The report in the lake."""

from collections.abc import Sequence
from pathlib import Path

from stayrank.config import Settings
from stayrank.lake import Lake
from stayrank.outcome import Outcome
from stayrank.report.contents import FILE, plan_report

HEAD_BYTES = 1024  # the page states its fingerprint within these


def store_report(lake: Lake, settings: Settings, outcomes: Sequence[Outcome] = ()) -> str:
    """Write the report unless it is up to date, and give its path.

    Args:
        outcomes: Of the run under way, which the `runs` table does not hold until it ends.
    """
    root = lake.store.location
    path = str(Path(root, FILE)) if lake.store.is_local else f"{root.rstrip('/')}/{FILE}"
    with lake.store.lock(FILE):
        contents = plan_report(lake, settings, outcomes)
        if contents.fingerprint.encode() in (lake.store.head(FILE, HEAD_BYTES) or b""):
            return path
        from stayrank.report.page import render_report

        lake.store.put(FILE, render_report(lake, settings, contents))
    return path
