"""The searches to evaluate, and the result in the lake, where the report finds it."""

from collections.abc import Mapping, Sequence
from datetime import date, timedelta

import numpy as np
import pandas as pd

from stayrank.config import Settings
from stayrank.errors import InputError
from stayrank.lake import Footer, Lake, code_digest, fingerprint
from stayrank.markets import History, join_history
from stayrank.ranking.hotels import find_city
from stayrank.releases.choices import days_before, read_days
from stayrank.schemas import Table
from stayrank.schemas.searches import SEARCHES
from stayrank.schemas.sources import EXCHANGE_RATES
from stayrank.searches.joining import as_in_history
from stayrank.sources.searches import SEARCHES_SOURCE
from stayrank.weeks import monday_of, week_named, week_of

MAX_ROWS = 2_000_000  # five models are fitted on them


def _day_after(day: Footer) -> date:
    return date.fromisoformat(day.key[0]) + timedelta(days=1)


def search_days(lake: Lake, settings: Settings, before: date = date.max) -> list[Footer]:
    """The days that a model would learn from, up to the last with searches before a date."""
    days = [day for day in lake.footers(SEARCHES) if day.rows and day.key[0] < str(before)]
    return days and days_before(lake, _day_after(days[-1]), settings.markets.history_weeks)


def latest_searches(
    lake: Lake, settings: Settings, days: Sequence[Footer], history: History
) -> tuple[pd.DataFrame, History]:
    """The last of these days' searches, until there are `MAX_ROWS`, and what else was known."""
    count = int(np.searchsorted(np.cumsum([day.rows for day in days[::-1]]), MAX_ROWS)) + 1
    known = history.known_before(_day_after(days[-1]), settings.markets.history_weeks)
    searches = pd.concat(read_days(lake, days[-count:]), ignore_index=True)
    return as_in_history(searches, known, lake.read(EXCHANGE_RATES)), known


def searches_to_evaluate(
    settings: Settings, first: str | None, last: str | None, cities: Sequence[str]
) -> tuple[pd.DataFrame, History | None]:
    """Those of some weeks and cities: as the last run read them or, before any, from the source."""
    assert settings.sources.searches
    start = monday_of(week_named(first)) if first else date.min
    end = monday_of(week_named(last)) + timedelta(weeks=1) if last else date.max
    lake, searches, known = Lake(settings.lake), SEARCHES.empty(), None
    if not lake.footers(SEARCHES):
        reading = SEARCHES_SOURCE.read(settings.sources.searches)
        reading.require_enough(settings.sources.searches, "sources.searches")
        searches = SEARCHES.conform(reading.rows)
        day = searches["searched_at"].dt.date
        searches = searches[(start <= day) & (day < end)].tail(MAX_ROWS)
    elif days := [day for day in search_days(lake, settings, end) if str(start) <= day.key[0]]:
        searches, known = latest_searches(lake, settings, days, join_history(lake.read))
    if searches.empty:
        raise InputError("There are no searches in those weeks.", "Choose other weeks.")
    if cities:
        named = [find_city(city, {*searches["city"].unique()}) for city in cities]
        searches = searches[searches["city"].isin(named)]
    return searches, known


def evidence_fingerprint(settings: Settings, days: Sequence[Footer]) -> str:
    """Of an evaluation of searches. It leaves out the days of a week that has not ended."""
    monday = monday_of(week_of(_day_after(days[-1])))
    ended = [day for day in days if day.key[0] < str(monday)] or days
    code = code_digest("stayrank.evaluation.searches.held_out")
    return fingerprint(code, settings.demand, settings.searches, [day.digest for day in ended])


def store_evidence(lake: Lake, found: Mapping[Table, pd.DataFrame], made: str) -> None:
    """Replace the tables of `SEARCH_EVIDENCE`."""
    for table, rows in found.items():
        lake.write(table, rows, fingerprint=made)
