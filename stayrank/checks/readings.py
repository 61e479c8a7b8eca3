"""A source's profile as it is now, beside what was last trusted of the days that have changed."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cached_property

import numpy as np
import pandas as pd

from stayrank.checks.findings import Finding
from stayrank.checks.measures import PRICE
from stayrank.checks.profiles import CELL, FIRST_NIGHT, no_profile
from stayrank.checks.samples import IDS, HotelMemory
from stayrank.checks.screening import Span, factors
from stayrank.checks.sources import day_numbers
from stayrank.groups import means_by
from stayrank.identity import name_key

WINDOW_GAP = pd.Timedelta(days=45)
REPRICED = 3  # times, by which the rows that are left of old days can differ in price by chance
KEPT_HOTELS = 0.8  # the share of a city's that remain, when its old quotes give way to new ones
_QUOTED = "filled:quoted_on"


def is_covered(profile: pd.DataFrame, findings: Sequence[Finding | Span]) -> np.ndarray:
    """Tell which cells of a source's profile lie within any of its findings."""
    return np.isnan(factors(findings, profile["city"], day_numbers(profile["day"])))


def _is_among(cells: pd.DataFrame, others: pd.DataFrame) -> np.ndarray:
    return pd.MultiIndex.from_frame(cells[CELL]).isin(pd.MultiIndex.from_frame(others[CELL]))


def _joined(*parts: pd.DataFrame) -> pd.DataFrame:
    parts = no_profile(), *(part for part in parts if len(part))
    return pd.concat(parts, ignore_index=True).copy()  # which gathers its many columns in one block


def _is_failing(found: Iterable[Finding]) -> bool:
    return any(one.is_open and not one.is_minor for one in found)


def _with_times(cells: pd.DataFrame) -> pd.DataFrame:
    """Give the columns that show how cells have aged, with the date of their first `night`."""
    cells = cells.reindex(columns=[*CELL, "rows", PRICE, FIRST_NIGHT, _QUOTED])
    return cells.assign(night=pd.to_datetime(cells[FIRST_NIGHT].astype(float), unit="D"))


def _hotels_kept(former: pd.DataFrame, current: pd.DataFrame) -> np.ndarray:
    """Give for each former cell the share of its city's former hotels that are in a current one."""
    cells = pd.concat([part[["city", IDS]] for part in (former, current)], ignore_index=True)
    memory = HotelMemory(cells, city := cells["city"].factorize()[0])
    memory.learn_ids(np.arange(len(former), len(cells)))
    hotels = memory.hotel[: len(former)]
    is_sampled = (memory.hashes[: len(former)] > 0) & former[[IDS]].notna().to_numpy()
    is_kept = np.where(is_sampled, memory.is_known[hotels], np.nan).ravel()
    return means_by(memory.group_of[hotels].ravel(), is_kept)[city[: len(former)]]


def _is_behind(dates: pd.Series, first: pd.Timestamp) -> pd.Series:
    """Tell which dates a moving window has left behind, if it has left no long gap.

    It may begin at any hour, so its first date then counts among them.
    """
    return (dates <= first) & dates.between(first - WINDOW_GAP, first, "left").any()


@dataclass(frozen=True)
class Readings:
    """What is known of one source.

    An export that fails may be broken in more places than it shows. So while a source fails, its
    yardstick stays the last reading that passed, and a mend is not taken for a change.

    Attributes:
        former: The last trusted profile of the cells that have changed, gone or come since. One
            that has come had no rows.
        was_trusted: Which `current` cells an earlier run has trusted.
        since: The days before it are judged already. The `earlier` findings began then, and stand.
        rejected: A profile of the share of rows that could not be read, if there are any.
        rejected_limit: How far that share may rise.
    """

    current: pd.DataFrame
    former: pd.DataFrame
    was_trusted: np.ndarray
    since: date = date.min
    earlier: Sequence[Finding] = ()
    rejected: pd.DataFrame = field(default_factory=no_profile)
    rejected_limit: float = 1.0

    @classmethod
    def first(cls, profile: pd.DataFrame) -> "Readings":
        """Begin with a source that no run has seen."""
        return cls(profile, no_profile(), np.zeros(len(profile), bool))

    @cached_property
    def has_rolled_off(self) -> np.ndarray:
        """Which `former` cells have lost rows by age alone, and so stay what their days were.

        An export may be a moving window of days or of stays, or keep only the latest quotes.
        """
        if self.former.empty:
            return np.zeros(0, bool)
        former, current = _with_times(self.former), _with_times(self.current)
        now = former[CELL].merge(current, on=CELL, how="left").set_index(former.index)
        last_days = current.groupby("city")["day"].max().reindex(former["city"]).to_numpy()
        is_superseded = (former[_QUOTED] > 0) & ~(now["rows"] >= former["rows"])
        is_superseded &= former["day"].between(current["day"].min(), last_days, "left")
        if is_superseded.any():
            is_superseded &= _hotels_kept(self.former, self.current) >= KEPT_HOTELS
        in_use = former["rows"] > 0
        behind = [_is_behind(former[n].where(in_use), current[n].min()) for n in ("day", "night")]
        ratios = now[PRICE] / former[PRICE]
        usual = ratios.groupby(former["city"]).transform("median").where(ratios.notna(), 1)
        is_rewritten = ~usual.between(1 / REPRICED, REPRICED)
        return ((is_superseded | behind[0] | behind[1]) & ~is_rewritten).to_numpy()

    def days(self, *columns: str) -> pd.DataFrame:
        """Give the cells that have rolled off and the `current` ones, with some columns or all."""
        parts = self.former[self.has_rolled_off], self.current
        days = pd.concat([part.filter(columns) if columns else part for part in parts])
        return days.drop_duplicates(CELL, ignore_index=True)

    def updated(
        self, found: Sequence[Finding], is_replaced: np.ndarray, fresh: pd.DataFrame
    ) -> "Readings":
        """Put fresh cells in place of some `current` ones.

        Args:
            found: The findings of the last run.
        """
        former = self.former[(self.former["rows"] > 0) | _is_failing(found)]
        is_trusted = ~is_covered(self.current, found)
        is_trusted &= ~_is_among(self.current, former[former["rows"] == 0])
        was = self.current[is_replaced & is_trusted]
        is_same = _joined(was, fresh).duplicated(keep=False).to_numpy()[: len(was)]
        is_known = _is_among(fresh, was)
        come = fresh.loc[~is_known & (not self.current.empty), CELL]
        current = _joined(self.current[~is_replaced], fresh)
        # A doubtful day that rolls off is kept too, lest it then seem to have lost its rows.
        is_doubted = ~is_trusted & ~is_covered(self.current, [f for f in found if not f.is_minor])
        doubted = self.current[is_replaced & is_doubted]
        aged = doubted[replace(self, current=current, former=doubted).has_rolled_off]
        changed = _joined(was[~is_same], aged, come.assign(rows=0, events=0, hotels=0))
        changed = changed.drop_duplicates(CELL)
        return replace(
            self,
            current=current,
            former=_joined(former, changed[~_is_among(changed, former)]),
            was_trusted=np.r_[is_trusted[~is_replaced], is_known],
        )

    def settled(self, found: Sequence[Finding], withdrawn: Collection[str] = ()) -> "Readings":
        """Forget the former cells whose change has passed, unless the source fails the run."""
        gone = {*map(name_key, withdrawn)}
        if _is_failing(one for one in found if name_key(one.city) not in gone):
            return self
        is_needed = self.has_rolled_off | is_covered(self.former, found)
        return replace(self, former=self.former[is_needed & (self.former["rows"] > 0)])
