"""What a fitted model implies, and how far it can be trusted."""

from dataclasses import replace

import numpy as np
import pandas as pd

from stayrank.config import Settings
from stayrank.demand.analysis.sensitivity import MARKET, sensitivity
from stayrank.demand.analysis.substitution import FittedMarket
from stayrank.demand.estimation import family
from stayrank.demand.estimation.reference import shares_from_pyblp
from stayrank.demand.estimation.sample import Sample, prepare
from stayrank.demand.model import DemandModel
from stayrank.demand.panel import Panel
from stayrank.errors import ModelError
from stayrank.schemas import Table
from stayrank.schemas.demand import (
    CLASS_SUBSTITUTION,
    ELASTICITIES,
    MARKET_CONVERGENCE,
    SENSITIVITY,
)

CHECKED_MARKETS, MAX_PYBLP_GAP = 3, 1e-6


def convergence(model: DemandModel, sample: Sample) -> pd.DataFrame:
    """Invert each market's shares from a cold start, and have pyblp recompute a few of them.

    Those are the latest weeks of the smallest cities.
    """
    hotels, tastes = sample.panel.hotels, family.preferences(model)
    system = family.arrange(model, hotels, sample.prices, sample.market)
    found = system.invert(tastes, sample.shares)
    markets = sample.panel.markets.groupby(MARKET).size().reset_index(name="n_hotels")
    latest = markets.drop_duplicates("city", keep="last")
    gaps = np.full(len(markets), np.nan)
    x, nest = system.x[system.back], system.nest[system.back]
    for market in latest.nsmallest(CHECKED_MARKETS, "n_hotels").index:
        rows = sample.market == market
        theirs = shares_from_pyblp(tastes, found.delta[rows], x[rows], nest[rows])
        gaps[market] = np.abs(theirs / sample.shares[rows] - 1).max()
    return markets.assign(
        steps=found.steps, share_gap=found.gaps, is_converged=found.converged, pyblp_gap=gaps
    )


def judge_agreement(markets: pd.DataFrame) -> str:
    """Say how closely pyblp's shares matched, given the table from `convergence`.

    Raises:
        ModelError: They differ, so the solver cannot be trusted on this model.
    """
    gaps = markets.loc[markets["is_converged"], "pyblp_gap"].dropna()
    if gaps.empty:
        return "No market's shares could be checked against pyblp."
    if gaps.max() > MAX_PYBLP_GAP:
        problem = f"The model's shares differ from pyblp's by up to {gaps.max():.1e} of a share."
        raise ModelError(problem, 'Set demand.model = "logit", and report this as a fault.')
    checked = f"Markets checked against pyblp: {len(gaps)}."
    return f"{checked} The largest relative gap in shares is {gaps.max():.0e}."


def substitution(model: DemandModel, sample: Sample) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Compute elasticities between hotels and between classes, in each city's latest week."""
    if not model.price.is_identified:
        return ELASTICITIES.empty(), CLASS_SUBSTITUTION.empty()
    markets = sample.panel.markets
    by_hotel, by_class = [], []
    for city, week in markets.groupby("city")["week"].max().items():
        rows = np.flatnonzero((markets["city"] == city) & (markets["week"] == week))
        market = FittedMarket.of(model, sample, rows)
        by_hotel.append(market.elasticities().assign(city=city, week=week))
        by_class.append(market.between_classes().assign(city=city, week=week))
    basis = {"price_basis": model.price.basis}
    return pd.concat(by_hotel).assign(**basis), pd.concat(by_class).assign(**basis)


def diagnose(
    model: DemandModel, panel: Panel, bookings: pd.DataFrame, settings: Settings
) -> dict[Table, pd.DataFrame]:
    """Compute the diagnostic tables of a model, given what it was fitted on."""
    panel = replace(panel, purposes=pd.DataFrame())
    sample = prepare(panel, model, settings.demand)
    by_hotel, by_class = substitution(model, sample)
    return {
        MARKET_CONVERGENCE: convergence(model, sample),
        ELASTICITIES: by_hotel,
        CLASS_SUBSTITUTION: by_class,
        SENSITIVITY: sensitivity(model, panel, bookings, settings),
    }
