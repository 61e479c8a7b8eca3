"""Judging the days that a source has changed or lost since they were last trusted.

A file that is exported whole can break from its first day on, and so agree with its own past.
"""

import numpy as np
import pandas as pd

from stayrank.checks.due_days import goes_by_night
from stayrank.checks.findings import READING, Finding
from stayrank.checks.leaps import rewritten_share
from stayrank.checks.measures import LEAPT, LEVEL, MATCH, NEW, PRICE, SURE, Figures
from stayrank.checks.profiles import CELL
from stayrank.checks.samples import HotelMemory, correlations, shifts
from stayrank.checks.sources import CheckedSource
from stayrank.config.operations import CheckSettings

FEW = 10  # searches or bookings, whose loss shows nothing
FEW_LISTED = 3  # the same, for the rows of one day or of another source
BY_CHANCE = 1e-5  # a day's loss that is less likely than this counts
SAME_ROWS = 4  # chance moves two readings of the same rows this much less than two days
LATE_DAYS = 2  # of a list of hotels, which late rows may fill up
REWRITTEN_DAYS = 7  # more of a city's days than late clicks and bookings change at once
REWRITTEN_LIMITS = 0.5  # of those between two days, which allow for weekdays and seasons
KEPT_VISITORS = pd.Timedelta(days=7)  # a site may erase the ids of visitors who came before that
MOST_PAIRS = 100  # of a city's hotel-days, whose values are compared


def _are_gutted(cells: pd.DataFrame, totals: pd.Series, settings: CheckSettings) -> pd.Series:
    """Tell which days have lost most of their rows, beyond what their city's other days explain.

    A hotel that leaves takes a few rows from many days, and by chance most of a small one's.
    """
    from scipy import special  # which would slow the start of every command

    is_low = cells["rows"] - cells["lost"] < settings.min_recent_ratio * cells["rows"]
    elsewhere = cells["lost"].clip(lower=0).mask(is_low, 0).groupby(cells["city"]).transform("sum")
    share = elsewhere / (elsewhere + cells["city"].map(totals).fillna(1))
    chance = special.bdtrc(cells["lost"] - 1, cells["rows"], share)
    return is_low & (cells["lost"] >= FEW_LISTED) & (chance < BY_CHANCE)


def _lost(
    source: CheckedSource, cells: pd.DataFrame, totals: pd.Series, allowed: float
) -> list[Finding]:
    """Find the cities that have lost over a share of all their rows, or most of some days' rows.

    Args:
        cells: The changed ones' former `events` and `rows`, the rows `lost`, and `is_gutted`.
        totals: Each city's rows now.
    """
    is_evidence, findings = source.is_evidence, []
    for city, days in cells[cells["lost"] > allowed * cells["rows"]].groupby("city", sort=False):
        if days["lost"].sum() <= allowed * (totals.get(city, 0) + days["lost"].sum()):
            days = days[days["is_gutted"]]
        lost = days["lost"] * days["events"] / days["rows"] if is_evidence else days["lost"]
        if lost.sum() >= (FEW if is_evidence else FEW_LISTED):
            span = days["day"].min().date(), days["day"].max().date()
            counts = float(days["rows"].sum()), float((days["rows"] - days["lost"]).sum())
            findings.append(
                Finding(source.name, str(city), "lost", "rows", *span, *counts, READING, True)
            )
    return findings


def _losses(
    source: CheckedSource, cells: pd.DataFrame, totals: pd.Series, settings: CheckSettings
) -> list[Finding]:
    """Find what is `_lost`. A fault of several cities takes with it those that it just spared."""
    cells = cells.assign(is_gutted=_are_gutted(cells, totals, settings))
    allowed = settings.max_lost_share if source.is_evidence else 1 - settings.min_hotel_coverage
    findings = _lost(source, cells, totals, allowed)
    return _lost(source, cells, totals, allowed / 2) if len(findings) > 1 else findings


def _city_correlations(city: np.ndarray, now: np.ndarray, then: np.ndarray) -> np.ndarray:
    """Correlate two readings of all of a city's cells together, and give that for each cell."""
    cell, slot = np.nonzero(~np.isnan(now + then))
    place = pd.Series(cell).groupby(city[cell]).cumcount().to_numpy()
    cell, slot, place = (some[place < MOST_PAIRS] for some in (cell, slot, place))
    pairs = np.full((2, city.max() + 1, MOST_PAIRS), np.nan)
    pairs[:, city[cell], place] = now[cell, slot], then[cell, slot]
    found, count = correlations(*pairs)
    return np.where(count, found, 1)[city]


def _compare_hotels(
    both: pd.DataFrame, city: np.ndarray, is_comparable: np.ndarray, figures: Figures
) -> None:
    """Fill in the figures that compare hotels. `both` has the former cells, then the same now."""
    then, now = np.arange(len(both)).reshape(2, -1)
    memory = HotelMemory(both, np.r_[then, then])
    memory.learn_ids(then)

    def fill(
        name: str,
        before: np.ndarray | int,
        after: np.ndarray,
        hotels: np.ndarray,
        is_counted: np.ndarray = is_comparable,
    ) -> None:
        place = figures.place[name]
        figures.values[then, place], figures.values[now, place] = before, after
        figures.events[then, place] = figures.events[now, place] = hotels * is_counted

    fill(NEW, 0, *memory.new_share(now))
    for name in memory.values:
        memory.learn_values(then, name)
        ours, theirs = memory.pairs(now, name)
        changed = ((ours != theirs) & ~np.isnan(theirs)).sum(axis=1) * is_comparable
        ours = np.where(changed[:, None], ours, np.nan)
        fill(MATCH + name, 1, _city_correlations(city, ours, theirs), changed)
    if LEAPT in figures.place:
        moves = np.subtract(*memory.pairs(now, "price"))
        # A hotel's median move over many days does not follow which of its rows came or went.
        is_counted = is_comparable | (np.bincount(city)[city] > REWRITTEN_DAYS)
        fill(LEAPT, 0, *rewritten_share(city, memory.hashes[now], moves), is_counted)
    if place := figures.place.get(LEVEL):
        hotels, shift, figures.spreads[now, place] = shifts(*memory.pairs(now, "price"))
        has_level = figures.events[:, place].reshape(2, -1).all(axis=0)
        median = figures.values[then, place]
        fill(LEVEL, median, median + shift, hotels * has_level)
        has_gained, place = memory.gained_share(now) > 0, figures.place[PRICE]
        figures.values[now[has_gained], place] = (figures.values[then, place] + shift)[has_gained]


def _changed(
    source: CheckedSource, former: pd.DataFrame, current: pd.DataFrame, settings: CheckSettings
) -> list[Finding]:
    """Find the figures that are beyond their limit over the days on which they changed."""
    both = pd.concat([former, current], ignore_index=True)
    figures = Figures(source, both, settings)
    city, cities = former["city"].factorize()
    # Late rows bring other hotels, and other offers of the same ones.
    is_comparable = former["rows"].to_numpy() == current["rows"].to_numpy()
    is_comparable |= not source.day
    if source.kind in ("listing", "changes"):
        is_comparable |= np.bincount(city, ~is_comparable)[city] > LATE_DAYS
    _compare_hotels(both, city, is_comparable, figures)
    shape = 2, len(former), len(figures.names)
    values, spreads = figures.values.reshape(shape), figures.spreads.reshape(shape)
    events = figures.events.reshape(shape).min(axis=0) * ~np.isclose(*values)

    def by_city(matrix: np.ndarray) -> np.ndarray:
        return pd.DataFrame(matrix).groupby(city).sum().to_numpy()

    count = by_city(events).clip(1e-9)
    before, after, was_spread, spread = (by_city(events * m) / count for m in (*values, *spreads))
    units = figures.units(before, was_spread)
    gap = figures.gap(after, before, units)
    is_same = np.bincount(city, is_comparable) > np.bincount(city) / 2
    is_settled = is_comparable & ~goes_by_night(source, former)
    is_rewritten = by_city((events > 0) & is_settled[:, None]) > REWRITTEN_DAYS
    figures.scale_limits(np.where(is_same[:, None] & is_rewritten, REWRITTEN_LIMITS, 1))
    fails = (np.abs(gap) >= figures.limit(gap)) & (count >= figures.least_events)
    doubt = 2 / count / np.where(is_same, SAME_ROWS, 1)[:, None]
    fails &= figures.certainty(after, before, units, spread, (doubt, 0.0)) > SURE
    # A fault takes with it the cities that are too small to be sure of it. Where late rows could
    # explain their change, it must be sure in several.
    is_shared = fails.sum(axis=0) >= np.where(is_same, 1, 2)[:, None]
    fails |= is_shared & (np.abs(gap) >= figures.limit(gap) / 2)
    findings = []
    for place, row in zip(*np.nonzero(fails.T), strict=True):
        days = former["day"][(city == row) & (events[:, place] > 0)]
        measure, _, column = figures.names[place].partition(":")
        span = days.min().date(), days.max().date()
        shown = figures.shown(place, before[row, place]), figures.shown(place, after[row, place])
        where = source.name, cities[row]
        findings.append(Finding(*where, measure, column, *span, *shown, READING, True))
    return findings


def judge_revisions(
    source: CheckedSource, former: pd.DataFrame, current: pd.DataFrame, settings: CheckSettings
) -> list[Finding]:
    """Compare the last trusted profile of the changed cells with the whole current one."""
    if former.empty:
        return []
    former = former.reset_index(drop=True)
    now = former[CELL].merge(current, on=CELL, how="left", validate="1:1")
    lost = former["rows"] - now["rows"].fillna(0).astype(int)
    cells, totals = former[[*CELL, "rows", "events"]], current.groupby("city")["rows"].sum()
    findings = []
    if "lost:rows" not in source.ignored:
        findings += _losses(source, cells.assign(lost=lost), totals, settings)
    if (is_left := now["rows"].notna()).any():
        findings += _changed(source, former[is_left], now[is_left], settings)
    lately = (current["day"].max() - KEPT_VISITORS).date()
    return [one for one in findings if one.figure != "filled:visitor_id" or one.last_day > lately]
