"""Writing the report."""

from stayrank.config import Settings
from stayrank.lake import Lake
from stayrank.outcome import Outcome
from stayrank.report.contents import FILE, STAGE
from stayrank.report.stored import store_report
from stayrank.schemas import all_tables
from stayrank.tasks.stage import stage
from stayrank.tasks.stage_data import Folder


@stage(
    STAGE,
    reads=all_tables(),
    writes=[Folder(FILE)],
    settings=["simulated", "sources", "markets", "demand", "searches", "reviews.quote_in_report"],
    every_run=True,  # the page states its own fingerprint
)
def write_report(lake: Lake, settings: Settings) -> Outcome:
    """Write the report, whose path is the outcome's key."""
    return Outcome(key=store_report(lake, settings))
