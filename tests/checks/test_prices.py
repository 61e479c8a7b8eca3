"""Prices that keep their median and change their unit, by the stay or by the supplier."""

import numpy as np
import pandas as pd
import pytest
from broken_exports import BIG, faults, readings, reread, spoilt

from benchmarks import checks_breaks as ways
from benchmarks.checks_site import day, exports
from stayrank.checks.judging import judge
from stayrank.config import Settings

CHECKS, BREAK = Settings().checks, 21


@pytest.fixture(scope="module")
def tables():
    return exports(3, 2, 35, 300)


@pytest.mark.parametrize("power", [1, -1])
@pytest.mark.parametrize("name", ["bookings", "searches"])
def test_prices_that_begin_to_follow_the_nights_fail_from_that_day(tables, name, power):
    rows = spoilt(tables[name], ways.by_nights(power), BIG, BREAK)
    found = faults(readings(**{name: rows}), CHECKS)
    (one,) = [one for one in found if one.figure == "by nights:price"]
    assert (one.city, one.first_day, one.is_open) == (BIG, day(BREAK), True)
    assert [one.before, one.after] == pytest.approx([0, power], abs=0.15)
    assert faults(readings(**{name: rows}), CHECKS, found) == []


def test_one_long_stay_among_single_nights_shows_nothing_of_the_unit(tables):
    def one_long_stay(rows):
        nights = np.where(rows["price"] == rows["price"].max(), 3, 1)
        check_out = rows["check_in"] + pd.to_timedelta(nights, "D")
        return rows.assign(check_out=check_out, price=rows["price"] * np.sqrt(nights))

    rows = spoilt(tables["bookings"], ways.Break("", one_long_stay, ()), BIG, 34)
    sources = readings(bookings=rows)
    assert sources["bookings"].current.query("city == @BIG")["by nights:price"].iloc[-1] > 0.6
    assert [one for one in judge(sources, CHECKS) if one.column == "price"] == []


def with_leaps(rates, count, since):
    """Quadruple the rates of a few hotels with the lowest ids, which are the largest city's."""
    ids = rates["hotel_id"].drop_duplicates().sort_values()[:count]
    is_hit = rates["hotel_id"].isin(ids) & (rates["quoted_on"] >= str(day(since)))
    return rates.assign(price=rates["price"] * np.where(is_hit, 4, 1))


def test_one_suppliers_prices_in_another_currency_fail_and_one_hotels_leap_does_not(tables):
    def judged(count, accepted=()):
        rates = with_leaps(tables["rates"], count, BREAK)
        return faults(readings(hotels=tables["hotels"], rates=rates), CHECKS, accepted)

    assert judged(1) == []
    (one,) = found = judged(4)
    assert (one.city, one.figure, one.first_day) == (BIG, "leapt:price", day(BREAK))
    assert one.is_open
    assert judged(4, found) == []


def with_a_supplier_in_kroner(bookings, since, until=99):
    is_hit = bookings["booked_on"].between(str(day(since)), str(day(until)))
    is_hit &= bookings["hotel_id"].astype(int) % 4 == 0
    return bookings.assign(price=bookings["price"] * np.where(is_hit, 7, 1))


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_so_do_its_bookings_in_a_city_that_books_few_hotels_a_day(seed):
    tables = exports(seed, 2, 42, 200)
    rows = with_a_supplier_in_kroner(tables["bookings"], BREAK)
    sources = readings(bookings=rows)
    assert sources["bookings"].current.groupby("city")["hotels"].median().min() < 8
    found = faults(sources, CHECKS)
    assert {one.column for one in found} == {"price"}
    assert {one.city for one in found if one.is_open} == {*rows["city"]}
    assert min(one.first_day for one in found) >= day(BREAK)
    assert faults(sources, CHECKS, found) == []


def test_a_mended_supplier_ends_the_failure_before_all_its_hotels_are_booked_again(tables):
    rows = with_a_supplier_in_kroner(tables["bookings"], BREAK, BREAK + 7)
    found = [one for one in faults(readings(bookings=rows), CHECKS) if one.measure == "leapt"]
    assert found
    assert max(one.last_day for one in found) <= day(BREAK + 8)


def test_hotels_that_sell_both_beds_and_suites_do_not_leap(tables):
    rows = tables["searches"]
    is_suite = (rows["hotel_id"].astype(int) % 4 == 0) & (rows["search_id"].astype(int) % 3 == 0)
    log = rows.assign(price=rows["price"] * np.where(is_suite, 5, 1))
    assert "leapt" not in {one.measure for one in judge(readings(searches=log), CHECKS)}


def test_a_few_long_lets_at_low_prices_fail_no_town():
    tables = exports(21, 8, 100, 60)
    log, sold = tables["searches"], tables["bookings"]
    is_let = log["search_id"].astype(int) % 25 == 0
    log = log.assign(nights=log["nights"].mask(is_let, 60), price=log["price"] / (1 + 1.5 * is_let))
    let_until = sold["check_in"] + pd.Timedelta(days=60)
    sold = sold.assign(check_out=sold["check_out"].mask(sold.index % 25 == 0, let_until))
    assert faults(readings(searches=log, bookings=sold), CHECKS) == []


def test_such_prices_fail_when_an_export_rewrites_them_from_the_start(tables):
    before = {name: tables[name] for name in ("hotels", "rates")}
    found = faults(reread("rates", with_leaps(tables["rates"], 4, 0), **before), CHECKS)
    assert (BIG, "leapt:price") in {(one.city, one.figure) for one in found}


@pytest.mark.parametrize(("factor", "fails"), [(7, True), (1, False)])
def test_a_suppliers_rewritten_prices_fail_though_each_day_has_lost_a_few_rows(
    tables, factor, fails
):
    log = tables["searches"]
    is_hit = log["hotel_id"].astype(int) % 6 == 0
    rows = log.assign(price=log["price"] * np.where(is_hit, factor, 1))[log.index % 97 > 0]
    found = faults(reread("searches", rows, searches=log), CHECKS)
    assert {one.city for one in found if one.column == "price"} == (
        {*log["city"]} if fails else set()
    )


def test_a_concert_that_makes_some_hotels_far_dearer_for_a_few_nights_fails_no_rates(tables):
    quotes = tables["rates"].drop_duplicates(["quoted_on", "hotel_id"]).drop(columns="date")
    rates = quotes.merge(pd.DataFrame({"ahead": range(1, 11)}), how="cross")
    rates["date"] = rates["quoted_on"] + pd.to_timedelta(rates.pop("ahead"), "D")
    is_near = rates["hotel_id"].astype(int) % 5 < 2
    is_dear = is_near & rates["date"].between(str(day(30)), str(day(32)))

    def found(is_hit):
        priced = rates.assign(price=rates["price"] * np.where(is_hit, 4, 1))
        return faults(readings(hotels=tables["hotels"], rates=priced), CHECKS)

    assert found(is_dear) == []
    assert {one.first_day for one in found(is_near & (rates["quoted_on"] >= str(day(30))))} == {
        day(30)
    }
