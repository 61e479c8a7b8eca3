"""A site's rules, the arms of a test, and the log that closes the loop."""

import shutil
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pandas as pd
import pytest
from projects import night_of_searches
from requests_from_logs import request_of

import stayrank
from stayrank.config import Settings, load_settings
from stayrank.config.ranking import Variant
from stayrank.errors import SettingsError
from stayrank.lake import Lake
from stayrank.model.travellers import Trip
from stayrank.schemas.evaluation import EXPERIMENT_ARMS
from stayrank.schemas.searches import SEARCHES
from stayrank.service.answer_log import AnswerLog, Entry, log_rows
from stayrank.service.answers import Ranker
from stayrank.service.draws import choose_arm
from stayrank.simulate.loop import ATTRIBUTES, Loop
from stayrank.tasks.evaluation import read_out_test

ARMS = """
[variants.control]
share = 0.5
order = "as_sent"

[variants.value]
share = 0.5
"""


def test_rules_shape_the_order_are_named_and_leave_value_alone(client, project, search):
    offers = [
        offer | {"commission": 0.05 + n % 4 / 10, "characteristics": {"chain": f"Chain {n % 6}"}}
        for n, offer in enumerate(search["offers"])
    ]
    plain = client.post("/v1/rank", json=search | {"offers": offers}).json()
    assert plain["shaped_by"] == []
    assert [hotel["advantage"] for hotel in plain["hotels"]] == sorted(
        (hotel["advantage"] for hotel in plain["hotels"]), reverse=True
    )
    by_id = {offer["hotel_id"]: offer for offer in offers}
    last, before_last = (hotel["hotel_id"] for hotel in plain["hotels"][:-3:-1])
    by_id[last]["pinned_at"], by_id[before_last]["is_sponsored"] = 3, True
    rules = {"commission_weight": 1, "sponsored_places": [1], "max_in_top_ten": {"chain": 2}}
    answer = client.post("/v1/rank", json=search | {"offers": offers, "rules": rules}).json()
    hotels = pd.DataFrame(answer["hotels"]).set_index("hotel_id")
    assert answer["shaped_by"] == ["commission", "pins", "sponsored_places", "max_in_top_ten"]
    assert "commission" in answer["claim"]
    assert answer["notes"] == []
    assert hotels["rank"][hotels["is_pinned"]].to_dict() == {before_last: 1, last: 3}
    assert hotels.index[hotels["is_sponsored"]].tolist() == [before_last]
    chains = pd.Series([by_id[id]["characteristics"]["chain"] for id in hotels.index[:10]])
    assert chains.value_counts().max() == 2
    assert hotels["value"].to_dict() == {h["hotel_id"]: h["value"] for h in plain["hotels"]}

    ranking = project.settings.ranking.model_copy(update=rules)
    settings = project.settings.model_copy(update={"ranking": ranking})
    frame = pd.json_normalize(offers).rename(columns={"characteristics.chain": "chain"})
    trip = Trip(project.as_of + timedelta(days=4), 2)
    same = stayrank.open_market(settings, "Port Alder", project.week).rank_offers(frame, trip=trip)
    assert same["hotel_id"].tolist() == hotels.index.tolist()
    assert same.attrs["shaped_by"] == answer["shaped_by"]

    by_id[before_last]["pinned_at"] = 3
    refusal = client.post("/v1/rank", json=search | {"offers": offers})
    assert refusal.status_code == 422
    assert refusal.json()["errors"][0]["field"].endswith("].pinned_at")
    assert "also pinned at 3" in refusal.text


def test_arms_get_their_shares_and_a_growing_arm_keeps_its_visitors():
    def visitors_of_new(share):
        arms = {"new": Variant(share=share), "control": Variant(share=1 - share)}
        return {visitor for visitor in range(4000) if choose_arm(arms, visitor) == "new"}

    tenth, half = visitors_of_new(0.1), visitors_of_new(0.5)
    assert (len(tenth), len(half)) == (pytest.approx(400, abs=60), pytest.approx(2000, abs=100))
    assert tenth < half
    assert not visitors_of_new(0)


def test_two_arms_are_served_and_logged_and_a_night_on_that_log_reads_the_test_out(
    site, serving, tmp_path
):
    folder = shutil.copytree(site.folder, tmp_path / "site")
    config = folder / "stayrank.toml"
    config.write_text(config.read_text() + ARMS)
    settings, now = load_settings(config), [site.now]
    log = AnswerLog(tmp_path / "answers", settings)

    def rank(offers, earlier):
        """The site's own ranker puts the dearest first, and stayrank has the last word."""
        places = pd.Series(0, offers.index)
        for _, own in offers.groupby("search_id"):
            own = own.sort_values("price", ascending=False)
            now[0] = own["searched_at"].iloc[0].tz_localize(UTC)
            seen = earlier[earlier["visitor_id"] == own["visitor_id"].iloc[0]]
            answer = client.post("/v1/rank", json=request_of(own, ATTRIBUTES, seen)).json()
            ranks = {hotel["hotel_id"]: hotel["rank"] for hotel in answer["hotels"]}
            places[own.index] = own["hotel_id"].map(ranks)
            assert answer["variant"] == "value" or places[own.index].is_monotonic_increasing
        return -places.to_numpy()

    loop = Loop(replace(site.loop.site, travellers=100, shuffled_share=0, sorting_share=0))
    ranker = Ranker(settings, log=log)
    with log.writing(), serving(Lake(settings.lake), ranker, clock=lambda: now[0]) as client:
        outcomes = loop.serve(8, rank).searches[["search_id", "hotel_id", "clicked", "booked"]]
    answers = pd.read_parquet(tmp_path / "answers")
    assert answers.groupby("visitor_id")["variant"].nunique().max() == 1
    answers.merge(outcomes).to_parquet(folder / "searches" / "launch.parquet")

    assert night_of_searches(settings, site.as_of + timedelta(days=1)).status == "done"
    stored = Lake(settings.lake).read(SEARCHES)
    tested = stored[stored["variant"].notna()]
    assert len(tested) == len(outcomes)
    assert tested[[*ATTRIBUTES, "stars", "commission", "device"]].notna().all(axis=None)
    assert not {*stored["visitor_id"]} & {*answers["visitor_id"]}
    assert tested["visitor_id"].nunique() == answers["visitor_id"].nunique()
    assert read_out_test.fn(settings, site.as_of + timedelta(days=1)).notes == []
    arms = Lake(settings.lake).read(EXPERIMENT_ARMS).set_index("variant")
    assert (
        arms["visitors"].to_dict() == answers.groupby("variant")["visitor_id"].nunique().to_dict()
    )
    sold = answers.merge(outcomes).query("booked")
    earned = (sold["price"] * sold["nights"] * sold["rooms"] * sold["commission"]).groupby(
        sold["variant"]
    )
    assert (arms["commission"] * arms["visitors"]).to_dict() == pytest.approx(
        earned.sum().to_dict()
    )
    assert arms["is_control"].to_dict() == {"control": True, "value": False}
    assert arms["searches"].to_dict() == answers.groupby("variant")["search_id"].nunique().to_dict()
    assert arms.loc["value", "clicks"] > arms.loc["control", "clicks"]


def test_the_log_has_the_headers_of_the_sites_own_export():
    columns = {"hotel_id": "prop_id", "stars": "prop_starrating", "clicked": "click", "device": ""}
    source = {"path": "log.csv", "columns": columns, "attributes": ["Promotion Flag", "view"]}
    settings = Settings.model_validate({"sources": {"searches": source}})
    offers = [
        {"hotel_id": 16.0, "price": 90, "characteristics": {"stars": 4, "view": "sea", "x": 1}},
        {"hotel_id": "b", "price": 80, "characteristics": {"promotion_flag": True, "view": 2}},
    ]
    search = {"search_id": "s", "searched_at": datetime.now(UTC), "city": "Ulm", "device": "tv"}
    rows = log_rows([Entry(search, offers)], settings)
    assert not {"click", "clicked", "device", "x"} & {*rows}
    assert rows[["prop_id", "position", "view"]].to_numpy().tolist() == [
        ["16", 1, "sea"],
        ["b", 2, "2"],
    ]
    assert (rows["prop_starrating"][0], rows["Promotion Flag"][1]) == (4, "1")
    bare = log_rows([Entry(search, [{"hotel_id": 1, "price": 9.5}])], settings)
    assert bare.dtypes.equals(rows.dtypes)  # or the folder could not be read as one table


def test_the_log_stays_out_of_the_lake_and_outlasts_a_folder_that_fails(site, tmp_path):
    with pytest.raises(SettingsError, match="outside the lake"):
        AnswerLog(site.folder / "data_lake" / "log", site.settings)
    log = AnswerLog(folder := tmp_path / "log", site.settings)
    log.add(
        {"search_id": "s", "searched_at": site.now, "city": "Ulm"}, [{"hotel_id": 1, "price": 9}]
    )
    folder.rmdir()
    folder.touch()
    log.write()
    folder.unlink()
    log.write()
    assert (len(pd.read_parquet(folder)), log.lost) == (1, 0)
