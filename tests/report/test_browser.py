"""The report in a real Chromium."""

import json
import shutil
from datetime import timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import sync_playwright
from projects import Project
from support import needs

from stayrank.publishing.models import load_model
from stayrank.publishing.published import previous_ranking
from stayrank.ranking.explain import explain_hotel
from stayrank.schemas.demand import WILLINGNESS_TO_PAY
from stayrank.schemas.facts import RankingFacts
from stayrank.schemas.patterns import PATTERN_RULES
from stayrank.schemas.rankings import PARTS, RANKINGS
from stayrank.schemas.surveys import MOTIVE_NOTES, MOTIVE_RULES
from stayrank.tasks.report import write_report

QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
]
HOSTILE = [
    "</script><script>window.hit = 1</script>",
    "<img src=x onerror='window.hit = 1'>",
    "<!--<script>",
    '"><b id="made">&amp; {{ 7 * 7 }} ${1}',
    "فندق 東京 🏨",
    "W" * 150,
]
ROWS = "#hotels tr[data-rank]"


def publish(project, city, ranking):
    facts = RankingFacts(as_of=project.as_of, version="any")
    ranking = ranking.assign(city=city, rank=np.arange(len(ranking)) + 1)
    project.lake.write(RANKINGS, ranking, city, project.week, facts=facts)


def write_rules(lake, text):
    shares = dict.fromkeys(["coverage", "accuracy", "matched_accuracy"], 0.5)
    rules = pd.DataFrame({"number": [1, 2], "rule": [f"IF {text} THEN rest", "OTHERWISE work"]})
    lake.write(MOTIVE_RULES, rules.assign(motive=text, respondents=5, matched=5, **shares))
    notes = {"number": [1, 2], "topic": ["input", "verdict"], "note": [text, "The verdict."]}
    lake.write(MOTIVE_NOTES, pd.DataFrame(notes))
    sides = dict.fromkeys(["antecedent", "consequent"], json.dumps({"place": text}))
    shares = dict.fromkeys(["support", "confidence", "base_rate", "lift"], 0.5)
    rules = pd.DataFrame({"rank": [1, 2], "restates": [False, True], "rows": 9, **sides, **shares})
    lake.write(PATTERN_RULES, rules.assign(condition=text, outcome=text))


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """Port Alder is ranked twice by the pipeline. The other cities are altered copies of it."""
    project = Project(tmp_path_factory.mktemp("report"), hotels=40, weeks=10)
    for back in (1, 0):
        project.rank(project.as_of - timedelta(weeks=back))
    ranking, random = project.live(), np.random.default_rng(0)
    assert ranking["value"].notna().all()

    publish(project, HOSTILE[0], ranking.head(len(HOSTILE)).assign(name=HOSTILE, hotel_id=HOSTILE))
    money = [name for name in ranking if name.startswith("value")]
    unknown = dict.fromkeys([*money, "name", "stars", "latitude", "longitude"])
    publish(project, "Bare", ranking.assign(**unknown, characteristics="{}"))
    publish(project, "Alone", ranking.head(1))
    many = ranking.sample(1500, replace=True, random_state=0).sort_values("rank")
    many = many.assign(
        hotel_id=[f"h{k}" for k in range(1500)],
        name=[f"Hôtel {k + 1}" for k in range(1500)],
        latitude=[0, *random.normal(-17, 0.02, 1499)],
        longitude=[0, *(random.normal(180, 0.02, 1499) + 180) % 360 - 180],
    )
    publish(project, "Large", many)
    write_rules(project.lake, HOSTILE[1])
    project.address = Path(write_report.fn(project.settings).key).as_uri()
    return project


@pytest.fixture(scope="module")
def browser():
    program = needs(shutil.which("chromium"), "chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=QUIET)


@pytest.fixture
def visit(browser, project):
    """Opens the report, and fails the test on any error or any request but the page's own."""
    pages, errors, requests = [], [], set()

    def open_city(city, width=1280, **options):
        page = browser.new_page(viewport={"width": width, "height": 800}, offline=True, **options)
        pages.append(page)
        page.on("pageerror", lambda error: errors.append(error))
        page.on("console", lambda message: errors.append(message.text))
        page.on("request", lambda request: requests.add(request.url.partition("#")[0]))
        page.goto(project.address)
        if city:
            page.select_option("#city", label=city)
        return page

    yield open_city
    for page in pages:
        page.close()
    assert errors == []
    assert requests == {project.address}


def texts(page, selector):
    return page.locator(selector).all_text_contents()


def numbers(page, selector):
    return [float(t.replace("−", "-").replace(",", "")) for t in texts(page, selector)]


def test_the_page_shows_the_lakes_ranking_and_its_breakdown(visit, project):
    page, ranking = visit("Port Alder"), project.live()
    page.select_option("#week", project.week)
    page.click("#more")
    assert "Simulated data" in page.inner_text(".simulated")
    assert texts(page, f"{ROWS} bdi") == list(ranking["name"])
    assert numbers(page, "td.value") == pytest.approx(list(ranking["value"]), abs=0.5)
    was = previous_ranking(project.lake, ranking).set_index("hotel_id")["rank"]
    climbs = (ranking["hotel_id"].map(was) - ranking["rank"]).dropna().astype(int)
    arrows = [f"{'▲' if n > 0 else '▼'} {abs(n)}" for n in climbs if n]
    assert arrows
    assert texts(page, "td.move [role=img]") == arrows

    page.click('[data-rank="4"] td.price')
    row, model = ranking.iloc[3], load_model(project.lake, ranking["model_id"][0])
    split = [*(row[f"value_{part}"] for part in PARTS), row["value"]]
    shown = [t.replace("no data", "0").replace("−", "-") for t in texts(page, "#parts td.n")]
    assert list(map(float, shown)) == pytest.approx(split, abs=0.5)
    explained = explain_hotel(ranking, row["hotel_id"], model).features["amount"]
    assert numbers(page, "#features td.n")[0] == pytest.approx(explained[0], abs=0.5)

    worth = project.lake.read(WILLINGNESS_TO_PAY, model.model_id).query("purpose == ''")
    star = numbers(page, "#worth tr:visible:has-text('Stars') td:nth-child(2)")
    assert star == pytest.approx(list(worth.loc[worth["term"] == "stars", "value"]), abs=0.05)


def test_the_pickers_change_the_market_and_its_model_and_survive_a_reload(visit, project):
    page, week = visit("Port Alder"), project.weeks_back(1)
    page.select_option("#week", week)
    page.reload()
    ranking = project.live(week)
    assert texts(page, f"{ROWS} bdi") == list(ranking["name"].head(15))
    assert "no earlier ranking" in page.inner_text("#movers")
    shown = page.locator("#model [data-model]:visible")
    assert shown.get_attribute("data-model") == ranking["model_id"][0]


def test_the_keyboard_sorts_and_chooses(visit, project):
    page = visit("Port Alder")
    page.focus("#search")
    for key in ["Tab"] * 5 + ["Enter", "Enter"]:
        page.keyboard.press(key)
    assert page.get_attribute("th.price", "aria-sort") == "descending"
    dearest = project.live().sort_values("price", ascending=False)
    assert numbers(page, "td.price") == pytest.approx(list(dearest["price"].head(15)), abs=0.5)
    for key in ["Tab"] * 3 + ["Enter"]:
        page.keyboard.press(key)
    assert page.inner_text("#breakdown h3") == page.inner_text(f"{ROWS} bdi")

    page.click("[data-rank] >> nth=1")
    rank = int(page.get_attribute(".chosen", "data-rank"))
    page.press("#map", "ArrowLeft" if rank > 1 else "ArrowRight")
    page.keyboard.press("Enter")
    assert page.inner_text("tr:has(:focus) td.rank") == str(rank - 1 or 2)


def test_hostile_text_stays_text_and_fits_a_phone(visit):
    page = visit(HOSTILE[0], width=320)
    assert texts(page, f"{ROWS} bdi") == HOSTILE
    for rank, name in enumerate(HOSTILE, 1):
        page.click(f'[data-rank="{rank}"] button')
        assert page.inner_text(f'[data-rank="{rank}"] + tr #breakdown h3') == name
        assert page.evaluate("document.documentElement.scrollWidth") == 320
    page.click(f'[data-rank="{len(HOSTILE)}"] button')
    assert page.locator("#breakdown").is_hidden()
    assert texts(page, "#motives .chip") == [HOSTILE[1]]
    assert texts(page, "#context .chip") == [f"place: {HOSTILE[1]}"]
    assert "The verdict." in page.inner_text("#motives")
    assert page.locator("img, #made").count() == 0
    assert page.evaluate("window.hit") is None


def test_without_money_names_or_coordinates(visit, project):
    page, ranking = visit("Bare"), project.live()
    page.click("#no-money summary")
    assert "[sources.costs]" in page.inner_text("#no-money p:visible")
    assert page.inner_text("#unit") == "Score"
    assert numbers(page, "td.value") == pytest.approx(list(ranking["advantage"][:15]), abs=0.005)
    assert page.inner_text(f"{ROWS} bdi") == f"Hotel {ranking['hotel_id'][0]}"
    assert page.is_visible("#no-map")
    assert page.is_hidden("#map")
    page.select_option("#city", label="Alone")
    assert "only hotel" in page.inner_text("#lede")
    assert page.is_visible("#map")
    assert page.is_hidden("#no-money")


def test_a_city_of_1500_hotels_keeps_the_table_small_and_every_hotel_in_reach(visit):
    page = visit("Large")
    assert page.locator(ROWS).count() == 15
    assert page.locator("#scatter circle:not(.ring)").count() == 1500
    # The city lies across the date line, and its first hotel is misplaced at 0, 0.
    assert page.locator("#map circle:not(.ring)").count() == 1499
    assert "1 hotel far outside" in page.inner_text("#map-note")
    page.fill("#search", " HOTEL 1499")
    assert texts(page, "td.rank") == ["1,499"]
    page.fill("#search", "")
    page.click("[data-sort=rank]")
    assert page.inner_text("td.rank") == "1,500"
    page.click("#map circle.top >> nth=-1", force=True)
    page.click("#map + figcaption button")
    assert page.inner_text(".chosen bdi") == page.inner_text("#breakdown h3") != "Hôtel 1"


def test_without_scripts_each_top_ten_is_still_there(visit, project):
    page = visit(None, java_script_enabled=False)
    shown = texts(page, "noscript h3:has-text('Port Alder') + table td:nth-child(2)")
    assert page.is_visible("noscript h1")
    assert shown == list(project.live()["name"].head(10))


def test_the_policy_refuses_requests_and_foreign_scripts(browser, project):
    page = browser.new_page(offline=True)
    page.goto(project.address)
    refused = page.evaluate("""() => new Promise((resolve) => {
        const seen = [];
        addEventListener("securitypolicyviolation", (event) => {
            if (seen.push(event.effectiveDirective) === 3) resolve(seen.sort());
        });
        setTimeout(() => resolve(seen), 20000);
        fetch("data:,").catch(() => {});
        new Image().src = "report.html";
        document.body.append(Object.assign(document.createElement("script"), {text: "0"}));
    })""")
    assert refused == ["connect-src", "img-src", "script-src-elem"]
