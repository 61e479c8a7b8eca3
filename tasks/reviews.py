"""Gathering reviews from a table and from pages into one table, a file to a quarter."""

import pandas as pd

from stayrank.crawl.sightings import hotel_facts, merge_sightings
from stayrank.crawl.table import REVIEWS_SOURCE, hash_wording, review_ids
from stayrank.lake import Lake
from stayrank.outcome import Outcome
from stayrank.schemas.location import HOTEL_MENTIONS
from stayrank.schemas.reviews import PAGE_FACTS, PAGE_REVIEWS, PAGES, REVIEWS
from stayrank.tasks.sources import dated_stage
from stayrank.tasks.stage import stage
from stayrank.tasks.stage_data import Part

LOCK = "reviews"


read_review_table = dated_stage(REVIEWS_SOURCE)


def read_hotel_facts(lake: Lake, name: str) -> pd.DataFrame:
    """Read what the user's own table says of each hotel, and then what pages say."""
    parts = [
        lake.read(table, columns=["hotel_id", "city", name])
        for table in (HOTEL_MENTIONS, PAGE_FACTS)
    ]
    return pd.concat(parts, ignore_index=True)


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
    lake.write(REVIEWS, reviews, "pages", unless_same=True)
    lake.write(PAGE_FACTS, hotel_facts(pages), unless_same=True)
    return Outcome(rows_in=len(sightings), rows_out=len(reviews))
