"""Distances in metres from points to points, lines and areas, anywhere on Earth.

Everything is placed in three dimensions on the WGS 84 ellipsoid, so the antimeridian and the poles
are like anywhere else. Over 5 km, the straight line is under a millimetre short of the geodesic.
Coordinates are arrays of shape (n, 2): longitude, then latitude.
"""

import numpy as np
import shapely
from scipy.spatial import KDTree

METRES_A_DEGREE = 111_195.0  # on average
_RADIUS, _ECCENTRICITY_SQUARED = 6_378_137.0, 6.69437999014e-3
_PIECE_METRES = 200.0
_PAIRS_AT_ONCE = 500_000
_SHAPES_AT_ONCE = 100_000


def in_space(coordinates: np.ndarray) -> np.ndarray:
    """Metres from the Earth's centre, shape (n, 3)."""
    longitude, latitude = np.radians(coordinates).T
    normal = _RADIUS / np.sqrt(1 - _ECCENTRICITY_SQUARED * np.sin(latitude) ** 2)
    across, up = normal * np.cos(latitude), normal * (1 - _ECCENTRICITY_SQUARED) * np.sin(latitude)
    return np.column_stack([across * np.cos(longitude), across * np.sin(longitude), up])


def _index(positions: np.ndarray) -> KDTree:
    return KDTree(positions, balanced_tree=False)


def metres_to_points(places: np.ndarray, points: np.ndarray, horizon: float) -> np.ndarray:
    """To the nearest point; infinite where there is none within the horizon."""
    return _index(in_space(points)).query(in_space(places), distance_upper_bound=horizon)[0]


def count_within(places: np.ndarray, points: np.ndarray, metres: float) -> np.ndarray:
    return _index(in_space(points)).query_ball_point(in_space(places), metres, return_length=True)


def metres_to_shapes(places: np.ndarray, wkt: np.ndarray, horizon: float) -> np.ndarray:
    """To the nearest line or area: 0 inside an area, and infinite beyond the horizon."""
    best = np.full(len(places), float(horizon))
    positions, spots = in_space(places), shapely.STRtree(shapely.points(places))
    for start in range(0, len(wkt), _SHAPES_AT_ONCE):
        shapes = shapely.get_parts(shapely.from_wkt(wkt[start : start + _SHAPES_AT_ONCE]))
        is_area = shapely.get_dimensions(shapes) == 2
        areas = shapes[is_area]
        west, _, east, _ = shapely.bounds(areas).T
        # Maps cut areas at the antimeridian. One that is not cut would seem to span the globe.
        best[spots.query(areas[east - west < 180], "intersects")[1]] = 0
        lines = np.concatenate([shapes[~is_area], shapely.get_rings(areas)])
        _approach(best, positions, *_pieces(lines))
    return np.where(best < horizon, best, np.inf)


def _pieces(lines: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The middles and half-vectors of short straight pieces that make up the lines."""
    corners, line = shapely.get_coordinates(lines, return_index=True)
    joined = line[1:] == line[:-1]
    starts, steps = corners[:-1][joined], np.diff(corners, axis=0)[joined]
    steps[:, 0] = (steps[:, 0] + 180) % 360 - 180
    lengths = np.linalg.norm(in_space(starts + steps) - in_space(starts), axis=1)
    cuts = np.ceil(lengths / _PIECE_METRES).astype(int).clip(1)
    number = np.arange(cuts.sum()) - np.repeat(cuts.cumsum() - cuts, cuts)
    steps = np.repeat(steps / cuts[:, None], cuts, axis=0)
    starts = np.repeat(starts, cuts, axis=0) + number[:, None] * steps
    first, last = in_space(starts), in_space(starts + steps)
    return (first + last) / 2, (last - first) / 2


def _approach(
    best: np.ndarray, positions: np.ndarray, middles: np.ndarray, halves: np.ndarray
) -> None:
    """Lower `best` to the distance of any nearer piece.

    Pieces are tried in order of their middles' distance, until no further one can be nearer.
    """
    if not len(middles):
        return
    index, slack = _index(middles), np.linalg.norm(halves, axis=1).max()
    pending, tried = np.flatnonzero(best > 0), 4
    while len(pending):
        unsettled = []
        for rows in np.array_split(
            pending, min(len(pending), 1 + len(pending) * tried // _PAIRS_AT_ONCE)
        ):
            reach = best[rows].max() + slack
            apart, piece = index.query(positions[rows], tried, distance_upper_bound=reach)
            row, rank = np.nonzero(np.isfinite(apart))
            offset, half = (
                positions[rows[row]] - middles[piece[row, rank]],
                halves[piece[row, rank]],
            )
            along = np.vecdot(offset, half) / np.maximum(np.vecdot(half, half), 1e-12)
            metres = np.linalg.norm(offset - along.clip(-1, 1)[:, None] * half, axis=1)
            np.minimum.at(best, rows[row], metres)
            unsettled.append(rows[apart[:, -1] - slack < best[rows]])
        pending, tried = np.concatenate(unsettled), tried * 4
