"""Clicks, bookings and revenue per search under orders that were never shown.

Random-order traffic is an experiment. Each of its clicks and bookings is weighed by how much more
likely the new order would have made it:

    weight_j = (a'_j / a_j) * (1 + S) / (1 + S'),    S = level * sum_k a_k w_k

a is the attention to a hotel's slot, as shown and (a') in the new order. The second factor counts
rivalry, since a traveller drawn to one hotel is lost to the others; w is exp(stayrank's score) over
its mean in the search. So what each hotel earns comes from travellers, not from the model. The
strength of attention and `level` are fitted on the same traffic, and their error is in the
intervals.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import optimize, stats

from stayrank.evaluation.baselines import OURS
from stayrank.evaluation.searches.slates import (
    RANDOM,
    SHOWN,
    Reordering,
    Slates,
    flag,
    interval,
)
from stayrank.model.tastes import REACH

MIN_SEARCHES = 200  # in random order
MIN_EVENTS = 30  # clicks or bookings in them, below which an interval is not to be trusted
MOST_WITH_A_CLICK = 0.98
UNLIKELY = 5.0  # standard errors
STEP = 1e-4


def lacks_leavers(slates: Slates) -> bool:
    """Whether searches without a click were evidently dropped from the log."""
    return bool((slates.total(slates.clicked) > 0).mean() > MOST_WITH_A_CLICK)


def gain(name: str, ours: float, theirs: float, log_error: float) -> dict[str, float]:
    """ours / theirs - 1 with its 90% interval, given the standard error of the ratio's log."""
    ends = interval(f"{name}_gain", np.log(ours / theirs), log_error)
    return {column: float(np.expm1(end)) for column, end in ends.items()}


def _error_of_mean(values: np.ndarray) -> float:
    """The standard error, widened by Student's t where a few large values make it unsure.

    With residuals r, Satterthwaite's degrees of freedom are 2 (Σr²)² / Σ(r² − mean r²)².
    """
    squares = (values - values.mean()) ** 2
    freedom = 2 * squares.sum() ** 2 / (len(values) * squares.var())
    return float(stats.sem(values) * stats.t.ppf(0.95, freedom) / REACH)


def _obstacle(shuffled: Slates, score: np.ndarray) -> str | None:
    """Why the random-order traffic cannot give rates per search, if it cannot."""
    if shuffled.rows.empty:
        return (
            "No search was shown in random order. Shuffle a few percent of them, and mark those "
            "in `random_order`."
        )
    if lacks_leavers(shuffled):
        return (
            "Nearly every search in the log has a click, so it does not show how many travellers "
            "leave. Include the searches with no click."
        )
    count, clicks = len(shuffled.starts), shuffled.clicked.sum()
    if count < MIN_SEARCHES or clicks < MIN_EVENTS:
        return (
            f"Only {count:,} searches with {clicks:,} clicks were shown in random order. It takes "
            f"{MIN_SEARCHES} with {MIN_EVENTS}."
        )
    slope = shuffled.total(shuffled.centred(score) * shuffled.centred(shuffled.place))
    if abs(slope.sum()) > UNLIKELY * np.linalg.norm(slope):
        return (
            "The searches marked `random_order` are not in random order: position follows the "
            "hotels' value. Check how they are marked."
        )
    return None


@dataclass(frozen=True)
class _Experiment:
    """Random-order searches. `fit` is (strength of attention, log level)."""

    slates: Slates
    score: np.ndarray
    attention: np.ndarray

    @cached_property
    def pull(self) -> np.ndarray:
        pull = np.exp(self.slates.centred(self.score))
        return pull / (pull - self.slates.centred(pull))

    def moments(self, fit: np.ndarray) -> np.ndarray:
        """(searches, 2): the logit's score for the strength, and a click less its chance."""
        total, seen = self.slates.total, np.exp(fit[0] * self.attention) * self.pull
        clicks, odds = total(self.slates.clicked), np.exp(fit[1]) * total(seen)
        expected = clicks * total(seen * self.attention) / total(seen)
        slope = total(self.slates.clicked * self.attention) - expected
        return np.c_[
            slope if self.has_curve else 1 - fit[0] + slope, (clicks > 0) - odds / (1 + odds)
        ]

    @cached_property
    def has_curve(self) -> bool:
        return bool(np.ptp(self.attention))

    def earnings(self, fit: np.ndarray, order: Reordering, reward: np.ndarray) -> np.ndarray:
        """Each search's reward, reweighed to the new order."""
        total, before = self.slates.total, np.exp(fit[0] * self.attention)
        after = order.gets(before)
        rivals, new_rivals = (1 + np.exp(fit[1]) * total(a * self.pull) for a in (before, after))
        return total(reward * after / before) * rivals / new_rivals

    @cached_property
    def fitted(self) -> np.ndarray:
        found = optimize.least_squares(lambda fit: self.moments(fit).mean(axis=0), [1.0, -2.0])
        return np.asarray(found.x)

    @cached_property
    def influence(self) -> np.ndarray:
        """(searches, 2): how each search moves the fit, times their number."""
        moments = self.moments(self.fitted)
        moved = [self.moments(self.fitted + step) - moments for step in STEP * np.eye(2)]
        return -moments @ np.linalg.pinv(np.mean(moved, axis=1) / STEP)

    def estimate(self, order: Reordering, reward: np.ndarray) -> tuple[float, float]:
        """Mean reward per search, and its standard error."""
        earned = self.earnings(self.fitted, order, reward)
        moved = [self.earnings(self.fitted + step, order, reward) for step in STEP * np.eye(2)]
        slopes = (np.mean(moved, axis=1) - earned.mean()) / STEP
        return earned.mean(), _error_of_mean(earned + self.influence @ slopes)


def _as_shown(slates: Slates, reward: np.ndarray) -> tuple[float, float]:
    """The ranked traffic's own mean and standard error, with its weeks mixed as the random's."""
    shuffled = pd.Series(flag(slates.heads, "random_order"))
    week = shuffled.groupby(slates.heads["searched_at"].dt.isocalendar()["week"].to_numpy(int))
    share = week.transform("mean")[~shuffled]
    weight, earned = (share / (1 - share)).to_numpy(), slates.total(reward)[~shuffled]
    if not weight @ earned:
        return np.nan, np.nan
    mean = np.average(earned, weights=weight)
    return mean, float(np.linalg.norm(weight * (earned - mean)) / weight.sum())


def outcomes(
    slates: Slates, scores: pd.DataFrame, attention: np.ndarray
) -> tuple[pd.DataFrame, str | None]:
    """Each order's rewards per search and its gain over the order shown, and what cannot be told.

    The order shown is measured on its own traffic. Intervals are at 90%, and symmetric in logs.

    Args:
        scores: A column for each order. stayrank's must be utility, held out from its fit.
        attention: Each row's log attention where it was shown.
    """
    chosen = flag(slates.heads, "random_order")[slates.search]
    shuffled, ours = Slates(slates.rows[chosen]), scores[OURS].to_numpy()[chosen]
    if obstacle := _obstacle(shuffled, ours):
        return pd.DataFrame(index=scores.columns), obstacle
    experiment = _Experiment(shuffled, ours, attention[chosen])
    orders = {m: shuffled.reordered(s.to_numpy()[chosen]) for m, s in scores.items() if m != SHOWN}
    enough = [n for n, r in slates.rewards.items() if np.count_nonzero(r[chosen]) >= MIN_EVENTS]

    rows: dict[str, dict[str, float]] = {method: {} for method in scores}
    for name in enough:
        reward = slates.rewards[name]
        found = {m: experiment.estimate(order, reward[chosen]) for m, order in orders.items()}
        earned = shuffled.total(reward[chosen])
        found[RANDOM] = earned.mean(), _error_of_mean(earned)
        found[SHOWN] = shown, shown_error = _as_shown(slates, reward)
        for method in scores:
            mean, error = found[method]
            reach = np.exp(REACH * error / mean)
            rows[method] |= {name: mean, f"{name}_low": mean / reach, f"{name}_high": mean * reach}
            if method != SHOWN:
                rows[method] |= gain(name, mean, shown, np.hypot(error / mean, shown_error / shown))
    few = f"Random-order searches have fewer than {MIN_EVENTS} bookings, too few to estimate those."
    return pd.DataFrame.from_dict(rows, orient="index"), None if "bookings" in enough else few
