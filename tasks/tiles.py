"""Describing the tiles around each hotel, and classifying them."""

import pandas as pd

from stayrank.config import Settings
from stayrank.config.location import LocationSettings
from stayrank.errors import InputError
from stayrank.geo.location import known_values, training_labels
from stayrank.imagery.descriptions import Descriptions, describe_views
from stayrank.imagery.providers import open_provider
from stayrank.lake import Lake, code_digest, fingerprint
from stayrank.markets.register import HotelRegister
from stayrank.outcome import Outcome
from stayrank.schemas.facts import ClassifierFacts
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
from stayrank.tasks.stage_data import Folder, Measured

_DESCRIPTIONS = Folder("tile_descriptions", "{settings.location.features}")


def _descriptions(lake: Lake, location: LocationSettings) -> Descriptions:
    model = location.features == "vision" and location.vision_model
    version = fingerprint(code_digest("stayrank.imagery.descriptions"), model)[:12]
    return Descriptions(lake.store, location.features, version)


def _provider_version(lake: Lake, settings: Settings) -> object:
    assert settings.sources.tiles
    with open_provider(settings.sources.tiles, lake.store) as provider:
        return provider.version


@stage(
    "describe tiles",
    reads=[HOTEL_PLACES, Measured("sources.tiles", _provider_version)],
    writes=[TILE_VIEWS],
    keeps=[_DESCRIPTIONS],
    settings=["location", "sources.tiles"],
    needs_any=["sources.tiles"],
)
def describe_tiles(lake: Lake, settings: Settings) -> Outcome:
    """Cut out the images around each hotel, and describe those that are new."""
    source, location = settings.sources.tiles, settings.location
    assert source
    stored, register = _descriptions(lake, location), HotelRegister(lake.read(HOTEL_PLACES))
    with open_provider(source, lake.store) as provider:
        views, new, postponed = describe_views(register.hotels, provider, stored, location)
    views = register.named(views)
    usable = int(views["view"].count())
    if len(views) and not usable:
        raise InputError(
            f"No hotel has a usable image. The commonest problem: {views['problem'].mode()[0]}.",
            "Check [sources.tiles], the provider's key and location.zooms.",
        )
    lake.write(TILE_VIEWS, views)
    stored.discard_outdated()
    details = [f"{new:,} images are new."]
    notes = [*details, *problem_notes(views, "images")]
    if postponed:
        notes.append(f"The next run asks again for {postponed:,} images.")
    tables = {"Problems": views.dropna(subset="problem")[["hotel_id", "zoom", "problem"]]}
    counts = len(views), usable, len(views) - usable
    return Outcome("", "done", *counts, notes, tables, is_complete=not postponed, details=details)


@stage(
    "classify tiles",
    reads=[HOTEL_PLACES, TILE_VIEWS, CROWD_LABELS, GEOTAG_FEATURES, _DESCRIPTIONS],
    writes=[TILE_PREDICTIONS, TILE_CLASSIFIERS],
    settings=["location"],
    needs_any=["sources.tiles"],
)
def classify_tiles(lake: Lake, settings: Settings) -> Outcome:
    """Learn each feature from the hotels whose answer is known, and predict it for the others."""
    from stayrank.imagery.training import LabelledViews, describe_scores

    register = HotelRegister(lake.read(HOTEL_PLACES))
    names = register.numbered(lake.read(TILE_VIEWS)).dropna(subset="view")
    names = names.pivot(index="hotel", columns="zoom", values="view")
    views = _descriptions(lake, settings.location).features(names)
    hotels = register.hotels.take(names.index).reset_index(drop=True)
    labels, tagged = (
        register.numbered(lake.read(table)) for table in (CROWD_LABELS, GEOTAG_FEATURES)
    )
    earlier, old_scores = lake.footer(TILE_CLASSIFIERS), lake.read(TILE_CLASSIFIERS)
    predictions, scores, seen = hotels[["hotel"]].copy(), [], {}
    for feature in SEEN_FROM_ABOVE:
        known = training_labels(known_values(hotels["hotel"], feature, labels, tagged))
        examples = LabelledViews.choose(hotels.join(known.reset_index(drop=True)), views)
        seen[feature] = fingerprint(vars(examples), code_digest("stayrank.imagery.training"))
        if earlier and earlier.read(ClassifierFacts).examples.get(feature) == seen[feature]:
            scores.append(old_scores[old_scores["feature"] == feature])
        else:
            scores.append(examples.validate().assign(feature=feature))
        if scores[-1]["used"].any():
            predictions[feature] = examples.svm().probabilities(views)[:, 1].round(4)
    table = TILE_CLASSIFIERS.conform(pd.concat(scores))
    lake.write(TILE_CLASSIFIERS, table, facts=ClassifierFacts(examples=seen))
    lake.write(TILE_PREDICTIONS, register.named(predictions))
    classified = len(hotels) if table["used"].any() else 0
    notes, tables = describe_scores(table), {"Classifiers": table}
    details = notes if table.groupby("feature")["used"].any().all() else []
    return Outcome("", "done", len(hotels), classified, None, notes, tables, details=details)
