"""Simulated tiles, crowd votes and an opening survey for the demo."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd

from stayrank.simulate.serving import serve_folder
from stayrank.simulate.tiles import write_tiles
from stayrank.simulate.world import World

WORKER_ACCURACIES = (0.97, 0.95, 0.95, 0.92, 0.9, 0.9, 0.85, 0.6)
VOTES_A_HOTEL = 5
_WISHES = {
    "a fair price": 0.7,
    "clean rooms": 0.6,
    "friendly staff": 0.4,
    "free wifi and breakfast": 0.45,
    "close to the beach": 0.3,
    "a short walk to the city centre": 0.35,
    "near a metro station": 0.2,
    "good reviews": 0.25,
}


def simulate_votes(world: World) -> pd.DataFrame:
    """Five fallible votes each on half the hotels, 121 at most, as Mechanical Turk lists them."""
    rng = np.random.default_rng([world.scenario.seed, 5])
    hotels = world.hotels.sample(min(121, len(world.hotels) // 2), random_state=rng)
    workers = rng.random((len(hotels), len(WORKER_ACCURACIES))).argsort()[:, :VOTES_A_HOTEL].ravel()
    asked = hotels.loc[hotels.index.repeat(VOTES_A_HOTEL)]
    votes = {
        "WorkerId": [f"simulated-{worker + 1}" for worker in workers],
        "AssignmentStatus": "Approved",
        "Input.hotel_id": asked["hotel_id"].to_numpy(),
    }
    for feature in ("beach", "downtown"):
        is_right = rng.random(len(asked)) < np.take(WORKER_ACCURACIES, workers)
        votes[f"Answer.{feature}"] = np.where(is_right == (asked[feature] == 1), "yes", "no")
    return pd.DataFrame(votes)


def _answers(seed: int) -> pd.DataFrame:
    named = np.random.default_rng([seed, 6]).random((100, len(_WISHES))) < [*_WISHES.values()]
    answers = [", ".join(np.array([*_WISHES])[row]) or "nothing much" for row in named]
    return pd.DataFrame({"respondent": range(1, 101), "answer": answers})


def write_location(world: World, folder: Path, tiles: str = "tiles.mbtiles") -> str:
    """Save a world's tiles, votes and survey, and return the settings that name them."""
    write_tiles(world, folder / tiles)
    simulate_votes(world).to_csv(folder / "votes.csv", index=False)
    _answers(world.scenario.seed).to_csv(folder / "opening-survey.csv", index=False)
    return (
        '[sources.votes]\npath = "votes.csv"\n\n'
        '[sources.opening_survey]\npath = "opening-survey.csv"\n\n'
        f'[sources.tiles]\npath = "{tiles}"\n'
    )


@contextmanager
def provide(world: World, folder: Path) -> Iterator[tuple[str, str]]:
    saved = write_location(world, folder, "tiles")
    with serve_folder(folder / "tiles") as address:
        live = f'url = "{address}/{{z}}/{{x}}/{{y}}.jpg"\ndelay = 0'
        yield saved.replace('path = "tiles"', live), saved
