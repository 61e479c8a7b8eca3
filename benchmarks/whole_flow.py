"""Time and memory of the nightly flow, on simulated data, at the paper's scale and beyond.

    python benchmarks/whole_flow.py --scales 1 10

Scale 1 is 1,500 hotels in 15 cities, 13 weeks, 150,000 reviews and 6,000 tiles, with a survey and
a context log. Times are the flow runs' own, so they leave out Prefect's start, and the solver is
compiled beforehand. Linux only.
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from datetime import date, timedelta
from pathlib import Path

import pandas as pd

from stayrank.config import Settings
from stayrank.simulate import patterns, surveys
from stayrank.simulate.location import write_location
from stayrank.simulate.reviews import simulate_descriptions, simulate_reviews
from stayrank.simulate.world import DEMO, simulate

NIGHTS = {"first run": -2, "one new day": -1, "nothing new": -1, "a new day that ends a week": 0}


class Project:
    """A world's files, which grow a day at a time."""

    def __init__(self, folder: Path, scale: float) -> None:
        self.folder = folder
        world = simulate(replace(DEMO, cities=round(15 * scale), hotels=100, weeks=14))
        world = replace(world, hotels=world.hotels.merge(simulate_descriptions(world)))
        self.as_of, self.bookings = world.scenario.as_of, world.bookings
        self.reviews = simulate_reviews(world, round(150_000 * scale))
        parts = [world.write(folder), write_location(world, folder)]
        for part in (surveys, patterns):
            with part.provide(world, folder) as (_, saved):
                parts.append(saved)
        parts.append('[sources.reviews]\npath = "reviews.csv"\n')
        (folder / "stayrank.toml").write_text("\n".join(parts))

    def reveal(self, as_of: date) -> None:
        for name, rows, dated in (
            ("bookings", self.bookings, "booked_on"),
            ("reviews", self.reviews, "date"),
        ):
            known = rows[pd.to_datetime(rows[dated]) < pd.Timestamp(as_of)]
            known.to_csv(self.folder / f"{name}.csv", index=False)


def watch(folder: Path, as_of: date) -> pd.Series:
    """Run the flow, and give its process's resident megabytes over time."""
    command = [sys.executable, "-m", "stayrank", "run", "--as-of", str(as_of)]
    samples, page = {}, os.sysconf("SC_PAGE_SIZE") / 1e6
    with (folder / "log.txt").open("w") as log:
        process = subprocess.Popen(command, cwd=folder, stdout=log, stderr=log)
    while process.poll() is None:
        pages = Path(f"/proc/{process.pid}/statm").read_text().split()[1]
        samples[pd.Timestamp.now("UTC")] = int(pages) * page
        time.sleep(0.05)
    if process.returncode:
        raise SystemExit((folder / "log.txt").read_text())
    return pd.Series(samples)


def stages(folder: Path, memory: pd.Series) -> pd.DataFrame:
    """Stages overlap, so each is given the peak of the whole process while it ran."""
    runs = pd.read_parquet(folder / "data_lake/runs")
    last = runs[(runs["run_id"] == runs["run_id"].max()) & (runs["status"] != "skipped")]
    ends = last["started_at"] + pd.to_timedelta(last["seconds"] + 0.1, unit="s")
    last = last.assign(
        stage=[re.sub(r" as of .*|(?<=^rank) .*", "", name) for name in last["stage"]],
        peak_mb=[memory[a:b].max() for a, b in zip(last["started_at"], ends, strict=True)],
    )
    return last.groupby("stage", sort=False).agg({"seconds": "sum", "peak_mb": "max"})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scales", type=float, nargs="+", default=[1, 10])
    parser.add_argument("--nights", type=int, default=len(NIGHTS), help="how many of them to run")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["PREFECT_HOME"] = f"{scratch}/prefect"
        from prefect import get_client

        from stayrank.flows.hosting.server import connected

        with connected(Settings()), get_client(sync_client=True) as client:
            warm_up = Project(Path(scratch, "warm-up"), 0.2)  # compiles the solver
            warm_up.reveal(warm_up.as_of)
            watch(warm_up.folder, warm_up.as_of)
            for scale in given.scales:
                project, first = Project(Path(scratch, str(scale)), scale), None
                for night, offset in list(NIGHTS.items())[: given.nights]:
                    project.reveal(as_of := project.as_of + timedelta(days=offset))
                    memory = watch(project.folder, as_of)
                    newest = {"sort": "START_TIME_DESC", "limit": 1}
                    run = client.request("POST", "/flow_runs/filter", json=newest).json()[0]
                    seconds = run["total_run_time"]
                    first = first or seconds
                    print(
                        f"\nScale {scale:g}, {night}: {seconds:.1f} s ({seconds / first:.1%} of "
                        f"the first), peak {memory.max():,.0f} MB"
                    )
                    print(stages(project.folder, memory).round(1).to_string(), flush=True)


if __name__ == "__main__":
    main()
