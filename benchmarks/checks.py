"""How the checks do on broken exports, on clean nights, and on real data.

python -m benchmarks.checks breaks [SEED] [SOURCE]
python -m benchmarks.checks clean [SEED]
python -m benchmarks.checks real FOLDER
python -m benchmarks.checks speed
"""

import sys
import time
import warnings
from collections import Counter
from datetime import timedelta
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

import stayrank
from benchmarks.checks_breaks import BREAKS, UNSEEN, Break
from benchmarks.checks_site import ATTRIBUTES, TABLES, Tables, day, exports, profiles_of, typed
from stayrank.checks.findings import Finding, by_fault, describe
from stayrank.checks.judging import judge, spans_to_set_aside
from stayrank.checks.profiles import profile
from stayrank.checks.readings import Readings
from stayrank.checks.rhythm import judge_age
from stayrank.checks.screening import Screen
from stayrank.checks.sources import EVIDENCE, day_number, row_cities, row_days, with_homes
from stayrank.config.operations import CheckSettings
from stayrank.errors import StayrankError
from stayrank.library import Fitted
from stayrank.releases.checks import compare_tastes

SETTINGS, DAYS = CheckSettings(), 35
SPANS = {"for a day": DAYS - 1, "for good": DAYS - 10, "from the start": -(10**5)}
SCOPES = [*product(("one city", "all"), SPANS)]


def findings(sources: dict[str, Readings], as_of) -> list[Finding]:
    """Give the findings of a night."""
    found = judge(sources, SETTINGS)
    for name in sources.keys() & EVIDENCE:
        daily = sources[name].current.groupby("day")["events"].sum()
        found += judge_age(name, dict(zip(daily.index.date, daily, strict=True)), as_of, 7)
    return found


def fit(tables: Tables, source: str) -> Fitted:
    """Fit searches where they are under test, and else bookings with the hotels and rates."""
    used = ["searches"] if source == "searches" else ["bookings", "hotels", "rates"]
    sources = {"searches": {"attributes": ATTRIBUTES}, "hotels": {"attributes": ["beach"]}}
    settings = {"sources": sources, "demand": {"model": "logit"}}
    with warnings.catch_warnings(action="ignore"):
        return stayrank.fit(**{n: tables[n] for n in used}, settings=settings, as_of=day(DAYS))


def distance(ours: Fitted, theirs: Fitted, cities: list[str]) -> np.ndarray:
    """Give each city's gap in utility, in log price, and in the hotels ranked."""
    gaps = []
    for city in cities:
        one, other = (fitted.rank(city).set_index("hotel_id") for fitted in (ours, theirs))
        moves = (one["utility"] - other["utility"]).dropna()
        prices = np.log(one["price"] / other["price"]).dropna()
        gaps.append(
            [moves.std(), (prices**2).mean() ** 0.5, 1 - len(moves) / max(len(one), len(other))]
        )
    return np.nan_to_num(gaps, nan=np.inf)


class Trial:
    """A clean site, on which one source is broken at a time."""

    def __init__(self, seed: int, source: str) -> None:
        self.source, self.table = source, TABLES[source]
        self.clean = exports(seed, 4, DAYS, 100 if source == "searches" else 300)
        self.profiles, self.homes = profiles_of(self.clean)
        self.cities = self.clean["searches"]["city"].value_counts().index.tolist()
        self.served = fit(self.clean, source)
        size = 100 if source == "searches" else 300
        others = [fit(exports(seed, 4, DAYS, size, draw), source) for draw in (1, 2)]
        noise = np.max([distance(self.served, one, self.cities) for one in others], axis=0)
        self.noise = np.maximum(noise, [0, 0.05, 0.1])

    def run(self, fault: Break, scope: str, span: str, city: str) -> tuple[str, str]:
        rows, table = self.clean[self.source], self.table
        first = day_number(day(0)) + SPANS[span]
        is_broken = (row_days(table, rows) >= first) | (self.source == "hotels")
        if scope == "one city":
            is_broken &= row_cities(table, typed(self.source, rows), self.homes) == city
        parts = rows[~is_broken].assign(_bad=False), fault.change(rows[is_broken]).assign(_bad=True)
        broken = pd.concat(parts, ignore_index=True)
        is_bad, stored = broken.pop("_bad"), typed(self.source, broken)

        # The last run saw the clean days before the break, or all but the last of a rewritten past.
        last = self.profiles[self.source]
        last = last[last["day"] < str(day(SPANS["for a day" if SPANS[span] < 0 else span]))]
        fresh = profile(table, stored, with_homes(self.homes, stored))
        sources = {name: Readings.first(own) for name, own in self.profiles.items()}
        sources[self.source] = Readings.first(last).updated([], np.ones(len(last), bool), fresh)
        every = findings(sources, day(DAYS))
        screen = Screen(spans_to_set_aside(sources, every, SETTINGS), self.homes)
        kept = screen(table, stored.assign(_bad=is_bad))
        if not (found := [one for one in every if not one.is_minor]):
            return self._unnoticed(kept[[*broken]])

        cause = by_fault(found)[0][0]
        is_right = cause.source == self.source and cause.column in (
            *fault.causes,
            "searched_at",
            "booked_on",
        )
        is_right &= scope == "all" or {one.city for one in found} == {city}
        is_right &= (
            SPANS[span] < 0
            or self.source == "hotels"
            or abs(cause.first_day - day(SPANS[span])).days <= 1
        )
        if not is_right:
            return "wrong cause", describe(cause)
        free = [
            name
            for name in self.cities
            if not any(f.is_open and f.city in (name, "") for f in found)
        ]
        if kept["_bad"].any() and free:
            verdict, detail = self._unnoticed(kept[[*broken]], free)
            if verdict == "harmful":
                return "caught in part, harmful", detail
        return "caught", describe(cause)

    def _unnoticed(self, rows: pd.DataFrame, cities: list[str] | None = None) -> tuple[str, str]:
        try:
            fitted = fit(self.clean | {self.source: rows}, self.source)
            gap = distance(self.served, fitted, cities := cities or self.cities)
        except StayrankError as error:
            return "refused by a reader or fit", error.problem
        noise = self.noise[[self.cities.index(city) for city in cities]]
        if (gap <= noise).all():
            return "harmless", ""
        failed = [c.detail for c in compare_tastes(self.served.model, fitted.model) if not c.passed]
        if failed:
            return "held by a model check", failed[0]
        worst = (gap / noise).max(axis=1).argmax()
        return "harmful", f"gaps {gap[worst].round(2)} against noise {noise[worst].round(2)}"


def breaks(seed: str = "1", *chosen: str) -> None:
    """Try each way twice, in scopes that take turns."""
    for source in chosen or BREAKS:
        trial, tally = Trial(int(seed), source), Counter[str]()
        for number, fault in enumerate(faults := BREAKS[source] + UNSEEN[source]):
            for turn in (number + int(seed), number + int(seed) + 4):
                scope, span = SCOPES[turn % len(SCOPES)]
                if source == "hotels":
                    scope, span = SCOPES[2 if turn == number + int(seed) else 5]
                verdict, detail = trial.run(fault, scope, span, trial.cities[number % 2])
                tally[f"{verdict}, unseen" if fault in UNSEEN[source] else verdict] += 1
                if verdict not in ("caught", "harmless"):
                    print(f"  {fault.name}, {scope}, {span}: {verdict}. {detail}", flush=True)
        print(f"{source}, {len(faults)} ways: {dict(tally)}", flush=True)


def replay(name: str, profiles: Tables, first: int = 0, tried: int = 12) -> None:
    """Count the nights that fail.

    A day is judged from earlier days alone, so the last night finds what every night would.
    Some nights are also judged by themselves, as the newest day and the agreement are not so.
    """
    days = pd.concat(own["day"] for source, own in profiles.items() if source in EVIDENCE)
    nights = pd.date_range(days.min(), days.max())[first:] + pd.Timedelta(days=1)
    failed, doubted, said = set(), set(), {}
    for night in nights[::-1][:: max(1, len(nights) // tried)]:
        sources = {n: Readings.first(own[own["day"] < night]) for n, own in profiles.items()}
        for one in findings(sources, night.date()):
            if one.is_minor:
                doubted.add((one.source, one.city, one.first_day))
                continue
            last = one.last_day + timedelta(days=1)
            failed |= {*nights[(nights.date > one.first_day) & (nights.date <= last)]}
            said.setdefault((one.source, one.city, one.first_day), describe(one))
    print(
        f"{name}: {len(failed)} of {len(nights)} nights fail; {len(doubted)} minor findings.",
        *[*said.values()][:8],
        sep="\n  ",
    )


def clean(*seeds: str) -> None:
    for seed in seeds or ["1"]:
        replay(f"Seed {seed}", profiles_of(exports(int(seed), 60, 228, 300))[0], first=28, tried=4)


def real(folder: str) -> None:
    from benchmarks.checks_real import real_tables

    for name, tables in real_tables(Path(folder)):
        replay(name, profiles_of(tables)[0])


def speed() -> None:
    """Time a night's profile and judgement with 2,000 cities, made by repeating twenty."""
    tables = exports(0, 20, 90, 1_000)
    start = time.process_time()
    profiles = profiles_of({"searches": tables["searches"]})[0]["searches"]
    print(
        f"Profiling: {len(tables['searches']) / (time.process_time() - start):,.0f} rows a second"
    )
    many = pd.concat([profiles.assign(city=profiles["city"] + str(n)) for n in range(100)])
    start = time.process_time()
    judge({"searches": Readings.first(many.reset_index(drop=True))}, SETTINGS)
    print(f"Judging {len(many):,} city-days: {time.process_time() - start:.1f} CPU seconds")


if __name__ == "__main__":
    {"breaks": breaks, "clean": clean, "real": real, "speed": speed}[sys.argv[1]](*sys.argv[2:])
