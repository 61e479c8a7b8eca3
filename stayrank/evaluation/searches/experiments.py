"""Reading out an A/B test from a log's `variant` column: by visitor, and within each day."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from stayrank.config.ranking import Variant
from stayrank.evaluation.intervals import ENDS, interval
from stayrank.evaluation.searches import sequential
from stayrank.evaluation.searches.slates import (
    MOST_WITH_A_CLICK,
    commission_shares,
    flag,
    room_nights,
    visitor_numbers,
)
from stayrank.evaluation.searches.splits import split_faults
from stayrank.evaluation.searches.visitors import ArmSearches, Comparison, Visitors
from stayrank.identity import name_key
from stayrank.schemas.evaluation import EXPERIMENT_ARMS, REWARDS
from stayrank.sources.searches import search_numbers

CONTROLS = ("control", "baseline", "a", "0")
MAX_ARMS = 20
TRAITS = ("device", "country", "city")  # settled before a visitor meets an arm
_OF_SEARCH = ["variant", "visitor_id", "searched_at", "currency", *TRAITS]
COLUMNS = [*_OF_SEARCH, "search_id", "clicked", "booked", "price", "nights", "rooms", "commission"]


def control_among(arms: pd.Series, variants: Mapping[str, Variant]) -> str | None:
    """Name the arm that keeps the site's order, or is named as a control, or else the largest."""
    sizes = arms.value_counts().sort_index()
    as_sent = [name_key(name) for name, variant in variants.items() if variant.order == "as_sent"]
    named = [arm for name in (*as_sent, *CONTROLS) for arm in sizes.index if name_key(arm) == name]
    return str([*named, sizes.idxmax()][0]) if len(sizes) else None


def _by_search(rows: pd.DataFrame) -> pd.DataFrame:
    """Make a row for each search that was in an arm, with what it brought."""
    rows = rows.reindex(columns=COLUMNS).dropna(subset="variant")
    search, booked = search_numbers(rows), flag(rows, "booked")
    revenue = booked * rows["price"].to_numpy(float) * room_nights(rows)
    brought = {
        "clicks": flag(rows, "clicked") | booked,
        "bookings": booked,
        "revenue": revenue,
        "commission": revenue * commission_shares(rows),
        "unstated": booked & rows["commission"].isna().to_numpy(),
    }
    firsts = rows[_OF_SEARCH].take(np.unique(search, return_index=True)[1])
    return firsts.assign(**{name: np.bincount(search, own) for name, own in brought.items()})


@dataclass(frozen=True)
class _Test:
    """The searches of all arms, oldest first. The control is the first of the `arms`."""

    searches: pd.DataFrame
    arms: list[str]
    rewards: list[str]
    variants: Mapping[str, Variant]

    def arrays(self) -> ArmSearches:
        rows = self.searches
        return ArmSearches(
            visitor=visitor_numbers(rows["visitor_id"]),
            day=rows["searched_at"].to_numpy("M8[us]").astype("M8[D]").astype(int),
            arm=pd.Index(self.arms).get_indexer(rows["variant"]),
            earned=rows[self.rewards].to_numpy(float),
            traits={name: pd.factorize(rows[name])[0] for name in TRAITS},
        )

    def planned_share(self, arm: str) -> float | None:
        shares = {name_key(name): variant.share for name, variant in self.variants.items()}
        return shares.get(name_key(arm)) or None

    def levels(self, comparison: Comparison, is_arm: bool) -> dict[str, float]:
        """Give the columns of one side's visitors, and of what each brought."""
        row: dict[str, float] = {"visitors": comparison.visitors(is_arm), "days": comparison.days}
        for name, mean, error in zip(self.rewards, *comparison.means(is_arm), strict=True):
            row |= interval(name, mean, error)
        return row

    def changes(self, comparison: Comparison, is_running: bool) -> dict[str, object]:
        """Give the columns of an arm's change from the control, and of what can be concluded."""
        row: dict[str, object] = {}
        for name, change, error in zip(self.rewards, *comparison.changes(), strict=True):
            found = sequential.Reading(change, error, comparisons=len(self.arms) - 1)
            ends = np.expm1([change, *found.interval])
            row |= {f"{name}_gain{end}": x for end, x in zip(ENDS, ends, strict=True)}
            row[f"{name}_verdict"] = found.verdict
            row[f"{name}_days_needed"] = found.days_needed(comparison.pace if is_running else 0)
        return row

    def warnings(self, visitors: Visitors, number: int) -> list[str]:
        arm = self.arms[number]
        found = split_faults(visitors, number, self.planned_share(arm))
        for name in (arm, self.arms[0]):
            clicks = self.searches["clicks"][self.searches["variant"] == name]
            if len(clicks) >= 100 and (clicks > 0).mean() > MOST_WITH_A_CLICK:
                found.append(
                    f"The log lacks the searches with no click in {name}, so an arm that loses "
                    "travellers may look no worse."
                )
        return found


def _notes(searches: pd.DataFrame, arms: int, has_money: bool) -> str:
    """Say what holds for the whole test."""
    notes = []
    if unnamed := searches["visitor_id"].isna().sum():
        notes.append(
            f"{unnamed:,} searches have no `visitor_id`, and each counts as a visitor. If they got "
            "their arms by visitor, log it, or the intervals are too narrow."
        )
    if not has_money:
        notes.append("Revenue and commission are left out, since the cities' currencies differ.")
    elif searches["commission"].any() and (unstated := int(searches["unstated"].sum())):
        notes.append(f"{unstated:,} bookings state no commission, and count at the median share.")
    if arms > MAX_ARMS:
        notes.append(f"Only the {MAX_ARMS} largest of {arms:,} arms are shown.")
    return " ".join(notes)


def read_experiment(parts: Iterable[pd.DataFrame], variants: Mapping[str, Variant]) -> pd.DataFrame:
    """Make the `experiment_arms` table, the control first. It has no rows without two arms.

    Args:
        parts: Frames of whole searches, of which only the `COLUMNS` are read.
        variants: The arms that the settings state, if any.
    """
    searches = pd.concat([_by_search(part) for part in parts] or [pd.DataFrame(columns=COLUMNS)])
    sizes = (
        searches["variant"].value_counts().sort_index().sort_values(ascending=False, kind="stable")
    )
    if len(sizes) < 2:
        return EXPERIMENT_ARMS.empty()
    control = str(control_among(searches["variant"], variants))
    has_money = searches["currency"].nunique() <= 1
    rewards = [name for name in REWARDS[: None if has_money else 2] if searches[name].any()]
    arms = [control, *sizes.index.drop(control)[: MAX_ARMS - 1]]
    test = _Test(searches.sort_values("searched_at", kind="stable"), arms, rewards, variants)

    arrays = test.arrays()
    rows: list[dict[str, Any]] = [{"note": _notes(searches, len(sizes), has_money)}]
    for number in range(1, len(arms)):
        visitors = arrays.visitors(number)
        comparison = Comparison(visitors, number)
        if not comparison.days:
            rows.append({"warning": f"It ran on no day beside {control}, so it is not compared."})
            continue
        rows[0] = test.levels(comparison, is_arm=False) | rows[0]
        row: dict[str, Any] = test.levels(comparison, is_arm=True)
        row |= test.changes(comparison, visitors.is_running)
        if comparison.crossed:
            row["note"] = (
                f"{comparison.crossed:,} visitors met both this arm and {control}. Each counts "
                "in their first, and the change allows for that."
            )
        rows.append(row | {"warning": " ".join(test.warnings(visitors, number))})
    table = pd.DataFrame(rows).replace("", None).assign(variant=arms, searches=sizes[arms].array)
    return EXPERIMENT_ARMS.conform(table.assign(is_control=table.index == 0))
