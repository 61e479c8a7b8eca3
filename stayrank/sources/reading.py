"""What reading a source gives: its good rows, its bad ones, and what the user should know."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from operator import or_

import numpy as np
import pandas as pd

from stayrank.config import Source
from stayrank.errors import InputError
from stayrank.sources.grid import header_key
from stayrank.sources.selection import Layout
from stayrank.sources.whereabouts import whereabouts

MAX_LISTED = 40
NEW_ROWS_LEEWAY = 4  # times the reject limit, for the rows of one night


@dataclass(frozen=True)
class Reading:
    """A source's good rows and its bad ones, or those of a part of it.

    Attributes:
        rows: Every declared column, typed, and any further ones.
        origins: `file` and `row` of each good row, on the same index, and perhaps its `period`.
        rejects: `file`, `row`, `reason`, and perhaps `cell` and `whereabouts`, of each bad row.
        notes: What the user should know that is not a bad row.
        counts: Notes that open with a number, by their words and the period of their rows.
    """

    rows: pd.DataFrame
    origins: pd.DataFrame
    rejects: pd.DataFrame
    notes: list[str] = field(default_factory=list)
    counts: Counter[tuple[str, str]] = field(default_factory=Counter)
    layout: Layout = field(default_factory=Layout)

    def _mask(self, rows: pd.Series) -> np.ndarray:
        """Align a condition, which may have gaps or cover rows that have since gone."""
        holds = rows.to_numpy(bool, na_value=False)
        if not holds.any():
            return np.zeros(len(self.rows), bool)
        return holds if rows.index is self.rows.index else self.rows.index.isin(rows.index[holds])

    def reject(self, bad: pd.Series, reason: str) -> "Reading":
        """Move the rows where `bad` is true to the rejects. `reason` must quote no cell."""
        if not (is_bad := self._mask(bad)).any():
            return self
        new = self.origins[is_bad].assign(reason=reason, **whereabouts(self.rows[is_bad]))
        rejects = pd.concat([self.rejects, new])
        return replace(
            self, rows=self.rows[~is_bad], origins=self.origins[~is_bad], rejects=rejects
        )

    def drop(self, unwanted: pd.Series, what: str) -> "Reading":
        """Leave out rows that are not bad, and `count` them."""
        if not (gone := self._mask(unwanted)).any():
            return self
        kept = replace(self, rows=self.rows[~gone], origins=self.origins[~gone])
        return replace(kept, counts=self.count(unwanted, what).counts)

    def count(self, rows: pd.Series, what: str) -> "Reading":
        """Add the rows where `rows` is true to the note that reads `<number> <what>.`"""
        if not (counted := self._mask(rows)).any():
            return self
        by_period = {"": counted.sum()}
        if "period" in self.origins:
            by_period = self.origins["period"][counted].value_counts().to_dict()
        added = Counter({(what, period): int(number) for period, number in by_period.items()})
        return replace(self, counts=self.counts + added)

    def counts_of(self, period: str = "") -> dict[str, int]:
        """Give one period's counts by their words, or those of rows that have no period."""
        return {what: number for (what, of), number in self.counts.items() if of == period}

    def assign(self, **columns: object) -> "Reading":
        """Set columns of the good rows."""
        return replace(self, rows=self.rows.assign(**columns))

    @property
    def file(self) -> str:
        """The first file that the rows are from, for messages."""
        return next(iter(self.origins["file"].cat.categories), "")

    def without_column(self, name: str) -> "Reading":
        """Empty a column whose header turned out to mean something else."""
        used = {ours: theirs for ours, theirs in self.layout.used.items() if ours != name}
        layout = Layout(used, (*self.layout.ignored, self.layout.used[name]))
        return replace(self.assign(**{name: self.rows[name][:0]}), layout=layout)

    def split(self, chosen: pd.Series) -> tuple["Reading", "Reading"]:
        """Give the reading without the chosen rows, and a reading of only those."""
        is_chosen = self._mask(chosen)
        apart = Reading(self.rows[is_chosen], self.origins[is_chosen], self.rejects[:0])
        return replace(self, rows=self.rows[~is_chosen], origins=self.origins[~is_chosen]), apart

    def with_account_of(self, other: "Reading") -> "Reading":
        """Add the rejects and counts of a reading that was `split` off."""
        rejects = pd.concat([self.rejects, other.rejects]) if len(other.rejects) else self.rejects
        return replace(self, rejects=rejects, counts=self.counts + other.counts)

    def summed_up(self) -> "Reading":
        """Turn the counts into notes, once the whole source has been read."""
        return replace(self, notes=[*self.notes, *count_notes(self.counts_of())], counts=Counter())

    def require_enough(self, source: Source, setting: str) -> None:
        """Fail if there are no good rows, or more bad ones than the source allows."""
        require_few_rejects(self.rejects, len(self.rows), source, setting)


def count_notes(counts: Mapping[str, int]) -> list[str]:
    """Write each count as a sentence."""
    return [f"{number:,} {what}." for what, number in sorted(counts.items()) if number]


def layout_notes(layout: Layout) -> list[str]:
    """Say which headers were taken for columns of another name, and which were not read."""
    renamed = [f"{h!r} as {n}" for n, h in layout.used.items() if header_key(h) != header_key(n)]
    notes = [f"Read {', '.join(renamed)}."] if renamed else []
    if names := [repr(header) for header in layout.ignored]:
        more = f" and {len(names) - MAX_LISTED:,} more" if len(names) > MAX_LISTED else ""
        notes.append(
            f"Columns not read: {', '.join(names[:MAX_LISTED])}{more}. To use one, name it under "
            "`columns` or in `attributes`."
        )
    return notes


def distinct(notes: Iterable[str]) -> list[str]:
    """Keep each note once, and no more of them than anyone reads."""
    return list(dict.fromkeys(notes))[:MAX_LISTED]


def concatenate(parts: Sequence[Reading]) -> Reading:
    """Join the readings of a source's parts. Its files become categories, in order of name."""
    origins = [part.origins for part in parts]
    files = pd.CategoricalDtype(sorted({name for o in origins for name in o["file"].unique()}))
    return Reading(
        pd.concat([part.rows for part in parts], ignore_index=True),
        pd.concat([o.astype({"file": files}) for o in origins], ignore_index=True),
        pd.concat([part.rejects for part in parts], ignore_index=True),
        distinct(note for part in parts for note in part.notes),
        sum((part.counts for part in parts), Counter()),
        reduce(or_, (part.layout for part in parts)),
    )


def require_few_rejects(
    rejects: pd.DataFrame, good: int, source: Source, setting: str, *, are_new: bool = False
) -> None:
    """Hold any source to its reject limit. `rejects` has `file`, `row` and `reason`.

    Args:
        are_new: These are only the rows that one night added or changed.
    """
    bad, allowed = len(rejects), source.max_rejected_share
    if not good + bad:
        if getattr(source, "query", None):
            problem = "The query returned no rows, so the last good table stays."
            raise InputError(problem, f"Check {setting}.query and the database.")
        raise InputError(f"{setting} has a header but no rows.", "Export it again.", source.path)
    if bad > allowed * (good + bad) * (NEW_ROWS_LEEWAY if are_new else 1) or not (good or are_new):
        first = rejects.iloc[0].dropna()
        raise InputError(
            f"For example: {first['reason']}.",
            f"Fix the {bad:,} bad rows of {good + bad:,}{' new ones' * are_new}, or raise "
            f"{setting}.max_rejected_share (now {allowed:g}).",
            f"row {first['row']} of {first['file']}",
            first.get("cell", ""),
        )
