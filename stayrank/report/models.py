"""What a demand model says features are worth, and how far it can be trusted."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from stayrank.demand.model import DemandModel
from stayrank.demand.terms import Term
from stayrank.lake import Lake
from stayrank.ranking.scores import PART_OF_GROUP
from stayrank.report import wording
from stayrank.schemas import demand

REACH = 1.645  # standard errors on each side of a 90% interval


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
    if term.column in wording.LOGGED:
        return math.log(2), "twice as many"
    if term.column == "stars":
        return 1, "one more"
    values = term.values(facts)
    if term.column in wording.NEARBY or set(values) == {0, 1}:
        return 1, ""
    if not (spread := values.std()) > 1e-9:
        return 1, "1 more"
    power = 10.0 ** math.floor(math.log10(spread))
    size = min((k * power for k in (1, 2, 5, 10)), key=lambda size: abs(math.log(size / spread)))
    size = max(size, 1) if (values == values.round()).all() else size
    number = np.format_float_positional(size, 9, trim="-")
    return size, f"{number} {wording.UNITS.get(term.column, '')} more"


def _worths(lake: Lake, model: DemandModel, facts: pd.DataFrame) -> list[Worth]:
    if model.price.is_identified:
        rows = lake.read(demand.WILLINGNESS_TO_PAY, model.model_id)
    else:
        rows = model.coefficients().rename(columns={"estimate": "value"}).assign(purpose="")
    found = {(row.purpose, row.term): row for row in rows.itertuples()}
    worths = []
    for term in model.terms:
        row = found.get(("", term.name))
        if row is None or term.group not in PART_OF_GROUP or term.form == "unknown":
            continue
        size, step = _step(term, facts)
        amount, reach = size * row.value, size * REACH * row.standard_error
        keys = [(purpose, term.name) for purpose in model.purposes]
        by_purpose = [size * found[key].value for key in keys if key in found]
        name = wording.feature_name(term.column)
        worths.append(
            Worth(term.group, name, step, amount, amount - reach, amount + reach, by_purpose)
        )
    order = list(PART_OF_GROUP)
    return sorted(worths, key=lambda worth: (order.index(worth.group), -abs(worth.amount)))


def _against(rows: pd.DataFrame, baseline: float) -> list[dict[str, Any]]:
    """The rows, each with how much larger its held-out error is than the baseline."""
    excess = rows["rmse_out"] / baseline - 1 if baseline > 0 else np.nan
    return rows.assign(excess=excess).sort_values("excess", kind="stable").to_dict("records")


def model_section(lake: Lake, model: DemandModel, facts: pd.DataFrame) -> dict[str, Any]:
    """What the template needs of one model, given the characteristics of hotels it ranked."""
    trials, ablation, variants, markets = (
        lake.read(table, model.model_id)
        for table in (
            demand.MODEL_COMPARISON,
            demand.ABLATION,
            demand.SENSITIVITY,
            demand.MARKET_CONVERGENCE,
        )
    )
    worths = _worths(lake, model, facts)
    ends = [abs(end) for w in worths for end in (w.amount, w.low, w.high) if math.isfinite(end)]
    largest = max((abs(worth.amount) for worth in worths), default=0)
    whole = ablation["left_out"] == "nothing"
    return {
        "model": model,
        "worths": worths,
        "purposes": model.purposes if any(worth.by_purpose for worth in worths) else [],
        "span": min(max(ends, default=0), 2 * largest) or 1,
        "places": wording.places_for(largest) if model.price.is_identified else 2,
        "trials": _against(trials, trials["rmse_out"].min()),
        "ablation": _against(ablation[~whole], ablation.loc[whole, "rmse_out"].min())[::-1],
        "variants": variants[variants["variant"] != "as fitted"].to_dict("records"),
        "markets": len(markets),
        "converged": int(markets["is_converged"].sum()),
    }
