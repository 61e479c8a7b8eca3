"""How the checks do on broken exports, on clean nights, and on real data.

python -m benchmarks.checks breaks SEED [SOURCE ...]    # `tune` leaves out the held-back breaks
python -m benchmarks.checks clean SEED ...              # the sources' checks alone
python -m benchmarks.checks real FOLDER
python -m benchmarks.checks clean-fits SEED SOURCE NIGHTS   # whole nights, with the model's checks
python -m benchmarks.checks real-fits FOLDER NIGHTS [SET ...]
python -m benchmarks.checks speed [CITIES]
"""

import sys
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import date, timedelta
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from benchmarks.checks_breaks import held_back, ways
from benchmarks.checks_nights import Project, days_of
from benchmarks.checks_real import real_tables
from benchmarks.checks_site import (
    ATTRIBUTES,
    Tables,
    day,
    exports,
    in_currencies,
    market,
    profiles_of,
    typed,
)
from benchmarks.checks_trials import MOST_REJECTED, SETTINGS, SPANS, Trial, daily_events
from stayrank.checks.findings import Finding, describe
from stayrank.checks.judging import judge
from stayrank.checks.readings import Readings, is_covered
from stayrank.checks.rejected import with_rejects
from stayrank.checks.rhythm import age_on, allowed_age, judge_age
from stayrank.checks.sources import EVIDENCE, SOURCES, day_of
from stayrank.config import Settings
from stayrank.lake import Lake
from stayrank.releases.findings import accept_findings
from stayrank.releases.lateness import KEPT_NIGHTS
from stayrank.releases.overrides import accept
from stayrank.schemas.searches import SEARCHES
from stayrank.tasks.checks import check_evidence

FIRST_NIGHT, NIGHTS, CITIES = 28, 200, 60


def breaks(seed: str, *chosen: str, is_tuning: bool = False) -> None:
    """Try each way once, in a span and a city that are drawn."""
    for name in chosen or SOURCES:
        trial, tally = Trial(int(seed), name), Counter[str]()
        rng = np.random.default_rng([int(seed), [*SOURCES].index(name)])
        faults = ways(trial.rows, rng) + ([] if is_tuning else held_back(trial.rows, rng))
        for fault in faults:
            span = SPANS[rng.integers(3)] if trial.source.day else SPANS[-1]
            city = [None, None, *trial.cities[:2]][rng.integers(4)]
            city = city if "city" in trial.source.table.names else None
            verdict, detail = trial.run(fault, span, city)
            tally[verdict] += 1
            if verdict not in ("caught", "refused", "harmless"):
                print(f"  {verdict}: {fault.name}, {city or 'all'}, {span}. {detail}", flush=True)
        print(f"{name}, {len(faults)} ways: {dict(tally)}", flush=True)


def late_sources(profiles: Tables, nights: pd.DatetimeIndex) -> Iterator[Finding]:
    """Judge the age of each source on every night, as its deliveries so far allow."""
    for name, own in profiles.items():
        daily, ages = daily_events(own), list[int]()
        for night in nights.date:
            max_age = allowed_age(SETTINGS.checks.max_input_age_days, ages[-KEPT_NIGHTS:])
            yield from judge_age(SOURCES[name], daily, night, max_age)
            if SOURCES[name].is_regular and (age := age_on(daily, night)):
                ages.append(age)


def replay(name: str, tables: Tables, rejects: Tables, first: int = 0, tried: int = 8) -> None:
    """Count the nights that the sources' checks fail.

    A day is judged from earlier days alone, so the last night finds what every night would.
    Some nights are also judged by themselves, as the newest day and the agreement are not so.
    """
    profiles, homes = profiles_of(tables)
    dated = [own["day"] for source, own in profiles.items() if source in EVIDENCE]
    days = pd.concat(dated or [profiles["reviews"]["day"]])
    nights = pd.date_range(days.min(), days.max())[first:] + pd.Timedelta(days=1)
    late, doubted = [*late_sources(profiles, nights)], []
    failed = {pd.Timestamp(one.last_day) for one in late}
    said = {(one.source, one.city, one.first_day): describe(one) for one in late}
    for night in nights[::-1][:: max(1, len(nights) // tried)]:
        sources = {n: Readings.first(own[own["day"] < night]) for n, own in profiles.items()}
        for source, own in rejects.items():
            so_far = own[own["day"] < night] if "day" in own else own
            read = SOURCES[source], sources[source], so_far
            sources[source] = with_rejects(*read, homes, MOST_REJECTED)
        found = judge(sources, SETTINGS.checks)
        doubted = doubted or [[one for one in found if one.is_minor]]
        for one in [one for one in found if not one.is_minor]:
            last = one.last_day + timedelta(days=1)
            failed |= {*nights[(nights.date > one.first_day) & (nights.date <= last)]}
            said.setdefault((one.source, one.city, one.first_day), describe(one))
    shares = []
    for source, own in profiles.items():
        is_aside = is_covered(own, [one for one in doubted[0] if one.source == source])
        shares.append(f"{own['rows'][is_aside].sum() / max(own['rows'].sum(), 1):.2%} of {source}")
    print(f"{name}: {len(failed)} of {len(nights)} nights fail. In doubt: {', '.join(shares)}.")
    print(*(f"  {line}\n" for line in [*said.values()][:8]), sep="", end="", flush=True)


def clean(*seeds: str) -> None:
    for seed in map(int, seeds):
        tables = exports(seed, CITIES, FIRST_NIGHT + NIGHTS, 300)
        replay(f"Seed {seed}", tables, {}, FIRST_NIGHT, tried=2)
        replay(f"Seed {seed}, four currencies", in_currencies(tables, seed), {}, FIRST_NIGHT, 2)
        replay(f"Seed {seed}, a market", market(seed, 30), {}, FIRST_NIGHT, tried=2)


def real(folder: str) -> None:
    for name, tables, rejects, _ in real_tables(Path(folder)):
        replay(name, tables, rejects)


def run_nights(name: str, tables: Tables, settings: str, nights: Iterable[date]) -> None:
    """Count the whole nights that fail, for any reason. An operator then accepts the change."""
    start, failed, count = time.process_time(), 0, 0
    with TemporaryDirectory() as folder:
        project = Project(Path(folder), tables, settings)
        for night in nights:
            count += 1
            if problems := project.night(night):
                failed += 1
                print(f"  {night}: {problems[0]}", flush=True)
                accept_findings(project.lake)
                if project.release.record.open_holds():
                    accept(project.lake)
        ranked = sum(version.is_ranked for version in project.release.current())
    seconds = time.process_time() - start
    print(f"{name}: {failed} of {count} nights fail; {ranked} cities ranked; {seconds:.0f} CPU s.")


def clean_fits(seed: str, source: str, nights: str) -> None:
    """A small site with a short history, whose fits are the least sure and the quickest."""
    tables = exports(
        int(seed), CITIES, FIRST_NIGHT + int(nights), 40 + 110 * (source != "searches")
    )
    used = ["searches"] if source == "searches" else ["bookings", "hotels", "rates"]
    settings = "markets.history_weeks = 4\n"
    settings += f"sources.searches.attributes = {ATTRIBUTES}\n" * (source == "searches")
    dates = [day(FIRST_NIGHT + number) for number in range(int(nights))]
    run_nights(f"Seed {seed}, {source}", {n: tables[n] for n in used}, settings, dates)


def real_fits(folder: str, nights: str, *chosen: str) -> None:
    """Spread the nights evenly over each set's last three quarters."""
    for name, tables, _, settings in real_tables(Path(folder), chosen):
        if days := [days_of(n, rows) for n, rows in tables.items() if n in EVIDENCE]:
            first, last = pd.concat(days).quantile([0.25, 1])
            numbers = np.unique(np.linspace(first, last, int(nights)).astype(int)) + 1
            run_nights(name, tables, settings, map(day_of, numbers))


def long_tail(cities: int, number: int, pool: pd.DataFrame) -> pd.DataFrame:
    """Make a day on which each of many cities has two of a pool's searches, of ten rows each."""
    search = np.arange(2 * cities).repeat(10)
    drawn = np.random.default_rng(number).integers(len(pool) // 10, size=2 * cities)[search]
    rows = pool.take(10 * drawn + np.tile(np.arange(10), 2 * cities)).reset_index(drop=True)
    marks = "/" + pd.Series(search // 2).astype("str")
    return rows.assign(
        city=rows["city"] + marks,
        hotel_id=rows["hotel_id"] + marks,
        search_id=f"{number}/" + pd.Series(search).astype("str"),
        searched_at=pd.Timestamp(day(number), tz="UTC") + pd.to_timedelta(search, "s"),
    )


def speed(cities: str = "2000") -> None:
    """Time the stage on one new day, after a shorter and a longer history."""
    pool = typed("searches", exports(0, 1, 3, 300)["searches"])
    pool = pool[pool.groupby("search_id")["position"].transform("size") == 10]
    with TemporaryDirectory() as folder:
        settings, lake = Settings(lake=folder), Lake(folder)
        for number in range(1, 193):
            lake.write(SEARCHES, long_tail(int(cities), number, pool), str(day(number)))
            if number in (99, 100, 191, 192):
                start = time.process_time()
                check_evidence.fn(settings)
                print(f"Day {number}: {time.process_time() - start:.1f} CPU s", flush=True)


if __name__ == "__main__":
    commands = {"tune": partial(breaks, is_tuning=True)}
    for command in (breaks, clean, real, clean_fits, real_fits, speed):
        commands[command.__name__.replace("_", "-")] = command
    commands[sys.argv[1]](*sys.argv[2:])
