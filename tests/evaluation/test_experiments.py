"""A/B tests: many simulated ones on arrays, and what the table says of a few."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from stayrank.config.ranking import Variant
from stayrank.evaluation.exhibits import arms_exhibit
from stayrank.evaluation.searches.experiments import read_experiment
from stayrank.evaluation.searches.sequential import Reading
from stayrank.evaluation.searches.splits import split_faults
from stayrank.evaluation.searches.visitors import ArmSearches, Comparison

DAYS = 21
DAY = np.arange(DAYS)
PLANS = {
    "even": np.full(DAYS, 0.5),
    "a tenth": np.full(DAYS, 0.1),
    "steps": np.select([DAY < 7, DAY < 12], [0.05, 0.2], 0.5),
    "slope": np.linspace(0.05, 0.5, DAYS),
    "paused": np.where((DAY >= 7) & (DAY < 14), 0, 0.5),
}


def simulate(seed, shares, gain=0.0, daily=250):
    """Simulate a test while demand doubles. Keen visitors come back more, some days later.

    Arms go by a lot for each visitor, so a ramp or a pause moves some from one to the other.
    """
    rng = np.random.default_rng(seed)
    first = np.repeat(DAY, rng.poisson(daily, DAYS))
    keenness, lot = rng.gamma(2, 0.5, len(first)), rng.random(len(first))
    visitor = np.repeat(np.arange(len(first)), 1 + rng.poisson(keenness))
    is_later = np.diff(visitor, prepend=-1) == 0
    day = first[visitor] + is_later * (rng.geometric(0.4, len(visitor)) - 1)
    order = np.lexsort((is_later, day))[: (day < DAYS).sum()]
    visitor, day = visitor[order], day[order]
    arm = (lot[visitor] < shares[day]).astype(int)
    rate = 0.04 * keenness[visitor] * (1 + day / DAYS) * (1 + gain * arm)
    booked = rng.random(len(day)) < rate
    revenue = booked * rng.lognormal(5.5, 0.7, len(day))
    earned = np.column_stack([booked, revenue, revenue * rng.uniform(0.1, 0.25, len(day))])
    device = rng.integers(2, size=len(first))[visitor]
    return ArmSearches(visitor, day, arm, earned, {"device": device})


def only(test, kept):
    arrays = (values[kept] for values in (test.visitor, test.day, test.arm, test.earned))
    return ArmSearches(*arrays, {"device": test.traits["device"][kept]})


def readings(visitors):
    return [Reading(*both) for both in Comparison(visitors, 1).changes().T]


def many_tests(**options):
    plans = [*PLANS.values()]
    return (simulate(seed, plans[seed % len(plans)], **options) for seed in range(200))


def as_log(test, **columns):
    rows = {
        "search_id": np.arange(len(test.day)),
        "searched_at": pd.Timestamp("2025-01-06") + pd.to_timedelta(test.day, "D"),
        "city": "Dunmere",
        "visitor_id": test.visitor,
        "variant": np.where(test.arm, "value", "control"),
        "device": test.traits["device"],
        "booked": test.earned[:, 0] > 0,
        "price": test.earned[:, 1].clip(1),
        "commission": 0.2,
    }
    return pd.DataFrame(rows | columns)


def read(log, variants=None):
    return read_experiment([log], variants or {}).set_index("variant")


def test_identical_arms_seldom_differ_or_warn_however_often_they_are_read():
    differed, warned = [], []
    for test in many_tests():
        ends = np.searchsorted(test.day, DAY, "right")
        mornings = [only(test, slice(end)).visitors(1) for end in ends]
        intervals = np.array([one.interval for seen in mornings for one in readings(seen)])
        differed.append(((intervals[:, 0] > 0) | (intervals[:, 1] < 0)).any())
        warned.append(any(split_faults(seen, 1) for seen in mornings))
    print(f"Differed: {np.mean(differed):.1%}. Warned: {np.mean(warned):.1%}.")
    assert np.mean(differed) <= 0.1
    assert np.mean(warned) <= 0.01


@pytest.mark.parametrize("gain", [0.1, 0.4])
def test_intervals_hold_a_true_gain_nine_times_in_ten(gain):
    found = np.array([[r.interval for r in readings(t.visitors(1))] for t in many_tests(gain=gain)])
    covered = ((found[..., 0] <= np.log1p(gain)) & (np.log1p(gain) <= found[..., 1])).mean(axis=0)
    print(f"Covered: {covered}.")
    assert ((covered >= 0.85) & (covered <= 0.95)).all()


def test_the_days_needed_bring_a_verdict_about_four_times_in_five():
    reached = []
    for seed in range(100):
        test = simulate(seed, PLANS["even"], gain=0.4, daily=400)
        early = Comparison(only(test, test.day < 3).visitors(1), 1)
        reading = Reading(np.log(1.4), early.changes()[1, 0])
        days = reading.days_needed(early.pace)
        reached.append(readings(only(test, test.day < 3 + days).visitors(1))[0].verdict == "better")
    assert np.mean(reached) >= 0.75


def test_a_gain_is_a_visitors_although_those_who_book_search_less():
    """Each searches until they book, up to three times."""
    rng, count = np.random.default_rng(0), 40_000
    arm, day = rng.integers(2, size=count), np.sort(rng.integers(DAYS, size=count))
    tries = rng.geometric(np.where(arm, 0.15, 0.1))
    visitor = np.repeat(np.arange(count), tries.clip(max=3))
    booked = (np.diff(visitor, append=count) > 0) & (tries <= 3)[visitor]
    earned = np.column_stack([booked, 100.0 * booked])
    test = ArmSearches(visitor, day[visitor], arm[visitor], earned, {"device": 0 * visitor})
    arms = read(as_log(test))
    value = arms.loc["value"]
    assert (
        value["bookings_gain_low"]
        < (1 - 0.85**3) / (1 - 0.9**3) - 1
        < value["bookings_gain_high"]
        < 0.5
    )
    assert value["bookings"] / arms.loc["control", "bookings"] - 1 == pytest.approx(
        value["bookings_gain"]
    )
    assert value["commission"] == pytest.approx(20 * value["bookings"])
    assert value[["bookings_verdict", "bookings_days_needed"]].tolist() == ["better", 0]
    assert arms["visitors"].sum() == count
    assert arms["warning"].isna().all()


@pytest.mark.parametrize(
    ("plan", "variants", "said"),
    [
        ("even", {}, "state it under [variants]"),
        ("steps", {}, "uneven"),
        ("a tenth", {"Value": Variant(share=0.1), "control": Variant(share=0.9)}, "is 10.0%"),
    ],
)
def test_an_arm_that_loses_visitors_gets_a_warning_and_no_verdict(plan, variants, said):
    test = simulate(1, PLANS[plan], daily=800)
    assert read(as_log(test), variants)["warning"].isna().all()
    lossy = as_log(only(test, (test.arm == 0) | (test.visitor % 5 > 0)))
    shown = arms_exhibit(read_experiment([lossy], variants))
    assert said in shown.warnings[0]
    assert {*shown.table["verdict"]} == {"", "see the warning"}


def test_a_loss_of_one_device_shows_under_any_ramp():
    test = simulate(2, PLANS["slope"])
    is_lost = (test.arm == 1) & (test.traits["device"] == 1) & (test.visitor % 2 == 0)
    assert "in device" in split_faults(only(test, ~is_lost).visitors(1), 1)[-1]


def test_an_arm_that_books_nothing_is_shown_to_be_worse():
    test = simulate(3, PLANS["even"])
    broken = replace(test, earned=test.earned * (test.arm == 0)[:, None])
    assert read(as_log(broken)).loc["value", "bookings_verdict"] == "worse"


def test_the_read_out_says_what_it_lacks():
    test = simulate(4, PLANS["even"])
    arms = read(as_log(test, visitor_id=None, currency=np.where(test.visitor % 2, "JPY", "EUR")))
    assert "no `visitor_id`" in arms.loc["control", "note"]
    assert "currencies differ" in arms.loc["control", "note"]
    assert arms["revenue"].isna().all()
    assert "no click" in read(as_log(test, clicked=True)).loc["value", "warning"]

    in_turn = read_experiment([as_log(only(test, (test.day < 10) == (test.arm == 0)))], {})
    assert "no day beside control" in arms_exhibit(in_turn).warnings[0]
    first = arms_exhibit(read_experiment([as_log(only(test, slice(40)))], {}))
    assert "too few to tell" in {*first.table["verdict"]}
    assert read(as_log(test, variant="value")).empty


def test_the_arm_that_keeps_the_sites_order_is_the_control_whatever_its_size():
    log = as_log(simulate(5, PLANS["a tenth"])).replace({"value": "ours", "control": "new"})
    variants = {"ours": Variant(share=0.1, order="as_sent"), "new": Variant(share=0.9)}
    assert read(log, variants)["is_control"].to_dict() == {"ours": True, "new": False}
