"""Findings in the lake: which fail a run, which hold a city, and accepting them as real."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, date, datetime

import pandas as pd

from stayrank.checks.findings import (
    EVERY_CITY,
    PAST,
    READING,
    Finding,
    by_fault,
    describe,
    worst_first,
)
from stayrank.checks.judging import city_to_hold, may_fail
from stayrank.checks.readings import is_covered
from stayrank.checks.same_changes import still_in_force
from stayrank.checks.setting_aside import renames_all
from stayrank.checks.sources import NOWHERE
from stayrank.config.operations import CheckSettings
from stayrank.identity import name_key
from stayrank.lake import Lake
from stayrank.releases.drafts import ACCEPT, CityResult, Markets
from stayrank.releases.lateness import find_late_sources
from stayrank.releases.live import Release
from stayrank.releases.profiles import read_period, write_period
from stayrank.schemas import Table
from stayrank.schemas.checks import ACCEPTED_CHANGES, ALARMS, FINDINGS, PROFILE_SUMMARY, PROFILES
from stayrank.schemas.facts import AlarmFacts, ProfileFacts
from stayrank.schemas.releases import WITHDRAWALS
from stayrank.schemas.sources import REJECTS

LOCK = "findings"  # held by whoever writes profiles, findings or alarms


def _as_finding(row: dict) -> Finding:
    return Finding(*(row[name] for name in Finding._fields))


def read_findings(lake: Lake, table: Table = FINDINGS, *key: str) -> list[Finding]:
    """Read a table that has the columns of `findings`, with likelier causes first."""
    return [*map(_as_finding, lake.read_arrow(table, *key).to_pylist())]


def as_rows(findings: Iterable[Finding]) -> pd.DataFrame:
    """Make the rows of such a table."""
    return pd.DataFrame([*findings], columns=Finding._fields)


def _read_with(lake: Lake, table: Table, when: str) -> dict[Finding, date]:
    """Read a table's findings, each with the date or time in a further column."""
    return {_as_finding(row): row[when] for row in lake.read_arrow(table).to_pylist()}


def _read_alarms(lake: Lake) -> dict[Finding, date]:
    return _read_with(lake, ALARMS, "raised_on")


def _write_alarms(lake: Lake, alarms: dict[Finding, date], run: AlarmFacts) -> None:
    rows = pd.DataFrame([(*one, day) for one, day in alarms.items()], columns=ALARMS.names)
    lake.write(ALARMS, rows, facts=run)


def _whereabouts(lake: Lake, loss: Finding) -> Iterator[str]:
    """Say what became of a source's rows that reached no city."""
    if len(reasons := lake.read(REJECTS, loss.source)["reason"]):
        yield f"Reading it rejected {len(reasons):,} rows, mostly for: {reasons.mode()[0]}."
    for row in lake.read_arrow(PROFILE_SUMMARY).to_pylist():
        is_unknown = (row["source"], row["city"]) == (loss.source, NOWHERE)
        if is_unknown and row["last_day"] >= loss.first_day:
            yield f"About {row['rows']:,.0f} rows a day have a hotel_id that no other source knows."


def explain(lake: Lake, fault: Sequence[Finding]) -> str:
    """Say what to do about one group of `by_fault`, what it is, and what became of its rows."""
    first = fault[0]
    said = [f"{ACCEPT}: {describe(first, len(fault) - 1)}"]
    is_of_count = first.measure in ("age", "lost", "events", "rejected")
    has_no_rows = first.column == "rows" and is_of_count and first.after == 0
    if first.measure == "left":
        said.append("The city has probably been renamed.")
    elif first.measure != "age" and not has_no_rows:
        said.append("Those rows are set aside.")
    if first.against == PAST and renames_all(first):
        said.append("Accepting leaves out the days before, unless you give them the new ids too.")
    if is_of_count or first.measure == "gone":
        said += _whereabouts(lake, first)
    return " ".join(said)


@dataclass(frozen=True)
class Alarm:
    """The findings that fail a run, `worst_first`. A nightly run has its date as `night`.

    Attributes:
        converting: By pair of currencies, the cities that need its rate, where that is known.
    """

    findings: Sequence[Finding] = ()
    night: date = date.max
    converting: Mapping[str, Sequence[str]] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return bool(self.findings)

    def withhold(
        self, release: Release, markets: Markets, others: Sequence[str] = ()
    ) -> list[CityResult]:
        """Hold the cities that have an open finding, so that their live models stay.

        One that has never been released is ranked from its trusted days, if its past has any.

        Args:
            markets: The weeks to rank of each city.
            others: Those of any further city, if the run is to rank such.
        """
        reasons: dict[str, Finding] = {}
        for finding in self.findings:
            if (city := city_to_hold(finding, self.night)) is not None:
                for held in self.converting.get(finding.city, [city]):
                    reasons.setdefault(name_key(held), finding)
        of_cities = [one for key, one in reasons.items() if key and key == name_key(one.city)]
        named = {release.names.find(one.city) or one.city for one in of_cities}
        results = []
        for city in sorted({*markets, *release.cities, *named} if others else markets):
            found = reasons.get(name_key(city)) or reasons.get(EVERY_CITY)
            if found and (found.against != PAST or release.record.newest_passing(city)):
                why, weeks = describe(found), markets.get(city, [*others])
                results.append(CityResult(city, weeks, "held", f"{ACCEPT}: {why}", why))
        return results

    def stops_all(self, release: Release, markets: Markets, held: Sequence[CityResult]) -> bool:
        """Tell whether no ranked city is left, so that a fit would rest on the thin ones alone."""
        if not self or any(finding.city == EVERY_CITY for finding in self.findings):
            return bool(self)
        ranked = {*markets, *(version.city for version in release.current() if version.is_ranked)}
        return bool(ranked) and ranked <= {result.city for result in held}


def raise_alarm(
    lake: Lake,
    as_of: date,
    settings: CheckSettings,
    converting: Mapping[str, Sequence[str]],
    *,
    is_nightly: bool,
) -> Alarm:
    """Choose the findings that fail a run: those that are open, and those not yet told of.

    Args:
        converting: As in an `Alarm`. A rate that no city needs fails nothing.
    """
    accepted = {(c.source, c.measure, c.first_day) for c in read_findings(lake, ACCEPTED_CHANGES)}
    gone = {*map(name_key, lake.read_arrow(WITHDRAWALS)["city"].to_pylist())}
    gone |= {name_key(pair) for pair, cities in converting.items() if not cities}
    told, night = _read_alarms(lake), as_of if is_nightly else date.max
    told_of: dict[tuple[str, str], list[Finding]] = {}
    for finding in told:
        told_of.setdefault((finding.source, finding.city), []).append(finding)

    def is_due(finding: Finding) -> bool:
        if not may_fail(finding, as_of) or name_key(finding.city) in gone:
            return False
        earlier = told_of.get((finding.source, finding.city), ())
        return finding.lasts_until(night) or not any(map(finding.overlaps, earlier))

    found = read_findings(lake)
    due = [*filter(is_due, found)]
    late = find_late_sources(lake, as_of, settings.max_input_age_days, is_nightly=is_nightly)
    due += [one for one in late if (one.source, one.measure, one.first_day) not in accepted]

    # A finding that has ended is remembered while it stands, so that it fails no second run.
    alarms = dict.fromkeys(due, as_of)
    for finding in [one for one in found if one not in alarms]:
        earlier = [*filter(finding.overlaps, told_of.get((finding.source, finding.city), ()))]
        if earlier:
            alarms[finding] = max(told[one] for one in earlier)
    if alarms or told:
        _write_alarms(lake, alarms, AlarmFacts(as_of=as_of, is_nightly=is_nightly))
    return Alarm(worst_first(due), night, converting)


def last_alarm(lake: Lake) -> AlarmFacts | None:
    """Tell of the last run, if findings have ever failed one."""
    footer = lake.footer(ALARMS)
    return footer.read(AlarmFacts) if footer else None


def raised_last(lake: Lake) -> list[Finding]:
    """Give the findings that failed the last run."""
    run = last_alarm(lake)
    return [one for one, day in _read_alarms(lake).items() if run and day == run.as_of]


def listed(lake: Lake) -> list[list[Finding]]:
    """Give all that stands in the lake, `by_fault`, for an operator to see."""
    return by_fault([*dict.fromkeys([*read_findings(lake), *raised_last(lake)])])


def add_accepted(lake: Lake, changes: Sequence[Finding]) -> None:
    """Record changes as accepted now. Call it while holding the `LOCK`."""
    times = _read_with(lake, ACCEPTED_CHANGES, "accepted_at")
    rewritten = [one for one in changes if one.against == READING]
    accepted = {one: times[one] for one in still_in_force([*times], rewritten)}
    accepted |= dict.fromkeys(changes, datetime.now(UTC))
    lake.write(ACCEPTED_CHANGES, as_rows(accepted).assign(accepted_at=[*accepted.values()]))


def _settle(lake: Lake, accepted: set[Finding]) -> None:
    """Trust the accepted days as they are now, whatever they were before."""
    for footer in lake.footers(PROFILES):
        source, period = footer.key
        if not (own := [change for change in accepted if change.source == source]):
            continue
        cells = read_period(lake, source, period)
        if (is_gone := cells["is_former"] & is_covered(cells, own)).any():
            write_period(lake, source, period, cells[~is_gone], footer.read(ProfileFacts))
    # Findings that are stored without their rules' fingerprint have every day judged again.
    for footer in lake.footers(FINDINGS):
        found = read_findings(lake, FINDINGS, *footer.key)
        if len(left := [one for one in found if one not in accepted]) < len(found):
            lake.write(FINDINGS, as_rows(left), *footer.key)
    if run := last_alarm(lake):
        alarms = {one: day for one, day in _read_alarms(lake).items() if one not in accepted}
        _write_alarms(lake, alarms, run)


def accept_findings(lake: Lake, city: str | None = None, day: date | None = None) -> list[Finding]:
    """Accept what failed the last run, in a city or in all, or else all that covers a day."""
    with lake.store.lock(LOCK):
        chosen = raised_last(lake)
        if day:
            chosen = [one for one in read_findings(lake) if one.first_day <= day <= one.last_day]
        if city:
            chosen = [one for one in chosen if name_key(one.city) == name_key(city)]
        if chosen:
            add_accepted(lake, chosen)
            _settle(lake, {*chosen})
    return chosen
