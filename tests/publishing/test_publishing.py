import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from datetime import timedelta

import pandas as pd
import pytest
from projects import Project
from support import stayrank

from stayrank.config.operations import CheckSettings
from stayrank.lake.store import Store
from stayrank.publishing import overrides
from stayrank.publishing.checks import Precedent, check_ranking
from stayrank.publishing.retention import prune
from stayrank.publishing.versions import versions
from stayrank.report.stored import store_report
from stayrank.tasks.staleness import market_status
from stayrank.weeks import monday_of

DAY = timedelta(days=1)
BOTH = ("Bellhaven", "Port Alder")


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


def live_as_of(project, week=None):
    return project.live(week)["as_of"].iloc[0].date()


def test_each_check_catches_its_own_fault(project):
    project.rank(project.as_of)
    good, booked_on = project.live(), project.world.bookings["booked_on"]
    precedent = Precedent(good["hotel_id"].tolist(), project.week, project.as_of, len(booked_on))

    def failed(ranking=good, dates=booked_on, days=0):
        checks = check_ranking(
            ranking, dates, project.as_of + days * DAY, precedent, CheckSettings()
        )
        return [check.check for check in checks if not check.passed]

    assert failed() == []
    assert failed(good.assign(utility=float("nan"))) == ["schema"]
    assert failed(days=9) == ["fresh input"]
    assert failed(dates=booked_on[::2]) == ["input size"]
    assert failed(good.head(15)) == ["hotel coverage"]
    assert failed(good[::-1]) == ["churn"]


def test_a_held_ranking_waits_for_an_operator(project):
    project.rank(project.as_of)
    before, tomorrow = project.live(), project.as_of + DAY
    project.save_bookings(project.world.bookings[::2])
    assert project.rank(tomorrow).status == "held"
    assert project.rank(tomorrow, project.weeks_back(-1)).status == "held"
    assert project.rank(tomorrow).status == "held"
    pd.testing.assert_frame_equal(project.live(), before)
    rows = json.loads(stayrank("status", "--format", "json", cwd=project.folder).stdout)
    assert [row["state"] for row in rows] == ["held", "held"]

    stayrank("accept", "port alder", cwd=project.folder)
    assert live_as_of(project) == tomorrow
    assert project.rank(tomorrow).status == "unchanged"


def test_a_rollback_holds_until_there_is_a_new_ranking(project):
    days = [project.as_of + n * DAY for n in range(3)]
    project.rank(days[0])
    first = project.live()
    project.rank(days[1])
    stayrank("rollback", "Port Alder", cwd=project.folder)
    assert project.rank(days[1]).status == "unchanged"
    pd.testing.assert_frame_equal(project.live(), first)
    project.rank(days[2])
    assert live_as_of(project) == days[2]
    overrides.roll_back(project.lake, "Port Alder", to=str(days[1]))
    assert live_as_of(project) == days[1]


def test_a_backfill_keeps_a_newer_live_ranking(project):
    project.rank(project.as_of + 2 * DAY)
    outcome = project.rank(project.as_of, is_live=False)
    assert "keeps its newer ranking" in outcome.notes[0]
    assert live_as_of(project) == project.as_of + 2 * DAY
    assert len(versions(project.lake)) == 2


@pytest.mark.parametrize("locks", ["local locks", "no locks, as on S3"])
def test_writers_on_one_market_leave_the_newest_ranking(project, locks, monkeypatch):
    if locks != "local locks":
        monkeypatch.setattr(Store, "lock", lambda *_: nullcontext())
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


def test_a_night_opens_no_version_that_it_does_not_need(project):
    for n in range(3):
        project.rank(project.as_of + n * DAY)
    for table in ("checks", "ranking_history"):
        (oldest,) = (project.folder / "data_lake" / table).glob(f"*.{project.as_of}-*")
        oldest.write_text("Opening this would fail the stage.")
    assert project.rank(project.as_of + 3 * DAY).status == "done"
    assert store_report(project.lake, project.settings).status == "done"
    assert project.states() == {("Port Alder", project.week): "published"}
