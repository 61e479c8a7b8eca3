import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from pathlib import Path
from threading import Event

import httpx
import pytest
from servers import process

from stayrank.flows.hosting.server import free_port
from stayrank.lake import Lake
from stayrank.releases.overrides import roll_back, withdraw
from stayrank.schemas.demand import MODELS
from stayrank.schemas.rankings import RANKINGS, UNRANKED_HOTELS
from stayrank.service.catalogue import Catalogue
from stayrank.weeks import week_of


def ask(client, search):
    return client.post("/v1/rank", json=search)


def switch(client, lake, search, version):
    roll_back(lake, version.city, version.week, to=version.name)
    client.until(lambda: ask(client, search).json()["model_id"] == version.model_id)


def status(client):
    return client.get("/healthz").json()["status"]


def test_fifty_swaps_under_load_fail_no_request_and_mix_no_models(project, lake, serving, search):
    expected, done = set(), Event()
    with serving(lake) as client, ThreadPoolExecutor() as pool:
        for version in project.versions:
            switch(client, lake, search, version)
            expected.add((200, ask(client, search).text))

        def load():
            with httpx.Client(base_url=client.base_url, trust_env=False, timeout=60) as own:
                answers = (ask(own, search) for _ in iter(done.is_set, True))
                return [(answer.status_code, answer.text) for answer in answers]

        loads = [pool.submit(load) for _ in range(2)]
        try:
            for version in project.versions * 25:
                switch(client, lake, search, version)
        finally:
            done.set()
        seen = [answer for each in loads for answer in each.result()]
    assert len(expected) == 2
    assert len(seen) > 100
    assert set(seen) == expected


def test_a_first_publication_and_a_withdrawal_are_followed(project, tmp_path, serving, search):
    lake = Lake(tmp_path / "later")
    with serving(lake, wait=False) as client:
        assert (client.get("/healthz").status_code, ask(client, search).status_code) == (503, 503)
        shutil.copytree(project.settings.lake, tmp_path / "later")
        client.until(lambda: client.get("/healthz").json()["cities"] == 2)
        assert ask(client, search).status_code == 200
        for city in project.world.cities["city"]:
            withdraw(lake, city)
        client.until(lambda: client.get("/v1/cities").json() == [])
        assert ask(client, search).status_code == 404


def test_a_lost_or_damaged_lake_keeps_the_last_good_model(project, lake, serving, search):
    folder = Path(lake.store.location)
    file = next(folder.glob("rankings/port-alder*"))
    whole, older = file.read_bytes(), project.versions[0]

    def lose_the_model():
        lake.delete(MODELS, older.model_id)
        roll_back(lake, older.city, to=older.name)

    faults = [
        (lambda: folder.rename(f"{folder}-away"), lambda: Path(f"{folder}-away").rename(folder)),
        (lambda: file.write_bytes(whole[:-500]), lambda: file.write_bytes(whole)),
        (lose_the_model, lambda: file.write_bytes(whole)),
    ]
    with serving(lake, today=lambda: project.as_of + timedelta(days=3)) as client:
        before = ask(client, search).text
        for damage, mend in faults:
            damage()
            client.until(lambda: client.get("/healthz").json()["seconds_since_lake_read"] > 0.2)
            health = client.get("/healthz")
            assert (health.status_code, status(client), health.json()["age_days"]) == (
                200,
                "stale",
                3,
            )
            assert str(folder) not in health.text
            assert ask(client, search).text == before
            mend()
            client.until(lambda: status(client) == "ok")


def test_only_what_changed_is_read_and_past_weeks_are_let_go(project, lake, monkeypatch):
    catalogue, opened = Catalogue(lake), []
    catalogue.refresh()
    real = lake.store.open
    monkeypatch.setattr(lake.store, "open", lambda name: opened.append(name) or real(name))
    catalogue.refresh()
    assert opened == []

    later = project.as_of + timedelta(weeks=1)
    rows = project.live().assign(week=week_of(later), as_of=later)
    Lake(lake.store.location).write(RANKINGS, rows, "Port Alder", week_of(later))
    catalogue.refresh()
    assert opened
    assert all(f".{week_of(later)}." in name for name in opened)
    assert [*catalogue.weeks_of("Port Alder")] == [week_of(later)]

    lake.delete(RANKINGS, "Port Alder", week_of(later))
    catalogue.refresh()
    catalogue.refresh()
    assert [*catalogue.weeks_of("Port Alder")] == [project.week]


def test_a_hotel_that_was_sold_out_is_known_when_it_is_offered(project, lake):
    rows, catalogue = project.live(), Catalogue(lake)
    lake.write(UNRANKED_HOTELS, rows[:1], project.as_of, "Port Alder", project.week)
    lake.write(RANKINGS, rows[1:], "Port Alder", project.week)
    catalogue.refresh()
    scores = catalogue.weeks_of("Port Alder")[project.week].scorer.rank(rows[["hotel_id", "price"]])
    assert scores["is_known"].all()
    assert scores["hotel_id"].tolist() == rows["hotel_id"].tolist()


@pytest.mark.slow
def test_two_copies_follow_one_lake_on_s3(project, serving, search, monkeypatch):
    port, quiet = free_port(), {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{port}")
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "test")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "test")
    moto = [sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", port]
    with process(*moto, port=port, **quiet) as s3:
        httpx.put(f"http://127.0.0.1:{port}/lake", timeout=120, trust_env=False).raise_for_status()
        lake, folder = Lake("s3://lake/x"), Path(project.settings.lake)
        for file in folder.glob("*/*.parquet"):
            lake.store.put(file.relative_to(folder).as_posix(), file.read_bytes())
        with serving(lake) as one, serving(lake) as two:
            switch(one, lake, search, project.versions[0])
            two.until(lambda: ask(two, search).text == ask(one, search).text)
            for city in project.world.cities["city"]:
                if city != "Port Alder":
                    withdraw(lake, city)
            two.until(lambda: two.get("/healthz").json()["cities"] == 1)
            s3.kill()
            two.until(lambda: status(two) == "stale")
            assert ask(two, search).json()["model_id"] == project.versions[0].model_id
