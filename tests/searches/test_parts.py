"""A large log is fitted in parts, and a night starts from the week's fit."""

from datetime import timedelta

import pandas as pd
import pytest
from search_logs import CITY, SITE, changed_log, cities, fit, ranks

from stayrank.config import Settings
from stayrank.lake import Lake
from stayrank.markets.history import join_history
from stayrank.model import ranking_table
from stayrank.releases import tallies
from stayrank.schemas.searches import SEARCHES, SHOWN_HOTELS
from stayrank.schemas.tallies import TALLIED_HOTELS
from stayrank.searches import fit as fitting
from stayrank.searches.joining import shown_hotels
from stayrank.spreading import on_cluster
from stayrank.tasks.markets import write_markets
from stayrank.tasks.search_fit import fit_choice_model
from stayrank.tasks.searches import list_shown_hotels

DAYS = 24  # from a Monday, so that the first two weeks are settled from the fourth Monday on
FRIDAY = SITE.start + timedelta(days=DAYS + 1)


@pytest.fixture(scope="module")
def changing():
    loop, log = changed_log(DAYS + 1, travellers=150, change_day=17, shuffled_share=0.3)
    return loop, log.assign(searched_at=log["searched_at"].dt.tz_localize("UTC"))


@pytest.fixture
def large(monkeypatch):
    """Makes a log of two weeks count as large, and gives the days that each read takes."""
    monkeypatch.setattr(fitting, "PART_ROWS", 40_000)
    monkeypatch.setattr(fitting, "MIN_SETTLED_ROWS", 0)
    monkeypatch.setattr(fitting, "MIN_SETTLED_SHARE", 0.5)
    reads, read = [], tallies.read_days

    def read_days(lake, days):
        reads.extend(day.key[0] for day in days)
        return read(lake, days)

    monkeypatch.setattr(tallies, "read_days", read_days)
    return reads


def night(lake, as_of, **settings):
    def table(wanted):
        return shown_hotels(lake.read(SEARCHES)) if wanted is SHOWN_HOTELS else lake.read(wanted)

    known = join_history(table).known_before(as_of, 52)
    return tallies.fit_lake(lake, Settings(**settings), as_of, lambda: known)


def test_what_may_have_changed_unseen_makes_no_leader_of_a_hotel_that_nobody_books():
    choices = fit(changed_log(25, travellers=150, change_day=17, shuffled_share=0.3, seed=3)[1])
    unbooked = choices.hotels.query("bookings == 0 and clicks >= 10")["hotel_id"]
    assert ranks(choices)[unbooked].min() > 10


def test_a_fit_in_parts_agrees_with_a_full_one(changing, request):
    loop, log = changing
    full = fit(log)
    request.getfixturevalue("large")
    parts = fit(log)
    assert "Tastes are those of" in " ".join(parts.model.notes)
    assert "Tastes are those of" not in " ".join(full.model.notes)
    assert ranks(parts).corr(ranks(full)) >= 0.95
    error = parts.model.covariance[0][0] ** 0.5
    assert parts.model.price_coefficient == pytest.approx(
        full.model.price_coefficient, abs=2 * error
    )

    counts = ["hotel_id", "shown", "clicks", "bookings", "price_days", "last_shown"]
    pd.testing.assert_frame_equal(parts.hotels[counts], full.hotels[counts])
    assert parts.hotels["recent_price"].to_numpy() == pytest.approx(
        full.hotels["recent_price"], 0.05
    )
    assert parts.searches_by_city.equals(full.searches_by_city)

    # These changed or opened after the days from which tastes were learned.
    change = loop.hotels.set_index("hotel_id")["change"]
    assert ranks(parts)[change.index[change == "collapses"]].min() > 5
    ours, theirs = (
        ranking_table(cities(c).model(CITY)).set_index("hotel_id") for c in (parts, full)
    )
    error = full.hotels.set_index("hotel_id")["quality_error"]
    gap = (ours["advantage"] - theirs["advantage"]).abs() / error
    assert gap[change.index[change == "opens"]].max() < 2
    assert gap.mean() < 0.5


def test_a_night_reads_only_the_days_since_the_weeks_fit_and_gives_a_first_runs_result(
    changing, large, tmp_path
):
    lake = Lake(tmp_path)
    lake.write(SEARCHES, changing[1])
    night(lake, FRIDAY - timedelta(days=1))
    assert len(large) == DAYS
    large.clear()
    warm = night(lake, FRIDAY)
    assert min(large) == str(SITE.start + timedelta(weeks=2))

    lake.delete(TALLIED_HOTELS)
    cold = night(lake, FRIDAY)
    assert cold.model == warm.model
    pd.testing.assert_frame_equal(cold.hotels, warm.hotels)


def test_a_corrected_day_or_other_settings_bring_a_full_fit(changing, large, tmp_path):
    lake, log = Lake(tmp_path), changing[1]
    lake.write(SEARCHES, log)
    before = night(lake, FRIDAY)
    is_early = log["searched_at"].dt.date < SITE.start + timedelta(days=2)
    lake.write(SEARCHES, log.assign(booked=log["booked"] & ~is_early))
    lost = (log["booked"] & is_early).sum()
    assert night(lake, FRIDAY).hotels["bookings"].sum() == before.hotels["bookings"].sum() - lost
    assert night(lake, FRIDAY, demand={"elasticity": -1.5}).model.price_coefficient == -1.5


@pytest.mark.slow
def test_workers_give_the_same_model_as_one_process(changing, monkeypatch, tmp_path):
    from distributed import LocalCluster

    monkeypatch.setattr(fitting, "PART_ROWS", 30_000)

    def model_id(name):
        settings = Settings(lake=str(tmp_path / name))
        Lake(settings.lake).write(SEARCHES, changing[1])
        list_shown_hotels.fn(settings)
        write_markets.fn(settings)
        return fit_choice_model.fn(settings, FRIDAY).key  # it follows from every estimate

    alone = model_id("alone")
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=2, **options) as cluster, on_cluster(cluster.scheduler_address):
        assert model_id("spread") == alone
        assert cluster.scheduler.n_tasks > 1
