"""The service's speed beside a handler that scores with LightGBM, and its start with many cities.

python benchmarks/service_load.py speed [--offers 200] [--seconds 5] [--rounds 3]    (needs wrk)
python benchmarks/service_load.py cities [--cities 2000] [--hotels 100]
"""

import argparse
import json
import multiprocessing
import re
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path

import httpx
import numpy as np
import pandas as pd
import psutil
import pyarrow as pa

import stayrank
from stayrank.lake import Lake
from stayrank.model import Traveller, Trip, match_offers, score
from stayrank.model.placing import read_placing
from stayrank.model.reasons import give_reasons
from stayrank.model.rules import apply_rules
from stayrank.releases.archive import BATCH_TABLES
from stayrank.releases.drafts import Draft
from stayrank.releases.live import open_release
from stayrank.releases.publish import publish
from stayrank.service.answers import Ranker
from stayrank.service.app import create_app
from stayrank.service.catalogue import Catalogue
from stayrank.service.server import LOOPBACK, following, listen, run
from stayrank.simulate.loop import ATTRIBUTES, HOTEL_ATTRIBUTES, Loop, old_ranker
from stayrank.simulate.site import Site

DAYS, TREES = 7, 300
AS_OF = Site().start + timedelta(days=DAYS)
CHECK_IN = AS_OF + timedelta(days=5)
OF_HOTEL = ["stars", "review_rating", "usual_price", *HOTEL_ATTRIBUTES]
OF_OFFER = [name for name in ATTRIBUTES if name not in HOTEL_ATTRIBUTES]
OF_SEARCH = ["nights", "lead_days", "adults", "children", "rooms"]
SETTINGS = f"""
[sources.searches]
path = "searches.parquet"
attributes = {[*ATTRIBUTES]}
"""
RULES = """
[ranking]
commission_weight = 1
sponsored_places = [1, 6]
max_in_top_ten = {chain = 2}

[variants.a]
share = 0.5
[variants.b]
share = 0.5
commission_weight = 0.5
"""
WRK = """
wrk.method, wrk.headers["Content-Type"] = "POST", "application/json"
wrk.body = io.open("body.json"):read("*a")
function done(total, latency)
  local failed = total.errors.status + total.errors.timeout + total.errors.read
  print("RESULT", total.requests, total.duration, latency:percentile(99), failed)
end
"""


def release_site(folder, log):
    """Run a night on a search log, and give the settings."""
    log.to_parquet(folder / "searches.parquet")
    (folder / "stayrank.toml").write_text(SETTINGS)
    (folder / "rules.toml").write_text(SETTINGS + RULES)
    night = [sys.executable, "-m", "stayrank", "run", "--as-of", str(AS_OF)]
    subprocess.run(night, cwd=folder, check=True, capture_output=True)
    return stayrank.load_settings(folder / "stayrank.toml")


class LambdaMart(Ranker):
    """The peer: the same routes, checks and encoder, with LightGBM's scores and nothing else."""

    def __init__(self, settings, folder):
        import lightgbm

        super().__init__(settings)
        self.booster = lightgbm.Booster(model_file=folder / "trees.txt")
        hotels = pd.read_parquet(folder / "hotels.parquet")
        self.rows, self.facts = {id: n for n, id in enumerate(hotels.index)}, hotels.to_numpy()

    @staticmethod
    def train(folder, log):
        import lightgbm

        log = log.sort_values(["search_id", "position"])
        hotels = log.groupby("hotel_id").agg({**dict.fromkeys(OF_HOTEL, "last"), "clicked": "mean"})
        hotels.astype(float).to_parquet(folder / "hotels.parquet")
        rest = log[["price", *OF_OFFER, *OF_SEARCH]].to_numpy(float)
        x = np.column_stack([hotels.loc[log["hotel_id"]].to_numpy(float), rest])
        gains, sizes = log["clicked"] * 1 + log["booked"] * 1, log.groupby("search_id").size()
        options = {"objective": "lambdarank", "verbose": -1, "num_threads": 1}
        trees = lightgbm.train(options, lightgbm.Dataset(x, gains, group=sizes), TREES)
        trees.save_model(folder / "trees.txt")

    def answer(self, served, search, now):
        offers, who = search.offers, search.traveller
        sent = [offer.get("characteristics", {}) for offer in offers]
        trip = [search.nights, search.lead_days, who.adults, who.children, who.rooms]
        x = np.column_stack(
            [
                self.facts[[self.rows[offer["hotel_id"]] for offer in offers]],
                [offer["price"] for offer in offers],
                np.array([[one.get(name) for one in sent] for name in OF_OFFER], float).T,
                np.tile(np.array(trip, float), (len(offers), 1)),
            ]
        )
        scores = self.booster.predict(x, num_threads=1)
        order, scores = np.argsort(-scores).tolist(), scores.tolist()
        hotels = [
            {"hotel_id": offers[n]["hotel_id"], "rank": rank, "score": scores[n], "is_known": True}
            for rank, n in enumerate(order, 1)
        ]
        return {"random_order": False, "is_new_city": False, "variant": None, "hotels": hotels}


def run_server(config, is_peer, listener):
    settings = stayrank.load_settings(config)
    catalogue = Catalogue(Lake(settings.lake))
    with following(catalogue):
        ranker = LambdaMart(settings, config.parent) if is_peer else Ranker(settings)
        run(create_app(catalogue, ranker), listener)


@contextmanager
def serving(config, is_peer=False):
    """One worker in its own process, once it is ready: a client, and the process."""
    with listen(LOOPBACK, 0) as listener:
        spawn = multiprocessing.get_context("spawn")
        worker = spawn.Process(target=run_server, args=[config, is_peer, listener])
        worker.start()
        url = f"http://{LOOPBACK}:{listener.getsockname()[1]}"
        try:
            with httpx.Client(base_url=url, trust_env=False, timeout=120) as client:
                seconds_until(lambda: client.get("/healthz").is_success)
                yield client, psutil.Process(worker.pid)
        finally:
            worker.terminate()
            worker.join()


def seconds_until(condition):
    start = time.monotonic()
    while not condition():
        if time.monotonic() - start > 300:
            raise TimeoutError
        time.sleep(0.1)
    return time.monotonic() - start


def cpu_seconds(process):
    return sum(process.cpu_times()[:2])


def wrk(folder, client, worker, seconds):
    command = ["wrk", "-t1", "-c4", f"-d{seconds}s", "-s", "post.lua", f"{client.base_url}/v1/rank"]
    before = cpu_seconds(worker)
    printed = subprocess.check_output(command, cwd=folder, text=True)
    count, micros, tail, failed = map(float, re.search("RESULT(.*)", printed)[1].split())
    return {
        "a second": count / micros * 1e6,
        "a CPU second": count / (cpu_seconds(worker) - before),
        "p99 ms": tail / 1e3,
        "failed": failed,
    }


def request_bodies(offers, city):
    """A search with bare prices, and one with all that the reasons and the rules can use."""
    search = {"city": city, "check_in": str(CHECK_IN), "nights": 2, "lead_days": 5}
    search["traveller"] = {"id": "v1", "adults": 2, "children": 0, "rooms": 1}
    bare = offers[["hotel_id", "price"]].to_dict("records")
    full = offers[["hotel_id", "price", "commission"]].to_dict("records")
    for n, (offer, facts) in enumerate(zip(full, offers[OF_OFFER].to_dict("records"), strict=True)):
        offer["characteristics"] = facts | {"chain": f"Chain {n % 12}"}
    full[0]["pinned_at"], full[1]["is_sponsored"], full[2]["is_sponsored"] = 3, True, True
    return search | {"offers": bare}, search | {"offers": full}


def library_beside_service(settings, offers, city):
    """Time `rank_offers` on a frame, and the calls with which the service scores the same."""
    market, trip = stayrank.open_market(settings, city), Trip(CHECK_IN, 2, 5, 2, 0, 1)
    frame, model = offers[["hotel_id", "price", *OF_OFFER]], market.model
    columns = frame.to_dict("list")

    def as_the_service():
        matched = match_offers(model, columns["hotel_id"], columns["price"], columns)
        scores = score(model, matched, Traveller(trip=trip))
        give_reasons(model, matched, scores.weights, columns, None, settings.labels)
        placing = read_placing(model, matched, columns, settings.ranking)
        apply_rules(scores.rank, scores.advantage, matched.prices, placing, settings.ranking)

    def micros(job):
        start = time.process_time()
        for _ in range(100):
            job()
        return (time.process_time() - start) * 1e4

    jobs = as_the_service, lambda: market.rank_offers(frame, trip=trip)
    own, library = np.median([[*map(micros, jobs)] for _ in range(5)], axis=0)
    print(f"Scoring: {own:,.0f} µs. rank_offers: {library:,.0f} µs, or {library / own:.2f} times.")


def speed(folder, options):
    loop = Loop(Site(hotels=options.offers + 50, travellers=300, shuffled_share=0.5))
    log = loop.run(range(DAYS), old_ranker).searches
    settings, city = release_site(folder, log), log["city"][0]
    LambdaMart.train(folder, log)
    offers = log.drop_duplicates("hotel_id").sample(options.offers, random_state=0)
    library_beside_service(settings, offers, city)
    (folder / "post.lua").write_text(WRK)
    rows, bodies = [], request_bodies(offers, city)
    cases = {"prices": ("stayrank.toml", bodies[0]), "facts and rules": ("rules.toml", bodies[1])}
    with serving(folder / "stayrank.toml", is_peer=True) as peer:
        for case, (config, body) in cases.items():
            (folder / "body.json").write_text(json.dumps(body))
            with serving(folder / config) as ours:
                for _ in range(options.rounds):
                    for handler, server in (("LightGBM", peer), ("stayrank", ours)):
                        found = wrk(folder, *server, options.seconds)
                        rows.append({"sent": case, "handler": handler} | found)
    runs = pd.DataFrame(rows).groupby(["sent", "handler"], sort=False)
    print(f"{options.offers} simulated offers a request; medians of {options.rounds} rounds.")
    print(runs.median().assign(failed=runs["failed"].sum()).round(1).to_string())


def release_copies(lake, originals, cities, as_of):
    """Release one city's weeks under many names and a later date, without fitting them again."""
    archive, name = open_release(lake).archive, f"{as_of}-copy"
    changed = {"name": name, "as_of": as_of, "computed_at": datetime.now(UTC)}
    versions = [version._replace(city=city, **changed) for city in cities for version in originals]
    tables = {}
    for table in BATCH_TABLES:
        one = pa.concat_tables(archive.rows(table, version) for version in originals)
        rows = pa.concat_tables([one] * len(cities))
        names = {"city": np.repeat(cities, len(one)), "version": np.full(len(rows), name)}
        for column, values in names.items():
            place = rows.column_names.index(column)
            rows = rows.set_column(
                place, rows.field(place), pa.array(values, rows.field(place).type)
            )
        tables[table] = rows
    publish(lake, [Draft([], versions, tables)], as_of, is_nightly=True)


def cities(folder, options):
    log = Loop(Site(hotels=options.hotels, travellers=150)).run(range(DAYS), old_ranker).searches
    lake, config = Lake(release_site(folder, log).lake), folder / "stayrank.toml"
    originals = open_release(lake).current()
    names = sorted(f"City {n}" for n in range(options.cities - 1))
    print(f"{options.hotels} simulated hotels a city, {len(originals)} weeks.")

    def report(title, worker):
        memory = worker.memory_info().rss / 2**20
        print(f"{title}: ready after {cpu_seconds(worker):.2f} CPU s, with {memory:,.0f} MiB")

    with serving(config) as (_, worker):
        report("1 city", worker)
    release_copies(lake, originals, names, AS_OF + timedelta(days=1))
    with serving(config) as (client, worker):
        report(f"{client.get('/healthz').json()['cities']:,} cities", worker)
        before, night = cpu_seconds(worker), AS_OF + timedelta(days=2)
        release_copies(lake, originals, names, night)
        wait = seconds_until(lambda: client.get("/healthz").json()["as_of"] == str(night))
        spent = cpu_seconds(worker) - before
        print(f"A night was followed {wait:.1f} s after its release, for {spent:.2f} CPU s.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=["speed", "cities"])
    defaults = {"offers": 200, "seconds": 5, "rounds": 3, "cities": 2000, "hotels": 100}
    for name, default in defaults.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        {"speed": speed, "cities": cities}[options.measure](Path(scratch), options)
