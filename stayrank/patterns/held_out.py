"""Scoring suggestions on users whom they were not learned from."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from stayrank.folds import deal_folds
from stayrank.schemas.patterns import PATTERN_HIT_RATES

SUGGESTIONS, HERE = "suggestions", "most popular here"
METHODS = SUGGESTIONS, HERE, "most popular overall"
MIN_USERS = 10


def user_folds(users: np.ndarray, folds: int, most: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield the rows to learn from, as a mask, and rows of other users, until `most` are given."""
    distinct, user = np.unique(users, return_inverse=True)
    fold = deal_folds(np.zeros(len(distinct)), folds=folds)[user] if len(users) else users
    for number in range(folds if len(distinct) >= MIN_USERS else 0):
        held = np.flatnonzero(fold == number)
        held = np.sort(np.random.default_rng(0).permutation(held)[:most])
        yield fold != number, held
        if not (most := most - len(held)):
            return


def hit_rate_table(task: str, scored: list[pd.DataFrame]) -> pd.DataFrame:
    """Make a task's rows of `pattern_hit_rates`, with the gain over what is most popular here.

    Each frame has `user` and, under each method, the position from 0 of its first right answer.
    The gain's variance is G/(G−1) Σ_users (Σ_their events (gain − mean))² / n², for G users.
    """
    if not scored or (events := pd.concat(scored, ignore_index=True))["user"].nunique() < 2:
        return PATTERN_HIT_RATES.empty()
    first, three = events[list(METHODS)] < 1, events[list(METHODS)] < 3
    gains = first[SUGGESTIONS].astype(float) - first[HERE]
    gain, totals = gains.mean(), (gains - gains.mean()).groupby(events["user"]).sum()
    error = np.sqrt(len(totals) * totals.var()) / len(events)
    low, high = gain + stdtrit(len(totals) - 1, 0.975) * error * np.array([-1, 1])
    result = "beat" if low > 0 else "do worse than" if high < 0 else "do not clearly beat"
    verdict = (
        f'{task.capitalize()} suggestions {result} "{HERE}" on held-out users: the first is right '
        f"{first[SUGGESTIONS].mean():.1%} of the time against {first[HERE].mean():.1%} "
        f"({100 * gain:+.1f} points, 95% interval {100 * low:+.1f} to {100 * high:+.1f})."
    )
    if first[HERE].mean() > 0.99:
        verdict = (
            f'{task.capitalize()} suggestions cannot beat "{HERE}", which is right '
            f"{first[HERE].mean():.1%} of the time: the place gives the {task} away."
        )
    table = pd.DataFrame({"hit_at_1": first.mean(), "hit_at_3": three.mean()})
    table = table.reset_index(names="method").assign(events=len(events), task=task)
    compared = pd.DataFrame(
        [{"gain": gain, "gain_low": low, "gain_high": high, "verdict": verdict}]
    )
    return PATTERN_HIT_RATES.cast(table.join(compared)[PATTERN_HIT_RATES.names])
