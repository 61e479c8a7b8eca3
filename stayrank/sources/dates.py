"""Dates and times as people and spreadsheets write them."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime, timedelta

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from dateutil import parser

from stayrank.sources.numbers import Ambiguous

_CLOCK = (
    r"(?:T|,? +(?:at +)?)(?P<hour>\d{1,2}):(?P<minute>\d\d)(?::(?P<second>\d\d(?:\.\d+)?))?"
    r" ?(?P<half>[AaPp]\.?[Mm]\.?)? ?(?P<zone>Z|UTC|GMT|[-+]\d\d(?::?\d\d)?)?$"
)
_NUMERIC = re.compile(r"(\d{1,2}) ?[-/. ] ?(\d{1,2}) ?[-/. ] ?(\d{4}|\d\d)\.?")
_YEAR_FIRST = re.compile(r"(\d{4})(?:[-/.年] ?(\d{1,2})[-/.月] ?(\d{1,2})[日.]?|(\d\d)(\d\d))")
_ISO = r"(?:19[5-9]|2[01][0-9])[0-9](?:-[0-9]{2}){2}[T ][0-9]{2}:[0-9:.]+"
_COMPACT = r"^(20\d\d[01]\d[0-3]\d)T?([0-2]\d)(\d\d)(\d\d)"  # 20240401T093000
_UNIX = r"(?:[0-9]{9,13}|[0-9]{16}|[0-9]{19})(?:\.[0-9]+)?"  # in seconds, or down to nanoseconds
_SERIAL = r"[2-7]\d{4}(?:[.,]\d+)?"  # days since 1899-12-30, as spreadsheets count them
_EPOCH = datetime(1899, 12, 30)


def _day_part(text: pd.Series) -> pd.Series:
    return text.str.replace(_CLOCK, "", regex=True)


def date_orders(columns: Iterable[pd.Series]) -> set[str]:
    """The orders of day and month that these columns are seen to use."""
    seen = set()
    for text in map(pd.Series.drop_duplicates, columns):
        for value in _day_part(text[text.str.match(r"[0-9]{1,2}[-/. ]", na=False)]).unique():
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


def _from_local(wall: pd.Series, time_zone: str) -> pd.Series:
    local = wall.dt.tz_localize(time_zone, ambiguous=True, nonexistent="shift_forward")
    return local.dt.tz_convert(None)


def _clock(text: pd.Series, days: pd.Series, time_zone: str) -> pd.Series:
    found = pa.table({"": pc.extract_regex(pa.array(text), _CLOCK)}).flatten().to_pandas()
    parts = found.mask(found == "").set_axis(text.index).rename(columns=lambda name: name[1:])
    hour, minute, second = (
        parts[name].astype("float64[pyarrow]").astype("float64").fillna(0)
        for name in ("hour", "minute", "second")
    )
    half = parts["half"].str[:1].str.lower().fillna("")
    hour = hour.where(half == "", hour % 12 + 12 * (half == "p").astype(int))
    seconds = (hour * 3600 + minute * 60 + second).where(
        (hour <= 24) & (minute < 60) & (second < 61)
    )
    wall = days + pd.to_timedelta(seconds, unit="s")
    offsets = {}
    for zone in parts["zone"].dropna().unique():
        digits = re.sub(r"\D", "", zone).ljust(4, "0")
        offsets[zone] = (int(digits[:2]) * 60 + int(digits[2:])) * (-1 if zone[0] == "-" else 1)
    stated = wall - pd.to_timedelta(parts["zone"].map(offsets).astype("float64"), unit="min")
    return stated.fillna(_from_local(wall, time_zone))


def _parse_written(text: pd.Series, order: str | None, time_zone: str | None) -> pd.Series:
    text = text.str.normalize("NFKC").str.replace(_COMPACT, r"\1T\2:\3:\4", regex=True)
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
    codes, distinct = day_text.factorize(use_na_sentinel=False)
    days = pd.Series(np.array([known.get(day) for day in distinct], "M8[us]")[codes], text.index)
    return days if time_zone is None else _clock(text, days, time_zone)


def _parse_unix(text: pd.Series) -> np.ndarray:
    seconds = text.astype("float64[pyarrow]").to_numpy("float64")
    seconds = seconds / 1000.0 ** np.searchsorted([1e11, 1e14, 1e17], seconds, side="right")
    micros = (np.minimum(seconds, 7e9) * 1e6).round().astype(np.int64)
    return np.where(seconds < 7e9, micros.astype("M8[us]"), np.datetime64("NaT"))


def parse_dates(text: pd.Series, order: str | None, time_zone: str | None = None) -> pd.Series:
    """Dates as written or, given a time zone for times that state none, instants in UTC."""
    instants = np.full(len(text), np.datetime64("NaT"), "M8[us]")
    unix = text.str.fullmatch(_UNIX, na=False).to_numpy()
    instants[unix] = _parse_unix(text[unix])
    rest = text.notna().to_numpy() & ~unix
    for zone, stated in (("", None), (r"(?:Z|[-+][0-9:]{4,5})", "UTC")):
        if time_zone and rest.any():
            iso = text.str.fullmatch(_ISO + zone, na=False).to_numpy()
            with suppress(pa.ArrowInvalid):  # such as 30 February: the slower way finds the row
                read = pa.array(text[iso]).cast(pa.timestamp("ns", stated)).to_pandas()
                instants[iso] = read.dt.tz_convert(None) if stated else _from_local(read, time_zone)
                rest &= ~iso
    if rest.any():
        instants[rest] = _parse_written(text[rest], order, time_zone)
    parsed = pd.Series(instants, text.index)
    return parsed.dt.tz_localize("UTC") if time_zone else parsed.dt.normalize()
