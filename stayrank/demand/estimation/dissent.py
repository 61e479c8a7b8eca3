"""Testing each city's bookings against the price weight that the other cities give.

Prices or bookings on the wrong hotels break one link from the instruments to sales. So a city is
blamed only if it is the one whose prices, or whose sales, hardly answer to the instruments.
"""

import numpy as np

from stayrank.demand.estimation.evidence import MIN_CLUSTERS
from stayrank.demand.estimation.sample import Sample
from stayrank.demand.regression.linear import absorb, group_means, group_sums

SURE = 4.5  # standard errors
DULL = 0.4  # of the other cities' answer to the instruments
APART = 2  # times, between the city's weight and the others'


def dissenting_cities(sample: Sample) -> dict[str, tuple[float, float]]:
    """Give each city that contradicts the others, with its own price weight and theirs."""
    city, cities = sample.panel.markets["city"].factorize()
    if sample.slope is None or len(cities) < 2:
        return {}
    both = np.column_stack([sample.utility + sample.hidden_noise, sample.priced])
    moments = sample.shift[:, None] * np.column_stack([absorb(both, sample.effects), sample.shift])
    of_hotels = group_sums(moments, sample.hotel)
    home = city[np.unique(sample.hotel, return_index=True)[1]]
    own = group_sums(of_hotels, home)
    others = own.sum(axis=0) - own

    with np.errstate(divide="ignore", invalid="ignore"):  # where nothing moves, nothing is blamed
        weight, shared = own[:, 0] / own[:, 1], others[:, 0] / others[:, 1]
        answers = (own[:, :2] / own[:, 2:]) / (others[:, :2] / others[:, 2:])
        scores = np.nan_to_num(of_hotels[:, 0] - shared[home] * of_hotels[:, 1])
        variance = group_sums((scores - group_means(scores, home)) ** 2, home)
        shared_error = np.sqrt(variance.sum() - variance) / others[:, 1]
        error = np.sqrt(variance + (own[:, 1] * shared_error) ** 2)
        dissents = (np.abs(group_sums(scores, home)) > SURE * error) & (answers.min(axis=1) < DULL)
        dissents &= (weight > shared / APART) | (weight < shared * APART)
        dissents &= (others[:, 1] > 0) & (-shared > 2 * shared_error)
    hotels = np.bincount(home)
    dissents &= np.minimum(hotels, hotels.sum() - hotels) >= MIN_CLUSTERS
    return {cities[c]: (float(weight[c]), float(shared[c])) for c in np.flatnonzero(dissents)}
