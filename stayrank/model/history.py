"""What a visitor's earlier searches say: the hotels that they liked, and how their tastes lean."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from stayrank.errors import InputError
from stayrank.identity import UNKNOWN, id_key
from stayrank.model.city import CityModel
from stayrank.model.offers import Offers
from stayrank.model.travellers import SeenOffer

HISTORY_COLUMNS = ("clicked before", "log clicks before", "log times passed over", "price gap")
MAX_HISTORY = 1_000  # only this many of the latest offers count
MAX_GAP = 1.5  # between a hotel's log price and the range of those clicked


def lean_trait(name: str) -> str:
    """Name the trait that says how far a visitor's clicks lean toward more of a term, or price."""
    return f"lean to {name}"


def leans(of_clicked: np.ndarray, of_shown: np.ndarray) -> np.ndarray:
    """Give how far the offers clicked lie above those shown, shrunk where clicks are few.

    This is, up to a factor that the fit finds, the posterior mean of the visitor's own tastes.

    Args:
        of_clicked: Along the last axis, a count of offers and then the sums of their facts.
    """
    clicks, shown = of_clicked[..., :1], np.maximum(of_shown[..., :1], 1)
    return (of_clicked[..., 1:] - clicks * of_shown[..., 1:] / shown) / (clicks + 1)


def price_gaps(
    log_prices: np.ndarray, low: np.ndarray | float, high: np.ndarray | float
) -> np.ndarray:
    """Give how far log prices lie above a range, or as a negative number below it."""
    gaps = log_prices - np.minimum(np.maximum(log_prices, low), high)
    return np.minimum(np.maximum(gaps, -MAX_GAP), MAX_GAP)


def history_columns(
    clicks: np.ndarray, showings: np.ndarray, gaps: np.ndarray, all_clicks: np.ndarray | float
) -> np.ndarray:
    """Give the `HISTORY_COLUMNS` of some offers, shape (4, offers).

    Args:
        clicks: The visitor's on each offer's hotel; so too `showings`.
        gaps: The `price_gaps` of the hotels from the offers that the visitor clicked.
    """
    passed = np.log1p(showings) * (clicks == 0)
    away = np.abs(gaps) * all_clicks / (all_clicks + 1)
    return np.array([clicks > 0, np.log(np.maximum(clicks, 1)), passed, away])


@dataclass(frozen=True)
class Recollection:
    """What a history means for one list of offers.

    Attributes:
        traits: The visitor's leans, by `lean_trait`.
        utility: What the `HISTORY_COLUMNS` add to each offer, but for the price gap if `is_open`.
        errors: The standard errors of that.
        is_open: Whether only the price on offer shows what an offer's hotel costs.
        liked: The lowest and the highest log price of the offers clicked.
        gap_weight: The utility of a unit of log price between `liked` and an open offer's.
    """

    traits: dict[str, float]
    utility: np.ndarray
    errors: np.ndarray
    is_open: np.ndarray
    liked: tuple[float, float]
    gap_weight: float


def _hotel_keys(rows: np.ndarray, ids: Sequence[str | float] | np.ndarray) -> list[object]:
    return [
        id_key(id) if row == UNKNOWN else row for row, id in zip(rows.tolist(), ids, strict=True)
    ]


def _prices(history: Sequence[SeenOffer]) -> np.ndarray:
    prices = np.array([seen.price for seen in history], float)
    if not (np.isfinite(prices) & (prices > 0)).all():
        raise InputError("", "Give each earlier offer a price above zero.", "history")
    return prices


def recall(model: CityModel, offers: Offers, history: Sequence[SeenOffer]) -> Recollection | None:
    """Read a history for a list. None if there is none, or the model weighs none.

    A hotel's price is the one that the visitor saw, or else the stored one. So the price on offer
    keeps its own effect, and a higher one never gains.
    """
    tastes, history = model.tastes, history[-MAX_HISTORY:]
    if not (history and tastes.history):
        return None
    ids = [seen.hotel_id for seen in history]
    rows, log_prices = model.ids.rows(ids), np.log(_prices(history))
    clicked = np.nan_to_num(np.array([seen.clicked for seen in history], float)).clip(0, 1)
    numbers: dict[object, int] = {}
    seen = [numbers.setdefault(key, len(numbers)) for key in _hotel_keys(rows, ids)]
    offered = [numbers.get(key, -1) for key in _hotel_keys(offers.rows, offers.hotel_ids)]
    clicks, showings, price_sums = (
        np.bincount(seen, values, len(numbers) + 1)[offered]
        for values in (clicked, None, log_prices)
    )

    all_clicks = clicked.sum()
    liked = (log_prices[clicked > 0].min(), log_prices[clicked > 0].max()) if all_clicks else (0, 0)
    stored = np.log(model.usual_prices[offers.rows])
    level = np.where(showings > 0, price_sums / np.maximum(showings, 1), stored)
    columns = history_columns(
        clicks, showings, np.nan_to_num(price_gaps(level, *liked)), all_clicks
    )

    ones, is_known = np.ones(len(rows)), rows != UNKNOWN
    of_prices = np.column_stack([ones, log_prices])
    of_terms = np.column_stack([ones, model.described[0][rows]]) * is_known[:, None]
    found = np.concatenate([leans(clicked @ x, ones @ x) for x in (of_prices, of_terms)])
    names = ["price", *(term.name for term in tastes.terms)]
    traits = dict(zip(map(lean_trait, names), found.tolist(), strict=True))
    gap_weight = min(tastes.history.weights[-1], 0) * all_clicks / (all_clicks + 1)
    utility = np.array(tastes.history.weights) @ columns
    errors = np.sqrt((np.array(tastes.history.covariance) @ columns * columns).sum(axis=0).clip(0))
    return Recollection(traits, utility, errors, np.isnan(level), liked, gap_weight)
