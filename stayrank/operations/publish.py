"""Write, check, then publish."""

from dataclasses import dataclass
from datetime import UTC, date, datetime

import pandas as pd

from stayrank.config.operations import CheckSettings
from stayrank.lake import Lake
from stayrank.operations.checks import Check, Precedent, check_ranking
from stayrank.operations.versions import Version, market_lock, newest_passing, settle, versions
from stayrank.schemas.publishing import CHECKS, FAILURES, RANKING_HISTORY


@dataclass(frozen=True)
class Candidate:
    """A market's new ranking.

    Attributes:
        booked_on: When each of its city's known bookings was made.
        is_live: From a nightly run, so comparable with the last run's other weeks too.
    """

    city: str
    week: str
    as_of: date
    fingerprint: str
    sources: str
    ranking: pd.DataFrame
    booked_on: pd.Series
    is_live: bool = True


def is_done(lake: Lake, city: str, week: str, as_of: date, **made_from: str) -> bool:
    """Whether a ranking with these `Version` attributes exists, and is not waiting on a check."""
    with market_lock(lake, city, week):
        settle(lake, city, week)
        same_night = [version for version in versions(lake, city, week) if version.as_of == as_of]
        standing = [version for version in same_night if version.verdict != "rolled back"][-1:]
        refused = [version for version in same_night if version.verdict == "rolled back"]
        done = any(
            made_from.items() <= vars(v).items() and v.verdict != "held" for v in standing + refused
        )
        if done:
            lake.delete(FAILURES, city, week)
        return done


def _precedent(lake: Lake, candidate: Candidate) -> Precedent | None:
    scopes = [(candidate.city, candidate.week), (candidate.city,)]
    for scope in scopes if candidate.is_live else scopes[:1]:
        last = newest_passing([v for v in versions(lake, *scope) if v.as_of <= candidate.as_of])
        if last and len(ranking := lake.read(RANKING_HISTORY, *last.key)):
            return Precedent(ranking, last.as_of, last.bookings)
    return None


def submit(
    lake: Lake, candidate: Candidate, settings: CheckSettings
) -> tuple[list[Check], Version | None]:
    """Store and check a ranking. Returns its checks, and the version that is now published."""
    city, week, as_of, ranking = candidate.city, candidate.week, candidate.as_of, candidate.ranking
    with market_lock(lake, city, week):
        precedent = _precedent(lake, candidate)
        checks = check_ranking(ranking, candidate.booked_on, as_of, precedent, settings)
        version = Version(
            city,
            week,
            name=f"{as_of}-{candidate.fingerprint[:8]}",
            fingerprint=candidate.fingerprint,
            verdict="passed" if all(check.passed for check in checks) else "held",
            as_of=as_of,
            computed_at=datetime.now(UTC).isoformat(),
            bookings=len(candidate.booked_on),
            hotels=len(ranking),
            model_id=ranking["model_id"].iloc[0],
            sources=candidate.sources,
        )
        made, facts = version.fingerprint, {"as_of": str(as_of)}
        lake.write(RANKING_HISTORY, ranking, *version.key, fingerprint=made, facts=facts)
        write_checks(lake, version, pd.DataFrame(checks))
        lake.delete(FAILURES, city, week)
        return checks, settle(lake, city, week)


def write_checks(lake: Lake, version: Version, checks: pd.DataFrame) -> None:
    rows = checks.assign(as_of=version.as_of)
    lake.write(CHECKS, rows, *version.key, fingerprint=version.fingerprint, facts=version.facts)


def record_failure(lake: Lake, city: str, week: str, as_of: date, reason: str) -> None:
    lake.write(FAILURES, pd.DataFrame({"as_of": [as_of], "reason": reason}), city, week)
