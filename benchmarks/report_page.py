"""Time, memory and size of the report, and how quickly Chromium shows it.

    python benchmarks/report_page.py stayrank-demo/stayrank.toml [--hotels 1500 15000]

The project's first ranking is repeated to fill cities of `--city-size` hotels over `--weeks`, in
a copy of its lake. The peer is `DataFrame.to_html` of the rankings that the report embeds: a plain
table, without charts or a picker.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

import numpy as np
import pandas as pd
from playwright.sync_api import sync_playwright

from stayrank.config import Settings, load_settings
from stayrank.lake import Lake
from stayrank.model import CityModel, Hotels
from stayrank.releases.checks import Evidence
from stayrank.releases.drafts import Drafter, Origin
from stayrank.releases.live import open_release
from stayrank.releases.publish import publish
from stayrank.report.contents import FILE, plan_report
from stayrank.report.stored import store_report
from stayrank.schemas.rankings import RANKINGS
from stayrank.schemas.releases import RELEASES
from stayrank.weeks import week_of

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
ACTIONS = {
    "sort by name": "document.querySelector('[data-sort=name]').click()",
    "change week": "week.selectedIndex = 0; week.dispatchEvent(new Event('change'))",
}


def fill(lake: Lake, settings: Settings, cities: int, size: int, weeks: int) -> None:
    """Replace the release with cities whose hotels are drawn from its first one."""
    release, random = open_release(lake), np.random.default_rng(0)
    model = release.model(release.all_ranked()[0])
    lake.delete(RELEASES)
    rows, arrays = random.choice(model.for_sale, size), {}
    for name, values in vars(model.hotels).items():
        is_named = isinstance(values, dict)
        arrays[name] = {n: v[rows] for n, v in values.items()} if is_named else values[rows]
    arrays["hotel_id"] = np.array([f"h{k}" for k in range(size)], object)
    for name in ("latitude", "longitude"):
        arrays[name] += random.normal(0, 0.005, size)
    for back in reversed(range(weeks)):
        as_of = model.as_of - timedelta(weeks=back)
        dated = replace(model, hotels=Hotels(**arrays), week=week_of(as_of), as_of=as_of)
        release_copies(lake, settings, dated, cities)


def release_copies(lake: Lake, settings: Settings, model: CityModel, cities: int) -> None:
    origin = Origin(model.as_of, model.model_id, "", False)
    drafter = Drafter(open_release(lake), origin, settings.checks)
    evidence = Evidence(10 * len(model.hotels))
    markets = {f"City {k + 1}": [model.week] for k in range(cities)}
    draft = drafter.draft(
        markets, lambda city, _: drafter.add({"0": replace(model, city=city)}, evidence)
    )
    publish(lake, [draft], model.as_of, is_nightly=False)


def browse(path: Path) -> str:
    """Main-thread CPU time, layout included, to open the page and for each action."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)
        page = browser.new_page(offline=True)
        session, spent, times = page.context.new_cdp_session(page), 0.0, []
        session.send("Performance.enable", {"timeDomain": "threadTicks"})
        page.goto(path.as_uri(), timeout=300_000)
        actions = ACTIONS if path.name == FILE else {}
        for name, script in ({"open": ""} | actions).items():
            page.evaluate(f"() => {{ {script}; return document.body.offsetHeight }}")
            metrics = session.send("Performance.getMetrics")["metrics"]
            total = next(m["value"] for m in metrics if m["name"] == "TaskDuration")
            times.append(f"{name} {1000 * (total - spent):,.0f} ms")
            spent = total
    return f"{path.stat().st_size / 1e6:.1f} MB; {', '.join(times)}"


def measure(settings: Settings, config: Path, with_peer: bool) -> None:
    lake, start = Lake(settings.lake), time.perf_counter()
    command = [sys.executable, "-m", "stayrank", "report", "--config", str(config)]
    _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
    assert status == 0
    wall, start = time.perf_counter() - start, time.process_time()
    store_report(lake, settings)
    print(
        f"  stayrank report: {usage.ru_utime + usage.ru_stime:.1f} CPU s, {wall:.1f} s wall, "
        f"{usage.ru_maxrss / 1000:.0f} MB of memory; unchanged {time.process_time() - start:.2f} s"
    )
    print(f"  its page: {browse(Path(settings.lake, FILE))}")
    if with_peer:
        start, plain = time.process_time(), config.with_name("plain.html")
        weeks = {version.week for version in plan_report(lake, settings).shown}
        rows = pd.concat(lake.read(RANKINGS, week) for week in weeks)
        rows[["city", "week", "rank", "name", "stars", "price", "value"]].to_html(plain)
        print(f"  to_html: {time.process_time() - start:.1f} CPU s; {browse(plain)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("config", help="Settings of a project that has run, such as the demo.")
    parser.add_argument("--hotels", type=int, nargs="+", default=[1500, 15_000])
    parser.add_argument("--city-size", type=int, default=1500)
    parser.add_argument("--weeks", type=int, default=8)
    given = parser.parse_args()
    for hotels in given.hotels:
        with tempfile.TemporaryDirectory() as folder:
            shutil.copytree(load_settings(given.config).lake, Path(folder, "data_lake"))
            config = Path(folder, "stayrank.toml")
            config.write_text("simulated = true\n")
            settings, cities = load_settings(config), max(hotels // given.city_size, 1)
            fill(Lake(settings.lake), settings, cities, given.city_size, given.weeks)
            print(f"{cities} × {given.city_size:,} hotels, {given.weeks} weeks", flush=True)
            measure(settings, config, with_peer=hotels == min(given.hotels))


if __name__ == "__main__":
    main()
