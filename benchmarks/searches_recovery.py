"""How well the choice model recovers a simulated site's truth.

python benchmarks/searches_recovery.py [--seeds N] [--first SEED]
"""

import argparse
from dataclasses import replace

import numpy as np
import pandas as pd

from stayrank.config import Settings
from stayrank.model import ranking_table
from stayrank.searches.city_models import SearchedCities
from stayrank.searches.fit import fit_choices
from stayrank.simulate.searches import SearchLog, Traffic, simulate_searches

WORLDS = {
    "5% random order": Traffic(),
    "no random order": Traffic(random_share=0),
    "5% random; 15% scan, 15% have a budget": Traffic(scanning_share=0.15, budget_share=0.15),
}


def surplus(order: pd.Index, utility: pd.Series) -> float:
    """The top ten's share of what the best ten gain over a random ten."""
    return (utility[order[:10]].mean() - utility.mean()) / (
        utility.nlargest(10).mean() - utility.mean()
    )


def measure(log: SearchLog) -> dict[str, float]:
    """Fit without the cost shifter, and compare each city's ranking with the truth."""
    searches = log.searches.drop(columns="cost")
    choices = fit_choices(searches, Settings())
    as_of = searches["searched_at"].max().date()
    sales, found = searches.groupby("hotel_id")["booked"].sum(), []
    cities = SearchedCities(choices, as_of)
    for city in cities.searches:
        ranking = ranking_table(cities.model(city)).set_index("hotel_id")
        truth = log.truth(ranking["price"])
        best_sellers = sales[ranking.index].sort_values(ascending=False).index
        found.append(
            {
                "surplus": surplus(ranking.index, truth["utility"]),
                "best-sellers' surplus": surplus(best_sellers, truth["utility"]),
                "value coverage": truth["value"]
                .between(ranking["value_low"], ranking["value_high"])
                .mean(),
            }
        )
    tenth = np.array([10])
    return pd.DataFrame(found).mean().to_dict() | {
        "price weight / truth": choices.model.price_coefficient / log.traffic.price_weight,
        "tenth place / truth": choices.attention(tenth)[0] / log.traffic.attention(tenth)[0],
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=12)
    parser.add_argument("--first", type=int, default=100)
    given = parser.parse_args()
    for name, traffic in WORLDS.items():
        seeds = range(given.first, given.first + given.seeds)
        runs = pd.DataFrame(measure(simulate_searches(replace(traffic, seed=s))) for s in seeds)
        print(name, runs.agg(["mean", "min", "max"]).T.round(3), sep="\n", end="\n\n", flush=True)
