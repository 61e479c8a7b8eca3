"""Describing the tiles around each hotel, and classifying them."""

import pandas as pd

from stayrank.config import Settings
from stayrank.errors import InputError
from stayrank.geo.location import known_values
from stayrank.imagery.descriptions import Descriptions, describe_views
from stayrank.imagery.providers import open_provider
from stayrank.lake import Lake, fingerprint
from stayrank.outcome import Outcome
from stayrank.schemas.location import (
    CROWD_LABELS,
    GEOTAG_FEATURES,
    HOTEL_PLACES,
    SEEN_FROM_ABOVE,
    TILE_CLASSIFIERS,
    TILE_PREDICTIONS,
    TILE_VIEWS,
)
from stayrank.tasks.location import problem_notes
from stayrank.tasks.stage import stage


@stage("describe tiles")
def describe_tiles(settings: Settings) -> Outcome:
    lake, title, source = Lake(settings.lake), "describe tiles", settings.sources.tiles
    if source is None:
        lake.delete(TILE_VIEWS)
        return Outcome(title, "skipped")
    stored, location = Descriptions(lake.store, settings.location), settings.location
    with open_provider(source, lake.store) as provider:
        inputs = [provider.version, lake.digest(HOTEL_PLACES), location.zooms, stored.version]
        if lake.is_fresh(fingerprint(inputs, stored.packs()), [TILE_VIEWS]):
            return Outcome(title, "unchanged")
        described = describe_views(lake.read(HOTEL_PLACES), provider, stored, location)
    views, usable = described.views, int(described.views["view"].count())
    if len(views) and not usable:
        raise InputError(
            f"Check [sources.tiles], the provider's key and location.zooms: no hotel has a usable "
            f"image. The commonest problem: {views['problem'].mode()[0]}."
        )
    made = "" if described.postponed else fingerprint(inputs, stored.packs())
    lake.write(TILE_VIEWS, views, fingerprint=made)
    stored.discard_outdated()
    notes = [f"{described.new:,} images are new.", *problem_notes(views, "images")]
    if described.postponed:
        notes.append(f"The next run asks again for {described.postponed:,} images.")
    problems = views.dropna(subset="problem")[["hotel_id", "zoom", "problem"]]
    tables = {"Problems": problems.head(100)} if len(problems) else {}
    return Outcome(title, "done", len(views), usable, len(views) - usable, notes, tables)


def _verdicts(scores: pd.DataFrame) -> list[str]:
    notes = []
    for feature, rows in scores.groupby("feature"):
        svm, tree = rows.iloc[0], rows.iloc[-1]
        scored = (
            f"balanced accuracy {svm['balanced_accuracy']:.1%} (decision tree "
            f"{tree['balanced_accuracy']:.1%}) on "
        )
        notes.append(
            f"{feature}: {scored if len(rows) > 1 else ''}{svm['hotels']:,} labelled hotels, "
            f"{svm['positives']:,} of them yes; {svm['verdict']}."
        )
    return notes


@stage("classify tiles")
def classify_tiles(settings: Settings) -> Outcome:
    lake, title = Lake(settings.lake), "classify tiles"
    if settings.sources.tiles is None:
        lake.delete(TILE_PREDICTIONS)
        lake.delete(TILE_CLASSIFIERS)
        return Outcome(title, "skipped")
    stored = Descriptions(lake.store, settings.location)
    made = fingerprint(
        lake.digest(HOTEL_PLACES, TILE_VIEWS, CROWD_LABELS, GEOTAG_FEATURES), stored.version
    )
    if lake.is_fresh(made, [TILE_PREDICTIONS, TILE_CLASSIFIERS]):
        return Outcome(title, "unchanged")
    from stayrank.imagery.training import Lesson, choose_examples

    names = lake.read(TILE_VIEWS).dropna(subset="view")
    names = names.pivot(index="hotel_id", columns="zoom", values="view")
    views = stored.features(names)
    hotels = lake.read(HOTEL_PLACES).set_index("hotel_id").reindex(names.index).reset_index()
    labels, tagged = lake.read(CROWD_LABELS), lake.read(GEOTAG_FEATURES)
    earlier, old_scores = lake.footer(TILE_CLASSIFIERS), lake.read(TILE_CLASSIFIERS)
    predictions, scores, lessons = hotels[["hotel_id"]].copy(), [], {}
    for feature in SEEN_FROM_ABOVE:
        known = known_values(hotels["hotel_id"], feature, labels, tagged)
        examples = choose_examples(hotels.join(known.reset_index(drop=True)))
        lesson = Lesson(
            views[examples.index],
            examples["value"].to_numpy(bool),
            examples["block"].to_numpy(),
            examples["weight"].to_numpy(float),
        )
        shown = names.iloc[examples.index].reset_index(drop=True)
        lessons[feature] = fingerprint(
            shown.assign(label=lesson.labels, weight=lesson.weights), stored.version
        )
        if earlier and earlier.facts.get(feature) == lessons[feature]:
            scores.append(old_scores[old_scores["feature"] == feature])
        else:
            scores.append(lesson.validate().assign(feature=feature))
        if scores[-1]["used"].any():
            predictions[feature] = lesson.svm().probabilities(views)[:, 1].round(4)
    table = TILE_CLASSIFIERS.conform(pd.concat(scores))
    lake.write(TILE_CLASSIFIERS, table, fingerprint=made, facts=lessons)
    lake.write(TILE_PREDICTIONS, predictions, fingerprint=made)
    classified = len(hotels) if table["used"].any() else 0
    return Outcome(
        title, "done", len(hotels), classified, None, _verdicts(table), {"Classifiers": table}
    )
