"""The same model, fitted again under other definitions of a market and its size.

City-night markets use the latest eight weeks, at weekly prices. Revenue shares contain price
itself, which raises the elasticity by one.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd

from stayrank.config import Settings
from stayrank.demand.estimation.estimate import LOOSE, Estimator
from stayrank.demand.estimation.family import PRICE
from stayrank.demand.estimation.instruments import build_instruments
from stayrank.demand.estimation.sample import Sample, prepare
from stayrank.demand.fit import unestimated
from stayrank.demand.model import DemandModel
from stayrank.demand.panel import Panel
from stayrank.errors import ModelError
from stayrank.markets import HOTEL, characteristic_groups
from stayrank.weeks import week_starts

NIGHTLY_WEEKS = 8  # seven times the rows, so only the latest weeks
MARKET = ["city", "week"]


def _total(markets: pd.DataFrame, column: str = "room_nights") -> pd.Series:
    return markets.groupby(MARKET)[column].transform("sum")


def _resized(panel: Panel, size: pd.Series) -> Panel:
    markets = panel.markets.assign(market_size=size, share=panel.markets["room_nights"] / size)
    if (_total(markets, "share") >= 1).any():
        raise ModelError("Some markets would have sold more than their size.")
    return replace(panel, markets=markets)


def _by_hotel_count(panel: Panel, peak_share: float) -> Panel:
    markets = panel.markets
    hotels = markets.groupby(MARKET)["share"].transform("size")
    peak = (_total(markets) / hotels).groupby(markets["city"]).transform("max")
    return _resized(panel, hotels * peak / peak_share)


def _unreviewed_outside(panel: Panel) -> Panel:
    groups = characteristic_groups(panel.hotels)
    reviews = panel.hotels[[name for name, group in groups.items() if group == "reviews"]]
    is_inside = (reviews.select_dtypes("number") > 0).any(axis="columns")
    markets = panel.markets.assign(inside=panel.markets["room_nights"] * is_inside)
    sold, inside = _total(markets), _total(markets, "inside")
    rows = np.flatnonzero(is_inside & (inside > 0) & (inside < sold))
    if not len(rows):
        raise ModelError("It takes sales by hotels with reviews and by hotels without.")
    return _resized(panel.take(rows), sold.iloc[rows].reset_index(drop=True))


def _by_night(panel: Panel, bookings: pd.DataFrame) -> Panel:
    """Each night is a market, at the week's prices."""
    markets = panel.markets
    recent = markets.groupby("city")["week"].rank(method="dense", ascending=False) <= NIGHTLY_WEEKS
    nightly = panel.take(np.flatnonzero(recent).repeat(7))
    days = pd.to_timedelta(np.arange(len(nightly.markets)) % 7, unit="D")
    asked = nightly.markets[HOTEL].assign(night=week_starts(nightly.markets["week"]) + days)
    stays = bookings[bookings["check_out"] > asked["night"].min()]
    stays = stays.groupby([*HOTEL, "check_in", "check_out"], as_index=False)["rooms"].agg(
        ["sum", "size"]
    )
    stays = stays.loc[stays.index.repeat((stays["check_out"] - stays["check_in"]).dt.days)]
    night = stays["check_in"] + pd.to_timedelta(stays.groupby(level=0).cumcount(), unit="D")
    sales = stays.assign(night=night).groupby([*HOTEL, "night"])[["sum", "size"]].sum()
    sold = asked.join(sales, on=[*HOTEL, "night"])[["sum", "size"]].astype(float).fillna(0)
    markets = nightly.markets.assign(
        week=asked["night"], room_nights=sold["sum"], bookings=sold["size"]
    )
    nightly = replace(nightly, markets=markets).take(np.flatnonzero(_total(markets) > 0))
    # A city's busiest night, set against its week's size, may not fill the market.
    size, sales_of_night = nightly.markets["market_size"] / 7, _total(nightly.markets)
    fullest = (sales_of_night / size).groupby(nightly.markets["city"]).transform("max")
    return _resized(nightly, size * (fullest / 0.9).clip(lower=1))


def _value_by_hotel(model: DemandModel, sample: Sample, quality: np.ndarray) -> pd.Series:
    size = [term.group == "size" for term in model.terms]
    utility = quality + model.price_coefficient * sample.priced
    utility = sample.relative(utility - sample.x[:, size] @ np.array(model.weights)[size])
    return pd.Series(utility).groupby([sample.panel.markets[key] for key in HOTEL]).mean()


def sensitivity(
    model: DemandModel, panel: Panel, bookings: pd.DataFrame, settings: Settings
) -> pd.DataFrame:
    """Refit without trip purposes under each definition, for the `sensitivity` table."""
    panel = Panel(panel.markets, panel.hotels, build_instruments(panel, settings.demand))
    demand = settings.demand.model_copy(
        update={"instruments": None if panel.costs.shape[1] else [], "engine": "stayrank"}
    )
    blank, size = model.model_copy(update={"segments": []}), panel.markets["market_size"]
    variants: dict[str, Callable[[], Panel]] = {
        "as fitted": lambda: panel,
        "market size +20%": lambda: _resized(panel, size * 1.2),
        "market size -20%": lambda: _resized(panel, size * 0.8),
        "size by number of hotels": lambda: _by_hotel_count(panel, settings.markets.peak_share),
        "unreviewed hotels as the outside good": lambda: _unreviewed_outside(panel),
        "city-night markets": lambda: _by_night(panel, bookings),
        "revenue shares": lambda: panel,
    }
    rows, baseline = [], None
    for name, build in variants.items():
        row: dict[str, object] = {"variant": name, "note": ""}
        try:
            sample = prepare(build(), model, demand, by_revenue=name == "revenue shares")
            if model.optimum:
                fit = Estimator(sample, blank, model.kind, demand).fit(LOOSE, model.optimum)
            else:
                fit = unestimated(sample, blank, demand)
        except ModelError as error:
            rows.append(row | {"note": f"Not fitted. {error.summary}"})
            continue
        value = _value_by_hotel(fit.model, sample, fit.quality)
        baseline = value if name == "as fitted" else baseline
        row |= {"price_coefficient": fit.model.price_coefficient, "n_rows": len(sample.hotel)}
        if PRICE in fit.free:
            row["standard_error"] = fit.covariance[0, 0] ** 0.5
        if baseline is not None and min(value.nunique(), baseline[value.index].nunique()) > 2:
            row["rank_correlation"] = value.corr(baseline, method="spearman")
        rows.append(row)
    return pd.DataFrame(rows)
