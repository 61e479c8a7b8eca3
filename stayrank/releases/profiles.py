"""Profiles in the lake. A night profiles only the files that changed, and loads late months."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import date, timedelta
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from stayrank.checks import samples
from stayrank.checks.findings import PAST, Finding
from stayrank.checks.profiles import PLAIN, no_profile, profile
from stayrank.checks.readings import Readings
from stayrank.checks.sources import with_homes
from stayrank.lake import Footer, Lake
from stayrank.progress import counted
from stayrank.schemas import Table
from stayrank.schemas.checks import PROFILES
from stayrank.schemas.facts import ProfileFacts

PART_ROWS = 500_000
LEARNED_MONTHS = 2  # before the first that is judged, from which its normal is learned
REJUDGED = timedelta(days=14)  # before the newest search or booking, as a run may have begun there


def _as_map(columns: pd.DataFrame, kind: pa.DataType) -> pd.Series:
    """Gather each row's values that are not missing into a map."""
    rows, places = np.nonzero(columns.notna().to_numpy(bool))
    offsets = pa.array(np.searchsorted(rows, np.arange(len(columns) + 1)), pa.int32())
    keys = pa.array([*columns], pa.string()).take(places)
    items = pa.array(columns.to_numpy()[rows, places] if len(rows) else [], kind)
    cells = pa.MapArray.from_arrays(offsets, keys, items)
    return pd.Series(pd.arrays.ArrowExtensionArray(cells), columns.index)


def _as_columns(maps: pa.ChunkedArray) -> dict[str, pd.Series]:
    """Invert `_as_map`."""
    cells = maps.combine_chunks()
    keys, columns = pc.dictionary_encode(cells.keys), {}
    row, key = np.arange(len(cells)).repeat(np.diff(cells.offsets)), keys.indices.to_numpy()
    for code, name in enumerate(keys.dictionary.to_pylist()):
        entry = np.full(len(cells), -1)
        entry[row[key == code]] = np.flatnonzero(key == code)
        columns[name] = cells.items.take(pa.array(entry, mask=entry < 0)).to_pandas()
    return columns


def read_month(lake: Lake, source: str, month: str) -> pd.DataFrame:
    """Read a month of a source's profile, with a column for each figure, and `is_former`."""
    rows = lake.read_arrow(PROFILES, source, month)
    columns = _as_columns(rows["figures"]) | _as_columns(rows["samples"])
    plain = PROFILES.from_arrow(rows.select([*PLAIN, "is_former"]))
    return pd.concat([plain, pd.DataFrame(columns)], axis="columns")


def write_month(
    lake: Lake, source: str, month: str, cells: pd.DataFrame, facts: ProfileFacts
) -> None:
    """Store what `read_month` gives."""
    further = sorted({*cells} - {*PLAIN, "is_former"})
    sampled = [name for name in further if name.startswith(samples.PREFIX)]
    rows = cells[[*PLAIN, "is_former"]].assign(
        figures=_as_map(cells[further].drop(columns=sampled), pa.float64()),
        samples=_as_map(cells[sampled], pa.string()),
    )
    lake.write(PROFILES, rows, source, month, facts=facts)


def daily_events(lake: Lake, *sources: str) -> dict[date, int]:
    """Count some sources' searches or bookings on each day, oldest first. It reads only footers."""
    counts = Counter[date]()
    for source in sources:
        for footer in lake.footers(PROFILES, source):
            counts.update(footer.read(ProfileFacts).events)
    return dict(sorted(counts.items()))


def _month(day: date) -> str:
    return day.isoformat()[:7]


def _periods(days: pd.Series, unit: str) -> np.ndarray:
    """Name each day's file, as one of a day (`D`) or of a month (`M`)."""
    return days.to_numpy(f"M8[{unit}]").astype(str)


class StoredProfile:
    """One source's profile, as it is brought up to date with the source's table.

    Args:
        recipe: A fingerprint of how the source is read and profiled. After a change in it, the
            stored profile is no yardstick.
    """

    def __init__(self, lake: Lake, table: Table, recipe: str) -> None:
        self.lake, self.table, self.recipe = lake, table, recipe
        self._footers = {footer.key[1]: footer for footer in lake.footers(PROFILES, table.name)}
        facts = {month: footer.read(ProfileFacts) for month, footer in self._footers.items()}
        self._facts = {month: own for month, own in facts.items() if own.recipe == recipe}
        self._files = {"".join(footer.key): footer for footer in lake.footers(table)}
        self._loaded: list[str] = []

    @property
    def is_empty(self) -> bool:
        """Whether the lake has neither the source's table nor a profile of it."""
        return not (self._files or self._footers)

    def _files_of(self, month: str) -> dict[str, str]:
        """Give the digests of the source's files that a month's cells come from."""
        return {key: file.digest for key, file in self._files.items() if key[:7] in (month, "")}

    @cached_property
    def _changed(self) -> set[str]:
        """The keys of the source's files that are new, changed or gone."""
        changed = self._files.keys() - {key for own in self._facts.values() for key in own.files}
        for month, facts in self._facts.items():
            changed |= {key for key, _ in facts.files.items() ^ self._files_of(month).items()}
        return changed

    def _parts(self) -> Iterator[pd.DataFrame]:
        due = [self._files[key] for key in sorted(self._changed & self._files.keys())]
        waiting: list[Footer] = []
        for file in counted(due, f"files of {self.table.name}"):
            waiting.append(file)
            if file is due[-1] or sum(one.rows for one in waiting) >= PART_ROWS:
                parts = [self.lake.read_arrow(self.table, *one.key) for one in waiting]
                yield self.table.from_arrow(pa.concat_tables(parts, promote_options="default"))
                waiting = []

    def _first_judged(self, found: Sequence[Finding], newest: date) -> str:
        """Choose the first month to judge: no change is older, and no finding runs across it."""
        months = [_month(newest - REJUDGED), *(key[:7] for key in self._changed)]
        months += [_month(finding.first_day) for finding in found if finding.is_open]
        first = min(months)
        for finding in sorted(found, key=lambda one: one.last_day, reverse=True):
            if _month(finding.last_day) >= first:
                first = min(first, _month(finding.first_day))
        return first if self.table.period else ""

    def update(
        self, homes: pd.Series, found: Sequence[Finding], newest: date
    ) -> tuple[Readings, pd.Series]:
        """Profile the files that have changed, and give what is to be judged, with the new `homes`.

        Args:
            found: The last run's findings. One that must be judged again is marked as open.
            newest: The last day of the searches and bookings that the last run knew.
        """
        fresh = [no_profile()]
        for part in self._parts():
            homes = with_homes(homes, part)
            fresh.append(profile(self.table, part, homes))

        first = self._first_judged(found, newest)
        before = [month for month in self._facts if month < first]
        self._loaded = [*before[-LEARNED_MONTHS:], *(m for m in self._facts if m >= first)]
        months = [read_month(self.lake, self.table.name, month) for month in self._loaded]
        stored = pd.concat([no_profile().assign(is_former=False), *months], ignore_index=True)
        is_former = stored.pop("is_former").to_numpy(bool)
        last = replace(Readings.first(stored[~is_former]), former=stored[is_former])

        periods = _periods(last.current["day"], "D" if self.table.period == "day" else "M")
        is_replaced = np.isin(periods, [*self._changed]) | ("" in self._changed)
        readings = last.updated(found, is_replaced, pd.concat(fresh, ignore_index=True))
        if not (first and before):
            return readings, homes
        since = date.fromisoformat(f"{first}-01")
        earlier = [one for one in found if one.last_day < since and one.against == PAST]
        return replace(readings, since=since, earlier=earlier), homes

    def save(self, readings: Readings) -> None:
        """Write the months that have changed, and delete those that are no more."""
        parts = readings.current.assign(is_former=False), readings.former.assign(is_former=True)
        cells = pd.concat(parts, ignore_index=True)
        by_month = dict(iter(cells.groupby(_periods(cells["day"], "M"))))
        of_files = {key[:7] for key in self._changed & self._files.keys() if key}
        for month in by_month.keys() | of_files:
            own = by_month.get(month, cells[:0])
            events = own[~own["is_former"]].groupby("day")["events"].sum()
            facts = ProfileFacts(
                recipe=self.recipe,
                files=self._files_of(month),
                events={day.date(): count for day, count in events.items()},
            )
            if self._facts.get(month) != facts or self._footers[month].rows != len(own):
                write_month(self.lake, self.table.name, month, own, facts)
        outdated = {*self._loaded} | (self._footers.keys() - self._facts.keys())
        for month in outdated - by_month.keys() - of_files:
            self.lake.delete(PROFILES, self.table.name, month)
