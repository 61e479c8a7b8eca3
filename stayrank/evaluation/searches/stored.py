"""The searches to evaluate, and the result in the lake, where the report finds it."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import date, timedelta
from functools import lru_cache
from itertools import groupby

import numpy as np
import pandas as pd

from stayrank.config import Settings
from stayrank.errors import InputError
from stayrank.evaluation.searches.experiments import COLUMNS
from stayrank.evaluation.searches.log import Log
from stayrank.lake import Footer, Lake, code_digest, fingerprint
from stayrank.markets import History, join_history
from stayrank.ranking.hotels import find_city
from stayrank.releases.choices import PART_ROWS, days_before, read_days, trusted_digests
from stayrank.schemas import Table
from stayrank.schemas.searches import SEARCHES
from stayrank.schemas.sources import EXCHANGE_RATES
from stayrank.searches.joining import as_in_history
from stayrank.sources.searches import SEARCHES_SOURCE
from stayrank.weeks import monday_of, week_named, week_of


def _day_after(day: Footer) -> date:
    return date.fromisoformat(day.key[0]) + timedelta(days=1)


def search_days(lake: Lake, settings: Settings, before: date = date.max) -> list[Footer]:
    """List the days that a model would learn from, up to the last with searches before a date."""
    days = [day for day in lake.footers(SEARCHES) if day.rows and day.key[0] < str(before)]
    return days and days_before(lake, _day_after(days[-1]), settings.markets.history_weeks)


def _in_city_currencies(rows: pd.DataFrame, history: History, rates: pd.DataFrame) -> pd.DataFrame:
    rows = as_in_history(rows, history, rates)
    return rows.assign(
        currency=rows["city"].map(history.currencies).astype("str").fillna(rows["currency"])
    )


def stored_log(lake: Lake, days: Sequence[Footer], history: History) -> Log:
    """Open some days of the lake's searches, of which one part at a time is in memory."""
    days, rates = [day for day in days if day.rows], lake.read(EXCHANGE_RATES)
    numbers = np.cumsum([day.rows for day in days]) // PART_ROWS
    numbered = groupby(zip(numbers, days, strict=True), key=lambda pair: pair[0])
    parts = [[day for _, day in own] for _, own in numbered]

    @lru_cache(maxsize=1)
    def read(number: int) -> pd.DataFrame:
        rows = pd.concat(read_days(lake, parts[number]), ignore_index=True)
        return _in_city_currencies(rows, history, rates)

    return Log([sum(day.rows for day in part) for part in parts], read, history)


def tested_searches(lake: Lake, days: Sequence[Footer], history: History) -> Iterator[pd.DataFrame]:
    """Read what the read-out of a test needs, of those days on which some search has an arm.

    Days that the checks set aside count too, since a broken arm may be what made them odd.
    """
    rates = lake.read(EXCHANGE_RATES)
    for day in days:
        if (
            lake.read_arrow(SEARCHES, *day.key, columns=["variant"])["variant"].null_count
            < day.rows
        ):
            rows = lake.read(SEARCHES, *day.key, columns=[*COLUMNS, "hotel_id", "usual_price"])
            yield _in_city_currencies(rows, history, rates)


def log_to_evaluate(
    settings: Settings, first: str | None, last: str | None, cities: Sequence[str]
) -> tuple[Log, Iterable[pd.DataFrame]]:
    """Open the searches of some weeks and cities: as the last run read them, or else the source.

    Returns:
        Their log, and the frames from which to read out a test. Those can be read once.
    """
    assert settings.sources.searches
    start = monday_of(week_named(first)) if first else date.min
    end = monday_of(week_named(last)) + timedelta(weeks=1) if last else date.max
    lake, log = Lake(settings.lake), Log.of(SEARCHES.empty())
    tested: Iterable[pd.DataFrame] = []
    if not lake.footers(SEARCHES):
        reading = SEARCHES_SOURCE.read(settings.sources.searches)
        reading.require_enough(settings.sources.searches, "sources.searches")
        searches = SEARCHES.conform(reading.rows)
        day = searches["searched_at"].dt.date
        log = Log.of(searches[(start <= day) & (day < end)])
        tested = log.between(0, 1)
    elif days := [day for day in search_days(lake, settings, end) if str(start) <= day.key[0]]:
        history = join_history(lake.read)
        log, tested = stored_log(lake, days, history), tested_searches(lake, days, history)
    if not sum(log.sizes):
        raise InputError("There are no searches in those weeks.", "Choose other weeks.")
    if not cities:
        return log, tested
    known = {city for part in log.between(0, 1) for city in part["city"].unique()}
    named = [find_city(city, known) for city in cities]

    def of_cities(parts: Iterable[pd.DataFrame]) -> Iterator[pd.DataFrame]:
        return (part[part["city"].isin(named)] for part in parts)

    rows = pd.concat(of_cities(log.between(0, 1)), ignore_index=True)
    return Log.of(rows, log.history), of_cities(tested)


def evidence_fingerprint(lake: Lake, settings: Settings, days: Sequence[Footer]) -> str:
    """Fingerprint an evaluation of searches, leaving out the days of a week that has not ended."""
    monday = monday_of(week_of(_day_after(days[-1])))
    ended = trusted_digests(lake, [day for day in days if day.key[0] < str(monday)] or days)
    code = code_digest("stayrank.evaluation.searches.evidence", "stayrank.evaluation.contributions")
    chosen = settings.demand, settings.searches, settings.ranking.commission_weight
    return fingerprint(code, chosen, ended)


def store_evidence(lake: Lake, found: Mapping[Table, pd.DataFrame], made: str) -> None:
    """Replace the tables of `SEARCH_EVIDENCE`."""
    for table, rows in found.items():
        lake.write(table, rows, fingerprint=made)
