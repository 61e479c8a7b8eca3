"""ISO weeks, written `2016-W45`."""

import re
from datetime import date, timedelta
from functools import lru_cache

import numpy as np
import pandas as pd

from stayrank.errors import SettingsError

A_MONDAY = np.datetime64("1900-01-01")


def week_of(day: date) -> str:
    """The ISO week that holds a date."""
    year, week, _ = day.isocalendar()
    return f"{year}-W{week:02d}"


def day_in_words(day: date) -> str:
    """Write a date as `7 Nov 2016`."""
    return f"{day.day} {day:%b %Y}"


@lru_cache(maxsize=4096)
def monday_of(week: str) -> date:
    """The first day of a week, typed as `2016-W45`, `2016w45` or any ISO date in it."""
    try:
        if match := re.fullmatch(r"(\d{4})-?W(\d{1,2})", week.strip().upper()):
            return date.fromisocalendar(int(match[1]), int(match[2]), 1)
        day = date.fromisoformat(week.strip())
    except ValueError:
        raise SettingsError(
            "It is not an ISO week.", "Write it like 2016-W45.", cell=week
        ) from None
    return day - timedelta(days=day.weekday())


def week_named(typed: str) -> str:
    """A week however it was typed, as the lake writes it."""
    return week_of(monday_of(typed))


def weeks_between(first: str, last: str) -> list[str]:
    """The weeks from one to another, both included."""
    start, end = monday_of(first), monday_of(last)
    if start > end:
        raise SettingsError(f"{first} is after {last}.", "Give the earlier week first.")
    return [week_of(start + timedelta(weeks=n)) for n in range((end - start).days // 7 + 1)]


def mondays(days: pd.Series) -> pd.Series:
    """The Monday on or before each date."""
    return days - (days.to_numpy("M8[D]") - A_MONDAY) % np.timedelta64(7, "D")


def week_labels(days: pd.Series) -> pd.Series:
    """The ISO week of each date."""
    codes, distinct = pd.factorize(days)
    labels = pd.array([week_of(day) for day in distinct], "str")
    return pd.Series(labels.take(codes, allow_fill=True), days.index)


def week_starts(weeks: pd.Series) -> pd.Series:
    """The Monday of each week."""
    codes, distinct = pd.factorize(weeks)
    starts = pd.DatetimeIndex([monday_of(week) for week in distinct], dtype="datetime64[us]")
    return pd.Series(starts.array.take(codes, allow_fill=True), weeks.index)
