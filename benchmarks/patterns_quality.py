"""Rules, coverage and hit rates on real logs; planted and false rules on simulated ones.

    python benchmarks/patterns_quality.py DATA [--seeds 20]

DATA holds context/edinburgh-visits.csv, toronto-visits.csv and fukui-log.csv.gz.
"""

import argparse
import json
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from stayrank.config.patterns import LogSource, PatternSettings
from stayrank.patterns.itemsets import Baskets
from stayrank.patterns.log import attributes_of, derive_context, read_log
from stayrank.patterns.mining import mine, rule_table
from stayrank.patterns.network import LAYERS, classify
from stayrank.patterns.study import study
from stayrank.simulate.patterns import PLANTED, simulate_log

VISITS = {"place": "poiID", "time": "startTime", "stay_seconds": "poiDuration", "service": "poiCat"}
FUKUI = {
    "user": "会員ID",
    "device": "UA",
    "time": "回答日時",
    "place": "回答エリア",
    "service": "訪問目的ALL",
    "companion": "同行者",
}
REAL = {
    "edinburgh-visits.csv": {"columns": VISITS},
    "toronto-visits.csv": {"columns": VISITS},
    "fukui-log.csv.gz": {"columns": FUKUI, "time_zone": "Asia/Tokyo"},
}


def measure_real(path: Path, **source: object) -> None:
    log = read_log(LogSource(path=str(path), **source)).rows
    found = study(log, PatternSettings())
    listed = found.rules[~found.rules["restates"]]
    print(f"\n{path.name}: {len(listed)} rules without restatements", *found.notes, sep="\n")
    print(listed.head(12)[["condition", "outcome", "rows", "confidence", "lift"]].to_string())
    print(found.coverage.to_string(), found.hit_rates.drop(columns="verdict").to_string(), sep="\n")
    activity = log.groupby("user")["user"].transform("size")
    for preset in ("default", "paper"):
        mined = classify(log, found.layers, PatternSettings(preset=preset))[0]
        light, active = mined[activity <= 3].mean(), mined[activity >= 15].mean()
        print(f"{preset}: mines {light:.0%} of light users' rows and {active:.0%} of active users'")


def rules_of(events: pd.DataFrame) -> pd.DataFrame:
    settings = PatternSettings()
    with tempfile.TemporaryDirectory() as folder:
        events.to_csv(f"{folder}/log.csv", index=False)
        log = read_log(LogSource(path=f"{folder}/log.csv", attributes=["weather"])).rows
    mined = classify(log, LAYERS, settings)[0]
    log = derive_context(log, settings.derive, settings.interesting_seconds)
    baskets = Baskets(log, attributes_of(log), mined)
    return rule_table(mine(baskets, settings).good, baskets)


def with_habits(events: pd.DataFrame, seed: int) -> pd.DataFrame:
    """Each user keeps one device, and mostly one place and service, none related to the others."""
    habitual = np.random.default_rng(seed).random(len(events)) < 0.7
    usual = events.groupby("user")[["device", "place", "service"]].transform("first")
    kept = {name: events[name].mask(habitual, usual[name]) for name in ("place", "service")}
    return events.assign(device=usual["device"], **kept)


def measure_simulated(seeds: int) -> None:
    recovered, alarms = 0, {"independent rows": 0, "users with habits": 0}
    for seed in range(seeds):
        rules = rules_of(simulate_log(8000, seed))
        found = [(json.loads(r.antecedent), json.loads(r.consequent)) for r in rules.itertuples()]
        recovered += sum((given, {"service": service}) in found for given, service, _ in PLANTED)
        noise = simulate_log(8000, seed, planted=False)
        alarms["independent rows"] += bool(len(rules_of(noise)))
        alarms["users with habits"] += bool(len(rules_of(with_habits(noise, seed))))
    print(f"\nPlanted rules found: {recovered} of {seeds * len(PLANTED)}")
    for kind, count in alarms.items():
        print(f"Logs of {kind} that gave any rule: {count} of {seeds}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--seeds", type=int, default=20)
    given = parser.parse_args()
    for name, source in REAL.items():
        measure_real(given.data / "context" / name, **source)
    measure_simulated(given.seeds)
