"""The reviews branch."""

from datetime import date

from stayrank.flows.running import Run, Step
from stayrank.tasks.pages import crawl_pages, parse_pages
from stayrank.tasks.review_text import score_reviews, train_subjectivity, write_review_features
from stayrank.tasks.reviews import merge_page_reviews, read_review_table


def submit_reviews(run: Run, sources: list[Step], as_of: date) -> list[Step]:
    """The features serve any as-of date, since each week's row rests on earlier reviews only."""
    crawled = run.submit(crawl_pages, sources)
    parsed = run.submit(parse_pages, [crawled])
    tabled = run.submit(read_review_table)
    merged = run.submit(merge_page_reviews, [parsed, tabled])
    trained = run.submit(train_subjectivity, [merged])
    scored = run.submit(score_reviews, [trained])
    return [run.submit(write_review_features, [scored])]
