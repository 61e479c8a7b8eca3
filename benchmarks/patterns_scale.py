"""Time and memory of `stayrank patterns` on simulated logs, beside mlxtend's Apriori alone.

    python benchmarks/patterns_scale.py [--events 1000000 10000000] [--places 500]

stayrank is timed as a whole command with default settings, from the CSV file to the hit rates.
mlxtend is timed only inside `apriori`, on the smallest log's device, place, hour and service.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from resource import RUSAGE_SELF, getrusage

SUPPORT = 0.001


def write_log(path: Path, events: int, places: int) -> None:
    import pyarrow as pa
    from pyarrow import csv

    from stayrank.simulate.patterns import simulate_log

    log = simulate_log(events, places=places).drop(columns="weather").astype({"time": "M8[s]"})
    csv.write_csv(pa.Table.from_pandas(log), path, csv.WriteOptions(quoting_style="none"))


def run_mlxtend(path: Path) -> tuple[float, float, int, str]:
    import pandas as pd
    from mlxtend.frequent_patterns import apriori

    log = pd.read_csv(path, usecols=["device", "place", "time", "service"])
    log["time"] = log["time"].str[11:13]
    one_hot = pd.get_dummies(log, sparse=True)
    del log
    wall, cpu = time.perf_counter(), time.process_time()
    itemsets = apriori(one_hot, SUPPORT, low_memory=True)
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    return wall, cpu, getrusage(RUSAGE_SELF).ru_maxrss, f"{len(itemsets):,} itemsets"


def run_stayrank(path: Path) -> tuple[float, float, int, str]:
    command = [sys.executable, "-m", "stayrank", "patterns", str(path), "--format", "json"]
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        output = process.stdout.read()
        usage = os.wait4(process.pid, 0)[2]
    wall, result = time.perf_counter() - start, json.loads(output)
    found = f"{len(result['rules']):,} rules at support {result['min_support']:g}"
    return wall, usage.ru_utime + usage.ru_stime, usage.ru_maxrss, found


def report(name: str, events: int, wall: float, cpu: float, peak_kib: int, found: str) -> None:
    print(
        f"{name:<9}{events:>11,} events {wall:7.1f} s wall {cpu:7.1f} s CPU "
        f"{peak_kib * 1024 / 1e9:5.2f} GB  {found}",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, nargs="+", default=[1_000_000, 10_000_000])
    parser.add_argument("--places", type=int, default=500)
    given = parser.parse_args()
    # Other processes do the heavy work, since a child's peak memory starts from its parent's.
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "log.csv")
        for events in given.events:
            with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
                pool.submit(write_log, path, events, given.places).result()
                if events == min(given.events):
                    report("mlxtend", events, *pool.submit(run_mlxtend, path).result())
            report("stayrank", events, *run_stayrank(path))


if __name__ == "__main__":
    main()
