"""Scoring reviews' text, and summing it up for the demand model."""

import json
from collections.abc import Iterator

import pandas as pd

from stayrank.errors import LakeError, ModelError
from stayrank.identity import is_among
from stayrank.lake import Lake, code_digest, fingerprint
from stayrank.markets.keys import fold_shared, match_hotels, unfold_city
from stayrank.outcome import Outcome
from stayrank.schemas.facts import ScoreFacts
from stayrank.schemas.location import HOTEL_MENTIONS
from stayrank.schemas.reviews import (
    PAGE_FACTS,
    REVIEW_FEATURES,
    REVIEW_SCORES,
    REVIEWS,
    SUBJECTIVITY_MODELS,
    TEXT_SCORES,
)
from stayrank.tasks.hotels import known_hotels
from stayrank.tasks.stage import stage
from stayrank.text import SubjectivityClassifier, readability
from stayrank.text.training import TrainingTexts, plan_training
from stayrank.text.weekly import weekly_features
from stayrank.weeks import monday_of

LOCK = "reviews"
_UNWORDED = ["review_id", "hotel_id", "city", "date", "rating", "purpose", "disclosed"]


def _quarters(lake: Lake, columns: list[str]) -> Iterator[pd.DataFrame]:
    """The reviews, a quarter at a time from the earliest."""
    keys = [footer.key for footer in lake.footers(REVIEWS)]
    for quarter in sorted({quarter for _, quarter in keys}):
        parts = [lake.read(REVIEWS, *key, columns=columns) for key in keys if key[1] == quarter]
        yield pd.concat(parts, ignore_index=True)


def _hotel_facts(lake: Lake, name: str) -> pd.DataFrame:
    """What the user's own table says of each hotel, then what pages say."""
    parts = [
        lake.read(table, columns=["hotel_id", "city", name])
        for table in (HOTEL_MENTIONS, PAGE_FACTS)
    ]
    return pd.concat(parts, ignore_index=True)


def _classifier(lake: Lake, classifier_id: str) -> SubjectivityClassifier | None:
    if not classifier_id:
        return None
    if (saved := lake.store.get(f"classifiers/{classifier_id}.npz")) is None:
        raise LakeError(
            f"classifiers/{classifier_id}.npz is missing.",
            f"Restore it, or remove the {SUBJECTIVITY_MODELS.name} folder to train anew.",
            lake.store.location,
        )
    return SubjectivityClassifier.from_bytes(saved)


def _classifier_id(marks: object) -> str:
    return fingerprint(code_digest("stayrank.text.training"), marks)


def _learn(lake: Lake, texts: TrainingTexts) -> dict[str, object]:
    classifier = SubjectivityClassifier.from_documents(texts.descriptions, texts.reviews)
    name = _classifier_id(texts.marks)
    lake.store.put(f"classifiers/{name}.npz", classifier.to_bytes())
    lake.store.put(f"classifiers/{name}.json", json.dumps(texts.marks).encode())
    sizes = {"reviews": len(texts.reviews), "descriptions": len(texts.descriptions)}
    return {"week": texts.week, "classifier_id": name, "accuracy": classifier.accuracy, **sizes}


def _still_good(lake: Lake, texts: TrainingTexts, models: pd.DataFrame) -> dict[str, object] | None:
    for model in models.to_dict("records"):
        marks = json.loads(lake.store.get(f"classifiers/{model['classifier_id']}.json") or "null")
        if marks and _classifier_id(marks) == model["classifier_id"] and texts.is_close_to(marks):
            return model
    return None


@stage(
    "train subjectivity",
    reads=[REVIEWS, HOTEL_MENTIONS, PAGE_FACTS],
    writes=[SUBJECTIVITY_MODELS],
    needs_any=[REVIEWS],
    repeats_notes=True,
    lock=LOCK,
)
def train_subjectivity(lake: Lake) -> Outcome:
    """Train a classifier for each era of the reviews that has none close enough to it."""
    before, rows = lake.read(SUBJECTIVITY_MODELS), list[dict]()
    descriptions = _hotel_facts(lake, "description").groupby("hotel_id")["description"].first()
    for texts in plan_training(_quarters(lake, ["date", "text"]), descriptions):
        try:
            model = _still_good(lake, texts, before) or _learn(lake, texts)
        except ModelError:  # the texts repeat each other's sentences
            continue
        # One that was kept may start as late as a larger one, which then replaces it.
        rows = [*(row for row in rows if row["week"] < model["week"]), model]
    models = SUBJECTIVITY_MODELS.conform(pd.DataFrame(rows, columns=SUBJECTIVITY_MODELS.names))
    if not models.equals(before):
        lake.write(SUBJECTIVITY_MODELS, models)
    if not rows:
        note = "Subjectivity needs 30 English reviews, and 4 descriptions that differ."
        return Outcome(status="skipped", notes=[note])
    newest = models.iloc[-1]
    note = f"Balanced accuracy on held-out documents: {newest['accuracy']:.1%}."
    texts_used = int(newest["reviews"] + newest["descriptions"])
    return Outcome(rows_in=texts_used, notes=[note], tables={"Classifiers": models})


@stage(
    "score reviews",
    reads=[REVIEWS, SUBJECTIVITY_MODELS],
    writes=[REVIEW_SCORES],
    needs_any=[REVIEWS],
    lock=LOCK,
)
def score_reviews(lake: Lake) -> Outcome:
    """Score the reviews that have no scores from the newest classifier and this code."""
    newest = "".join(lake.read(SUBJECTIVITY_MODELS)["classifier_id"][-1:])
    scorer = ScoreFacts(scorer=fingerprint(code_digest("stayrank.text.formulas"), newest))
    stale = {tuple(footer.key): footer for footer in lake.footers(REVIEW_SCORES)}
    quarters, classifier, scored = lake.footers(REVIEWS), None, 0
    for quarter in quarters:
        key, made = quarter.key, fingerprint(scorer, quarter.digest)
        if (last := stale.pop(tuple(key), None)) and last.fingerprint == made:
            continue
        classifier = classifier or _classifier(lake, newest)
        reviews = lake.read(REVIEWS, *key, columns=["review_id", "text"])
        is_usable = last and last.read(ScoreFacts) == scorer
        old = lake.read(REVIEW_SCORES, *key) if is_usable else REVIEW_SCORES.empty()
        old = old[old["review_id"].isin(reviews["review_id"])]
        new = reviews[~reviews["review_id"].isin(old["review_id"])] if len(old) else reviews
        scores = readability(new["text"], classifier).assign(review_id=new["review_id"])
        scores = pd.concat([old.drop(columns=list(REVIEW_SCORES.partition)), scores])
        lake.write(REVIEW_SCORES, scores, *key, fingerprint=made, facts=scorer)
        scored += len(new)
    for gone in stale:
        lake.delete(REVIEW_SCORES, *gone)
    return Outcome(rows_in=sum(quarter.rows for quarter in quarters), rows_out=scored)


def _reviews_known_before(lake: Lake, monday: pd.Timestamp) -> pd.DataFrame:
    """The reviews that a row of an earlier week can use."""
    parts = []
    for quarter in _quarters(lake, [*_UNWORDED, "text"]):
        is_early = quarter["date"] < monday - pd.Timedelta(weeks=1)
        parts.append(quarter[is_early])
        if not is_early.all():
            break
    return pd.concat(parts, ignore_index=True)


@stage(
    "sum up reviews",
    reads=[REVIEWS, REVIEW_SCORES, SUBJECTIVITY_MODELS, PAGE_FACTS, HOTEL_MENTIONS],
    writes=[REVIEW_FEATURES],
    needs_any=[REVIEWS],
    lock=LOCK,
)
def write_review_features(lake: Lake) -> Outcome:
    """Give each hotel and week the means of its earlier reviews."""
    models, hotels = lake.read(SUBJECTIVITY_MODELS), known_hotels(lake)
    starts = [pd.Timestamp(monday_of(week)) for week in models["week"]]
    scores = lake.read(REVIEW_SCORES, columns=["review_id", *(c.name for c in TEXT_SCORES)])
    scored = lake.read(REVIEWS, columns=_UNWORDED).merge(
        scores.drop_duplicates("review_id"), how="left"
    )
    early = _reviews_known_before(lake, starts[-1]) if starts else scored[:0]
    older = [_classifier(lake, name) for name in models["classifier_id"][:-1]]
    scored, early = match_hotels(scored, hotels), match_hotels(early, hotels)
    keys, reviewed = fold_shared(hotels)["hotel_id"], scored["hotel_id"].value_counts()
    features = weekly_features(scored, early, starts, older, keys)
    amenities = match_hotels(_hotel_facts(lake, "amenities"), hotels).groupby("hotel_id").first()
    lake.write(REVIEW_FEATURES, unfold_city(features.join(amenities["amenities"], on="hotel_id")))
    strays = reviewed[~is_among(reviewed.index, keys)].sort_index()
    is_shared = is_among(strays.index, hotels["hotel_id"])
    notes = [
        f"{some.sum():,} reviews are of {len(some):,} {what}, such as {some.index[0]}. {remedy}"
        for some, what, remedy in (
            (strays[~is_shared], "hotels that no other source has", "Check their ids and cities."),
            (strays[is_shared], "ids that several cities use", "Give such reviews a `city`."),
        )
        if len(some)
    ]
    return Outcome(rows_in=len(scored), rows_out=len(features), notes=notes)
