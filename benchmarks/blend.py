"""What stayrank's utility adds to LambdaMART, by the recipe in docs/your-own-ranker.md.

python benchmarks/blend.py FOLDER [--logs NAME ...]

Every ranker learns from the first two thirds of a real log, and is judged on the rest by NDCG@38.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.lambdamart import LambdaMart
from benchmarks.searches_accuracy import ATTRIBUTES, ndcg, read_log
from benchmarks.searches_loop import stayrank_scores
from stayrank.config import Settings
from stayrank.evaluation.searches.folds import CUTS, Log, past_utilities


def with_column(rows: pd.DataFrame, utility: pd.Series) -> pd.DataFrame:
    return rows.assign(stayrank=utility - utility.groupby(rows["search_id"]).transform("mean"))


def compare(rows: pd.DataFrame) -> pd.DataFrame:
    """Give each ranker's NDCG, with its lead over LambdaMART and that lead's error by visitor."""
    log = Log.of(rows)
    is_later = log.moments >= CUTS[-1]
    scores = past_utilities(log, Settings())
    utility = rows[["search_id", "hotel_id"]].merge(scores, how="left", validate="1:1")["utility"]
    in_sample = utility.copy()
    in_sample[~is_later] = stayrank_scores(rows[~is_later])(rows[~is_later])
    inputs = {
        "LambdaMART": rows,
        "with evaluate --scores": with_column(rows, utility),
        "with score, in sample": with_column(rows, in_sample),
    }
    orders = {name: LambdaMart(own[~is_later]).score(own) for name, own in inputs.items()}
    later = pd.DataFrame(orders | {"stayrank alone": utility})[is_later]
    found = later.apply(lambda column: ndcg(rows[is_later], column)).dropna()
    who = rows["visitor_id"].fillna(rows["search_id"]).groupby(rows["search_id"]).first()
    lead = found.sub(found["LambdaMART"], axis="index")
    error = np.sqrt(np.square((lead - lead.mean()).groupby(who).sum()).sum()) / len(found)
    return pd.DataFrame({"NDCG": found.mean(), "lead": lead.mean(), "its error": error})


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--logs", nargs="*", choices=[*ATTRIBUTES], default=[*ATTRIBUTES])
    given = parser.parse_args()
    for name in given.logs:
        table = compare(read_log(given.folder, name))
        print(name, table.round(4).to_string(), sep="\n", end="\n\n", flush=True)
