"""A market's stored rankings, and the rule for which of them is published.

The published one is always the newest that passes its checks. Runs and operators only add versions
and change verdicts, then call `settle`. So a killed writer leaves nothing that the next one does
not repair, and two writers agree even on S3, which has no locks.
"""

from contextlib import AbstractContextManager
from dataclasses import dataclass
from datetime import date
from typing import Any, Literal

from stayrank.lake import Footer, Lake
from stayrank.schemas.publishing import CHECKS, RANKING_HISTORY
from stayrank.schemas.rankings import RANKINGS

Verdict = Literal["passed", "held", "rolled back"]


@dataclass(frozen=True)
class Version:
    """One computed ranking, as the footer of its checks describes it.

    Attributes:
        sources: A fingerprint of the whole history and settings at the time. While it is
            unchanged, the ranking cannot be stale.
    """

    city: str
    week: str
    name: str
    fingerprint: str
    verdict: Verdict
    as_of: date
    computed_at: str
    bookings: int
    hotels: int
    model_id: str
    sources: str

    @classmethod
    def of(cls, footer: Footer) -> "Version":
        city, week, name = footer.key
        facts: dict[str, Any] = footer.facts | {"as_of": date.fromisoformat(footer.facts["as_of"])}
        return cls(city, week, name, footer.fingerprint, **facts)

    @property
    def key(self) -> tuple[str, str, str]:
        return self.city, self.week, self.name

    @property
    def facts(self) -> dict[str, object]:
        names = ("verdict", "computed_at", "bookings", "hotels", "model_id", "sources")
        return {"as_of": str(self.as_of)} | {name: getattr(self, name) for name in names}


def market_lock(lake: Lake, city: str, week: str) -> AbstractContextManager[None]:
    """Held while a market's versions or verdicts change."""
    return lake.store.lock(f"{city} {week}")


def versions(lake: Lake, *market: str) -> list[Version]:
    """Those of a city-week, of a city, or all; oldest first."""
    found = [Version.of(footer) for footer in lake.footers(CHECKS, *market)]
    return sorted(found, key=lambda version: (version.as_of, version.computed_at))


def newest_passing(candidates: list[Version]) -> Version | None:
    return next((v for v in reversed(candidates) if v.verdict == "passed"), None)


def settle(lake: Lake, city: str, week: str) -> Version | None:
    """Publish the newest passing version, looking again afterwards in case of a rival writer."""
    while best := newest_passing(versions(lake, city, week)):
        live = lake.footer(RANKINGS, city, week)
        if live and live.facts["version"] == best.name:
            break
        facts = {"as_of": str(best.as_of), "version": best.name}
        if not lake.copy(RANKING_HISTORY, best.key, RANKINGS, city, week, facts=facts):
            lake.delete(CHECKS, *best.key)  # deleted by hand: forget it, so that it is made again
    return best
