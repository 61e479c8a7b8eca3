"""What an operator can do: accept a held model, roll back, or withdraw a city."""

from collections.abc import Mapping
from datetime import UTC, datetime

from stayrank.errors import StayrankError
from stayrank.lake import Lake
from stayrank.releases.changing import changing, swap
from stayrank.releases.live import Release
from stayrank.releases.versions import (
    FOLLOWS,
    HELD,
    OVERRULED,
    PASSED,
    ROLLED_BACK,
    Version,
    newest_passing,
)
from stayrank.weeks import week_of

MAX_LISTED = 8
Weeks = Mapping[str, list[Version]]  # each week's versions, the newest first


def _released(version: Version) -> Version:
    if version.verdict == PASSED:
        return version
    return version._replace(verdict=PASSED, detail=OVERRULED)


def _set_aside(version: Version) -> Version:
    return version._replace(verdict=ROLLED_BACK, detail="Rolled back by an operator.")


def _refuse_withdrawn(release: Release, city: str | None) -> None:
    if city in release.withdrawn:
        raise StayrankError(f"{city} is withdrawn.", "Run `stayrank withdraw CITY --undo` first.")


def accept(lake: Lake, city: str | None = None, week: str | None = None) -> list[Version]:
    """Release the open holds of a city or of all, or the held version of one city and week."""
    with changing(lake) as release:
        _refuse_withdrawn(release, city)
        if city and week:
            latest = release.record.latest(city).get(week)
            holds = [latest] if latest and latest.verdict == HELD else []
        elif city:
            holds = release.record.open_holds(city)
        else:  # thin cities that only followed the others will follow them back
            holds = [held for held in release.record.open_holds() if held.detail != FOLLOWS]
        if not holds:
            raise StayrankError(
                "No ranking is held there.", "See `stayrank status` for what is held."
            )
        accepted = [*map(_released, holds)]
        swap(lake, release, release.record.changed(accepted))
    return accepted


def _before_run(weeks: Weeks, last: Version) -> dict[str, Version | None]:
    """Find what each week that is live from a run had before it."""
    targets = {}
    for week, stored in weeks.items():
        if (live := newest_passing(stored)) and live.run == last.run:
            targets[week] = newest_passing(version for version in stored if version != live)
    return targets


def _after_run(weeks: Weeks, chosen: Version) -> dict[str, Version | None]:
    """Find what was live after a run. A night also speaks for all later weeks."""
    targets: dict[str, Version | None] = {}
    for week, stored in weeks.items():
        if own := [version for version in stored if version.run == chosen.run]:
            targets[week] = chosen if chosen in own else own[0]
        elif chosen.is_nightly and week >= week_of(chosen.as_of):
            targets[week] = newest_passing(v for v in stored if v.order < chosen.order)
    return targets


def _targets(weeks: Weeks, known: list[Version], to: str | None) -> dict[str, Version | None]:
    """Choose each week's version after a rollback. None leaves a week without one."""
    if not to:
        last = newest_passing(known)
        return _before_run(weeks, last) if last else {}
    named = [version for version in known if version.name.startswith(to)]
    return _after_run(weeks, newest_passing(named) or named[0]) if named else {}


def roll_back(
    lake: Lake, city: str, week: str | None = None, to: str | None = None
) -> list[Version]:
    """Make earlier versions live, until a run with other inputs or a later date replaces them.

    Args:
        week: By default, every week that the runs being undone ranked.
        to: A version, or the start of one such as its as-of date. By default, the newest live run
            is undone.

    Returns:
        For each week, the version now live or, where none is left, the one rolled back.
    """
    with changing(lake) as release:
        _refuse_withdrawn(release, city)
        known = [*release.record.newest_first(city, week)]
        weeks: dict[str, list[Version]] = {}
        for version in known:
            weeks.setdefault(version.week, []).append(version)
        targets = _targets(weeks, known, to)
        untouched = release.record.live(city).keys() - targets.keys()
        if not targets or not (any(targets.values()) or untouched):
            names = [*dict.fromkeys(version.name for version in known)][:MAX_LISTED]
            raise StayrankError(
                f"{city} has no such earlier ranking. Its latest versions: "
                f"{', '.join(names) or 'none'}.",
                "Choose a version with --to, or `stayrank withdraw` the city.",
            )
        changed, outcome = [], []
        for each, target in sorted(targets.items()):
            later = weeks[each][: weeks[each].index(target)] if target else weeks[each]
            undone = [_set_aside(version) for version in later if version.verdict == PASSED]
            restored = [_released(target)] if target else []
            if target:
                release.archive.require(target)
            changed += undone + restored
            outcome += restored or undone[:1]
        swap(lake, release, release.record.changed(changed))
    return outcome


def _set_withdrawn(lake: Lake, release: Release, withdrawn: dict[str, datetime]) -> None:
    facts = release.record.facts.model_copy(update={"withdrawn": withdrawn})
    swap(lake, release, release.record.changed(facts=facts))


def withdraw(lake: Lake, city: str) -> None:
    """Take a city out of service and out of later runs. Its history stays."""
    with changing(lake) as release:
        _set_withdrawn(lake, release, {city: datetime.now(UTC)} | release.record.facts.withdrawn)
        release.archive.save_failures(release.failures[release.failures["city"] != city])


def reinstate(lake: Lake, city: str) -> None:
    """Undo a withdrawal, which makes the city's newest good versions live again."""
    with changing(lake) as release:
        withdrawn = dict(release.record.facts.withdrawn)
        if not withdrawn.pop(city, None):
            raise StayrankError(
                f"{city} is not withdrawn.", "`stayrank status` lists those that are."
            )
        _set_withdrawn(lake, release, withdrawn)
