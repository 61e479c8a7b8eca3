"""Time to rank a simulated 500-hotel city for one traveller, from a loaded model.

python benchmarks/ranking_speed.py [--hotels 500]
"""

import argparse
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from ranking_quality import project

from stayrank.demand.fit import fit_demand
from stayrank.demand.panel import build_panel
from stayrank.evaluation.backtest import history_to_evaluate
from stayrank.forecast.cities import best_weighting, split_cities
from stayrank.forecast.city_models import city_models
from stayrank.ranking.filters import Filters
from stayrank.ranking.personal import Market
from stayrank.simulate.world import DEMO, simulate
from stayrank.weeks import week_of


def report(title, work, repeats=100):
    times = []
    for _ in range(repeats):
        wall, cpu = time.perf_counter(), time.process_time()
        work()
        times.append((time.perf_counter() - wall, time.process_time() - cpu))
    (wall, cpu), (slow_wall, slow_cpu) = 1000 * np.quantile(times, [0.5, 0.99], axis=0)
    print(f"{title:38}{wall:7.2f}{slow_wall:7.2f}{cpu:9.2f}{slow_cpu:7.2f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hotels", type=int, default=500)
    world = simulate(replace(DEMO, cities=1, hotels=parser.parse_args().hotels, travellers=20))
    with tempfile.TemporaryDirectory() as folder:
        settings = project(world, Path(folder), "logit")
        known = history_to_evaluate(settings).known_before(world.scenario.as_of, 52)
    model = fit_demand(build_panel(known, settings.markets), settings.demand)
    week = week_of(known.as_of)
    cities = split_cities(known, settings.markets)
    city = city_models(cities[known.cities[0]], model, best_weighting(cities), [week])[week]
    market, filters = Market(city), Filters(max_price=180, min_stars=3, features=["beach"])
    ranking = market.ranking

    print(f"{len(ranking)} hotels; milliseconds, median and 99th percentile")
    print(f"{'':38}{'wall':>14}{'CPU':>16}")
    report("personal, with split and intervals", lambda: market.rank("business", 90_000))
    report("the same with three filters", lambda: market.rank("business", 90_000, filters))
    report("the weekly table", lambda: Market(city).ranking, 30)
    report("for scale: pandas sorting it by price", lambda: ranking.sort_values("price"))


if __name__ == "__main__":
    main()
