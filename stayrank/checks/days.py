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
from stayrank.checks.measures import LEVEL, LIKELY, MATCH, NEW, ROWS, SURE, Figures
from stayrank.checks.samples import HotelMemory, correlations, shifts
from stayrank.checks.sources import CheckedSource, day_number, day_numbers, day_of
from stayrank.checks.traffic import Traffic
from stayrank.config.operations import CheckSettings

FADING = 0.9  # of the normal's weight, with each day that adds to it
DAY_WEIGHT, COUNT_MEMORY = 20, 200  # in events: the most for one day's level, the least for a rate
SWINGS = 4  # a figure may move by this many times its usual move
FORMER_DAYS = 42  # after an accepted change, the former normal stays normal for this long
LAST_SILENT_DAY = 60  # of those after a source's rows stop, the last to be judged
OPEN_DAYS = 7
USUAL_CELLS = 12_000  # days of cities, up to which `SURE` and `LIKELY` hold as they are
# A fine figure needs this weight of past, rows within these days, and no more of a surge.
FINE_PAST, FINE_GAP, FINE_SURGE = 100, 2, 0.4
FINE_SWINGS, FINE_DAYS = 3, 10  # the second is how long a change in it must last
MOST_CITIES, LEAST_CITIES = 0.7, 3  # with a figure that is off, for a fault of the source
OFF = 0.6  # of its limit, from which a figure counts among those
SEARCH_HOTELS = 3  # as many hotels as one search's list counts for, since they come together


def _mean(total: np.ndarray | float, count: np.ndarray) -> np.ndarray:
    return total / np.maximum(count, 1e-9)


class _Judge:
    """Goes through a profile's days. Its matrices are of cities by figures.

    `sums` stack four of them: the events of some days, and the sums over those events of the
    values, of those expected, and of the spreads.
    """

    def __init__(
        self, source: CheckedSource, profile: pd.DataFrame, settings: CheckSettings
    ) -> None:
        self.source, self.figures = source, Figures(source, profile, settings)
        self.most_surge = np.log(settings.max_price_change)
        self.city, self.cities = profile["city"].factorize()
        # Among more cities and days, chance reaches further.
        more = 2 * np.log(max(1, len(profile) / USUAL_CELLS))
        self.sure, self.likely = np.sqrt(np.square([SURE, LIKELY]) + more)
        self.counts = profile["events"].to_numpy(float)
        currency = pd.Series(profile["currency"].factorize()[0])
        weight = pd.Series(self.counts).groupby([self.city, currency]).transform("sum")
        is_foreign = (weight < weight.groupby(self.city).transform("max")).to_numpy()
        self.figures.forget_prices(is_foreign)
        self.memory = HotelMemory(profile, self.city)
        if "price" in self.memory.values:
            self.memory.values["price"] = np.where(
                is_foreign[:, None], np.nan, self.memory.values["price"]
            )
        self.traffic = Traffic(len(self.cities), has_weekdays=source.is_evidence)
        shape = len(self.cities), len(self.figures.names)
        self.normal, self.weight, self.spread, self.swing, self.former = np.zeros((5, *shape))
        self.former_until, self.accepted_until = np.full((2, *shape), -1)
        self.last_seen = np.zeros(len(self.cities), int)
        self.first_price = np.zeros(len(self.cities))  # the hotels' usual prices stay at its level
        self.runs = np.zeros((4, *shape))  # their sums
        self.first, self.last, self.length = np.zeros((3, *shape), int)
        self.is_found, self.is_likely = np.zeros((2, *shape), bool)
        self.findings: list[tuple[tuple, Finding]] = []

    def accept(self, change: Finding) -> None:
        """Learn a column's normal anew from the days of an accepted change."""
        if change.city not in self.cities:
            return
        city, last = self.cities.get_loc(change.city), day_number(change.last_day)
        is_changed = self.figures.columns == change.column
        is_new = is_changed & (self.accepted_until[city] < 0) & (self.weight[city] > 0)
        self.former[city, is_new] = self.normal[city, is_new]
        self.former_until[city, is_new] = last + FORMER_DAYS
        self.weight[city, is_changed] = 0
        self.accepted_until[city, is_changed] = self.accepted_until[city, is_changed].clip(last)
        if change.figure == ROWS:
            self.traffic.restart(city, change.after)

    def _observe(self, cities: np.ndarray, cells: np.ndarray) -> np.ndarray:
        """Give some cities' events, values and spreads, from those of their cells that exist."""
        figures, memory, place = self.figures, self.memory, self.figures.place
        own = np.array([figures.events[cells], figures.values[cells], figures.spreads[cells]])
        most = SEARCH_HOTELS * self.counts[cells]
        compared = {MATCH + n: correlations(*memory.pairs(cells, n)) for n in memory.values}
        for name, (values, hotels) in (compared | {NEW: memory.new_share(cells)}).items():
            own[:2, :, place[name]] = np.minimum(hotels, most), values
        if LEVEL in place:
            (events, median, _), city = own[:, :, place[LEVEL]], self.city[cells]
            hotels, shift, spread = shifts(*memory.pairs(cells, "price"))
            self.first_price[city] = np.where(
                self.first_price[city], self.first_price[city], median * (events > 0)
            )
            events = np.minimum(hotels, events)
            own[:, :, place[LEVEL]] = events, self.first_price[city] + shift, spread
        today = np.zeros((3, len(cities), len(figures.names)))
        today[:, np.searchsorted(cities, self.city[cells])] = own
        return today

    def _range(self, day: int, cities: np.ndarray, surge: np.ndarray) -> list[np.ndarray]:
        """Give the least and the most that are normal. Prices may move as far as demand has."""
        normal, figures = self.normal[cities], self.figures
        former = np.where(self.former_until[cities] >= day, self.former[cities], normal)
        surge = surge.clip(-self.most_surge, self.most_surge)[:, None]
        surge = surge * (figures.is_price & ~figures.is_fine)
        return [
            np.minimum(normal, former) + surge.clip(max=0),
            np.maximum(normal, former) + surge.clip(min=0),
        ]

    def _units(self, cities: np.ndarray) -> np.ndarray:
        weight = (self.weight - 1).clip(0)  # one event shows no spread
        typical = _mean((weight * self.spread).sum(axis=0), weight.sum(axis=0))
        return self.figures.units(self.normal[cities], np.maximum(self.spread[cities], typical))

    def _excess(
        self, sums: np.ndarray, units: np.ndarray, swing: np.ndarray | float = 0.0
    ) -> np.ndarray:
        """Give how far some days' values are from those expected, as a multiple of the limit."""
        gap = self.figures.gap(_mean(sums[1], sums[0]), _mean(sums[2], sums[0]), units)
        return np.abs(gap) / self.figures.limit(gap, swing)

    def _certainty(self, sums: np.ndarray, units: np.ndarray, weight: np.ndarray) -> np.ndarray:
        found, expected, spreads = _mean(sums[1:], sums[0])
        doubt = _mean(1.0, sums[0]) + _mean(1.0, weight)
        return self.figures.certainty(found, expected, units, spreads, doubt)

    def _is_everywhere(
        self, today: np.ndarray, is_off: np.ndarray, units: np.ndarray, weight: np.ndarray
    ) -> np.ndarray:
        """Tell which figures are off in most cities, and surely so in all of them together."""
        events = np.minimum(today[0], DAY_WEIGHT)
        is_common = (events * is_off).sum(axis=0) > MOST_CITIES * events.sum(axis=0)
        is_common &= is_off.sum(axis=0) >= LEAST_CITIES
        if not is_common.any():
            return is_common
        pooled = (today * _mean(events, today[0])).sum(axis=1)
        units = _mean((events * units).sum(axis=0), pooled[0]) + 1e-9
        past = (weight * (events > 0)).sum(axis=0)
        is_sure = self._certainty(today.sum(axis=1), units, past) > SURE
        return is_common & is_sure & (self._excess(pooled, units) >= 1)

    def close(self, cities: np.ndarray, is_ending: np.ndarray, open_since: float = np.inf) -> None:
        """Make findings of the runs that end. One that is only likely to be a fault is minor."""
        is_finding = is_ending & (self.is_found[cities] | self.is_likely[cities])
        for row, place in zip(*np.nonzero(is_finding), strict=True):
            at = cities[row], place
            events, found, expected, _ = self.runs[:, cities[row], place]
            measure, _, column = self.figures.names[place].partition(":")
            finding = Finding(
                self.source.name,
                self.cities[at[0]],
                measure,
                column,
                day_of(self.first[at]),
                day_of(self.last[at]),
                self.figures.shown(place, expected / events),
                self.figures.shown(place, found / events),
                is_open=bool(self.last[at] >= open_since),
                is_minor=bool(events < self.figures.least_events[place] or not self.is_found[at]),
            )
            self.findings.append(((place, -events), finding))

    def _follow_runs(
        self, day: int, cities: np.ndarray, today: np.ndarray, weight: np.ndarray, units: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Start, continue and end runs.

        Returns:
            Which figures are in a run today, and the sums of the runs that came to nothing.
        """
        figures, before, was_found = self.figures, self.runs[:, cities], self.is_found[cities]
        swing = np.where(figures.is_fine, FINE_SWINGS, SWINGS) * np.sqrt(self.swing[cities])
        was_running, has_past = before[0] > 0, weight >= figures.least_events
        is_steady = (weight >= FINE_PAST) & (day - self.last_seen[cities] <= FINE_GAP)[:, None]
        may_run = (today[0] > 0) & (self.accepted_until[cities] < 0)
        is_judged = may_run & has_past & (~figures.is_fine | is_steady | was_running)
        excess = is_judged * self._excess(today, units, swing)
        goes_on = is_judged & (excess >= np.minimum(1, self._excess(before, units, swing) / 2))
        goes_on &= was_running & (was_found | (self._excess(before + today, units, swing) >= 1))
        is_in_run = goes_on | (excess >= 1)

        # A fault of the whole source takes with it the cities that are too small to show it.
        is_everywhere = self._is_everywhere(today * is_judged, excess >= OFF, units, weight)
        if is_everywhere.any():
            usual = _mean((today[2] * is_judged).sum(axis=0), (today[0] * is_judged).sum(axis=0))
            is_off = ~has_past | was_running | (self._excess(today, units) >= OFF / 2)
            is_taken = is_everywhere & may_run & is_off
            today[2] = np.where(is_taken & ~has_past, today[0] * usual, today[2])
            goes_on |= is_taken & was_running & (was_found | self.is_likely[cities])
            is_in_run |= is_taken
        is_ending = was_running & (today[0] > 0) & ~goes_on
        self.close(cities, is_ending)

        sums = before * ~is_ending + today * is_in_run
        length = self.length[cities] * (was_running & ~is_ending) + is_in_run
        certainty = np.where(
            is_everywhere & is_in_run, np.inf, self._certainty(sums, units, weight)
        )
        is_sure = is_in_run & (certainty > self.sure) & (length >= FINE_DAYS * figures.is_fine)
        is_found = (was_found & ~is_ending) | is_sure
        sums *= is_found | ~((is_found & is_in_run) @ figures.is_alike)  # its fault is known
        self.runs[:, cities], self.length[cities], self.is_found[cities] = sums, length, is_found
        self.is_likely[cities] = (sums[0] > 0) & (certainty > self.likely) & figures.is_harmful
        self.first[cities] = np.where(is_in_run & ~goes_on, day, self.first[cities])
        self.last[cities] = np.where(is_in_run, day, self.last[cities])
        return is_in_run, before * (is_ending & ~was_found)

    def _learn(self, cities: np.ndarray, sums: np.ndarray, units: np.ndarray) -> None:
        figures, normal, weight = self.figures, self.normal[cities], self.weight[cities]
        values, expected, spreads = _mean(sums[1:], sums[0])
        added = np.where(figures.is_count, sums[0], np.minimum(sums[0], DAY_WEIGHT))
        least = np.minimum(weight, np.where(figures.is_count, COUNT_MEMORY, DAY_WEIGHT))
        total = np.where(added > 0, np.maximum(FADING * weight, least) + added, weight)
        share = _mean(added, total)
        is_move = figures.may_swing & (self.accepted_until[cities] < 0)
        moves = is_move * ((values - expected) / units) ** 2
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
        of_rows = self.figures.place[ROWS]
        counts = np.bincount(self.city[cells], self.counts[cells], len(self.cities))
        is_counted, fewest, peak = self.traffic.expect(day, counts, is_whole)
        is_counted &= self.source.is_regular
        cities = np.flatnonzero((is_counted | (counts > 0)) & ~is_skipped)
        cells = cells[~is_skipped[self.city[cells]]]

        events, values, spreads = self._observe(cities, cells)
        surge = self.traffic.surge(day, counts)[cities] * self.source.is_evidence
        is_stirred = np.abs(surge) > FINE_SURGE + 2 / np.sqrt(1 + counts[cities])
        events[np.ix_(is_stirred, self.figures.is_fine)] = 0
        least, most = self._range(day, cities, surge)
        events[:, of_rows], values[:, of_rows] = is_counted[cities], counts[cities]
        least[:, of_rows], most[:, of_rows] = fewest[cities], peak[cities]
        weight, units = self.weight[cities], self._units(cities)
        weight[:, of_rows] = 1 / (1 - FADING)
        expected = np.where(weight > 0, values.clip(least, most), values)
        today = events * np.array([np.ones_like(values), values, expected, spreads])
        is_in_run, dropped = np.zeros(events.shape, bool), np.zeros(1)
        if may_fail:
            is_in_run, dropped = self._follow_runs(day, cities, today, weight, units)

        is_aside = (self.is_found[cities] & is_in_run).any(axis=1)
        is_trusted = ~is_in_run & ~is_aside[:, None]
        self._learn(cities, today * is_trusted + dropped, units)
        self._remember(cells, is_trusted[np.searchsorted(cities, self.city[cells])])
        is_usual = ~is_skipped & is_whole
        is_usual[cities] &= ~is_aside
        self.traffic.learn(day, counts, is_usual)
        self.last_seen[counts > 0] = day


def _calendar(source: CheckedSource, days: np.ndarray) -> tuple[np.ndarray, float]:
    """List the days to judge, and give the first that the export may have cut short.

    That is the newest one that follows a day with rows. Any later rows have stray dates.
    """
    days = np.unique(days)
    if not source.is_evidence:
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
    source: CheckedSource,
    profile: pd.DataFrame,
    settings: CheckSettings,
    accepted: Sequence[Finding] = (),
    since: date = date.min,
    earlier: Sequence[Finding] = (),
) -> list[Finding]:
    """Find the runs of days that fail, in the order of their likeliest causes.

    Args:
        since: The days before it are only learned from. Those of `earlier` findings are skipped.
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
        judge.accepted_until[judge.accepted_until < day] = -1
        while changes and day_number(changes[0].first_day) <= day:
            judge.accept(changes.pop(0))
        is_skipped = np.zeros(len(judge.cities), bool)
        is_skipped[of_city[(firsts <= day) & (day <= lasts)]] = True
        cells = cells_on.get(day, np.zeros(0, int))
        judge.judge(day, cells, day < newest, is_skipped, may_fail=day >= day_number(since))
    open_since = min(newest, calendar[-1]) - OPEN_DAYS
    judge.close(np.arange(len(judge.cities)), judge.runs[0] > 0, open_since)
    return _by_cause([finding for _, finding in sorted(judge.findings, key=lambda pair: pair[0])])
