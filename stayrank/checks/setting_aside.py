"""Deciding which days no fit may read, and whose prices are restated."""

from collections.abc import Collection, Mapping, Sequence
from datetime import date, timedelta
from functools import cache

import pandas as pd

from stayrank.checks.findings import PAST, Finding
from stayrank.checks.measures import NEW, SPELLING
from stayrank.checks.pooling import with_shared_changes
from stayrank.checks.profiles import CELL
from stayrank.checks.readings import Readings, is_covered
from stayrank.checks.restating import is_new_unit, restating_factor
from stayrank.checks.screening import Span
from stayrank.checks.sources import UNDATED
from stayrank.config.operations import CheckSettings

ALL_NEW = 0.8  # of ids, from which an accepted change is one of spelling, and no new market
ALL_ALIKE = 0.02  # of a letter, by which their mean change may then miss a whole number
DAY, FOREVER = timedelta(days=1), date(2200, 1, 1)


def days_before(change: Finding) -> Span:
    """Give all of a city's days before a change."""
    return Span(change.source, change.city, UNDATED, change.first_day - DAY)


def renames_all(change: Finding) -> bool:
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
    former_spans: Sequence[Span] = (),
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
    def last_days() -> pd.Series:
        cells = pd.concat(own.current[CELL] for own in sources.values())
        return cells.groupby("city")["day"].max().dt.date

    @cache
    def trusted(source: str) -> pd.DataFrame:
        cells = sources[source].current
        return cells[~is_covered(cells, [one for one in findings if one.source == source])]

    known = {span._replace(factor=None): span.factor for span in former_spans}
    for change in with_shared_changes(accepted, sources):
        if change.against != PAST or change.source not in sources:
            continue
        if renames_all(change) and last_days().get(change.city, UNDATED) >= change.first_day:
            spans.append(days_before(change))
        if is_new_unit(change, settings):
            span = days_before(change)
            if factor := restating_factor(change, trusted(change.source), known.get(span)):
                spans.append(span._replace(factor=factor))
    return [*dict.fromkeys(spans)]


def with_other_past(
    sources: Mapping[str, Readings],
    accepted: Sequence[Finding],
    spans: Collection[Span],
    former_spans: Collection[Span],
) -> list[Finding]:
    """Choose the changes whose earlier days have just been restated, left out or brought back."""
    now, then = ({span._replace(factor=None) for span in own} for own in (spans, former_spans))
    moved = now ^ then
    return [one for one in with_shared_changes(accepted, sources) if days_before(one) in moved]
