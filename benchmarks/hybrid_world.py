"""Travellers of the exact hybrid model, who each take the best hotel with no shock of its own.

The choices are made one by one with a hard maximum. Nothing here is shared with the solver.
"""

from dataclasses import dataclass
from datetime import date, timedelta

import numpy as np
import pandas as pd

from stayrank.weeks import week_of

CATEGORIES = ("family", "business", "romance", "tourist", "kids", "seniors", "pets", "disability")
TRAITS = ("comfort", "quiet")


@dataclass(frozen=True)
class HybridScenario:
    """Sizes and true preferences.

    Attributes:
        hotels: In each of a city's eight categories.
        travellers: In each market, including those who book nothing.
        price_coefficient: Mean over travellers, per unit of log price.
        price_spread: Standard deviation of the logarithm of price sensitivity.
        spread: Standard deviation of the weight on each of the two traits.
    """

    seed: int = 0
    cities: int = 8
    hotels: int = 3
    weeks: int = 12
    travellers: int = 10_000
    price_coefficient: float = -2.4
    price_spread: float = 0.4
    spread: float = 0.8


def simulate_hybrid(scenario: HybridScenario) -> pd.DataFrame:
    """A row for each hotel-week: its traits, `cost`, `price`, and the `bookings` that it won."""
    rng = np.random.default_rng(scenario.seed)
    each, people = len(CATEGORIES) * scenario.hotels, scenario.travellers
    traits = rng.normal(size=(scenario.cities, each, len(TRAITS)))
    traits -= np.median(traits, axis=(0, 1))
    markets = []
    for city, own in enumerate(traits):
        stars, lasting = rng.integers(2, 6, each), rng.normal(0, 0.1, each)
        usual = 120 * np.exp(0.35 * (stars - 3.5) + 0.08 * own.sum(axis=1) + 0.3 * lasting)
        worth = 0.84 * (stars - 3.5) + 0.2 * own.sum(axis=1) + lasting - 3.7
        for week in range(scenario.weeks):
            cost, passing = rng.normal(size=each), rng.normal(0, 0.08, each)
            price = usual * np.exp(0.1 * cost + 0.3 * passing)
            quality = worth + passing + rng.normal(0, 0.1)

            sensitivity = rng.lognormal(
                -(scenario.price_spread**2) / 2, scenario.price_spread, people
            )
            utility = quality + np.outer(
                sensitivity, scenario.price_coefficient * np.log(price / 120)
            )
            utility += rng.normal(0, scenario.spread, (people, len(TRAITS))) @ own.T
            utility += rng.gumbel(size=(people, len(CATEGORIES))).repeat(scenario.hotels, axis=1)
            books = utility.max(axis=1) > rng.gumbel(size=people)
            markets.append(
                pd.DataFrame(own, columns=list(TRAITS)).assign(
                    city=f"City {city + 1}",
                    week=week_of(date(2025, 1, 6) + timedelta(weeks=week)),
                    hotel_id=[f"{city * each + n + 1:05d}" for n in range(each)],
                    travel_category=np.repeat(CATEGORIES, scenario.hotels),
                    stars=stars.astype(float),
                    cost=cost,
                    price=price,
                    bookings=np.bincount(utility.argmax(axis=1)[books], minlength=each),
                    market_size=people,
                )
            )
    return pd.concat(markets).sort_values(["city", "week", "hotel_id"], ignore_index=True)
