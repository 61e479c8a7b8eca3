"""Judging each day of a profile by the trusted days before it, and by the other cities' same day.

A figure that is beyond its limit starts a run of days. The run becomes a finding once its days
together rule out chance, which takes one day in a large city and several in a small one. Nothing
is learned from a run while it lasts, so a fault never becomes the normal by itself.
"""

from collections.abc import Sequence
from datetime import date

import numpy as np
import pandas as pd

from stayrank.checks.findings import PAST, Finding
from stayrank.checks.measures import LIKELY, MATCH, NEW, PRICE, ROWS, SURE, Figures
from stayrank.checks.samples import HotelMemory
from stayrank.checks.sources import EVIDENCE, day_number, day_numbers, day_of
from stayrank.checks.traffic import Traffic
from stayrank.config.operations import CheckSettings

FADING = 0.9  # of the normal's weight, with each day that adds to it
DAY_WEIGHT, COUNT_MEMORY = 20, 200  # in events: the most for one day's level, the least for a rate
SWINGS = 4  # a figure may move by this many times its usual move
FORMER_DAYS = 42  # after an accepted change, the former normal stays normal for this long
LAST_SILENT_DAY = 60  # of those after a source's rows stop, the last to be judged
OPEN_DAYS = 7
MOST_CITIES, LEAST_CITIES = 0.7, 3  # with a figure beyond its limit, for a fault of the source
SEARCH_HOTELS = 3  # as many hotels as one search's list counts for, since they come together


def _mean(total: np.ndarray | float, count: np.ndarray) -> np.ndarray:
    return total / np.maximum(count, 1e-9)


class _Judge:
    """Goes through a profile's days. Its matrices are of cities by figures."""

    def __init__(self, source: str, profile: pd.DataFrame, settings: CheckSettings) -> None:
        self.source, self.figures = source, Figures(source, profile, settings)
        self.city, self.cities = profile["city"].factorize()
        self.counts = profile["events"].to_numpy(float)
        currency = pd.Series(profile["currency"].factorize()[0])
        weight = pd.Series(self.counts).groupby([self.city, currency]).transform("sum")
        self.figures.forget_prices((weight < weight.groupby(self.city).transform("max")).to_numpy())
        self.memory = HotelMemory(profile, self.city)
        self.traffic = Traffic(len(self.cities), has_weekdays=source in EVIDENCE)
        shape = len(self.cities), len(self.figures.names)
        self.normal, self.weight, self.spread, self.swing, self.former = np.zeros((5, *shape))
        self.former_until, self.accepted_until = np.full((2, *shape), -1)
        # Each run's events, and the sums over them of its values, those expected and spreads.
        self.sums = np.zeros((4, *shape))
        self.first, self.last = np.zeros((2, *shape), int)
        self.is_found, self.is_likely = np.zeros((2, *shape), bool)
        self.findings: list[tuple[int, Finding]] = []

    def accept(self, change: Finding) -> None:
        """Make an accepted change the normal."""
        if change.city not in self.cities or change.figure not in self.figures.place:
            return
        at = self.cities.get_loc(change.city), self.figures.place[change.figure]
        self.former[at], self.former_until[at] = self.normal[at], day_number(change.last_day)
        self.former_until[at] += FORMER_DAYS
        self.normal[at] = np.log(change.after) if self.figures.is_size[at[1]] else change.after
        self.weight[at] = min(self.weight[at], DAY_WEIGHT)
        if change.figure == ROWS:
            self.traffic.restart(at[0], change.after)
        self.accepted_until[at] = day_number(change.last_day)

    def _observe(self, cities: np.ndarray, cells: np.ndarray) -> np.ndarray:
        """Give some cities' events, values and spreads, from those of their cells that exist."""
        figures = self.figures
        today = np.zeros((3, len(cities), len(figures.names)))
        row = np.searchsorted(cities, self.city[cells])
        today[:, row] = figures.events[cells], figures.values[cells], figures.spreads[cells]
        compared = {NEW: self.memory.new_share(cells)}
        compared |= {MATCH + name: self.memory.match(cells, name) for name in self.memory.values}
        for name, (values, hotels) in compared.items():
            events = np.minimum(hotels, SEARCH_HOTELS * self.counts[cells])
            today[:2, row, figures.place[name]] = events, values
        return today

    def _range(self, day: int, cities: np.ndarray, counts: np.ndarray) -> list[np.ndarray]:
        """Give the least and the most that are normal. Prices may move as far as demand has."""
        normal = self.normal[cities]
        former = np.where(self.former_until[cities] >= day, self.former[cities], normal)
        least, most = np.minimum(normal, former), np.maximum(normal, former)
        if self.source in EVIDENCE and PRICE in self.figures.place:
            surge, limit = self.traffic.surge(day, counts)[cities], self.figures.price_limit
            least[:, self.figures.place[PRICE]] += surge.clip(-limit, 0)
            most[:, self.figures.place[PRICE]] += surge.clip(0, limit)
        return [least, most]

    def _units(self, cities: np.ndarray) -> np.ndarray:
        is_mean, typical = self.figures.is_mean, np.zeros(len(self.figures.names))
        weight = (self.weight[:, is_mean] - 1).clip(0)  # one event shows no spread
        typical[is_mean] = _mean((weight * self.spread[:, is_mean]).sum(axis=0), weight.sum(axis=0))
        return self.figures.units(self.normal[cities], np.maximum(self.spread[cities], typical))

    def _excess(self, sums: np.ndarray, units: np.ndarray, swing: np.ndarray) -> np.ndarray:
        """Give how far some days' values are from those expected, as a multiple of the limit."""
        gap = self.figures.gap(_mean(sums[1], sums[0]), _mean(sums[2], sums[0]), units)
        return np.abs(gap) / self.figures.limit(gap, swing)

    def _certainty(self, sums: np.ndarray, units: np.ndarray, weight: np.ndarray) -> np.ndarray:
        found, expected, spreads = _mean(sums[1:], sums[0])
        doubt = _mean(1.0, sums[0]) + _mean(1.0, weight)
        return self.figures.certainty(found, expected, units, spreads, doubt)

    def _is_everywhere(
        self, today: np.ndarray, is_beyond: np.ndarray, units: np.ndarray, weight: np.ndarray
    ) -> np.ndarray:
        """Tell which figures are off in most cities, and surely so in all of them together."""
        events = np.minimum(today[0], DAY_WEIGHT)
        is_common = (events * is_beyond).sum(axis=0) > MOST_CITIES * events.sum(axis=0)
        is_common &= is_beyond.sum(axis=0) >= LEAST_CITIES
        if not is_common.any():
            return is_common
        pooled = (today * _mean(events, today[0])).sum(axis=1)
        units = _mean((events * units).sum(axis=0), pooled[0]) + 1e-9
        past = (weight * (events > 0)).sum(axis=0)
        is_sure = self._certainty(today.sum(axis=1), units, past) > SURE
        return is_common & is_sure & (self._excess(pooled, units, np.zeros(1)) >= 1)

    def close(self, cities: np.ndarray, is_ending: np.ndarray, open_since: float = np.inf) -> None:
        """Make findings of the runs that end. One that is only likely to be a fault is minor."""
        is_finding = is_ending & (self.is_found[cities] | self.is_likely[cities])
        for row, place in zip(*np.nonzero(is_finding), strict=True):
            at = cities[row], place
            events, found, expected, _ = self.sums[:, cities[row], place]
            measure, _, column = self.figures.names[place].partition(":")
            has_few = events < self.figures.least_events and measure != "events"
            finding = Finding(
                self.source,
                self.cities[at[0]],
                measure,
                column,
                day_of(self.first[at]),
                day_of(self.last[at]),
                self.figures.shown(place, expected / events),
                self.figures.shown(place, found / events),
                is_open=bool(self.last[at] >= open_since),
                is_minor=bool(has_few or not self.is_found[at]),
            )
            self.findings.append((place, finding))

    def _learn(self, cities: np.ndarray, sums: np.ndarray, units: np.ndarray) -> None:
        figures, normal, weight = self.figures, self.normal[cities], self.weight[cities]
        values, spreads = _mean(sums[1], sums[0]), _mean(sums[3], sums[0])
        added = np.where(figures.is_count, sums[0], np.minimum(sums[0], DAY_WEIGHT))
        least = np.minimum(weight, np.where(figures.is_count, COUNT_MEMORY, DAY_WEIGHT))
        total = np.where(added > 0, np.maximum(FADING * weight, least) + added, weight)
        share = _mean(added, total)
        is_move = ~figures.is_count & (weight > 0) & (self.accepted_until[cities] < 0)
        moves = is_move * ((values - normal) / units) ** 2
        self.swing[cities] += np.minimum(share, 1 - FADING) * (moves - self.swing[cities])
        # A column that is constant within a search shows its spread only from day to day.
        spreads = spreads + (figures.is_mean & (weight > 0)) * (1 - share) * (values - normal) ** 2
        self.spread[cities] += share * (spreads - self.spread[cities])
        self.normal[cities], self.weight[cities] = normal + share * (values - normal), total

    def _remember(self, cells: np.ndarray, is_trusted: np.ndarray) -> None:
        place = self.figures.place
        self.memory.learn_ids(cells[is_trusted[:, place[NEW]]])
        for name in self.memory.values:
            self.memory.learn_values(cells[is_trusted[:, place[MATCH + name]]], name)

    def judge(
        self, day: int, cells: np.ndarray, is_whole: bool, is_skipped: np.ndarray, may_fail: bool
    ) -> None:
        """Judge one day's cells, and learn from those that pass.

        Args:
            is_skipped: By city, whether the day is known to be set aside.
        """
        figures, of_rows = self.figures, self.figures.place[ROWS]
        counts = np.bincount(self.city[cells], self.counts[cells], len(self.cities))
        is_counted, fewest, peak = self.traffic.expect(day, counts, is_whole)
        is_counted &= self.source in (*EVIDENCE, "rates")
        cities = np.flatnonzero((is_counted | (counts > 0)) & ~is_skipped)
        cells = cells[~is_skipped[self.city[cells]]]

        events, values, spreads = self._observe(cities, cells)
        least, most = self._range(day, cities, counts)
        events[:, of_rows], values[:, of_rows] = is_counted[cities], counts[cities]
        least[:, of_rows], most[:, of_rows] = fewest[cities], peak[cities]
        is_accepted = self.accepted_until[cities] >= day
        self.accepted_until[cities] = np.where(is_accepted, self.accepted_until[cities], -1)
        weight, units = self.weight[cities], self._units(cities)
        weight[:, of_rows] = 1 / (1 - FADING)
        swing = SWINGS * np.sqrt(self.swing[cities])
        expected = np.where(weight > 0, values.clip(least, most), values)
        today = events * np.array([np.ones_like(values), values, expected, spreads])
        may_start = (events > 0) & ~is_accepted & may_fail
        is_judged = may_start & (weight >= figures.least_events)

        before, was_found = self.sums[:, cities], self.is_found[cities]
        excess, was_running = self._excess(today, units, swing), before[0] > 0
        is_beyond = is_judged & (excess >= 1)
        goes_on = is_judged & (excess >= np.minimum(1, self._excess(before, units, swing) / 2))
        goes_on &= was_running & (was_found | (self._excess(before + today, units, swing) >= 1))
        is_ending = was_running & (events > 0) & ~goes_on
        self.close(cities, is_ending)

        is_everywhere = self._is_everywhere(today * is_judged, is_beyond, units, weight)
        is_dragged = is_everywhere & may_start & ~is_judged  # it has no past of its own
        if is_dragged.any():
            usual = _mean((today[2] * is_judged).sum(axis=0), (events * is_judged).sum(axis=0))
            today[2] = np.where(is_dragged, events * usual, today[2])
        is_in_run = goes_on | is_beyond | is_dragged
        sums = before * ~is_ending + today * is_in_run
        certainty = self._certainty(sums, units, weight)
        is_sure = (certainty > SURE) | is_everywhere
        self.is_likely[cities] = (sums[0] > 0) & (certainty > LIKELY) & figures.is_lasting
        is_found = (was_found & ~is_ending) | (is_in_run & is_sure)
        self.sums[:, cities], self.is_found[cities] = sums, is_found
        self.first[cities] = np.where(is_in_run & ~goes_on, day, self.first[cities])
        self.last[cities] = np.where(is_in_run, day, self.last[cities])

        is_aside = (is_found & is_in_run).any(axis=1)
        is_trusted = ~is_in_run & ~is_aside[:, None]
        self._learn(cities, today * is_trusted + before * (is_ending & ~was_found), units)
        self._remember(cells, is_trusted[np.searchsorted(cities, self.city[cells])])
        is_usual = ~is_skipped & is_whole
        is_usual[cities] &= ~is_aside
        self.traffic.learn(day, counts, is_usual)


def _calendar(source: str, days: np.ndarray) -> tuple[np.ndarray, float]:
    """List the days to judge, and give the first that the export may have cut short.

    That is the newest one that follows a day with rows. Any later rows have stray dates.
    """
    days = np.unique(days)
    if source not in EVIDENCE:
        return days, np.inf
    following = days[1:][np.diff(days) == 1]
    newest = following[-1] if len(following) else days[-1]
    silent = (days[:, None] + np.arange(LAST_SILENT_DAY)).ravel()
    return np.union1d(days, silent[silent < newest]), newest


def _by_cause(findings: list[Finding]) -> list[Finding]:
    """Put last each finding that began days after another, which it only follows from."""
    of_city: dict[str, list[Finding]] = {}
    for finding in findings:
        of_city.setdefault(finding.city, []).append(finding)

    def follows(finding: Finding) -> bool:
        others = (one for one in of_city[finding.city] if one.overlaps(finding))
        return any(
            (finding.first_day - one.first_day).days > 1 for one in others if not one.is_minor
        )

    return sorted(findings, key=follows)


def judge_days(
    source: str,
    profile: pd.DataFrame,
    settings: CheckSettings,
    accepted: Sequence[Finding] = (),
    since: date = date.min,
    earlier: Sequence[Finding] = (),
) -> list[Finding]:
    """Find the runs of days that fail, in the order of their likeliest causes.

    Args:
        since: The days before it are only learned from, but for those of the `earlier` findings.
    """
    if profile.empty:
        return []
    judge, days = _Judge(source, profile, settings), day_numbers(profile["day"])
    cells_on = pd.Series(days).groupby(days).indices
    calendar, newest = _calendar(source, days)
    changes = sorted((c for c in accepted if c.against == PAST), key=lambda c: c.first_day)
    changes = [change for change in changes if day_number(change.last_day) >= calendar[0]]
    known = [one for one in earlier if one.city in judge.cities]
    of_city = judge.cities.get_indexer([one.city for one in known])
    firsts = np.array([day_number(one.first_day) for one in known])
    lasts = np.array([day_number(one.last_day) for one in known])
    for day in calendar.tolist():
        while changes and day_number(changes[0].first_day) <= day:
            judge.accept(changes.pop(0))
        is_skipped = np.zeros(len(judge.cities), bool)
        is_skipped[of_city[(firsts <= day) & (day <= lasts)]] = True
        cells = cells_on.get(day, np.zeros(0, int))
        judge.judge(day, cells, day < newest, is_skipped, may_fail=day >= day_number(since))
    open_since = min(newest, calendar[-1]) - OPEN_DAYS
    judge.close(np.arange(len(judge.cities)), judge.sums[0] > 0, open_since)
    return _by_cause([finding for _, finding in sorted(judge.findings, key=lambda pair: pair[0])])
