"""A market's stored rankings, and the rule for which of them is published.

The published one is always the newest that passes its checks, unless its city is withdrawn. Runs
and operators only add versions and change verdicts, then call `settle`. So a killed writer leaves
nothing that the next one does not repair.
"""

from collections.abc import Collection, Iterable, Iterator
from contextlib import AbstractContextManager
from datetime import date
from itertools import groupby, islice

from stayrank.lake import Lake
from stayrank.schemas.facts import CheckFacts, RankingFacts
from stayrank.schemas.rankings import RANKINGS
from stayrank.schemas.releases import CHECKS, RANKING_HISTORY, WITHDRAWALS


class Version(CheckFacts, frozen=True):
    """One computed ranking, as the footer of its checks describes it.

    Attributes:
        name: It starts with the as-of date, by which a `Ledger` orders files without opening them.
        sources: A fingerprint of the whole history and settings at the time. While it is
            unchanged, the ranking cannot be stale.
    """

    city: str
    week: str
    name: str
    fingerprint: str

    @property
    def key(self) -> tuple[str, str, str]:
        return self.city, self.week, self.name

    @property
    def run(self) -> tuple[date, str, bool]:
        """What the versions that one run made for a city have in common."""
        return self.as_of, self.sources, self.is_live

    @property
    def order(self) -> tuple[date, str]:
        return self.as_of, self.computed_at

    def is_overtaken_by(self, other: "Version") -> bool:
        """Whether a later run of the city has made this one a thing of the past."""
        is_other_night = other.is_live and other.as_of != self.as_of
        is_other_input = not self.is_live and other.sources != self.sources
        return other.computed_at > self.computed_at and (is_other_night or is_other_input)


def withdrawn_cities(lake: Lake) -> set[str]:
    """List the cities that an operator has taken out of publication."""
    return {footer.key[0] for footer in lake.footers(WITHDRAWALS)}


def city_lock(lake: Lake, city: str) -> AbstractContextManager[None]:
    """Held while a city's versions or verdicts change."""
    return lake.store.lock(f"city {city}")


class Ledger:
    """The versions stored at one moment, of one city or of all.

    A question opens only the newest files that it needs, so years of history do not slow a night.
    A `market` is a city and a week, or a city alone for all its weeks.
    """

    def __init__(self, lake: Lake, *city: str) -> None:
        self._lake, self._files = lake, lake.listing(CHECKS, *city)

    def _version(self, file: str) -> Version | None:
        if not (footer := self._files.footer(file)):
            return None
        key = dict(zip(("city", "week", "name"), footer.key, strict=True))
        return Version(**key, fingerprint=footer.fingerprint, **footer.facts)

    def _newest_first(self, names: Iterable[str], until: date) -> Iterator[Version]:
        for night, those in groupby(sorted(names, key=_night_of, reverse=True), _night_of):
            if night <= until.isoformat():
                found = filter(None, map(self._version, those))
                yield from sorted(found, key=lambda version: version.computed_at, reverse=True)

    def newest_first(self, *market: str, until: date = date.max) -> Iterator[Version]:
        return self._newest_first(self._files.under(*market), until)

    def newest_passing(self, *market: str, until: date = date.max) -> Version | None:
        return newest_passing(self.newest_first(*market, until=until))

    def latest(self, *market: str) -> list[Version]:
        """Each city-week's newest version, whatever its verdict."""
        markets = groupby(self._files.under(*market), lambda name: name.rsplit(".", 2)[0])
        return [v for _, names in markets for v in islice(self._newest_first(names, date.max), 1)]

    def open_holds(self, *city: str) -> list[Version]:
        """The held rankings that wait for an operator: those of each city's last run."""
        holds, withdrawn = [], withdrawn_cities(self._lake)
        for name, group in groupby(self.latest(*city), lambda version: version.city):
            latest = list(group)
            if name not in withdrawn and (held := [v for v in latest if v.verdict == "held"]):
                rivals = [*latest, *filter(None, [self.newest_passing(name)])]
                holds += [v for v in held if not any(map(v.is_overtaken_by, rivals))]
        return holds


def _night_of(file: str) -> str:
    return file.rsplit(".", 2)[1][:10]


def versions(lake: Lake, *market: str) -> list[Version]:
    """List the versions of a city-week, of a city, or all; oldest first."""
    return list(Ledger(lake, *market[:1]).newest_first(*market))[::-1]


def newest_passing(newest_first: Iterable[Version]) -> Version | None:
    return next((version for version in newest_first if version.verdict == "passed"), None)


def _publish(lake: Lake, ledger: Ledger, city: str, week: str) -> bool:
    """Bring one market into line with its verdicts. Gives whether anything had to change."""
    footer, version = lake.footer(RANKINGS, city, week), ledger.newest_passing(city, week)
    live = footer.read(RankingFacts).version if footer else None
    if version is None:
        if is_refused := any(v.name == live for v in ledger.newest_first(city, week)):
            lake.delete(RANKINGS, city, week)
        return is_refused
    if live == version.name:
        return False
    facts = RankingFacts(as_of=version.as_of, version=version.name)
    if not lake.copy(RANKING_HISTORY, version.key, RANKINGS, city, week, facts=facts):
        lake.delete(CHECKS, *version.key)  # deleted by hand: forget it, so that it is made again
    return True


def settle(lake: Lake, city: str, weeks: Collection[str]) -> Ledger:
    """Publish each week's newest passing version, then look again in case of a rival writer."""
    if lake.footer(WITHDRAWALS, city):
        lake.delete(RANKINGS, city)
        return Ledger(lake, city)
    while True:
        ledger = Ledger(lake, city)
        if not sum(_publish(lake, ledger, city, week) for week in weeks):
            return ledger
