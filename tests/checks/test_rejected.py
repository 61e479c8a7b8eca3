"""Rows that cannot be read, by city and day."""

import broken_exports
import pandas as pd
import pytest
from broken_exports import BIG, spoilt

from benchmarks import checks_breaks as ways
from benchmarks.checks_site import day, exports, profiles_of, typed
from stayrank.checks.readings import Readings
from stayrank.checks.rejected import with_rejects
from stayrank.checks.sources import SOURCES
from stayrank.config import Settings
from stayrank.sources.trade import READERS

TOWN, CHECKS = "Dunmere", Settings().checks


@pytest.fixture(scope="module")
def tables():
    return exports(3, 4, 35, 60)


def read(name, rows):
    sources = Settings.model_validate({"sources": {name: {"path": "frame"}}}).sources
    return READERS[name](getattr(sources, name), rows)


def faults(tables, name, rows, most=0.05, accepted=()):
    reading, source = read(name, rows), SOURCES[name]
    profiles, homes = profiles_of({"hotels": tables["hotels"], name: typed(name, reading.rows)})
    now = with_rejects(source, Readings.first(profiles[name]), reading.rejects, homes, most)
    return broken_exports.faults({name: now}, CHECKS, accepted)


def test_a_town_whose_rows_are_all_rejected_fails_where_one_that_is_quiet_does_not(tables):
    rows = tables["searches"]
    assert faults(tables, "searches", spoilt(rows, ways.kept(0), TOWN, 28)) == []
    rows = spoilt(rows, ways.constant("price", "on request"), TOWN, 28)
    (one,) = found = faults(tables, "searches", rows)
    assert (one.city, one.figure, one.is_open) == (TOWN, "rejected:rows", True)
    assert (one.first_day, one.before, one.after) == (day(28), 0, 1)
    assert faults(tables, "searches", rows, accepted=found) == []


def test_a_town_whose_dates_cannot_be_read_fails_from_its_first_silent_day(tables):
    undated = ways.blank("searched_at")
    rows = spoilt(tables["searches"], undated, TOWN, 28)
    (one,) = found = faults(tables, "searches", rows)
    assert (one.city, one.figure, one.first_day) == (TOWN, "rejected:rows", day(28))
    assert one.is_open
    assert faults(tables, "searches", rows, accepted=found) == []


def test_a_quiet_town_is_not_blamed_for_the_undated_rows_of_earlier_days(tables):
    rows = tables["searches"]
    trickle = spoilt(spoilt(rows, ways.kept(0), TOWN, 28), ways.blank("searched_at", 0.03), TOWN, 0)
    batch = spoilt(spoilt(rows, ways.kept(0), TOWN, 34), ways.blank("searched_at"), TOWN, 10, 24)
    assert faults(tables, "searches", trickle) == faults(tables, "searches", batch) == []


def test_half_of_one_day_fails_though_the_whole_file_has_few_rejects(tables):
    rows = spoilt(tables["searches"], ways.blank("price", 0.5), None, 34)
    assert len(read("searches", rows).rejects) < 0.03 * len(rows)
    first = faults(tables, "searches", rows)[0]
    assert (first.figure, first.first_day) == ("rejected:rows", day(34))
    assert "rejected" not in {one.measure for one in faults(tables, "searches", rows, most=0.2)}


def test_rejected_rates_are_placed_by_their_hotels(tables):
    rates = tables["rates"].merge(tables["hotels"][["hotel_id", "city"]])
    rates = spoilt(rates, ways.times("price", -1), BIG, 34).drop(columns="city")
    (one,) = faults(tables, "rates", rates)
    assert (one.city, one.figure, one.first_day) == (BIG, "rejected:rows", day(34))


def test_steady_rejects_and_a_few_at_once_are_no_fault(tables):
    rows = ways.blank("price", 0.04).change(tables["bookings"])
    group = rows[rows["city"] == TOWN].tail(1).assign(price=0)
    assert faults(tables, "bookings", pd.concat([rows, *[group] * 5])) == []


def test_a_reject_with_a_mistyped_year_ends_no_fault(tables):
    rows = spoilt(tables["searches"], ways.blank("price"), TOWN, 28)
    stray = rows.head(1).assign(price=None, searched_at=pd.Timestamp(day(400)))
    (one,) = faults(tables, "searches", pd.concat([rows, stray]))
    assert (one.city, one.is_open) == (TOWN, True)


def test_a_cell_that_has_slipped_into_the_city_is_not_kept(tables):
    rows = tables["bookings"].head(2).assign(city=["Ada Guest", BIG], price=[-1, 80])
    rejects = read("bookings", rows).rejects
    assert rejects["day"].tolist() == rows["booked_on"].head(1).tolist()
    assert "Ada" not in rejects.to_csv()
