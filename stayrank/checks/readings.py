"""A source's profile as it is now, beside what was last trusted of the days that have changed."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import date

import numpy as np
import pandas as pd

from stayrank.checks.findings import Finding
from stayrank.checks.profiles import CELL, no_profile
from stayrank.checks.screening import Span, factors
from stayrank.checks.sources import day_numbers
from stayrank.identity import name_key

WINDOW_GAP = pd.Timedelta(days=45)


def is_covered(profile: pd.DataFrame, findings: Sequence[Finding | Span]) -> np.ndarray:
    """Tell which cells of a source's profile lie within any of its findings."""
    return np.isnan(factors(findings, profile["city"], day_numbers(profile["day"])))


def _is_among(cells: pd.DataFrame, others: pd.DataFrame) -> np.ndarray:
    return pd.MultiIndex.from_frame(cells[CELL]).isin(pd.MultiIndex.from_frame(others[CELL]))


def _joined(*parts: pd.DataFrame) -> pd.DataFrame:
    return pd.concat([no_profile(), *(part for part in parts if len(part))], ignore_index=True)


def _is_failing(found: Iterable[Finding]) -> bool:
    return any(one.is_open and not one.is_minor for one in found)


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

    @property
    def has_rolled_off(self) -> np.ndarray:
        """Which `former` cells are older than the whole source, as in a moving window.

        Such a window may begin at any hour, so the source's first day then counts among them. It
        leaves no long gap behind it.
        """
        days, first = self.former["day"].where(self.former["rows"] > 0), self.current["day"].min()
        return ((days <= first) & days.between(first - WINDOW_GAP, first, "left").any()).to_numpy()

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
        changed = _joined(was[~is_same], come.assign(rows=0, events=0, hotels=0))
        return replace(
            self,
            current=_joined(self.current[~is_replaced], fresh),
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
