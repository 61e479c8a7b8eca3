"""A lake made from searches alone: its evaluation, and its report in a real browser."""

import io
from datetime import timedelta
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from report_pages import ROWS, numbers, report_address, texts
from typer.testing import CliRunner

import stayrank.cli.evaluation  # noqa: F401
from stayrank.cli.common import app
from stayrank.config import load_settings
from stayrank.errors import InputError
from stayrank.lake import Lake
from stayrank.releases.choices import search_inputs
from stayrank.releases.models import load_model
from stayrank.schemas.evaluation import EVALUATION_NOTES, ORDER_SCORES
from stayrank.schemas.rankings import RANKINGS
from stayrank.simulate.searches import Traffic, simulate_searches
from stayrank.tasks import searches as stages
from stayrank.tasks.evaluation import judge_searches
from stayrank.tasks.markets import write_markets
from stayrank.tasks.rankings import release_drafts
from stayrank.tasks.sources import SOURCE_STAGES
from stayrank.weeks import week_of

TRAFFIC = Traffic(
    searches=4_000, cities=2, hotels=30, shown=12, days=16, random_share=0.3, challenger_share=0.2
)
AS_OF = TRAFFIC.start + timedelta(days=TRAFFIC.days)


def write_project(folder, rows):
    rows.rename(columns={"search_id": "srch"}).to_parquet(folder / "searches.parquet")
    (config := folder / "stayrank.toml").write_text(
        '[sources.searches]\npath = "searches.parquet"\nattributes = ["beach", "downtown"]\n'
        'columns = {search_id = "srch"}'
    )
    settings = load_settings(config)
    return SimpleNamespace(config=config, settings=settings, lake=Lake(settings.lake))


@pytest.fixture(scope="module")
def log():
    return simulate_searches(TRAFFIC)


@pytest.fixture(scope="module")
def project(log, tmp_path_factory):
    project = write_project(tmp_path_factory.mktemp("searches"), log.searches)
    settings = project.settings
    for stage in (*SOURCE_STAGES.values(), stages.list_shown_hotels, write_markets):
        stage.fn(settings)
    model_id = stages.fit_choice_model.fn(settings, AS_OF).key
    inputs, weeks = search_inputs(project.lake, settings, AS_OF), [week_of(AS_OF)]
    markets = {"Port Alder": weeks}
    drafted = stages.rank_from_searches.fn(settings, markets, AS_OF, model_id, True, "1/1", inputs)
    release_drafts.fn(settings, [drafted.result], AS_OF, True)
    assert judge_searches.fn(settings, AS_OF - timedelta(days=1)).status == "done"
    return project


def evaluate(project, *options):
    words = ["evaluate", "--config", str(project.config), *map(str, options)]
    return CliRunner().invoke(app, words, catch_exceptions=False)


def test_a_day_that_ends_no_week_costs_no_evaluation(project):
    assert judge_searches.fn(project.settings, AS_OF).status == "unchanged"


def test_the_report_shows_value_the_gain_attention_and_buried_hotels(project, open_page):
    page, ranking = open_page(report_address(project), width=360), project.lake.read(RANKINGS)
    assert page.inner_text("#title") == "Best value in Port Alder"
    assert "exposure taken out" in page.inner_text("#ranking")
    assert texts(page, f"{ROWS} bdi") == [f"Hotel {id}" for id in ranking["hotel_id"][:15]]
    assert page.evaluate("document.documentElement.scrollWidth") == 360

    orders = project.lake.read(ORDER_SCORES).set_index("method")
    for end in ("", "_low", "_high"):
        gain = f"{orders.loc['stayrank', f'bookings_gain{end}']:+.1%}"
        assert gain.replace("-", "−") in page.inner_text("#gain")
    assert numbers(page, "#orders td.faint") == pytest.approx(list(orders["ndcg"]), abs=5e-4)
    assert page.locator("#attention rect").count() == TRAFFIC.shown
    assert "arms are uneven" in page.inner_text("#arms")
    name = page.inner_text("#buried button")
    page.click("#buried button")
    assert page.inner_text("#breakdown h3") == name

    model = load_model(project.lake, ranking["model_id"][0])
    price = np.median([*model.typical_prices.values()])
    star = numbers(page, "#worth tr:has-text('Stars') td:nth-child(2)")
    assert star == pytest.approx([model.star[0] * price], abs=0.05)


def test_evaluate_compares_a_baseline_on_its_searches_and_ignores_a_robot(log, tmp_path):
    rows = log.searches
    worst = log.truth().query("city == 'Port Alder'")["utility"].idxmin()
    seen = rows[rows["search_id"] == rows.loc[rows["hotel_id"] == worst, "search_id"].iloc[0]]
    seen = seen.assign(clicked=seen["hotel_id"] == worst, booked=False)
    robot = [seen.assign(search_id=f"robot {n}") for n in range(300)]
    project = write_project(tmp_path, pd.concat([rows, *robot]))
    oracle = rows[rows["city"] == "Port Alder"].rename(columns={"search_id": "srch"})
    oracle = oracle[["srch", "hotel_id"]].assign(
        score=pd.Series(log.travellers.pull.ravel()).rank()
    )
    oracle.to_csv(baseline := tmp_path / "ours.csv", index=False, sep=";")

    done = evaluate(project, "--baseline", baseline, "--format", "csv")
    table = pd.read_csv(io.StringIO(done.stdout))
    orders = table.dropna(subset="method").set_index("method")
    assert {*orders.index[:2]} == {"stayrank", "your ranker"}
    assert (orders["ndcg"] - orders["corrected"]).idxmax() == "as shown"
    assert table["variant"].dropna().tolist() == ["control", "challenger"]
    assert "look automated" in done.stderr
    assert f"{oracle['srch'].nunique():,} searches that the baseline" in done.stderr
    assert not (tmp_path / "data_lake").exists()

    oracle.assign(hotel_id="other " + oracle["hotel_id"]).to_csv(baseline, index=False)
    with pytest.raises(InputError, match="scores no hotel"):
        evaluate(project, "--baseline", baseline)


def test_a_log_of_clicked_searches_says_that_it_cannot_tell_the_gain(log, tmp_path, open_page):
    rows = log.searches.head(12_000)
    project = write_project(tmp_path, rows[rows.groupby("search_id")["clicked"].transform("any")])
    SOURCE_STAGES["searches"].fn(project.settings)
    judge_searches.fn(project.settings, AS_OF)
    page = open_page(report_address(project))
    assert "cannot tell" in page.inner_text("#gain")
    reason = project.lake.read(EVALUATION_NOTES).query("topic == 'rates'")["note"].item()
    assert "searches with no click" in reason
    assert reason in page.inner_text("#working")
