"""The local server's login, and runs that are paused or mistyped, against a real server."""

import os
import stat
import subprocess
import sys
import time
from datetime import UTC, datetime, timedelta
from importlib.metadata import version
from pathlib import Path
from threading import Event

import httpx
import pytest
from prefect import get_client
from prefect.settings import temporary_settings
from projects import Project
from servers import logged_in, process, wait_until, webhook
from support import ROOT

from stayrank.config import Settings
from stayrank.errors import StayrankError
from stayrank.flows import heartbeats
from stayrank.flows.declaring import stayrank_flow
from stayrank.flows.hosting import deploy, login
from stayrank.flows.hosting.server import connected, free_port, local_server


def test_the_server_answers_only_to_a_login_that_its_owner_alone_can_read(prefect_server):
    home = Path(os.environ["PREFECT_HOME"])
    assert stat.S_IMODE((home / login.FILE).stat().st_mode) == 0o600
    assert httpx.post(f"{prefect_server}/flows/count").status_code == 401
    assert httpx.post(f"{prefect_server}/flows/count", auth=("stayrank", "")).status_code == 401
    assert logged_in(prefect_server, home).post("flows/count").status_code == 200
    assert login.server_login(home) not in login.describe_login(home)

    with (
        temporary_settings({"api.auth_string": "stayrank:mistyped"}),
        pytest.raises(StayrankError, match=r"^Set PREFECT_API_AUTH_STRING"),
        connected(Settings()),
    ):
        pass
    with (
        temporary_settings({"server.api.auth_string": "ann:her-own"}),
        pytest.raises(StayrankError, match=r"^Give PREFECT_SERVER_API_AUTH_STRING"),
        local_server(home),
    ):
        pass


def test_each_home_has_its_own_login_unless_one_is_set(tmp_path):
    first = login.server_login(tmp_path / "a")
    assert first == login.server_login(tmp_path / "a") != login.server_login(tmp_path / "b")
    with temporary_settings({"server.api.auth_string": "ann:her-own"}):
        assert login.server_login(tmp_path / "c") == "ann:her-own"
    assert not (tmp_path / "c").exists()


def test_prefect_is_bound_to_the_series_whose_internals_are_altered():
    major, minor = map(int, version("prefect").split(".")[:2])
    assert f',<{major}.{minor + 1}"' in (ROOT / "pyproject.toml").read_text().split('"prefect>')[1]


def test_a_run_beats_whatever_prefects_own_settings_were_at_its_import(prefect_server, monkeypatch):
    beats, emit = [], heartbeats.emit_event
    twice = Event()

    def count(*arguments):
        beats.append(emit(*arguments))
        if len(beats) == 2:
            twice.set()

    monkeypatch.setattr(heartbeats, "EVERY_SECONDS", 0.05)
    monkeypatch.setattr(heartbeats, "emit_event", count)
    with temporary_settings({"flows.heartbeat_frequency": 3600}):
        assert stayrank_flow("waiting")(lambda: twice.wait(60))()
    wait_until(lambda: beats[0].related, "the event to be sent", 60)
    assert beats[0].resource_in_role["flow"].name == "stayrank-waiting"  # as the automation asks


def start_deployed(client, name, environment, **parameters):
    """Give a run of a deployment, and the process that a worker would start for it."""
    deployment = client.read_deployment_by_name(f"stayrank-{name}/{name}")
    run = client.create_flow_run_from_deployment(deployment.id, parameters=parameters)
    command = [sys.executable, "-m", "prefect.engine", run.id]
    output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    return run.id, process(*command, env=environment, **output)


@pytest.mark.slow
def test_a_paused_run_stays_paused_and_a_mistyped_week_shows_only_its_remedy(
    tmp_path, offline, monkeypatch
):
    monkeypatch.setattr(deploy, "SILENCE", timedelta(seconds=45))
    home = Path(offline["PREFECT_HOME"])
    with (
        webhook() as hook,
        local_server(home, port=free_port()) as url,
        get_client(sync_client=True) as client,
    ):
        project = Project(tmp_path, tail=hook.setting, cities=1)
        deploy.register(project.config, owns_server=False)
        environment = offline | {"PREFECT_API_URL": url, "PREFECT_LOGGING_LEVEL": "INFO"}
        environment["PREFECT_API_AUTH_STRING"] = login.server_login(home)

        run, started = start_deployed(client, "nightly", environment)
        with started as night:
            with project.lake.store.lock("read bookings"):  # a long stage
                wait_until(client.read_task_runs, "the first task", 600)
                until = str(datetime.now(UTC) + timedelta(hours=1))
                details = {"pause_timeout": until, "pause_reschedule": True}
                as_the_ui = {"type": "PAUSED", "name": "Suspended", "state_details": details}
                client.request("POST", f"/flow_runs/{run}/set_state", json={"state": as_the_ui})
                time.sleep(heartbeats.EVERY_SECONDS + 5)
            night.communicate(timeout=300)
        time.sleep(deploy.SILENCE.seconds + 15)
        assert client.read_flow_run(run).state_name == "Suspended"
        assert hook.accepted == []

        run, started = start_deployed(
            client, "backfill", environment, first_week="2025-W99", last_week="2025-W03"
        )
        with started as backfill:
            printed = backfill.communicate(timeout=300)[0]
        logged = "\n".join(line.message for line in client.read_logs())
        assert "Write it like 2016-W45" in logged
        assert "Traceback" not in printed + logged
