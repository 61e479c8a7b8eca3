"""Time and memory of `stayrank patterns` on simulated logs, beside mlxtend's Apriori.

    python benchmarks/patterns_scale.py [--events 1000000 10000000] [--places 500]

Both count the itemsets of the smallest log's device, place, hour and service. stayrank is then
timed as a whole command with default settings, from the CSV file to the hit rates.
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

SUPPORT = 0.001


def write_log(path: Path, events: int, places: int) -> None:
    import pyarrow as pa
    from pyarrow import csv

    from stayrank.simulate.patterns import simulate_log

    log = simulate_log(events, places=places).drop(columns="weather").astype({"time": "M8[s]"})
    csv.write_csv(pa.Table.from_pandas(log), path, csv.WriteOptions(quoting_style="none"))


def compare_counting(path: Path) -> str:
    import numpy as np
    import pandas as pd
    from mlxtend.frequent_patterns import apriori

    from stayrank.patterns.itemsets import Baskets, count_itemsets, rows_needed

    log = pd.read_csv(path, usecols=["device", "place", "time", "service"])
    log = log.assign(time=log["time"].str[11:13]).astype("category")
    one_hot = pd.get_dummies(log, sparse=True)
    start = time.process_time()
    theirs = apriori(one_hot, SUPPORT, use_colnames=True, low_memory=True)
    their_seconds, start = time.process_time() - start, time.process_time()
    baskets = Baskets(log, [*log], np.ones(len(log), bool))
    ours = count_itemsets(baskets, rows_needed(SUPPORT, len(log)), None)
    our_seconds = time.process_time() - start

    their_counts = {row.itemsets: round(row.support * len(log)) for row in theirs.itertuples()}
    our_counts = {
        frozenset(f"{item[0]}_{baskets.label(item)}" for item in items): rows
        for items, (rows, _) in ours.items()
        if items
    }
    return (
        f"Counting {len(our_counts):,} itemsets: stayrank {our_seconds:.2f} s CPU, mlxtend "
        f"{their_seconds:.2f} s CPU. The same itemsets and counts: {our_counts == their_counts}."
    )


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
                    print(pool.submit(compare_counting, path).result(), flush=True)
            report("stayrank", events, *run_stayrank(path))


if __name__ == "__main__":
    main()
