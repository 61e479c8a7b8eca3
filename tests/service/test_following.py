import shutil
from concurrent.futures import ThreadPoolExecutor
from copy import copy
from datetime import UTC, datetime, time, timedelta
from pathlib import Path
from threading import Event

import httpx
import pytest
from servers import s3

from stayrank.lake import Lake
from stayrank.releases.overrides import roll_back, withdraw
from stayrank.service.catalogue import Catalogue


def ask(client, search):
    return client.post("/v1/rank", json=search)


def switch(client, lake, search, version):
    roll_back(lake, version.city, version.week, to=version.name)
    client.until(lambda: ask(client, search).json()["model_id"] == version.model_id)


def status(client):
    return client.get("/healthz").json()["status"]


def test_twenty_swaps_under_load_fail_no_request_and_mix_no_models(project, lake, serving, search):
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
            for version in project.versions * 10:
                switch(client, lake, search, version)
        finally:
            done.set()
        seen = [answer for each in loads for answer in each.result()]
    assert len(expected) == 2
    assert len(seen) > 40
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


def test_a_lost_or_damaged_lake_keeps_every_city_and_says_so(project, lake, serving, search):
    folder, older = Path(lake.store.location), project.versions[0]
    record = next(folder.glob("releases/*.parquet"))
    whole = record.read_bytes()

    def lose_the_models():
        roll_back(Lake(shutil.copytree(folder, f"{folder}-copy")), older.city, to=older.name)
        (folder / "city_models").rename(folder / "away")
        record.write_bytes(Path(f"{folder}-copy", "releases", record.name).read_bytes())

    faults = [
        (lambda: folder.rename(f"{folder}-away"), lambda: Path(f"{folder}-away").rename(folder)),
        (lambda: record.write_bytes(whole[:-500]), lambda: record.write_bytes(whole)),
        (record.unlink, lambda: record.write_bytes(whole)),
        (lose_the_models, lambda: (folder / "away").rename(folder / "city_models")),
    ]
    now = datetime.combine(project.as_of + timedelta(days=3), time(12), UTC)
    with serving(lake, clock=lambda: now) as client:
        before = ask(client, search).text
        shutil.rmtree(folder / "rankings")  # only a release takes a city out of service
        for damage, mend in faults:
            damage()
            client.until(lambda: client.get("/healthz").json()["seconds_since_lake_read"] > 0.2)
            health = client.get("/healthz")
            assert (health.status_code, status(client)) == (200, "stale")
            assert (health.json()["age_days"], health.json()["cities"]) == (3, 2)
            assert str(folder) not in health.text
            assert ask(client, search).text == before
            mend()
            client.until(lambda: status(client) == "ok")
        assert ask(client, search).json()["model_id"] == older.model_id


def test_an_unchanged_release_is_not_read_again(lake, monkeypatch):
    catalogue = Catalogue(lake)
    catalogue.refresh()
    monkeypatch.setattr(lake.store, "open", pytest.fail)
    catalogue.refresh()
    assert not catalogue.problem


def test_health_names_a_city_that_the_last_night_did_not_renew(project, tmp_path, serving):
    later = copy(project)
    later.settings = project.settings.model_copy(update={"lake": str(tmp_path / "lake")})
    shutil.copytree(project.settings.lake, later.settings.lake)
    with serving(Lake(later.settings.lake)) as client:
        assert client.get("/healthz").json()["stale_cities"] == {}
        later.rank(project.as_of + timedelta(days=1))
        client.until(lambda: client.get("/healthz").json()["stale_cities"])
        (other,) = {*project.world.cities["city"]} - {"Port Alder"}
        assert client.get("/healthz").json()["stale_cities"] == {other: str(project.as_of)}
        assert "stayrank_stale_cities 1.0" in client.get("/metrics").text


def test_two_copies_follow_a_release_on_s3(project, serving, search):
    with s3() as bucket:
        lake, folder = Lake(f"{bucket}/x"), Path(project.settings.lake)
        for file in folder.glob("*/*.parquet"):
            lake.store.put(file.relative_to(folder).as_posix(), file.read_bytes())
        with serving(Lake(f"{bucket}/x")) as one, serving(Lake(f"{bucket}/x")) as two:
            assert ask(two, search).json()["model_id"] == project.versions[1].model_id
            switch(one, lake, search, project.versions[0])
            two.until(lambda: ask(two, search).text == ask(one, search).text)
            withdraw(lake, "Port Alder")
            two.until(lambda: ask(two, search).status_code == 404)
