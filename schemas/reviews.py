"""Pages, reviews, their scores, and the features that the demand model takes from them."""

from collections.abc import Mapping
from dataclasses import replace

from stayrank.schemas.common import HOTEL_ID, WEEK
from stayrank.schemas.location import ANY_CITY, SHARED_ID_CITY
from stayrank.schemas.table import Column, Table


def _number(name: str, about: str, unit: str = "") -> Column:
    return Column(name, "number", about, unit, nullable=True)


_SOURCE = Column("source_id", "id", "A hash of the hotel and its URL or saved file.")
_PAGE = Column(
    "page_id", "id", "The page's name in the lake's `raw_pages` folder, until it expires."
)
_PARTITION = (
    Column("origin", "id", "`table` or `pages`."),
    Column("quarter", "id", "Of the review's date, such as `2016-q4`."),
)
_REVIEW_ID = Column("review_id", "integer", "A hash of the hotel, the date and the text.")
_PURPOSE = Column(
    "purpose",
    "label",
    "family, business, romance, tourist, kids, seniors, pets or disability.",
    nullable=True,
)
_REVIEW = (
    Column("date", "date", "The last day on which the review can have been written."),
    Column("text", "text", "What the reviewer wrote.", nullable=True),
    replace(_number("rating", "The reviewer's rating.", "out of 5"), minimum=0, maximum=5),
    _PURPOSE,
    Column("disclosed", "flag", "Whether the reviewer gave a name or a location.", nullable=True),
)
_FACTS = (
    _number("stars", "Hotel class."),
    _number("amenities", "Number of amenities listed."),
    _number("latitude", "WGS 84.", "degrees"),
    _number("longitude", "WGS 84.", "degrees"),
    Column("description", "text", "The hotel's own description.", nullable=True),
)
ASPECTS = ("cleanliness", "location", "service", "rooms", "value", "food", "noise", "comfort")
ASPECT_OF_COLUMN = {f"aspect_{aspect}": aspect for aspect in ASPECTS}
VERDICTS = ("praised_for", "criticised_for")  # they describe a hotel, and are no terms of a model
TEXT_SCORES = (
    _number("characters", "Length without markup.", "characters"),
    _number("syllables", "Syllables in a review."),
    _number("spelling_errors", "Misspelled words in a review."),
    _number("sentence_length", "Mean length of a sentence.", "words"),
    _number("complexity", "Mean length of a sentence.", "characters"),
    _number("ari", "Automated Readability Index.", "school grade"),
    _number("coleman_liau", "Coleman–Liau index.", "school grade"),
    _number("flesch_reading_ease", "Flesch reading ease. Higher is easier."),
    _number("flesch_kincaid", "Flesch–Kincaid grade level.", "school grade"),
    _number("gunning_fog", "Gunning fog index.", "school grade"),
    _number("smog", "SMOG index.", "school grade"),
    _number("subjectivity", "Mean over a review's sentences of the chance of an opinion."),
    _number("subjectivity_deviation", "Standard deviation of that chance within a review."),
)

PAGES = Table(
    "pages",
    "Each stored version of each page, and what was read from it.",
    (
        _SOURCE,
        Column("version", "integer", "Counts the source's stored pages from 0."),
        HOTEL_ID,
        SHARED_ID_CITY,
        Column("is_current", "flag", "False once no hotel has its URL.", nullable=True),
        _PAGE,
        Column("address", "text", "The URL without its query, or the saved file."),
        Column("address_id", "integer", "A hash of the whole address."),
        Column("seen_at", "time", "When it was fetched or saved."),
        Column("layout", "text", "The site profile that read it, or `schema.org`."),
        Column("reviews", "integer", "Reviews found on it."),
        Column("most_reviews", "integer", "The most that any parser has found on it."),
        *_FACTS,
    ),
    key=("source_id", "version"),
)

PAGE_REVIEWS = Table(
    "page_reviews",
    "Reviews as pages showed them. One review may be here in several wordings.",
    (
        _SOURCE,
        _PAGE,
        HOTEL_ID,
        Column("likeness", "integer", "A hash that sightings of one review share."),
        Column("earliest", "date", "The first day on which it can have been written."),
        *_REVIEW,
    ),
)

PAGE_FACTS = Table(
    "page_facts",
    "What each hotel's pages last said of it. Class and amenities fill gaps in `hotels`.",
    (HOTEL_ID, SHARED_ID_CITY, *(replace(c, group="service") for c in _FACTS[:2]), *_FACTS[2:]),
    key=("hotel_id", "city"),
)

REVIEWS = Table(
    "reviews",
    "Every review once, from the table of reviews and from pages.",
    (*_PARTITION, _REVIEW_ID, HOTEL_ID, ANY_CITY, *_REVIEW),
    key=("review_id",),
    partition=("origin", "quarter"),
    period="quarter",
    dated_by=("date",),
)

REVIEW_SCORES = Table(
    "review_scores",
    "Each review's text scores. Only English has readability, and other languages have opinions "
    "only with `reviews.multilingual`.",
    (
        *_PARTITION,
        _REVIEW_ID,
        Column("is_english", "flag", "Judged by its words."),
        *TEXT_SCORES,
        *(_number(aspect, f"What it says of {aspect}, from −1 to 1.") for aspect in ASPECTS),
    ),
    key=("review_id",),
    partition=("origin", "quarter"),
)

SUBJECTIVITY_MODELS = Table(
    "subjectivity_models",
    "The classifiers of the `review-likeness` preset. Each scores the reviews that become known "
    "from its week until the next one's.",
    (
        replace(WEEK, about="The first week that starts after all of its training reviews."),
        Column("classifier_id", "id", "Its name in the lake's `classifiers` folder."),
        Column("reviews", "integer", "Reviews it learned from."),
        Column("descriptions", "integer", "Descriptions it learned from."),
        Column("accuracy", "number", "Balanced, on the sentences of held-out documents."),
    ),
    key=("week",),
)

# The paper's choice. The other scores are close to linear in these.
_MODELLED = (
    "characters",
    "complexity",
    "syllables",
    "spelling_errors",
    "smog",
    "subjectivity",
    "subjectivity_deviation",
)

REVIEW_FEATURES = Table(
    "review_features",
    "Each hotel's reviews from before a week's Monday. Text scores are means that fade with age, "
    "shrunk toward the mean of all hotels. A row holds until the hotel's next one, and each "
    "hotel starts in `1990-W01` with no reviews.",
    (
        HOTEL_ID,
        SHARED_ID_CITY,
        WEEK,
        Column("review_count", "integer", "Reviews in any language."),
        Column("log_review_count", "number", "Logarithm of one plus that.", group="reviews"),
        replace(_number("review_rating", "Mean rating.", "out of 5"), group="reviews"),
        replace(_number("disclosure", "Share giving a name or a location."), group="reviews"),
        replace(
            _PURPOSE,
            name="travel_category",
            about=f"The purpose that reviewers name most: {_PURPOSE.about}",
            group="reviews",
        ),
        _number("amenities", "Number of internal amenities, from `hotels` or else from pages."),
        *(replace(c, group="review_text") if c.name in _MODELLED else c for c in TEXT_SCORES),
        *(
            replace(_number(name, f"What guests say of {aspect}, from −1 to 1."), group="reviews")
            for name, aspect in ASPECT_OF_COLUMN.items()
        ),
        *(
            _number(f"{aspect}_mentions", f"Reviews that judge {aspect}. Old ones count less.")
            for aspect in ASPECTS
        ),
        *(
            Column(name, "text", about, nullable=True, group="reviews")
            for name, about in (
                ("praised_for", "The aspects that enough reviews praise, between spaces."),
                ("criticised_for", "The aspects that enough reviews complain of, likewise."),
            )
        ),
    ),
    key=("hotel_id", "city", "week"),
)


def verdict(hotel: Mapping[str, object], aspect: str) -> int:
    """Tell whether enough of a hotel's reviews praise an aspect (1) or complain of it (−1), or 0.

    Args:
        hotel: Its characteristics, or its row of `review_features`.
    """
    praised, criticised = (aspect in str(hotel.get(name)).split() for name in VERDICTS)
    return praised - criticised
