"""`stayrank up` through stops, power cuts and outages, against its real server and worker."""

import json
import os
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, contextmanager
from datetime import UTC, datetime, timedelta

import pytest
from prefect import get_client
from prefect.client.schemas.actions import DeploymentUpdate
from prefect.server.api import collections
from prefect.states import Crashed, Running, Scheduled
from projects import Project
from servers import logged_in, process, wait_until, webhook

from benchmarks.crashes import cut_power
from stayrank.flows import alerts, liveness
from stayrank.flows.hosting import deploy, server_process, upkeep
from stayrank.flows.hosting.server import free_port
from stayrank.flows.nightly import nightly as nightly_flow
from stayrank.lake import Lake
from stayrank.releases.runs import new_run_id, record_start

NOW = datetime.now(UTC)
DAILY = f'[schedule]\ncron = "0 {(NOW.hour - 3) % 24} * * *"\n'  # not due during a test
LAST_DUE = NOW.replace(minute=0, second=0, microsecond=0) - timedelta(hours=3)


class Up:
    def __init__(self, folder, environment):
        self.folder, self.environment, self.port = folder, environment, free_port()
        self.api = logged_in(f"http://127.0.0.1:{self.port}/api", environment["PREFECT_HOME"])

    @contextmanager
    def running(self):
        command = [sys.executable, "-m", "stayrank", "up", "--port", self.port]
        with process(*command, cwd=self.folder, env=self.environment, stdout=subprocess.PIPE) as up:
            assert up.stdout.readline().startswith(b"Prefect UI")
            yield up

    def post(self, path, **body):
        return self.api.post(path, json=body).raise_for_status().json()

    def get(self, path):
        return self.api.get(path).raise_for_status().json()

    @property
    def nightly(self):
        return self.get(f"deployments/name/{deploy.NIGHTLY}")

    def start(self, **body):
        return self.post(f"deployments/{self.nightly['id']}/create_flow_run", **body)["id"]

    def tasks(self, run):
        return self.post("task_runs/filter", flow_runs={"id": {"any_": [run]}})

    def ended(self, run):
        def is_over():
            found = self.get(f"flow_runs/{run}")
            return found["state_name"] == "Completed" or found["name"].endswith("ed)")

        wait_until(is_over, "the run's end", 600)
        return self.get(f"flow_runs/{run}")

    def start_stuck(self):
        """Start a run, and wait until it is at the markets, whose lock the test holds."""
        run = self.start()
        wait_until(lambda: "build markets" in [t["name"] for t in self.tasks(run)], "markets", 600)
        return run


@pytest.mark.slow
def test_up_recovers_from_a_power_cut_and_alerts_once_for_each_red_run(tmp_path, offline):
    with webhook() as hook:
        project, up = Project(tmp_path, tail=DAILY + hook.setting, cities=1), Up(tmp_path, offline)
        with project.lake.store.lock("build markets"), up.running() as first:
            dead = up.start_stuck()
            cut_power(first.pid)

        with closing(sqlite3.connect(tmp_path / "prefect/prefect.db")) as database, database:
            for column in ("expected_start_time", "next_scheduled_start_time"):  # a week's outage
                earlier = f"datetime({column}, '-7 days') || '.000000'"
                database.execute(f"update flow_run set {column} = {earlier} where auto_scheduled")

        hook.refusals = 4  # more than one sender's attempts
        with up.running() as second:
            crashed = up.ended(dead)
            assert crashed["state"]["message"] == upkeep.STOPPED
            assert {task["state_type"] for task in up.tasks(dead)} == {"COMPLETED", "CRASHED"}

            past = {
                "tags": {"all_": ["auto-scheduled"]},
                "expected_start_time": {"before_": str(NOW)},
            }
            *missed, newest = up.post(
                "flow_runs/filter", flow_runs=past, sort="EXPECTED_START_TIME_ASC"
            )
            assert [run["state_name"] for run in missed] == ["Missed"] * 3
            assert datetime.fromisoformat(newest["expected_start_time"]) == LAST_DUE
            wait_until(lambda: up.tasks(newest["id"]), "the newest night's start", 600)
            next_year = {"scheduled_time": str(NOW + timedelta(days=365))}
            for _ in range(20):  # none may be refused while a run is writing
                up.start(state={"type": "SCHEDULED", "state_details": next_year})
            assert up.ended(newest["id"])["state_name"] == "Completed"

            good = project.config.read_text()
            project.config.write_text(f"{good}\n[rankng]\nweeks = 2\n")
            typo = up.start()
            assert up.ended(typo)["state"]["message"].startswith("Fix")
            project.config.write_text(good)
            time.sleep(120)
            assert sorted(alert["run_id"] for alert in hook.accepted) == sorted([dead, typo])
            link = next(alert["url"] for alert in hook.accepted if alert["run_id"] == typo)
            assert link == f"http://127.0.0.1:{up.port}/v2/runs/flow-run/{typo}"

            with project.lake.store.lock("build markets"):
                stopped = up.start_stuck()
                pid = int(up.get(f"flow_runs/{stopped}")["infrastructure_pid"])
                second.send_signal(signal.SIGTERM)
                assert second.wait(180) == 0
            with pytest.raises(ProcessLookupError):
                os.kill(pid, 0)
        assert [(a["run_id"], a["state"]) for a in hook.accepted[2:]] == [(stopped, "Crashed")]
        assert hook.accepted[2]["message"].startswith("Run it again")


@pytest.fixture
def client(tmp_path, prefect_server):
    """A client of a server without a worker, on which a daily schedule has been registered."""
    (tmp_path / "stayrank.toml").write_text(DAILY)
    with get_client(sync_client=True) as client:
        deploy.register(tmp_path / "stayrank.toml", owns_server=True)
        yield client
        for deployment in client.read_deployments():
            client.delete_deployment(deployment.id)
        client.delete_work_pool(deploy.POOL)


def test_a_restart_keeps_a_pause_an_edited_schedule_and_the_automation(tmp_path, client):
    config, nightly = tmp_path / "stayrank.toml", client.read_deployment_by_name(deploy.NIGHTLY)
    automations = client.read_automations_by_name(deploy.AUTOMATION)

    def restart():
        deploy.register(config, owns_server=True)
        found = client.read_deployment(nightly.id)
        return found.paused, [(entry.schedule.cron, entry.active) for entry in found.schedules]

    edited = nightly.schedules[0].schedule.model_copy(update={"cron": "30 4 * * *"})
    client.update_deployment_schedule(nightly.id, nightly.schedules[0].id, schedule=edited)
    client.update_deployment(nightly.id, DeploymentUpdate(description="Ask the night shift."))
    assert restart() == (False, [("30 4 * * *", True)])
    assert "30 4" in deploy.describe_schedule()
    client.request("PATCH", f"/work_queues/{nightly.work_queue_id}", json={"is_paused": True})
    assert "queue nightly is paused" in deploy.describe_schedule()
    client.request("PATCH", f"/work_pools/{deploy.POOL}", json={"is_paused": True})
    assert "pool stayrank is paused" in deploy.describe_schedule()
    (schedule,) = client.read_deployment_schedules(nightly.id)
    client.update_deployment_schedule(nightly.id, schedule.id, active=False)
    client.pause_deployment(nightly.id)
    assert restart() == (True, [("30 4 * * *", False)])
    assert "paused" in deploy.describe_schedule()
    config.write_text('[schedule]\ncron = "15 5 * * *"')
    assert restart() == (True, [("15 5 * * *", False)])
    assert client.read_automations_by_name(deploy.AUTOMATION)[0].id == automations[0].id


def test_the_newest_night_replaces_missed_ones_and_is_repeated_after_a_crash(client):
    nightly = client.read_deployment_by_name(deploy.NIGHTLY).id
    for days in (9, 8, 7):
        state = Scheduled(scheduled_time=LAST_DUE - timedelta(days=days))
        client.create_flow_run_from_deployment(nightly, state=state, tags=["auto-scheduled"])

    def after_catching_up(**options):
        upkeep.catch_up("UTC", **options)
        runs = client.read_flow_runs(sort="EXPECTED_START_TIME_ASC")
        return [run for run in runs if run.deployment_id == nightly]

    after_catching_up()
    *missed, newest = after_catching_up()
    assert [run.state_name for run in missed] == ["Missed"] * 3
    assert missed[0].name == f"nightly {(LAST_DUE - timedelta(days=9)).date()} (missed)"
    assert "stayrank backfill --from" in missed[0].state.message
    assert (newest.state_name, newest.expected_start_time) == ("Scheduled", LAST_DUE)

    client.set_flow_run_state(newest.id, Crashed(), force=True)
    assert len(after_catching_up()) == 4
    waiting = [run for run in after_catching_up(repeat_crashed=True) if run.state.is_scheduled()]
    assert [run.expected_start_time for run in waiting] == [LAST_DUE]


def test_a_run_is_dead_only_once_its_process_is(tmp_path, client):
    parameters = {"config": str(tmp_path / "stayrank.toml")}
    run = client.create_flow_run(nightly_flow, parameters=parameters, state=Running())

    def state():
        upkeep.mark_dead_runs(no_worker=False)
        return client.read_flow_run(run.id).state_name

    assert state() == "Running"  # on another machine, for all that is known
    with liveness.alive(run.id):
        assert state() == "Running"
    liveness._marker(run.id).touch()  # as a killed process leaves it
    assert state() == "Crashed"
    lake = Lake(tmp_path / "data_lake")
    record_start(lake, new_run_id(str(run.id)), NOW.date())
    alerts.attend(run.id)
    assert b"It was stopped before its end" in lake.store.get("report.html")
    client.set_flow_run_state(run.id, Running(), force=True)  # retried from the UI
    assert state() == "Running"
    client.delete_flow_run(run.id)


def test_the_catalogue_never_expires(monkeypatch):
    cache = collections.GLOBAL_COLLECTIONS_VIEW_CACHE
    monkeypatch.setattr(collections, "GLOBAL_COLLECTIONS_VIEW_CACHE", cache)
    server_process._use_packaged_catalogue()
    cache.expire(time.monotonic() + 10 * cache.ttl)
    held = collections.GLOBAL_COLLECTIONS_VIEW_CACHE
    assert set(held) == set(collections.KNOWN_VIEWS)
    assert "process" in json.dumps(held["aggregate-worker-metadata"])
