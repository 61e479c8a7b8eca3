"""The last week of each source's profile, city by city, for people to read."""

from collections import defaultdict
from collections.abc import Sequence

import pandas as pd

from stayrank.checks.findings import Finding
from stayrank.checks.measures import PRICE
from stayrank.checks.sources import EVIDENCE

DAYS = 7
_RATES = {"rate:clicked": "clicks", "rate:booked": "bookings"}


def summarise(
    source: str, profile: pd.DataFrame, findings: Sequence[Finding], quiet_days: int
) -> pd.DataFrame:
    """Make a source's rows of `profile_summary`, from each city's last days that have rows.

    Args:
        quiet_days: A city is quiet when the source has gone on for longer without it.
    """
    last = profile.sort_values("day").groupby("city").tail(DAYS)
    figures = last.reindex(columns=["rows", "events", "hotels", PRICE, *_RATES])
    figures[[*_RATES]] = figures[[*_RATES]].mul(last["events"], axis="index")
    figures["blanks"] = 1 - last.filter(like="filled:").fillna(0).mean(axis="columns")
    by_city = figures.groupby(last["city"])
    rates = by_city[[*_RATES]].sum(min_count=1).div(by_city["events"].sum(), axis="index")
    last_day = last.groupby("city")["day"].max()
    means = by_city[["rows", "events", "hotels", "blanks"]].mean()
    if source in EVIDENCE:  # days without a search or booking count too
        span = (last_day - last.groupby("city")["day"].min()).dt.days + 1
        span = span.clip(lower=min(DAYS, last["day"].nunique()))
        means[["rows", "events"]] = by_city[["rows", "events"]].sum().div(span, axis="index")
    set_aside = defaultdict[str, set[int]](set)
    for finding in [one for one in findings if one.source == source]:
        first = finding.first_day.toordinal()
        set_aside[finding.city].update(range(first, first + finding.days))
    is_quiet = (last_day.max() - last_day).dt.days > quiet_days if len(last) else False
    return (
        means.join(rates.rename(columns=_RATES))
        .assign(
            source=source,
            last_day=last_day,
            price=by_city[PRICE].median(),
            days_set_aside=[len(set_aside[city]) for city in last_day.index],
            is_quiet=is_quiet & (source in EVIDENCE),
        )
        .reset_index()
    )
