import numpy as np
import pandas as pd
import pytest

from stayrank.simulate import searches as simulator
from stayrank.simulate.searches import Traffic, search_batches, simulate_searches
from stayrank.simulate.world import Scenario, simulate


@pytest.mark.parametrize("kind", [{}, {"scanning_share": 1}, {"budget_share": 1}])
def test_outcomes_average_to_their_true_expectations(kind):
    log = simulate_searches(Traffic(searches=12_000, shown=12, **kind))
    rows = log.searches
    revenue = rows["booked"] * rows["price"] * rows["nights"] * rows["rooms"]
    seen = pd.DataFrame({"clicks": rows["clicked"], "bookings": rows["booked"], "revenue": revenue})
    seen = seen.groupby(rows["search_id"]).sum()
    expected = pd.Series(log.expected(-rows["position"]))
    assert ((seen.mean() - expected).abs() < 3.5 * seen.sem()).all()
    assert seen["bookings"].max() == 1
    assert 0.4 < (seen["clicks"] == 0).mean() < 0.8
    best = log.expected(rows["hotel_id"].map(log.truth()["utility"]))
    assert best["bookings"] > 1.05 * expected["bookings"]


def test_the_old_ranker_sells_position_and_random_traffic_does_not():
    log = simulate_searches(Traffic(searches=4_000, random_share=0.5))
    rows = log.searches.join(log.hotels.set_index("hotel_id")["commission"], on="hotel_id")
    ranked, shuffled = (part for _, part in rows.groupby("random_order"))
    assert ranked["position"].corr(ranked["commission"]) < -0.8
    assert abs(shuffled["position"].corr(shuffled["commission"])) < 0.02
    clicks = shuffled.groupby("position")["clicked"].mean()
    assert np.polyfit(np.log(clicks.index), np.log(clicks), 1)[0] == pytest.approx(-0.6, abs=0.15)


def test_batches_make_one_log_of_a_worlds_open_hotels(monkeypatch):
    monkeypatch.setattr(simulator, "BATCH_ROWS", 5_000)
    world = simulate(Scenario(cities=2, hotels=20))
    rows = pd.concat(log.searches for log in search_batches(Traffic(searches=500), world))
    assert rows["search_id"].nunique() == 500
    assert rows["searched_at"].is_monotonic_increasing
    assert not rows.duplicated(["search_id", "hotel_id"]).any()
    opened = rows["hotel_id"].map(world.hotels.set_index("hotel_id")["opened_on"])
    assert opened.notna().any()
    assert not (opened > rows["searched_at"]).any()
