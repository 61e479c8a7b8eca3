"""The days on which a source should have rows."""

import numpy as np
import pandas as pd

from stayrank.checks.sources import CheckedSource, day_numbers

LAST_SILENT_DAY = 60  # of those after a source's rows stop, the last to be judged


def days_to_judge(source: CheckedSource, days: np.ndarray) -> tuple[np.ndarray, float]:
    """List the days to judge, and give the first that the export may have cut short.

    That is the newest one that follows a day with rows. Any later rows have stray dates.
    """
    days = np.unique(days)
    if not source.is_evidence:
        return days, np.inf
    following = days[1:][np.diff(days) == 1]
    newest = following[-1] if len(following) else days[-1]
    silent = (days[:, None] + np.arange(LAST_SILENT_DAY)).ravel()
    return np.union1d(days, silent[silent < newest]), newest


def goes_by_night(source: CheckedSource, profile: pd.DataFrame) -> np.ndarray:
    """Tell which cells are of rates that do not say when they were quoted.

    Their day is the night on offer. So they run ahead of other rows, and change as rooms sell.
    """
    if source.day[-1:] != (source.night,):
        return np.zeros(len(profile), bool)
    return ~(profile.reindex(columns=[f"filled:{source.day[0]}"]).to_numpy()[:, 0] > 0)


def last_due_days(source: CheckedSource, profile: pd.DataFrame) -> np.ndarray:
    """Give the last day on which each city's rows are due, in the order of the profile's cities."""
    is_ahead = goes_by_night(source, profile)
    days = day_numbers(profile["day"])
    newest = days[~is_ahead].max(initial=0)
    last_cells = pd.Series(days).groupby(profile["city"].array, sort=False).idxmax()
    return np.where(is_ahead[last_cells], np.inf, newest)
