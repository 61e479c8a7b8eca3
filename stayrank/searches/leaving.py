"""How the chance that a search ends without a booking depends on the list shown."""

import numpy as np
from scipy import special

from stayrank.groups import means_by
from stayrank.model.tastes import Attention, Leaving
from stayrank.searches.design import Design
from stayrank.searches.layout import Layout
from stayrank.searches.steps import click_step

MAX_SEARCHES = 100_000  # the latest are used
MIN_EMPTY_SHARE = 0.02  # with fewer searches without a click, the log has left them out
USUAL_SLOPE, SLOPE_DOUBT = 0.7, 0.3
USUAL_RATE_SEARCHES = 50  # a city's rate is taken to be all cities' with this weight


def _logistic(
    x: np.ndarray, outcome: np.ndarray, offset: np.ndarray, precision: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Fit a logistic regression whose weights have a normal prior about zero."""
    weights = np.zeros(x.shape[1])
    for _ in range(8):
        chance = special.expit(offset + x @ weights)
        covariance = np.linalg.inv(x.T * (chance * (1 - chance)) @ x + np.diag(precision))
        weights += covariance @ (x.T @ (outcome - chance) - precision * weights)
    return weights, covariance


def estimate_leaving(
    layout: Layout,
    weights: np.ndarray,
    appeal: np.ndarray,
    attention: Attention,
    outcome: str,
) -> Leaving | None:
    """Regress whether a search is `clicked` or `booked` on its list's pull, within cities.

    The pull is log Σ exp(utility + attention), for the mean traveller. None where the log has no
    searches without a click.
    """
    log, searches = layout.log, layout.log.searches
    if (log.clicks == 0).mean() < MIN_EMPTY_SHARE:
        return None
    latest = searches["searched_at"].rank(ascending=False) <= MAX_SEARCHES
    step = click_step(log, latest.to_numpy())
    mean_tastes = np.where(np.arange(len(weights)) <= layout.form.price, weights, 0)
    utility = Design(log, step, layout.index).utilities(mean_tastes) + appeal[step.hotel]
    position = log.rows["position"].to_numpy()[step.rows]
    utility += attention(np.arange(position.max() + 1))[position]
    pull = np.logaddexp.reduceat(utility, step.starts[:-1])

    used, city = step.searches, searches["city"].to_numpy()[step.searches]
    is_sorted = searches["sorted_by"].notna().to_numpy()
    others = np.column_stack([layout.dearness, is_sorted])[used]
    x = np.column_stack([pull, others, layout.index.traits[used]])
    count = log.hotels["city_code"].max() + 1
    x -= np.column_stack([means_by(city, values, count) for values in x.T])[city]
    has_outcome = (log.per_search(log.rows[outcome])[used] > 0).astype(float)
    rate = (has_outcome.sum() + 0.5) / (len(used) + 1)
    rates = np.bincount(city, has_outcome, count) + USUAL_RATE_SEARCHES * rate
    rates /= np.bincount(city, minlength=count) + USUAL_RATE_SEARCHES

    offset = special.logit(rates)[city] + USUAL_SLOPE * x[:, 0]
    precision = np.r_[SLOPE_DOUBT**-2, np.ones(x.shape[1])]
    found, covariance = _logistic(np.c_[x, np.ones(len(x))], has_outcome, offset, precision)
    return Leaving(
        outcome=outcome,
        slope=np.clip(USUAL_SLOPE + found[0], 0, 1),
        error=covariance[0, 0] ** 0.5,
        rate=rate,
        rates=dict(zip(log.hotels["city"].unique(), rates.tolist(), strict=True)),
    )
