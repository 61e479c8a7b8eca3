"""Checking the evidence before any fit, and the new model before any release."""

from collections.abc import Sequence
from datetime import date

import pandas as pd

from stayrank.checks.findings import Finding, by_fault, cities_text, describe, what_changed
from stayrank.checks.profiles import PROFILE_VERSION
from stayrank.checks.rejected import with_rejects
from stayrank.checks.same_changes import judge_with_same_changes
from stayrank.checks.screening import Screen, Span, homes_in
from stayrank.checks.setting_aside import spans_to_set_aside, with_other_past
from stayrank.checks.sources import EVIDENCE, FEATURES, TRADE, UNDATED, CheckedSource, currencies_of
from stayrank.checks.summary import summarise
from stayrank.config import Settings
from stayrank.errors import InputError
from stayrank.identity import name_key
from stayrank.lake import Lake, code_digest, fingerprint
from stayrank.markets.history import source_tables
from stayrank.outcome import Outcome
from stayrank.releases import findings as stored
from stayrank.releases.live import RELEASE_TABLES, open_release
from stayrank.releases.profiles import StoredProfile, daily_events
from stayrank.releases.trial import try_against_live
from stayrank.schemas import Table
from stayrank.schemas.checks import (
    ACCEPTED_CHANGES,
    ALARMS,
    FEATURES_SET_ASIDE,
    FINDINGS,
    HOTEL_CITIES,
    PROFILE_SUMMARY,
    PROFILES,
    SET_ASIDE,
    SOURCE_AGES,
)
from stayrank.schemas.releases import WITHDRAWALS
from stayrank.schemas.searches import SEARCH_DAYS, SEARCH_HOTELS, SEARCHES
from stayrank.schemas.sources import EXCHANGE_RATES, REJECTS
from stayrank.tasks.history import shared_sources
from stayrank.tasks.stage import Stage, stage
from stayrank.tasks.stage_data import Part, setting_at

MAX_LISTED = 5
_HOW_READ = {
    *("columns", "attributes", "currency", "date_order", "decimal", "time_zone"),
    *("best_rating", "worst_rating", "by"),
}


def _recipe(source: CheckedSource, settings: Settings) -> str:
    """Fingerprint how a source is read. Where it is read from is no part of that."""
    how = []
    for path in source.read_with:
        value = setting_at(settings, path)
        is_source = value and path.startswith("sources.")
        how.append(value.model_dump(include=_HOW_READ) if is_source else value)
    return fingerprint(PROFILE_VERSION, how)


def _withdrawn(lake: Lake, homes: pd.Series) -> list[str]:
    """List the withdrawn cities, unless that is all of them and no other is left to spoil."""
    cities = lake.read_arrow(WITHDRAWALS)["city"].to_pylist()
    return cities if {*map(name_key, homes.unique())} - {*map(name_key, cities)} else []


def _notes(
    summary: pd.DataFrame, found: list[Finding], spans: list[Span], followers: list[Finding]
) -> list[str]:
    notes = [
        f"In {first.source}, the accepted change of {what_changed(first)} is taken as real in "
        f"{cities_text(first, len(others))} too."
        for first, *others in by_fault(followers)
    ]
    if len(quiet := summary["city"][summary["is_quiet"]].unique()):
        examples = "; ".join(quiet[:MAX_LISTED])
        notes.append(f"Cities that have gone quiet: {len(quiet):,}, such as {examples}.")
    if minor := [finding for finding in found if finding.is_minor]:
        last = by_fault(minor)[-1]
        notes.append(
            f"Doubtful spells, only set aside: {len(minor):,}. {describe(last[0], len(last) - 1)}"
        )
    for span in [span for span in spans if span.factor][:MAX_LISTED]:
        notes.append(
            f"Prices in {span.source} for {span.city} up to {span.last_day} are taken times "
            f"{span.factor:.3g}, the size of the change that was accepted."
        )
    return notes


def _checking_stage(name: str, sources: Sequence[CheckedSource], set_aside: Table) -> Stage:
    """Declare the stage that checks some sources. Only the first learns where hotels are."""
    tables, places_hotels = [source.table for source in sources], sources is TRADE

    @stage(
        f"check {name}",
        reads=[
            *tables,
            *(Part(REJECTS, source.name) for source in sources),
            ACCEPTED_CHANGES,
            WITHDRAWALS,
            *([] if places_hotels else [HOTEL_CITIES]),
        ],
        writes=[
            set_aside,
            Part(FINDINGS, name),
            Part(PROFILE_SUMMARY, name),
            *(Part(PROFILES, table.name) for table in tables),
            *([HOTEL_CITIES] if places_hotels else []),
        ],
        keeps=[ACCEPTED_CHANGES],
        settings=["checks", *(path for source in sources for path in source.read_with)],
        needs_any=[] if places_hotels else tables,
        repeats_notes=True,
        lock=stored.LOCK,
        spreads=True,
    )
    def check_sources(lake: Lake, settings: Settings) -> Outcome:
        """Profile what has changed in the sources, judge it, and set aside the days that fail."""
        accepted, checks = stored.read_findings(lake, ACCEPTED_CHANGES), settings.checks
        last = stored.read_findings(lake)
        rules = fingerprint(code_digest("stayrank.checks.judging"), checks)
        newest = max(daily_events(lake, *EVIDENCE), default=UNDATED)
        if not lake.is_fresh(rules, [FINDINGS], name):
            newest = UNDATED  # so every day is judged again

        homes, readings = homes_in(lake.read(HOTEL_CITIES)), {}
        profiles = {s.name: StoredProfile(lake, s, _recipe(s, settings)) for s in sources}
        for source, profile in profiles.items():
            if not profile.is_empty:
                own = [finding for finding in last if finding.source == source]
                now, homes = profile.update(homes, own, newest)
                if chosen := getattr(settings.sources, source, None):
                    rejects = lake.read(REJECTS, source, columns=["day", "place"])
                    most = chosen.max_rejected_share
                    now = with_rejects(profile.source, now, rejects, homes, most)
                readings[source] = now
        withdrawn = _withdrawn(lake, homes)
        found, followers = judge_with_same_changes(readings, checks, accepted, withdrawn, last)
        accepted += followers
        former_spans = Screen.of(lake.read(set_aside)).spans
        spans = spans_to_set_aside(readings, found, checks, accepted, withdrawn, former_spans)
        # A city's live model is then no yardstick for its next one.
        if fresh := followers + with_other_past(readings, accepted, spans, former_spans):
            stored.add_accepted(lake, fresh)
        quiet_days = checks.max_input_age_days
        weeks = [summarise(n, own.current, found, quiet_days) for n, own in readings.items()]
        summary = pd.concat([PROFILE_SUMMARY.empty().drop(columns="stage"), *weeks])

        if places_hotels:
            lake.write(HOTEL_CITIES, homes.reset_index(), unless_same=True)
        lake.write(set_aside, pd.DataFrame(spans, columns=Span._fields), unless_same=True)
        lake.write(FINDINGS, stored.as_rows(found), name, fingerprint=rules)
        lake.write(PROFILE_SUMMARY, summary, name, unless_same=True)
        for source, now in readings.items():  # last, so that a killed run sees the same changes
            own = [finding for finding in found if finding.source == source]
            profiles[source].save(now.settled(own, withdrawn))
        shown = {"Set aside": stored.as_rows(found), "Each city's last week": summary}
        return Outcome(
            rows_out=len(found),
            notes=_notes(summary, found, spans, followers),
            tables={title: rows for title, rows in shown.items() if len(rows)},
        )

    return check_sources


check_evidence = _checking_stage("evidence", TRADE, SET_ASIDE)
check_features = _checking_stage("features", FEATURES, FEATURES_SET_ASIDE)


def _converting(lake: Lake) -> dict[str, list[str]]:
    """Give the cities that need each pair of currencies that has a finding."""
    found = stored.read_findings(lake)
    pairs = {one.city for one in found if one.source == EXCHANGE_RATES.name and one.city}
    try:
        return {
            pair: shared_sources(lake).cities_that_convert(currencies_of(pair)) for pair in pairs
        }
    except InputError:  # no trusted rate may be left, and the stage of markets then says so
        return {}


@stage(
    "raise findings as of {as_of}",
    reads=[
        *(FINDINGS, PROFILES, PROFILE_SUMMARY, ACCEPTED_CHANGES, WITHDRAWALS, REJECTS),
        *source_tables(),
    ],
    writes=[ALARMS, SOURCE_AGES],
    settings=["checks"],
    every_run=True,
    lock=stored.LOCK,
)
def raise_findings(lake: Lake, settings: Settings, as_of: date, is_nightly: bool) -> Outcome:
    """Fail the run for each fault that is new or still open. Its result is the `Alarm`."""
    alarm = stored.raise_alarm(
        lake, as_of, settings.checks, _converting(lake), is_nightly=is_nightly
    )
    if not alarm:
        return Outcome()
    return Outcome(
        status="held",
        notes=[stored.explain(lake, fault) for fault in by_fault(alarm.findings)],
        tables={"Findings": stored.as_rows(alarm.findings)},
        result=alarm,
    )


@stage(
    "try the model as of {as_of}",
    reads=[SEARCHES, SET_ASIDE, SEARCH_HOTELS, SEARCH_DAYS, *RELEASE_TABLES],
    every_run=True,  # it does nothing once the model is live
)
def try_choice_model(lake: Lake, as_of: date, model_id: str) -> Outcome:
    """Compare a new model of searches with the live one. The outcome's result is the check."""
    check = try_against_live(lake, open_release(lake), model_id, as_of)
    if not check:
        return Outcome()
    details = [check.detail] if check.passed else []
    return Outcome(notes=[check.detail], details=details, result=check)
