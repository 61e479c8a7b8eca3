"""Dates and times as people and spreadsheets write them."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime, timedelta
from functools import lru_cache
from zoneinfo import available_timezones

import numpy as np
import pandas as pd
import pyarrow as pa
from dateutil import parser

from stayrank.sources.numbers import Ambiguous

_CLOCK = (
    r"(?:T|,? +(?:at +)?)(?P<hour>\d{1,2}):(?P<minute>\d\d)(?::(?P<second>\d{1,3}(?:\.\d+)?))?"
    r" ?(?P<half>[AaPp]\.?[Mm]\.?)? ?(?P<zone>Z|[A-Z]{3,5}|[A-Z][a-z]+/[\w/-]+)?"
    r"(?P<offset>[-+]\d\d?(?::?\d\d)?)?(?: ?[(\[][A-Za-z_/ ]+[)\]]| [A-Z]{3,5})?$"
)
_COMPACT = r"^(20\d\d(?:0\d|1[012])[0-3]\d)T?([0-2]\d)([0-5]\d)(?:([0-5]\d)(?:\d{3})?)?(\D|$)"
_WHOLE_HOUR = r"^(20\d\d[-/.]?(?:0\d|1[012])[-/.]?[0-3]\d)[T _-]?([0-2]\d)h?$"
_WEEKDAY = (
    r"(?i)\(?\b(?:mon|tues?|wed(?:nes)?|thu(?:rs?)?|fri|sat(?:ur)?|sun)(?:day)?\b\.?\)?,? ?"
    r"| ?\([月火水木金土日]\)"
)
_MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
_NO_DAY = r"(?i)[-+]?infinity|9999-12-31.*|0001-01-01.*|0000-00-00.*"
_IN_UTC = r"\d{4}-\d\d-\d\d[T ][\d:.]+ ?(?:Z|UTC|\+00(?::?00)?)"
# In seconds or down to nanoseconds, and before 2033: a later one is likelier a date in digits.
_UNIX = r"(?:\d{9}|9\d{11}|1\d{9}(?:\d{3}){0,3})(?:\.\d+)?"
# Hours from UTC. Names that several zones share, such as CST, are left to the source's time zone.
_ZONES = {"Z": 0, "UTC": 0, "GMT": 0, "WET": 0, "WEST": 1, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3}
_ZONES |= {"SGT": 8, "HKT": 8, "JST": 9, "KST": 9, "AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13}
_ZONES |= {"EDT": -4, "EST": -5, "MDT": -6, "MST": -7, "PDT": -7}
_SERIAL = r"[2-7]\d{4}(?:[.,]\d+)?"  # days since 1899-12-30, as spreadsheets count them
_NUMERIC = r"\d\d?\W+\d\d?\W+\d\d(?:\d\d)?\b"
ORDERS = ("day-first", "month-first")


@lru_cache(2**15)
def parse_day(text: str, order: str | None) -> datetime | None:
    """Read one date. None if it lacks a year, a month or a day, or goes against `order`."""
    if re.fullmatch(_SERIAL, text):
        return datetime(1899, 12, 30) + timedelta(
            seconds=round(float(text.replace(",", ".")) * 86_400)
        )
    text = re.sub(rf"{_WEEKDAY}|^[^\W\d]+[., ]+(?=\d{{4}}[-/.]\d\d?[-/.]\d)", "", text).strip(" ,")
    text = re.sub(r"(?<=\d)(?: ?[./] ?|[年月] ?)(?=\d)", "/", text.rstrip("日."))
    numeric = re.match(_NUMERIC, text)
    if len(text) > 60 or not (
        numeric or re.search(r"^\d{4}(?:\d{4}|\D+\d+\D+\d+)$", text) or re.search(_MONTH, text)
    ):
        return None
    day_first = order == "day-first" if numeric else not text[:4].isdigit()
    try:  # two defaults give one answer only if the text itself has all three parts
        day, again = (
            parser.parse(text, default=datetime(2000 + n, n, n), dayfirst=day_first, ignoretz=True)
            for n in (1, 3)
        )
    except (ValueError, OverflowError):
        return None
    first = day.day if day_first else day.month
    swapped = numeric and first != int(re.split(r"\D", text)[0])
    return day if day == again and not swapped and 1950 <= day.year <= 2200 else None


def _days(text: pd.Series) -> pd.Series:
    return text.str.replace(_CLOCK, "", regex=True)


def _without_weekdays(text: pd.Series) -> pd.Series:
    return text.str.replace(_WEEKDAY, "", regex=True).str.strip(" ,")


def blank_unbounded(text: pd.Series) -> pd.Series:
    """Put null in place of what databases write for never and always."""
    return text.mask(text.str.fullmatch(_NO_DAY))


def times_in_utc(text: pd.Series) -> pd.Series:
    """List the distinct cells that are times in UTC. Midnight there stands for a plain date."""
    distinct = pd.Series(text.unique())
    times = blank_unbounded(distinct[distinct.str.fullmatch(_IN_UTC)]).dropna()
    return times[times.str.contains(r"[T ][0:.]*[1-9]")]


def _readings(day: str) -> dict[str, datetime]:
    orders = ORDERS[:1] if day[:4].isdigit() else ORDERS
    return {order: found for order in orders if (found := parse_day(day, order))}


def date_orders(columns: Iterable[pd.Series]) -> set[str]:
    """The orders of day and month that these columns are seen to use."""
    distinct = (_without_weekdays(text.drop_duplicates()) for text in columns)
    days = {day for text in distinct for day in _days(text[text.str.match(_NUMERIC)]).unique()}
    return {order for found in map(_readings, days) if len(found) == 1 for order in found}


def _from_local(wall: pd.Series, time_zone: str | None) -> pd.Series:
    local = wall.dt.tz_localize(time_zone, ambiguous=True, nonexistent="shift_forward")
    return local.dt.tz_convert(None)


def _hours(offset: str) -> float:
    digits = offset[1:].replace(":", "")
    hours, minutes = divmod(int(digits), 100) if len(digits) > 2 else (int(digits), 0)
    return (hours + minutes / 60) * (-1 if offset[0] == "-" else 1)


def _instants(text: pd.Series, days: pd.Series, time_zone: str) -> pd.Series:
    """Add each cell's time of day to its date, and give the instant in UTC."""
    clock = text.astype(pd.ArrowDtype(pa.string())).str.extract(_CLOCK)
    clock = clock.mask(clock == "")
    hour, minute, second = (
        clock[n].astype("float64[pyarrow]").to_numpy(float, na_value=0)
        for n in ("hour", "minute", "second")
    )
    half = clock["half"].astype("str").str[:1].str.lower()
    hour = np.where(half.isna(), hour, hour % 12 + 12 * (half == "p"))
    wall = days + ((hour * 3600 + minute * 60 + second) * 1e6).round().astype("m8[us]")
    wall = wall.where((hour <= 24) & (minute < 60) & (second < 61))
    zone, offset = clock["zone"].astype("str"), clock["offset"].astype("str")
    hours = offset.map({given: _hours(given) for given in offset.dropna().unique()})
    hours = hours.astype("float64").fillna(zone.map(_ZONES).astype("float64"))
    instants = (wall - pd.to_timedelta(hours, unit="h")).astype("M8[us]")
    local = zone.where(zone.isin(available_timezones() if zone.str.contains("/").any() else []))
    for name, rows in wall[hours.isna()].groupby(local.fillna(time_zone)):
        instants[rows.index] = _from_local(rows, name)
    return instants


def parse_dates(text: pd.Series, order: str | None, time_zone: str | None = None) -> pd.Series:
    """Read dates as written or, given a time zone for times that state none, instants in UTC."""
    for stated in (None, "UTC") if time_zone else ():
        with suppress(pa.ArrowInvalid):  # a column that is all ISO 8601 needs only a cast
            if text.str.match(r"(?:19[5-9]|2[01]\d)\d-", na=True).all():
                cast = (
                    pa.array(text).cast(pa.timestamp("us", stated)).to_pandas().set_axis(text.index)
                )
                return cast if stated else _from_local(cast, time_zone).dt.tz_localize("UTC")
    text = _without_weekdays(text).str.replace(_WHOLE_HOUR, r"\1T\2:00", regex=True)
    text = text.str.replace(_COMPACT, r"\1T\2:\3:0\4\5", regex=True)
    seconds = text.where(text.str.fullmatch(_UNIX)).astype("float64[pyarrow]").astype("float64")
    text = text.mask(seconds.notna())
    codes, distinct = _days(text).fillna("").factorize()
    found = []
    for code, day in enumerate(distinct):
        readings = {parse_day(day, order)} if order else set(_readings(day).values())
        if len(readings) > 1:
            row, problem = text.index[np.argmax(codes == code)], f"{day!r} may be in either month"
            raise Ambiguous(row, problem, 'date_order = "day-first" or "month-first"')
        found.append(next(iter(readings), None))
    parsed = pd.Series(np.array(found, "M8[us]")[codes], text.index)
    parsed = _instants(text, parsed, time_zone) if time_zone else parsed
    seconds /= 1000.0 ** np.searchsorted([1e11, 1e14, 1e17], seconds, side="right")
    parsed = parsed.fillna((seconds.where(seconds < 7e9) * 1e6).round().astype("M8[us]"))
    return parsed.dt.tz_localize("UTC") if time_zone else parsed.dt.normalize()
