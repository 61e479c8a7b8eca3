from datetime import date, timedelta
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import stayrank
from benchmarks.checks_breaks import shuffled
from stayrank.config.operations import CheckSettings
from stayrank.model import Tastes
from stayrank.releases.checks import Evidence, compare_rankings, compare_tastes
from stayrank.releases.trial import compare_scores
from stayrank.simulate.world import Scenario, simulate


def tastes(slope=-2.5, error=0.05, attention=-0.5, basis="estimated", kind="choice"):
    curve = {"knots": [1], "weights": [attention], "covariance": [[0.02**2]]}
    return Tastes(
        kind=kind,
        terms=[],
        weights=[],
        price_coefficient=slope,
        covariance=[[error**2]],
        price={"is_identified": basis != "assumed", "verdict": "", "basis": basis},
        n_markets=1,
        n_hotels=1,
        attention={"basis": "random order", "verdict": "", **curve},
    )


@pytest.mark.parametrize(
    ("change", "failed"),
    [
        ({}, []),
        ({"slope": -2.0, "attention": -0.6}, []),
        ({"slope": -0.5}, ["price weight"]),
        ({"slope": -5.0}, ["price weight"]),
        ({"slope": -0.5, "error": 1.0}, []),
        ({"slope": -0.5, "basis": "set"}, []),
        ({"slope": -0.02, "kind": "logit"}, []),
        ({"basis": "assumed", "error": 0.0}, ["price weight"]),
        ({"basis": "assumed", "error": 0.0, "kind": "logit"}, ["price weight"]),
        ({"attention": -0.1}, ["attention"]),
    ],
)
def test_only_a_jump_beyond_chance_holds_a_model(change, failed):
    checks = compare_tastes(tastes(), tastes(**change))
    assert [check.check for check in checks if not check.passed] == failed


def test_a_model_that_predicts_worse_than_the_live_one_fails_its_trial():
    rng = np.random.default_rng(0)
    utility, noise = pd.Series(rng.normal(size=5_000)), rng.normal(size=5_000)
    rows = pd.DataFrame({"search_id": np.arange(5_000) // 10})
    liked = utility + rng.gumbel(size=5_000)
    rows["clicked"] = liked == liked.groupby(rows["search_id"]).transform("max")
    assert compare_scores(rows, utility, utility + 0.1 * noise).passed
    assert not compare_scores(rows, utility, utility + 2 * noise).passed


@pytest.mark.parametrize("column", [None, "price"])
def test_one_citys_bookings_cannot_spoil_the_shared_price_weight(column):
    world = simulate(Scenario(cities=3, weeks=20, price_form="log", price_coefficient=-2.5))
    bookings, costs = world.bookings, world.truth.rename(columns={"monday": "date"})
    if column:
        is_hit = bookings["city"] == "Bellhaven"
        bookings = pd.concat([bookings[~is_hit], shuffled(column).change(bookings[is_hit])])
    costs, settings = costs[["hotel_id", "date", "cost"]], {"demand": {"model": "logit"}}
    model = stayrank.fit(bookings, costs=costs, settings=settings).model
    assert [*model.dissent] == (["Bellhaven"] if column else [])
    assert model.price_coefficient == pytest.approx(-2.5, rel=0.2)


@pytest.mark.parametrize(("error", "passes"), [(0.05, False), (0.15, True)])
def test_attention_may_move_only_within_its_errors_when_its_basis_changes(error, passes):
    def with_curve(basis, slope, error):
        curve = {"basis": basis, "weights": [slope], "covariance": [[error**2]]}
        return tastes().model_copy(
            update={"attention": tastes().attention.model_copy(update=curve)}
        )

    shuffled, moved = with_curve("random order", -0.2, 0.1), with_curve("own moves", -0.8, error)
    assert compare_tastes(shuffled, moved)[-1].passed == passes
    assert compare_tastes(moved, shuffled)[-1].passed == passes


@pytest.mark.parametrize(
    ("events", "days", "passes"), [(30, 1, True), (30, 0, False), (3_000, 1, False)]
)
def test_a_town_may_lose_its_best_week_to_the_calendar(events, days, passes):
    last = SimpleNamespace(as_of=date(2025, 3, 9), event="booking", events=events)
    new = SimpleNamespace(as_of=last.as_of + timedelta(days), is_thin=True)
    (check,) = compare_rankings(
        last, {}, new, [], Evidence(events // 2, "booking"), CheckSettings()
    )
    assert check.passed == passes
