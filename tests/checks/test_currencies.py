"""Prices in several currencies, and the rates between them."""

import numpy as np
import pandas as pd
import pytest
from broken_exports import BIG, faults, readings, reread

from benchmarks.checks_site import day, exports, in_currencies
from stayrank.checks.findings import describe, worst_first
from stayrank.checks.judging import judge
from stayrank.config import Settings

CHECKS, BREAK, ZLOTY = Settings().checks, 21, 0.23


def yen(days, pair=("JPY", "EUR"), rate=0.006):
    dates = pd.to_datetime([*map(day, days)])
    return pd.DataFrame(
        {"date": dates, "from_currency": pair[0], "to_currency": pair[1], "rate": rate}
    )


def test_a_pair_of_currencies_may_be_turned_round_only_with_its_rate():
    def judged(*parts, accepted=()):
        rows = pd.concat([yen(range(20)), *parts], ignore_index=True)
        return judge(readings(exchange_rates=rows), CHECKS, accepted)

    assert judged(yen(range(20, 30), ("EUR", "JPY"), 1 / 0.006)) == []
    assert judged(yen(range(20), ("EUR", "JPY"), 1 / 0.0061)) == []

    swapped = yen(range(20, 30), ("EUR", "JPY"))
    (one,) = judged(swapped)
    assert describe(one) == (
        f"In exchange_rates, the median rate in EUR to JPY is 0.006 from {day(20)} on, against 167 "
        "for the inverse of JPY to EUR."
    )
    assert judged(swapped, accepted=[one]) == []
    (mended,) = judged(swapped, yen(range(30, 32)))
    assert (mended.last_day, mended.is_open) == (day(29), False)


RATES = pd.concat([yen(range(35)), yen([0], ("EUR", "PLN"), 1 / ZLOTY)], ignore_index=True)


@pytest.fixture(scope="module")
def bookings():
    """One city's, of which a third are in yen."""
    rows = exports(3, 1, 35, 400)["bookings"]
    is_yen = rows.index % 3 == 0
    price = rows["price"] / np.where(is_yen, 0.006, 1)
    return rows.assign(currency=np.where(is_yen, "JPY", "EUR"), price=price)


def changed(rows, given, to, factor, since=BREAK):
    is_hit = (rows["currency"] == given) & (rows["booked_on"] >= str(day(since)))
    return rows.assign(
        currency=rows["currency"].mask(is_hit, to),
        price=rows["price"] * np.where(is_hit, factor, 1),
    )


def found_in(bookings, rates=RATES):
    return worst_first(faults(readings(bookings=bookings, exchange_rates=rates), CHECKS))


@pytest.mark.parametrize(
    ("given", "to", "factor"),
    [("EUR", "PLN", 1), ("JPY", "JPY", 5), ("JPY", "JPY", 0.006)],
    ids=["euros labelled as zloty", "the rarer currency's unit", "yen converted already"],
)
def test_prices_that_convert_wrongly_fail_from_their_first_day(bookings, given, to, factor):
    first = found_in(changed(bookings, given, to, factor))[0]
    assert (first.source, first.city, first.column) == ("bookings", BIG, "price")
    assert (first.first_day, first.is_open) == (day(BREAK), True)


def test_a_true_change_of_currency_passes_and_its_prices_are_judged_at_once(bookings):
    in_zloty = changed(bookings, "EUR", "PLN", 1 / ZLOTY)
    assert found_in(in_zloty) == []
    first = found_in(changed(in_zloty, "PLN", "PLN", 100, since=25))[0]
    assert (first.figure, first.first_day) == ("median:price", day(25))


def test_an_export_that_relabels_its_past_fails_unless_it_converts_it_too(bookings):
    def found(factor):
        rows = changed(bookings, "EUR", "PLN", factor, since=0)
        again = reread("bookings", rows, bookings=bookings)
        return faults(again | readings(exchange_rates=RATES), CHECKS)

    assert found(1 / ZLOTY) == []
    assert "median:price" in {one.figure for one in found(1)}


def test_broken_rates_of_exchange_are_not_blamed_on_the_prices(bookings):
    rates = RATES.assign(rate=RATES["rate"] * np.where(RATES["date"] >= str(day(BREAK)), 100, 1))
    assert {one.source for one in found_in(bookings, rates)} == {"exchange_rates"}


def test_prices_that_no_rate_converts_are_not_judged(bookings):
    assert found_in(changed(bookings, "EUR", "CHF", 50)) == []


def test_a_site_whose_visitors_each_have_their_own_currency_has_no_fault():
    assert faults(readings(**in_currencies(exports(3, 12, 60, 300), 3)), CHECKS) == []


def test_a_wrong_rate_is_named_before_the_prices_that_it_moves(bookings):
    turned = reread("exchange_rates", yen(range(35), ("EUR", "JPY")), exchange_rates=yen(range(35)))
    lately = bookings["booked_on"] >= str(day(BREAK))  # from then on, all are in yen
    sources = readings(bookings=bookings[lately == (bookings["currency"] == "JPY")])
    found = faults(sources | turned, CHECKS)
    assert found[0].source == "exchange_rates"
    assert "bookings" in {one.source for one in found}
