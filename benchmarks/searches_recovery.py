"""How well the model of searches recovers the truth of travellers who do not choose as it assumes.

python benchmarks/searches_recovery.py [--seeds N] [--first SEED]

The truth is utility with the mean traveller's tastes, and the value that follows from it.
"""

import argparse
from dataclasses import replace

import numpy as np
import pandas as pd

from stayrank.config import Settings
from stayrank.model import ranking_table
from stayrank.model.rivals import median_of_others
from stayrank.searches.choices import Choices
from stayrank.searches.city_models import SearchedCities
from stayrank.searches.fit import fit_choices
from stayrank.simulate.loop import Loop, old_ranker
from stayrank.simulate.site import PRICE_WEIGHT, Site
from stayrank.simulate.travellers import OFFER_WEIGHTS

DAYS = 14
SITES = {
    "prices follow demand": Site(hotels=60),
    "they do not, and nothing is shuffled": Site(hotels=60, demand_pricing=0, shuffled_share=0),
}
TRUE_CANCELLATION = np.expm1(OFFER_WEIGHTS["free_cancellation"] / -PRICE_WEIGHT)


def cancellation_worth(choices: Choices) -> np.ndarray:
    """Give free cancellation's worth as a share of the price, with the ends of its interval."""
    gain = np.array([term.name == "free_cancellation" for term in choices.model.terms], float)
    return np.expm1(choices.model.worth(gain))


def surplus(order: pd.Index, utility: pd.Series) -> float:
    """Give the top ten's share of what the best ten gain over a random ten."""
    about = utility - utility.mean()
    return about[order[:10]].mean() / about.nlargest(10).mean()


def measure(loop: Loop, choices: Choices, day: int) -> dict[str, float]:
    """Compare the first city's ranking on a day with the truth."""
    hotels, as_of = loop.hotels.set_index("hotel_id"), choices.days["date"].max().date()
    ranking = ranking_table(SearchedCities(choices, as_of).model(hotels["city"].iloc[0]))
    ranking = ranking.set_index("hotel_id")
    utility = loop.quality(day) + OFFER_WEIGHTS["breakfast"] * hotels["breakfast_share"]
    utility += OFFER_WEIGHTS["free_cancellation"] * hotels["cancellation_share"]
    utility = utility[ranking.index] + PRICE_WEIGHT * np.log(ranking["price"])
    advantage = utility - median_of_others(utility.to_numpy())
    value = ranking["price"] * np.expm1(advantage / -PRICE_WEIGHT)
    rank = utility.rank(ascending=False)
    sales = choices.hotels.set_index("hotel_id")["bookings"][ranking.index]
    worth, low, high = cancellation_worth(choices)
    return {
        "surplus": surplus(ranking.index, utility),
        "best-sellers' surplus": surplus(sales.sort_values(ascending=False).index, utility),
        "value coverage": value.between(ranking["value_low"], ranking["value_high"]).mean(),
        "rank coverage": rank.between(ranking["rank_low"], ranking["rank_high"]).mean(),
        "free cancellation": worth,
        "its coverage": float(low <= TRUE_CANCELLATION <= high),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=6)
    parser.add_argument("--first", type=int, default=100)
    given = parser.parse_args()
    for name, site in SITES.items():
        runs = []
        for seed in range(given.first, given.first + given.seeds):
            loop = Loop(replace(site, seed=seed))
            log = loop.run(range(DAYS), old_ranker).searches
            runs.append(measure(loop, fit_choices(log, Settings()), DAYS))
        print(name, pd.DataFrame(runs).agg(["mean", "min", "max"]).T.round(3), sep="\n", flush=True)
