"""Estimating one model's price coefficient and spread of tastes.

α, σ and ρ come from two-step GMM within hotels, clustered by hotel, and in the hybrid and pure
models also by market. The instruments for σ and ρ are ∂δ/∂θ at the prices and shares that the
instruments for price alone predict. A refit starts from the latest earlier model, and falls back on
a cold start. A kind is set aside if its α, ρ or spreads are within two standard errors of zero.

Sensitivity to price is proportional to income^(−η), with η = σ / `income.spread`.
"""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from scipy import stats

from stayrank.config.demand import DemandSettings
from stayrank.demand.estimation import family
from stayrank.demand.estimation.family import MIXED, PRICE, RHO, SHOCKLESS, SPREAD
from stayrank.demand.estimation.reference import solve_with_pyblp
from stayrank.demand.estimation.sample import Sample
from stayrank.demand.model import DemandModel
from stayrank.demand.regression.linear import absorb, group_means, group_sums, independent
from stayrank.demand.solver.gmm import Moments, StoppingRule, estimate
from stayrank.errors import ModelError

STRICT = StoppingRule(tolerance=1e-6, max_evaluations=100)
LOOSE = StoppingRule(share_tolerance=1e-8, tolerance=1e-2, max_evaluations=25)
MAX_RHO, MAX_PRICE_SPREAD, MAX_SPREAD, MIN_SPREAD = 0.95, 1.5, 5.0, 0.01
MAX_UNSOLD = 0.02  # of hotel-weeks; beyond it the shockless kinds are biased (docs/benchmarks.md)


@dataclass(frozen=True)
class Fit:
    """A model, before its characteristics are weighed.

    Attributes:
        quality: δ, each row's mean utility before price.
        free: The parameters θ that were estimated; `jacobian` is ∂δ/∂θ, and `covariance` theirs.
    """

    model: DemandModel
    shares: np.ndarray
    quality: np.ndarray
    free: list[str]
    jacobian: np.ndarray
    covariance: np.ndarray

    @property
    def values(self) -> dict[str, float]:
        return dict(zip(self.free, family.values_of(self.model, self.free).tolist(), strict=True))

    def t_value(self, name: str) -> float:
        position = self.free.index(name)
        error = np.sqrt(self.covariance[position, position])
        return self.values[name] / error if error else 0.0


def assume(sample: Sample, model: DemandModel, slope: float) -> Fit:
    """Take a logit's price coefficient as given: δ = log(s / s₀) − α·log p."""
    model = model.model_copy(update={"kind": "logit", "price_coefficient": slope})
    quality = sample.utility - slope * sample.priced
    return Fit(model, sample.shares, quality, [], np.empty((len(quality), 0)), np.empty((0, 0)))


def why_too_sparse(kind: str, sample: Sample) -> str:
    """Say why sales are too few for a kind in which hotels have no shock of their own, if so.

    A hotel that sold nothing may be slightly or far worse than its rivals. Such a model takes it
    to be slightly worse, and so understates the response to price.
    """
    unsold = (sample.panel.markets["room_nights"] == 0).mean()
    if kind not in SHOCKLESS or unsold <= MAX_UNSOLD:
        return ""
    return (
        f"{unsold:.1%} of hotel-weeks sold nothing. Above {MAX_UNSOLD:.0%}, the {kind} model "
        "understates the response to price, and its intervals are too narrow."
    )


def _random_terms(blank: DemandModel, kind: str, settings: DemandSettings) -> list[str]:
    """Without a shock for each hotel, only differing tastes let a category's hotels all sell."""
    numeric = [term for term in blank.terms if term.is_numeric]
    if settings.random is not None:
        return [term.name for term in numeric if term.column in settings.random]
    return [term.name for term in numeric if term.is_valued and kind in SHOCKLESS][:2]


def _start_and_bounds(
    sample: Sample, blank: DemandModel, kind: str, settings: DemandSettings
) -> tuple[DemandModel, dict[str, tuple[float, float]]]:
    """A starting model, and the bounds of its free parameters."""
    if not (sample.slope and sample.slope < 0):
        raise ModelError("The instruments do not show that demand falls with price.")
    slope = sample.slope
    start: dict[str, object] = {"kind": kind, "price_coefficient": slope}
    bounds = {PRICE: (-np.inf, slope * 1e-3)}
    if kind in SHOCKLESS:  # close substitutes make a logit's slope far too steep
        start |= {"rho": 1 - settings.smoothing, "price_coefficient": max(slope, -2.0)}
    if kind == "pure":  # nothing else sets the scale of utility
        del bounds[PRICE]
    if kind in MIXED:
        start["price_spread"] = 0.5
        if settings.income and settings.income.elasticity:
            start["price_spread"] = settings.income.elasticity * settings.income.spread
        else:
            bounds[SPREAD] = (MIN_SPREAD**2, MAX_PRICE_SPREAD**2)
        varying = _random_terms(blank, kind, settings)
        units = {
            term.name: column.std()
            for term, column in zip(blank.terms, sample.x.T, strict=True)
            if term.name in varying
        }
        start["spreads"] = {name: 0.5 / unit for name, unit in units.items()}
        for name, unit in units.items():
            bounds[f"{name} spread"] = ((MIN_SPREAD / unit) ** 2, (MAX_SPREAD / unit) ** 2)
    if kind in ("nested", "nested_blp"):
        start["rho"], bounds[RHO] = 0.3, (0.0, MAX_RHO)
    if not bounds:
        raise ModelError("It has no parameter left to estimate.")
    return blank.model_copy(update=start), bounds


def _instruments(sample: Sample, start: DemandModel, free: list[str]) -> np.ndarray:
    """Those for price, and ∂δ/∂θ at prices and shares as those alone would move them."""
    if start.kind == "logit":
        return sample.z
    unexplained = sample.priced - sample.usual(sample.priced) - sample.shift
    by_log = start.relative_prices(sample.prices, sample.panel.hotels)[1]
    prices = sample.prices / np.exp(unexplained / by_log)
    shares = np.exp(sample.usual(np.log(sample.shares)) + (sample.slope or 0) * sample.shift)
    market, city = sample.market, sample.panel.codes("city")
    inside = group_means(group_sums(sample.shares, market)[market], city)
    shares *= inside / group_sums(shares, market)[market]
    system = family.arrange(start, sample.panel.hotels, prices, market)
    found = system.invert(family.preferences(start, free), shares, None, LOOSE.share_tolerance)
    if not found.converged.all():
        raise ModelError("The shares of some markets could not be inverted.")
    further = found.jacobian[:, [name != PRICE or start.kind in MIXED for name in free]]
    z = np.column_stack([sample.z, further])
    return z[:, independent(absorb(z, sample.effects), z)]


class Estimator:
    """One kind of model on one sample, to be fitted once or again as its purposes change."""

    def __init__(
        self, sample: Sample, blank: DemandModel, kind: str, settings: DemandSettings
    ) -> None:
        self.sample, self.settings = sample, settings
        self.start, bounds = _start_and_bounds(sample, blank, kind, settings)
        self.free, self.bounds = list(bounds), np.array(list(bounds.values())).T
        z = _instruments(sample, self.start, self.free)
        self.shares, self.inflation = sample.shares, sample.inflation
        if kind in SHOCKLESS:
            self.shares, self.inflation = sample.padded_shares(), 1.0
        elif kind != "logit":
            self.shares = sample.shares_given(z)
        self.z = absorb(z, sample.effects)

    def fit(
        self,
        stopping: StoppingRule = STRICT,
        near: Mapping[str, float] | None = None,
        model: DemandModel | None = None,
    ) -> Fit:
        """Fit by two-step GMM on E[z·ξ] = 0, from the values `near` if they lead to an optimum."""
        model = model or self.start
        if self.settings.engine == "pyblp":
            return self._fit_with_pyblp(model)
        if near and list(near) == self.free:
            with suppress(ModelError):
                return self._fit(model, np.array(list(near.values())), stopping)
        return self._fit(model, family.values_of(model, self.free), stopping)

    def _fit(self, model: DemandModel, theta: np.ndarray, stopping: StoppingRule) -> Fit:
        sample, free = self.sample, self.free
        moments = Moments(
            family.arrange(model, sample.panel.hotels, sample.prices, sample.market),
            self.shares,
            lambda theta: family.preferences(family.with_values(model, free, theta), free),
            free,
            self.bounds,
            sample.x[:, :0],
            self.z,
            lambda values: absorb(values, sample.effects),
            sample.hotel,
            sample.hotel,
            # Without a shock of its own, a hotel's δ carries the chance in its rivals' sales.
            sample.market if model.kind in SHOCKLESS else None,
        )
        found = estimate(moments, [np.clip(theta, *self.bounds)], True, stopping)
        if found.failure:
            raise ModelError(found.failure)
        if free[0] == PRICE and found.theta[0] >= self.bounds[1, 0]:
            raise ModelError("Its price coefficient went to zero.")
        if test := found.overidentification:  # allow for the noise that shrinking hid
            statistic = float(test[0] / self.inflation**2)
            test = statistic, test[1], float(stats.chi2.sf(statistic, test[1]))
        model = family.with_values(model, free, found.theta)
        model = model.model_copy(update={"overidentification": test})
        covariance = np.nan_to_num(found.covariance) * self.inflation**2
        last = found.inversion
        return Fit(model, self.shares, last.delta, free, last.jacobian, covariance)

    def _fit_with_pyblp(self, model: DemandModel) -> Fit:
        sample = self.sample
        system = family.arrange(model, sample.panel.hotels, sample.prices, sample.market)
        free, theta, covariance, quality = solve_with_pyblp(
            model.kind, sample, self.shares, self.z, system.nest[system.back]
        )
        model = family.with_values(model, free, theta)
        last = system.invert(family.preferences(model, free), self.shares, quality)
        return Fit(model, self.shares, quality, free, last.jacobian, covariance * self.inflation**2)
