"""Fitting a demand model: first price and tastes, then what characteristics are worth."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from stayrank.config.demand import DemandSettings
from stayrank.demand.evidence import anderson_rubin, first_stage
from stayrank.demand.instruments import build_instruments, curvature_instruments
from stayrank.demand.linear import absorb, group_sums, independent, regress
from stayrank.demand.model import DemandModel, PriceEvidence, categories
from stayrank.demand.odds import fit_differences
from stayrank.demand.panel import Panel
from stayrank.demand.reference import Estimate, solve_with_pyblp
from stayrank.demand.shares import shrink_shares
from stayrank.demand.tastes import IncomeEffect, Purpose
from stayrank.demand.terms import Term, matrix, propose_terms
from stayrank.errors import SettingsError, nearest

REMEDY = (
    "The order is published, but values in money are not. To get them, add a cost shifter under "
    "[sources.costs], or set demand.elasticity."
)


def _judge(
    names: list[str], f: float | None, interval: tuple[float, float] | None, typical: float
) -> PriceEvidence:
    """The weak-price rule: price is identified only if its whole interval is below zero."""
    identified = interval is not None and interval[1] < 0
    if f is None:
        finding = "too few hotels have prices and instruments that change from week to week"
    elif interval is None:
        finding = f"the instruments contradict each other (first-stage F {f:.1f})"
    else:
        finding = (
            f"the 95% interval for the elasticity at the median price is "
            f"{interval[0] * typical:.2f} to {interval[1] * typical:.2f} (first-stage F {f:.1f})"
        )
    verdict = (
        f"Price is identified by {', '.join(names)}: {finding}."
        if identified
        else f"Price is not identified: {finding}. {REMEDY}"
    )
    return PriceEvidence(
        is_identified=identified,
        verdict=verdict,
        instruments=names,
        first_stage_f=f,
        interval=interval,
    )


def _usable_terms(panel: Panel, chosen: Sequence[str] | None) -> tuple[list[Term], list[str]]:
    terms = propose_terms(panel.hotels, chosen)
    values = matrix(terms, panel.hotels)
    kept = [terms[i] for i in independent(absorb(values, [panel.codes("market")]), values)]
    dropped = [term.name for term in terms if term not in kept and term.form != "unknown"]
    notes = [f"Left out as constant or collinear: {', '.join(dropped)}."] if dropped else []
    if not any(term.group == "size" for term in kept):
        notes.append("Hotels' room counts are unknown, so big hotels rank higher than they should.")
    return kept, notes


def _weigh(
    panel: Panel, x: np.ndarray, prices: np.ndarray, estimate: Estimate
) -> tuple[np.ndarray, np.ndarray]:
    """Regress utility net of price on characteristics, carrying over the error in price."""
    hotel, market = panel.codes("hotel"), panel.codes("market")
    quality = estimate.utility - estimate.price_coefficient * prices
    within = absorb(np.column_stack([quality, prices, x]), [market])
    weights, covariance = regress(within[:, 0], within[:, 2:], hotel)
    response = np.r_[1, -regress(within[:, 1], within[:, 2:], hotel)[0]] * estimate.price_error
    return weights, np.pad(covariance, (1, 0)) + np.outer(response, response)


def fit_demand(panel: Panel, settings: DemandSettings) -> DemandModel:
    if settings.category not in panel.hotels:
        raise SettingsError(
            f"demand.category names {settings.category!r}, which the hotels do not have. The "
            f"nearest they have: {nearest(settings.category, panel.hotels)}."
        )
    markets = panel.markets
    hotel, market = panel.codes("hotel"), panel.codes("market")
    effects = [panel.codes(effect) for effect in settings.fixed_effects]
    terms, notes = _usable_terms(panel, settings.characteristics)
    x = matrix(terms, panel.hotels)
    instruments = build_instruments(panel, settings.instruments, effects)
    z = instruments.to_numpy(float)

    prices = markets["price"].to_numpy()
    typical = float(np.median(prices))
    seen = (markets["price_source"] != "estimated").to_numpy()
    stage = first_stage(prices[seen], z[seen], [codes[seen] for codes in effects], hotel[seen])
    shift = absorb(z, effects) @ stage.slopes if stage else np.zeros(len(prices))
    # A price that nobody saw must still move with the instruments, as those that were seen do.
    prices = np.where(seen, prices, np.maximum(prices + shift, prices / 10))

    shrunken = shrink_shares(panel, x, np.column_stack([prices, z]))
    shares = shrunken.shares
    utility = np.log(shares) - np.log1p(-group_sums(shares, market))[market]
    within = absorb(np.column_stack([utility, prices, z]), effects)
    noise = absorb(shrunken.hidden_noise[:, None], effects)[:, 0]
    noisy = within[:, 0] + noise
    interval = anderson_rubin(noisy, within[:, 1], within[:, 2:], hotel) if stage else None
    evidence = _judge(list(instruments), stage.f if stage else None, interval, typical)

    kind = settings.model
    if settings.elasticity:
        kind, slope = "logit", settings.elasticity / typical / (1 - np.median(shares))
        estimate = Estimate(utility, slope, 0.0)
        verdict = f"Price is not estimated: demand.elasticity sets it to {settings.elasticity:g}."
        evidence = evidence.model_copy(update={"is_identified": True, "verdict": verdict})
    elif evidence.is_identified:
        nests = categories(panel.hotels, settings.category)
        slope = shift @ within[:, 0] / (shift @ within[:, 1])
        further = curvature_instruments(panel, shares, shift, slope, nests)
        if kind in further:
            z = np.column_stack([z, further[kind]])
            shares = shrink_shares(panel, x, np.column_stack([prices, z])).shares
        residual = within[:, 0] - slope * within[:, 1]
        spreads = [group_sums(shift * r, hotel).std() for r in (residual + noise, residual)]
        inflation = max(spreads[0] / spreads[1], 1)
        products = pd.DataFrame(z / z.std(axis=0)).add_prefix("demand_instruments")
        products = products.assign(
            market_ids=market,
            clustering_ids=hotel,
            nesting_ids=nests,
            shares=shares,
            prices=prices / typical,
            **dict(zip(settings.fixed_effects, effects, strict=True)),
        )
        found = solve_with_pyblp(kind, products, settings.fixed_effects)
        estimate = Estimate(
            found.utility,
            found.price_coefficient / typical,
            found.price_error / typical * inflation,
            found.rho,
            found.price_spread,
            found.taste_error and found.taste_error * inflation,
        )
    else:
        # Least squares is biased toward zero, so it errs on the side of ignoring price.
        varies = independent(within[:, 1:2], prices[:, None])
        slope = min(regress(within[:, 0], within[:, 1:2], hotel)[0].item(), 0) if varies else 0.0
        kind, estimate = "logit", Estimate(utility, slope, 0.0)
    if kind != settings.model:
        notes.append(f"Logit was fitted: {settings.model} needs price to be estimated.")

    weights, covariance = _weigh(panel, x, prices, estimate)
    segments, income = [], None
    if panel.purposes.shape[1] > 1:
        counts, both = panel.purposes.to_numpy(), np.column_stack([prices, x])
        spread = both.std(axis=0) + 1e-300
        slopes = (both / spread)[:, None].repeat(counts.shape[1], axis=1)
        odds = fit_differences(counts, 0 * counts, slopes, 0 * slopes[0], market, hotel)
        segments = [
            Purpose(name=name, share=n / counts.sum(), differences=v / spread, errors=e / spread)
            for name, n, v, e in zip(
                panel.purposes, counts.sum(axis=0), odds.values, odds.errors, strict=True
            )
        ]
    if settings.income and settings.income.elasticity and evidence.is_identified:
        income = IncomeEffect(**settings.income.model_dump())
    return DemandModel(
        segments=segments,
        income=income,
        kind=kind,
        terms=terms,
        weights=weights.tolist(),
        price_coefficient=estimate.price_coefficient,
        covariance=covariance.tolist(),
        price=evidence,
        n_markets=market.max() + 1,
        n_hotels=hotel.max() + 1,
        category=settings.category,
        rho=estimate.rho,
        price_spread=estimate.price_spread,
        taste_error=estimate.taste_error,
        notes=notes,
    )
