"""Judging the days that a source has changed or lost since they were last trusted.

A file that is exported whole can break from its first day on, and so agree with its own past.
"""

import numpy as np
import pandas as pd

from stayrank.checks.findings import READING, Finding
from stayrank.checks.measures import MATCH, NEW, SURE, Figures
from stayrank.checks.profiles import CELL
from stayrank.checks.samples import HotelMemory
from stayrank.checks.sources import EVIDENCE, WITHOUT_DAYS
from stayrank.config.operations import CheckSettings

FEW = 10  # searches or bookings, whose loss shows nothing
FEW_LISTED = 3  # the same, for the rows of one day or of another source
SAME_ROWS = 4  # two readings share most of their rows, so chance moves them this much less


def _lost(
    source: str, pairs: pd.DataFrame, totals: pd.Series, settings: CheckSettings
) -> list[Finding]:
    """Find the cities that have lost a share of all their rows, or most of some days' rows.

    Args:
        pairs: Each changed cell's `events`, and its `rows` and `rows_now`.
        totals: Each city's rows now.
    """
    is_evidence = source in EVIDENCE
    allowed = settings.max_lost_share if is_evidence else 1 - settings.min_hotel_coverage
    pairs = pairs.assign(lost=pairs["rows"] - pairs["rows_now"])
    pairs = pairs[pairs["lost"] > allowed * pairs["rows"]]
    findings = []
    for city, days in pairs.groupby("city", sort=False):
        if days["lost"].sum() <= allowed * (totals.get(city, 0) + days["lost"].sum()):
            is_gutted = days["rows_now"] < settings.min_recent_ratio * days["rows"]
            days = days[is_gutted & (days["lost"] >= FEW_LISTED)]
        lost = days["lost"] * days["events"] / days["rows"] if is_evidence else days["lost"]
        if lost.sum() >= (FEW if is_evidence else FEW_LISTED):
            span = days["day"].min().date(), days["day"].max().date()
            counts = float(days["rows"].sum()), float(days["rows_now"].sum())
            findings.append(
                Finding(source, str(city), "lost", "rows", *span, *counts, READING, True)
            )
    return findings


def _compare_hotels(source: str, both: pd.DataFrame, figures: Figures) -> None:
    """Fill in the figures that compare hotels. `both` has the former cells, then the same now."""
    then, now = np.arange(len(both)).reshape(2, -1)
    backwards, memory = (HotelMemory(both, np.r_[then, then]) for _ in range(2))
    backwards.learn_ids(now)
    memory.learn_ids(then)
    # Late rows add hotels to a day, and then only those that are gone tell of new ids.
    rows = both["rows"].to_numpy()
    has_grown = (rows[now] > rows[then]) & (source not in WITHOUT_DAYS)
    compared = {NEW: (0, *np.where(has_grown, backwards.new_share(then), memory.new_share(now)))}
    for name in memory.values:
        memory.learn_values(then, name)
        compared[MATCH + name] = (1, *memory.match(now, name))
    for name, (usual, values, hotels) in compared.items():
        place = figures.place[name]
        figures.values[then, place], figures.values[now, place] = usual, values
        figures.events[:, place] = np.r_[hotels, hotels]


def _changed(
    source: str, former: pd.DataFrame, current: pd.DataFrame, settings: CheckSettings
) -> list[Finding]:
    """Find the figures that are beyond their limit over the days on which they changed."""
    both = pd.concat([former, current], ignore_index=True)
    figures = Figures(source, both, settings)
    currencies = both["currency"].fillna("").to_numpy().reshape(2, -1)
    is_relabelled = (currencies[0] != currencies[1]) & (currencies != "").all(axis=0)
    figures.forget_prices(np.r_[is_relabelled, is_relabelled])
    _compare_hotels(source, both, figures)
    shape = 2, len(former), len(figures.names)
    values, spreads = figures.values.reshape(shape), figures.spreads.reshape(shape)
    events = figures.events.reshape(shape).min(axis=0) * ~np.isclose(*values)
    city, cities = former["city"].factorize()

    def by_city(matrix: np.ndarray) -> np.ndarray:
        return pd.DataFrame(matrix).groupby(city).sum().to_numpy()

    count = by_city(events).clip(1e-9)
    before, after, was_spread, spread = (by_city(events * m) / count for m in (*values, *spreads))
    units = figures.units(before, was_spread)
    gap = figures.gap(after, before, units)
    fails = (np.abs(gap) >= figures.limit(gap)) & (count >= figures.least_events)
    fails &= figures.certainty(after, before, units, spread, 2 / count / SAME_ROWS) > SURE
    findings = []
    for place, row in zip(*np.nonzero(fails.T), strict=True):
        days = former["day"][(city == row) & (events[:, place] > 0)]
        measure, _, column = figures.names[place].partition(":")
        span = days.min().date(), days.max().date()
        shown = figures.shown(place, before[row, place]), figures.shown(place, after[row, place])
        findings.append(Finding(source, cities[row], measure, column, *span, *shown, READING, True))
    return findings


def judge_revisions(
    source: str, former: pd.DataFrame, current: pd.DataFrame, settings: CheckSettings
) -> list[Finding]:
    """Compare the last trusted profile of the changed cells with the whole current one."""
    if former.empty:
        return []
    former = former.reset_index(drop=True)
    now = former[CELL].merge(current, on=CELL, how="left", validate="1:1")
    pairs = former[[*CELL, "rows", "events"]].assign(rows_now=now["rows"].fillna(0))
    findings = _lost(source, pairs, current.groupby("city")["rows"].sum(), settings)
    if (is_left := now["rows"].notna()).any():
        findings += _changed(source, former[is_left], now[is_left], settings)
    return findings
