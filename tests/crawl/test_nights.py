"""Whole runs beside a site that is slow, unwilling, or not to be asked."""

import signal
import subprocess
import sys
import time

import pandas as pd
import pytest
from review_site import page_of, review_site
from support import stayrank

from stayrank.simulate.location import simulate_votes
from stayrank.simulate.reviews import simulate_reviews
from stayrank.simulate.world import Scenario, simulate

pytestmark = pytest.mark.usefixtures("prefect_server")

WORLD = simulate(Scenario(cities=1, hotels=20, weeks=6))
PATHS = [f"/{hotel_id}" for hotel_id in WORLD.hotels["hotel_id"]]


@pytest.fixture
def site():
    with review_site() as site:
        yield site


def write_project(folder, site, settings=""):
    core = WORLD.write(folder)
    hotels = pd.read_csv(folder / "hotels.csv", dtype=str)
    hotels.assign(url=f"{site.url}/" + hotels["hotel_id"]).to_csv(
        folder / "hotels.csv", index=False
    )
    (folder / "stayrank.toml").write_text(f'{core}\n[demand]\nmodel = "logit"\n{settings}')


def test_the_ranking_is_published_with_known_reviews_while_a_site_answers_only_429(site, tmp_path):
    site.paths = dict.fromkeys(PATHS, (429, {"Retry-After": "100"}, b""))
    simulate_reviews(WORLD, 25).to_csv(tmp_path / "reviews.csv", index=False)
    write_project(
        tmp_path, site, '[sources.reviews]\npath = "reviews.csv"\n[reviews]\ncrawl = true'
    )
    done, lake = stayrank("run", cwd=tmp_path, check=False), tmp_path / "data_lake"
    assert "asks for a pause of 100 seconds" in done.stderr
    assert len(site.log) == 2  # robots.txt and one page: it never waited to ask again
    assert len(pd.read_parquet(lake / "rankings")) >= 20
    assert pd.read_parquet(lake / "review_scores").shape[0] == 25


@pytest.mark.slow
def test_ctrl_c_ends_a_crawl_at_once(site, tmp_path):
    site.paths = dict.fromkeys(PATHS, page_of([1]))
    write_project(tmp_path, site, "[reviews]\ncrawl = true")
    command = [sys.executable, "-m", "stayrank", "run"]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as run:
        while len(site.log) < 3 and run.poll() is None:
            time.sleep(0.02)
        run.send_signal(signal.SIGINT)
        pressed, asked = time.monotonic(), len(site.log)
        said = run.communicate(timeout=60)[1]
    assert time.monotonic() - pressed < 5
    assert 3 <= len(site.log) <= asked + 1
    assert run.returncode and "Traceback" not in said


@pytest.mark.slow
def test_defaults_fetch_nothing_and_an_earlier_date_leaves_location_alone(site, tmp_path):
    simulate_votes(WORLD).to_csv(tmp_path / "votes.csv", index=False)
    write_project(tmp_path, site, '[sources.votes]\npath = "votes.csv"')
    late = WORLD.bookings.nlargest(1, "booked_on").assign(hotel_id="newcomer")
    pd.concat([WORLD.bookings, late]).to_csv(tmp_path / "bookings.csv", index=False)
    stayrank("run", cwd=tmp_path)
    live = pd.read_parquet(tmp_path / "data_lake/location")
    assert "newcomer" in set(live["hotel_id"])
    earlier = WORLD.scenario.as_of - pd.Timedelta(weeks=1)
    stayrank("run", "--as-of", f"{earlier:%F}", cwd=tmp_path, check=False)
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "data_lake/location"), live)
    assert not site.log
