"""The reviews branch."""

from datetime import date

from stayrank.flows.running import Run, Step


def submit_reviews(run: Run, sources: list[Step], as_of: date) -> list[Step]:
    return []
