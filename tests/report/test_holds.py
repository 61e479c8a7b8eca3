"""What the page says of held, undone and stale rankings, in a real browser."""

import shutil
from copy import copy
from datetime import timedelta

import pytest
from projects import Project
from report_pages import record, report_address, texts
from support import command

from stayrank.errors import StayrankError
from stayrank.outcome import Outcome
from stayrank.releases.runs import record_run, record_start, record_stop
from stayrank.schemas.evaluation import BACKTEST
from stayrank.tasks.evaluation import backtest_weeks


@pytest.fixture(scope="module")
def ranked_on_sunday(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("sunday"))
    project.rank(project.as_of - timedelta(days=1), cities=["Port Alder", "Bellhaven"])
    return project


@pytest.fixture
def project(ranked_on_sunday, tmp_path):
    project = copy(ranked_on_sunday)
    project.folder = shutil.copytree(ranked_on_sunday.folder, tmp_path / "project")
    project.config = project.folder / ranked_on_sunday.config.name
    project.configure()
    return project


def said(project, *words):
    return command(*words, cwd=project.folder).output


def test_a_hold_on_a_monday_is_said_over_last_weeks_ranking_until_it_is_accepted(
    project, open_page
):
    bookings = project.world.bookings
    project.save_bookings(bookings[bookings["booked_on"] > bookings["booked_on"].median()])
    held = project.rank(project.as_of)
    assert held.status == "held"
    address = report_address(project, [held])
    page = open_page(f"{address}#city=Port+Alder")
    assert page.input_value("#week") == project.weeks_back(1)
    assert "out of date" in page.inner_text("#week")
    warning = page.inner_text("#warning:visible")
    assert "The run of 17 Feb 2025 was held, so this is still the ranking of 16 Feb 2025" in warning
    assert "Input size check" in warning
    assert "(limit " in warning
    assert not {"No failures", "None held"} & {*texts(page, "#quality .pill")}
    plain = open_page(address, java_script_enabled=False)
    assert "was held" in plain.inner_text("noscript .notice.bad:has-text('Port Alder')")

    for words, week in [(["accept"], project.week), (["rollback"], project.weeks_back(1))]:
        said(project, *words, "Port Alder")
        page.reload()
        assert page.input_value("#week") == week
        assert page.is_visible("#warning") == (words == ["rollback"])
    said(project, "withdraw", "Port Alder")
    page.reload()
    assert texts(page, "#city option") == ["Bellhaven"]
    assert "Port Alder" in page.inner_text("#quality p:has-text('Withdrawn')")


def test_weeks_that_a_run_left_out_or_whose_data_has_changed_are_marked(project, open_page):
    project.rank(project.as_of)
    page = open_page(f"{report_address(project)}#city=Bellhaven")
    assert "did not rank this city" in page.inner_text("#warning:visible")
    page.select_option("#city", "Port Alder")
    assert "out of date" not in page.inner_text("#week")

    bookings = project.world.bookings
    project.save_bookings(bookings, bookings.tail(40))
    project.rank(project.as_of)
    assert project.states()["Port Alder", project.weeks_back(1)] == "stale"
    report_address(project)
    page.reload()
    assert page.is_hidden("#warning")
    page.select_option("#week", project.weeks_back(1))
    assert "is stale" in page.inner_text("#warning:visible")


@pytest.mark.slow
def test_a_large_lake_is_judged_stale_as_status_judges_it(tmp_path, open_page):
    project = Project(tmp_path, cities=1)
    project.text = '[sources.bookings]\npath = "bookings.csv"\n[demand]\nmodel = "logit"'
    project.configure()
    bookings = project.world.bookings
    many = [bookings] * (200_000 // len(bookings) + 1)
    project.save_bookings(*many)
    project.rank(project.as_of - timedelta(days=1))
    project.save_bookings(*many, bookings.tail(400))
    project.rank(project.as_of)
    assert project.states()["Port Alder", project.weeks_back(1)] == "stale"
    page = open_page(f"{report_address(project)}#week={project.weeks_back(1)}")
    assert "is stale" in page.inner_text("#warning:visible")


def test_a_night_that_fails_on_its_input_is_dated_over_the_ranking_whatever_runs_later(
    project, open_page, prefect_server
):
    bookings = (project.folder / "bookings.csv").rename(project.folder / "away.csv")
    with pytest.raises(StayrankError) as failure:
        said(project, "run", "--as-of", project.as_of)
    page = open_page((project.folder / "data_lake" / "report.html").as_uri())
    warning = "The run of 17 Feb 2025 failed, so this is still the ranking of 16 Feb 2025."
    assert f"{warning} {failure.value.summary}" in page.inner_text("#warning:visible")
    assert "out of date" in page.inner_text("#week")

    bookings.rename(project.folder / "bookings.csv")
    record_run(project.lake, "99999999", "stayrank-surveys", [Outcome("learn motives")])
    report_address(project)
    page.reload()
    assert warning in page.inner_text("#warning:visible")
    assert "No failures" not in page.inner_text("#quality")
    assert "17 Feb 2025" in page.inner_text("#quality h3")
    assert warning in said(project, "status")
    assert warning in said(project, "rank", "Port Alder")


def test_a_killed_night_is_marked_until_the_next_is_released(project, open_page):
    record_start(project.lake, "0-killed", project.as_of)
    page = open_page(report_address(project))
    assert "The run of 17 Feb 2025 has not finished" in page.inner_text("#warning:visible")
    assert "No failures" not in page.inner_text("#quality")
    assert record_stop(project.lake, "killed")
    report_address(project)
    page.reload()
    assert "It was stopped before its end" in page.inner_text("#warning:visible")

    released = project.rank(project.as_of, cities=["Port Alder", "Bellhaven"])
    survey = Outcome("learn motives", "failed", summary="Check its path.")
    record(project, [released, survey], as_of=project.as_of)
    report_address(project)
    page.reload()
    assert page.locator("#ranking .notice.bad:visible").count() == 0
    assert "This ranking is up to date" in page.inner_text("[data-run-notice]:visible")
    assert "Check its path." in page.inner_text("#motives .notice")


def test_the_backtest_is_made_once_a_week_and_shown_beside_its_baselines(project, open_page):
    sunday, model_id = (
        project.as_of - timedelta(days=1),
        project.live(project.weeks_back(1))["model_id"][0],
    )
    for night, status in [(sunday - timedelta(days=1), "done"), (sunday, "unchanged")]:
        assert backtest_weeks.fn(project.settings, night, model_id).status == status
    assert backtest_weeks.fn(project.settings, project.as_of, model_id).rows_out
    markets = project.lake.read(BACKTEST)
    assert sorted({*markets["week"]}) == [project.weeks_back(n) for n in (3, 2, 1)]
    page = open_page(report_address(project))
    ours = markets.loc[markets["method"] == "stayrank", "ndcg"].mean()
    assert f"{ours:.3f}" in page.inner_text("#backtest tr:has-text('stayrank')")
    assert "most booked" in page.inner_text("#backtest")
