"""What a city's new model must pass before it replaces the live one. See `check_city`."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from datetime import date, timedelta

import numpy as np

from stayrank.config.operations import CheckSettings
from stayrank.model.tables import Columns
from stayrank.releases.evidence import Evidence
from stayrank.releases.live import Release
from stayrank.releases.versions import Version
from stayrank.schemas.releases import RANKING_HISTORY

TOP = 10
CHURN_DAYS = 7  # a ranking older than this may well have changed beyond recognition
NEAR_DAYS = 14  # over which cancellations and the moving window take few recent events away
LAST_DAYS = 7  # with events, whose counts a version keeps
FEW = 5  # a loss of fewer events shows nothing, and a city counts as having this many hotels
INPUT_SIZE, OTHER_WEEKS = "input size", "other weeks"
OF_THIN = ("schema", "price level", INPUT_SIZE)  # the checks that a thin city gets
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
    is_same_week: bool = True


def events_needed(ranking: Columns, settings: CheckSettings) -> int:
    """The fewest events from which a city's hotels can be told apart."""
    hotels = int(np.count_nonzero(ranking["bookings"]))
    return int(np.ceil(settings.min_bookings_per_hotel * max(hotels, FEW)))


def _schema(ranking: Columns) -> Check:
    """The rest of the contract is enforced when the ranking is written."""
    ids, numbers = ranking["hotel_id"], [ranking["utility"], ranking["price"]]
    sound = 0 < len({*ids}) == len(ids) and np.isfinite(numbers).all()
    found = f"{len(ids)} hotels" if sound else "it is empty, or has a repeated or infinite row"
    return verdict("schema", sound, found)


def _freshness(evidence: Evidence, as_of: date, settings: CheckSettings) -> Check:
    allowed = evidence.usual_silence(settings.max_input_age_days)
    newest, strays = evidence.newest(allowed)
    age = (as_of - newest).days
    found = f"the newest {evidence.event} is {age} days old"
    if strays:
        found += f", but for {strays:,} with stray dates"
    return verdict("fresh input", age <= allowed, found, allowed)


def _size(evidence: Evidence, as_of: date, last: Version, settings: CheckSettings) -> Check:
    """Between dates the window moves, but the same date should only gain events."""
    least = settings.min_input_ratio * last.events
    if as_of == last.as_of:
        least = max(least, min((1 - settings.max_lost_share) * last.events, last.events - FEW))
    least = int(np.ceil(least)) if settings.min_input_ratio else 0
    found = f"{len(evidence):,} {evidence.events}, against {last.events:,} as of {last.as_of}"
    return verdict(INPUT_SIZE, len(evidence) >= least, found, f"{least:,}")


def describe_last_days(evidence: Evidence, as_of: date) -> str:
    """Write a version's `last_days`."""
    days = [*evidence.daily.items()][-LAST_DAYS:]
    return " ".join(f"{(as_of - day).days}:{count}" for day, count in days)


def _read_last_days(version: Version) -> list[tuple[date, int]]:
    pairs = (pair.split(":") for pair in version.last_days.split())
    return [(version.as_of - timedelta(days=int(age)), int(count)) for age, count in pairs]


def _last_days(evidence: Evidence, last: Version, settings: CheckSettings) -> Check:
    """A file that is cut short loses its last days, which are a small part of the whole."""
    spans, then, now = [], 0, 0
    for day, count in reversed(_read_last_days(last)):
        then, now = then + count, now + evidence.daily.get(day, 0)
        spans.append((then - now >= FEW and now < settings.min_recent_ratio * then, then, now, day))
    is_lost, then, now, day = max(spans)
    found = f"{now:,} of the {then:,} {evidence.events} known from {day} on are still there"
    return verdict("last days", not is_lost, found, f"{settings.min_recent_ratio:.0%}")


def _prices(ranking: Columns, precedent: Precedent, settings: CheckSettings) -> Check:
    before, now, limit = precedent.prices, ranking["price"], settings.max_price_change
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
    ranking: Columns,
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
    if precedent.is_same_week and days <= CHURN_DAYS:
        gone = len({*before[:TOP]} - {*now[: 2 * TOP]}) / len(before[:TOP])
        found = f"{gone:.0%} of the top ten of {last.as_of} left the top twenty"
        yield verdict("churn", gone <= settings.max_churn, found, f"{settings.max_churn:.0%}")


def check_ranking(
    ranking: Columns,
    evidence: Evidence,
    as_of: date,
    precedent: Precedent | None,
    settings: CheckSettings,
) -> list[Check]:
    """Check a market's ranking by itself, and against the last good one if there is one."""
    checks = [_schema(ranking)]
    if len(evidence):  # a thin city may have none
        checks.append(_freshness(evidence, as_of, settings))
    if precedent:
        checks += _comparisons(ranking, evidence, as_of, precedent, settings)
    return checks


def _precedent(release: Release, version: Version, sold_out: Collection[str]) -> Precedent | None:
    """Find the last good ranking of the week, else of the city, else any later one."""
    as_of = version.as_of
    for week, until in [(version.week, as_of), (None, as_of), (None, date.max)]:
        last = release.record.newest_passing(version.city, week, until)
        if not (last and last.hotels and release.archive.has(last)):
            continue
        rows = release.archive.rows(RANKING_HISTORY, last, ["hotel_id", "price"])
        offers = zip(rows["hotel_id"].to_pylist(), rows["price"].to_pylist(), strict=True)
        days = (as_of - last.as_of).days
        is_remote = days < 0 or (days > NEAR_DAYS and not version.is_nightly) or last.is_thin
        if prices := {hotel: price for hotel, price in offers if hotel not in sold_out}:
            return Precedent(last, prices, is_remote, last.week == version.week)
    return None


def check_city(
    release: Release,
    weeks: Collection[tuple[Version, Columns, Collection[str]]],
    evidence: Evidence,
    settings: CheckSettings,
) -> dict[str, list[Check]]:
    """Check a city's new versions, and give each week's checks.

    The weeks share their input, so a fault that shows in one holds them all. A thin city is only
    checked for what little evidence can show: its prices, and the loss of what it had while ranked.

    Args:
        weeks: Each version with its ranking, and the hotels that it leaves out as sold out.
    """
    checked: dict[str, list[Check]] = {}
    for version, ranking, sold_out in weeks:
        checks = []
        if version.hotels:
            precedent = _precedent(release, version, {*sold_out})
            checks = check_ranking(ranking, evidence, version.as_of, precedent, settings)
        checked[version.week] = [c for c in checks if not version.is_thin or c.check in OF_THIN]
    held = [week for week, checks in checked.items() if not all(c.passed for c in checks)]
    for week in checked.keys() - held if held else ():
        checked[week].append(verdict(OTHER_WEEKS, False, f"{held[0]} is held"))
    return checked
