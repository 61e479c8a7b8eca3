"""Colour and texture of an overhead image, whichever way north points in it."""

import numpy as np
from numba import njit
from PIL import Image

HARMONICS = 8
_GRID = 32  # cells a side at which colour and texture are related to each other
_QUANTILES = np.array([0.1, 0.3, 0.5, 0.7, 0.9, 0.98])
_STEP = 6.0  # grey levels by which a neighbour counts as brighter or darker


def _pattern_classes() -> np.ndarray:
    """Each ring of eight neighbours by the length of its one arc, or 9 if it has several."""
    rings = np.arange(256)
    changes = np.bitwise_count(rings ^ ((rings << 1 | rings >> 7) & 255))
    return np.where(changes <= 2, np.bitwise_count(rings), 9).astype(np.int64)


_CLASSES = _pattern_classes()


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _scan(
    grey: np.ndarray,
    classes: np.ndarray,
    cells: np.ndarray,
    patterns: np.ndarray,
    harmonics: np.ndarray,
) -> None:
    """Add up edges and local ternary patterns over a grey image of shape (n, n).

    With m an edge's strength and θ its direction, `cells` (6, n/2, n/2) gains m, m·exp(2iθ),
    m·exp(4iθ) and the Laplacian's size, and `harmonics[k]` gains m·exp(2ikθ).
    """
    last = len(grey) - 1
    for row in range(last + 1):
        up, down = (row - 1 if row else 0), (row + 1 if row < last else last)
        for col in range(last + 1):
            left, right = (col - 1 if col else 0), (col + 1 if col < last else last)
            nw, n, ne = grey[up, left], grey[up, col], grey[up, right]
            w, centre, e = grey[row, left], grey[row, col], grey[row, right]
            sw, s, se = grey[down, left], grey[down, col], grey[down, right]
            brighter = darker = 0
            for neighbour in (nw, n, ne, e, se, s, sw, w):
                brighter = 2 * brighter + (neighbour > centre + _STEP)
                darker = 2 * darker + (neighbour < centre - _STEP)
            patterns[classes[brighter]] += 1
            patterns[10 + classes[darker]] += 1

            x = (3 * (ne - nw + se - sw) + 10 * (e - w)) / 32
            y = (3 * (sw - nw + se - ne) + 10 * (s - n)) / 32
            square = x * x + y * y + 1e-3
            strength = square**0.5
            turn = complex((x * x - y * y) / square, 2 * x * y / square)
            line = strength * turn
            corner = line * turn
            i, j = row >> 1, col >> 1
            cells[0, i, j] += strength / 4
            cells[1, i, j] += line.real / 4
            cells[2, i, j] += line.imag / 4
            cells[3, i, j] += corner.real / 4
            cells[4, i, j] += corner.imag / 4
            cells[5, i, j] += abs(n + s + e + w - 4 * centre) / 4
            harmonics[0] += strength
            for k in range(1, HARMONICS + 1):
                harmonics[k] += line
                line *= turn


def _halved(maps: np.ndarray) -> np.ndarray:
    rows = maps[..., ::2, :] + maps[..., 1::2, :]
    return (rows[..., ::2] + rows[..., 1::2]) * 0.25


def _quantiles(*maps: np.ndarray) -> np.ndarray:
    ordered = np.sort(np.reshape(maps, (len(maps), -1)))
    return ordered[:, (_QUANTILES * ordered.shape[1]).astype(int)].ravel()


def _edge_maps(cells: np.ndarray) -> list[np.ndarray]:
    """How strong each cell's edges are, how parallel, how right-angled, and how grainy it is."""
    strength = cells[0] + 0.5
    parallel, square = np.sqrt(cells[1:5:2] ** 2 + cells[2:5:2] ** 2) / strength
    return [np.log(strength), parallel, square, np.log(cells[5] + 1)]


def _texture(grey: np.ndarray) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """One scale's features, and its maps on the common grid."""
    side = len(grey) // 2
    cells = np.zeros((6, side, side), np.float32)
    patterns, harmonics = np.zeros(20), np.zeros(HARMONICS + 1, complex)
    _scan(grey, _CLASSES, cells, patterns, harmonics)
    features, maps = [np.sqrt(patterns / grey.size), np.abs(harmonics[1:] / harmonics[0])], []
    for width in (2, 4, 8, 16):
        if cells.shape[1] == _GRID:
            maps = _edge_maps(cells)
        if width in (4, 16):
            strength, parallel, square, _ = _edge_maps(cells)
            features.append(_quantiles(strength, parallel, square, square - parallel))
        cells = _halved(cells) if width < 16 else cells
    if not maps:  # the coarsest scale has a pixel to a cell
        down, across = np.gradient(grey)
        maps = [np.log(np.hypot(down, across) + 0.5)]
    return features, maps


def _colour(image: Image.Image) -> tuple[list[np.ndarray], list[np.ndarray]]:
    red, green, blue = np.asarray(image).transpose(2, 0, 1).astype(np.float32, order="C")
    light = (red + green + blue) / 3
    warm, leafy = (red - blue) / (light + 20), (green - (red + blue) / 2) / (light + 20)
    bins = np.zeros(light.shape, np.uint8)
    for channel, edges in (
        (light, (64, 128, 192)),
        (warm, (-0.15, -0.04, 0.04, 0.15)),
        (leafy, (-0.02, 0.02, 0.08)),
    ):
        bins *= len(edges) + 1
        for edge in edges:
            bins += channel > edge
    histogram = np.sqrt(np.bincount(bins.ravel(), minlength=80) / bins.size)
    hues = np.stack([warm, leafy])
    rising = hues[:, ::2, ::2] - hues[:, 1::2, 1::2]
    falling = hues[:, 1::2, ::2] - hues[:, ::2, 1::2]
    mottled = np.log(np.sqrt(rising**2 + falling**2) + 0.005)
    maps = [_halved(light) / 50, _halved(warm) * 8, _halved(leafy) * 20, *mottled]
    return [histogram, _quantiles(*maps)], maps


def colour_and_texture(image: Image.Image) -> np.ndarray:
    """The features of a 256 × 256 RGB image.

    They are a colour histogram; at three scales, local ternary patterns and the order in the
    edges' directions; and the matrix logarithm of the covariance of all of those over the image,
    which tells, say, smooth blue beside smooth yellow from the same colours on roofs.
    """
    features, maps = _colour(image.reduce(4))
    grey = np.asarray(image.convert("L").reduce(2), np.float32)
    for _ in range(3):
        more_features, more_maps = _texture(grey)
        features += more_features
        maps += more_maps
        grey = _halved(grey)
    centred = np.reshape(maps, (len(maps), -1)).astype(float)
    centred -= centred.mean(axis=1, keepdims=True)
    values, vectors = np.linalg.eigh(centred @ centred.T / _GRID**2)
    logarithm = vectors * np.log(values + 1e-3) @ vectors.T
    return np.concatenate([*features, logarithm[np.tri(len(maps), dtype=bool)]])
