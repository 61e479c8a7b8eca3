"""Gathering reviews from a table and from pages into one table, a file to a quarter."""

import pandas as pd

from stayrank.config import Settings
from stayrank.crawl.table import hash_wording, read_reviews, review_ids
from stayrank.lake import Lake, fingerprint
from stayrank.outcome import Outcome
from stayrank.publishing.inputs import source_fingerprint
from stayrank.schemas.reviews import PAGE_FACTS, PAGE_REVIEWS, PAGES, REVIEWS
from stayrank.schemas.sources import REJECTS
from stayrank.tasks.sources import accept_reading
from stayrank.tasks.stage import stage

LOCK = "reviews"


def _write_quarters(lake: Lake, origin: str, reviews: pd.DataFrame) -> None:
    """Replace one origin's reviews, writing only the quarters that changed."""
    stale = {footer.key[1]: footer.fingerprint for footer in lake.footers(REVIEWS, origin)}
    codes = reviews["date"].dt.year * 10 + reviews["date"].dt.quarter
    details = reviews[["review_id", "rating", "purpose", "disclosed"]]  # the id covers the rest
    for code in codes.unique():
        quarter, made = f"{code // 10}-q{code % 10}", fingerprint(details[codes == code])
        if stale.pop(quarter, None) != made:
            lake.write(REVIEWS, reviews[codes == code], origin, quarter, fingerprint=made)
    for quarter in stale:
        lake.delete(REVIEWS, origin, quarter)


def _sealed(lake: Lake, inputs: str, origin: str) -> str:
    """A fingerprint of inputs and quarters together. Written last, it shows that all are whole."""
    return fingerprint(inputs, [footer.digest for footer in lake.footers(REVIEWS, origin)])


@stage("read reviews")
def read_review_table(settings: Settings) -> Outcome:
    title, lake, source = "read reviews", Lake(settings.lake), settings.sources.reviews
    if source is None:
        lake.delete(REVIEWS, "table")
        lake.delete(REJECTS, "reviews")
        return Outcome(title, "skipped")
    with lake.store.lock(LOCK):
        inputs = source_fingerprint("reviews", source)
        if lake.is_fresh(_sealed(lake, inputs, "table"), [REJECTS], "reviews"):
            return Outcome(title, "unchanged")
        reading = accept_reading(lake, read_reviews(source), source, "reviews", made="")
        _write_quarters(lake, "table", reading.rows)
        lake.write(REJECTS, reading.rejects, "reviews", fingerprint=_sealed(lake, inputs, "table"))
    good, bad = len(reading.rows), len(reading.rejects)
    tables = {"Rejected rows": reading.rejects} if bad else {}
    return Outcome(title, "done", good + bad, good, bad, reading.notes, tables)


@stage("merge reviews of pages")
def merge_page_reviews(settings: Settings) -> Outcome:
    title, lake = "merge reviews of pages", Lake(settings.lake)
    if not lake.footer(PAGES):
        lake.delete(REVIEWS, "pages")
        lake.delete(PAGE_FACTS)
        return Outcome(title, "skipped")
    with lake.store.lock(LOCK):
        inputs = _sealed(lake, fingerprint(lake.digest(PAGES, PAGE_REVIEWS)), "table")
        if lake.is_fresh(_sealed(lake, inputs, "pages"), [PAGE_FACTS]):
            return Outcome(title, "unchanged")
        from stayrank.crawl.sightings import hotel_facts, merge_sightings

        sightings = lake.read(PAGE_REVIEWS)
        reviews = merge_sightings(sightings)
        reviews["review_id"] = review_ids(reviews, hash_wording(reviews))
        tabled = lake.read(REVIEWS, "table", columns=["review_id"])["review_id"]
        reviews = reviews.loc[
            ~reviews["review_id"].isin(tabled), reviews.columns.isin(REVIEWS.names)
        ]
        _write_quarters(lake, "pages", reviews)
        facts = hotel_facts(lake.read(PAGES))
        lake.write(PAGE_FACTS, facts, fingerprint=_sealed(lake, inputs, "pages"))
    return Outcome(title, "done", len(sightings), len(reviews))
