"""A user's table of reviews, and the ids that reviews from any source get."""

from dataclasses import replace

import numpy as np
import pandas as pd

from stayrank.config.reviews import ReviewTable
from stayrank.crawl.dating import month_span
from stayrank.crawl.page import FIRST_DAY
from stayrank.crawl.reviewers import NOBODY, travel_category
from stayrank.errors import InputError
from stayrank.schemas.table import Column, Kind
from stayrank.sources import Reading, cells, dates, read_table
from stayrank.sources.numbers import Ambiguous

SETTING = "sources.reviews"
HASHED_AT_ONCE = 50_000


def _column(name: str, kind: Kind, aliases: str) -> Column:
    return Column(name, kind, "", nullable=True, lenient=True, aliases=tuple(aliases.split()))


COLUMNS = (
    Column("hotel_id", "id", "", aliases=("listing_id", "property_id", "hotel")),
    _column("date", "text", "review_date date_published published_date visit_date stay_date"),
    _column("text", "text", "review_text comments comment review review_body body content"),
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
    details = _hashes(reviews[["rating", "purpose", "disclosed"]][is_shared])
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


def read_reviews(source: ReviewTable) -> Reading:
    """Rows for the `reviews` table. Reviewers' names serve only to find repeats."""
    reading = read_table(source, COLUMNS, SETTING)
    rows, notes = reading.rows, list(reading.notes)
    if not len(rows):
        return reading
    if not rows["text"].count():
        notes.append('No text was found. If there is any, set text = "its header" for the source.')
    written = cells.blank_missing(rows["date"])
    for needed in (["date"], ["text", "rating"]):
        if not rows.assign(date=written)[needed].count().any():
            remedy = (
                f'Add that column, or set {needed[0]} = "its header" under [{SETTING}.columns].'
            )
            raise InputError(f"No review has a {' or '.join(needed)}.", remedy, source.path)
    labels = rows["purpose"].dropna().unique()
    rows = rows.assign(
        date=_dates(written, reading, source),
        rating=rows["rating"] * 5 / source.best_rating,
        purpose=rows["purpose"].map({v: travel_category(v) for v in labels}).astype("str"),
        disclosed=_disclosed(rows),
    )
    wording = hash_wording(rows)
    is_blank = written.isna() & rows["text"].isna() & rows["rating"].isna()
    is_repeat = ~is_blank & rows[["rating", "reviewer"]].assign(said=wording).duplicated()
    for left_out, why in ((is_blank, "name a hotel but no review"), (is_repeat, "repeat a review")):
        notes += [f"{left_out.sum():,} rows {why}."] if left_out.any() else []
    used = ~(is_blank | is_repeat)
    rows = rows.drop(columns=["reviewer", "reviewer_location"])[used]
    rows["review_id"] = review_ids(rows, wording[used])
    reading = replace(reading, rows=rows, origins=reading.origins[used], notes=notes)
    for bad, reason in (
        (written.isna(), "no date"),
        (rows["date"].isna(), "date is not a day or a month, such as 2024-03-31 or March 2024"),
        (rows["date"] < pd.Timestamp(FIRST_DAY), f"date before {FIRST_DAY.year}"),
        (rows["rating"] < 0, "negative rating"),
        (rows["rating"] > 5, f"rating above sources.reviews.best_rating ({source.best_rating:g})"),
    ):
        reading = reading.reject(bad.loc[reading.rows.index], reason)
    return reading
