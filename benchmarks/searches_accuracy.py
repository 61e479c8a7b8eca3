"""NDCG on real search logs, beside LightGBM's LambdaMART with the same columns and history.

python -m benchmarks.searches_accuracy FOLDER [--logs NAME ...] [--half 0|1]

Visitors, or searches where a log names none, are dealt into three folds, and each fold is scored by
models of the other two. The model's form was chosen on half 0 of them; half 1 is reported.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.expedia import EXPEDIA_COLUMNS
from benchmarks.lambdamart import LambdaMart
from benchmarks.searches_loop import stayrank_scores
from stayrank.config.sources import SearchesSource
from stayrank.sources.searches import SEARCHES_SOURCE

FOLDS = 3
ATTRIBUTES = {
    "expedia": [
        "prop_brand_bool",
        "prop_location_score1",
        "prop_location_score2",
        "promotion_flag",
    ],
    "expedia-two-cities": ["brand", "location_score", "is_promoted"],
    "trivago": [],
    "trivago-rio": [
        "rating_band",
        "amenities",
        "is_hotel",
        "is_hostel",
        "is_apartment",
        "beach",
        "pool",
    ],
}


def read_log(folder: Path, name: str) -> pd.DataFrame:
    """Read one of the logs, in an order that says nothing of positions."""
    source = SearchesSource(
        path=str(folder / f"{name}.csv.gz"),
        columns=EXPEDIA_COLUMNS if name == "expedia" else {},
        attributes=ATTRIBUTES[name],
    )
    rows = SEARCHES_SOURCE.read(source).rows
    return rows.sort_values(["searched_at", "search_id", "hotel_id"], ignore_index=True)


def ndcg(rows: pd.DataFrame, scores: pd.Series) -> pd.Series:
    """Give each search's NDCG@38, with gain 31 for a booking and 1 for a click.

    Ties fall at random.
    """
    gain = rows["clicked"].astype(float) + 30 * rows["booked"].astype(float)
    search = rows["search_id"]

    def dcg(by: pd.Series) -> pd.Series:
        rank = by.sample(frac=1, random_state=0).groupby(search).rank("first", ascending=False)
        return (gain / np.log2(1 + rank) * (rank <= 38)).groupby(search).sum()

    return dcg(scores) / dcg(gain)


def held_out_scores(
    rows: pd.DataFrame, fold: np.ndarray, *, has_peers: bool = True
) -> pd.DataFrame:
    """Score every row by each method, from a model that saw none of its fold."""
    scores = rows[[]].assign(**{"cheapest first": -rows["price"]})
    for held in (fold == number for number in range(FOLDS)):
        unseen, ours = rows[held].drop(columns=["position", "booked"]), stayrank_scores(rows[~held])
        scores.loc[held, "stayrank"] = ours(unseen)
        scores.loc[held, "stayrank, no history"] = ours(unseen.drop(columns="visitor_id"))
        if has_peers:
            biased = LambdaMart(rows[~held], has_position_bias=False)
            scores.loc[held, "LambdaMART"] = LambdaMart(rows[~held]).score(unseen)
            scores.loc[held, "LambdaMART, no position bias"] = biased.score(unseen)
    return scores


def compare(rows: pd.DataFrame, half: int, *, has_peers: bool = True) -> pd.DataFrame:
    """Give each method's NDCG on one half, with stayrank's lead and its error by visitor."""
    who = pd.Series(pd.factorize(rows["visitor_id"].fillna(rows["search_id"]))[0])
    lots = np.random.default_rng(0).integers(2 * FOLDS, size=who.max() + 1)[who]
    scores = held_out_scores(rows, lots % FOLDS, has_peers=has_peers)
    is_scored = lots // FOLDS == half
    found = scores[is_scored].apply(lambda column: ndcg(rows[is_scored], column)).dropna()
    is_later = rows["searched_at"] > rows["searched_at"].groupby(who).transform("min")
    searches = pd.DataFrame({"who": who, "is_later": is_later}).groupby(rows["search_id"]).first()
    lead = found.rsub(found["stayrank"], axis="index")
    by_visitor = (lead - lead.mean()).groupby(searches["who"]).sum()
    summary = {
        "NDCG": found.mean(),
        "our lead": lead.mean(),
        "its error": np.sqrt(np.square(by_visitor).sum()) / len(found),
        "later searches": found[searches["is_later"][found.index]].mean(),
    }
    return pd.DataFrame(summary)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--logs", nargs="*", choices=[*ATTRIBUTES], default=[*ATTRIBUTES])
    parser.add_argument("--half", type=int, default=1)
    parser.add_argument("--no-peers", action="store_true")
    given = parser.parse_args()
    for name in given.logs:
        table = compare(read_log(given.folder, name), given.half, has_peers=not given.no_peers)
        print(name, table.round(4).to_string(), sep="\n", end="\n\n", flush=True)
