"""Whether the ranking works: held-out searches, or else the backtest."""

from collections.abc import Iterable
from typing import Any

import pandas as pd

from stayrank.evaluation.backtest import DEFAULT_WEEKS, summarise
from stayrank.evaluation.baselines import OURS
from stayrank.lake import Lake
from stayrank.model.claims import Claims
from stayrank.report import wording
from stayrank.schemas import evaluation as tables


def _rivals(scores: pd.DataFrame) -> dict[str, list[str]]:
    """The other orders, by whether the interval of stayrank's lead over them holds zero."""
    others = scores[scores["method"] != OURS]
    beaten, better = others["lead_low"] > 0, others["lead_high"] < 0
    groups = {"beaten": beaten, "better": better, "level": ~beaten & ~better}
    return {name: others.loc[rows, "method"].tolist() for name, rows in groups.items()}


def _searches(lake: Lake) -> dict[str, Any] | None:
    orders, arms = lake.read(tables.ORDER_SCORES), lake.read(tables.EXPERIMENT_ARMS)
    if orders.empty:
        return None
    notes, positions = lake.read(tables.EVALUATION_NOTES), lake.read(tables.POSITION_ATTENTION)
    return {
        "orders": orders.to_dict("records"),
        "ours": orders.set_index("method").loc[OURS].to_dict(),
        "rewards": [name for name in tables.REWARDS if orders[name].count()],
        "arms": arms.to_dict("records"),
        "arm_rewards": [name for name in tables.REWARDS if arms[name].count()],
        "positions": positions.to_dict("records"),
        "is_attention_tested": bool(positions["shuffled_rate"].count()),
        "notes": {topic: rows["note"].tolist() for topic, rows in notes.groupby("topic")},
        **_rivals(orders),
    }


def _backtest(lake: Lake) -> dict[str, Any] | None:
    weeks = sorted(footer.key[0] for footer in lake.footers(tables.BACKTEST) if footer.rows)
    if not weeks:
        return None
    markets = pd.concat([lake.read(tables.BACKTEST, week) for week in weeks[-DEFAULT_WEEKS:]])
    summary = summarise(markets.reset_index(drop=True))
    return {
        "orders": summary.to_dict("records"),
        "weeks": sorted(set(markets["week"])),
        "markets": int(summary["markets"].max()),
        "has_truth": bool(summary["true_surplus"].count()),
        **_rivals(summary),
    }


def working_section(lake: Lake, claims: Iterable[Claims]) -> dict[str, Any]:
    """What the template needs. The backtest is shown only if some ranking rests on bookings."""
    from_bookings = any(one.evidence != "searches" for one in claims)
    return {"searches": _searches(lake), "backtest": _backtest(lake) if from_bookings else None}


def buried_by_city(lake: Lake) -> dict[str, list[list[object]]]:
    """Each city's buried hotels, each as its id, place shown, our place and searches."""
    cities: dict[str, list[list[object]]] = {}
    for row in lake.read(tables.BURIED_HOTELS).itertuples():
        hotel = wording.clipped(row.hotel_id, wording.MAX_NAME)
        places = round(row.shown_place), round(row.our_place)
        cities.setdefault(row.city, []).append([hotel, *places, row.searches])
    return cities
