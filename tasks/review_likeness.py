"""Training the classifiers of the `review-likeness` preset, and scoring with them."""

import json
from collections.abc import Iterator

import pandas as pd

from stayrank.checks.screening import Screen
from stayrank.config import Settings
from stayrank.errors import LakeError, ModelError
from stayrank.lake import Lake, code_digest, fingerprint
from stayrank.outcome import Outcome
from stayrank.schemas.checks import FEATURES_SET_ASIDE, HOTEL_CITIES
from stayrank.schemas.location import HOTEL_MENTIONS
from stayrank.schemas.reviews import PAGE_FACTS, REVIEWS, SUBJECTIVITY_MODELS
from stayrank.tasks.reviews import LOCK, read_hotel_facts
from stayrank.tasks.stage import stage
from stayrank.text.review_likeness import ReviewLikeness
from stayrank.text.training import TrainingTexts, plan_training
from stayrank.text.weekly import first_monday_after
from stayrank.weeks import week_labels


def _quarters(lake: Lake) -> Iterator[pd.DataFrame]:
    """Read the trusted reviews, a quarter at a time from the earliest."""
    screen = Screen.of(lake.read(FEATURES_SET_ASIDE), lake.read(HOTEL_CITIES))
    columns = ["city", "hotel_id", "date", "text"]
    keys = [footer.key for footer in lake.footers(REVIEWS)]
    for quarter in sorted({quarter for _, quarter in keys}):
        parts = [lake.read(REVIEWS, *key, columns=columns) for key in keys if key[1] == quarter]
        yield screen(REVIEWS, pd.concat(parts, ignore_index=True))


def _classifier(lake: Lake, classifier_id: str) -> ReviewLikeness:
    if (saved := lake.store.get(f"classifiers/{classifier_id}.npz")) is None:
        raise LakeError(
            f"classifiers/{classifier_id}.npz is missing.",
            f"Restore it, or remove the {SUBJECTIVITY_MODELS.name} folder to train anew.",
            lake.store.location,
        )
    return ReviewLikeness.from_bytes(saved)


def _classifier_id(marks: object) -> str:
    return fingerprint(code_digest("stayrank.text.training"), marks)


def _learn(lake: Lake, texts: TrainingTexts) -> dict[str, object]:
    classifier = ReviewLikeness.from_documents(texts.descriptions, texts.reviews)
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


def _is_chosen(lake: Lake, settings: Settings) -> bool:
    return settings.reviews.subjectivity == "review-likeness" and bool(lake.footers(REVIEWS))


@stage(
    "train review-likeness",
    reads=[REVIEWS, HOTEL_MENTIONS, PAGE_FACTS, FEATURES_SET_ASIDE, HOTEL_CITIES],
    writes=[SUBJECTIVITY_MODELS],
    context=[HOTEL_CITIES.name],
    needs_any=[_is_chosen],
    repeats_notes=True,
    lock=LOCK,
)
def train_review_likeness(lake: Lake) -> Outcome:
    """Train a classifier for each era of the reviews that has none close enough to it."""
    before, rows = lake.read(SUBJECTIVITY_MODELS), list[dict]()
    descriptions = read_hotel_facts(lake, "description").groupby("hotel_id")["description"].first()
    for texts in plan_training(_quarters(lake), descriptions):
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
        note = "Review-likeness needs 30 English reviews, and 4 descriptions that differ."
        return Outcome(status="skipped", notes=[note])
    newest = models.iloc[-1]
    note = f"Accuracy at telling held-out reviews from descriptions: {newest['accuracy']:.1%}."
    texts_used = int(newest["reviews"] + newest["descriptions"])
    return Outcome(rows_in=texts_used, notes=[note], tables={"Classifiers": models})


def review_likeness(lake: Lake, reviews: pd.DataFrame) -> pd.DataFrame:
    """Score each review with the classifier of the week in which it becomes known, if any."""
    models = lake.read(SUBJECTIVITY_MODELS)
    weeks = week_labels(first_monday_after(reviews["date"]))
    serving = models["week"].searchsorted(weeks, side="right") - 1
    scores = pd.DataFrame(float("nan"), reviews.index, ["subjectivity", "subjectivity_deviation"])
    for number, texts in reviews["text"].groupby(serving):
        if number >= 0:
            scores.update(_classifier(lake, models["classifier_id"][number]).of_texts(texts))
    return scores
