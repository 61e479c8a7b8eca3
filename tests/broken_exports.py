"""Breaking some days of one city, or of all, in the simulated site's exports, and judging them."""

import pandas as pd

from benchmarks import checks_breaks as ways
from benchmarks.checks_site import day, profiles_of
from stayrank.checks.judging import judge
from stayrank.checks.readings import Readings

BIG, SMALL, THIN, DAYS = "Port Alder", "Carrow Bay", "City 12", 120
CENTS = ways.times("price", 100)


def spoilt(rows, fault, city, since, until=999):
    days = rows[next(name for name in ("searched_at", "booked_on", "quoted_on") if name in rows)]
    is_hit = days.between(str(day(since)), str(day(until)), "left")
    if city:
        is_hit &= rows["city"] == city
    return pd.concat([rows[~is_hit], fault.change(rows[is_hit])], ignore_index=True)


def faults(*given):
    return [finding for finding in judge(*given) if not finding.is_minor]


def readings(**tables):
    return {name: Readings.first(own) for name, own in profiles_of(tables)[0].items()}


def reread(name, rows, **before):
    """The readings of one source, whose table in `before` is exported again as `rows`."""
    last, now = readings(**before)[name], readings(**before | {name: rows})[name]
    return {name: last.updated([], ~last.was_trusted, now.current)}
