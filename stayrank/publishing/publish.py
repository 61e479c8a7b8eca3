"""Write, check, then publish."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime
from itertools import takewhile

import pandas as pd

from stayrank.config.operations import CheckSettings
from stayrank.lake import Lake
from stayrank.outcome import Outcome
from stayrank.publishing.checks import Check, Evidence, Precedent, check_ranking
from stayrank.publishing.published import former_ranks, previous_version
from stayrank.publishing.versions import Ledger, Version, city_lock, settle
from stayrank.schemas.facts import CheckFacts
from stayrank.schemas.publishing import CHECKS, FAILURES, RANKING_HISTORY
from stayrank.schemas.rankings import RANKINGS

WRITES, KEEPS = [RANKING_HISTORY, CHECKS, RANKINGS], [FAILURES]  # of a stage that publishes
TOP_COLUMNS = ["rank", "hotel_id", "name", "stars", "price", "utility", "value"]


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

    def _summary(self, ranking: pd.DataFrame, week: str) -> dict[str, pd.DataFrame]:
        tables = {f"Top hotels, {week}": ranking[TOP_COLUMNS].head(10)}
        if before := previous_version(self.ledger, self.city, week, self.as_of):
            was = former_ranks(self.lake, before, ranking["hotel_id"])
            moves = ranking[TOP_COLUMNS[:3]].assign(was=was, climbed=was - ranking["rank"])
            moves = moves[(moves["climbed"] != 0) & ((moves["rank"] <= 20) | (was <= 20))]
            moves = moves.sort_values("climbed", key=abs, ascending=False)
            tables[f"Movers, {week}"] = moves.head(5)
        return {title: t.dropna(axis="columns", how="all") for title, t in tables.items() if len(t)}

    def publish(
        self,
        candidates: Mapping[str, Candidate],
        evidence: Evidence,
        settings: CheckSettings,
        *,
        is_live: bool,
    ) -> Outcome:
        """Store and check each week's ranking, publish those that pass, and say what happened.

        Args:
            is_live: From a nightly run, so comparable with the last run's other weeks too.
        """
        city, as_of, checked, notes = self.city, self.as_of, {}, []
        with city_lock(self.lake, city):
            self.ledger = Ledger(self.lake, city)
            for week, candidate in candidates.items():
                if candidate.ranking.empty:
                    self.lake.delete(RANKINGS, city, week)
                    notes.append(f"No hotel of {city} is open in {week}.")
                    continue
                last = self._precedent(week, is_live)
                checks = check_ranking(candidate.ranking, evidence.dates, as_of, last, settings)
                self._store(week, candidate, checks, len(evidence.dates))
                checked[week] = checks
            self.ledger = settle(self.lake, city, checked)
        held: dict[str, list[str]] = {}
        tables: dict[str, pd.DataFrame] = {}
        for week, checks in checked.items():
            if failed := [check.detail for check in checks if not check.passed]:
                held.setdefault(" ".join(failed), []).append(week)
            elif (live := self.ledger.newest_passing(city, week)) and live.as_of > as_of:
                notes.append(
                    f"{week} keeps its newer ranking of {live.as_of}. This one is in "
                    f"ranking_history, and `stayrank rollback --to {as_of}` would publish it."
                )
            tables = tables or self._summary(candidates[week].ranking, week)
            tables[f"Checks, {week}"] = pd.DataFrame(checks)
        holds = [
            f"Fix the input and run again, or overrule with `stayrank accept`: {city} is held for "
            f"{', '.join(those)}. {why}"
            for why, those in held.items()
        ]
        rows = sum(len(candidate.ranking) for candidate in candidates.values())
        outcome = Outcome(rows_in=len(evidence.dates), rows_out=rows, tables=tables)
        return replace(outcome, status="held" if holds else "done", notes=[*holds, *notes])


def write_checks(lake: Lake, version: Version, checks: pd.DataFrame) -> None:
    """Store a version's checks, with its verdict in their footer."""
    facts = CheckFacts(**vars(version))
    lake.write(CHECKS, checks, *version.key, fingerprint=version.fingerprint, facts=facts)


def record_failure(lake: Lake, city: str, week: str, as_of: date, failure: Outcome) -> None:
    """Note that a market's last attempt gave no ranking."""
    row = {"as_of": as_of, "reason": failure.notes[0], "summary": failure.summary}
    lake.write(FAILURES, pd.DataFrame([row]), city, week)
