"""Kill runs, backfills and the whole of `up` at seeded points, and check that all recovers.

    python benchmarks/crashes.py --commands 90 --ups 10 [--every-stage]

A point is a number of files written, plus up to 20 ms. Commands are forked from a process that has
done their imports, which saves most of a trial's time.
"""

import argparse
import multiprocessing
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from typing import Any

import httpx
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
JOBS = {"run": ["run"], "backfill": ["backfill", "--from", WEEKS[0], "--to", WEEKS[1]]}
COMPARED = ["rankings", "ranking_history", "markets", "bookings"]
PRELOADED = ["stayrank.flows.nightly", "stayrank.flows.backfill", "stayrank.flows.hosting.server"]
PRELOADED += ["stayrank.demand.fit", "stayrank.report.page", "stayrank.simulate.demo"]
PATIENCE = 1800


def command(folder: Path, arguments: list[str], server: dict[str, Any]) -> None:
    from prefect.settings import temporary_settings

    from stayrank.cli import main

    os.chdir(folder)
    sys.argv[1:] = arguments
    with Path("said.txt").open("w") as said, temporary_settings(server):
        os.dup2(said.fileno(), 1)
        os.dup2(said.fileno(), 2)
        main()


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


def wait_for(condition: Callable[[], Any], every: float) -> Any:
    deadline = time.monotonic() + PATIENCE
    while not (found := condition()):
        if time.monotonic() > deadline:
            raise AssertionError("gave up waiting")
        time.sleep(every)
    return found


class Trials:
    """A project with one night behind it and three more days of bookings to rank."""

    def __init__(self, folder: Path, *, every_stage: bool = False) -> None:
        if every_stage:
            with demo_project(folder, replace(SCENARIO, hotels=30)):
                pass
        else:
            text = simulate(SCENARIO).write(folder)
            (folder / "stayrank.toml").write_text(f'{text}\n[demand]\nmodel = "logit"\n')
        self.folder, self.lake, self.saved = folder, folder / "data_lake", folder / "saved_lake"
        self.rng, self.forks = np.random.default_rng(0), multiprocessing.get_context("forkserver")
        self.forks.set_forkserver_preload(PRELOADED)
        bookings = pd.read_csv(folder / "bookings.csv", dtype=str)
        bookings[bookings["booked_on"] < str(EARLIER)].to_csv(folder / "bookings.csv", index=False)
        self.finish(["run", "--as-of", str(EARLIER)])
        bookings.to_csv(folder / "bookings.csv", index=False)
        self.published = self.markets()
        self.lake.rename(self.saved)

    def start(self, arguments: list[str]) -> Any:
        from prefect.settings import get_current_settings

        api = get_current_settings().api
        given = self.folder, arguments, {"api.url": api.url, "api.auth_string": api.auth_string}
        process = self.forks.Process(target=command, args=given)
        process.start()
        return process

    def finish(self, arguments: list[str]) -> None:
        process = self.start(arguments)
        process.join(PATIENCE)
        if process.exitcode != 0:
            process.kill()
            raise AssertionError((self.folder / "said.txt").read_text())

    def markets(self) -> set[tuple[str, str]]:
        rankings = read_everything(self.lake)["rankings"]
        return set(zip(rankings["city"], rankings["week"], strict=True))

    def restore(self) -> None:
        shutil.rmtree(self.lake, ignore_errors=True)
        shutil.copytree(self.saved, self.lake)
        self.began = time.time_ns()

    def points(self, job: list[str], count: int) -> list[int]:
        """Do a job undisturbed, and draw points spread over the files that it writes."""
        self.restore()
        self.finish(job)
        self.expected, self.total = read_everything(self.lake), written_since(self.lake, self.began)
        return sorted(np.resize(self.rng.permutation(np.arange(1, self.total - 1)), count))

    def reach(self, point: int) -> None:
        wait_for(lambda: written_since(self.lake, self.began) >= point, 0.02)
        time.sleep(self.rng.uniform(0, 0.02))

    def check_nothing_lost(self) -> None:
        if not self.published <= self.markets():
            raise AssertionError("a published market was lost")

    def check_recovered(self) -> None:
        found = read_everything(self.lake)
        for table in COMPARED:
            pd.testing.assert_frame_equal(found[table], self.expected[table], obj=table)

    def of_commands(self, count: int) -> Iterator[str]:
        """Kill that many commands, half of each job, raising at the first that does not recover."""
        for name, job in JOBS.items() if count else ():
            for point in self.points(job, count // 2):
                self.restore()
                process = self.start(job)
                self.reach(point)
                process.kill()
                process.join()
                if process.exitcode != -9:
                    raise AssertionError(f"{name} ended before file {point}")
                self.check_nothing_lost()
                self.finish(job)
                self.check_recovered()
                yield f"{name}: killed after file {point} of {self.total}; recovered"

    def of_up(self, count: int) -> Iterator[str]:
        """Kill `up`, its server and its scheduled run together, and then only start `up` again."""
        from stayrank.flows.hosting.login import server_login
        from stayrank.flows.hosting.server import free_port

        if not count:
            return
        points, port = self.points(JOBS["run"], count), free_port()
        api = httpx.Client(base_url=f"http://127.0.0.1:{port}/api", timeout=300, trust_env=False)
        api.auth = httpx.BasicAuth(*server_login(self.folder / "prefect").split(":", 1))
        environment = {name: v for name, v in os.environ.items() if name != "PREFECT_API_URL"}
        environment |= {"PREFECT_HOME": str(self.folder / "prefect")}
        environment |= {"PREFECT_WORKER_QUERY_SECONDS": "3"}

        def start_up() -> subprocess.Popen[bytes]:
            arguments = [sys.executable, "-m", "stayrank", "up", "--port", str(port)]
            with (self.folder / "up.txt").open("a") as said:
                options: Any = {"env": environment, "stdout": subprocess.PIPE, "stderr": said}
                up = subprocess.Popen(arguments, cwd=self.folder, **options)
            if not (up.stdout and up.stdout.readline()):
                raise AssertionError((self.folder / "up.txt").read_text())
            return up

        def ended(due: str) -> list[str]:
            night = {"flow_runs": {"expected_start_time": {"after_": due, "before_": due}}}
            states = [run["state_type"] for run in api.post("flow_runs/filter", json=night).json()]
            is_over = {*states} <= {"CRASHED", "COMPLETED", "FAILED"} and {*states} != {"CRASHED"}
            return sorted(states) if is_over else []

        up = start_up()
        try:
            nightly = api.get("deployments/name/stayrank-nightly/nightly").json()["id"]
            for point in points:
                self.restore()
                tonight = {"tags": ["auto-scheduled"], "state": {"type": "SCHEDULED"}}
                made = api.post(f"deployments/{nightly}/create_flow_run", json=tonight).json()
                self.reach(point)
                cut_power(up.pid)
                up.wait()
                self.check_nothing_lost()
                up = start_up()
                states = wait_for(lambda run=made: ended(run["expected_start_time"]), 2)
                if states != ["COMPLETED", "CRASHED"]:
                    raise AssertionError(f"the night's runs ended as {states}")
                self.check_recovered()
                yield f"up: killed after file {point} of {self.total}; the night completed unaided"
        finally:
            up.terminate()
            up.wait()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--commands", type=int, default=90)
    parser.add_argument("--ups", type=int, default=10)
    parser.add_argument("--every-stage", action="store_true", help="use the demo's sources")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["PREFECT_HOME"] = scratch
        from stayrank.flows.hosting.server import connected

        with connected(Settings()):
            trials = Trials(Path(scratch, "project"), every_stage=options.every_stage)
            for kills in (trials.of_up(options.ups), trials.of_commands(options.commands)):
                for line in kills:
                    print(line, flush=True)


if __name__ == "__main__":
    main()
