"""A lake made from searches alone: what `evaluate` prints, and its report in a real browser."""

import io
import re
from datetime import timedelta
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from projects import night_of_searches
from report_pages import ROWS, numbers, report_address, texts
from support import command

from stayrank.config import load_settings
from stayrank.errors import InputError, SettingsError
from stayrank.lake import Lake
from stayrank.releases.models import load_model
from stayrank.schemas.evaluation import COMMISSION_TRADE, EVALUATION_NOTES, ORDER_SCORES
from stayrank.schemas.rankings import RANKINGS
from stayrank.simulate.loop import Loop, old_ranker
from stayrank.simulate.site import Site
from stayrank.tasks.evaluation import judge_searches, read_out_test
from stayrank.tasks.sources import SOURCE_STAGES

SITE, DAYS = Site(hotels=30, shown=12, travellers=200, shuffled_share=0.2), 9
AS_OF = SITE.start + timedelta(days=DAYS)
FIGURE = re.compile(r"[-+]?\d[\d,]*(?:\.\d+)?%?")


def write_project(folder, rows):
    rows.rename(columns={"search_id": "srch"}).to_parquet(folder / "searches.parquet")
    (config := folder / "stayrank.toml").write_text(
        '[sources.searches]\npath = "searches.parquet"\nattributes = ["beach", "distance_km"]\n'
        'columns = {search_id = "srch"}\n[demand]\nelasticity = -2.5'
    )
    settings = load_settings(config)
    return SimpleNamespace(config=config, settings=settings, lake=Lake(settings.lake))


def is_challenged(rows):
    return rows["visitor_id"].str.endswith(("0", "1"))


@pytest.fixture(scope="module")
def loop():
    return Loop(SITE)


@pytest.fixture(scope="module")
def log(loop):
    """The site's ranker favours commission. A fifth of its visitors get the best order instead."""

    def rank(offers, earlier):
        own, best = old_ranker([])(offers, earlier), loop.true_ranker(offers, earlier)
        return np.where(is_challenged(offers), best, own)

    rows = loop.run(range(DAYS), lambda _: rank).searches
    return rows.assign(variant=np.where(is_challenged(rows), "challenger", "control"))


@pytest.fixture(scope="module")
def project(log, tmp_path_factory):
    project = write_project(tmp_path_factory.mktemp("searches"), log)
    assert night_of_searches(project.settings, AS_OF).status == "done"
    for stage in (judge_searches, read_out_test):
        assert stage.fn(project.settings, AS_OF).status == "done"
    return project


def evaluate(project, *options):
    return command("evaluate", *options, cwd=project.config.parent)


def test_a_day_that_ends_no_week_costs_no_fit_and_still_moves_the_test_on(project):
    for night in (AS_OF - timedelta(days=1), AS_OF):
        assert judge_searches.fn(project.settings, night).status == "unchanged"
        assert read_out_test.fn(project.settings, night).status == "done"


def test_every_figure_of_the_nights_report_is_the_commands(project, open_page):
    page = open_page(report_address(project))
    tables = ("#orders", "#forecast", "#trade", "#arms")
    rows = [row for table in tables for row in texts(page, f"{table} tbody tr")]
    shown = [FIGURE.findall(row.replace("−", "-")) for row in rows]
    done = evaluate(project)
    printed = [FIGURE.findall(line) for line in done.stdout.splitlines()]
    assert shown == [figures for figures in printed if figures]
    assert len(shown) == 7 + 6 + 5 + 8
    for line in done.stderr.splitlines():
        assert line in page.inner_text("#working")

    ours = next(line for line in done.stdout.splitlines() if re.match(r"stayrank +[-+]", line))
    bookings, low, high = FIGURE.findall(ours)[:3]
    assert f"{bookings} (90% range {low} to {high})" in page.inner_text("#gain").replace("−", "-")
    trade = project.lake.read(COMMISSION_TRADE)
    dots = texts(page, "#trade-chart figure:has-text('Commission') text[dy]")
    assert dots == [f"{gain:+z.0%}".replace("-", "−") for gain in trade["commission_gain"]]


def test_the_report_shows_value_attention_and_buried_hotels(project, open_page):
    page, ranking = open_page(report_address(project), width=360), project.lake.read(RANKINGS)
    assert page.inner_text("#title") == "Best value in Port Alder"
    assert "exposure taken out" in page.inner_text("#ranking")
    assert texts(page, f"{ROWS} bdi") == [f"Hotel {id}" for id in ranking["hotel_id"][:15]]
    assert page.evaluate("document.documentElement.scrollWidth") == 360

    model = load_model(project.lake, ranking["model_id"][0])
    assert page.locator("#attention rect").count() == SITE.shown
    tenth = re.search(r"(\d+%) at 10;", page.get_attribute("#attention", "aria-label"))[1]
    assert f"the tenth place draws {tenth}" in model.attention.verdict
    assert len(re.findall(r"\d (?:searches )?in random order", page.inner_text("body"))) == 1
    name = page.inner_text("#buried button")
    page.click("#buried button")
    assert page.inner_text("#breakdown h3") == name

    price = np.median([*model.typical_prices.values()])
    star = numbers(page, "#worth tr:has-text('Stars') td:nth-child(2)")
    assert star == pytest.approx([model.star[0] * price], abs=0.05)


def test_evaluate_compares_a_baseline_on_its_searches_and_ignores_a_robot(log, tmp_path):
    seen = log[log["search_id"] == log["search_id"].iloc[-1]].assign(variant=None, visitor_id=None)
    rates = seen["hotel_id"].map(log.groupby("hotel_id")["clicked"].mean())
    seen = seen.assign(clicked=rates == rates.min(), booked=False)
    robot = [seen.assign(search_id=f"robot {n}") for n in range(200)]
    project = write_project(tmp_path, pd.concat([log, *robot]))
    oracle = log.assign(srch=log["search_id"], score=1 * log["clicked"] + log["booked"])
    oracle = oracle.loc[oracle["device"] == "mobile", ["srch", "hotel_id", "score"]]
    oracle.to_csv(baseline := tmp_path / "ours.csv", index=False, sep=";")

    done = evaluate(project, "--baseline", baseline, "--format", "csv")
    table = pd.read_csv(io.StringIO(done.stdout))
    orders = table.dropna(subset="method").set_index("method")
    assert [*orders.index[:2]] == ["your ranker", "stayrank"]
    assert orders.loc["your ranker", "ndcg"] == pytest.approx(1)
    assert (orders["ndcg"] - orders["corrected"]).idxmax() == "as shown"
    assert table["variant"].dropna().tolist() == ["control", "challenger"]
    assert "look automated" in done.stderr
    assert "the others do not count" in done.stderr
    assert not (tmp_path / "data_lake").exists()


def test_a_short_log_gives_scores_and_its_test_but_no_comparison(log, tmp_path):
    project = write_project(tmp_path, log.head(1_200))
    done = evaluate(project)
    assert "too few to judge by" in done.stderr
    assert done.stdout == evaluate(project, "--arms").stdout
    evaluate(project, "--scores", path := tmp_path / "scores.csv")
    scores = pd.read_csv(path, dtype={"hotel_id": str})
    assert len(scores.merge(log, validate="1:1")) == scores["utility"].count() > 1_000
    with pytest.raises(SettingsError, match="--force"):
        evaluate(project, "--scores", path)
    with pytest.raises(SettingsError, match="one at a time"):
        evaluate(project, "--scores", path, "--without", "stars")
    with pytest.raises(InputError, match="no test"):
        evaluate(write_project(tmp_path, log.head(99).drop(columns="variant")), "--arms")


def test_a_log_of_clicked_searches_is_headed_by_what_it_does_show(log, tmp_path, open_page):
    project = write_project(tmp_path, log[log.groupby("search_id")["clicked"].transform("any")])
    SOURCE_STAGES["searches"].fn(project.settings)
    judge_searches.fn(project.settings, AS_OF)
    page = open_page(report_address(project))
    lead = project.lake.read(ORDER_SCORES).set_index("method").loc["as shown", "lead"]
    assert f"higher than the site's own order does. Its lead is {lead:.3f}" in page.inner_text(
        "#gain"
    )
    reason = project.lake.read(EVALUATION_NOTES).query("topic == 'rates'")["note"].item()
    assert "searches with no click" in reason
    assert reason in page.inner_text("#forecast")
