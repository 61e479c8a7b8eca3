"""How often `evaluate --without` finds a simulated group that matters, and one that is noise.

python benchmarks/contributions.py [--seeds N] [--first SEED]

The group that matters is location. The noise is three columns drawn at random for each hotel.
"""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from stayrank.config import Settings, load_settings
from stayrank.evaluation.backtest import Backtest, history_to_evaluate, scorable_weeks
from stayrank.evaluation.contributions import on_bookings, on_searches
from stayrank.evaluation.omissions import Omission
from stayrank.evaluation.searches.folds import Log, hold_out
from stayrank.simulate.loop import Loop, old_ranker
from stayrank.simulate.site import Site
from stayrank.simulate.world import Scenario, simulate

NOISE = ["first", "second", "third"]
OMISSIONS = [
    Omission("location", frozenset(["beach", "downtown", "distance_km"]), ()),
    Omission("noise", frozenset(NOISE), ()),
]


def noise_of(hotels: pd.DataFrame, seed: int) -> pd.DataFrame:
    draws = np.random.default_rng([seed, 99]).normal(size=(len(hotels), len(NOISE)))
    return pd.DataFrame(draws, hotels["hotel_id"], NOISE)


def from_searches(seed: int) -> pd.DataFrame:
    loop, settings = Loop(Site(seed=seed, hotels=40, shown=12, travellers=500)), Settings()
    searches = loop.run(range(4), old_ranker).searches
    log = Log.of(searches.join(noise_of(loop.hotels, seed), on="hotel_id"))
    return on_searches(log, hold_out(log, settings), settings, OMISSIONS)


def from_bookings(seed: int, travellers: float) -> pd.DataFrame:
    world = simulate(Scenario(seed=seed, cities=1, hotels=200, weeks=6, travellers=travellers))
    with TemporaryDirectory() as folder:
        named = f'"hotels.csv"\nattributes = {["beach", "downtown", *NOISE]}'
        config = Path(folder, "stayrank.toml")
        config.write_text(world.write(Path(folder)).replace('"hotels.csv"', named))
        hotels = world.hotels.drop(columns=["rating", "category"])
        hotels.join(noise_of(hotels, seed), on="hotel_id").to_csv(
            Path(folder, "hotels.csv"), index=False
        )
        settings = load_settings(config)
        history = history_to_evaluate(settings)
    return on_bookings(Backtest(history, settings, scorable_weeks(history)), OMISSIONS)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--first", type=int, default=100)
    given, trials = parser.parse_args(), []
    for seed in range(given.first, given.first + given.seeds):
        few = from_bookings(seed, travellers=1.5).assign(evidence="few bookings")
        trials += [few, from_bookings(seed, travellers=15), from_searches(seed)]
        print(seed, pd.concat(trials[-3:])["verdict"].tolist(), flush=True)
    print(pd.concat(trials).groupby(["evidence", "without"])["verdict"].value_counts())
