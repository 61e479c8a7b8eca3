import numpy as np
import pandas as pd
import pytest
from support import real

from benchmarks.plain_logit import fit_logit
from stayrank.searches.logit import Sums, accumulate


def test_it_gives_the_published_money_values_of_dutch_trains():
    trips = pd.read_csv(real("searches/dutch-trains.csv.gz"))
    names = ["price", "time", "change", "comfort"]
    x = np.stack([trips[[f"{name}{n}" for name in names]] for n in (1, 2)], axis=1).reshape(-1, 4)
    chosen = np.column_stack([trips["choice"] == f"choice{n}" for n in (1, 2)]).ravel()
    units = [2.20371 / 100, 1 / 60, 1, 1]  # as mlogit's example turns cents and minutes
    weights = fit_logit(x * units, chosen, np.arange(len(trips) + 1) * 2).weights
    assert (weights[1:] / weights[0]).round(3).tolist() == [25.543, 4.845, 14.040]


def test_derivatives_match_finite_differences():
    rng = np.random.default_rng(0)
    starts = np.r_[0, np.cumsum(rng.integers(1, 6, 200))]
    x, chosen = rng.normal(size=(starts[-1], 2)), rng.poisson(0.4, starts[-1]).astype(np.float32)
    hotel = np.concatenate([rng.permutation(5)[:n] - 1 for n in np.diff(starts)]).astype(np.int32)

    def at(theta):
        sums = Sums.zeros(2, 4)
        likelihood = accumulate(x, chosen, starts, theta[:2].copy(), hotel, theta[2:].copy(), sums)
        blocks = [[sums.information, sums.cross.T], [sums.cross, sums.own_information]]
        return likelihood, np.r_[sums.gradient, sums.own_gradient], np.block(blocks)

    theta = rng.normal(size=6)
    _, gradient, information = at(theta)
    for k, step in enumerate(1e-5 * np.eye(6)):
        above, below = at(theta + step), at(theta - step)
        assert (above[0] - below[0]) / 2e-5 == pytest.approx(gradient[k], abs=1e-5)
        assert (below[1] - above[1]) / 2e-5 == pytest.approx(information[k], abs=1e-5)
