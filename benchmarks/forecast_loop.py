"""Whether `evaluate`'s forecast holds the gain that a simulated site then has.

python benchmarks/forecast_loop.py [--seeds N] [--first SEED] [--refit-days N]

Ten days pass under the site's old ranker, with about 540 searches shuffled, and are evaluated. The
same travellers then meet eight more days of the old ranker, and eight of stayrank.
"""

import argparse

import pandas as pd

from benchmarks.searches_loop import stayrank_scores, with_history
from stayrank.config import Settings
from stayrank.evaluation.searches.evidence import evaluate_searches
from stayrank.evaluation.searches.folds import Log, hold_out
from stayrank.schemas.evaluation import ORDER_SCORES
from stayrank.simulate.loop import Loop, Served, old_ranker
from stayrank.simulate.site import Site

BEFORE, DAYS = 10, 18
SHUFFLED_SHARE = 0.08


def launch(loop: Loop, past: pd.DataFrame, refit_days: int) -> Served:
    served: list[Served] = []
    for day in range(BEFORE, DAYS):
        if (day - BEFORE) % refit_days == 0:
            log = pd.concat([past, *(one.searches for one in served)], ignore_index=True)
            ranker = with_history(stayrank_scores(log))
        served.append(loop.serve(day, ranker))
    return Served.joined(served)


def trial(seed: int, refit_days: int) -> pd.DataFrame:
    """Give each measure's forecast, its interval, and the gain that followed."""
    loop, settings = Loop(Site(seed=seed, shuffled_share=SHUFFLED_SHARE)), Settings()
    past = loop.run(range(BEFORE), old_ranker).searches
    found = evaluate_searches(hold_out(Log.of(past), settings), settings)
    ours = found[ORDER_SCORES].set_index("method").loc["stayrank"]
    old = loop.run(range(BEFORE, DAYS), old_ranker, past).totals()
    gains = launch(loop, past, refit_days).totals() / old - 1
    ends = {"forecast": "_gain", "low": "_gain_low", "high": "_gain_high"}
    columns = {name: ours[gains.index + end].to_numpy(float) for name, end in ends.items()}
    return gains.to_frame("then").assign(**columns)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=14)
    parser.add_argument("--first", type=int, default=100)
    parser.add_argument("--refit-days", type=int, default=1)
    given = parser.parse_args()
    trials = []
    for seed in range(given.first, given.first + given.seeds):
        trials.append(trial(seed, given.refit_days))
        print(f"Seed {seed}", trials[-1].round(3), sep="\n", flush=True)
    rows = pd.concat(trials)
    rows["covered"] = rows["then"].between(rows["low"], rows["high"])
    rows["width"] = rows["high"] - rows["low"]
    print("Means", rows.groupby(level=0, sort=False).mean().round(3), sep="\n")
