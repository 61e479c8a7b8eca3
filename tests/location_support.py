"""Running the location stages without Prefect, and making small inputs for them."""

import io

import numpy as np
import pandas as pd
from PIL import Image

from stayrank.config import Settings
from stayrank.lake import Lake
from stayrank.schemas.sources import HOTELS
from stayrank.tasks import geotags, location, tiles
from stayrank.tasks.hotels import list_hotels


def run_location(settings):
    """Each stage's outcome, by its name."""
    outcomes = [
        location.code_opening_survey.fn(settings),
        list_hotels.fn(settings),
        location.locate_hotels.fn(settings),
        *(read.fn(settings) for read in geotags.GEOTAG_STAGES.values()),
        geotags.measure_geotags.fn(settings),
        location.ingest_votes.fn(settings),
        location.label_hotels.fn(settings),
        location.ingest_crime.fn(settings),
        tiles.describe_tiles.fn(settings),
        tiles.classify_tiles.fn(settings),
        location.write_location.fn(settings),
    ]
    return {outcome.stage: outcome for outcome in outcomes}


def project(folder, hotels, location=None, **sources):
    """Settings, and a lake that already has these hotels."""
    given = {"sources": sources, "location": location or {}}
    settings = Settings.model_validate(given, context={"folder": folder})
    lake = Lake(settings.lake)
    lake.write(HOTELS, pd.DataFrame(hotels))
    return settings, lake


def noise(seed, side=256):
    pixels = np.random.default_rng(seed).integers(0, 256, (32, 32, 3), np.uint8)
    return Image.fromarray(pixels).resize((side, side), Image.Resampling.NEAREST)


def encoded(image, kind="PNG"):
    file = io.BytesIO()
    image.save(file, kind)
    return file.getvalue()
