"""Gathering reviews from a table and from pages into one table, a file to a quarter."""

import pandas as pd

from stayrank.config import Settings
from stayrank.crawl.sightings import hotel_facts, merge_sightings
from stayrank.crawl.table import hash_wording, read_reviews, review_ids
from stayrank.lake import Lake, fingerprint
from stayrank.outcome import Outcome
from stayrank.schemas.reviews import PAGE_FACTS, PAGE_REVIEWS, PAGES, REVIEWS
from stayrank.schemas.sources import REJECTS
from stayrank.tasks.sources import accept_reading, reading_outcome
from stayrank.tasks.stage import stage
from stayrank.tasks.stage_data import Files, Part

LOCK = "reviews"


def _write_quarters(lake: Lake, origin: str, reviews: pd.DataFrame) -> None:
    """Replace one origin's reviews, writing only the quarters that changed."""
    stale = {footer.key[1]: footer.fingerprint for footer in lake.footers(REVIEWS, origin)}
    codes = reviews["date"].dt.year * 10 + reviews["date"].dt.quarter
    details = reviews[
        ["review_id", "city", "rating", "purpose", "disclosed"]
    ]  # the id covers the rest
    for code in codes.unique():
        quarter, made = f"{code // 10}-q{code % 10}", fingerprint(details[codes == code])
        if stale.pop(quarter, None) != made:
            lake.write(REVIEWS, reviews[codes == code], origin, quarter, fingerprint=made)
    for quarter in stale:
        lake.delete(REVIEWS, origin, quarter)


@stage(
    "read reviews",
    reads=[Files("sources.reviews.path")],
    writes=[Part(REVIEWS, "table"), Part(REJECTS, "reviews")],
    needs_any=["sources.reviews"],
    lock=LOCK,
)
def read_review_table(lake: Lake, settings: Settings) -> Outcome:
    """Bring the user's table of reviews into `reviews`."""
    source = settings.sources.reviews
    assert source
    reading = accept_reading(lake, read_reviews(source), source, "reviews")
    _write_quarters(lake, "table", reading.rows)
    return reading_outcome(reading)


@stage(
    "merge reviews of pages",
    reads=[PAGES, PAGE_REVIEWS, Part(REVIEWS, "table")],
    writes=[Part(REVIEWS, "pages"), PAGE_FACTS],
    needs_any=[PAGES],
    lock=LOCK,
)
def merge_page_reviews(lake: Lake) -> Outcome:
    """Keep each review of the pages once, unless the user's table has it too."""
    sightings, pages = lake.read(PAGE_REVIEWS), lake.read(PAGES)
    pages = pages[pages["is_current"].fillna(True)]
    reviews = merge_sightings(sightings, pages)
    reviews["review_id"] = review_ids(reviews, hash_wording(reviews))
    tabled = lake.read(REVIEWS, "table", columns=["review_id"])["review_id"]
    reviews = reviews.loc[~reviews["review_id"].isin(tabled), reviews.columns.isin(REVIEWS.names)]
    _write_quarters(lake, "pages", reviews)
    lake.write(PAGE_FACTS, hotel_facts(pages))
    return Outcome(rows_in=len(sightings), rows_out=len(reviews))
