"""Instruments for price."""

import numpy as np
import pandas as pd

from stayrank.config.demand import DemandSettings
from stayrank.demand.panel import Panel
from stayrank.demand.regression.linear import absorb, independent
from stayrank.errors import SettingsError


def _costs(panel: Panel) -> pd.DataFrame:
    """Each cost shifter over its root mean square in the city, since it may be in its currency."""
    unit = np.sqrt((panel.costs**2).groupby(panel.codes("city")).transform("mean"))
    return panel.costs / unit.mask(unit == 0, 1)


def _seen_priced(panel: Panel) -> pd.Series:
    return np.log(panel.markets["price"]).where(panel.markets["price_source"] != "estimated")


def _other_cities(panel: Panel) -> pd.DataFrame:
    """How far same-class hotels in other cities are from their usual prices that week."""
    markets, logs = panel.markets, _seen_priced(panel)
    unusual = logs - logs.groupby(panel.codes("hotel")).transform("mean")
    peers = [markets["week"], panel.hotels["stars"].round().fillna(-1)]
    everywhere, here = unusual.groupby(peers), unusual.groupby([*peers, markets["city"]])
    total = everywhere.transform("sum") - here.transform("sum")
    count = everywhere.transform("count") - here.transform("count")
    return (total / count.where(count > 0)).to_frame("other cities' prices")


def _lagged_prices(panel: Panel) -> pd.DataFrame:
    logs = _seen_priced(panel)
    relative = logs - logs.groupby(panel.codes("city")).transform("mean")
    return relative.groupby(panel.codes("hotel")).shift().to_frame("last week's price")


def _rivals(panel: Panel) -> pd.DataFrame:
    stars = panel.hotels["stars"].round().fillna(-1)
    peers = stars.groupby([panel.codes("market"), stars]).transform("size")
    return np.log(peers).to_frame("rivals of the same class")


def build_instruments(panel: Panel, settings: DemandSettings) -> pd.DataFrame:
    """Build the instruments that vary after the fixed effects. A gap takes the hotel's mean.

    Last week's price is left out under hotel effects. Taking out the hotel's mean ties it to the
    error, so it would look strong and give back least squares.
    """
    has_costs, chosen = not panel.costs.columns.empty, settings.instruments
    if chosen is None:
        chosen = ["costs"] if has_costs else ["other_cities", "rivals"]
    if "hotel" in settings.fixed_effects:
        chosen = [name for name in chosen if name != "lagged_prices"]
    if "costs" in chosen and not has_costs:
        raise SettingsError("demand.instruments names costs.", "Add [sources.costs].")
    builders = {
        "costs": _costs,
        "other_cities": _other_cities,
        "lagged_prices": _lagged_prices,
        "rivals": _rivals,
    }
    parts = [builders[name](panel) for name in dict.fromkeys(chosen)]
    frame = pd.concat([panel.markets[[]], *parts], axis="columns").dropna(axis="columns", how="all")
    if frame.columns.empty:
        return frame
    frame = frame.fillna(frame.groupby(panel.codes("hotel")).transform("mean")).fillna(frame.mean())
    values, effects = frame.to_numpy(float), [panel.codes(e) for e in settings.fixed_effects]
    return frame.iloc[:, independent(absorb(values, effects), values)]
