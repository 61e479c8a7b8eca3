"""A large site's night: its cost by stage, by the lake's age and by the log's size.

    python -m benchmarks.large_night [--cities 2000] [--millions 10] [--only s3 nights service]
    python -m benchmarks.large_night --cities 500 --millions 10 100 --only first

The log is simulated: a year of searches in daily files, for cities of 30 hotels. Each night is a
`stayrank run` of its own, and its cost is that process's CPU time, without Prefect's server. The
hundredth night is the second one again, on a copy of the lake that holds what 98 earlier nights
would have left after thinning. Both are run three times, and the median counts. Linux only.
"""

import argparse
import compileall
import os
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from datetime import UTC, date, datetime
from pathlib import Path
from statistics import median

import httpx
import pyarrow as pa
import pyarrow.compute as pc

import stayrank.flows
import stayrank.schemas
import stayrank.tasks
from benchmarks.daily_log import DAY, FIRST_NIGHT, SETTINGS, SHOWN, DailyLog
from stayrank.config import load_settings
from stayrank.flows.hosting.login import server_login
from stayrank.flows.hosting.server import free_port, local_server
from stayrank.lake import Lake
from stayrank.privacy import silence_telemetry
from stayrank.releases import overrides
from stayrank.releases.archive import BATCH_TABLES, write_batch
from stayrank.releases.changing import changing, swap
from stayrank.releases.live import open_release
from stayrank.releases.retention import KEPT_NIGHTS
from stayrank.weeks import monday_of, week_of

STAGE_COSTS = Path(__file__).with_name("stage_costs.py")


def run_night(folder: Path, name: str, as_of: date | None) -> float:
    """Run the flow, print what it cost, and give its CPU seconds."""
    lake = folder / "data_lake"
    before = {file: file.stat().st_mtime_ns for file in lake.rglob("*.parquet")}
    command = [sys.executable, STAGE_COSTS, "run", *([f"--as-of={as_of}"] if as_of else [])]
    with (folder / "said.txt").open("w") as said:
        child = subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, stderr=said)
        costs = [line for line in child.stdout.read().decode().splitlines() if "CPU s" in line]
        _, status, usage = os.wait4(child.pid, 0)
    told = (folder / "said.txt").read_text()
    if status:  # a night that released its cities despite a finding has still done all its work
        assert "Cities: " in told and ": failed." not in told, told
        print(f"  {name} raised {told.count('Fix the input')} or more findings on this clean log")
    new = [file for file in lake.rglob("*.parquet") if before.get(file) != file.stat().st_mtime_ns]
    seconds, size = usage.ru_utime + usage.ru_stime, sum(file.stat().st_size for file in new)
    print(
        f"  {name}: {seconds:.1f} CPU s, {usage.ru_maxrss / 1e6:.2f} GB, "
        f"wrote {len(new)} files of {size / 1e6:.1f} MB",
        *costs,
        sep="\n",
        flush=True,
    )
    return seconds


def add_earlier_nights(lake: Lake, count: int) -> None:
    """Copy the first night to the nights before it, and its first week to each earlier Sunday."""
    with changing(lake) as release:
        first, versions = release.record.where(release.record.rows["is_live"]), []
        stored = {t: release.archive.read_batch(t, first[0].batch, t.names) for t in BATCH_TABLES}
        for age in range(1, count + 1):
            as_of = FIRST_NIGHT - age * DAY
            back = monday_of(week_of(FIRST_NIGHT)) - monday_of(week_of(as_of))
            weeks = {v.week: week_of(monday_of(v.week) - back) for v in first}
            if age >= KEPT_NIGHTS:
                if as_of.weekday() != 6:
                    continue
                weeks = {min(weeks): min(weeks.values())}
            batch, then = f"{as_of}-copy", datetime.now(UTC) - age * DAY
            dated = {"as_of": as_of, "batch": batch, "computed_at": then}
            versions += [
                v._replace(week=weeks[v.week], name=f"{as_of}{v.name[10:]}", **dated)
                for v in first
                if v.week in weeks
            ]
            write_batch(lake, batch, {t: redated(rows, weeks, as_of) for t, rows in stored.items()})
        swap(lake, release, release.record.changed(versions))


def redated(rows: pa.Table, weeks: dict[str, str], as_of: date) -> pa.Table:
    rows = rows.filter(pc.is_in(rows["week"], pa.array([*weeks])))
    keys = rows.select(["week", "version"]).to_pandas()
    keys = {"week": keys["week"].map(weeks), "version": str(as_of) + keys["version"].str[10:]}
    for name, column in keys.items():
        rows = rows.set_column(rows.column_names.index(name), name, pa.array(column, pa.string()))
    return rows


def measure_nights(log: DailyLog, first: float) -> None:
    log.write_day(FIRST_NIGHT)
    folder, lake = log.folder, log.folder / "data_lake"
    young, aged = (shutil.copytree(lake, folder / name) for name in ("young", "aged"))
    with ProcessPoolExecutor(1) as pool:  # or this process's peak memory would count as the runs'
        pool.submit(add_earlier_nights, Lake(aged), 98).result()

    def night_on(copy: Path, name: str) -> float:
        shutil.rmtree(lake)
        shutil.copytree(copy, lake)
        return run_night(folder, name, FIRST_NIGHT + DAY)

    costs = [(night_on(young, "second night"), night_on(aged, "hundredth night")) for _ in range(3)]
    second, hundredth = map(median, zip(*costs, strict=True))
    run_night(folder, "the same night again", FIRST_NIGHT + DAY)
    print(f"  one new day costs {second / first:.1%} of a first run")
    print(f"  the hundredth costs {hundredth / second:.2f} times the second")


def answer(client: httpx.Client, city: str) -> int:
    offers = [{"hotel_id": number, "price": 100} for number in range(SHOWN)]
    search = {"city": city, "check_in": str(FIRST_NIGHT + 3 * DAY), "offers": offers}
    try:
        response = client.post("/v1/rank", json=search)
    except httpx.TransportError:
        return 0
    assert response.status_code != 422, response.text
    return response.status_code


def measure_service(folder: Path) -> None:
    """Time the first answer, and how soon the service takes up a new release."""
    lake, port, start = Lake(load_settings(folder / "stayrank.toml").lake), free_port(), time.time()
    command = [sys.executable, "-m", "stayrank", "serve", "--port", str(port)]
    with (
        subprocess.Popen(
            command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        ) as service,
        httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=60) as client,
    ):
        try:
            while answer(client, "City 0") != 200:
                assert service.poll() is None
                time.sleep(0.05)
            started = time.time() - start
            ticks = Path(f"/proc/{service.pid}/stat").read_text().split()[13:15]
            with ThreadPoolExecutor(1) as pool:  # the command goes on to copy `rankings`
                withdrawal = pool.submit(overrides.withdraw, lake, "City 0")
                while answer(client, "City 0") == 200:
                    time.sleep(0.1)
                record = Path(lake.store.location, "releases/all.parquet")
                followed = time.time() - record.stat().st_mtime
                withdrawal.result()
        finally:
            service.terminate()
    overrides.reinstate(lake, "City 0")
    cpu = sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")
    print(
        f"  service, {len(open_release(lake).cities):,} cities: first answer after {cpu:.1f} CPU s "
        f"({started:.1f} s); a new release is served after {followed:.1f} s",
        flush=True,
    )


def measure_s3(folder: Path, as_of: date) -> None:
    """Count what a night with nothing new downloads, from a moto server on loopback."""
    from stayrank.flows.nightly import nightly

    port, sizes = free_port(), dict[str, int]()
    address = f"http://127.0.0.1:{port}"
    os.environ |= dict.fromkeys(["AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3"], address)
    os.environ |= dict.fromkeys(["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"], "benchmark")
    (config := folder / "stayrank.toml").write_text(f'lake = "s3://lake/night"\n{SETTINGS}')

    def note_name(params: dict, context: dict, **_: object) -> None:
        context["table"] = params["Key"].split("/")[1]

    def count(parsed: dict, context: dict, **_: object) -> None:
        sizes[context["table"]] = sizes.get(context["table"], 0) + parsed.get("ContentLength", 0)

    command = [sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", str(port)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            transport = httpx.HTTPTransport(retries=8)
            httpx.Client(transport=transport, timeout=60).put(f"{address}/lake")
            store, local = Lake("s3://lake/night").store, folder / "data_lake"
            for file in filter(Path.is_file, local.rglob("*")):
                if file.parent.name != ".locks":
                    store.put(str(file.relative_to(local)), file.read_bytes())
            run_night(folder, "first night on S3, on a copy of the lake", as_of)
            client = store._files._client
            client.meta.events.register("before-parameter-build.s3.GetObject", note_name)
            client.meta.events.register("after-call.s3.GetObject", count)
            nightly(str(config), as_of)
            pages = client.get_paginator("list_objects_v2").paginate(Bucket="lake")
            whole = sum(pages.search("Contents[].Size"))
        finally:
            server.terminate()
    largest = sorted(sizes.items(), key=lambda pair: -pair[1])[:6]
    print(
        f"  an unchanged night downloads {sum(sizes.values()) / 1e6:.2f} of {whole / 1e6:.0f} MB "
        f"({sum(sizes.values()) / whole:.2%}). Most bytes: {dict(largest)}"
    )


def measure(root: Path, cities: int, millions: float, only: list[str]) -> float:
    """Make the measurements that are asked for, and give the first night's CPU seconds."""
    print(f"{cities:,} cities, {millions:g} million rows", flush=True)
    with tempfile.TemporaryDirectory() as temporary:
        log = DailyLog(Path(temporary), cities, millions).write()
        first = run_night(log.folder, "first night", FIRST_NIGHT)
        if "s3" in only:
            measure_s3(log.folder, FIRST_NIGHT)
            (log.folder / "stayrank.toml").write_text(SETTINGS)
        if "nights" in only:
            measure_nights(log, first)
        if "service" in only:
            measure_service(root / "one")
            measure_service(log.folder)
    return first


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cities", type=int, default=2000)
    parser.add_argument("--millions", type=float, nargs="+", default=[10], help="of rows")
    parser.add_argument("--only", nargs="+", default=["s3", "nights", "service"])
    given = parser.parse_args()
    silence_telemetry()
    for package in (stayrank, stayrank.flows, stayrank.schemas, stayrank.tasks):
        compileall.compile_dir(package.__path__[0], quiet=1)  # as installing it does
    with tempfile.TemporaryDirectory() as temporary, local_server(root := Path(temporary)) as url:
        os.environ |= {"PREFECT_API_URL": url, "PREFECT_API_AUTH_STRING": server_login(root)}
        one = DailyLog(root / "one", 1, 0.05).write()
        run_night(one.folder, "one city", FIRST_NIGHT)  # which also compiles the fit
        firsts = [measure(root, given.cities, size, given.only) for size in given.millions]
    if len(firsts) > 1:
        print(f"The last size's first night costs {firsts[-1] / firsts[0]:.1f} times the first's.")


if __name__ == "__main__":
    main()
