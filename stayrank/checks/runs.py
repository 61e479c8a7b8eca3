"""Runs of days on which a figure is beyond its limit, and when they become findings.

A run becomes a finding once its days together rule out chance, which takes one day in a large city
and several in a small one. Until then its days are only in doubt.
"""

from datetime import date
from typing import NamedTuple

import numpy as np
import pandas as pd

from stayrank.checks.findings import Finding
from stayrank.checks.measures import LIKELY, ROWS, SURE, Figures
from stayrank.checks.normals import DAY_WEIGHT, mean
from stayrank.checks.samples import LEAST_MATCHED
from stayrank.checks.sources import day_of
from stayrank.checks.traffic import MOST_CITIES, Counts

USUAL_CELLS = 12_000  # days of cities, up to which `SURE` and `LIKELY` hold as they are
FINE_PAST = 100  # the weight that a fine figure's normal needs, for a run to start
LASTING_DAYS = 10  # of an unbroken run, which neither a festival nor chance is likely to give
LASTING_EVENTS = 30  # with which such a run fails, though it was only in doubt
CLEARING_EVENTS = 30  # that look sound, with which a city leaves a fault that the others still have
LEAST_CITIES = 3  # with a figure that is off, for a fault of the source
OFF = 0.6  # of its limit, from which a figure counts among those
TRACE = 1e-3  # events, with which a city too small to be measured takes the others' figure


class Comparison(NamedTuple):
    """One day of some cities, beside their normals. Its matrices are of those cities by figures.

    Attributes:
        sums: Four matrices: the events, and the sums over them of the values, of those expected,
            and of the spreads. The sums of several days add up.
        weight: The events behind each normal. `units` are what a difference is measured in.
        swing: The limit that a figure's usual moves ask for, where that is wider than its own.
        is_accepted: Whether the day is one of an accepted change.
    """

    day: int
    cities: np.ndarray
    sums: np.ndarray
    weight: np.ndarray
    units: np.ndarray
    swing: np.ndarray
    is_accepted: np.ndarray
    traffic: Counts


class _Closed(NamedTuple):
    """A run that has ended, with its place among causes and the day from which it was clear."""

    order: tuple[int, float]
    clear_from: date
    finding: Finding


class Runs:
    """The present run of each city and figure of one source.

    Args:
        cells: How many days of cities will be judged. Among more of them, chance reaches further.

    Attributes:
        is_found: Whether it is surely a fault. One that only `is_likely` is set aside in doubt.
        last_unclear: The last day on which it was neither, even for a figure that is not harmful.
    """

    def __init__(self, source: str, cities: pd.Index, figures: Figures, cells: int) -> None:
        self.source, self.cities, self.figures = source, cities, figures
        more = 2 * np.log(max(1, cells / USUAL_CELLS))
        self._sure, self._likely = np.sqrt(np.square([SURE, LIKELY]) + more)
        shape = len(cities), len(figures.names)
        self.sums = np.zeros((4, *shape))
        self.first, self.last, self.length, self.last_unclear = np.zeros((4, *shape), int)
        self.is_found, self.is_likely = np.zeros((2, *shape), bool)
        self._findings: list[_Closed] = []

    def _excess(
        self, sums: np.ndarray, units: np.ndarray, swing: np.ndarray | float = 0.0
    ) -> np.ndarray:
        """Give how far some days' values are from those expected, as a multiple of the limit."""
        gap = self.figures.gap(mean(sums[1], sums[0]), mean(sums[2], sums[0]), units)
        return np.abs(gap) / self.figures.limit(gap, swing)

    def _certainty(self, sums: np.ndarray, units: np.ndarray, weight: np.ndarray) -> np.ndarray:
        found, expected, spreads = mean(sums[1:], sums[0])
        doubts = mean(1.0, sums[0]), mean(1.0, weight)
        return self.figures.certainty(found, expected, units, spreads, doubts)

    def _shared_excess(
        self, today: Comparison, judged: np.ndarray, excess: np.ndarray
    ) -> np.ndarray:
        """Give each figure's `_excess` in all cities together, if it is surely off in most of them.

        It must be likely without the city that is most off, lest one fault and some chance pass for
        it. A city that shows nothing today still counts as off if its run was found or likely.

        Args:
            judged: The day's sums, of the figures that can be judged.
        """
        cities, events, is_off = today.cities, np.minimum(judged[0], DAY_WEIGHT), excess >= OFF
        was_off = (self.is_found[cities] | self.is_likely[cities]) & (self.sums[0, cities] >= 1)
        is_common = (events * is_off).sum(axis=0) > MOST_CITIES * events.sum(axis=0)
        count = np.where(events > 0, is_off, was_off).sum(axis=0)
        is_common &= count >= ((events > 0) | was_off).sum(axis=0).clip(2, LEAST_CITIES)
        if not is_common.any():
            return np.zeros(len(is_common))
        pooled = (judged * mean(events, judged[0])).sum(axis=1)
        units = mean((events * today.units).sum(axis=0), pooled[0]) + 1e-9
        past = (today.weight * (events > 0)).sum(axis=0)
        is_sure = self._certainty(judged.sum(axis=1), units, past) > SURE
        is_other = np.arange(len(cities))[:, None] != (events * excess).argmax(axis=0)
        is_sure &= self._certainty((judged * is_other).sum(axis=1), units, past) > LIKELY
        is_sure |= was_off.sum(axis=0) > 1
        return (is_common & is_sure) * self._excess(pooled, units)

    def _take_along(
        self, today: Comparison, judged: np.ndarray, is_everywhere: np.ndarray, may_run: np.ndarray
    ) -> np.ndarray:
        """Tell which figures a fault of the whole source takes, in cities too small to show it.

        Where a city lacks a value or a normal, the other cities' is written into the day's sums.
        """
        sums, pooled = today.sums, judged.sum(axis=1)
        is_blind = is_everywhere & (sums[0] == 0) & ~today.is_accepted & self.figures.is_harmful
        sums += is_blind * TRACE * mean(pooled, pooled[0])[:, None]
        is_new = today.weight < self.figures.least_events
        is_off = (self.sums[0, today.cities] > 0) & (sums[0] < CLEARING_EVENTS)
        is_off |= self._excess(sums, today.units) >= OFF / 2
        is_taken = is_everywhere & (may_run | is_blind) & (is_new | is_off)
        sums[2] = np.where(is_taken & is_new, sums[0] * mean(pooled[2], pooled[0]), sums[2])
        return is_taken

    def _close(self, cities: np.ndarray, is_ending: np.ndarray, open_since: float = np.inf) -> None:
        """Make findings of the runs that end. One that is only likely to be a fault is minor."""
        is_finding = is_ending & (self.is_found[cities] | self.is_likely[cities])
        for row, place in zip(*np.nonzero(is_finding), strict=True):
            at = cities[row], place
            events, found, expected, _ = self.sums[:, cities[row], place]
            measure, _, column = self.figures.names[place].partition(":")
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
                is_minor=bool(events < self.figures.least_events[place] or not self.is_found[at]),
            )
            clear_from = day_of(max(self.first[at], self.last_unclear[at] + 1))
            self._findings.append(_Closed((place, -events), clear_from, finding))

    def follow(self, today: Comparison) -> tuple[np.ndarray, np.ndarray]:
        """Start, continue and end runs.

        Returns:
            Which figures are in a run today, and the sums of the runs that came to nothing.
        """
        figures, cities, traffic = self.figures, today.cities, today.traffic
        before, was_found = self.sums[:, cities], self.is_found[cities]
        was_running, is_rows = before[0] > 0, np.equal(figures.names, ROWS)

        def excess_of(sums: np.ndarray) -> np.ndarray:
            return self._excess(sums, today.units, today.swing)

        may_run = (today.sums[0] > 0) & ~today.is_accepted
        is_in_lull = may_run & is_rows & traffic.is_lull
        may_run &= ~(is_rows & traffic.is_small[cities, None]) | was_found
        is_judged = may_run & (today.weight >= figures.least_events)
        is_judged &= ~figures.is_fine | (today.weight >= FINE_PAST) | was_running
        judged, excess = is_judged * today.sums, is_judged * excess_of(today.sums)
        is_in_lull &= ~is_judged | (excess > 0)  # a large city at its usual count has left it

        goes_on = is_judged & (excess >= (excess_of(before) / 4).clip(0.5, 1))
        # A few hotels may match by chance, which does not yet clear the days before.
        goes_on |= is_judged & figures.is_correlation & (today.sums[0] < LEAST_MATCHED) & ~was_found
        goes_on &= was_found | (excess_of(before + today.sums) >= 1)
        starts = (excess >= 1) | is_in_lull
        shared = self._shared_excess(today, judged, excess)
        if (is_everywhere := shared >= 1).any():
            is_taken = self._take_along(today, judged, is_everywhere, may_run)
            goes_on |= is_taken & (was_found | self.is_likely[cities])
            starts |= is_taken
        goes_on = was_running & (goes_on | is_in_lull)
        is_in_run = goes_on | starts
        is_ending = was_running & ((today.sums[0] > 0) | (before[0] < 1)) & ~goes_on
        self._close(cities, is_ending)
        is_dropped = is_ending & ~was_found & ~self.is_likely[cities]

        self.sums[:, cities] = before * ~is_ending + today.sums * is_in_run
        self.length[cities] = self.length[cities] * (was_running & ~is_ending) + is_in_run
        self.first[cities] = np.where(is_in_run & ~goes_on, today.day, self.first[cities])
        self.last[cities] = np.where(is_in_run, today.day, self.last[cities])
        self.is_found[cities] &= ~is_ending
        is_far = (shared >= figures.far) & (excess >= 1)
        self._decide(today, is_in_run, is_in_lull, is_everywhere, is_far)
        return is_in_run, before * is_dropped

    def _decide(
        self,
        today: Comparison,
        is_in_run: np.ndarray,
        is_in_lull: np.ndarray,
        is_everywhere: np.ndarray,
        is_far: np.ndarray,
    ) -> None:
        """Mark the runs that are now sure to be faults, and those that are likely to be.

        Args:
            is_far: Whether a figure is beyond its limit, and `far` beyond in all cities together.
        """
        figures, cities, sums = self.figures, today.cities, self.sums[:, today.cities]
        certainty = self._certainty(sums, today.units, today.weight)
        certainty[is_everywhere & is_in_run] = np.inf
        has_lasted = self.length[cities] >= LASTING_DAYS
        is_long_doubt = figures.is_harmful & has_lasted & (sums[0] >= LASTING_EVENTS)
        needed = np.where(is_long_doubt, self._likely, self._sure)
        may_be_festival = figures.is_fine & ~has_lasted & ~is_far
        is_sure = is_in_run & (certainty > needed) & ~may_be_festival
        if today.traffic.is_lull:
            has_fallen = today.traffic.has_fallen & (self._excess(sums, today.units) >= OFF / 2)
            is_sure = np.where(is_in_lull, has_fallen, is_sure)
        is_sure |= is_in_run & (is_sure @ figures.is_caused)
        self.is_found[cities] = is_found = self.is_found[cities] | is_sure
        sums *= is_found | ~((is_found & is_in_run) @ figures.is_alike)  # its fault is known
        self.sums[:, cities] = sums
        self.is_likely[cities] = (sums[0] > 0) & (certainty > self._likely) & figures.is_harmful
        is_unclear = ~is_found & (certainty <= self._likely)
        self.last_unclear[cities] = np.where(is_unclear, today.day, self.last_unclear[cities])

    def finish(self, open_since: float) -> list[Finding]:
        """End every run, and give the findings in the order of their likeliest causes."""
        self._close(np.arange(len(self.cities)), self.sums[0] > 0, open_since)
        return _by_cause(self._findings)


def _by_cause(runs: list[_Closed]) -> list[Finding]:
    """Put last each finding that began days after another was clear, which it only follows from."""
    of_city: dict[str, list[_Closed]] = {}
    for run in runs:
        of_city.setdefault(run.finding.city, []).append(run)

    def follows(finding: Finding) -> bool:
        return any(
            (finding.first_day - clear_from).days > 1
            for _, clear_from, other in of_city[finding.city]
            if other.overlaps(finding) and not other.is_minor
        )

    return [run.finding for run in sorted(runs, key=lambda run: (follows(run.finding), run.order))]
