"""Reading geotags, and measuring what is near each hotel."""

from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from stayrank.config import Settings
from stayrank.errors import InputError
from stayrank.geo.geonames import read_geonames
from stayrank.geo.nearby import measure
from stayrank.geo.osm import read_osm
from stayrank.geo.tags import MAPPED, Geotags
from stayrank.lake import Lake, code_digest, digest_files, fingerprint
from stayrank.markets.register import HotelRegister, hotel_label
from stayrank.outcome import Outcome
from stayrank.schemas.facts import GeotagFacts
from stayrank.schemas.location import GEOTAG_FEATURES, GEOTAGS, HOTEL_PLACES, NEARBY
from stayrank.schemas.sources import REJECTS
from stayrank.sources import find_files
from stayrank.tasks.stage import Stage, stage
from stayrank.tasks.stage_data import Files, Part

FORMATS = {"osm": (".pbf", ".osm"), "geonames": (".txt", ".tsv", ".zip")}


def _store(lake: Lake, name: str, path: Path, made: str) -> None:
    tags = read_osm(path) if name == "osm" else read_geonames(path)
    facts = GeotagFacts(
        coverage={"kinds": tags.kinds, "reach": tags.reach, "box": tags.box},
        tags=int((tags.rows["kind"] != MAPPED).sum()),
        rejects=tags.rejects.to_dict("records"),
    )
    lake.write(GEOTAGS, tags.rows, name, str(path), fingerprint=made, facts=facts)


def _reading_stage(name: str) -> Stage:
    @stage(
        f"read {name}",
        reads=[Files(f"sources.{name}.path", FORMATS[name])],
        writes=[Part(GEOTAGS, name), Part(REJECTS, name)],
        needs_any=[f"sources.{name}"],
    )
    def read_geotags(lake: Lake, settings: Settings) -> Outcome:
        """Store each file of geotags that has changed, and forget those that have gone."""
        location = getattr(settings.sources, name).path
        paths = find_files(location, f"sources.{name}", FORMATS[name])
        if not (paths := [path for path in paths if path.name.lower() != "readme.txt"]):
            raise InputError("It has only a readme.", f"Correct sources.{name}.path.", location)
        for path in paths:
            made = fingerprint(code_digest(f"stayrank.geo.{name}"), digest_files([path]))
            if not lake.is_fresh(made, [GEOTAGS], name, str(path)):
                _store(lake, name, path, made)
        for footer in lake.footers(GEOTAGS, name):
            if Path(footer.key[1]) not in paths:
                lake.delete(GEOTAGS, *footer.key)
        files = [footer.read(GeotagFacts) for footer in lake.footers(GEOTAGS, name)]
        rejects = pd.DataFrame([row for file in files for row in file.rejects])
        lake.write(REJECTS, rejects, name)
        notes = [
            f"{len(rejects):,} entries were left out, such as {first.row}: {first.reason}."
            for first in rejects[:1].itertuples()
        ]
        return Outcome(rows_out=sum(f.tags for f in files), rejected=len(rejects), notes=notes)

    return read_geotags


GEOTAG_STAGES = {name: _reading_stage(name) for name in FORMATS}


def _stored(lake: Lake) -> Iterator[tuple[str, Geotags]]:
    for footer in lake.footers(GEOTAGS):
        rows = lake.read(GEOTAGS, *footer.key, columns=["kind", "longitude", "latitude", "shape"])
        yield footer.key[0], Geotags(rows, **footer.read(GeotagFacts).coverage)


@stage(
    "measure geotags",
    reads=[GEOTAGS, HOTEL_PLACES],
    writes=[GEOTAG_FEATURES],
    settings=["location.near"],
    needs_any=[GEOTAGS],
)
def measure_geotags(lake: Lake, settings: Settings) -> Outcome:
    """Find what is near each hotel."""
    register = HotelRegister(lake.read(HOTEL_PLACES))
    hotels = register.hotels.dropna(subset="latitude")
    features = register.named(measure(hotels, _stored(lake), settings.location.near))
    lake.write(GEOTAG_FEATURES, features)
    outside = features[features[list(NEARBY)].isna().all(axis="columns")]
    notes = []
    if len(outside):
        example = hotel_label(*outside.iloc[0][["hotel_id", "city"]])
        notes.append(
            f"{len(outside):,} hotels, such as {example}, lie outside every file of geotags. Add a "
            "file for their region, or check that their latitude and longitude are not swapped."
        )
    return Outcome(rows_in=len(hotels), rows_out=len(hotels) - len(outside), notes=notes)
