"""Whether the ranking works. Every table is an exhibit that `stayrank evaluate` also prints."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from stayrank.evaluation import exhibits
from stayrank.evaluation.backtest import DEFAULT_WEEKS, summarise
from stayrank.evaluation.baselines import OURS
from stayrank.evaluation.omissions import PAPERS_SOURCES
from stayrank.evaluation.searches.slates import SHOWN
from stayrank.lake import Lake
from stayrank.model.claims import Claims
from stayrank.releases.models import load_model
from stayrank.report import wording
from stayrank.schemas import evaluation as tables
from stayrank.schemas.searches import SEARCH_NIGHTS

CHARTED = ("bookings", "surplus", "commission")


def _rivals(scores: pd.DataFrame) -> dict[str, list[str]]:
    """Sort the other orders by whether the interval of stayrank's lead over them holds zero."""
    others = scores[scores["method"] != OURS]
    beaten, better = others["lead_low"] > 0, others["lead_high"] < 0
    groups = {"beaten": beaten, "better": better, "level": ~beaten & ~better}
    return {name: others.loc[rows, "method"].tolist() for name, rows in groups.items()}


def _attention(lake: Lake, positions: pd.DataFrame) -> list[dict[str, Any]]:
    """Give each position's attention under the newest model, whose own words the page also has."""
    if len(nights := lake.read(SEARCH_NIGHTS)):
        curve = load_model(lake, nights.sort_values("as_of")["model_id"].iloc[-1]).attention
        assert curve
        positions = positions.assign(attention=np.exp(curve(positions["position"].to_numpy())))
    return positions.to_dict("records")


def _trade_chart(trade: pd.DataFrame) -> dict[str, Any] | None:
    """Give each weight's changes from weight 0, and the scale that they share."""
    if trade.empty:
        return None
    ends = trade[[f"{name}_gain_{end}" for name in CHARTED for end in ("low", "high")]].to_numpy()
    scale = {"least": min(ends.min(), 0), "most": max(ends.max(), 0.01)}
    return {"measures": CHARTED, "weights": trade.to_dict("records"), **scale}


def _searches(lake: Lake) -> dict[str, Any] | None:
    found = {table: lake.read(table) for table in tables.SEARCH_EVIDENCE}
    orders, positions = found[tables.ORDER_SCORES], found[tables.POSITION_ATTENTION]
    if orders.empty:
        return None
    by_method = orders.set_index("method").to_dict("index")
    return {
        "ours": by_method[OURS],
        "shown": by_method.get(SHOWN),
        "orders": exhibits.orders_exhibit(found),
        "forecast": exhibits.forecast_exhibit(found),
        "trade": exhibits.trade_exhibit(found),
        "chart": _trade_chart(found[tables.COMMISSION_TRADE]),
        "positions": _attention(lake, positions),
        "is_attention_tested": bool(positions["shuffled_rate"].count()),
        **_rivals(orders),
    }


def _backtest(lake: Lake) -> dict[str, Any] | None:
    weeks = sorted(footer.key[0] for footer in lake.footers(tables.BACKTEST) if footer.rows)
    if not weeks:
        return None
    markets = pd.concat([lake.read(tables.BACKTEST, week) for week in weeks[-DEFAULT_WEEKS:]])
    summary = summarise(markets.reset_index(drop=True))
    exhibit = exhibits.backtest_exhibit(summary, markets["week"])
    return {"exhibit": exhibit, "has_several_weeks": len(weeks) > 1, **_rivals(summary)}


def working_section(lake: Lake, claims: Iterable[Claims]) -> dict[str, Any]:
    """Give what the template needs. Bookings' evidence is shown only if a ranking rests on them."""
    from_bookings = any(one.evidence != "searches" for one in claims)
    added = lake.read(tables.CONTRIBUTIONS, *([] if from_bookings else ["searches"]))
    arms = lake.read(tables.EXPERIMENT_ARMS)
    return {
        "searches": _searches(lake),
        "arms": exhibits.arms_exhibit(arms)
        if arms["visitors"].count() or arms["warning"].count()
        else None,
        "backtest": _backtest(lake) if from_bookings else None,
        "added": exhibits.contributions_exhibit(added) if len(added) else None,
        "untried": [name for name in PAPERS_SOURCES if name not in {*added["without"]}],
    }


def buried_by_city(lake: Lake) -> dict[str, list[list[object]]]:
    """Each city's buried hotels, each as its id, place shown, our place and searches."""
    cities: dict[str, list[list[object]]] = {}
    for row in lake.read(tables.BURIED_HOTELS).itertuples():
        hotel = wording.clipped(row.hotel_id, wording.MAX_NAME)
        places = round(row.shown_place), round(row.our_place)
        cities.setdefault(row.city, []).append([hotel, *places, row.searches])
    return cities
