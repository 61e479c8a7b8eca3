"""What a city's new model must pass before it replaces the live one. See `Checker`."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, timedelta

import numpy as np

from stayrank.config.operations import CheckSettings
from stayrank.demand.model import DemandModel
from stayrank.identity import name_key
from stayrank.model import Tastes
from stayrank.model.rivals import median
from stayrank.model.tables import Columns
from stayrank.model.tastes import Attention
from stayrank.releases.live import Release
from stayrank.releases.migration import MIGRATED
from stayrank.releases.versions import BOOKING, OVERRULED, PASSED, SEARCH, Version
from stayrank.weeks import week_of

TOP = 10
CHURN_DAYS = 7  # a ranking older than this may well have changed beyond recognition
NEAR_DAYS = 14  # a backfill's ranking is compared with none that is older
CREEP = timedelta(days=7)  # over this long, small steps in a weight add up to one jump
FEW = 5  # a city counts as having this many hotels at least
LEAST_LOSS = 10  # events
SURE = 4  # standard errors
WEIGHT_JUMP = 1.5  # times, for the price weight and for attention
LOW_PLACE = np.array([10])  # at which attention is compared
INPUT_SIZE, OTHER_WEEKS = "input size", "other weeks"


@dataclass(frozen=True)
class Check:
    check: str
    passed: bool
    detail: str


@dataclass(frozen=True)
class Evidence:
    """What a city's model was learned from.

    Attributes:
        count: Of its bookings, or of its searches with a click.
        event: Which of the two.
        needed: The fewest that make a ranking, if not so many for each hotel.
        is_fallback: They are bookings, though the settings name a search log.
        weeks: The whole weeks of history that are counted, if older ones are left out.
    """

    count: int
    event: str = BOOKING
    needed: int | None = None
    is_fallback: bool = False
    weeks: float = np.inf

    @property
    def events(self) -> str:
        return "searches" if self.event == SEARCH else "bookings"


def verdict(name: str, passed: object, found: str, limit: object = "") -> Check:
    """Make a check whose detail gives its name, what was measured and the limit."""
    limit = limit and f" (limit {limit})"
    return Check(name, bool(passed), f"{name.capitalize()} check: {found}{limit}.")


def events_needed(ranking: Columns, settings: CheckSettings) -> int:
    """Give the fewest events from which a city's hotels can be told apart."""
    hotels = int(np.count_nonzero(ranking["bookings"]))
    return int(np.ceil(settings.min_bookings_per_hotel * max(hotels, FEW)))


def _schema(ranking: Columns) -> Check:
    """The rest of the contract is enforced when the ranking is written."""
    ids, numbers = ranking["hotel_id"], [ranking["utility"], ranking["price"]]
    sound = 0 < len({*ids}) == len(ids) and np.isfinite(numbers).all()
    found = f"{len(ids)} hotels" if sound else "it is empty, or has a repeated or infinite row"
    return verdict("schema", sound, found)


def _price_level(before: np.ndarray, now: np.ndarray, settings: CheckSettings) -> Check:
    """Sound sources can still be joined into wrong prices, as by a wrong currency."""
    was, middle, limit = median(before), median(now), settings.max_price_change**2
    found = f"the median went from {was:,.4g} to {middle:,.4g}"
    return verdict("price level", was / limit <= middle <= was * limit, found, f"{limit:.3g} times")


def _price_weight(live: Tastes, new: Tastes) -> Check:
    before, after = live.price_coefficient, new.price_coefficient
    error = np.sqrt(live.covariance[0][0] + new.covariance[0][0])
    is_near = before * WEIGHT_JUMP <= after <= before / WEIGHT_JUMP
    passed = is_near or abs(after - before) <= SURE * error
    found = f"it went from {before:.3g} to {after:.3g}"
    if new.price.basis == "assumed":  # it was lost, which only a weak estimate can be by chance
        passed = -before < 2 * SURE * error
        found = f"it was estimated at {before:.3g}, and now cannot be"
    return verdict("price weight", passed, found, f"{WEIGHT_JUMP:g} times, up or down")


def _attention(live: Attention, new: Attention) -> Check:
    (before,), (after,) = live(LOW_PLACE), new(LOW_PLACE)
    (live_error,), (new_error,) = live.error(LOW_PLACE), new.error(LOW_PLACE)
    passed = abs(after - before) <= max(np.log(WEIGHT_JUMP), SURE * np.hypot(live_error, new_error))
    found = f"tenth place went from {np.exp(before):.0%} of first's to {np.exp(after):.0%}"
    return verdict("attention", passed, found, f"{WEIGHT_JUMP:g} times, up or down")


def compare_tastes(live: Tastes, new: Tastes) -> list[Check]:
    """Check that the price weight and attention have not jumped, where they can be compared."""
    checks = []
    is_lost = new.price.basis == "assumed" and type(live) is type(new)  # any kind becomes a logit
    is_alike = live.kind == new.kind and new.price.basis == "estimated"
    if live.price.basis == "estimated" and (is_alike or is_lost):
        checks.append(_price_weight(live, new))
    if live.attention and new.attention and live.attention.basis != "assumed":
        checks.append(_attention(live.attention, new.attention))
    return checks


def compare_rankings(
    last: Version,
    before: Mapping[str, int],
    version: Version,
    now: Sequence[str],
    evidence: Evidence,
    settings: CheckSettings,
) -> Iterator[Check]:
    """Check a version against the last good one. Each is given with its hotels, best first.

    Args:
        before: With their bookings, by which they count. One that long had none may well be gone.
    """
    if last.event != evidence.event:  # searches are meant to take over from bookings
        found = f"it rests on {evidence.events}, and that of {last.as_of} did not"
        yield verdict("kind of evidence", not evidence.is_fallback, found)
        return
    # Each Monday the oldest week leaves the history, and it may have been a town's best.
    has_moved = week_of(version.as_of) != week_of(last.as_of)
    loss = max(LEAST_LOSS, has_moved * SURE * np.sqrt(last.events))
    staying = last.events * (1 - has_moved / (evidence.weeks + 1))
    least = int(np.ceil(min(settings.min_input_ratio * staying, last.events - loss)))
    found = f"{evidence.count:,} {evidence.events}, against {last.events:,} as of {last.as_of}"
    yield verdict(INPUT_SIZE, evidence.count >= least, found, f"{max(least, 0):,}")
    if version.is_thin or not before:
        return
    weights, coverage = np.array([*before.values()]) + 0.01, settings.min_hotel_coverage
    ranked = {*now}
    kept = weights[[hotel in ranked for hotel in before]].sum() / weights.sum()
    found = f"it keeps {kept:.0%} of the hotels ranked as of {last.as_of}, by their bookings"
    yield verdict("hotel coverage", kept >= coverage, found, f"{coverage:.0%}")
    if last.week == version.week and (version.as_of - last.as_of).days <= CHURN_DAYS:
        top = {*[*before][:TOP]}
        known = [hotel for hotel in now if hotel in before]  # a young log meets new ones daily
        gone = len(top - {*known[: 2 * TOP]}) / len(top)
        found = f"{gone:.0%} of the top ten of {last.as_of} left the top twenty"
        yield verdict("churn", gone <= settings.max_churn, found, f"{settings.max_churn:.0%}")


def is_yardstick(release: Release, version: Version) -> bool:
    """Tell whether a version is newer than the last upgrade and its city's accepted changes."""
    accepted = release.accepted_at.get(name_key(version.city), version.computed_at)
    return accepted <= version.computed_at and not version.batch.endswith(MIGRATED)


def _dissent(release: Release, version: Version) -> tuple[float, float] | None:
    model = release.fitted(version.model_id)
    return model.dissent.get(version.city) if isinstance(model, DemandModel) else None


def _shared_weights(release: Release, version: Version) -> list[Check]:
    """Fail a city whose bookings contradict the others', unless it has been accepted so."""
    if not (weights := _dissent(release, version)):
        return []
    live = release.record.newest_passing(version.city)
    found = (
        "the weight of price in its bookings is {:.3g}, against {:.3g} in other cities, as when "
        "prices are on the wrong rows"
    )
    return [verdict("shared weights", live and _dissent(release, live), found.format(*weights))]


def _precedent(release: Release, version: Version) -> Version | None:
    """Find the last good version of the week, else of the city, else any later one."""
    as_of = version.as_of
    for week, until in [(version.week, as_of), (None, as_of), (None, date.max)]:
        last = release.record.newest_passing(version.city, week, until)
        if last and last.hotels and release.archive.has(last):
            return last if is_yardstick(release, last) else None
    return None


def _week_before(release: Release, last: Version) -> Version:
    """Go back a week from a city's last good version, but not past an operator's decision."""
    oldest = last
    for version in release.record.newest_first(last.city, until=last.as_of):
        if oldest.detail == OVERRULED or last.as_of - version.as_of >= CREEP:
            break
        is_good = version.verdict == PASSED and is_yardstick(release, version)
        if is_good and release.archive.has(version):
            oldest = version
    return oldest


class Checker:
    """Checks the versions that come from one fit.

    Args:
        shared: What the fit as a whole has been checked for.
    """

    def __init__(self, release: Release, settings: CheckSettings, shared: Sequence[Check]) -> None:
        self.release, self.settings, self.shared = release, settings, shared
        self._against: dict[str, list[Check]] = {}  # by the id of an earlier model

    def _tastes(self, earlier: Version, version: Version) -> list[Check]:
        if earlier.model_id not in self._against:
            fits = (self.release.fitted(one.model_id) for one in (earlier, version))
            self._against[earlier.model_id] = compare_tastes(*fits)
        return self._against[earlier.model_id]

    def _check_week(
        self, version: Version, ranking: Columns, sold_out: Collection[str], evidence: Evidence
    ) -> list[Check]:
        release = self.release
        checks = [_schema(ranking), *_shared_weights(release, version)]
        if not (last := _precedent(release, version)):
            return checks
        tastes = self._tastes(last, version)
        if version.is_nightly and not version.is_thin and all(check.passed for check in tastes):
            of_week = self._tastes(_week_before(release, last), version)
            tastes = tastes if all(check.passed for check in of_week) else of_week
        checks += [*self.shared, *tastes]
        days = (version.as_of - last.as_of).days
        is_old = days > NEAR_DAYS and not version.is_nightly
        has_dwindled = days > CHURN_DAYS and version.is_thin  # it has been left out since
        if days < 0 or is_old or has_dwindled or last.is_thin:
            return checks
        rows = release.former_order(last)
        if last.week == version.week:
            checks.append(_price_level(rows["price"], ranking["price"], self.settings))
        sold = zip(rows["hotel_id"].tolist(), np.nan_to_num(rows["bookings"]).tolist(), strict=True)
        before = {hotel: count for hotel, count in sold if hotel not in sold_out}
        now = ranking["hotel_id"].tolist()
        return [*checks, *compare_rankings(last, before, version, now, evidence, self.settings)]

    def check_city(
        self, weeks: Collection[tuple[Version, Columns, Collection[str]]], evidence: Evidence
    ) -> dict[str, list[Check]]:
        """Give each week's checks. The weeks share their input, so a fault in one holds them all.

        Args:
            weeks: Each version with its ranking, and the hotels that it leaves out as sold out.
        """
        checked = {
            version.week: self._check_week(version, ranking, {*sold_out}, evidence)
            if version.hotels
            else []
            for version, ranking, sold_out in weeks
        }
        held = [week for week, checks in checked.items() if not all(c.passed for c in checks)]
        for week in checked.keys() - held if held else ():
            checked[week].append(verdict(OTHER_WEEKS, False, f"{held[0]} is held"))
        return checked
