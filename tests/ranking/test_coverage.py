"""Intervals against simulated truth. The benchmarks give the figures on more seeds."""

from dataclasses import replace

import pandas as pd
import pytest

from benchmarks import ranking_quality, whatif_loop
from stayrank.simulate.site import Site


def coverage(world, kind, cities):
    scenario = replace(ranking_quality.WORLDS[world], seed=1, cities=cities)
    rows = pd.DataFrame(ranking_quality.measure(scenario, kind, hidden=False))
    return rows.groupby([0, 1])[2].mean()[["value coverage", "rank coverage"]]


@pytest.mark.slow
def test_intervals_cover_nine_in_ten_for_rich_travellers():
    assert coverage("demo", "blp", 8)[:, "business 150000"].between(0.85, 0.95).all()


@pytest.mark.slow
def test_intervals_cover_nine_in_ten_for_hotels_without_bookings():
    assert coverage("log-thin", "logit", 40)[:, "without bookings"].between(0.85, 0.95).all()


@pytest.mark.slow
def test_a_price_cut_moves_the_loops_bookings_as_whatif_said():
    found = whatif_loop.compare(whatif_loop.simulate(Site(seed=1), is_by_value=True))
    low, came, high = found[["percent_change_low", "came_percent", "percent_change_high"]].mean()
    assert low < came < high
    low, came, high = found[["bookings_change_low", "came_bookings", "bookings_change_high"]].sum()
    assert low < came < high
