import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import httpx
import pandas as pd
import pytest
from prefect import get_client
from prefect.events import Event
from prefect.states import Completed
from prefect.workers.process import ProcessWorker
from projects import Project
from servers import is_listening, logged_in, postgresql, process, s3, wait_until, webhook
from support import ROOT, needs, stayrank

from benchmarks import crashes
from stayrank.errors import StayrankError
from stayrank.flows import alerts
from stayrank.flows.hosting import deploy, upkeep
from stayrank.flows.hosting.login import server_login
from stayrank.flows.hosting.server import free_port, local_server
from stayrank.flows.nightly import nightly
from stayrank.schemas.rankings import RANKINGS
from stayrank.simulate.searches import world_searches

PYTHON = (sys.executable, "-m")


def ask(api, what, **query):
    return api.post(f"{what}/filter", json=query).raise_for_status().json()


@pytest.mark.slow
@pytest.mark.parametrize("database", ["SQLite", "PostgreSQL"])
def test_up_runs_the_scheduled_deployment_and_stops_cleanly(tmp_path, offline, database):
    # A zone whose date is not UTC's, and will not change during the test.
    zone = "Etc/GMT+12" if datetime.now(UTC).hour < 11 else "Pacific/Kiritimati"
    today, port = datetime.now(ZoneInfo(zone)).date(), free_port()
    api = logged_in(f"http://127.0.0.1:{port}/api", offline["PREFECT_HOME"])
    with ExitStack() as stack:
        settings = f'[schedule]\ncron = "* * * * * */15"\ntime_zone = "{zone}"\n'
        if database == "PostgreSQL":
            url = stack.enter_context(postgresql())
            settings += f'[operations]\ndatabase_url = "{url}?sslmode=disable"'
        start = today - timedelta(days=today.weekday(), weeks=5)
        project = Project(tmp_path, tail=settings, start=start, cities=1)
        command = [*PYTHON, "stayrank", "up", "--port", port]
        up = stack.enter_context(
            process(*command, cwd=tmp_path, env=offline, stdout=subprocess.PIPE, text=True)
        )
        assert up.stdout.readline() == f"Prefect UI: http://127.0.0.1:{port}\n"
        assert "<html" in httpx.get(f"http://127.0.0.1:{port}/", follow_redirects=True).text
        assert api.get("health", headers={"Host": "elsewhere.test"}).status_code == 400
        assert "prefect" in api.get("collections/views/aggregate-worker-metadata").json()
        queues = {d["name"]: d["work_queue_name"] for d in ask(api, "deployments")}
        assert queues == dict.fromkeys(["nightly", "surveys", "patterns"], "nightly") | {
            "backfill": "backfill"
        }
        assert len(ask(api, "automations")) == 1

        ended = {"state": {"type": {"any_": ["COMPLETED", "FAILED", "CRASHED"]}}}
        run = wait_until(lambda: ask(api, "flow_runs", flow_runs=ended), "a scheduled run")[0]
        assert (run["state_name"], run["name"]) == ("Completed", f"nightly {today}")
        under_way = {"state": {"type": {"any_": ["RUNNING"]}}}
        assert len(ask(api, "flow_runs", flow_runs=under_way)) <= 1
        with project.lake.store.lock("release"):  # keeps the next run from ending
            wait_until(lambda: ask(api, "flow_runs", flow_runs=under_way), "the next run")
            up.send_signal(signal.SIGINT)
            assert up.wait(120) == 0
        assert not is_listening(port)
    if database == "SQLite":
        states = pd.read_sql("select * from flow_run", f"sqlite:///{tmp_path}/prefect/prefect.db")
        assert "RUNNING" not in set(states["state_type"])
    assert set(project.lake.read(RANKINGS)["as_of"].dt.date) == {today}
    assert (tmp_path / "prefect/prefect.db").exists() == (database == "SQLite")


@pytest.mark.slow
def test_a_server_alone_marks_a_silent_run_as_crashed_and_alerts_once(tmp_path, monkeypatch):
    monkeypatch.setattr(deploy, "SILENCE", timedelta(seconds=10))  # the least that Prefect allows
    (tmp_path / "prefect").mkdir()
    with (
        webhook() as hook,
        local_server(tmp_path / "prefect", port=free_port()) as url,
        logged_in(url, tmp_path / "prefect") as api,
        get_client(sync_client=True) as client,
    ):
        project = Project(tmp_path, tail=hook.setting)
        deploy.prepare(str(project.config))
        environment = os.environ | {
            "PREFECT_API_URL": url,
            "PREFECT_API_AUTH_STRING": server_login(tmp_path / "prefect"),
        }
        with (
            project.lake.store.lock("build markets"),  # keeps the run from ending
            process(*PYTHON, "stayrank", "run", cwd=tmp_path, env=environment) as run,
        ):
            wait_until(lambda: ask(api, "task_runs"), "the first task")
            run.kill()
        wait_until(lambda: hook.accepted, "the alert", 120)
        # A heartbeat with no end after it, as when the event of a run's end is held back.
        good = client.create_flow_run(nightly, state=Completed())
        flow = {"prefect.resource.role": "flow", "prefect.resource.name": nightly.name}
        beat = Event(
            event="prefect.flow-run.heartbeat",
            resource={"prefect.resource.id": f"prefect.flow-run.{good.id}"},
            related=[flow | {"prefect.resource.id": f"prefect.flow.{good.flow_id}"}],
        )
        api.post("events", json=[beat.model_dump(mode="json")])
        refused = {"filter": {"event": {"name": ["prefect.automation.action.failed"]}}}
        wait_until(lambda: ask(api, "events", **refused)["events"], "the good run's timer", 60)
        upkeep.RedRuns(hook.url).attend()
        time.sleep(10)
        states = {run["state_name"]: run["state"]["message"] for run in ask(api, "flow_runs")}
    assert states == {"Completed": None, "Crashed": alerts.SILENT}
    assert [alert["message"] for alert in hook.accepted] == [alerts.SILENT]


@pytest.mark.slow
def test_commands_without_a_server_share_one_and_keep_their_history(tmp_path, offline):
    project = Project(tmp_path)
    weeks = ["--from", project.weeks_back(1), "--to", project.week]
    later = project.as_of + timedelta(days=1)
    with (
        process(*PYTHON, "stayrank", "run", "--as-of", later, cwd=tmp_path, env=offline) as run,
        process(*PYTHON, "stayrank", "backfill", *weeks, cwd=tmp_path, env=offline) as backfill,
    ):
        assert (run.wait(500), backfill.wait(500)) == (0, 0)
    wait_until(
        lambda: not list(tmp_path.glob("prefect/stayrank-servers/*/*.users")), "the server's end"
    )
    assert project.live()["as_of"].iloc[0].date() == later
    stages = pd.read_parquet(tmp_path / "data_lake/runs")
    recorded = pd.read_sql("select * from task_run", f"sqlite:///{tmp_path}/prefect/prefect.db")
    assert set(recorded["state_name"]) == {"Completed"}
    assert sorted(recorded["name"]) == sorted(stages["stage"][stages["status"] != "skipped"])
    assert f"rank from bookings 1/1 as of {later}" in set(recorded["name"])


def test_plain_prefect_deploy_registers_parameters_that_the_flows_accept(tmp_path, prefect_server):
    project = Project(tmp_path)
    shutil.copy(ROOT / "prefect.yaml", tmp_path)
    template = ProcessWorker.get_default_base_job_template()
    pool = {"name": "stayrank", "type": "process", "base_job_template": template}
    api = logged_in(prefect_server, os.environ["PREFECT_HOME"])
    api.post("work_pools/", json=pool).raise_for_status()
    subprocess.run([*PYTHON, "prefect", "--no-prompt", "deploy", "--all"], cwd=tmp_path, check=True)
    deployments = {d["name"]: d for d in ask(api, "deployments")}
    assert len(deployments) == 4
    for deployment in deployments.values():
        assert deployment["parameters"] == {"config": str(project.config)}
        assert "config" in deployment["parameter_openapi_schema"]["properties"]
        assert deployment["global_concurrency_limit"]["limit"] == 1
    form = deployments["backfill"]["parameter_openapi_schema"]
    assert form["required"] == ["first_week", "last_week"]
    queues = {q["name"]: q["priority"] for q in ask(api, "work_pools/stayrank/queues")}
    assert queues["nightly"] < queues["backfill"]


@pytest.mark.slow
def test_dask_and_s3_give_the_rankings_of_a_local_run(tmp_path, prefect_server):
    scheduler = free_port()
    address = f"tcp://127.0.0.1:{scheduler}"
    project, source = Project(tmp_path), '[sources.searches]\npath = "searches.csv"\n'
    searches = world_searches(project.world, days=7, travellers=60)
    searches.to_csv(tmp_path / "searches.csv", index=False)
    project.configure(tail=source)
    nightly(str(project.config), project.as_of)
    local = project.lake.read(RANKINGS)
    assert 0 < (local["evidence"] == "searches").mean() < 1

    loopback = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    with (
        s3(),
        process(*PYTHON, "dask", "scheduler", *loopback, "--port", scheduler, port=scheduler),
        process(*PYTHON, "dask", "worker", address, *loopback, "--nworkers", 2, "--nthreads", 1),
    ):
        project.configure(
            'lake = "s3://lake/x"', f'{source}[operations]\ndask_scheduler = "{address}"'
        )
        from distributed import Client

        with Client(address, set_as_default=False) as cluster:
            cluster.wait_for_workers(2)
            stayrank("run", "--as-of", project.as_of, cwd=tmp_path)
            executed = cluster.run(lambda dask_worker: dask_worker.state.executed_count)
        assert len(executed) == 2
        assert all(executed.values())
        pd.testing.assert_frame_equal(project.lake.read(RANKINGS), local)


@pytest.mark.slow
def test_a_killed_run_and_a_killed_backfill_recover(tmp_path, prefect_server):
    assert len(list(crashes.Trials(tmp_path).of_commands(2))) == 2


@pytest.mark.slow
def test_a_full_disk_loses_nothing(tmp_path, prefect_server):
    project, disk = Project(tmp_path), tmp_path / "data_lake"
    tomorrow = project.as_of + timedelta(days=1)
    disk.mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=8m", "tmpfs", disk]
    needs(sys.platform == "linux" and subprocess.run(mount).returncode == 0, "the right to mount")
    try:
        nightly(str(project.config), project.as_of)
        before = crashes.read_everything(disk)["rankings"]
        (disk / "ballast").write_bytes(bytes(shutil.disk_usage(disk).free - 40_000))
        with pytest.raises(StayrankError, match=r"^Check free space"):
            nightly(str(project.config), tomorrow)
        assert len(crashes.read_everything(disk)["rankings"]) == len(before)
        (disk / "ballast").unlink()
        nightly(str(project.config), tomorrow)
        recovered = project.lake.read(RANKINGS)
    finally:
        subprocess.run(["umount", "--lazy", disk], check=True)
    nightly(str(project.config), tomorrow)
    pd.testing.assert_frame_equal(recovered, project.lake.read(RANKINGS))
