"""Dates and times as people and spreadsheets write them."""

import re
from collections.abc import Iterable
from datetime import datetime, timedelta

import pandas as pd
from dateutil import parser

from stayrank.sources.numbers import Ambiguous

_CLOCK = (
    r"(?:T|,? +(?:at +)?)(?P<hour>\d{1,2}):(?P<minute>\d\d)(?::(?P<second>\d\d(?:\.\d+)?))?"
    r" ?(?P<half>[AaPp]\.?[Mm]\.?)? ?(?P<zone>Z|UTC|GMT|[-+]\d\d(?::?\d\d)?)?$"
)
_NUMERIC = re.compile(r"(\d{1,2}) ?[-/. ] ?(\d{1,2}) ?[-/. ] ?(\d{4}|\d\d)\.?")
_YEAR_FIRST = re.compile(r"(\d{4})(?:[-/.年] ?(\d{1,2})[-/.月] ?(\d{1,2})[日.]?|(\d\d)(\d\d))")
_UNIX = r"\d{9,13}(?:\.\d+)?"
_SERIAL = r"[2-7]\d{4}(?:[.,]\d+)?"  # days since 1899-12-30, as spreadsheets count them
_EPOCH = datetime(1899, 12, 30)


def _day_part(text: pd.Series) -> pd.Series:
    return text.mask(text.str.fullmatch(_UNIX, na=False)).str.replace(_CLOCK, "", regex=True)


def date_orders(columns: Iterable[pd.Series]) -> set[str]:
    """The orders of day and month that these columns are seen to use."""
    seen = set()
    for text in columns:
        for value in _day_part(text).dropna().unique():
            if match := _NUMERIC.fullmatch(value):
                first, second = int(match[1]), int(match[2])
                if second <= 12 < first <= 31:
                    seen.add("day-first")
                elif first <= 12 < second <= 31:
                    seen.add("month-first")
    return seen


def _parse_day(value: str, order: str | None) -> datetime | None:
    if match := _YEAR_FIRST.fullmatch(value):
        return datetime(int(match[1]), int(match[2] or match[4]), int(match[3] or match[5]))
    if match := _NUMERIC.fullmatch(value):
        first, second, year = map(int, match.groups())
        if order is None and first != second and max(first, second) <= 12:
            raise Ambiguous(value)
        day_first = order == "day-first" if order else first > 12
        year += 0 if year > 99 else 2000 if year < 70 else 1900
        return datetime(year, *((second, first) if day_first else (first, second)))
    if re.fullmatch(_SERIAL, value):
        return _EPOCH + timedelta(seconds=round(float(value.replace(",", ".")) * 86_400))
    if len(value) > 60 or not re.search(r"[A-Za-z]{3}", value):
        return None
    # Two defaults give one answer only if the text itself has a year, a month and a day.
    one, other = (
        parser.parse(value, default=datetime(2000 + n, n, n), dayfirst=True, ignoretz=True)
        for n in (1, 3)
    )
    return one if one == other else None


def _clock(text: pd.Series, days: pd.Series, time_zone: str) -> pd.Series:
    parts = text.astype("string[pyarrow]").str.extract(_CLOCK)
    hour, minute, second = (parts[p].astype("float64").fillna(0) for p in parts.columns[:3])
    half = parts["half"].str[0].str.lower().fillna("")
    hour = hour.where(half == "", hour % 12 + 12 * (half == "p").astype(int))
    seconds = (hour * 3600 + minute * 60 + second).where((hour <= 24) & (minute < 60))
    wall = days + pd.to_timedelta(seconds, unit="s")
    offsets = {}
    for zone in parts["zone"].dropna().unique():
        digits = re.sub(r"\D", "", zone).ljust(4, "0")
        offsets[zone] = (int(digits[:2]) * 60 + int(digits[2:])) * (-1 if zone[0] == "-" else 1)
    stated = wall - pd.to_timedelta(parts["zone"].map(offsets).astype("float64"), unit="min")
    local = wall.dt.tz_localize(time_zone, ambiguous=True, nonexistent="shift_forward")
    return stated.fillna(local.dt.tz_convert(None))


def parse_dates(text: pd.Series, order: str | None, time_zone: str | None = None) -> pd.Series:
    """Dates as written or, given a time zone for times that state none, instants in UTC."""
    day_text = _day_part(text)
    known = {}
    for value in day_text.dropna().unique():
        try:
            day = _parse_day(value, order)
        except (ValueError, OverflowError):
            continue
        except Ambiguous:
            problem = f"day and month cannot be told apart in {value!r}"
            setting = 'date_order = "day-first" or "month-first"'
            raise Ambiguous((day_text == value).idxmax(), problem, setting) from None
        if day and 1950 <= day.year <= 2200:
            known[value] = day
    days = day_text.map(pd.Series(known, dtype="datetime64[us]")).astype("datetime64[us]")
    unix = text.where(text.str.fullmatch(_UNIX, na=False)).astype("float64[pyarrow]")
    seconds = unix.astype("float64").pipe(lambda s: s.where(s < 1e11, s / 1000))
    instants = pd.to_datetime(seconds.where(seconds < 7e9), unit="s").astype("datetime64[us]")
    if time_zone is None:
        return days.fillna(instants).dt.normalize()
    written = days.notna()
    if written.any():
        instants[written] = _clock(text[written], days[written], time_zone).astype("datetime64[us]")
    return instants.dt.tz_localize("UTC")
