"""Broken exports through a whole night's stages, with the served rankings before and after."""

import re
import shutil
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from support import stayrank

from benchmarks import checks_breaks as ways
from benchmarks.checks_site import day, exports
from stayrank.config import load_settings
from stayrank.errors import StayrankError
from stayrank.flows.ranking import Night, submit_features, submit_sources
from stayrank.lake import Lake
from stayrank.outcome import Outcome
from stayrank.releases import findings, overrides
from stayrank.releases.choices import load_choices
from stayrank.releases.live import open_release
from stayrank.releases.trial import compare_models
from stayrank.report.stored import store_report
from stayrank.schemas.checks import SET_ASIDE
from stayrank.schemas.rankings import RANKINGS
from stayrank.schemas.searches import SEARCH_HOTELS, SEARCHES
from stayrank.tasks.drafts import cities_to_rank
from stayrank.tasks.markets import write_markets
from stayrank.tasks.stage import in_order
from stayrank.weeks import week_of

BIG, SECOND, THIRD = "Port Alder", "Bellhaven", "Carrow Bay"
BREAK, TONIGHT = 15, 18  # the first broken day, on which the last clean night ran
DATED_BY = {"searches": "searched_at", "bookings": "booked_on", "rates": "quoted_on"}
slow = pytest.mark.slow


class PlainRun:
    """Runs a flow's stages one after another, without Prefect."""

    def __init__(self, settings):
        self.settings, self.outcomes = settings, []

    def submit(self, stage, **given):
        try:
            outcome = stage.fn(self.settings, **given)
        except StayrankError as error:
            outcome = Outcome(stage.title, "failed", notes=[str(error)])
        self.outcomes.append(outcome)
        return SimpleNamespace(outcome=outcome, given=given)

    def submit_all(self, stages):
        return {stage: self.submit(stage) for stage in in_order(stages)}

    def wait(self, step):
        return step.outcome

    def succeeded(self, steps):
        return all(step.outcome.is_good for step in steps)

    def show_all(self, title, table):
        pass


class Shop:
    def __init__(self, folder, names):
        self.folder, self.names = folder, names
        self.tables = exports(2, 3, 28, 60 if "searches" in names else 150)
        text = "".join(f'[sources.{name}]\npath = "{name}.parquet"\n' for name in names)
        (folder / "stayrank.toml").write_text(f'{text}[demand]\nmodel = "logit"\n')
        self.settings = load_settings(folder / "stayrank.toml")
        self.lake = Lake(self.settings.lake)

    def copy(self, folder):
        shutil.copytree(self.folder, folder, dirs_exist_ok=True)
        return Shop(folder, self.names)

    def spoil(self, name, fault, city=None, since=BREAK, until=99):
        rows = self.tables[name]
        is_hit = pd.Series(True, rows.index)
        if name in DATED_BY:
            is_hit &= rows[DATED_BY[name]].between(str(day(since)), str(day(until)), "left")
        if city:
            is_hit &= rows["city"] == city
        self.tables[name] = pd.concat(
            [rows[~is_hit], fault.change(rows[is_hit])], ignore_index=True
        )

    def night(self, number=TONIGHT):
        """Export what is known by then, run the night, and give the lines of its failure."""
        as_of, run = day(number), PlainRun(self.settings)
        for name in self.names:
            rows = self.tables[name]
            rows = rows[rows[DATED_BY[name]] < str(as_of)] if name in DATED_BY else rows
            rows.to_parquet(self.folder / f"{name}.parquet")
        if run.succeeded(submit_sources(run)):
            submit_features(run)
            night, weeks = Night(run, as_of, is_nightly=True), [week_of(as_of)]
            if run.succeeded([run.submit(write_markets)]):
                cities = {*cities_to_rank(self.settings, as_of)} - self.release.withdrawn
                night.rank(dict.fromkeys(cities, weeks), weeks)
        self.notes = "\n".join(note for outcome in run.outcomes for note in outcome.notes)
        return [note for outcome in run.outcomes if not outcome.is_good for note in outcome.notes]

    @property
    def release(self):
        return open_release(self.lake)

    def served(self, city):
        release = self.release
        return release.ranking(release.version(city)).set_index("hotel_id")

    def price_weight(self, city):
        release = self.release
        return release.model(release.version(city)).tastes.price_coefficient


def clean_night(factory, *names):
    shop = Shop(factory.mktemp("clean"), names)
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


CENTS, NEW_IDS = ways.times("price", 100), ways.new_ids()[0]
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
        pytest.param("bookings", ways.repeated(2), 0, "duplicate .* to 1 ", marks=slow),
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


@slow
@pytest.mark.parametrize("is_first_run", [True, False])
def test_a_log_without_outcomes_sends_no_city_back_to_bookings(tmp_path, is_first_run):
    shop = Shop(tmp_path, ["searches", "bookings"])
    assert is_first_run or shop.night(BREAK) == []
    shop.tables["searches"] = shop.tables["searches"].assign(clicked=None, booked=None)
    assert "clicked" in shop.night()[0]
    assert {*shop.lake.read(RANKINGS)["evidence"]} <= {"searches"}


@slow
def test_a_first_run_finds_bookings_in_cents_by_the_rates(tmp_path):
    shop = Shop(tmp_path, ["bookings", "rates"])
    shop.spoil("bookings", CENTS, SECOND, since=-1)
    first = shop.night()[0]
    assert f"In bookings, the median price in {SECOND} is " in first
    assert first.count("for its rates") == 1
    assert {*shop.lake.read(RANKINGS)["city"]} == {BIG, THIRD}


@slow
def test_a_first_run_sets_aside_a_past_break_and_fails_once(of_searches, tmp_path):
    shop = Shop(tmp_path, ["searches"])
    shop.spoil("searches", CENTS, since=8, until=10)
    assert f"from {day(8)} to {day(9)}" in shop.night(BREAK)[0]
    assert_served_as_before(shop, of_searches)
    assert shop.night(BREAK + 1) == []
    assert len(shop.lake.read(SET_ASIDE)) == 3


@slow
def test_a_city_whose_prices_were_always_shifted_spoils_no_other(of_searches, tmp_path):
    shop = Shop(tmp_path, ["searches"])
    shop.spoil("searches", ways.shifted("price"), BIG, since=0)
    assert f"the weight of price in a click in {BIG}" in shop.night(BREAK)[0]
    assert shop.price_weight(SECOND) == pytest.approx(of_searches.price_weight(SECOND), rel=0.4)


def test_a_new_currency_fails_until_it_is_accepted_and_is_then_the_normal(of_searches, tmp_path):
    shop = of_searches.copy(tmp_path)
    shop.spoil("searches", ways.times("price", 7.5), BIG)
    shop.spoil("searches", ways.times("usual_price", 7.5), BIG)
    assert FROM_THEN in shop.night(26)[0]
    status = stayrank("status", cwd=tmp_path)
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


def test_a_model_that_predicts_worse_than_the_live_one_fails_its_trial(of_searches):
    live = load_choices(of_searches.lake, of_searches.release.version(BIG).model_id)
    rows = of_searches.lake.read(SEARCHES)[-6_000:]
    rows = rows[rows.groupby("search_id")["clicked"].transform("any")]
    noise = np.random.default_rng(0).normal(size=len(live.hotels))

    def passes(spread):
        hotels = live.hotels.assign(appeal=live.hotels["appeal"] + spread * noise)
        return compare_models(live, replace(live, hotels=hotels), rows, day(BREAK))

    assert passes(0.05).passed
    assert not passes(2).passed
