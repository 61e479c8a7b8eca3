"""Judging each day of a profile by the trusted days before it, and by the other cities' same day.

A figure that is beyond its limit starts one of the `Runs`. Nothing is learned from a run while it
lasts, so a fault never becomes the normal by itself.

The sources go through the days together, so that they can bear out each other's `Festivals`.
"""

from collections.abc import Sequence
from datetime import date
from typing import NamedTuple

import numpy as np
import pandas as pd

from stayrank.checks.attendance import attendances
from stayrank.checks.due_days import days_to_judge, last_due_days
from stayrank.checks.festivals import SIGN_ERRORS, Festivals, Witnesses, price_moves
from stayrank.checks.findings import PAST, Finding
from stayrank.checks.leaps import Leaps
from stayrank.checks.measures import LEAPT, LEVEL, MATCH, NEW, ROWS, Figures
from stayrank.checks.mixes import allow_for_mixes
from stayrank.checks.normals import FADING, Normals
from stayrank.checks.runs import Comparison, Runs
from stayrank.checks.samples import HotelMemory, shifts
from stayrank.checks.sources import CheckedSource, day_number, day_numbers
from stayrank.checks.traffic import Counts, Traffic
from stayrank.config.operations import CheckSettings
from stayrank.identity import name_key

OPEN_DAYS = 7
FINE_GAP = 2  # days between a city's rows, beyond which a fine figure's past wears down
SEARCH_HOTELS = 3  # as many hotels as one search's list counts for, since they come together


class _Day(NamedTuple):
    """What a source shows on one day.

    Attributes:
        cities: Those to judge. `events`, `values`, `spreads` and `mixes` have a row for each.
        mixes: How far a value is from its normal only because of which hotels the day has.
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
    mixes: np.ndarray


class DayJudge:
    """Goes through one source's days. Its matrices are of cities by figures.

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
        self.city, self.cities = profile["city"].factorize()
        days = day_numbers(profile["day"])
        self.cells_on, self.since = pd.Series(days).groupby(days).indices, day_number(since)
        self.calendar, self.newest = days_to_judge(source, days)
        self.last_due = last_due_days(source, profile)
        changes = [one for one in accepted if one.against == PAST and one.city in self.cities]
        self.changes = sorted(changes, key=lambda change: change.first_day)
        known = [
            (self.cities.get_loc(one.city), day_number(one.first_day), day_number(one.last_day))
            for one in earlier
            if one.city in self.cities
        ]
        self.known = np.array(known, int).reshape(-1, 3).T
        self.counts = profile["events"].to_numpy(float)
        self.memory = HotelMemory(profile, self.city)
        self.leaps = Leaps(self.memory)
        self.attendances = attendances(profile, self.memory) if source.is_regular else {}
        self.traffic = Traffic(len(self.cities), source.is_evidence)
        self.runs = Runs(source.name, self.cities, self.figures, len(profile))
        self.normals = Normals(len(self.cities), self.figures)
        most_surge = 2 * np.log(settings.max_price_change)
        self.festivals = Festivals(self.figures, self.normals, most_surge)
        self.last_seen = np.zeros(len(self.cities), int)
        self.first_price = np.zeros(len(self.cities))  # the hotels' usual prices stay at its level
        self.demand_moves, self.price_moves = np.zeros((2, len(self.cities)))

    def _accept(self, day: int) -> None:
        """Take the accepted changes that have begun by a day as the new normal."""
        while self.changes and day_number(self.changes[0].first_day) <= day:
            change = self.changes.pop(0)
            city = self.cities.get_loc(change.city)
            self.normals.accept(city, change.column, day, day_number(change.last_day))
            for name, attendance in self.attendances.items():
                if change.column in ("rows", "hotel_id", name.partition(":")[2]):
                    attendance.forget(city)
            if change.figure == ROWS and day_number(change.last_day) >= self.calendar[0]:
                self.traffic.restart(city, change.after)

    def _measure(self, day: int, cities: np.ndarray, cells: np.ndarray) -> np.ndarray:
        """Give some cities' events, values, spreads and mixes, from their cells that exist."""
        figures, memory, place = self.figures, self.memory, self.figures.place
        own = np.zeros((4, len(cells), len(figures.names)))
        own[:3] = figures.events[cells], figures.values[cells], figures.spreads[cells]
        most = SEARCH_HOTELS * self.counts[cells]
        compared = {MATCH + name: memory.matches(cells, name) for name in memory.values}
        if LEAPT in place:
            compared[LEAPT] = self.leaps.leapt_share(cells, day)
        compared[NEW] = memory.new_share(cells)
        compared |= {name: own.gone_share(cells) for name, own in self.attendances.items()}
        for name, (values, hotels) in compared.items():
            own[:2, :, place[name]] = np.minimum(hotels, most), values
        if LEVEL in place:
            (events, median), city = own[:2, :, place[LEVEL]], self.city[cells]
            hotels, shift, spread = shifts(*memory.pairs(cells, "price"))
            self.first_price[city] = np.where(
                self.first_price[city], self.first_price[city], median * (events > 0)
            )
            events, level = (
                np.minimum(hotels, SEARCH_HOTELS * events),
                self.first_price[city] + shift,
            )
            own[:3, :, place[LEVEL]] = events, level, spread
        own[3] = allow_for_mixes(memory, self.normals, cells, values=own[1], spreads=own[2])
        today = np.zeros((4, len(cities), len(figures.names)))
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
        seen = self.city[cells]
        self.normals.age(seen, (day - self.last_seen[seen] - FINE_GAP).clip(0))
        events, values, spreads, mixes = self._measure(day, cities, cells)
        events[:, place[ROWS]], values[:, place[ROWS]] = is_counted[cities], counts[cities]

        if self.source.is_evidence:
            self.demand_moves = self.traffic.surge(day, counts, SIGN_ERRORS) * ~is_skipped
        self.price_moves[day - self.last_seen > FINE_GAP] = 0
        if LEVEL in place:
            self.price_moves[cities] = price_moves(
                self.figures, self.normals, cities, events, values
            )
        measured = events, values, spreads, mixes
        return _Day(day, cells, cities, counts, is_skipped, usual_counts, *measured)

    def _expected(self, day: _Day, witnesses: Witnesses) -> np.ndarray:
        """Give the normal values that are nearest to a day's."""
        figures, normals, cities = self.figures, self.normals, day.cities
        least, most = normals.bounds(cities, day.number)
        least[:, figures.place[ROWS]] = day.usual_counts.least[cities]
        most[:, figures.place[ROWS]] = day.usual_counts.most[cities]
        is_measured = (day.events > 0) & (normals.weight[cities] > 0)
        moves = (day.values - day.mixes - normals.value[cities]) * is_measured
        fall, rise, is_festival = self.festivals.allow(
            day.number, cities, moves, self.runs.length[cities], witnesses
        )
        is_far = np.abs(moves) > figures.limit(moves)
        day.events[is_festival & figures.is_fine & is_far] = 1  # it barely moves the normal
        return day.values.clip(least + fall + day.mixes, most + rise + day.mixes)

    def _remember(self, day: int, cells: np.ndarray, is_trusted: np.ndarray) -> None:
        place = self.figures.place
        self.memory.learn_ids(cells[is_trusted[:, place[NEW]]])
        for name, attendance in self.attendances.items():
            attendance.learn(cells[is_trusted[:, place[name]]])
        for name in self.memory.values:
            is_usual = is_trusted[:, place[MATCH + name]]
            if name == "price":
                is_usual = is_usual & is_trusted[:, place[LEAPT]]
                self.leaps.learn(cells[is_usual], day)
            self.memory.learn_values(cells[is_usual], name)

    def _compare(self, day: _Day, witnesses: Witnesses) -> Comparison:
        cities, normals, figures = day.cities, self.normals, self.figures
        weight = normals.weight[cities]
        weight[:, figures.place[ROWS]] = 1 / (1 - FADING)
        expected = np.where(weight > 0, self._expected(day, witnesses), day.values)
        return Comparison(
            day.number,
            cities,
            day.events * np.array([np.ones_like(expected), day.values, expected, day.spreads]),
            weight,
            normals.units(cities),
            swing=normals.leeway(cities),
            is_accepted=normals.accepted_until[cities] >= day.number,
            traffic=day.usual_counts,
        )

    def judge(self, day: _Day, witnesses: Witnesses) -> None:
        """Judge a day, and learn from the cities that pass."""
        cities, cells, today = day.cities, day.cells, self._compare(day, witnesses)
        is_in_run, dropped = np.zeros(day.events.shape, bool), np.zeros(1)
        if day.number >= self.since:
            is_in_run, dropped = self.runs.follow(today)

        is_aside = (self.runs.is_found[cities] & is_in_run).any(axis=1)
        is_trusted = ~is_in_run & ~is_aside[:, None]
        self.normals.learn(cities, today.sums * is_trusted + dropped, today.units, day.number)
        self._remember(day.number, cells, is_trusted[np.searchsorted(cities, self.city[cells])])
        is_usual = ~day.is_skipped & (day.number < self.newest)
        is_usual[cities] &= is_trusted[:, self.figures.place[ROWS]]
        self.traffic.learn(day.number, day.counts, is_usual)
        self.last_seen[day.counts > 0] = day.number

    def finish(self) -> list[Finding]:
        """End every run, and give the findings in the order of their likeliest causes."""
        return self.runs.finish(min(self.newest, self.calendar[-1]) - OPEN_DAYS)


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
            own, others = places[source], np.delete(prices, source, axis=0)
            judges[source].judge(today, Witnesses(demand[:, own], others[:, own]))
    return [finding for judge in judges for finding in judge.finish()]
