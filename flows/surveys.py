"""The surveys branch."""

from stayrank.flows.running import Run, Step


def submit_surveys(run: Run) -> list[Step]:
    return []
