import gzip

import pytest

from stayrank.errors import InputError
from stayrank.geo.osm import read_osm

CORNERS = [(2, 43, 7), (3, 43, 7.01), (4, 43.01, 7.01), (5, 43.01, 7)]
NODES = [f'<node id="{n}" lat="{lat}" lon="{lon}"/>' for n, lat, lon in CORNERS]


def tagged(tags):
    return "".join('<tag k="{}" v="{}"/>'.format(*tag.split("=")) for tag in tags.split())


def node(tags, number=1):
    return f'<node id="{number}" lat="43" lon="7">{tagged(tags)}</node>'


def way(tags, number=9, refs=(2, 3, 4, 5, 2)):
    nodes = "".join(f'<nd ref="{ref}"/>' for ref in refs)
    return f'<way id="{number}">{nodes}{tagged(tags)}</way>'


def read(folder, *parts, name="map.osm"):
    text = f'<?xml version="1.0"?><osm version="0.6">{"".join(parts)}</osm>'.encode()
    (folder / name).write_bytes(gzip.compress(text) if name.endswith(".gz") else text)
    return read_osm(folder / name)


def kinds(tags):
    return [kind for kind in tags.rows["kind"] if kind != "mapped"]


@pytest.mark.parametrize("name", ["map.osm", "My.Map.OSM", "map.osm.gz"])
def test_ways_before_their_nodes(tmp_path, name):
    tags = read(tmp_path, node("amenity=cafe"), way("natural=beach"), *NODES, name=name)
    assert kinds(tags) == ["beach", "restaurants"] and tags.rejects.empty


def test_any_order_and_repeats_without_tags_give_the_same(tmp_path):
    member = '<member type="way" ref="8" role="outer"/>'
    lake = f'<relation id="1">{member}{tagged("type=multipolygon natural=water")}</relation>'
    ordered = [node("amenity=cafe", 2), *NODES[1:], way("", 8), way("natural=beach"), lake]
    expected = read(tmp_path, *ordered)
    assert kinds(expected) == ["beach", "lake_or_river", "restaurants"]
    assert read(tmp_path, *ordered[::-1], *NODES, way("")).rows.equals(expected.rows)
    assert read(tmp_path, *NODES, way(""), *ordered[::-1]).rows.equals(expected.rows)


def test_ways_without_nodes_are_reported(tmp_path):
    lost = way("natural=beach", 10, (6, 7))
    assert list(read(tmp_path, *NODES, way("natural=beach"), lost).rejects["row"]) == [10]
    with pytest.raises(InputError, match="Overpass"):
        read(tmp_path, node("amenity=cafe"), lost)


@pytest.mark.parametrize(
    ("tags", "counts"),
    [
        ("railway=station", True),
        ("public_transport=station bus=yes", True),
        ("railway=station disused=no", True),
        ("railway=station disused=yes", False),
        ("railway=station abandoned=yes", False),
        ("railway=station station=disused", False),
        ("disused:railway=station public_transport=station", False),
        ("railway=station usage=freight", False),
        ("railway=station railway:traffic_mode=freight", False),
        ("railway=yard public_transport=station", False),
        ("public_transport=platform highway=bus_stop", False),
    ],
)
def test_only_stations_that_take_passengers_are_transport(tmp_path, tags, counts):
    assert kinds(read(tmp_path, node(tags))) == ["public_transport"] * counts


@pytest.mark.parametrize(
    ("tags", "counts"),
    [
        ("landuse=reservoir", True),
        ("natural=water water=reservoir covered=no", True),
        ("landuse=reservoir covered=yes", False),
        ("natural=water location=underground", False),
        ("landuse=reservoir man_made=reservoir_covered", False),
    ],
)
def test_only_open_water_is_a_lake(tmp_path, tags, counts):
    assert kinds(read(tmp_path, *NODES, way(tags))) == ["lake_or_river"] * counts
