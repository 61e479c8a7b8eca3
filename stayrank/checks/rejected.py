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

ABOUT = 3  # times more or fewer


def _cities(places: pd.Series, cities: pd.Series, homes: pd.Series) -> pd.Series:
    """Give the city of each reject's place, if it is a known one."""
    known = pd.concat([city_checksums(cities), hotel_checksums(homes.index.to_series())])
    return places.map(dict(zip(known, [*cities, *homes], strict=True))).astype("str")


def _in_silences(undated: pd.Series, read: pd.DataFrame, most: float) -> pd.DataFrame:
    """Spread each city's rejects that have no date over the days since its last rows.

    They are taken for those days' rows if they are about as many, and more than a trickle.

    Args:
        undated: Their count, by city.
    """
    own = read.groupby("city").agg(first=("day", "min"), last=("day", "max"), rows=("rows", "sum"))
    undated, silence = undated.reindex(own.index), (read["day"].max() - own["last"]).dt.days
    due = own["rows"] * silence / ((own["last"] - own["first"]).dt.days + 1)
    is_explained = undated.between(due / ABOUT, due * ABOUT) & (undated > most * own["rows"])
    own = own.assign(rejected=undated / silence)[is_explained].reset_index()
    days = own.loc[own.index.repeat(silence[is_explained])]
    since = pd.to_timedelta(days.groupby("city").cumcount() + 1, "D")
    return days.assign(day=days["last"] + since)[[*CELL, "rejected"]]


def with_rejects(
    source: CheckedSource, readings: Readings, rejects: pd.DataFrame, homes: pd.Series, most: float
) -> Readings:
    """Give the readings the profile of their source's rows of `rejects`.

    Args:
        homes: Each hotel's city, by id.
        most: The source's `max_rejected_share`.
    """
    rejects, read = rejects.reindex(columns=["day", "place"]), readings.current
    rejects = rejects.dropna(subset="place")
    if rejects.empty or read.empty or not source.day:
        return readings
    days = day_numbers(read["day"])
    last = min(days_to_judge(source, days)[1], days.max()) + OPEN_DAYS  # later dates are mistyped
    rejects["city"] = _cities(rejects["place"], read["city"].drop_duplicates(), homes)
    numbers = day_numbers(rejects["day"])
    dated = rejects[(numbers >= days.min()) & (numbers <= last)].groupby(CELL).size()
    undated = rejects["city"][rejects["day"].isna()].value_counts()
    counts = pd.concat(
        [dated.reset_index(name="rejected"), _in_silences(undated, read[days <= last], most)]
    )
    counts = counts.groupby(CELL, as_index=False).sum()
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
