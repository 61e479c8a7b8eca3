"""Geotag features against brute force on real places, and their cost at scale.

    python benchmarks/location_geotags.py DATA [--maps FOLDER] [--hotels 100000]

Brute force projects every tag around each hotel with PROJ and measures with GEOS. At scale there
are ten simulated tags a hotel, and the peer is scikit-learn's ball tree, on the points alone.
"""

import argparse
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import osmium
import pandas as pd
import shapely
from matplotlib.figure import Figure
from pyproj import Proj

from stayrank.config import Settings
from stayrank.config.location import HORIZON_METRES, NearSettings
from stayrank.geo.geonames import read_geonames
from stayrank.geo.nearby import measure
from stayrank.geo.osm import read_osm
from stayrank.geo.places import PAIR
from stayrank.geo.tags import MAPPED, Geotags, mark_coverage
from stayrank.lake import Lake
from stayrank.schemas.facts import GeotagFacts
from stayrank.schemas.location import COUNTED, GEOTAGS, HOTEL_PLACES, NEARBY

NEAR = NearSettings()


def hotels_in(extract: Path) -> pd.DataFrame:
    rows = []
    only = osmium.filter.TagFilter(("tourism", "hotel"))
    for thing in osmium.FileProcessor(extract).with_areas().with_filter(only):
        if thing.is_node():
            rows.append((thing.lon, thing.lat))
        elif thing.is_area():
            rows.append(np.mean([(n.lon, n.lat) for n in next(thing.outer_rings())], axis=0))
    return pd.DataFrame(np.array(rows), columns=PAIR)


def shapes_of(tags: Geotags) -> pd.Series:
    rows = tags.rows[tags.rows["kind"] != MAPPED].reindex(columns=["kind", *PAIR, "shape"])
    shapes, drawn = shapely.points(rows[PAIR].to_numpy()), rows["shape"].notna().to_numpy()
    shapes[drawn] = shapely.from_wkt(rows["shape"][drawn].to_numpy(object))
    return pd.Series(shapes, rows["kind"])


def brute_force(hotels: pd.DataFrame, shapes: pd.Series) -> pd.DataFrame:
    rows = []
    for longitude, latitude in hotels[PAIR].to_numpy():
        around = Proj(proj="aeqd", lon_0=longitude, lat_0=latitude, ellps="WGS84")
        flat = shapely.transform(shapes.to_numpy(), around, interleaved=False)
        metres = pd.Series(shapely.distance(shapely.Point(0, 0), flat), shapes.index)
        counts = (metres <= NEAR.restaurants_and_shops).groupby("kind").sum()
        rows.append(counts.reindex(COUNTED).combine_first(metres.groupby("kind").min()))
    return pd.DataFrame(rows)


def draw(name: str, hotels: pd.DataFrame, found: pd.DataFrame, shapes: pd.Series, to: Path) -> None:
    figure = Figure((18, 9), layout="constrained")
    low, high = hotels[PAIR].min() - 0.01, hotels[PAIR].max() + 0.01
    for axes, kind in zip(figure.subplots(2, 3).flat, [*NEARBY, "restaurants"], strict=True):
        values = found[kind].astype("float64")
        colours = values.map({0: "black", 1: "red"}).fillna("silver") if kind in NEARBY else values
        axes.scatter(*hotels[PAIR].to_numpy().T, c=colours, s=10)
        for part in shapely.get_parts(shapes[shapes.index == kind].to_numpy()):
            marker = "+" if part.geom_type == "Point" else ""
            axes.plot(*shapely.get_coordinates(part).T, color="tab:blue", marker=marker)
        legend = "red near, black not, grey unknown" if kind in NEARBY else "lighter is more"
        axes.set(title=f"{kind}: {legend}", aspect=1 / np.cos(np.radians(low["latitude"])))
        axes.set(xlim=(low.iloc[0], high.iloc[0]), ylim=(low.iloc[1], high.iloc[1]))
    to.mkdir(parents=True, exist_ok=True)
    figure.savefig(to / f"{name}.png")


def compare(name: str, hotels: pd.DataFrame, tags: Geotags, maps: Path | None) -> None:
    found = measure(hotels.assign(hotel=hotels.index), [(name, tags)], NEAR)
    shapes = shapes_of(tags)
    truth = brute_force(hotels, shapes)
    print(f"{name}: {len(hotels):,} hotels, {len(shapes):,} tags")
    for kind in tags.kinds:
        known = found[kind].notna()
        if kind in COUNTED:
            wrong, detail = found[kind] != truth[kind], f"median {found[kind].median():g}"
        else:
            wrong = found[kind] != (truth[kind] <= getattr(NEAR, kind))
            metres = found[f"{kind}_metres"].fillna(HORIZON_METRES)
            gap = (metres - truth[kind].clip(upper=HORIZON_METRES))[known].abs().max()
            detail = f"{found[kind].sum()} near, largest gap {gap:.2f} m"
        print(f"  {kind}: {known.sum()} known, {wrong[known].sum()} disagree; {detail}")
    if maps:
        draw(name, hotels, found, shapes, maps)


def invent(count: int, lake: Lake) -> None:
    """Cities of 200 hotels and 2,000 tags. A fifth of the tags are lines or areas."""
    rng = np.random.default_rng(0)
    centres = rng.uniform((-179, -60), (179, 60), (count // 200, 2))
    hotels, points = (centres.repeat(n, axis=0) for n in (200, 2_000))
    hotels, points = (pairs + rng.normal(0, 0.03, pairs.shape) for pairs in (hotels, points))
    kinds = rng.choice([*NEARBY, *COUNTED], len(points), p=[0.02, 0.01, 0.08, 0.09, 0.1, 0.3, 0.4])
    rows = pd.DataFrame(points, columns=PAIR).assign(kind=kinds, shape=pd.Series(dtype="str"))
    turns = np.linspace(0, 2 * np.pi, 8, endpoint=False)
    ring = 0.001 * np.column_stack([np.cos(turns), np.sin(turns)])
    is_line, is_area = kinds == "highway", np.isin(kinds, ["beach", "lake_or_river"])
    walks = rng.normal(0, 0.001, (is_line.sum(), 8, 2)).cumsum(axis=1)
    rows.loc[is_line, "shape"] = shapely.to_wkt(shapely.linestrings(points[is_line, None] + walks))
    rows.loc[is_area, "shape"] = shapely.to_wkt(shapely.polygons(points[is_area, None] + ring))
    rows.loc[is_line | is_area, PAIR] = np.nan
    facts = GeotagFacts(
        coverage={"kinds": [*NEARBY, *COUNTED], "reach": 750}, tags=len(rows), rejects=[]
    )
    lake.write(GEOTAGS, pd.concat([rows, mark_coverage(points)]), "osm", "simulated", facts=facts)
    places = pd.DataFrame(hotels, columns=PAIR)
    lake.write(HOTEL_PLACES, places.assign(hotel_id=places.index.astype(str)))


def at_scale(count: int) -> str:
    from sklearn.neighbors import BallTree

    from stayrank.tasks.geotags import measure_geotags

    with tempfile.TemporaryDirectory() as folder:
        lake = Lake(folder)
        invent(count, lake)
        start = time.process_time()
        measure_geotags.fn(Settings(lake=folder))
        ours, peak = time.process_time() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        hotels = np.radians(lake.read(HOTEL_PLACES)[PAIR[::-1]].to_numpy())
        tags = lake.read(GEOTAGS, columns=["kind", *PAIR]).dropna()
    start = time.process_time()
    for kind, some in tags[tags["kind"] != MAPPED].groupby("kind"):
        tree = BallTree(np.radians(some[PAIR[::-1]].to_numpy()), metric="haversine")
        if kind in COUNTED:
            tree.query_radius(hotels, 500 / 6_371_000, count_only=True)
        else:
            tree.query(hotels)
    return (
        f"{count:,} hotels, {10 * count:,} tags: {ours:.1f} CPU-s, peak {peak / 1024:,.0f} MiB "
        f"with making them; ball tree on the points {time.process_time() - start:.1f} CPU-s"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--maps", type=Path)
    parser.add_argument("--hotels", type=int, default=100_000)
    options = parser.parse_args()
    extract, singapore = options.data / "geo/monaco.osm.pbf", options.data / "singapore"
    compare("monaco", hotels_in(extract), read_osm(extract), options.maps)
    listings = pd.read_csv(singapore / "listings.csv.gz", usecols=PAIR)
    compare("singapore", listings, read_geonames(singapore / "geonames-SG.txt"), options.maps)
    for count in (options.hotels // 10, options.hotels):
        with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
            print(fresh.submit(at_scale, count).result())


if __name__ == "__main__":
    main()
