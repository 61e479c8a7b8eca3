"""Towns with a few bookings a day, whose figures follow which of their hotels are booked."""

import numpy as np
import pandas as pd
import pytest
from broken_exports import faults, readings, spoilt

from benchmarks import checks_breaks as ways
from benchmarks.checks_site import day, exports
from stayrank.config import Settings

CHECKS, BREAK = Settings().checks, 40


def towns(seed, count, spread):
    """Simulate towns of twelve hotels and five bookings a day, for 60 days."""
    rng, size = np.random.default_rng(seed), 300 * count
    usual = 100 * rng.lognormal(0, spread, 12 * count)
    hotel = 12 * rng.integers(count, size=size) + rng.geometric(0.2, size) % 12
    booked_on = pd.Timestamp(day(0)) + pd.to_timedelta(rng.integers(60, size=size), "D")
    check_in = booked_on + pd.to_timedelta(rng.integers(1, 30, size), "D")
    rows = {
        "city": [f"Town {number}" for number in hotel // 12],
        "hotel_id": hotel.astype(str),
        "booked_on": booked_on,
        "check_in": check_in,
        "check_out": check_in + pd.Timedelta(days=1),
        "price": (usual[hotel] * rng.lognormal(0, 0.15, size)).round(2),
        "rooms": 1,
    }
    return pd.DataFrame(rows).sort_values("booked_on", ignore_index=True)


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_a_day_of_only_hostels_or_of_one_palace_fails_no_town(seed):
    rows = towns(seed, 20, spread=0.7)
    is_palace = rows["hotel_id"].astype(int) % 12 == 5
    rows = rows.assign(price=rows["price"] * np.where(is_palace, 15, 1))
    assert faults(readings(bookings=rows), CHECKS) == []


@pytest.mark.parametrize("seed", [1, 2, 3])
@pytest.mark.parametrize("factor", [7, 100])
def test_another_unit_fails_a_town_whose_hotels_differ_widely(seed, factor):
    rows = spoilt(towns(seed, 5, spread=1.1), ways.times("price", factor), "Town 2", BREAK)
    first = faults(readings(bookings=rows), CHECKS)[0]
    assert first.after / first.before == pytest.approx(factor, rel=0.2)
    assert (first.city, first.figure, first.first_day) == ("Town 2", "median:price", day(BREAK))
    assert first.is_open


@pytest.mark.parametrize("column", ["price", "hotel_id"])
def test_values_on_the_wrong_rows_are_found_in_most_towns(column):
    """A day has about four hotels there, and their prices may match by chance."""
    failed = 0
    for seed in range(10):
        rows = spoilt(towns(seed, 4, spread=0.5), ways.shuffled(column), "Town 2", BREAK)
        found = faults(readings(bookings=rows), CHECKS)
        assert all(one.city == "Town 2" and one.first_day >= day(BREAK) for one in found)
        failed += bool(found)
    assert failed >= 8


def test_a_towns_mix_of_large_and_small_hotels_or_a_few_groups_is_no_fault():
    rows, rng = towns(0, 40, spread=0.7), np.random.default_rng(0)
    hotel, is_group = rows["hotel_id"].astype(int), rng.random(len(rows)) < 0.02
    rows = rows.assign(
        hotel_rooms=np.ceil(40 * rng.lognormal(0, 1.1, 480))[hotel],
        stars=rng.integers(1, 6, 480)[hotel],
        rooms=np.where(is_group, rng.integers(2, 30, len(rows)), 1),
    )
    assert faults(readings(bookings=rows), CHECKS) == []
    first = faults(readings(bookings=spoilt(rows, ways.times("stars", 2), "Town 2", BREAK)), CHECKS)
    assert (first[0].city, first[0].figure) == ("Town 2", "mean:stars")


def test_an_attribute_that_few_searches_have_rests_on_those_few():
    log, rng = exports(2, 12, 90, 30)["searches"], np.random.default_rng(1)
    search = log["search_id"].factorize()[0]
    paid = np.where(rng.random(len(log)) < 0.05, rng.lognormal(5, 0.6, len(log)), np.nan)
    assert faults(readings(searches=log.assign(used_to_pay=paid[search])), CHECKS) == []
