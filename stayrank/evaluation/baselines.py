"""The orders that travel sites commonly use, for the ranking to be compared with."""

import pandas as pd

from stayrank.markets import History
from stayrank.model import CityModel

OURS = "stayrank"
HALF_LIFE_DAYS = 7
RATINGS = ("rating", "review_rating", "review_scores_rating")
_BY_CHARACTERISTIC = {
    "class": ("stars",),
    "rating": RATINGS,
    "review count": ("review_count", "reviews", "number_of_reviews", "log_review_count"),
    "amenities": ("amenities",),
}


def _popularity(bookings: pd.DataFrame, day: str, now: pd.Timestamp) -> tuple[pd.Series, pd.Series]:
    """Bookings by hotel whose `day` has passed: counted plainly, and by how recent it is."""
    past = bookings[bookings[day] < now]
    recency = 2 ** (-(now - past[day]).dt.days / HALF_LIFE_DAYS)
    return past["hotel_id"].value_counts(), recency.groupby(past["hotel_id"]).sum()


def numbers_of(model: CityModel, ranking: pd.DataFrame) -> pd.DataFrame:
    """Give the numeric characteristics of a ranking's hotels, on its index."""
    facts = pd.DataFrame(model.hotels.characteristics, range(len(model.hotels)))
    rows = model.ids.rows(ranking["hotel_id"].tolist())
    return facts.select_dtypes("number").take(rows).set_axis(ranking.index)


def baseline_scores(model: CityModel, ranking: pd.DataFrame, known: History) -> pd.DataFrame:
    """Each method's score for the hotels of one market's ranking. Higher ranks first.

    A baseline is left out where no hotel has what it sorts by; a hotel that lacks it goes last.

    Args:
        known: The city's history before the ranking's as-of date.
    """
    now, ids = pd.Timestamp(known.as_of), ranking["hotel_id"]
    scores = {OURS: -ranking["rank"]}
    for name, day in (("most booked", "booked_on"), ("most stayed in", "check_in")):
        plain, recent = _popularity(known.bookings, day, now)
        scores[name] = plain.reindex(ids, fill_value=0).set_axis(ids.index)
        scores[f"{name} lately"] = recent.reindex(ids, fill_value=0).set_axis(ids.index)
    scores |= {"cheapest": -ranking["price"], "dearest": ranking["price"]}
    facts = numbers_of(model, ranking)
    for name, columns in _BY_CHARACTERISTIC.items():
        for column in [column for column in columns if column in facts][:1]:
            scores[name] = facts[column].fillna(-float("inf"))
    return pd.DataFrame(scores).astype("float64").set_axis(pd.Index(ids))
