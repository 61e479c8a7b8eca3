"""Write, check, then publish."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import UTC, date, datetime
from itertools import takewhile

import pandas as pd

from stayrank.config.operations import CheckSettings
from stayrank.lake import Lake
from stayrank.outcome import Outcome
from stayrank.publishing.checks import Check, Precedent, check_ranking
from stayrank.publishing.versions import Ledger, Version, city_lock, settle
from stayrank.schemas.facts import CheckFacts
from stayrank.schemas.publishing import CHECKS, FAILURES, RANKING_HISTORY


@dataclass(frozen=True)
class Candidate:
    """A market's new ranking, and the fingerprint of what made it."""

    ranking: pd.DataFrame
    fingerprint: str


class Publisher:
    """Publishes one city's rankings of one night. It first finishes what a killed writer left.

    Attributes:
        ledger: The city's versions, as this publisher last left them.
        sources: See `Version`.
    """

    def __init__(
        self, lake: Lake, city: str, weeks: Collection[str], as_of: date, sources: str
    ) -> None:
        self.lake, self.city, self.as_of, self.sources = lake, city, as_of, sources
        with city_lock(lake, city):
            self.ledger = settle(lake, city, weeks)

    def is_done(self, week: str, **made_from: str) -> bool:
        """Whether the night has a ranking with these `Version` attributes, and it is not held."""
        so_far = self.ledger.newest_first(self.city, week, until=self.as_of)
        tonight = list(takewhile(lambda version: version.as_of == self.as_of, so_far))
        standing = [version for version in tonight if version.verdict != "rolled back"][:1]
        refused = [version for version in tonight if version.verdict == "rolled back"]
        done = any(
            made_from.items() <= vars(v).items() and v.verdict != "held" for v in standing + refused
        )
        if done:
            self.lake.delete(FAILURES, self.city, week)
        return done

    def _precedent(self, week: str, is_live: bool) -> Precedent | None:
        markets = [(self.city, week), (self.city,)]
        for market in markets if is_live else markets[:1]:
            if last := self.ledger.newest_passing(*market, until=self.as_of):
                ids = self.lake.read(RANKING_HISTORY, *last.key, columns=["hotel_id"])["hotel_id"]
                if len(ids):
                    return Precedent(ids.tolist(), last.week, last.as_of, last.bookings)
        return None

    def _store(self, week: str, candidate: Candidate, checks: list[Check], bookings: int) -> None:
        ranking, made = candidate.ranking, candidate.fingerprint
        version = Version(
            city=self.city,
            week=week,
            name=f"{self.as_of}-{made[:8]}",
            fingerprint=made,
            verdict="passed" if all(check.passed for check in checks) else "held",
            as_of=self.as_of,
            computed_at=datetime.now(UTC).isoformat(),
            bookings=bookings,
            hotels=len(ranking),
            model_id=ranking["model_id"].iloc[0],
            sources=self.sources,
        )
        self.lake.write(RANKING_HISTORY, ranking, *version.key, fingerprint=made)
        rows = pd.DataFrame([vars(check) | {"as_of": self.as_of} for check in checks])
        write_checks(self.lake, version, rows)
        self.lake.delete(FAILURES, self.city, week)

    def submit(
        self,
        candidates: Mapping[str, Candidate],
        booked_on: pd.Series,
        settings: CheckSettings,
        *,
        is_live: bool = True,
    ) -> dict[str, list[Check]]:
        """Store and check each week's ranking, and publish those that pass.

        Args:
            booked_on: When each of the city's known bookings was made.
            is_live: From a nightly run, so comparable with the last run's other weeks too.
        """
        checks = {}
        with city_lock(self.lake, self.city):
            self.ledger = Ledger(self.lake, self.city)
            for week, candidate in candidates.items():
                precedent = self._precedent(week, is_live)
                checks[week] = check_ranking(
                    candidate.ranking, booked_on, self.as_of, precedent, settings
                )
                self._store(week, candidate, checks[week], len(booked_on))
            self.ledger = settle(self.lake, self.city, candidates)
        return checks


def write_checks(lake: Lake, version: Version, checks: pd.DataFrame) -> None:
    """Store a version's checks, with its verdict in their footer."""
    facts = CheckFacts(**vars(version))
    lake.write(CHECKS, checks, *version.key, fingerprint=version.fingerprint, facts=facts)


def record_failure(lake: Lake, city: str, week: str, as_of: date, failure: Outcome) -> None:
    """Note that a market's last attempt gave no ranking."""
    row = {"as_of": as_of, "reason": failure.notes[0], "summary": failure.summary}
    lake.write(FAILURES, pd.DataFrame([row]), city, week)
