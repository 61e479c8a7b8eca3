"""NDCG@38 on Expedia's contest log, cross-validated by search, beside LightGBM's LambdaMART.

python benchmarks/searches_accuracy.py EXPEDIA.csv.gz
"""

import sys
from itertools import product

import numpy as np
import pandas as pd

from stayrank.config import Settings
from stayrank.config.sources import SearchesSource
from stayrank.searches.city_models import SearchedCities
from stayrank.searches.fit import fit_choices
from stayrank.sources.searches import SEARCHES_SOURCE

FOLDS, REPEATS = 5, 3
ATTRIBUTES = ["prop_brand_bool", "prop_location_score1", "prop_location_score2", "promotion_flag"]
COLUMNS = {
    "search_id": "srch_id",
    "searched_at": "date_time",
    "city": "srch_destination_id",
    "hotel_id": "prop_id",
    "price": "price_usd",
    "clicked": "click_bool",
    "booked": "booking_bool",
    "random_order": "random_bool",
    "stars": "prop_starrating",
    "review_rating": "prop_review_score",
    "nights": "srch_length_of_stay",
    "lead_days": "srch_booking_window",
    "adults": "srch_adults_count",
    "children": "srch_children_count",
    "rooms": "srch_room_count",
}
TREES = {
    "100 trees of 31 leaves": {},
    "300 of 15": {"n_estimators": 300, "learning_rate": 0.03, "num_leaves": 15},
    "400 of 7": {"n_estimators": 400, "learning_rate": 0.03, "num_leaves": 7},
}
HOTEL = ["price", "usual_price", "stars", "review_rating", *ATTRIBUTES]
TRIP = ["nights", "lead_days", "adults", "children", "rooms"]


def ndcg(rows: pd.DataFrame, scores: pd.Series) -> pd.Series:
    """Each search's NDCG@38, with gain 31 for a booking and 1 for a click. Ties fall at random."""
    gain, search = (
        rows["clicked"].astype(float) + 30 * rows["booked"].astype(float),
        rows["search_id"],
    )

    def dcg(by: pd.Series) -> pd.Series:
        rank = by.sample(frac=1, random_state=0).groupby(search).rank("first", ascending=False)
        return (gain / np.log2(1 + rank) * (rank <= 38)).groupby(search).sum()

    return dcg(scores) / dcg(gain)


def with_derived(rows: pd.DataFrame) -> pd.DataFrame:
    """The same columns, the discount, and each of those against its search's mean."""
    hotel = rows[HOTEL].astype(float)
    hotel[["price", "usual_price"]] = np.log(hotel[["price", "usual_price"]])
    hotel["discount"] = hotel["price"] - hotel["usual_price"]
    within = hotel - hotel.groupby(rows["search_id"]).transform("mean")
    return pd.concat([hotel, within.add_suffix("_within"), rows[TRIP].astype(float)], axis=1)


def cross_validate(rows: pd.DataFrame, seed: int) -> pd.DataFrame:
    """Each search's NDCG under each method, for one division into folds."""
    from lightgbm import LGBMRanker

    number = rows["search_id"].astype(int)
    fold = np.random.default_rng(seed).integers(FOLDS, size=number.max() + 1)[number]
    columns = {
        "same columns": rows[[*HOTEL, *TRIP]].astype(float),
        "derived too": with_derived(rows),
    }
    grade, scores = np.where(rows["booked"], 5, rows["clicked"].astype(int)), rows[[]].copy()
    for held in (fold == n for n in range(FOLDS)):
        unseen = rows[held].drop(columns=["position", "clicked", "booked"])
        as_of = rows["searched_at"].max().date()
        cities = SearchedCities(fit_choices(rows[~held], Settings()), as_of)
        scores.loc[held, "stayrank"] = cities.score(unseen)["utility"].to_numpy()
        sizes = rows[~held].groupby("search_id", sort=False).size()
        for (given, x), (size, options) in product(columns.items(), TREES.items()):
            trees = LGBMRanker(min_child_samples=50, verbose=-1, n_jobs=1, **options)
            trees.fit(x[~held], grade[~held], group=sizes)
            scores.loc[held, f"LambdaMART, {given}, {size}"] = trees.predict(x[held])
    scores = scores.assign(**{"cheapest first": -rows["price"], "as shown": -rows["position"]})
    return pd.DataFrame({name: ndcg(rows, scores[name]) for name in scores}).dropna()


def main(path: str) -> None:
    source = SearchesSource(path=path, columns=COLUMNS, attributes=ATTRIBUTES)
    rows = SEARCHES_SOURCE.read(source).rows
    rows = rows.sort_values(["search_id", "hotel_id"], ignore_index=True)
    found = sum(cross_validate(rows, seed) for seed in range(REPEATS)) / REPEATS
    is_random = rows.groupby("search_id")["random_order"].first().astype(bool)[found.index]
    lead = found.rsub(found["stayrank"], axis="index")
    summary = {
        "all": found.mean(),
        "our lead": lead.mean(),
        "its error": lead.sem(),
        "random order": found[is_random].mean(),
        "odd ids": found[found.index.astype(int) % 2 == 1].mean(),
    }
    print(pd.DataFrame(summary).round(4).to_string())


if __name__ == "__main__":
    main(sys.argv[1])
