"""The service's speed beside a handler with a fixed answer, and its memory with many cities.

python benchmarks/service_load.py speed [--offers 200] [--seconds 10] [--rounds 3]    (needs wrk)
python benchmarks/service_load.py memory [--cities 1000] [--hotels 100]
"""

import argparse
import json
import multiprocessing
import re
import subprocess
import tempfile
import time
import warnings
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path

import httpx
import numpy as np
import pandas as pd
import psutil
from fastapi import Request, Response
from pydantic_core import to_json

import stayrank
from stayrank.lake import Lake
from stayrank.releases.models import save_model
from stayrank.schemas.rankings import RANKINGS
from stayrank.schemas.searches import SEARCH_DAYS, SEARCH_HOTELS
from stayrank.service.app import create_app, read_search
from stayrank.service.catalogue import Catalogue
from stayrank.service.server import LOOPBACK, following, listen, run
from stayrank.simulate.searches import ATTRIBUTES, Traffic, simulate_searches
from stayrank.simulate.world import Scenario, simulate
from stayrank.weeks import week_of

WRK = """
wrk.method, wrk.headers["Content-Type"] = "POST", "application/json"
wrk.body = io.open("body.json"):read("*a")
function done(total, latency)
  local failed = total.errors.status + total.errors.timeout + total.errors.read
  local median, tail = latency:percentile(50), latency:percentile(99)
  print("RESULT", total.requests, total.duration, median, tail, failed)
end
"""


def rank_simulated_city(hotels, evidence="bookings"):
    """Three weeks of one city whose hotels have 15 further attributes, and their model."""
    if evidence == "bookings":
        world = simulate(Scenario(cities=1, hotels=hotels, weeks=6, business_share=0.4))
        offers, demand = world.truth.rename(columns={"monday": "date"}), {"model": "logit"}
        tables = {"bookings": world.bookings, "rates": offers, "costs": offers}
        attributes = ["beach", "downtown", "rating", "category"]
    else:
        world = simulate_searches(Traffic(cities=1, hotels=hotels))
        tables, attributes, demand = {"searches": world.searches}, [*ATTRIBUTES], {}
    further = pd.DataFrame(np.random.default_rng(0).random((hotels, 15))).add_prefix("attribute_")
    tables["hotels"] = world.hotels.join(further.round(3))
    warnings.filterwarnings("ignore", "hotels: Columns not read")
    fitted = stayrank.fit(
        **{name: rows.assign(city="City") for name, rows in tables.items()},
        settings={"demand": demand, "sources": {"hotels": {"attributes": [*further, *attributes]}}},
    )
    weeks = [week_of(fitted.as_of + timedelta(weeks=n)) for n in range(3)]
    return fitted, {week: fitted.rank("City", week) for week in weeks}


def publish(lake, fitted, rankings, cities, model_id):
    save_model(lake, fitted.model.model_copy(update={"model_id": model_id}), fitted.as_of, model_id)
    if (
        fitted.model.kind == "choice"
    ):  # the service also loads these, for cities too thin to publish
        choices = fitted._rankers["City"].args[1]
        lake.write(SEARCH_HOTELS, choices.hotels, model_id)
        lake.write(SEARCH_DAYS, choices.days, model_id)
    for city in cities:
        for week, rows in rankings.items():
            ids = city[5:] + rows["hotel_id"]
            lake.write(
                RANKINGS, rows.assign(city=city, hotel_id=ids, model_id=model_id), city, week
            )


def run_server(location, listener):
    catalogue, fixed = Catalogue(Lake(location)), {}
    app = create_app(catalogue)

    @app.post("/fixed")
    async def answer_without_ranking(request: Request) -> Response:
        await read_search(request)
        return Response(to_json(fixed), media_type="application/json")

    @app.put("/fixed")
    async def fix(request: Request) -> None:
        fixed.update(await request.json())

    app.router.routes.insert(0, app.router.routes.pop(-2))  # so that routing never slows it
    with following(catalogue):
        run(app, listener)


@contextmanager
def serving(location):
    """One worker in its own process: a client, and the process."""
    with listen(LOOPBACK, 0) as listener:
        spawn = multiprocessing.get_context("spawn")
        worker = spawn.Process(target=run_server, args=[location, listener])
        worker.start()
        url = f"http://{LOOPBACK}:{listener.getsockname()[1]}"
        try:
            with httpx.Client(base_url=url, trust_env=False, timeout=120) as client:
                yield client, psutil.Process(worker.pid)
        finally:
            worker.terminate()
            worker.join()


def seconds_until(condition):
    start = time.monotonic()
    while not condition():
        if time.monotonic() - start > 900:
            raise TimeoutError
        time.sleep(0.1)
    return time.monotonic() - start


def cpu_seconds(process):
    return sum(process.cpu_times()[:2])


def wrk(folder, url, worker, connections, seconds):
    command = ["wrk", "-t1", f"-c{connections}", f"-d{seconds}s", "-s", "post.lua", url]
    before = cpu_seconds(worker)
    printed = subprocess.check_output(command, cwd=folder, text=True)
    count, micros, median, tail, failed = map(float, re.search("RESULT(.*)", printed)[1].split())
    return {
        "a second": count / micros * 1e6,
        "median ms": median / 1e3,
        "p99 ms": tail / 1e3,
        "CPU ms each": (cpu_seconds(worker) - before) / count * 1e3,
        "failed": failed,
    }


def speed(folder, options):
    for evidence in ("bookings", "searches"):
        (folder / evidence).mkdir()
        speed_of(folder / evidence, options)


def speed_of(folder, options):
    fitted, rankings = rank_simulated_city(options.offers + 50, folder.name)
    publish(Lake(folder), fitted, rankings, ["City"], "first")
    hotels = next(iter(rankings.values())).sample(options.offers, random_state=0)
    offers = hotels[["hotel_id", "price", "stars"]].to_dict("records")
    rating = "rating" if folder.name == "bookings" else "review_rating"
    bodies = {
        "prices": [{"hotel_id": o["hotel_id"], "price": round(o["price"], 2)} for o in offers],
    }
    bodies["prices and characteristics"] = [
        plain | {"characteristics": {"stars": o["stars"], rating: 4.2, "amenities": 9}}
        for plain, o in zip(bodies["prices"], offers, strict=True)
    ]
    search = {"city": "City", "check_in": str(fitted.as_of + timedelta(days=5)), "nights": 2}
    search["traveller"] = {"purpose": "business", "adults": 1}
    (folder / "post.lua").write_text(WRK)
    rows = []
    with serving(folder) as (client, worker):
        seconds_until(lambda: client.get("/healthz").is_success)
        for sent, body in bodies.items():
            (folder / "body.json").write_text(text := json.dumps(search | {"offers": body}))
            answer = client.post("/v1/rank", content=text).raise_for_status()
            client.put("/fixed", content=answer.content)
            assert client.post("/fixed", content=text).content == answer.content
            for connections in (1, 4) * options.rounds:
                for path in ("/fixed", "/v1/rank"):
                    found = wrk(
                        folder, f"{client.base_url}{path}", worker, connections, options.seconds
                    )
                    rows.append({"sent": sent, "connections": connections, "path": path} | found)
    keys = ["sent", "connections"]
    runs = pd.DataFrame(rows).groupby([*keys, "path"])
    table = runs.median().assign(failed=runs["failed"].sum())
    table["of fixed"] = table["a second"] / table["a second"].groupby(keys).transform("first")
    print(f"A model of simulated {folder.name}, with {len(fitted.model.terms)} terms.")
    print(f"{options.offers} offers a request; medians of rounds.")
    print(table.round(2).to_string())


def memory(folder, options):
    fitted, rankings = rank_simulated_city(options.hotels)
    lake, cities = Lake(folder), [f"City {n}" for n in range(options.cities)]
    print(f"{options.hotels} hotels a city, 3 weeks, {len(fitted.model.terms)} terms, simulated")

    def follows(city, model_id):
        body = {
            "city": city,
            "check_in": str(fitted.as_of),
            "offers": [{"hotel_id": 1, "price": 9}],
        }
        return client.post("/v1/rank", json=body).json().get("model_id") == model_id

    def report(title):
        print(f"{title}: {worker.memory_info().rss / 2**20:,.0f} MiB resident", flush=True)

    publish(lake, fitted, rankings, cities[:1], "first")
    with serving(folder) as (client, worker):
        seconds_until(lambda: client.get("/healthz").is_success)
        report("1 city")
    publish(lake, fitted, rankings, cities[1:], "first")
    with serving(folder) as (client, worker):
        wait = seconds_until(lambda: client.get("/healthz").is_success)
        report(
            f"{len(cities):,} cities, ready in {wait:.1f} s ({cpu_seconds(worker):.1f} s of CPU)"
        )
        time.sleep(3)
        before = cpu_seconds(worker)
        time.sleep(10)
        print(f"Watching an idle lake: {(cpu_seconds(worker) - before) / 10:.1%} of a core")
        for title, changed in (("one city", cities[:1]), ("every city", cities)):
            start, model_id = time.monotonic(), title.split()[0]
            publish(lake, fitted, rankings, changed, model_id)
            took = time.monotonic() - start
            wait = seconds_until(lambda: all(follows(c, model_id) for c in changed[:-30:-1]))  # noqa: B023
            report(f"A new model for {title}, written in {took:.1f} s, followed {wait:.1f} s later")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=["speed", "memory"])
    defaults = {"offers": 200, "seconds": 10, "rounds": 3, "cities": 1000, "hotels": 100}
    for name, default in defaults.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        {"speed": speed, "memory": memory}[options.measure](Path(scratch), options)
