"""Scoring reviews' text, and summing it up for the models."""

import pandas as pd

from stayrank.checks.screening import Screen
from stayrank.config import Settings
from stayrank.identity import UNKNOWN, is_among
from stayrank.lake import Lake, code_digest, fingerprint
from stayrank.markets.register import HotelRegister, hotel_label
from stayrank.outcome import Outcome
from stayrank.progress import counted
from stayrank.schemas.checks import FEATURES_SET_ASIDE, HOTEL_CITIES
from stayrank.schemas.facts import ScoreFacts
from stayrank.schemas.location import HOTEL_MENTIONS
from stayrank.schemas.reviews import (
    ASPECTS,
    PAGE_FACTS,
    REVIEW_FEATURES,
    REVIEW_SCORES,
    REVIEWS,
    SUBJECTIVITY_MODELS,
    TEXT_SCORES,
)
from stayrank.tasks.hotels import known_hotels
from stayrank.tasks.review_likeness import review_likeness
from stayrank.tasks.reviews import LOCK, read_hotel_facts
from stayrank.tasks.stage import stage
from stayrank.text.scoring import score_texts
from stayrank.text.weekly import weekly_features

_UNWORDED = ["review_id", "hotel_id", "city", "date", "rating", "purpose", "disclosed"]


@stage(
    "score reviews",
    reads=[REVIEWS, SUBJECTIVITY_MODELS],
    writes=[REVIEW_SCORES],
    settings=["reviews.multilingual", "reviews.multilingual_model", "reviews.subjectivity"],
    needs_any=[REVIEWS],
    lock=LOCK,
)
def score_reviews(lake: Lake, settings: Settings) -> Outcome:
    """Score the reviews that have no scores from this code and these settings.

    Ratings play no part. They are a characteristic already, which aspects should not repeat.
    """
    chosen = settings.reviews
    model = chosen.multilingual_model if chosen.multilingual else None
    method = [model, chosen.subjectivity, lake.digest(SUBJECTIVITY_MODELS)]
    scorer = ScoreFacts(scorer=fingerprint(code_digest("stayrank.text.scoring"), method))
    stale = {tuple(footer.key): footer for footer in lake.footers(REVIEW_SCORES)}
    quarters, scored, unread = lake.footers(REVIEWS), 0, 0
    for quarter in counted(quarters, "quarters"):
        key, made = quarter.key, fingerprint(scorer, quarter.digest)
        if (last := stale.pop(tuple(key), None)) and last.fingerprint == made:
            continue
        reviews = lake.read(REVIEWS, *key, columns=["review_id", "date", "text"])
        is_usable = last and last.read(ScoreFacts) == scorer
        old = lake.read(REVIEW_SCORES, *key) if is_usable else REVIEW_SCORES.empty()
        old = old[old["review_id"].isin(reviews["review_id"])]
        new = reviews[~reviews["review_id"].isin(old["review_id"])] if len(old) else reviews
        scores = score_texts(new["text"], model).assign(review_id=new["review_id"])
        unread += int((scores["subjectivity"].isna() & new["text"].notna()).sum())
        if chosen.subjectivity == "review-likeness":
            scores = scores.assign(**review_likeness(lake, new))
        scores = pd.concat([old.drop(columns=list(REVIEW_SCORES.partition)), scores])
        lake.write(REVIEW_SCORES, scores, *key, fingerprint=made, facts=scorer)
        scored += len(new)
    for gone in stale:
        lake.delete(REVIEW_SCORES, *gone)
    notes = []
    if unread and not model:
        notes.append(f"{unread:,} are not in English. Set reviews.multilingual to read them too.")
    return Outcome(rows_in=sum(quarter.rows for quarter in quarters), rows_out=scored, notes=notes)


def _notes_on_strays(reviews: pd.DataFrame, register: HotelRegister) -> list[str]:
    """Say which reviews count for no hotel."""
    strays = reviews.loc[register.numbers(reviews) == UNKNOWN, ["hotel_id", "city"]]
    ids = register.hotels["hotel_id"]
    is_shared = is_among(strays["hotel_id"], ids[ids.duplicated()]) & strays["city"].isna()
    notes = []
    for rows, what, remedy in (
        (strays[~is_shared], "hotels that no other source has", "Check their ids and cities."),
        (strays[is_shared], "ids that several cities use", "Give such reviews a `city`."),
    ):
        if labels := sorted(hotel_label(*key) for key in rows.drop_duplicates().to_numpy()):
            counts = f"{len(rows):,} reviews are of {len(labels):,} {what}"
            notes.append(f"{counts}, such as {labels[0]}. {remedy}")
    return notes


@stage(
    "sum up reviews",
    reads=[REVIEWS, REVIEW_SCORES, PAGE_FACTS, HOTEL_MENTIONS, FEATURES_SET_ASIDE, HOTEL_CITIES],
    writes=[REVIEW_FEATURES],
    context=[HOTEL_CITIES.name],
    needs_any=[REVIEWS],
    lock=LOCK,
)
def write_review_features(lake: Lake) -> Outcome:
    """Sum up, for each hotel and week, its earlier reviews."""
    register = HotelRegister(known_hotels(lake))
    names = ["review_id", *(column.name for column in TEXT_SCORES), *ASPECTS]
    scores = lake.read(REVIEW_SCORES, columns=names).drop_duplicates("review_id")
    screen = Screen.of(lake.read(FEATURES_SET_ASIDE), lake.read(HOTEL_CITIES))
    reviews = screen(REVIEWS, lake.read(REVIEWS, columns=_UNWORDED))
    scored = register.numbered(reviews).merge(scores, how="left")
    features = weekly_features(scored, register.hotels["hotel"])
    amenities = register.numbered(read_hotel_facts(lake, "amenities")).groupby("hotel").first()
    lake.write(REVIEW_FEATURES, register.named(features.join(amenities, on="hotel")))
    notes = _notes_on_strays(reviews, register) if len(scored) < len(reviews) else []
    return Outcome(rows_in=len(reviews), rows_out=len(features), notes=notes)
