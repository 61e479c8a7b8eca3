import io
import json
import re
from dataclasses import replace
from datetime import timedelta

import numpy as np
import pandas as pd
import pytest
from projects import published
from support import command

from stayrank.config import load_settings
from stayrank.errors import ModelError, StayrankError
from stayrank.evaluation.measures import surplus_share
from stayrank.lake import Lake
from stayrank.ranking.personal import Market
from stayrank.ranking.query import explain, open_market
from stayrank.schemas.evaluation import STUDY_PAIRS, STUDY_VOTES
from stayrank.simulate import patterns
from stayrank.simulate.world import Scenario, simulate
from stayrank.sources.trade import READERS
from stayrank.tasks.demand import fit_model
from stayrank.tasks.drafts import Batch, rank_from_bookings
from stayrank.tasks.markets import write_markets
from stayrank.tasks.patterns import mine_patterns
from stayrank.tasks.rankings import collect_rates, release_drafts, weigh_history
from stayrank.tasks.sources import SOURCE_STAGES
from stayrank.tasks.surveys import learn_motives
from stayrank.weeks import week_of

WORLD = simulate(
    Scenario(
        seed=1,
        cities=2,
        hotels=30,
        weeks=8,
        business_share=0.4,
        price_spread=0.3,
        income_median=6e4,
    )
)
AS_OF, CITY = WORLD.scenario.as_of, "Port Alder"
WEEK = week_of(AS_OF)
HOSTILE = "=1+1 [bold]Inn[/] \x1b[31m"
SETTINGS = '\n[demand]\nmodel = "logit"\n[ranking.purposes]\nWork = "business"\n'


@pytest.fixture(scope="module")
def config(tmp_path_factory):
    """A lake with two nights' rankings, a week apart."""
    folder = tmp_path_factory.mktemp("project")
    config = folder / "stayrank.toml"
    named = '"hotels.csv"\nattributes = ["beach", "downtown", "rating", "category"]'
    config.write_text(WORLD.write(folder).replace('"hotels.csv"', named) + SETTINGS)
    hotels = WORLD.hotels.assign(name=[HOSTILE, *WORLD.hotels["name"][1:]])
    hotels.to_csv(folder / "hotels.csv", index=False)
    settings = load_settings(config)
    for name in READERS:
        SOURCE_STAGES[name].fn(settings)
    for as_of in (AS_OF - timedelta(weeks=1), AS_OF):
        write_markets.fn(settings)
        model_id = fit_model.fn(settings, as_of=as_of).key
        weigh_history.fn(settings, as_of=as_of)
        collect_rates.fn(settings, as_of=as_of)
        markets = {city: [week_of(as_of)] for city in WORLD.cities["city"]}
        draft = rank_from_bookings.fn(settings, Batch(markets, as_of, model_id, True)).result
        done = release_drafts.fn(settings, [draft], as_of, True)
        assert done.status == "done", done.notes
    return config


@pytest.fixture(scope="module")
def lake(config):
    return Lake(load_settings(config).lake)


@pytest.fixture(scope="module")
def run(config):
    return lambda *arguments: command("--config", config, *arguments, cwd=".")


@pytest.fixture(scope="module")
def rows(run):
    return lambda *arguments: pd.DataFrame(json.loads(run(*arguments, "--format", "json").stdout))


@pytest.mark.parametrize(
    ("purpose", "income"), [("business", None), ("leisure", None), ("business", 200_000)]
)
def test_a_personal_ranking_serves_its_travellers_better(config, purpose, income):
    market = open_market(load_settings(config), CITY)
    here = (WORLD.truth["week"] == WEEK) & (WORLD.truth["city"] == CITY)
    truth = WORLD.true_utility(purpose, income).set_axis(WORLD.truth["hotel_id"])[here.to_numpy()]
    personal = market.rank(purpose, income).set_index("hotel_id")
    assert personal["rank"].tolist() == list(range(1, len(truth) + 1))
    assert surplus_share(-personal["rank"], truth) > surplus_share(-personal["general_rank"], truth)


def test_a_model_without_purposes_or_incomes_refuses_a_personal_ranking(config):
    market = open_market(load_settings(config), CITY)
    tastes = market.model.tastes.model_copy(update={"segments": [], "income": None})
    plain = Market(replace(market.model, tastes=tastes))
    for traveller in ({"purpose": "business"}, {"purpose": ""}, {"income": 90_000}):
        with pytest.raises(ModelError, match="cannot rank by"):
            plain.rank(**traveller)


def test_survey_answers_choose_the_purpose_and_a_place_adds_services(config, run, rows):
    folder, motives = config.parent, {"laptop": "work", "towel": "leisure", "boots": "hiking"}
    survey = pd.DataFrame({"bag": [*motives] * 20})
    survey.assign(motive=survey["bag"].map(motives)).to_csv(folder / "survey.csv", index=False)
    patterns.simulate_log(4000).to_csv(folder / "log.csv", index=False)
    wider = config.with_name("wider.toml")
    wider.write_text(
        f'{config.read_text()}[sources.surveys]\npath = "survey.csv"\ntarget = "motive"\n'
        'keep = ["bag"]\n[surveys]\nnetworks = 2\nfolds = 2\nvirtual_rows = 200\n'
        f'[sources.context_log]\npath = "log.csv"\n'
    )
    for task in (learn_motives, mine_patterns):
        task.fn(load_settings(wider))

    for bag, purpose in (("laptop", "business"), ("towel", "leisure")):
        by_answer = rows("rank", CITY, "--answer", f"bag={bag}")
        pd.testing.assert_frame_equal(by_answer, rows("rank", CITY, "--purpose", purpose))
    with pytest.raises(ModelError, match=r"ranking.purposes\].* motive 'hiking'"):
        run("rank", CITY, "--answer", "bag=boots")
    at_dusk = ("rank", CITY, "--place", "harbour", "--hour", 19)
    assert rows(*at_dusk)["suggested_services"].str.startswith("dinner").all()
    assert "dinner" in run(*at_dusk).stdout


def test_filters_keep_the_order_and_each_hotels_rank(rows):
    whole = rows("rank", CITY, "--purpose", "Business")
    facts = pd.DataFrame(whole["characteristics"].tolist())
    for options, passes in {
        "--min-price 100 --max-price 160": whole["price"].between(100, 160),
        "--min-stars 3 --max-stars 4": whole["stars"].between(3, 4),
        "--feature Beach": facts["beach"] == 1,
        "--feature beach=no --feature rating>=4": (facts["beach"] == 0) & (facts["rating"] >= 4),
        "--feature category!=FAMILY": facts["category"] != "family",
    }.items():
        assert 0 < passes.sum() < len(whole)
        found = rows("rank", CITY, "--purpose", "Business", *options.split())
        pd.testing.assert_frame_equal(found, whole[passes].reset_index(drop=True))
    assert rows("rank", CITY, "--max-price", 1).empty


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("rank Belhaven", "nearest: Bellhaven"),
        ("rank Bellhaven --week 2031-W01", WEEK),
        ("rank Bellhaven --purpose busines", "business"),
        ("rank Bellhaven --income -5", "above zero"),
        ("rank Bellhaven --feature baech", "nearest: beach"),
        ("rank Bellhaven --feature rating>high", "is a number"),
        ("rank Bellhaven --feature category=famly", "labels: family"),
        ("rank Bellhaven --min-price 9 --max-price 3", "no more than the maximum"),
        ("rank Bellhaven --answer Age", "QUESTION=ANSWER"),
        ("rank Bellhaven --answer Age=1 --purpose business", "not both"),
        ("rank Bellhaven --check-in 12/4/2025", "like 2025-04-12"),
        ("rank Bellhaven --check-in 2031-01-01", "from 2025-03-03 to 2026-03-04"),
        ("rank Bellhaven --check-in 2025-03-05 --nights 0", "1 to 366 nights"),
        ("rank Bellhaven --check-in 2025-03-05 --week 2025-W10", "not both"),
        ("rank Bellhaven --nights 2", "check-in too"),
        ("rank Bellhaven --hour 9", "--place"),
        ("rank Bellhaven --output top.xls", ".csv, .json, .parquet"),
        ("explain 00031x", "00031"),
        ("explain 00031 --versus 00001", "No hotel '00001' is ranked in Bellhaven"),
        ("whatif Bellhaven --hotel 31 --price -200%", "above zero"),
        ("whatif Bellhaven --hotel 31 --price 10%", "sign"),
        ("whatif Bellhaven --hotel 31 --set ratng=1", "rating"),
        ("whatif Bellhaven --where stars>1", "Say what changes"),
        ("evaluate --to 2031-W01", "Choose weeks up to 2025-W09"),
        ("evaluate --city Belhaven", "nearest: Bellhaven"),
        ("study export never.csv --baseline cheep", "nearest: cheapest"),
    ],
)
def test_a_wrong_request_says_what_would_be_right(run, command, message):
    with pytest.raises(StayrankError, match=message):
        run(*command.split())


def test_explain_splits_the_value_the_gap_and_the_move_exactly(run, lake):
    ranking = published(lake, CITY, WEEK)
    row, other = ranking.iloc[5], ranking.iloc[0]
    arguments = ("explain", row["hotel_id"], "--versus", other["name"].upper(), "--format", "json")
    found = json.loads(run(*arguments).stdout)
    parts = pd.DataFrame(found["parts"]).set_index("part")
    then = (
        published(lake, CITY, week_of(AS_OF - timedelta(weeks=1)))
        .set_index("hotel_id")
        .loc[row["hotel_id"]]
    )
    totals = [row["value"], row["value"] - other["value"], row["value"] - then["value"]]
    np.testing.assert_allclose(parts.loc["total"], totals)
    np.testing.assert_allclose(parts.drop("total").sum(), totals)
    in_utility = row.filter(like="advantage") - other.filter(like="advantage")
    for part in ("location", "service", "reviews"):
        assert np.sign(parts["gap"][part]) == np.sign(in_utility[f"advantage_{part}"])
    by_feature = pd.DataFrame(found["features"]).groupby("part")["amount"].sum()
    np.testing.assert_allclose(by_feature, parts["amount"][by_feature.index])
    assert f"below {other['name']}" in found["summary"][2]


def test_a_stay_is_ranked_at_its_nights_rates(run, rows):
    week, stay = rows("rank", CITY), rows("rank", CITY, "--check-in", AS_OF + timedelta(3))
    pd.testing.assert_frame_equal(stay, week)
    late = ("rank", CITY, "--check-in", AS_OF + timedelta(13), "--nights", 3)
    rates = WORLD.truth.pivot(index="hotel_id", columns="week", values="price")
    expected = (
        rates[week_of(AS_OF + timedelta(7))] + 2 * rates[week_of(AS_OF + timedelta(14))]
    ) / 3
    found = rows(*late).set_index("hotel_id")["price"]
    np.testing.assert_allclose(found, expected[found.index])
    assert "Best value in Port Alder, 3 nights from Sun" in run(*late).stdout


def test_ids_may_be_given_as_numbers(config):
    found = explain(load_settings(config), 12, versus=np.int64(7))
    assert (found.hotel["hotel_id"], found.versus["hotel_id"]) == ("00012", "00007")


def test_explain_for_a_traveller_matches_their_ranking(run, rows):
    row = rows("rank", CITY, "--purpose", "business", "--income", 90_000).iloc[0]
    arguments = ("--purpose", "business", "--income", 90_000, "--format", "json")
    found = json.loads(run("explain", row["hotel_id"], *arguments).stdout)
    assert (found["hotel"]["rank"], found["hotel"]["value"]) == (1, pytest.approx(row["value"]))
    by_feature = sum(feature["amount"] for feature in found["features"])
    assert by_feature == pytest.approx(
        row[["value_location", "value_service", "value_reviews"]].sum()
    )


def test_a_hotels_name_stays_text(run, tmp_path):
    for printed in (run("rank", CITY, "--top", 99), run("explain", "00001")):
        assert "[bold]Inn[/]" in printed.stdout
        assert "\x1b" not in printed.stdout
    for name in ("all.csv", "all.json", "all.parquet"):
        run("export", tmp_path / name)
    saved = pd.read_parquet(tmp_path / "all.parquet")
    as_json = pd.DataFrame(json.loads((tmp_path / "all.json").read_text()))
    as_csv = pd.read_csv(tmp_path / "all.csv", dtype={"hotel_id": str})
    first = saved.index[saved["hotel_id"] == "00001"][0]
    assert saved["name"][first] == as_json["name"][first] == as_csv["name"][first][1:]
    assert as_csv["name"][first].startswith("'=")
    assert saved["city"].nunique() == 2
    assert as_json["characteristics"][first] == pytest.approx(
        json.loads(saved["characteristics"][first])
    )
    for frame in (as_json, as_csv):
        np.testing.assert_allclose(frame["value"], saved["value"], atol=1e-9)
    with pytest.raises(StayrankError, match="--force"):
        run("export", tmp_path / "all.csv")


def test_evaluate_needs_no_run_and_leaves_the_lake_alone(config, tmp_path):
    elsewhere = config.with_name("fresh.toml")
    elsewhere.write_text(f"lake = '{tmp_path / 'lake'}'\n{config.read_text()}")
    words = ["evaluate", "--from", "2025-W08", "--config", str(elsewhere), "--format", "csv"]
    done = command(*words, cwd=tmp_path)
    table = pd.read_csv(io.StringIO(done.stdout), index_col="method")
    assert not (tmp_path / "lake").exists()
    assert {"most booked", "most booked lately", "class", "rating", "amenities"} < {*table.index}
    assert (table["markets"] == 4).all()
    assert table["true_surplus"].idxmax() == "stayrank"
    assert (table["price"].idxmin(), table["price"].idxmax()) == ("cheapest", "dearest")
    assert table["ndcg"].between(table["ndcg_low"], table["ndcg_high"]).all()
    assert table["churn"]["class"] == 0


def test_a_blind_study_from_ballot_to_sign_tests(run, rows, lake, tmp_path):
    path = tmp_path / "ballot.csv"
    run(
        "study",
        "export",
        path,
        "--judges",
        12,
        "--seed",
        1,
        "--baseline",
        "class",
        "--baseline",
        "cheapest",
    )
    assert not any(word in path.read_text() for word in ("stayrank", "class", "cheapest"))
    with pytest.raises(StayrankError, match="no votes"):
        run("study", "report")
    ballot, key = pd.read_csv(path), lake.read(STUDY_PAIRS).set_index("pair_id")
    key = key.loc[ballot["pair_id"]].reset_index()
    assert 12 < (key["our_side"] == "A").sum() < 36
    assert key.groupby("judge")["baseline"].first().nunique() == 2
    ours = ballot["list_a"].where(key["our_side"] == "A", ballot["list_b"])[key["city"] == CITY]
    assert ours.str.startswith(f"1. {published(lake, CITY, WEEK)['name'][0]} |").all()

    # Against price everyone prefers ours; against class everyone takes the left-hand list.
    ballot["choice"] = key["our_side"].where(key["baseline"] == "cheapest", "a")
    ballot.loc[key["judge"] == "judge-11", "choice"] = "Tie"
    ballot.loc[key["judge"] == "judge-12", "choice"] = None
    for bad, message in (
        (ballot.assign(choice=[*ballot["choice"][:-1], "C"]), "not A, B or tie"),
        (ballot.assign(pair_id=["p0-1", *ballot["pair_id"][1:]]), "row 2 .* not exported"),
        (pd.concat([ballot, ballot.assign(choice="B")]), "another vote"),
    ):
        bad.to_csv(path, index=False)
        with pytest.raises(StayrankError, match=message):
            run("study", "import", path)
    assert lake.read(STUDY_VOTES).empty
    ballot.to_csv(path, index=False, sep=";")
    assert "44 new" in run("study", "import", path).stderr
    assert "0 new, 44 already known" in run("study", "import", path).stderr
    ballot.assign(choice="B").to_csv(path, index=False)
    with pytest.raises(StayrankError, match="--replace"):
        run("study", "import", path)

    report = rows("study", "report").set_index(["baseline", "city"])
    won = report.loc["cheapest", CITY]
    assert won[["for_stayrank", "for_baseline", "ties", "share"]].tolist() == [10, 0, 1, 1]
    assert won[["p", "p_holm"]].tolist() == pytest.approx([2 / 2**10, 8 / 2**10])
    assert (report.loc["class", "p_holm"] > 0.05).all()


def test_explain_speaks_to_a_hotel_manager_and_its_lines_add_up(run, config):
    printed = run("explain", "00012", "--versus", "00007").stdout
    assert not re.search(r"\b(utility|rest|smog|advantage)\b", printed, re.IGNORECASE)
    found = explain(load_settings(config), 12)
    amounts = found.account.set_index("what")["a night"].astype(float)
    rivals = open_market(load_settings(config), CITY).ranking.query("hotel_id != '00012'")
    assert amounts["Its typical rival costs"] == pytest.approx(rivals["price"].median(), abs=0.01)
    assert amounts[:5].sum() == pytest.approx(amounts["Its fair price"], abs=0.03)
    assert amounts["Its fair price"] - amounts["Its price"] == pytest.approx(
        found.hotel["value"], abs=0.02
    )


def test_a_city_is_found_however_it_is_typed(rows):
    pd.testing.assert_frame_equal(rows("rank", " port  ALDER"), rows("rank", CITY))


def test_whatif_moves_the_chosen_hotels_against_their_rivals(rows):
    found = rows(
        "whatif", CITY, "--where", "Beach = no", "--where", "stars>=4", "--set", "stars=+1"
    )
    assert ((found["change"] > 0) == found["is_changed"]).all()
    changed = found[found["is_changed"]]
    assert (changed["new_value"] > changed["value"]).all()
    assert (changed["percent_change_low"] < changed["percent_change"]).all()
    assert (changed["revenue_change"] < changed["revenue_change_high"]).all()
    assert rows("whatif", CITY, "--hotel", 1, "--price", "+0")["change"].abs().max() < 1e-8

    stays = WORLD.bookings[WORLD.bookings["city"] == CITY]
    before = pd.Timestamp(AS_OF) - stays["check_in"]
    lately = before.between(pd.Timedelta(days=1), pd.Timedelta(weeks=4)).sum() / 4
    assert found["bookings"].sum() == pytest.approx(lately, rel=0.3)


@pytest.mark.parametrize("place", [2, 14])
def test_whatif_finds_the_highest_price_that_is_in_the_top_ten(run, rows, place):
    hotel = rows("rank", CITY)["hotel_id"][place]
    found = rows("whatif", CITY, "--hotel", hotel).iloc[0]
    price = found["price_for_rank"]
    assert found["new_rank"] == min(place + 1, 10)
    assert found["price_for_rank_low"] < price < found["price_for_rank_high"]
    for extra, rank in ((0, 10), (0.02, 11)):
        tried = rows("whatif", CITY, "--hotel", hotel, "--price", f"{price + extra:.2f}")
        assert tried["new_rank"][0] == rank
    assert f"in the top 10 at {price:,.2f} or less" in run("whatif", CITY, "--hotel", hotel).stdout
