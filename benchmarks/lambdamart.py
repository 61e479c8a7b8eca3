"""LightGBM's LambdaMART on a search log, with the columns and the history that stayrank has."""

import numpy as np
import pandas as pd
from lightgbm import Dataset, train

from stayrank.searches.kinds import attributes_of

TRIP = ["nights", "lead_days", "adults", "children", "rooms"]
LABELS = ["purpose", "device", "country", "sorted_by"]
TREES = {
    "objective": "lambdarank",
    "learning_rate": 0.05,
    "num_leaves": 15,
    "min_data_in_leaf": 50,
    "num_threads": 1,
    "verbose": -1,
}
ROUNDS = 150
FOLDS = 5


def _before(rows: pd.DataFrame, values: pd.DataFrame, by: list[str]) -> pd.DataFrame:
    """Total values over the rows of the same group that were searched at earlier times."""
    keys = [*by, "searched_at"]
    sums = values.groupby([rows[name] for name in keys]).sum()
    return rows[keys].join(sums.groupby(by).cumsum() - sums, on=keys)[[*values]].fillna(0)


def history_columns(rows: pd.DataFrame) -> pd.DataFrame:
    """Give the visitor's earlier clicks and showings of a hotel, and its price against theirs."""
    if "visitor_id" not in rows or not rows["visitor_id"].count():
        return rows[[]]
    clicked = rows.get("clicked", pd.Series(0.0, rows.index)).astype(float).fillna(0)
    price = np.log(rows["price"].astype(float))
    values = pd.DataFrame({"clicks": clicked, "showings": 1.0, "prices": clicked * price})
    theirs = _before(rows, values, ["visitor_id"])
    gap = price - theirs["prices"] / theirs["clicks"].where(theirs["clicks"] > 0)
    own = _before(rows, values[["clicks", "showings"]], ["visitor_id", "hotel_id"])
    return own.assign(gap=gap, distance=gap.abs())


def _rates(log: pd.DataFrame, rows: pd.DataFrame) -> pd.DataFrame:
    """Give the rows' hotels' clicks and bookings in a log, over those usual in their positions."""
    outcomes = log[["clicked", "booked"]].astype(float)
    usual = outcomes.groupby(log["position"]).transform("mean")
    made, due = (each.groupby(log["hotel_id"]).sum() + 2 for each in (outcomes, usual))
    return rows[["hotel_id"]].join(made / due, on="hotel_id")[[*outcomes]].fillna(1)


class LambdaMart:
    """Trained on a log. Hotels' rates for training come from the other folds of visitors."""

    def __init__(self, log: pd.DataFrame, *, has_position_bias: bool = True) -> None:
        self.log = log = log.sort_values(["search_id", "position"], ignore_index=True)
        self.labels = {n: log[n].value_counts().index[:8] for n in LABELS if n in log}
        self.attributes = ["price", "usual_price", *attributes_of(log)]
        who = log.get("visitor_id", log["search_id"]).fillna(log["search_id"])
        fold = pd.factorize(who)[0] % FOLDS
        rates = pd.concat(_rates(log[fold != n], log[fold == n]) for n in range(FOLDS))
        searches = Dataset(
            self._columns(log, rates.sort_index()),
            label=np.where(log["booked"], 5, log["clicked"].astype(int)),
            group=log.groupby("search_id", sort=False).size().to_numpy(),
            position=log["position"].to_numpy(int) if has_position_bias else None,
        )
        self.trees = train(TREES, searches, ROUNDS)

    def _columns(self, rows: pd.DataFrame, rates: pd.DataFrame) -> np.ndarray:
        shown = rows.reindex(columns=self.attributes).astype(float)
        shown[["price", "usual_price"]] = np.log(shown[["price", "usual_price"]])
        shown["discount"] = shown["price"] - shown["usual_price"]
        of_price = shown[["price", "discount"]]
        within = of_price - of_price.groupby(rows["search_id"]).transform("mean")
        labels = [known.get_indexer(rows[name]) for name, known in self.labels.items()]
        trips = rows.reindex(columns=TRIP).astype(float)
        return np.column_stack([shown, within, trips, *labels, rates, history_columns(rows)])

    def score(self, rows: pd.DataFrame) -> np.ndarray:
        """Score searches, each from its visitor's earlier ones among the same rows."""
        return self.trees.predict(self._columns(rows, _rates(self.log, rows)), num_threads=1)
