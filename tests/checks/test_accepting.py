"""A real change is accepted once, however late it shows in a town or in a further source."""

import numpy as np
import pandas as pd
import pytest
from broken_exports import BIG, CENTS, SMALL, THIN, faults, readings, spoilt

from benchmarks import checks_breaks as ways
from benchmarks.checks_nights import Project
from benchmarks.checks_site import day, exports, typed
from stayrank.checks.readings import Readings
from stayrank.checks.same_changes import judge_with_same_changes
from stayrank.checks.setting_aside import spans_to_set_aside
from stayrank.config import Settings
from stayrank.lake import Lake
from stayrank.releases.findings import accept_findings
from stayrank.schemas.checks import SET_ASIDE
from stayrank.schemas.sources import BOOKINGS
from stayrank.tasks.checks import check_evidence, raise_findings

CHECKS, CHANGE = Settings().checks, 29
NEW_CURRENCY = ways.times("price", 7.5)


@pytest.fixture(scope="module")
def tables():
    return exports(1, 20, 60, 60)


def until(sources, night):
    return {
        name: Readings.first(own.current[own.current["day"] < str(day(night))])
        for name, own in sources.items()
    }


def still_failing(sources, accepted, earlier=()):
    """Judge as a night does, and add to `accepted` what follows from it."""
    found, followers = judge_with_same_changes(sources, CHECKS, accepted, earlier=earlier)
    accepted += followers
    return [one for one in found if not one.is_minor]


@pytest.mark.parametrize(
    "change",
    [NEW_CURRENCY, ways.times("review_rating", 2), ways.prefixed(), ways.prefixed("area")],
    ids=lambda change: change.name,
)
def test_a_change_of_the_whole_site_fails_one_night(tables, change):
    sources = readings(searches=spoilt(tables["searches"], change, None, CHANGE))
    accepted = faults(until(sources, CHANGE + 1), CHECKS)
    assert 0 < len({one.city for one in accepted}) < 20
    for night in (CHANGE + 2, CHANGE + 8, 60):
        assert still_failing(until(sources, night), accepted) == []


@pytest.mark.parametrize(
    ("fault", "city", "since"),
    [(CENTS, THIN, CHANGE), (NEW_CURRENCY, THIN, CHANGE + 15), (NEW_CURRENCY, SMALL, CHANGE + 3)],
    ids=["another size", "weeks later", "after sound days"],
)
def test_another_change_is_not_taken_for_the_accepted_one(tables, fault, city, since):
    rows = spoilt(tables["searches"], NEW_CURRENCY, BIG, CHANGE)
    accepted = faults(until(readings(searches=rows), CHANGE + 1), CHECKS)
    sources = readings(searches=spoilt(rows, fault, city, since))
    assert {one.city for one in still_failing(sources, accepted)} == {city}


def test_a_second_step_of_the_same_size_fails_again(tables):
    rows = spoilt(tables["searches"], NEW_CURRENCY, None, CHANGE)
    accepted = faults(until(readings(searches=rows), CHANGE + 1), CHECKS)
    sources = readings(searches=spoilt(rows, NEW_CURRENCY, None, CHANGE + 2))
    cities = {one.city for one in accepted}
    assert {one.city for one in still_failing(sources, accepted)} >= cities


def test_no_town_follows_while_the_operator_leaves_a_city_held(tables):
    sources = readings(searches=spoilt(tables["searches"], CENTS, None, CHANGE))
    first, *held = faults(until(sources, CHANGE + 1), CHECKS)
    accepted = [first]
    assert len({one.city for one in still_failing(sources, accepted, held)}) == 19
    assert accepted == [first]


def test_earlier_prices_are_restated_from_the_first_night_until_a_change_ends(tables):
    sources = readings(searches=spoilt(tables["searches"], NEW_CURRENCY, BIG, CHANGE, CHANGE + 5))
    accepted = faults(until(sources, CHANGE + 1), CHECKS)
    (span,) = spans_to_set_aside(until(sources, CHANGE + 1), [], CHECKS, accepted)
    assert (span.city, span.last_day) == (BIG, day(CHANGE - 1))
    assert span.factor == pytest.approx(7.5, rel=0.2)
    assert spans_to_set_aside(until(sources, CHANGE + 6), [], CHECKS, accepted) == []


def test_the_factor_is_the_same_hotels_move_and_outlasts_the_days_that_showed_it(tables):
    cells = readings(bookings=spoilt(tables["bookings"], NEW_CURRENCY, BIG, CHANGE))
    (change,) = faults(until(cells, CHANGE + 2), CHECKS)
    accepted = [change._replace(after=11 * change.before)]  # a day of dear hotels
    (span,) = spans_to_set_aside(cells, [], CHECKS, accepted)
    assert span.factor == pytest.approx(7.5, rel=0.15)

    later = cells["bookings"].current.query(f"day > '{day(CHANGE + 10)}'")
    sources = {"bookings": Readings.first(later)}
    assert spans_to_set_aside(sources, [], CHECKS, accepted, (), [span]) == [span]


def test_a_new_unit_in_the_rates_is_taken_for_bookings_that_cannot_show_it_yet(tables):
    rates = spoilt(tables["rates"], NEW_CURRENCY, None, CHANGE)
    every = readings(hotels=tables["hotels"], bookings=tables["bookings"], rates=rates)
    sources = until({name: every[name] for name in ("bookings", "rates")}, CHANGE + 6)
    accepted = faults(sources, CHECKS)
    still_failing(sources, accepted)
    restated = {
        span.city
        for span in spans_to_set_aside(sources, [], CHECKS, accepted)
        if span.source == "bookings"
    }
    cells = sources["bookings"].current
    silent = cells.groupby("city")["day"].max() < str(day(CHANGE))
    assert restated
    assert restated <= {*silent.index[silent]}


def test_what_comes_every_weekend_is_accepted_once_but_fails_on_a_weekday(tables):
    rows = tables["searches"]
    rows = rows[(rows["searched_at"].dt.day_of_week < 5) | (rows["purpose"] != "business")]
    sources = readings(searches=rows)
    accepted = faults(until(sources, 21), CHECKS)
    assert {one.figure for one in accepted} == {"mixed:purpose"}
    assert still_failing(sources, accepted) == []

    broken = spoilt(rows, ways.constant("purpose", "leisure"), None, 57)
    assert still_failing(readings(searches=broken), accepted)[0].first_day == day(57)


@pytest.mark.slow
@pytest.mark.parametrize("names", [["searches"], ["bookings", "rates"]], ids=" and ".join)
def test_a_new_currency_fails_one_whole_night_and_is_served_at_once(tables, names, tmp_path):
    changed = {name: spoilt(tables[name], NEW_CURRENCY, None, CHANGE) for name in names}
    if "searches" in names:
        changed["searches"] = changed["searches"].drop(columns="usual_price")
    project = Project(tmp_path, changed, 'demand.model = "logit"\n')

    def served():
        return project.release.ranking(project.release.version(BIG)).set_index("hotel_id")["price"]

    assert project.night(day(CHANGE)) == []
    before, notes = served(), []
    assert project.night(day(CHANGE + 1))
    accept_findings(project.lake)
    for night in (1, 2, 4, 8, 14):
        assert project.night(day(CHANGE + night)) == []
        assert np.nanmedian(served() / before) == pytest.approx(7.5, rel=0.25)
        notes.append(project.notes)
    assert pd.Series(notes).str.contains("the median price is taken as real in").any()


@pytest.mark.slow
def test_new_ids_fail_one_whole_night_though_towns_lose_all_their_searches(tables, tmp_path):
    rows = spoilt(tables["searches"], ways.prefixed(), None, CHANGE)
    project = Project(tmp_path, {"searches": rows})
    assert project.night(day(CHANGE)) == []
    assert "Accepting leaves out the days before" in project.night(day(CHANGE + 1))[0]
    accept_findings(project.lake)
    for night in (1, 2, 4, 14):
        assert project.night(day(CHANGE + night)) == []


@pytest.mark.parametrize("change", [NEW_CURRENCY, ways.prefixed()], ids=lambda change: change.name)
def test_earlier_rows_that_get_an_accepted_change_too_are_read_as_they_are(change, tmp_path):
    rows, settings = exports(3, 3, 40, 200)["bookings"], Settings(lake=str(tmp_path))
    lake = Lake(tmp_path)

    def fails(export):
        lake.write(BOOKINGS, typed("bookings", export), unless_same=True)
        check_evidence.fn(settings)
        return bool(raise_findings.fn(settings, day(40), True).notes)

    for since, cities_with_spans in ((CHANGE, 3), (0, 0)):
        export = spoilt(rows, change, None, since)
        assert fails(export)
        accept_findings(lake)
        assert not fails(export)
        spans = lake.read(SET_ASIDE)
        assert spans["city"][spans["first_day"] < str(day(0))].nunique() == cities_with_spans
