"""Time and peak memory of the review stages, from a CSV file to the weekly features.

Usage: python benchmarks/text_scale.py [DATA_FOLDER] [--reviews 250000 1000000]

Hotels, dates and ratings are simulated. With the real data's folder, each text joins two real
Singapore reviews, for a real vocabulary and mix of languages; otherwise texts are simulated too.
"""

import argparse
import resource
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from stayrank.config import load_settings
from stayrank.simulate.reviews import simulate_descriptions, simulate_reviews
from stayrank.simulate.world import Scenario, simulate


def write_project(folder: Path, count: int, data: Path | None) -> None:
    """The last day's reviews are kept aside."""
    world = simulate(Scenario(cities=10, hotels=200, travellers=1))
    world.hotels[["hotel_id"]].merge(simulate_descriptions(world)).to_csv(
        folder / "hotels.csv", index=False
    )
    reviews = simulate_reviews(world, count)
    if data:
        real = pd.read_csv(data / "singapore" / "reviews.csv.gz")["comments"].dropna()
        one, other = (real.sample(count, replace=True, random_state=n).array for n in (0, 1))
        reviews["text"] = one + " " + other
    is_last = reviews["date"] == reviews["date"].max()
    reviews[~is_last].to_csv(folder / "reviews.csv", index=False)
    reviews[is_last].to_csv(folder / "last-day.csv", index=False, header=False)
    sources = (f'[sources.{name}]\npath = "{name}.csv"\n' for name in ("hotels", "reviews"))
    (folder / "stayrank.toml").write_text("".join(sources))


def run_stages(folder: Path, night: str) -> None:
    from stayrank.tasks.hotels import list_hotels
    from stayrank.tasks.review_text import score_reviews, write_review_features
    from stayrank.tasks.reviews import read_review_table
    from stayrank.tasks.sources import SOURCE_STAGES

    settings = load_settings(folder / "stayrank.toml")
    SOURCE_STAGES["hotels"].fn(settings)
    list_hotels.fn(settings)
    wall, seconds = time.perf_counter(), {}
    for stage in (read_review_table, score_reviews, write_review_features):
        start = time.process_time()
        name = stage.fn(settings).stage
        seconds[name] = time.process_time() - start
    print(
        f"  {night}: {sum(seconds.values()):.1f} CPU s, {time.perf_counter() - wall:.1f} s, peak "
        f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:,.0f} MiB "
        f"({', '.join(f'{name} {spent:.1f}' for name, spent in seconds.items())})",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", type=Path)
    parser.add_argument("--reviews", nargs="+", type=int, default=[250_000, 1_000_000])
    given = parser.parse_args()
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as processes:
        for count in given.reviews:
            with TemporaryDirectory() as scratch:
                folder = Path(scratch)
                processes.submit(write_project, folder, count, given.data).result()
                size = (folder / "reviews.csv").stat().st_size / 1024**2
                print(f"{count:,} reviews, {size:,.0f} MiB", flush=True)
                processes.submit(run_stages, folder, "first run").result()
                processes.submit(run_stages, folder, "nothing new").result()
                with (folder / "reviews.csv").open("ab") as file:
                    file.write((folder / "last-day.csv").read_bytes())
                processes.submit(run_stages, folder, "one more day").result()


if __name__ == "__main__":
    main()
