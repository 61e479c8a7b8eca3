"""What location sources add to a ranking from bookings: by night, command and report."""

import re
from io import StringIO

import numpy as np
import pandas as pd
import pytest
from projects import Project
from report_pages import report_address, texts
from support import command

from stayrank.errors import SettingsError
from stayrank.evaluation.omissions import omit
from stayrank.geo.location import join_location
from stayrank.markets import join_history
from stayrank.markets.register import HotelRegister
from stayrank.schemas import location
from stayrank.schemas.evaluation import CONTRIBUTIONS
from stayrank.tasks.evaluation import backtest_weeks

FIGURE = re.compile(r"[-+]?\d[\d,]*(?:\.\d+)?%?")


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """Voters know where the beach is. Geotags say so at random, and likewise of highways."""
    folder, weights = tmp_path_factory.mktemp("located"), {"stars": 0.5, "beach": 2.0}
    project = Project(folder, cities=1, hotels=120, weeks=6, travellers=1.5, weights=weights)
    hotels, lake = project.world.hotels, project.lake
    noise, sure = np.random.default_rng(0).random((2, len(hotels))) < 0.5, hotels["beach"] > 0
    named = hotels[["hotel_id"]]
    voted = {"feature": "beach", "votes": 3, "share_yes": 1.0 * sure, "dawid_skene": 1.0 * sure}
    tagged = {
        "beach": noise[0],
        "beach_source": "osm",
        "highway": noise[1],
        "highway_source": "osm",
    }
    lake.write(location.HOTEL_PLACES, hotels)
    lake.write(location.CROWD_LABELS, named.assign(**voted, label=sure))
    lake.write(location.GEOTAG_FEATURES, named.assign(**tagged))
    register = HotelRegister(lake.read(location.HOTEL_PLACES))
    sources = location.CROWD_LABELS, location.GEOTAG_FEATURES, location.TILE_PREDICTIONS
    parts = (register.numbered(lake.read(table)) for table in (*sources, location.HOTEL_CRIME))
    lake.write(location.LOCATION, register.named(join_location(register.hotels["hotel"], *parts)))
    project.rank(project.as_of)
    project.model_id = project.live()["model_id"][0]
    assert backtest_weeks.fn(project.settings, project.as_of, project.model_id).status == "done"
    return project


def evaluate(project, *options):
    return command("evaluate", *options, cwd=project.config.parent)


def test_without_one_source_the_others_take_its_place(project):
    read = project.lake.read
    [features] = omit("votes", join_history(read), [], project.settings, read).features
    assert features["beach"].tolist() == read(location.GEOTAG_FEATURES)["beach"].tolist()
    with pytest.raises(SettingsError, match="Name one of geotags, votes, location, service"):
        evaluate(project, "--without", "tiles")


def test_the_weekly_verdicts_are_right_and_are_the_commands(project, open_page):
    found = project.lake.read(CONTRIBUTIONS).set_index("without")
    assert found.loc["votes", "verdict"].startswith("helps")
    assert not found.loc["geotags", "verdict"].startswith("helps")
    page = open_page(report_address(project))
    assert "Not in use here: review text, tiles." in page.inner_text("#working")
    printed = evaluate(project, "--without", "votes", "--without", "Geotags").stdout
    shown = [row.replace("−", "-").split() for row in texts(page, "#added tbody tr")]
    lines = printed.replace("(", "").replace(")", "").splitlines()
    assert shown == [line.split() for line in lines[-2:]]


def test_every_figure_of_the_nights_backtest_is_the_commands(project, open_page):
    page = open_page(report_address(project))
    shown = [FIGURE.findall(row.replace("−", "-")) for row in texts(page, "#backtest tbody tr")]
    done = evaluate(project)
    title, _, *lines = done.stdout.strip().splitlines()
    assert shown == [figures for figures in map(FIGURE.findall, lines) if figures]
    assert len(shown) >= 8
    for line in (title.removesuffix(" (simulated data)"), *done.stderr.splitlines()):
        assert line in page.inner_text("#working")


def test_a_column_of_the_hotels_file_can_be_left_out(project):
    rows = pd.read_json(
        StringIO(evaluate(project, "--without", "stars", "--format", "json").stdout)
    )
    assert rows["new_hotel_gain"].item() > 0
