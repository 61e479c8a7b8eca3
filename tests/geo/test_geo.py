import zipfile

import numpy as np
import osmium
import pandas as pd
import pytest
import shapely
from location_support import project, run_location
from pyproj import Geod, Proj
from support import real

from stayrank.config.location import NearSettings
from stayrank.errors import InputError
from stayrank.geo.distances import count_within, metres_to_points, metres_to_shapes
from stayrank.geo.geonames import read_geonames
from stayrank.geo.nearby import measure
from stayrank.geo.osm import read_osm
from stayrank.geo.places import locate
from stayrank.schemas.location import GEOTAGS, LOCATION, NEARBY
from stayrank.schemas.sources import REJECTS

CENTRES = [(7.4, 43.7), (180.0, -17.0), (15.0, 78.0)]


def scatter(centre, count, rng, spread=0.02):
    pairs = rng.normal(centre, spread, (count, 2))
    pairs[:, 0] = (pairs[:, 0] + 180) % 360 - 180
    return pairs


def hotels(*pairs):
    frame = pd.DataFrame(pairs, columns=["longitude", "latitude"])
    return frame.assign(
        hotel=frame.index, hotel_id=frame.index.astype(str), city=frame.index.astype(str)
    )


@pytest.mark.parametrize("centre", CENTRES)
def test_distances_and_counts_of_points_are_geodesic(centre):
    rng = np.random.default_rng(0)
    places, points = scatter(centre, 30, rng), scatter(centre, 200, rng)
    truth = Geod(ellps="WGS84").inv(*places.repeat(200, 0).T, *np.tile(points, (30, 1)).T)[2]
    truth = truth.reshape(30, 200)
    assert metres_to_points(places, points, 9_000) == pytest.approx(truth.min(axis=1), abs=0.01)
    assert count_within(places, points, 900).tolist() == (truth <= 900).sum(axis=1).tolist()


@pytest.mark.parametrize("centre", CENTRES)
def test_distances_to_lines_agree_with_brute_force(centre):
    rng = np.random.default_rng(1)
    places = scatter(centre, 30, rng)
    spreads = [0.01] * 5 + [0.0002] * 30
    lines = [shapely.LineString(scatter(scatter(centre, 1, rng), 6, rng, s)) for s in spreads]
    truth = [
        shapely.distance(shapely.Point(0, 0), shapely.transform(lines, around, interleaved=False))
        for around in (Proj(proj="aeqd", lon_0=x, lat_0=y, ellps="WGS84") for x, y in places)
    ]
    found = metres_to_shapes(places, shapely.to_wkt(lines, 9), 9_000)
    assert found == pytest.approx(np.min(truth, axis=1), abs=1)


def test_a_lake_is_at_no_distance_inside_and_its_island_is_not_lake():
    lake = shapely.box(0, 0, 0.1, 0.1).difference(shapely.box(0.04, 0.04, 0.06, 0.06))
    places = np.array([[0.02, 0.02], [0.05, 0.05], [0.11, 0.05], [5, 5]])
    found = metres_to_shapes(places, np.array([lake.wkt]), 5_000)
    assert found == pytest.approx([0, 1105.7, 1113.2, np.inf], abs=0.1)


def test_coordinates_are_mended_or_reported():
    rows = [
        *((f"ok{n}", "Nice", 43.7, 7.26) for n in range(3)),
        ("swapped", "nice", 7.27, 43.71),
        ("beyond", "Singapore", 103.8, 1.3),
        ("zero", "Nice", 0, 0),
        ("range", "Nice", 437, 7.2),
        ("typo", "Nice", 143.7, 7.2),
        ("none", "Nice", None, None),
        ("later", None, 0, 0),
        ("later", "Nice", 43.72, 7.25),
        ("twice", "Nice", 43.7, 7.2),
        ("twice", "Suva", -18.1, 178.4),
        ("east", "Taveuni", -16.8, 179.99),
        ("west", "Taveuni", -16.8, -179.99),
    ]
    given = pd.DataFrame(rows, columns=["hotel_id", "city", "latitude", "longitude"])
    places = locate([given]).set_index("hotel_id")
    assert places.loc["twice", "latitude"].tolist() == [43.7, -18.1]
    places = places.drop("twice")
    assert places["latitude"].dropna().to_dict() == dict.fromkeys(["ok0", "ok1", "ok2"], 43.7) | {
        "swapped": 43.71,
        "beyond": 1.3,
        "later": 43.72,
        "east": -16.8,
        "west": -16.8,
    }
    assert places["problem"].dropna().str.split().str[-1].to_dict() == {
        "swapped": "round",
        "beyond": "round",
        "zero": "0)",
        "range": "range",
        "typo": "range",
        "none": "coordinates",
    }


def write_extract(path):
    """A road, a beach, a pond, a culvert and two shops, in a box from (0.9, 0.9) to (1.1, 1.1)."""
    header = osmium.io.Header()
    header.add_box(osmium.osm.Box(0.9, 0.9, 1.1, 1.1))
    square = np.array([(0, 0), (1, 0), (1, 1), (0, 1)])
    ways = [
        ({"highway": "motorway"}, [(0.95, 1.005), (1.05, 1.005)]),
        ({"natural": "beach"}, 0.99 + 0.02 * square),
        ({"natural": "water"}, 1.001 + 0.0002 * square),
        ({"waterway": "river", "tunnel": "culvert"}, [(0.99, 1), (1.01, 1)]),
        ({"shop": "mall"}, 1.001 + 0.001 * square),
        ({"highway": "residential"}, [(1.05, 0.95), (1.099, 0.95)]),
        ({"highway": "residential"}, [(1.099, 0.95), (1.099, 0.96)]),
    ]
    with osmium.SimpleWriter(path, header=header) as writer:
        writer.add_node(osmium.osm.mutable.Node(id=1, location=(1, 1.001), tags={"shop": "books"}))
        for number, (_, corners) in enumerate(ways, 1):
            for n, corner in enumerate(np.array(corners).tolist()):
                writer.add_node(osmium.osm.mutable.Node(id=10 * number + n, location=corner))
        for number, (tags, corners) in enumerate(ways, 1):
            nodes = [10 * number + n for n in range(len(corners))]
            nodes += nodes[:1] if len(nodes) > 2 else [999]  # cut off by the extract's edge
            writer.add_way(osmium.osm.mutable.Way(id=number, nodes=nodes, tags=tags))


def test_an_extract_says_no_only_where_it_is_complete(tmp_path):
    write_extract(tmp_path / "town.osm.pbf")
    places = hotels((1, 1), (1.05, 0.95), (1.099, 0.95), (0.92, 0.92), (30, 30))
    found = measure(places, [("osm", read_osm(tmp_path / "town.osm.pbf"))] * 2, NearSettings())
    assert found.loc[0, list(NEARBY)].tolist() == [True, False, False, False, True]
    assert found.loc[0, ["beach_metres", "highway_metres", "shops"]].tolist() == [0, 552.9, 2]
    assert found.loc[1, [*NEARBY, "shops"]].tolist() == [0] * 6
    assert found.loc[2:, [*NEARBY, "shops"]].isna().all(axis=None)


def dump(*rows):
    return "".join(
        f'{n}\tThe "Café\t\t\t{latitude}\t{longitude}\tP\t{code}\tXX\t\t\t\t\t\t{people}\t\t0\t\t\n'
        for n, (longitude, latitude, code, people) in enumerate(rows)
    )


def test_a_dump_speaks_only_for_the_kinds_it_has_and_is_forgotten_when_removed(tmp_path):
    rows = [(1, 1, "PPL", 50_000), (2, 1, "PPL", 90), (2, 1.001, "BCH", 0), (3, 99, "BCH", 0)]
    (tmp_path / "dumps").mkdir()
    (tmp_path / "dumps/readme.txt").write_text("Not a dump.")
    with zipfile.ZipFile(tmp_path / "dumps/XX.zip", "w") as archive:
        archive.writestr("readme.txt", "Not a dump. " * 99)
        archive.writestr("XX.txt", dump(*rows))
    places = hotels((1, 1), (2, 1), (3, 1))
    settings, lake = project(tmp_path, places, geonames={"path": "dumps"})
    assert "such as 2, lie outside" in run_location(settings)["measure geotags"].notes[0]
    table = lake.read(LOCATION)
    np.testing.assert_array_equal(table[["downtown", "beach"]], [[1, 0], [0, 1], [np.nan] * 2])
    assert table["beach_source"].dropna().tolist() == ["geonames"] * 2
    assert table[["highway", "public_transport", "shops"]].isna().all(axis=None)
    assert lake.read(REJECTS)["row"].tolist() == [4]
    assert {o.status for o in run_location(settings).values()} == {"unchanged", "skipped"}

    assert {o.status for o in run_location(project(tmp_path, places)[0]).values()} == {"skipped"}
    assert not lake.footers(LOCATION) + lake.footers(GEOTAGS)


@pytest.mark.parametrize("content", [b"", b"name,latitude,longitude\nx,1,2\n", bytes(range(256))])
@pytest.mark.parametrize("name", ["a.txt", "a.zip", "a.osm.pbf", "a.osm"])
def test_other_files_are_refused_by_name(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=f"is not a whole.*{name}"):
        (read_osm if "osm" in name else read_geonames)(tmp_path / name)


def test_monaco_and_singapore_together(tmp_path):
    casino, larvotto = (7.4275, 43.7392), (7.4365, 43.7478)
    raffles, siloso, kuala_lumpur = (103.8545, 1.2949), (103.8125, 1.2555), (101.7, 3.15)
    settings, lake = project(
        tmp_path,
        hotels(casino, larvotto, raffles, siloso, kuala_lumpur),
        osm={"path": str(real("geo/monaco.osm.pbf"))},
        geonames={"path": str(real("singapore/geonames-SG.txt"))},
    )
    run_location(settings)
    assert (lake.read(GEOTAGS, "osm")["kind"] == "beach").sum() == 9
    table = lake.read(LOCATION)
    np.testing.assert_array_equal(table["beach"], [0, 1, 0, 1, np.nan])
    np.testing.assert_array_equal(table["downtown"], [1, 1, 1, 0, np.nan])
    assert table["restaurants"][0] > 10
