"""Writing the report."""

from collections.abc import Sequence

from stayrank.config import Settings
from stayrank.outcome import Outcome
from stayrank.report.contents import STAGE
from stayrank.report.stored import store_report
from stayrank.tasks.stage import stage


@stage(STAGE)
def write_report(settings: Settings, outcomes: Sequence[Outcome] = ()) -> Outcome:
    """The outcome's key is the report's path. `outcomes` are those of the run's other stages."""
    return store_report(settings, outcomes)
