"""Finding columns that give the target away, and so would explain nothing."""

import re

import numpy as np
import pandas as pd

CERTAIN = 0.98
SUSPECT = 0.9
MIN_ERRORS = 8  # with fewer to explain, a column can look perfect by chance


def _explained(groups: np.ndarray, labels: np.ndarray) -> float:
    """The share of the majority class's errors that looking up a row's group removes.

    A row whose group has no other member is given the majority class.
    """
    overall = np.bincount(labels)
    groups = np.unique(groups, return_inverse=True)[1]
    table = np.zeros((groups.max() + 1, len(overall)))
    np.add.at(table, (groups, labels), 1)
    guesses = np.where(table.sum(axis=1) > 1, table.argmax(axis=1), overall.argmax())
    baseline = len(labels) - overall.max()
    return 1 - (guesses[groups] != labels).sum() / baseline if baseline >= MIN_ERRORS else 0.0


def given_away(values: np.ndarray, labels: np.ndarray) -> float:
    """Measure how much of the target one column tells, from 0 to 1. A blank tells too."""
    groups = np.where(np.isnan(values), np.inf, values)
    spans = pd.Series(groups).groupby(labels).agg(["min", "max"]).sort_values("min").to_numpy()
    is_cut_from = (spans[1:, 0] > spans[:-1, 1]).all()  # as a grade is from a score
    return _explained(labels if is_cut_from else groups, labels)


def _stem(header: str) -> str:
    """What the columns of one multi-select question share: `purpose` in `purpose2`."""
    parts = re.split(r" - |: | \[", header, maxsplit=1)
    return (parts[0] if len(parts) > 1 else re.sub(r"[_.][^_.]*$|\d+$", "", header)).casefold()


def siblings(target: str, columns: pd.DataFrame, labels: np.ndarray) -> list[str]:
    """Return the target's fellow multi-select options, if together they mostly tell it."""
    stem = _stem(target)
    names = [n for n in columns if _stem(n) == stem and columns[n].nunique() <= 2]
    if labels.max() != 1 or len(stem) < 2 or not names:
        return []
    patterns = columns[names].fillna(-1).value_counts(sort=False)
    if len(patterns) > len(labels) / 4:
        return []
    groups = columns[names].fillna(-1).groupby(names).ngroup().to_numpy()
    return names if _explained(groups, labels) >= 0.5 else []
