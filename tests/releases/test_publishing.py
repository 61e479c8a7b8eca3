import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from pathlib import Path

import pandas as pd
import pytest
from projects import Project
from support import command

from stayrank.config.operations import CheckSettings
from stayrank.errors import LakeError, StayrankError
from stayrank.releases import drafts, overrides, retention
from stayrank.releases.checks import Evidence, compare_rankings
from stayrank.releases.live import open_release
from stayrank.releases.migration import migrate
from stayrank.releases.retention import prune
from stayrank.report.stored import store_report
from stayrank.tasks.staleness import market_status
from stayrank.weeks import monday_of, week_of

DAY = timedelta(days=1)
BOTH = ("Bellhaven", "Port Alder")


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


def versions(lake):
    return [*open_release(lake).record.newest_first("Port Alder")]


def live_as_of(project, week=None):
    return project.live(week)["as_of"].iloc[0].date()


def test_each_comparison_with_the_last_ranking_catches_its_own_fault(project):
    project.rank(project.as_of)
    (last,), good = versions(project.lake), project.live().set_index("hotel_id")["bookings"]
    hotels = good.index.tolist()

    def failed(now=hotels, count=last.events, last=last, before=good, new=last, **more):
        evidence = Evidence(count, **more)
        checks = compare_rankings(last, before.to_dict(), new, now, evidence, CheckSettings())
        return [check.check for check in checks if not check.passed]

    assert failed() == failed(count=last.events * 3 // 4) == []
    assert failed(count=last.events // 2) == ["input size"]
    assert failed(count=12, last=last._replace(events=20)) == []
    sunday, fewer = last._replace(as_of=last.as_of - timedelta(days=1)), last.events * 6 // 10
    assert failed(count=fewer, last=sunday, weeks=4) == []  # the oldest of five weeks has left
    assert failed(count=fewer, last=sunday, weeks=52) == ["input size"]
    assert failed(count=fewer, weeks=4) == ["input size"]
    assert failed(hotels[:10]) == ["hotel coverage"]
    assert failed(hotels[:10], before=good.where(good.index.isin(hotels[:10]), 0)) == []
    assert failed(hotels[::-1]) == ["churn"]
    assert failed([*(f"new {n}" for n in range(30)), *hotels]) == []
    assert failed(last=last._replace(event="search"), is_fallback=True) == ["kind of evidence"]
    assert failed(last=last._replace(event="search")) == failed(event="search") == []


def test_a_held_ranking_waits_for_an_operator(project):
    project.rank(project.as_of)
    before, tomorrow = project.live(), project.as_of + DAY
    bookings = project.world.bookings
    project.save_bookings(bookings[bookings["booked_on"] > bookings["booked_on"].median()])
    assert project.rank(tomorrow).status == "held"
    assert project.rank(tomorrow, project.weeks_back(-1)).status == "held"
    assert project.rank(tomorrow).status == "held"
    pd.testing.assert_frame_equal(project.live(), before)
    for table, within in {"ranking_history": "rank", "checks": "check"}.items():
        stored = pd.read_parquet(project.folder / "data_lake" / table)
        assert not stored.duplicated(["city", "week", "version", within]).any()
    rows = json.loads(command("status", "--format", "json", cwd=project.folder).stdout)
    assert [row["state"] for row in rows] == ["held", "held"]
    assert "Input size check" in open_release(project.lake).hold_notice("Port Alder")

    command("accept", "port alder", cwd=project.folder)
    assert open_release(project.lake).hold_notice("Port Alder") is None
    assert (project.folder / "data_lake/report.html").exists()
    assert live_as_of(project) == tomorrow
    assert project.rank(tomorrow).status == "unchanged"


def test_a_rollback_holds_until_there_is_a_new_ranking(project):
    days = [project.as_of + n * DAY for n in range(3)]
    project.rank(days[0])
    first = project.live()
    project.rank(days[1])
    command("rollback", "Port Alder", cwd=project.folder)
    assert project.rank(days[1]).status == "unchanged"
    pd.testing.assert_frame_equal(project.live(), first)
    project.rank(days[2])
    assert live_as_of(project) == days[2]
    overrides.roll_back(project.lake, "Port Alder", to=str(days[1]))
    assert live_as_of(project) == days[1]


def test_a_withdrawal_holds_until_it_is_undone(project):
    project.rank(project.as_of)
    before = project.live()
    overrides.withdraw(project.lake, "Port Alder")
    project.rank(project.as_of)
    assert project.live().empty
    with pytest.raises(StayrankError, match="is withdrawn"):
        open_release(project.lake).ranked("port alder")
    command("withdraw", "port alder", "--undo", cwd=project.folder)
    pd.testing.assert_frame_equal(project.live(), before)


def test_queries_take_today_as_given_and_movers_name_their_yardstick(project):
    project.rank(project.as_of - DAY)
    project.rank(project.as_of)
    release = open_release(project.lake)
    assert release.previous(release.ranked("Port Alder")).week == project.weeks_back(1)
    for today in (project.as_of - DAY, project.as_of):
        assert release.ranked("port  ALDER", project.weeks_back(1)).as_of == project.as_of - DAY
        assert release.ranked("Port Alder", today=today).week == week_of(today)


def test_a_backfill_keeps_a_newer_live_ranking(project):
    project.rank(project.as_of + 2 * DAY)
    outcome = project.rank(project.as_of, is_live=False)
    assert "keeps its newer ranking" in outcome.notes[1]
    assert live_as_of(project) == project.as_of + 2 * DAY
    assert len(versions(project.lake)) == 2


def test_writers_on_one_market_leave_the_newest_ranking(project):
    days = [project.as_of + n * DAY for n in (3, 0, 2, 1)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(project.rank, days))
    assert live_as_of(project) == max(days)
    assert pd.read_parquet(project.folder / "data_lake/rankings")["hotel_id"].is_unique


def test_late_and_cancelled_bookings_make_exactly_the_affected_markets_stale(project):
    weeks = [project.weeks_back(n) for n in (2, 1, 0)]
    for week in weeks:
        project.rank(monday_of(week), cities=BOTH, is_live=False)
    bookings, last_monday = project.world.bookings, pd.Timestamp(project.as_of)

    def stale():
        return {market for market, state in project.states().items() if state != "published"}

    def booking(booked_on, check_in):
        dates = {"booked_on": booked_on, "check_in": check_in, "check_out": check_in + DAY}
        return bookings[bookings["city"] == "Port Alder"].head(1).assign(**dates)

    project.save_bookings(bookings[::-1], booking(last_monday, last_monday))
    assert stale() == set()
    project.save_bookings(bookings, booking(last_monday - DAY, last_monday + DAY))
    assert stale() == {("Port Alder", weeks[2])}

    # A past week's sales enter the model, which every city shares.
    old = bookings.index[bookings["check_out"] < last_monday - 21 * DAY][0]
    project.save_bookings(bookings.assign(cancelled_on=pd.Series({old: last_monday - 9 * DAY})))
    assert stale() == {(city, week) for city in BOTH for week in weeks[1:]}
    plan = market_status(project.settings).plan(weeks, (), ["stale"])
    assert len(plan) == 4
    for market in plan.itertuples():
        project.rank(market.as_of, cities=[market.city], is_live=False)
    assert stale() == set()


def test_pruning_keeps_what_is_published(project):
    old_week = project.weeks_back(2)
    for as_of in (
        monday_of(old_week),
        monday_of(old_week) + DAY,
        project.as_of,
        project.as_of + DAY,
    ):
        project.rank(as_of)
    assert prune(project.lake, project.as_of + DAY, days=5) == 1
    assert len(versions(project.lake)) == 3
    assert live_as_of(project, old_week) == monday_of(old_week) + DAY


def test_by_default_the_last_nights_stay_whole_and_a_night_opens_only_the_last(
    project, monkeypatch
):
    monkeypatch.setattr(retention, "KEPT_NIGHTS", 3)
    lake, days = project.folder / "data_lake", [project.as_of + n * DAY for n in range(-1, 5)]
    for day in days:
        project.rank(day, cities=BOTH if day == days[1] else BOTH[1:])
        prune(project.lake, day)
    history = pd.read_parquet(lake / "ranking_history")
    assert {*history["city"][history["as_of"] == days[1]]} == {"Bellhaven"}  # which is still live
    kept = [str(day) for day in (*days[:2], *days[-3:])]  # the first is last week's live ranking
    for table in ("city_models", "ranking_history", "checks", "forecast_weights", "nights"):
        assert sorted(file.name[:10] for file in (lake / table).iterdir()) == kept
    overrides.roll_back(project.lake, "Port Alder", to=kept[2])
    open_release(project.lake).load()

    overrides.roll_back(project.lake, "Port Alder", to=kept[-1])
    for table in ("city_models", "ranking_history", "checks"):
        (older,) = (lake / table).glob(f"{kept[2]}-*")
        older.write_text("Opening this would fail the stage.")
    assert project.rank(days[-1] + DAY).status == "done"
    assert Path(store_report(project.lake, project.settings)).exists()


def test_one_citys_fault_stops_no_other_and_a_night_adds_a_file_to_each_table(project, monkeypatch):
    project.rank(project.as_of, cities=BOTH)
    offers = drafts.stored_offers
    monkeypatch.setattr(
        drafts, "stored_offers", lambda m: offers(m) if m.city != BOTH[0] else 1 / 0
    )
    outcome = project.rank(project.as_of + DAY, cities=BOTH)
    assert outcome.status == "failed"
    assert "Ranking Bellhaven raised ZeroDivisionError" in outcome.notes[0]
    assert live_as_of(project) == project.as_of + DAY
    release = open_release(project.lake)
    assert release.stale_cities() == {"Bellhaven": project.as_of}
    assert "failed for Bellhaven" in release.hold_notice("Bellhaven")
    tables = ("releases", "rankings", "failures", "city_models", "ranking_history", "checks")
    assert [len(project.lake.store.names(table)) for table in tables] == [1, 1, 1, 2, 2, 2]

    monkeypatch.undo()
    project.rank(project.as_of + DAY, cities=BOTH)
    release = open_release(project.lake)
    assert (release.stale_cities(), len(release.failures)) == ({}, 0)


@pytest.mark.parametrize("lost", ["rankings", "city_models", "releases"])
def test_lost_files_are_never_served_as_fewer_cities_and_the_next_run_mends_them(project, lost):
    project.rank(project.as_of, cities=BOTH)
    before = pd.read_parquet(project.folder / "data_lake/rankings")
    shutil.rmtree(project.folder / "data_lake" / lost)
    release = open_release(project.lake)
    if lost == "city_models":
        with pytest.raises(LakeError, match="has lost"):
            release.load()
    else:
        assert release.cities == [*BOTH] if lost == "rankings" else not release.exists
    project.rank(project.as_of, cities=BOTH)
    open_release(project.lake).load()
    for table in ("rankings", "ranking_history"):
        assert pd.read_parquet(project.folder / "data_lake" / table)[[*before]].equals(before)


def test_a_lost_record_comes_back_with_its_rollbacks_and_withdrawals(project):
    for as_of in (project.as_of, project.as_of + DAY):
        project.rank(as_of, cities=BOTH)
    overrides.roll_back(project.lake, "Port Alder")
    overrides.withdraw(project.lake, "Bellhaven")
    shutil.rmtree(project.folder / "data_lake/releases")
    migrate(project.lake)  # as every run does first
    assert live_as_of(project) == project.as_of
    assert open_release(project.lake).withdrawn == {"Bellhaven"}
