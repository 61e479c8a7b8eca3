"""Reading geotags, and measuring what is near each hotel."""

from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from stayrank.config import Settings
from stayrank.errors import InputError
from stayrank.geo.tags import MAPPED, Geotags
from stayrank.lake import Lake, digest_files, fingerprint
from stayrank.outcome import Outcome
from stayrank.schemas.location import GEOTAG_FEATURES, GEOTAGS, HOTEL_PLACES, NEARBY
from stayrank.schemas.sources import REJECTS
from stayrank.sources import find_files
from stayrank.tasks.stage import stage

FORMATS = {"osm": (".pbf", ".osm"), "geonames": (".txt", ".tsv", ".zip")}


def _store(lake: Lake, name: str, path: Path, made: str) -> None:
    from stayrank.geo.geonames import read_geonames
    from stayrank.geo.osm import read_osm

    tags = read_osm(path) if name == "osm" else read_geonames(path)
    facts = {
        "coverage": {"kinds": tags.kinds, "reach": tags.reach, "box": tags.box},
        "tags": int((tags.rows["kind"] != MAPPED).sum()),
        "rejects": tags.rejects.to_dict("records"),
    }
    lake.write(GEOTAGS, tags.rows, name, str(path), fingerprint=made, facts=facts)


@stage("read {name}")
def read_geotags(settings: Settings, name: str) -> Outcome:
    lake, title, source = Lake(settings.lake), f"read {name}", getattr(settings.sources, name)
    paths = find_files(source.path, f"sources.{name}", FORMATS[name]) if source else []
    paths = [path for path in paths if path.name.lower() != "readme.txt"]
    if source and not paths:
        raise InputError(f"{source.path} has only a readme. Correct sources.{name}.path.")
    made = {path: fingerprint(digest_files([path])) for path in paths}
    for path in paths:
        if not lake.is_fresh(made[path], [GEOTAGS], name, str(path)):
            _store(lake, name, path, made[path])
    for footer in lake.footers(GEOTAGS, name):
        if Path(footer.key[1]) not in made:
            lake.delete(GEOTAGS, *footer.key)
    if not source:
        lake.delete(REJECTS, name)
        return Outcome(title, "skipped")
    footers, whole = lake.footers(GEOTAGS, name), fingerprint(list(made.items()))
    rejects = pd.DataFrame([row for footer in footers for row in footer.facts["rejects"]])
    count = sum(footer.facts["tags"] for footer in footers)
    if lake.is_fresh(whole, [REJECTS], name):
        return Outcome(title, "unchanged", rows_out=count, rejected=len(rejects))
    lake.write(REJECTS, rejects, name, fingerprint=whole)
    return Outcome(title, rows_out=count, rejected=len(rejects))


def _stored(lake: Lake) -> Iterator[tuple[str, Geotags]]:
    for footer in lake.footers(GEOTAGS):
        rows = lake.read(GEOTAGS, *footer.key, columns=["kind", "longitude", "latitude", "shape"])
        yield footer.key[0], Geotags(rows, **footer.facts["coverage"])


@stage("measure geotags")
def measure_geotags(settings: Settings) -> Outcome:
    lake, title = Lake(settings.lake), "measure geotags"
    if not (files := [footer.fingerprint for footer in lake.footers(GEOTAGS)]):
        lake.delete(GEOTAG_FEATURES)
        return Outcome(title, "skipped")
    made = fingerprint(files, lake.digest(HOTEL_PLACES), settings.location.near)
    if lake.is_fresh(made, [GEOTAG_FEATURES]):
        return Outcome(title, "unchanged")
    from stayrank.geo.nearby import measure

    hotels = lake.read(HOTEL_PLACES).dropna(subset="latitude")
    features = measure(hotels, _stored(lake), settings.location.near)
    lake.write(GEOTAG_FEATURES, features, fingerprint=made)
    outside = features["hotel_id"][features[list(NEARBY)].isna().all(axis="columns")]
    notes = [
        f"{len(outside):,} hotels, such as {hotel}, lie outside every file of geotags. Add a file "
        "for their region, or check that their latitude and longitude are not swapped."
        for hotel in outside[:1]
    ]
    return Outcome(title, "done", len(hotels), len(hotels) - len(outside), notes=notes)
