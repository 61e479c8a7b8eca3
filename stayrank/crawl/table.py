"""A user's table of reviews, and the ids that reviews from any source get."""

from dataclasses import replace

import numpy as np
import pandas as pd

from stayrank.config.reviews import ReviewTable
from stayrank.crawl.dating import month_span
from stayrank.crawl.page import FIRST_DAY, out_of_five
from stayrank.crawl.reviewers import NOBODY, travel_category
from stayrank.errors import InputError
from stayrank.schemas.reviews import REVIEWS
from stayrank.schemas.table import Column, Kind
from stayrank.sources import Reading, cells
from stayrank.sources.dated import Dated

SETTING = "sources.reviews"
_UNSAID = ("no positive", "no negative")  # what Booking.com's exports have for an empty box
_PERSONAL = ["reviewer", "reviewer_location"]
_UNRATED = f"rows have a rating of 0, taken as none. If it is one, set {SETTING}.worst_rating = 0"
HASHED_AT_ONCE = 50_000


def _column(name: str, kind: Kind, aliases: str) -> Column:
    return Column(name, kind, "", nullable=True, lenient=True, aliases=tuple(aliases.split()))


COLUMNS = (
    Column("hotel_id", "id", "", aliases=("listing_id", "property_id", "hotel")),
    _column("city", "label", "hotel_city"),
    replace(
        _column("date", "date", "review_date date_published published_date visit_date stay_date"),
        lenient=False,
    ),
    _column("text", "text", "review_text comments comment review review_body body content"),
    _column("liked", "text", "positive_review review_positive positive pros"),
    _column("disliked", "text", "negative_review review_negative negative cons"),
    _column("rating", "number", "review_rating reviewer_score score star stars"),
    _column("purpose", "text", "trip_type travel_type traveler_type traveller_type trip_purpose"),
    _column("reviewer", "text", "reviewer_name author author_name user_name"),
    _column("reviewer_location", "text", "user_location author_location reviewer_nationality"),
)


def _hashes(rows: pd.DataFrame) -> np.ndarray:
    """In slices, as hashing makes a Python string of every cell."""
    starts = range(0, max(len(rows), 1), HASHED_AT_ONCE)
    parts = (rows.iloc[start : start + HASHED_AT_ONCE] for start in starts)
    return np.concatenate([pd.util.hash_pandas_object(p, index=False).to_numpy() for p in parts])


def hash_wording(reviews: pd.DataFrame) -> np.ndarray:
    """Hash each review's hotel, date and text."""
    return _hashes(reviews[["hotel_id", "date", "text"]])


def review_ids(reviews: pd.DataFrame, wording: np.ndarray) -> np.ndarray:
    """Give each review an id. Those worded alike are numbered, whatever the order of the rows."""
    same = pd.DataFrame({"wording": wording})
    is_shared = same.duplicated(keep=False).to_numpy()
    details = _hashes(reviews[["city", "rating", "purpose", "disclosed"]][is_shared])
    numbers = same[is_shared].iloc[np.argsort(details)].groupby("wording").cumcount()
    return _hashes(same.assign(number=numbers.reindex(same.index, fill_value=0))).view(np.int64)


def _months_to_days(written: pd.Series) -> pd.Series:
    """A month counts as its last day."""
    spans = {text: month_span(text) for text in written.dropna().unique()}
    days = {text: span[1].isoformat() for text, span in spans.items() if span}
    return written.map(days).astype("str").fillna(written) if days else written


def _disclosed(reading: Reading) -> pd.Series:
    """Null where the table has no column about its reviewers."""
    rows = reading.rows
    if not (shown := [name for name in _PERSONAL if name in reading.layout.used]):
        return pd.Series(pd.NA, rows.index, "boolean")
    given = [~rows[name].str.lower().str.fullmatch(NOBODY, na=True) for name in shown]
    return pd.Series(np.logical_or.reduce(given), rows.index, "boolean")


def _whole_text(rows: pd.DataFrame) -> pd.Series:
    """The text, then what was liked and what was not, a line each as on a page."""
    whole = rows["text"]
    for part in (rows[name] for name in ("liked", "disliked") if rows[name].count()):
        part = cells.blank_missing(part).mask(part.str.lower().isin(_UNSAID))
        whole = (whole + "\n" + part).fillna(whole).fillna(part)
    return whole


def _check_columns(reading: Reading, source: ReviewTable) -> Reading:
    found = reading.layout.used.keys()
    has_text = bool(found & {"text", "liked", "disliked"})
    for name, is_there in (("date", "date" in found), ("text", has_text or "rating" in found)):
        if not is_there:
            remedy = f'Add it, or set {name} = "its header" under [{SETTING}.columns].'
            raise InputError(f"The reviews have no column for the {name}.", remedy, source.path)
    note = f'No text was found. If there is any, set text = "its header" under [{SETTING}.columns].'
    return reading if has_text else replace(reading, notes=[*reading.notes, note])


def _prepare(reading: Reading, source: ReviewTable) -> Reading:
    """Give each row its rating out of 5 and its purpose, and forget its reviewer.

    Until `_settle`, `review_id` is a hash of the wording, and `reviewer` one that rows of a city
    share only if they repeat a review.
    """
    reading, best, worst = _check_columns(reading, source), source.best_rating, source.worst_rating
    rows = reading.rows
    is_unrated = (rows["rating"] == 0) & (worst is None)
    rating = rows["rating"].mask(is_unrated)
    rows = rows.assign(
        text=_whole_text(rows),
        rating=out_of_five(rating, best, worst),
        purpose=cells.by_word(rows["purpose"], travel_category, "str"),
        disclosed=_disclosed(reading),
    )
    rows["review_id"] = hash_wording(rows).view(np.int64)
    rows["reviewer"] = _hashes(rows[["review_id", "rating", "reviewer"]]).view(np.int64)
    reading = replace(reading, rows=rows.drop(columns=["liked", "disliked", "reviewer_location"]))
    is_blank = rows[["date", "text", "rating"]].isna().all(axis="columns")
    reading = reading.drop(is_blank, "rows name a hotel but no review").count(is_unrated, _UNRATED)
    for bad, reason in (
        (rows["date"].isna(), "no date"),
        (rows["date"] < pd.Timestamp(FIRST_DAY), f"date before {FIRST_DAY.year}"),
        (rating < (worst or 0), f"rating below {SETTING}.worst_rating ({worst or 0:g})"),
        (rating > best, f"rating above {SETTING}.best_rating ({best:g})"),
    ):
        reading = reading.reject(bad, reason)
    return reading


def _settle(reading: Reading, source: ReviewTable) -> Reading:
    """Keep each review once, and give it its id."""
    reading = reading.drop(reading.rows.duplicated(["reviewer", "city"]), "rows repeat a review")
    ids = review_ids(reading.rows, reading.rows["review_id"].to_numpy().view(np.uint64))
    return reading.assign(review_id=ids)


REVIEWS_SOURCE = Dated(
    REVIEWS, COLUMNS, _prepare, _settle, rewrite={"date": _months_to_days}, under=("table",)
)
