"""Judging profiles as plain frames."""

import hashlib
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from broken_exports import BIG, CENTS, DAYS, SMALL, THIN, faults, readings, reread, spoilt

from benchmarks import checks_breaks as ways
from benchmarks.checks_site import day, exports, market, profiles_of
from benchmarks.checks_trials import findings, read
from stayrank.checks.findings import Finding, by_fault, describe
from stayrank.checks.judging import judge
from stayrank.checks.readings import Readings, is_covered
from stayrank.checks.setting_aside import spans_to_set_aside
from stayrank.checks.summary import summarise
from stayrank.config import Settings

CHECKS = Settings().checks


@pytest.fixture(scope="module")
def tables():
    return exports(3, 12, DAYS, 40)


def test_swings_and_festivals_are_no_fault(tables):
    assert faults(readings(**tables), CHECKS) == []


def test_a_month_of_clicks_below_the_top_is_chance_in_a_town(tables):
    own = readings(searches=tables["searches"].query("city == @BIG"))["searches"].current
    own = own.sort_values("day").assign(**{"events": 2, "rate:clicked": 1.0, "top:clicked": 0.25})
    for days, is_fault in ((30, False), (80, True)):
        changed = own.assign(**{"top:clicked": [0.25] * 40 + [0] * days + [0.25] * (80 - days)})
        changed["events"] = [5] * 40 + [1 + 2 * is_fault] * 80
        assert bool(faults({"searches": Readings.first(changed)}, CHECKS)) == is_fault


def test_the_lead_of_rates_is_that_of_all_their_rows(tables):
    assert {*profiles_of(tables)[0]["rates"]["lead:date"]} == {8}


def test_a_fault_that_lasts_for_months_never_becomes_the_normal(tables):
    found = faults(readings(searches=spoilt(tables["searches"], CENTS, BIG, 30)), CHECKS)
    (one,) = found
    assert (one.city, one.column, one.first_day, one.last_day) == (BIG, "price", day(30), day(119))
    assert one.is_open
    assert one.after / one.before == pytest.approx(100, rel=0.5)


def test_a_thin_city_in_cents_fails_but_one_odd_search_is_only_set_aside(tables):
    rows = tables["searches"]
    (one,) = faults(readings(searches=spoilt(rows, CENTS, THIN, 90)), CHECKS)
    assert (one.city, one.is_open, one.is_minor) == (THIN, True, False)

    counts = rows[rows["city"] == THIN].groupby(rows["searched_at"].dt.date)["search_id"].nunique()
    lone = (counts.index[counts == 1][-1] - day(0)).days
    found = judge(readings(searches=spoilt(rows, CENTS, THIN, lone, lone + 1)), CHECKS)
    (one,) = [one for one in found if one.city == THIN]
    assert (one.first_day, one.is_minor) == (day(lone), True)


def test_cities_shifted_by_a_row_fail_from_their_first_day(tables):
    rows = tables["searches"]
    city = rows["city"].where(rows["searched_at"] < str(day(100)), rows["city"].shift())
    found = faults(readings(searches=rows.assign(city=city)), CHECKS)
    lone = next(one for one in found if (one.city, one.figure) == (BIG, "lone:search_id"))
    assert (lone.first_day, lone.is_open) == (day(100), True)


def test_a_fault_of_all_cities_fails_though_no_one_day_or_city_is_sure_of_it():
    rows = exports(50, 4, 35, 100)["searches"]
    is_hit = rows["searched_at"] >= str(day(21))
    rows = pd.concat([rows[~is_hit], ways.shuffled("booked").change(rows[is_hit])])
    found = faults(readings(searches=rows), CHECKS)
    assert {one.column for one in found} == {"booked"}
    assert len({one.city for one in found if one.is_open}) >= 3


def test_a_small_city_that_goes_quiet_is_listed_and_a_large_one_fails(tables):
    gone = ways.kept(0, None)
    for until in (DAYS - 1, DAYS):  # it is back with a few searches, or still silent
        sources = readings(searches=spoilt(tables["searches"], gone, "City 7", 70, until))
        assert faults(sources, CHECKS) == []
    summary = summarise("searches", sources["searches"].current, [], 7)
    assert "City 7" in {*summary["city"][summary["is_quiet"]]}
    assert summary.set_index("city").at[THIN, "events"] < 1  # it has days without a search

    (one,) = faults(readings(searches=spoilt(tables["searches"], gone, BIG, 60, 74)), CHECKS)
    assert describe(one).endswith(f"to 0 from {day(60)} to {day(73)}.")


def thinned(rows, share, since, until=999):
    return spoilt(rows, ways.kept(share), None, since, until)


@pytest.mark.parametrize(("largest", "share"), [(300, 0.17), (900, 0.3)])
def test_rows_that_thin_out_everywhere_are_a_holiday_until_that_lasts(largest, share):
    rows = exports(55, 4, 35, largest)["bookings"]
    assert faults(readings(bookings=thinned(rows, share, 21, 24)), CHECKS) == []

    found = faults(readings(bookings=thinned(rows, share, 21)), CHECKS)
    assert {(one.figure, one.first_day, one.is_open) for one in found} == {
        ("events:rows", day(21), True)
    }
    assert {one.city for one in found} == {*rows["city"]}
    assert faults(readings(bookings=thinned(rows, share, 21)), CHECKS, found) == []


def test_the_end_of_a_boom_in_every_city_is_no_fault():
    rows = exports(55, 4, 120, 900)["bookings"]
    rows = thinned(thinned(rows, 0.2, 0, 80), 0.2, 101)
    assert faults(readings(bookings=rows), CHECKS) == []


def counted(events, **figures):
    """The readings of one city's bookings, with so many on each day."""
    days = pd.date_range(day(0), periods=len(events), unit="us")
    counts = dict.fromkeys(["rows", "events", "hotels"], np.round(events))
    own = pd.DataFrame({"city": BIG, "day": days, "currency": None, **counts, **figures})
    return {"bookings": Readings.first(own[own["events"] > 0].reset_index(drop=True))}


def test_a_large_city_may_wind_down_with_its_season_or_fall_back_after_a_campaign():
    days = np.arange(90)
    assert faults(counted(2_000 * np.exp(-(days - 45).clip(0) / 6)), CHECKS) == []
    assert faults(counted(np.where((days >= 50) & (days < 66), 700, 100)), CHECKS) == []
    assert faults(counted(np.where(days < 66, 700, 100)), CHECKS) != []


def test_a_town_may_close_after_its_festival_and_reopen_at_its_usual_prices():
    events, prices = np.repeat([[8, 72, 0, 8], [100.0, 300, 0, 100]], [20, 6, 50, 24], axis=1)
    assert faults(counted(events, **{"median:price": prices}), CHECKS) == []


def test_small_cities_together_show_a_lost_day():
    rows = exports(55, 8, 35, 450)["bookings"].query("city not in [@BIG, 'Bellhaven']")
    assert rows.groupby(["city", "booked_on"]).size().groupby("city").median().max() < 15
    found = faults(readings(bookings=thinned(rows, 0, 30, 31)), CHECKS)
    assert {(one.first_day, one.last_day, one.after) for one in found} == {(day(30), day(30), 0)}


def test_a_city_that_loses_most_of_its_rows_does_not_become_a_small_one():
    rows = exports(55, 4, 35, 300)["bookings"]
    (one,) = faults(readings(bookings=spoilt(rows, ways.kept(0.12), BIG, 21)), CHECKS)
    assert (one.city, one.figure, one.is_open) == (BIG, "events:rows", True)


def test_a_city_that_is_only_just_large_stays_held_while_it_is_silent():
    rows = spoilt(exports(104, 4, 35, 100)["searches"], ways.kept(0), "Carrow Bay", 21)
    (one,) = faults(readings(searches=rows), CHECKS)
    assert (one.city, one.first_day, one.is_open) == ("Carrow Bay", day(21), True)


def test_hotels_that_lose_their_bookings_fail_though_the_count_alone_would_pass():
    rows = spoilt(exports(104, 4, 35, 300)["bookings"], ways.kept(0.41, "hotel_id"), None, 21)
    found = faults(readings(bookings=rows), CHECKS)
    assert {(one.figure, one.is_open) for one in found} == {("gone:rows", True)}
    assert {one.city for one in found} >= {BIG, "Bellhaven"}
    assert all(day(21) <= one.first_day <= day(24) for one in found)


@pytest.mark.parametrize(("outcome", "largest"), [("clicked", 60), ("booked", 300)])
def test_hotels_whose_outcomes_are_no_longer_tracked_fail(outcome, largest):
    rows = exports(55, 1, 35, largest)["searches"]
    is_lost = (rows["hotel_id"].astype(int) % 2 == 0) & (rows["searched_at"] >= str(day(21)))
    rows = rows.assign(**{name: rows[name] & ~is_lost for name in (outcome, "booked")})
    first = faults(readings(searches=rows), CHECKS)[0]
    assert (first.figure, first.is_open) == (f"unchosen:{outcome}", True)
    assert day(21) <= first.first_day <= day(26)


def test_a_few_days_of_a_sale_in_every_city_fail_nothing():
    rows = spoilt(exports(5, 10, 56, 120)["searches"], ways.times("price", 0.8), None, 50, 54)
    assert faults(readings(searches=rows), CHECKS) == []


@pytest.mark.parametrize(("name", "largest"), [("searches", 100), ("bookings", 600)])
def test_regular_hotels_that_make_way_for_others_are_not_gone(name, largest):
    rows = exports(55, 1, 50, largest)[name]
    commonest = rows["hotel_id"].value_counts().index
    others = dict(zip(commonest[:20:2], "9" + commonest[:20:2], strict=True))
    swap = ways.Break("", lambda own: own.replace({"hotel_id": others}), ())
    found = judge(readings(**{name: spoilt(rows, swap, BIG, 30)}), CHECKS)
    assert "gone:rows" not in {one.figure for one in found}
    assert "unchosen" not in {one.measure for one in found if not one.is_minor}


def test_hotels_of_a_small_city_that_dwindles_are_not_gone():
    rows = exports(65, 2, 90, 150)["bookings"]
    rows = spoilt(rows, ways.kept(0.1), "Bellhaven", 40)
    assert judge(readings(bookings=rows), CHECKS) == []


def test_a_fault_is_still_open_after_a_day_that_looked_sound_by_chance():
    rows = exports(90, 4, 35, 300)["bookings"]
    rows = spoilt(rows, ways.prefixed(share=0.5), "Bellhaven", 21, 33)
    few = ways.Break("", lambda last: ways.prefixed().change(last.head(3)), ())
    rows = spoilt(rows, few, "Bellhaven", 34)
    found = [one for one in faults(readings(bookings=rows), CHECKS) if one.measure == "spelling"]
    assert [(one.last_day, one.is_open) for one in found] == [(day(32), False), (day(34), True)]


def test_days_that_stay_in_doubt_fail_once_that_has_lasted():
    rows = spoilt(exports(103, 4, 35, 100)["searches"], ways.shifted("position"), "Dunmere", 21)
    for night, is_minor in ((30, True), (35, False)):
        found = judge(readings(searches=rows[rows["searched_at"] < str(day(night))]), CHECKS)
        (one,) = [one for one in found if one.figure == "depth:clicked" and one.is_open]
        assert (one.city, one.is_minor) == ("Dunmere", is_minor)


def test_a_slight_move_with_demand_does_not_excuse_a_step_weeks_later():
    tables = exports(102, 4, 35, 300)
    rates = tables["rates"].merge(tables["hotels"][["hotel_id", "city"]])
    rates = spoilt(rates, ways.times("price", 1.25), BIG, 21)
    (one,) = faults(readings(bookings=tables["bookings"], rates=rates), CHECKS)
    assert (one.city, one.figure, one.first_day) == (BIG, "level:price", day(21))


def test_a_few_wild_rows_move_the_mean_whichever_rows_they_are():
    rows = exports(55, 1, 3, 100)["searches"].astype({"beach": float})
    clean = profiles_of({"searches": rows})[0]["searches"]["mean:beach"].iloc[0]
    for row in range(5):
        wild = rows.assign(beach=rows["beach"].mask(rows.index == row, 1e4))
        assert profiles_of({"searches": wild})[0]["searches"]["mean:beach"].iloc[0] > clean + 1


def test_a_festival_is_accepted_once_and_its_end_is_no_fault(tables):
    rows = spoilt(tables["searches"], ways.times("price", 5), BIG, 60, 66)
    first_night = readings(searches=rows[rows["searched_at"] < str(day(61))])
    accepted = faults(first_night, CHECKS)
    assert [(one.first_day, one.is_open) for one in accepted] == [(day(60), True)]

    later = readings(searches=rows)
    assert faults(later, CHECKS, accepted) == []
    assert spans_to_set_aside(later, [], CHECKS, accepted) == []
    (one,) = faults(readings(searches=spoilt(rows, CENTS, BIG, 63)), CHECKS, accepted)
    assert one.first_day == day(63)


@pytest.mark.parametrize(
    ("name", "fault", "figure"),
    [
        ("searches", ways.lost_flags(0.97, "clicked", "booked"), "rate:clicked"),
        ("searches", ways.lost_flags(1, "booked"), "rate:booked"),
        ("searches", ways.prefixed(), "new:hotel_id"),
        ("searches", ways.shuffled("clicked"), "depth:clicked"),
        ("searches", ways.shuffled("beach"), "match:beach"),
        ("searches", ways.shuffled("area"), "match:area"),
        ("searches", ways.prefixed("area"), "match:area"),
        ("searches", ways.constant("area", "east"), "match:area"),
        ("searches", ways.kept(0.4, "hotel_id"), "gone:rows"),
        ("searches", ways.kept(0.12, "hotel_id"), "gone:rows"),
        ("searches", ways.kept(0.4), "length:rows"),
        ("searches", ways.Break("", lambda rows: rows.query("position < 4"), ()), "last:position"),
        ("searches", ways.times("beach", 10), "mean:beach"),
        ("searches", ways.prefixed(share=0.2), "spelling:hotel_id"),
        ("searches", ways.capped("price", 0.7), "tied:price"),
        ("searches", ways.defaulted("price", 99, 0.3), "tied:price"),
        ("bookings", ways.repeated(2), "single:rows"),
    ],
)
def test_a_fortnight_of_broken_rows_is_set_aside_with_its_cause(tables, name, fault, figure):
    rows = spoilt(tables[name], fault, BIG, 30, 44).query("city == @BIG")
    found = faults(readings(**{name: rows}), CHECKS)
    assert (found[0].figure, found[0].is_open) == (figure, False)
    assert all(day(29) <= one.first_day <= one.last_day <= day(44) for one in found)
    assert sum(one.days for one in found if one.figure == figure) >= 12


def test_ratings_shifted_among_hotels_that_are_much_alike_fail_in_a_day():
    rows = exports(60, 4, 35, 100)["searches"]
    rows = spoilt(rows, ways.shifted("review_rating"), "Bellhaven", 34)
    (one,) = faults(readings(searches=rows), CHECKS)
    assert (one.city, one.figure, one.first_day) == ("Bellhaven", "unsteady:review_rating", day(34))


def test_reviews_whose_scale_is_turned_round_fail():
    tables = market(64, 10)
    rows = tables["reviews"]
    rows["rating"] = rows["rating"].mask(rows["date"] >= str(day(56)), 6 - rows["rating"])
    found = faults(readings(hotels=tables["hotels"], reviews=rows), CHECKS)
    assert [(one.figure, one.is_open) for one in found] == [("mean:rating", True)] * 4


@pytest.mark.parametrize(("since", "figures"), [(21, {"same day:booked_on"}), (32, set())])
def test_bookings_that_are_all_dated_on_check_in_fail_once_that_lasts(since, figures):
    rows = exports(63, 1, 35, 300)["bookings"]
    undated = ways.Break("", lambda rows: rows.assign(check_in=rows["booked_on"]), ())
    found = faults(readings(bookings=spoilt(rows, undated, BIG, since)), CHECKS)
    assert {one.figure for one in found} == figures


def test_ratings_that_are_all_brought_up_to_date_at_noon_are_no_fault(tables):
    rows = tables["searches"]
    step = rows["hotel_id"].astype(int).mod(3).sub(1) * (rows["searched_at"] > f"{day(60)} 12:00")
    rows = rows.assign(review_rating=rows["review_rating"] + step / 10)
    assert faults(readings(searches=rows), CHECKS) == []


def test_a_small_step_in_prices_is_set_aside_at_once_and_fails_when_it_has_lasted(tables):
    rows = spoilt(tables["searches"], ways.times("price", 1.3), BIG, 40).query("city == @BIG")
    for night, is_minor in ((42, True), (52, False)):
        last = judge(readings(searches=rows[rows["searched_at"] < str(day(night))]), CHECKS)[-1]
        assert (last.figure, last.first_day, last.is_minor) == ("level:price", day(40), is_minor)
    assert last.after / last.before == pytest.approx(1.3, abs=0.08)
    assert faults(readings(searches=rows), CHECKS, [last]) == []


def test_a_small_city_may_reopen_at_another_seasons_prices(tables):
    rows = spoilt(tables["searches"].query("city == @SMALL"), ways.kept(0), SMALL, 40, 70)
    assert judge(readings(searches=spoilt(rows, ways.times("price", 1.3), SMALL, 70)), CHECKS) == []


def test_a_festival_in_a_logs_first_week_does_not_excuse_a_step_weeks_later():
    rows = spoilt(exports(108, 4, 35, 100)["searches"], ways.times("price", 1.25), BIG, 21)
    (one,) = faults(readings(searches=rows), CHECKS)
    assert (one.city, one.figure, one.first_day) == (BIG, "level:price", day(21))


def test_a_slow_day_does_not_excuse_a_step_that_came_before_it(tables):
    rows = spoilt(tables["searches"], ways.times("price", 0.78), BIG, 40).query("city == @BIG")
    sources = readings(searches=rows[rows["searched_at"] < str(day(54))])
    own = sources["searches"].current
    own.loc[own["day"] == str(day(42)), "events"] //= 3
    assert [(one.figure, one.first_day) for one in faults(sources, CHECKS)] == [
        ("level:price", day(40))
    ]


def test_a_small_step_in_a_small_city_is_set_aside(tables):
    rows = spoilt(tables["searches"], ways.times("price", 1.3), SMALL, 40, 54)
    found = judge(readings(searches=rows[rows["searched_at"] < str(day(54))]), CHECKS)
    (one,) = [one for one in found if (one.city, one.figure) == (SMALL, "level:price")]
    assert (one.first_day, one.is_open) == (day(40), True)


@pytest.mark.parametrize("until", [56, DAYS])
@pytest.mark.parametrize("witness", [None, ways.times("price", 1.6), "demand"])
def test_dearer_rates_are_real_if_the_citys_searches_bear_them_out(tables, witness, until):
    searches = tables["searches"].query("city == @BIG")
    rates = tables["rates"][tables["rates"]["hotel_id"].isin(searches["hotel_id"])]
    rates = spoilt(rates.assign(city=BIG), ways.times("price", 1.6), BIG, 40, until)
    sources = readings(
        searches=spoilt(searches, witness, BIG, 40, until)
        if isinstance(witness, ways.Break)
        else searches,
        rates=rates,
    )
    if witness == "demand":
        own = sources["searches"].current
        own.loc[own["day"].between(str(day(40)), str(day(until)), "left"), "events"] *= 4
    found = [one for one in judge(sources, CHECKS) if one.column == "price"]
    if witness is None:
        assert [(one.source, one.first_day, one.is_minor) for one in found] == [
            ("rates", day(40), False)
        ]
    else:
        assert not [one for one in found if one.first_day < day(45)]
        assert all(one.is_minor for one in found) or (witness, until) == ("demand", DAYS)


def test_cents_in_every_source_do_not_bear_each_other_out(tables):
    both = {name: spoilt(tables[name], CENTS, BIG, 40) for name in ("searches", "bookings")}
    found = faults(readings(**both), CHECKS)
    assert {(one.source, one.first_day) for one in found} == {(name, day(40)) for name in both}


@pytest.mark.parametrize(
    ("name", "fault", "figure"),
    [
        ("searches", ways.times("review_rating", 20), "spread:review_rating"),
        ("searches", ways.shuffled("review_rating"), "moves:review_rating"),
        ("hotels", ways.times("amenities", 100), "spread:amenities"),
    ],
)
def test_no_citys_column_may_outweigh_the_others_from_the_start(tables, name, fault, figure):
    is_hit = (rows := tables[name])["city"] == BIG
    sources = readings(**{name: pd.concat([rows[~is_hit], fault.change(rows[is_hit])])})
    (one,) = faults(sources, CHECKS)
    assert (one.city, one.figure, one.against) == (BIG, figure, "other cities")
    assert faults(sources, CHECKS, [one]) == []


@pytest.mark.parametrize(
    ("lost", "figures"), [(slice(1), set()), (slice(0, None, 2), {"match:downtown"})]
)
def test_one_hotel_of_a_city_may_leave_its_centre_but_not_half_of_them(lost, figures):
    tables = {name: rows for name, rows in market(64, 10).items() if name in ("hotels", "location")}
    rows = tables["location"]
    moved = rows.index[rows["downtown"] > 0][lost]
    changed = rows.assign(downtown=rows["downtown"].mask(rows.index.isin(moved), 0))
    now = reread("location", changed, **tables)
    assert {one.figure for one in faults(now, CHECKS)} == figures


@pytest.mark.parametrize(("cut", "held"), [(1, 1), (2, 3)])
def test_a_file_cut_in_several_cities_also_fails_one_that_lost_a_little_less(tables, cut, held):
    rows = tables["hotels"].groupby("city").head(30).head(120)
    city, place = rows["city"].factorize()[0], rows.groupby("city").cumcount()
    left = rows[place < 30 - 15 * (city < cut) - 5 * (city == 2)]
    now = reread("hotels", left, hotels=rows)
    assert len({one.city for one in faults(now, CHECKS)}) == held


@pytest.mark.parametrize(("until", "figures"), [(90, set()), (DAYS, {"filled:visitor_id"})])
def test_a_site_may_erase_its_visitors_ids_but_not_its_latest(tables, until, figures):
    rows = tables["searches"].query("city == @BIG")
    erased = spoilt(rows, ways.blank("visitor_id"), None, 0, until)
    now = reread("searches", erased, searches=rows)
    assert {one.figure for one in faults(now, CHECKS)} == figures


def test_the_reviews_of_a_hotel_that_has_left_may_go_but_not_those_of_a_day():
    tables = market(5, 10)
    hotels, rows = tables["hotels"], tables["reviews"]
    of_city = rows[rows["hotel_id"].isin(hotels.query("city == @BIG")["hotel_id"])]
    for column, is_fault in (("hotel_id", False), ("date", True)):
        left = rows[rows[column] != of_city[column].mode()[0]]
        now = reread("reviews", left, hotels=hotels, reviews=rows)
        assert bool(faults(now, CHECKS)) == is_fault


@pytest.mark.parametrize(("days", "figures"), [(5, []), (14, ["unpriced:price"])])
def test_a_third_of_the_hotels_may_be_full_for_some_days_but_not_for_weeks(tables, days, figures):
    hotels = tables["hotels"].query("city == @BIG")
    rates = tables["rates"].merge(hotels[["hotel_id"]])
    is_full = rates["hotel_id"].isin(hotels["hotel_id"][::3])
    is_full &= rates["quoted_on"].between(str(day(60)), str(day(60 + days)), "left")
    sources = readings(hotels=hotels, rates=rates.assign(price=rates["price"].mask(is_full)))
    assert [one.figure for one in faults(sources, CHECKS)] == figures


def test_one_very_long_stay_and_a_few_groups_are_no_fault(tables):
    searches, bookings = (tables[name].query("city == @BIG") for name in ("searches", "bookings"))
    is_long = searches["search_id"] == searches["search_id"].iloc[-1]
    searches = searches.assign(nights=searches["nights"].mask(is_long, 300))
    of_last_day = bookings[bookings["booked_on"] == bookings["booked_on"].max()]
    bookings = pd.concat(
        [bookings, *[of_last_day] * 2, *[of_last_day.head(1).assign(rooms=30)] * 3]
    )
    bookings["price"] += np.arange(len(bookings)) / 100
    assert faults(readings(searches=searches), CHECKS) == []
    assert faults(readings(bookings=bookings), CHECKS) == []


def test_one_huge_hotel_does_not_hide_rooms_that_are_on_the_wrong_rows(tables):
    rows = tables["hotels"].query("city == @BIG").head(20).reset_index(drop=True)
    rows.loc[0, "rooms"] = 2_000
    moved = pd.concat([rows[:1], ways.shuffled("rooms").change(rows[1:])])
    now = reread("hotels", moved, hotels=rows)
    assert [one.figure for one in faults(now, CHECKS)] == ["match:rooms"]


@pytest.mark.parametrize("column", ["stars", "rooms", "amenities", "beach"])
@pytest.mark.parametrize(("wrong", "is_fault"), [(2, False), (10, True)])
def test_a_third_of_the_hotels_may_not_get_opposite_facts_but_two_may(
    tables, column, wrong, is_fault
):
    rows = tables["hotels"].query("city == @BIG").head(30).reset_index(drop=True)
    own = rows[column].astype(float)
    turned = rows.assign(**{column: own.mask(rows.index < wrong, own.min() + own.max() - own)})
    found = faults(reread("hotels", turned, hotels=rows), CHECKS)
    assert {one.column for one in found} == ({column} if is_fault else set())


@pytest.mark.parametrize(
    ("hotels", "blanked", "figures"),
    [(30, 8, ["filled:rooms"]), (30, 4, []), (12, 4, ["filled:rooms"]), (3, 1, [])],
)
def test_a_quarter_of_the_hotels_may_not_lose_a_fact_but_a_few_may(
    tables, hotels, blanked, figures
):
    rows = tables["hotels"].query("city == @BIG").head(hotels).reset_index(drop=True)
    left = rows.assign(rooms=rows["rooms"].mask(rows.index < blanked))
    now = reread("hotels", left, hotels=rows)
    assert [one.figure for one in faults(now, CHECKS)] == figures


def test_bookings_that_slip_by_a_row_fail_in_a_city_with_fifteen_a_day():
    rows = spoilt(exports(83, 4, 35, 100)["searches"], ways.shifted("booked"), BIG, 21)
    found = faults(readings(searches=rows), CHECKS)
    assert (found[0].city, found[0].column, found[0].first_day) == (BIG, "booked", day(21))


def test_a_tenth_of_costs_far_too_small_fails_and_so_do_costs_that_stop():
    tables = {name: rows for name, rows in market(3, 10).items() if name in ("hotels", "costs")}
    is_late = (costs := tables["costs"])["date"] >= str(day(56))
    for fault, figure in (
        (ways.times("cost", 0.01, 0.1), "wild:cost"),
        (ways.moved("date", -300), "age:date"),
    ):
        tables["costs"] = pd.concat([costs[~is_late], fault.change(costs[is_late])])
        found = findings(readings(**tables), day(70))
        assert {one.figure for one in found if not one.is_minor} == {figure}


def test_a_fault_in_every_city_is_one_line_and_takes_the_thin_ones_with_it(tables):
    rows = tables["searches"]
    is_new = rows["searched_at"] >= str(day(DAYS - 1))
    rows = rows.assign(price=rows["price"].mask(is_new, rows["price"] * 100))
    found = judge(readings(searches=rows), CHECKS)
    assert {one.city for one in found if one.is_open} == {*rows["city"][is_new]}
    assert len(by_fault([one for one in found if not one.is_minor])) == 1


def test_prices_on_the_wrong_rows_are_set_aside_in_cities_too_small_to_show_it():
    rows = exports(41, 4, 35, 300)["bookings"]
    is_hit = rows["booked_on"] >= str(day(21))
    rows = pd.concat([rows[~is_hit], ways.shifted("price").change(rows[is_hit])])
    found = judge(sources := readings(bookings=rows), CHECKS)
    cells = sources["bookings"].current
    assert (is_covered(cells, found) == (cells["day"] >= str(day(21)))).all()


def test_a_city_whose_rates_lose_half_their_rows_fails(tables):
    hotels = tables["hotels"].query("city == @BIG")
    rates = tables["rates"][tables["rates"]["hotel_id"].isin(hotels["hotel_id"])].assign(city=BIG)
    found = faults(
        readings(hotels=hotels, rates=spoilt(rates, ways.kept(0.5), BIG, 40, 54)), CHECKS
    )
    assert [(one.figure, one.first_day, one.last_day) for one in found] == [
        ("nights:date", day(40), day(53))
    ]


@pytest.mark.parametrize(("until", "figures"), [(43, []), (DAYS, ["gone:rows"])])
def test_a_third_of_hotels_may_lack_rates_for_a_few_days_but_not_for_long(tables, until, figures):
    hotels = tables["hotels"].query("city == @BIG")
    rates = tables["rates"][tables["rates"]["hotel_id"].isin(hotels["hotel_id"])].assign(city=BIG)
    full = ways.Break("", lambda rows: rows[rows["hotel_id"].astype(int) % 3 > 0], ())
    found = judge(readings(rates=spoilt(rates, full, BIG, 40, until)), CHECKS)
    assert [one.figure for one in found if one.column == "rows"] == figures


def test_one_citys_rates_by_night_leave_no_gap_in_the_others(tables):
    rates = tables["rates"].merge(tables["hotels"][["hotel_id", "city"]])
    rates = spoilt(rates, ways.blank("quoted_on"), SMALL, 0)
    found = faults(readings(bookings=tables["bookings"], rates=rates), CHECKS)
    assert {one.city for one in found} <= {SMALL}


@pytest.mark.parametrize("factor", [0.5, 1.25])
def test_rates_that_step_in_every_city_fail_at_once(tables, factor):
    rates = tables["rates"][tables["rates"]["quoted_on"] < str(day(40))]
    rates = spoilt(rates, ways.times("price", factor), None, 39)
    found = faults(readings(hotels=tables["hotels"], rates=rates), CHECKS)
    found = [one for one in found if factor < 1 or one.city != "City 10"]  # amid its festival
    assert {(one.figure, one.first_day) for one in found} == {("level:price", day(39))}


def test_bookings_for_tonight_bear_out_a_festivals_rates_though_their_count_does_not():
    tables = exports(57, 1, 35, 300)
    bookings = tables["bookings"].assign(check_in=lambda rows: rows["booked_on"])
    rates = spoilt(tables["rates"].assign(city=BIG), dearer := ways.times("price", 1.7), BIG, 34)
    for witness, is_doubted in ((bookings, True), (spoilt(bookings, dearer, BIG, 34), False)):
        found = judge(readings(bookings=witness, rates=rates), CHECKS)
        assert ("rates" in {one.source for one in found}) == is_doubted


@pytest.mark.parametrize(("night", "is_doubted"), [(33, False), (35, True)])
def test_a_festival_stays_borne_out_for_three_days_after_its_demand(night, is_doubted):
    tables = exports(57, 1, night, 100)
    rates = spoilt(tables["rates"].assign(city=BIG), ways.times("price", 1.7), BIG, 29)
    sources = readings(bookings=tables["bookings"], rates=rates)
    own = sources["bookings"].current
    own.loc[own["day"] == str(day(29)), "events"] *= 8
    assert ("rates" in {one.source for one in judge(sources, CHECKS)}) == is_doubted


def as_read(rows):
    return read("searches", rows, None)[0]


@pytest.mark.parametrize(
    ("seed", "fault", "city"),
    [(110, ways.shifted("booked"), BIG), (80, ways.shuffled("clicked"), "Dunmere")],
)
def test_bookings_that_part_from_their_clicks_fail_from_their_first_day(seed, fault, city):
    rows = spoilt(exports(seed, 4, 35, 100)["searches"], fault, city, 21)
    first = faults(readings(searches=as_read(rows)), CHECKS)[0]
    assert (first.city, first.figure, first.first_day) == (city, "unclicked:booked", day(21))


@pytest.mark.parametrize(("night", "is_fault"), [(28, False), (35, True)])
def test_a_doubt_that_keeps_coming_back_fails_from_its_first_spell(night, is_fault):
    rows = spoilt(exports(124, 4, 35, 100)["searches"], ways.shifted("booked"), "Dunmere", 21)
    found = faults(readings(searches=as_read(rows[rows["searched_at"] < str(day(night))])), CHECKS)
    assert [(one.figure, one.first_day, one.is_open) for one in found] == is_fault * [
        ("unclicked:booked", day(21), True)
    ]


def test_a_doubt_of_several_spells_gives_the_figure_of_them_all():
    spells = [
        Finding("bookings", BIG, "wild", "price", day(first), day(last), before, after)
        for first, last, before, after in [(0, 5, 0.0, 1.0), (7, 8, 0.1, 0.5), (10, 11, 0.2, 0.5)]
    ]
    earlier = [one._replace(is_minor=True) for one in spells]
    own = replace(counted(np.full(12, 50))["bookings"], since=day(12), earlier=earlier)
    (one,) = faults({"bookings": own}, CHECKS)
    assert (one.first_day, one.last_day, one.before, one.after) == (day(0), day(11), 0, 0.8)


def test_a_day_that_two_findings_cover_counts_once(tables):
    sources = readings(searches=spoilt(tables["searches"], CENTS, BIG, 110))
    (one,) = faults(sources, CHECKS)
    found = [one, one._replace(column="stars", first_day=day(108), last_day=day(112))]
    summary = summarise("searches", sources["searches"].current, found, 7).set_index("city")
    assert summary.at[BIG, "days_set_aside"] == 12


def test_a_town_that_loses_a_days_clicks_is_told_the_rate_that_its_file_has():
    rows = exports(131, 4, 35, 100)["searches"]
    rows = spoilt(rows, ways.lost_flags(1, "clicked"), "Bellhaven", 34)
    first = faults(readings(searches=as_read(rows)), CHECKS)[0]
    assert (first.city, first.figure, first.first_day) == ("Bellhaven", "rate:clicked", day(34))
    assert first.after == 0


@pytest.mark.parametrize("share", [0.3, 1])
def test_a_site_may_always_miss_the_clicks_of_its_bookings(tables, share):
    rows = ways.lost_flags(share, "clicked").change(tables["searches"])
    assert faults(readings(searches=as_read(rows)), CHECKS) == []


@pytest.mark.parametrize(("mended", "is_held"), [("Dunmere", True), (BIG, False)])
def test_one_sound_day_frees_only_a_large_city_while_the_others_show_the_fault(mended, is_held):
    rows = exports(89, 4, 35, 100)["searches"]
    is_sound = (rows["city"] == mended) & (rows["searched_at"] >= str(day(34)))
    broken = spoilt(rows[~is_sound], ways.lost_flags(0.9, "clicked", "booked"), None, 21)
    found = faults(readings(searches=pd.concat([rows[is_sound], broken])), CHECKS)
    held = {one.city for one in found if one.is_open}
    assert held | {mended} == {*rows["city"]}
    assert (mended in held) == is_held


def test_a_fault_near_its_limit_in_every_city_stays_open_in_the_smallest():
    rows = exports(89, 4, 35, 100)["searches"]
    rows = spoilt(rows, ways.lost_flags(0.66, "clicked", "booked"), None, 21)
    found = faults(readings(searches=rows), CHECKS)
    assert {one.city for one in found if one.is_open} == {*rows["city"]}


def test_an_offers_flag_that_matched_by_chance_on_a_citys_second_day_is_no_fault():
    assert faults(readings(searches=exports(60, 4, 35, 100)["searches"]), CHECKS) == []


@pytest.mark.parametrize(
    ("change", "figures"),
    [
        (ways.shifted("name").change, ["match:name"]),
        (lambda rows: rows.assign(name=rows["name"].str.upper()), []),
        (lambda rows: rows.assign(name=rows["name"].mask(rows.index < 4, "Inn")), []),
        (lambda rows: rows.assign(rooms_kind=rows["rooms"].astype("str") + " rooms"), []),
        (lambda rows: rows.assign(beach=rows["beach"].astype("str") + " km"), ["match:beach"]),
    ],
    ids=["names slip", "capitals", "a few are renamed", "a new column", "numbers become text"],
)
def test_a_hotels_text_must_match_what_it_was(tables, change, figures):
    rows = tables["hotels"].query("city == @BIG").reset_index(drop=True)
    now = reread("hotels", change(rows), hotels=rows)
    assert [one.figure for one in faults(now, CHECKS)] == figures


def test_one_city_alone_may_have_several_labels(tables):
    rows = tables["searches"].query("city in (@BIG, @SMALL)")
    rows = rows.assign(area=rows["area"].where(rows["city"] == BIG, "centre"))
    assert faults(readings(searches=rows), CHECKS) == []


def test_the_end_of_a_festival_in_a_logs_first_days_is_no_fault(tables):
    rates = spoilt(tables["rates"], ways.times("price", 1.9), None, 4, 9)
    rates = rates[rates["hotel_id"].isin(tables["hotels"].query("city == @THIN")["hotel_id"])]
    assert faults(readings(hotels=tables["hotels"], rates=rates), CHECKS) == []


def test_the_end_of_a_second_festival_is_no_fault_six_weeks_after_the_first():
    own = readings(searches=exports(3, 1, 70, 8)["searches"])["searches"].current
    own = own.drop(columns=["level:price", "sample:price"]).assign(**{"median:price": 100.0})
    for first, last, demand, price in ((12, 14, 6, 170), (48, 49, 6, 170), (50, 54, 9, 380)):
        is_on = own["day"].between(str(day(first)), str(day(last)))
        own.loc[is_on, ["events", "median:price"]] = 8 * demand, price
    assert faults({"searches": Readings.first(own)}, CHECKS) == []


def test_one_citys_fault_does_not_take_along_towns_that_are_off_by_chance(tables):
    rows = spoilt(tables["bookings"], ways.times("stars", 2), BIG, 40)
    assert {one.city for one in faults(readings(bookings=rows), CHECKS)} == {BIG}


def test_one_day_on_which_half_the_ids_gain_a_prefix_fails():
    rows = spoilt(exports(113, 4, 35, 300)["bookings"], ways.prefixed(share=0.5), None, 34)
    found = faults(readings(bookings=rows), CHECKS)
    assert {BIG, "Bellhaven"} <= {one.city for one in found if one.column == "hotel_id"}


def test_a_day_that_is_set_aside_in_doubt_does_not_become_the_normal():
    rows = spoilt(exports(118, 4, 35, 300)["bookings"], ways.prefixed(share=0.5), "Dunmere", 21)
    doubt, fault = sorted(judge(readings(bookings=rows), CHECKS), key=lambda one: one.first_day)[:2]
    assert (doubt.first_day, doubt.is_open) == (day(21), False)
    assert (fault.column, fault.is_minor, fault.is_open) == ("hotel_id", False, True)


@pytest.mark.parametrize(("share", "is_fault"), [(0.06, False), (0.5, True)])
def test_a_few_hotels_with_long_ids_are_no_fault_and_many_are(tables, share, is_fault):
    rows = tables["searches"].query("city == @BIG")
    ids = rows["hotel_id"].drop_duplicates().sample(frac=share, random_state=0)
    is_renamed = rows["hotel_id"].isin(ids) & (rows["searched_at"] > str(day(60)))
    rows = rows.assign(
        hotel_id=rows["hotel_id"].mask(is_renamed, "grand-hotel-" + rows["hotel_id"])
    )
    assert bool(faults(readings(searches=rows), CHECKS)) == is_fault


def test_ids_of_random_letters_and_digits_raise_no_doubt():
    rows = exports(1, 12, 40, 300)["bookings"]
    ids = {id: hashlib.sha256(id.encode()).hexdigest() for id in rows["hotel_id"].unique()}
    found = judge(readings(bookings=rows.assign(hotel_id=rows["hotel_id"].map(ids))), CHECKS)
    assert [one for one in found if one.measure == "spelling"] == []
