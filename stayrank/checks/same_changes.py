"""Telling where else an accepted change is real, so that an operator accepts it only once.

A change of the whole site shows at once in its large cities, and in its towns over the next weeks.
A town's new currency shows at once in its rates, and in its bookings when it next has some.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from math import log

import pandas as pd

from stayrank.checks.findings import PAST, Finding
from stayrank.checks.judging import judge
from stayrank.checks.measures import MEASURES, PRICE
from stayrank.checks.readings import Readings
from stayrank.checks.restating import FEW_EVENTS, SIZES_APART, is_new_unit
from stayrank.checks.setting_aside import renames_all
from stayrank.checks.sources import SOURCES
from stayrank.config.operations import CheckSettings

_SIZES = {name for name, measure in MEASURES.items() if measure.scale == "size"}


def _is_as_large(one: Finding, other: Finding) -> bool:
    """Tell whether two findings move their figure the same way, and about as far."""
    if one.measure in _SIZES:
        ours, theirs = (log(f.after / f.before) for f in (one, other))
        return abs(ours - theirs) < min(abs(theirs) / 2, log(SIZES_APART))
    ours, theirs = ((f.after - f.before) / (abs(f.after) + abs(f.before)) for f in (one, other))
    return abs(ours - theirs) < abs(theirs) / 2


def _cities_with(finding: Finding, changes: Sequence[Finding], cells: pd.DataFrame) -> set[str]:
    """Name the cities of the changes that began with a finding, and are as large.

    Args:
        cells: Those of the finding's city and source.
    """
    days, events = cells["day"].dt.date.to_numpy(), cells["events"].to_numpy()

    def began_with(change: Finding) -> bool:
        first, last = sorted([change.first_day, finding.first_day])
        return events[(first <= days) & (days < last)].sum() < FEW_EVENTS

    return {one.city for one in changes if _is_as_large(finding, one) and began_with(one)}


def _of_other_cities(
    found: Sequence[Finding], changes: Sequence[Finding], profile: pd.DataFrame
) -> Iterator[Finding]:
    """Choose the findings of a source that are one of its changes, and not yet their city's."""
    for finding in found:
        if alike := [change for change in changes if change.figure == finding.figure]:
            cities = _cities_with(finding, alike, profile[profile["city"] == finding.city])
            if cities and finding.city not in cities:
                yield finding


def _of_other_sources(
    source: str, new_units: Sequence[Finding], profile: pd.DataFrame
) -> Iterator[Finding]:
    """Give a source each city's new unit, if it had the old prices and has had few events since."""
    if not SOURCES[source].day or PRICE not in profile:
        return
    own = [change for change in new_units if change.source == source]
    for change in new_units:
        if any(one.city == change.city and _is_as_large(one, change) for one in own):
            continue
        cells = profile[profile["city"] == change.city]
        is_since = cells["day"] >= pd.Timestamp(change.first_day)
        ours = change._replace(source=source, before=cells[PRICE][~is_since].median())
        if cells["events"][is_since].sum() < FEW_EVENTS and _is_as_large(ours, change):
            own.append(change._replace(source=source))
            yield own[-1]


def _same_changes(
    sources: Mapping[str, Readings],
    found: Sequence[Finding],
    settings: CheckSettings,
    accepted: Sequence[Finding],
    earlier: Sequence[Finding],
) -> list[Finding]:
    """List what follows from the accepted changes, in further cities and sources."""
    found, earlier = ([one for one in own if not one.is_minor] for own in (found, earlier))
    changes = [one for one in accepted if one.against == PAST and one.is_open]
    new_units = [change for change in changes if is_new_unit(change, settings)]
    same: list[Finding] = []
    for source, readings in sources.items():
        own = [one for one in found if (one.source, one.against) == (source, PAST)]
        of_source = [change for change in changes if change.source == source]
        later = [*_of_other_cities(own, of_source, readings.current)]
        held = {one.figure for one in later if any(map(one.overlaps, earlier))}
        same += [one for one in later if one.figure not in held]
        same += _of_other_sources(source, new_units, readings.current)
    return same


def judge_with_same_changes(
    sources: Mapping[str, Readings],
    settings: CheckSettings,
    accepted: Sequence[Finding],
    withdrawn: Collection[str] = (),
    earlier: Sequence[Finding] = (),
) -> tuple[list[Finding], list[Finding]]:
    """Give what `judge` finds once all that follows from `accepted` is accepted, and what followed.

    Args:
        earlier: The last run's findings. If the operator has left a city held that has a change,
            no further city follows that change.
    """
    followers: list[Finding] = []
    while True:
        every = [*accepted, *followers]
        found = judge(sources, settings, every, withdrawn)
        if not (same := _same_changes(sources, found, settings, every, earlier)):
            return found, followers
        followers += same


def still_in_force(accepted: Sequence[Finding], rewritten: Sequence[Finding]) -> list[Finding]:
    """Leave out each new unit or new ids that the export now has in its earlier rows as well.

    Those rows would otherwise be restated twice, or stay left out.

    Args:
        rewritten: Findings against a last reading, which are being accepted.
    """
    of_city: dict[tuple[str, str], list[Finding]] = {}
    for one in rewritten:
        of_city.setdefault((one.source, one.city), []).append(one)

    def outdates(one: Finding, change: Finding) -> bool:
        is_alike = one.figure == change.figure == PRICE and _is_as_large(one, change)
        is_alike |= renames_all(one) and renames_all(change)
        return is_alike and change.against == PAST and one.first_day <= change.first_day

    return [
        change
        for change in accepted
        if not any(outdates(one, change) for one in of_city.get((change.source, change.city), ()))
    ]
