"""A user's table of reviews, and the ids that reviews from any source get."""

from dataclasses import replace

import numpy as np
import pandas as pd

from stayrank.config.reviews import ReviewTable
from stayrank.crawl.dating import month_span
from stayrank.crawl.page import FIRST_DAY, out_of_five
from stayrank.crawl.reviewers import NOBODY, travel_category
from stayrank.errors import InputError
from stayrank.schemas.table import Column, Kind
from stayrank.sources import Reading, cells, dates, read_table
from stayrank.sources.numbers import Ambiguous

SETTING = "sources.reviews"
_UNSAID = ("no positive", "no negative")  # what Booking.com's exports have for an empty box
HASHED_AT_ONCE = 50_000


def _column(name: str, kind: Kind, aliases: str) -> Column:
    return Column(name, kind, "", nullable=True, lenient=True, aliases=tuple(aliases.split()))


COLUMNS = (
    Column("hotel_id", "id", "", aliases=("listing_id", "property_id", "hotel")),
    _column("city", "label", "hotel_city"),
    _column("date", "text", "review_date date_published published_date visit_date stay_date"),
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


def _dates(written: pd.Series, reading: Reading, source: ReviewTable) -> pd.Series:
    """A month counts as its last day."""
    distinct = written.dropna().drop_duplicates()
    spans = distinct.map(month_span).dropna()
    days = distinct.drop(spans.index)
    order = source.date_order or cells.sole(dates.date_orders([days]), None)
    try:
        parsed = dict(zip(days, dates.parse_dates(days, order), strict=True))
    except Ambiguous as error:
        index, cell, choice = error.args
        where = "row {row} of {file}".format(**reading.origins.loc[index])
        raise InputError(
            "date can be read two ways.", f"Set {choice} under [{SETTING}].", where, cell
        ) from None
    parsed |= {distinct[index]: pd.Timestamp(span[1]) for index, span in spans.items()}
    return written.map(pd.Series(parsed, dtype="datetime64[us]")).astype("datetime64[us]")


def _disclosed(rows: pd.DataFrame) -> pd.Series:
    """Null where the table says nothing of any reviewer."""
    shown = [rows[name] for name in ("reviewer", "reviewer_location") if rows[name].count()]
    if not shown:
        return pd.Series(pd.NA, rows.index, "boolean")
    given = [~column.str.lower().str.fullmatch(NOBODY, na=True) for column in shown]
    return pd.Series(np.logical_or.reduce(given), rows.index, "boolean")


def _whole_text(rows: pd.DataFrame) -> pd.Series:
    """The text, then what was liked and what was not, a line each as on a page."""
    whole = rows["text"]
    for part in (rows[name] for name in ("liked", "disliked") if rows[name].count()):
        part = cells.blank_missing(part).mask(part.str.lower().isin(_UNSAID))
        whole = (whole + "\n" + part).fillna(whole).fillna(part)
    return whole


def prepare_reviews(reading: Reading, source: ReviewTable) -> Reading:
    """Give each row its day, its rating out of 5 and its purpose, and forget its reviewer.

    `likeness` is a hash that rows share only if they repeat one review.
    """
    rows = reading.rows.assign(text=_whole_text(reading.rows))
    written, notes = cells.blank_missing(rows["date"]), list(reading.notes)
    best, worst = source.best_rating, source.worst_rating
    is_unrated = (rows["rating"] == 0) & (worst is None)
    is_blank = written.isna() & rows["text"].isna() & (rows["rating"].isna() | is_unrated)
    for some, what in (
        (
            is_unrated,
            f"have a rating of 0, taken as none. If it is one, set {SETTING}.worst_rating = 0",
        ),
        (is_blank, "name a hotel but no review"),
    ):
        notes += [f"{some.sum():,} rows {what}."] if some.any() else []
    labels, rating = rows["purpose"].dropna().unique(), rows["rating"].mask(is_unrated)
    rows = rows.assign(
        date=_dates(written, reading, source),
        rating=out_of_five(rating, best, worst),
        purpose=rows["purpose"].map({v: travel_category(v) for v in labels}).astype("str"),
        disclosed=_disclosed(rows),
    )
    rows["wording"] = hash_wording(rows).view(np.int64)
    rows["likeness"] = _hashes(rows[["wording", "city", "rating", "reviewer"]]).view(np.int64)
    rows = rows.drop(columns=["liked", "disliked", "reviewer", "reviewer_location"])[~is_blank]
    reading = replace(reading, rows=rows, origins=reading.origins[~is_blank], notes=notes)
    for bad, reason in (
        (written.isna(), "no date"),
        (rows["date"].isna(), "date is not a day or a month, such as 2024-03-31 or March 2024"),
        (rows["date"] < pd.Timestamp(FIRST_DAY), f"date before {FIRST_DAY.year}"),
        (rating < (worst or 0), f"rating below {SETTING}.worst_rating ({worst or 0:g})"),
        (rating > best, f"rating above {SETTING}.best_rating ({best:g})"),
    ):
        reading = reading.reject(bad.loc[reading.rows.index], reason)
    return reading


def settle_reviews(reading: Reading) -> Reading:
    """Keep each review once and give it its id. A day's rows must all be there."""
    is_repeat = reading.rows["likeness"].duplicated()
    rows = reading.rows[~is_repeat]
    rows = rows.assign(review_id=review_ids(rows, rows["wording"].to_numpy().view(np.uint64)))
    notes = reading.notes + [f"{is_repeat.sum():,} rows repeat a review."] * int(is_repeat.any())
    rows = rows.drop(columns=["wording", "likeness"])
    return replace(reading, rows=rows, origins=reading.origins[~is_repeat], notes=notes)


def read_reviews(source: ReviewTable) -> Reading:
    """Read rows for the `reviews` table. Reviewers' names serve only to find repeats."""
    reading = read_table(source, COLUMNS, SETTING)
    if not len(rows := reading.rows):
        return reading
    counts = rows.assign(date=cells.blank_missing(rows["date"]), text=_whole_text(rows)).count()
    for needed in (["date"], ["text", "rating"]):
        if not counts[needed].any():
            remedy = f'Add it, or set {needed[0]} = "its header" under [{SETTING}.columns].'
            raise InputError(f"No review has a {' or '.join(needed)}.", remedy, source.path)
    if not counts["text"]:
        reading.notes.append('No text was found. If there is any, set text = "its header".')
    return settle_reviews(prepare_reviews(reading, source))
