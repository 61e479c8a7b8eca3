"""Keeping profiles up to date in a lake, and raising what they show from night to night."""

import pandas as pd
import pytest
from broken_exports import BIG, CENTS, DAYS, spoilt

from benchmarks import checks_breaks as ways
from benchmarks.checks_site import day, exports, profiles_of, typed
from stayrank.checks.rhythm import judge_age
from stayrank.checks.sources import SOURCES
from stayrank.config import Settings
from stayrank.lake import Lake
from stayrank.releases import profiles
from stayrank.releases.findings import accept_findings, read_findings
from stayrank.schemas.checks import SET_ASIDE
from stayrank.schemas.sources import BOOKINGS, EXCHANGE_RATES, HOTELS, MARKET_SIZES, RATES
from stayrank.tasks.checks import check_evidence, raise_findings


@pytest.fixture(scope="module")
def tables():
    return exports(3, 12, DAYS, 40)


class Nights:
    def __init__(self, folder):
        self.settings = Settings(lake=str(folder))
        self.lake = Lake(folder)

    def run(self, bookings, number):
        rows = typed("bookings", bookings[bookings["booked_on"] < str(day(number))])
        self.lake.write(BOOKINGS, rows, unless_same=True)
        check_evidence.fn(self.settings)
        return raise_findings.fn(self.settings, day(number), True).notes


def test_nights_profile_only_what_changed_and_find_what_one_run_would(
    tables, tmp_path, monkeypatch
):
    rows = spoilt(spoilt(tables["bookings"], CENTS, BIG, 20, 23), CENTS, BIG, 117)
    nightly, at_once = Nights(tmp_path / "a"), Nights(tmp_path / "b")
    assert f"from {day(20)} to {day(22)}" in nightly.run(rows, 100)[0]
    assert nightly.run(rows, 117) == []

    profiled, profile = [], profiles.profile
    monkeypatch.setattr(profiles, "profile", lambda *all: profiled.append(all[1]) or profile(*all))
    (said,) = nightly.run(rows, 120)
    assert f"from {day(117)} on" in said
    assert {*pd.concat(profiled)["booked_on"].dt.month} == {5}
    at_once.run(rows, 120)
    assert nightly.lake.read(SET_ASIDE).equals(at_once.lake.read(SET_ASIDE))

    assert len(accept_findings(nightly.lake, day=day(21))) == 1
    nightly.run(rows, 120)
    assert [one.first_day for one in read_findings(nightly.lake) if one.city == BIG] == [day(117)]


def test_a_moving_window_loses_nothing_but_a_cut_file_does(tables, tmp_path):
    nights, rows = Nights(tmp_path), tables["bookings"]
    assert nights.run(rows, 40) == []
    rows = rows[rows["booked_on"] >= str(day(5))][3:]
    assert nights.run(rows, 41) == []
    assert "the count of rows" in nights.run(rows[::2], 42)[0]
    assert accept_findings(nights.lake)
    assert read_findings(nights.lake) == accept_findings(nights.lake) == []
    assert nights.run(rows[::2], 42) == []


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        (ways.times("price", 1.25), "the price of the same hotels"),
        (ways.times("price", 1.15), "the price of the same hotels"),
        (ways.repeated(2, "hotel_id"), "without a duplicate"),
        (ways.shuffled("stars"), " of stars"),
    ],
)
def test_a_past_that_is_rewritten_fails(tables, tmp_path, fault, words):
    nights, rows = Nights(tmp_path), tables["bookings"]
    assert nights.run(rows, 40) == []
    assert words in nights.run(fault.change(rows), 41)[0]


@pytest.mark.parametrize(
    ("fault", "since", "words"),
    [
        (ways.blank("price", 0.5), 0, "the share of price that is blank or sold out"),
        (ways.blank("quoted_on"), 40, "the share of quoted_on that is not blank"),
    ],
)
def test_rates_that_go_blank_fail(tables, tmp_path, fault, since, words):
    nights, rates = Nights(tmp_path), tables["rates"]
    nights.lake.write(HOTELS, typed("hotels", tables["hotels"]))
    nights.lake.write(RATES, typed("rates", rates[rates["quoted_on"] < str(day(40))]))
    assert nights.run(tables["bookings"], 40) == []

    rates = rates[rates["quoted_on"] < str(day(41))]
    is_hit = rates["quoted_on"] >= str(day(since))
    nights.lake.write(
        RATES, typed("rates", pd.concat([rates[~is_hit], fault.change(rates[is_hit])]))
    )
    assert words in nights.run(tables["bookings"], 41)[0]


def test_a_calendar_whose_coming_nights_sell_out_has_no_rewritten_past(tables, tmp_path):
    nights, rates = Nights(tmp_path), tables["rates"].drop_duplicates(["hotel_id", "date"])
    rates = rates[rates["date"].between(str(day(40)), str(day(54)))].drop(columns="quoted_on")
    nights.lake.write(HOTELS, typed("hotels", tables["hotels"]))
    for share in (0, 0.4):
        nights.lake.write(RATES, typed("rates", ways.blank("price", share).change(rates)))
        assert nights.run(tables["bookings"], 40) == []


def test_list_prices_that_all_move_overnight_fail_in_every_city(tables, tmp_path):
    nights, hotels = Nights(tmp_path), tables["hotels"]
    for factor in (1, 1.4):
        nights.lake.write(HOTELS, typed("hotels", hotels.assign(price=factor * hotels["price"])))
        said = nights.run(tables["bookings"], 31)
        assert len(said) == (factor != 1)
    assert "In hotels, the price of the same hotels" in said[0] and "11 more cities" in said[0]


@pytest.mark.parametrize(("every", "allowed"), [(1, 4), (7, 7)])
def test_an_export_that_sticks_fails_sooner_if_it_came_every_night(
    tables, tmp_path, every, allowed
):
    nights, rows = Nights(tmp_path), tables["bookings"]

    def said_on(number):
        return raise_findings.fn(nights.settings, day(number), True).notes

    for number in range(28, 43):
        assert (said_on(number) if number % every else nights.run(rows, number)) == []
    assert not any(said_on(41 + age) for age in range(2, allowed + 1))
    (said,) = said_on(42 + allowed)
    assert f"newest booked_on in every city is {allowed + 1}, against a limit of {allowed}" in said


def test_a_city_whose_rows_are_dated_a_year_ahead_fails_every_night(tmp_path):
    rows = exports(62, 4, 35, 300)["bookings"]
    nights, rows = Nights(tmp_path), spoilt(rows, ways.moved("booked_on", 365), BIG, 21)
    rows["check_in"] += pd.Timedelta(days=365)
    rows["check_out"] += pd.Timedelta(days=365)
    nights.run(rows, 999)
    for number in (34, 35):
        (said,) = raise_findings.fn(nights.settings, day(number), True).notes
        assert f"in {BIG} went from" in said and f"to 0 from {day(21)}" in said


@pytest.mark.parametrize(("last_week", "fails"), [(1, False), (10, True)])
def test_a_silence_is_no_fault_after_a_week_that_was_nearly_silent(last_week, fails):
    daily = {day(number): 10 if number < 53 else last_week for number in range(60)}
    assert bool(judge_age(SOURCES["bookings"], daily, day(69), 7)) == fails
    assert judge_age(SOURCES["bookings"], daily, day(90), 7)


def test_late_rows_are_no_change_of_the_past(tables, tmp_path):
    nights, rows = Nights(tmp_path), tables["bookings"]
    is_late = (rows["booked_on"] >= str(day(35))) & (rows.index % 3 > 0)
    assert nights.run(rows[~is_late], 40) == []
    assert nights.run(rows, 41) == []


def test_rates_that_no_hotel_can_claim_fail_as_rates_that_have_stopped(tables, tmp_path):
    nights, rates = Nights(tmp_path), tables["rates"]
    rates = rates[rates["quoted_on"] < str(day(40))]
    is_hit = rates["quoted_on"] >= str(day(30))
    rates = pd.concat([rates[~is_hit], ways.prefixed().change(rates[is_hit])])
    nights.lake.write(RATES, typed("rates", rates))
    first, *others = nights.run(tables["bookings"], 40)
    assert f"to 0 from {day(30)} on. About 1,080 rows a day have a hotel_id that no other" in first
    assert any(f"with none from {day(30)} on" in line for line in others)


def test_the_small_tables_are_checked_too(tables, tmp_path):
    nights, days = Nights(tmp_path), pd.date_range(day(0), day(30))
    rates = pd.DataFrame(
        {"date": days, "from_currency": "JPY", "to_currency": "EUR", "rate": 0.006}
    )
    sizes = pd.DataFrame({"city": [BIG], "size": [5_000.0]})
    nights.lake.write(EXCHANGE_RATES, rates)
    nights.lake.write(MARKET_SIZES, sizes)
    sold = tables["bookings"].assign(currency="EUR")
    sold.loc[::3, "currency"] = "JPY"
    sold.loc[::3, "price"] /= 0.006
    assert nights.run(sold, 31) == []
    nights.lake.write(EXCHANGE_RATES, rates.assign(rate=[0.006] * 30 + [166]))
    nights.lake.write(MARKET_SIZES, sizes.assign(size=50))
    of_rates, of_sizes = nights.run(sold, 31)
    assert f"median size in {BIG} went from 5,000 to 50 since the last run" in of_sizes
    assert f"JPY to EUR went from 0.006 to 166 on {day(30)}" in of_rates


def test_a_profile_does_not_depend_on_which_days_are_profiled_together(tables):
    rows = tables["searches"]
    whole, last = (
        profiles_of({"searches": some})[0]["searches"].set_index(["day", "city"]).sort_index()
        for some in (rows, rows[rows["searched_at"] >= str(day(110))])
    )
    pd.testing.assert_frame_equal(whole.loc[last.index], last, check_exact=True)


def test_rates_that_name_no_city_gain_hotels_as_those_are_first_booked(tables, tmp_path):
    nights, rates = Nights(tmp_path), tables["rates"]
    factor = 3.0 ** (rates["hotel_id"].astype(int) % 3 - 1)
    rates = rates.assign(price=rates["price"] * factor)

    def run(rows, number):
        nights.lake.write(RATES, typed("rates", rows[rows["quoted_on"] < str(day(number))]))
        return nights.run(tables["bookings"], number)

    for number in (24, 30, 40, 50):
        assert run(rates, number) == []
    assert "the median price" in run(spoilt(rates, CENTS, None, 26), 54)[0]


def a_month_ahead(rates, night):
    latest = rates[rates["quoted_on"] == rates["quoted_on"].max()].drop_duplicates("hotel_id")
    dates = pd.DataFrame({"date": pd.date_range(night, periods=35)})
    return latest[["hotel_id", "price"]].merge(dates, how="cross")


@pytest.mark.parametrize(
    ("export", "first_failures"),
    [
        (lambda rates, night: rates[rates["date"] >= night], 0),
        (lambda rates, _: rates.drop_duplicates(["hotel_id", "date"], keep="last"), 1),
        (a_month_ahead, 0),
    ],
    ids=["nights to come", "latest quotes", "undated"],
)
def test_rates_may_drop_what_is_outdated_but_not_their_hotels(
    tables, tmp_path, export, first_failures
):
    nights, rates = Nights(tmp_path), tables["rates"]
    nights.lake.write(HOTELS, typed("hotels", tables["hotels"]))
    city_of = tables["hotels"].set_index("hotel_id")["city"]
    # A step of prices puts three days in doubt, which then roll off.
    is_dear = rates["quoted_on"].between(str(day(42)), str(day(44)))
    is_dear &= rates["hotel_id"].map(city_of) == "City 12"
    rates = rates.assign(price=rates["price"].mask(is_dear, rates["price"] * 1.4))

    def run(number, change=lambda rows: rows):
        night = pd.Timestamp(day(number))
        rows = change(export(rates[rates["quoted_on"] < night], night))
        nights.lake.write(RATES, typed("rates", rows))
        return nights.run(tables["bookings"], number)

    assert len(run(40)) == first_failures
    accept_findings(nights.lake)
    for number in (40, 41, 43, 45, 46, 50, 54, 58, 61):
        assert run(number) == []
    assert "In rates" in run(62, ways.kept(1 / 3, "hotel_id").change)[0]


def test_rates_that_lose_a_third_of_their_hotels_on_all_days_fail_at_once(tables, tmp_path):
    nights, rates = Nights(tmp_path), tables["rates"]
    nights.lake.write(HOTELS, typed("hotels", tables["hotels"]))
    for number, rows in ((40, rates), (41, rates[rates["hotel_id"].astype(int) % 3 > 0])):
        nights.lake.write(RATES, typed("rates", rows[rows["quoted_on"] < str(day(number))]))
        said = nights.run(tables["bookings"], number)
        assert bool(said) == (rows is not rates)
    assert "In rates, the count of rows" in said[0]


def test_outdated_rates_that_are_also_rewritten_are_set_aside(tables, tmp_path):
    nights = Nights(tmp_path)
    nights.lake.write(HOTELS, typed("hotels", tables["hotels"]))
    for number, factor in ((40, 1), (41, 1), (42, 100)):
        rows, night = tables["rates"], str(day(number))
        rows = rows[(rows["quoted_on"] < night) & (rows["date"] >= night)]
        nights.lake.write(RATES, typed("rates", rows.assign(price=rows["price"] * factor)))
        assert bool(nights.run(tables["bookings"], number)) == (factor > 1)
    first = next(one for one in read_findings(nights.lake) if one.source == "rates")
    assert (first.figure, first.first_day) == ("median:price", rows["quoted_on"].min().date())


def test_bookings_may_leave_with_their_stays_but_not_at_random(tmp_path):
    nights, rows = Nights(tmp_path), exports(3, 4, 60, 200)["bookings"]
    for number in range(45, 52):
        assert nights.run(rows[rows["check_in"] >= str(day(number - 25))], number) == []
    assert "the count of rows" in nights.run(rows[rows["check_in"] >= str(day(27))][::2], 52)[0]
