"""How often `evaluate`'s 90% intervals for an order's results per search hold the truth.

    python benchmarks/search_evidence.py [--seeds 50] [--searches 12000] [--random-share 0.05]

Each seed simulates a log and evaluates it as the command does, with five fits of the choice model.
"""

import argparse

import numpy as np
import pandas as pd

from stayrank.config import Settings
from stayrank.evaluation.searches.held_out import held_out_scores
from stayrank.evaluation.searches.outcomes import outcomes
from stayrank.evaluation.searches.slates import Slates
from stayrank.simulate.searches import Traffic, simulate_searches

ORDERS = ("stayrank", "cheapest", "class", "most booked")


def trial(traffic: Traffic) -> list[dict[str, object]]:
    log = simulate_searches(traffic)
    slates = Slates(log.searches.drop(columns="cost"))
    scores, attention = held_out_scores(slates, Settings())
    found, obstacle = outcomes(slates, scores, attention)
    assert obstacle is None, obstacle
    ties = 1e-9 * np.random.default_rng(traffic.seed).random(len(scores))
    return [
        {
            "measure": name,
            "order": order,
            "covered": found.loc[order, f"{name}_low"] < truth < found.loc[order, f"{name}_high"],
            "error": found.loc[order, name] / truth - 1,
            "reach": found.loc[order, f"{name}_high"] / found.loc[order, name] - 1,
        }
        for order in ORDERS
        for name, truth in log.expected(scores[order] + ties).items()
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=50)
    parser.add_argument("--first-seed", type=int, default=100)
    parser.add_argument("--searches", type=int, default=12_000)
    parser.add_argument("--random-share", type=float, default=0.05)
    parser.add_argument("--others", type=float, default=0, help="Share who scan or keep a budget.")
    given = parser.parse_args()
    size = {"searches": given.searches, "random_share": given.random_share, "shown": 15}
    others = dict.fromkeys(["scanning_share", "budget_share"], given.others / 2)
    seeds = range(given.first_seed, given.first_seed + given.seeds)
    trials = (trial(Traffic(seed, **size, **others)) for seed in seeds)
    rows = pd.DataFrame(row for found in trials for row in found)
    for keys in (["measure", "order"], ["measure"]):
        print(rows.groupby(keys)[["covered", "error", "reach"]].mean().round(3))


if __name__ == "__main__":
    main()
