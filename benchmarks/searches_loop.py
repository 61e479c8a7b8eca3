"""What a simulated site gains when it serves each ranker and refits it every night.

python -m benchmarks.searches_loop [--seeds N] [--first SEED] [--arms NAME ...]

Ten days pass under the site's old ranker, and then eight under each arm. On the third of those,
five leaders collapse, five buried hotels renovate and eight new ones open.
"""

import argparse
from collections.abc import Callable

import numpy as np
import pandas as pd

from stayrank.config import Settings
from stayrank.model.tastes import REACH
from stayrank.searches.city_models import SearchedCities
from stayrank.searches.fit import fit_choices
from stayrank.simulate.loop import Loop, Ranker, Served, Trainer, old_ranker
from stayrank.simulate.site import PRICE_WEIGHT, Site
from stayrank.simulate.travellers import stated_tastes

BEFORE, CHANGE_DAY, DAYS = 10, 12, 18
OLD, TRUE, TAILORED = "old ranker", "true quality", "true quality and stated tastes"


def with_history(score: Callable[[pd.DataFrame], np.ndarray]) -> Ranker:
    """Make a ranker of a function that finds visitors' earlier searches among the rows given."""
    return lambda offers, earlier: score(pd.concat([offers, earlier], ignore_index=True))[
        : len(offers)
    ]


def stayrank_scores(log: pd.DataFrame) -> Callable[[pd.DataFrame], np.ndarray]:
    """Fit a log, and give the way from further searches to their utilities."""
    cities = SearchedCities(fit_choices(log, Settings()), log["searched_at"].max().date())
    return lambda rows: cities.score(rows)["utility"].to_numpy()


def lambdamart(log: pd.DataFrame) -> Ranker:
    from benchmarks.lambdamart import LambdaMart

    return with_history(LambdaMart(log).score)


def exploring(log: pd.DataFrame) -> Ranker:
    """Train stayrank, and order offers by the upper ends of their hotels' intervals."""
    choices = fit_choices(log, Settings())
    cities = SearchedCities(choices, log["searched_at"].max().date())
    errors = choices.hotels.set_index("hotel_id")["quality_error"]

    def score(rows: pd.DataFrame) -> np.ndarray:
        error = rows["hotel_id"].map(errors).fillna(choices.model.appeal_spread)
        return (cities.score(rows)["utility"] + REACH * error).to_numpy()

    return with_history(score)


def tailored(loop: Loop) -> Ranker:
    """Make the ranker that knows true quality, and the tastes that follow from a search's trip."""
    ids = pd.Index(loop.hotels["hotel_id"])

    def score(offers: pd.DataFrame, earlier: pd.DataFrame) -> np.ndarray:
        thrift, taste = stated_tastes(loop.site, loop.hotels, offers)
        own = taste[np.arange(len(offers)), ids.get_indexer(offers["hotel_id"])]
        dearness = PRICE_WEIGHT * (thrift[:, 0] - 1) * np.log(offers["price"].to_numpy())
        return loop.true_ranker(offers, earlier) + own + dearness

    return score


TRAINERS: dict[str, Trainer] = {
    "LambdaMART": lambdamart,
    "stayrank": lambda log: with_history(stayrank_scores(log)),
    "exploring": exploring,
}


def top_ten_shares(loop: Loop, served: Served) -> pd.Series:
    """Give the share of the last day's top tens that a hotel of each kind of change is in."""
    rows = served.searches
    rows = rows[rows["searched_at"].dt.date == rows["searched_at"].max().date()]
    rows = rows[~rows["random_order"] & rows["sorted_by"].isna()]
    times = loop.hotels["hotel_id"].map(rows["hotel_id"][rows["position"] <= 10].value_counts())
    shares = times.fillna(0).groupby(loop.hotels["change"]).mean() / rows["search_id"].nunique()
    return shares.drop("")


def measure(site: Site, trainers: dict[str, Trainer]) -> pd.DataFrame:
    """Give each arm's gains over the old ranker, and its shares of top tens."""
    loop = Loop(site)
    past = loop.run(range(BEFORE), old_ranker).searches
    arms = {OLD: old_ranker, **trainers, TRUE: lambda log: loop.true_ranker}
    arms[TAILORED] = lambda log: tailored(loop)
    served = {name: loop.run(range(BEFORE, DAYS), train, past) for name, train in arms.items()}
    gains = {name: arm.totals() / served[OLD].totals() - 1 for name, arm in served.items()}
    shares = {name: top_ten_shares(loop, arm) for name, arm in served.items()}
    return pd.concat([pd.DataFrame(gains), pd.DataFrame(shares)]).T


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=6)
    parser.add_argument("--first", type=int, default=100)
    parser.add_argument("--arms", nargs="*", choices=[*TRAINERS], default=[*TRAINERS][:2])
    given = parser.parse_args()
    runs = []
    for seed in range(given.first, given.first + given.seeds):
        site = Site(seed=seed, change_day=CHANGE_DAY)
        runs.append(measure(site, {name: TRAINERS[name] for name in given.arms}))
        print(f"Seed {seed}", runs[-1].round(3).to_string(), sep="\n", flush=True)
    by_arm = pd.concat(runs).groupby(level=0, sort=False)
    for title, table in (("Means", by_arm.mean()), ("Standard errors", by_arm.sem())):
        print(title, table.round(3).to_string(), sep="\n")
