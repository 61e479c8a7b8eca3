"""Judging each day of a profile by the trusted days before it, and by the other cities' same day.

A figure that is beyond its limit starts a run of days. The run becomes a finding once its days
together rule out chance, which takes one day in a large city and several in a small one. Nothing
is learned from a run while it lasts, so a fault never becomes the normal by itself.

A festival shows in a city's demand and in all of its sources, and a broken export in one source.
So the sources go through the days together, and prices may move as far as the others bear out.
"""

from collections.abc import Sequence
from datetime import date
from typing import NamedTuple

import numpy as np
import pandas as pd

from stayrank.checks.attendance import Attendance
from stayrank.checks.due_days import days_to_judge, last_due_days
from stayrank.checks.findings import PAST, Finding
from stayrank.checks.measures import GONE, LEVEL, LIKELY, MATCH, NEW, ROWS, SURE, Figures
from stayrank.checks.normals import DAY_WEIGHT, FADING, Normals, mean
from stayrank.checks.samples import HotelMemory, correlations, shifts
from stayrank.checks.sources import CheckedSource, day_number, day_numbers, day_of
from stayrank.checks.traffic import MOST_CITIES, Counts, Traffic
from stayrank.config.operations import CheckSettings
from stayrank.identity import name_key

SWINGS = 4  # a figure may move by this many times its usual move
OPEN_DAYS = 7
USUAL_CELLS = 12_000  # days of cities, up to which `SURE` and `LIKELY` hold as they are
FINE_PAST, FINE_GAP = 100, 2  # a fine figure needs this weight of past, and rows within these days
FINE_SWINGS = 3
LASTING_DAYS = 10  # of an unbroken run, which neither a festival nor chance is likely to give
LEAST_CITIES = 3  # with a figure that is off, for a fault of the source
OFF = 0.6  # of its limit, from which a figure counts among those
TRACE = 1e-3  # events, with which a city too small to be measured takes the others' figure
FAR = 2  # limits, beyond which a fine figure that moves in all cities at once need not last
SEARCH_HOTELS = 3  # as many hotels as one search's list counts for, since they come together
SIGN_ERRORS = 2  # standard errors, beyond which a move in demand or prices bears out another


class _Day(NamedTuple):
    """What a source shows on one day.

    Attributes:
        cities: Those to judge. `events`, `values` and `spreads` have a row for each.
        counts: Every city's events. `is_skipped` tells whose day is known to be set aside.
    """

    number: int
    cells: np.ndarray
    cities: np.ndarray
    counts: np.ndarray
    is_skipped: np.ndarray
    usual_counts: Counts
    events: np.ndarray
    values: np.ndarray
    spreads: np.ndarray


class DayJudge:
    """Goes through one source's days. Its matrices are of cities by figures.

    `sums` stack four of them: the events of some days, and the sums over those events of the
    values, of those expected, and of the spreads.

    Args:
        since: The days before it are only learned from. Those of `earlier` findings are skipped.

    Attributes:
        demand_moves: By city, the log of today's demand over the usual, beyond chance.
        price_moves: The same for its latest prices.
    """

    def __init__(
        self,
        source: CheckedSource,
        profile: pd.DataFrame,
        settings: CheckSettings,
        accepted: Sequence[Finding],
        since: date,
        earlier: Sequence[Finding],
    ) -> None:
        self.source, self.figures = source, Figures(source, profile, settings)
        self.most_surge = 2 * np.log(settings.max_price_change)
        self.city, self.cities = profile["city"].factorize()
        days = day_numbers(profile["day"])
        self.cells_on, self.since = pd.Series(days).groupby(days).indices, day_number(since)
        self.calendar, self.newest = days_to_judge(source, days)
        self.last_due = last_due_days(source, profile)
        changes = [one for one in accepted if one.against == PAST and one.city in self.cities]
        changes = [one for one in changes if day_number(one.last_day) >= self.calendar[0]]
        self.changes = sorted(changes, key=lambda change: change.first_day)
        known = [
            (self.cities.get_loc(one.city), day_number(one.first_day), day_number(one.last_day))
            for one in earlier
            if one.city in self.cities
        ]
        self.known = np.array(known, int).reshape(-1, 3).T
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
        self.attendance = Attendance(self.memory)
        self.traffic = Traffic(len(self.cities), source.is_evidence)
        shape = len(self.cities), len(self.figures.names)
        self.normals = Normals(len(self.cities), self.figures)
        self.last_seen, self.last_borne_out = np.zeros((2, len(self.cities)), int)
        self.first_price = np.zeros(len(self.cities))  # the hotels' usual prices stay at its level
        self.demand_moves, self.price_moves = np.zeros((2, len(self.cities)))
        self.runs = np.zeros((4, *shape))  # their sums
        self.first, self.last, self.length = np.zeros((3, *shape), int)
        self.is_found, self.is_likely = np.zeros((2, *shape), bool)
        self.findings: list[tuple[tuple, Finding]] = []

    def _accept(self, day: int) -> None:
        """Take the accepted changes that have begun by a day as the new normal."""
        while self.changes and day_number(self.changes[0].first_day) <= day:
            change = self.changes.pop(0)
            city = self.cities.get_loc(change.city)
            self.normals.accept(city, change.column, day, day_number(change.last_day))
            if change.figure == ROWS:
                self.traffic.restart(city, change.after)

    def _measure(self, cities: np.ndarray, cells: np.ndarray, pace: np.ndarray) -> np.ndarray:
        """Give some cities' events, values and spreads, from those of their cells that exist."""
        figures, memory, place = self.figures, self.memory, self.figures.place
        own = np.array([figures.events[cells], figures.values[cells], figures.spreads[cells]])
        most = SEARCH_HOTELS * self.counts[cells]
        compared = {MATCH + n: correlations(*memory.pairs(cells, n)) for n in memory.values}
        compared[NEW] = memory.new_share(cells)
        if self.source.is_regular:
            compared[GONE] = self.attendance.gone_share(cells, pace)
        for name, (values, hotels) in compared.items():
            own[:2, :, place[name]] = np.minimum(hotels, most), values
        if LEVEL in place:
            (events, median, _), city = own[:, :, place[LEVEL]], self.city[cells]
            hotels, shift, spread = shifts(*memory.pairs(cells, "price"))
            self.first_price[city] = np.where(
                self.first_price[city], self.first_price[city], median * (events > 0)
            )
            events = np.minimum(hotels, SEARCH_HOTELS * events)
            own[:, :, place[LEVEL]] = events, self.first_price[city] + shift, spread
        today = np.zeros((3, len(cities), len(figures.names)))
        today[:, np.searchsorted(cities, self.city[cells])] = own
        return today

    def observe(self, day: int) -> _Day:
        """Measure a day, and note how far it moves each city's demand and prices."""
        self._accept(day)
        city, first, last = self.known
        is_skipped = np.bincount(city, (first <= day) & (day <= last), len(self.cities)) > 0
        cells, place = self.cells_on.get(day, np.zeros(0, int)), self.figures.place
        counts = np.bincount(self.city[cells], self.counts[cells], len(self.cities))
        usual_counts = self.traffic.expect(day, counts, is_whole=day < self.newest)
        is_counted = usual_counts.is_judged & self.source.is_regular & (day <= self.last_due)
        cities = np.flatnonzero((is_counted | (counts > 0)) & ~is_skipped)
        cells = cells[~is_skipped[self.city[cells]]]
        pace = mean(counts, self.traffic.usual).clip(max=1)
        events, values, spreads = self._measure(cities, cells, pace)
        events[:, place[ROWS]], values[:, place[ROWS]] = is_counted[cities], counts[cities]

        if self.source.is_evidence:
            self.demand_moves = self.traffic.surge(day, counts, SIGN_ERRORS) * ~is_skipped
        self.price_moves[day - self.last_seen > FINE_GAP] = 0
        if level := place.get(LEVEL):
            move = values[:, level] - self.normals.value[cities, level]
            doubt = mean(1.0, events[:, level]) + mean(1.0, self.normals.weight[cities, level])
            chance = SIGN_ERRORS * np.sqrt(self.figures.variance[level] * doubt)
            self.price_moves[cities] = move * (np.abs(move) > chance + self.figures.up[level] / 2)
        return _Day(day, cells, cities, counts, is_skipped, usual_counts, events, values, spreads)

    def _expected(self, day: _Day, demand: np.ndarray, prices: np.ndarray) -> np.ndarray:
        """Give the normal values that are nearest to a day's.

        Args:
            demand: The `demand_moves` of each source, in this one's cities. Prices may follow them.
            prices: The other sources' `price_moves`. They bear out only a fine figure, since a
                wrong unit may well be in every source.
        """
        figures, cities = self.figures, day.cities
        least, most = self.normals.bounds(cities, day.number)
        least[:, figures.place[ROWS]] = day.usual_counts.least[cities]
        most[:, figures.place[ROWS]] = day.usual_counts.most[cities]
        # What moves today explains no earlier step, but for one in the midst of a real change.
        is_amid = day.number - self.last_borne_out[cities] <= FINE_GAP + 1
        is_recent = self.length[cities] <= FINE_GAP * is_amid[:, None]
        is_level = figures.is_price & figures.is_fine & is_recent
        follows_demand = is_level | (figures.is_price & ~figures.is_fine)
        moves = np.r_[demand[:, cities, None] * follows_demand, prices[:, cities, None] * is_level]
        fall = moves.min(axis=0).clip(-self.most_surge, 0)
        rise = moves.max(axis=0).clip(0, self.most_surge)
        expected = day.values.clip(least + fall, most + rise)

        # A move that is borne out is as good as accepted, so the way back is no fault either.
        move = (day.values - self.normals.value[cities]).clip(fall, rise)
        is_borne_out = np.abs(move) > figures.limit(move) / 2
        is_borne_out &= (day.events > 0) & (self.normals.weight[cities] > 0)
        self.normals.keep(cities, is_borne_out, day.number)
        self.last_borne_out[cities[is_borne_out.any(axis=1)]] = day.number
        day.events[is_borne_out & figures.is_fine] = 1  # a festival barely moves the normal
        return expected

    def _excess(
        self, sums: np.ndarray, units: np.ndarray, swing: np.ndarray | float = 0.0
    ) -> np.ndarray:
        """Give how far some days' values are from those expected, as a multiple of the limit."""
        gap = self.figures.gap(mean(sums[1], sums[0]), mean(sums[2], sums[0]), units)
        return np.abs(gap) / self.figures.limit(gap, swing)

    def _certainty(self, sums: np.ndarray, units: np.ndarray, weight: np.ndarray) -> np.ndarray:
        found, expected, spreads = mean(sums[1:], sums[0])
        doubt = mean(1.0, sums[0]) + mean(1.0, weight)
        return self.figures.certainty(found, expected, units, spreads, doubt)

    def _is_everywhere(
        self,
        today: np.ndarray,
        is_off: np.ndarray,
        was_off: np.ndarray,
        units: np.ndarray,
        weight: np.ndarray,
    ) -> np.ndarray:
        """Tell which figures are off in most cities, and surely so in all of them together.

        Args:
            was_off: Where it has been off, surely or likely, until the city shows it again.
        """
        events = np.minimum(today[0], DAY_WEIGHT)
        is_common = (events * is_off).sum(axis=0) > MOST_CITIES * events.sum(axis=0)
        count = np.where(events > 0, is_off, was_off).sum(axis=0)
        is_common &= count >= ((events > 0) | was_off).sum(axis=0).clip(2, LEAST_CITIES)
        if not is_common.any():
            return is_common
        pooled = (today * mean(events, today[0])).sum(axis=1)
        units = mean((events * units).sum(axis=0), pooled[0]) + 1e-9
        past = (weight * (events > 0)).sum(axis=0)
        is_sure = self._certainty(today.sum(axis=1), units, past) > SURE
        is_sure |= was_off.sum(axis=0) > 1
        return is_common & is_sure & (self._excess(pooled, units) >= 1)

    def _close(self, cities: np.ndarray, is_ending: np.ndarray, open_since: float = np.inf) -> None:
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
        self, seen: _Day, today: np.ndarray, weight: np.ndarray, units: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Start, continue and end runs.

        Returns:
            Which figures are in a run today, and the sums of the runs that came to nothing.
        """
        day, cities, traffic = seen.number, seen.cities, seen.usual_counts
        figures, before, was_found = self.figures, self.runs[:, cities], self.is_found[cities]
        swing = np.where(figures.is_fine, FINE_SWINGS, SWINGS) * np.sqrt(self.normals.swing[cities])
        was_running, has_past = before[0] > 0, weight >= figures.least_events
        is_steady = (weight >= FINE_PAST) & (day - self.last_seen[cities] <= FINE_GAP)[:, None]
        is_allowed = self.normals.accepted_until[cities] < day
        may_run, is_rows = (today[0] > 0) & is_allowed, np.equal(figures.names, ROWS)
        is_in_lull = may_run & is_rows & traffic.is_lull
        may_run &= ~(is_rows & traffic.is_small[cities, None]) | was_found
        is_judged = may_run & has_past & (~figures.is_fine | is_steady | was_running)
        excess = is_judged * self._excess(today, units, swing)
        goes_on = is_judged & (excess >= (self._excess(before, units, swing) / 4).clip(0.5, 1))
        goes_on &= was_running & (was_found | (self._excess(before + today, units, swing) >= 1))
        is_in_lull &= ~is_judged | (excess > 0)  # a large city at its usual count has left it
        goes_on |= was_running & is_in_lull
        is_in_run = goes_on | (excess >= 1) | is_in_lull

        # A fault of the whole source takes with it the cities that are too small to show it.
        was_off = (was_found | self.is_likely[cities]) & (before[0] >= 1)
        is_everywhere = self._is_everywhere(
            today * is_judged, excess >= OFF, was_off, units, weight
        )
        if is_everywhere.any():
            pooled = (today * is_judged).sum(axis=1)
            usual = mean(pooled[2], pooled[0])
            is_blind = is_everywhere & (today[0] == 0) & is_allowed & figures.is_harmful
            today += is_blind * TRACE * mean(pooled, pooled[0])[:, None]
            is_off = ~has_past | was_running | (self._excess(today, units) >= OFF / 2)
            is_taken = is_everywhere & (may_run | is_blind) & is_off
            today[2] = np.where(is_taken & ~has_past, today[0] * usual, today[2])
            goes_on |= is_taken & was_running & (was_found | self.is_likely[cities])
            is_in_run |= is_taken
        is_ending = was_running & ((today[0] > 0) | (before[0] < 1)) & ~goes_on
        self._close(cities, is_ending)

        sums = before * ~is_ending + today * is_in_run
        length = self.length[cities] * (was_running & ~is_ending) + is_in_run
        certainty = np.where(
            is_everywhere & is_in_run, np.inf, self._certainty(sums, units, weight)
        )
        may_be_festival = (
            figures.is_fine & (length < LASTING_DAYS) & ~(is_everywhere & (excess >= FAR))
        )
        needed = np.where(figures.is_harmful & (length >= LASTING_DAYS), self.likely, self.sure)
        is_sure = is_in_run & (certainty > needed) & ~may_be_festival
        if traffic.is_lull:
            has_fallen = traffic.has_fallen & (self._excess(sums, units) >= OFF / 2)
            is_sure = np.where(is_in_lull, has_fallen, is_sure)
        is_found = (was_found & ~is_ending) | is_sure
        sums *= is_found | ~((is_found & is_in_run) @ figures.is_alike)  # its fault is known
        self.runs[:, cities], self.length[cities], self.is_found[cities] = sums, length, is_found
        self.is_likely[cities] = (sums[0] > 0) & (certainty > self.likely) & figures.is_harmful
        self.first[cities] = np.where(is_in_run & ~goes_on, day, self.first[cities])
        self.last[cities] = np.where(is_in_run, day, self.last[cities])
        return is_in_run, before * (is_ending & ~was_found)

    def _remember(self, cells: np.ndarray, is_trusted: np.ndarray) -> None:
        place = self.figures.place
        self.memory.learn_ids(cells[is_trusted[:, place[NEW]]])
        self.attendance.learn(cells[is_trusted[:, place[GONE]]])
        for name in self.memory.values:
            self.memory.learn_values(cells[is_trusted[:, place[MATCH + name]]], name)

    def judge(self, day: _Day, demand: np.ndarray, prices: np.ndarray) -> None:
        """Judge a day, and learn from the cities that pass. See `_expected` for the arguments."""
        cities, cells, events, values = day.cities, day.cells, day.events, day.values
        weight, units = self.normals.weight[cities], self.normals.units(cities)
        weight[:, self.figures.place[ROWS]] = 1 / (1 - FADING)
        expected = np.where(weight > 0, self._expected(day, demand, prices), values)
        today = events * np.array([np.ones_like(values), values, expected, day.spreads])
        is_in_run, dropped = np.zeros(events.shape, bool), np.zeros(1)
        if day.number >= self.since:
            is_in_run, dropped = self._follow_runs(day, today, weight, units)

        is_aside = (self.is_found[cities] & is_in_run).any(axis=1)
        is_trusted = ~is_in_run & ~is_aside[:, None]
        self.normals.learn(cities, today * is_trusted + dropped, units, day.number)
        self._remember(cells, is_trusted[np.searchsorted(cities, self.city[cells])])
        is_usual = ~day.is_skipped & (day.number < self.newest)
        is_usual[cities] &= is_trusted[:, self.figures.place[ROWS]]
        self.traffic.learn(day.number, day.counts, is_usual)
        self.last_seen[day.counts > 0] = day.number

    def finish(self) -> list[Finding]:
        """End every run, and give the findings in the order of their likeliest causes."""
        open_since = min(self.newest, self.calendar[-1]) - OPEN_DAYS
        self._close(np.arange(len(self.cities)), self.runs[0] > 0, open_since)
        return _by_cause([one for _, one in sorted(self.findings, key=lambda pair: pair[0])])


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


def judge_days(judges: Sequence[DayJudge]) -> list[Finding]:
    """Take the sources through their days together, and find the runs of days that fail."""
    keys = [judge.cities.map(name_key) for judge in judges]
    every = pd.Index([key for own in keys for key in own]).unique()
    places = [every.get_indexer(own) for own in keys]
    due: dict[int, list[int]] = {}
    for source, judge in enumerate(judges):
        for day in judge.calendar.tolist():
            due.setdefault(day, []).append(source)
    for day in sorted(due):
        seen = {source: judges[source].observe(day) for source in due[day]}
        demand, prices = np.zeros((2, len(judges), len(every)))
        for source in seen:
            demand[source, places[source]] = judges[source].demand_moves
            prices[source, places[source]] = judges[source].price_moves
        for source, today in seen.items():
            others = np.delete(prices, source, axis=0)
            judges[source].judge(today, demand[:, places[source]], others[:, places[source]])
    return [finding for judge in judges for finding in judge.finish()]
