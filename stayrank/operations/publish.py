"""Write, check, then publish."""

from dataclasses import dataclass
from datetime import date
from typing import Any

import pandas as pd

from stayrank.config.operations import CheckSettings
from stayrank.lake import Lake
from stayrank.operations.checks import Check, Precedent, check_ranking
from stayrank.schemas.publishing import CHECKS, RANKING_HISTORY
from stayrank.schemas.rankings import RANKINGS


@dataclass(frozen=True)
class Candidate:
    """A market's new ranking, and the dates on which its city's known bookings were made."""

    city: str
    week: str
    as_of: date
    fingerprint: str
    ranking: pd.DataFrame
    booked_on: pd.Series


def version_of(as_of: date, fingerprint: str) -> str:
    return f"{as_of}-{fingerprint[:8]}"


def _precedent(lake: Lake, candidate: Candidate) -> Precedent | None:
    footer = lake.footer(RANKINGS, candidate.city, candidate.week)
    if footer is None or (as_of := date.fromisoformat(footer.facts["as_of"])) > candidate.as_of:
        return None
    return Precedent(lake.read(RANKINGS, *footer.key), as_of, footer.facts["bookings"])


def submit(lake: Lake, candidate: Candidate, settings: CheckSettings) -> list[Check]:
    """Store a ranking, and publish it if it passes its checks and no newer one is live."""
    city, week, as_of = candidate.city, candidate.week, candidate.as_of
    version = version_of(as_of, candidate.fingerprint)
    facts = {"as_of": str(as_of), "version": version, "bookings": len(candidate.booked_on)}
    stamp: dict[str, Any] = {"fingerprint": candidate.fingerprint, "facts": facts}
    with lake.store.lock(f"{city} {week}"):
        precedent = _precedent(lake, candidate)
        checks = check_ranking(candidate.ranking, candidate.booked_on, as_of, precedent, settings)
        lake.write(RANKING_HISTORY, candidate.ranking, city, week, version, **stamp)
        lake.write(CHECKS, pd.DataFrame(checks).assign(as_of=as_of), city, week, version, **stamp)
        live = lake.footer(RANKINGS, city, week)
        if all(c.passed for c in checks) and not (live and live.facts["as_of"] > str(as_of)):
            lake.write(RANKINGS, candidate.ranking, city, week, **stamp)
    return checks
