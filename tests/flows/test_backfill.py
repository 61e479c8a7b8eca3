import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from projects import Project
from support import command, stayrank

from stayrank.errors import StayrankError
from stayrank.flows.backfill import backfill
from stayrank.flows.nightly import nightly
from stayrank.tasks.staleness import market_status
from stayrank.weeks import weeks_between

pytestmark = pytest.mark.usefixtures("prefect_server")


def test_one_failing_week_stops_no_other_and_a_second_backfill_resumes(tmp_path):
    project = Project(tmp_path)
    first, last = project.weeks_back(6), project.weeks_back(4)  # the first has no whole week behind
    span = ["--from", first, "--to", last, "--format", "json"]
    assert len(json.loads(command("backfill", *span, "--dry-run", cwd=tmp_path).stdout)) == 6
    assert not (tmp_path / "data_lake").exists()

    with pytest.raises(StayrankError, match="no whole week"):
        backfill(first, last, ["bellhaven"], config=str(project.config))
    assert list(project.states().values()) == ["failed", "published", "published"]

    done = stayrank("backfill", *span, "--only", "missing", "-v", cwd=tmp_path, check=False)
    assert "3 of 3" in done.stderr
    assert done.stderr.count("  Cities: 1 released") == 2
    assert list(project.states().values()) == ["failed", "published", "published"] * 2
    assert "failed" in command("status", cwd=tmp_path).stdout


def test_a_city_that_vanishes_fails_the_run_and_tells_the_webhook(tmp_path):
    received = []

    class Hook(BaseHTTPRequestHandler):
        def do_POST(self):
            received.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(204)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Hook) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        hook = f'[operations]\nwebhook_url = "http://127.0.0.1:{server.server_port}/hook"'
        project = Project(tmp_path, tail=hook)
        nightly(str(project.config), project.as_of)
        before = project.live()
        project.save_bookings(project.world.bookings.query("city == 'Bellhaven'"))
        with pytest.raises(StayrankError, match=r"rows in Port Alder went from .* to 0 "):
            nightly(str(project.config), project.as_of)
        server.shutdown()
    assert project.live().equals(before)
    assert [(call["state"], call["message"][:23]) for call in received] == [
        ("Failed", "Fix the input and run a")
    ]
    command("withdraw", "Port Alder", cwd=tmp_path)
    nightly(str(project.config), project.as_of)
    assert {city for city, _ in project.states()} == {"Bellhaven"}


@pytest.mark.parametrize("year", [2015, 2026])
def test_a_wrong_year_is_refused_and_leaves_no_holds(tmp_path, year):
    project = Project(tmp_path, cities=1)
    with pytest.raises(StayrankError, match=r"^Choose weeks within the data.* ends on 2025-02-16"):
        backfill(f"{year}-W05", f"{year}-W06", ["Port Alder"], config=str(project.config))
    assert project.states() == {}
    plan = market_status(project.settings).plan(weeks_between("2025-W07", "2025-W20"), (), ())
    assert list(plan["week"]) == ["2025-W07", "2025-W08"]
