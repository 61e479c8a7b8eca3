"""What a ranking must pass before it replaces the published one."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import date

import numpy as np
import pandas as pd

from stayrank.config.operations import CheckSettings
from stayrank.releases.evidence import Evidence
from stayrank.releases.versions import Version

TOP = 10
CHURN_DAYS = 7  # a ranking older than this may well have changed beyond recognition
NEAR_DAYS = 14  # over which cancellations and the moving window take few recent events away
LAST_DAYS = 7  # with events, whose counts a version keeps
FEW = 5  # a loss of fewer events shows nothing, and a city counts as having this many hotels
WILD_SHARE = 0.2  # of hotels, whose prices may move by the square of the limit


@dataclass(frozen=True)
class Check:
    check: str
    passed: bool
    detail: str


def verdict(name: str, passed: object, found: str, limit: object = "") -> Check:
    """Make a check whose detail gives its name, what was measured and the limit."""
    limit = limit and f" (limit {limit})"
    return Check(name, bool(passed), f"{name.capitalize()} check: {found}{limit}.")


@dataclass(frozen=True)
class Precedent:
    """The last good ranking that a new one is compared with.

    Attributes:
        prices: By hotel id, best first.
        is_remote: It is too far off in time for anything but prices to be compared.
    """

    version: Version
    prices: Mapping[str, float]
    is_remote: bool = False


def events_needed(ranking: pd.DataFrame, settings: CheckSettings) -> int:
    """The fewest events from which a city's hotels can be told apart."""
    hotels = int(np.count_nonzero(ranking["bookings"].to_numpy()))
    return int(np.ceil(settings.min_bookings_per_hotel * max(hotels, FEW)))


def _schema(ranking: pd.DataFrame) -> Check:
    """The rest of the contract is enforced when the ranking is written."""
    numbers = [ranking[name].to_numpy(float) for name in ("utility", "price")]
    sound = len(ranking) and ranking["hotel_id"].is_unique and np.isfinite(numbers).all()
    found = f"{len(ranking)} hotels" if sound else "it is empty, or has a repeated or infinite row"
    return verdict("schema", sound, found)


def _freshness(evidence: Evidence, as_of: date, settings: CheckSettings) -> Check:
    allowed = evidence.usual_silence(settings.max_input_age_days)
    newest, strays = evidence.newest(allowed)
    age = (as_of - newest).days
    found = f"the newest {evidence.event} is {age} days old"
    found += f", but for {strays:,} with stray dates" * bool(strays)
    return verdict("fresh input", age <= allowed, found, allowed)


def _size(evidence: Evidence, as_of: date, last: Version, settings: CheckSettings) -> Check:
    """Between dates the window moves, but the same date should only gain events."""
    least = settings.min_input_ratio * last.bookings
    if as_of == last.as_of:
        least = max(least, min((1 - settings.max_lost_share) * last.bookings, last.bookings - FEW))
    least = int(np.ceil(least)) if settings.min_input_ratio else 0
    found = f"{len(evidence):,} {evidence.events}, against {last.bookings:,} as of {last.as_of}"
    return verdict("input size", len(evidence) >= least, found, f"{least:,}")


def _last_days(evidence: Evidence, last: Version, settings: CheckSettings) -> Check:
    """A file that is cut short loses its last days, which are a small part of the whole."""
    spans, then, now = [], 0, 0
    for day, count in reversed(last.last_days):
        then, now = then + count, now + evidence.daily.get(day, 0)
        spans.append((then - now >= FEW and now < settings.min_recent_ratio * then, then, now, day))
    is_lost, then, now, day = max(spans)
    found = f"{now:,} of the {then:,} {evidence.events} known from {day} on are still there"
    return verdict("last days", not is_lost, found, f"{settings.min_recent_ratio:.0%}")


def _prices(ranking: pd.DataFrame, precedent: Precedent, settings: CheckSettings) -> Check:
    before, now, limit = precedent.prices, ranking["price"].to_numpy(), settings.max_price_change
    ratios = now / np.array([*map(before.get, ranking["hotel_id"].tolist())], float)
    if not len(ratios := ratios[~np.isnan(ratios)]):
        ratios = np.array([np.median(now) / np.median([*before.values()])])
    wild = np.mean((ratios < limit**-2) | (ratios > limit**2))
    typical, when = np.median(ratios), precedent.version.as_of
    if (is_level := 1 / limit <= typical <= limit) and wild > WILD_SHARE:
        found = f"{wild:.0%} of prices moved by over {limit**2:g} times since {when}"
        return verdict("price level", False, found, f"{WILD_SHARE:.0%}")
    found = f"prices are typically {typical:.3g} times those of {when}"
    return verdict("price level", is_level, found, f"{limit:g} times, up or down")


def _comparisons(
    ranking: pd.DataFrame,
    evidence: Evidence,
    as_of: date,
    precedent: Precedent,
    settings: CheckSettings,
) -> Iterator[Check]:
    last, before, now = precedent.version, [*precedent.prices], ranking["hotel_id"].tolist()
    yield _prices(ranking, precedent, settings)
    if precedent.is_remote or last.event != evidence.event:  # new evidence is meant to change it
        return
    days = (as_of - last.as_of).days
    yield _size(evidence, as_of, last, settings)
    if last.last_days and days <= NEAR_DAYS:
        yield _last_days(evidence, last, settings)
    kept, least = len({*before} & {*now}) / len(before), settings.min_hotel_coverage
    found = f"it keeps {kept:.0%} of the hotels ranked as of {last.as_of}"
    yield verdict("hotel coverage", kept >= least, found, f"{least:.0%}")
    if last.week == ranking["week"].iloc[0] and days <= CHURN_DAYS:
        gone = len({*before[:TOP]} - {*now[: 2 * TOP]}) / len(before[:TOP])
        found = f"{gone:.0%} of the top ten of {last.as_of} left the top twenty"
        yield verdict("churn", gone <= settings.max_churn, found, f"{settings.max_churn:.0%}")


def check_ranking(
    ranking: pd.DataFrame,
    evidence: Evidence,
    as_of: date,
    precedent: Precedent | None,
    settings: CheckSettings,
) -> list[Check]:
    """Check a market's ranking by itself, and against the last good one if there is one."""
    checks = [_schema(ranking), _freshness(evidence, as_of, settings)]
    if precedent:
        checks += _comparisons(ranking, evidence, as_of, precedent, settings)
    return checks
