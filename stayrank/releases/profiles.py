"""Profiles in the lake. A night profiles only the files that changed, and loads late months."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from datetime import date, timedelta
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from stayrank.checks import samples
from stayrank.checks.findings import PAST, Finding
from stayrank.checks.profiles import PLAIN, no_profile, profile
from stayrank.checks.readings import Readings
from stayrank.checks.sources import NOWHERE, SOURCES, UNDATED, CheckedSource, with_homes
from stayrank.identity import is_among
from stayrank.lake import Footer, Lake
from stayrank.progress import counted
from stayrank.schemas.checks import PROFILES
from stayrank.schemas.facts import ProfileFacts
from stayrank.spreading import spread

PART_ROWS = 500_000
WHOLE = "all"  # the period of a source that is one file
LEARNED_PERIODS = 2  # before the first that is judged, from which its normal is learned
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
    keys = pc.dictionary_encode(cells.keys)
    row = np.arange(len(cells)).repeat(np.diff(cells.offsets))
    entries = np.full((len(keys.dictionary), len(cells)), -1)
    entries[keys.indices.to_numpy(), row] = np.arange(len(row))
    return {
        name: cells.items.take(pa.array(entry, mask=entry < 0)).to_pandas()
        for name, entry in zip(keys.dictionary.to_pylist(), entries, strict=True)
    }


def read_period(lake: Lake, source: str, period: str) -> pd.DataFrame:
    """Read one file of a source's profile, with a column for each figure, and `is_former`."""
    rows = lake.read_arrow(PROFILES, source, period)
    columns = _as_columns(rows["figures"]) | _as_columns(rows["samples"])
    plain = PROFILES.from_arrow(rows.select([*PLAIN, "is_former"]))
    return pd.concat([plain, pd.DataFrame(columns)], axis="columns")


def write_period(
    lake: Lake, source: str, period: str, cells: pd.DataFrame, facts: ProfileFacts
) -> None:
    """Store what `read_period` gives."""
    further = sorted({*cells} - {*PLAIN, "is_former"})
    sampled = [name for name in further if name.startswith(samples.PREFIX)]
    rows = cells[[*PLAIN, "is_former"]].assign(
        figures=_as_map(cells[further].drop(columns=sampled), pa.float64()),
        samples=_as_map(cells[sampled], pa.string()),
    )
    lake.write(PROFILES, rows, source, period, facts=facts)


def daily_events(lake: Lake, *sources: str) -> dict[date, int]:
    """Count some sources' searches or bookings on each day, oldest first. It reads only footers."""
    counts = Counter[date]()
    for source in sources:
        for footer in lake.footers(PROFILES, source):
            counts.update(footer.read(ProfileFacts).events)
    return dict(sorted(counts.items()))


def _profile_files(
    lake: Lake, name: str, homes: pd.Series, files: Sequence[Footer]
) -> tuple[pd.DataFrame, pd.Series]:
    """Profile some files of a source, and add their hotels to `homes`."""
    source = SOURCES[name]
    parts = [lake.read_arrow(source.table, *file.key) for file in files]
    rows = source.table.from_arrow(pa.concat_tables(parts, promote_options="default"))
    homes = with_homes(homes, rows)
    return profile(source, rows, homes), homes


def _stored_in(period: str) -> str:
    """Name the profile's file for a period of the source. Days share their month's."""
    return period[:7]


class StoredProfile:
    """One source's profile, as it is brought up to date with the source's table.

    Args:
        recipe: A fingerprint of how the source is read and profiled. After a change in it, the
            stored profile is no yardstick.
    """

    def __init__(self, lake: Lake, source: CheckedSource, recipe: str) -> None:
        self.lake, self.source, self.recipe = lake, source, recipe
        self._footers = {footer.key[1]: footer for footer in lake.footers(PROFILES, source.name)}
        facts = {period: footer.read(ProfileFacts) for period, footer in self._footers.items()}
        self._facts = {period: own for period, own in facts.items() if own.recipe == recipe}
        self._files: dict[str, list[Footer]] = {}
        for file in lake.footers(source.table):
            self._files.setdefault(file.key[-1] if file.key else WHOLE, []).append(file)
        self._digests = {p: "".join(f.digest for f in files) for p, files in self._files.items()}
        profiled = {pair for own in self._facts.values() for pair in own.files.items()}
        self._changed = {period for period, _ in profiled ^ self._digests.items()}
        self._loaded: list[str] = []

    @property
    def is_empty(self) -> bool:
        """Whether the lake has neither the source's table nor a profile of it."""
        return not (self._files or self._footers)

    def _periods(self, days: pd.Series) -> pd.Series:
        """Name the period of the source's files that each day belongs to."""
        if not self.source.table.period:
            return pd.Series(WHOLE, days.index)
        by_day = replace(self.source.table, dated_by=("day",))
        return by_day.periods(days.to_frame("day")).astype("str")

    def _parts(self) -> list[list[Footer]]:
        """Gather the files that are new or changed into parts of about `PART_ROWS`."""
        parts: list[list[Footer]] = []
        for period in sorted(self._changed & self._files.keys()):
            if not parts or sum(file.rows for file in parts[-1]) >= PART_ROWS:
                parts.append([])
            parts[-1] += self._files[period]
        return parts

    def _first_judged(self, found: Sequence[Finding], newest: date) -> date:
        """Choose the first day to judge. No change is older, nor a finding that one may touch."""
        if not self.source.table.period:
            return UNDATED
        changed = pd.Period(min(self._changed)).start_time.date() if self._changed else date.max
        touched = [one.first_day for one in found if one.is_open or one.last_day >= changed]
        return min(newest - REJUDGED, changed, *touched)

    def update(
        self, homes: pd.Series, found: Sequence[Finding], newest: date
    ) -> tuple[Readings, pd.Series]:
        """Profile the files that have changed, and give what is to be judged, with the new `homes`.

        Args:
            found: The last run's findings.
            newest: The last day of the searches and bookings that the last run knew.
        """
        name, fresh = self.source.name, [no_profile()]
        parts = counted(self._parts(), f"parts of {name}")
        for cells, more in spread(partial(_profile_files, self.lake, name, homes), parts):
            homes = pd.concat([homes, more[~is_among(more.index, homes.index.to_series())]])
            fresh.append(cells)

        since = self._first_judged(found, newest)
        first = _stored_in(self._periods(pd.Series([pd.Timestamp(since)]))[0])
        before = [period for period in self._facts if period < first]
        self._loaded = [*before[-LEARNED_PERIODS:], *(p for p in self._facts if p >= first)]
        files = [read_period(self.lake, name, period) for period in self._loaded]
        stored = pd.concat([no_profile().assign(is_former=False), *files], ignore_index=True)
        is_former = stored.pop("is_former").to_numpy(bool)
        last = replace(Readings.first(stored[~is_former]), former=stored[is_former])

        is_replaced = self._periods(last.current["day"]).isin(self._changed).to_numpy()
        readings = last.updated(found, is_replaced, pd.concat(fresh, ignore_index=True))
        earlier = [one for one in found if one.first_day < since and one.against == PAST]
        return replace(readings, since=since, earlier=earlier), homes

    def save(self, readings: Readings) -> None:
        """Write the files that have changed, and delete those that are no more."""
        parts = readings.current.assign(is_former=False), readings.former.assign(is_former=True)
        cells, name = pd.concat(parts, ignore_index=True), self.source.name
        by_period = dict(iter(cells.groupby(self._periods(cells["day"]).map(_stored_in))))
        of_files = {*map(_stored_in, self._changed & self._files.keys())}
        for period in by_period.keys() | of_files:
            own = by_period.get(period, cells[:0])
            is_counted = ~own["is_former"] & (own["city"] != NOWHERE)
            events = own[is_counted].groupby("day")["events"].sum()
            facts = ProfileFacts(
                recipe=self.recipe,
                files={p: digest for p, digest in self._digests.items() if _stored_in(p) == period},
                events={day.date(): count for day, count in events.items()},
            )
            if self._facts.get(period) != facts or self._footers[period].rows != len(own):
                write_period(self.lake, name, period, own, facts)
        outdated = {*self._loaded} | (self._footers.keys() - self._facts.keys())
        for period in outdated - by_period.keys() - of_files:
            self.lake.delete(PROFILES, name, period)
