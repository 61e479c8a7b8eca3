"""NDCG@38: how near the top an order puts the hotels that were clicked and booked."""

import numpy as np
import pandas as pd

from stayrank.evaluation.baselines import OURS
from stayrank.evaluation.searches.slates import SHOWN, Slates, interval

DEPTH = 38
BOOKING_GAIN = 31.0  # a click's is 1


def _ratio(slates: Slates, name: str, top: np.ndarray, bottom: np.ndarray) -> dict[str, float]:
    """Give sum(top) / sum(bottom) over searches, with an interval that takes visitors whole."""
    if np.count_nonzero(bottom) < 2:
        return interval(name, np.nan, np.nan)
    ratio = top.sum() / bottom.sum()
    residuals = np.bincount(slates.visitor, top - ratio * bottom)
    return interval(name, ratio, np.linalg.norm(residuals) / bottom.sum())


def relevance(
    slates: Slates, scores: pd.DataFrame, attention: np.ndarray, is_compared: np.ndarray
) -> pd.DataFrame:
    """Give each order's NDCG, a row for each column of `scores`. Searches without a click add none.

    With gain g and the order's discount d = 1 / log2(1 + place), a search scores
    sum(g d) / ideal. That flatters the order shown, which caused the clicks. `corrected` weighs
    each gain by 1 / a, the inverse of its slot's attention:

        corrected = sum_s [sum(g d / a) / ideal_s] / sum_s [best possible sum(g d / a) / ideal_s]

    Dividing search by search would cancel the weight of a lone click. `lead` is stayrank's
    `corrected` less the order's. `shuffled` is plain NDCG on the searches in random order.

    Args:
        attention: Each row's log attention where it was shown.
        is_compared: For each search, whether it counts in the measures other than `shuffled`.
    """
    gain = np.where(slates.booked, BOOKING_GAIN, slates.clicked)
    discount = (slates.place <= DEPTH) / np.log2(1 + slates.place)
    weighted = gain * np.exp(-attention)
    ideal, best = (slates.total(g * slates.reordered(g).gets(discount)) for g in (gain, weighted))
    compared, shuffled = (ideal > 0) & is_compared, (ideal > 0) & slates.is_shuffled
    scale = 1 / np.where(ideal > 0, ideal, 1)
    possible = best * scale * compared

    rows, corrected = {}, {}
    for method, score in scores.items():
        given = slates.reordered(score.to_numpy()).gets(discount)
        raw = slates.total(gain * given) * scale
        corrected[method] = slates.total(weighted * given) * scale * compared
        rows[method] = _ratio(slates, "ndcg", raw * compared, compared) | _ratio(
            slates, "corrected", corrected[method], possible
        )
        if method != SHOWN:  # a shuffled list was not shown in the site's order
            rows[method] |= _ratio(slates, "shuffled", raw * shuffled, shuffled)
    for method in rows.keys() - {OURS}:
        rows[method] |= _ratio(slates, "lead", corrected[OURS] - corrected[method], possible)
    return pd.DataFrame.from_dict(rows, orient="index").assign(searches=compared.sum())
