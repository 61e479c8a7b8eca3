"""What a fitted model implies, and how far it can be trusted."""

from dataclasses import replace

import numpy as np
import pandas as pd

from stayrank.config import Settings
from stayrank.config.demand import DemandSettings
from stayrank.demand.analysis.sensitivity import MARKET, sensitivity
from stayrank.demand.analysis.substitution import FittedMarket
from stayrank.demand.estimation import family
from stayrank.demand.estimation.comparison import split_weeks
from stayrank.demand.estimation.reference import shares_from_pyblp
from stayrank.demand.estimation.sample import Sample, prepare
from stayrank.demand.model import DemandModel
from stayrank.demand.panel import Panel
from stayrank.demand.regression.linear import absorb
from stayrank.errors import ModelError
from stayrank.schemas import Table
from stayrank.schemas.demand import (
    ABLATION,
    CLASS_SUBSTITUTION,
    ELASTICITIES,
    MARKET_CONVERGENCE,
    SENSITIVITY,
)

CHECKED_MARKETS, MAX_PYBLP_GAP = 3, 1e-6
ABLATED = ("location", "service", "review_text", "reviews", "sales")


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


def ablation(model: DemandModel, sample: Sample, settings: DemandSettings) -> pd.DataFrame:
    """Predict shares from price and characteristics alone, with each group left out in turn.

    The weights are refitted on the earlier weeks. Price sensitivity and its spread stay as fitted.
    """
    if not (split := split_weeks(sample, model, settings)):
        return ABLATION.empty()
    early = split.early
    model = model.model_copy(update={"segments": []})
    system = family.arrange(model, early.panel.hotels, early.prices, early.market)
    quality = family.invert(model, system, early.shares).delta
    within = absorb(np.column_stack([quality, early.x]), [early.market])
    relative = absorb(sample.x, [sample.market])[split.rows]
    groups = np.array([term.group for term in model.terms], dtype=str)
    rows = []
    for left_out in ("nothing", *(group for group in ABLATED if group in groups)):
        kept = groups != left_out
        units = sample.x[:, kept].std(axis=0)
        weights = np.linalg.lstsq(within[:, 1:][:, kept] / units, within[:, 0], 1e-8)[0] / units
        errors = split.errors(model, [split.level(quality) + relative[:, kept] @ weights])
        rows.append({"left_out": left_out, "n_terms": kept.sum(), **split.score(errors)})
    return pd.DataFrame(rows)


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
        ABLATION: ablation(model, sample, settings.demand),
        SENSITIVITY: sensitivity(model, panel, bookings, settings),
    }
