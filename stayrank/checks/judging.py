"""Judging all the sources' profiles. See `judge`."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from datetime import date, timedelta
from statistics import fmean

import pandas as pd

from stayrank.checks.agreement import (
    judge_clicks,
    judge_columns,
    judge_inverses,
    judge_price_levels,
    judge_price_responses,
)
from stayrank.checks.conversion import in_usual_currencies, log_worths
from stayrank.checks.days import DayJudge, judge_days
from stayrank.checks.findings import EVERY_CITY, PAST, READING, Finding
from stayrank.checks.measures import PRICE
from stayrank.checks.misfiled import with_misfiled
from stayrank.checks.pooling import in_each_city, pool_judge, pooled, with_shared_changes
from stayrank.checks.profiles import no_profile
from stayrank.checks.readings import Readings, is_covered
from stayrank.checks.rejected import rejects_judge
from stayrank.checks.revisions import judge_revisions
from stayrank.checks.runs import CLEARING_EVENTS, LASTING_DAYS
from stayrank.checks.screening import Span
from stayrank.checks.setting_aside import FOREVER, days_before
from stayrank.checks.sources import EVIDENCE, NOWHERE, SOURCES, UNDATED, CheckedSource
from stayrank.config.operations import CheckSettings
from stayrank.schemas.sources import EXCHANGE_RATES

DAYS_AHEAD = timedelta(days=28)  # rates for later nights thin out, each hotel's at its own date
RELAPSE_DAYS = 3  # after a fault's last day, within which a doubt of the same kind is that fault
LASTING_SPELLS = 3  # of doubt, each so soon after the last, that count as one which has lasted
STALE_DAYS = 7  # for which the last trusted rate of exchange may stand in


def may_fail(finding: Finding, as_of: date) -> bool:
    """Tell whether a finding is sure, and of rows that a run as of that day would read."""
    horizon = as_of + DAYS_AHEAD if SOURCES[finding.source].kind == "listing" else as_of
    return not finding.is_minor and finding.first_day < horizon


def city_to_hold(finding: Finding, night: date) -> str | None:
    """Name the city that a finding holds on a night. Any city may need a rate of exchange."""
    if not finding.lasts_until(night):
        return None
    if "city" in SOURCES[finding.source].table.names:
        return finding.city
    return EVERY_CITY if finding.days > STALE_DAYS else None


def _without_echoes(findings: list[Finding]) -> list[Finding]:
    """Leave out each finding that a likelier one of the same column and city covers."""
    kept: list[Finding] = []
    of_column: dict[tuple, list[Finding]] = {}
    for finding in findings:
        others = of_column.setdefault((finding.city, finding.column, finding.against), [])
        if not any(map(finding.lies_within, others)):
            kept.append(finding)
            others += [] if finding.is_minor else [finding]
    return kept


def _with_relapses(findings: list[Finding]) -> list[Finding]:
    """Count as sure each doubt that resumes a fault, or that keeps coming back until it has lasted.

    A small city's day may look sound by chance, which breaks its fault into spells.
    """
    ends = {(one.city, one.figure, one.last_day): one for one in findings}

    def resumed(finding: Finding) -> Finding | None:
        days = (finding.first_day - timedelta(days=n + 1) for n in range(RELAPSE_DAYS))
        return next(filter(None, (ends.get((finding.city, finding.figure, d)) for d in days)), None)

    def settled(doubt: Finding) -> Finding:
        spells = [doubt]
        while spell := resumed(spells[-1]):
            if not spell.is_minor:
                return doubt._replace(is_minor=False)
            spells.append(spell)
        after = fmean([one.after for one in spells], [one.days for one in spells])
        whole = spells[-1]._replace(
            last_day=doubt.last_day, after=after, is_open=doubt.is_open, is_minor=False
        )
        return whole if len(spells) >= LASTING_SPELLS and whole.days >= LASTING_DAYS else doubt

    return [settled(one) if one.is_minor else one for one in findings]


def _with_shared_faults_open(findings: list[Finding], profile: pd.DataFrame) -> list[Finding]:
    """Keep a fault open in a city with few events since, while most of its cities still show it."""
    newest = profile["day"].max().date() if len(profile) else FOREVER
    since = newest - timedelta(days=RELAPSE_DAYS)
    if not (recent := [one for one in findings if not one.is_minor and one.last_day >= since]):
        return findings
    last_days = profile[profile["day"] > str(since)]
    events = last_days.set_index(["city", last_days["day"].dt.date])["events"].to_dict()
    still = {(one.column, one.city) for one in recent if one.last_day >= newest}
    balance = Counter[str]()  # by column, the cities that still show it less those that do not
    for column, city in {(one.column, one.city) for one in recent}:
        balance[column] += 1 if (column, city) in still else -1

    def goes_on(one: Finding) -> bool:
        later = (one.last_day + timedelta(days=n + 1) for n in range(RELAPSE_DAYS))
        is_shared = balance[one.column] > 0 and (one.column, one.city) not in still
        return is_shared and sum(events.get((one.city, day), 0) for day in later) < CLEARING_EVENTS

    reopened = {*filter(goes_on, recent)}
    return [one._replace(is_open=True) if one in reopened else one for one in findings]


def _day_judges(
    sources: Mapping[str, Readings], settings: CheckSettings, accepted: Sequence[Finding]
) -> Iterator[DayJudge]:
    ends = [own.current["day"].max() for name, own in sources.items() if name in EVIDENCE]
    until = max((end.date() + DAYS_AHEAD for end in ends if pd.notna(end)), default=FOREVER)
    for name, own in sources.items():
        days = own.days()
        if name not in EVIDENCE:
            days = days[days["day"] <= pd.Timestamp(until)]
        changes = [change for change in accepted if change.source == name]
        if len(own.rejected):
            yield rejects_judge(SOURCES[name], own, settings, changes)
        if SOURCES[name].day and len(days):
            yield DayJudge(SOURCES[name], days, settings, changes, own.since, own.earlier)
        if name in EVIDENCE and len(pool := pooled(days, own.earlier)):
            yield pool_judge(SOURCES[name], pool, settings, changes, own.since)


def _with_revisions(
    source: CheckedSource, readings: Readings, of_days: list[Finding], settings: CheckSettings
) -> list[Finding]:
    """Add to the findings of a source's days those of the days that it has rewritten."""
    current, former, is_past = readings.current, readings.former, readings.has_rolled_off
    findings = _with_relapses([one for one in [*readings.earlier, *of_days] if one.city != NOWHERE])
    # A change that reaches a city's last trusted day is in its newer days too.
    former = former[~is_past & ~is_covered(former, [one for one in findings if not one.is_minor])]
    former = former[(former["rows"] > 0) & (former["city"] != NOWHERE)]
    for finding in judge_revisions(source, former, current, settings):
        is_later = (current["city"] == finding.city) & (current["day"] > str(finding.last_day))
        if (
            is_later.any()
            and finding.measure != "lost"
            and not readings.was_trusted[is_later].any()
        ):
            finding = finding._replace(last_day=current["day"][is_later].max().date())
        findings.append(finding)
    return _without_echoes(findings)


def judge(
    sources: Mapping[str, Readings],
    settings: CheckSettings,
    accepted: Sequence[Finding] = (),
    withdrawn: Collection[str] = (),
) -> list[Finding]:
    """Find what is wrong in the sources' profiles. Within a source, likelier causes come first.

    Args:
        withdrawn: Cities that no other city is compared with.
    """
    rates = no_profile()
    if (of_rates := sources.get(EXCHANGE_RATES.name)) and len(sources) > 1:
        found = judge({EXCHANGE_RATES.name: of_rates}, settings, accepted)
        rates = of_rates.current[~is_covered(of_rates.current, found)]
    worths = log_worths(rates)
    sources = {name: in_usual_currencies(own, worths) for name, own in sources.items()}
    accepted = with_shared_changes(accepted, sources)
    of_days = judge_days([*_day_judges(sources, settings, accepted)])
    findings, trusted = [], {}
    for source, readings in sources.items():
        own = in_each_city([one for one in of_days if one.source == source], readings, accepted)
        if source in EVIDENCE and len(readings.current):
            own = with_misfiled(SOURCES[source], readings, own, accepted)
        own = _with_revisions(SOURCES[source], readings, own, settings)
        own = _with_shared_faults_open(own, readings.current)
        findings += own
        gone = [Span(source, city, UNDATED, FOREVER) for city in [*withdrawn, NOWHERE]]
        trusted[source] = readings.current[~is_covered(readings.current, [*own, *gone])]

    repriced = [days_before(c) for c in accepted if (c.figure, c.against) == (PRICE, PAST)]
    disagreeing = judge_price_levels(
        {
            source: own[~is_covered(own, [span for span in repriced if span.source == source])]
            for source, own in trusted.items()
        }
    )
    disagreeing += judge_price_responses(trusted.get("searches", no_profile()))
    disagreeing += judge_inverses(trusted.get(EXCHANGE_RATES.name, no_profile()))
    told = {(change.source, change.city, change.column) for change in accepted}
    for source, own in trusted.items():
        outweighing = judge_columns(SOURCES[source], own)
        disagreeing += [one for one in outweighing if (source, one.city, one.column) not in told]
    if "searches" in sources and not any(one.column == "clicked" for one in findings):
        disagreeing += judge_clicks(sources["searches"].current)
    settled = {(c.source, c.city, c.figure) for c in accepted if c.against not in (PAST, READING)}
    # Where one source has just changed, the others' trusted days show nothing more.
    changed = {(one.city, one.figure) for one in findings if one.is_open and not one.is_minor}
    findings += [
        finding
        for finding in disagreeing
        if (finding.source, finding.city, finding.figure) not in settled
        and (finding.city, finding.figure) not in changed
    ]
    # A wrong rate of exchange moves other sources' prices, and so is the likelier cause.
    return sorted(findings, key=lambda one: one.source != EXCHANGE_RATES.name)
