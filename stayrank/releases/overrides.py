"""What an operator can do: accept a held ranking, roll back, or withdraw a city."""

from datetime import UTC, datetime

import pandas as pd

from stayrank.errors import StayrankError
from stayrank.lake import Lake
from stayrank.releases.publish import write_checks
from stayrank.releases.versions import (
    Ledger,
    Version,
    city_lock,
    newest_passing,
    settle,
    withdrawn_cities,
)
from stayrank.schemas.rankings import RANKINGS
from stayrank.schemas.releases import CHECKS, FAILURES, WITHDRAWALS
from stayrank.weeks import week_of


def _pass(lake: Lake, version: Version) -> Version:
    checks = lake.read(CHECKS, *version.key)
    failed = ~checks["passed"]
    checks.loc[failed, "detail"] = "Overruled by an operator: " + checks["detail"]
    passed = version.model_copy(update={"verdict": "passed"})
    write_checks(lake, passed, checks.assign(passed=True))
    return passed


def _set_aside(lake: Lake, version: Version) -> Version:
    checks = lake.read(CHECKS, *version.key)
    verdict = {"check": "operator", "passed": False, "detail": "Rolled back by an operator."}
    added = checks.head(1).assign(**verdict)
    checks = pd.concat([checks[checks["check"] != "operator"], added])
    aside = version.model_copy(update={"verdict": "rolled back"})
    write_checks(lake, aside, checks)
    return aside


def _refuse_withdrawn(lake: Lake, city: str) -> None:
    if city in withdrawn_cities(lake):
        raise StayrankError(f"{city} is withdrawn.", "Run `stayrank withdraw CITY --undo` first.")


def accept(lake: Lake, *market: str) -> list[Version]:
    """Publish the open holds of a city or of all, or the held ranking of one city-week."""
    for city in market[:1]:
        _refuse_withdrawn(lake, city)
    ledger, accepted = Ledger(lake), []
    found = ledger.latest(*market) if len(market) == 2 else ledger.open_holds(*market)
    for version in [version for version in found if version.verdict == "held"]:
        with city_lock(lake, version.city):
            accepted.append(_pass(lake, version))
            settle(lake, version.city, [version.week])
    if not accepted:
        raise StayrankError("No ranking is held there. `stayrank status` shows those that are.")
    return accepted


def _before_last_run(weeks: dict[str, list[Version]], last: Version) -> dict[str, Version | None]:
    targets = {}
    for week, stored in weeks.items():
        if (live := newest_passing(stored)) and live.run == last.run:
            targets[week] = newest_passing(version for version in stored if version != live)
    return targets


def _as_after(weeks: dict[str, list[Version]], chosen: Version) -> dict[str, Version | None]:
    """A night stands for its own weeks and all later ones, and a backfill for its own alone."""
    targets: dict[str, Version | None] = {}
    for week, stored in weeks.items():
        if own := [version for version in stored if version.run == chosen.run]:
            targets[week] = chosen if chosen in own else own[0]
        elif chosen.is_live and week >= week_of(chosen.as_of):
            targets[week] = newest_passing(v for v in stored if v.order < chosen.order)
    return targets


def roll_back(
    lake: Lake, city: str, week: str | None = None, to: str | None = None
) -> list[Version]:
    """Publish earlier rankings, until a run with other inputs or a later date replaces them.

    Args:
        week: By default, every week that the runs being undone ranked.
        to: A version, or the start of one such as its as-of date. By default, the newest published
            run is undone.

    Returns:
        For each week, the version now published or, where none is left, the one rolled back.
    """
    _refuse_withdrawn(lake, city)
    with city_lock(lake, city):
        every = list(Ledger(lake, city).newest_first())
        known, weeks = [v for v in every if week in (None, v.week)], dict[str, list[Version]]()
        for version in known:
            weeks.setdefault(version.week, []).append(version)
        named = [version for version in known if version.name.startswith(to or "")]
        chosen = newest_passing(named) or (named[0] if to and named else None)
        targets = (_as_after if to else _before_last_run)(weeks, chosen) if chosen else {}
        elsewhere = newest_passing(version for version in every if version.week not in targets)
        if not (targets and (any(targets.values()) or elsewhere)):
            names = ", ".join([*dict.fromkeys(version.name for version in known)][:8]) or "none"
            raise StayrankError(
                f"{city} has no such earlier ranking. Its latest versions: {names}.",
                "Choose a version with --to, or `stayrank withdraw` the city.",
            )
        changed = []
        for each, target in sorted(targets.items()):
            later = weeks[each][: weeks[each].index(target) if target else None]
            restored = [_pass(lake, target)] if target else []
            aside = [_set_aside(lake, v) for v in reversed(later) if v.verdict == "passed"]
            changed += restored or aside[-1:]
        settle(lake, city, targets)
    return changed


def withdraw(lake: Lake, city: str) -> None:
    """Take a city out of publication and out of later runs. Its history stays."""
    with city_lock(lake, city):
        lake.write(WITHDRAWALS, pd.DataFrame({"withdrawn_at": [datetime.now(UTC)]}), city)
        lake.delete(RANKINGS, city)
        lake.delete(FAILURES, city)


def reinstate(lake: Lake, city: str) -> None:
    """Undo a withdrawal, and publish the city's newest good rankings again."""
    if city not in withdrawn_cities(lake):
        raise StayrankError(f"{city} is not withdrawn.")
    with city_lock(lake, city):
        lake.delete(WITHDRAWALS, city)
        settle(lake, city, [version.week for version in Ledger(lake, city).latest()])
