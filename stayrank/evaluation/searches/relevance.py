"""NDCG@38: how near the top an order puts the hotels that were clicked and booked."""

import numpy as np
import pandas as pd

from stayrank.evaluation.baselines import OURS
from stayrank.evaluation.searches.slates import SHOWN, Slates, flag, interval

DEPTH = 38
BOOKING_GAIN = 31.0  # a click's is 1


def _ratio(name: str, top: np.ndarray, bottom: np.ndarray) -> dict[str, float]:
    """sum(top) / sum(bottom) over searches, with the delta method's interval."""
    if np.count_nonzero(bottom) < 2:
        return interval(name, np.nan, np.nan)
    ratio = top.sum() / bottom.sum()
    return interval(name, ratio, np.linalg.norm(top - ratio * bottom) / bottom.sum())


def relevance(slates: Slates, scores: pd.DataFrame, attention: np.ndarray) -> pd.DataFrame:
    """Each order's NDCG, a row for each column of `scores`. Searches with no click do not count.

    With gain g and the order's discount d = 1 / log2(1 + place), a search scores
    sum(g d) / ideal. That flatters the order shown, which caused the clicks. `corrected` weighs
    each gain by 1 / a, the inverse of its slot's attention:

        corrected = sum_s [sum(g d / a) / ideal_s] / sum_s [best possible sum(g d / a) / ideal_s]

    Dividing search by search would cancel the weight of a lone click. `lead` is stayrank's
    `corrected` less the order's; over the order shown it leaves out the random-order searches,
    which are not the site's ranker's work. `shuffled` is plain NDCG on those.

    Args:
        attention: Each row's log attention where it was shown.
    """
    gain = np.where(slates.booked, BOOKING_GAIN, slates.clicked)
    discount = (slates.place <= DEPTH) / np.log2(1 + slates.place)
    weighted = gain * np.exp(-attention)
    ideal, best = (slates.total(g * slates.reordered(g).gets(discount)) for g in (gain, weighted))
    counts, shuffled = ideal > 0, flag(slates.heads, "random_order")
    scale = counts / np.where(counts, ideal, 1)

    rows, corrected = {}, {}
    for method, score in scores.items():
        given = slates.reordered(score.to_numpy()).gets(discount)
        raw, corrected[method] = (slates.total(g * given) * scale for g in (gain, weighted))
        rows[method] = (
            _ratio("ndcg", raw, counts)
            | _ratio("corrected", corrected[method], best * scale)
            | _ratio("shuffled", raw[shuffled], counts[shuffled])
        )
    for method in rows.keys() - {OURS}:
        fair = ~shuffled if method == SHOWN else slice(None)
        gap = corrected[OURS] - corrected[method]
        rows[method] |= _ratio("lead", gap[fair], (best * scale)[fair])
    return pd.DataFrame.from_dict(rows, orient="index").assign(searches=counts.sum())
