"""Deciding which days no fit may read, and whose prices are restated."""

from collections.abc import Collection, Mapping, Sequence
from datetime import date, timedelta
from functools import cache

import numpy as np
import pandas as pd

from stayrank.checks.findings import PAST, Finding
from stayrank.checks.measures import NEW, PRICE, SPELLING
from stayrank.checks.pooling import with_shared_changes
from stayrank.checks.readings import Readings
from stayrank.checks.screening import Span
from stayrank.checks.sources import UNDATED
from stayrank.config.operations import CheckSettings

ALL_NEW = 0.8  # of ids, from which an accepted change is one of spelling, and no new market
ALL_ALIKE = 0.02  # of a letter, by which their mean change may then miss a whole number
DAY, FOREVER = timedelta(days=1), date(2200, 1, 1)


def days_before(change: Finding) -> Span:
    """Give all of a city's days before a change."""
    return Span(change.source, change.city, UNDATED, change.first_day - DAY)


def _has_lasted(change: Finding, profile: pd.DataFrame) -> bool:
    """Tell whether a city's newest prices are still nearer to a change's end than to its start."""
    own = profile[profile["city"] == change.city].sort_values("day").tail(7)
    now = own[PRICE].median() if PRICE in own else np.nan
    return not abs(np.log(now / change.after)) > abs(np.log(now / change.before))


def _renames_all(change: Finding) -> bool:
    """Tell whether nearly all ids are new, or have all gained or lost the same count of letters."""
    if change.figure == SPELLING:
        letters = abs(change.after - change.before)
        return letters >= ALL_NEW and abs(letters - round(letters)) < ALL_ALIKE
    return change.figure == NEW and change.after >= ALL_NEW


def spans_to_set_aside(
    sources: Mapping[str, Readings],
    findings: Sequence[Finding],
    settings: CheckSettings,
    accepted: Sequence[Finding] = (),
    withdrawn: Collection[str] = (),
) -> list[Span]:
    """List the days of the findings and of withdrawn cities, and what accepted changes outdate.

    After a new currency, earlier prices are restated in it. After new ids for all of a city's
    hotels, its earlier days are left out, since they would add each hotel a second time.
    """
    spans = [
        Span(one.source, one.city, one.first_day, one.last_day) for one in findings if one.city
    ]
    spans += [Span(source, city, UNDATED, FOREVER) for source in sources for city in withdrawn]

    @cache
    def last_days(source: str) -> pd.Series:
        return sources[source].current.groupby("city")["day"].max().dt.date

    for change in with_shared_changes(accepted, sources):
        if change.against != PAST or change.source not in sources:
            continue
        first_day = change.first_day
        if _renames_all(change) and last_days(change.source).get(change.city, UNDATED) >= first_day:
            spans.append(days_before(change))
        if change.figure == PRICE and _has_lasted(change, sources[change.source].current):
            factor = change.after / change.before
            if max(factor, 1 / factor) > settings.max_price_change**2:
                spans.append(days_before(change)._replace(factor=factor))
    return [*dict.fromkeys(spans)]
