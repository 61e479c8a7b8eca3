"""Reading a clean search log from Parquet, beside DuckDB on one thread. Simulated data.

    python benchmarks/reading_speed.py [--millions 2] [--repeats 3]

DuckDB drops repeated rows and writes a Parquet file for each day, and checks nothing. Each step
runs in a process of its own. Times are the least CPU seconds of the repeats, after imports.
"""

import argparse
import resource
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb

from benchmarks.large_log import write_log
from stayrank.cli.check import findings
from stayrank.config import load_settings
from stayrank.tasks.sources import SOURCE_STAGES
from stayrank.tasks.stage import all_stages

PEER = """COPY (
    SELECT DISTINCT ON (search_id, hotel_id) *, CAST(searched_at AS DATE) AS day
    FROM read_parquet('{log}/*.parquet')
) TO '{out}' (FORMAT parquet, COMPRESSION zstd, PARTITION_BY day)"""
STEPS = ("duckdb", "check", "stage")


def run_step(step: str, folder: Path) -> None:
    """Run one step, and print its CPU seconds and its peak of memory in GB."""
    all_stages()
    with TemporaryDirectory() as out:
        settings = load_settings(folder / "stayrank.toml").model_copy(update={"lake": out})
        start = time.process_time()
        if step == "duckdb":
            duckdb.connect(config={"threads": 1}).execute(PEER.format(log=folder / "log", out=out))
        elif step == "check":
            errors = [finding for _, topic, finding in findings(settings) if topic == "error"]
            assert not errors, errors
        else:
            SOURCE_STAGES["searches"].fn(settings)
        seconds = time.process_time() - start
    print(seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--millions", type=float, default=2)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--step", nargs=2, help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.step:
        run_step(given.step[0], Path(given.step[1]))
        return
    runs: dict[str, list[list[float]]] = {step: [] for step in STEPS}
    with TemporaryDirectory() as folder:
        write_log(Path(folder), given.millions)
        for step in STEPS * given.repeats:
            printed = subprocess.check_output(
                [sys.executable, "-m", __spec__.name, "--step", step, folder]
            )
            runs[step].append(list(map(float, printed.split())))
    for step in STEPS:
        seconds, peak = min(runs[step])
        ratio = seconds / min(runs["duckdb"])[0]
        print(f"{step:<7} {seconds:5.1f} CPU s  {ratio:4.1f} times DuckDB's  {peak:.2f} GB")


if __name__ == "__main__":
    main()
