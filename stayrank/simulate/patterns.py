"""A simulated context log with planted rules, and a questionnaire on context factors."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd

from stayrank.simulate.world import World

PLACES = ("Harbour", "Old Town", "Castle", "Beach", "Museum", "Station", "Market", "Gardens")
SERVICES = ("map", "tickets", "dinner", "audio guide", "taxi", "bike hire", "photo spots", "shops")
DEVICES = ("phone", "tablet", "watch")
PLANTED = (  # a condition, the service that it leads to, and how often
    ({"place": "Harbour", "hour": "19"}, "dinner", 0.85),
    ({"place": "Castle", "device": "tablet"}, "audio guide", 0.8),
    ({"place": "Station", "weather": "rain"}, "taxi", 0.75),
    ({"place": "Gardens"}, "bike hire", 0.5),
)
IMPORTANCE = {  # the mean answer on each factor
    "user": 4.3,
    "location": 4.5,
    "time": 4.2,
    "device": 3.8,
    "service": 4.1,
    "network bandwidth": 3.1,
    "temperature": 2.9,
    "law": 2.2,
}


def simulate_log(
    events: int,
    seed: int = 0,
    *,
    places: int = len(PLACES),
    planted: bool = True,
    start: date = date(2025, 1, 6),
) -> pd.DataFrame:
    """Thirteen weeks of events. Apart from the planted rules, all attributes are independent."""
    random = np.random.default_rng(seed)

    def draw(labels: list[str], weights: np.ndarray) -> pd.Categorical:
        codes = random.choice(len(labels), events, p=weights / weights.sum())
        return pd.Categorical.from_codes(codes, labels)

    users = max(events // 10, 1)
    names = [*PLACES, *(f"Sight {n}" for n in range(len(PLACES), places))][:places]
    hour = random.integers(8, 22, events)
    seconds = (
        random.integers(0, 91, events) * 86_400 + hour * 3600 + random.integers(0, 3600, events)
    )
    log = pd.DataFrame(
        {
            "user": draw([f"u{n}" for n in range(users)], random.lognormal(0, 0.8, users)),
            "device": draw(list(DEVICES), np.array([6.0, 3, 1])),
            "place": draw(names, 1 / np.arange(3, places + 3)),
            "time": pd.Timestamp(start) + pd.to_timedelta(seconds, unit="s"),
            "service": draw(list(SERVICES), 1 / np.arange(3, len(SERVICES) + 3)),
            "stay_seconds": random.lognormal(6.6, 0.9, events).astype(int),
            "service_seconds": random.lognormal(4.8, 0.8, events).astype(int),
            "count": 1 + random.poisson(0.7, events),
            "weather": draw(["dry", "rain"], np.array([3.0, 1])),
        }
    )
    for condition, service, share in PLANTED if planted else ():
        meets = [hour == int(v) if n == "hour" else log[n] == v for n, v in condition.items()]
        log.loc[np.logical_and.reduce([*meets, random.random(events) < share]), "service"] = service
    return log


def simulate_questionnaire(respondents: int = 102, seed: int = 0) -> pd.DataFrame:
    random = np.random.default_rng(seed)
    scale = np.array(["Strongly disagree", "Disagree", "Neutral", "Agree", "Strongly agree"])
    answers = {
        f"The {factor} affects what I do on a trip": scale[
            random.normal(mean - 1, 0.8, respondents).round().clip(0, 4).astype(int)
        ]
        for factor, mean in IMPORTANCE.items()
    }
    return pd.DataFrame({"Age": random.integers(18, 75, respondents)} | answers)


@contextmanager
def provide(world: World, folder: Path) -> Iterator[tuple[str, str]]:
    seed = world.scenario.seed
    log = simulate_log(8000, seed, start=world.scenario.start)
    log.sort_values("time").to_csv(folder / "context-log.csv", index=False)
    simulate_questionnaire(seed=seed).to_csv(folder / "context-questionnaire.csv", index=False)
    drawn = (log["user"].value_counts(sort=False) - 9).abs().idxmin()
    settings = (
        '[sources.context_log]\npath = "context-log.csv"\nattributes = ["weather"]\n\n'
        '[sources.context_questionnaire]\npath = "context-questionnaire.csv"\n\n'
        f'[patterns]\ndraw_user = "{drawn}"\n'
    )
    yield settings, settings
