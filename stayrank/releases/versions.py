"""The record of a release: every stored version, and the rule for which of them are live.

A city's live version for a week is the newest that has passed, unless the city is withdrawn. Runs
and operators only add versions and change verdicts.
"""

from collections.abc import Iterable, Iterator, Sequence
from datetime import date, datetime
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from stayrank.schemas.facts import ReleaseFacts
from stayrank.schemas.releases import OF_VERSION, RELEASES

NEW_CITY = ""  # stands for every city that has no version of its own
SEARCH, BOOKING = "search", "booking"
PASSED, HELD, ROLLED_BACK = "passed", "held", "rolled back"
OVERRULED = "Released by an operator."
FOLLOWS = "It shares its model with cities of which most are held or rolled back."


class Version(NamedTuple):
    """One stored model of a city for a week. The table `releases` describes its fields."""

    city: str
    week: str
    name: str
    as_of: date
    verdict: str
    detail: str
    is_thin: bool
    is_nightly: bool
    event: str
    events: int
    hotels: int
    model_id: str
    sources: str
    batch: str
    computed_at: datetime

    @property
    def key(self) -> tuple[str, str, str]:
        return self.city, self.week, self.name

    @property
    def is_new(self) -> bool:
        """Whether it is the model for cities that have none of their own."""
        return self.city == NEW_CITY

    @property
    def is_ranked(self) -> bool:
        """Whether it has rows in `rankings` while it is live."""
        return not self.is_thin and self.hotels > 0

    @property
    def run(self) -> tuple[date, str, bool]:
        """What the versions that one run made for a city have in common."""
        return self.as_of, self.sources, self.is_nightly

    @property
    def order(self) -> tuple[date, datetime]:
        return self.as_of, self.computed_at

    def is_overtaken_by(self, other: "Version") -> bool:
        """Tell whether a later run of the city has made this one a thing of the past."""
        is_other_night = other.is_nightly and other.as_of != self.as_of
        is_other_input = not self.is_nightly and other.sources != self.sources
        return other.computed_at > self.computed_at and (is_other_night or is_other_input)


_COLUMNS = [name.replace("name", "version") for name in Version._fields]


def version_name(as_of: date, fingerprint: str) -> str:
    """Name the version that has this date and fingerprint."""
    return f"{as_of}-{fingerprint[:8]}"


def newest_passing(newest_first: Iterable[Version]) -> Version | None:
    """Pick the first version that has passed."""
    return next((version for version in newest_first if version.verdict == PASSED), None)


def is_newest_passing(rows: pd.DataFrame) -> pd.Series:
    """Tell which of a record's rows are the newest of their city and week that have passed."""
    passed = rows.loc[rows["verdict"] == PASSED, ["city", "week"]]
    return (~passed.duplicated()).reindex(rows.index, fill_value=False)


def _python_values(column: pd.Series) -> np.ndarray:
    """Convert a column to objects, making one for each distinct value and not one for each row."""
    codes, distinct = column.factorize()
    values = distinct.date if column.name == "as_of" else distinct.tolist()
    return np.array(values, object)[codes]


def _followed(rows: pd.DataFrame) -> pd.DataFrame:
    """Give thin and new cities the verdict of most ranked cities that share their model.

    They have too little evidence to show a fault in it. Where no city is ranked, the model for new
    cities follows the thin ones.
    """
    if not rows["is_thin"].any():
        return rows
    run = rows.groupby(["as_of", "model_id", "sources", "week"], sort=False).ngroup().to_numpy()
    is_thin, is_new = rows["is_thin"].to_numpy(), (rows["city"] == NEW_CITY).to_numpy()

    def count(is_counted: np.ndarray) -> np.ndarray:
        return np.bincount(run, is_counted)[run]

    leads = np.where(count(~is_thin) > 0, ~is_thin, ~is_new)
    held = count(leads & (rows["verdict"] == HELD).to_numpy())
    undone = count(leads & (rows["verdict"] == ROLLED_BACK).to_numpy())
    is_refused = held + undone > count(leads) / 2
    was_refused = (rows["detail"] == FOLLOWS).to_numpy()
    is_clear = ((rows["verdict"] == PASSED) & (rows["detail"] == "")).to_numpy()
    refuse = ~leads & is_refused & (is_clear | was_refused)
    restore = was_refused & ~refuse
    verdict = rows["verdict"].mask(restore, PASSED).mask(refuse, HELD)
    verdict = verdict.mask(refuse & (undone > held), ROLLED_BACK)
    detail = rows["detail"].mask(restore, "").mask(refuse, FOLLOWS)
    return rows.assign(verdict=verdict, detail=detail)


class Record:
    """The table `releases` at one moment. A question builds only the versions that it looks at.

    Attributes:
        rows: By city, and within a city the newest first.
    """

    def __init__(self, rows: pd.DataFrame | None = None, facts: ReleaseFacts | None = None) -> None:
        self.rows = RELEASES.empty() if rows is None else rows
        self.facts = facts or ReleaseFacts()
        self._is_live = self.rows["is_live"].to_numpy()

    @cached_property
    def _fields(self) -> list[np.ndarray]:
        return [_python_values(self.rows[name]) for name in _COLUMNS]

    @cached_property
    def _spans(self) -> dict[str, range]:
        sizes = self.rows.groupby("city", sort=False).size()
        ends = sizes.cumsum().tolist()
        return {
            city: range(end - size, end)
            for city, size, end in zip(sizes.index.tolist(), sizes.tolist(), ends, strict=True)
        }

    @property
    def cities(self) -> list[str]:
        """The cities that have any version."""
        return [city for city in self._spans if city != NEW_CITY]

    @property
    def is_published(self) -> pd.Series:
        """Which `rows` are live and have a weekly ranking."""
        return self.rows["is_live"] & ~self.rows["is_thin"] & (self.rows["hotels"] > 0)

    def where(self, is_wanted: pd.Series) -> list[Version]:
        """List the versions of the `rows` that meet a condition."""
        wanted = is_wanted.to_numpy()
        return [*map(Version, *(field[wanted] for field in self._fields))]

    def _at(self, row: int) -> Version:
        return Version(*[field[row] for field in self._fields])

    def newest_first(
        self, city: str, week: str | None = None, until: date = date.max
    ) -> Iterator[Version]:
        """Go through a city's versions, of one week or of all, up to an as-of date."""
        weeks, dates = self._fields[_COLUMNS.index("week")], self._fields[_COLUMNS.index("as_of")]
        for row in self._spans.get(city, ()):
            if week in (None, weeks[row]) and dates[row] <= until:
                yield self._at(row)

    def newest_passing(
        self, city: str, week: str | None = None, until: date = date.max
    ) -> Version | None:
        return newest_passing(self.newest_first(city, week, until))

    def live(self, city: str, since: str = "") -> dict[str, Version]:
        """Give a city's live versions by week, in order, from a week on."""
        span, weeks = self._spans.get(city, range(0)), self._fields[_COLUMNS.index("week")]
        rows = (span.start + np.flatnonzero(self._is_live[span.start : span.stop])).tolist()
        return dict(sorted((weeks[row], self._at(row)) for row in rows if weeks[row] >= since))

    def latest(self, city: str) -> dict[str, Version]:
        """Give a city's newest version of each week, whatever its verdict."""
        weeks, first = self._fields[_COLUMNS.index("week")], dict[str, int]()
        for row in self._spans.get(city, ()):
            first.setdefault(weeks[row], row)
        return {week: self._at(row) for week, row in sorted(first.items())}

    def refused(self) -> list[Version]:
        """List each city-week's newest version where that one is held or rolled back."""
        rows = self.rows
        is_latest = ~rows.duplicated(["city", "week"])
        is_served = ~rows["city"].isin([NEW_CITY, *self.facts.withdrawn])
        return self.where(is_latest & is_served & (rows["verdict"] != PASSED))

    def open_holds(self, city: str | None = None) -> list[Version]:
        """List the held versions that wait for an operator: those of each city's last run."""
        if city is None:
            cities = dict.fromkeys(v.city for v in self.refused() if v.verdict == HELD)
            return [version for each in cities for version in self.open_holds(each)]
        if city in self.facts.withdrawn:
            return []
        latest = [*self.latest(city).values()]
        rivals = [*latest, *filter(None, [self.newest_passing(city)])]
        held = [version for version in latest if version.verdict == HELD]
        return [version for version in held if not any(map(version.is_overtaken_by, rivals))]

    def changed(
        self, versions: Sequence[Version] = (), facts: ReleaseFacts | None = None
    ) -> "Record":
        """Make the record that has these versions, in place of any with the same keys."""
        facts = facts or self.facts
        added = RELEASES.cast(pd.DataFrame(versions, columns=_COLUMNS))
        rows = pd.concat([added, self.rows[_COLUMNS]]).drop_duplicates([*OF_VERSION])
        order = {"city": True, "as_of": False, "computed_at": False, "week": True}
        rows = _followed(rows.sort_values([*order], ascending=[*order.values()], ignore_index=True))
        is_live = is_newest_passing(rows) & ~rows["city"].isin([*facts.withdrawn])
        return Record(rows.assign(is_live=is_live), facts)
