import shutil
import time
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from threading import Thread
from types import SimpleNamespace

import httpx
import pytest
from projects import Project, night_of_searches

from stayrank.config import Settings, load_settings
from stayrank.lake import Lake
from stayrank.releases.live import open_release
from stayrank.service.answers import Ranker
from stayrank.service.app import create_app
from stayrank.service.catalogue import Catalogue
from stayrank.service.server import LOOPBACK, DrainingServer, following, listen
from stayrank.simulate.loop import ATTRIBUTES, Loop, old_ranker
from stayrank.simulate.site import Site
from stayrank.tasks.rankings import collect_rates


@pytest.fixture(scope="session")
def project(tmp_path_factory):
    """Two cities. Port Alder's week has two versions, made by two models."""
    folder = tmp_path_factory.mktemp("service")
    project = Project(folder, hotels=60, business_share=0.4, travellers=15)
    project.text += "elasticity = -1.0\n"
    project.configure()
    project.rank(project.as_of)
    project.text = project.text.replace("elasticity = -1.0", "elasticity = -2.5")
    project.configure()
    project.rank(project.as_of, cities=project.world.cities["city"])
    collect_rates.fn(project.settings, project.as_of)
    project.versions = [
        *open_release(project.lake).record.newest_first("Port Alder", project.week)
    ][::-1]
    assert [version.verdict for version in project.versions] == ["passed", "passed"]
    return project


@pytest.fixture
def lake(project, tmp_path):
    """A copy that a test may change."""
    return Lake(shutil.copytree(project.settings.lake, tmp_path / "lake"))


@pytest.fixture(scope="session")
def search(project):
    """A request for all of Port Alder's hotels, at other prices than the published ones."""
    hotels = project.live().sort_values("hotel_id")
    offers = [
        {"hotel_id": id, "price": round(price * (0.7 + n % 7 / 10), 2)}
        for n, (id, price) in enumerate(zip(hotels["hotel_id"], hotels["price"], strict=True))
    ]
    check_in = str(project.as_of + timedelta(days=4))
    return {"city": "Port Alder", "check_in": check_in, "nights": 2, "offers": offers}


@pytest.fixture(scope="session")
def site(tmp_path_factory):
    """A simulated site's log, with one city that is ranked from it and one that is too thin."""
    folder = tmp_path_factory.mktemp("site")
    loop = Loop(Site(cities=2, hotels=30, travellers=120, shown=12, shuffled_share=0.2))
    log = loop.run(range(8), old_ranker).searches
    thick, thin = log["city"].value_counts().index
    few = log["search_id"].isin(log["search_id"][log["city"] == thin].unique()[:12])
    log = log[(log["city"] == thick) | few]
    (folder / "searches").mkdir()
    log.to_csv(folder / "searches" / "before.csv", index=False)
    text = f'[sources.searches]\npath = "searches"\nattributes = {[*ATTRIBUTES]}\n'
    (folder / "stayrank.toml").write_text(text)
    settings, as_of = load_settings(folder / "stayrank.toml"), loop.site.start + timedelta(days=8)
    night_of_searches(settings, as_of)
    now = datetime(as_of.year, as_of.month, as_of.day, 12, tzinfo=UTC)
    return SimpleNamespace(
        folder=folder,
        settings=settings,
        lake=Lake(settings.lake),
        loop=loop,
        log=log,
        thick=thick,
        thin=thin,
        as_of=as_of,
        now=now,
    )


@pytest.fixture(scope="session")
def serving():
    """Start a real server on 127.0.0.1, and give a client of it."""

    @contextmanager
    def serving(lake, ranker=None, wait=True, **options):
        catalogue = Catalogue(lake, poll_seconds=0.02)
        server = DrainingServer(create_app(catalogue, ranker or Ranker(Settings()), **options))
        with listen(LOOPBACK, 0) as listener, following(catalogue):
            url = f"http://{LOOPBACK}:{listener.getsockname()[1]}"
            thread = Thread(target=server.run, args=[[listener]])
            thread.start()
            try:
                with httpx.Client(base_url=url, trust_env=False, timeout=60) as client:
                    client.until = until
                    until(lambda: client.get("/healthz").is_success or not wait)
                    yield client
            finally:
                server.should_exit = True
                thread.join()

    return serving


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@pytest.fixture(scope="module")
def client(project, serving):
    with serving(project.lake) as client:
        yield client
