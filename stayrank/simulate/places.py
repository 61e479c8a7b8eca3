"""Invented cities and their hotels.

Every city has the same plan, in metres east and north of its centre: a downtown disc, and a
straight beach to the south with the sea beyond it.
"""

from itertools import product

import numpy as np
import pandas as pd

DOWNTOWN_RADIUS = 1_200.0
SHORE_NORTHING = -3_000.0
METRES_A_DEGREE = 111_195.0

_CITIES = ("Port Alder", "Bellhaven", "Carrow Bay", "Dunmere", "Eastwick Sands", "Fairlow")
_FIRST = "Amber Azure Cedar Coral Golden Harbour Ivory Juniper Laurel Maple Old Pearl Royal Willow"
_SECOND = "Anchor Bell Court Crown Garden Gate Heron Lantern Mill Park Sail Terrace Tower Well"
_THIRD = "Hotel Inn House Suites Lodge"


def invent_cities(count: int) -> pd.DataFrame:
    """`city`, and the `latitude` and `longitude` of its centre, in the open Atlantic."""
    number = np.arange(count)
    names = [_CITIES[n] if n < len(_CITIES) else f"City {n + 1}" for n in number]
    return pd.DataFrame(
        {"city": names, "latitude": 25 + number // 20 * 0.5, "longitude": -45 + number % 20 * 0.5}
    )


def invent_hotels(cities: pd.DataFrame, each: int, rng: np.random.Generator) -> pd.DataFrame:
    """Hotels with their true characteristics. `rating` is what reviewers give on average."""
    home = cities.loc[cities.index.repeat(each)].reset_index(drop=True)
    count = len(home)
    zone = rng.choice(["beach", "downtown", "suburb"], count, p=[0.25, 0.3, 0.45])
    angle = rng.uniform(0, 2 * np.pi, count)
    radius = (DOWNTOWN_RADIUS - 300) * np.sqrt(rng.random(count))
    outskirts = DOWNTOWN_RADIUS + rng.uniform(800, 3_000, count)
    east = np.select(
        [zone == "beach", zone == "downtown"],
        [rng.uniform(-4_000, 4_000, count), radius * np.cos(angle)],
        outskirts * np.cos(angle / 2),
    )
    north = np.select(
        [zone == "beach", zone == "downtown"],
        [SHORE_NORTHING + rng.uniform(20, 70, count), radius * np.sin(angle)],
        outskirts * np.sin(angle / 2),
    )
    stars = rng.choice([2.0, 3.0, 4.0, 5.0], count, p=[0.2, 0.35, 0.3, 0.15])
    names = [" ".join(words) for words in product(_FIRST.split(), _SECOND.split(), _THIRD.split())]
    styles = {
        "beach": ["romance", "family", "kids"],
        "downtown": ["business", "business", "tourist"],
        "suburb": ["business", "family", "tourist"],
    }
    return pd.DataFrame(
        {
            "city": home["city"],
            "hotel_id": [f"{n + 1:05d}" for n in range(count)],
            "name": rng.choice(names, count, replace=count > len(names)),
            "stars": stars,
            "rooms": np.exp(rng.normal(4.2, 0.7, count)).clip(8, 600).round(),
            "amenities": rng.binomial(24, 0.1 + 0.1 * stars).astype(float),
            "latitude": home["latitude"] + north / METRES_A_DEGREE,
            "longitude": home["longitude"]
            + east / METRES_A_DEGREE / np.cos(np.radians(home["latitude"])),
            "beach": (zone == "beach").astype(float),
            "downtown": (zone == "downtown").astype(float),
            "rating": rng.normal(3.5 + 0.1 * stars, 0.45).clip(1.5, 4.9),
            "category": [
                styles[z][n] for z, n in zip(zone, rng.integers(0, 3, count), strict=True)
            ],
        }
    )
