"""Reading out an A/B test from a log's `variant` column."""

import numpy as np
import pandas as pd
from scipy import stats

from stayrank.evaluation.searches.outcomes import gain, lacks_leavers
from stayrank.evaluation.searches.slates import Slates, interval

CONTROLS = ("control", "baseline", "a", "0")
MAX_ARMS = 20
UNEVEN = 0.001  # a split less likely than this under a fair coin gets a warning


def _control(sizes: pd.Series) -> str:
    """The arm that is named as a control, else the largest."""
    named = [arm for name in CONTROLS for arm in sizes.index if arm.casefold() == name]
    return str([*named, sizes.idxmax()][0])


def read_experiment(slates: Slates) -> tuple[pd.DataFrame, list[str]]:
    """A row for each arm, the control first, and warnings. No rows with fewer than two arms.

    Each arm is compared with the control on the days when both ran. Searches count as independent.
    """
    arm = slates.heads.reindex(columns=["variant"])["variant"]
    sizes = arm.value_counts().sort_index().sort_values(ascending=False, kind="stable")
    if len(sizes) < 2:
        return pd.DataFrame(), []
    control, day = _control(sizes), slates.heads["searched_at"].dt.normalize()
    earned = pd.DataFrame({name: slates.total(reward) for name, reward in slates.rewards.items()})
    others = sizes.index.drop(control)
    rows, warnings, in_control = [], [], arm == control
    for name in [control, *others[: MAX_ARMS - 1]]:
        ours = earned[arm == name]
        row = {"variant": name, "is_control": name == control, "searches": len(ours)}
        for reward, values in ours.items():
            row |= interval(reward, values.mean(), values.sem())
        rows.append(row)
        if name == control:
            continue
        days = day[ours.index], day[in_control]
        together = day.between(max(d.min() for d in days), min(d.max() for d in days))
        ours, theirs = earned[together & (arm == name)], earned[together & in_control]
        if min(len(ours), len(theirs)) < 2:
            warnings.append(f"{name} did not run beside {control}, so they are not compared.")
            continue
        for reward in earned.columns[ours.any() & theirs.any()]:
            errors = (part[reward].sem() / part[reward].mean() for part in (ours, theirs))
            row |= gain(reward, ours[reward].mean(), theirs[reward].mean(), np.hypot(*errors))
        if stats.binomtest(len(ours), len(ours) + len(theirs)).pvalue < UNEVEN:
            warnings.append(
                f"The arms are uneven: {name} had {len(ours):,} searches while {control} had "
                f"{len(theirs):,}. Unless that split was meant, assignment or logging is at "
                "fault, and the difference cannot be trusted."
            )
    if len(sizes) > MAX_ARMS:
        warnings.append(f"Only the {MAX_ARMS} largest of {len(sizes):,} arms are shown.")
    if lacks_leavers(slates):
        warnings.append(
            "The log lacks the searches with no click, so these rates are too high and an arm "
            "that loses travellers may look no worse."
        )
    return pd.DataFrame(rows), warnings
