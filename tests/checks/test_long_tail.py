"""A site whose cities are all too small to have a normal of their own."""

import broken_exports
import numpy as np
import pandas as pd
import pytest
from broken_exports import spoilt

from benchmarks import checks_breaks as ways
from benchmarks.checks_site import day, exports, profiles_of
from stayrank.checks.pooling import pooled
from stayrank.checks.readings import Readings, is_covered
from stayrank.checks.setting_aside import spans_to_set_aside
from stayrank.config import Settings

CHECKS, BREAK = Settings().checks, 28


@pytest.fixture(scope="module")
def log():
    """A dozen searches a day, each in one of two thousand towns."""
    rows = exports(3, 1, 42, 12)["searches"]
    search = rows["search_id"].factorize()[0]
    town = pd.Series(np.random.default_rng(0).integers(2_000, size=search.max() + 1)[search])
    town = town.astype("str")
    return rows.assign(city="Town " + town, hotel_id=town + rows["hotel_id"])


def readings(rows):
    return {"searches": Readings.first(profiles_of({"searches": rows})[0]["searches"])}


def faults(sources, accepted=()):
    return broken_exports.faults(sources, CHECKS, accepted)


def test_a_clean_log_has_no_fault(log):
    assert faults(readings(log)) == []


@pytest.mark.parametrize(
    ("fault", "figure"),
    [
        (ways.lost_flags(0.97, "clicked", "booked"), "rate:clicked"),
        (ways.prefixed(), "spelling:hotel_id"),
        (ways.blank("stars"), "filled:stars"),
        (ways.shuffled("price"), "dear:stars"),
        (ways.times("review_rating", 2), "mean:review_rating"),
    ],
)
def test_a_fault_of_the_whole_log_is_set_aside_in_every_town(log, fault, figure):
    sources = readings(spoilt(log, fault, None, BREAK))
    found, cells = faults(sources), sources["searches"].current
    assert (found[0].figure, found[0].first_day, found[0].is_open) == (figure, day(BREAK), True)
    assert (is_covered(cells, found) == (cells["day"] >= str(day(BREAK)))).all()


def test_one_towns_wild_values_do_not_fail_the_others(log):
    town = log["city"].iloc[-1]
    found = faults(readings(spoilt(log, ways.times("beach", 1_000), town, 0)))
    assert {one.city for one in found} <= {town}


def test_new_ids_are_accepted_once_and_the_old_ones_are_then_left_out(log):
    rows = spoilt(log, ways.prefixed(), None, BREAK)
    accepted = faults(readings(rows[rows["searched_at"] < str(day(BREAK + 3))]))
    sources = readings(rows)
    assert accepted
    assert faults(sources, accepted) == []

    cells = sources["searches"].current
    kept = cells[~is_covered(cells, spans_to_set_aside(sources, [], CHECKS, accepted))]
    is_new = kept["day"] >= str(day(BREAK))
    assert is_new.sum() == (cells["day"] >= str(day(BREAK))).sum()
    assert {*kept["city"][~is_new]} == {*cells["city"]} - {*kept["city"][is_new]}


def test_accepting_one_town_leaves_the_others_held(log):
    sources = readings(spoilt(log, ways.blank("stars"), None, BREAK))
    first, *others = faults(sources)
    assert {one.city for one in faults(sources, [first])} == {one.city for one in others}


def test_busier_cities_stay_out_of_the_pool_after_the_whole_log_has_paused(log):
    daily = log.groupby(log["searched_at"].dt.date).head(1)
    busy = pd.concat(daily.assign(city=f"City {n}") for n in range(40))
    rows = spoilt(pd.concat([log, busy], ignore_index=True), ways.kept(0), None, 20, 30)
    assert pooled(readings(rows)["searches"].current, [])["events"][1:].max() < 40
