"""Telling a city that has gone quiet from one whose rows are filed elsewhere.

A small city's silence fails nothing by itself. It does when its hotels turn up under a new name,
or when its missing rows turn up on days long past.
"""

from collections.abc import Iterator, Sequence
from math import comb

import numpy as np
import pandas as pd

from stayrank.checks.days import OPEN_DAYS
from stayrank.checks.findings import READING, Finding
from stayrank.checks.profiles import CELL
from stayrank.checks.readings import Readings
from stayrank.checks.revisions import BY_CHANCE, FEW
from stayrank.checks.samples import IDS, HotelMemory
from stayrank.checks.sources import NOWHERE, CheckedSource, day_numbers, day_of

MOST_NAMES = 5  # cities with one id, beyond which each city may well number its own hotels
LEAST_SHARED = 5  # hotels
LEAST_SIZE = 0.2  # of a city's usual day, that its new name's must have; less is a district
PACE_DAYS = 14  # a city's last ones, which show how many rows it now lacks
ALIKE = 2  # times, between the rows that it lacks and those that came for old days
MOST_ELSEWHERE = 0.1  # of those, in other cities; more is a backfill
_SAME_DAY = "same day:booked_on"


def _overlaps(cells: pd.DataFrame) -> Iterator[tuple[str, str, float]]:
    """Name each pair of cities where the first has most of the second's hotels, with that share."""
    city, names = cells["city"].factorize()
    ids, own = HotelMemory(cells, city).members()
    hotels, counts = pd.DataFrame({"id": ids, "city": own}), np.bincount(own)
    hotels = hotels[hotels.groupby("id")["city"].transform("size").between(2, MOST_NAMES)]
    pairs = hotels.merge(hotels, on="id").groupby(["city_x", "city_y"]).size()
    for one, other, shared in pairs[pairs >= LEAST_SHARED].reset_index().to_numpy():
        if one != other and shared > counts[other] / 2:
            yield names[one], names[other], shared / counts[other]


def _renamed(
    source: CheckedSource,
    cells: pd.DataFrame,
    found: Sequence[Finding],
    accepted: Sequence[Finding],
) -> Iterator[Finding]:
    """Find the cities that fell silent just as their hotels came under a new name, and those names.

    A hotel may belong to two destinations. But then chance would mix their days.

    Args:
        found: The source's other findings. A city whose silence has failed needs no further proof.
    """
    cells = cells[cells["city"] != NOWHERE]
    numbers, cells_of = day_numbers(cells["day"]), cells.groupby("city").indices
    sizes = cells.groupby("city")["events"].median()
    silences = [one for one in found if one.measure == "events" and not one.is_minor]
    for old_name, new_name, share in _overlaps(cells) if len(cells) else ():
        old, new = numbers[cells_of[old_name]], numbers[cells_of[new_name]]
        first, last = new.min(), new.max()
        before, is_over = (old < first).sum(), old.max() > last
        is_mixed = ((old > first) & (old < last)).any()
        if not before or is_mixed or sizes[new_name] < LEAST_SIZE * sizes[old_name]:
            continue
        left = Finding(
            *(source.name, old_name, "left", "city", day_of(first), day_of(last)),
            before=0,
            after=float(cells["rows"].take(cells_of[new_name]).sum()),
            is_open=bool(not is_over and last >= numbers.max() - OPEN_DAYS),
        )
        came = left._replace(city=new_name, measure="came", after=share)
        is_sure = 1 / comb(before + len(new), len(new)) < BY_CHANCE
        is_accepted = any(change.overlaps(one) for change in accepted for one in (left, came))
        if (is_sure or any(map(left.overlaps, silences))) and not is_accepted:
            yield from (left, came)


def _days_before(ends: pd.Series, cells: pd.DataFrame) -> pd.Series:
    """Count the days from each cell to its city's entry in `ends`."""
    return (ends.reindex(cells["city"]).to_numpy() - cells["day"]).dt.days


def _backdated(source: CheckedSource, readings: Readings) -> Iterator[Finding]:
    """Find the cities whose old days have gained about as much as their newest days lack."""
    current = readings.current.reindex(columns=[*CELL, "events", _SAME_DAY])
    last_day = current.groupby("city")["day"].max()
    last_trusted = current[readings.was_trusted].groupby("city")["day"].max()
    changed = readings.former[[*CELL, "events"]].merge(current, on=CELL, suffixes=("_then", ""))
    is_old = _days_before(last_trusted, changed) > OPEN_DAYS
    is_old &= changed[_SAME_DAY] != 1  # such bookings go by their stays, which fill up for months
    changed = changed[is_old & (changed["events"] > changed["events_then"])]
    gained = (changed["events"] - changed["events_then"]).groupby(changed["city"]).sum()
    lately = current[_days_before(last_day, current) < PACE_DAYS]
    pace = lately.groupby("city")["events"].sum() / PACE_DAYS
    lacking = (pace * (last_day.max() - last_day).dt.days).reindex(gained.index)
    misdated = gained[gained.between(np.maximum(FEW, lacking / ALIKE), lacking * ALIKE)]
    if misdated.sum() < (1 - MOST_ELSEWHERE) * gained.sum():
        return
    for city, days in changed[changed["city"].isin(misdated.index)].groupby("city"):
        span = days["day"].min().date(), days["day"].max().date()
        counts = float(days["events_then"].sum()), float(days["events"].sum())
        yield Finding(
            source.name, str(city), "backdated", source.day[0], *span, *counts, READING, True
        )


def with_misfiled(
    source: CheckedSource, readings: Readings, found: list[Finding], accepted: Sequence[Finding]
) -> list[Finding]:
    """Put the findings of misfiled rows before a source's others.

    A wrong name has no others. Its rows are all set aside, and its silence is the mend.
    """
    cells = readings.days(*CELL, "rows", "events", IDS)
    renamed = [*_renamed(source, cells, found, accepted)]
    wrong = {one.city for one in renamed if one.measure == "came"}
    others = [one for one in found if one.city not in wrong]
    return [*renamed, *_backdated(source, readings), *others]
