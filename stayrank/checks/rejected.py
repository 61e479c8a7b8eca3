"""Judging the share of each city's rows that could not be read.

Without it, a small city whose rows are all rejected would pass for one that has gone quiet.
"""

from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from stayrank.checks.days import OPEN_DAYS, DayJudge
from stayrank.checks.due_days import days_to_judge
from stayrank.checks.findings import Finding
from stayrank.checks.measures import REJECTED
from stayrank.checks.profiles import CELL, no_profile
from stayrank.checks.readings import Readings
from stayrank.checks.sources import CheckedSource, day_numbers
from stayrank.config.operations import CheckSettings
from stayrank.sources.reading import NEW_ROWS_LEEWAY
from stayrank.sources.whereabouts import city_checksums, hotel_checksums


def _by_cell(rejects: pd.DataFrame, cities: pd.Series, homes: pd.Series) -> pd.DataFrame:
    """Count the rejects of each known city and day."""
    places = pd.concat([city_checksums(cities), hotel_checksums(homes.index.to_series())])
    city_of = dict(zip(places, [*cities, *homes], strict=True))
    placed = rejects.assign(city=rejects["place"].map(city_of).astype("str"))
    return placed.groupby(CELL).size().reset_index(name="rejected")


def with_rejects(
    source: CheckedSource, readings: Readings, rejects: pd.DataFrame, homes: pd.Series, most: float
) -> Readings:
    """Give the readings the profile of their source's rows of `rejects`.

    Args:
        homes: Each hotel's city, by id.
        most: The source's `max_rejected_share`.
    """
    rejects, read = rejects.reindex(columns=["day", "place"]).dropna(), readings.current
    if rejects.empty or read.empty or not source.day:
        return readings
    days = day_numbers(read["day"])
    last = min(days_to_judge(source, days)[1], days.max()) + OPEN_DAYS  # later dates are mistyped
    numbers = day_numbers(rejects["day"])
    rejects = rejects[(numbers >= days.min()) & (numbers <= last)]
    counts = _by_cell(rejects, read["city"].drop_duplicates(), homes)
    cells = read.loc[days <= last, [*CELL, "rows"]].merge(counts, how="outer").fillna(0)
    rows = cells["rows"] + cells["rejected"]
    events = rows * read["events"].sum() / read["rows"].sum()
    figures = {"events": events, "hotels": events, REJECTED: cells["rejected"] / rows}
    rejected = cells[CELL].assign(currency=None, **figures) if len(counts) else no_profile()
    return replace(readings, rejected=rejected, rejected_limit=NEW_ROWS_LEEWAY * most)


def rejects_judge(
    source: CheckedSource, readings: Readings, settings: CheckSettings, accepted: Sequence[Finding]
) -> DayJudge:
    """Make the judge of that profile. The count of rows is the source's own judge's matter."""
    uncounted, since = source.uncounted({REJECTED: {"up": readings.rejected_limit}}), readings.since
    return DayJudge(uncounted, readings.rejected, settings, accepted, since, readings.earlier)
