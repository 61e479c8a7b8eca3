import json
import re
import shutil
from copy import copy
from datetime import timedelta

import pytest
from projects import Project
from report_pages import live_model, record, release_model, report_address
from typer.testing import CliRunner

import stayrank.cli.report  # noqa: F401
from stayrank.cli.common import app
from stayrank.errors import InputError, StayrankError
from stayrank.outcome import Outcome
from stayrank.releases.drafts import CityResult, Draft
from stayrank.releases.overrides import accept, withdraw
from stayrank.releases.publish import publish
from stayrank.report import contents
from stayrank.tasks.report import write_report


@pytest.fixture(scope="module")
def ranked(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("ranked"), cities=1)
    project.rank(project.as_of)
    return project


@pytest.fixture
def project(ranked, tmp_path):
    project = copy(ranked)
    project.folder = shutil.copytree(ranked.folder, tmp_path / "private folder")
    project.config = project.folder / ranked.config.name
    project.configure()
    return project


def page_of(project, outcomes=()):
    report_address(project, outcomes)
    return project.lake.store.get("report.html").decode()


def block(page, name):
    return json.loads(re.search(f'id="{name}">(.*?)</script>', page)[1])


def test_it_is_written_again_only_when_what_it_shows_changes(project):
    def status(*outcomes):
        if outcomes:
            record(project, outcomes)
        return write_report.fn(project.settings).status

    record(project, [Outcome("rank")])
    first = write_report.fn(project.settings)
    assert (first.status, first.key) == ("done", str(project.folder / "data_lake" / "report.html"))
    assert status(Outcome("rank", "unchanged")) == "unchanged"
    assert status(Outcome("rank"), Outcome("write report")) == "unchanged"

    project.lake.store.delete("report.html")
    assert status() == "done"
    release_model(project, live_model(project), city="Another")
    assert status() == "done"
    assert status(Outcome("rank", "failed", notes=["No."])) == "done"


def test_only_the_weeks_around_the_latest_run_are_embedded(project, monkeypatch):
    ranking, model = project.live(), live_model(project)
    for back in (*range(8, 0, -1), -1, -2):
        as_of = project.as_of - timedelta(weeks=max(back, 0))
        release_model(project, model, week=project.weeks_back(back), as_of=as_of)

    def shown():
        (city,) = block(page_of(project), "index")["cities"]
        assert city["current"] == project.week
        return [week["id"] for week in city["weeks"]]

    assert shown() == [project.weeks_back(back) for back in range(3, -3, -1)]
    assert "holds 6 of 11 published rankings" in page_of(project)
    monkeypatch.setattr(contents, "MAX_ROWS", len(ranking))
    assert shown() == [project.weeks_back(back) for back in (0, -1, -2)]


def test_problems_are_shown_without_folders_addresses_or_cells(project):
    bookings = project.world.bookings
    bookings = bookings[bookings["booked_on"] > bookings["booked_on"].median()]
    bad = bookings.head(3).astype({"price": object}).assign(price=["ann@x.test", "Bo", "Cy"])
    project.save_bookings(bookings, bad)
    assert project.rank(project.as_of + timedelta(days=1), project.week).status == "held"
    error = InputError(
        "It refused.", "Check it.", project.folder, "https://me:hunter2@tiles.test/1"
    )
    failed = Outcome("fetch tiles", "failed", notes=[str(error)], summary=error.summary)
    result = CityResult("Elsewhere", [project.week], "failed", str(error), error.summary)
    publish(project.lake, [Draft([result])], project.as_of, is_nightly=False)
    page = page_of(project, [failed])

    assert f"3 × price is not a number (first at row {len(bookings) + 2} of bookings.csv)" in page
    assert "Input size check" in page
    assert page.count("Check it. It refused.") == 2
    assert "part of the last run failed" in page
    assert "was held" in block(page, "market-0")["warning"]
    for secret in (project.folder.parent.name, "private folder", "hunter2", "ann@x.test"):
        assert secret not in page
    accept(project.lake)
    assert block(page_of(project), "market-0")["warning"] is None


def test_missing_parts_are_explained(project):
    page = page_of(project)
    assert len(block(page, "market-0")["hotels"]["id"]) == len(project.live())
    for line in ("There is no survey", "There is no context log"):
        assert line in page
    withdraw(project.lake, "Port Alder")
    assert "No ranking is published yet" in page_of(project)


def test_bookings_alone_are_enough(tmp_path):
    project = Project(tmp_path, cities=1, hotels=4)
    project.save_bookings(project.world.bookings[["city", "hotel_id", "check_in", "price"]])
    project.text = '[sources.bookings]\npath = "bookings.csv"'
    project.configure()
    project.rank(project.as_of)
    page = page_of(project)
    market = block(page, "market-0")
    assert not market["isMoney"]
    assert market["unknownParts"] == ["location", "reviews", "service"]
    assert "The model knows nothing of the hotels" in page
    assert "Simulated data" not in page


def test_hotels_booking_counts_are_in_the_page_only_on_request(project):
    assert "bookings" not in block(page_of(project), "market-0")["hotels"]
    CliRunner().invoke(app, ["report", "--config", str(project.config), "--booking-counts"])
    asked = block(project.lake.store.get("report.html").decode(), "market-0")
    assert asked["hotels"]["bookings"] == list(project.live()["bookings"])
    assert "bookings" not in block(page_of(project), "market-0")["hotels"]


def test_the_command_prints_the_path_and_spares_other_files(project, tmp_path):
    def report(*options):
        return CliRunner().invoke(app, ["report", "--config", str(project.config), *options])

    stored, saved = project.folder / "data_lake" / "report.html", tmp_path / "saved.html"
    assert report().stdout == f"{stored}\n"
    for _ in range(2):
        printed = report("--output", str(saved), "--format", "json").stdout
        assert json.loads(printed) == [{"path": str(saved)}]
    assert saved.read_bytes() == stored.read_bytes()

    saved.write_text("mine")
    (tmp_path / "folder.html").mkdir()
    for name, words in (
        ("saved.html", "--force"),
        ("report.csv", ".html"),
        ("absent/report.html", "Cannot write"),
        ("folder.html", "Cannot write"),
    ):
        error = report("--output", str(tmp_path / name)).exception
        assert isinstance(error, StayrankError)
        assert words in str(error)
    assert saved.read_text() == "mine"
    assert report("--output", str(saved), "--force").exit_code == 0
    shutil.rmtree(project.settings.lake)
    assert "Run `stayrank run`" in str(report().exception)
