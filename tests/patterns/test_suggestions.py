import numpy as np
import pandas as pd
import pytest
from support import real

from stayrank.config import Settings
from stayrank.config.patterns import LogSource, PatternSettings
from stayrank.lake import Lake
from stayrank.patterns import suggest_places, suggest_services
from stayrank.patterns.held_out import METHODS, hit_rate_table, user_folds
from stayrank.patterns.log import read_log
from stayrank.patterns.moves import Stops, learn_moves, next_place_hit_rates
from stayrank.patterns.offers import service_hit_rates
from stayrank.schemas.patterns import PATTERN_HIT_RATES, PATTERN_MOVES, PATTERN_PLACE_PAIRS
from stayrank.tasks.patterns import mine_patterns

ROUTES = (["Port", "Square", "Castle"], ["Station", "Square", "Market"])


def write(path, rows):
    pd.DataFrame(rows, columns=["user", "place", "time", "service"]).to_csv(path, index=False)
    return str(path)


@pytest.fixture(scope="module")
def lake(tmp_path_factory):
    """Two routes cross at the square. Each user keeps to one service, and one goes home."""
    folder, rng = tmp_path_factory.mktemp("routes"), np.random.default_rng(0)
    rows = [("u0", "Home", 1_700_010_800, "map")]
    for user in range(120):
        service = rng.choice(["map", "taxi", "guide"], p=[0.5, 0.3, 0.2])
        for step, place in enumerate(ROUTES[user % 3 == 0]):
            rows.append((f"u{user}", place, 1_700_000_000 + 3600 * step, service))
    source = {"context_log": {"path": write(folder / "log.csv", rows)}}
    mine_patterns.fn(Settings(lake=str(folder / "lake"), sources=source))
    return Lake(str(folder / "lake"))


def test_the_previous_place_changes_the_next_and_without_it_the_popular_one_leads(lake):
    assert suggest_places(lake, "square", "station")["next_place"][0] == "Market"
    usual = suggest_places(lake, "Square")
    assert list(usual.loc[0, ["next_place", "rows"]]) == ["Castle", 80]
    assert usual["chance"].sum() == pytest.approx(1)
    assert suggest_places(lake, "Home")["next_place"][0] == "Square"


def test_a_visitors_history_changes_the_service(lake):
    assert suggest_services(lake, "Square")["service"][0] == "map"
    assert suggest_services(lake, "Square", used=["Guide"])["service"][0] == "guide"


def test_both_tasks_beat_what_is_popular_and_one_users_move_is_not_stored(lake):
    rates = lake.read(PATTERN_HIT_RATES).dropna()
    assert list(rates["task"]) == ["service", "next place"]
    assert (rates["gain_low"] > 0).all()
    assert "Home" not in lake.read(PATTERN_MOVES).to_csv() + lake.read(PATTERN_PLACE_PAIRS).to_csv()


def test_hit_rates_credit_an_hours_rule_and_not_a_held_out_users_own_service(tmp_path):
    visits = [(9, "map"), (10, "map"), (19, "dinner"), (11, "own to {}")]
    rows = [
        (user, "Port", 1_700_006_400 + 3600 * hour, service.format(user))
        for user in range(100)
        for hour, service in visits
    ]
    log = read_log(LogSource(path=write(tmp_path / "log.csv", rows))).rows.drop(columns="time")
    rates = service_hit_rates(log, np.ones(len(log), bool), PatternSettings())
    assert list(rates["hit_at_1"]) == [0.75, 0.5, 0.5]


def wanderers(path, repeats):
    rng, places = np.random.default_rng(0), list("ABCDEF")
    rows = [
        (user, place, 1_700_000_000 + 600 * step, "map")
        for user in range(150)
        for step, place in enumerate(rng.choice(places, 5, replace=repeats))
    ]
    return Stops.of(read_log(LogSource(path=write(path / "log.csv", rows))).rows)


def test_places_seen_on_the_outing_are_not_suggested_where_nobody_returns(tmp_path):
    stops = wanderers(tmp_path, repeats=False)
    model, last = learn_moves(stops, stops.moves, 5), stops.moves[3::4]
    best = model.places[model.chances(stops.visitors(last)).argmax(axis=1)]
    assert not any(place in stops.place[n - 3 : n + 1] for place, n in zip(best, last, strict=True))


def test_no_gain_is_claimed_on_random_walks(tmp_path):
    verdict = next_place_hit_rates(wanderers(tmp_path, repeats=True), 5)["verdict"][0]
    assert "do not clearly beat" in verdict


def test_no_user_is_on_both_sides_and_the_interval_counts_users_not_events():
    users = np.repeat(np.arange(20), 50)
    folds = list(user_folds(users, 5, 10_000))
    assert sorted(np.concatenate([held for _, held in folds])) == list(range(1000))
    assert all({*users[known]}.isdisjoint(users[held]) for known, held in folds)
    positions = dict(zip(METHODS, (users % 2, (users > 7) * 1, 5), strict=True))
    row = hit_rate_table("service", [pd.DataFrame({"user": users} | positions)]).iloc[0]
    by_user = (np.arange(20) % 2 == 0) - (np.arange(20) <= 7).astype(float)
    half = 2.093 * by_user.std(ddof=1) / 20**0.5
    assert (row["gain"], row["gain_high"]) == pytest.approx((0.1, 0.1 + half), abs=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize("city", ["toronto", "edinburgh"])
def test_next_places_beat_the_most_popular_on_real_logs(city):
    columns = {"time": "startTime", "stay_seconds": "poiDuration"}
    log = read_log(LogSource(path=str(real(f"context/{city}-visits.csv")), columns=columns)).rows
    assert next_place_hit_rates(Stops.of(log), 5)["gain_low"][0] > 0
