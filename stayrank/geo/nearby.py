"""What geotags say is near each hotel."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from stayrank.config.location import HORIZON_METRES, NearSettings
from stayrank.geo.distances import METRES_A_DEGREE, count_within, metres_to_points, metres_to_shapes
from stayrank.geo.places import PAIR
from stayrank.geo.tags import MAPPED, Geotags
from stayrank.schemas.location import COUNTED, NEARBY


def _points(tags: Geotags, kind: str) -> np.ndarray:
    return tags.rows.loc[tags.rows["kind"] == kind, PAIR].dropna().to_numpy(float)


def _metres_covered(places: np.ndarray, tags: Geotags) -> np.ndarray:
    """How far around each place the file is complete. Negative outside its coverage."""
    west, south, east, north = tags.box
    longitude, latitude = places.T
    degrees = np.minimum(latitude - south, north - latitude)
    if east - west < 360:
        along = (longitude - west) % 360
        sideways = np.minimum(along, (east - west) % 360 - along)
        degrees = np.minimum(degrees, sideways * np.cos(np.radians(latitude)))
    is_mapped = np.isfinite(metres_to_points(places, _points(tags, MAPPED), tags.reach))
    return np.where(is_mapped, degrees * METRES_A_DEGREE, -1)


def _metres(places: np.ndarray, tags: Geotags, kind: str) -> np.ndarray:
    metres = metres_to_points(places, _points(tags, kind), HORIZON_METRES)
    if "shape" not in tags.rows:
        return metres
    shapes = tags.rows.loc[tags.rows["kind"] == kind, "shape"].dropna().to_numpy(object)
    return np.minimum(metres, metres_to_shapes(places, shapes, HORIZON_METRES))


def measure(
    hotels: pd.DataFrame, files: Iterable[tuple[str, Geotags]], near: NearSettings
) -> pd.DataFrame:
    """The `geotag_features` of hotels with coordinates, from each source's name and tags.

    A tag nearby says yes wherever the hotel is. A no needs a file whose edge is at least half the
    radius away, and a count the whole radius. Files may overlap, so the largest count is taken.
    """
    places = hotels[PAIR].to_numpy(float)
    nearest = {kind: np.full(len(places), np.inf) for kind in NEARBY}
    sources = {kind: np.full(len(places), None) for kind in NEARBY}
    counts = {kind: np.full(len(places), np.nan) for kind in COUNTED}
    for source, tags in files:
        covered = _metres_covered(places, tags)
        for kind in tags.kinds:
            if kind in COUNTED:
                radius = near.restaurants_and_shops
                found = count_within(places, _points(tags, kind), radius)
                counts[kind] = np.fmax(counts[kind], np.where(covered >= radius, found, np.nan))
                continue
            metres, radius = _metres(places, tags, kind), getattr(near, kind)
            speaks = (covered >= radius / 2) | (metres <= radius)
            wins = speaks & ((metres < nearest[kind]) | pd.isna(sources[kind]))
            nearest[kind][wins], sources[kind][wins] = metres[wins], source
    columns = {"hotel": hotels["hotel"].to_numpy(), **counts}
    for kind, metres in nearest.items():
        is_near = pd.Series(metres <= getattr(near, kind), dtype="boolean")
        columns[kind] = is_near.mask(pd.isna(sources[kind]))
        columns[f"{kind}_metres"] = np.where(np.isfinite(metres), metres.round(1), np.nan)
        columns[f"{kind}_source"] = sources[kind]
    return pd.DataFrame(columns)
