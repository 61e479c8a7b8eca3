"""Judging together the cities that are seen too seldom to have a normal of their own.

A site may have a thousand such cities and no large one. Each day they are pooled into one city,
and what fails there fails in every small city of those days.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import date, timedelta
from math import inf

import numpy as np
import pandas as pd
from pandas.api.typing import SeriesGroupBy

from stayrank.checks.days import DayJudge
from stayrank.checks.findings import PAST, Finding
from stayrank.checks.measures import MEASURES, OF_PRICES
from stayrank.checks.profiles import PLAIN, no_profile
from stayrank.checks.readings import Readings, is_covered
from stayrank.checks.runs import CLEARING_EVENTS, LEAST_CITIES
from stayrank.checks.samples import LEAST_MATCHED, correlations, sampled_values
from stayrank.checks.sources import CheckedSource
from stayrank.config.operations import CheckSettings

POOL = "cities that are seldom seen"
SELDOM = 7  # of the source's days with rows, since a city's last ones


def _without_extremes(days: SeriesGroupBy) -> pd.Series:
    """Give each day's mean without its highest and lowest value, so no one city moves it far."""
    return (days.sum() - days.max() - days.min()) / (days.count() - 2).where(days.count() > 2)


def _with_price_relations(cells: pd.DataFrame) -> pd.DataFrame:
    """Add how each sampled column goes with price. It shows values that are on the wrong rows."""
    sampled = sampled_values(cells)
    if (prices := sampled.pop("price", None)) is None:
        return cells
    for name, values in sampled.items():
        is_counted = (~np.isnan(values + prices)).sum(axis=1) >= LEAST_MATCHED
        found = np.where(is_counted, correlations(values, prices)[0], np.nan)
        cells = cells.assign(**{f"dear:{name}": found})
    return cells


def pooled(profile: pd.DataFrame, known: Sequence[Finding]) -> pd.DataFrame:
    """Make the profile of the `POOL`, in which each city counts as one event.

    It has no prices, since currencies may differ. There is no pool unless it has several cities on
    most days, since a new market would otherwise be all of it.

    Args:
        known: Findings whose days are left out.
    """
    number = profile["day"].rank(method="dense").sort_values()
    is_seldom = ~(number.groupby(profile["city"]).diff() < SELDOM).reindex(profile.index)
    seldom = profile[is_seldom & ~is_covered(profile, known)]
    cities = seldom.groupby("day").size()
    if seldom.empty or (cities >= LEAST_CITIES).sum() <= number.max() / 2:
        return no_profile()
    seldom, pool = _with_price_relations(seldom), dict[str, pd.Series]()
    for name in seldom.columns.difference(OF_PRICES, sort=False):
        kind, _, column = name.partition(":")
        if not (measure := MEASURES.get(kind)) or name in PLAIN:
            continue
        days = (seldom[name].fillna(0) if kind == "filled" else seldom[name]).groupby(seldom["day"])
        means = _without_extremes(days) if measure.scale in ("mean", "size") else days.mean()
        pool[name] = means.where((days.count() > cities / 2) | (measure.unit == "outcome"))
        if measure.scale == "mean":
            within = seldom[f"variance:{column}"].groupby(seldom["day"])
            pool[f"variance:{column}"] = _without_extremes(within) + days.var()
    counts = dict.fromkeys(("rows", "events", "hotels"), cities)
    together = pd.DataFrame(pool | counts).assign(city=POOL, currency=None)
    return together[cities >= LEAST_CITIES].reset_index()


def pool_judge(
    source: CheckedSource,
    pool: pd.DataFrame,
    settings: CheckSettings,
    accepted: Sequence[Finding],
    since: date,
) -> DayJudge:
    """Make the pool's judge, which skips its count and its first week, when every city is new."""
    uncounted = source.uncounted({"rate": {"up": inf}})  # one robot's clicks could raise it
    since = max(since, pool["day"].min().date() + timedelta(days=SELDOM))
    return DayJudge(uncounted, pool, settings, accepted, since, ())


def _small_cities(profile: pd.DataFrame) -> pd.Index:
    events = profile.groupby("city")["events"].mean().sort_values(ascending=False)
    return events.index[events < CLEARING_EVENTS]


def in_each_city(
    findings: Sequence[Finding], readings: Readings, accepted: Sequence[Finding]
) -> list[Finding]:
    """Turn each of the pool's findings into one for every small city with rows on its days.

    They come before those that single cities showed only days later.
    """
    profile, found = readings.current, [one for one in findings if one.city != POOL]
    of_pool = [one for one in findings if one.city == POOL]
    for finding in of_pool:
        days = profile[profile["day"].between(str(finding.first_day), str(finding.last_day))]
        alike = [one for one in accepted if one.column == finding.column]
        passed = {one.city for one in alike if one.overlaps(finding._replace(city=one.city))}
        found += [finding._replace(city=city) for city in _small_cities(days) if city not in passed]
    start = min((one.first_day for one in of_pool if one.is_open), default=date.max)
    return sorted(found, key=lambda one: (one.first_day - start).days > 1)


def with_shared_changes(
    accepted: Sequence[Finding], sources: Mapping[str, Readings]
) -> list[Finding]:
    """Extend to the pool, and to every small city, each change that was accepted for several.

    Otherwise a town that had no rows at the time would fail for it weeks later.
    """
    alike = Counter(one._replace(city=POOL) for one in accepted if one.figure not in OF_PRICES)
    further = [
        change._replace(city=city)
        for change, cities in alike.items()
        if cities >= LEAST_CITIES and change.against == PAST and change.source in sources
        for city in [POOL, *_small_cities(sources[change.source].current)]
    ]
    return [*dict.fromkeys([*accepted, *further])]
