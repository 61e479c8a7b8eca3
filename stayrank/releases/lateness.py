"""Whether a source is later than it usually is."""

from datetime import date

import pandas as pd

from stayrank.checks.findings import Finding
from stayrank.checks.rhythm import age_on, allowed_age, judge_age
from stayrank.checks.sources import SOURCES
from stayrank.lake import Lake
from stayrank.releases.profiles import daily_events
from stayrank.schemas.checks import SOURCE_AGES

KEPT_NIGHTS = 28


def find_late_sources(lake: Lake, as_of: date, max_age: int, *, is_nightly: bool) -> list[Finding]:
    """Find the sources that have stopped. A nightly run also records how old each one is."""
    stored = lake.read_arrow(SOURCE_AGES).to_pylist() if is_nightly else []
    findings, rows = [], []
    for name, source in SOURCES.items():
        daily = daily_events(lake, name)
        ages = {row["as_of"]: row["days"] for row in stored if row["source"] == name}
        earlier = [days for night, days in ages.items() if night < as_of]
        findings += judge_age(source, daily, as_of, allowed_age(max_age, earlier))
        if source.is_regular and (age := age_on(daily, as_of)):
            ages[as_of] = age
        rows += [(name, night, ages[night]) for night in sorted(ages)[-KEPT_NIGHTS:]]
    if is_nightly and rows:
        lake.write(SOURCE_AGES, pd.DataFrame(rows, columns=SOURCE_AGES.names), unless_same=True)
    return findings
