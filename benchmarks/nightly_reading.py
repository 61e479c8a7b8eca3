"""The cost of reading one new day of bookings, by the length of the history. Simulated data.

    python benchmarks/nightly_reading.py --days 120 1200

Each day has new bookings and amends 5% as many recent ones. The peer is pandas reading the whole
source, which does no checking. Times are CPU seconds: the median of the last nights.
"""

import argparse
import statistics
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from stayrank.config import Settings
from stayrank.tasks.sources import SOURCE_STAGES

LAST_DAY, NIGHTS = pd.Timestamp("2025-03-20"), 5


def export(age: int, rows: int) -> pd.DataFrame:
    """The export of the day that is `age` days before the last."""
    rng, amended = np.random.default_rng(age), rows // 20
    earlier = (age + rng.integers(1, 60, amended)) * rows + rng.integers(0, rows, amended)
    number = np.concatenate([np.unique(earlier), age * rows + np.arange(rows)])
    booked = LAST_DAY - pd.to_timedelta(number // rows, unit="D")
    check_in = booked + pd.to_timedelta(rng.integers(0, 60, len(number)), unit="D")
    return pd.DataFrame(
        {
            "booking_id": [f"B{n:x}" for n in pd.util.hash_array(number)],
            "hotel_id": number % 1500,
            "city": [f"City {n}" for n in number % 15],
            "booked_on": booked,
            "check_in": check_in,
            "check_out": check_in + pd.to_timedelta(rng.integers(1, 5, len(number)), unit="D"),
            "price": rng.lognormal(4.8, 0.4, len(number)).round(2),
        }
    )


def measure(folder: Path, days: int, rows: int, layout: str) -> dict[str, object]:
    (exports := folder / "exports").mkdir()
    given = {"lake": str(folder / "lake"), "sources": {"bookings": {"path": str(exports)}}}
    settings, seconds = Settings.model_validate(given), []
    for age in range(days + NIGHTS - 1, -1, -1):
        day = LAST_DAY - pd.Timedelta(days=age)
        file = exports / (f"{day:%Y-%m-%d}.csv" if layout == "daily" else "all.csv")
        export(age, rows).to_csv(file, index=False, header=not file.exists(), mode="a")
        if age <= NIGHTS:
            start = time.process_time()
            SOURCE_STAGES["bookings"].fn(settings)
            seconds.append(time.process_time() - start)
    start = time.process_time()
    for file in exports.iterdir():
        pd.read_csv(file, parse_dates=["booked_on", "check_in", "check_out"])
    return {
        "layout": layout,
        "days": days,
        "first read": seconds[0],
        "one new day": statistics.median(seconds[1:]),
        "pandas, all": time.process_time() - start,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--days", type=int, nargs="+", default=[120, 1200])
    parser.add_argument("--rows", type=int, default=2000, help="bookings a day")
    parser.add_argument("--layouts", nargs="+", default=["daily", "appended"])
    given, results = parser.parse_args(), []
    for layout in given.layouts:
        for days in given.days:
            with tempfile.TemporaryDirectory() as folder:
                results.append(measure(Path(folder), days, given.rows, layout))
    print(pd.DataFrame(results).round(2).to_string(index=False))


if __name__ == "__main__":
    main()
