import json
import shutil
from datetime import timedelta

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import sync_playwright
from projects import Project
from report_pages import (
    HOSTILE,
    hotels_at,
    live_model,
    release_model,
    report_address,
    with_price_basis,
)
from support import needs

from stayrank.schemas.patterns import PATTERN_RULES
from stayrank.schemas.surveys import MOTIVE_NOTES, MOTIVE_RULES

QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
]
NAMES = [
    "Chinatown Boutique Rooms",
    "The Traveller’s Rest",
    "Khách sạn Đông Đô",
    "Twin Inn",
    "Twin Inn",
    "Boutique Marina",
]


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


@pytest.fixture(scope="session")
def cities(tmp_path_factory):
    """Port Alder is ranked twice by the pipeline. The other cities are altered copies of it."""
    project = Project(tmp_path_factory.mktemp("report"), hotels=40, weeks=10)
    for back in (1, 0):
        project.rank(project.as_of - timedelta(weeks=back))
    ranking, random = project.live(), np.random.default_rng(0)
    assert ranking["value"].notna().all()

    model = live_model(project)

    def publish(city, rows, basis=None, evidence=model.evidence, **columns):
        tastes = with_price_basis(project, model.tastes, basis) if basis else model.tastes
        hotels = hotels_at(model, rows, **columns)
        release_model(project, model, city=city, hotels=hotels, tastes=tastes, evidence=evidence)

    def sample(count):
        return ranking.sample(count, replace=True, random_state=0).sort_values("rank")

    publish(HOSTILE[0], ranking.head(len(HOSTILE)), name=HOSTILE, hotel_id=HOSTILE)
    unknown = {"name": None, "latitude": np.nan, "longitude": np.nan, "characteristics": {}}
    publish("Bare", ranking, "assumed", "sales", appeal=ranking["utility"], price=100, **unknown)
    publish("Set", ranking, "set")
    publish("Named", ranking.head(len(NAMES)), name=NAMES)
    stars = np.array([0, np.nan])
    facts = hotels_at(model, ranking.head(2)).characteristics | {"stars": stars}
    publish("Classless", ranking.head(2), characteristics=facts)
    spread = np.where(np.arange(2000) < 1500, 0.001, 0.015)
    latitude, longitude = random.normal(1.3, spread), random.normal(103.8, spread)
    latitude[:3], longitude[:3] = 1.3, 103.8
    latitude[20:22], longitude[20:22] = 1.25, 103.85
    ids = [f"d{k}" for k in range(2000)]
    publish("Dense", sample(2000), hotel_id=ids, latitude=latitude, longitude=longitude)
    publish("Alone", ranking.head(1))
    publish(
        "Large",
        sample(1500),
        hotel_id=[f"h{k}" for k in range(1500)],
        name=[f"Hôtel {k + 1}" for k in range(1500)],
        latitude=[0, *random.normal(-17, 0.02, 1499)],
        longitude=[0, *(random.normal(180, 0.02, 1499) + 180) % 360 - 180],
    )
    write_rules(project.lake, HOSTILE[1])
    project.address = report_address(project)
    return project


@pytest.fixture(scope="module")
def browser():
    program = needs(shutil.which("chromium"), "chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=QUIET)


@pytest.fixture
def open_page(browser):
    """Opens a report, and fails the test on any error or any request but the page's own."""
    pages, errors, requests, addresses = [], [], set(), set()

    def open_address(address, width=1280, **options):
        page = browser.new_page(viewport={"width": width, "height": 800}, offline=True, **options)
        pages.append(page)
        addresses.add(address.partition("#")[0])
        page.on("pageerror", lambda error: errors.append(error))
        page.on("console", lambda message: errors.append(message.text))
        page.on("request", lambda request: requests.add(request.url.partition("#")[0]))
        page.goto(address)
        return page

    yield open_address
    for page in pages:
        page.close()
    assert errors == []
    assert requests == addresses


@pytest.fixture
def visit(open_page, cities):
    def open_city(city, width=1280, **options):
        page = open_page(cities.address, width, **options)
        if city:
            page.select_option("#city", label=city)
        return page

    return open_city
