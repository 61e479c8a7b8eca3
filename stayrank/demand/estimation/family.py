"""The six models as one family: a model's parameters, and the travellers that they describe."""

from collections.abc import Sequence
from functools import cache

import numpy as np
import pandas as pd
from scipy import special

from stayrank.demand.model import DemandModel
from stayrank.demand.solver.system import Inversion, Preferences, System
from stayrank.errors import ModelError
from stayrank.model.terms import matrix

KINDS = ("logit", "nested", "blp", "hybrid", "pure", "nested_blp")  # fewest parameters first
NESTED = ("nested", "hybrid", "nested_blp")
MIXED = ("blp", "hybrid", "pure", "nested_blp")  # travellers differ in their tastes
SHOCKLESS = ("hybrid", "pure")  # hotels have no shock of their own
PRICE, SPREAD, RHO = "price", "price spread", "rho"


@cache
def nodes(dimensions: int, draws: int) -> tuple[np.ndarray, np.ndarray]:
    """Make standard normal nodes (dimensions, I) and weights. No draws asks for Gauss-Hermite."""
    if not dimensions:
        return np.zeros((1, 1)), np.ones(1)
    if not draws:
        points, weights = np.polynomial.hermite_e.hermegauss(9)
        return points[None], weights / weights.sum()
    if dimensions == 1:
        uniform = (np.arange(draws)[:, None] + 0.5) / draws
    else:
        from scipy.stats import qmc

        half = qmc.Sobol(dimensions, rng=np.random.default_rng(0)).random(draws // 2)
        uniform = np.vstack([half, 1 - half])
    normal = special.ndtri(uniform.T)
    return normal / normal.std(axis=1, keepdims=True), np.full(draws, 1 / draws)


def _nodes_of(model: DemandModel) -> tuple[np.ndarray, np.ndarray]:
    dimensions = (model.kind in MIXED) + len(model.spreads)
    if model.kind == "blp" and dimensions == 1:
        return nodes(1, 0)
    thinning = (1 if model.kind in SHOCKLESS else 4) * (4 if len(model.mixed_segments) > 2 else 1)
    return nodes(dimensions, max(model.draws // thinning, 64))


def _varying(model: DemandModel) -> list[int]:
    """The terms on which travellers' tastes differ."""
    every = bool(model.mixed_segments)
    return [k for k, term in enumerate(model.terms) if every or term.name in model.spreads]


def arrange(
    model: DemandModel,
    hotels: pd.DataFrame,
    prices: np.ndarray,
    market: np.ndarray | None = None,
    nests: pd.DataFrame | None = None,
) -> System:
    """Lay out markets, with columns relative price, the varying terms less their centres, and 1.

    Categories are read from `nests`, or else from `hotels`.
    """
    nests = hotels if nests is None else nests
    none = np.zeros(len(hotels), int)
    terms = [model.terms[k] for k in _varying(model)]
    columns = [
        model.relative_prices(prices, hotels)[0],
        matrix(terms, hotels) - [term.centre for term in terms],
    ]
    nest = none
    if model.kind in NESTED and model.category in nests:
        nest = pd.factorize(nests[model.category], sort=True, use_na_sentinel=False)[0]
    x = np.column_stack(columns + [none + 1.0] * bool(model.mixed_segments))
    return System(none if market is None else market, nest, x)


def preferences(model: DemandModel, free: Sequence[str] = ()) -> Preferences:
    """Draw travellers, with α_i = α·exp(σ·ν_i) / E exp(σ·ν) and derivatives by those `free`.

    Price enters μ whole, so δ is quality before price. A spread's parameter is its variance, whose
    derivative does not vanish at zero. `rho` must come last.
    """
    draws, weights = _nodes_of(model)
    varying, segments = _varying(model), model.mixed_segments
    relative = np.exp(model.price_spread * draws[0])
    relative /= weights @ relative
    by_variance = (draws[0] - weights @ (relative * draws[0])) / (2 * model.price_spread or 1)

    means = np.zeros((max(len(segments), 1), 1 + len(varying) + bool(segments)))
    for row, segment in zip(means, segments, strict=False):
        row[:] = [*segment.differences, segment.constant]
    means[:, 0] += model.price_coefficient
    coefficients = means.T[:, :, None].repeat(len(weights), axis=2)
    coefficients[0] *= relative
    moves = {
        PRICE: (0, coefficients[0] / (model.price_coefficient or 1)),
        SPREAD: (0, coefficients[0] * by_variance),
    }
    names = [model.terms[k].name for k in varying]
    for draw, (name, spread) in zip(draws[1:], model.spreads.items(), strict=True):
        coefficients[1 + names.index(name)] += spread * draw
        moves[f"{name} spread"] = (1 + names.index(name), np.tile(draw / (2 * spread), len(means)))

    asked = [moves[name] for name in free if name != RHO]
    weights = np.outer([segment.share for segment in segments] or [1], weights).ravel()
    return Preferences(
        weights,
        coefficients.reshape(len(coefficients), -1),
        np.array([direction.ravel() for _, direction in asked]).reshape(-1, len(weights)),
        np.array([column for column, _ in asked], int),
        np.array([1 - model.rho]),
        np.array([0 if RHO in free else -1]),
        1 - model.rho if model.kind == "pure" else 1.0,
    )


def values_of(model: DemandModel, free: Sequence[str]) -> np.ndarray:
    """Read θ from a model: α and ρ as they are, and each spread squared."""
    values = {PRICE: model.price_coefficient, SPREAD: model.price_spread**2, RHO: model.rho}
    values |= {f"{name} spread": spread**2 for name, spread in model.spreads.items()}
    return np.array([values[name] for name in free])


def with_values(model: DemandModel, free: Sequence[str], theta: np.ndarray) -> DemandModel:
    """Put θ into a model. Purposes' price sensitivities keep their ratios."""
    given = dict(zip(free, theta.tolist(), strict=True))
    slope = given.get(PRICE, model.price_coefficient)
    ratio = slope / model.price_coefficient if model.price_coefficient else 1.0
    return model.model_copy(
        update={
            "price_coefficient": slope,
            "price_spread": given.get(SPREAD, model.price_spread**2) ** 0.5,
            "rho": given.get(RHO, model.rho),
            "spreads": {n: given.get(f"{n} spread", s**2) ** 0.5 for n, s in model.spreads.items()},
            "segments": [
                s.model_copy(update={"differences": [s.differences[0] * ratio, *s.differences[1:]]})
                for s in model.segments
            ],
        }
    )


def invert(
    model: DemandModel, system: System, shares: np.ndarray, start: np.ndarray | None = None
) -> Inversion:
    """Find δ, quality before price, at which the model predicts these shares."""
    found = system.invert(preferences(model), shares, start)
    if not found.converged.all():
        problem = f"{model.kind} cannot match the shares of {np.sum(~found.converged)} markets."
        raise ModelError(problem, "Raise demand.smoothing, or choose another demand.model.")
    return found


def mean_utility(
    model: DemandModel, hotels: pd.DataFrame, shares: np.ndarray, system: System | None = None
) -> np.ndarray:
    """Find δ + α·p, at `hotels["price"]`, under which the model predicts one market's shares.

    `system` is those hotels, if they are already arranged.
    """
    if model.kind == "logit" and not model.mixed_segments:
        return np.log(shares) - np.log1p(-shares.sum())
    system = system or arrange(model, hotels, hotels["price"].to_numpy(float))
    quality = invert(model, system, shares).delta
    return quality + model.price_coefficient * system.x[system.back, 0]
