"""Time and memory of fitting a large simulated search log, in one process or on Dask's workers.

python -m benchmarks.searches_scale [MILLIONS] [--workers]

The log repeats one simulated week under new dates and ids, and is read from Parquet a day at a
time. With --workers it is fitted by one worker, by two, and by two of which one is killed midway.
"""

import argparse
import os
import resource
import signal
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from datetime import date, timedelta
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Timer

import pandas as pd

from stayrank.config import Settings
from stayrank.searches.choices import Choices
from stayrank.searches.fit import DatedLog, choices_with, fit_days
from stayrank.simulate.searches import search_log
from stayrank.simulate.site import Site
from stayrank.spreading import on_cluster

SITE = Site(cities=10, hotels=100, travellers=1_850)  # about 220,000 rows a day


def write_week(folder: Path) -> list[int]:
    """Write a file for each day of the week, and give their rows."""
    week = search_log(SITE, days=7)
    days = [rows for _, rows in week.groupby(week["searched_at"].dt.date)]
    for number, rows in enumerate(days):
        rows.to_parquet(folder / f"{number}.parquet")
    return [*map(len, days)]


def read_days(folder: Path, days: Sequence[date]) -> Iterator[pd.DataFrame]:
    for day in reversed(days):
        weeks, number = divmod((day - SITE.start).days, 7)
        rows = pd.read_parquet(folder / f"{number}.parquet", use_threads=False)
        later = {name: rows[name] + timedelta(weeks=weeks) for name in ("searched_at", "check_in")}
        yield rows.assign(
            **later, **{n: rows[n] + f"-{weeks}" for n in ("search_id", "visitor_id")}
        )


def no_other_source() -> None:
    return None


def fit(log: DatedLog) -> Choices:
    settled, later = log.divided()
    return choices_with(fit_days(log, settled, Settings()), log, later)


def on_workers(log: DatedLog, count: int, kill_after: float | None = None) -> tuple[float, Choices]:
    """Time a fit by the clock, once the workers have started."""
    from distributed import LocalCluster

    cluster = LocalCluster(
        n_workers=count, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    )
    with cluster, on_cluster(cluster.scheduler_address):
        if kill_after:
            Timer(kill_after, os.kill, [cluster.workers[0].pid, signal.SIGKILL]).start()
        start = time.perf_counter()
        choices = fit(log)
        return time.perf_counter() - start, choices


def compare_workers(log: DatedLog) -> None:
    alone, expected = on_workers(log, 1)
    print(f"One worker: {alone:.0f} s", flush=True)
    for name, kill_after in (("Two", None), ("Two, with one killed", alone / 3)):
        seconds, found = on_workers(log, 2, kill_after)
        is_same = found.model == expected.model and found.hotels.equals(expected.hotels)
        print(f"{name}: {seconds:.0f} s, {alone / seconds:.2f} times as fast, same: {is_same}")


def main(millions: float, has_workers: bool) -> None:
    with TemporaryDirectory() as name:
        with ProcessPoolExecutor(1) as apart:  # so that the simulator's memory does not count
            week = apart.submit(write_week, Path(name)).result()
        count = round(millions * 1e6 * 7 / sum(week))
        sizes = {SITE.start + timedelta(days=n): week[n % 7] for n in range(count)}
        as_of = SITE.start + timedelta(days=count)
        log = DatedLog(sizes, partial(read_days, Path(name)), no_other_source, as_of)
        print(f"{sum(sizes.values()):,} rows", flush=True)
        if has_workers:
            compare_workers(log)
            return
        start = time.process_time()
        fit(log)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
        print(f"{time.process_time() - start:.0f} CPU s, {peak:.2f} GB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("millions", type=float, nargs="?", default=20)
    parser.add_argument("--workers", action="store_true")
    given = parser.parse_args()
    main(given.millions, given.workers)
