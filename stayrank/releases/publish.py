"""Write, check, then publish."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime
from itertools import takewhile

import numpy as np
import pandas as pd

from stayrank.config.operations import CheckSettings
from stayrank.lake import Lake
from stayrank.model.claims import Claims
from stayrank.outcome import Outcome
from stayrank.releases.checks import (
    LAST_DAYS,
    NEAR_DAYS,
    Check,
    Precedent,
    check_ranking,
    events_needed,
    verdict,
)
from stayrank.releases.evidence import Evidence
from stayrank.releases.published import former_ranks, previous_version
from stayrank.releases.versions import Ledger, Version, city_lock, settle
from stayrank.schemas.facts import CheckFacts
from stayrank.schemas.rankings import RANKINGS
from stayrank.schemas.releases import CHECKS, FAILURES, RANKING_HISTORY, WITHDRAWALS

WRITES, KEEPS = [RANKING_HISTORY, CHECKS, RANKINGS], [FAILURES, WITHDRAWALS]  # of its stage
TOO_THIN = "too thin"  # the key of the outcome of a city that is left out
TOP_COLUMNS = ["rank", "hotel_id", "name", "stars", "price", "currency", "utility", "value"]


@dataclass(frozen=True)
class Candidate:
    """A market's new ranking, and the fingerprint of what made it.

    Attributes:
        unavailable: The hotels left out as sold out, whose absence no check holds against it.
    """

    ranking: pd.DataFrame
    fingerprint: str
    unavailable: Collection[str] = ()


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

    def _precedent(self, week: str, candidate: Candidate, is_live: bool) -> Precedent | None:
        """Find the last good ranking of the week, else of the city, else any later one."""
        unavailable = {*candidate.unavailable}
        for market, until in [([week], self.as_of), ([], self.as_of), ([], date.max)]:
            if not (last := self.ledger.newest_passing(self.city, *market, until=until)):
                continue
            rows = self.lake.read_arrow(RANKING_HISTORY, *last.key, columns=["hotel_id", "price"])
            offers = zip(rows["hotel_id"].to_pylist(), rows["price"].to_pylist(), strict=True)
            days = (self.as_of - last.as_of).days
            is_remote = days < 0 or (days > NEAR_DAYS and not is_live)
            if prices := {id: price for id, price in offers if id not in unavailable}:
                return Precedent(last, prices, is_remote)
        return None

    def _check(
        self, weeks: Mapping[str, Candidate], evidence: Evidence, rules: CheckSettings, live: bool
    ) -> dict[str, list[Check]]:
        """Check each week. They share their input, so a fault that shows in one holds them all."""
        checked = {}
        for week, candidate in weeks.items():
            last = self._precedent(week, candidate, live)
            checked[week] = check_ranking(candidate.ranking, evidence, self.as_of, last, rules)
        if held := [week for week, checks in checked.items() if _failures(checks)]:
            for week in checked.keys() - held:
                checked[week].append(verdict("other weeks", False, f"{held[0]} is held"))
        return checked

    def _store(
        self, week: str, candidate: Candidate, checks: list[Check], evidence: Evidence, live: bool
    ) -> None:
        ranking, made = candidate.ranking, candidate.fingerprint
        name, last = f"{self.as_of}-{made[:8]}", self.ledger.newest_passing(self.city, week)
        if last and last.name == name:  # it is the published one, perhaps by an operator's word
            checks[:] = [replace(check, passed=True) for check in checks]
        version = Version(
            city=self.city,
            week=week,
            name=name,
            fingerprint=made,
            verdict="held" if _failures(checks) else "passed",
            as_of=self.as_of,
            computed_at=datetime.now(UTC).isoformat(),
            bookings=len(evidence),
            hotels=len(ranking),
            model_id=ranking["model_id"].iloc[0],
            sources=self.sources,
            is_live=live,
            event=evidence.event,
            last_days=tuple(evidence.daily.items())[-LAST_DAYS:],
        )
        self.lake.write(RANKING_HISTORY, ranking, *version.key, fingerprint=made)
        night = {"as_of": np.datetime64(self.as_of, "us")}
        rows = pd.DataFrame([vars(check) | night for check in checks])
        write_checks(self.lake, version, rows)
        self.lake.delete(FAILURES, self.city, week)

    def _summary(self, ranking: pd.DataFrame, week: str) -> dict[str, pd.DataFrame]:
        top = {name: ranking[name].array[:10] for name in TOP_COLUMNS}
        tables = {f"{Claims.of(ranking).title}, {week}": top}
        if before := previous_version(self.ledger, self.city, week, self.as_of):
            was = former_ranks(self.lake, before, ranking["hotel_id"])
            now = ranking["rank"].to_numpy()
            moved = np.nan_to_num(abs(was - now)) * ((now <= 20) | (was <= 20))
            rows = np.argsort(-moved, kind="stable")[: min(np.count_nonzero(moved), 5)]
            title = f"Movers, {week}, against the {before.week} ranking as of {before.as_of}"
            tables[title] = {name: ranking[name].array[rows] for name in TOP_COLUMNS[:3]}
            was = was[rows].astype(int)
            tables[title] |= {"was": was, "climbed": was - now[rows]}
        return {
            title: pd.DataFrame(known)
            for title, columns in tables.items()
            if (known := {name: some for name, some in columns.items() if pd.notna(some).any()})
        }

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
            candidates: By week. An empty ranking is of a week in which every hotel is closed.
            is_live: From a nightly run, not a backfill.
        """
        lake, city = self.lake, self.city
        ranked = {week: c for week, c in candidates.items() if len(c.ranking)}
        needed = max((events_needed(c.ranking, settings) for c in ranked.values()), default=0)
        needed = evidence.needed or needed
        with city_lock(lake, city):
            self.ledger = Ledger(lake, city)
            checked = self._check(ranked, evidence, settings, is_live)
            failed = {check.check for checks in checked.values() for check in _failures(checks)}
            if len(evidence) < needed and "input size" not in failed:  # else it has just lost them
                for week in candidates:
                    lake.delete(FAILURES, city, week)
                note = f"{city} has {len(evidence):,} {evidence.events} and needs {needed:,}."
                return Outcome(status="skipped", rows_in=len(evidence), notes=[note], key=TOO_THIN)
            for week, checks in checked.items():
                self._store(week, ranked[week], checks, evidence, is_live)
            for week in (closed := [week for week in candidates if week not in ranked]):
                lake.delete(RANKINGS, city, week)
            self.ledger = settle(lake, city, checked)
        outcome = self._outcome(ranked, checked)
        notes = [*outcome.notes, *(f"No hotel of {city} is open in {week}." for week in closed)]
        return replace(outcome, rows_in=len(evidence), notes=notes)

    def _outcome(self, ranked: Mapping[str, Candidate], checked: dict[str, list[Check]]) -> Outcome:
        notes, reasons = [], dict[str, str]()
        tables: dict[str, pd.DataFrame] = {}
        for week, checks in checked.items():
            live = self.ledger.newest_passing(self.city, week)
            if failed := _failures(checks):
                reasons = {c.check: c.detail for c in failed if c.check != "other weeks"} | reasons
            elif live and live.as_of > self.as_of:
                notes.append(
                    f"{week} keeps its newer ranking of {live.as_of}. This one is in "
                    f"ranking_history, and `stayrank rollback CITY --week {week} --to "
                    f"{self.as_of}` would publish it."
                )
            tables = tables or self._summary(ranked[week].ranking, week)
            tables[f"Checks, {week}"] = pd.DataFrame(map(vars, checks))
        if held := [week for week, checks in checked.items() if _failures(checks)]:
            remedy = "Fix the input and run again, or overrule with `stayrank accept`"
            why = " ".join(reasons.values())
            notes.insert(0, f"{remedy}: {self.city} is held for {', '.join(held)}. {why}")
        rows = sum(len(candidate.ranking) for candidate in ranked.values())
        return Outcome(status="held" if held else "done", rows_out=rows, notes=notes, tables=tables)


def _failures(checks: list[Check]) -> list[Check]:
    return [check for check in checks if not check.passed]


def write_checks(lake: Lake, version: Version, checks: pd.DataFrame) -> None:
    """Store a version's checks, with its verdict in their footer."""
    facts = CheckFacts(**vars(version))
    lake.write(CHECKS, checks, *version.key, fingerprint=version.fingerprint, facts=facts)


def record_failure(lake: Lake, city: str, week: str, as_of: date, failure: Outcome) -> None:
    """Note that a market's last attempt gave no ranking."""
    row = {"as_of": as_of, "reason": failure.notes[0], "summary": failure.summary}
    lake.write(FAILURES, pd.DataFrame([row]), city, week)
