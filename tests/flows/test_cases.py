"""Small invented exports, each of which once led to a wrong publication."""

import shutil
from datetime import date
from pathlib import Path

import pandas as pd
import pytest
from prefect import get_client
from projects import Project
from servers import webhook
from support import command, stayrank

from stayrank.config import load_settings
from stayrank.errors import StayrankError
from stayrank.flows.backfill import backfill
from stayrank.flows.nightly import nightly
from stayrank.lake import Lake
from stayrank.releases.live import open_release
from stayrank.schemas.rankings import RANKINGS
from stayrank.tasks.staleness import market_status

pytestmark = pytest.mark.usefixtures("prefect_server")


class Case:
    def __init__(self, name, folder):
        self.files, self.config = Path(__file__).parent / "cases" / name, folder / "stayrank.toml"
        self.bookings, self.lake = folder / "bookings.csv", Lake(folder / "data_lake")
        self.config.write_text('[sources.bookings]\npath = "bookings.csv"\n')

    def run(self, as_of=None, file="bookings.csv"):
        if file:
            shutil.copy(self.files / file, self.bookings)
        nightly(str(self.config), as_of and date.fromisoformat(as_of))

    def published(self):
        rows = self.lake.read(RANKINGS)
        return dict(zip(rows["week"].str[5:], rows["as_of"].dt.strftime("%m-%d"), strict=True))


def newest_run():
    with get_client(sync_client=True) as client:
        return client.read_flow_runs(sort="START_TIME_DESC", limit=1)[0]


@pytest.mark.slow
def test_accept_publishes_only_the_last_runs_holds(tmp_path):
    case = Case("accept-publishes-old-holds", tmp_path)
    case.run("2024-04-06")
    with pytest.raises(StayrankError, match=r"In bookings, .* in Paris"):
        case.run("2024-04-07", "broken.csv")
    case.run("2024-04-08")
    assert open_release(case.lake).hold_notice("Paris") is None
    assert "held" not in {m.state for m in market_status(load_settings(case.config)).markets()}
    with pytest.raises(StayrankError, match=r"In bookings, .* in Paris"):
        case.run("2024-04-22", "real-change.csv")
    command("accept", "Paris", cwd=tmp_path)
    accepted = dict.fromkeys(["W17", "W18", "W19"], "04-22")
    assert case.published() == {"W14": "04-06", "W15": "04-08", "W16": "04-08"} | accepted


def test_one_early_booking_does_not_excuse_a_stale_file(tmp_path):
    case = Case("old-booking-disables-freshness", tmp_path)
    with pytest.raises(StayrankError, match="is 254, against a limit of 7"):
        case.run("2024-12-02")
    with pytest.raises(StayrankError, match="is 23, against a limit of 7"):
        case.run("2024-04-15")
    assert case.published() == {}


def test_a_mistyped_year_does_not_move_the_as_of_date(tmp_path):
    case = Case("one-typo-moves-as-of", tmp_path)
    case.run()
    assert case.published() == dict.fromkeys(["W12", "W13", "W14"], "03-24")
    case.bookings.write_text(case.bookings.read_text().replace("2025", "2024"))
    case.run(file=None)
    assert open_release(case.lake).ranked("Paris").week == "2024-W12"


def test_wild_prices_are_held_and_a_rollback_undoes_the_whole_run(tmp_path):
    case = Case("rollback-leaves-last-week", tmp_path)
    case.run("2024-03-31")
    good = case.lake.read(RANKINGS)
    with pytest.raises(StayrankError, match=r"In bookings, .* price .*in Paris"):
        case.run("2024-04-01", "bad.csv")
    assert case.lake.read(RANKINGS).equals(good)
    run = newest_run()
    assert run.name == "nightly 2024-04-01 (failed)"
    assert run.state.message.startswith("Fix the input and run again")

    command("accept", cwd=tmp_path)
    assert "2024-W16" in command("rollback", "Paris", cwd=tmp_path).stderr
    case.run("2024-04-01", "bad.csv")
    assert case.lake.read(RANKINGS).equals(good)


def test_one_booking_a_hotel_is_too_few(tmp_path):
    case = Case("too-sparse", tmp_path)
    with pytest.raises(StayrankError, match="too few bookings"):
        case.run()
    assert case.published() == {}


@pytest.mark.slow
def test_a_thin_city_is_listed_and_fails_nothing(tmp_path):
    project = Project(tmp_path)
    bookings = project.world.bookings
    thin = bookings.query("city == 'Bellhaven'").drop_duplicates("hotel_id")
    project.save_bookings(bookings.query("city != 'Bellhaven'"), thin)
    said = stayrank("run", cwd=tmp_path).stderr
    assert f"too thin to rank: Bellhaven has {len(thin)} bookings and needs {2 * len(thin)}" in said
    assert set(project.lake.read(RANKINGS)["city"]) == {"Port Alder"}


@pytest.mark.parametrize("days_lost", [21, pytest.param(6, marks=pytest.mark.slow)])
def test_a_file_cut_short_is_held_without_an_as_of_date(tmp_path, days_lost):
    project = Project(tmp_path, cities=1)
    nightly(str(project.config), project.as_of)
    good, bookings = project.lake.read(RANKINGS), project.world.bookings
    end = pd.Timestamp(project.as_of) - pd.Timedelta(days=days_lost)
    project.save_bookings(bookings[bookings["booked_on"] < end])
    with pytest.raises(StayrankError, match="In bookings, the count of rows in Port Alder went"):
        nightly(str(project.config))
    assert project.lake.read(RANKINGS).equals(good)


def test_the_backfill_form_takes_the_commands_weeks_and_names_a_dry_run(tmp_path):
    project = Project(tmp_path, cities=1)
    typed = project.weeks_back(1).lower().replace("-", "")
    backfill(typed, str(project.as_of), dry_run=True, config=str(project.config))
    assert newest_run().name == f"dry run of backfill {typed} to {project.as_of}"


@pytest.mark.parametrize("typo", ["[rankng]\nweeks = 2", "[ranking\n"])
def test_a_typo_in_the_settings_sends_one_alert_though_the_webhook_stumbles(tmp_path, typo):
    config = tmp_path / "stayrank.toml"
    with webhook() as hook:
        config.write_text(hook.setting + typo)
        hook.refusals = 1
        with pytest.raises(StayrankError):
            nightly(str(config))
        assert [alert["state"] for alert in hook.accepted] == ["Failed"]
        assert stayrank("run", cwd=tmp_path, check=False).returncode == 1
        assert [alert["message"] for alert in hook.accepted] == [newest_run().state.message] * 2
