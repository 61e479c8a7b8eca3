"""What a demand model says features are worth, and how far it can be trusted."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from stayrank.lake import Lake
from stayrank.model import Tastes
from stayrank.model.parts import PART_OF_GROUP
from stayrank.model.terms import Term, known_values, matrix
from stayrank.model.travellers import Traveller
from stayrank.report import wording
from stayrank.schemas import demand
from stayrank.searches.model import ChoiceModel


@dataclass(frozen=True)
class Worth:
    """What one `step` of a characteristic adds, in money or else in utility."""

    group: str
    name: str
    step: str
    amount: float
    low: float
    high: float
    by_purpose: list[float]

    @property
    def is_clear(self) -> bool:
        return self.low > 0 or self.high < 0


def _step(term: Term, facts: pd.DataFrame) -> tuple[float, str]:
    """A change that a reader can picture: a round number near the usual gap between hotels."""
    if term.form == "level":
        return 1, f"{wording.clipped(term.level, 60)}, against the commonest"
    if term.column in wording.LOGGED or term.form == "log":
        return math.log(2), "twice as many"
    if term.column == "stars":
        return 1, "one more"
    values = known_values(facts, term.column).dropna().to_numpy(float)
    if term.column in wording.NEARBY or set(values) == {0, 1}:
        return 1, ""
    if len(values) < 2 or not (spread := values.std()) > 1e-9:
        return 1, "1 more"
    power = 10.0 ** math.floor(math.log10(spread))
    size = min((k * power for k in (1, 2, 5, 10)), key=lambda size: abs(math.log(size / spread)))
    size = max(size, 1) if (values == values.round()).all() else size
    number = np.format_float_positional(size, 9, trim="-")
    return size, f"{number} {wording.UNITS.get(term.column, '')} more"


def _gain(term: Term, size: float, model: Tastes, facts: pd.DataFrame) -> np.ndarray:
    """How a step moves each term. Along a choice model's curve, it is the mean over hotels."""
    if not (model.is_of_searches and term.is_numeric):
        return size * np.array([other is term for other in model.terms])
    values = known_values(facts, term.column).dropna().astype("float64")
    below = values[values <= term.high - size]
    start = (below if len(below) else pd.Series([term.low])).to_frame(term.column)
    return (matrix(model.terms, start + size) - matrix(model.terms, start)).mean(axis=0)


def _worth(term: Term, model: Tastes, facts: pd.DataFrame, at_price: float) -> Worth:
    """A step adds utility Δu. In money that is Δu / α, as a part of `at_price` if there is one.

    A choice model compounds that part, to exp(Δu / α) − 1, as its run's finding on stars does.
    """
    size, step = _step(term, facts)
    gain, is_money = _gain(term, size, model, facts), model.price.is_identified

    def rate(purpose: str) -> float:
        tastes = model.of(Traveller(purpose))
        return float(gain @ tastes.weights / (-tastes.price_coefficient if is_money else 1))

    found = np.r_[model.worth(gain), [*map(rate, model.purposes)]]
    if is_money and isinstance(model, ChoiceModel):
        found = np.expm1(found)
        if term.column == "stars" and model.star:  # over all of its hotels, not only those shown
            found[:3] = model.star
    amount, low, high, *by_purpose = (found * (1 if np.isnan(at_price) else at_price)).tolist()
    return Worth(term.group, wording.feature_name(term.column), step, amount, low, high, by_purpose)


def _worths(model: Tastes, facts: pd.DataFrame, at_price: float) -> list[Worth]:
    worths = [
        _worth(term, model, facts, at_price)
        for term in model.terms
        if term.group in PART_OF_GROUP and term.form != "unknown"
        if not term.bend
    ]
    order = list(PART_OF_GROUP)
    return sorted(worths, key=lambda worth: (order.index(worth.group), -abs(worth.amount)))


def _against(rows: pd.DataFrame, baseline: float) -> list[dict[str, Any]]:
    """The rows, each with how much larger its held-out error is than the baseline."""
    excess = rows["rmse_out"] / baseline - 1 if baseline > 0 else np.nan
    return rows.assign(excess=excess).sort_values("excess", kind="stable").to_dict("records")


def model_section(lake: Lake, model: Tastes, facts: pd.DataFrame) -> dict[str, Any]:
    """What the template needs of one model, given the characteristics of hotels it ranked."""
    trials, variants, markets = (
        lake.read(table, model.model_id)
        for table in (
            demand.MODEL_COMPARISON,
            demand.SENSITIVITY,
            demand.MARKET_CONVERGENCE,
        )
    )
    at_price = float(model.willingness_to_pay()["at_price"].max())
    worths = _worths(model, facts, at_price)
    ends = [abs(end) for w in worths for end in (w.amount, w.low, w.high) if math.isfinite(end)]
    largest = max((abs(worth.amount) for worth in worths), default=0)
    return {
        "model": model,
        "worths": worths,
        "at_price": at_price,
        "purposes": model.purposes if any(worth.by_purpose for worth in worths) else [],
        "span": min(max(ends, default=0), 2 * largest) or 1,
        "places": wording.places_for(largest) if model.price.is_identified else 2,
        "trials": _against(trials, trials["rmse_out"].min()),
        "variants": variants[variants["variant"] != "as fitted"].to_dict("records"),
        "markets": len(markets),
        "converged": int(markets["is_converged"].sum()),
    }
