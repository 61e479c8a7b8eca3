"""Geotags from an OpenStreetMap extract."""

from array import array
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import osmium
import pandas as pd
import shapely

from stayrank.errors import InputError
from stayrank.geo.distances import METRES_A_DEGREE
from stayrank.geo.tags import WHOLE_EARTH, Geotags, mark_coverage
from stayrank.schemas.location import COUNTED, NEARBY

REACH_METRES = 750
MIN_LAKE_SQUARE_METRES = 10_000
_VALUES = {
    "beach": {"natural": "beach", "leisure": "beach_resort"},
    "downtown": {"place": "city town"},
    "lake_or_river": {
        "natural": "water",
        "waterway": "river canal riverbank",
        "landuse": "reservoir",
    },
    "public_transport": {
        "railway": "station halt tram_stop subway_entrance",
        "amenity": "bus_station ferry_terminal",
        "public_transport": "station",
    },
    "highway": {"highway": "motorway motorway_link trunk trunk_link"},
    "restaurants": {"amenity": "restaurant cafe fast_food food_court bar pub"},
}
_KINDS = {
    (key, value): kind
    for kind, keys in _VALUES.items()
    for key, values in keys.items()
    for value in values.split()
}
_KEYS = sorted({key for key, _ in _KINDS})
_OUT_OF_USE = ("disused", "abandoned", "demolished", "razed", "proposed")
# Tags that take a kind away again.
_UNLESS = {
    "public_transport": {
        "station": "disused abandoned freight miniature",
        "usage": "freight industrial military tourism",
        "railway": "yard service_station disused abandoned construction proposed",
        "railway:traffic_mode": "freight",
        "passenger": "no",
        "construction": "yes",
        "access": "no private",
        "aerialway": "station",  # of a ski lift
    },
    "lake_or_river": {
        "water": "basin wastewater pool reflecting_pool fountain ditch drain",
        "covered": "yes roof",
        "location": "underground indoor",
        "man_made": "reservoir_covered storage_tank",
        "reservoir_type": "sewage tailings",
    },
}


def _kinds(tags: Any, is_node: bool) -> set[str]:
    kinds = {_KINDS[key, value] for key in _KEYS if (key, value := tags.get(key)) in _KINDS}
    if tags.get("shop", "no") not in ("no", "vacant"):
        kinds.add("shops")
    if not is_node:  # a town's outline is not its centre
        kinds.discard("downtown")
    former = (f"{state}:{key}" for state in _OUT_OF_USE for key in ("railway", "amenity"))
    if kinds and "railway" not in tags and "amenity" not in tags and any(k in tags for k in former):
        kinds.discard("public_transport")  # only half of its tags were retired
    if is_node or tags.get("tunnel", "no") != "no":
        kinds.discard("lake_or_river")
    return {
        kind
        for kind in kinds
        if not any(tags.get(key) == "yes" for key in _OUT_OF_USE)
        and not any(tags.get(key) in words.split() for key, words in _UNLESS.get(kind, {}).items())
    }


def _square_metres(area: shapely.Geometry) -> float:
    return area.area * METRES_A_DEGREE**2 * np.cos(np.radians(area.bounds[1]))


def _outlines(thing: Any, kinds: set[str]) -> Iterator[tuple[str, shapely.Geometry]]:
    """A closed way comes twice, as a way and as an area. Only roads and rivers stay lines."""
    tags = thing.tags
    lines = kinds & {"highway"}
    if tags.get("waterway") in ("river", "canal"):
        lines |= kinds & {"lake_or_river"}
    if thing.is_area():
        with suppress(RuntimeError):  # its rings do not close
            area = shapely.from_wkb(osmium.geom.WKBFactory().create_multipolygon(thing))
            flows = "waterway" in tags or tags.get("water") in ("river", "canal")
            is_pond = not flows and _square_metres(area) < MIN_LAKE_SQUARE_METRES
            yield from ((k, area) for k in kinds - lines if not (is_pond and k == "lake_or_river"))
        return
    runs: list[list[tuple[float, float]]] = [[]]
    for node in thing.nodes:
        if node.location.valid():
            runs[-1].append((node.lon, node.lat))
        else:  # cut off by the extract's edge
            runs.append([])
    is_area = len(runs) == 1 and len(runs[0]) > 3 and thing.is_closed() and tags.get("area") != "no"
    if runs := [run for run in runs if len(run) > 1]:
        line = shapely.MultiLineString(runs)
        yield from ((kind, line) for kind in (lines if is_area else kinds))


@contextmanager
def _in_order(path: Path) -> Iterator[osmium.io.File]:
    """The extract by type and id, as osmium needs it. Overpass writes ways before their nodes."""
    # By its name's ending alone, osmium would not know `.PBF`.
    form = "pbf" if path.suffix.lower() == ".pbf" else ".".join(path.name.lower().split(".")[-2:])
    with osmium.io.Reader(file := osmium.io.File(str(path), form), osmium.osm.NOTHING) as reader:
        header = reader.header()
    if header.get("sorting") == "Type_then_ID":
        yield file
        return
    with TemporaryDirectory() as folder:
        tagged, ordered = f"{folder}/tagged.osm.pbf", f"{folder}/sorted.osm.pbf"
        with osmium.SimpleWriter(tagged) as writer:
            osmium.apply(osmium.io.Reader(file), osmium.filter.EmptyTagFilter(), writer)
        things = osmium.MergeInputReader()
        things.add_file(tagged)  # Overpass repeats things without their tags; the first is kept
        things.add_buffer(path.read_bytes(), form)
        with osmium.SimpleWriter(ordered, header=header) as writer:
            things.apply(writer, simplify=True)
        yield osmium.io.File(ordered)


def read_osm(path: Path) -> Geotags:
    """Read an extract's tags. It covers the land near its roads and places, within its box."""
    try:
        with _in_order(path) as file:
            return _read(file, path)
    except (RuntimeError, ValueError, OSError, osmium.InvalidLocationError) as error:
        problem = "The file is not a whole OpenStreetMap extract."
        remedy = "Download it again, or take it out of sources.osm."
        raise InputError(problem, remedy, path, str(error)[:200]) from None


def _read(file: osmium.io.File, path: Path) -> Geotags:
    rows: list[tuple[str, float, float, str | None]] = []
    mapped = array("d")
    wanted = osmium.filter.KeyFilter(*_KEYS, "shop", "tourism")
    reader = osmium.FileProcessor(file).with_areas(wanted).with_filter(wanted)
    box, ways, unplaced = reader.header.box(), 0, []
    thing: Any
    for thing in reader:
        if thing.is_relation():
            continue
        kinds = _kinds(thing.tags, thing.is_node())
        if thing.is_node():
            if thing.location.valid():
                mapped.extend((thing.lon, thing.lat))
                rows += [(kind, thing.lon, thing.lat, None) for kind in sorted(kinds)]
            continue
        if thing.is_way():
            ways, nodes = ways + bool(kinds), thing.nodes
            for end in (nodes[0].location, nodes[-1].location) if len(nodes) else ():
                mapped.extend((end.lon, end.lat) if end.valid() else ())
            if kinds and not any(node.location.valid() for node in nodes):
                unplaced.append(thing.id)
        for kind, shape in _outlines(thing, kinds) if kinds else ():
            if kind in COUNTED:
                rows.append((kind, shape.centroid.x, shape.centroid.y, None))
            else:
                rows.append((kind, np.nan, np.nan, shapely.to_wkt(shape, 7)))
    if len(unplaced) > ways / 2:
        remedy = "Export it with its ways' nodes: in Overpass, end with `(._;>;); out;`."
        raise InputError("Most ways of the extract have no position.", remedy, path)
    reason = "the way with this id has no node in the file"
    tags = pd.DataFrame(rows, columns=["kind", "longitude", "latitude", "shape"])
    coverage = mark_coverage(np.frombuffer(mapped).reshape(-1, 2))
    low, high = box.bottom_left, box.top_right
    return Geotags(
        pd.concat([tags.sort_values("kind", kind="stable"), coverage], ignore_index=True),
        [*NEARBY, *COUNTED],
        REACH_METRES,
        (low.lon, low.lat, high.lon, high.lat) if box.valid() else WHOLE_EARTH,
        pd.DataFrame({"file": str(path), "row": unplaced, "reason": reason}),
    )
