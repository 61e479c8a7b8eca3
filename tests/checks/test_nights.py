"""Broken exports through a whole night's stages, with the served rankings before and after."""

import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import command

from benchmarks import checks_breaks as ways
from benchmarks.checks_nights import Project, days_of
from benchmarks.checks_site import day, exports, market
from stayrank.checks.sources import day_number
from stayrank.releases import findings, overrides
from stayrank.report.stored import store_report
from stayrank.schemas.checks import PROFILES, SET_ASIDE
from stayrank.schemas.rankings import RANKINGS
from stayrank.schemas.reviews import REVIEW_FEATURES
from stayrank.schemas.searches import SEARCH_HOTELS
from stayrank.tasks.history import shared_history
from stayrank.tasks.sources import date_hotel_changes

BIG, SECOND, THIRD = "Port Alder", "Bellhaven", "Carrow Bay"
BREAK, TONIGHT = 15, 18  # the first broken day, on which the last clean night ran
slow = pytest.mark.slow


class Shop(Project):
    def __init__(self, folder, tables):
        super().__init__(folder, tables, 'demand.model = "logit"\n')

    @classmethod
    def of(cls, folder, *names):
        tables = exports(2, 3, 28, 60 if "searches" in names else 150)
        tables["searches"] = tables["searches"].drop(columns=["visitor_id", "purpose"])
        return cls(folder, {name: tables[name] for name in names})

    def copy(self, folder):
        shutil.copytree(self.folder, folder, dirs_exist_ok=True)
        return Shop(folder, self.tables)

    def spoil(self, name, fault, city=None, since=BREAK, until=99):
        rows = self.tables[name]
        days = days_of(name, rows)
        is_hit = days.between(day_number(day(since)), day_number(day(until)), "left") | (days == 0)
        if city and "city" in rows:
            is_hit &= rows["city"] == city
        elif city:
            is_hit &= rows["hotel_id"].isin(self.served(city).index)
        self.tables[name] = pd.concat(
            [rows[~is_hit], fault.change(rows[is_hit])], ignore_index=True
        )

    def night(self, number=TONIGHT):
        return super().night(day(number))

    def served(self, city):
        release = self.release
        return release.ranking(release.version(city)).set_index("hotel_id")

    def price_weight(self, city):
        release = self.release
        return release.model(release.version(city)).tastes.price_coefficient


def clean_night(factory, *names):
    shop = Shop.of(factory.mktemp("clean"), *names)
    assert shop.night(BREAK) == []
    return shop


@pytest.fixture(scope="module")
def of_searches(tmp_path_factory):
    return clean_night(tmp_path_factory, "searches")


@pytest.fixture(scope="module")
def of_bookings(tmp_path_factory):
    return clean_night(tmp_path_factory, "bookings", "hotels", "rates")


def assert_served_as_before(shop, clean):
    for city in (BIG, SECOND, THIRD):
        now, before = shop.served(city), clean.served(city)
        assert {*now.index} == {*before.index}
        assert now["utility"].corr(before["utility"]) > 0.93
        assert np.median(now["price"] / before["price"]) == pytest.approx(1, abs=0.1)
        assert shop.price_weight(city) == pytest.approx(clean.price_weight(city), rel=0.25)


CENTS, NEW_IDS = ways.times("price", 100), ways.prefixed()
FROM_THEN = f"from {day(BREAK)} on"


@pytest.mark.parametrize(
    ("fault", "city", "words"),
    [
        (CENTS, None, rf"median price in .* went from \d+ to \d\d,\d\d\d {FROM_THEN}"),
        pytest.param(NEW_IDS, None, f"new ids in hotel_id in .* to 1 {FROM_THEN}", marks=slow),
        (ways.shifted("price"), BIG, rf"of price .* in {BIG} went from 0\.\d+ to .* {FROM_THEN}"),
        pytest.param(ways.lost_flags(0.97, "clicked", "booked"), None, "of clicked", marks=slow),
        pytest.param(ways.lost_flags(1, "booked"), None, "of booked .* to 0 from", marks=slow),
    ],
)
def test_a_broken_log_fails_with_its_cause_and_reaches_no_traveller(
    of_searches, tmp_path, fault, city, words
):
    shop = of_searches.copy(tmp_path)
    shop.spoil("searches", fault, city)
    first = shop.night()[0]
    assert re.search(f"In searches, .*{words}", first), first
    assert_served_as_before(shop, of_searches)
    assert "is held" in shop.release.hold_notice(BIG)
    assert shop.release.version(SECOND).as_of == day(TONIGHT if city else BREAK)


@pytest.mark.parametrize(
    ("name", "fault", "since", "words"),
    [
        ("hotels", ways.kept(1 / 6, None), 0, "count of rows in .* went from 3"),
        pytest.param("rates", ways.kept(1 / 3, "hotel_id"), 0, "rows", marks=slow),
        pytest.param("rates", ways.kept(1 / 3, "hotel_id"), BREAK, FROM_THEN, marks=slow),
        pytest.param("bookings", CENTS, 0, "median price", marks=slow),
        pytest.param("bookings", ways.repeated(2), 0, "duplicate .* to 0 ", marks=slow),
        pytest.param("bookings", ways.kept(0, None), 4, "count of rows", marks=slow),
    ],
)
def test_a_broken_table_fails_with_its_cause_and_reaches_no_traveller(
    of_bookings, tmp_path, name, fault, since, words
):
    shop = of_bookings.copy(tmp_path)
    shop.spoil(name, fault, since=since)
    first = shop.night()[0]
    assert re.search(f"In {name}, .*{words}", first), first
    assert_served_as_before(shop, of_bookings)


def test_a_city_that_loses_its_hotels_file_moves_no_other_citys_ranking(of_bookings, tmp_path):
    clean, shop = (of_bookings.copy(tmp_path / name) for name in ("clean", "broken"))
    for one in (clean, shop):
        date_hotel_changes.fn(one.settings, day(BREAK))
    shop.spoil("hotels", ways.kept(0), BIG)
    assert clean.night() == []
    assert f"count of rows in {BIG} went from 3" in shop.night()[0]
    assert shop.release.version(SECOND).as_of == day(TONIGHT)
    now, right = (one.served(SECOND)["utility"].sort_index() for one in (shop, clean))
    assert now.tolist() == pytest.approx(right.tolist(), abs=0.05)


def test_a_day_of_rates_with_unknown_ids_fails_and_a_feed_of_further_hotels_does_not(
    of_bookings, tmp_path
):
    shop = of_bookings.copy(tmp_path)
    rates = shop.tables["rates"]
    shop.spoil("rates", NEW_IDS, since=TONIGHT - 1)
    first = shop.night()[0]
    assert re.search(rf"In rates, the daily count .* to 0 on {day(TONIGHT - 1)}", first), first
    assert "rows a day have a hotel_id that no other source knows" in first
    rivals = NEW_IDS.change(rates[rates["quoted_on"].between(*map(str, (day(5), day(16))))])
    shop.tables["rates"] = pd.concat([rates, rivals.assign(price=rivals["price"] * 100)])
    assert shop.night() == []


def test_a_hotels_file_that_is_saved_again_in_capitals_fails_nothing(of_bookings, tmp_path):
    shop = of_bookings.copy(tmp_path)
    hotels = shop.tables["hotels"]
    shop.tables["hotels"] = hotels.assign(city=hotels["city"].str.upper())
    assert shop.night() == []
    assert {*shop.lake.read(RANKINGS)["city"]} == {BIG, SECOND, THIRD}


def test_a_small_citys_rejected_rows_fail_the_night_with_their_reason(of_searches, tmp_path):
    shop = of_searches.copy(tmp_path)
    shop.spoil("searches", ways.times("price", -1), THIRD)
    first = shop.night()[0]
    assert f"rows that cannot be read in {THIRD} went from 0 to 1 {FROM_THEN}" in first
    assert "mostly for: price is not above zero" in first


@slow
@pytest.mark.parametrize("is_first_run", [True, False])
def test_a_log_without_outcomes_sends_no_city_back_to_bookings(tmp_path, is_first_run):
    shop = Shop.of(tmp_path, "searches", "bookings")
    assert is_first_run or shop.night(BREAK) == []
    shop.tables["searches"] = shop.tables["searches"].assign(clicked=None, booked=None)
    assert "clicked" in shop.night()[0]
    assert {*shop.lake.read(RANKINGS)["evidence"]} <= {"searches"}


@slow
def test_a_first_run_finds_bookings_in_cents_by_the_rates(tmp_path):
    shop = Shop.of(tmp_path, "bookings", "rates")
    shop.spoil("bookings", CENTS, SECOND, since=-1)
    first = shop.night()[0]
    assert f"In bookings, the median price in {SECOND} is " in first
    assert first.count("for its rates") == 1
    assert {*shop.lake.read(RANKINGS)["city"]} == {BIG, THIRD}


@slow
def test_a_first_run_sets_aside_a_past_break_and_fails_once(tmp_path, tmp_path_factory):
    without = Shop.of(tmp_path_factory.mktemp("without"), "searches")
    without.spoil("searches", ways.kept(0), since=8, until=10)
    without.night(BREAK)
    shop = Shop.of(tmp_path, "searches")
    shop.spoil("searches", CENTS, since=8, until=10)
    assert f"from {day(8)} to {day(9)}" in shop.night(BREAK)[0]
    assert_served_as_before(shop, without)
    assert shop.night(BREAK + 1) == []
    assert len(shop.lake.read(SET_ASIDE)) == 3


@slow
def test_a_city_whose_prices_were_always_shifted_spoils_no_other(of_searches, tmp_path):
    shop = Shop.of(tmp_path, "searches")
    shop.spoil("searches", ways.shifted("price"), BIG, since=0)
    assert f"the weight of price in a click in {BIG}" in shop.night(BREAK)[0]
    assert shop.price_weight(SECOND) == pytest.approx(of_searches.price_weight(SECOND), rel=0.4)


def test_a_new_currency_fails_until_it_is_accepted_and_is_then_the_normal(of_searches, tmp_path):
    shop = of_searches.copy(tmp_path)
    shop.spoil("searches", ways.times("price", 7.5), BIG)
    shop.spoil("searches", ways.times("usual_price", 7.5), BIG)
    assert FROM_THEN in shop.night(26)[0]
    status = command("status", cwd=tmp_path)
    assert f"Open: In searches, the median price in {BIG}" in status.stderr
    assert "held" in status.stdout
    page = Path(store_report(shop.lake, shop.settings)).read_text()
    assert f"the median price in {BIG}" in page

    assert findings.accept_findings(shop.lake, BIG.upper())
    assert shop.night(28) == []
    assert "are taken times" in shop.notes
    now, before = shop.served(BIG), of_searches.served(BIG)
    assert np.median(now["price"] / before["price"]) == pytest.approx(7.5, rel=0.2)
    assert now["utility"].corr(before["utility"]) > 0.9
    assert shop.release.hold_notice(BIG) is None


@slow
def test_accepted_new_ids_publish_each_hotel_once(of_searches, tmp_path):
    shop = of_searches.copy(tmp_path)
    shop.spoil("searches", NEW_IDS)
    assert shop.night(22)
    findings.accept_findings(shop.lake)
    assert shop.night(22) == []
    assert {hotel[0] for hotel in shop.served(BIG).index} == {"H"}


@slow
def test_a_mended_export_needs_no_operator(of_searches, tmp_path):
    shop = of_searches.copy(tmp_path)
    good = shop.tables["searches"]
    shop.spoil("searches", CENTS, since=0)
    assert "since the last run" in shop.night()[0]
    assert "since the last run" in shop.night(TONIGHT + 1)[0]
    shop.tables["searches"] = good
    assert shop.night(TONIGHT + 2) == []
    assert shop.lake.read(SET_ASIDE).empty
    assert shop.release.failures.empty


def test_a_withdrawn_city_leaves_the_fit_and_fails_nothing(of_searches, tmp_path):
    shop = of_searches.copy(tmp_path)
    shop.spoil("searches", ways.shifted("price"), SECOND, since=0)
    overrides.withdraw(shop.lake, SECOND)
    assert shop.night() == []
    fitted = shop.lake.read(SEARCH_HOTELS, shop.release.version(BIG).model_id)
    assert {*fitted["city"]} == {BIG, THIRD}
    assert "Prediction check" in shop.notes


@slow
def test_a_long_tail_of_small_cities_fails_no_night(tmp_path):
    shop = Shop(tmp_path, {"searches": exports(4, 51, 46, 30)["searches"]})
    assert [shop.night(number) for number in range(40, 46)] == [[]] * 6
    assert "gone quiet" in shop.notes


@slow
def test_prices_that_a_wrong_currency_converts_are_held(tmp_path):
    tables = market(1, 6)
    shop = Shop(tmp_path, {name: tables[name] for name in ("bookings", "exchange_rates")})
    assert shop.night(36) == []
    shop.tables["bookings"] = tables["bookings"].replace({"currency": {"EUR": "JPY", "JPY": "EUR"}})
    assert shop.night(37)
    assert shop.release.version(BIG).as_of == day(36)


def test_broken_reviews_and_votes_fail_and_stay_out_of_the_features(tmp_path):
    tables = market(1, 4)
    places = tables["location"].assign(feature="beach", answer=lambda rows: rows["beach"] > 0)
    reviews = tables["reviews"][tables["reviews"]["date"] > str(day(-30))]
    given = {"reviews": reviews, "votes": places[["hotel_id", "feature", "answer"]]}
    shop = Shop(tmp_path, {"bookings": tables["bookings"].query("currency == 'EUR'"), **given})
    assert shop.night(22) == []
    shop.spoil("reviews", ways.times("rating", 0.5), BIG, since=-99)
    shop.spoil("votes", ways.shuffled("answer"), SECOND)
    said = "\n".join(shop.night(23))
    assert re.search(f"In reviews, the mean of rating in {BIG} went from [34].* to [12]", said)
    assert f"In location, the correlation of beach with each hotel's usual one in {SECOND}" in said
    assert [shop.release.version(city).as_of for city in (BIG, SECOND, THIRD)] == [
        *map(day, (22, 22, 23))
    ]
    rated = shop.lake.read(REVIEW_FEATURES).dropna(subset="review_rating")
    assert not rated["hotel_id"].isin(shop.served(BIG).index).any()
    (located,) = [rows for rows in shared_history(shop.lake).features if "beach" in rows]
    assert len(located) and not located["hotel_id"].isin(shop.served(SECOND).index).any()


@pytest.fixture(scope="module")
def of_many_sources(tmp_path_factory):
    """A quarter of its searches are in yen, and its beaches are known from votes."""
    tables = exports(2, 3, 28, 60)
    log, hotels = tables["searches"].drop(columns=["visitor_id", "purpose"]), tables["hotels"]
    is_yen = log["search_id"].astype(int) % 4 == 0
    prices = log[["price", "usual_price"]].mul(np.where(is_yen, 1 / 0.006, 1), axis="index")
    votes = hotels[["hotel_id"]].assign(feature="beach", answer=hotels["beach"] > 0)
    given = {
        "searches": log.assign(currency=np.where(is_yen, "JPY", "EUR"), **prices),
        "hotels": hotels.drop(columns=["beach", "price"]),
        "exchange_rates": market(1, 4)["exchange_rates"],
        "votes": votes,
    }
    shop = Shop(tmp_path_factory.mktemp("many"), given)
    assert shop.night(BREAK) == []
    return shop


@pytest.mark.parametrize(
    ("name", "city", "faults"),
    [
        ("exchange_rates", None, [ways.times("rate", 100), ways.times("rate", 0.01)]),
        ("hotels", THIRD, [NEW_IDS, ways.kept(1 / 6)]),
    ],
)
def test_what_is_served_does_not_depend_on_what_the_broken_rows_say(
    of_many_sources, tmp_path, name, city, faults
):
    served = []
    for number, fault in enumerate(faults):
        shop = of_many_sources.copy(tmp_path / str(number))
        shop.spoil(name, fault, city)
        assert {*re.findall(r": In (\w+), ", "\n".join(shop.night()))} == {name}
        assert shop.release.version(BIG).as_of == day(TONIGHT)
        served.append(shop.served(BIG)[["utility", "price"]])
    pd.testing.assert_frame_equal(*served)


@slow
def test_a_city_whose_bookings_contradict_the_others_is_held_until_it_is_accepted(tmp_path):
    tables = market(1, 20)
    bookings = tables["bookings"].query("currency == 'EUR'")
    shop = Shop(tmp_path, {"bookings": bookings, "costs": tables["costs"]})
    shop.spoil("bookings", ways.shuffled("price"), BIG, since=-99, until=999)
    (said,) = shop.night(133)
    assert f"{BIG} is held" in said and "Shared weights check" in said
    assert {*shop.lake.read(RANKINGS)["city"]} == {SECOND, THIRD, "Dunmere"}
    overrides.accept(shop.lake)
    assert shop.night(134) == []


@pytest.mark.parametrize(
    ("name", "fault", "city"),
    [
        ("rates", ways.prefixed(share=0.5), THIRD),
        pytest.param("hotels", ways.prefixed("city"), BIG, marks=slow),
    ],
)
def test_the_mend_of_a_failed_export_is_not_taken_for_a_change(
    of_bookings, tmp_path, name, fault, city
):
    shop = of_bookings.copy(tmp_path)
    shop.spoil(name, fault, city, since=0)
    assert f"In {name}" in shop.night()[0]
    shop.tables = dict(of_bookings.tables)
    assert shop.night(TONIGHT + 1) == []
    assert not shop.lake.read_arrow(PROFILES)["is_former"].to_numpy().any()


@slow
def test_a_second_copy_of_the_rates_may_come_and_go(of_bookings, tmp_path):
    shop = of_bookings.copy(tmp_path)
    shop.spoil("rates", ways.repeated(2), since=0)
    assert shop.night() == []
    assert "rates are copies of other rows" in shop.notes
    shop.tables = dict(of_bookings.tables)
    assert shop.night(TONIGHT + 1) == []


def test_a_renamed_city_is_held_under_both_names_until_it_is_mended_or_accepted(
    of_searches, tmp_path
):
    shop = of_searches.copy(tmp_path / "mended")
    shop.spoil("searches", ways.prefixed("city"), THIRD)
    left, came = shop.night(24)[:2]
    log = shop.tables["searches"]
    rows = ((log["city"] == f"H{THIRD}") & (log["searched_at"] < str(day(24)))).sum()
    assert f"now give another city in {THIRD} went from 0 to {rows:,} {FROM_THEN}" in left
    assert left.endswith("The city has probably been renamed.")
    assert f"used to give another city in H{THIRD} went from 0 to 1 {FROM_THEN}" in came
    assert {*shop.lake.read(RANKINGS)["city"]} == {BIG, SECOND, THIRD}
    assert [shop.release.version(city).as_of for city in (BIG, THIRD)] == [day(24), day(BREAK)]

    accepted = shop.copy(tmp_path / "accepted")
    findings.accept_findings(accepted.lake)
    assert accepted.night(25) == []
    assert len(accepted.served(f"H{THIRD}")) > 20

    shop.tables = dict(of_searches.tables)
    shop.spoil("searches", ways.prefixed("city"), THIRD, until=24)
    assert shop.night(26) == []
    assert {*shop.lake.read(RANKINGS)["city"]} == {BIG, SECOND, THIRD}


def test_the_last_trusted_exchange_rate_stands_in_for_a_week(of_many_sources, tmp_path):
    shop = of_many_sources.copy(tmp_path)
    shop.spoil("exchange_rates", ways.times("rate", 2))
    for night, released in ((BREAK + 7, BREAK + 7), (BREAK + 8, BREAK + 7)):
        assert "In exchange_rates, the median rate in JPY to EUR" in shop.night(night)[0]
        assert shop.release.version(BIG).as_of == day(released)
    assert "JPY to EUR" in shop.release.hold_notice(BIG)
    assert {*shop.release.cities} == {BIG, SECOND, THIRD}


def test_a_broken_rate_holds_only_the_cities_that_need_it(tmp_path):
    shop = Shop.of(tmp_path, "bookings")
    sold, yen = shop.tables["bookings"], market(1, 4)["exchange_rates"]
    is_yen = (sold["city"] == SECOND) & (sold.index % 3 == 0)
    price = sold["price"] / np.where(is_yen, 0.006, 1)
    sold = sold.assign(currency=np.where(is_yen, "JPY", "EUR"), price=price)
    pesos = yen.assign(from_currency="ARS")
    pesos["rate"] /= np.where(pesos["date"] >= str(day(BREAK - 9)), 2, 1)
    shop = Shop(tmp_path, {"bookings": sold, "exchange_rates": pd.concat([yen, pesos])})
    assert shop.night(BREAK) == []

    shop.spoil("exchange_rates", ways.times("rate", 2))
    (said,) = {line for line in shop.night(BREAK + 8) if "exchange_rates" in line}
    assert "the median rate in JPY to EUR went" in said
    assert shop.release.version(BIG).as_of == day(BREAK + 8)
    assert shop.release.version(SECOND).as_of == day(BREAK)
    assert "JPY to EUR" in shop.release.hold_notice(SECOND)
