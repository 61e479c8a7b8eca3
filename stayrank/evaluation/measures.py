"""How good one market's top ten is.

Hotels that tie share their places, so every measure is its mean over all ways to break the ties.
"""

import numpy as np
import pandas as pd

from stayrank.evaluation.lists import Lists

TOP = 10
_DISCOUNTS = 1 / np.log2(np.arange(2, TOP + 2))


def _exposure(scores: pd.Series, of_place: np.ndarray) -> pd.Series:
    """What each hotel gets, when the first places give `of_place` and the others nothing."""
    places = np.pad(of_place, (0, len(scores)))[: len(scores)]
    market = Lists(np.zeros(len(scores), int))
    return pd.Series(market.reordered(scores.to_numpy(), places), scores.index)


def in_top(scores: pd.Series) -> pd.Series:
    """Each hotel's chance of being in the top ten."""
    return _exposure(scores, np.ones(TOP))


def ndcg(scores: pd.Series, gains: pd.Series) -> float:
    """NDCG@10. A hotel with gains that was not ranked still counts in the ideal order."""
    best = gains.nlargest(TOP).to_numpy()
    ideal = best @ _DISCOUNTS[: len(best)]
    return float((_exposure(scores, _DISCOUNTS) * gains).sum() / ideal) if ideal else np.nan


def surplus_share(scores: pd.Series, truth: pd.Series) -> float:
    """The top ten's true utility above a random ten's, as a share of the best ten's."""
    if len(truth) <= TOP or truth.max() == truth.min():
        return np.nan
    top, gain = in_top(scores[scores.index.isin(truth.index)]), truth - truth.mean()
    return float((top * gain).sum() / gain.nlargest(TOP).sum())


def mean_and_spread(scores: pd.Series, values: pd.Series) -> tuple[float, float]:
    """Mean and standard deviation over the top ten's known values."""
    weights = in_top(scores).reindex(values.dropna().index)
    if not weights.sum():
        return np.nan, np.nan
    mean = np.average(values.dropna(), weights=weights)
    return float(mean), float(np.sqrt(np.average((values.dropna() - mean) ** 2, weights=weights)))


def churn(before: pd.Series, after: pd.Series) -> float:
    """The share of the top ten that was replaced."""
    top = in_top(before)
    return float(top.sub(in_top(after), fill_value=0).clip(lower=0).sum() / top.sum())
