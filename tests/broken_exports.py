"""Breaking some days of one city, or of all, in the simulated site's exports."""

import pandas as pd

from benchmarks import checks_breaks as ways
from benchmarks.checks_site import day

BIG, SMALL, THIN, DAYS = "Port Alder", "Carrow Bay", "City 12", 120
CENTS = ways.times("price", 100)


def spoilt(rows, fault, city, since, until=999):
    days = rows[next(name for name in ("searched_at", "booked_on", "quoted_on") if name in rows)]
    is_hit = days.between(str(day(since)), str(day(until)), "left")
    if city:
        is_hit &= rows["city"] == city
    return pd.concat([rows[~is_hit], fault.change(rows[is_hit])], ignore_index=True)
