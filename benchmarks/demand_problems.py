"""pyblp problems for the solver's tests and benchmarks."""

import numpy as np
import pandas as pd
import pyblp
from scipy import special, stats

pyblp.options.verbose = False

NEVO_START = {
    "sigma": np.diag([0.3302, 2.4526, 0.0163, 0.2441]),
    "pi": np.array(
        [
            [5.4819, 0, 0.2037, 0],
            [15.8935, -1.2, 0, 2.6342],
            [-0.2506, 0, 0.0511, 0],
            [1.265, 0, -0.8091, 0],
        ]
    ),
}
TRUE_SIGMA = np.array([0.4, 0.8])


def nevo() -> pyblp.Problem:
    """Nevo's (2000) cereal problem, from the data that pyblp ships."""
    return pyblp.Problem(
        (
            pyblp.Formulation("0 + prices", absorb="C(product_ids)"),
            pyblp.Formulation("1 + prices + sugar + mushy"),
        ),
        pd.read_csv(pyblp.data.NEVO_PRODUCTS_LOCATION),
        pyblp.Formulation("0 + income + income_squared + age + child"),
        pd.read_csv(pyblp.data.NEVO_AGENTS_LOCATION),
    )


def simulated(
    markets: int, hotels: int, draws: int, rho: float = 0.0, seed: int = 0
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Product and agent data from a nested BLP model, with random tastes for price and quality."""
    rng = np.random.default_rng(seed)
    nodes = special.ndtri(stats.qmc.Sobol(2, rng=rng).random(draws))
    quality, cost, xi = rng.normal(size=(3, markets, hotels)) * [[[1]], [[1]], [[0.2]]]
    if rho > 0.9:  # such close substitutes all sell only if none is much the worse bargain
        cost, xi = cost / 4, xi / 4
    prices = 3 + 0.4 * quality + 0.4 * cost + 0.5 * xi
    scale, nest = 1 - rho, np.arange(hotels) % 5
    delta = 1 - scale * np.log(hotels) + quality - prices + xi - 2 * rho
    shares = np.empty((markets, hotels))
    for t in range(markets):
        mu = np.column_stack([prices[t], quality[t]]) * TRUE_SIGMA @ nodes.T
        utility = (delta[t, :, None] + mu) / scale
        inner = np.array([special.logsumexp(utility[nest == k], axis=0) for k in np.unique(nest)])
        outer = np.logaddexp(0, special.logsumexp(scale * inner, axis=0))
        shares[t] = np.exp(utility + (scale - 1) * inner[nest] - outer).mean(axis=1)

    def rivals(values: np.ndarray) -> np.ndarray:
        return (values[:, :, None] - values[:, None, :]) ** 2

    expected, same_nest = quality + cost, nest == nest[:, None]
    instruments = [cost, cost**2, quality**2, cost * quality]
    instruments += [rivals(v).mean(axis=2) for v in (quality, expected)]
    instruments += [(v @ same_nest - v) for v in (quality, cost)]
    products = pd.DataFrame(
        {f"demand_instruments{n}": z.ravel() for n, z in enumerate(instruments)}
    ).assign(
        market_ids=np.arange(markets).repeat(hotels),
        clustering_ids=np.tile(np.arange(hotels), markets),
        nest=np.tile(nest, markets),
        shares=shares.ravel(),
        prices=prices.ravel(),
        quality=quality.ravel(),
    )
    agents = pd.DataFrame(np.tile(nodes, (markets, 1))).add_prefix("nodes")
    return products, agents.assign(market_ids=np.arange(markets).repeat(draws), weights=1 / draws)


def blp(markets: int, hotels: int, draws: int, rho: float = 0.0) -> pyblp.Problem:
    products, agents = simulated(markets, hotels, draws, rho)
    formulas = (
        pyblp.Formulation("1 + prices + quality"),
        pyblp.Formulation("0 + prices + quality"),
    )
    if rho:
        products = products.assign(nesting_ids=products["nest"])
    return pyblp.Problem(formulas, products, agent_data=agents)
