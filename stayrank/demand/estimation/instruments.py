"""Instruments for price."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from stayrank.demand.panel import Panel
from stayrank.demand.regression.linear import absorb, independent
from stayrank.errors import SettingsError


def _other_cities(panel: Panel) -> pd.DataFrame:
    """How far same-class hotels in other cities are from their usual prices that week."""
    markets = panel.markets
    logs = np.log(markets["price"]).where(markets["price_source"] != "estimated")
    unusual = logs - logs.groupby(panel.codes("hotel")).transform("mean")
    peers = [markets["week"], panel.hotels["stars"].round().fillna(-1)]
    everywhere, here = unusual.groupby(peers), unusual.groupby([*peers, markets["city"]])
    total = everywhere.transform("sum") - here.transform("sum")
    count = everywhere.transform("count") - here.transform("count")
    return (total / count.where(count > 0)).to_frame("other cities' prices")


def _lagged_prices(panel: Panel) -> pd.DataFrame:
    markets = panel.markets
    observed = markets["price"].where(markets["price_source"] != "estimated")
    return observed.groupby(panel.codes("hotel")).shift().to_frame("last week's price")


def _rivals(panel: Panel) -> pd.DataFrame:
    stars = panel.hotels["stars"].round().fillna(-1)
    peers = stars.groupby([panel.codes("market"), stars]).transform("size")
    return np.log(peers).to_frame("rivals of the same class")


def build_instruments(
    panel: Panel, chosen: Sequence[str] | None, effects: Sequence[np.ndarray]
) -> pd.DataFrame:
    """Build the instruments that vary after the fixed effects. A gap takes the hotel's mean."""
    has_costs = not panel.costs.columns.empty
    if chosen is None:
        chosen = ["costs"] if has_costs else ["other_cities", "lagged_prices", "rivals"]
    if "costs" in chosen and not has_costs:
        raise SettingsError("demand.instruments names costs.", "Add [sources.costs].")
    builders = {
        "costs": lambda panel: panel.costs,
        "other_cities": _other_cities,
        "lagged_prices": _lagged_prices,
        "rivals": _rivals,
    }
    parts = [builders[name](panel) for name in dict.fromkeys(chosen)]
    frame = pd.concat([panel.markets[[]], *parts], axis="columns").dropna(axis="columns", how="all")
    if frame.columns.empty:
        return frame
    frame = frame.fillna(frame.groupby(panel.codes("hotel")).transform("mean")).fillna(frame.mean())
    values = frame.to_numpy(float)
    return frame.iloc[:, independent(absorb(values, effects), values)]
