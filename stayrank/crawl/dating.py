"""Reviews' dates, which are often only roughly known.

Each becomes a span of days. Features use its last day, so that no review counts too early.
"""

import calendar
import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import date, datetime, time, timedelta

Span = tuple[date, date]

_MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec"
_MONTH = rf"\b(?P<month>{_MONTHS.replace(' ', '|')})(?:[a-z]*(?:ary|ch|il|ust|ber)|[eyt])?\b\.?"
_DAY, _YEAR = r"(?P<day>\d\d?)(?:st|nd|rd|th)?", r"(?P<year>\d{4})"
_DAYS = [
    re.compile(pattern)
    for pattern in (
        rf"\b{_YEAR}[-/.年](?P<month>\d\d?)[-/.月](?P<day>\d\d?)(?!\d)",
        rf"{_MONTH} {_DAY},? {_YEAR}\b",
        rf"\b{_DAY}\.?[- ](?:of )?{_MONTH},?[- ]{_YEAR}\b",
    )
]
_WHOLE_MONTHS = [
    re.compile(pattern)
    for pattern in (
        rf"[a-z: ]*{_MONTH},?[-/ ]{_YEAR}",
        rf"{_MONTH}-(?P<year>\d\d)",  # as a spreadsheet rewrites a month
        rf"(?P<month>\d\d?)[-/.]{_YEAR}",
        rf"{_YEAR}[-/年](?P<month>\d\d?)月?",
    )
]
_NUMERIC = re.compile(r"\b(\d\d?)[-/.](\d\d?)[-/.](\d{4}|\d\d)\b")
_AGO = re.compile(r"\b(an?|one|\d{1,3}) (second|min|minute|hour|day|week|month|year)s? ago\b")
_UNIT_DAYS = {"day": (1, 1), "week": (7, 7), "month": (28, 31), "year": (365, 366)}
_SAYINGS = {"today": "0 days ago", "just now": "0 days ago", "yesterday": "1 day ago"}


def _date_of(match: re.Match[str]) -> date:
    month, year = match["month"], int(match["year"])
    number = int(month) if month.isdigit() else _MONTHS.split().index(month) + 1
    return date(year + 2000 * (year < 100), number, int(match.groupdict().get("day", 1)))


def _month_of(day: date) -> Span:
    return day.replace(day=1), day.replace(day=calendar.monthrange(day.year, day.month)[1])


def month_span(text: str) -> Span | None:
    """The days of a month written without a day, such as `3/2026` or `March 2026`."""
    for pattern in _WHOLE_MONTHS:
        if match := pattern.fullmatch(" ".join(text[:60].lower().split())):
            with suppress(ValueError):
                return _month_of(_date_of(match))
    return None


def order_shown(texts: Iterable[str]) -> str | None:
    """Whether a page's dates put the day or the month first, if any of them shows it."""
    pairs = [(int(m[1]), int(m[2])) for text in texts if (m := _NUMERIC.search(text))]
    shown = {
        "day-first" if first > 12 else "month-first" for first, b in pairs if max(first, b) > 12
    }
    return shown.pop() if len(shown) == 1 else None


def _numeric(text: str, order: str | None, seen_on: date) -> Span | None:
    if not (match := _NUMERIC.search(text)):
        return None
    first, second, year = map(int, match.groups())
    readings = []
    for name, month, day in (("day-first", second, first), ("month-first", first, second)):
        with suppress(ValueError):
            if order in (None, name):
                readings.append(date(year + 2000 * (year < 100), month, day))
    readings = [day for day in readings if day <= seen_on] or readings
    return (min(readings), max(readings)) if readings else None


def _relative(text: str, seen_on: date) -> Span | None:
    text = re.sub("|".join(_SAYINGS), lambda match: _SAYINGS[match[0]], text)
    if not (match := _AGO.search(re.sub(r"\blast (week|month|year)", r"1 \1 ago", text))):
        return None
    count = int(match[1]) if match[1].isdigit() else 1
    shortest, longest = _UNIT_DAYS.get(match[2], (0, 1 / 24 if match[2] == "hour" else 0))
    # The further day allows for the site's time zone.
    return seen_on - timedelta((count + 1) * longest + 1), seen_on - timedelta(count * shortest)


def _translated(text: str, language: str, seen_on: date) -> Span | None:
    from dateparser.date import DateDataParser  # slow to import, and seldom needed

    settings = {"RELATIVE_BASE": datetime.combine(seen_on, time(12)), "PREFER_DATES_FROM": "past"}
    with suppress(ValueError, OverflowError):  # also for a language that it lacks
        parser = DateDataParser(languages=[language], settings=settings)
        found = parser.get_date_data(text.rpartition(":")[2])
        if found.date_obj:
            day = found.date_obj.date()
            if not re.search(r"\d{4}", text):
                slack = _UNIT_DAYS.get(found.period, (1, 1))[1] + 1
                return day - timedelta(slack), day
            return {"day": (day, day), "month": _month_of(day)}.get(found.period)
    return None


def date_span(
    text: str, seen_on: date, order: str | None = None, language: str = ""
) -> Span | None:
    """The first and last day that a page's words can mean. `03/04/2020` may span both readings."""
    text = " ".join(text[:200].lower().split())
    for pattern in _DAYS:
        if match := pattern.search(text):
            with suppress(ValueError):
                return _date_of(match), _date_of(match)
    span = _numeric(text, order, seen_on) or _relative(text, seen_on) or month_span(text)
    if not span and text and language not in ("", "en"):
        span = _translated(text, language, seen_on)
    return span and (span[0], max(span[0], min(span[1], seen_on)))
