"""Reviews' dates, which are often only roughly known.

Each becomes a span of days. Features use its last day, so that no review counts too early.
"""

import calendar
import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import date, datetime, time, timedelta

from stayrank.sources.dates import ORDERS, parse_day

Span = tuple[date, date]

_MONTH = r"\b(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY = re.compile(  # finds the date among a page's other words
    r"\b(?:\d{4}|\d\d?)[-/.年]\d\d?[-/.月]\d{1,4}(?!\d)"
    rf"|(?:{_MONTH} \d\d?[a-z]*|\b\d\d?[a-z]*\.?[- ](?:of )?{_MONTH}),?[- ]\d{{4}}\b"
)
_FIRST_OF_MONTH = {
    rf"[a-z: ]*?({_MONTH}),?[-/ ](\d{{4}})": r"1 \1 \2",
    rf"({_MONTH})-(\d\d)": r"1 \1 20\2",  # as a spreadsheet rewrites a month
    r"(\d\d?)[-/.](\d{4})": r"\2-\1-1",
    r"(\d{4})[-/年](\d\d?)月?": r"\1-\2-1",
}
_AGO = re.compile(r"\b(an?|one|\d{1,3}) (second|min|minute|hour|day|week|month|year)s? ago\b")
_UNIT_DAYS = {"day": (1, 1), "week": (7, 7), "month": (28, 31), "year": (365, 366)}
_SAYINGS = {"today": "0 days ago", "just now": "0 days ago", "yesterday": "1 day ago"}


def _month_of(day: date) -> Span:
    return day.replace(day=1), day.replace(day=calendar.monthrange(day.year, day.month)[1])


def month_span(text: str) -> Span | None:
    """Give the days of a month written without a day, such as `3/2026` or `March 2026`."""
    for pattern, first in _FIRST_OF_MONTH.items():
        match = re.fullmatch(pattern, " ".join(text[:60].lower().split()))
        if match and (day := parse_day(match.expand(first), "day-first")):
            return _month_of(day.date())
    return None


def _readings(text: str, orders: Sequence[str]) -> dict[str, date]:
    """The day that a text names under each order of day and month that can read it."""
    days = {order: parse_day(m[0], order) for order in orders if (m := _DAY.search(text))}
    return {order: day.date() for order, day in days.items() if day}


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


def date_spans(
    texts: Sequence[str], seen_on: date, order: str | None = None, language: str = ""
) -> list[Span | None]:
    """Give the first and last day that each of a page's dates can mean.

    `03/04/2020` spans both readings, unless `order` or another date on the page decides.
    """
    texts = [" ".join(text[:200].lower().split()) for text in texts]
    readings = [_readings(text, [order] if order else ORDERS) for text in texts]
    shown = {name for days in readings if len(days) == 1 for name in days}
    spans: list[Span | None] = []
    for text, found in zip(texts, readings, strict=True):
        days = [day for name, day in found.items() if name in shown or not shown]
        days = [day for day in days if day <= seen_on] or days
        span = (min(days), max(days)) if days else _relative(text, seen_on) or month_span(text)
        if not span and text and language not in ("", "en"):
            span = _translated(text, language, seen_on)
        spans.append(span and (span[0], max(span[0], min(span[1], seen_on))))
    return spans
