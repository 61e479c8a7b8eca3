"""What held-out searches say of stayrank's order, beside the orders to beat."""

from collections.abc import Hashable

import numpy as np
import pandas as pd

from stayrank.config import Settings
from stayrank.evaluation.baselines import OURS
from stayrank.evaluation.intervals import ratio
from stayrank.evaluation.searches.baseline import BASELINE, baseline_scores
from stayrank.evaluation.searches.experiments import control_among
from stayrank.evaluation.searches.exposure import buried_hotels, by_position
from stayrank.evaluation.searches.folds import MIN_SEARCHES, HeldOut
from stayrank.evaluation.searches.forecast import forecast, obstacle
from stayrank.evaluation.searches.slates import RANDOM, SHOWN, Slates, commission_shares
from stayrank.model.rules import with_commission
from stayrank.schemas import Table
from stayrank.schemas import evaluation as tables

DEPTH = 38
BOOKING_GAIN = 31.0  # a click's is 1
WEIGHTS = (0.0, 0.25, 0.5, 1.0, 2.0, 4.0)  # of commission, beside that in the settings


def _last_if_missing(scores: pd.Series) -> pd.Series:
    return scores.fillna(scores.min() - 1)


def _scores(held: HeldOut) -> pd.DataFrame:
    """Give a column of scores for each order. One by a column that the log lacks is left out."""
    rows = held.slates.rows
    scores = {
        OURS: held.utility,
        SHOWN: -held.slates.place,
        "most booked": held.popularity,
        "cheapest": -np.log(rows["price"]),
    }
    for method, column in (("class", "stars"), ("rating", "review_rating")):
        if rows[column].count():
            scores[method] = _last_if_missing(rows[column])
    return pd.DataFrame(scores | {RANDOM: 0}, dtype="float64")


def _is_own(slates: Slates, settings: Settings) -> np.ndarray:
    """Tell which searches the site's own ranker ordered. In a test, those are the control's."""
    arms = slates.heads["variant"]
    is_control = arms.isna() | (arms == control_among(arms, settings.variants))
    return slates.is_ranked & is_control.to_numpy()


def relevance(
    slates: Slates, scores: pd.DataFrame, attention: np.ndarray, is_compared: np.ndarray
) -> pd.DataFrame:
    """Give each order's NDCG@38, a row for each column of `scores`. Searches need a click to count.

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
    has_click = slates.total(slates.clicked) > 0
    is_used, compared = has_click[slates.of_row], is_compared[has_click]
    slates, scores = slates.only(has_click), scores[is_used]
    gain = np.where(slates.booked, BOOKING_GAIN, slates.clicked)
    weighted, ideal = gain * np.exp(-attention[is_used]), slates.discounted_gain(gain, gain, DEPTH)

    def earned(score: np.ndarray, gains: np.ndarray) -> np.ndarray:
        return slates.discounted_gain(score, gains, DEPTH) / ideal

    possible, ours = (
        earned(weighted, weighted) * compared,
        earned(scores[OURS].to_numpy(), weighted),
    )
    rows = {}
    for method, score in scores.items():
        raw, corrected = earned(score.to_numpy(), gain), earned(score.to_numpy(), weighted)
        row = ratio("ndcg", raw, compared, slates.visitor)
        row |= ratio("corrected", corrected, possible, slates.visitor)
        if method != SHOWN:  # a shuffled list was not shown in the site's order
            row |= ratio("shuffled", raw, slates.is_shuffled, slates.visitor)
        if method != OURS:
            row |= ratio("lead", ours - corrected, possible, slates.visitor)
        rows[method] = row
    return pd.DataFrame.from_dict(rows, orient="index").assign(searches=compared.sum())


def _forecasts(
    held: HeldOut, scores: pd.DataFrame, is_own: np.ndarray, settings: Settings
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Forecast each order, and stayrank's at each weight of commission."""
    rows = held.slates.rows
    orders: dict[Hashable, np.ndarray] = {n: scores[n].to_numpy() for n in scores if n != SHOWN}
    weights = sorted({*WEIGHTS, settings.ranking.commission_weight})
    earned = rows["price"].to_numpy(float), commission_shares(rows)
    if rows["commission"].count():
        orders |= {weight: with_commission(held.utility, *earned, weight) for weight in weights[1:]}
    found = forecast(held, orders, is_own)
    brought = {name: found.levels(name) | found.changes(name) for name in scores if name != SHOWN}
    brought[SHOWN] = found.usual.to_dict()
    trade = [
        {"commission_weight": weight, **found.changes(weight or OURS, against=OURS)}
        for weight in weights
        if "commission" in found.usual
    ]
    return pd.DataFrame.from_dict(brought, orient="index"), pd.DataFrame(trade)


def evaluate_searches(
    held: HeldOut, settings: Settings, baseline: pd.DataFrame | None = None
) -> dict[Table, pd.DataFrame]:
    """Make the tables of `SEARCH_EVIDENCE`.

    Args:
        baseline: From `read_baseline`. All orders are then compared on the searches that it scores.
    """
    notes = [("sample", held.note)]
    positions = by_position(held.slates, held.attention)
    buried = buried_hotels(held.slates, held.utility, _is_own(held.slates, settings))
    if baseline is not None:
        is_scored = ~np.isnan(baseline_scores(held.slates.rows, baseline))
        held = held.only(held.slates.total(is_scored) > 0)
    slates, scores, is_own = held.slates, _scores(held), _is_own(held.slates, settings)
    if baseline is not None:
        given = pd.Series(baseline_scores(slates.rows, baseline))
        scores[BASELINE] = _last_if_missing(given)
        covered = (
            f"The baseline scores {len(slates.starts):,} of them, and the others do not count."
        )
        notes.append(("sample", covered))
        if lacking := given.isna().sum():
            notes.append(("sample", f"It lacks {lacking:,} of their rows, which go last."))

    has_own = (is_own & (slates.total(slates.clicked) > 0)).sum() >= MIN_SEARCHES / 2
    if has_own:
        orders = relevance(slates, scores, held.attention, is_own)
        compared = "that the site ordered and that have a click"
    else:
        orders = relevance(slates, scores.drop(columns=SHOWN), held.attention, np.ones_like(is_own))
        compared = "that have a click. The site ordered too few for its own order to be judged"
    notes.append(("sample", f"Orders are compared on the {orders['searches'].max():,} {compared}."))

    trade = pd.DataFrame()
    if why_not := obstacle(held, is_own):
        notes.append(("rates", why_not))
    else:
        brought, trade = _forecasts(held, scores, is_own, settings)
        orders = orders.join(brought)
    orders = orders.rename_axis("method").reset_index()
    frames = {
        tables.ORDER_SCORES: orders.sort_values("corrected", ascending=False, kind="stable"),
        tables.COMMISSION_TRADE: trade,
        tables.POSITION_ATTENTION: positions,
        tables.BURIED_HOTELS: buried,
        tables.EVALUATION_NOTES: pd.DataFrame(notes, columns=["topic", "note"]).reset_index(
            names="number"
        ),
    }
    return {table: table.conform(frame) for table, frame in frames.items()}
