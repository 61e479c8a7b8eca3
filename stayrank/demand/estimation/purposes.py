"""How trip purposes differ in their tastes, from bookings' purposes or from cities' mixes."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import linalg, stats

from stayrank.demand.estimation import family
from stayrank.demand.estimation.estimate import Fit
from stayrank.demand.estimation.family import MIXED
from stayrank.demand.estimation.sample import Sample
from stayrank.demand.regression.linear import absorb, group_sums, independent
from stayrank.demand.regression.odds import PRIOR_SPREAD, fit_differences
from stayrank.demand.solver.system import System
from stayrank.errors import ModelError, SettingsError, nearest
from stayrank.model.tastes import Purpose

MIN_BOOKINGS, MIN_HOTELS, SIGNIFICANCE = 30, 10, 0.05
LEAST_SENSITIVITY = 0.1  # of the mean traveller's


def stated_purposes(sample: Sample) -> pd.DataFrame:
    """Count bookings by purpose, for the purposes that have enough."""
    counts = sample.panel.purposes
    counts = counts.loc[:, counts.sum() >= MIN_BOOKINGS]
    if counts.shape[1] < 2 or sample.hotel.max() + 1 < MIN_HOTELS:
        problem = f"It takes {MIN_HOTELS} hotels, and two purposes of {MIN_BOOKINGS} bookings each."
        raise ModelError(problem, "Add bookings.")
    return counts


def _units(sample: Sample) -> np.ndarray:
    """Standard deviations of log price and of each term."""
    return np.r_[max(sample.priced.std(), 1e-3), sample.x.std(axis=0)]


def _responses(fit: Fit, system: System) -> tuple[np.ndarray, np.ndarray]:
    """Each purpose's shares (N, G), and their derivatives by its own tastes (N, G, K + 2)."""
    model = fit.model
    everyone, width = family.preferences(model), system.x.shape[1]
    parts = []
    for own in np.split(np.arange(len(everyone.weights)), len(model.segments)):
        weights = everyone.weights[own] / everyone.weights[own].sum()
        coefficients, directions = everyone.coefficients[:, own], np.ones((width, len(own)))
        if model.kind in MIXED:
            directions[0] = coefficients[0] / (weights @ coefficients[0])
        theirs = replace(
            everyone,
            weights=weights,
            coefficients=coefficients,
            directions=directions,
            columns=np.arange(width),
        )
        parts.append(system.predict(theirs, fit.quality))
    return np.stack([p[0] for p in parts], axis=1), np.stack([p[1] for p in parts], axis=1)


def refine_purposes(fit: Fit, sample: Sample, counts: pd.DataFrame) -> Fit:
    """Take one scoring step toward the tastes under which the purposes' bookings are likeliest.

    Raises:
        ModelError: The purposes choose alike.
    """
    units = _units(sample)
    if not fit.model.segments:
        none = [0.0] * len(units)
        alike = [
            Purpose(name=str(name), share=share, differences=none, errors=none)
            for name, share in (counts.sum() / counts.sum().sum()).items()
        ]
        fit = replace(fit, model=fit.model.model_copy(update={"segments": alike}))
    model = fit.model
    system = family.arrange(model, sample.panel.hotels, sample.prices, sample.market)
    shares, slopes = _responses(fit, system)
    current = np.array([segment.differences for segment in model.segments])
    # A few travellers book against type, so no hotel is out of the question for a purpose.
    floored = shares + 1e-3 * fit.shares[:, None]
    by_taste = slopes[..., :-1] / floored[..., None] / units
    odds = fit_differences(
        counts.to_numpy(), np.log(floored), by_taste, current * units, sample.market, sample.hotel
    )
    if odds.p_value > SIGNIFICANCE:
        problem = f"So far, travellers of all purposes choose alike (p = {odds.p_value:.2f})."
        raise ModelError(problem, "Add bookings or hotel characteristics.")
    values = odds.values / units
    values[:, 0] = np.minimum(values[:, 0], (LEAST_SENSITIVITY - 1) * model.price_coefficient)

    totals = shares.sum(axis=0)
    pull = slopes.sum(axis=0) / totals[:, None]
    lead = np.log(totals / fit.shares.sum()) + (pull[:, :-1] * (values - current)).sum(axis=1)
    constants = np.array([segment.constant for segment in model.segments]) - lead / pull[:, -1]
    constants -= constants @ [segment.share for segment in model.segments]
    segments = [
        Purpose(name=old.name, share=old.share, differences=v, errors=e, constant=c)
        for old, v, e, c in zip(model.segments, values, odds.errors / units, constants, strict=True)
    ]
    model = model.model_copy(update={"segments": segments})
    return replace(fit, model=model, quality=family.invert(model, system, fit.shares).delta)


def _mixes(sample: Sample, given: Mapping[str, Mapping[str, float]]) -> pd.DataFrame:
    """Each row's mix of purposes. A city without one gets the mean."""
    city = sample.panel.markets["city"].str.casefold()
    table = pd.DataFrame(given).T.rename(index=str.casefold, columns=str.casefold)
    table = table.T.groupby(level=0).sum().T.groupby(level=0).sum()
    if not table.index.isin(city).any():
        close = nearest(next(iter(given)), sample.panel.markets["city"].unique())
        raise SettingsError("demand.purpose_mix names no known city.", cell=f"The nearest: {close}")
    rows = table.div(table.sum(axis="columns"), axis="index").reindex(city)
    return rows.fillna(rows.mean()).fillna(0)


def purposes_from_mix(
    fit: Fit, sample: Sample, given: Mapping[str, Mapping[str, float]]
) -> list[Purpose]:
    """Put tastes that differ by city down to its mix m of purposes: β_city = β + Σ_g m_g·d_g.

    Raises:
        ModelError: The cities do not show a difference.
    """
    mixes = _mixes(sample, given)
    mean = mixes.mean().to_numpy()
    basis = linalg.null_space(mean[None])
    lean = mixes.to_numpy() @ basis
    if not lean.size or len(independent(lean, np.ones_like(lean))) < len(mean) - 1:
        raise ModelError(
            "demand.purpose_mix needs two or more purposes, and as many cities whose mixes differ.",
            "Add a `purpose` column to the bookings, or cities.",
        )
    units = _units(sample)
    columns = np.column_stack([sample.priced, sample.x]) / units
    mixed = (columns[:, :, None] * lean[:, None]).reshape(len(lean), -1)
    width = lean.shape[1]
    # Price is told from changes within a hotel, by its instruments; the rest between hotels.
    rest = np.column_stack([mixed[:, width:], columns[:, 1:]])
    x = absorb(np.column_stack([fit.quality, mixed[:, :width], rest]), [sample.market])
    shift = sample.shift if sample.evidence.is_identified else 0 * sample.shift
    z = np.column_stack(
        [absorb(shift[:, None] / units[0] * lean, sample.effects), x[:, 1 + width :]]
    )
    y, x = x[:, 0], x[:, 1:]
    inverse = np.linalg.pinv(z.T @ x, rcond=1e-10)
    found = inverse @ (z.T @ y)
    scores = group_sums(z * (y - x @ found)[:, None], sample.hotel) @ inverse.T
    count, hotels = mixed.shape[1], len(scores)
    noise = (scores.T @ scores)[:count, :count] * hotels / max(hotels - x.shape[1], 1)
    precision, degrees = linalg.pinvh(noise, rtol=1e-10, return_rank=True)
    p_value = stats.chi2.sf(found[:count] @ precision @ found[:count], max(degrees, 1))
    if p_value > SIGNIFICANCE or hotels < 2 * x.shape[1]:
        raise ModelError(
            "These cities are too few or too alike to show that demand.purpose_mix matters.",
            "Add a `purpose` column to the bookings.",
        )
    covariance = np.linalg.inv(precision + np.eye(count) / PRIOR_SPREAD**2)
    spread_out = np.kron(np.diag(1 / units), basis)
    values = (spread_out @ covariance @ precision @ found[:count]).reshape(-1, len(mean)).T
    errors = np.sqrt(np.diag(spread_out @ covariance @ spread_out.T)).reshape(-1, len(mean)).T
    values[:, 0] = np.minimum(values[:, 0], (LEAST_SENSITIVITY - 1) * fit.model.price_coefficient)
    return [
        Purpose(name=name, share=share, differences=v, errors=e)
        for name, share, v, e in zip(mixes, mean, values, errors, strict=True)
    ]
