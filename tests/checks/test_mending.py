"""What a source is compared with over several nights, while it fails and once it is mended."""

import numpy as np
import pytest
from broken_exports import BIG, CENTS, spoilt

from benchmarks import checks_breaks as ways
from benchmarks.checks_site import day, exports, profiles_of
from stayrank.checks.judging import judge
from stayrank.checks.readings import Readings
from stayrank.config import Settings

BREAK, DAYS = 25, 35


@pytest.fixture(scope="module")
def rows():
    return exports(1, 20, DAYS, 300)["bookings"]


class Nights:
    def __init__(self, rows, withdrawn=()):
        self.found, self.withdrawn = [], withdrawn
        self.readings = Readings.first(self.profile(rows[rows["booked_on"] < str(day(BREAK))]))

    def profile(self, rows):
        return profiles_of({"bookings": rows})[0]["bookings"]

    def faults(self, rows):
        every = np.ones(len(self.readings.current), bool)
        now = self.readings.updated(self.found, every, self.profile(rows))
        self.found = judge({"bookings": now}, Settings().checks)
        self.readings = now.settled(self.found, self.withdrawn)
        return [one for one in self.found if not one.is_minor]


def test_a_mend_fails_no_city_that_was_too_small_to_show_the_fault(rows):
    nights = Nights(rows)
    broken = spoilt(rows, ways.constant("stars", 3.0), None, BREAK)
    for _ in range(2):
        assert 0 < len({one.city for one in nights.faults(broken)}) < rows["city"].nunique()
    assert nights.faults(rows) == []
    assert nights.readings.former.empty


def test_a_city_rewritten_while_another_fails_loses_the_days_since_then_too(rows):
    nights, other = Nights(rows), rows["city"].value_counts().index[1]
    broken = spoilt(rows, CENTS, BIG, BREAK)
    assert {one.city for one in nights.faults(broken)} == {BIG}
    both = spoilt(broken, CENTS, other, 0)
    (one,) = [one for one in nights.faults(both) if one.city == other]
    assert (one.first_day, one.last_day) == (day(0), day(DAYS - 1))


def test_a_withdrawn_citys_fault_keeps_no_other_citys_yardstick_back(rows):
    nights = Nights(rows, [BIG.upper()])
    assert nights.faults(spoilt(rows, CENTS, BIG, BREAK))
    assert nights.readings.former.empty
