"""Choosing among the models by how well each predicts weeks that it was not fitted on."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from stayrank.config.demand import PYBLP_KINDS, DemandSettings
from stayrank.demand.estimation import family
from stayrank.demand.estimation.estimate import LOOSE, Estimator, Fit, why_too_sparse
from stayrank.demand.estimation.family import KINDS, NESTED, PRICE, RHO, SHOCKLESS
from stayrank.demand.estimation.sample import Sample, prepare
from stayrank.demand.model import DemandModel, Trial
from stayrank.demand.regression.linear import absorb, group_means, group_sums
from stayrank.errors import ModelError

MIN_WEEKS, MAX_WEEKS, HELD_PART, REPLAYED_WEEKS = 6, 16, 0.25, 8
WITH_INCOME = {"logit": "blp", "nested": "nested_blp"}


@dataclass(frozen=True)
class Split:
    """Each city's recent weeks, cut into earlier ones to fit and later ones to predict.

    Attributes:
        rows: The rows of `whole` in either part: those of `early`, then the later ones.
        origin: For each of those, a row of `early` with the same hotel.
    """

    whole: Sample
    early: Sample
    rows: np.ndarray
    origin: np.ndarray

    @property
    def is_late(self) -> np.ndarray:
        return np.arange(len(self.rows)) >= len(self.early.hotel)

    def errors(self, model: DemandModel, qualities: list[np.ndarray]) -> np.ndarray:
        """Predicted less observed shares, averaged over scenarios, given each market's total."""
        whole, rows = self.whole, self.rows
        market = pd.factorize(whole.market[rows])[0]
        system = family.arrange(model, whole.panel.hotels.iloc[rows], whole.prices[rows], market)
        tastes, observed = family.preferences(model), whole.panel.markets["share"].to_numpy()[rows]
        predicted = sum(system.predict(tastes, quality)[0] for quality in qualities)
        scale = group_sums(observed, market) / group_sums(np.asarray(predicted), market)
        return predicted * scale[market] - observed

    def score(self, errors: np.ndarray) -> dict[str, float]:
        """Root mean square error and mean absolute deviation, in and out of sample."""
        parts = {"in": errors[~self.is_late], "out": errors[self.is_late]}
        return {f"rmse_{n}": float(np.sqrt(np.mean(e**2))) for n, e in parts.items()} | {
            f"mad_{n}": float(np.abs(e).mean()) for n, e in parts.items()
        }

    def level(self, quality: np.ndarray) -> np.ndarray:
        """For each row, the mean of its city over the early weeks."""
        return group_means(quality, self.early.panel.codes("city"))[self.origin]


def _weeks_ago(markets: pd.DataFrame) -> pd.Series:
    return markets.groupby("city")["week"].rank(method="dense", ascending=False).astype(int) - 1


def split_weeks(sample: Sample, model: DemandModel, settings: DemandSettings) -> Split | None:
    """Hold out the last quarter of each city's recent weeks. None where all have too few."""
    markets = sample.panel.markets
    ago = _weeks_ago(markets)
    weeks = (ago.groupby(markets["city"]).transform("max") + 1).clip(upper=MAX_WEEKS)
    is_late = ((ago < np.ceil(weeks * HELD_PART - 0.5)) & (weeks >= MIN_WEEKS)).to_numpy()
    early = np.flatnonzero(~is_late & (ago < MAX_WEEKS))
    first = np.full(sample.hotel.max() + 1, -1)
    first[sample.hotel[early]] = np.arange(len(early))
    late = np.flatnonzero(is_late & (first[sample.hotel] >= 0))
    if not len(late):
        return None
    rows = np.r_[early, late]
    fitted = prepare(sample.panel.take(early), model, settings)
    return Split(sample, fitted, rows, first[sample.hotel[rows]])


def prediction_errors(split: Split, fit: Fit) -> np.ndarray:
    """Predict from each hotel's usual quality, averaging over the early weeks' shocks to it.

    A price above what the instruments explain signals higher quality. Every model may use that
    signal, or the one that most understates price sensitivity would predict best.
    """
    early, whole = split.early, split.whole
    signal = (absorb(whole.priced[:, None], whole.effects)[:, 0] - whole.shift)[split.rows]
    signal -= early.usual(signal[~split.is_late])[split.origin]
    seen = signal[~split.is_late]
    relative = early.relative(fit.quality)
    usual = early.usual(relative)
    response = seen @ (relative - usual) / (seen @ seen + 1e-300)
    expected = split.level(fit.quality) + usual[split.origin] + response * signal

    ago = _weeks_ago(early.panel.markets).to_numpy()
    shocks = np.zeros((ago.max() + 1, early.hotel.max() + 1))
    shocks[ago, early.hotel] = relative - usual - response * seen
    replays = shocks[:REPLAYED_WEEKS, early.hotel[split.origin]]
    return split.errors(fit.model, list(expected + replays - replays.mean(axis=0)))


def _why_unsupported(
    kind: str, sample: Sample, model: DemandModel, settings: DemandSettings
) -> str:
    """Why the data cannot support a kind of model, if it cannot."""
    if settings.engine == "pyblp" and kind not in PYBLP_KINDS:
        return "The pyblp engine cannot fit it."
    if kind in NESTED and sample.panel.hotels[model.category].nunique(dropna=False) < 2:
        return f"All hotels have the same {model.category}."
    if kind in SHOCKLESS and 2 * np.bincount(sample.market).max() > settings.draws:
        return "demand.draws is under twice the hotels of the largest market."
    return why_too_sparse(kind, sample)


def _why_set_aside(fit: Fit, settings: DemandSettings) -> str:
    """Why a fit is no candidate: what sets it apart from a simpler model may be chance."""
    kind = fit.model.kind
    spreads = [name for name in fit.free if name not in (PRICE, RHO)]
    needed = {"the price coefficient": [PRICE] * (kind not in ("logit", "pure"))}
    needed["rho"] = [RHO] * (RHO in fit.free)
    needed["every spread of tastes"] = [] if kind in SHOCKLESS or settings.income else spreads
    for label, names in needed.items():
        if names and max(abs(fit.t_value(name)) for name in names) < 2:
            return f"Set aside: {label} is within two standard errors of zero."
    return ""


def compare(
    split: Split,
    blank: DemandModel,
    settings: DemandSettings,
    earlier: Mapping[str, Mapping[str, float]],
) -> tuple[list[Trial], list[str]]:
    """Try each kind, and put the kinds in the order in which to fit them on all weeks.

    First comes the simplest that is within a standard error of the best. Where incomes are given,
    logit and nested make way for their forms in which price sensitivity varies.
    """
    trials, losses = [], {}
    for kind in KINDS:
        try:
            if reason := _why_unsupported(kind, split.whole, blank, settings):
                raise ModelError(reason)
            fit = Estimator(split.early, blank, kind, settings).fit(LOOSE, earlier.get(kind))
        except ModelError as error:
            trials.append(Trial(kind=kind, note=f"Not fitted. {error.summary}"))
            continue
        errors = prediction_errors(split, fit)
        reason = _why_set_aside(fit, settings)
        trials.append(Trial(kind=kind, values=fit.values, scores=split.score(errors), note=reason))
        if not reason:
            hotel = split.whole.hotel[split.rows]
            losses[kind] = group_sums(errors**2 * split.is_late, pd.factorize(hotel)[0])

    order: list[str] = []
    while rest := [kind for kind in losses if kind not in order]:
        best = losses[min(rest, key=lambda kind: losses[kind].sum())]
        gaps = {kind: losses[kind] - best for kind in rest}
        order.append(
            next(k for k, gap in gaps.items() if gap.mean() <= gap.std() / len(gap) ** 0.5)
        )
    if settings.income and order and (mixed := WITH_INCOME.get(order[0])) in losses:
        order.insert(0, str(mixed))
    return trials, order
