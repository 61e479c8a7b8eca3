"""A small city that has gone quiet, beside one whose rows are filed elsewhere."""

import pandas as pd
import pytest
from broken_exports import BIG, faults, reread, spoilt

from benchmarks import checks_breaks as ways
from benchmarks.checks_site import day, exports
from stayrank.checks.findings import describe
from stayrank.config import Settings

TOWN, BREAK, DAYS = "Dunmere", 40, 50
RENAMED = ways.prefixed("city")


@pytest.fixture(scope="module")
def log():
    return exports(132, 4, DAYS, 100)["searches"]


def before(rows, number):
    return rows[rows["searched_at"] < str(day(number))]


def judged(last, now, accepted=()):
    return faults(reread("searches", now, searches=last), Settings().checks, accepted)


def test_a_town_that_only_goes_quiet_fails_nothing(log):
    assert judged(before(log, BREAK), spoilt(log, ways.kept(0), TOWN, BREAK)) == []


@pytest.mark.parametrize(("city", "days"), [(TOWN, 4), (BIG, 1)])
def test_a_renamed_city_fails_under_both_names(log, city, days):
    found = judged(before(log, BREAK), before(spoilt(log, RENAMED, city, BREAK), BREAK + days))
    assert [(one.city, one.column) for one in found[:2]] == [(city, "city"), (f"H{city}", "city")]
    assert {(one.first_day, one.is_open) for one in found} == {(day(BREAK), True)}
    assert found[1].after == pytest.approx(1, abs=0.1)


def test_a_name_that_was_wrong_for_a_while_stays_set_aside(log):
    rows = spoilt(log, RENAMED, TOWN, 30, BREAK)
    found = judged(rows, rows)
    assert [one.city for one in found] == [TOWN, f"H{TOWN}"]
    assert {(one.last_day, one.is_open) for one in found} == {(day(BREAK - 1), False)}


def test_a_silence_that_was_accepted_does_not_fail_again_as_a_new_name(log):
    rows = spoilt(log, RENAMED, BIG, BREAK)
    first = judged(before(log, BREAK), before(rows, BREAK + 1))
    silence = [one for one in first if one.measure == "events"]
    assert silence
    assert "city" not in {one.column for one in judged(rows, rows, silence)}


@pytest.mark.parametrize("quiet_from", [DAYS, BREAK + 4])
def test_a_new_destination_may_show_another_ones_hotels(log, quiet_from):
    own = log[(log["city"] == TOWN) & (log["searched_at"] >= str(day(BREAK)))]
    district = RENAMED.change(own).assign(search_id="d" + own["search_id"])
    rows = pd.concat([spoilt(log, ways.kept(0), TOWN, quiet_from), district])
    assert judged(before(log, BREAK), rows) == []


def test_a_districts_first_search_does_not_explain_a_large_citys_lost_day(log):
    rows = before(log, BREAK + 1)
    last = rows[rows["search_id"] == rows.query("city == @BIG")["search_id"].iloc[-1]]
    now = pd.concat([spoilt(rows, ways.kept(0), BIG, BREAK), RENAMED.change(last)])
    assert [(one.city, one.column) for one in judged(before(log, BREAK), now)] == [(BIG, "rows")]


def test_cities_that_each_number_their_own_hotels_may_close_and_open(log):
    own = log[log["city"] == BIG]
    towns = own.assign(city="T" + (own["search_id"].astype(int) % 20).astype("str"))
    rows = spoilt(towns, RENAMED, "T0", BREAK)
    assert judged(before(rows, BREAK), rows) == []


@pytest.mark.parametrize("days", [-25, -86, -365])
def test_a_town_whose_new_searches_get_old_dates_fails(log, days):
    rows = spoilt(log, ways.moved("searched_at", days), TOWN, BREAK)
    (one,) = judged(before(log, BREAK), rows)
    assert (one.city, one.column, one.first_day) == (TOWN, "searched_at", day(BREAK + days))
    lacking = log[(log["city"] == TOWN) & (log["searched_at"] >= str(day(BREAK)))]
    assert one.after - one.before == lacking["search_id"].nunique()
    assert "with an old searched_at in Dunmere went from" in describe(one)


def test_a_backfill_fails_no_town_that_has_gone_quiet(log):
    rows = spoilt(log, ways.kept(0), TOWN, BREAK)
    assert judged(rows[rows["searched_at"] >= str(day(10))], rows) == []
