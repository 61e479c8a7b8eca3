"""The patterns branch."""

from stayrank.flows.running import Run, Step


def submit_patterns(run: Run) -> list[Step]:
    return []
