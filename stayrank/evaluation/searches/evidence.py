"""What held-out searches say of stayrank's order, beside the orders to beat."""

from collections.abc import Hashable

import numpy as np
import pandas as pd

from stayrank.config import Settings
from stayrank.evaluation.baselines import OURS
from stayrank.evaluation.searches.baseline import BASELINE, baseline_scores
from stayrank.evaluation.searches.experiments import control_among
from stayrank.evaluation.searches.exposure import buried_hotels, by_position
from stayrank.evaluation.searches.folds import MIN_SEARCHES, HeldOut
from stayrank.evaluation.searches.forecast import Forecast, forecast, obstacle
from stayrank.evaluation.searches.relevance import relevance
from stayrank.evaluation.searches.slates import RANDOM, SHOWN, Slates, commission_shares
from stayrank.model.rules import with_commission
from stayrank.schemas import Table
from stayrank.schemas import evaluation as tables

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


def _trade(found: Forecast, weights: list[float]) -> pd.DataFrame:
    """Make the `commission_trade` table. At weight 0 the order is stayrank's own."""
    return pd.DataFrame(
        {"against": name, "commission_weight": weight, **found.changes(weight or OURS, other)}
        for name, other in ((SHOWN, None), (tables.UNWEIGHTED, OURS))
        for weight in weights
    )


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
    trade = _trade(found, weights) if "commission" in found.usual else pd.DataFrame()
    return pd.DataFrame.from_dict(brought, orient="index"), trade


def _sample_note(held: HeldOut) -> str:
    heads = held.slates.heads
    first, last = (f"{day:%Y-%m-%d}" for day in heads["searched_at"].agg(["min", "max"]))
    past = "earlier searches" if heads["searched_at"].nunique() > 1 else "other searches"
    note = f"{len(heads):,} searches from {first} to {last}, scored by models fitted on {past}."
    if held.automated:
        note += f" {held.automated:,} more look automated, and were left out."
    return note


def evaluate_searches(
    held: HeldOut, settings: Settings, baseline: pd.DataFrame | None = None
) -> dict[Table, pd.DataFrame]:
    """Make the tables of `SEARCH_EVIDENCE`.

    Args:
        baseline: From `read_baseline`. All orders are then compared on the searches that it scores.
    """
    notes = [("sample", _sample_note(held))]
    positions = by_position(held.slates, held.attention)
    buried = buried_hotels(held.slates, held.utility, _is_own(held.slates, settings))
    if baseline is not None:
        held = held.only(
            held.slates.total(~np.isnan(baseline_scores(held.slates.rows, baseline))) > 0
        )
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
