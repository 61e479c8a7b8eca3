"""Kill runs and backfills at seeded points, and check that the lake recovers.

    python benchmarks/crashes.py --points 20

A point is a number of files written, drawn without replacement, plus up to 20 ms.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import psutil

from stayrank.config import Settings
from stayrank.schemas import all_tables
from stayrank.simulate.demo import demo_project
from stayrank.simulate.world import Scenario, simulate
from stayrank.weeks import week_of

SCENARIO = Scenario(cities=2, hotels=20, weeks=6)
EARLIER = SCENARIO.as_of - timedelta(days=3)
WEEKS = [week_of(SCENARIO.as_of - timedelta(weeks=n)) for n in (2, 1)]
JOBS = {
    "run": ["run", "--as-of", str(SCENARIO.as_of)],
    "backfill": ["backfill", "--from", WEEKS[0], "--to", WEEKS[1]],
}
COMPARED = ["rankings", "ranking_history", "markets", "bookings"]


def start(folder: Path, arguments: list[str]) -> subprocess.Popen[str]:
    command = [sys.executable, "-m", "stayrank", *arguments]
    return subprocess.Popen(
        command, cwd=folder, text=True, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
    )


def finish(folder: Path, arguments: list[str]) -> None:
    process = start(folder, arguments)
    said = process.communicate(timeout=900)[1]
    if process.returncode:
        raise AssertionError(said)


def cut_power(pid: int) -> None:
    """Kill a process and all its descendants at one moment."""
    root = psutil.Process(pid)
    root.suspend()
    family = [root, *root.children(recursive=True)]
    for end in (psutil.Process.suspend, psutil.Process.kill):
        for member in family:
            with suppress(psutil.NoSuchProcess):
                end(member)
    psutil.wait_procs(family[1:], timeout=10)


def written_since(lake: Path, moment: int) -> int:
    return sum(path.stat().st_mtime_ns > moment for path in lake.glob("*/*.parquet"))


def read_everything(lake: Path) -> dict[str, pd.DataFrame]:
    """Every table as another tool would read it. Fails on a torn file or a doubled row."""
    frames = {}
    for table in all_tables():
        if any((lake / table.name).glob("*.parquet")):
            frame = frames[table.name] = pd.read_parquet(lake / table.name)
            if table.key and frame.duplicated(list(table.key)).any():
                raise AssertionError(f"{table.name} has a row twice")
    return frames


def trials(folder: Path, points: int, *, every_stage: bool) -> Iterator[str]:
    """Run that many trials, half on each job, raising at the first that does not recover."""
    if every_stage:
        with demo_project(folder, replace(SCENARIO, hotels=30)):
            pass
    else:
        text = simulate(SCENARIO).write(folder)
        (folder / "stayrank.toml").write_text(f'{text}\n[demand]\nmodel = "logit"\n')
    lake, saved = folder / "data_lake", folder / "saved_lake"
    bookings = pd.read_csv(folder / "bookings.csv", dtype=str)
    bookings[bookings["booked_on"] < str(EARLIER)].to_csv(folder / "bookings.csv", index=False)
    finish(folder, ["run", "--as-of", str(EARLIER)])
    bookings.to_csv(folder / "bookings.csv", index=False)
    published = set(read_everything(lake)["rankings"][["city", "week"]].itertuples(index=False))
    lake.rename(saved)

    def restore() -> int:
        shutil.rmtree(lake, ignore_errors=True)
        shutil.copytree(saved, lake)
        return time.time_ns()

    rng = np.random.default_rng(0)
    for name, job in JOBS.items():
        began = restore()
        finish(folder, job)
        expected, total = read_everything(lake), written_since(lake, began)
        for point in sorted(rng.choice(np.arange(1, total - 1), points // 2, replace=False)):
            began = restore()
            process = start(folder, job)
            while process.poll() is None and written_since(lake, began) < point:
                time.sleep(0.02)
            time.sleep(rng.uniform(0, 0.02))
            process.kill()
            process.communicate()
            if process.returncode != -9:
                raise AssertionError(f"{name} ended before file {point}")
            left = read_everything(lake)["rankings"][["city", "week"]]
            if not published <= set(left.itertuples(index=False)):
                raise AssertionError("a published market was lost")
            finish(folder, job)
            found = read_everything(lake)
            for table in COMPARED:
                pd.testing.assert_frame_equal(found[table], expected[table], obj=table)
            yield f"{name}: killed after file {point} of {total}; recovered"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--points", type=int, default=20)
    points = parser.parse_args().points
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["PREFECT_HOME"] = f"{scratch}/prefect"
        from stayrank.flows.hosting.server import connected

        with connected(Settings()):
            for line in trials(Path(scratch, "project"), points, every_stage=True):
                print(line, flush=True)


if __name__ == "__main__":
    main()
