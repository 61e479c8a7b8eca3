"""Columns that keep their level and lose their meaning, in the log of a closed loop."""

from datetime import timedelta

import broken_exports
import numpy as np
import pandas as pd
import pytest

from benchmarks.checks_nights import Project
from stayrank.config import Settings
from stayrank.releases.overrides import accept
from stayrank.simulate.loop import ATTRIBUTES, Loop, old_ranker
from stayrank.simulate.site import Site

SITE = Site(seed=3, hotels=30, travellers=700, shown=12)
BREAK = SITE.start + timedelta(days=8)


@pytest.fixture(scope="module")
def loop():
    return Loop(SITE)


@pytest.fixture(scope="module")
def log(loop):
    return loop.run(range(14), old_ranker).searches


def spoilt(log, **columns):
    is_hit = log["searched_at"] >= str(BREAK)
    return pd.concat([log[~is_hit], log[is_hit].assign(**columns)], ignore_index=True)


def faults(log):
    found = broken_exports.faults(broken_exports.readings(searches=log), Settings().checks)
    return [(one.figure, one.first_day) for one in found]


@pytest.mark.parametrize(
    ("price", "figure"),
    [
        (lambda rows: rows["usual_price"], "restless:price"),
        (lambda rows: rows["price"] * np.where(rows["booked"], 0.85, 1), "booked:price"),
        (lambda rows: rows["price"] * np.where(rows["clicked"], 1.1, 1), "clicked:price"),
    ],
    ids=["the list price", "the price paid", "taxes once clicked"],
)
def test_another_kind_of_price_fails_from_its_first_day(log, price, figure):
    found = faults(spoilt(log, price=price))
    assert found[0] == (figure, BREAK)
    assert all(name.startswith("priced:") for name, _ in found[1:])


@pytest.mark.parametrize(
    ("columns", "figure"),
    [
        ({"visitor_id": "undefined"}, "visitors:visitor_id"),
        ({"purpose": "business"}, "mixed:purpose"),
        ({"free_cancellation": lambda r: 1 - r["free_cancellation"]}, "priced:free_cancellation"),
        ({"breakfast": lambda r: r["breakfast"].shift(fill_value=0)}, "priced:breakfast"),
    ],
    ids=["one id for all visitors", "one purpose", "an inverted flag", "a flag on the wrong rows"],
)
def test_a_column_that_loses_its_meaning_fails_from_its_first_day(log, columns, figure):
    assert (figure, BREAK) in faults(spoilt(log, **columns))


def test_bookings_lost_above_some_price_fail_from_their_first_day(log):
    is_cheap = log["price"] < log["price"].quantile(0.6)
    assert faults(spoilt(log, booked=log["booked"] & is_cheap))[0] == ("dearest:booked", BREAK)


def test_a_robot_that_never_clicks_is_no_fault_of_visitor_ids(log):
    has_click = log["clicked"].groupby(log["search_id"]).transform("any")
    assert faults(spoilt(log, visitor_id=log["visitor_id"].where(has_click, "robot"))) == []


@pytest.mark.parametrize("is_by_price", [False, True])
def test_a_new_ranker_is_no_fault(loop, log, is_by_price):
    ranker = (lambda offers, _: -offers["price"].to_numpy()) if is_by_price else loop.true_ranker
    then = loop.run(range(8, 14), lambda log: ranker).searches
    assert faults(pd.concat([log[log["searched_at"] < str(BREAK)], then])) == []


def test_a_festival_on_some_nights_is_no_fault(log):
    def price(rows):
        return rows["price"] * np.where(rows["check_in"].dt.day.isin([24, 25, 26]), 2.5, 1)

    assert faults(spoilt(log, price=price)) == []


@pytest.mark.slow
def test_small_steps_in_the_price_weight_add_up_to_a_hold(log, tmp_path):
    noise = np.exp(np.random.default_rng(0).normal(0, 0.125, len(log)))
    log = spoilt(log, price=log["price"] * noise)
    project = Project(tmp_path, {"searches": log}, f"sources.searches.attributes = {[*ATTRIBUTES]}")
    weights, night = [], BREAK
    while not (problems := project.night(night)):
        release = project.release
        weights.append(release.fitted(release.current()[0].model_id).price_coefficient)
        night += timedelta(days=1)
        assert len(weights) < 7, weights
    assert len(weights) > 1
    assert f"Price weight check: it went from {weights[0]:.3g} to" in problems[0]

    accept(project.lake)
    assert project.night(night + timedelta(days=1)) == []
