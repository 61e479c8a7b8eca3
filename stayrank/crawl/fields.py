"""Turning the text that was found on a page into values."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

from stayrank.crawl.dating import date_spans
from stayrank.crawl.page import FIRST_DAY, OPENING_LETTERS, Review, letters_of, out_of_five
from stayrank.crawl.reviewers import discloses, travel_category
from stayrank.hashing import number_for

MAX_REVIEWS_A_PAGE = 5_000
_NUMBER = re.compile(r"-?\d{1,9}(?:[.,]\d+)?")
_SCALE = re.compile(r"\d ?(?:/|out of|of) ?(\d{1,3})\b|\d ?%")


@dataclass(frozen=True)
class ReviewFields:
    """A review's parts as the page words them."""

    text: str = ""
    rating: str = ""
    best_rating: str = ""
    worst_rating: str = ""
    date: str = ""
    author: str = ""
    location: str = ""
    purpose: str = ""


def number_in(text: str, lowest: float = 0, highest: float = 1_000) -> float | None:
    """The first number, if it is in range."""
    match = _NUMBER.search(text)
    value = float(match[0].replace(",", ".")) if match else None
    return value if value is not None and lowest <= value <= highest else None


def states_scale(rating: str) -> bool:
    """Whether a rating is written with its scale, as `8/10` and `80%` are."""
    return bool(_SCALE.search(rating))


def _rating(written: ReviewFields) -> float | None:
    scale = _SCALE.search(written.rating)
    best = number_in((scale[1] or "100") if scale else written.best_rating) or 5
    worst = number_in(written.worst_rating, -best, best - 1)
    rating = number_in(written.rating, worst or 0, best)
    if rating is None or (rating == 0 and worst is None):
        return None
    return round(out_of_five(rating, best, worst), 3)


def to_reviews(
    found: Sequence[ReviewFields], seen_on: date, order: str | None, language: str
) -> list[Review]:
    """The reviews that have a text or a rating, each once."""
    found = found[:MAX_REVIEWS_A_PAGE]
    spans = date_spans([written.date for written in found], seen_on, order, language)
    reviews = []
    for written, span in zip(found, spans, strict=True):
        rating = _rating(written)
        earliest, latest = span if span and span[0] >= FIRST_DAY else (None, None)
        opening = letters_of(written.text)[:OPENING_LETTERS]
        review = Review(
            written.text,
            rating,
            latest,
            earliest,
            travel_category(written.purpose),
            discloses(written.author) or discloses(written.location),
            number_for(letters_of(written.author), rating, opening),
        )
        reviews += [review] if written.text or rating is not None else []
    return list(dict.fromkeys(reviews))
