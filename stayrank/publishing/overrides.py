"""What an operator can do: accept a held ranking, roll back, or withdraw a city."""

import pandas as pd

from stayrank.errors import StayrankError
from stayrank.lake import Lake
from stayrank.publishing.publish import write_checks
from stayrank.publishing.versions import Ledger, Version, city_lock, newest_passing, settle
from stayrank.schemas.publishing import CHECKS, FAILURES
from stayrank.schemas.rankings import RANKINGS


def _pass(lake: Lake, version: Version) -> Version:
    checks = lake.read(CHECKS, *version.key)
    failed = ~checks["passed"]
    checks.loc[failed, "detail"] = "Overruled by an operator: " + checks["detail"]
    passed = version.model_copy(update={"verdict": "passed"})
    write_checks(lake, passed, checks.assign(passed=True))
    return passed


def _set_aside(lake: Lake, version: Version) -> None:
    checks = lake.read(CHECKS, *version.key)
    verdict = {"check": "operator", "passed": False, "detail": "Rolled back by an operator."}
    added = checks.head(1).assign(**verdict)
    checks = pd.concat([checks[checks["check"] != "operator"], added])
    write_checks(lake, version.model_copy(update={"verdict": "rolled back"}), checks)


def accept(lake: Lake, *market: str) -> list[Version]:
    """Publish the held ranking of a city-week, of each week of a city, or of every market."""
    held = [version for version in Ledger(lake).latest(*market) if version.verdict == "held"]
    if not held:
        raise StayrankError("No ranking is held there.", "`stayrank status` shows those that are.")
    for version in held:
        with city_lock(lake, version.city):
            _pass(lake, version)
            settle(lake, version.city, [version.week])
    return [version.model_copy(update={"verdict": "passed"}) for version in held]


def roll_back(
    lake: Lake, city: str, week: str | None = None, to: str | None = None
) -> list[Version]:
    """Publish earlier rankings, until a run with other inputs or a later date replaces them.

    Args:
        week: By default, every week that the city's newest published run ranked.
        to: A version, or the start of one such as its as-of date. By default the one before.
    """
    known = list(Ledger(lake, city).newest_first(city, *filter(None, [week])))[::-1]
    last = newest_passing(reversed(known))
    weeks = {v.week for v in known if week or (last and v.as_of == last.as_of)}
    restored = []
    for each in sorted(weeks):
        with city_lock(lake, city):
            stored = list(Ledger(lake, city).newest_first(city, each))
            if to:
                named = [version for version in stored if version.name.startswith(to)]
                target = newest_passing(named) or (named[0] if named else None)
            else:
                live = newest_passing(stored)
                target = newest_passing([version for version in stored if version != live])
            if target:
                restored.append(_pass(lake, target))
                for later in reversed(stored[: stored.index(target)]):
                    _set_aside(lake, later)
                settle(lake, city, [each])
    if not restored:
        names = ", ".join(list(dict.fromkeys(version.name for version in known))[-8:]) or "none"
        raise StayrankError(f"{city} has no such earlier ranking. Its latest versions: {names}.")
    return restored


def withdraw(lake: Lake, city: str) -> None:
    """Take a city's rankings out of publication. Its history stays."""
    lake.delete(RANKINGS, city)
    lake.delete(FAILURES, city)
