"""A market's stored rankings, and the rule for which of them is published.

The published one is always the newest that passes its checks. Runs and operators only add versions
and change verdicts, then call `settle`. So a killed writer leaves nothing that the next one does
not repair, and two writers agree.
"""

from collections.abc import Collection, Iterable, Iterator
from contextlib import AbstractContextManager
from datetime import date
from itertools import groupby, islice

from stayrank.lake import Lake
from stayrank.schemas.facts import CheckFacts, RankingFacts
from stayrank.schemas.publishing import CHECKS, RANKING_HISTORY
from stayrank.schemas.rankings import RANKINGS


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


def city_lock(lake: Lake, city: str) -> AbstractContextManager[None]:
    """Held while a city's versions or verdicts change."""
    return lake.store.lock(f"city {city}")


class Ledger:
    """The versions stored at one moment, of one city or of all.

    A question opens only the newest files that it needs, so years of history do not slow a night.
    A `market` is a city and a week, or a city alone for all its weeks.
    """

    def __init__(self, lake: Lake, *city: str) -> None:
        self._files = lake.listing(CHECKS, *city)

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


def _night_of(file: str) -> str:
    return file.rsplit(".", 2)[1][:10]


def versions(lake: Lake, *market: str) -> list[Version]:
    """List the versions of a city-week, of a city, or all; oldest first."""
    return list(Ledger(lake, *market[:1]).newest_first(*market))[::-1]


def newest_passing(newest_first: Iterable[Version]) -> Version | None:
    return next((version for version in newest_first if version.verdict == "passed"), None)


def _publish(lake: Lake, version: Version) -> bool:
    """Whether anything had to change."""
    market = version.city, version.week
    if (live := lake.footer(RANKINGS, *market)) and live.read(RankingFacts).version == version.name:
        return False
    facts = RankingFacts(as_of=version.as_of, version=version.name)
    if not lake.copy(RANKING_HISTORY, version.key, RANKINGS, *market, facts=facts):
        lake.delete(CHECKS, *version.key)  # deleted by hand: forget it, so that it is made again
    return True


def settle(lake: Lake, city: str, weeks: Collection[str]) -> Ledger:
    """Publish each week's newest passing version, then look again in case of a rival writer."""
    while True:
        ledger = Ledger(lake, city)
        best = filter(None, (ledger.newest_passing(city, week) for week in weeks))
        if not sum(_publish(lake, version) for version in best):
            return ledger
